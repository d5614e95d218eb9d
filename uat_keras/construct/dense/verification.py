"""The search for a network's largest error, and for a discontinuity that explains it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from .box import BoxTarget, Samples, concatenate_samples

type Predictor = Callable[[Array], Array]

FRESH_POINT_COUNT = 2**13
STARTS_PER_INPUT = 64
HALVING_SCHEDULE = (1, 4), (4, 6), (16, 14)  # the divisor of the number of starts, and iterations
STEP_BOUNDS = 0.003, 0.5  # of the first step of the local search, in scaled coordinates
SEGMENT_COUNT, MIN_SEGMENT_LENGTH, MAX_BISECTIONS = 64, 0.01, 45
JUMP_BISECTIONS = 8  # over which a jump keeps half its height; a smooth change keeps 1/256


class Verification(NamedTuple):
    """A network's measured error.

    Attributes:
        maxima: The local maxima of the absolute error that were found, the largest first.
        mse: On fresh uniform points.
    """

    max_error: float
    maxima: Samples
    mse: float
    point_count: int


def verify_network(target: BoxTarget, predict: Predictor, known: Samples) -> Verification:
    """Measure the error on the pool, `known` and fresh samples, and maximize it from the worst.

    The local search is a compass search on all starts at once, with successive halving.
    """
    uniform, boundary = target.draw_samples(FRESH_POINT_COUNT)
    samples = concatenate_samples(uniform, boundary, target.pool, known)
    errors = np.abs(predict(samples.x) - samples.y)
    mse, point_count = float(np.mean(errors[: len(uniform.y)] ** 2)), len(errors)
    input_count = len(target.center)
    start_count = STARTS_PER_INPUT * input_count
    # The largest errors may all surround one maximum, so a random factor spreads the starts.
    rows = np.argsort(-errors * target.rng.uniform(0.5, 1, len(errors)))[:start_count]
    rows = np.union1d(rows, errors.argmax())
    (x, y), errors = samples.select_rows(rows), errors[rows]
    steps = target.rng.permutation(np.geomspace(*STEP_BOUNDS, len(rows)))
    for divisor, iteration_count in HALVING_SCHEDULE:
        rows = np.argsort(-errors)[: start_count // divisor]
        for _ in range(iteration_count):
            best, best_errors = _poll_neighbors(target, predict, x[rows], errors[rows], steps[rows])
            is_better = best_errors > errors[rows]
            moved = rows[is_better]
            (x[moved], y[moved]), errors[moved] = (
                best.select_rows(is_better),
                best_errors[is_better],
            )
            steps[rows] *= np.where(is_better, 1.5, 0.4)
            point_count += len(rows) * (2 * input_count + 1)
    maxima = Samples(x, y).select_rows(np.argsort(-errors))
    return Verification(float(errors.max()), maxima, mse, point_count)


def _poll_neighbors(
    target: BoxTarget, predict: Predictor, x: Array, errors: Array, steps: Array
) -> tuple[Samples, Array]:
    """Return each row's worst neighbor: a step along one axis, or all such gains combined."""
    row_count, input_count = x.shape
    axes = np.vstack([np.diag(target.radius), -np.diag(target.radius)])
    polled = target.sample_function((x + steps[:, None] * axes[:, None]).reshape(-1, input_count))
    polled_errors = np.abs(predict(polled.x) - polled.y).reshape(-1, row_count)
    forward, backward = np.split(np.maximum(polled_errors, errors), 2)
    directions = np.sign(forward - backward).T
    combined = target.sample_function(x + steps[:, None] * target.radius * directions)
    all_errors = np.vstack([polled_errors, np.abs(predict(combined.x) - combined.y)])
    rows = all_errors.argmax(axis=0) * row_count + np.arange(row_count)
    return concatenate_samples(polled, combined).select_rows(rows), all_errors.max(axis=0)


def find_largest_jump(target: BoxTarget, predict: Predictor, x: Array) -> tuple[float, Array]:
    """Return the height and the location of the largest discontinuity found near the rows `x`.

    Random segments from `x` are bisected, keeping the half over which the residual changes more.
    """

    def sample_residual(points: Array) -> Array:
        """Return rows of the point, the function's value and the residual."""
        points, y = target.sample_function(points)
        return np.column_stack([points, y, y - predict(points)])

    resolution = np.max(np.spacing(np.abs(target.center) + target.radius) / target.radius)
    bisection_count = min(int(np.log2(MIN_SEGMENT_LENGTH / resolution)), MAX_BISECTIONS)
    if bisection_count <= JUMP_BISECTIONS:
        return 0.0, x[0]
    x = target.rng.choice(x, SEGMENT_COUNT)
    lengths = MIN_SEGMENT_LENGTH ** target.rng.random((SEGMENT_COUNT, 1))
    offsets = lengths * target.radius * target.rng.choice([-1, 1], x.shape)
    start, end, changes = sample_residual(x - offsets), sample_residual(x + offsets), []
    for _ in range(bisection_count):
        middle = sample_residual(start[:, :-2] + (end - start)[:, :-2] / 2)
        is_first_half = np.abs(middle - start)[:, -1:] > np.abs(end - middle)[:, -1:]
        start, end = np.where(is_first_half, start, middle), np.where(is_first_half, middle, end)
        changes.append(np.abs(end - start)[:, -2])
    jumps = changes[-1] * (changes[-1] > changes[-1 - JUMP_BISECTIONS] / 2)
    return float(jumps.max()), start[jumps.argmax(), :-2]
