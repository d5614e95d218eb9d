"""Each likelihood against an independent maximum, and what follows from it."""

import numpy as np
import pytest
from numpy import arange, exp, linspace
from pytest import approx
from scipy import optimize, stats

import uat_keras as uat

RNG = np.random.default_rng
X = arange(200.0)
DECAY = {"exponentials": 1, "sinusoids": 0}


def evaluate_decay(decay, height, offset):
    return height * exp(-X / decay) + offset


def list_values(fit):
    return [parameter.value for parameter in fit.parameters.values()]


def maximize_log_likelihood(compute_log_densities, start):
    result = optimize.minimize(
        lambda p: -compute_log_densities(*p).sum(),
        start,
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-9, "maxfev": 5000},
    )
    return result.x, -result.fun


def test_counts_reach_the_poisson_maximum_with_its_fisher_errors_and_aic():
    y = RNG(0).poisson(evaluate_decay(20, 1000, 0.5))
    fit = uat.fit(X, y)
    expected, log_likelihood = maximize_log_likelihood(
        lambda *p: stats.poisson.logpmf(y, evaluate_decay(*p)), [20, 1000, 0.5]
    )
    assert fit.likelihood == "poisson" and "Poisson counts" in fit.summary() and not fit.warnings
    assert list_values(fit) == approx(expected, rel=1e-4)
    assert fit.aic == approx(6 - 2 * log_likelihood)
    mean, steps = evaluate_decay(*expected), 1e-6 * np.eye(3)
    jacobian = np.array([evaluate_decay(*expected + step) - mean for step in steps]) / 1e-6
    assert fit.covariance == approx(np.linalg.inv(jacobian / mean @ jacobian.T), rel=1e-3)
    assert fit.chi_square == approx(np.sum((y - mean) ** 2 / mean), rel=1e-4)
    assert fit.band(X)[0].min() == 0


def test_counts_per_second_keep_the_estimates_of_the_counts():
    y = RNG(1).poisson(evaluate_decay(20, 1000, 5))
    counts, rates = uat.fit(X, y, **DECAY), uat.fit(X, y / 7.3, **DECAY)
    assert (rates.likelihood, rates.chi_square) == ("poisson", None)
    assert 7.3 * rates(X) == approx(counts(X), rel=1e-5)


def test_counts_that_fall_to_zero_are_fitted_without_bias():
    decays = [
        uat.fit(X, RNG(seed).poisson(30 * exp(-X / 15)), constant=False, **DECAY).terms[0].decay
        for seed in range(30)
    ]
    assert np.mean(decays) == approx(15, rel=0.025)


@pytest.mark.parametrize("sign", [1, -1])
def test_relative_noise_reaches_the_gamma_maximum(sign):
    y = evaluate_decay(20, 1000, 2) * RNG(2).gamma(100, 0.01, len(X))
    fit = uat.fit(X, sign * y)
    expected, _ = maximize_log_likelihood(
        lambda *p: stats.gamma.logpdf(y, 100, scale=evaluate_decay(*p) / 100), [20, 1000, 2]
    )
    assert fit.likelihood == "relative"
    assert list_values(fit) == approx(expected * [1, sign, sign], rel=1e-4)


def test_heavy_tails_reach_the_student_t_maximum():
    y = evaluate_decay(20, 10, 1) + 0.1 * RNG(3).standard_t(2, len(X))
    fit = uat.fit(X, y, outliers=False, likelihood="student_t", **DECAY)
    degrees = fit.noise_model.tail_degrees
    expected, _ = maximize_log_likelihood(
        lambda *p: stats.t.logpdf(y, degrees, evaluate_decay(*p[:3]), p[3]), [20, 10, 1, 0.1]
    )
    assert 1.4 <= degrees <= 3 and list_values(fit) == approx(expected[:3], rel=1e-4)
    assert uat.fit(X, y).likelihood == "student_t"
    assert uat.fit(X, y, outliers=False, **DECAY).likelihood == "normal"


def test_small_integers_on_a_line_are_not_taken_for_counts():
    assert uat.fit(arange(6), [1, 3, 2, 5, 4, 7]).likelihood == "normal"


def test_sigma_is_absolute_unless_chi_square_is_too_high():
    x = arange(6.0)
    y = 1 + 2 * x + RNG(0).normal(0, 0.02, 6)
    (slope, _), unscaled = np.polyfit(x, y, 1, cov="unscaled")
    scatter_error = np.polyfit(x, y, 1, cov=True)[1][0, 0] ** 0.5
    wide, narrow = uat.fit(x, y, sigma=0.5), uat.fit(x, y, sigma=0.001, degree=1)
    assert wide.parameters["c1"] == approx((slope, 0.5 * unscaled[0, 0] ** 0.5))
    assert wide.chi_square == approx(np.sum(wide.residuals**2) / 0.25) and not wide.warnings
    assert "for 4 degrees of freedom" in wide.summary()
    assert (
        narrow.parameters["c1"].stderr == approx(scatter_error) and "inflated" in narrow.summary()
    )
    relative = uat.fit(x, y, sigma=0.5, absolute_sigma=False)
    assert relative.parameters["c1"].stderr == approx(scatter_error) and relative.chi_square is None


