"""Each type of component is selected, reported with its errors, printed and exported."""

import numpy as np
import pytest
import sympy
from matplotlib.mathtext import MathTextParser
from pytest import approx
from scipy.optimize import curve_fit

import uat_keras as uat

X = np.linspace(0, 50, 300)
NOISE = 0.02 * np.random.default_rng(0).normal(size=300)
# name: (options that request it, model with the offset last, true parameters ordered as `errors`)
COMPONENTS = {
    "exponential": ({"exponentials": 1}, lambda x, d, h, c: h * np.exp(-x / d) + c, [8, 3]),
    "Gaussian peak": (
        {"peaks": 1},
        lambda x, m, w, h, c: h * np.exp(-(((x - m) / w) ** 2) / 2) + c,
        [20, 2, 3],
    ),
    "sigmoid": (
        {"sigmoids": 1},
        lambda x, m, w, h, c: h / (1 + np.exp((m - x) / w)) + c,
        [30, 2, -3],
    ),
    "Hill saturation": (
        {"saturations": 1},
        lambda x, k, n, h, c: h * x**n / (x**n + k**n) + c,
        [6, 1.5, 3],
    ),
    "sinusoid": (
        {"sinusoids": 1, "degree": 0, "decay": True, "chirp": True},
        lambda x, p, a, f, d, k, c: (
            a * np.exp(-x / d) * np.sin(2 * np.pi * (x + k * x * x / 2) / p - f) + c
        ),
        [4, 3, 1, 30, 0.01],
    ),
}


@pytest.mark.parametrize("name", COMPONENTS)
def test_estimates_and_standard_errors_match_curve_fit(name):
    options, f, true_parameters = COMPONENTS[name]
    y = f(X, *true_parameters, 5) + NOISE
    expected, covariance = curve_fit(f, X, y, [*true_parameters, 5])
    for fit in (uat.fit(X, y), uat.fit(X, y, **options)):
        (term,), (errors,) = fit.terms, fit.errors
        assert name == term.NAME and not fit.warnings
        assert [*(getattr(term, field) for field in errors), fit.offset] == approx(
            expected, rel=1e-5
        )
        assert [*errors.values(), fit.offset_error] == approx(np.diag(covariance) ** 0.5, rel=1e-3)
        assert all(quantity.label in fit.summary() for quantity in term.DERIVED.values())


def test_derived_peak_area_and_sinusoid_crest_match_the_curve():
    peak = uat.fit(X, COMPONENTS["Gaussian peak"][1](X, 20, 2, 3, 0) + NOISE)
    area, error = peak.derived[0]["area"]
    assert area == approx(np.trapezoid(peak(X) - peak.offset, X)) and 0 < error < 0.1
    sinusoid = uat.fit(X, COMPONENTS["sinusoid"][1](X, 4, 3, 1, np.inf, 0.01, 0) + NOISE).terms[0]
    assert (
        sinusoid(np.array(sinusoid.crest)) == approx(sinusoid.amplitude) and 0 <= sinusoid.crest < 4
    )


def test_step_is_located_between_the_correct_samples_of_a_long_series():
    x = np.arange(5000.0)
    fit = uat.fit(x, 10 - 3 * (x > 1234.5) + 0.3 * np.random.default_rng(0).normal(size=5000))
    assert [term.at for term in fit.terms] == approx([1234.5]) and 0.2 < fit.errors[0]["at"] < 1


RANDOM_WALK = np.random.default_rng(0).normal(size=300).cumsum()
CURVES = {name: f(X, *true_parameters, 5) for name, (_, f, true_parameters) in COMPONENTS.items()}
CURVES |= {"step": 1.0 * (X > 20), "drift": RANDOM_WALK, "growing": (2 + X) * np.sin(3 * X)}


@pytest.mark.parametrize("name", CURVES)
def test_formula_sympy_keras_and_expression_match_predict(name, evaluate_formula):
    shift = 0 if name == "Hill saturation" else 1.7e9
    fit = uat.fit(shift + 60 * X, CURVES[name] + NOISE)
    x = shift + np.linspace(10, 3300, 47)
    model = fit.to_keras()
    assert evaluate_formula(fit.formula(), x) == approx(fit(x), abs=1e-6)
    assert np.ravel(model(x)) == approx(fit(x), abs=1e-6)
    if name != "drift":
        assert float(uat.expression(model).subs(sympy.Symbol("x"), x[9])) == approx(
            fit(x[9]), abs=1e-4
        )
    assert fit.sympy().free_symbols == {sympy.Symbol("x")}
    assert MathTextParser("path").parse(f"${fit.latex(0.01)}$").width > 0
    assert float(fit.sympy().subs("x", x[9])) == approx(fit(x[9]), abs=1e-6)
    expected_name = {"growing": "sinusoid"}.get(name, name)
    assert expected_name in [term.NAME for term in fit.terms]
