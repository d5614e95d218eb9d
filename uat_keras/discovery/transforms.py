"""Laws that are sparse linear regressions, once y is transformed.

With m the envelope's monomial, and P and Q short sums of atoms:

    y = m·P^(1/power)    (y/m)^power = P, for a power of ±1 or ±2
    y = m·exp(P)         ln|y| = P + a linear combination of the logarithms of the inputs
    y = P/Q              y·Q = P
"""

import math
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from ..arrays import Array
from .dictionary import Dictionary, create_dictionary
from .envelope import MAX_EXPONENT_ERROR
from .least_squares import Dataset
from .problem import Problem
from .rational import fit_rational
from .stepwise import Solution, StepwiseRegression
from .tree import Neuron, Sum, create_product

MAX_ROW_COUNT = 192  # enough to select the terms, which are then fitted to all the rows


class Transform(NamedTuple):
    form: Literal["power", "log", "rational"]
    power: int = 1
    activation: str = ""  # of the neurons in the dictionary
    is_pure: bool = False  # whether its atoms hold only neurons


TRANSFORMS = (
    Transform("power"),
    Transform("power", activation="sin"),
    Transform("rational"),
    Transform("log"),
    *(Transform("power", power) for power in (-2, 2, -1)),
    Transform("power", activation="log"),
    Transform("power", activation="sin", is_pure=True),
    *(Transform("power", power, "sin") for power in (2, -1, -2)),
    Transform("log", activation="sin"),
)


class TransformRegressor:
    """Runs the regressions on the first rows of `data`, with dictionaries that they share."""

    def __init__(self, problem: Problem, data: Dataset, envelope: Array, is_relative: bool) -> None:
        self.data, self.envelope_values = (
            data.select_rows(slice(MAX_ROW_COUNT)),
            envelope[:MAX_ROW_COUNT],
        )
        self.is_positive, self.is_relative = problem.is_positive, is_relative
        self._get_dictionary = cache(
            partial(create_dictionary, self.data.x, self.is_positive, problem.units)
        )
        self.exponents = problem.envelope.simple_exponents
        # A factor that is common to all the terms has an integer exponent in the envelope.
        is_common = (
            np.abs(problem.envelope.power_law.exponents - self.exponents.round())
            < MAX_EXPONENT_ERROR
        )
        self.common_exponents = np.where(is_common, self.exponents, 0)

    def fit_transform(self, transform: Transform) -> Sum:
        """Return the law that the regression finds. It is empty if there is none."""
        dictionary = self._get_dictionary(transform.activation, transform.is_pure)
        if transform.activation and not dictionary.neurons:
            return []
        if transform.form == "log":
            return self._fit_logarithm(dictionary)
        if transform.form == "rational":
            return fit_rational(self.data)
        if transform.power == 1:
            return self._fit_sum(dictionary, [])
        return self._fit_power(dictionary, transform.power)

    def recombine_neurons(self, tree: Sum) -> Sum:
        """Return a sum of atoms that may include the outermost neurons of `tree`."""
        neurons, seeds = list[Neuron](), []
        neuron_count = sum(len(product.neurons) for product in tree)
        for product in (product for product in tree if product.neurons):
            powers = np.zeros(neuron_count)
            powers[len(neurons) :][: len(product.neurons)] = product.numbers[
                -len(product.neurons) :
            ]
            seeds.append(np.append(product.exponents.round(), powers))
            for each in (powers, *np.diag(powers)[powers != 0]):
                seeds.append(np.append(0 * product.exponents, each))
            neurons += product.neurons
        dictionary = Dictionary(self.data.x, self.is_positive, neurons, [math.inf] * neuron_count)
        return self._fit_sum(dictionary, seeds)

    def _create_seeds(self, dictionary: Dictionary, power: int, divisor: Array) -> Array:
        """Return the atoms (m/`divisor`)^`power`, for the likely common factors m of the law."""
        factors = np.array([0 * divisor, self.common_exponents, self.exponents])
        exponents = np.unique(np.round(power * (factors - divisor)) + 0.0, axis=0)
        return np.pad(exponents, ((0, 0), (0, len(dictionary.neurons))))

    def _create_regression(
        self, dictionary: Dictionary, target: Array, weights: Array, columns: Array | None = None
    ) -> StepwiseRegression:
        """Return the regression on the rows where `target` is defined."""
        is_valid = np.isfinite(target * weights)
        target, weights = np.where(is_valid, target, 0), np.where(is_valid, weights, 0)
        columns = np.zeros((0, len(target))) if columns is None else columns * weights
        return StepwiseRegression(
            dictionary, target * weights, weights, columns, self.data.rss_floor
        )

    def _fit_sum(self, dictionary: Dictionary, seeds: list[Array]) -> Sum:
        seeds = [*self._create_seeds(dictionary, 1, 0 * self.exponents), *seeds]
        regression = self._create_regression(dictionary, self.data.y, self.data.weights)
        return _build_sum(dictionary, regression.select_atoms(np.unique(seeds, axis=0)))

    def _fit_power(self, dictionary: Dictionary, power: int) -> Sum:
        y, envelope = self.data.y, self.envelope_values
        exponents = self.common_exponents
        monomial = np.prod(self.data.x**exponents, axis=1)
        target = (y / monomial) ** power
        # The weights of the delta method, but bounded where the terms of P cancel.
        level = np.hypot(y, envelope) if power > 0 else np.abs(y)
        weights = self.data.weights * level / np.hypot(target, (envelope / monomial) ** power)
        regression = self._create_regression(dictionary, target, weights)
        solution = regression.select_atoms(self._create_seeds(dictionary, power, exponents))
        if not (inner := _build_sum(dictionary, solution)):
            return []
        sign = 1 if power % 2 else np.sign(np.sign(y * monomial).sum())
        product = create_product(sign, exponents)
        product.add_neuron(Neuron("identity" if power % 2 else "abs", inner), 1 / power)
        _fix_largest_weight(inner, solution.removal_costs)
        return [product]

    def _fit_logarithm(self, dictionary: Dictionary) -> Sum:
        y, exponents = self.data.y, self.exponents % 2 * ~self.is_positive
        ratios = y / np.prod(self.data.x**exponents, axis=1)
        sign, logs = np.sign(np.nansum(np.sign(ratios))), np.log(self.data.x[:, self.is_positive].T)
        columns = np.vstack([np.ones(len(y)), logs])
        # Under relative noise every row counts alike, however far below the envelope it is.
        weights = np.ones(len(y)) if self.is_relative else self.data.weights * np.abs(y)
        regression = self._create_regression(dictionary, np.log(sign * ratios), weights, columns)
        solution = regression.select_atoms(self._create_seeds(dictionary, 0, exponents))
        if not len(solution.atoms):
            return []
        product = create_product(sign * np.exp(solution.coefficients[0]), exponents)
        product.exponents[self.is_positive] = solution.coefficients[1 : len(columns)]
        product.is_exponent_free[:] = self.is_positive
        product.add_neuron(Neuron("exp", _build_sum(dictionary, solution)))
        return [product]


def _build_sum(dictionary: Dictionary, solution: Solution) -> Sum:
    weights = solution.coefficients[len(solution.coefficients) - len(solution.atoms) :]
    return [dictionary.create_product(w, atom) for w, atom in zip(weights, solution.atoms)]


def _fix_largest_weight(inner: Sum, magnitudes: Array) -> None:
    """Fix the scale of a sum under a power, which a weight outside it would make redundant."""
    inner.insert(0, inner.pop(int(magnitudes.argmax())))
    inner[0].is_free[0] = False
