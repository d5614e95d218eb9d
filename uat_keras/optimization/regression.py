"""`Regression`: the covariance of a least-squares estimate, and the variance of its forecasts.

For ordinary least squares under correlated noise Σ, the covariance is the sandwich
(JᵀJ)⁻¹·JᵀΣJ·(JᵀJ)⁻¹. For independent noise that is the usual s²·(JᵀJ)⁻¹.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import dct, idct

from ..arrays import Array
from .autocorrelation import select_correlation, select_persistent_correlation
from .correlation import INDEPENDENT, Correlation
from .linear import compute_chunked_qr_factor, compute_covariance_factor

CHUNK_SIZE = (
    2**17
)  # rows whose Jacobian is held in memory; the sandwich treats chunks as independent
RECENT_FRACTION, MIN_RECENT_POINTS = 0.25, 12  # the end of the series, whose variance may be higher
VARIANCE_GROWTH_Z = 2.0  # standard errors by which it must be higher to be used for forecasts


@dataclass(frozen=True, eq=False)
class Regression:
    """A least-squares solution at consecutive points, linearized.

    Attributes:
        residual: Weighted, but not decorrelated.
        compute_jacobian: Returns the weighted Jacobian at a slice of the points, with a row for
            each parameter.
        correlation: That the solution assumed.
    """

    residual: Array
    compute_jacobian: Callable[[slice], Array]
    correlation: Correlation = INDEPENDENT

    @cached_property
    def unit_factor(self) -> Array:
        """C such that C·Cᵀ is the covariance of the parameters under noise of unit size."""
        if not len(self.compute_jacobian(slice(1))):
            return np.zeros((0, 0))
        factor = compute_chunked_qr_factor(map(self.correlation.whiten, self._iter_jacobians()))
        return compute_covariance_factor(factor, len(self.residual))

    @cached_property
    def noise_correlation(self) -> Correlation:
        """The correlation of the noise, corrected for what the fit has absorbed."""
        if self.correlation.is_autocorrelated:
            return self.correlation
        basis = next(self._iter_cosine_bases())
        return select_correlation(self.residual[:CHUNK_SIZE], _compute_leverages(basis))

    def estimate_covariance_factor(
        self, degrees_of_freedom: int, is_independent: bool, min_variance: float
    ) -> Array:
        """Return C such that C·Cᵀ is the covariance under the noise that the residual shows.

        Args:
            is_independent: Whether to assume that the noise has no further correlation.
            min_variance: No direction gets a lower variance than under independent noise of this.
        """
        if is_independent or self.noise_correlation is self.correlation:
            variance = np.sum(self.correlation.whiten(self.residual) ** 2) / degrees_of_freedom
            return self.unit_factor * math.sqrt(max(variance, min_variance))

        def compute_spectrum(count: int) -> Array:
            return self.noise_correlation.compute_spectrum(np.pi * np.arange(count) / count)

        cosines = dct(self.residual[:CHUNK_SIZE], norm="ortho")
        variance = np.mean(cosines**2 / compute_spectrum(len(cosines)))
        variance *= len(self.residual) / degrees_of_freedom

        def compute_meat(basis: Array) -> Array:
            spectrum = compute_spectrum(basis.shape[1])
            # The level of the noise is extrapolated, but a model without a constant reveals it.
            if len(spectrum) > 1 and (visible := 1 - _compute_leverages(basis[:, :1])[0]):
                observed = (cosines[0] ** 2 / variance + spectrum[1]) / visible**2
                spectrum[0] = min(spectrum[0], observed)
            return (basis * spectrum) @ basis.T

        meat = sum(map(compute_meat, self._iter_cosine_bases()))
        eigenvalues, eigenvectors = np.linalg.eigh(variance * meat)
        return self.unit_factor @ eigenvectors * np.sqrt(eigenvalues.clip(min_variance))

    def find_persistent_correlation(self) -> Correlation:
        """Return the correlation with the longest memory that the residual does not rule out."""
        basis = next(Regression(self.residual, self.compute_jacobian)._iter_cosine_bases())
        cosines = dct(self.residual[:CHUNK_SIZE], norm="ortho")
        ordinary = idct(cosines - basis @ cosines @ basis, norm="ortho")
        return select_persistent_correlation(ordinary, _compute_leverages(basis))

    def extrapolate_variance(self, correlation: Correlation, horizons: Array) -> Array:
        """Return the noise variance at `horizons` past the end, in units of the series' length."""
        residual = self.residual[: getattr(correlation, "point_count", None)]
        squares = correlation.whiten(residual) ** 2
        recent = squares[-max(int(RECENT_FRACTION * len(squares)), MIN_RECENT_POINTS) :]
        limit = squares.mean() * (1 + VARIANCE_GROWTH_Z * np.sqrt(2 / len(recent)))
        variance = recent.mean() if recent.mean() > limit else squares.mean()
        return variance * correlation.compute_forecast_variance(horizons * len(self.residual))

    def _iter_jacobians(self) -> Iterator[Array]:
        count = len(self.residual)
        size = count if self.correlation.is_autocorrelated else CHUNK_SIZE
        return (self.compute_jacobian(slice(i, i + size)) for i in range(0, count, size))

    def _iter_cosine_bases(self) -> Iterator[Array]:
        """Yield, for each chunk, the DCT of an orthonormal basis of the Jacobian's rows."""
        return (dct(self.unit_factor.T @ rows, norm="ortho") for rows in self._iter_jacobians())


def _compute_leverages(basis: Array) -> Array:
    """Return the fraction of each cosine that a fit with this `basis` removes from the residual."""
    return (basis**2).sum(axis=0).clip(max=1)
