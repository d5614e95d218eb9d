"""Separable least squares by variable projection (Golub and Pereyra, 1973; Kaufman, 1975).

A model is a sum of `Basis` functions, linear in their coefficients and nonlinear in `theta`. The
coefficients are solved exactly for every `theta`, and Levenberg–Marquardt iterates on `theta`
alone. Each evaluation reduces the points to one small QR factor, a chunk at a time, so memory does
not grow with points × columns.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..arrays import Array
from .correlation import INDEPENDENT, Correlation
from .levenberg_marquardt import Linearization, Stage, TrustRegion, minimize_least_squares
from .linear import (
    compute_chunked_qr_factor,
    compute_covariance_factor,
    solve_triangular,
    suppress_redundant_columns,
)

CHUNK_SIZE = 4096  # points whose columns fit in the cache
EXACT_MSE = 1e-28  # a fit with a smaller mean squared error cannot improve in float64
DEFAULT_TOLERANCE = 1e-12  # on the relative reduction of the RSS
# The most steps for a loose tolerance, for the default one, and for a tighter one.
MAX_STEPS_LOOSE, MAX_STEPS_DEFAULT, MAX_STEPS_TIGHT = 25, 30, 200


@dataclass(frozen=True, eq=False, kw_only=True)
class Observations:
    """Values `z` at inputs `t`, with their noise model.

    Attributes:
        root_weights: The square roots of the points' weights, or None if they are equal.
        likelihood: Of the weighted residual.
    """

    t: Array
    z: Array
    root_weights: Array | None = None
    correlation: Correlation = INDEPENDENT

    def apply_weights(self, values: Array) -> Array:
        return values if self.root_weights is None else values * self.root_weights

    def remove_weights(self, values: Array) -> Array:
        return values if self.root_weights is None else values / self.root_weights

    def whiten(self, values: Array) -> Array:
        """Return `values`, whose last axis runs over the points, weighted and decorrelated."""
        return self.correlation.whiten(self.apply_weights(values))


class Bound(NamedTuple):
    """The range of a nonlinear parameter, and a step over which the model stays nearly linear."""

    lower: float
    upper: float
    step_scale: float


class Basis:
    """`column_count` functions of t that share the nonlinear parameters `theta`.

    Attributes:
        TOLERANCE: The relative reduction of the RSS at which a final solution has converged.
    """

    TOLERANCE: ClassVar[float] = DEFAULT_TOLERANCE

    @property
    def column_count(self) -> int:
        return 1

    @property
    def theta(self) -> tuple[float, ...]:
        return ()

    def with_theta(self, theta: Sequence[float]) -> Self:
        raise NotImplementedError

    def get_bounds(self) -> list[Bound]:
        """Return the bound of each entry of `theta`."""
        return []

    def fill_columns(self, t: Array, columns: Array, derivatives: Array) -> None:
        """Write the functions at `t` into the rows of `columns`.

        Unless `derivatives` is empty, write there the derivatives of all the columns with respect
        to `theta[0]`, then with respect to `theta[1]`, and so on.
        """
        raise NotImplementedError

    def compute_columns(self, t: Array, with_derivatives: bool = False) -> Array:
        count = self.column_count
        rows = np.empty((count * (1 + with_derivatives * len(self.theta)), len(t)))
        self.fill_columns(t, rows[:count], rows[count:])
        return rows


class _Block(NamedTuple):
    """The indices that belong to one basis: in the augmented matrix, and in the joint `theta`."""

    columns: slice
    derivatives: slice
    theta: slice


class MatrixLayout:
    """The layout of the augmented matrix: all the columns, then all their derivatives, then z."""

    def __init__(self, bases: Sequence[Basis]) -> None:
        shapes = [(basis.column_count, len(basis.theta)) for basis in bases]
        self.column_count = sum(count for count, _ in shapes)
        self.blocks: list[_Block] = []
        self.derivative_columns: list[int] = []  # for each derivative, the column that it is of
        self.derivative_thetas: list[int] = []  # and the entry of theta that it is with respect to
        starts = 0, self.column_count, 0
        for count, theta_count in shapes:
            ends = starts[0] + count, starts[1] + count * theta_count, starts[2] + theta_count
            self.blocks.append(_Block(*map(slice, starts, ends, strict=True)))
            self.derivative_columns += [*range(starts[0], ends[0])] * theta_count
            self.derivative_thetas += [k for k in range(starts[2], ends[2]) for _ in range(count)]
            starts = ends
        self.row_count, self.theta_count = starts[1] + 1, starts[2]

    def iter_chunks(self, data: Observations, bases: Sequence[Basis]) -> Iterator[Array]:
        """Yield the whitened augmented matrix, transposed, for `CHUNK_SIZE` points at a time."""
        # Autocorrelation is whitened along all the points at once.
        size = len(data.t) if data.correlation.is_autocorrelated else CHUNK_SIZE
        for start in range(0, len(data.t), size):
            t = data.t[start : start + size]
            rows = np.empty((self.row_count, len(t)))
            for basis, block in zip(bases, self.blocks):
                basis.fill_columns(t, rows[block.columns], rows[block.derivatives])
            rows[-1] = data.z[start : start + size]
            if data.root_weights is not None:
                rows *= data.root_weights[start : start + size]
            rows = data.correlation.whiten(rows)
            yield from (rows[:, i : i + CHUNK_SIZE] for i in range(0, len(t), CHUNK_SIZE))

    def replace_theta[B: Basis](self, bases: Sequence[B], theta: list[float]) -> tuple[B, ...]:
        return tuple(
            basis.with_theta(own) if (own := theta[block.theta]) else basis
            for basis, block in zip(bases, self.blocks)
        )


class Solution[D: Observations, B: Basis]:
    """The least-squares coefficients of `bases` at their current `theta`.

    "Parameters" are the coefficients followed by the joint `theta`.

    Attributes:
        qr_factor: R of the augmented matrix.
        rss: Of the whitened residual.
    """

    def __init__(self, data: D, bases: Sequence[B], layout: MatrixLayout | None = None) -> None:
        self.data, self.bases = data, tuple(bases)
        self.layout = layout = layout or MatrixLayout(bases)
        count = layout.column_count
        factor = compute_chunked_qr_factor(layout.iter_chunks(data, bases))
        self.qr_factor = factor = suppress_redundant_columns(factor, count, len(data.t))
        self.coefficients = solve_triangular(factor[:count, :count], factor[:count, -1])
        self.rss = float(factor[count:, -1] @ factor[count:, -1])

    @property
    def parameters(self) -> Array:
        return np.append(self.coefficients, [value for b in self.bases for value in b.theta])

    @cached_property
    def residual(self) -> Array:
        """The weighted residual at each point, not decorrelated."""
        return self.data.apply_weights(self.data.z - self.evaluate_curve(self.data.t))

    def evaluate_curve(self, t: Array, bases: Sequence[B] | None = None) -> Array:
        """Return the fitted sum of `bases`, by default all of them, at `t`."""
        total = np.zeros(len(t))
        for basis in self.bases if bases is None else bases:
            coefficients = self.get_coefficients(basis)
            for start in range(0, len(t), CHUNK_SIZE):
                chunk = slice(start, start + CHUNK_SIZE)
                total[chunk] += coefficients @ basis.compute_columns(t[chunk])
        return total

    def get_coefficients(self, basis: B) -> Array:
        return self.coefficients[self.get_column_slice(basis)]

    def get_column_slice(self, basis: B) -> slice:
        return self.layout.blocks[self.bases.index(basis)].columns

    def get_theta_index(self, basis: B) -> int:
        """Return the index of `basis.theta[0]` among the parameters."""
        return self.layout.column_count + self.layout.blocks[self.bases.index(basis)].theta.start

    def build_chain_rule_matrix(self) -> Array:
        """Return the matrix that combines the columns' derivatives into those of the curve."""
        layout = self.layout
        matrix = np.zeros((len(layout.derivative_columns), layout.theta_count))
        coefficients = self.coefficients.take(layout.derivative_columns)
        matrix[range(len(matrix)), layout.derivative_thetas] = coefficients
        return matrix

    def compute_jacobian(self, t: Array) -> Array:
        """Return the derivatives of the curve at `t`, with a row for each parameter."""
        count, chain_rule = self.layout.column_count, self.build_chain_rule_matrix().T
        chunks = self.layout.iter_chunks(Observations(t=t, z=t), self.bases)
        return np.hstack([np.vstack([c[:count], chain_rule @ c[count:-1]]) for c in chunks])

    def linearize_theta(self) -> Linearization:
        """Return the projected problem in `theta`, with Kaufman's Jacobian, as a batch of one."""
        count = self.layout.column_count
        jacobian = self.qr_factor[count:, count:-1] @ self.build_chain_rule_matrix()
        curvature, gradient = jacobian.T @ jacobian, self.qr_factor[count:, -1] @ jacobian
        if not self.rss + curvature.trace() < np.inf:
            return Linearization(np.array([np.inf]), *map(np.zeros_like, ([curvature], [gradient])))
        return Linearization(np.array([self.rss]), curvature[None], gradient[None])

    @cached_property
    def covariance_factor(self) -> Array:
        """C such that C·Cᵀ is the covariance of the parameters under unit noise."""
        count = self.layout.column_count
        if not count:
            return np.zeros((0, 0))
        theta_columns = self.qr_factor[:, count:-1] @ self.build_chain_rule_matrix()
        jacobian = np.concatenate([self.qr_factor[:, :count], theta_columns], axis=1)
        return compute_covariance_factor(jacobian, len(self.data.t))

    def estimate_rss_increase(self, indices: slice | list[int]) -> float:
        """Return the Wald estimate of the increase in `rss` if these parameters were zero."""
        whitened = np.linalg.lstsq(self.covariance_factor[indices], self.parameters[indices])[0]
        return float(whitened @ whitened)