def test_two_points_with_sigma_have_errors_and_a_band_for_any_new_sigma():
    fit = uat.fit([0, 1], [1, 3], sigma=0.1, degree=1)
    assert fit.parameters["c1"] == approx((2, 0.1 * 2**0.5))
    assert fit.band(0, sigma=0.3)[1] - 1 == approx(stats.norm.ppf(0.975) * np.hypot(0.1, 0.3))


def test_sigma_computed_from_y_does_not_become_a_drift():
    y = evaluate_decay(30, 1000, 5) * (1 + RNG(4).normal(0, 0.05, len(X)))
    assert [term.NAME for term in uat.fit(X, y, sigma=0.05 * y).terms] == ["exponential"]


def test_naming_the_likelihood_and_the_trend_gives_the_textbook_errors():
    y = X + np.convolve(RNG(5).normal(size=204), np.ones(5), "valid")
    expected = np.polyfit(X, y, 1, cov=True)[1][0, 0] ** 0.5
    errors = [
        uat.fit(X, y, degree=1, sinusoids=0, **options).parameters["c1"].stderr
        for options in ({"likelihood": "normal"}, {"autocorrelation": False}, {})
    ]
    assert errors[:2] == approx([expected] * 2) and errors[2] > 1.5 * expected


def test_x_range_selects_rows_and_residuals_keep_the_input_order():
    x = RNG(6).permutation(100.0 + arange(100))
    y = np.where(x < 150, 2 * x, 0) + RNG(7).normal(0, 0.1, 100)
    y[np.argmin(x)] = np.nan
    fit = uat.fit(x, y, x_range=(None, 149))
    assert (fit.points, fit.dropped, fit.interval) == (49, 1, (101, 149))
    assert fit.residuals == approx(np.where(x < 150, y - fit(x), np.nan), nan_ok=True)
    days = np.datetime64("2024-01-01") + arange(60)
    assert uat.fit(days, arange(60), x_range=("2024-02-01", days[50])).points == 20


def test_shared_parameter_names_are_numbered_and_survive_saving(tmp_path):
    x = linspace(0, 10, 300)
    y = RNG(8).poisson(5 + 900 * exp(-((x - 3) ** 2) / 0.2) + 400 * exp(-((x - 7) ** 2) / 0.3))
    uat.fit(x, y, gaussians=2).save(tmp_path / "fit.json")
    fit = uat.load(tmp_path / "fit.json")
    assert [*fit.parameters][2:] == ["height_1", "centre_2", "width_2", "height_2", "offset"]
    assert fit.parameters["centre_2"] == (fit.terms[1].centre, approx(fit.errors[1]["centre"]))
    assert fit.likelihood == "poisson" and fit.chi_square == approx(fit.degrees_of_freedom, rel=0.3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "gaussian"}, "`likelihood` to be one of 'auto', 'normal'"),
        ({"likelihood": "poisson"}, "not to be negative"),
        ({"likelihood": "relative", "sigma": 1}, "`sigma` gives the size of the noise"),
        ({"x_range": (5, 2)}, "`x_range` to be \\(low, high\\)"),
        ({"x_range": 5}, "`x_range` to be \\(low, high\\)"),
        ({"x_range": (500, None)}, "rows in `x_range` to be at least 2"),
    ],
)
def test_invalid_noise_options_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        uat.fit(X, X - 5, **options)


def test_sparse_counts_are_counts_and_none_is_an_outlier():
    x = arange(60)
    fits = [uat.fit(x, RNG(seed).poisson(30 * exp(-x / 2)), **DECAY) for seed in range(10)]
    assert {(fit.likelihood, len(fit.outliers)) for fit in fits} == {("poisson", 0)}
    assert np.mean([fit.terms[0].decay for fit in fits]) == approx(2, rel=0.1)
    y = RNG(1).poisson(0.15, 200)
    assert uat.fit(X, y).parameters["offset"] == approx((y.mean(), (y.mean() / 200) ** 0.5))
    assert uat.fit(arange(20), [90, 30, 12, 3, 1] + [0] * 15).terms[0].decay == approx(0.93, 0.1)


def test_readings_within_a_few_digits_have_no_outliers():
    assert not len(
        uat.fit(arange(40), [20.0] * 9 + [19.9] + [20.0] * 20 + [20.1] + [20.0] * 9).outliers
    )


def test_exact_line_with_sigma_keeps_its_errors_and_has_no_warning():
    fit = uat.fit(arange(10, 15), 1.3 + 2.4 * arange(10, 15), sigma=0.5)
    assert "2.40 ± 0.16" in fit.summary() and fit.parameters["offset"].value == approx(1.3)
    assert not uat.fit([1, 2, 3], [2.1, 3.9, 6.2], sigma=0.1).warnings


def test_end_point_that_pulls_the_curve_through_itself_gives_a_warning():
    y = [40.1, 3.14, 2.57, 2.11, 1.76, 1.58, 1.47, 1.34, 1.17, 1.09, 1.08, 1.08]
    assert "first point alone" in " ".join(
        uat.fit(arange(12), y, model="a*exp(-x/tau) + c").warnings
    )
