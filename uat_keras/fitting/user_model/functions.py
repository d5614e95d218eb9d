"""A Python function as a `Curve`: traced if possible, otherwise called as it is."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from ...arrays import Array
from ...results.measurements import Measurements
from .constraints import Constraints
from .curves import Curve, FormulaCurve
from .problem import RSS_RESOLUTION, Problem, Rows
from .search import draw_samples
from .tracing import TraceError, trace_function
from .untraced import FunctionCurve

CALL_ERRORS = ArithmeticError, ValueError  # which a function may raise outside its domain


def create_function_curve(
    function: Callable[..., Any], data: Measurements, constraints: Constraints
) -> Curve:
    """Return the curve of `function(x, *parameters)`.

    Raises:
        ValueError: If its signature does not name its parameters, or if it fails for every value.
    """
    names = _list_parameter_names(function)
    constraints.validate_names(names)
    rows = Rows.from_weights(data.x, data.y, None)
    limits = constraints.fix_values(constraints.initial).get_limits(names)
    # The user's order of x, in case the function pairs it with other arrays.
    x = data.x if data.rows is None else data.x[np.argsort(data.rows)]
    try:
        curve = FormulaCurve(trace_function(function, names), names)
        _verify_trace(function, curve, *draw_samples(Problem(curve, rows, limits)))
        return curve
    except TraceError as error:
        untraced = FunctionCurve(function, names, str(error))
    _, samples = draw_samples(Problem(untraced, rows, limits))
    adapted = _adapt_function(function, x, np.unique(samples, axis=0))
    return FunctionCurve(adapted, names, untraced.reason)


def _list_parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """Return the positional parameters after x, up to any whose default is not a number."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    names = []
    for parameter in signature.parameters.values():
        default = parameter.default
        is_number = isinstance(default, Real) and not isinstance(default, bool)
        if parameter.kind > parameter.POSITIONAL_OR_KEYWORD:
            break
        if default is not parameter.empty and not is_number:
            break
        names.append(parameter.name)
    try:
        signature.bind(*names)
    except TypeError:
        names = []
    if len(names) < 2:
        raise ValueError(
            "Expected `model` to take x and then each parameter by name, as f(x, a, tau). "
            f"Received: a function of {signature}"
        )
    return tuple(names[1:])


@np.errstate(all="ignore")
def _verify_trace(function: Callable[..., Any], curve: Curve, x: Array, samples: Array) -> None:
    """Raise a `TraceError` unless `curve` has the values of `function` for each of `samples`."""
    for values, traced in zip(samples, curve.evaluate(x, samples)):
        actual = _call_safely(function, x, *values)
        if np.isfinite(actual + traced).all() and not _are_close(traced, actual):
            raise TraceError("gives other values than its trace does")


def _adapt_function(function: Callable[..., Any], x: Array, samples: Array) -> Callable[..., Array]:
    """Return a form of `function` that takes any array of x, and gives NaN outside its domain.

    A function of one number is vectorized. One whose value at an x depends on the other x, such as
    a convolution, always gets the whole of `x`, and its result is interpolated.
    """
    errors: list[Exception] = []
    for candidate in (function, functools.partial(_call_for_each, function)):
        adapted, has_result = functools.partial(_call_safely, candidate), False
        for values in samples:
            try:
                y = _call_function(candidate, x, *values)
            except (*CALL_ERRORS, TypeError) as error:
                errors.append(error)
                continue
            if candidate is not function:
                return adapted
            has_result = True
            if np.isfinite(y).all() and not _is_pointwise(function, x, y, values):
                return _interpolate_function(adapted, x, y)
        if has_result:
            return adapted
    raise ValueError(
        "Expected `model` to return one real number for each x; `initial` can give it valid "
        f"parameters. Received: {type(errors[0]).__name__}: {errors[0]}"
    ) from errors[0]


def _call_for_each(function: Callable[..., Any], x: Array, *values: float) -> Array:
    return np.array([function(value, *values) for value in x])


def _is_pointwise(function: Callable[..., Any], x: Array, y: Array, values: Array) -> bool:
    try:
        return _are_close(_call_function(function, x[:0:-2], *values), y[:0:-2])
    except Exception:  # the function has accepted all of x, so it rejects only a part of it
        return False


def _interpolate_function(
    function: Callable[..., Array], x: Array, y: Array
) -> Callable[..., Array]:
    knots, rows, inverse = np.unique(x, return_index=True, return_inverse=True)
    if not _are_close(y[rows][inverse], y):
        raise ValueError(
            "Expected `model` to be a function of x. Received: different values for the same x; "
            "`fit_groups` fits several curves"
        )
    return functools.partial(_call_on_knots, function, x, knots, rows)


def _call_on_knots(
    function: Callable[..., Array],
    x: Array,
    knots: Array,
    rows: Array,
    new_x: Array,
    *values: float,
) -> Array:
    return np.interp(new_x, knots, function(x, *values)[rows], np.nan, np.nan)


@np.errstate(all="ignore")
def _call_function(function: Callable[..., Any], x: Array, *values: float) -> Array:
    y = np.asarray(function(x.copy(), *values))  # it may change its argument
    return np.broadcast_to(y.astype(float, casting="same_kind"), x.shape)


def _call_safely(function: Callable[..., Any], x: Array, *values: float) -> Array:
    try:
        return _call_function(function, x, *values)
    except CALL_ERRORS:
        return np.full(x.shape, np.nan)


def _are_close(actual: Array, expected: Array) -> bool:
    return bool(np.abs(actual - expected).max() <= RSS_RESOLUTION * np.abs(expected).max())
