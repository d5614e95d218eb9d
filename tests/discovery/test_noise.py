"""`discover` on realistic noise: likelihoods, outliers, standard errors and small tables."""

import numpy as np
import pandas as pd
import pytest
import sympy
from pytest import approx
from scipy import stats

import uat_keras as uat
from uat_keras.discovery.noise import Noise, Sample
from uat_keras.fitting.options import NoiseOptions
from uat_keras.optimization.likelihoods import Likelihood

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (100, 2)), columns=["a", "b"])


def split_weight(law):
    weight, factors = law.sympy().as_coeff_Mul()
    return float(weight), str(factors)


@pytest.mark.parametrize("seed", range(3))
def test_relative_noise_over_decades_gives_the_power_law(seed):
    rng = np.random.default_rng(seed)
    a, b = 10 ** rng.uniform(0, 3, (2, 100))
    law = uat.discover({"a": a, "b": b}, 3 * a**2 / b * rng.normal(1, 0.05, 100), effort=0.2)
    assert split_weight(law) == (approx(3, rel=0.02), "a**2/b")
    assert law.likelihood == "relative" and law.evidence.verdict == "noise"


@pytest.mark.parametrize("factor", [100, -1, 1e-3, 1e37])
def test_outlier_is_listed_by_its_input_position_and_prevents_the_exact_verdict(factor):
    y = X.eval("a**2/b")
    y[7], y[2] = factor * y[7], np.nan
    law = uat.discover(X, y)
    assert law.formula() == "a**2/b" and law.outliers.tolist() == [7]
    assert law.evidence.verdict == "noise" and "1 outlier excluded, at index 7" in law.summary()
    np.testing.assert_allclose(law.residuals, y - X.eval("a**2/b"), atol=1e-12)


def test_outliers_can_be_kept():
    y = X.a.mask(X.index == 7, 9)
    assert not len(uat.discover(X, y, effort=0.01, outliers=False).outliers)


@pytest.mark.parametrize("absolute_sigma", [True, False])
def test_sigma_gives_the_statistics_of_weighted_least_squares(absolute_sigma, tmp_path):
    rng = np.random.default_rng(0)
    x, sigma = X.a.to_numpy(), rng.uniform(0.01, 0.1, 100)
    y = 1.234 + 7.654 * x + rng.normal(0, sigma / 2)
    law = uat.discover(x, y, effort=0.2, sigma=sigma, absolute_sigma=absolute_sigma)
    values, covariance = np.polyfit(
        x, y, 1, w=1 / sigma, cov="unscaled" if absolute_sigma else True
    )
    order = np.argsort([-each.value for each in law.parameters.values()])
    law.save(tmp_path / "law.json")
    for each in (law, uat.load(tmp_path / "law.json")):
        estimates = np.array(list(each.parameters.values()))[order]
        assert estimates[:, 0] == approx(values, abs=2e-3)
        assert estimates[:, 1] == approx(np.sqrt(covariance.diagonal()), rel=0.01)
        assert each.covariance[np.ix_(order, order)] == approx(covariance, rel=0.02)
    if absolute_sigma:
        assert law.chi_square == approx(np.sum((law.residuals / sigma) ** 2))
        assert law.aic == approx(4 - 2 * stats.norm.logpdf(law.residuals, scale=sigma).sum())
    else:
        assert law.chi_square is None


def test_counts_get_the_poisson_estimate_and_error():
    mean = X.eval("a**2*b")
    y = np.random.default_rng(0).poisson(37.7 * mean)
    law = uat.discover(X, y, effort=0.2)
    assert law.likelihood == "poisson" and split_weight(law)[1] == "a**2*b"
    expected = y.sum() / mean.sum(), np.sqrt(y.sum()) / mean.sum()
    assert law.parameters["c0"] == (approx(expected[0], abs=0.02), approx(expected[1], rel=0.15))


@pytest.mark.parametrize("seed", [6, 9])
def test_decaying_counts_with_zeros_are_poisson_and_not_a_line(seed):
    x = np.arange(1.0, 13)
    mean = 60 * np.exp(-x / 2)
    law = uat.discover(x, np.random.default_rng(seed).poisson(mean), effort=0.05)
    assert law.likelihood == "poisson" and np.sum((law(x) - mean) ** 2 / mean) < len(x)


def test_competitors_differ_from_the_law_in_more_than_their_coefficients():
    law = uat.discover(np.arange(1.0, 6), [2.1, 3.9, 6.2, 7.8, 10.1], effort=0.05)
    assert split_weight(law)[1] == "x"
    assert "x" not in [split_weight(each)[1] for each in law.competitors]


def test_student_t_likelihood_is_honored():
    y = 2.37 * X.a + 0.01 * np.random.default_rng(0).standard_t(2, 100)
    law = uat.discover(X, y, effort=0.1, likelihood="student_t")
    assert law.likelihood == "student_t" and split_weight(law) == (approx(2.37, abs=2e-3), "a")


def test_keplers_six_planets_give_his_third_law(reference_directory):
    planets = pd.read_csv(reference_directory / "kepler.csv")
    law = uat.discover(planets[["a"]], planets.P, effort=0.2)
    assert split_weight(law) == (approx(365, abs=1), "a**(3/2)")
    assert law.evidence.held_out == 0 and "leave-one-out" in law.summary()
    assert law.evidence.verdict == "approximation" and law.competitors
    grid = np.linspace(planets.a.min(), planets.a.max(), 100_000)  # to expose any pole
    assert all(np.abs(each(grid)).max() < 2 * planets.P.max() for each in law.competitors)


def test_hubbles_table_gives_a_proportion(reference_directory):
    table = pd.read_csv(reference_directory / "hubble.csv")
    assert split_weight(uat.discover(table[["D"]], table.v, effort=0.1))[1] == "D"


def test_small_table_lists_alternatives_and_the_laws_that_it_cannot_rule_out(reference_directory):
    table = pd.read_csv(reference_directory / "leavitt.csv")
    law = uat.discover(table[["P"]], table.M, effort=0.1)
    assert law.competitors and f"Not ruled out: {law.competitors[0].formula()}" in law.summary()
    terms = [each.sympy().as_coeff_Add()[1].as_coeff_Mul()[1] for each in law.alternatives]
    assert sympy.sympify("log(P)") in terms


def test_leave_one_out_error_matches_explicit_refits():
    x = np.arange(1.0, 9)
    y = 10.37 - 2.43 * x + np.random.default_rng(0).normal(0, 0.05, 8)
    law = uat.discover(x, y, effort=0.05, likelihood="normal")
    lines = (np.polyfit(np.delete(x, i), np.delete(y, i), 1) for i in range(8))
    errors = [np.polyval(line, x[i]) - y[i] for i, line in enumerate(lines)]
    assert law.evidence.linear_error == approx(np.sqrt(np.mean(np.square(errors))))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": np.zeros(100)}, "`sigma` to be positive"),
        ({"sigma": 1, "likelihood": "relative"}, "since `sigma` gives"),
        ({"likelihood": "gamma"}, "`likelihood` to be one of"),
        ({"n_jobs": 0}, "`n_jobs`"),
    ],
)
def test_invalid_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        uat.discover(X, X.a, **options)


def test_row_that_the_curve_misses_by_decades_does_not_dominate_the_relative_weights():
    y = X.a.to_numpy()
    sample = Sample(y[:, None], y, None, y, 1e-12 * y, 1.0, NoiseOptions())
    curve = np.where(X.index == 0, 1e-9, y)
    data = sample.create_dataset(Noise(Likelihood.from_name("relative", y)), curve)
    assert data.weights == approx(1 / y)
