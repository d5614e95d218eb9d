"""From an `Estimate` to a `Fit`, whose errors, bands and warnings follow from the likelihood."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from ..arrays import Array
from ..optimization.correlation import INDEPENDENT
from ..optimization.likelihoods import estimate_scale
from ..optimization.regression import Regression
from ..optimization.threads import single_threaded_blas
from ..results.fit import Fit
from ..results.measurements import Measurements
from ..results.statistics import HORIZONS, FitStatistics
from .estimation import Estimate
from .model import Model
from .quantization import estimate_resolution, estimate_rounding_error

SIGNIFICANCE_LEVEL = 0.01  # of the χ² test of the error bars, and of the F-test against a constant
MAX_PERSISTENCE_POINTS = 2**13  # a longer series leaves little uncertainty about its noise
# A lag-one autocorrelation shows as a pattern above this many standard errors, and above ½.
MIN_PATTERN_Z = 4.0
MAX_LEVERAGE = 0.999  # with more, the other points hardly constrain the curve at that one


def build_fit(data: Measurements, estimate: Estimate[Any]) -> Fit:
    terms, offset = estimate.model.to_terms()
    data.x.flags.writeable = data.y.flags.writeable = False
    return Fit(
        tuple(terms),
        offset,
        (float(data.x[0]), float(data.x[-1])),
        data=data,
        outlier_rows=estimate.noise.outlier_rows,
        noise_model=estimate.noise.likelihood,
        compute_statistics=partial(compute_statistics, estimate=estimate),
    )


def compute_statistics(fit: Fit, estimate: Estimate[Any]) -> FitStatistics:
    """Return the statistics of `fit`, which was built from `estimate`."""
    model, likelihood, data = estimate.model, fit.noise_model, fit.data
    degrees_of_freedom = len(fit.inliers.x) - model.parameter_count
    with single_threaded_blas:
        regression, tail_factor = linearize_model(fit, model)
        rss = float(regression.residual @ regression.residual)
        variance = rss / degrees_of_freedom if degrees_of_freedom > 0 else math.nan
        is_scale_known = likelihood.is_absolute and not (
            degrees_of_freedom > 0 and chdtrc(degrees_of_freedom, rss) < SIGNIFICANCE_LEVEL
        )
        rss_of_rounding = len(data.x) * estimate_rounding_error(fit.inliers) ** 2
        is_exact = np.sum((fit.inliers.y - fit.inlier_predictions) ** 2) <= rss_of_rounding
        is_independent = bool(
            is_exact or not estimate.options.has_correlated_errors or not model.parameter_count
        )
        solved = model.drift or regression
        if is_scale_known and (is_independent or not solved.noise_correlation.is_autocorrelated):
            factor = solved.unit_factor
        elif degrees_of_freedom > 0:
            unit_std = np.max(likelihood.compute_unit_std(model.predictions, fit.data.sigma))
            min_std = model.min_relative_std * (np.ptp(fit.inliers.y) or 1) / 2
            if likelihood.name == "student_t":  # equal rounded values would make its scale vanish
                min_std = max(min_std, estimate_resolution(fit.inliers.y) / 2)
            factor = solved.estimate_covariance_factor(
                len(solved.residual) - model.parameter_count if model.drift else degrees_of_freedom,
                is_independent,
                1.0 if is_scale_known else (min_std / unit_std) ** 2,
            )
        else:
            factor = solved.unit_factor * np.nan
        variances = np.full(len(HORIZONS), 1.0 if is_scale_known else variance)
        if degrees_of_freedom > 0:
            beyond = _estimate_forecast_variance(solved, model, is_independent)
            variances[1:] = np.maximum(variances, beyond * len(data.x) / degrees_of_freedom)[1:]
        noise = np.sqrt(variances) * (1 if is_scale_known else tail_factor)
        warnings = model.list_warnings(fit)
        warnings = warnings + ([] if is_exact else _list_leverage_warnings(fit, regression))
        return FitStatistics(
            model.convert_covariance_factor(factor),
            model.list_extra_errors(),
            noise if data.sigma is None else noise * np.median(fit.inliers.sigma),  # type: ignore[arg-type]
            degrees_of_freedom,
            _list_warnings(fit, warnings, degrees_of_freedom, is_exact, is_scale_known),
            is_scale_known,
        )


def linearize_model(fit: Fit, model: Model) -> tuple[Regression, float]:
    """Return the regression on all the rows, and the scale of the noise over its RMS residual.

    Under Student's t the residuals are Huber's (1981) pseudo-values, ψ(r)/E[ψ′], to which the
    covariance of least squares applies.
    """
    likelihood, tail_factor = fit.noise_model, 1.0
    weights = np.ones(fit.points) / likelihood.compute_unit_std(model.predictions, fit.data.sigma)
    weights[fit.outlier_rows] = 0
    residual = (fit.data.y - model.predictions) * weights
    if likelihood.name == "student_t" and residual.any():
        scale = estimate_scale(np.delete(residual, fit.outlier_rows), likelihood.tail_degrees)
        robustness = likelihood.compute_robustness_weights(residual, scale)
        slopes = robustness * (2 * robustness / (1 + 1 / likelihood.tail_degrees) - 1)
        residual = residual * robustness / np.delete(slopes, fit.outlier_rows).mean()
        tail_factor = scale / (math.sqrt(residual @ residual / len(fit.inliers.x)) or scale)

    def compute_jacobian(rows: slice) -> Array:
        return model.compute_jacobian(rows) * weights[rows]

    return Regression(residual, compute_jacobian), tail_factor


def _estimate_forecast_variance(solved: Regression, model: Model, is_independent: bool) -> Array:
    """Return the noise variance at `HORIZONS`, under the most persistent plausible noise."""
    candidates = [(solved, INDEPENDENT if is_independent else solved.noise_correlation)]
    can_drift = not is_independent and len(solved.residual) < MAX_PERSISTENCE_POINTS
    if can_drift and model.drift_alternatives is not None:
        for regression in (solved, *model.drift_alternatives):
            candidates.append((regression, regression.find_persistent_correlation()))
    return np.max([each.extrapolate_variance(noise, HORIZONS) for each, noise in candidates], 0)


def _list_warnings(
    fit: Fit, of_model: list[str], degrees_of_freedom: int, is_exact: bool, is_scale_known: bool
) -> tuple[str, ...]:
    """Return the distinct warnings: what the data cannot determine, and what is unexplained."""
    warnings = []
    has_pattern = fit.correlation > max(0.5, MIN_PATTERN_Z / math.sqrt(fit.points))
    if degrees_of_freedom <= 0 and not is_scale_known:
        warnings.append("There are as many parameters as points, so the errors are unknown.")
    elif not has_pattern and not _is_significant(fit, degrees_of_freedom, is_scale_known):
        warnings.append("The fit is no better than a constant: the data shows no period or trend.")
    warnings += of_model
    if degrees_of_freedom > 0 and has_pattern and not is_exact:
        warnings.append(
            "The residuals are not random: they hold a pattern that the terms do not explain."
        )
    if fit.chi_square is not None and not is_scale_known:
        source = "counting" if fit.data.sigma is None else "`sigma`"
        warnings.append(
            f"χ² is too high: the scatter is {math.sqrt(fit.chi_square / degrees_of_freedom):.3g} "
            f"times what {source} explains, so the errors are inflated to match it."
        )
    return tuple(dict.fromkeys(warnings))


def _is_significant(fit: Fit, degrees_of_freedom: int, is_scale_known: bool) -> bool:
    """Return whether the fit beats a constant in the overall F-test, or in a χ² test."""
    r_squared, added_count = fit.r_squared, max(len(fit.inliers.x) - degrees_of_freedom - 1, 1)
    if r_squared >= 1 or fit.has_drift or degrees_of_freedom <= 0:
        return True
    if not fit.terms or r_squared <= 0:
        return False
    gain = r_squared / (1 - r_squared)  # of the RSS, as a fraction of what remains
    if is_scale_known and fit.data.sigma is not None:
        return chdtrc(added_count, gain * fit.rss) <= SIGNIFICANCE_LEVEL
    f_statistic = gain * degrees_of_freedom / added_count
    return fdtrc(added_count, degrees_of_freedom, f_statistic) <= SIGNIFICANCE_LEVEL


def _list_leverage_warnings(fit: Fit, regression: Regression) -> list[str]:
    """Warn if the curve would pass through the first or last point whatever its value."""
    if len(fit.inliers.x) <= 2 * len(regression.unit_factor):
        return []
    jacobians = (regression.compute_jacobian(rows) for rows in (slice(1), slice(-1, None)))
    leverages = (np.sum((regression.unit_factor.T @ jacobian) ** 2) for jacobian in jacobians)
    return [
        f"The {name} point alone determines a parameter, so an error in it would not show."
        for name, leverage in zip(("first", "last"), leverages)
        if leverage > MAX_LEVERAGE
    ]
