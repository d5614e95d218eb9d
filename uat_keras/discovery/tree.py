"""The normal form of a law: a sum of products of powers, each times functions of further sums.

For example, 3·a²·sin(2·b) + 1 is a sum of two products. The first has the weight 3, the exponents
2 and 0 for the inputs a and b, and a "sin" neuron whose inner sum is the single product 2·b.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array

MAX_EXPONENT_RATIO = 4.5  # the true exponents of one product seldom differ by more


class Activation(NamedTuple):
    """The function f of a neuron f(s)ᵃ, where s is its inner sum."""

    evaluate: Callable[[Any], Any]
    differentiate: Callable[[Any, Any], Any]  # given s and f(s)
    exponents: tuple[float, ...] = (1,)  # guesses for a, repeated in proportion to their prior
    is_rare: bool = False  # in laws, so that it is tried later and costs more


# In the order in which the search lists its moves. The exponent is fitted for "abs", and is a fixed
# integer for the others, which therefore keep their sign.
ACTIVATIONS = {
    "abs": Activation(np.abs, lambda s, f: np.sign(s), (-1, -1, -1, -0.5, 0.5, 2, 2, -2, -1.5, 3)),
    "identity": Activation(lambda s: s, lambda s, f: 1.0, (1, 1, -1)),
    "sin": Activation(np.sin, lambda s, f: np.cos(s), (1, 1, 1, 2)),
    "exp": Activation(np.exp, lambda s, f: f),
    "log": Activation(np.log, lambda s, f: 1 / s),
    "expm1": Activation(np.expm1, lambda s, f: f + 1, (1, -1), is_rare=True),
    "tanh": Activation(np.tanh, lambda s, f: 1 - f * f, is_rare=True),
    "arcsin": Activation(np.arcsin, lambda s, f: 1 / np.cos(f), is_rare=True),
}
HOMOGENEOUS_ACTIVATIONS = "abs", "identity"  # a common factor of their sum can be moved outside


@dataclass(eq=False)
class Neuron:
    """A function node: one of `ACTIVATIONS`, applied to a sum, as in a neural network.

    Its exponent is stored in its product's `numbers`.
    """

    activation: str
    inner: Sum


@dataclass(eq=False)
class Product:
    """A weight, times a power of each input, times any neurons. It is mutable.

    Attributes:
        numbers: Its parameters: the weight, an exponent for each input, and one for each neuron.
        is_free: Which of them are fitted. The others are fixed at a simple value. The exponent of
            an input that is not always positive is a fixed integer.
    """

    numbers: Array
    is_free: Array
    neurons: list[Neuron] = field(default_factory=list)

    @property
    def input_count(self) -> int:
        return len(self.numbers) - len(self.neurons) - 1

    @property
    def weight(self) -> float:
        return self.numbers[0]

    @weight.setter
    def weight(self, value: float) -> None:
        self.numbers[0] = value

    @property
    def exponents(self) -> Array:
        """The exponents of the inputs, as a view of `numbers`."""
        return self.numbers[1 : self.input_count + 1]

    @property
    def is_exponent_free(self) -> Array:
        """Which of `exponents` are fitted, as a view of `is_free`."""
        return self.is_free[1 : self.input_count + 1]

    @property
    def is_constant(self) -> bool:
        return not (self.neurons or self.exponents.any())

    def get_exponent_index(self, neuron_index: int) -> int:
        """Return the index in `numbers` of a neuron's exponent."""
        return self.input_count + 1 + neuron_index

    def add_neuron(self, neuron: Neuron, exponent: float = 1.0, is_free: bool = False) -> None:
        self.neurons.append(neuron)
        self.numbers = np.append(self.numbers, exponent)
        self.is_free = np.append(self.is_free, is_free)

    def remove_neuron(self, neuron_index: int) -> None:
        index = self.get_exponent_index(neuron_index)
        self.numbers, self.is_free = np.delete(self.numbers, index), np.delete(self.is_free, index)
        del self.neurons[neuron_index]


Sum = list[Product]  # the outermost sum is the whole tree


