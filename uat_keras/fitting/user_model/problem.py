"""Weighted least squares for a `Curve`, by variable projection on a batch of starts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...arrays import EPS, Array
from ...optimization.levenberg_marquardt import (
    Linearization,
    MarquardtDamping,
    Stage,
    refine_starts,
)
from . import structure
from .curves import Curve, FormulaCurve, Indices

RSS_RESOLUTION = 1e-6  # minima whose RSS differs by less than this fraction are the same
MAX_MAGNITUDE = 1e120  # of a column and of its reciprocal, so that no covariance overflows
MAX_Z = 2.0  # standard errors within which a change fits as well


class Rows(NamedTuple):
    """Points with positive weights, by increasing x."""

    x: Array
    y: Array
    root_weights: Array

    @classmethod
    def from_weights(cls, x: Array, y: Array, root_weights: Array | None) -> Rows:
        """Return the rows whose weight is not zero."""
        if root_weights is None:
            return cls(x, y, np.ones(len(x)))
        is_included = root_weights > 0
        return cls(x[is_included], y[is_included], root_weights[is_included])


class Projection(NamedTuple):
    """The best linear parameters for each start. `rss` is inf where the curve is not finite."""

    values: Array
    rss: Array
    residual: Array  # weighted
    basis: Array  # orthonormal, of shape (batch, len(linear), rows); zero for a held column


@dataclass(frozen=True, eq=False)
class Problem:
    """A curve, its data and its limits.

    Attributes:
        limits: The lower and the upper limit of each parameter, equal for a fixed one.
        linear: The free parameters that are solved exactly for each value of the others.
        excluded_x: Of some outliers, where the curve must still be finite.
    """

    curve: Curve
    rows: Rows
    limits: Array
    linear: Indices = ()
    excluded_x: Array = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def free(self) -> Indices:
        return tuple(np.flatnonzero(self.limits[0] < self.limits[1]).tolist())

    @cached_property
    def nonlinear(self) -> Indices:
        return tuple(index for index in self.free if index not in self.linear)

    @cached_property
    def _linear_limits(self) -> tuple[Array, ...]:
        """The lower and the upper limits of the linear parameters, or () if there are none."""
        limits = self.limits[:, self.linear]
        return tuple(limits) if np.isfinite(limits).any() else ()

    @cached_property
    def rss_floor(self) -> float:
        """An RSS below this is rounding error."""
        return float(np.sum((EPS * self.rows.y * self.rows.root_weights) ** 2))

    def get_resolution(self, rss: float) -> float:
        """Return the smallest change of `rss` that is more than incomplete convergence."""
        return RSS_RESOLUTION * rss + self.rss_floor / RSS_RESOLUTION

    def estimate_variance(self, rss: float) -> float:
        degrees_of_freedom = max(len(self.rows.x) - len(self.free), 1)
        return max(rss / degrees_of_freedom, self.get_resolution(0))

    def list_blocks(self) -> list[Indices]:
        """Return the sets of nonlinear parameters that belong together, short of all of them."""
        curve, nonlinear = self.curve, self.nonlinear
        if isinstance(curve, FormulaCurve):
            calls = structure.iter_calls(curve.expression)
            blocks = [curve.get_indices(structure.list_variables(call)) for call in calls]
        else:  # the parameters of one term are usually adjacent in a signature
            blocks = [*zip(nonlinear, nonlinear[1:]), *zip(nonlinear, nonlinear[1:], nonlinear[2:])]
        parts = {tuple(index for index in block if index in nonlinear) for block in blocks}
        return sorted((parts | {(index,) for index in nonlinear}) - {(), nonlinear})

    def with_weights(self, x: Array, y: Array, root_weights: Array | None) -> Problem:
        """Return the problem on these rows. A weight of 0 marks an outlier."""
        excluded = x[:0] if root_weights is None else x[root_weights == 0]
        if len(excluded):  # a curve leaves its domain at an end, or at 0
            excluded = excluded[[0, -1, int(np.argmin(np.abs(excluded)))]]
        return replace(self, rows=Rows.from_weights(x, y, root_weights), excluded_x=excluded)

    def with_fixed(self, indices: Indices, values: Array) -> Problem:
        """Return the problem with the parameters at `indices` fixed at `values[indices]`."""
        limits = self.limits.copy()
        limits[:, indices] = values.take(indices)
        return replace(
            self, limits=limits, linear=tuple(i for i in self.linear if i not in indices)
        )

    @np.errstate(all="ignore")
    def solve_linear(self, values: Array) -> Projection:
        """Solve for the linear parameters. Any that exceeds a limit is held at that limit."""
        x, y, root_weights = self.rows
        columns = self.curve.compute_columns(x, values, self.linear)
        target, columns = (y - columns[0]) * root_weights, columns[1:]
        columns *= root_weights
        coefficients, residual, basis = _solve_columns(columns, target)
        limits, is_held = self._linear_limits, np.zeros(coefficients.shape, bool)
        while (
            limits and (is_outside := (coefficients < limits[0]) | (coefficients > limits[1])).any()
        ):
            is_held |= is_outside
            held = np.where(is_held, coefficients.clip(*limits), 0)
            remainder = target - np.einsum("bj,jbn->bn", held, columns)
            coefficients, residual, basis = _solve_columns(
                columns * ~is_held.T[..., None], remainder
            )
            coefficients = np.where(is_held, held, coefficients)
        values = values.copy()
        values[:, self.linear] = coefficients
        rss = np.vecdot(residual, residual)
        rss[~np.isfinite(rss + coefficients.sum(axis=1))] = np.inf
        if len(self.excluded_x):
            rss[~np.isfinite(self.curve.evaluate(self.excluded_x, values)).all(axis=1)] = np.inf
        return Projection(values, rss, residual, basis)

    @np.errstate(all="ignore")
    def linearize_projection(self, projection: Projection, indices: Indices) -> Linearization:
        """Return the projected problem in `indices`, with Kaufman's (1975) Jacobian."""
        values, rss, residual, basis = projection
        jacobian = self.curve.compute_derivatives(self.rows.x, values, indices).swapaxes(0, 1)
        jacobian *= self.rows.root_weights
        squared_norms = np.vecdot(jacobian, jacobian)
        if self.linear:
            jacobian -= jacobian @ basis.mT @ basis
        curvature, gradient = jacobian @ jacobian.mT, np.matvec(jacobian, residual)
        # What is left of a redundant parameter's derivative is rounding error.
        is_active = np.einsum("bii->bi", curvature) > self.curve.rank_tolerance**2 * squared_norms
        is_active &= np.isfinite(rss)[:, None]
        curvature = np.where(is_active[:, None] & is_active[..., None], curvature, 0)
        return Linearization(rss, curvature, np.where(is_active, gradient, 0))

    def refine_batch(
        self, starts: Array, max_steps: int, tolerance: float, damping: float
    ) -> tuple[Array, Array]:
        """Return the values and the RSS of `starts` after Levenberg–Marquardt steps.

        Args:
            tolerance: The steps end once none is predicted to lower an RSS by this fraction.
            damping: Of the first step.
        """
        values = starts.copy()

        def linearize_batch(theta: Array) -> Linearization:
            values[:, self.nonlinear] = theta
            return self.linearize_projection(self.solve_linear(values), self.nonlinear)

        lower, upper = limits = self.limits[:, self.nonlinear]
        if self.nonlinear:
            values[:, self.nonlinear], _ = refine_starts(
                linearize_batch,
                starts[:, self.nonlinear],
                MarquardtDamping(damping),
                [Stage(len(starts), max_steps)],
                bounds=(lower, upper) if np.isfinite(limits).any() else None,
                rss_tolerance=tolerance,
                gradient_tolerance=tolerance,
                target_rss=self.rss_floor,
            )
        return self.solve_linear(values)[:2]


