"""The options of `fit`, its accepted input types, and its input validation."""

import datetime

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import curve_fit
from threadpoolctl import threadpool_info

import uat_keras as uat
from uat_keras.expressions.terms import Polynomial, Power, ReLU, Sinusoid

X = np.linspace(1, 60, 300)
NOISE = 0.1 * np.random.default_rng(0).normal(size=300)
Y = 2 * np.sin(2 * np.pi * X / 12) + np.sin(2 * np.pi * X / 3.1) + 0.05 * X + 3 + NOISE


def count_neurons_by_type(fit):
    term_types = Sinusoid, Polynomial, ReLU, Power
    return [
        sum(t.neurons for t in fit.terms if isinstance(t, term_type)) for term_type in term_types
    ]


@pytest.mark.parametrize(
    ("options", "expected_counts"),
    [
        ({"sinusoids": 0, "degree": 0}, [0, 0, 0, 0]),
        ({"sinusoids": 1, "degree": 5}, [1, 5, 0, 0]),
        ({"sinusoids": 4}, [4, 1, 0, 0]),
        ({"sinusoids": 2, "harmonics": 3, "degree": 1}, [6, 1, 0, 0]),
        ({"kinks": 3}, [2, 1, 3, 0]),
        ({"kinks": 1, "degree": 2, "sinusoids": 2}, [2, 2, 1, 0]),
        ({"powers": 2}, [2, 0, 0, 2]),
        ({"powers": 1, "kinks": 1, "sinusoids": 2}, [2, 1, 1, 1]),
    ],
)
def test_count_options_set_the_number_of_neurons(options, expected_counts):
    assert count_neurons_by_type(uat.fit(X, Y, **options)) == expected_counts


def test_periods_period_range_shift_and_constant_constrain_the_fit():
    assert uat.fit(X, Y, periods=[12.1], degree=1).periods[0] == 12.1
    assert uat.fit(X, Y, periods=7, sinusoids=1).periods.tolist() == [7]
    assert uat.fit(X, Y, period_range=(2, 5), sinusoids=1).periods == approx([3.1], rel=0.01)
    bounded_fit = uat.fit(X, Y, period_range=(12.3, 20), sinusoids=1, degree=1)
    assert (
        12.3 <= bounded_fit.periods[0] < 12.31 and "edge of period_range" in bounded_fit.warnings[0]
    )
    assert uat.fit(X, Y, powers=1, shift=-2).terms[-1].shift == -2
    fit = uat.fit(X + 500, Y, sinusoids=0, degree=2, constant=False)
    expected = np.linalg.lstsq(np.c_[X + 500, (X + 500) ** 2], Y)[0]
    assert fit.offset == fit.predict(0) == 0 and fit.terms[0].coefficients == approx(expected)


def test_polynomial_without_a_constant_is_accurate_at_large_x(evaluate_formula):
    x = 1.7e9 + X
    fit = uat.fit(x, Y, sinusoids=0, degree=3, constant=False)
    expected = np.polyval(np.polyfit(X, Y / x, 2), X) * x  # x is nearly constant
    assert fit.predict(x) == approx(expected) and evaluate_formula(fit.formula(), x) == approx(
        expected
    )


def test_period_range_beyond_nyquist_selects_that_alias():
    x = np.arange(300)
    fit = uat.fit(x, np.sin(2 * np.pi * x / 0.9), period_range=(0.8, 0.95))
    assert fit.periods == approx([0.9])


def test_weighted_estimates_and_standard_errors_match_curve_fit():
    def evaluate_model(x, period, amplitude, phase, offset):
        return amplitude * np.sin(2 * np.pi * x / period - phase) + offset

    rng = np.random.default_rng(1)
    sigma = rng.uniform(0.05, 1, 300)
    y = evaluate_model(X, 7, 2, 1, 3) + sigma * rng.normal(size=300)
    expected, covariance = curve_fit(evaluate_model, X, y, [7, 2, 1, 3], sigma, absolute_sigma=True)
    fit = uat.fit(X, y, sigma=sigma)
    (term,), (errors,) = fit.terms, fit.errors
    assert [term.period, term.amplitude, term.phase, fit.offset] == approx(expected, rel=1e-6)
    assert [*errors.values(), fit.offset_error] == approx(np.sqrt(np.diag(covariance)), rel=1e-3)
    assert fit.rss == approx(np.sum(((y - evaluate_model(X, *expected)) / sigma) ** 2))


def test_repeated_x_gives_ordinary_least_squares():
    x = np.round(X / 10)
    fit = uat.fit(x, Y, sinusoids=0, degree=2)
    assert fit.predict(x) == approx(np.polyval(np.polyfit(x, Y, 2), x))


