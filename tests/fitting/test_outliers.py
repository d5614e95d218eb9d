"""Outlier detection in `fit`."""

import numpy as np
import pytest
from numpy import arange, pi, sin
from pytest import approx

import uat_keras as uat


def sample_noise(x, noise_std, seed=1):
    return np.random.default_rng(seed).normal(0, noise_std, len(x))


@pytest.mark.parametrize("index", [60, 119])
def test_outlier_index_refers_to_the_input_order(index):
    x = arange(120.0)
    y = 20 + sin(x / 2) + sample_noise(x, 0.2)
    y[index], y[5] = 0, np.nan
    fit = uat.fit(x[::-1], y[::-1])
    assert fit.outliers.tolist() == [119 - index] and f"set aside, at {index}" in fit.summary()
    assert fit(125) == approx(20 + sin(62.5), abs=0.2) and fit.rss < 6
    assert not len(uat.fit(x, y, outliers=False).outliers)


def test_outliers_are_excluded_among_replicates_and_at_the_boundary():
    x = np.repeat(arange(12.0), 3)
    assert uat.fit(x, x + sample_noise(x, 0.1) + 5 * (arange(36) == 10)).outliers.tolist() == [10]
    x = arange(100.0)
    assert uat.fit(x, 0.5 * x + sample_noise(x, 1) + 8 * (x > 97))(120) == approx(60, abs=2)


@pytest.mark.monte_carlo
def test_outlier_false_positive_rate_is_below_two_percent():
    point_counts = np.random.default_rng(0).integers(12, 300, 500)
    fits = (
        uat.fit(arange(n), sample_noise(arange(n), 1, i), sinusoids=0, degree=1)
        for i, n in enumerate(point_counts)
    )
    assert sum(len(fit.outliers) > 0 for fit in fits) < 10


def test_square_wave_edges_are_not_outliers():
    x = arange(600.0)
    fit = uat.fit(x, np.sign(sin(2 * pi * x / 37.3 + 1)) + sample_noise(x, 0.05))
    assert fit.periods[0] == approx(37.3, rel=1e-3) and not len(fit.outliers)


@pytest.mark.parametrize("value", [999_999, 2**31 - 1, 9.9e37, -1e300])
def test_overloaded_reading_is_an_outlier(value):
    x = np.linspace(0, 10, 240)
    y = sin(3 * x) + sample_noise(x, 0.03)
    y[77] = value
    fit = uat.fit(x, y)
    assert fit.outliers.tolist() == [77] and fit.periods == approx([2 * pi / 3], rel=1e-3)
    assert fit.errors[0]["amplitude"] == approx(0.03 * (2 / 240) ** 0.5, rel=0.2)


def test_outlier_near_the_end_of_a_short_line_does_not_mask_itself():
    x = arange(12.0)
    assert uat.fit(x, 2 + 0.5 * x + sample_noise(x, 0.01) + 4 * (x == 1)).outliers.tolist() == [1]
    x = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]  # Anscombe's (1973) third set
    y = [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73]
    assert uat.fit(x, y).outliers.tolist() == [2]


def test_steep_first_point_that_the_curve_predicts_is_kept():
    x = np.linspace(0.005, 10, 40)
    fit = uat.fit(x, x**-2 + sample_noise(x, 0.001), powers=1, shift=0, sinusoids=0)
    assert not len(fit.outliers) and fit.terms[0].exponent == approx(-2, abs=1e-4)
