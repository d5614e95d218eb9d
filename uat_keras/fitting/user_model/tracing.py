"""Tracing of a Python function into an expression, by calling it on symbolic arguments."""

import functools
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from ...expressions.aliases import FUNCTION_NAMES, apply_function
from ...expressions.nodes import Constant, Expression, Variable
from ...expressions.parsing import parse_expression, unparse_expression

MAX_NODE_COUNT = 2000  # a loop that reuses its result doubles the tree with every iteration
UFUNC_NAMES = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
    "float_power": "power",
}
ARRAY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "zeros_like": lambda *_, **__: Tracer(Constant(0.0)),
    "ones_like": lambda *_, **__: Tracer(Constant(1.0)),
    "polyval": lambda p, u: functools.reduce(lambda total, c: total * u + c, p),
}


class TraceError(Exception):
    """Its message completes "The function cannot be traced, because it ..."."""


class Tracer(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for x, a parameter or an intermediate value, and records what NumPy does with it."""

    def __init__(self, expression: Expression, node_count: int = 1) -> None:
        self.expression, self.node_count = expression, node_count

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Tracer:
        (output,) = options.pop("out", [None])  # as in y += ...
        name = UFUNC_NAMES.get(ufunc.__name__, ufunc.__name__)
        result = _record_call(name if method == "__call__" else f"{name}.{method}", inputs, options)
        return result if output is None else _assign_output(output, result)

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Tracer:
        if function.__name__ in ARRAY_FUNCTIONS:
            return ARRAY_FUNCTIONS[function.__name__](*inputs, **options)
        return _record_call(function.__name__, inputs, options)

    def __bool__(self) -> NoReturn:
        raise TraceError("branches on x or a parameter (np.where can be traced)")

    def __float__(self) -> NoReturn:
        raise TraceError("needs a plain number, as `math` does (NumPy's functions can be traced)")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TraceError("converts x or a parameter to an array")


def _assign_output(output: Any, result: Tracer) -> Tracer:
    if not isinstance(output, Tracer):
        raise TraceError("writes into an array")
    vars(output).update(vars(result))
    return output


def _record_call(name: str, inputs: Sequence[Any], options: dict[str, Any]) -> Tracer:
    if name not in FUNCTION_NAMES or options:
        raise TraceError(f"calls `{name}`, which a formula cannot express")
    operands = list(map(_as_tracer, inputs))
    node_count = 1 + sum(operand.node_count for operand in operands)
    if node_count > MAX_NODE_COUNT:
        raise TraceError(f"has over {MAX_NODE_COUNT:,} operations")
    return Tracer(apply_function(name, *(each.expression for each in operands)), node_count)


def _as_tracer(value: Any) -> Tracer:
    if isinstance(value, Tracer):
        return value
    if isinstance(value, Real) or (isinstance(value, np.ndarray) and not value.ndim):
        return Tracer(Constant(float(value)))
    raise TraceError(f"uses a value of type {type(value).__name__}, not one real number")


def trace_function(function: Callable[..., Any], names: Sequence[str]) -> Expression:
    """Return the expression of `function(x, *parameters)`, whose parameters have `names`.

    Raises:
        TraceError: If the function does anything that an expression cannot.
    """
    if reserved := {"x", "pi"}.intersection(names):
        raise TraceError(f"has a parameter called `{reserved.pop()}`")
    try:
        result = function(*(Tracer(Variable(name)) for name in ("x", *names)))
        return parse_expression(unparse_expression(_as_tracer(result).expression))  # as if loaded
    except TraceError:
        raise
    except Exception as error:  # a fault of the function's own recurs when it gets numbers
        raise TraceError(f"needs real arrays ({type(error).__name__}: {error})") from error
