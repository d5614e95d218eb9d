"""The values and the Jacobian of a tree, for a batch of its numbers at once."""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from .tree import ACTIVATIONS, Product, Sum, flatten_numbers

LOG_OF_ZERO = -700.0  # finite, so that an exponent of zero still gives 1
CHUNK_SIZE = 2**16  # rows; bounds the memory of `evaluate_tree`


class LogInputs:
    """Rows of inputs as logarithms and signs, so that a product of powers is a matrix product."""

    def __init__(self, x: Array) -> None:
        with np.errstate(divide="ignore"):
            self.logs = np.ascontiguousarray(np.log(np.abs(x)).clip(LOG_OF_ZERO).T)
        self._is_negative = (x.T < 0).astype(float) if (x < 0).any() else None

    def evaluate_monomials(self, exponents: Array) -> Array:
        """Return the product of powers for each row of `exponents`, of shape (batch, points)."""
        if not exponents.any():
            return np.ones((len(exponents), self.logs.shape[1]))
        magnitude = exponents @ self.logs
        np.exp(magnitude, out=magnitude)
        if self._is_negative is None:
            return magnitude
        negative_count = ((exponents % 2 == 1) @ self._is_negative).astype(np.int8)
        return magnitude * (1 - 2 * (negative_count & 1))


class NeuronValues(NamedTuple):
    activation: str
    exponent_index: int  # in the flattened numbers
    inner: ForwardPass
    base: Array  # the activation of the inner sum
    value: Array  # its power


class ProductValues(NamedTuple):
    start: int  # the index of its weight in the flattened numbers
    stop: int  # the index after its own numbers and those inside its neurons
    monomial: Array
    column: Array  # the monomial times the neurons: the product without its weight
    neurons: list[NeuronValues]


class ForwardPass:
    """A forward pass through a sum, which keeps what backpropagation needs.

    Args:
        numbers: A batch of the whole tree's flattened numbers. Those of `tree` begin at `start`.

    Attributes:
        value: Of shape (batch, points).
    """

    def __init__(self, tree: Sum, numbers: Array, inputs: LogInputs, start: int = 0) -> None:
        self.numbers, self.inputs = numbers, inputs
        self.products: list[ProductValues] = []
        self.value: Any = 0.0
        for product in tree:
            values = self._evaluate_product(product, start)
            self.products.append(values)
            self.value = self.value + numbers[:, start, None] * values.column
            start = values.stop

    def _evaluate_product(self, product: Product, start: int) -> ProductValues:
        first_index, stop = start + product.get_exponent_index(0), start + len(product.numbers)
        column = monomial = self.inputs.evaluate_monomials(self.numbers[:, start + 1 : first_index])
        neurons = []
        for index, neuron in enumerate(product.neurons, first_index):
            inner = ForwardPass(neuron.inner, self.numbers, self.inputs, stop)
            base = ACTIVATIONS[neuron.activation].evaluate(inner.value)
            value = _compute_power(base, self.numbers[:, index, None])
            neurons.append(NeuronValues(neuron.activation, index, inner, base, value))
            column, stop = column * value, inner.products[-1].stop
        return ProductValues(start, stop, monomial, column, neurons)

    def compute_jacobian(self, is_free: Array, weights: Array) -> Array:
        """Return `weights` times each free number's derivative, of shape (batch, free, points)."""
        jacobian = np.empty((len(self.numbers), int(is_free.sum()), self.inputs.logs.shape[1]))
        self._propagate_adjoint(weights, is_free, np.cumsum(is_free) - is_free, jacobian)
        return jacobian

    def _propagate_adjoint(
        self, adjoint: Any, is_free: Array, rows: Array, jacobian: Array
    ) -> None:
        """Fill this sum's rows of `jacobian`, given the tree's derivative with respect to the sum.

        The free number at index i has the row `rows[i]`.
        """
        logs = self.inputs.logs
        for start, _, monomial, column, neurons in self.products:
            weight, weight_adjoint = self.numbers[:, start, None], adjoint * column
            if is_free[start]:
                jacobian[:, rows[start]] = weight_adjoint
            free_logs, first_row = logs[is_free[start + 1 : start + 1 + len(logs)]], rows[start + 1]
            if len(free_logs):
                exponent_rows = jacobian[:, first_row : first_row + len(free_logs)]
                np.multiply((weight * weight_adjoint)[:, None], free_logs, out=exponent_rows)
            for activation, index, inner, base, value in neurons:
                divisor = base if base.all() else np.where(base, base, 1)
                if is_free[index]:
                    jacobian[:, rows[index]] = weight * weight_adjoint * np.log(divisor)
                neuron_adjoint = adjoint * weight * monomial
                for other in neurons:
                    if other.exponent_index != index:
                        neuron_adjoint = neuron_adjoint * other.value
                if value is not base:
                    neuron_adjoint = neuron_adjoint * self.numbers[:, index, None] * value / divisor
                derivative = ACTIVATIONS[activation].differentiate(inner.value, base)
                inner._propagate_adjoint(neuron_adjoint * derivative, is_free, rows, jacobian)


def _compute_power(base: Array, exponent: Array) -> Array:
    if (exponent == 1).all():
        return base
    magnitude = np.abs(base) ** exponent  # several times faster than a power of a negative base
    return np.where(exponent % 2 == 1, np.copysign(magnitude, base), magnitude)


@np.errstate(all="ignore")
def evaluate_tree(tree: Sum, x: Array) -> Array:
    """Return the value of `tree` on each row of `x`."""
    numbers = flatten_numbers(tree)[0][None]
    chunks = np.split(x, range(CHUNK_SIZE, len(x), CHUNK_SIZE))
    return np.concatenate([ForwardPass(tree, numbers, LogInputs(rows)).value[0] for rows in chunks])