class Position(NamedTuple):
    """A product, with its surroundings in a tree."""

    product: Product
    siblings: Sum  # the sum that contains it
    activation: str  # of the neuron around that sum; empty for the outermost
    depth: int  # the number of neurons around it


def create_product(weight: float, exponents: Array, is_free: bool = True) -> Product:
    """Return a product with fixed `exponents`. `is_free` applies to the weight."""
    return Product(np.append(weight, exponents), np.append(is_free, [False] * len(exponents)))


def create_constant(value: float, input_count: int, is_free: bool = True) -> Product:
    return create_product(value, np.zeros(input_count), is_free)


def create_monomial(is_positive: Array) -> Product:
    """Return the product 1, with a free weight and free exponents for the positive inputs."""
    return Product(np.append(1.0, np.zeros(len(is_positive))), np.append(True, is_positive))


def copy_tree(tree: Sum) -> Sum:
    return [
        Product(
            product.numbers.copy(),
            product.is_free.copy(),
            [Neuron(neuron.activation, copy_tree(neuron.inner)) for neuron in product.neurons],
        )
        for product in tree
    ]


def walk_tree(tree: Sum, activation: str = "", depth: int = 0) -> Iterator[Position]:
    """Yield the position of every product, in preorder."""
    for product in tree:
        yield Position(product, tree, activation, depth)
        for neuron in product.neurons:
            yield from walk_tree(neuron.inner, neuron.activation, depth + 1)


def list_products(tree: Sum) -> list[Product]:
    """Return the products at every depth, in preorder."""
    return [position.product for position in walk_tree(tree)]


def flatten_numbers(tree: Sum) -> tuple[Array, Array]:
    """Return the `numbers` of all the products in preorder, and which of them are free."""
    products = list_products(tree)
    numbers = np.concatenate([product.numbers for product in products])
    return numbers, np.concatenate([product.is_free for product in products])


def iter_number_slices(tree: Sum) -> Iterator[tuple[Position, slice]]:
    """Yield every position, with the slice of the flattened numbers that belongs to its product."""
    start = 0
    for position in walk_tree(tree):
        stop = start + len(position.product.numbers)
        yield position, slice(start, stop)
        start = stop


def replace_numbers(tree: Sum, numbers: Array, is_free: Array | None = None) -> Sum:
    """Return a copy of `tree` with these flattened numbers."""
    tree = copy_tree(tree)
    for position, own in iter_number_slices(tree):
        position.product.numbers[:] = numbers[own]
        if is_free is not None:
            position.product.is_free[:] = is_free[own]
    return tree


def get_structure_key(tree: Sum) -> str:
    """Return a key that trees share if they differ only in their numbers and their order."""
    factors = (
        sorted(f"{neuron.activation}({get_structure_key(neuron.inner)})" for neuron in p.neurons)
        for p in tree
    )
    return "+".join(sorted("*".join(["m", *own]) for own in factors))


def measure_size(tree: Sum, is_scaled: bool = False) -> int:
    """Return about how many symbols, numbers and functions the formula has.

    Args:
        is_scaled: Whether the tree is on scaled inputs, where a fixed weight stands for 1.
    """
    total = 0
    for product in list_products(tree):
        has_weight = product.is_free[0] if is_scaled else abs(product.weight) != 1
        factor_count = int(has_weight) + int(np.count_nonzero(product.exponents))
        exponent_count = sum(a not in (0, 1, -1) for a in product.numbers[1:].tolist())
        function_count = sum(neuron.activation != "identity" for neuron in product.neurons)
        total += max(factor_count, 1) + exponent_count + function_count
    return total


def count_nodes(tree: Sum) -> int:
    """Return the number of products and neurons, without the constants inside neurons."""
    products = (p for p, _, activation, _ in walk_tree(tree) if not (activation and p.is_constant))
    return sum(1 + len(product.neurons) for product in products)


def find_dominant_exponents(exponents: Array) -> Array:
    """Return a mask that excludes the small exponents that an approximation gives any input."""
    return np.abs(exponents) > np.abs(exponents).max() / MAX_EXPONENT_RATIO


def round_to_halves(exponents: Array) -> Array:
    return np.round(2 * exponents) / 2 + 0.0  # never −0
