"""The pseudo-Voigt peak against SciPy, and all that follows from its formula."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import curve_fit
from scipy.stats import skewnorm

import uat_keras as uat
from uat_keras.cli import main

X = np.linspace(20, 30, 200)
TRUTH = {"height": -3.0, "centre": 24.0, "width": 0.5, "fraction": 0.4}


def evaluate_peak(x, height, centre, width, fraction, offset=0):
    squares = ((x - centre) / width) ** 2
    return height * (fraction / (1 + squares) + (1 - fraction) * 2**-squares) + offset


Y = evaluate_peak(X, **TRUTH, offset=5) + np.random.default_rng(0).normal(0, 0.02, len(X))


@pytest.fixture(scope="module")
def fit():
    return uat.fit(X, Y, voigts=1)


def test_parameters_errors_and_area_match_scipy(fit):
    values, covariance = curve_fit(evaluate_peak, X, Y, [*TRUTH.values(), 5])
    assert [getattr(fit.terms[0], name) for name in TRUTH] == approx(values[:4], rel=1e-5)
    errors = np.sqrt(covariance.diagonal())
    assert [fit.errors[0][name] for name in TRUTH] == approx(errors[:4], rel=1e-3)
    area, _ = quad(evaluate_peak, -np.inf, np.inf, (values[0], 0, *values[2:4]))
    assert fit.derived[0]["area"][0] == approx(area, rel=1e-5)


def test_text_keras_model_and_saved_file_have_its_values(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    assert uat.load(tmp_path / "fit.json").predict(X) == approx(fit.predict(X))
    assert np.ravel(fit.to_keras()(X[:, None])) == approx(fit.predict(X))
    assert eval(fit.formula(1e-6), vars(np) | {"x": X}) == approx(fit.predict(X), abs=1e-6)


def test_the_command_has_its_flag(tmp_path, capsys):
    np.savetxt(tmp_path / "peak.csv", np.column_stack([X, Y]), delimiter=",")
    main(["fit", str(tmp_path / "peak.csv"), "--voigts", "1"])
    assert "Voigt peak" in capsys.readouterr().out


def test_a_peak_at_a_bound_of_its_fraction_prints_one_shape():
    x = np.linspace(-5, 5, 200)
    assert "(1 +" not in uat.fit(x, np.exp(-(x**4)), voigts=1, sinusoids=0).formula(0.001)


def test_both_occurrences_of_a_parameter_have_the_same_digits(fit):
    first, second = re.findall(r"\(x - [\d.]+\)/[\d.]+", fit.formula(0.01))
    assert first == second


@pytest.mark.parametrize("seed", [2, 5])
def test_leaving_sinusoids_open_does_not_worsen_asymmetric_peaks(seed):
    rng = np.random.default_rng(seed)
    y = sum(h * skewnorm.pdf(X, 6, c, 0.8) for h, c in zip((3, 2), rng.uniform(21, 28, 2)))
    y += rng.normal(0, 0.003, len(X))
    actual, expected = (uat.fit(X, y, voigts=2, outliers=False, sinusoids=n) for n in (None, 0))
    assert actual.rss <= expected.rss * (1 + 1e-6)