def _solve_columns(columns: Array, target: Array) -> tuple[Array, Array, Array]:
    """Return the least-squares coefficients, the residual and an orthonormal basis, for a batch.

    The method is Gram–Schmidt with reorthogonalization. A redundant column gets a zero coefficient.
    """
    count, batch_size, row_count = columns.shape
    basis = np.empty((batch_size, count, row_count))
    inverse = np.zeros((batch_size, count, count))  # basis = inverse @ columns
    for index, column in enumerate(columns):
        scale = 1 / np.abs(column).max(axis=1, keepdims=True)
        scale[scale < 1 / MAX_MAGNITUDE], scale[scale > MAX_MAGNITUDE] = np.nan, 0
        vector, previous = column * scale, basis[:, :index]
        inverse[:, index, index] = scale[:, 0]
        for _ in range(2 if index else 0):
            overlaps = np.matvec(previous, vector)
            vector -= np.vecmat(overlaps, previous)
            inverse[:, index] -= np.vecmat(overlaps, inverse[:, :index])
        norm = np.sqrt(np.vecdot(vector, vector))[:, None]
        factor = np.where(norm > Curve.rank_tolerance, 1 / norm, 0)
        basis[:, index] = vector * factor
        inverse[:, index] *= factor
    overlaps = np.matvec(basis, target)
    return np.vecmat(overlaps, inverse), target - np.vecmat(overlaps, basis), basis
