"""Snapping: fixing fitted numbers at simple values, where that shortens the description."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..optimization.likelihoods import TINY
from ..optimization.linear import compute_chunked_qr_factor, compute_covariance_factor
from .description_length import EXPONENT_COSTS, PHASE_COSTS, SIMPLE_WEIGHTS
from .least_squares import Dataset, iter_jacobians, refit_tree
from .simplification import simplify_tree
from .tree import Sum, flatten_numbers, replace_numbers, walk_tree

# No number is known more precisely. As a ridge, it gives an unidentifiable number a huge variance.
MIN_RELATIVE_ERROR = 1e-13
PRIOR_VARIANCE = 9  # of an exponent or a phase; of a weight, relative to its square
MIN_FITTED_COST = 6.5  # however uncertain it is: an undetermined number is best made simple
MAX_CHI_SQUARE = 9.75  # of the distance to the simple value


class SimpleValues(NamedTuple):
    """The values that one type of number may be snapped to, with their costs."""

    values: Array
    costs: Array
    is_scale_free: bool  # whether the number's magnitude is arbitrary, so that only digits count

    @classmethod
    def from_costs(cls, costs: dict[float, float], is_scale_free: bool) -> SimpleValues:
        return cls(np.array(list(costs)), np.array(list(costs.values())), is_scale_free)


_WEIGHT_COSTS = {
    s * value: weight.cost for value, weight in SIMPLE_WEIGHTS.items() for s in (1, -1)
}
FOR_EXPONENT = SimpleValues.from_costs(EXPONENT_COSTS, is_scale_free=False)
FOR_PHASE = SimpleValues.from_costs(PHASE_COSTS, is_scale_free=False)
FOR_WEIGHT = SimpleValues.from_costs(_WEIGHT_COSTS | {0.0: 0.0}, is_scale_free=True)
ONLY_ZERO = SimpleValues.from_costs({0.0: 0.0}, is_scale_free=True)


def snap_numbers(tree: Sum, data: Dataset, has_negatives: Array, snap_weights: bool = False) -> Sum:
    """Return `tree` with simple values for the numbers whose errors allow it, refitted.

    Exponents and phases may become simple, and weights zero.

    Args:
        has_negatives: Which inputs are ever negative.
        snap_weights: Whether weights may become other simple values, which needs the user's units.
    """
    numbers, is_free = flatten_numbers(tree)
    if not is_free.any():
        return tree
    factor = _compute_augmented_factor(tree, data)
    if not np.isfinite(np.sum(factor**2)):
        return tree
    variance = max(float(factor[:, -1] @ factor[:, -1]), data.rss_floor) / max(
        len(data.y) - is_free.sum(), 1
    )
    root = math.sqrt(variance) * compute_covariance_factor(
        factor[:, :-1], len(data.y), MIN_RELATIVE_ERROR
    )
    options = [each for each, free in zip(_list_simple_values(tree, snap_weights), is_free) if free]
    values, is_still_free = _snap_sequentially(numbers[is_free], root @ root.T, options)
    if is_still_free.all():
        return tree
    indices = np.flatnonzero(is_free)
    numbers[indices], is_free[indices] = values, is_still_free
    return refit_tree(simplify_tree(replace_numbers(tree, numbers, is_free), has_negatives), data)


def _compute_augmented_factor(tree: Sum, data: Dataset) -> Array:
    """Return R of the Jacobian at the tree's own numbers, with the residual as a last column."""
    numbers, is_free = flatten_numbers(tree)
    chunks = iter_jacobians(tree, numbers[None], is_free, data)
    return compute_chunked_qr_factor(np.vstack([j[0], residual]) for j, residual in chunks)


def _list_simple_values(tree: Sum, snap_weights: bool) -> list[SimpleValues]:
    """Return the options for each of the flattened numbers."""
    options = []
    for product, _, activation, _ in walk_tree(tree):
        if activation == "sin" and product.is_constant:
            options.append(FOR_PHASE)
        else:
            options.append(FOR_WEIGHT if snap_weights else ONLY_ZERO)
        options += [FOR_EXPONENT] * (len(product.numbers) - 1)
    return options


def _snap_sequentially(
    values: Array, covariance: Array, options: list[SimpleValues]
) -> tuple[Array, Array]:
    """Return the values after snapping, and which of them are still free.

    The cheapest snap comes first, and the other values and their covariance are then conditioned
    on it, as in the Optimal Brain Surgeon (Hassibi and Stork, 1993).
    """
    values, is_free = values.copy(), np.ones(len(values), bool)
    while True:
        snaps = [
            (*snap, index)
            for index in np.flatnonzero(is_free).tolist()
            if (
                snap := _choose_simple_value(
                    values[index], covariance[index, index], options[index]
                )
            )
        ]
        if not snaps:
            return values, is_free
        _, simple_value, index = min(snaps, key=lambda snap: (snap[0], -snap[1], -snap[2]))
        regression = covariance[:, index] / max(covariance[index, index], TINY)
        values[is_free] += regression[is_free] * (simple_value - values[index])
        covariance = covariance - np.outer(regression, covariance[index])
        values[index], is_free[index] = simple_value, False


def _choose_simple_value(
    value: float, variance: float, options: SimpleValues
) -> tuple[float, float] | None:
    """Return the total cost of the best simple value, and that value. None if it costs more."""
    variance = max(variance, (MIN_RELATIVE_ERROR * value) ** 2, TINY)
    chi_squares = (options.values - value) ** 2 / variance
    best = np.argmin(chi_squares + options.costs)
    simple_value, cost = float(options.values[best]), chi_squares[best] + options.costs[best]

    prior_variance = PRIOR_VARIANCE * value**2 if options.is_scale_free else PRIOR_VARIANCE
    fitted_cost = max(math.log(prior_variance / variance + 1), MIN_FITTED_COST)  # the Occam factor
    return (
        (cost, simple_value) if cost < fitted_cost and chi_squares[best] < MAX_CHI_SQUARE else None
    )
