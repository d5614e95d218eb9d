"""The tails of a regression's noise: which rows are outliers, and whether the rest are normal.

The noise is a mixture. Its core is normal or Student-t, and its outliers have any magnitude with
equal probability for each factor of e. Everything here is linear in the residual, so the caller
refits its nonlinear model afterwards.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.special import ndtri, stdtrit

from ..arrays import Array
from .likelihoods import MAD_TO_STD, compute_point_deviances, estimate_scale
from .linear import compute_covariance_factor

FALSE_OUTLIER_RATE = 0.005  # the fraction of clean series in which a row is flagged
SCREENING_RATE = 0.2  # the fraction of clean series that need the robust fit
MAX_OUTLIER_FRACTION = 0.2  # more outliers than this are part of the noise
MIN_DEGREES_OF_FREEDOM = 6  # that must remain without the outliers
SUSPECT_Z = 2.5  # rows beyond this many robust standard deviations are tested (Rousseeuw, 1987)
ROBUST_ITERATIONS = 12
OUTLIER_SPREAD = 4.0  # times its magnitude: the width over which an outlier's density is spread
TAIL_DEGREES = np.geomspace(1, 64, 13).tolist()  # the candidates for Student's t
TAIL_PENALTY = 8.0  # of that parameter, in units of deviance: 1 normal series in 400 exceeds it
MIN_STUDENT_T_COUNT = 50  # fewer rows cannot tell heavy tails from a variance that changes
MAX_ASSUMPTION_Z = 3.0  # a larger test statistic rejects independence or symmetry
MEDIAN_WINDOW = 7  # rows, so that three outliers in a row differ from a step
SAMPLE_SIZE = 2**13  # rows from which a scale is estimated
GROSS_RATIO = 1e3  # of a gross error to the largest deviation of any other row
NO_ROWS = np.zeros(0, int)


class Tails(NamedTuple):
    """The outliers, and the degrees of freedom of the other rows' Student-t distribution."""

    outlier_rows: Array = NO_ROWS
    degrees: float = math.inf


def find_gross_errors(y: Array) -> Array:
    """Return isolated rows so far from all others that no least-squares start would survive."""
    deviations = np.abs(y - np.median(_sample_rows(y)))
    if deviations.max() <= GROSS_RATIO * np.quantile(
        _sample_rows(deviations), 1 - MAX_OUTLIER_FRACTION, method="lower"
    ):
        return NO_ROWS
    largest = np.sort(deviations)[int((1 - MAX_OUTLIER_FRACTION) * (len(y) - 1)) :]
    is_gap = (largest[1:] / GROSS_RATIO > largest[:-1]) & (largest[:-1] > 0)
    limit = largest[1:][is_gap].min(initial=np.inf) / 2
    is_isolated = np.abs(subtract_running_median(y)) > limit
    return np.flatnonzero((deviations > limit) & is_isolated)


def subtract_running_median(values: Array) -> Array:
    return values - median_filter(values, min(MEDIAN_WINDOW, len(values) | 1), mode="mirror")


