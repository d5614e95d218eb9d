"""Free-knot linear spline approximation: the polyline with the least integrated squared error.

The heights are eliminated by variable projection. The knots are optimized by L-BFGS, because a
network may have 100,000 of them, and the Gauss–Newton matrix would be dense.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.linalg.lapack import dptsv
from scipy.optimize import minimize

from ..arrays import Array
from ..optimization.segmentation import iter_segmentations
from .target import Y_RESOLUTION, Target

SAMPLES_PER_SEGMENT, MIN_SAMPLES = 16, 2000  # of the fine polyline that replaces f
RESAMPLING_COUNT = 3  # each is denser where the previous one found curvature
RESOLUTIONS_PER_KNOT = 4  # closer knots could round to the same float
MIN_GAP = 1e-11  # of the interval; across a smaller gap, the slope would be mostly rounding
UNIFORM_FRACTION = 0.02  # of the knots are spread evenly, so that linear parts get some
MAX_SEGMENTATION_KNOTS = 64  # up to this many, dynamic programming gives an initial guess
SMALL_KNOT_COUNT = 24  # up to this many, it runs in both directions, and L-BFGS for longer
MAX_EVALUATIONS_SMALL, MAX_EVALUATIONS_LARGE = 150, 40  # evaluations of the error
TOLERANCES = {"ftol": 1e-9, "gtol": 1e-4}  # for the logarithm of the error
ERROR_FLOOR = 1e-28  # keeps that logarithm finite where the fit is exact
BASE_CANDIDATES, CANDIDATES_PER_KNOT = 100, 2  # locations, for dynamic programming
SAMPLES_PER_CANDIDATE = 8


def optimize_knots(f: Target, x: Array, y: Array, neurons: int) -> tuple[Array, Array]:
    """Return the knots and heights for `f`, sampled at `x`, `y`, from the best of a few guesses."""
    low, high = f.interval
    if high - low < RESOLUTIONS_PER_KNOT * neurons * f.resolution:
        raise ValueError(
            f"float64 cannot represent {neurons} distinct knots in ({low!r}, {high!r})"
        )
    y_mean, y_range = y.mean(), np.ptp(y) or 1.0
    fractions = np.linspace(0, 1, max(SAMPLES_PER_SEGMENT * neurons, MIN_SAMPLES))
    for _ in range(RESAMPLING_COUNT):
        x = np.unique(np.interp(fractions, _compute_knot_distribution(x, y), x))
        y = f(x)
    min_gap = max(f.resolution / (high - low), MIN_GAP)
    curve = _Polyline((x - low) / (high - low), (y - y_mean) / y_range, min_gap)
    guesses = _list_initial_knots(curve, _compute_knot_distribution(x, y), neurons)
    _, knots = min(map(curve.minimize_error, guesses), key=lambda result: result[0])
    _, _, heights = curve.solve_heights(knots)
    return np.interp(knots, (0, 1), f.interval), y_mean + y_range * heights


def _list_initial_knots(curve: _Polyline, fractions: Array, neurons: int) -> list[Array]:
    """Return knots at quantiles of `fractions`, and for a small network a segmentation too."""

    def distribute_knots(count: int) -> Array:
        return np.interp(np.linspace(0, 1, count), fractions, curve.t)

    guesses = [distribute_knots(neurons)]
    if 2 < neurons <= MAX_SEGMENTATION_KNOTS:
        edges = distribute_knots(
            SAMPLES_PER_CANDIDATE * (BASE_CANDIDATES + CANDIDATES_PER_KNOT * neurons) + 1
        )
        midpoints = (edges[1:] + edges[:-1]) / 2
        heights = np.interp(midpoints, curve.t, curve.y)
        samples = midpoints, heights, np.diff(edges), edges[::SAMPLES_PER_CANDIDATE]
        for sign in (1, -1) if neurons <= SMALL_KNOT_COUNT else (1,):  # -1 mirrors the curve
            t, y, weights, candidates = (array[::sign] for array in samples)
            segmentations = iter_segmentations(sign * t, y, weights, sign * candidates)
            _, inner = next(islice(segmentations, neurons - 2, None))
            guesses.append(np.r_[0, np.sort(sign * inner), 1])
    return guesses


def _compute_knot_distribution(x: Array, y: Array) -> Array:
    """Return the fraction of the knots left of each x, for the optimal density |f″|^(2/5)."""
    gaps = np.diff(x) / (x[-1] - x[0])
    slope_changes = np.abs(np.diff(np.diff(y) / gaps))
    noise = Y_RESOLUTION * np.abs(y).max() / np.minimum(gaps[1:], gaps[:-1])
    density = (np.maximum(slope_changes - noise, 0) / (gaps[1:] + gaps[:-1])) ** (2 / 5)
    cells = gaps * (np.append(density, density[-1:]) + np.append(density[:1], density))
    total = np.append(0, np.cumsum(cells + gaps * (UNIFORM_FRACTION * cells.sum() or 1)))
    return total / total[-1]


@dataclass(frozen=True)
class _Polyline:
    """A fine polyline on [0, 1], against which the squared error is integrated exactly."""

    t: Array
    y: Array
    min_gap: float

    def solve_heights(self, knots: Array) -> tuple[float, Array, Array]:
        """Return the least error for `knots`, its gradient in the interior knots, and the heights.

        The unknowns are the offsets of the knots from the curve. Solving for the heights would
        lose a small error to cancellation. In the basis of hat functions, the normal equations
        are tridiagonal.
        """
        on_curve = np.interp(knots, self.t, self.y)
        gaps = np.diff(knots)
        squared_error, area, ramp_integrals = self._integrate_residual(knots, on_curve)
        load = np.append(
            area - ramp_integrals, 0
        )  # the integral of the residual times each knot's hat
        load[1:] += ramp_integrals
        hat_widths = np.append(gaps, 0)
        hat_widths[1:] += gaps
        offsets = dptsv(hat_widths / 3, gaps / 6, load)[2]
        heights = on_curve + offsets
        ramp_residuals = ramp_integrals - gaps * (offsets[:-1] / 6 + offsets[1:] / 3)
        gradient = -2 * np.diff(np.diff(heights) / gaps) * ramp_residuals[:-1]
        return squared_error - load @ offsets, gradient, heights

    def _integrate_residual(self, knots: Array, on_curve: Array) -> tuple[float, Array, Array]:
        """Return integrals of r, the curve minus its chords between `knots`.

        They are ∫r² in total, and for each segment ∫r and ∫r·u, where u rises from 0 to 1.
        """
        t = np.sort(np.concatenate([self.t[1:-1], knots]), kind="stable")
        first = np.searchsorted(t, knots[:-1])
        residual = np.interp(t, self.t, self.y) - np.interp(t, knots, on_curve)
        step, a, b = np.diff(t), residual[:-1], residual[1:]
        area = step * (a + b) / 2
        offset = t[:-1] - np.repeat(knots[:-1], np.diff(first, append=len(step)))
        moment = np.add.reduceat(offset * area + step * step * (a + 2 * b) / 6, first)
        squared_error = step @ (a * (a + b) + b * b) / 3
        return squared_error, np.add.reduceat(area, first), moment / np.diff(knots)

    def minimize_error(self, start: Array) -> tuple[float, Array]:
        """Return the objective and the knots at a minimum. A softmax keeps the knots ordered."""
        segment_count = len(start) - 1
        free_length = 1 - segment_count * self.min_gap

        def compute_knots(logs: Array) -> tuple[Array, Array]:
            fractions = np.exp(logs - logs.max())
            fractions /= fractions.sum()
            return np.r_[0, np.cumsum(self.min_gap + free_length * fractions[:-1]), 1], fractions

        def evaluate_objective(logs: Array) -> tuple[float, Array]:
            knots, fractions = compute_knots(logs)
            error, gradient, _ = self.solve_heights(knots)
            by_gap = free_length * np.append(np.cumsum(gradient[::-1])[::-1], 0)
            error = abs(error) + ERROR_FLOOR
            return segment_count * np.log(error), segment_count / error * fractions * (
                by_gap - fractions @ by_gap
            )

        logs = np.log(np.diff(start) + self.min_gap)
        limits = {
            "maxfun": MAX_EVALUATIONS_SMALL
            if len(start) <= SMALL_KNOT_COUNT
            else MAX_EVALUATIONS_LARGE,
            **TOLERANCES,
        }
        best = minimize(evaluate_objective, logs, jac=True, method="L-BFGS-B", options=limits)
        return best.fun, compute_knots(best.x)[0]
