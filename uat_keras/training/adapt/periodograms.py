"""Initial frequencies for plane waves: the peaks of three types of periodogram.

Along one input, the search is that of `fit`, up to the highest frequency that the sampling allows.
An oblique wave has no peak along any single input, so pairs and triples of inputs are searched on
a frequency grid, and more inputs at random frequencies.
"""

import math
from itertools import combinations

import numpy as np

from ...arrays import Array
from ...fitting.frequencies import MAX_TRANSFORM_CYCLES, FrequencySearch
from ...optimization.variable_projection import Observations

MIN_CYCLES = 0.25  # over the range of the data; refinement may lower a frequency further
MIN_DISTINCT_VALUES = 4  # an input with fewer does not determine a sinusoid
OVERSAMPLING = 2  # grid points per cycle, so that no peak falls between them
GRID_POINTS = {2: 2**16, 3: 2**17}  # divided among all pairs, and among all triples
MIN_GRID_CYCLES = 3  # a grid with a lower maximum frequency is no better than random frequencies
NUFFT_TOLERANCE = 1e-2  # the transform only has to locate the highest peak
RANDOM_FREQUENCY_COUNT, RANDOM_ROW_COUNT = 4096, 1024  # their sines and cosines take 32 MB
MAX_RANDOM_CYCLES = 2.5  # higher frequencies have too many directions for random search
CANDIDATE_COUNT = 3  # the highest peaks, which are then fitted by least squares


class Periodograms:
    """The periodograms along the `max_axes` inputs on which `residual` has the highest peaks.

    Attributes:
        axes: The indices of those inputs.
        frequency_count: The approximate number of independent frequencies searched.
    """

    def __init__(self, x: Array, residual: Array, max_axes: int, rng: np.random.Generator) -> None:
        self.x = x
        axes = [a for a in range(x.shape[1]) if len(np.unique(x[:, a])) >= MIN_DISTINCT_VALUES]
        searches = [_AxisSearch(x, axis) for axis in axes]
        if len(searches) > max_axes:
            searches.sort(
                key=lambda s: -self._compute_magnitude(s.find_peaks(residual)[0], residual)
            )
            del searches[max_axes:]
        self.axes = np.array(sorted(search.axis for search in searches), int)
        self.searches: list[_AxisSearch | _GridSearch | _RandomSearch] = [*searches]
        for dimension, point_count in GRID_POINTS.items():
            groups = list(combinations(self.axes, dimension))
            max_cycles = (point_count / max(len(groups), 1)) ** (1 / dimension) / 2 / OVERSAMPLING
            if max_cycles >= MIN_GRID_CYCLES:
                self.searches += [_GridSearch(x, list(group), max_cycles) for group in groups]
        if len(self.axes) > 2:
            self.searches.append(_RandomSearch(x, self.axes, rng))
        self.frequency_count = sum(search.frequency_count for search in self.searches)

    def find_peaks(self, residual: Array) -> list[Array]:
        """Return up to `CANDIDATE_COUNT` angular frequencies, the strongest in `residual` first."""
        peaks = [peak for search in self.searches for peak in search.find_peaks(residual)]
        peaks.sort(key=lambda peak: -self._compute_magnitude(peak, residual))
        return peaks[:CANDIDATE_COUNT]

    def _compute_magnitude(self, frequency: Array, residual: Array) -> float:
        angle = np.remainder(self.x @ frequency, math.tau).astype(np.float32)
        return math.hypot(np.cos(angle) @ residual, np.sin(angle) @ residual)


class _AxisSearch:
    """The frequency search of `fit`, along one input."""

    def __init__(self, x: Array, axis: int) -> None:
        values, self.indices = np.unique(x[:, axis], return_inverse=True)
        self.axis, self.counts = axis, np.bincount(self.indices)
        span = values[-1] - values[0]
        self.unit_frequency = np.eye(1, x.shape[1], axis)[0] * math.tau / span
        weights = np.sqrt(self.counts / self.counts.mean()) if np.ptp(self.counts) else None
        series = Observations(t=(values - values[0]) / span, z=0 * values, root_weights=weights)
        max_cycles = None if x.shape[1] == 1 else len(values) / 2
        self.frequencies = FrequencySearch(series, MIN_CYCLES, max_cycles)
        self.frequency_count = min(self.frequencies.max_cycles, MAX_TRANSFORM_CYCLES)

    def find_peaks(self, residual: Array) -> list[Array]:
        """Return the highest peak, and the peaks most prominent above the local noise level."""
        frequencies, nyquist = self.frequencies, self.frequencies.pseudo_nyquist
        means = np.bincount(self.indices, residual) / self.counts
        spectrum = frequencies.compute_periodogram(frequencies.data.apply_weights(means))
        # On a nearly regular grid, aliases are almost as high as the peak: prefer the lowest one.
        highest = [cycles for cycles, _ in spectrum.find_alias_candidates(nyquist, CANDIDATE_COUNT)]
        peak = next((cycles for cycles in highest if cycles <= nyquist), highest[0])
        prominent = [cycles for cycles, _ in spectrum.find_prominent_peaks(2) if cycles <= nyquist]
        return [cycles * self.unit_frequency for cycles in dict.fromkeys([peak, *prominent])]


class _GridSearch:
    """A non-uniform FFT over two or three inputs, up to `max_cycles` or the Nyquist frequency."""

    def __init__(self, x: Array, axes: list[int], max_cycles: float) -> None:
        import finufft

        columns = x[:, axes].T
        limits = [min(max_cycles, (len(np.unique(values)) - 1) / 2) for values in columns]
        self.shape = tuple(2 * int(OVERSAMPLING * limit) + 1 for limit in limits)
        steps = math.tau / OVERSAMPLING / np.ptp(columns, axis=1, keepdims=True)
        self.steps = np.eye(x.shape[1])[axes] * steps
        self.plan = finufft.Plan(1, self.shape, eps=NUFFT_TOLERANCE, nthreads=1, upsampfac=1.25)
        phases = (columns - columns.min(axis=1, keepdims=True)) * steps
        self.plan.setpts(*np.ascontiguousarray(phases))
        self.frequency_count = math.prod(self.shape)

    def find_peaks(self, residual: Array) -> list[Array]:
        magnitudes = np.abs(self.plan.execute(residual.astype(complex)))
        index = np.unravel_index(magnitudes.argmax(), self.shape)
        return [(index - np.floor_divide(self.shape, 2)) @ self.steps]


class _RandomSearch:
    """Low frequencies in random directions, evaluated on a sample of the rows."""

    def __init__(self, x: Array, axes: Array, rng: np.random.Generator) -> None:
        self.frequency_count = count = RANDOM_FREQUENCY_COUNT
        self.rows = rng.permutation(len(x))[:RANDOM_ROW_COUNT]
        directions = rng.normal(size=(count, len(axes)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        cycles = MAX_RANDOM_CYCLES * np.sqrt(rng.random((count, 1))) * directions
        self.frequencies = np.zeros((count, x.shape[1]))
        self.frequencies[:, axes] = math.tau * cycles / np.ptp(x[:, axes], axis=0)
        angles = (self.frequencies @ (x[self.rows] - x.mean(axis=0)).T).astype(np.float32)
        self.cosines, self.sines = np.cos(angles), np.sin(angles)

    def find_peaks(self, residual: Array) -> list[Array]:
        sample = residual[self.rows].astype(np.float32)
        return [self.frequencies[np.hypot(self.cosines @ sample, self.sines @ sample).argmax()]]
