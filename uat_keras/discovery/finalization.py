"""From a tree on scaled inputs to its shortest form in the user's units."""

import math
from functools import partial

import numpy as np

from ..arrays import Array
from ..optimization.correlation import INDEPENDENT
from .evaluation import LOG_OF_ZERO, evaluate_tree
from .least_squares import Dataset, refit_tree
from .snapping import snap_numbers
from .tree import (
    HOMOGENEOUS_ACTIVATIONS,
    Product,
    Sum,
    copy_tree,
    flatten_numbers,
    list_products,
    walk_tree,
)

MAX_AIC_INCREASE = 12.0  # from one round of snapping


PHASE_BIAS = 0.01  # in units of π; it normalizes a phase of ±π/2 to +π/2, which prints as a cosine


class WeightOutOfRangeError(ValueError):
    """In the user's units, a weight of the law overflows or underflows a float64."""


def finalize_tree(tree: Sum, scaled: Dataset, units: Array, y_unit: float) -> Sum:
    """Return `tree` in the user's units: refitted, snapped and normalized.

    Args:
        tree: For the rows `scaled`, whose inputs are divided by `units` and y by `y_unit`.
    """
    data = Dataset(
        scaled.x * units, scaled.y * y_unit, scaled.weights / y_unit, scaled.precision * y_unit
    )
    tree = _snap_within_aic(tree, scaled, snap_weights=False)
    tree = _normalize_neurons(_unscale_tree(tree, units, y_unit), data.x)
    tree = refit_tree(tree, data)
    return _snap_within_aic(tree, data, snap_weights=True)


def _snap_within_aic(tree: Sum, data: Dataset, snap_weights: bool) -> Sum:
    has_negatives = data.x.min(axis=0) < 0
    # Each round narrows the errors of the other numbers, which may allow another.
    while (snapped := snap_numbers(tree, data, has_negatives, snap_weights)) is not tree:
        if flatten_numbers(snapped)[1].sum() >= flatten_numbers(tree)[1].sum():
            break
        if not _compute_aic(snapped, data) < _compute_aic(tree, data) + MAX_AIC_INCREASE:
            break
        tree = snapped
    return tree


def _compute_aic(tree: Sum, data: Dataset) -> float:
    rss = np.sum(((evaluate_tree(tree, data.x) - data.y) * data.weights) ** 2)
    deviance = INDEPENDENT.compute_deviance(rss, len(data.y), data.rss_floor)
    return deviance + 2 * flatten_numbers(tree)[1].sum()


def _unscale_tree(tree: Sum, units: Array, y_unit: float) -> Sum:
    """Return the same function in the user's units. A changed weight is free unless it is ±1."""
    tree = copy_tree(tree)
    for product, _, activation, _ in walk_tree(tree):
        log_factor, output_unit = -product.exponents @ np.log(units), 1 if activation else y_unit
        if max(abs(log_factor), abs(log_factor + math.log(output_unit))) > -LOG_OF_ZERO:
            raise WeightOutOfRangeError(
                "The law has a weight that is too large or too small for a float64. "
                "Pass the columns in units that bring them nearer to 1."
            )
        factor = math.exp(log_factor) * output_unit
        product.weight *= factor
        if activation and not product.is_free[0] and math.isclose(abs(product.weight), 1):
            product.weight = round(product.weight)
        elif factor != 1:
            product.is_free[0] = True
    return tree


def _normalize_neurons(tree: Sum, x: Array) -> Sum:
    """Return the same function on `x`, with each neuron in canonical form, innermost first."""
    tree = copy_tree(tree)
    for product in reversed(list_products(tree)):
        for neuron_index, neuron in enumerate(product.neurons):
            if neuron.activation == "sin":
                _normalize_sine(product, neuron_index)
            elif neuron.activation in HOMOGENEOUS_ACTIVATIONS:
                _extract_common_powers(product, neuron_index, x)
                _extract_leading_weight(product, neuron_index, x)
    return tree


def _normalize_sine(product: Product, neuron_index: int) -> None:
    """Make the first frequency positive and the phase small. `product` absorbs the signs."""
    angle = product.neurons[neuron_index].inner
    exponent = product.numbers[product.get_exponent_index(neuron_index)]
    sign = math.copysign(1, next((each.weight for each in angle if each.exponents.any()), 1))
    product.weight *= sign**exponent
    for summand in angle:
        summand.weight *= sign
        if summand.is_constant:
            half_turns = round(summand.weight / math.pi - PHASE_BIAS)
            summand.weight -= half_turns * math.pi
            product.weight *= (-1) ** (half_turns * exponent)


def _extract_common_powers(product: Product, neuron_index: int, x: Array) -> None:
    """Factor powers of the inputs out of a neuron's sum, where that shortens the formula."""
    inner, index = product.neurons[neuron_index].inner, product.get_exponent_index(neuron_index)
    if product.is_free[index]:
        return
    power = product.numbers[index]
    is_fitted = np.any([summand.is_exponent_free for summand in inner], axis=0)
    is_abs = product.neurons[neuron_index].activation == "abs"
    for column in np.flatnonzero(~is_fitted):
        inside = np.array([summand.exponents[column] for summand in inner])
        # Only an even power of a signed input can leave an absolute value.
        is_valid = (x[:, column] > 0).all() | (power * inside % (1 + is_abs) == 0)
        measure_cost = partial(_measure_factored_cost, inside, product.exponents[column], power)
        common = min([*inside[is_valid], 0.0], key=measure_cost)
        product.exponents[column] += power * common
        for summand in inner:
            summand.exponents[column] -= common


def _measure_factored_cost(
    inside: Array, outside: float, power: float, common: float
) -> tuple[float, ...]:
    """Return an input's counts of factors and divisors, and its degree, without `common`."""
    inside = inside - common
    exponents = np.append(inside, outside + power * common)
    divisor_count = np.sum(inside < 0)  # x/(1 + x) reads better than 1/(1 + 1/x)
    factor_count = np.count_nonzero(exponents) + divisor_count * (abs(power) == 1)
    return int(factor_count), int(divisor_count), np.abs(exponents).sum()


def _extract_leading_weight(product: Product, neuron_index: int, x: Array) -> None:
    """Scale a neuron's first weight to ±1, with the sign that makes a power's base positive."""
    neuron = product.neurons[neuron_index]
    exponent = product.numbers[product.get_exponent_index(neuron_index)]
    inner, is_power = neuron.inner, neuron.activation == "abs"
    scale = inner[0].weight
    if is_power:
        scale = math.copysign(scale, np.median(evaluate_tree(inner, x)))
    elif exponent % 2 and np.ptp(np.sign([summand.weight for summand in inner])):
        scale = math.copysign(scale, product.weight)  # b − a, not −(a − b)
    for summand in inner:
        summand.weight /= scale
        summand.is_free[0] = summand is not inner[0]
    product.weight *= (abs(scale) if is_power else scale) ** exponent
    product.is_free[0] = True
    if is_power and exponent == 1 and (evaluate_tree(inner, x) > 0).all():
        neuron.activation = "identity"
