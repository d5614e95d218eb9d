"""Drift: autocorrelated noise that is slow and large enough to be reported as a term."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..expressions.terms import Drift
from ..optimization.autocorrelation import Autocorrelation
from ..optimization.variable_projection import Solution, optimize_bases
from .components.polynomial import PolynomialTrend
from .components.wave.component import Wave
from .scoring import ScoredModel
from .series import Series

MIN_CORRELATION_FRACTION = 1 / 20  # of the series: noise with a shorter memory is no drift
MIN_STD_FRACTION = 0.05  # of the standard deviation of y: a smaller drift does not show
MAX_KNOT_COUNT, MIN_POINTS_PER_KNOT = 24, 6
FORECAST_KNOTS = np.array([0.02, 0.05, 0.1, 0.2, 0.4])  # distances in t past the end
AIC_PENALTY = 2.0  # of one parameter; AIC suits a forecast
MAX_DAMPING_LENGTH = 0.1  # in t, over which the slope decays past the end, as in a damped trend


def has_visible_drift(model: ScoredModel) -> bool:
    correlation, series = model.noise.correlation, model.analysis.series
    if correlation.correlation_length < MIN_CORRELATION_FRACTION * len(series.t):
        return False
    assert isinstance(correlation, Autocorrelation)
    drift = series.remove_weights(correlation.smooth_residual(model.noise.residual))
    return bool(drift.std() > MIN_STD_FRACTION * series.z.std())


def solve_with_drift(model: ScoredModel) -> Solution[Series, Any]:
    """Return the final solution under the model's autocorrelation, with a slope if one is likely.

    Under a drift a slope is seldom significant, yet a likely one improves the forecast. A wave
    that grows implies a level that grows.
    """
    analysis = model.analysis
    solution, _ = optimize_bases(analysis.series, analysis.components)
    trend = PolynomialTrend.find_in(analysis)
    if trend.degree:
        return solution
    components = analysis.replace_component(trend, replace(trend, degree=1))
    sloped, _ = optimize_bases(analysis.series, components)
    is_likely = sloped.rss < solution.rss - AIC_PENALTY * analysis.variance
    has_growing_wave = any(isinstance(c, Wave) and (c.damping or 0) < 0 for c in components)
    return sloped if is_likely or has_growing_wave else solution


def create_drift_term(model: ScoredModel, residual: Array) -> tuple[Drift, float]:
    """Return the smoothed weighted `residual` as a term in the user's units, and its first y."""
    correlation, series = model.noise.correlation, model.analysis.series
    assert isinstance(correlation, Autocorrelation)
    t, weighted = series.t, correlation.smooth_residual(residual)
    values = series.remove_weights(weighted)
    knot_count = min(MAX_KNOT_COUNT, len(t) // MIN_POINTS_PER_KNOT)
    starts = np.arange(knot_count) * len(t) // knot_count
    sizes = np.diff(starts, append=len(t))
    knots, heights = (np.r_[v[0], np.add.reduceat(v, starts) / sizes, v[-1]] for v in (t, values))
    if correlation.is_smooth:
        slope = series.remove_weights(np.gradient(weighted))[-1] * len(t)
        length = min(MAX_DAMPING_LENGTH, correlation.correlation_length / 2 / len(t))
        knots = np.append(knots, t[-1] + FORECAST_KNOTS)
        heights = np.append(
            heights, values[-1] - slope * length * np.expm1(-FORECAST_KNOTS / length)
        )
    x, y = series.x_origin + series.x_span * knots, series.y_scale * heights
    return Drift(tuple(x.tolist()), tuple((y - y[0]).tolist())), float(y[0])
