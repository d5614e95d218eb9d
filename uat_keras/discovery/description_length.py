"""The description length of a tree, and the simple numbers that shorten it.

Costs are in units of −2·ln(probability), as is the deviance that they are added to.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from .tree import ACTIVATIONS, Sum, list_products

NODE_COST = 3.0  # of a product that is not a constant, and of a neuron; twice for a rare neuron
FITTED_EXPONENT_COST = 7.0  # added to the ln(row_count) that BIC charges for any fitted number

MAX_SIMPLE_NUMERATOR, MAX_SIMPLE_DENOMINATOR = 8, 4  # of an exponent
# Integers are cheapest, then halves, thirds and quarters, and small ones before large ones.
EXPONENT_COSTS = {
    p / q: (1 + abs(p / q) / 2 + NODE_COST * (q - 1)) * bool(p)
    for q in range(1, MAX_SIMPLE_DENOMINATOR + 1)
    for p in range(-MAX_SIMPLE_NUMERATOR, MAX_SIMPLE_NUMERATOR + 1)
    if math.gcd(p, q) == 1
}
PHASE_DENOMINATOR = 4  # a simple phase is a multiple of π divided by this
PHASE_COSTS = {
    k * math.pi / PHASE_DENOMINATOR: NODE_COST * (bool(k) + k % 2)
    for k in range(-PHASE_DENOMINATOR, PHASE_DENOMINATOR + 1)
}

# Simple weights are so dense that one lies near any number. Their cost is high, so that only a
# precise match is accepted. The height of a fraction is its numerator times its denominator.
WEIGHT_COST = 4.0  # of the weight 1; twice this for any other, before its parts
LOG_HEIGHT_COST, IRRATIONAL_COST = 3.0, 5.0  # per ln(height); per power of π and per root
MAX_FRACTION_PART, MAX_HEIGHT = 32, 160
MAX_ROOT_HEIGHT = 8  # under a root, as in 1/√(2π)


class SimpleWeight(NamedTuple):
    """The number (`fraction`·π^`pi_power`)^`exponent`, where `exponent` is 1 or ½."""

    fraction: Fraction
    pi_power: int
    exponent: float

    @property
    def value(self) -> float:
        return (float(self.fraction) * math.pi**self.pi_power) ** self.exponent

    @property
    def height(self) -> int:
        return self.fraction.numerator * self.fraction.denominator

    @property
    def cost(self) -> float:
        cost = LOG_HEIGHT_COST * math.log(self.height)
        cost += IRRATIONAL_COST * (abs(self.pi_power) + (self.exponent != 1))
        return cost + WEIGHT_COST * (2 if cost else 1)


def _list_simple_weights() -> list[SimpleWeight]:
    parts = range(1, MAX_FRACTION_PART + 1)
    fractions = sorted({Fraction(p, q) for p in parts for q in parts if p * q <= MAX_HEIGHT})
    roots = (SimpleWeight(fraction, k, 0.5) for k in (-1, 1) for fraction in fractions)
    others = (SimpleWeight(fraction, k, 1) for k in (-3, -2, 2, -1, 1, 0) for fraction in fractions)
    return [*(root for root in roots if root.height <= MAX_ROOT_HEIGHT), *others]


SIMPLE_WEIGHTS = {weight.value: weight for weight in _list_simple_weights()}  # the positive ones


def compute_description_length(tree: Sum, row_count: int) -> float:
    """Return the cost of the structure and the numbers of `tree`, fitted to `row_count` rows."""
    total = 0.0
    for product in list_products(tree):
        neuron_count = sum(1 + ACTIVATIONS[each.activation].is_rare for each in product.neurons)
        total += NODE_COST * (neuron_count + (not product.is_constant))
        input_count = np.count_nonzero(product.exponents)
        total += 2 * math.log(math.comb(product.input_count, input_count))
        fixed_exponents = product.numbers[1:][~product.is_free[1:]].tolist()
        total += sum(EXPONENT_COSTS.get(a, FITTED_EXPONENT_COST) for a in fixed_exponents)
        total += math.log(row_count) * product.is_free.sum()
        total += FITTED_EXPONENT_COST * product.is_free[1:].sum()
    return total
