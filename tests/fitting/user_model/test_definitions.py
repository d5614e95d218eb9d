"""Models as text and as Python functions, and invalid options."""

import math
import pickle
import re

import numpy as np
import pytest
import scipy.integrate
import scipy.special
from pytest import approx

import uat_keras as uat

X = np.linspace(0, 10, 60)
Y = 5 * np.exp(-X / 2) + 1 + np.random.default_rng(0).normal(0, 0.05, 60)


@pytest.fixture(scope="module")
def expected():
    return np.array([*uat.fit(X, Y, model="a*exp(-x/tau) + c").parameters.values()])


def decay_in_place(time, a, tau=1.0, c=0.0, scaled=False):
    y = np.zeros_like(time)
    y += a * np.exp(-time / tau)
    return y + c


def decay_of_a_number(x, a, tau, c):
    return a * math.exp(-x / tau) + c


def decay_from_the_first_x(x, a, tau, c):
    return a * np.exp(-(x - x[0]) / tau) + c


def decay_that_hides_from_the_tracer(x, a, tau, c):
    return a * np.exp(-x / tau) + (c if isinstance(x, np.ndarray) else 2 * c)


@pytest.mark.parametrize(
    "model",
    [
        "y = a*np.exp(-x/tau) + c",
        "a*e^(−t/tau) + c",
        "U(z) = a × 2^(-z/tau/ln(2)) + c",
        decay_in_place,
        lambda x, a, tau, c: (
            np.where(x >= 0, a * (1 / scipy.special.expit(-x / tau) - 1) ** -1, 0) + c
        ),
    ],
)
def test_spellings_of_one_model_give_one_fit_with_a_formula(model, expected, evaluate_formula):
    fit = uat.fit(X, Y, model=model)
    assert np.array([*fit.parameters.values()]) == approx(expected, rel=1e-6)
    assert evaluate_formula(fit.formula(), X) == approx(fit(X))


def test_e_is_a_parameter_unless_it_is_only_raised_to_powers():
    assert list(uat.fit(X, Y, model="d*x + e").parameters) == ["d", "e"]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (decay_of_a_number, "plain number"),
        (decay_from_the_first_x, "real arrays"),
        (decay_that_hides_from_the_tracer, "other values"),
    ],
)
def test_untraceable_function_is_fitted_and_says_what_it_lacks(
    function, reason, expected, tmp_path
):
    fit = uat.fit(X, Y, model=function)
    assert np.array([*fit.parameters.values()]) == approx(expected, rel=1e-5)
    values = expected[:, 0]
    assert fit([5.0, 2.0]) == approx([decay_of_a_number(x, *values) for x in (5, 2)], rel=2e-3)
    low, high = fit.band(5.0)
    assert high - low == approx(0.18, rel=0.1)
    assert reason in fit.summary() and fit.to_dict()["formula"] is None
    for export in (fit.formula, fit.to_keras, lambda: fit.save(tmp_path / "fit.json")):
        with pytest.raises(ValueError, match=f"cannot be traced.*{reason}"):
            export()
    assert pickle.loads(pickle.dumps(fit)).summary() == fit.summary()


def test_untraceable_function_with_every_initial_value_is_fitted_locally(expected):
    time_constants = []

    def solve_decay(x, a, tau, c):
        time_constants.append(float(tau))
        return scipy.integrate.odeint(lambda y, _: (c - y) / tau, a + c, x, rtol=1e-10)[:, 0]

    fit = uat.fit(X, Y, model=solve_decay, initial={"a": 4, "tau": 3, "c": 0.5})
    assert np.array([*fit.parameters.values()]) == approx(expected, rel=1e-3)
    assert len(time_constants) < 1000  # a global search calls it thousands of times


def test_untraceable_peak_at_a_timestamp():
    def compute_line(x, area, centre, sigma, gamma):
        return area * scipy.special.voigt_profile(x - centre, sigma, gamma)

    x = 1.7e9 + 100 * X
    y = compute_line(x, 900, 1.7e9 + 420, 40, 30) + np.random.default_rng(0).normal(0, 0.05, 60)
    fit = uat.fit(x, y, model=compute_line)
    for (value, stderr), true_value in zip(fit.parameters.values(), [900, 1.7e9 + 420, 40, 30]):
        assert value == approx(true_value, abs=4 * stderr) and stderr < 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "a*epx(-x)"}, "a*>>>epx<<<(-x)"),
        ({"model": "a*exp*(-x)"}, "a*>>>exp<<<*(-x)"),
        ({"model": "log(y) = a*x"}, "for y itself"),
        ({"model": "a*y + x"}, "a*>>>y<<< + x"),
        ({"model": "a*T"}, "in `x`"),
        ({"model": "a*log(x) + b"}, "at x = 0,"),
        ({"model": 3}, "a formula or a function"),
        ({"model": lambda x, *values: x}, "each parameter by name"),
        ({"model": lambda x, a: np.ones(3) * a}, "one real number for each x"),
        ({"model": "a*x", "peaks": 1}, "without options for the built-in terms"),
        ({"model": "tau*x", "fixed": {"tua": 1}}, "did you mean 'tau'"),
        ({"model": "a*x", "fixed": ["a"]}, "a dict"),
        ({"model": "a*x", "fixed": {"a": np.nan}}, "finite number"),
        ({"model": "a*x", "bounds": {"a": 1}}, "(low, high)"),
        ({"model": "a*x", "bounds": {"a": (2, 1)}}, "low < high"),
        ({"model": "a*x", "bounds": {"a": (0, 1)}, "initial": {"a": 2}}, "within its bounds"),
        ({"model": "a + b*x + c*x**2", "x_range": (0, 0.2)}, "at least 3 distinct x"),
        ({"initial": {"a": 1}}, "only with `model`"),
    ],
)
def test_invalid_model_or_option_is_named(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        uat.fit(X, Y, **options)
