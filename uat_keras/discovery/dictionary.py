"""The dictionary of a sparse regression: the simplest products of powers of some features.

A feature is an input, or a neuron without fitted numbers such as sin(a − b). An atom is a product
of powers of the features, and is represented by its exponents.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .description_length import EXPONENT_COSTS, NODE_COST
from .evaluation import LogInputs, evaluate_tree
from .tree import Neuron, Product, copy_tree, create_constant, create_product

ATOM_COUNT = 4000  # without neurons; twice this with them
INPUT_EXPONENTS = tuple(sign * a for a in (1, 2, 3, 4, 0.5) for sign in (1, -1))
ANGLE_SPAN_RANGE = 1, 40  # of an input that may be in radians; on less, a sine is nearly a parabola
MAX_PAIRED_INPUTS = 6  # with more, the neurons of two inputs would crowd out the other atoms


@dataclass(frozen=True, eq=False)
class Dictionary:
    """The simplest atoms on the rows `x`, by increasing cost.

    Attributes:
        neurons: The features after the inputs.
        neuron_costs: Of each of those, or infinity if it only appears in given atoms.
    """

    x: Array
    is_positive: Array
    neurons: list[Neuron]
    neuron_costs: list[float]
    input_exponents: tuple[float, ...] = INPUT_EXPONENTS

    @cached_property
    def features(self) -> LogInputs:
        products = [create_constant(1.0, self.x.shape[1]) for _ in self.neurons]
        for product, neuron in zip(products, self.neurons):
            product.add_neuron(neuron)
        return LogInputs(np.column_stack([self.x, *(evaluate_tree([p], self.x) for p in products)]))

    @cached_property
    def atoms(self) -> tuple[Array, Array]:
        """The exponents and the cost of each atom."""
        options = [
            {a: EXPONENT_COSTS[a] for a in self.input_exponents if is_positive or a % 1 == 0}
            for is_positive in self.is_positive
        ]
        options += [{1: cost, -1: cost + 2, 2: cost + 2} for cost in self.neuron_costs]
        count = ATOM_COUNT * (1 + (min(self.neuron_costs, default=math.inf) < math.inf))
        exponents, costs = np.zeros((1, len(options)), np.float16), np.zeros(1)
        for index, option in enumerate(options):  # the cheapest atoms extend the cheapest atoms
            extended = np.add.outer([0, *option.values()], costs).ravel()
            order = np.argsort(extended, kind="stable")[: min(count, np.isfinite(extended).sum())]
            choices, parents = np.divmod(order, len(costs))
            exponents, costs = exponents[parents], extended[order]
            exponents[:, index] = np.array([0, *option])[choices]
        return exponents.astype(float), costs

    @cached_property
    def values(self) -> Array:
        """Of shape (atoms, rows)."""
        return self.evaluate_atoms(self.atoms[0])

    @cached_property
    def squares(self) -> Array:
        return self.values**2

    def evaluate_atoms(self, exponents: Array) -> Array:
        """Return the values of atoms, with zeros for any that has a pole on a row."""
        values = self.features.evaluate_monomials(exponents)
        values[~np.isfinite(np.vecdot(values, values))] = 0
        return values

    def measure_costs(self, exponents: Array) -> Array:
        """Return about what `atoms` gives as the cost, for any rows of `exponents`."""
        costs = np.append(np.ones(self.x.shape[1]), np.nan_to_num(self.neuron_costs, posinf=0))
        degrees = np.abs(exponents)
        return np.maximum(degrees, degrees > 0) @ costs + NODE_COST * (degrees % 1).sum(axis=1)

    def create_product(self, weight: float, atom: Array) -> Product:
        input_count = self.x.shape[1]
        product = create_product(weight, atom[:input_count])
        for neuron, exponent in zip(self.neurons, atom[input_count:]):
            if exponent:
                product.add_neuron(Neuron(neuron.activation, copy_tree(neuron.inner)), exponent)
        return product


def create_dictionary(
    x: Array, is_positive: Array, units: Array, activation: str, is_pure: bool
) -> Dictionary:
    """Return a dictionary with the neurons "sin" (and cosines), "log" or "" (none).

    Their arguments are an input or a simple combination of two, in the user's units. The atoms
    of a dictionary that `is_pure` are products of neurons of one input, and nothing else.
    """

    def create_monomial(exponents: Array, sign: int = 1) -> Product:
        return create_product(sign * np.prod(units**exponents), exponents, is_free=False)

    spans, (low, high) = np.ptp(x, axis=0) * units, ANGLE_SPAN_RANGE
    is_used = {"sin": (low < spans) & (spans < high), "log": is_positive, "": slice(0)}[activation]
    inputs = np.eye(x.shape[1])[is_used]
    arguments = [[create_monomial(each)] for each in inputs]
    has_pairs = not is_pure and len(inputs) <= MAX_PAIRED_INPUTS
    for one, other in itertools.combinations(inputs if has_pairs else [], 2):
        if activation == "sin":
            arguments += [[create_monomial(one), create_monomial(other, sign)] for sign in (-1, 1)]
        arguments.append([create_monomial(one + other if activation == "sin" else one - other)])
    if activation == "sin":
        phase = create_constant(math.pi / 2, x.shape[1], is_free=False)
        arguments += [[phase, *argument] for argument in arguments]
    costs = [NODE_COST / 2 + sum(np.count_nonzero(p.exponents) for p in each) for each in arguments]
    neurons = [Neuron(activation, each) for each in arguments]
    return Dictionary(x, is_positive, neurons, costs, () if is_pure else INPUT_EXPONENTS)
