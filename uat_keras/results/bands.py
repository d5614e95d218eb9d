"""The prediction and confidence bands of a fit."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..arrays import Array
from .base import CHUNK_SIZE
from .statistics import HORIZONS

type Fit = Any  # `fit.Fit`, which imports this module


def compute_band(
    fit: Fit, x: Array, level: float, noise: bool, sigma_ratio: Array | None = None
) -> tuple[Array, Array]:
    """Return `Fit.band` at a flat `x` on the scale of `fit.data.x`.

    Args:
        sigma_ratio: The sigma of each new measurement, over the median sigma of the fit.
    """
    statistics, likelihood, (low, high) = fit.statistics, fit.noise_model, fit.interval
    center = fit._evaluate_curve(x)
    degrees = math.inf if statistics.is_scale_known else statistics.degrees_of_freedom
    tail_degrees = min(degrees, likelihood.tail_degrees)
    quantile, tail_quantile = stdtrit([degrees, tail_degrees], (1 + level) / 2)
    horizons = np.maximum(low - x, x - high).clip(0) / (high - low)
    variance = np.interp(horizons, HORIZONS, statistics.noise) ** 2
    if not noise:  # only the growth of a drift belongs to the curve
        variance = (variance - statistics.noise[0] ** 2).clip(0) * fit.has_drift
    variance *= (likelihood.compute_unit_std(center, sigma_ratio) * tail_quantile / quantile) ** 2
    for start in range(0, len(x), CHUNK_SIZE):
        chunk = x[start : start + CHUNK_SIZE]
        deviations = statistics.compute_curve_deviations(fit.terms, chunk)
        if fit.has_drift:  # within the data, the drift absorbs any error in the level
            deviations -= statistics.compute_curve_deviations(fit.terms, chunk.clip(low, high))
        variance[start : start + CHUNK_SIZE] += np.vecdot(deviations, deviations)
    half_width = quantile * np.sqrt(variance)
    floor = 0 if noise and likelihood.is_counting else -np.inf
    return np.maximum(center - half_width, floor), np.maximum(center + half_width, floor)
