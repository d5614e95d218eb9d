"""The score of a tree: its leave-one-out deviance plus its description length."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .description_length import compute_description_length
from .envelope import MAX_EXPONENT
from .evaluation import ForwardPass, LogInputs
from .least_squares import Dataset, iter_jacobians
from .tree import Sum, flatten_numbers, list_products

MAX_LEVERAGE = 0.999  # keeps the error finite on a row that one number fits alone
MAX_DEVIATION_RANGES = 4.0  # of y: a value further from the median of y is an overshoot
MAX_OVERSHOOT_FRACTION = 0.005  # of the probes, on which a tree may overshoot without a penalty
SINGULARITY_PENALTY = 40.0  # about the description length of several products


class Candidate(NamedTuple):
    """A fitted tree."""

    tree: Sum
    loo_mse: float  # the weighted mean squared leave-one-out error
    score: float  # the description length of the tree and its errors; lower is better
    is_singular: bool = False  # whether it has a pole, or overshoots y, on the probes


def score_tree(tree: Sum, data: Dataset, probes: LogInputs) -> Candidate:
    """Return `tree` with its error and its score, which are infinite if it cannot be scored.

    As in the marginal likelihood under Zellner's g-prior, only the degrees of freedom that the fit
    leaves count as evidence. So a fitted number costs more as the fit becomes more precise.

    Args:
        probes: Points in or slightly beyond the inputs' ranges, where the tree should stay near y.
    """
    press, row_count = np.sum(compute_loo_residuals(tree, data) ** 2), len(data.y)
    largest_exponent = max(np.abs(product.numbers[1:]).max() for product in list_products(tree))
    if not (press < math.inf and largest_exponent <= MAX_EXPONENT):
        return Candidate(tree, math.inf, math.inf)
    press, (numbers, is_free) = max(press, data.rss_floor), flatten_numbers(tree)
    log_ratio = math.log(press) - math.log(data.total_sum_of_squares)
    score = (row_count - is_free.sum() * (log_ratio < 0)) * log_ratio
    score += compute_description_length(tree, row_count)
    forward = ForwardPass(tree, numbers[None], probes)
    is_near = np.abs(forward.value[0] - np.median(data.y)) <= MAX_DEVIATION_RANGES * np.ptp(data.y)
    is_singular = bool(np.mean(~is_near) > MAX_OVERSHOOT_FRACTION) or _has_pole(forward)
    return Candidate(
        tree, press / row_count, score + SINGULARITY_PENALTY * is_singular, is_singular
    )


def compute_loo_residuals(tree: Sum, data: Dataset) -> Array:
    """Return each row's weighted leave-one-out residual, from the linearized fit's leverages."""
    numbers, is_free = flatten_numbers(tree)
    (((jacobian,), (residual,)),) = iter_jacobians(tree, numbers[None], is_free, data)
    if len(data.y) < 2 * is_free.sum() or not np.isfinite(jacobian.sum() + residual.sum()):
        return np.full(len(data.y), math.inf)
    return residual / (1 - np.sum(np.linalg.qr(jacobian.T).Q ** 2, axis=1).clip(max=MAX_LEVERAGE))


def _has_pole(forward: ForwardPass) -> bool:
    """Return whether the argument or the base of a neuron with a negative exponent changes sign."""
    for product in forward.products:
        for activation, exponent_index, inner, base, _ in product.neurons:
            values = inner.value if activation == "abs" else base
            is_divisor = forward.numbers[0, exponent_index] < 0
            if (is_divisor and values.min() < 0 < values.max()) or _has_pole(inner):
                return True
    return False
