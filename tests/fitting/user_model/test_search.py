"""Formulas without initial values, against NIST's certified values and SciPy's local solver."""

import json
import re

import numpy as np
import pytest
import scipy.optimize
from numpy import geomspace, linspace
from pytest import approx
from user_models import OPTIONS, count_digits, create_data, create_function

import uat_keras as uat

# Each needs another mechanism: constants, large offsets, phases, symmetries, jumps or many rows.
MODELS = [
    ("A*exp(-E/(8.314*x))", linspace(600, 700, 12), {"A": 1e13, "E": 1.9e5}),
    ("10**(A - B/(C + x))", linspace(1, 100, 25), {"A": 10.2, "B": 1730, "C": 233}),
    ("L/(1 + exp(a - b*x))", linspace(1990, 2020, 31), {"L": 90, "a": 602, "b": 0.3}),
    ("a*b**x", linspace(0, 5000, 30), {"a": 3, "b": 0.999}),
    ("4*u*((s/x)**12 - (s/x)**6)", linspace(3.3e-10, 9e-10, 40), {"u": 1.65e-21, "s": 3.4e-10}),
    ("A*(Tc - x)**-g", linspace(280, 303.5, 40), {"A": 3, "Tc": 304.1, "g": 1.2}),
    (
        "bottom + (top - bottom)/(1 + 10**((m - x)*h))",
        linspace(-10, -4, 14),
        {"bottom": 5, "top": 98, "m": -7.3, "h": -1.2},
    ),
    (
        "320*ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))",
        geomspace(0.2, 24, 12),
        {"ka": 1.8, "V": 30, "ke": 0.06},
    ),
    (
        "A*exp(-z*w*x)*sin(w*sqrt(1 - z**2)*x + p)",
        linspace(0, 2e-3, 500),
        {"A": 0.3, "z": 0.03, "w": 5e4, "p": 2.5},
    ),
    (
        "a*sin(v*x + p) + b*sin(w*x + q)",
        linspace(0, 100, 10_000),
        {"a": 0.3, "v": 11, "p": -2, "b": 2, "w": 152, "q": 1},
    ),
    (
        "a*exp(-((x - m)/s)**2) + b*exp(-((x - n)/r)**2) + c",
        linspace(200, 1600, 5000),
        {"a": 50, "m": 511, "s": 2, "b": 900, "n": 1173, "r": 4, "c": 60},
    ),
    (
        "where(x < k, A*(x/k)**p, A*(x/k)**q)",
        geomspace(1, 1e3, 60),
        {"k": 40, "A": 2e5, "p": 0.5, "q": -0.8},
    ),
]
X = linspace(0, 10, 100)
NOISE = np.random.default_rng(0).normal(0, 0.05, 100)
DECAY = 5 * np.exp(-X / 2) + 1 + NOISE


def get_values(fit):
    return {name: estimate.value for name, estimate in fit.parameters.items()}


@pytest.mark.parametrize(("formula", "x", "parameters"), MODELS, ids=[m[0] for m in MODELS])
def test_global_minimum_is_found_in_its_conventional_form(formula, x, parameters):
    y, expected_rss = create_data(formula, x, parameters, seed=0)
    fit = uat.fit(x, y, model=formula, **OPTIONS)
    assert fit.rss <= expected_rss * (1 + 1e-6) and not fit.warnings
    assert fit.parameters.keys() == parameters.keys()
    for name, (value, stderr) in fit.parameters.items():
        assert value == approx(parameters[name], abs=4 * stderr)


def test_nist_problems_match_the_certified_values_and_errors(reference_directory):
    problems = json.loads((reference_directory / "nist_nonlinear.json").read_text())
    for name, problem in problems.items():
        fit = uat.fit(problem["x"], problem["y"], model=problem["model"], **OPTIONS)
        values, errors = zip(*fit.parameters.values())
        assert count_digits(values, problem["parameters"]) >= 6, name
        # The residuals of Lanczos1 are a few hundred times the rounding error of its y.
        assert count_digits(errors, problem["errors"]) >= (2 if name == "Lanczos1" else 3), name


def test_covariance_with_sigma_and_a_fixed_value_matches_curve_fit():
    sigma = linspace(0.05, 0.1, 100)
    fit = uat.fit(X, DECAY, model="a*exp(-x/tau) + c", fixed={"c": 1}, sigma=sigma, **OPTIONS)
    function = create_function("a*exp(-x/tau) + 1", ["a", "tau"])
    values, covariance = scipy.optimize.curve_fit(function, X, DECAY, [5, 2], sigma, True)
    assert [*get_values(fit).values()] == approx([*values, 1])
    assert fit.covariance == approx(np.pad(covariance, (0, 1)), rel=1e-4)
    assert fit.degrees_of_freedom == 98


@pytest.mark.parametrize(
    "bounds", [{"tau": (None, 1.9)}, {"a": (0, 4), "c": (0, None)}, {"a": (0, 4), "c": (1.05, 9)}]
)
def test_bounded_solution_matches_scipy_and_warns(bounds):
    fit = uat.fit(X, DECAY, model="a*exp(-x/tau) + c", bounds=bounds, **OPTIONS)
    limits = np.array([bounds.get(name, (None, None)) for name in fit.parameters], float)
    limits = np.where(np.isnan(limits), [-np.inf, np.inf], limits).T
    function = create_function("a*exp(-x/tau) + c", fit.parameters)
    expected, _ = scipy.optimize.curve_fit(function, X, DECAY, [3, 1, 2], bounds=limits)
    assert [*get_values(fit).values()] == approx(expected, rel=1e-4)
    assert sum("bound" in warning for warning in fit.warnings) == 1


