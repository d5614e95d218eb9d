"""Rounding numbers, and the parameters of an expression, to the digits that a tolerance needs."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from .differentiation import differentiate_call
from .evaluation import evaluate_expression
from .nodes import Call, Expression, Parameter, has_leaf

CENTER_TOLERANCE = 1 / 8  # of an interval's width: how far a round center may be from the true one
NEAR_ZERO_FRACTION = 1 / 4  # of its width: an interval that ends this close to 0 has the origin 0
MAX_ATTEMPTS = 17  # each keeps one more digit, and a float64 has no more than this many


def round_to_tolerance(value: float, tolerance: float) -> float:
    """Return `value` rounded to the coarsest decimal whose error cannot exceed `tolerance`."""
    if not 0 < tolerance < math.inf:
        return float(value)
    return round(float(value), math.ceil(-math.log10(2 * tolerance))) + 0.0  # never -0.0


def choose_round_center(low: float, high: float) -> float:
    """Return a round number near the middle of [`low`, `high`]."""
    return round_to_tolerance((low + high) / 2, CENTER_TOLERANCE * (high - low))


def choose_origin(low: float, high: float) -> float:
    """Return the origin for values in [`low`, `high`]: zero if that is near, or a round center."""
    is_near_zero = min(abs(low), abs(high)) <= NEAR_ZERO_FRACTION * (high - low)
    return 0.0 if is_near_zero else choose_round_center(low, high)


@np.errstate(all="ignore")
def round_parameters(
    expression: Expression, samples: Mapping[str, Array], tolerance: float
) -> Expression:
    """Return `expression` with short parameters, within `tolerance` of itself at `samples`.

    Each parameter gets an equal fraction of `tolerance`, divided by the expression's sensitivity
    to it. That is a first-order estimate, so the result is verified, and refined if it fails.
    """
    exact = evaluate_expression(expression, samples)
    sensitivities: dict[Parameter, Any] = {}
    occurrences = list(_iter_sensitivities(expression, samples, np.float64(1)))
    for parameter, sensitivity in occurrences:  # every occurrence gets the same digits
        sensitivities[parameter] = np.fmax(sensitivity, sensitivities.get(parameter, 0))
    for attempt in range(MAX_ATTEMPTS):
        allowed_error = tolerance / max(len(occurrences), 1) / 10**attempt
        values = {
            p: round_to_tolerance(p.value, allowed_error / s) for p, s in sensitivities.items()
        }
        rounded = replace_parameters(expression, values)
        is_close = np.abs(evaluate_expression(rounded, samples) - exact) <= tolerance
        if (is_close | ~np.isfinite(exact)).all():
            return rounded
    return expression


def _iter_sensitivities(
    node: Expression, samples: Mapping[str, Array], sensitivity: Any
) -> Iterator[tuple[Parameter, Any]]:
    """Yield each parameter in `node` with its largest sensitivity, by reverse-mode propagation.

    `sensitivity` is |∂output/∂node| at each sample.
    """
    if isinstance(node, Parameter):
        yield node, _get_maximum(sensitivity)
    elif isinstance(node, Call):
        for index, argument in enumerate(node.arguments):
            if has_leaf(argument, Parameter):
                partial = np.abs(evaluate_expression(differentiate_call(node, index), samples))
                if node.function == "multiply":
                    # The samples may miss the crests of an oscillating factor: bound it separately.
                    inner = _get_maximum(sensitivity) * _get_maximum(partial)
                else:
                    inner = sensitivity * partial
                yield from _iter_sensitivities(argument, samples, inner)


def replace_parameters(node: Expression, values: Mapping[Parameter, float]) -> Expression:
    if isinstance(node, Call):
        return Call(node.function, tuple(replace_parameters(a, values) for a in node.arguments))
    return Parameter(node.name, values[node]) if isinstance(node, Parameter) else node


def _get_maximum(values: Any) -> Any:
    """Return the largest of `values`, ignoring NaN."""
    return np.fmax.reduce(values, axis=None)