def estimate_robust_std(residual: Array, parameter_count: int = 0) -> float:
    """Return the scaled median of |residual|, without the rows that a fit can match exactly."""
    magnitudes = np.sort(np.abs(_sample_rows(residual)))[parameter_count:]
    return MAD_TO_STD * float(magnitudes[len(magnitudes) // 2])


def compute_critical_t(degrees_of_freedom: float, row_count: int) -> float:
    """Return the Bonferroni limit for the largest of `row_count` studentized residuals."""
    return -float(stdtrit(degrees_of_freedom, FALSE_OUTLIER_RATE / 2 / row_count))


def has_long_tails(residual: Array, min_std: Array | float) -> bool:
    """Return False if even the largest residual is typical of normal noise."""
    limit = -ndtri(SCREENING_RATE / 2 / len(residual))
    return bool(
        (np.abs(residual) > limit * np.maximum(estimate_robust_std(residual), min_std)).any()
    )


def has_predictable_magnitudes(residual: Array, slopes: Array) -> bool:
    """Return whether |residual| follows its neighbor (McLeod–Li) or `slopes` (Breusch–Pagan).

    Lack of fit, autocorrelation and errors in x all cause that. Heavy tails do not.
    """
    magnitudes = np.minimum(np.abs(residual), 2 * SUSPECT_Z * estimate_robust_std(residual))
    for predictor in (np.roll(magnitudes, 1), np.abs(slopes)):
        first, second = magnitudes - magnitudes.mean(), predictor - predictor.mean()
        limit = MAX_ASSUMPTION_Z * np.linalg.norm(first) * np.linalg.norm(second)
        if first @ second * math.sqrt(len(residual)) > limit:
            return True
    return False


def find_spikes(residual: Array, scaled_y: Array, min_std: Array | float) -> Array:
    """Return the outliers of dependent residuals, by Hampel's identifier with a local scale.

    Args:
        scaled_y: The deviation of each measurement from the running median of the measurements,
            in the units of `residual`. It is zero at an edge that the curve is too smooth for.
    """
    steps = np.abs(np.diff(residual, prepend=residual[1]))
    local = MAD_TO_STD * median_filter(steps, 2 * MEDIAN_WINDOW + 1, mode="mirror")
    std = np.maximum(np.maximum(local, estimate_robust_std(steps)), min_std)
    deviations = np.minimum(np.abs(subtract_running_median(residual)), np.abs(scaled_y))
    deviations[[0, -1]] /= (
        MEDIAN_WINDOW // 2
    )  # there, the median comes from up to so many rows away
    is_far = deviations > compute_critical_t(len(residual), len(residual)) * std
    # The top of a surge is no spike: its flanks are nearly as far out.
    flanks = maximum_filter1d(np.where(is_far, 0, deviations), 3)
    return np.flatnonzero(is_far & (deviations > 2 * flanks))


def select_tails(
    residual: Array,
    compute_jacobian: Callable[[], Array],
    min_std: Array | float,
    *,
    is_student_t: bool,
    allow_outliers: bool,
) -> Tails:
    """Return the likeliest tails for independent residuals.

    Args:
        residual: Weighted, so that the core has one scale.
        compute_jacobian: Returns the weighted Jacobian, with a row for each parameter. It may
            have no rows, if the series is so long that no measurement has leverage.
        min_std: The scale of the core is at least this.
        is_student_t: Whether the core must be Student-t, however light its tails are.
    """
    rows = NO_ROWS
    if allow_outliers:
        jacobian = compute_jacobian()
        rows, residual = _find_normal_outliers(residual, jacobian, min_std)
        # Student's t is unbounded if the model can pass through half of the points.
        if not is_student_t and len(residual) < max(2 * len(jacobian) + 1, MIN_STUDENT_T_COUNT):
            return Tails(rows)
    floor = float(np.median(min_std))
    scored = [] if is_student_t else [_score_tails(residual, Tails(rows), floor)]
    for degrees in TAIL_DEGREES:
        scale = max(estimate_scale(_sample_rows(residual), degrees), floor)
        is_extreme = np.abs(residual[rows]) > compute_critical_t(degrees, len(residual)) * scale
        scored.append(_score_tails(residual, Tails(rows[is_extreme], degrees), floor))
    tails = min(scored, key=lambda pair: pair[0])[1]
    # Under skewed noise, Student's t would fit the mode and not the mean.
    core = np.delete(residual, tails.outlier_rows)
    skew = abs(core.mean() - np.median(core)) * math.sqrt(len(core))
    is_skewed = skew > MAX_ASSUMPTION_Z * core.std()
    return Tails(tails.outlier_rows) if is_skewed and not is_student_t else tails


def _score_tails(residual: Array, tails: Tails, min_std: float) -> tuple[float, Tails]:
    """Return the penalized deviance of the mixture, and `tails`."""
    core, outliers = np.delete(residual, tails.outlier_rows), residual[tails.outlier_rows]
    sample = _sample_rows(core)
    scale = max(estimate_scale(sample, tails.degrees), min_std)
    deviance = compute_point_deviances(sample, scale, tails.degrees).mean() * len(core)
    if len(outliers):
        odds = math.e * len(residual) / len(outliers)
        deviance += 2 * np.log(odds * OUTLIER_SPREAD * math.sqrt(math.tau) * np.abs(outliers)).sum()
    return deviance + TAIL_PENALTY * (tails.degrees < math.inf), tails


def _find_normal_outliers(
    residual: Array, jacobian: Array, min_std: Array | float
) -> tuple[Array, Array]:
    """Return the outliers from a normal core, and the residual of a fit without them.

    A Cauchy fit names the suspects, as in ROUT (Motulsky and Brown, 2006). They are then
    readmitted by their deletion residuals, as in Hadi and Simonoff's (1993) forward search.
    """
    count, parameter_count = len(residual), len(jacobian)
    max_count = min(
        math.ceil(MAX_OUTLIER_FRACTION * count), count - parameter_count - MIN_DEGREES_OF_FREEDOM
    )
    if max_count < 1:
        return NO_ROWS, residual
    robust = residual
    for _ in range(ROBUST_ITERATIONS if parameter_count else 1):
        ratios = robust / np.maximum(estimate_robust_std(robust, parameter_count), min_std)
        robust = _project_residual(robust, jacobian, 1 / np.hypot(1, ratios))[0]
    rows = np.flatnonzero(np.abs(ratios) > SUSPECT_Z)
    rows = np.sort(rows[np.argsort(-np.abs(ratios[rows]))[:max_count]])
    while True:
        is_inlier = np.ones(count)
        is_inlier[rows] = 0
        residual, factor = _project_residual(robust, jacobian, is_inlier)
        degrees_of_freedom = count - len(rows) - parameter_count
        std = np.linalg.norm(residual * is_inlier) / math.sqrt(degrees_of_freedom)
        leverages = ((factor.T @ jacobian[:, rows]) ** 2).sum(axis=0)
        limits = np.maximum(std, np.broadcast_to(min_std, count)[rows]) * np.sqrt(1 + leverages)
        is_outlier = np.abs(residual[rows]) > compute_critical_t(degrees_of_freedom, count) * limits
        if is_outlier.all():
            return rows, residual
        rows = rows[is_outlier]


def _project_residual(residual: Array, jacobian: Array, root_weights: Array) -> tuple[Array, Array]:
    """Return the residual after one weighted Gauss–Newton step, and the covariance factor."""
    if not len(jacobian):
        return residual, np.zeros((0, 0))
    weighted = jacobian * root_weights
    factor = compute_covariance_factor(weighted.T, len(residual))
    return residual - (residual * root_weights) @ (
        weighted.T @ factor
    ) @ factor.T @ jacobian, factor


def _sample_rows(values: Array) -> Array:
    return values[:: len(values) // SAMPLE_SIZE | 1]
