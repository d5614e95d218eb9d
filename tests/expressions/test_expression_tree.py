"""Every operation on the tree, on random formulas, against Python's own evaluation and mpmath."""

import mpmath
import numpy as np
import pytest
import scipy.special
import sympy
from matplotlib.mathtext import MathTextParser
from pytest import approx

from uat_keras.expressions.algebra import fold_constants
from uat_keras.expressions.differentiation import compile_gradient
from uat_keras.expressions.evaluation import evaluate_expression
from uat_keras.expressions.export import export_expression
from uat_keras.expressions.functions import NAMED_FUNCTIONS
from uat_keras.expressions.nodes import Parameter, substitute_variables
from uat_keras.expressions.parsing import parse_expression, unparse_expression
from uat_keras.expressions.printing import format_latex, format_latex_name, format_python, to_sympy
from uat_keras.expressions.rounding import round_parameters

X = np.linspace(0.3, 2, 7)
VALUES = {"a": 1.234567891, "b": -0.765432198}
NUMPY = vars(np) | {"relu": lambda u: np.maximum(u, 0), "erf": scipy.special.erf}
NUMPY |= {"erfc": scipy.special.erfc}
MPMATH = vars(mpmath) | {"relu": lambda u: max(u, 0), "abs": abs}
MPMATH |= {"arcsin": mpmath.asin, "arccos": mpmath.acos, "arctan": mpmath.atan}
MPMATH |= {"arcsinh": mpmath.asinh, "arctanh": mpmath.atanh}
TEMPLATES = "({} + {})", "({} - {})", "{}*{}", "{}/(2 + ({})**2)", "(1 + ({})**2)**({}/9)", "-{}"


def draw_formula(rng, depth):
    if not depth:
        return rng.choice(["x", "x", "a", "b", "2", "0.5", "pi"])
    if rng.random() < 0.3:
        return f"{rng.choice(['sin', 'tanh', 'arctan'])}({draw_formula(rng, depth - 1)})"
    return rng.choice(TEMPLATES).format(*(draw_formula(rng, depth - 1) for _ in range(2)))


FORMULAS = [f"a*{name}(0.4 + b*x/7)" for name in NAMED_FUNCTIONS]
FORMULAS += [f"x + {draw_formula(np.random.default_rng(seed), 3)}" for seed in range(25)]


def bind_parameters(formula):
    parameters = {name: Parameter(name, value) for name, value in VALUES.items()}
    return substitute_variables(parse_expression(formula), parameters)


def evaluate_text(formula):
    return eval(formula, NUMPY | VALUES | {"x": X})


@pytest.mark.parametrize("formula", FORMULAS)
def test_values_and_derivatives_match_mpmath(formula):
    function = compile_gradient(formula, ("x", "a", "b"), ("x", "a", "b"))
    actual = np.broadcast_arrays(*function(X, *VALUES.values()))

    def evaluate_precisely(x, a, b):
        return eval(formula, MPMATH | {"x": x, "a": a, "b": b})

    for values, orders in zip(actual, [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]):
        expected = [mpmath.diff(evaluate_precisely, (x, *VALUES.values()), orders) for x in X]
        assert values == approx(np.array(expected, float), rel=1e-11, abs=1e-13)


@pytest.mark.parametrize("simplify", [False, True])
@pytest.mark.parametrize("formula", FORMULAS)
def test_folding_printing_and_unparsing_keep_the_values(formula, simplify):
    expected, expression = approx(evaluate_text(formula), abs=1e-12), bind_parameters(formula)
    for tree in (expression, fold_constants(expression)):
        symbolic = to_sympy(tree, simplify=simplify)
        assert evaluate_expression(tree, {"x": X}) == expected
        assert evaluate_text(format_python(symbolic, sort=simplify)) == expected
        assert [float(symbolic.subs("x", x)) for x in X[:2]] == approx(evaluate_text(formula)[:2])
    assert evaluate_text(unparse_expression(expression)) == expected
    assert MathTextParser("path").parse(f"${format_latex(symbolic, sort=simplify)}$").width > 0


@pytest.mark.parametrize("factor", ["", "-", "2.5*", "-2.5*", "1 + 2.5*", "1 - 2.5*"])
@pytest.mark.parametrize(
    "template", ["exp(-{}/3.5)", "({}/1.5)**2", "sqrt(3*{})", "{}", "x/(2.5*{})", "sin(-{})"]
)
def test_a_formula_is_printed_as_written_whatever_its_sign(factor, template):
    formula = factor + template.format("(x - 1.7e9)")
    symbolic = to_sympy(parse_expression(formula))
    assert format_python(symbolic).strip("()") == formula.strip("()")
    assert r"1.7 \cdot 10^{9}" in format_latex(symbolic)


@pytest.mark.parametrize("formula", FORMULAS)
def test_rounding_stays_within_the_tolerance_and_drops_digits(formula):
    rounded = round_parameters(bind_parameters(formula), {"x": X}, 1e-3)
    assert evaluate_expression(rounded, {"x": X}) == approx(evaluate_text(formula), abs=1e-3)
    if formula.startswith("a*exp"):
        assert format_python(to_sympy(rounded)) == "1.2346*exp(0.4 - 0.765*x/7)"


def test_one_keras_model_of_every_function_has_the_same_values():
    formula = " + ".join([*FORMULAS[: len(NAMED_FUNCTIONS) + 4], "a**x", "x**x", "3/x"])
    model = export_expression(bind_parameters(formula), ["x"])
    assert np.ravel(model(X[:, None])) == approx(evaluate_text(formula), rel=1e-12)


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "x.real", "sin(x, 2)", "x == 1", "'a'", "x +", "-" * 300 + "x"],
)
def test_anything_but_arithmetic_is_rejected(text):
    with pytest.raises(ValueError, match="Expected a formula"):
        parse_expression(text)


def test_names_cannot_act_as_markup_and_stay_distinct():
    names = ["a_b", "a b", "a-b", "a$b", "a\\b", "a\x1bb", "a^b", "{a}", "T [°C]"]
    latex = list(map(format_latex_name, names))
    assert len(set(latex)) == len(names)
    assert all(MathTextParser("path").parse(f"${text}^2$").width > 0 for text in latex)
    assert format_python(sympy.Symbol("a\x1b[2J")) == "`a\\x1b[2J`"
