"""Other names for `FUNCTIONS`, and functions that reduce to them, as NumPy and SciPy call them."""

import functools
import inspect
import math
import operator
from collections.abc import Callable

from .functions import MULTIVARIATE_FUNCTIONS, NAMED_FUNCTIONS
from .nodes import Constant, Expression, create_call

type Builder = Callable[..., Expression]

SYNONYMS = {
    "ln": "log",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "asinh": "arcsinh",
    "atanh": "arctanh",
    "absolute": "abs",
    "fabs": "abs",
    "min": "minimum",
    "max": "maximum",
    "pow": "power",
    "mod": "remainder",
    "sigmoid": "expit",
    "deg2rad": "radians",
    "rad2deg": "degrees",
}
exp, log, sqrt, sin, floor, heaviside, where, minimum, maximum = (
    functools.partial(create_call, name)
    for name in ("exp", "log", "sqrt", "sin", "floor", "heaviside", "where", "minimum", "maximum")
)
# A condition is 1 where it holds and 0 elsewhere.
REDUCIBLE_FUNCTIONS: dict[str, Builder] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "negative": operator.neg,
    "positive": lambda u: u,
    "remainder": lambda u, v: u - v * floor(u / v),
    "floor_divide": lambda u, v: floor(u / v),
    "greater": lambda u, v: heaviside(u - v, 0),
    "greater_equal": lambda u, v: heaviside(u - v, 1),
    "less": lambda u, v: heaviside(v - u, 0),
    "less_equal": lambda u, v: heaviside(v - u, 1),
    "logical_and": operator.mul,
    "logical_or": lambda u, v: maximum(u, v),
    "logical_not": lambda u: 1 - u,
    "square": lambda u: u**2,
    "reciprocal": lambda u: 1 / u,
    "cbrt": lambda u: create_call("sign", u) * create_call("abs", u) ** (1 / 3),
    "hypot": lambda u, v: sqrt(u**2 + v**2),
    "exp2": lambda u: Constant(2.0) ** u,
    "expm1": lambda u: exp(u) - 1,
    "log1p": lambda u: log(1 + u),
    "log2": lambda u: log(u) / math.log(2),
    "log10": lambda u: log(u) / math.log(10),
    "expit": lambda u: 1 / (1 + exp(-u)),
    "ndtr": lambda u: create_call("erfc", -u / math.sqrt(2)) / 2,
    "cot": lambda u: 1 / create_call("tan", u),
    "coth": lambda u: 1 / create_call("tanh", u),
    "sech": lambda u: 1 / create_call("cosh", u),
    "sinc": lambda u: where(u, sin(math.pi * u) / (math.pi * u), 1),
    "radians": lambda u: u * math.pi / 180,
    "degrees": lambda u: u * 180 / math.pi,
    "ceil": lambda u: -floor(-u),
    "clip": lambda u, low, high: minimum(maximum(u, low), high),
}
FUNCTION_NAMES = (*NAMED_FUNCTIONS, *MULTIVARIATE_FUNCTIONS, *REDUCIBLE_FUNCTIONS, *SYNONYMS)


def get_argument_count(name: str) -> int:
    """Return the number of arguments that `name`, one of `FUNCTION_NAMES`, takes."""
    name = SYNONYMS.get(name, name)
    if name in REDUCIBLE_FUNCTIONS:
        return len(inspect.signature(REDUCIBLE_FUNCTIONS[name]).parameters)
    return MULTIVARIATE_FUNCTIONS[name].argument_count if name in MULTIVARIATE_FUNCTIONS else 1


def apply_function(name: str, *arguments: Expression) -> Expression:
    """Return the tree of `name`, one of `FUNCTION_NAMES`, applied to `arguments`."""
    name = SYNONYMS.get(name, name)
    if name in REDUCIBLE_FUNCTIONS:
        return REDUCIBLE_FUNCTIONS[name](*arguments)
    return create_call(name, *arguments)
