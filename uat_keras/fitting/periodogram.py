"""The periodogram, by FFT on a grid and by non-uniform FFT elsewhere, and its peaks."""

import math
from typing import NamedTuple

import numpy as np
import scipy.fft

from ..arrays import Array

# A long series is oversampled twice. A short one is oversampled more, because a better initial
# frequency saves a step of the optimizer.
LONG_NONUNIFORM_COUNT, LONG_GRID_COUNT, SHORT_OVERSAMPLING = 20_000, 2000, 2.5
NUFFT_TOLERANCE = 2e-3  # the transform only has to rank the peaks
MIN_ALIAS_RATIO = 0.8  # of the highest amplitude, from which a peak may be its alias
MAX_ALIAS_COUNT = 100  # of the lowest in frequency, and of the highest in power, that are refined
NOISE_WINDOW_CYCLES = 16  # around a peak, from which the local noise level is estimated


class SpectralPeak(NamedTuple):
    cycles: float
    power: float  # the RSS reduction from a sinusoid that is orthogonal to the other terms


class NonuniformTransform:
    """The Fourier transform of values at `t`, which span `length`, from `low` to `high` cycles."""

    def __init__(self, t: Array, low: float, high: float, length: float = 1.0) -> None:
        import finufft

        oversampling = SHORT_OVERSAMPLING if len(t) < LONG_NONUNIFORM_COUNT else 2
        self.first_cycles, self.step = low, 1 / (length * oversampling)
        mode_count = 2 * math.ceil((high - low) / self.step / 2) + 4
        turns = (low + mode_count // 2 * self.step) * (t - t[0])  # shifts the band's center to 0
        angles = (-math.tau * (turns - np.rint(turns))).astype(np.float32)
        self._carrier = np.cos(angles) + 1j * np.sin(angles)
        # One thread: an OpenMP pool would hang a process that is forked later.
        self._plan = finufft.Plan(
            1, (mode_count,), eps=NUFFT_TOLERANCE, isign=-1, nthreads=1, upsampfac=1.25
        )
        self._plan.setpts(math.tau * self.step * (t - t[0]))

    def __call__(self, values: Array) -> Array:
        return self._plan.execute(values * self._carrier)


class GridTransform:
    """The FFT, up to `nyquist`, of values at `slots` of a uniform grid, or at all if None."""

    def __init__(self, slots: Array | None, step_count: int, nyquist: float) -> None:
        padding = 1 if step_count > LONG_GRID_COUNT else 2
        self._slots, self._size = (
            slots,
            2 * scipy.fft.next_fast_len(padding * (step_count + 1), True),
        )
        self.first_cycles, self.step = 0.0, 2 * nyquist / self._size

    def __call__(self, values: Array) -> Array:
        values = values if self._slots is None else np.bincount(self._slots, values)
        return scipy.fft.rfft(values.astype(np.float32), self._size)


type Transform = NonuniformTransform | GridTransform


class Periodogram:
    """The periodogram of weighted `values`. Peaks are sought from `low` to `high` cycles."""

    def __init__(
        self, transform: Transform, values: Array, total_weight: float, low: float, high: float
    ) -> None:
        self._transform, self._low, self._high = transform, low, high
        self._power_scale = 2 / total_weight
        self._amplitudes = np.abs(transform(values))
        self._start = min(max(self._get_index(low), 0), len(self._amplitudes) - 1)
        self._stop = max(min(self._get_index(high) + 1, len(self._amplitudes)), self._start + 1)
        self._highest = self._find_maximum(self._amplitudes)

    def get_power(self, cycles: float) -> float:
        index = self._get_index(cycles)
        is_inside = 0 <= index < len(self._amplitudes)
        return self._power_scale * float(self._amplitudes[index]) ** 2 if is_inside else 0.0

    def get_powers(self, cycles: Array) -> Array:
        indices = np.rint((cycles - self._transform.first_cycles) / self._transform.step).astype(
            int
        )
        amplitudes = self._amplitudes.take(indices, mode="clip").astype(float)
        return self._power_scale * amplitudes**2 * (indices < self._stop)

    def find_highest_peak(self) -> SpectralPeak:
        return self._interpolate_peak(self._highest)

    def find_peak_above(self, cycles: float) -> SpectralPeak:
        """Return the highest peak above `cycles` that is not on the flank of one below."""
        start = min(max(self._get_index(cycles), self._start + 1), self._stop - 1)
        amplitudes = self._amplitudes[start - 1 : self._stop]
        rising = amplitudes[1:] * (amplitudes[1:] >= amplitudes[:-1])
        return self._interpolate_peak(start + int(np.argmax(rising)))

    def find_peak_apart(self, excluded: list[float], distance: float) -> SpectralPeak:
        """Return the highest peak that is at least `distance` cycles from each of `excluded`."""
        amplitudes = self._amplitudes.copy()
        for cycles in excluded:
            start, stop = (max(self._get_index(cycles + d), 0) for d in (-distance, distance))
            amplitudes[start:stop] = 0
        return self._interpolate_peak(self._find_maximum(amplitudes))

    def find_alias_candidates(self, pseudo_nyquist: float, count: int) -> list[SpectralPeak]:
        """Return up to `count` peaks near the highest, and the next below `pseudo_nyquist`."""
        amplitudes = self._amplitudes
        threshold = MIN_ALIAS_RATIO * amplitudes[self._highest]
        high = self._start + np.flatnonzero(amplitudes[self._start : self._stop] >= threshold)
        before, after = (amplitudes.take(high + shift, mode="clip") for shift in (-1, 1))
        maxima = high[(amplitudes[high] >= before) & (amplitudes[high] >= after)]
        if len(maxima) > 2 * MAX_ALIAS_COUNT:
            strongest = maxima[np.argsort(amplitudes[maxima])[-MAX_ALIAS_COUNT:]]
            maxima = np.union1d(maxima[:MAX_ALIAS_COUNT], strongest)
        indices = {self._highest, *maxima.tolist()}
        peaks = sorted(map(self._interpolate_peak, indices), key=lambda peak: -peak.power)
        return peaks[:count] + [p for p in peaks[count:] if p.cycles <= pseudo_nyquist][:1]

    def find_prominent_peaks(self, count: int) -> list[SpectralPeak]:
        """Return the `count` peaks that are highest relative to the median amplitude near them."""
        width = round(NOISE_WINDOW_CYCLES / self._transform.step)
        block_count = (self._stop - self._start) // width
        if block_count < 2:
            return []
        blocks = self._amplitudes[self._start :][: block_count * width].reshape(-1, width)
        medians = np.partition(blocks, width // 2, axis=1)[:, width // 2]
        padded = np.pad(medians, 1, mode="edge")
        ratios = blocks.max(axis=1) / (padded[:-2] + 2 * medians + padded[2:] + 1e-300)
        best = np.argsort(-ratios)[:count]
        indices = self._start + best * width + blocks[best].argmax(axis=1)
        return list(map(self._interpolate_peak, indices.tolist()))

    def _get_index(self, cycles: float) -> int:
        return round((cycles - self._transform.first_cycles) / self._transform.step)

    def _find_maximum(self, amplitudes: Array) -> int:
        return self._start + int(amplitudes[self._start : self._stop].argmax())

    def _interpolate_peak(self, index: int) -> SpectralPeak:
        """Return the vertex of the parabola through the amplitudes around `index`."""
        shift, amplitude = 0.0, float(self._amplitudes[index])
        if 0 < index < len(self._amplitudes) - 1:
            before, _, after = self._amplitudes[index - 1 : index + 2].tolist()
            if amplitude >= max(before, after) and 2 * amplitude > before + after:
                shift = (after - before) / (4 * amplitude - 2 * before - 2 * after)
                amplitude += shift * (after - before) / 4
        cycles = self._transform.first_cycles + (index + shift) * self._transform.step
        return SpectralPeak(
            min(max(cycles, self._low), self._high), self._power_scale * amplitude**2
        )
