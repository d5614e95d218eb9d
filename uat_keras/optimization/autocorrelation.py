"""Autocorrelated noise: an autoregressive process, observed with independent noise on top.

With B the backshift operator, the process u obeys (1 − root·B)^order·u = innovations. Order 1 is
AR(1), which tends to a random walk as `root` tends to 1. Order 2 tends to an integrated one.
The parameters are chosen from a grid by Whittle's approximation. The likelihood itself is exact,
through the banded Cholesky factor of the differenced series (Ansley, 1979).
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import dct
from scipy.linalg.lapack import dpbtrf, dtbtrs

from ..arrays import Array
from .correlation import INDEPENDENT, Correlation

MIN_POINT_COUNT = 25  # fewer points cannot separate autocorrelation from lack of fit
BAND_COUNT = 48  # of the spectrum, evenly spaced in the logarithm of frequency
MAX_NOISE_RATIO = 1e12  # beyond this, the factorization would lose the process to rounding
RSS_FLOOR_FACTOR = 1.2  # makes independent noise the likelier model of pure rounding error

# Penalties, in units of deviance. A random walk has one parameter, and its determinant already
# charges for its level. A stationary process has one more, and a second-order one is rarer.
RANDOM_WALK_PENALTY, STATIONARY_PENALTY, SECOND_ORDER_PENALTY = 0.0, 8.0, 4.0
# Where the choice only widens standard errors, a miss is the worse mistake, so all share this one.
COVARIANCE_PENALTY = 5.5
REJECTION_MARGIN = 2.0  # a candidate whose deviance exceeds the best by more is ruled out

# The grid of candidates.
NEGATIVE_ROOTS = -0.2, -0.4, -0.6, -0.8
MIN_LENGTH, LENGTH_COUNT = 0.35, 16  # correlation lengths, from this many points to all of them
MIN_NOISE_RATIO, NOISE_RATIO_COUNT = 0.1, 19  # from this ratio to one that hides the process


@dataclass(frozen=True)
class Autocorrelation(Correlation):
    """The correlation of `point_count` consecutive residuals.

    Attributes:
        noise_ratio: The variance of the independent noise over that of the innovations.
    """

    is_autocorrelated = True

    point_count: int
    order: int
    root: float
    noise_ratio: float
    penalty: float = 0.0

    @property
    def is_smooth(self) -> bool:  # type: ignore[override]
        return self.order > 1

    @property
    def correlation_length(self) -> float:  # type: ignore[override]
        return -self.order / math.log(self.root) if self.root > 0 else 0.0

    @property
    def log_determinant(self) -> float:  # type: ignore[override]
        return _factorize_covariance(self).log_determinant

    def whiten(self, values: Array) -> Array:
        """Return the one-step prediction errors along the last axis."""
        rows = np.array(values, ndmin=2)
        for lag in range(1, self.order + 1):
            rows[:, lag:] -= self.root * rows[:, lag - 1 : -1]
        bands = _factorize_covariance(self).bands
        return dtbtrs(bands, rows.T, "L", overwrite_b=True)[0].T.reshape(np.shape(values))

    def apply_precision(self, residual: Array) -> Array:
        bands = _factorize_covariance(self).bands
        values = dtbtrs(bands, self.whiten(residual)[:, None], "L", "T")[0][:, 0]
        for lag in range(self.order, 0, -1):
            values[lag - 1 : -1] -= self.root * values[lag:]
        return values

    def compute_spectrum(self, angles: Array) -> Array:
        power = _compute_power(self.order, self.root, self.noise_ratio, angles)
        return power / _factorize_covariance(self).prediction_variance

    def compute_forecast_variance(self, steps: Array) -> Array:
        lags = np.arange(4 * self.point_count, dtype=float)
        impulse_response = (lags + 1) ** (self.order - 1) * self.root**lags
        moving_average = _factorize_covariance(self).bands[:, -self.order - 1]
        psi_weights = np.convolve(impulse_response, moving_average)[: len(lags)]
        return np.interp(steps, lags + 1, np.cumsum(psi_weights**2))

    def compute_deviance(self, rss: float, point_count: int, rss_floor: float = 0.0) -> float:
        return super().compute_deviance(rss, point_count, RSS_FLOOR_FACTOR * rss_floor)

    def smooth_residual(self, residual: Array) -> Array:
        """Return the conditional mean of the process given `residual`, as in Kalman smoothing."""
        noise_variance = self.noise_ratio / _factorize_covariance(self).prediction_variance
        return residual - noise_variance * self.apply_precision(residual)


def select_correlation(residual: Array, leverages: Array | None = None) -> Correlation:
    """Return the candidate with the least penalized Whittle deviance, or `INDEPENDENT`.

    Args:
        leverages: The fraction of each cosine that a fit has absorbed. With them, the estimate
            is by restricted maximum likelihood, for use in a covariance.
    """
    if len(residual) < MIN_POINT_COUNT or not residual.any():
        return INDEPENDENT
    grid = _build_grid(len(residual))
    penalties = grid.penalties if leverages is None else COVARIANCE_PENALTY
    deviances = _compute_whittle_deviances(residual, leverages) + penalties
    return grid.get_correlation(deviances.argmin()) if deviances.min() < 0 else INDEPENDENT


def select_persistent_correlation(residual: Array, leverages: Array) -> Correlation:
    """Return the candidate with the steepest spectrum that `residual` does not rule out."""
    if len(residual) < MIN_POINT_COUNT or not residual.any():
        return INDEPENDENT
    grid = _build_grid(len(residual))
    deviances = _compute_whittle_deviances(residual, leverages) + grid.penalties
    (plausible,) = np.nonzero(deviances < min(deviances.min(), 0) + REJECTION_MARGIN)
    if not len(plausible):
        return INDEPENDENT
    lowest_band, highest_band = grid.log_powers[plausible][:, [0, -1]].T
    return grid.get_correlation(plausible[np.argmax(lowest_band - highest_band)])


def _compute_power(
    order: Array | int, root: Array | float, noise_ratio: Array | float, angles: Array
) -> Array:
    return noise_ratio + ((1 - root) ** 2 + 4 * root * np.sin(angles / 2) ** 2) ** -order


class _CandidateGrid(NamedTuple):
    """The candidates for one `point_count`.

    Attributes:
        band_starts: The index of the first cosine in each band of the spectrum.
        parameters: A row for each candidate: order, root, noise ratio and penalty.
        inverse_powers, log_powers: Of each candidate in each band.
    """

    point_count: int
    band_starts: Array
    parameters: Array
    inverse_powers: Array
    log_powers: Array

    @property
    def penalties(self) -> Array:
        return self.parameters[:, -1]

    def get_correlation(self, index: int | np.integer) -> Autocorrelation:
        order, *others = self.parameters[index].tolist()
        return Autocorrelation(self.point_count, int(order), *others)


def _compute_whittle_deviances(residual: Array, leverages: Array | None) -> Array:
    """Return each candidate's Whittle deviance, minus that of independent noise."""
    grid = _build_grid(len(residual))
    powers = np.add.reduceat(dct(residual, norm="ortho") ** 2, grid.band_starts) + 1e-300
    counts = np.diff(grid.band_starts, append=len(residual)).astype(float)
    if leverages is not None:
        counts -= np.add.reduceat(leverages, grid.band_starts)
    variance_ratios = grid.inverse_powers @ powers / powers.sum()
    return counts.sum() * np.log(variance_ratios) + grid.log_powers @ counts


