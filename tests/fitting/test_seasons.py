"""Calendar periods in `fit`."""

import numpy as np
import pytest
from numpy import arange, pi, sin
from pytest import approx

import uat_keras as uat


def sample_noise(x, noise_std, seed=1):
    return np.random.default_rng(seed).normal(0, noise_std, len(x))


def test_monthly_dates_give_an_annual_period_with_harmonics():
    x, month = arange("2000-01", "2008-01", dtype="datetime64[M]"), arange(96) % 12
    fit = uat.fit(x, 100 + 30 * (month == 11) + 10 * (month == 10) + sample_noise(x, 2))
    assert fit.periods == approx([365.25], abs=0.5) and not len(fit.outliers)
    assert min(term.period for term in fit.terms) > 60


@pytest.mark.parametrize("x", [arange("2001-01", "2004-07", dtype="M8[M]"), 1990 + arange(42) / 4])
def test_short_calendar_series_has_a_period_of_exactly_one_year(x):
    is_dated = x.dtype.kind == "M"
    y = sin(2 * pi * arange(42) / (12 if is_dated else 4) + 1) + sample_noise(x, 0.7)
    assert uat.fit(x, y).periods == approx([365.25 if is_dated else 1], rel=1e-12)


def test_near_annual_period_is_not_snapped_to_one_year():
    x = arange("2001-01", "2011-01", dtype="M8[M]")
    fit = uat.fit(x, sin(2 * pi * arange(120) / 12.1) + sample_noise(x, 0.05))
    assert fit.periods == approx([12.1 * 365.25 / 12], rel=1e-3)
