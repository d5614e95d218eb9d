"""Algebraic simplification of a tree after snapping or pruning."""

import numpy as np

from ..arrays import Array
from .tree import (
    ACTIVATIONS,
    Neuron,
    Product,
    Sum,
    copy_tree,
    create_constant,
    find_dominant_exponents,
)


def simplify_tree(tree: Sum, has_negatives: Array) -> Sum:
    """Return `tree` without zero products and trivial neurons, and with like products merged.

    The weights that this changes are freed, and are correct only after a refit.

    Args:
        has_negatives: Which inputs are ever negative.
    """
    kept: Sum = []
    for product in copy_tree(tree):
        for neuron_index in reversed(range(len(product.neurons))):
            _simplify_neuron(product, neuron_index, has_negatives)
        if like := next((other for other in kept if _is_same_monomial(product, other)), None):
            like.weight += product.weight
            like.is_free[0] = True
        elif product.weight:
            kept.append(product)
    return kept or [create_constant(0.0, tree[0].input_count, is_free=False)]


def _is_same_monomial(one: Product, other: Product) -> bool:
    return not (one.neurons or other.neurons) and np.array_equal(one.exponents, other.exponents)


def _simplify_neuron(product: Product, neuron_index: int, has_negatives: Array) -> None:
    """Simplify a neuron in place, and remove it if `product` can absorb it."""
    neuron = product.neurons[neuron_index]
    exponent = product.numbers[product.get_exponent_index(neuron_index)]
    neuron.inner = simplify_tree(neuron.inner, has_negatives)
    if neuron.activation == "exp":
        _extract_exp_constant(product, neuron)

    is_redundant = exponent == 0
    if len(neuron.inner) == 1 and not neuron.inner[0].neurons:
        (base,) = neuron.inner
        is_redundant |= base.is_constant
        # Only even powers of signed inputs preserve an absolute value.
        is_even = not np.any(exponent * base.exponents[has_negatives] % 2)
        if neuron.activation == "log" and exponent == 1:
            _extract_log_exponent(product, base)
        elif neuron.activation == "identity" or (neuron.activation == "abs" and is_even):
            base.weight = ACTIVATIONS[neuron.activation].evaluate(base.weight)
            _multiply_by_power(product, base, exponent)
            is_redundant = True
    if is_redundant:
        product.is_free[0] = product.weight != 0
        product.remove_neuron(neuron_index)


def _extract_exp_constant(product: Product, neuron: Neuron) -> None:
    """Apply exp(s + c) = exp(c)·exp(s), and merge exp(c) into the weight."""
    constant = next((inner for inner in neuron.inner if inner.is_constant), None)
    if constant and len(neuron.inner) > 1:
        neuron.inner.remove(constant)
        product.weight *= np.exp(constant.weight)
        product.is_free[0] = True


def _extract_log_exponent(product: Product, base: Product) -> None:
    """Apply log(uᵃ) = a·log(u), which fixes one exponent of `base` at 1 if they are all free."""
    if base.is_constant or not base.is_exponent_free[base.exponents != 0].all():
        return
    pivot = np.argmax(find_dominant_exponents(base.exponents))
    exponent = base.exponents[pivot]
    base.weight = np.abs(base.weight) ** (1 / exponent)
    base.exponents[:] /= exponent
    base.is_exponent_free[:] |= base.exponents % 1 != 0
    base.is_exponent_free[pivot] = False
    product.weight *= exponent
    product.is_free[0] = True


def _multiply_by_power(product: Product, base: Product, exponent: float) -> None:
    """Merge a power of the monomial `base` into the monomial of `product`."""
    product.exponents[:] += exponent * base.exponents
    product.is_exponent_free[:] |= (base.exponents != 0) & (product.exponents % 1 != 0)
    product.weight *= base.weight**exponent