def test_missing_values_are_dropped_and_counted():
    y = Y.copy()
    y[[3, 7]] = np.nan
    expected = uat.fit(np.delete(X, [3, 7]), np.delete(Y, [3, 7]), sinusoids=2, degree=1).formula()
    y_list = [None if np.isnan(value) else value for value in y]
    for y_input in (
        y,
        y[:, None],
        y_list,
        pd.Series(y_list, dtype="Float64"),
        np.ma.masked_invalid(y),
    ):
        fit = uat.fit(X.tolist(), y_input, sinusoids=2, degree=1)
        assert (fit.points, fit.dropped, fit.formula()) == (298, 2, expected)


def test_fit_does_not_modify_its_inputs_or_the_thread_pools():
    x, y, thread_pools = X.copy(), Y.copy(), threadpool_info()
    uat.fit(x, y)
    assert x.flags.writeable and y.flags.writeable and threadpool_info() == thread_pools
    np.testing.assert_array_equal([x, y], [X, Y])


def test_any_falsy_value_disables_outlier_detection():
    y = Y + 9 * (np.arange(300) == 50)
    assert uat.fit(X, y).outliers.tolist() == [50]
    for flag in (False, np.False_, 0):
        assert not uat.fit(X, y, outliers=flag, degree=1).outliers.size, repr(flag)


def test_integers_beyond_float_precision_give_the_same_fit_as_their_offsets():
    origin, offsets = 1_700_000_000_000_000_000, 100 * np.arange(300)
    expected = uat.fit(offsets, Y, sinusoids=2, degree=1)
    for dtype in ("int64", "uint64", "Int64"):
        x = pd.Series(origin + offsets, dtype=dtype)
        fit = uat.fit(x, Y, sinusoids=2, degree=1)
        assert (fit.rss, fit.r_squared) == approx((expected.rss, expected.r_squared)), dtype
        assert fit.predict(x - 500) == approx(expected.predict(offsets - 500)), dtype


HOURS = pd.date_range("2024-03-30 05:00", periods=400, freq="h")
DATES = {
    "numpy": HOURS.to_numpy(),
    "series": pd.Series(HOURS),
    "datetimes": HOURS.to_pydatetime().tolist(),
    "periods": pd.Series(HOURS.to_period("h")),
    "DST transition": pd.Series(HOURS.tz_localize("UTC").tz_convert("Europe/Paris")),
}


@pytest.mark.parametrize("x", DATES.values(), ids=DATES)
def test_dates_are_converted_to_days_since_the_epoch(x):
    y = np.sin(2 * np.pi * np.arange(400) / 12.42)
    fit = uat.fit(x, y, period_range=(datetime.timedelta(hours=3), datetime.timedelta(days=2)))
    assert fit.periods == approx([12.42 / 24]) and fit.epoch == np.datetime64("2024-03-30")
    assert fit.predict(x) == approx(y, abs=1e-9) and fit.predict(5 / 24) == approx(0, abs=1e-9)
    assert "period 12.42 h" in fit.summary() and "days since 2024-03-30" in fit.summary()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": Y[1:]}, "len\\(x\\)=300, len\\(y\\)=299"),
        ({"x": X[:5], "y": Y[:5], "sinusoids": 2}, "at least 7 distinct x.*Received: 5"),
        ({"x": [], "y": []}, "at least 2 complete rows"),
        ({"y": Y * np.nan}, "Received: 0 of 300"),
        ({"x": 0 * X}, "`x` to vary"),
        (
            {"y": np.r_[Y[:9], np.inf, Y[10:]]},
            "`y` to be finite. Received: an infinite value at index 9",
        ),
        ({"y": [*Y[1:], "high"]}, "text 'high' at index 299"),
        ({"y": np.c_[Y, Y]}, "one column"),
        ({"y": Y * 1j}, "real numbers"),
        ({"sigma": X - 1}, "`sigma` to be positive. Received: 0 at index 0"),
        ({"sinusoids": 1, "periods": [3, 4]}, "to include the 2 `periods`"),
        ({"sinusoids": 0, "period_range": (1, 2)}, "positive, given `period_range`"),
        ({"period_range": (5, 2)}, "low < high"),
        ({"periods": [3, 3]}, "`periods` to be distinct"),
        ({"periods": [-3]}, "positive"),
        ({"degree": 2, "shift": 0}, "`shift` only with a trend that has `powers`"),
        ({"powers": 1, "shift": 2}, "at most the smallest x"),
        ({"degree": 1.5}, "`degree` to be an integer"),
        ({"kinks": 500}, "at most 50"),
        ({"sinusoids": 0, "degree": 0, "constant": False}, "no other term"),
        ({"constant": 1.0}, "`constant` to be True or False"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(overrides, message):
    with pytest.raises(ValueError, match=message):
        uat.fit(**{"x": X, "y": Y, **overrides})
