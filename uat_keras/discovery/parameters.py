"""The last digits of a law's parameters, and their covariance.

These work on the `Expression` and the user's own columns, which are what `Law.predict` evaluates.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..expressions.differentiation import differentiate_expression
from ..expressions.evaluation import evaluate_expression
from ..expressions.nodes import Expression, Parameter, iter_leaves
from ..expressions.rounding import replace_parameters, round_to_tolerance
from ..optimization.regression import Regression
from .evaluation import CHUNK_SIZE
from .noise import MAX_SAMPLE_ROWS
from .precision import MAX_CANCELLATION, compute_tolerances

MAX_ROUNDING_ERROR = 0.2  # of a parameter's conditional standard error
ROUNDING_MULTIPLES = *np.logspace(3, -1, 5), 0  # of the tolerance of an exact law, tried in turn


class Rows(NamedTuple):
    columns: Mapping[str, Array]
    y: Array

    def select_rows(self, rows: Array | slice) -> Rows:
        return Rows({name: values[rows] for name, values in self.columns.items()}, self.y[rows])

    def compute_residual(self, expression: Expression) -> Array:
        return self.y - evaluate_expression(expression, self.columns)

    def compute_jacobian(self, expression: Expression) -> Array:
        """Return the derivative for each parameter, of shape (parameters, rows)."""
        parameters = list(iter_leaves(expression, Parameter))
        jacobian = np.empty((len(parameters), len(self.y)))
        for row, parameter in zip(jacobian, parameters):
            derivative = differentiate_expression(expression, parameter.name)
            row[:] = evaluate_expression(derivative, self.columns)
        return np.nan_to_num(jacobian, posinf=0, neginf=0)  # 0·∞ at a base of zero


def find_exact_form(expression: Expression, rows: Rows) -> Expression | None:
    """Return `expression` with the shortest parameters that reproduce every row, if any do."""
    sample = rows.select_rows(slice(MAX_SAMPLE_ROWS))
    tolerances = compute_tolerances(expression, *sample)
    if not np.median(np.abs(sample.compute_residual(expression)) / tolerances) < MAX_CANCELLATION:
        return None
    parameters = list(iter_leaves(expression, Parameter))
    jacobian = np.nan_to_num(sample.compute_jacobian(expression) / tolerances)
    scales = 1 / np.abs(jacobian).max(axis=1, initial=0).clip(np.finfo(float).tiny)
    residual = np.nan_to_num(sample.compute_residual(expression) / tolerances)
    steps = np.linalg.lstsq(jacobian.T * scales, residual)[0] * scales  # of Gauss–Newton
    for multiple in ROUNDING_MULTIPLES:
        values = {
            each: round_to_tolerance(each.value + step, multiple * scale) or each.value
            for each, step, scale in zip(parameters, steps, scales)
        }
        rounded = replace_parameters(expression, values)
        if (np.abs(sample.compute_residual(rounded)) <= tolerances).all():
            starts = range(MAX_SAMPLE_ROWS, len(rows.y), CHUNK_SIZE)
            chunks = (rows.select_rows(slice(start, start + CHUNK_SIZE)) for start in starts)
            if all(_is_reproduced(rounded, chunk) for chunk in chunks):
                return rounded
    return None


def _is_reproduced(expression: Expression, rows: Rows) -> bool:
    errors = np.abs(rows.compute_residual(expression))
    return bool((errors <= compute_tolerances(expression, *rows)).all())


def round_insignificant_digits(expression: Expression, rows: Rows, weights: Array) -> Expression:
    """Keep only the significant digits, so that the printed formula is the one that predicts."""
    sample, sample_weights = rows.select_rows(slice(MAX_SAMPLE_ROWS)), weights[:MAX_SAMPLE_ROWS]
    rms = math.sqrt(np.mean((sample.compute_residual(expression) * sample_weights) ** 2))
    slopes = np.hypot.reduce(sample.compute_jacobian(expression) * sample_weights, axis=1)
    errors = rms * math.sqrt(len(sample.y) / len(rows.y)) / slopes
    values = {
        each: round_to_tolerance(each.value, min(MAX_ROUNDING_ERROR * error, abs(each.value) / 2))
        for each, error in zip(iter_leaves(expression, Parameter), errors)
    }
    return replace_parameters(expression, values)


def estimate_covariance_factor(
    expression: Expression, rows: Rows, weights: Array, is_absolute: bool
) -> Array:
    """Return C such that C·Cᵀ is the covariance of the parameters.

    Args:
        is_absolute: Whether `weights` are the inverse standard deviations themselves. The errors
            then follow from them, and are only inflated if χ² is too high.
    """
    values = np.abs([each.value for each in iter_leaves(expression, Parameter)])[:, None]

    def compute_relative_jacobian(chunk: slice) -> Array:
        return rows.select_rows(chunk).compute_jacobian(expression) * weights[chunk] * values

    regression = Regression(rows.compute_residual(expression) * weights, compute_relative_jacobian)
    degrees_of_freedom = max(len(rows.y) - len(values), 1)
    return values * regression.estimate_covariance_factor(degrees_of_freedom, True, is_absolute)
