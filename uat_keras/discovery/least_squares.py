"""Fitting the free numbers of a tree, from one initial guess or from many."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..optimization.levenberg_marquardt import (
    Linearization,
    MarquardtDamping,
    Stage,
    minimize_least_squares,
    solve_damped,
)
from ..optimization.likelihoods import TINY
from .evaluation import CHUNK_SIZE, ForwardPass, LogInputs
from .tree import Sum, flatten_numbers, replace_numbers

TARGET_FLOOR_FRACTION = 1e-4  # of the RSS floor, below which no step can improve the fit

MULTISTART_DAMPING = 1e-2  # initial, for random guesses, which are far from a minimum
REFIT_DAMPING = 1e-8  # initial, for a single guess, which is near one; also a linear solve's ridge
REFIT_STEPS = 25
REFIT_TOLERANCE = 1e-5  # a smaller relative reduction of the RSS does not change a selection


class Dataset:
    """Rows of inputs `x` with their `y`, for weighted least squares.

    Attributes:
        weights: The inverse of the size of each row's noise, up to a common factor.
        precision: The error of each y that rounding alone causes.
        rss_floor: The weighted RSS of those errors.
    """

    def __init__(self, x: Array, y: Array, weights: Array, precision: Array) -> None:
        self.x, self.y, self.weights, self.precision = x, y, weights, precision
        slices = (slice(start, start + CHUNK_SIZE) for start in range(0, len(y), CHUNK_SIZE))
        self.chunks = [(LogInputs(x[rows]), y[rows], weights[rows]) for rows in slices]
        self.rss_floor = float(np.sum((weights * precision) ** 2)) + TINY

    @cached_property
    def total_sum_of_squares(self) -> float:
        """The weighted RSS of a constant."""
        mean = np.average(self.y, weights=(self.weights / self.weights.max()) ** 2)
        return max(float(np.sum(((self.y - mean) * self.weights) ** 2)), self.rss_floor)

    def select_rows(self, rows: Array | slice) -> Dataset:
        return Dataset(self.x[rows], self.y[rows], self.weights[rows], self.precision[rows])


def iter_jacobians(
    tree: Sum, numbers: Array, is_free: Array, data: Dataset
) -> Iterator[tuple[Array, Array]]:
    """Yield the weighted Jacobian and residual on each chunk, for a batch of `numbers`."""
    for inputs, y, weights in data.chunks:
        forward = ForwardPass(tree, numbers, inputs)
        yield forward.compute_jacobian(is_free, weights), (y - forward.value) * weights


def linearize_tree(tree: Sum, numbers: Array, is_free: Array, data: Dataset) -> Linearization:
    parts = [
        (np.vecdot(residual, residual), jacobian @ jacobian.mT, np.matvec(jacobian, residual))
        for jacobian, residual in iter_jacobians(tree, numbers, is_free, data)
    ]
    rss, curvature, gradient = (sum(chunks[1:], chunks[0]) for chunks in zip(*parts))
    is_invalid = ~np.isfinite(rss + np.einsum("bii->b", curvature))
    rss[is_invalid], curvature[is_invalid], gradient[is_invalid] = np.inf, 0, 0
    return Linearization(rss, curvature, gradient)


def fit_multistart(
    tree: Sum, guesses: Array, data: Dataset, stages: Sequence[Stage], tolerance: float
) -> Sum:
    """Return `tree` with the best numbers that successive halving reaches from `guesses`.

    Args:
        guesses: Rows of flattened numbers. They may differ in the fixed numbers too.
    """
    is_free = flatten_numbers(tree)[1]
    numbers = minimize_least_squares(
        lambda numbers: linearize_tree(tree, numbers, is_free, data),
        guesses,
        MarquardtDamping(MULTISTART_DAMPING if len(guesses) > 1 else REFIT_DAMPING),
        stages,
        is_free=is_free,
        rss_tolerance=tolerance,
        target_rss=TARGET_FLOOR_FRACTION * data.rss_floor,
    )
    return replace_numbers(tree, numbers)


def refit_tree(tree: Sum, data: Dataset) -> Sum:
    """Return `tree` at the least-squares minimum nearest to its own numbers."""
    guess = flatten_numbers(tree)[0][None]
    return fit_multistart(tree, guess, data, [Stage(1, REFIT_STEPS)], REFIT_TOLERANCE)


def screen_guesses(tree: Sum, guesses: Array, data: Dataset, count: int) -> Array:
    """Return the best `count` of `guesses`, after solving for the outermost weights of each."""
    ((inputs, y, row_weights),) = data.chunks
    forward = ForwardPass(tree, guesses, inputs)
    columns = np.stack([product.column for product in forward.products], axis=1) * row_weights
    curvature, ridge = columns @ columns.mT, np.full(len(guesses), REFIT_DAMPING)
    is_invalid = ~np.isfinite(curvature.sum(axis=(1, 2)))
    columns[is_invalid], curvature[is_invalid] = 0, 0
    weights, residual = np.zeros(columns.shape[:2]), y * row_weights
    for _ in range(2):  # iterative refinement removes the bias of the ridge from a large offset
        weights += solve_damped(curvature, np.matvec(columns, residual), ridge)
        residual = y * row_weights - np.vecmat(weights, columns)
    solved = guesses.copy()
    solved[:, [product.start for product in forward.products]] = weights
    return solved[np.argsort(np.vecdot(residual, residual), kind="stable")[:count]]
