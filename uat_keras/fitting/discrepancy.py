"""Model discrepancy (Kennedy and O'Hagan, 2001): real curves are only nearly the ideal shapes.

In precise data, that lack of fit is far above the noise. An exact search would spend terms on it,
or take it for autocorrelated noise that then absorbs the true features too. Here each point gets
a tolerance instead, and the score prefers the fewest terms that keep the curve within it.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from ..arrays import Array
from ..optimization.likelihoods import MAD_TO_STD
from .series import Series

RELATIVE_DISCREPANCY = 0.035  # the standard deviation of the lack of fit, over the signal near it
MAX_TOLERATED_Z = 3.0  # a residual within this many standard deviations costs nothing
EFFECTIVE_POINT_COUNT = 12  # independent residuals, as which a smooth lack of fit counts
MAX_POINT_COUNT = 1000  # a longer series is averaged down
SMOOTHING_WINDOW = 5  # points over which the noise in a residual is averaged
NOISE_WINDOW = 31  # points from which the local noise is estimated


def add_discrepancy(series: Series) -> Series | None:
    """Return `series`, thinned and weighted by its tolerance, or None if it is mostly noise."""
    stride = len(series.t) // MAX_POINT_COUNT + 1
    t, z = series.t[::stride], uniform_filter1d(series.z, stride | 1, mode="nearest")[::stride]
    if len(t) < NOISE_WINDOW:
        return None
    deviations = z[1:-1] - np.interp(t[1:-1], (t[:-2] + t[2:]) / 2, (z[:-2] + z[2:]) / 2)
    noise = MAD_TO_STD * median_filter(np.abs(deviations), NOISE_WINDOW, mode="mirror")
    noise = np.pad(np.maximum(noise, np.median(noise)), 1, mode="edge")
    discrepancy = RELATIVE_DISCREPANCY * _compute_maximal_function(np.abs(z - np.median(z)))
    if discrepancy.max() <= np.median(noise):
        return None
    weights = 1 / (noise**2 / SMOOTHING_WINDOW + discrepancy**2 + series.rss_floor / len(t))
    return replace(
        series,
        t=t,
        z=z,
        root_weights=np.sqrt(weights / weights.mean()),
        unit_std=weights.mean() ** -0.5,
        is_absolute=False,
        has_discrepancy=True,
    )


def _compute_maximal_function(values: Array) -> Array:
    """Return Hardy and Littlewood's maximal function: the largest mean of a centered window.

    The mean is of square roots, so that around a peak it falls as a Lorentzian's tail does.
    """
    roots, sizes = np.sqrt(values), 2 ** np.arange(1, len(values).bit_length()) + 1
    return np.max([roots, *(uniform_filter1d(roots, size) for size in sizes)], axis=0) ** 2


def measure_excess(series: Series, residual: Array) -> float:
    """Return the χ² by which the smoothed weighted `residual` exceeds the tolerance."""
    smoothed = uniform_filter1d(residual, SMOOTHING_WINDOW) / series.unit_std
    excess = np.maximum(np.abs(smoothed) - MAX_TOLERATED_Z, 0)
    return float(excess @ excess) / SMOOTHING_WINDOW


def compute_discrepancy_deviance(series: Series, rss: float, excess: float) -> float:
    """Return the deviance, in which a better fit within the tolerance counts for little."""
    count, rss = len(series.t), max(rss, series.rss_floor)
    return count * math.log1p(excess / count) + EFFECTIVE_POINT_COUNT * math.log(rss)
