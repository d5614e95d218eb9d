"""Summaries of many rows: fewer rows with the same minima, and the peaks of a spectrum."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from ...arrays import Array
from ...optimization.variable_projection import Observations
from ..frequencies import FrequencySearch
from .problem import Problem, Rows

COARSE_ROW_COUNT, FINE_ROW_COUNT = 256, 4096  # for many starts, and for the best few
PEAK_COUNT = 8
BINS_PER_PERIOD = 8  # a bin this short keeps 97% of a sinusoid's amplitude


class Spectrum:
    """The periodogram of values at `x`, which may repeat."""

    def __init__(self, x: Array) -> None:
        self._starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
        self._length = x[-1] - x[0]
        self._t = (x[self._starts] - x[0]) / self._length
        self._search = FrequencySearch(Observations(t=self._t, z=self._t), 0, None)

    def find_peak_frequencies(self, residual: Array) -> Array:
        """Return the frequencies of the highest peaks after a line is removed, highest first."""
        values, t = np.add.reduceat(residual, self._starts), self._t - self._t.mean()
        values -= values.mean() + t * (t @ values) / (t @ t)
        periodogram = self._search.compute_periodogram(values / (np.abs(values).max() or 1))
        cycles: list[float] = []
        for _ in range(PEAK_COUNT):
            cycles.append(periodogram.find_peak_apart([0, *cycles], 1).cycles)
        return np.maximum(cycles, 1) / self._length


def reduce_around(problem: Problem, values: Array, row_count: int) -> Problem:
    """Return `problem` on at most `row_count` bins, for comparisons with `values`."""
    x, y, _ = problem.rows
    if len(x) <= row_count:
        return problem
    residual = y - problem.curve.evaluate(x, values[None])[0]
    return reduce_problem(problem, values, residual, row_count, 0, np.random.default_rng(0))[0]


def reduce_problem(
    problem: Problem,
    values: Array | None,
    residual: Array,
    row_count: int,
    frequency: float,
    generator: np.random.Generator,
) -> tuple[Problem, Array]:
    """Return `problem` on at most `row_count` bins of consecutive rows, and the bins' residuals.

    The residual is averaged and added to the curve at each bin's center. So binning adds no error
    to what `values` already explains, however narrow it is.

    Args:
        values: The best parameters so far, if any.
        residual: y less their curve, or less a constant.
        frequency: Of a sinusoid that must survive, or 0. A strong one gets short bins, with gaps
            between them. A weak one is measured on all the rows, and added to the bins.
    """
    x, y, root_weights = problem.rows
    if len(x) <= row_count:
        return problem, residual
    weights, level = root_weights**2, y[0] - residual[0]
    sinusoid = np.zeros(2)
    if frequency:
        sinusoid = _extract_weak_sinusoid(x, residual, weights, frequency, row_count)
        residual = (
            residual - sinusoid @ _compute_quadratures(x, frequency) if sinusoid.any() else residual
        )
    starts = _choose_bin_starts(y - residual, residual, root_weights, row_count, generator)
    stops = np.append(starts[1:], len(x))
    if frequency and not sinusoid.any():
        ends = x[starts] + 1 / (BINS_PER_PERIOD * frequency)
        stops = np.minimum(stops, np.searchsorted(x, ends, "right"))
    boundaries = np.column_stack([starts, stops]).ravel()

    def sum_bins(column: Array) -> Array:
        return np.add.reduceat(np.append(column, 0), boundaries)[::2]

    totals = sum_bins(weights)
    centers = (sum_bins(weights * x) / totals).clip(x[starts], x[stops - 1])
    means = sum_bins(weights * residual) / totals + sinusoid @ _compute_quadratures(
        centers, frequency
    )
    curve = level if values is None else problem.curve.evaluate(centers, values[None])[0]
    return replace(problem, rows=Rows(centers, curve + means, np.sqrt(totals))), means


def _choose_bin_starts(
    curve: Array, residual: Array, root_weights: Array, count: int, generator: np.random.Generator
) -> Array:
    """Return the first row of each bin: evenly, where `residual` is, and where `curve` is sharp."""
    row_count, bin_size = len(curve), len(curve) // count + 1
    threshold = _compute_threshold(row_count) * np.mean(np.diff(residual * root_weights) ** 2) / 2
    density = np.full(row_count, 1 / row_count)
    for signal in (residual, curve - uniform_filter1d(curve, bin_size | 1, mode="nearest")):
        excess = _compute_excess_power(signal * root_weights, threshold, bin_size)
        density += excess / (excess.sum() or 1)
    cumulative = np.cumsum(density)
    # Random edges keep the bins from aliasing a periodic curve.
    levels = (np.arange(1, count) + generator.random(count - 1)) * cumulative[-1] / count
    return np.unique(np.append(0, np.searchsorted(cumulative[:-1], levels)))


def _compute_excess_power(signal: Array, threshold: float, max_size: int) -> Array:
    """Return each row's part of the power above `threshold`, in blocks of every power of two."""
    power, sums = np.zeros(len(signal)), signal
    for size in 2 ** np.arange(max_size.bit_length()):
        if (excess := np.maximum(sums**2 / size - threshold, 0)).any():
            power[: size * len(sums)] += np.repeat(excess / size, size)
        sums = sums[:-1:2] + sums[1::2]
    return power


def _extract_weak_sinusoid(
    x: Array, residual: Array, weights: Array, frequency: float, row_count: int
) -> Array:
    """Return the coefficients of a sinusoid that `row_count` rows would not show, or else zeros."""
    coefficients = 2 * _compute_quadratures(x, frequency) @ (weights * residual) / weights.sum()
    variance = weights @ residual**2 / weights.sum()
    power = coefficients @ coefficients / 2
    return coefficients * (row_count * power < _compute_threshold(len(x)) * variance)


def _compute_quadratures(x: Array, frequency: float) -> Array:
    angles = math.tau * frequency * x
    return np.array([np.cos(angles), np.sin(angles)])


def _compute_threshold(count: int) -> float:
    """Return a squared z that noise seldom reaches in `count` tests: twice Donoho's 2·ln(n)."""
    return 4 * math.log(count)
