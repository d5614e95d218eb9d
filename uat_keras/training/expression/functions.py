"""The functions in a model's formula, each defined once for both NumPy and SymPy.

While a formula is built and shortened they are undefined SymPy functions (placeholders), which
SymPy does not try to simplify. `expand_placeholders` substitutes their definitions at the end.
"""

import functools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.special
import sympy
from sympy.core.function import AppliedUndef

from ...layers.seu import MIN_LOG_ARGUMENT

DIGITS = 17  # with SymPy's default of 15, a printed formula of timestamps differs from the model
MAX_NODES = 50_000  # symbols, numbers and operations: about a hundred pages
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
# SymPy rewrites exp(x + c) as e^c·exp(x) for a float c. Above this |c|, exp(x) may overflow.
MAX_FACTORED_CONSTANT = 30


def _compute_signed_power(xp: Any, u: Any, exponent: Any) -> Any:
    negative_factor = math.cos(math.pi * float(exponent))
    sign = (1 + negative_factor) / 2 + (1 - negative_factor) / 2 * xp.sign(u)
    return xp.abs(u) ** exponent * sign


def _compute_continued_log(xp: Any, u: Any) -> Any:
    epsilon = MIN_LOG_ARGUMENT
    return 2 * xp.log(xp.maximum(epsilon, u)) - xp.log(epsilon + xp.abs(u - epsilon))


def _compute_elu(xp: Any, u: Any, alpha: Any = 1) -> Any:
    return xp.maximum(0, u) + alpha * (xp.exp(xp.minimum(0, u)) - 1)


# Each takes the namespace `NUMPY` or `SYMPY`, and then the function's arguments.
DEFINITIONS: dict[str, Callable[..., Any]] = {
    "sin": lambda xp, u: xp.sin(u),
    "cos": lambda xp, u: xp.cos(u),
    "asin": lambda xp, u: xp.asin(u),
    "tanh": lambda xp, u: xp.tanh(u),
    "exp": lambda xp, u: xp.exp(u),
    "log": lambda xp, u: xp.log(u),
    "absolute": lambda xp, u: xp.abs(u),
    "sign": lambda xp, u: xp.sign(u),
    "maximum": lambda xp, u, v: xp.maximum(u, v),
    "minimum": lambda xp, u, v: xp.minimum(u, v),
    "relu": lambda xp, u: xp.maximum(0, u),
    "relu6": lambda xp, u: xp.minimum(6, xp.maximum(0, u)),
    "leaky_relu": lambda xp, u: xp.maximum(u, u / 5),
    "elu": _compute_elu,
    "selu": lambda xp, u: SELU_SCALE * _compute_elu(xp, u, SELU_ALPHA),
    "gelu": lambda xp, u: u * (1 + xp.erf(u * math.sqrt(0.5))) / 2,
    "sigmoid": lambda xp, u: 1 / (1 + xp.exp(-u)),
    "hard_sigmoid": lambda xp, u: xp.minimum(6, xp.maximum(0, u + 3)) / 6,
    "silu": lambda xp, u: u / (1 + xp.exp(-u)),
    # log(1 + exp(u)) overflows where the model does not.
    "softplus": lambda xp, u: xp.maximum(0, u) + xp.log(1 + xp.exp(-xp.abs(u))),
    "naive_softplus": lambda xp, u: xp.log(1 + xp.exp(u)),
    "mish": lambda xp, u: u * xp.tanh(DEFINITIONS["softplus"](xp, u)),
    "softsign": lambda xp, u: u / (1 + xp.abs(u)),
    # The power of `PowerLayer` and the logarithm of `SEULayer`, which are defined for u < 0.
    "signed_power": _compute_signed_power,
    "continued_log": _compute_continued_log,
    "power": lambda xp, u, exponent: u**exponent,
    "linear": lambda xp, u: u,
}
# The simpler function that each of these equals on part of its domain.
SIMPLIFICATIONS = {
    "signed_power": "power",
    "continued_log": "log",
    "softplus": "naive_softplus",
    "relu": "linear",
    "absolute": "linear",
}
# These are expanded immediately, so that the exponential in them is in its normal form.
INLINED_FUNCTIONS = "sigmoid", "silu", "naive_softplus"


def to_number(value: Any) -> sympy.Expr:
    """Return `value` as a SymPy number: an Integer if possible, so that 1·x simplifies to x."""
    value = float(value)
    return sympy.Integer(int(value)) if value.is_integer() else sympy.Float(repr(value), DIGITS)


