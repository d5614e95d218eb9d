"""The rounding error of each value in a column, and of a formula that is evaluated on them."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from ..arrays import EPS, Array
from ..expressions.differentiation import differentiate_call
from ..expressions.evaluation import evaluate_expression
from ..expressions.nodes import Call, Expression, Variable

SAMPLE_SIZE = 200  # values whose digits are counted
MAX_DIGIT_COUNT = np.finfo(float).precision  # that a float64 preserves
# A coarser step, relative to the range, marks a grid or a count, whose values are exact.
MAX_RELATIVE_STEP = 1e-3
FLOAT_ERROR = 4 * EPS  # relative, of one operation: the data's formula may have had several more
MAX_CANCELLATION = 1e8  # by which a formula may amplify that error and still count as exact


def estimate_rounding_steps(values: Array, max_relative_step: float = MAX_RELATIVE_STEP) -> Array:
    """Return the step to which each value was rounded: to decimals, digits or float32. Or zero."""
    sample = values[values != 0]
    sample = sample[:: len(sample) // SAMPLE_SIZE + 1]
    if not len(sample):
        return np.zeros(len(values))
    texts = [f"{value:.{MAX_DIGIT_COUNT - 1}e}" for value in sample]
    steps = np.zeros(len(values))
    # A fast parser may have changed the last bit of any value, and a few more bits of some.
    if np.quantile(np.abs(np.array(texts, float) / sample - 1), 0.9) <= EPS:
        decimals = [Decimal(text).normalize().as_tuple() for text in texts]
        digit_count = max(len(each.digits) for each in decimals)
        last_digits = np.floor(np.log10(np.abs(values))) - digit_count + 1
        steps = 10.0 ** np.maximum(last_digits, min(int(each.exponent) for each in decimals))
    is_short = len(max(map(str, sample), key=len)) < MAX_DIGIT_COUNT  # such as 0.25
    if not is_short and (sample.astype(np.float32) == sample).all():
        steps = np.spacing(np.abs(values).astype(np.float32)).astype(float)
    return steps * (steps.max() < max_relative_step * np.ptp(values))


def compute_tolerances(expression: Expression, columns: Mapping[str, Array], y: Array) -> Array:
    """Return how far each row may be from `expression` through rounding alone.

    It is a running error bound (Wilkinson, 1963) for the operations and the inputs' own rounding,
    plus the rounding of y.
    """
    steps = {name: estimate_rounding_steps(x, MAX_RELATIVE_STEP**2) for name, x in columns.items()}

    def bound_errors(node: Expression) -> tuple[Any, Any]:
        magnitude = np.abs(evaluate_expression(node, columns))
        input_error = steps[node.name] if isinstance(node, Variable) else 0.0
        for index, argument in enumerate(node.arguments if isinstance(node, Call) else ()):
            assert isinstance(node, Call)
            slope = np.abs(evaluate_expression(differentiate_call(node, index), columns))
            errors = [np.nan_to_num(slope * each, posinf=0) for each in bound_errors(argument)]
            magnitude, input_error = magnitude + errors[0], input_error + errors[1]
        return magnitude, input_error

    magnitude, input_error = bound_errors(expression)
    magnitude = np.fmin(magnitude, MAX_CANCELLATION * (np.abs(y) + np.median(np.abs(y))))
    smallest = np.finfo(float).smallest_normal / EPS  # below which intermediate values underflow
    return FLOAT_ERROR * magnitude + input_error + estimate_rounding_steps(y) + smallest
