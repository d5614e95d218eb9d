"""Model selection: with no options, `fit` selects the true terms and no others."""

from functools import cache

import families
import numpy as np
import pytest
from numpy import arange, interp, linspace, pi, sin
from pytest import approx

import uat_keras as uat

RNG = np.random.default_rng


@pytest.mark.parametrize(
    ("x", "formula"),
    [
        (linspace(0, 40, 400), "2*sin(5.3*x - 1) + 0.5"),
        (linspace(0, 10, 200), "sin(3*x + 0.05)"),
        (RNG(0).random(50), "2"),
        (linspace(1, 50, 30), "40/x**0.4 - 3"),
        (linspace(0, 9, 40), "2*x**0.5"),
        (np.logspace(-4, 4, 60), "3*x**0.25"),
        (arange(60.0), "1.25*relu(x - 8) - 1.25*relu(x - 12) - relu(x - 40) + relu(x - 44)"),
        (arange(1990.0, 2021), "0.002*(x - 2005)**3 + 1"),
        (linspace(0, 10, 500), "3*sin(7*x + 1) + sin(20*x) + 50*x - 400*x**2"),
        (linspace(0, 10, 500), "sin(11*x) + 2*x - 3*relu(x - 4.21)"),
        (linspace(0, 1, 14), "sin(15*x + 2)"),
    ],
)
def test_noise_free_data_recovers_the_exact_formula(x, formula, evaluate_formula):
    assert uat.fit(x, evaluate_formula(formula, x)).formula() == formula


@cache
def fit_case(family, seed):
    case = families.create_case(family, seed, has_outliers=seed % 2)
    return case, uat.fit(case.x, case.y)


@pytest.fixture(scope="module", params=families.FAMILIES)
def family(request):
    """Group the tests by family, so that one worker runs them and reuses its fits."""
    return request.param


@pytest.mark.monte_carlo
def test_selects_the_true_terms_or_a_model_with_equivalent_rss(family):
    cases, fits = zip(*(fit_case(family, seed) for seed in range(4)))
    failures = [
        (case, fit) for case, fit in zip(cases, fits) if not families.is_recovered(case, fit)
    ]
    assert len(failures) <= 1
    for case, fit in failures:  # must be statistically indistinguishable from the true model
        assert fit.rss < case.rss + 30 * case.noise**2
    assert all(fit.rss < 1.3 * fit.points * c.noise**2 for c, fit in zip(cases, fits))


@pytest.mark.monte_carlo
def test_predictions_are_invariant_to_row_order_offset_and_scale(family):
    (case, fit), rng = fit_case(family, 0), RNG(families.FAMILIES.index(family))
    order = rng.permutation(len(case.t))
    x, y, expected = case.t[order], *(v[order] / case.y.std() for v in (case.y, fit(case.x)))
    x_scale, y_scale = 10 ** rng.uniform(-6, 9), -(10 ** rng.uniform(-9, 6))
    x_offset = 0 if family is families.create_saturation else 1000  # Hill curves start at x = 0
    y_offset = 50 if case.likelihood == "normal" else 0  # other noise depends on the level of y
    transformed_x = (x + x_offset) * x_scale
    transformed = uat.fit(transformed_x, (y - y_offset) * y_scale)
    actual = transformed.predict(transformed_x) / y_scale + y_offset
    np.testing.assert_allclose(actual, expected, atol=0.01 * np.std(y - expected))


def test_row_order_changes_no_bit_even_among_replicates():
    x = np.repeat(arange(50.0), 3)
    y, order = sin(x / 3) + 0.1 * RNG(0).normal(size=150), RNG(1).permutation(150)
    np.testing.assert_array_equal(uat.fit(x[order], y[order])(x), uat.fit(x, y)(x))


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9, 0.999])
@pytest.mark.monte_carlo
def test_pure_noise_has_a_low_sinusoid_false_positive_rate(correlation):
    noises = (families.sample_ar1_noise(RNG(seed), 500, correlation) for seed in range(12))
    assert sum(len(uat.fit(arange(500), noise).periods) for noise in noises) <= 1


def test_low_amplitude_sinusoid_is_detected_in_a_random_walk():
    x = arange(1000)
    y = RNG(0).normal(size=1000).cumsum() + sin(2 * pi * x / 5.3)
    assert uat.fit(x, y).periods == approx([5.3], rel=1e-3)


