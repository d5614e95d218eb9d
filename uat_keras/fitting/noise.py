"""The noise of each candidate in the search: its autocorrelation and its provisional outliers.

The weights are fixed during a search. `reweighting` decides the outliers of the final model.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..arrays import Array
from ..optimization import robust
from ..optimization.autocorrelation import select_correlation
from ..optimization.correlation import INDEPENDENT, Correlation
from ..optimization.robust import NO_ROWS
from .series import Series

SUSPECT_FRACTION = 0.6  # of the threshold: points beyond it are left out of the noise estimate
# The variance may change along the series, so an outlier must also exceed the largest residual
# near it by this factor.
LOCAL_FACTOR = 2.5


class SearchNoiseOptions(NamedTuple):
    """What the noise around a curve with `parameter_count` parameters may have."""

    parameter_count: int
    allow_outliers: bool
    allow_autocorrelation: bool


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    """The most likely noise model for a residual.

    Attributes:
        residual: The weighted residual, with each outlier imputed by its expected value.
        whitened: `residual` after `likelihood.whiten`.
        rss: Of `whitened`.
        deviance: With the penalties of the likelihood and of the outliers.
        autocorrelation_gain: By how much `deviance` is below that of independent noise.
    """

    residual: Array
    whitened: Array
    correlation: Correlation
    rss: float
    deviance: float
    autocorrelation_gain: float = 0.0
    outlier_rows: Array = field(default_factory=lambda: NO_ROWS)


def estimate_noise(series: Series, residual: Array, options: SearchNoiseOptions) -> NoiseEstimate:
    """Return the most likely noise model for the weighted `residual`.

    Outliers follow the mean-shift model: each is a parameter, with the penalty of a Bonferroni
    test on the studentized residuals.
    """
    estimate = _estimate_correlation(series, residual, options)
    count, degrees_of_freedom = len(residual), len(residual) - options.parameter_count
    can_test = (
        degrees_of_freedom > robust.MIN_DEGREES_OF_FREEDOM and estimate.rss > series.rss_floor
    )
    if not (options.allow_outliers and can_test):
        return estimate
    critical_t = robust.compute_critical_t(degrees_of_freedom - 1, count)
    rows, expected = _find_outliers(series, estimate, options, critical_t)
    if not 0 < len(rows) <= robust.MAX_OUTLIER_FRACTION * count:
        return estimate
    imputed = _estimate_correlation(series, _impute_rows(residual, rows, expected), options)
    penalty = len(rows) * count * math.log1p(critical_t**2 / (degrees_of_freedom - 1))
    imputed = replace(imputed, deviance=imputed.deviance + penalty, outlier_rows=rows)
    return imputed if imputed.deviance < estimate.deviance else estimate


def has_pattern(residual: Array) -> bool:
    """Return whether a smooth part, and not the noise, makes up most of `residual`."""
    return bool(residual[1:] @ residual[:-1] > residual @ residual / 2)


def compute_deviance(series: Series, rss: float, correlation: Correlation) -> float:
    """Return the deviance of a whitened `rss`, with the pure error of any replicates."""
    rss, count, excess = rss + series.replicate_rss, series.point_count, 0.0
    if series.is_absolute and rss < (expected := count * series.unit_std**2):
        rss, excess = expected, rss / series.unit_std**2 - count  # χ², since the scale is known
    return correlation.compute_deviance(rss, count, series.rss_floor) + excess


def _estimate_correlation(
    series: Series, residual: Array, options: SearchNoiseOptions
) -> NoiseEstimate:
    """Return the likelier of independent and autocorrelated noise, without outliers."""

    def evaluate_correlation(correlation: Correlation) -> NoiseEstimate:
        whitened = correlation.whiten(residual)
        rss = float(whitened @ whitened)
        deviance = compute_deviance(series, rss, correlation)
        return NoiseEstimate(residual, whitened, correlation, rss, deviance)

    independent = evaluate_correlation(INDEPENDENT)
    if options.allow_autocorrelation and series.can_test_autocorrelation(independent.rss):
        correlated = evaluate_correlation(select_correlation(residual))
        if (gain := independent.deviance - correlated.deviance) > 0:
            return replace(correlated, autocorrelation_gain=gain)
    return independent


def _find_outliers(
    series: Series, estimate: NoiseEstimate, options: SearchNoiseOptions, critical_t: float
) -> tuple[Array, Array]:
    """Return the rows over `critical_t` standard deviations from their expected value, and that."""
    residual, count = estimate.residual, len(estimate.residual)
    min_std = math.sqrt(series.min_variance)
    if not robust.has_long_tails(estimate.whitened, min_std):
        return NO_ROWS, NO_ROWS

    # As in a Hampel filter, suspects are replaced by the running median to estimate the noise.
    threshold = critical_t * max(robust.estimate_robust_std(estimate.whitened), min_std)
    medians = residual - robust.subtract_running_median(residual)
    suspects = np.flatnonzero(np.abs(residual - medians) > SUSPECT_FRACTION * threshold)
    clean = _estimate_correlation(
        series, _impute_rows(residual, suspects, medians[suspects]), options
    )
    expected = medians[suspects] * clean.correlation.is_autocorrelated
    degrees_of_freedom = max(count - options.parameter_count - len(suspects), 1)
    std = math.sqrt(max(clean.rss / degrees_of_freedom, series.min_variance))
    local_maxima = maximum_filter1d(np.abs(clean.whitened), 2 * robust.MEDIAN_WINDOW - 1)[suspects]
    thresholds = np.maximum(critical_t * std, LOCAL_FACTOR * local_maxima)
    is_outlier = np.abs(residual[suspects] - expected) > thresholds
    return suspects[is_outlier], expected[is_outlier]


def _impute_rows(values: Array, rows: Array, replacements: Array) -> Array:
    values = values.copy()
    values[rows] = replacements
    return values
