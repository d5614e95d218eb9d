"""Aliases, conditions and functions of several arguments, and the errors for typos."""

import re

import numpy as np
import pytest
import scipy.special
from pytest import approx

from uat_keras.expressions.algebra import fold_constants
from uat_keras.expressions.aliases import FUNCTION_NAMES, get_argument_count
from uat_keras.expressions.differentiation import compile_gradient
from uat_keras.expressions.evaluation import evaluate_expression
from uat_keras.expressions.export import export_expression
from uat_keras.expressions.nodes import Parameter, substitute_variables
from uat_keras.expressions.parsing import parse_expression, unparse_expression
from uat_keras.expressions.printing import format_latex, format_python, to_sympy
from uat_keras.expressions.rounding import round_parameters

X, A = np.linspace(-1, 2, 7), 0.7123456
NAMESPACE = vars(scipy.special) | vars(np) | {"np": np, "relu": lambda u: np.maximum(u, 0)}
CONDITIONAL_FORMULAS = [
    "where(x > a, (x - a)**1.5, a*x)",
    "where(x <= 0.5, a, where(x < 1.5, -a*x, 3))**2",
    "a*(x >= 0) - 2*a*(x < 1)*x",
    "where((x > 0) & (x < 1.2) | ~(x < 1.7), a*x, 0)",
    "maximum(a*x, 0.1)**2 - minimum(x, a) + maximum(0, x - a)",
    "arctan2(a*x, a - x**2)",
    "np.sinc(a*x) + np.pi*np.e",
    "x % a",
]


def bind_parameter(formula):
    return substitute_variables(parse_expression(formula), {"a": Parameter("a", A)})


@np.errstate(all="ignore")
def evaluate_text(formula, a=A):
    return eval(formula, NAMESPACE | {"x": X, "a": a})


@pytest.mark.parametrize("name", [name for name in FUNCTION_NAMES if name in NAMESPACE])
def test_function_matches_numpy_or_scipy(name):
    arguments = ["x > 0", "x > 1"] if name.startswith("logical") else ["a*x/2", "0.3", "0.5"]
    formula = f"{name}({', '.join(arguments[: get_argument_count(name)])})"
    expected = evaluate_text(formula.replace("min(", "minimum(").replace("max(", "maximum("))
    actual = evaluate_expression(bind_parameter(formula), {"x": X})
    assert actual == approx(expected.astype(float), nan_ok=True)


@pytest.mark.parametrize("formula", CONDITIONAL_FORMULAS)
def test_every_operation_keeps_the_values_of_a_conditional_formula(formula):
    expression, expected = bind_parameter(formula), approx(evaluate_text(formula))
    values, derivative = compile_gradient(formula, ("x", "a"), ("a",))(X, A)
    assert values == expected
    difference = evaluate_text(formula, A + 1e-6) - evaluate_text(formula, A - 1e-6)
    assert derivative == approx(difference / 2e-6, abs=1e-7)
    assert evaluate_text(unparse_expression(expression)) == expected
    symbolic = to_sympy(fold_constants(expression))
    assert evaluate_text(format_python(symbolic)) == expected
    assert [float(symbolic.subs("x", x)) for x in X] == expected
    assert "x" in format_latex(symbolic)
    rounded = round_parameters(expression, {"x": X}, 1e-3)
    assert evaluate_expression(rounded, {"x": X}) == approx(evaluate_text(formula), abs=1e-3)


def test_keras_model_of_conditional_formulas_has_the_same_values():
    formula = " + ".join(CONDITIONAL_FORMULAS)
    model = export_expression(bind_parameter(formula), ["x"])
    assert np.ravel(model(X[:, None])) == approx(evaluate_text(formula), rel=1e-12)


def test_chained_comparison_and_conditional_expression():
    actual = evaluate_expression(parse_expression("5 if 0 < x <= 1 else -1"), {"x": X})
    assert actual.tolist() == [-1, -1, -1, 5, 5, -1, -1]


@pytest.mark.parametrize(
    ("text", "hint", "marked"),
    [
        ("τ*epx(-x)", "did you mean 'exp'", "τ*>>>epx<<<(-x)"),
        ("a*Exp(-x)", "did you mean 'exp'", ">>>Exp<<<"),
        ("a(x - b)", "product with *", ">>>a<<<(x"),
        ("(x - a)(x - b)", "product with *", ">>>x - a<<<"),
        ("1e-3 + 2x", "product with *", "1e-3 + >>>2x<<<"),
        ("a exp(x)", "product with *", ">>>a exp<<<"),
        ("exp(-lambda*x)", "reserved", ">>>lambda<<<"),
        ("a*exp(-x/(b + c)", "never closed", "a*exp>>>(<<<"),
        ("a*x) + b", "unmatched", "a*x>>>)<<<"),
        ("a + log(x, 10)", "1 argument", ">>>log(x, 10)<<<"),
        ("a*x[0]", "numbers, names", ">>>x[0]<<<"),
        ("a * / x", "syntax", ">>>/<<<"),
    ],
)
def test_error_marks_the_typo(text, hint, marked):
    with pytest.raises(ValueError, match=f"{re.escape(hint)}.*{re.escape(marked)}"):
        parse_expression(text)
