"""Ridge least squares for one hidden layer, with the selection and the optimization of its neurons.

A neuron is a row of `inner` weights. On a symmetric box, a·sin(w·t + phase) is an even part
cos(w·t) plus an odd part sin(w·t). A sine network is therefore two independent linear problems,
the channels, which share their frequencies. That solves for the phases exactly, at a quarter of
the cost of one joint problem. Other activations have one channel, and a bias as their last input.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular
from scipy.linalg.lapack import dposv, dtrtri

from ...arrays import Array
from ...optimization.levenberg_marquardt import Linearization, Stage, minimize_least_squares

QR_BLOCK_SIZE = 64
MIN_PIVOT = 1e-12  # relative to its initial value: a smaller pivot of a Gram matrix is rounding
MIN_RIDGE_ULPS = 4  # the rounding error of a neuron with small inner weights
GRAM_ULPS = 64  # the rounding error of a Gram matrix, relative to its diagonal
MIN_RSS_REDUCTION = 0.005  # the optimization ends at a step that gains a smaller fraction
DAMPING_BOUNDS, DAMPING_FACTOR = (1e-5, 1e3), 4
# Work is counted in float64 operations, not in seconds, so that a seed reproduces its network.
CALL_COST = 1.5e7  # the overhead of the Python around one factorization
ELEMENT_COST = 100  # of a pass over one matrix element in memory


class Channel(NamedTuple):
    """An activation, its derivative, and the cost of either for one element."""

    activate: Callable[..., Array]
    differentiate: Callable[[Array], Array]
    cost: float


CHANNELS = {
    "sin": (Channel(np.cos, lambda z: -np.sin(z), 500), Channel(np.sin, np.cos, 500)),
    "tanh": (Channel(np.tanh, lambda z: 1 - np.tanh(z) ** 2, 400),),
    "relu": (Channel(lambda z, out: np.maximum(z, 0, out=out), lambda z: z > 0, 0),),
}


class Solution(NamedTuple):
    """Neurons with their best output weights.

    Attributes:
        outer: A row for each channel: the constant, then a weight for each neuron.
        rss: The sum of squared residuals, with the ridge penalty.
    """

    inner: Array
    outer: Array
    rss: float


@dataclass
class LevenbergDamping:
    """Damping relative to the RSS. Its last value is kept for the next problem.

    Neurons with large output weights cancel each other, and tolerate only small steps. So they are
    damped by their squared weight, as in Marquardt's scaling. The floor at the median stops a
    neuron with a small weight from moving without limit.
    """

    initial_state: float = 0.1
    scales: Any = 1.0

    def update_scales(self, solution: Solution) -> None:
        squares = np.sum(solution.outer[:, 1:] ** 2, axis=0)
        scales = (1 + squares / (np.median(squares) or 1)) / 2
        self.scales = np.repeat(scales, solution.inner.shape[1])

    def compute_step(self, system: Linearization, state: Array) -> Array:
        damped = system.curvature[0].copy()
        damped[np.diag_indices_from(damped)] += state * system.rss * self.scales
        _, step, failure = dposv(damped, system.gradient[0], overwrite_a=True)
        return np.zeros_like(system.gradient) if failure else step[None]

    def update_state(self, state: Array, step: Array, gain_ratio: Array) -> Array:
        factor = max(1 / DAMPING_FACTOR, 1 - (2 * gain_ratio[0] - 1) ** 3)  # Nielsen (1999)
        state = state * (factor if gain_ratio[0] > 0 else DAMPING_FACTOR)
        self.initial_state = float(state[0].clip(*DAMPING_BOUNDS))
        return state


@dataclass
class Problem:
    """Minimize mean(residual²) + Σ (ridge·outer)².

    Attributes:
        inputs: Of shape (point_count, inner weights per neuron). Its dtype is that of the solver.
        targets: Of shape (channel_count, point_count).
        ridge: For one ulp. A neuron's ridge is in proportion to its rounding error, which grows
            with its inner weights.
        work: The operations spent so far.
    """

    channels: tuple[Channel, ...]
    inputs: Array
    targets: Array
    ridge: float

    work: float = 0.0

    def exchange_neurons(
        self, inner: Array, candidates: Array, added_count: int, size: int, max_rss: float = 0.0
    ) -> Solution:
        """Add the best `added_count` of `candidates` to `inner`, then remove all but `size`.

        More are removed while the RSS stays below `max_rss`. This is forward selection by
        orthogonal least squares, then backward elimination, both on one triangular factor.
        """
        inner, start = np.vstack([inner, candidates]), len(inner) + 1
        factors = np.array(
            [_get_triangle(self._factorize(inner, i)[0]) for i in range(len(self.channels))]
        )
        projected = factors[:, start:-1, start:]
        gram = projected.mT @ projected
        added, _ = _run_greedy_pivoting(gram[:, :-1, :-1], gram[:, -1, :-1], added_count, np.argmax)
        columns = np.r_[:start, start + added]
        self.work += 2 * factors.size * (len(inner) + ELEMENT_COST)

        # Removing a neuron is a step of forward selection on the inverse Gram matrix.
        reduced = _select_columns(factors, columns)
        inverse = np.array([dtrtri(factor[:-1, :-1])[0][1:] for factor in reduced])
        outer, rss = _solve_factors(reduced)
        excess = len(columns) - 1 - size
        removed, costs = _run_greedy_pivoting(
            inverse @ inverse.mT, outer[:, 1:], excess + (size - 1) * (max_rss > 0), np.argmin
        )
        removed_count = max(excess, np.count_nonzero(rss + np.cumsum(costs) < max_rss))
        kept = np.delete(np.arange(len(columns)), 1 + removed[:removed_count])
        reduced = _select_columns(reduced, kept)
        return Solution(inner[columns[kept[1:]] - 1], *_solve_factors(reduced))

    def optimize_neurons(self, start: Solution, damping: LevenbergDamping, steps: int) -> Solution:
        """Move the inner weights by variable projection, with Kaufman's (1975) Jacobian."""
        solutions: list[Solution] = []

        def linearize(parameters: Array) -> Linearization:
            inner, count = parameters.reshape(start.inner.shape).copy(), parameters.size
            factorizations = [self._factorize(inner, i) for i in range(len(self.channels))]
            factors = np.array([_get_triangle(packed) for packed, _ in factorizations])
            solution = Solution(inner, *_solve_factors(factors))
            gram = np.zeros((count + 1, count + 1))
            # A rejected step and the last step need no Jacobian.
            if len(solutions) < steps and all(solution.rss < other.rss for other in solutions):
                damping.update_scales(solution)
                for index, factorization in enumerate(factorizations):
                    gram += self._compute_jacobian_gram(solution, index, *factorization)
            solutions.append(solution)
            return Linearization(np.r_[solution.rss], gram[None, :-1, :-1], gram[None, -1, :-1])

        parameters, stages = start.inner.reshape(1, -1), [Stage(1, steps)]
        minimize_least_squares(
            linearize, parameters, damping, stages, gradient_tolerance=MIN_RSS_REDUCTION
        )
        return min(solutions, key=lambda solution: solution.rss)

    def _factorize(self, inner: Array, index: int) -> tuple[Array, Array]:
        """Return LAPACK's QR of a channel's constant, neurons and target, above the ridge rows."""
        point_count, count, channel = len(self.inputs), len(inner) + 1, self.channels[index]
        columns = np.zeros((count + 1, point_count + count), self.inputs.dtype)
        activations = columns[1:-1, :point_count]
        np.matmul(inner.astype(columns.dtype), self.inputs.T, out=activations)
        channel.activate(activations, out=activations)
        columns[0, :point_count] = index == 0  # the odd channel has no constant
        columns[-1, :point_count] = self.targets[index]
        ulps = MIN_RIDGE_ULPS + np.append(0, np.abs(inner).sum(axis=1) / 2)

        np.fill_diagonal(columns[:, point_count:], self.ridge * ulps * np.sqrt(point_count))
        self.work += CALL_COST + columns.nbytes / 8 * (3 * count + channel.cost + ELEMENT_COST)
        return _run_qr(columns.T)

    def _compute_jacobian_gram(
        self, solution: Solution, index: int, packed: Array, blocks: Array
    ) -> Array:
        """Return [J, r]ᵀ[J, r] for a channel, where J is projected off the span of its neurons."""
        inner, channel = solution.inner.astype(packed.dtype), self.channels[index]
        weights = solution.outer[index, 1:, None].astype(packed.dtype)
        derivatives = weights * channel.differentiate(inner @ self.inputs.T)
        columns = np.zeros((inner.size + 1, len(packed)), packed.dtype)
        jacobian = columns[:-1].reshape(*inner.shape, -1)[..., : len(self.inputs)]
        np.multiply(derivatives[:, None], self.inputs.T.copy(), out=jacobian)
        columns[-1, : len(self.inputs)] = self.targets[index]
        rotate = get_lapack_funcs("gemqrt", [columns])
        rotated = rotate(packed, blocks, columns.T, trans="T", overwrite_c=True)[0]
        projected = rotated[len(inner) + 1 :]
        self.work += estimate_jacobian_cost(len(inner), inner.shape[1], columns[0].nbytes)
        gram = projected.T @ projected
        # Rounding would make it indefinite, which only a large damping of all directions mends.
        gram[np.diag_indices_from(gram)] *= 1 + GRAM_ULPS * np.finfo(gram.dtype).eps
        return gram


