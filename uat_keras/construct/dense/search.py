"""The search for a network: grow it until it meets the tolerance, then shrink it while it does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import EPS, Array, Interval
from ...expressions.rounding import round_to_tolerance
from ...optimization.threads import single_threaded_blas
from ...results.dense_network import DenseNetwork
from ...results.network import Accuracy
from ...validation import create_argument_error
from ..target import format_point
from .box import BoxTarget
from .refinement import FLOAT32_EPS, MIN_FLOAT32_EXPORT_ERROR, Refiner, Trial
from .verification import Verification, find_largest_jump

type Progress = Callable[[str, float], None]

MAX_DENSE_NEURONS = 2000
MIN_RELATIVE_TOLERANCE = 32 * EPS  # of max|f|
SAFETY_FACTOR = 0.9  # the rest of the tolerance covers a maximum that the verification misses
GROWTH_FRACTION, SHRINK_FRACTION = 0.25, 0.1  # of the size, in a round
MAX_SHRINK_WORK = 6  # times the work of growing, so that an easy function is quick
MAX_FAILED_ROUNDS = 4  # in a row, once the size no longer grows
GROWTH_STEPS, FINAL_STEPS = 4, 24  # of the optimizer in a round
BARRON_REDUCTION = 2**-0.5  # a smooth f's error falls at least by this factor as the size doubles
LOCATION_TOLERANCE = 1e-6  # of the box's radius, in an error message

WORK_PER_SECOND = 4e10  # about one core's float64 operations
# The work to spend on saving neurons, for 1, 2, 3 and more inputs, and the part for one round.
EFFORTS = [seconds * WORK_PER_SECOND for seconds in (0.55, 5.5, 12, 18)]
ROUND_FRACTION = 0.02
# The error of an oscillating f starts to fall only once the network resolves it.
MIN_WORK_BEFORE_FORECAST = 6 * WORK_PER_SECOND
MAX_WORK = 40 * WORK_PER_SECOND  # no round starts after it


def search_network(
    f: Callable[..., Any],
    box: Sequence[Interval],
    activation: str,
    neurons: int | None,
    tolerance: float | None,
    rng: np.random.Generator,
    progress: Progress | None,
) -> DenseNetwork:
    """Return a network for validated arguments, of which `neurons` or `tolerance` is None."""
    target = BoxTarget(f, box, rng)
    rounding_error = MIN_RELATIVE_TOLERANCE * np.abs(target.pool.y).max()
    if tolerance and tolerance < rounding_error and np.ptp(target.pool.y):
        rule = f"to be at least {rounding_error:.2g}, the float64 rounding error for this `f`"
        raise create_argument_error("tolerance", rule, tolerance)
    search = _Search(Refiner(target, activation, tolerance or 0.0), progress)
    with single_threaded_blas, np.errstate(over="ignore"):
        if neurons:
            trial, verification = search.grow_to_size(neurons, rounding_error)
        else:
            trial, verification = search.shrink_network(*search.grow_to_tolerance())
    x, y = target.sample_for_plots()
    method = (
        f"measured at {verification.point_count:,} points: fresh points, the faces and "
        "corners, and a local search from the worst"
    )
    is_curve = len(box) == 1
    accuracy = Accuracy(trial.max_error, verification.mse, method, x[:, 0] if is_curve else x, y)
    interval = box[0] if is_curve else tuple(box)
    return DenseNetwork(trial.model.layer, trial.model.offset, interval, accuracy)


class _Search:
    """Chooses the size and the effort of each round, and when to stop."""

    def __init__(self, refiner: Refiner, progress: Progress | None) -> None:
        self.refiner, self.target, self.progress = refiner, refiner.target, progress
        self.tolerance = refiner.tolerance
        self.effort = EFFORTS[min(self.target.is_active.sum(), len(EFFORTS)) - 1]

    def grow_to_size(self, size: int, rounding_error: float) -> tuple[Trial, Verification]:
        """Return the best trial of `size` neurons, or a smaller one within `rounding_error`."""
        trial = self.refiner.create_constant()
        while trial.size < size and trial.max_error > rounding_error:
            trial = self._run_round(trial, _get_next_size(trial.size, size), GROWTH_STEPS)
        best = trial
        for _ in range(MAX_FAILED_ROUNDS):
            if best.max_error > rounding_error and self.refiner.work < self.effort:
                trial = self._run_round(trial, size, FINAL_STEPS)
                best = min(best, trial, key=lambda each: each.max_error)
        return self.refiner.verify_trial(best)

    def grow_to_tolerance(self) -> tuple[Trial, Verification]:
        """Return the first trial that meets the tolerance, or raise `ValueError`."""
        trial, verification = self._check_trial(self.refiner.create_constant())
        history = [trial]
        while not verification:
            self._raise_if_unreachable(history)
            size = _get_next_size(trial.size, MAX_DENSE_NEURONS)
            trial, verification = self._check_trial(self._run_round(trial, size, GROWTH_STEPS))
            history.append(trial)
        return trial, verification

    def shrink_network(self, best: Trial, verified: Verification) -> tuple[Trial, Verification]:
        """Return the smallest trial that still meets the tolerance, within the effort."""
        trial, failure_count = best, 0
        max_work = min(self.effort, MAX_SHRINK_WORK * self.refiner.work)
        while best.size > 1 and failure_count < MAX_FAILED_ROUNDS and self.refiner.work < max_work:
            # After a failure, try a size between the failed one and the best. Otherwise, also
            # remove as many neurons as the slack between the error and the tolerance allows.
            size = best.size - math.ceil(SHRINK_FRACTION * best.size / (1 + failure_count))
            slack = SAFETY_FACTOR * self.tolerance / max(best.max_error, EPS * self.tolerance)
            trial = self._run_round(trial, size, FINAL_STEPS, 0 if failure_count else slack**2)
            trial, verification = self._check_trial(trial)
            if verification:
                best, verified, failure_count = trial, verification, 0
            else:
                failure_count += 1
                trial = trial if trial.size == size else best
        return best, verified

    def _run_round(self, trial: Trial, size: int, max_steps: int, rss_growth: float = 0) -> Trial:
        allowance = ROUND_FRACTION * self.effort * max_steps / GROWTH_STEPS
        trial = self.refiner.refine_trial(trial, size, max_steps, allowance, rss_growth)
        if self.progress:
            text = f"{trial.size} neurons: error {trial.max_error:.3g}"
            self.progress(text, min(self.refiner.work / MAX_WORK, 1.0))
        return trial

    def _check_trial(self, trial: Trial) -> tuple[Trial, Verification | None]:
        """Return `trial` with any worse points found, and its verification if it passes."""
        goal = SAFETY_FACTOR * self.tolerance
        if trial.max_error <= goal:
            goal -= self._estimate_rounding_error(trial)
        if trial.max_error > goal:
            return trial, None
        trial, verification = self.refiner.verify_trial(trial)
        return trial, verification if trial.max_error <= goal else None

    def _estimate_rounding_error(self, trial: Trial) -> float:
        """Return the error to reserve for another implementation, in float32 if that can work."""
        layer, radius, y_scale = trial.model.layer, self.target.radius, self.target.y_scale
        # In scaled units, which cannot overflow.
        kernel, weights = radius[:, None] * layer.kernel, layer.weights / y_scale
        layer = replace(layer, origin=0 * radius, kernel=kernel, weights=weights)
        t = (trial.samples.x - self.target.origin) / radius
        float32_error = y_scale * np.abs(layer(t, np.float32) - layer(t)).max()
        is_exportable = self.tolerance > MIN_FLOAT32_EXPORT_ERROR * y_scale
        reserve = min(float32_error, self.tolerance / 2) if is_exportable else 0.0
        return max(reserve, float32_error * EPS / FLOAT32_EPS)

    def _raise_if_unreachable(self, history: list[Trial]) -> None:
        """Raise at a discontinuity, at the limits, or if convergence is far too slow for them."""
        last, work = history[-1], self.refiner.work
        earlier = min(history, key=lambda trial: abs(2 * trial.size - last.size))
        best = min(history, key=lambda trial: trial.max_error)
        reason = ""
        if last.size > 1 and last.max_error > earlier.max_error / 2:
            jump, location = find_largest_jump(self.target, last.model, self.refiner.worst.x)
            if jump > 2 * self.tolerance:
                reason = f"`f` jumps by {jump:.3g} at {self._format_location(location)}"
        # Exponential convergence at the rate of the last doubling is an optimistic forecast.
        reduction = min(last.errors.mean() / (earlier.errors.mean() or 1), BARRON_REDUCTION)
        reachable = best.max_error * reduction ** (2 * MAX_DENSE_NEURONS / max(last.size, 1))
        is_hopeless = work > MIN_WORK_BEFORE_FORECAST and reachable > self.tolerance
        if not reason and (is_hopeless or work > MAX_WORK or last.size == MAX_DENSE_NEURONS):
            reason = (
                f"the error falls too slowly for the limits on time and size ({MAX_DENSE_NEURONS:,}"
                " neurons), as it does where `f` has a kink, noise or fine detail"
            )
        if reason:
            best, _ = self.refiner.verify_trial(best)
            raise ValueError(
                f"tolerance={self.tolerance:g} cannot be met: {reason}. The best network found has "
                f"{best.size} neurons and an error of {best.max_error:.3g} at "
                f"{self._format_location(best.samples.x[0])}"
            )

    def _format_location(self, x: Array) -> str:
        tolerances = LOCATION_TOLERANCE * self.target.radius
        return format_point(list(map(round_to_tolerance, x, tolerances, strict=True)))


def _get_next_size(size: int, max_size: int) -> int:
    return min(size + max(1, int(GROWTH_FRACTION * size)), max_size)