@pytest.mark.parametrize(
    "quantize", [lambda y: np.round(y, 3), lambda y: np.round(y, 6), np.float32]
)
def test_quantization_adds_no_harmonics(quantize):
    x = arange(900)
    assert uat.fit(x, quantize(sin(2 * pi * x / 20 + 1))).neurons == 1


def test_square_wave_is_one_fundamental_with_odd_harmonics():
    x = arange(1000)
    fit = uat.fit(x, np.sign(sin(2 * pi * x / 97.3)) + 0.1 * RNG(0).normal(size=1000))
    assert fit.periods == approx([97.3], rel=1e-3)
    assert [term.harmonic for term in fit.terms[:4]] == [1, 3, 5, 7]


def test_pulse_train_is_one_fundamental():
    x = arange(1500)
    y = 1 - 0.01 * ((x + 40) % 123.4 < 3.7) + 0.0005 * RNG(1).normal(size=1500)
    assert uat.fit(x, y).periods == approx([123.4], rel=1e-3)


@pytest.mark.parametrize(
    "f", [lambda x: np.exp(-x / 30), np.log1p, lambda x: np.exp(-(((x - 150) / 20) ** 2))]
)
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_aperiodic_curve_has_no_sinusoid(f, noise):
    x = arange(300)
    assert not uat.fit(x, f(x) + noise * RNG(0).normal(size=300)).periods.size


def test_damped_sinusoid_is_one_term():
    x = arange(300)
    fit = uat.fit(x, np.exp(-x / 100) * sin(x / 3) + 0.02 * RNG(0).normal(size=300))
    assert [term.decay for term in fit.terms] == approx([100], rel=0.03) and not fit.warnings
    assert fit.periods[0] == approx(6 * pi, rel=0.02)


def test_one_dominant_weight_does_not_mask_the_period():
    x, sigma = arange(300), np.where(arange(300) == 100, 1e-4, 0.1)
    y = sin(2 * pi * x / 17) + sigma * RNG(0).normal(size=300)
    assert uat.fit(x, y, sigma=sigma).periods == approx([17], rel=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_requested_harmonics_do_not_select_a_multiple_of_the_period(seed):
    x = arange(300)
    y = sin(2 * pi * x / 17) + 0.1 * RNG(seed).normal(size=300)
    assert uat.fit(x, y, sinusoids=1, harmonics=3).periods == approx([17], rel=2e-3)


SAMPLINGS = {
    "even": arange(500.0),
    "gapped": np.flatnonzero(RNG(0).random(3000) < 0.1).astype(float),
    "repeated": np.repeat(arange(40.0), 5),
    "near duplicate": np.append(arange(500.0), 7 + 1e-12),
    "distant point": np.append(arange(500.0), 1e12),
    "two distant clusters": np.append(arange(200.0), 1e5 + arange(200.0)),
    "uneven and long": np.cumsum(RNG(0).exponential(30, 30_000)),
}


@pytest.mark.parametrize("x", SAMPLINGS.values(), ids=SAMPLINGS)
def test_true_period_is_preferred_to_its_aliases_for_each_sampling(x):
    y = sin(2 * pi * x / 7.3) + 0.1 * RNG(1).normal(size=len(x))
    fit = uat.fit(x, y)
    assert fit.periods == approx([7.3], rel=2e-3) and fit.rss < 0.012 * len(x)


def test_sinusoid_at_the_nyquist_frequency_has_the_true_amplitude():
    x = arange(301)
    (term,) = uat.fit(x, 2 * (-1.0) ** x + 0.1 * RNG(0).normal(size=301)).terms
    assert (term.period, term.amplitude) == approx((2, 2), rel=0.02)


def test_requested_kinks_have_no_greater_rss_than_a_grid_search():
    rng = RNG(3)
    x = np.sort(rng.random(60))
    y = interp(x, [0, 0.3, 0.35, 1], [0, 0, 1, 0.5]) + 0.2 * rng.normal(size=60)
    grid = linspace(x[1], x[-2], 70)
    bases = (
        np.c_[x**0, x, np.maximum(x[:, None] - [a, b], 0)] for a in grid for b in grid[grid > a]
    )
    grid_search_rss = min(np.sum((m @ np.linalg.lstsq(m, y)[0] - y) ** 2) for m in bases)
    assert uat.fit(x, y, kinks=2, sinusoids=0).rss <= grid_search_rss
