"""`fit` end to end: irregular sampling, extrapolation, bands and concurrency."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import families
import numpy as np
import pytest
from numpy import arange, exp, linspace, pi, sin
from pytest import approx
from threadpoolctl import threadpool_info, threadpool_limits

import uat_keras as uat


def sample_noise(x, noise_std, seed=1):
    return np.random.default_rng(seed).normal(0, noise_std, len(x))


def list_term_names(fit):
    return [term.NAME for term in fit.terms]


def test_jittered_frame_times_give_no_period_below_two_frames():
    i = arange(1000)
    x = (20 * i + i // 120) / 600
    fit = uat.fit(x, exp(-x / 100) * np.cos(2 * pi * i / 50) + sample_noise(x, 0.002))
    assert fit.terms[0].decay == approx(100, rel=0.01) and fit.periods.min() > 2 / 30


@pytest.mark.parametrize("seed", range(3))
def test_period_is_recovered_from_clustered_samples(seed):
    rng = np.random.default_rng(seed)
    x, period = (rng.uniform(0, 1000, (12, 1)) + rng.random((12, 15))).ravel(), rng.uniform(20, 200)
    assert uat.fit(x, sin(2 * pi * x / period) + sample_noise(x, 0.1)).periods == approx(
        [period], 0.01
    )


@pytest.mark.parametrize(
    ("x", "f", "noise_std", "expected_names"),
    [
        (
            arange(0, 175, 0.25),
            lambda x: 30 * exp(-(((x - 70) / 60) ** 2)) + 45 * exp(-x / 50) * sin(2 * pi * x / 25),
            1,
            ["sinusoid", "Gaussian peak"],
        ),
        (
            linspace(0, 20, 400),
            lambda x: (2 + x) * (1 + 0.3 * sin(2 * pi * x)),
            0.1,
            ["sinusoid", "polynomial"],
        ),
        (linspace(0, 20, 400), lambda x: sin(2 * x + 0.1 * x**2), 0.05, ["sinusoid"]),
        (
            arange(200.0),
            lambda x: 20 + 50 * exp(-x / 70) + 25 * exp(-x / 12),
            0.05,
            ["exponential"] * 2,
        ),
        (
            np.repeat([0, 1, 2, 4, 8, 16, 32], 3),
            lambda x: 1 + 8 / (1 + (x / 3) ** 3),
            0.3,
            ["Hill saturation"],
        ),
        (
            np.array([0, 0.3, 0.6, 1, 2, 4, 5, 7, 9, 12, 24]),
            lambda x: 10 * (exp(-0.06 * x) - exp(-1.6 * x)),
            0.3,
            ["exponential"] * 2,
        ),
        (arange(100.0), lambda x: 10 - 3 * (x > 30.5), 1, ["step"]),
        (
            linspace(1, 50, 300),
            lambda x: 3 * x**0.5 + 0.4 * (x - 30).clip(0),
            0.02,
            ["power", "kink"],
        ),
    ],
)
def test_selects_the_true_terms_and_interpolates_and_extrapolates_accurately(
    x, f, noise_std, expected_names
):
    fit, dense_x = uat.fit(x, f(x) + sample_noise(x, noise_std)), linspace(x[0], 1.2 * x[-1], 333)
    assert sorted(list_term_names(fit)) == sorted(expected_names)
    assert np.quantile(np.abs(fit(dense_x) - f(dense_x)), 0.98) < 3 * noise_std


def test_phase_jump_gives_one_sinusoid_and_a_warning():
    x = arange(1000.0)
    fit = uat.fit(x, sin(x / 2 + 0.5 * (x > 500)) + sample_noise(x, 0.05))
    assert fit.periods == approx([4 * pi], 0.01) and "nonstationary" in " ".join(fit.warnings)


def test_quantized_line_has_no_sinusoid_and_an_accurate_fit_no_constant_warning():
    x = arange(300.0)
    fit = uat.fit(x, np.round(20 + x / 20))
    assert list_term_names(fit) == ["polynomial"] and not fit.warnings
    assert "constant" not in " ".join(
        uat.fit(x[:10], x[:10] ** 2 + sample_noise(x[:10], 0.3), sinusoids=1).warnings
    )


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.monte_carlo
def test_prediction_and_confidence_bands_have_95_percent_coverage(correlation):
    x, coverages = arange(240.0), []
    for seed in range(150):
        truth = sin(x / 3) + x / 100
        y = truth + 0.3 * families.sample_ar1_noise(np.random.default_rng(seed), 240, correlation)
        fit = uat.fit(x[:200], y[:200], sinusoids=1, degree=1)
        bands = fit.band(x[200:]), fit.band(x[200:], noise=False)
        coverages.append(
            [np.mean((b[0] < v[200:]) & (v[200:] < b[1])) for b, v in zip(bands, (y, truth))]
        )
    assert np.mean(coverages, axis=0) == approx([0.95, 0.95], abs=0.035)


def test_random_walk_gives_a_drift_term_and_a_widening_band():
    x = arange(400.0)
    y = sample_noise(x, 1, 3).cumsum()
    fit = uat.fit(x, y)
    low, high = fit.band([409, 499])
    assert "drift" in list_term_names(fit) and fit(400) == approx(y[-1], abs=1)
    assert (high - low) / 2 == approx(1.96 * np.sqrt([10, 100]), rel=0.3)


def test_accepts_overflowing_date_ranges_masked_dates_and_nanosecond_integers():
    years = arange("1700", "2009", dtype="datetime64[Y]").astype("datetime64[ns]")
    y = sin(2 * pi * arange(309) / 11)
    assert uat.fit(years, y).periods[0] == approx(11 * 365.25, rel=1e-3)
    assert uat.fit(np.ma.masked_where(arange(309) < 9, years), y).dropped == 9
    timestamps = 1_700_000_000_000_000_000 + 100 * arange(309)
    fit = uat.fit(timestamps, y)
    assert fit.periods == approx([1100]) and fit(timestamps) == approx(y, abs=1e-6)


def fit_period(point_count):
    x = np.random.default_rng(0).random(point_count).cumsum()
    return uat.fit(x, sin(x), sinusoids=1, degree=0).periods[0]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_process_can_fit_after_its_parent():
    assert fit_period(60_000) == approx(2 * pi)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_period, [60_000]).get(30) == approx(2 * pi)


def test_concurrent_fits_restore_the_thread_count():
    with threadpool_limits(2):
        thread_pools = threadpool_info()
        with ThreadPoolExecutor(2) as executor:
            assert list(executor.map(fit_period, (3000, 30_000))) == approx([2 * pi] * 2)
        assert thread_pools and threadpool_info()[: len(thread_pools)] == thread_pools


def test_replicates_give_the_same_saturating_fit_in_any_order():
    x = np.repeat(0.05 * 2.0 ** arange(9), 20)
    y = 2.4 * x / (4 + x) + sample_noise(x, 0.04) + sample_noise(x[::20], 0.01).repeat(20)
    orders = (np.random.default_rng(seed).permutation(len(x)) for seed in range(3))
    fits = [uat.fit(x[order], y[order]) for order in orders]
    assert len({fit.summary() for fit in fits}) == 1 and not len(fits[0].periods)
    assert fits[0](20) == approx(2, rel=0.05)


def test_spectrum_of_twenty_peaks_is_resolved():
    rng, x = np.random.default_rng(3), linspace(0, 100, 1500)
    centres = linspace(4, 96, 20) + rng.uniform(-1, 1, 20)
    y = exp(-(((x[:, None] - centres) / 0.6) ** 2) / 2) @ rng.uniform(0.5, 2, 20)
    fit = uat.fit(x, y + sample_noise(x, 0.02))
    assert [term.centre for term in fit.terms] == approx(centres, abs=0.05)


@pytest.mark.monte_carlo
def test_band_covers_future_values_of_short_random_walks():
    x, coverages = arange(72.0), []
    for seed in range(40):
        y = sample_noise(x, 1, seed).cumsum() + sample_noise(x, 1, 100 + seed)
        low, high = uat.fit(x[:60], y[:60]).band(x[60:])
        coverages.append(np.mean((low < y[60:]) & (y[60:] < high)))
    assert 0.88 < np.mean(coverages) < 0.99


def test_band_of_a_logarithm_matches_the_noise_level():
    """A logarithm is a power with exponent near 0, whose weight nearly cancels the offset."""
    x = linspace(0, 12, 40)
    fit = uat.fit(x, np.log(x + 1) + sample_noise(x, 0.01), powers=1)
    low, high = fit.band(x)
    assert (high - low) / 2 == approx(0.02, rel=0.35)


def test_second_sinusoid_is_not_reported_as_an_alias():
    x = np.sort(np.random.default_rng(0).choice(2000, 1500, replace=False))
    y = sin(x / 3) + 0.99 * sin(x / 7) + sample_noise(x, 0.1)
    assert "alias" not in " ".join(uat.fit(x, y, sinusoids=1, degree=0).warnings)
