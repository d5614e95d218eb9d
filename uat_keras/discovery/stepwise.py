"""Sparse linear regression by sequential floating forward selection (Pudil et al., 1994).

The candidates for a new term are the dictionary's atoms times each seed and each selected term. So
the selection can reach atoms far outside the dictionary, at the cost of a few matrix products.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..optimization.linear import RANK_TOLERANCE, solve_triangular
from .dictionary import Dictionary

MAX_TERM_COUNT = 12
MAX_STALLED_TERMS = 3  # that are added without lowering the score; also those of an approximation
NEIGHBOR_DIVISOR = 4  # a selected term is multiplied by the simplest 1/4 of the atoms only
SIMPLE_COUNT, SCREENED_COUNT = 200, 16  # paired: the simplest atoms, and the best of each base
MAX_DEGREE = 6  # relative to a seed; higher powers build series for functions that are not sums
COST_WEIGHT = 4  # on an atom's cost, since the errors of a wrong sum are far from independent


class Solution(NamedTuple):
    atoms: Array
    coefficients: Array  # of the fixed columns, then of the atoms
    removal_costs: Array  # the increase of the RSS without each atom
    basis: Array  # orthonormal, of shape (rows, columns)
    residual: Array
    rss: float


@dataclass(frozen=True, eq=False)
class StepwiseRegression:
    """The regression of `target` on atoms.

    Attributes:
        weights: Of the rows. `target` is already multiplied by them.
        fixed_columns: Weighted columns that are in every solution, of shape (columns, rows).
        rss_floor: The RSS at which a solution is exact.
    """

    dictionary: Dictionary
    target: Array
    weights: Array
    fixed_columns: Array
    rss_floor: float

    def select_atoms(self, seeds: Array) -> Solution:
        """Return the solution with the shortest description, or a short one if none is sparse."""
        current = self._solve_regression(seeds[:0])
        best_by_count = {0: current}
        max_count = min(MAX_TERM_COUNT, len(self.target) // 2 - len(self.fixed_columns))
        for _ in range(2 * max_count):
            if (atom := self._find_best_atom(current, seeds)) is None:
                break
            current = self._remove_atoms(
                self._solve_regression(np.vstack([current.atoms, atom])), best_by_count
            )
            best, count = min(best_by_count.values(), key=self._compute_score), len(current.atoms)
            if current.rss <= self.rss_floor or count >= len(best.atoms) + MAX_STALLED_TERMS:
                return best
            if count >= max_count:
                break
        short = (each for count, each in best_by_count.items() if count <= MAX_STALLED_TERMS)
        return min(short, key=self._compute_score)

    def _remove_atoms(self, current: Solution, best_by_count: dict[int, Solution]) -> Solution:
        """Remove atoms while that beats the best solution of the smaller size, which is updated."""
        while True:
            count = len(current.atoms)
            if count not in best_by_count or current.rss <= best_by_count[count].rss:
                best_by_count[count] = current
            if count < 2:
                return current
            smaller = self._solve_regression(
                np.delete(current.atoms, current.removal_costs.argmin(), axis=0)
            )
            is_better = len(self.target) * math.log(best_by_count[count - 1].rss / smaller.rss) > 1
            if not (is_better or smaller.rss <= self.rss_floor):
                return current
            current = smaller

    @property
    def _term_cost(self) -> float:
        """In the extended BIC (Chen and Chen, 2008), which charges for the choice of a term too."""
        return math.log(len(self.target) * len(self.dictionary.values) ** 2)

    def _compute_score(self, solution: Solution) -> float:
        return len(self.target) * math.log(solution.rss) + self._term_cost * len(solution.atoms)

    def _solve_regression(self, atoms: Array) -> Solution:
        columns = self.dictionary.evaluate_atoms(atoms) * self.weights
        basis, factor = np.linalg.qr(np.vstack([self.fixed_columns, columns]).T)
        inverse, projection = solve_triangular(factor, np.eye(len(factor))), self.target @ basis
        residual, coefficients = self.target - basis @ projection, inverse @ projection
        residual -= basis @ (residual @ basis)
        removal_costs = (coefficients**2 / np.vecdot(inverse, inverse))[len(self.fixed_columns) :]
        rss = max(residual @ residual, self.rss_floor)
        return Solution(atoms, coefficients, removal_costs, basis, residual, rss)

    def _find_best_atom(self, solution: Solution, seeds: Array) -> Array | None:
        """Return the better atom of the pair that would lower the description length most.

        Terms that nearly cancel, or that a compromise imitates, only stand out together.
        """
        atoms = self._screen_atoms(solution, seeds)
        columns = self.dictionary.evaluate_atoms(atoms) * self.weights
        full_norms = np.linalg.norm(columns, axis=1)
        columns -= columns @ solution.basis @ solution.basis.T
        norms = np.linalg.norm(columns, axis=1)
        if not len(rows := np.flatnonzero(norms > RANK_TOLERANCE * full_norms)):
            return None
        atoms, columns = atoms[rows], columns[rows] / norms[rows, None]
        costs = np.min([self.dictionary.measure_costs(atoms - seed) for seed in seeds], axis=0)
        factors = np.exp(COST_WEIGHT * costs / len(self.target))

        # The fraction of the RSS that is left by each atom, and by each pair.
        correlations, gram = (
            columns @ solution.residual / math.sqrt(solution.rss),
            columns @ columns.T,
        )
        singles = np.maximum(1 - correlations**2, RANK_TOLERANCE)
        gains = (correlations - gram * correlations[:, None]) ** 2 / (1 - gram**2 + RANK_TOLERANCE)
        pairs = np.maximum(singles[:, None] - gains, RANK_TOLERANCE) * np.outer(factors, factors)
        pair, singles = np.array(np.divmod(pairs.argmin(), len(atoms))), singles * factors
        if pairs.min() * math.exp(self._term_cost / len(self.target)) < singles.min():
            return atoms[pair[singles[pair].argmin()]]
        return atoms[singles.argmin()]

    def _screen_atoms(self, solution: Solution, seeds: Array) -> Array:
        """Return the simplest atoms, and those that lower the RSS most on their own."""
        dictionary, (exponents, _) = self.dictionary, self.dictionary.atoms
        screened = [seed + exponents[: SIMPLE_COUNT // len(seeds)] for seed in seeds]
        vectors = np.vstack([solution.residual, solution.basis.T])
        bases = np.vstack([seeds, solution.atoms[np.argsort(-solution.removal_costs)]])
        for batch, divisor in zip(np.split(bases, [len(seeds) + 1]), (1, NEIGHBOR_DIVISOR)):
            count = len(exponents) // divisor
            columns = dictionary.evaluate_atoms(batch) * self.weights
            # One matrix product for the whole batch reads the dictionary from memory only once.
            products = np.tensordot(vectors[:, None] * columns, dictionary.values[:count].T, 1)
            norms = columns**2 @ dictionary.squares[:count].T
            projected = np.einsum("vba,vba->ba", products[1:], products[1:])
            gains = products[0] ** 2 / np.maximum(norms - projected, RANK_TOLERANCE * norms)
            screened += list(batch[:, None] + exponents[np.argsort(-gains)[:, :SCREENED_COUNT]])
        atoms = np.vstack(screened)
        return atoms[np.abs(atoms[:, None] - seeds).max(axis=2).min(axis=1) <= MAX_DEGREE]
