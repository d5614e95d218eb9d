"""Penalties for curves that fit the points but are implausible between or beyond them.

A penalty of point_count·ln(k) requires a model to divide the RSS by k, however long the series.
"""

import math

import numpy as np

from .residuals import ResidualAnalysis

PROHIBITIVE_PENALTY = 1e6
# In units of the range of z:
MAX_OVERSHOOT = 0.35  # by which a curve may leave that range, in a gap or just past the end
MAX_TERM_RANGE = 4.0  # a larger term is canceled by the others
MAX_TERM_RANGE_STRICT = 12.0  # and a still larger one only imitates another shape
SMALL_SHAPE_FRACTION = 0.1  # a smaller shape may be another's lack of fit

VARIANCE_TOLERANCE = 5.0  # over √points: the chance excess of a quarter's variance over the whole's
MAX_SQUARED_Z = 9.0  # a larger squared residual is an unfitted feature, not a higher variance


def compute_overshoot_penalty(analysis: ResidualAnalysis) -> float:
    """Return the penalty of a curve that leaves the range of the data, or whose terms cancel."""
    series, problem, solution = analysis.series, analysis.problem, analysis.solution
    low, high = series.z.min(), series.z.max()
    curves = np.array([solution.evaluate_curve(problem.probes, [c]) for c in analysis.components])
    total, z_range = curves.sum(axis=0), high - low or 1.0
    overshoot = max(total.max() - high, low - total.min()) / z_range
    term_range = np.ptp(curves[:, :-1], axis=1).max() / z_range  # the last probe is past the end
    if not math.isfinite(overshoot + term_range):
        return PROHIBITIVE_PENALTY
    mild = 2 * _log_excess(overshoot, MAX_OVERSHOOT) + _log_excess(term_range, MAX_TERM_RANGE)
    severe = _log_excess(term_range, MAX_TERM_RANGE_STRICT) * problem.options.constant
    return problem.parameter_penalty * mild + 2 * series.point_count * severe


def _log_excess(value: float, limit: float) -> float:
    return math.log(max(value / limit, 1))


def compute_low_support_penalty(analysis: ResidualAnalysis) -> float:
    """Return the penalty of shapes that may fit only noise, or only another term's lack of fit.

    It suits only a complete model: in an incomplete one, the missing terms look like both.
    """
    if not analysis.curved_trends:
        return 0.0
    problem, series, components = analysis.problem, analysis.series, analysis.components
    penalty = sum(shape.compute_penalty(problem, components) for shape in analysis.curved_trends)
    penalty *= compute_heteroscedasticity_factor(analysis)
    for shape in analysis.curved_trends:
        if shape.IS_LOCALIZED:
            curve = analysis.evaluate_binned(shape)
            height = max(np.ptp(curve), math.sqrt(series.min_variance))
            excess = _log_excess(SMALL_SHAPE_FRACTION * np.ptp(series.z), height)
            penalty += problem.parameter_penalty * excess
            # Beside a pattern, a small shape must be most of the residual.
            if analysis.is_autocorrelated and curve.std() < SMALL_SHAPE_FRACTION * series.z.std():
                penalty += series.point_count * math.log(1 / SMALL_SHAPE_FRACTION)
    return penalty


def compute_heteroscedasticity_factor(analysis: ResidualAnalysis) -> float:
    """Return the fraction by which penalties rise because one quarter has a higher variance."""
    squares = np.minimum(analysis.whitened_residual**2 / analysis.variance, MAX_SQUARED_Z)
    highest = max(quarter.mean() for quarter in np.array_split(squares, min(4, len(squares))))
    return 2 * max(highest - 1 - VARIANCE_TOLERANCE / math.sqrt(analysis.series.point_count), 0)