def optimize_bases[D: Observations, B: Basis](
    data: D, bases: Sequence[B], tolerance: float | None = None
) -> tuple[Solution[D, B], int]:
    """Return the local least-squares solution nearest to `bases`, and the evaluations it took.

    Args:
        tolerance: The relative reduction of the RSS at which to stop. By default, the smallest
            `TOLERANCE` of the bases.
    """
    layout = MatrixLayout(bases)
    if not layout.theta_count:
        return Solution(data, bases, layout), 1
    max_steps = MAX_STEPS_LOOSE
    if tolerance is None:
        tolerance = min(basis.TOLERANCE for basis in bases if basis.theta)
        max_steps = MAX_STEPS_TIGHT if tolerance < DEFAULT_TOLERANCE else MAX_STEPS_DEFAULT
    solutions: list[Solution[D, B]] = []

    def linearize_batch(theta: Array) -> Linearization:
        solutions.append(Solution(data, layout.replace_theta(bases, theta[0].tolist()), layout))
        return solutions[-1].linearize_theta()

    lower, upper, step_scales = np.array([bound for b in bases for bound in b.get_bounds()]).T
    minimize_least_squares(
        linearize_batch,
        np.array([[value for basis in bases for value in basis.theta]]),
        TrustRegion(step_scales),
        [Stage(1, max_steps)],
        bounds=(lower, upper),
        rss_tolerance=tolerance,
        gradient_tolerance=tolerance,
        target_rss=EXACT_MSE * len(data.t),
    )
    return min(solutions, key=lambda solution: solution.rss), len(solutions)