def estimate_jacobian_cost(size: int, width: int, column_bytes: float) -> float:
    """Return the work for one channel's Jacobian of `size` neurons with `width` inner weights."""
    parameter_count = size * width
    per_element = 5 * size + 1.5 * parameter_count + 2 * ELEMENT_COST
    return CALL_COST + column_bytes / 8 * parameter_count * per_element


def _run_qr(matrix: Array) -> tuple[Array, Array]:
    """Return LAPACK's recursive QR, which is about twice as fast as NumPy's on a tall matrix."""
    factorize = get_lapack_funcs("geqrt", [matrix])
    return factorize(min(QR_BLOCK_SIZE, *matrix.shape), matrix, overwrite_a=True)[:2]


def _select_columns(factors: Array, columns: Array) -> Array:
    """Return each channel's R of `columns` and the target. A leading run of columns is reused."""
    start = np.count_nonzero(np.cumprod(columns == np.arange(len(columns))))
    selected = factors[:, :, [*columns, -1]]
    for factor in selected:
        factor[start : len(columns) + 1, start:] = _get_triangle(_run_qr(factor[start:, start:])[0])
    return selected[:, : len(columns) + 1]


def _get_triangle(packed: Array) -> Array:
    return np.triu(packed[: packed.shape[1]]).astype(float)


