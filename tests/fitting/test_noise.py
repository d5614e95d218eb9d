"""Heteroscedastic and non-Gaussian noise: proportional to y, skewed, or binary."""

import numpy as np
import pytest
from pytest import approx

import uat_keras as uat

RNG = np.random.default_rng


def test_proportional_noise_gives_weighted_estimates_and_a_proportional_band(tmp_path):
    x = np.geomspace(1, 1000, 60)
    fit = uat.fit(x, 2 * x * (1 + RNG(0).normal(0, 0.05, 60)))
    assert [term.NAME for term in fit.terms] == ["polynomial"] and not len(fit.outliers)
    assert fit.terms[0].coefficients == approx([2], rel=0.02) and "% of y" in fit.summary()
    fit.save(tmp_path / "fit.json")
    low, high = uat.load(tmp_path / "fit.json").band([10, 900])
    assert (high - low) / 2 == approx(1.96 * 0.05 * np.array([20, 1800]), rel=0.2)


@pytest.mark.parametrize("seed", range(5))
def test_calibration_over_three_decades_has_no_sinusoid(seed):
    x = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000])
    assert not len(uat.fit(x, 2 * x * (1 + RNG(seed).normal(0, 0.03, 10))).periods)


def test_homoscedastic_noise_on_a_steep_curve_gives_ordinary_least_squares():
    x = np.linspace(1, 10, 50)
    y = x**2 + 3 * x + RNG(1).normal(0, 0.1, 50)
    assert uat.fit(x, y)(x) == approx(np.polyval(np.polyfit(x, y, 2), x))


def test_skewed_noise_does_not_bias_the_mean():
    y = RNG(2).gamma(0.3, 10, 1000)
    fit = uat.fit(np.arange(1000), y)
    assert fit(np.arange(1000)).mean() == approx(y.mean(), rel=0.01)


def test_binary_y_has_no_outliers():
    x = np.linspace(0, 10, 100)
    fit = uat.fit(x, 1.0 * (RNG(0).random(100) < 1 / (1 + np.exp(5 - x))))
    assert not len(fit.outliers) and fit.r_squared < 0.8


def test_line_is_fitted_to_three_points_and_through_the_origin():
    assert uat.fit([1, 2, 3], [2.01, 3.99, 6.02])(4) == approx(8, abs=0.05)
    x = np.arange(1, 11)
    assert not uat.fit(x, 2 * x + RNG(0).normal(0, 0.1, 10), constant=False).warnings


def test_noise_free_step_has_the_uniform_error_of_its_sample_interval():
    x = np.arange(1950, 2050)
    assert "at 2004.50 ± 0.29" in uat.fit(x, 1.0 * (x > 2004)).summary()
