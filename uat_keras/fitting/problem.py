"""`Problem`: a series and the options, with everything that depends on those alone."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.fft import dct

from ..arrays import Array
from .frequencies import FrequencySearch
from .options import FitOptions
from .series import Series

BIN_COUNT = 192  # enough to initialize a narrow peak, and few enough to try thousands of shapes
# A parameter's penalty is that of BIC plus the offset, and at most that of BIC times the factor.
BIC_OFFSET, MAX_BIC_FACTOR = 3.0, 1.6
MIN_SELECTED_CYCLES, MIN_REQUESTED_CYCLES = 0.25, 0.02  # of a sinusoid, by who set their number
PROBE_COUNT, PROBED_GAP_COUNT, GAP_FRACTIONS = 16, 4, (0.2, 0.5, 0.8)
EXTRAPOLATION_PROBE = 1.2  # a t past the end


class Bins(NamedTuple):
    """A partition of the series into at most `BIN_COUNT` runs of consecutive points."""

    starts: Array  # the first row of each
    t: Array  # the weighted mean of each
    root_weights: Array


class Problem:
    """One search problem.

    Args:
        max_cycles: The highest frequency to search. By default, what the sampling allows.

    Attributes:
        parameter_penalty: The penalty of one parameter. In 200 points of pure noise, a parameter
            lowers the deviance by this much about once in 300 times.
    """

    def __init__(
        self, series: Series, options: FitOptions, max_cycles: float | None = None
    ) -> None:
        self.series, self.options, self._max_cycles = series, options, max_cycles
        bic_penalty = math.log(series.point_count)
        self.parameter_penalty = min(bic_penalty + BIC_OFFSET, MAX_BIC_FACTOR * bic_penalty)
        self._dictionaries: dict[Any, Any] = {}

    @cached_property
    def frequencies(self) -> FrequencySearch:
        if self.options.period_range:
            high, low = (self.series.x_span / period for period in self.options.period_range)
            # Slightly inside the range, so that the periods stay inside it after rounding.
            return FrequencySearch(self.series, low * (1 + 1e-15), high * (1 - 1e-15))
        low = MIN_REQUESTED_CYCLES if self.options.is_sinusoid_count_fixed else MIN_SELECTED_CYCLES
        return FrequencySearch(self.series, low, self._max_cycles)

    @cached_property
    def bins(self) -> Bins:
        t, bin_count = self.series.t, min(len(self.series.t), BIN_COUNT)
        starts = np.arange(bin_count) * len(t) // bin_count
        weights = self.series.apply_weights(np.ones(len(t))) ** 2
        totals = np.add.reduceat(weights, starts)
        return Bins(starts, np.add.reduceat(weights * t, starts) / totals, np.sqrt(totals))

    @cached_property
    def probes(self) -> Array:
        """The t at which a curve is checked for overshoot: in the widest gaps, and past the end."""
        t, gaps = self.series.t, np.diff(self.series.t)
        widest = np.argpartition(gaps, -min(len(gaps), PROBED_GAP_COUNT))[-PROBED_GAP_COUNT:]
        in_gaps = (t[widest] + np.outer(GAP_FRACTIONS, gaps[widest])).ravel()
        return np.concatenate(
            [in_gaps, t[:: len(t) // PROBE_COUNT + 1], [1.0, EXTRAPOLATION_PROBE]]
        )

    def transform_binned(self, rows: Array) -> Array:
        """Return the DCT of weighted values at `bins.t`. There, stationary noise is independent."""
        return dct(rows * self.bins.root_weights, norm="ortho", overwrite_x=True)

    def get_dictionary[G](
        self, key: Any, build: Callable[[Array], tuple[G, Array]]
    ) -> tuple[G, Array]:
        """Return a dictionary for matching pursuit, which is built once for each `key`.

        Args:
            build: Maps `bins.t` to some initial guesses, and a row of values for each.

        Returns:
            The guesses, and their rows after `transform_binned`.
        """
        if key not in self._dictionaries:
            guesses, rows = build(self.bins.t)
            self._dictionaries[key] = guesses, self.transform_binned(rows)
        return self._dictionaries[key]