@lru_cache(maxsize=2)
def _build_grid(point_count: int) -> _CandidateGrid:
    band_starts = np.unique(np.geomspace(1, point_count, BAND_COUNT + 1)[:-1].astype(int))
    band_centers = (band_starts + np.append(band_starts[1:], point_count) - 1) / 2
    lengths = np.geomspace(MIN_LENGTH, point_count, LENGTH_COUNT)[:, None]
    penalties = np.where(lengths < lengths[-1], STATIONARY_PENALTY, RANDOM_WALK_PENALTY)
    blocks = [np.array([(1, root, 0, STATIONARY_PENALTY) for root in NEGATIVE_ROOTS])]
    for order in (1, 2):
        peak_powers = (1 + np.minimum(lengths[:, 0], point_count / 4)) ** (2 * order)
        max_ratios = np.minimum(4 * peak_powers, MAX_NOISE_RATIO)
        ratios = np.geomspace(MIN_NOISE_RATIO, max_ratios, NOISE_RATIO_COUNT).T
        ratios = np.column_stack([np.zeros(LENGTH_COUNT), ratios])
        order_penalties = penalties + SECOND_ORDER_PENALTY * (order - 1)
        columns = np.broadcast_arrays(order, np.exp(-1 / lengths), ratios, order_penalties)
        blocks.append(np.stack(columns, axis=-1).reshape(-1, len(columns)))
    parameters = np.vstack(blocks)
    orders, roots, ratios, _ = parameters.T[..., None]
    powers = _compute_power(orders, roots, ratios, np.pi * band_centers / point_count)
    return _CandidateGrid(point_count, band_starts, parameters, 1 / powers, np.log(powers))


class _CholeskyFactor(NamedTuple):
    """The banded Cholesky factor of the differenced series' covariance.

    It is divided by the root of `prediction_variance`, so that its last diagonal entry is 1.
    """

    bands: Array
    prediction_variance: float
    log_determinant: float


@lru_cache(maxsize=4)
def _factorize_covariance(correlation: Autocorrelation) -> _CholeskyFactor:
    count, order, root = correlation.point_count, correlation.order, correlation.root
    taps = np.zeros((order + 1, count))  # taps[m, i] multiplies value i − m in difference i
    for k in range(order + 1):
        taps[: k + 1, k:] = np.poly([root] * k).reshape(-1, 1) if k else 1
    bands = np.zeros((order + 1, count))
    for lag in range(order + 1):
        products = taps[lag:, lag:] * taps[: order + 1 - lag, : count - lag]
        bands[lag, : count - lag] = correlation.noise_ratio * products.sum(axis=0)
    stationary_variances = [(1 + root**2) / (1 - root**2) ** 3, 1 / (1 - root**2)]  # AR(2), AR(1)
    bands[0, :order] += stationary_variances[-order:]
    bands[0, order:] += 1
    factor = dpbtrf(bands, lower=True)[0]
    last = float(factor[0, -1])
    factor /= last
    return _CholeskyFactor(factor, last**2, 2 * float(np.log(factor[0]).sum()))
