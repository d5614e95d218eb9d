"""The noise about a tree: its likelihood, its outliers, and the weights that follow from them."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Array
from ..fitting.options import NoiseOptions
from ..optimization import robust
from ..optimization.likelihoods import VARIANCE_PENALTY, Likelihood, are_counts
from .evaluation import CHUNK_SIZE, evaluate_tree
from .least_squares import Dataset, iter_jacobians, refit_tree
from .tree import Sum, flatten_numbers

SELECTION_DEGREES = 4.0  # of the Student-t tails under which variance functions are compared
MAX_SAMPLE_ROWS = 5000  # more would not measure an error, or select a likelihood, any better
HEADROOM = 4  # a y up to this multiple of the envelope hardly lowers its own weight
NEIGHBOR_COUNT = 12  # of which a quarter may be outliers too
REWEIGHTING_COUNT = 3  # each reduces the error of the weights by about the relative noise


class Noise(NamedTuple):
    """A likelihood, and the rows that it excludes.

    Attributes:
        uses_envelope: Whether the variance follows the envelope where that exceeds the curve. So
            does the error of an approximation, where it crosses zero.
    """

    likelihood: Likelihood
    outlier_rows: Array = robust.NO_ROWS
    uses_envelope: bool = False

    def limit_rows(self, row_count: int) -> Noise:
        """Return the noise of the first `row_count` rows."""
        return self._replace(outlier_rows=self.outlier_rows[self.outlier_rows < row_count])

    def has_same_search_weights(self, other: Noise) -> bool:
        is_same = self.likelihood.variance_power == other.likelihood.variance_power
        return is_same and np.array_equal(self.outlier_rows, other.outlier_rows)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows with scaled inputs `x`, and all that their weights depend on.

    Attributes:
        y: Divided by `y_unit`, as are `sigma`, `envelope` and `precision`.
        precision: The error of each y that rounding alone causes.
    """

    x: Array
    y: Array
    sigma: Array | None
    envelope: Array
    precision: Array
    y_unit: float
    options: NoiseOptions

    def select_rows(self, rows: slice) -> Sample:
        arrays: dict[str, Any] = {
            name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)
        }
        return replace(self, **arrays)

    def find_inliers(self, noise: Noise) -> Array:
        return np.delete(np.arange(len(self.y)), noise.outlier_rows)

    def compute_unit_std(self, noise: Noise, curve: Array) -> Array:
        """Return the size of each row's noise about `curve`, up to a common factor."""
        if self.sigma is not None:
            return self.sigma
        if noise.uses_envelope:
            curve = np.hypot(curve, self.envelope) * (noise.likelihood.sign or 1)
        std = noise.likelihood.compute_unit_std(curve * self.y_unit)
        return np.maximum(
            std / self.y_unit ** (noise.likelihood.variance_power / 2), self.precision
        )

    def create_dataset(self, noise: Noise, curve: Array | None = None) -> Dataset:
        """Return the inliers with their weights about `curve`.

        Without a curve, the weights follow y and its envelope. They then favor no candidate of the
        search, and bound the influence of a gross error.
        """
        if curve is None:
            weights = 1 / self.compute_unit_std(
                noise._replace(uses_envelope=True), self.y / HEADROOM
            )
        else:
            # A row that the curve misses by orders of magnitude must not outweigh all the others.
            is_missed = (noise.likelihood.name == "relative") & (
                HEADROOM**2 * np.abs(curve) < np.abs(self.y)
            )
            weights = 1 / self.compute_unit_std(noise, np.where(is_missed, self.y, curve))
            if noise.likelihood.name == "student_t":
                residual = (self.y - curve) * weights
                weights *= noise.likelihood.compute_tail_weights(residual, noise.outlier_rows)
        rows = self.find_inliers(noise)
        return Dataset(self.x[rows], self.y[rows], weights[rows], self.precision[rows])

    def create_initial_noise(self) -> Noise:
        """Return the noise that the search assumes before it has a tree: relative, by default.

        Counts that include a zero start as Poisson, since relative weights would let the smallest
        counts, which are the least precise, select the tree.
        """
        likelihoods = self._list_likelihoods()
        rows = robust.find_gross_errors(self.y) if self.options.allow_outliers else robust.NO_ROWS
        has_zero = not self.y.all()
        likelihood = max(
            likelihoods, key=lambda each: (has_zero and each.is_counting, each.variance_power)
        )
        return Noise(likelihood, robust.NO_ROWS if likelihood.variance_power == 2 else rows)

    def select_noise(self, tree: Sum, noise: Noise) -> tuple[Sum, Noise]:
        """Return `tree` refitted, and the likeliest noise about it, starting from `noise`."""
        for _ in range(2):  # the outliers and the variance function depend on each other
            previous = noise
            tree, noise = self._select_variance(tree, noise.outlier_rows)
            noise = self.select_tails(tree, noise)
            if np.array_equal(noise.outlier_rows, previous.outlier_rows):
                break
        return tree, noise

    def maximize_likelihood(self, tree: Sum, noise: Noise) -> tuple[Sum, Dataset]:
        """Return `tree` after iteratively reweighted least squares, and the last weighted rows."""
        is_fixed = noise.likelihood.name == "normal"
        for _ in range(1 if is_fixed else REWEIGHTING_COUNT):
            data = self.create_dataset(noise, evaluate_tree(tree, self.x))
            tree = refit_tree(tree, data)
        return tree, data

    def _are_isolated(self, rows: Array, magnitudes: Array, curve: Array) -> Array:
        """Return which `rows` err far more than their neighbors do, as in Hampel's identifier.

        Otherwise they mark a region where the tree is wrong. Rows are neighbors by the ranks of
        their inputs, or of the curve.
        """
        is_isolated = np.ones(len(rows), bool)
        for points in (self.x, curve[:, None]) if len(rows) else ():
            reference = np.sort(points[:MAX_SAMPLE_ROWS], axis=0)
            ranks = [
                np.column_stack(list(map(np.searchsorted, reference.T, each.T, strict=True)))
                for each in (points[:MAX_SAMPLE_ROWS], points[rows])
            ]
            neighbors = KDTree(ranks[0]).query(ranks[1], min(NEIGHBOR_COUNT, len(curve)))[1]
            scales = np.quantile(magnitudes[neighbors], 3 / 4, axis=1, method="lower")
            is_isolated &= magnitudes[rows] > robust.SUSPECT_Z * scales
        return is_isolated

    def _list_likelihoods(self) -> list[Likelihood]:
        name, y = self.options.likelihood, self.y * self.y_unit
        if self.sigma is not None:
            return [Likelihood(is_absolute=self.options.absolute_sigma)]
        if name != "auto":
            return [Likelihood.from_name("normal" if name == "student_t" else name, y)]
        counting = [Likelihood.from_name("poisson", y)] * are_counts(y)
        return [Likelihood(), Likelihood.from_name("relative", y), *counting]

    def _select_variance(self, tree: Sum, outlier_rows: Array) -> tuple[Sum, Noise]:
        scored = []
        for likelihood in self._list_likelihoods():
            noise = Noise(likelihood, outlier_rows)
            refitted = refit_tree(tree, self.create_dataset(noise))
            curve, rows = evaluate_tree(refitted, self.x), self.find_inliers(noise)
            penalty = VARIANCE_PENALTY * bool(likelihood.variance_power)
            for uses_envelope in {False, likelihood.name == "relative"}:
                noise = noise._replace(uses_envelope=uses_envelope)
                y, values = self.y[rows] * self.y_unit, curve[rows] * self.y_unit
                if likelihood.is_counting:
                    # As in `fit`: meeting a known scale is evidence for counts.
                    deviance = likelihood.compute_deviance(y, values) - 2 * math.log(len(y))
                else:
                    std = self.compute_unit_std(noise, curve)[rows] * self.y_unit
                    tails = Likelihood(tail_degrees=SELECTION_DEGREES)
                    deviance = tails.compute_deviance(y, values, std)
                scored.append((np.nan_to_num(deviance + penalty, nan=math.inf), refitted, noise))
        return min(scored, key=lambda each: each[0])[1:]

    def select_tails(self, tree: Sum, noise: Noise) -> Noise:
        """Return `noise` with the outliers and the tails that the residuals of `tree` show."""
        options, likelihood, curve = self.options, noise.likelihood, evaluate_tree(tree, self.x)
        std, is_student_t = self.compute_unit_std(noise, curve), options.likelihood == "student_t"
        residual, min_std = (self.y - curve) / std, self.precision / std
        if likelihood.is_absolute:
            min_std = np.maximum(min_std, self.y_unit**-0.5 if likelihood.is_counting else 1)
        is_tested = is_student_t or (
            options.allow_outliers and robust.has_long_tails(residual, min_std)
        )
        if not (is_tested and np.isfinite(residual @ residual)):
            return noise._replace(outlier_rows=robust.NO_ROWS)

        def compute_jacobian() -> Array:
            if len(self.y) > CHUNK_SIZE:  # no row has leverage
                return np.zeros((0, len(self.y)))
            numbers, is_free = flatten_numbers(tree)
            data = Dataset(self.x, self.y, 1 / std, self.precision)
            return np.nan_to_num(next(iter_jacobians(tree, numbers[None], is_free, data))[0][0])

        likelihood, rows = options.select_tails(likelihood, residual, compute_jacobian, min_std)
        rows = rows[self._are_isolated(rows, np.abs(residual), curve)]
        return Noise(likelihood, rows, noise.uses_envelope)