def call_function(name: str, *arguments: sympy.Expr) -> sympy.Expr:
    """Return the function `name` of `arguments`, as a placeholder unless it simplifies."""
    u = arguments[0]
    if all(argument.is_Number for argument in arguments):
        return to_number(DEFINITIONS[name](NUMPY, *np.array(arguments, float)))
    if name in ("linear", "power"):
        return DEFINITIONS[name](SYMPY, *arguments)
    if name == "signed_power" and arguments[1].is_Integer:
        return u ** arguments[1]
    if name in INLINED_FUNCTIONS:
        return DEFINITIONS[name](PLACEHOLDERS, u)
    if name in NORMAL_FORMS:
        return NORMAL_FORMS[name](u)
    return sympy.Function(name)(*arguments)


def _normalize_sin(u: sympy.Expr) -> sympy.Expr:
    """Return sin(u) with a positive frequency and a phase within ±π/2."""
    sign = -1 if u.as_coeff_Add()[1].could_extract_minus_sign() else 1
    u = sign * u
    half_periods = round(float(u.as_coeff_Add()[0]) / math.pi)
    reduced = u - half_periods * sympy.pi.n(DIGITS)
    return sign * (-1) ** (half_periods % 2) * sympy.Function("sin")(reduced)


def _normalize_relu(u: sympy.Expr) -> sympy.Expr:
    """Return relu(k·x − c) as k·relu(x − c/k), which has the knot in the units of x."""
    slope, variable = u.as_coeff_Add()[1].as_coeff_Mul()
    if not variable.is_Symbol:
        return sympy.Function("relu")(u)
    knot = to_number(-u.as_coeff_Add()[0] / abs(slope))
    return abs(slope) * sympy.Function("relu")((variable if slope > 0 else -variable) - knot)


def _normalize_exp(exp: Callable[..., sympy.Expr], u: sympy.Expr) -> sympy.Expr:
    """Return exp(x + c) as e^c·exp(x), which SymPy would otherwise do after the rounding."""
    constant, variable_part = u.as_coeff_Add()
    retained = int(constant) if abs(constant) > MAX_FACTORED_CONSTANT else 0
    return to_number(math.exp(constant - retained)) * exp(variable_part + retained)


NORMAL_FORMS: dict[str, Callable[[sympy.Expr], sympy.Expr]] = {
    "sin": _normalize_sin,
    "relu": _normalize_relu,
    "exp": functools.partial(_normalize_exp, sympy.Function("exp")),
}


def expand_placeholders(formula: sympy.Expr) -> sympy.Expr:
    """Return `formula` with each placeholder replaced by its definition in SymPy's functions."""

    @functools.cache
    def expand_node(node: sympy.Expr) -> sympy.Expr:
        arguments = list(map(expand_node, node.args))
        if isinstance(node, AppliedUndef):
            return DEFINITIONS[node.name](SYMPY, *arguments)
        return node.func(*arguments) if arguments else node

    return expand_node(formula)


def count_nodes(formulas: Any) -> list[int]:
    """Return each formula's node count as printed, with a shared subtree counted at every use."""

    @functools.cache
    def count_subtree(node: sympy.Basic) -> int:
        return 1 + sum(map(count_subtree, node.args))

    return list(map(count_subtree, formulas))


def validate_node_count(node_count: float) -> None:
    if node_count > MAX_NODES:
        raise ValueError(
            f"Expected a formula of at most {MAX_NODES:,} symbols and numbers. Received: a model "
            f"whose formula would be huge, at least {node_count:,.0f}. Use a smaller model."
        )


def _disable_evaluation(function: Any) -> Callable[..., sympy.Expr]:
    return functools.partial(function, evaluate=False)  # evaluating a Max can take minutes


_SHARED_NAMES = "sin", "asin", "cos", "tanh", "log", "sign"
NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in (*_SHARED_NAMES, "exp", "abs", "maximum", "minimum")},
    erf=scipy.special.erf,
)
SYMPY = SimpleNamespace(
    **{name: _disable_evaluation(getattr(sympy, name)) for name in (*_SHARED_NAMES, "erf")},
    exp=functools.partial(_normalize_exp, sympy.exp),
    abs=_disable_evaluation(sympy.Abs),
    maximum=_disable_evaluation(sympy.Max),
    minimum=_disable_evaluation(sympy.Min),
)
PLACEHOLDERS = SimpleNamespace(
    exp=functools.partial(call_function, "exp"), log=functools.partial(call_function, "log")
)
