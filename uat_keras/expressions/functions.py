"""The functions that an expression may call, each with its NumPy form and its derivative."""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from .nodes import Expression, Operand, create_call


class Function(NamedTuple):
    """An elementwise function. Its key in `FUNCTIONS` is also its name in `keras.ops`.

    Attributes:
        evaluate: The NumPy implementation.
        derivative: For a function of one argument u, maps u and f(u) to f′(u). The rules for
            several arguments are in `differentiation`.
        sympy_name: Its name in SymPy, where that differs.
    """

    evaluate: Callable[..., Any]
    derivative: Callable[[Expression, Expression], Operand] | None = None
    sympy_name: str | None = None
    argument_count: int = 1


OPERATORS = {
    "add": Function(operator.add),  # "add" and "multiply" take two arguments or more
    "multiply": Function(operator.mul),
    "divide": Function(operator.truediv),
    "power": Function(operator.pow),
    "negative": Function(operator.neg, lambda u, f: -1),
}
NAMED_FUNCTIONS = {
    "exp": Function(np.exp, lambda u, f: f),
    "log": Function(np.log, lambda u, f: 1 / u),
    "sqrt": Function(np.sqrt, lambda u, f: 0.5 / f),
    "sin": Function(np.sin, lambda u, f: create_call("cos", u)),
    "cos": Function(np.cos, lambda u, f: -create_call("sin", u)),
    "tan": Function(np.tan, lambda u, f: 1 + f**2),
    "arcsin": Function(np.arcsin, lambda u, f: (1 - u**2) ** -0.5, "asin"),
    "arccos": Function(np.arccos, lambda u, f: -((1 - u**2) ** -0.5), "acos"),
    "arctan": Function(np.arctan, lambda u, f: 1 / (1 + u**2), "atan"),
    "sinh": Function(np.sinh, lambda u, f: create_call("cosh", u)),
    "cosh": Function(np.cosh, lambda u, f: create_call("sinh", u)),
    "tanh": Function(np.tanh, lambda u, f: 1 - f**2),
    "erf": Function(
        scipy.special.erf, lambda u, f: 2 / math.sqrt(math.pi) * create_call("exp", -(u**2))
    ),
    "erfc": Function(
        scipy.special.erfc, lambda u, f: -2 / math.sqrt(math.pi) * create_call("exp", -(u**2))
    ),
    "arcsinh": Function(np.arcsinh, lambda u, f: (1 + u**2) ** -0.5, "asinh"),
    "arctanh": Function(np.arctanh, lambda u, f: 1 / (1 - u**2), "atanh"),
    "abs": Function(np.abs, lambda u, f: create_call("sign", u), "Abs"),
    "relu": Function(lambda u: np.maximum(u, 0.0), lambda u, f: create_call("sign", f)),
    "sign": Function(np.sign, lambda u, f: 0),
    "floor": Function(np.floor, lambda u, f: 0),
}
MULTIVARIATE_FUNCTIONS = {
    "arctan2": Function(np.arctan2, None, "atan2", 2),
    "heaviside": Function(np.heaviside, None, "Heaviside", 2),
    "minimum": Function(np.minimum, None, "Min", 2),
    "maximum": Function(np.maximum, None, "Max", 2),
    "where": Function(np.where, None, "Piecewise", 3),
}
FUNCTIONS = OPERATORS | NAMED_FUNCTIONS | MULTIVARIATE_FUNCTIONS
