"""`fit` against certified and published results on public datasets."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import uat_keras as uat


@pytest.fixture
def load_columns(reference_directory):
    return lambda name: np.loadtxt(reference_directory / f"{name}.csv", delimiter=",", skiprows=1).T


def test_enso_matches_certified_periods_and_errors(load_columns):
    x, y = load_columns("nist_enso")
    fit = uat.fit(x, y, sinusoids=3, periods=[12], degree=0)
    assert fit.rss == approx(788.53978668, rel=1e-9) and fit.periods[0] == 12
    assert fit.periods[1:] == approx([44.311088700, 26.887614440], rel=1e-6)
    # NIST's errors assume independent residuals. A low-frequency term's are inflated by the square
    # root of the excess power in the ten lowest frequency bins, three of which the fit absorbed.
    residual = y - fit(x)
    power = np.abs(np.fft.rfft(residual)[1:11]) ** 2 / (residual @ residual)
    inflated_errors = np.sqrt(power.sum() / 7) * np.array([0, 0.94408, 0.41613])
    assert [errors["period"] for errors in fit.errors] == approx(inflated_errors, rel=0.2)
    # Permuted residuals are independent, so they give the certified errors.
    shuffled = fit(x) + np.random.default_rng(0).permutation(residual)
    independent = uat.fit(x, shuffled, sinusoids=3, periods=[12], degree=0)
    amplitude_errors = [errors["amplitude"] for errors in independent.errors]
    assert amplitude_errors[0] == approx(0.243, rel=0.03)
    assert independent.offset_error == approx(0.17488832467, rel=0.03)
    unconstrained = uat.fit(x, y, sinusoids=3, degree=0)
    assert unconstrained.periods == approx([11.9345, 44.1177, 26.8151], rel=1e-5)
    assert unconstrained.rss == approx(773.51221) and uat.fit(x, y).periods[0] == approx(
        12, rel=0.01
    )


def test_danwood_matches_the_certified_power_law_and_errors(load_columns):
    fit = uat.fit(*load_columns("nist_danwood"), powers=1, shift=0, constant=False)
    (term,), (errors,) = fit.terms, fit.errors
    assert fit.rss == approx(4.3173084083e-3, rel=1e-9) and term.shift == fit.offset == 0
    assert (term.weight, term.exponent) == approx((0.76886226176, 3.8604055871), rel=1e-6)
    assert (errors["weight"], errors["exponent"]) == approx((0.018282, 0.051727), rel=1e-4)


def test_bennett5_matches_the_certified_shifted_power_law(load_columns):
    fit = uat.fit(*load_columns("nist_bennett5"), powers=1, constant=False)
    (term,) = fit.terms
    assert fit.rss == approx(5.2404744073e-4, rel=1e-9)
    expected = -2523.5058043, -46.736564644, -1 / 0.93218483193
    assert (term.weight, term.shift, term.exponent) == approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "degree", "rss"),
    [("filip", 10, 7.95851382172941e-4), ("pontius", 2, 1.55761768796992e-6)],
)
def test_polynomial_and_its_printed_formula_match_the_certified_rss(
    name, degree, rss, load_columns, evaluate_formula
):
    x, y = load_columns(f"nist_{name}")
    fit = uat.fit(x, y, degree=degree)
    assert fit.rss == approx(rss, rel=1e-9, abs=0)
    formula_line = next(line for line in fit.summary().splitlines() if line.startswith("y = "))
    assert np.sum((evaluate_formula(formula_line[4:], x) - y) ** 2) == approx(rss, rel=0.01)


def test_stagnant_band_matches_the_published_knot_and_slopes(load_columns):
    fit = uat.fit(*load_columns("stagnant"), kinks=1)
    line, kink = fit.terms
    assert fit.rss == approx(0.00914019723, rel=1e-8) and kink.knot == approx(0.0411, abs=1e-4)
    assert np.cumsum([*line.coefficients, kink.weight]) == approx([-0.42208, -1.02057], rel=1e-4)
    assert fit.errors[1]["knot"] == approx(0.023, abs=1e-3)


def test_sunspot_period_is_11_years(load_columns):
    x, y = load_columns("sunspots")
    single_sinusoid = uat.fit(x, y, sinusoids=1, degree=0)
    assert single_sinusoid.periods == approx([10.999], abs=1e-3) and single_sinusoid.rss == approx(
        364679.22
    )
    assert uat.fit(x, y).periods[0] == approx(11, rel=0.01)


def test_variable_star_matches_the_published_period_with_and_without_sigma(load_columns):
    t, magnitude, error = load_columns("star_11375941")
    for sigma in (None, error):
        assert 24 * uat.fit(t, magnitude, sigma=sigma).periods == approx([2.58014], abs=4e-5)


def test_co2_has_an_annual_period_and_its_second_harmonic(reference_directory):
    table = pd.read_csv(reference_directory / "co2.csv", parse_dates=["date"])
    fit = uat.fit(table["date"], table["co2"])
    assert fit.dropped == 59 and fit.periods == approx([365.1], abs=0.05) and len(fit.terms) < 8
    assert [term.amplitude for term in fit.terms[:2]] == approx([2.81, 0.76], abs=0.02)


def test_tide_periods_match_the_known_constituents(reference_directory):
    table = pd.read_csv(reference_directory / "tide_halifax.csv", skiprows=7, index_col=False)
    x, y = pd.to_datetime(table.iloc[:, 0]), table.iloc[:, 1]
    five_sinusoids = uat.fit(x, y, sinusoids=5, degree=0)
    assert 24 * five_sinusoids.periods == approx(
        [12.42074, 12.65861, 11.99979, 23.93603, 25.81021], abs=2e-5
    )
    assert [t.amplitude for t in five_sinusoids.terms] == approx(
        [0.591, 0.131, 0.128, 0.105, 0.051], abs=1e-3
    )
    assert five_sinusoids.rss == approx(107.567, abs=1e-3)
    default_fit = uat.fit(x, y)
    assert 24 * default_fit.periods[0] == approx(12.4207, abs=1e-3)
    # M2, N2, S2, K1, O1, ν2, L2, K2, P1, MS4 and MN4, in hours
    constituent_hours = [
        12.4206,
        12.6583,
        12,
        23.9345,
        25.8193,
        12.626,
        12.1916,
        11.9672,
        24.0659,
        6.1033,
        6.2692,
    ]
    assert all(
        np.abs(24 * period / np.array(constituent_hours) - 1).min() < 1e-3
        for period in default_fit.periods
    )


@pytest.mark.parametrize(
    ("name", "options", "rss"),
    [
        ("nist_lanczos3", {"exponentials": 3, "constant": False}, 1.6117193594e-8),
        ("nist_mgh17", {"exponentials": 2}, 5.4648946975e-5),
        ("nist_gauss1", {"exponentials": 1, "peaks": 2, "constant": False}, 1315.8222432),
        ("nist_eckerle4", {"peaks": 1, "constant": False}, 1.4635887487e-3),
        ("nist_rat42", {"sigmoids": 1, "constant": False}, 8.0565229338),
    ],
)
def test_nonlinear_components_match_the_certified_rss(name, options, rss, load_columns):
    assert uat.fit(*load_columns(name), **options).rss == approx(rss, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("name", "options", "field", "expected", "rss"),
    [
        ("pendulum", {}, "decay", [86], 2.106),
        ("ramsey", {}, "decay", [0.5e-6], 0.013645),
        ("ryegrass", {}, "halfway", [3.058], 5.4002),
        ("nile", {}, "at", [1898.5], 1597457),
        ("cooling", {"exponentials": 2}, "decay", [12.2, 74], 6.1245),
        ("theophylline", {"exponentials": 2, "constant": False}, "rate", [1.75, 0.054], 4.2577),
    ],
)
def test_nonlinear_components_match_the_published_parameters(
    name, options, field, expected, rss, load_columns
):
    fit = uat.fit(*load_columns(name), **options)
    terms = [term for term in fit.terms if getattr(term, "harmonic", 1) == 1]
    assert [getattr(term, field) for term in terms] == approx(expected, rel=0.01)
    assert 0.97 * rss < fit.rss < 1.0001 * rss


@cache
def fit_and_forecast(path):
    """Return the fit to the first 80% of the rows, and its mean absolute error on the rest."""
    table = uat.read_table(path)
    train_count = len(table.x) * 4 // 5
    fit = uat.fit(table.x[:train_count], table.y[:train_count])
    return fit, np.abs(fit(table.x[train_count:]) - table.y[train_count:]).mean()


@pytest.mark.parametrize("name", ["airline", "champagne"])
def test_multiplicative_season_is_a_growing_sinusoid(name, reference_directory):
    fit, _ = fit_and_forecast(reference_directory / f"{name}.csv")
    assert fit.periods == approx([365.25], abs=1) and fit.terms[0].decay < 0


TREND_PLATEAUS = pytest.mark.xfail(
    strict=True, reason="the trend is extrapolated, but sales plateau"
)


@pytest.mark.parametrize(
    ("name", "prophet_mae"),
    [("airline", 33.7), pytest.param("champagne", 693, marks=TREND_PLATEAUS)],
)
def test_held_out_mae_is_below_that_of_prophet(name, prophet_mae, reference_directory):
    assert fit_and_forecast(reference_directory / f"{name}.csv")[1] < prophet_mae


def test_annual_and_weekly_periods_are_found_despite_spikes(reference_directory):
    table = uat.read_table(reference_directory / "page_views.csv")
    assert uat.fit(table.x, table.y).periods[:2] == approx([365.25, 7], rel=0.01)
