"""`FrequencySearch`: the range of frequencies that a series can identify, and its periodograms."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..optimization.variable_projection import Observations
from . import sampling
from .periodogram import (
    NOISE_WINDOW_CYCLES,
    GridTransform,
    NonuniformTransform,
    Periodogram,
    SpectralPeak,
    Transform,
)

# For irregular t, in cycles per point:
MIN_SEARCH_RATE = 20  # the search reaches at least this frequency
PSEUDO_NYQUIST_RATE = 0.55  # lower frequencies need no more evidence than on a grid
SHORT_GAP_QUANTILE = 0.1  # the search also reaches the Nyquist frequency of this quantile of gaps
MAX_PHASE_CYCLES = 1e9  # beyond this, a float64 loses the phase
SHORT_POINT_COUNT = 8192
MAX_TRANSFORM_CYCLES = 150_000  # in one transform of a short series; more are sought on a segment
MAX_SLOTS_PER_POINT = 16  # a sparser grid is faster to treat as irregular
SEGMENT_COUNT, MIN_SEGMENT_POINTS = 256, 16  # segments that are compared, and the best one's size
MIN_SEGMENT_SNR = 28.0  # power over variance, which noise seldom reaches on a segment
WEIGHT_CAP_QUANTILE = 0.9  # root weights are capped at twice this quantile


class FrequencySearch:
    """The frequencies from `min_cycles` to `max_cycles`, by default as high as `data.t` allows.

    Attributes:
        is_uniform: Whether t is a complete uniform grid.
        nyquist: Half the sampling rate if t is regular or nearly so, otherwise None.
        pseudo_nyquist: `nyquist`, or its analog for irregular t. A higher frequency is one of many
            more candidates, and needs more evidence.
    """

    def __init__(self, data: Observations, min_cycles: float, max_cycles: float | None) -> None:
        t, gaps = data.t, np.diff(data.t)
        self.data, self.min_cycles = data, min_cycles
        self.is_uniform = sampling.is_uniform(gaps)
        grid_step = 1 / len(gaps) if self.is_uniform else sampling.detect_grid_step(t, gaps)
        step = grid_step or sampling.detect_jittered_step(gaps)
        self.nyquist = 0.5 / step if step else None
        self.pseudo_nyquist = self.nyquist or PSEUDO_NYQUIST_RATE * len(t)
        if max_cycles is None and self.nyquist is None:
            short_gap = np.quantile(gaps, SHORT_GAP_QUANTILE, method="lower")
            max_cycles = min(max(MIN_SEARCH_RATE * len(t), 0.5 / short_gap), MAX_PHASE_CYCLES)
        self.max_cycles: float = max_cycles or self.pseudo_nyquist
        if self.nyquist and min_cycles < self.nyquist:
            self.max_cycles = min(self.max_cycles, self.nyquist)
        self._transform, self._max_transform_cycles = self._create_transform(grid_step)

    def _create_transform(self, grid_step: float | None) -> tuple[Transform, float]:
        """Return the transform of the whole series, and the highest frequency that it covers."""
        t = self.data.t
        max_slots = max(2 * MAX_TRANSFORM_CYCLES, MAX_SLOTS_PER_POINT * len(t))
        if grid_step and self.max_cycles <= self.pseudo_nyquist and 1 / grid_step < max_slots:
            slots = None if self.is_uniform else np.rint(t / grid_step).astype(int)
            return GridTransform(slots, round(1 / grid_step), self.pseudo_nyquist), self.max_cycles
        width = (
            MAX_TRANSFORM_CYCLES if len(t) <= SHORT_POINT_COUNT else PSEUDO_NYQUIST_RATE * len(t)
        )
        low = max(0, math.floor(self.min_cycles) - NOISE_WINDOW_CYCLES)
        high = min(self.max_cycles, self.min_cycles + width)
        return NonuniformTransform(t, low, high), high

    @cached_property
    def cluster_offsets(self) -> Array | None:
        """Each t minus the mean of its cluster, or None if t is not clustered."""
        return None if self.is_uniform else sampling.compute_cluster_offsets(self.data.t)

    def compute_periodogram(self, residual: Array) -> Periodogram:
        """Return the periodogram of a weighted residual at every point."""
        limits = self.min_cycles, self._max_transform_cycles
        return self._transform_rows(self._transform, residual, slice(None), *limits)

    def find_high_frequency_peak(self, residual: Array) -> SpectralPeak | None:
        """Return a significant peak above the range of `compute_periodogram`, if there is one.

        It is detected on the densest segment of t, and then located on the whole series.
        """
        if self._max_transform_cycles >= self.max_cycles or self._densest_segment is None:
            return None
        rows, transform, length = self._densest_segment
        periodogram = self._transform_rows(
            transform, residual, rows, self.min_cycles, self.max_cycles
        )
        cycles, power = periodogram.find_highest_peak()
        is_significant = power >= MIN_SEGMENT_SNR * np.mean(residual[rows] ** 2)
        if cycles < self._max_transform_cycles - 1 / length or not is_significant:
            return None
        if 1 / length > MAX_TRANSFORM_CYCLES:
            return SpectralPeak(cycles, power * len(residual) / len(residual[rows]))
        low = max(self.min_cycles, cycles - 0.5 / length)
        high = min(self.max_cycles, cycles + 0.5 / length)
        zoom = NonuniformTransform(self.data.t, low, high)
        return self._transform_rows(zoom, residual, slice(None), low, high).find_highest_peak()

    def _transform_rows(
        self, transform: Transform, residual: Array, rows: slice, low: float, high: float
    ) -> Periodogram:
        if self._capped_weights is None:
            return Periodogram(transform, residual[rows], len(residual[rows]), low, high)
        weights = self._capped_weights[rows]
        values = self.data.remove_weights(residual)[rows] * weights
        return Periodogram(transform, values, weights.sum(), low, high)

    @cached_property
    def _capped_weights(self) -> Array | None:
        """The weights with the largest capped, since one very precise point flattens every peak."""
        roots = self.data.root_weights
        if roots is None:
            return None
        return np.minimum(roots, 2 * np.quantile(roots, WEIGHT_CAP_QUANTILE)) ** 2

    @cached_property
    def _densest_segment(self) -> tuple[slice, Transform, float] | None:
        """The rows, transform and length of the densest segment that one transform can search."""
        t = self.data.t
        max_length = MAX_TRANSFORM_CYCLES / 2 / (self.max_cycles - self.min_cycles)
        starts = np.arange(0, len(t), len(t) // SEGMENT_COUNT + 1)
        stops = np.searchsorted(t, t[starts] + max_length)
        best = np.argmax(stops - starts)
        rows = slice(int(starts[best]), int(stops[best]))
        if len(t[rows]) < MIN_SEGMENT_POINTS:
            return None
        length = t[rows][-1] - t[rows][0]
        return rows, NonuniformTransform(t[rows], self.min_cycles, self.max_cycles, length), length
