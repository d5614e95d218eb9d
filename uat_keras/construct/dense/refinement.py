"""One round of the search: resample, exchange neurons, optimize them, and screen the result."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import EPS, Array
from ...results.hidden_layer import HiddenLayer
from .box import BoxTarget, Samples, concatenate_samples, list_quasirandom_points
from .candidates import draw_candidates
from .solver import (
    CHANNELS,
    ELEMENT_COST,
    LevenbergDamping,
    Problem,
    Solution,
    estimate_jacobian_cost,
)
from .verification import Verification, verify_network

ROUND_COST = 2e8  # the overhead of a round's sampling, in the solver's units of work
EXCHANGE_FRACTION = 0.3  # of the neurons, added and then removed in each round
MIN_CANDIDATES_PER_INPUT, CANDIDATES_PER_ADDITION = 64, 2.5
BASE_POINT_COUNT = 256
# With many inputs the largest errors lie on edges, which Chebyshev's density rarely comes near.
# So the points are drawn in a wider box, and clipped onto the faces.
MAX_UNWIDENED_INPUTS, WIDENING_PER_INPUT = 3, 0.1
POINTS_PER_PARAMETER = 2.5  # when the inner weights are optimized
# When they are not. The error of ReLUs peaks at each kink, which takes more points to find.
POINTS_PER_NEURON = {"sin": 4, "tanh": 5, "relu": 12}
ADAPTIVE_FRACTION = 0.1  # of the training points, added in each round where the error is large
ERROR_POWER = 3  # their density is proportional to this power of the error
SCREEN_POINTS_PER_INPUT = 1024
WORST_POINTS_PER_INPUT = 128  # which are tracked from round to round
JITTER_BOUNDS = 3e-4, 0.3  # of the distance of new points from those, in scaled coordinates
GRADIENT_POINT_COUNT, GRADIENT_STEP = 96, 1e-3
MAX_RIDGE_FRACTION = 1e-4  # of the error. All errors here are relative to the function's range
FLOAT32_EPS = float(np.finfo(np.float32).eps)
MIN_FLOAT32_EXPORT_ERROR = 5e-6  # a network for a larger error must also work in float32
MIN_FLOAT32_SOLVER_ERROR = 3e-4  # above it, the solver uses float32, which is three times as fast


@dataclass(frozen=True)
class Model:
    """A solution in raw units."""

    solution: Solution
    layer: HiddenLayer
    offset: float

    def __call__(self, x: Array) -> Array:
        return self.layer(x) + self.offset


class Trial(NamedTuple):
    """A model with its absolute `errors` at `samples`, which are sorted with the largest first."""

    model: Model
    samples: Samples
    errors: Array

    @property
    def size(self) -> int:
        return len(self.model.layer)

    @property
    def max_error(self) -> float:
        return float(self.errors[0])


class Refiner:
    """Improves models on training points that accumulate where their errors are large.

    Attributes:
        tolerance: Zero if the size is given instead.
        work: The float64 operations spent so far, without those of the function.
    """

    def __init__(self, target: BoxTarget, activation: str, tolerance: float) -> None:
        self.target, self.activation, self.tolerance = target, activation, tolerance
        self.rng, self.work = target.rng, 0.0
        self.family = "tanh" if activation == "sigmoid" else activation
        self.channels, self.damping = CHANNELS[self.family], LevenbergDamping()
        self.width = int(target.is_active.sum()) + (activation != "sin")
        self.shift, self.spread_count = self.rng.random(len(target.center)), 0
        self.worst = target.pool
        self.inputs, self.targets = np.zeros((0, self.width)), np.zeros((len(self.channels), 0))

    def create_constant(self) -> Trial:
        """Return the trial of the model without neurons."""
        solution = Solution(np.zeros((0, self.width)), np.zeros((len(self.channels), 1)), 0.0)
        return self._screen_model(self._build_model(solution))

    def refine_trial(
        self, trial: Trial, size: int, max_steps: int, allowance: float, rss_growth: float = 0.0
    ) -> Trial:
        """Return a trial of `size` neurons that starts from those of `trial`.

        Args:
            max_steps, allowance: The limits of the optimization, in steps and in work.
            rss_growth: Fewer neurons are kept if that raises the RSS by less than this factor.
        """
        dtype, ridge = self._choose_precision(trial)
        channel_count = len(self.channels)
        point_count = POINTS_PER_PARAMETER * size * (self.width / channel_count + 1)
        column_bytes = dtype.itemsize * max(point_count, len(self.inputs))
        step_cost = channel_count * estimate_jacobian_cost(size, self.width, column_bytes)
        steps = min(max_steps, round(allowance / step_cost))
        self._add_points(
            trial, max(int(point_count) * (steps > 0), POINTS_PER_NEURON[self.family] * size)
        )
        problem = Problem(self.channels, self.inputs.astype(dtype), self.targets, ridge)

        inner = trial.model.solution.inner
        added_count = max(size - trial.size, 0) + round(EXCHANGE_FRACTION * trial.size)
        candidates = self._draw_candidates(trial, added_count)
        if self.activation == "relu":  # its scale is arbitrary, and would evade the ridge
            inner, candidates = map(_normalize_rows, (inner, candidates))
        max_rss = rss_growth * trial.model.solution.rss
        solution = problem.exchange_neurons(inner, candidates, added_count, size, max_rss)
        if steps:
            solution = problem.optimize_neurons(solution, self.damping, steps)
        self.work += problem.work + ROUND_COST
        return self._screen_model(self._build_model(solution))

    def verify_trial(self, trial: Trial) -> tuple[Trial, Verification]:
        """Return `trial` with the maxima that a full verification finds, and that verification."""
        verification = verify_network(self.target, trial.model, trial.samples)
        self._count_predictions(trial.model, verification.point_count)
        samples = concatenate_samples(verification.maxima, trial.samples)
        return self._rank_samples(trial.model, samples), verification

    def _choose_precision(self, trial: Trial) -> tuple[np.dtype, float]:
        """Return the solver's dtype and its ridge, which limits the output weights to error/ridge.

        Large weights save neurons, but amplify rounding. The final ridge is therefore the epsilon
        in which the network must work. Earlier ridges exceed it as the error exceeds the
        tolerance, so that no round selects neurons whose weights could not stay.
        """
        error = trial.max_error / self.target.y_scale
        goal = self.tolerance / self.target.y_scale or error
        epsilon = FLOAT32_EPS if goal > MIN_FLOAT32_EXPORT_ERROR else EPS
        ridge = max(epsilon, error * min(epsilon / goal, MAX_RIDGE_FRACTION))
        if max(error, goal) > MIN_FLOAT32_SOLVER_ERROR:
            return np.dtype(np.float32), max(ridge, FLOAT32_EPS)
        return np.dtype(np.float64), ridge

    def _add_points(self, trial: Trial, count: int) -> None:
        """Extend the points of Chebyshev density to `count`, and add the worst of `trial`."""
        target, count = self.target, BASE_POINT_COUNT + count
        fractions = list_quasirandom_points(self.shift, self.spread_count, count)

        self.spread_count += len(fractions)
        widening = 1 + WIDENING_PER_INPUT * max(target.is_active.sum() - MAX_UNWIDENED_INPUTS, 0)
        spread = target.center + widening * target.radius * np.cos(np.pi * fractions)
        adaptive = self._draw_worst_points(trial, int(ADAPTIVE_FRACTION * count))
        offsets = target.snap_offsets(np.vstack([spread, adaptive, trial.samples.x[:1]]))
        inputs = (offsets / target.radius)[:, target.is_active]

        def sample_scaled(offsets: Array) -> Array:
            y = target.sample_function(target.center + offsets).y
            return (y - target.y_center) / target.y_scale

        y = sample_scaled(offsets)
        if self.activation == "sin":
            mirrored = sample_scaled(-offsets)
            targets = np.array([y + mirrored, y - mirrored]) / 2
        else:
            inputs, targets = np.column_stack([inputs, np.ones(len(y))]), y[None]
        self.inputs = np.vstack([self.inputs, inputs])
        self.targets = np.hstack([self.targets, targets])

    def _draw_worst_points(self, trial: Trial, count: int) -> Array:
        """Return rows of the trial's samples, drawn without replacement by their error."""
        keys = trial.errors / self.rng.exponential(size=len(trial.errors)) ** (1 / ERROR_POWER)
        return trial.samples.x[np.argsort(-keys)[:count]]

    def _draw_candidates(self, trial: Trial, added_count: int) -> Array:
        """Return candidates that suit the gradients of the trial's residual."""
        target, input_count = self.target, len(self.target.center)
        x = self._draw_worst_points(trial, GRADIENT_POINT_COUNT)
        steps = np.where(x > target.center, -GRADIENT_STEP, GRADIENT_STEP)  # into the box
        moves = np.vstack([np.zeros(input_count), np.diag(target.radius)[target.is_active]])
        probes = target.sample_function((x + steps * moves[:, None]).reshape(-1, input_count))
        residuals = (probes.y - trial.model(probes.x)).reshape(len(moves), -1) / target.y_scale
        gradients = (residuals[1:] - residuals[0]).T / steps[:, target.is_active]
        gradients /= np.sqrt(np.mean(residuals[0] ** 2)) or 1
        count = MIN_CANDIDATES_PER_INPUT * len(moves) + int(CANDIDATES_PER_ADDITION * added_count)
        inner, points = trial.model.solution.inner, target.scale_points(x)
        return draw_candidates(self.family, inner, points, gradients, count, self.rng)

    def _build_model(self, solution: Solution) -> Model:
        """Return `solution` in raw units, with the largest output weight first."""
        inner, constant, weights = solution.inner, solution.outer[0, 0], solution.outer[0, 1:]
        if self.activation == "sin":
            even, odd = solution.outer[:, 1:]
            inner, weights = np.column_stack([inner, np.arctan2(even, odd)]), np.hypot(even, odd)
        elif self.activation == "sigmoid":  # tanh(z) = 2·sigmoid(2z) − 1
            inner, constant, weights = 2 * inner, constant - weights.sum(), 2 * weights
        order = np.argsort(-np.abs(weights))
        layer = self.target.unscale_layer(self.activation, inner[order], weights[order])
        return Model(solution, layer, float(self.target.y_center + self.target.y_scale * constant))

    def _screen_model(self, model: Model) -> Trial:
        """Measure `model` on part of the pool, at the worst points so far, and around those."""
        target, input_count = self.target, len(self.target.center)
        rows = self.rng.choice(len(target.pool.y), SCREEN_POINTS_PER_INPUT * input_count, False)
        rows = np.union1d(rows, np.arange(2**input_count))  # the pool starts with the corners
        parents = self.rng.choice(self.worst.x, WORST_POINTS_PER_INPUT * input_count)
        distances = self.rng.permutation(np.geomspace(*JITTER_BOUNDS, len(parents)))[:, None]
        jitter = distances * target.radius * self.rng.normal(size=parents.shape)
        nearby = target.sample_function(parents + jitter)
        samples = concatenate_samples(self.worst, nearby, target.pool.select_rows(rows))
        return self._rank_samples(model, samples)

    def _rank_samples(self, model: Model, samples: Samples) -> Trial:
        errors = np.abs(model(samples.x) - samples.y)
        self._count_predictions(model, len(errors))
        order = np.argsort(-errors)
        self.worst = samples.select_rows(order[: WORST_POINTS_PER_INPUT * len(self.target.center)])
        return Trial(model, samples.select_rows(order), errors[order])

    def _count_predictions(self, model: Model, point_count: int) -> None:
        self.work += point_count * len(model.layer) * (self.channels[0].cost + ELEMENT_COST)


def _normalize_rows(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), EPS)
