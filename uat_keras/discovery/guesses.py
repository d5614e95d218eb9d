"""Random initial guesses for the numbers of a tree that has just grown.

Wherever there are two plausible ways to draw a number, each gets half of the guesses.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .tree import (
    ACTIVATIONS,
    Position,
    Product,
    Sum,
    copy_tree,
    flatten_numbers,
    iter_number_slices,
    round_to_halves,
)

# Values are drawn uniformly from these lists, so each is repeated in proportion to its prior.
EXPONENTS = np.array([1, 1, 1, 1, -1, -1, -1, 2, 2, -2, 0.5, 3])  # of positive inputs
INTEGER_EXPONENTS = np.array([1, 1, 1, 1, 1, 2, 2, 2, -1])  # of the other inputs, and of groups
FREQUENCIES = np.array([1, 1, 1, 2, 0.5, np.pi, 2 * np.pi])  # in the user's units
OFFSETS: dict[str, list[float]] = {"sin": [0, np.pi / 2, 1], "log": [0, 0, 1], "tanh": [0]}

P_REDRAW = 0.25  # that an existing product is redrawn, since it may be a compromise
LOG_FREQUENCY_RANGE = -1, 3  # of ln|weight| in a sine: from a slight curvature to a few cycles
MAX_FREQUENCY = 100  # on the scaled inputs; a higher one is undersampled by the rows


@dataclass(frozen=True)
class GuessSampler:
    """Draws `count` rows of flattened numbers, for inputs that were divided by `units`.

    Attributes:
        envelope_exponents: Of the monomial that |y| follows.
    """

    rng: np.random.Generator
    count: int
    is_positive: Array
    units: Array
    envelope_exponents: Array

    def draw_guesses(self, tree: Sum, uninitialized: list[Product]) -> Array:
        """Return the tree's numbers, redrawn for `uninitialized` and sometimes for the others."""
        guesses = np.tile(flatten_numbers(tree)[0], (self.count, 1))
        for position, own in iter_number_slices(tree):
            self._redraw_product(position, uninitialized, guesses[:, own])
        return guesses

    def _redraw_product(self, position: Position, uninitialized: list[Product], out: Array) -> None:
        product, siblings, activation, _ = position
        is_new, inputs = product in uninitialized, slice(1, product.input_count + 1)
        rows = np.flatnonzero(is_new | (self.rng.random(self.count) < P_REDRAW))
        if product.is_constant and not is_new:
            if activation in OFFSETS and any(sibling in uninitialized for sibling in siblings):
                out[:, 0] = self.rng.choice(OFFSETS[activation], self.count)
        elif is_new or (activation and product.is_free[0]):
            out[rows, inputs] = self._draw_exponents(position, len(rows))
            out[rows, 0] = self._draw_weights(out[rows, inputs], activation)
        elif not activation and len(siblings) == 1:
            out[rows, inputs] = self.envelope_exponents
        for index, neuron in enumerate(product.neurons, product.get_exponent_index(0)):
            is_redrawn = self._draw_mask(self.count) | (neuron.inner[-1] in uninitialized)
            exponents = ACTIVATIONS[neuron.activation].exponents
            out[is_redrawn, index] = self.rng.choice(exponents, is_redrawn.sum())

    def _draw_exponents(self, position: Position, count: int) -> Array:
        """Return rows of simple exponents with few nonzeros, or a sibling's exponents plus such."""
        product, siblings, activation, _ = position
        rng, shape = self.rng, (count, product.input_count)
        real, integer = rng.choice(EXPONENTS, shape), rng.choice(INTEGER_EXPONENTS, shape)
        exponents = np.where(self.is_positive, real, integer)
        input_counts = 1 + rng.poisson(1, (count, 1))
        if activation == "sin":  # an angle is usually linear in few inputs
            exponents[self._draw_mask(shape)] = 1
            input_counts = np.maximum(input_counts - self._draw_mask((count, 1)), 1)
        exponents *= rng.random(shape).argsort(axis=1) < input_counts
        if others := [each.exponents for each in siblings if each is not product]:
            exponents += rng.choice(others, count) * self._draw_mask((count, 1))
        exponents[:, self.is_positive & ~product.is_exponent_free] = 0
        return exponents

    def _draw_weights(self, exponents: Array, activation: str) -> Array:
        """Return a weight for each row of `exponents`."""
        rng, count = self.rng, len(exponents)
        signs = rng.choice([-1, 1], count)
        if activation != "sin":
            return signs * rng.lognormal(size=count) / 2
        simple = rng.choice(FREQUENCIES, count) * self._compute_unit_weights(exponents)
        is_simple = self._draw_mask(count) & (simple < MAX_FREQUENCY)
        return signs * np.where(is_simple, simple, np.exp(rng.uniform(*LOG_FREQUENCY_RANGE, count)))

    def restrict_to_group(self, tree: Sum, guesses: Array, group: Array) -> tuple[Sum, Array]:
        """Return `tree` and `guesses` as one monomial times a function of the monomial `group`.

        Every exponent is fixed, so the fit has few numbers and cannot leave that form.
        """
        tree, guesses, leading_exponents = copy_tree(tree), guesses.copy(), tree[0].exponents
        for (product, _, activation, _), own in iter_number_slices(tree):
            out = guesses[:, own]
            is_offset = activation and product.is_constant and not product.is_exponent_free.any()
            product.is_free[1:] = False
            for index, neuron in enumerate(product.neurons, product.get_exponent_index(0)):
                out[:, index] = self.rng.choice(
                    ACTIVATIONS[neuron.activation].exponents, self.count
                )
            if is_offset:
                continue
            if activation:
                out[:, 0], exponents = self._draw_inner_group(group, product, activation)
            else:
                exponents = self._draw_outer_group(group, leading_exponents)
            exponents = np.where(self.is_positive, exponents, np.round(exponents))
            out[:, 1 : product.input_count + 1] = exponents
        return tree, guesses

    def _draw_inner_group(
        self, group: Array, product: Product, activation: str
    ) -> tuple[Array, Array]:
        """Return weights and exponents for a power of `group`, or for the neurons alone."""
        shape = self.count, 1
        powers = self.rng.choice(INTEGER_EXPONENTS, shape) * self.rng.choice([-1, 1], shape)
        exponents = powers * group * (not product.neurons)
        weights = self._draw_weights(exponents, activation)
        unit_weights = np.sign(weights) * self._compute_unit_weights(exponents)
        return np.where(self._draw_mask(self.count), unit_weights, weights), exponents

    def _draw_outer_group(self, group: Array, leading_exponents: Array) -> Array:
        """Return `leading_exponents` with their power of `group` replaced by a random one."""
        pivot = np.flatnonzero(np.abs(group) == 1)[0]
        power = leading_exponents[pivot] * group[pivot]
        remainder = round_to_halves(leading_exponents - power * group)
        powers = round(power) + self.rng.choice([-1, 0, 0, 1], (self.count, 1))
        return remainder + powers * self._draw_mask((self.count, 1)) * group

    def _compute_unit_weights(self, exponents: Array) -> Array:
        """Return, for each row of `exponents`, the weight that is 1 in the user's units."""
        return np.exp(exponents @ np.log(self.units))

    def _draw_mask(self, shape: int | tuple[int, int]) -> Array:
        return self.rng.integers(2, size=shape, dtype=bool)