def test_initial_values_label_equal_minima_and_cannot_trap_the_search():
    y = np.exp(-((X - 3) ** 2)) + 2 * np.exp(-((X - 7) ** 2)) + NOISE
    formula = "a*exp(-(x - m)**2) + b*exp(-(x - n)**2)"
    for initial, expected in [(None, 3), ({"m": 6}, 7), ({"m": -50, "n": 400}, 3)]:
        values = get_values(uat.fit(X, y, model=formula, initial=initial))
        assert (values["m"], values["n"]) == approx((expected, 10 - expected), abs=0.05)


def test_redundant_parameters_are_named_and_get_large_errors():
    fit = uat.fit(X, DECAY, model="a*b*exp(-x/tau) + c", **OPTIONS)
    reduced = uat.fit(X, DECAY, model="a*exp(-x/tau) + c", **OPTIONS)
    assert fit.warnings[0].startswith("Not identifiable: `a`, `b`.")
    assert all(fit.parameters[k].stderr > 10 * abs(fit.parameters[k].value) for k in "ab")
    assert fit.parameters["tau"] == approx(reduced.parameters["tau"], rel=0.01)
    assert np.array(fit.band(X)) == approx(np.array(reduced.band(X)), abs=0.002)


def test_competing_minimum_and_unconstrained_parameter_are_reported():
    y = np.exp(-((X - 3) ** 2) / 0.3) + np.exp(-((X - 7) ** 2) / 0.3) + NOISE / 5
    fit = uat.fit(X, y, model="a*exp(-(x - m)**2/s)", **OPTIONS)
    other = re.match(r"Another minimum fits as well, with m = (\d\.\d+)", fit.warnings[0])
    assert float(other[1]) == approx(10 - fit.parameters["m"].value, abs=0.02)
    unsaturated = uat.fit(X, X + NOISE, model="v*x/(k + x)", **OPTIONS)
    assert "barely determines `k`" in unsaturated.warnings[0]


@pytest.mark.parametrize("shape", ["1", "exp(-(x - x0))"])
def test_jump_lies_midway_between_rows_with_an_error_that_covers_the_gap(shape):
    formula = f"a*(x > x0)*{shape} + c"
    y = create_function(formula, ["a", "x0", "c"])(X, 3, 4.2, 1) + NOISE
    fit = uat.fit(X, y, model=formula, **OPTIONS)
    gap = X[42] - X[41]
    assert fit.parameters["x0"] == approx((X[41] + gap / 2, gap / 4), abs=gap / 8)
    assert fit.parameters["c"].stderr < 0.01 and not fit.warnings


def test_counts_with_an_overloaded_reading():
    y = np.random.default_rng(0).poisson(300 * np.exp(-X) + 1).astype(float)
    y[7] = 9.9e37
    fit = uat.fit(X, y, model="a*exp(-x/tau) + c")
    assert fit.likelihood == "poisson" and fit.outliers.tolist() == [7]
    assert fit.parameters["tau"].value == approx(1, abs=0.06)


def test_result_has_a_formula_a_keras_model_and_a_saved_form(tmp_path, evaluate_formula):
    x = linspace(0, 100, 2000)
    y = 3 * np.exp(-(((x - 41.3) / 0.11) ** 2)) + (x > 70) + np.resize(NOISE, 2000)
    fit = uat.fit(x, y, model="values*exp(-((x - m)/s)**2) + harmonic*(x > x0) + offset")
    assert list(fit.parameters) == ["values", "m", "s", "harmonic", "x0", "offset"]
    assert evaluate_formula(fit.formula(1e-3), x) == approx(fit(x), abs=1e-3)
    assert np.ravel(fit.to_keras()(x[:, None])) == approx(fit(x), abs=1e-9)
    fit.save(tmp_path / "fit.json")
    loaded = uat.load(tmp_path / "fit.json")
    assert loaded.parameters == fit.parameters and loaded.summary() == fit.summary()


@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_amplitude_beyond_the_range_of_a_float_gets_the_remedy(origin):
    fit = uat.fit(origin + X, DECAY, model="a*exp(-x/tau) + c")
    assert any(f"Write (x - {origin:.10g})" in warning for warning in fit.warnings)
    fit = uat.fit(origin + X, DECAY, model=f"a*exp(-(x - {origin})/tau) + c")
    assert fit.parameters["tau"].value == approx(2, abs=0.05) and not fit.warnings


def test_curve_stays_finite_at_the_outliers():
    x = np.repeat(X[:50:10], 6)
    fit = uat.fit(x, 5 * np.exp(-X[:90:3] / 2) + NOISE[:30], model="a*x**b")
    assert np.isfinite(fit(x)).all() and "model" in fit.summary()


@pytest.mark.parametrize(
    ("formula", "parameters"),
    [
        ("a*sin(w*x + p) + b*x", {"a": 0.08, "w": 31.4, "p": 1, "b": 0.3}),
        ("a*exp(-((x - m)/s)**2) + b*exp(-x/t)", {"a": 4, "m": 612, "s": 0.2, "b": 300, "t": 200}),
    ],
)
def test_weak_feature_of_a_long_series_survives_the_binning(formula, parameters):
    x, noise = linspace(0, 1000, 30_000), np.random.default_rng(0).normal(size=30_000)
    y = create_function(formula, parameters)(x, *parameters.values()) + noise
    assert uat.fit(x, y, model=formula, **OPTIONS).rss < noise @ noise


def test_few_points_for_many_parameters_never_select_student_t():
    x = np.arange(6.0)
    y = [1.7, 1.0, 1.4, 2.4, 10.2, 17.7]
    fit = uat.fit(x, y, model="c + a/(1 + exp(k*(m - x)))")
    assert fit.likelihood == "normal" and fit.parameters["c"].stderr > 0.1
