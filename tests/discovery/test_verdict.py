"""The verdict of a law, and offsets that must not distort it."""

import numpy as np
import pytest
from pytest import approx

import uat_keras as uat
from uat_keras.discovery.residuals import StructureTest

X = np.random.default_rng(0).uniform(1, 5, (200, 3))


def test_constant_below_the_rounding_of_the_largest_rows_is_kept():
    x = np.random.default_rng(0).uniform(-50, 50, 200)
    law = uat.discover(x, 213.8 * (1 - np.exp(-0.547 * x)))
    assert law.evidence.verdict == "exact"
    assert law.predict([40, 1]) == approx([213.8, 213.8 * (1 - np.exp(-0.547))], rel=1e-9)


def test_noise_on_a_large_offset_is_noise():
    law = uat.discover(X, 1e10 + np.random.default_rng(1).normal(size=200), effort=0.1)
    assert law.evidence.verdict == "noise" and not law.inputs


def test_law_on_a_large_offset_is_recovered():
    law = uat.discover(X, X[:, 0] * X[:, 1] ** 2 / X[:, 2] + 1e12)
    assert law.formula() == "x0*x1**2/x2 + 1e12" and law.evidence.verdict == "exact"


def test_timestamps_are_centered_in_every_export():
    t = np.random.default_rng(0).uniform(0, 1000, 100) + 1.7e9
    y = np.exp(-(t - 1.7e9) / 300)
    law = uat.discover({"T": t}, y)
    assert law.evidence.verdict == "exact" and "1.7e9" in law.formula() and "10^{9}" in law.latex()
    assert eval(law.formula(), vars(np) | {"T": t}) == approx(y, rel=1e-8)
    assert np.ravel(law.to_keras()(t[:, None])) == approx(y, rel=1e-8)


def test_growth_over_years_is_an_exponential():
    year = np.arange(1950.0, 2020)
    y = 2.5 * np.exp(0.07 * (year - 1950)) * np.random.default_rng(0).normal(1, 0.01, 70)
    law = uat.discover(year, y, effort=0.3)
    assert law.predict(2040) == approx(2.5 * np.exp(0.07 * 90), rel=0.02)


def test_quotient_of_sines_is_exact():
    a, b = np.random.default_rng(0).uniform(0, np.pi / 2, (2, 200))
    law = uat.discover({"a": a, "b": b}, np.sin(a) / np.sin(b))
    assert law.formula() == "sin(a)/sin(b)" and law.evidence.verdict == "exact"


def test_search_on_few_rows_continues_when_the_structure_test_misses_a_term():
    a, b, c = np.random.default_rng(2).uniform([0.1, -2, -2], 2, (60, 3)).T
    law = uat.discover(np.column_stack([a, b, c]), a * b + np.sin(2 * c) * np.cos(b) / 2)
    assert law.evidence.verdict == "exact"


def test_twenty_rows_give_the_law_or_an_approximation():
    a, b = np.random.default_rng(0).uniform(-3, 3, (2, 20))
    y = 6 * np.sin(a) * np.cos(b)
    assert uat.discover({"a": a, "b": b}, y).formula() == "6*sin(a)*cos(b)"
    assert uat.discover({"a": a, "b": b}, y, effort=1e-4).evidence.verdict == "approximation"


@pytest.mark.parametrize(
    "round_values",
    [lambda v: v.round(3), np.float32, lambda v: np.char.mod("%.6g", v).astype(float)],
    ids=["decimals", "float32", "digits"],
)
def test_rounded_y_is_exact_to_its_own_digits(round_values):
    law = uat.discover(X, round_values(X[:, 0] ** 3 / X[:, 1]))
    assert law.formula() == "x0**3/x1" and law.evidence.verdict == "exact"


@pytest.mark.parametrize("row", range(0, 60, 12))
def test_one_slightly_wrong_row_is_never_exact(row):
    y = X[:60, 0] * X[:60, 1]
    y[row] *= 1 + 1e-11
    assert uat.discover(X[:60], y, effort=0.01).evidence.verdict != "exact"


def test_structure_test_holds_its_level_and_detects_a_pattern_below_the_noise():
    rng, test = np.random.default_rng(0), StructureTest(X)
    noises = rng.standard_t(3, (100, 200))
    assert sum(test.has_structure(noise, X[:, 0], []) for noise in noises) <= 3
    pattern = 1.5 * np.sin(X[:, 0]) * np.cos(X[:, 1]) * np.sin(X[:, 2])
    assert all(test.has_structure(pattern + n / 3, X[:, 0], []) for n in noises[:10])
    assert test.has_structure(np.full(200, np.nan), X[:, 0], [])