def _solve_factors(factors: Array) -> tuple[Array, float]:
    """Return the coefficients and the total RSS, from each channel's R of [columns, target]."""
    outer = [solve_triangular(r[:-1, :-1], r[:-1, -1], check_finite=False) for r in factors]
    return np.array(outer), float(np.sum(factors[:, -1, -1] ** 2))


def _run_greedy_pivoting(
    gram: Array, products: Array, count: int, choose: Callable[[Array], Any]
) -> tuple[Array, Array]:
    """Return `count` pivots of a Cholesky factorization shared by the channels, and their scores.

    The score of a column is products²/diagonal after the earlier pivots are eliminated, which is
    the change of the RSS. `choose` picks an index from the scores of the remaining columns.
    """
    diagonal, products = np.einsum("cii->ci", gram).copy(), products.copy()
    floor = MIN_PIVOT * diagonal
    lower = np.zeros((len(gram), count, gram.shape[1]))
    remaining, pivots, pivot_scores = (
        np.arange(gram.shape[1]),
        np.zeros(count, int),
        np.zeros(count),
    )
    for step in range(count):
        diagonal = np.maximum(diagonal, floor)
        scores = (products**2 / diagonal).sum(axis=0)
        position = choose(scores[remaining])
        pivot, remaining = remaining[position], np.delete(remaining, position)
        pivots[step], pivot_scores[step] = pivot, scores[pivot]
        norm = np.sqrt(diagonal[:, pivot, None])
        row = (gram[:, pivot] - np.vecmat(lower[:, :step, pivot], lower[:, :step])) / norm
        lower[:, step] = row.clip(-np.sqrt(diagonal), np.sqrt(diagonal))  # rounding can exceed it
        products -= lower[:, step] * products[:, pivot, None] / norm
        diagonal -= lower[:, step] ** 2
    return pivots, pivot_scores
