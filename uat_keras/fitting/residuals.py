"""`ResidualAnalysis`: cheap estimates of how much a further component would lower the RSS.

Smooth shapes are screened by the hundred on the binned residual, as in orthogonal matching pursuit.
Sinusoids are screened on the periodogram. Only the best candidates are then optimized.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..optimization.variable_projection import Solution
from .discrepancy import measure_excess
from .periodogram import Periodogram
from .problem import Problem
from .series import Series

# Guards against rounding, for columns that are nearly in the span of the model.
RANK_TOLERANCE = 1e-9  # of a column's norm: a smaller independent part adds nothing
RIDGE, PROJECTION_RIDGE = 1e-10, 1e-13  # of its squared norm: added before and after projection
TINY = 1e-200  # so that a column of zeros reduces nothing
MIN_FEATURE_Z = 4.0  # a less significant bump could not pay the penalty of a peak

type Components = tuple[Any, ...]  # of `components.base.Component`, which imports this module


class Proposal(NamedTuple):
    """The components of a neighboring model, and an estimate of how much lower its RSS is."""

    components: Components
    rss_reduction: float


def count_terms(components: Sequence[Any], option: str) -> int:
    """Return how many of the terms that an option such as "peaks" counts are in `components`."""
    return sum(component.term_count for component in components if option in component.OPTIONS)


def list_curved_trends(components: Sequence[Any]) -> list[Any]:
    """Return the components other than waves, constants and lines: peaks, kinks, parabolas, ..."""
    return [each for each in components if each.IS_APERIODIC and each.is_curved]


class ResidualAnalysis:
    """The residual of one solution, under the likelihood that it was solved with.

    Attributes:
        variance: The mean squared residual.
    """

    def __init__(self, problem: Problem, solution: Solution[Series, Any]) -> None:
        self.problem, self.options, self.solution = problem, problem.options, solution
        self.series, self.components = solution.data, solution.bases
        rss = solution.rss + self.series.replicate_rss
        self.variance = max(rss / self.series.point_count, self.series.min_variance)

    @property
    def is_autocorrelated(self) -> bool:
        return self.series.correlation.is_autocorrelated

    @cached_property
    def curved_trends(self) -> list[Any]:
        return list_curved_trends(self.components)

    @property
    def is_exact(self) -> bool:
        """Whether the residual is only rounding error."""
        return bool(self.solution.residual @ self.solution.residual <= self.series.rss_floor)

    @cached_property
    def excess(self) -> float:
        """For a series with discrepancy, the χ² beyond its tolerance."""
        return measure_excess(self.series, self.solution.residual)

    @cached_property
    def narrow_feature(self) -> tuple[float, float] | None:
        """The center and width of the most significant bump that is narrower than a bin, if any.

        It is found by a matched filter on the whitened residual, at widths that double.
        """
        series, best_z, best = self.series, MIN_FEATURE_Z, None
        scores = series.apply_weights(series.correlation.apply_precision(self.solution.residual))
        weights = series.apply_weights(np.ones(len(scores))) ** 2
        t = series.t
        while len(t) >= len(self.problem.bins.t):
            sums, totals = (
                np.convolve(values, np.ones(3), "valid") for values in (scores, weights)
            )
            squares = sums**2 / totals
            row = int(squares.argmax())
            if (z := math.sqrt(squares[row] / (squares.mean() + TINY))) > best_z:
                best_z, best = z, (float(t[row + 1]), float(t[row + 2] - t[row]) / 2)
            t, scores, weights = (v[:-1:2] + v[1::2] for v in (t / 2, scores, weights))
        return best

    def replace_component(self, old: Any, *new: Any) -> Components:
        """Return the components with `old` replaced by `new`, which may be none."""
        return tuple(c for each in self.components for c in (new if each is old else [each]))

    def remove_components(self, group: Sequence[Any]) -> Components:
        """Return the components with each of `group` reduced to the minimum that must remain."""
        remains = (c.get_minimal_form(self) if c in group else [c] for c in self.components)
        return tuple(component for remainder in remains for component in remainder)

    def estimate_removal_cost(self, component: Any) -> float:
        """Return about how much the RSS would increase without `component`."""
        return self.solution.estimate_rss_increase(self.solution.get_column_slice(component))

    @cached_property
    def whitened_residual(self) -> Array:
        return self.series.correlation.whiten(self.solution.residual)

    @cached_property
    def periodogram(self) -> Periodogram:
        return self.problem.frequencies.compute_periodogram(self.whitened_residual)

    def estimate_reduction(self, columns: Array, existing_count: int = 0) -> float:
        """Return the RSS reduction from `columns` at every point, beyond the first few of them."""
        columns = self.series.whiten(columns)
        gram = columns @ columns.T
        gram += RIDGE * np.diag(gram.diagonal() + TINY)
        projections = np.linalg.solve(np.linalg.cholesky(gram), columns @ self.whitened_residual)
        return float(projections[existing_count:] @ projections[existing_count:])

    # The rest works on the bins.

    def evaluate_binned(self, *components: Any) -> Array:
        """Return the fitted sum of `components` at the bins."""
        return self.solution.evaluate_curve(self.problem.bins.t, components)

    @cached_property
    def binned_residual(self) -> Array:
        """The weighted mean of the residual in each bin."""
        starts, _, root_weights = self.problem.bins
        weighted = self.series.apply_weights(self.solution.residual)
        return np.add.reduceat(weighted, starts) / root_weights**2

    @property
    def binned_rss(self) -> float:
        """The part of the RSS that the bins resolve."""
        return float(self._residual_cosines @ self._residual_cosines)

    def correlate_dictionary(self, dictionary: Array) -> Array:
        """Return a number for each row, with the sign of the coefficient that it would get."""
        return dictionary @ (self._cosine_weights * self._projection[1])

    def estimate_dictionary_reductions(
        self, dictionary: Array, extra_columns: Sequence[Array] = ()
    ) -> Array:
        """Return the RSS reduction from each row of `dictionary`, with the model free to adjust.

        Args:
            dictionary: From `Problem.get_dictionary`. With three axes, `dictionary[0]` and
                `dictionary[1]` are the two columns of each candidate.
            extra_columns: Values at the bins that are added to the model with every candidate.
        """
        basis, residual = self._projection
        if extra_columns:
            basis, residual = self._project_residual(
                np.vstack([self._model_columns, *extra_columns])
            )
        weights = self._cosine_weights
        products = dictionary @ (weights * residual)
        overlaps = dictionary @ (weights[:, None] * basis)
        full_norms = (dictionary * dictionary) @ weights**2  # squared, as are `norms`
        norms = np.abs(full_norms - (overlaps * overlaps).sum(axis=-1))
        norms += PROJECTION_RIDGE * full_norms + TINY
        reductions = products**2 / norms
        if dictionary.ndim == 3:  # one Gram–Schmidt step, of the second column against the first
            cross = (dictionary[0] * dictionary[1]) @ weights**2
            cross -= (overlaps[0] * overlaps[1]).sum(axis=-1)
            second_norms = np.abs(norms[1] - cross**2 / norms[0])
            second_norms += PROJECTION_RIDGE * full_norms.sum(axis=0)
            second_products = products[1] - cross * products[0] / norms[0]
            reductions = reductions[0] + second_products**2 / second_norms
        return np.minimum(reductions, residual @ residual) + self.binned_rss - residual @ residual

    def estimate_linearized_reduction(self, *components: Any) -> float:
        """Return the RSS reduction from new `components`, after one Gauss–Newton step."""
        t = self.problem.bins.t
        columns = [component.compute_columns(t, with_derivatives=True) for component in components]
        return self.estimate_cumulative_reductions(np.vstack(columns))[-1]

    def estimate_cumulative_reductions(self, columns: Array) -> list[float]:
        """Return the RSS reduction from the first of `columns` at the bins, the first two, ..."""
        basis, residual = self._projection
        columns = self.problem.transform_binned(columns) * self._cosine_weights
        q, r = np.linalg.qr((columns - columns @ basis @ basis.T).T)
        is_independent = np.abs(r.diagonal()) > RANK_TOLERANCE * np.abs(columns).max()
        from_adjustment = self.binned_rss - residual @ residual
        return (from_adjustment + np.cumsum((residual @ q) ** 2 * is_independent)).tolist()

    @cached_property
    def _cosine_weights(self) -> Array:
        """The factor that whitens each DCT coefficient of binned values."""
        angles = np.pi * np.arange(len(self.problem.bins.t)) / len(self.series.t)
        return self.series.correlation.compute_spectrum(angles) ** -0.5

    @cached_property
    def _residual_cosines(self) -> Array:
        return self.problem.transform_binned(self.binned_residual) * self._cosine_weights

    @cached_property
    def _model_columns(self) -> Array:
        """The Jacobian, at the bins, of the components that the bins resolve."""
        t = self.problem.bins.t
        resolved = (each for each in self.components if each.is_resolved_by(len(t)))
        columns = [component.compute_columns(t, with_derivatives=True) for component in resolved]
        return np.vstack([np.zeros((0, len(t))), *columns])

    @cached_property
    def _projection(self) -> tuple[Array, Array]:
        return self._project_residual(self._model_columns)

    def _project_residual(self, columns: Array) -> tuple[Array, Array]:
        """Return an orthonormal basis of whitened `columns`, and the residual orthogonal to it."""
        columns = self.problem.transform_binned(columns) * self._cosine_weights
        columns /= np.linalg.norm(columns, axis=1, keepdims=True) + TINY
        basis, singular_values = np.linalg.svd(columns.T, full_matrices=False)[:2]
        basis = basis[:, singular_values > RANK_TOLERANCE]
        return basis, self._residual_cosines - basis @ (self._residual_cosines @ basis)
