"""The correlation structure of the noise, from which a residual's whitening follows.

The noise has a covariance of σ²·V. The subclass fixes V, and σ² is profiled out, so that least
squares on the whitened residual maximizes the likelihood.
"""

import math

import numpy as np

from ..arrays import Array


class Correlation:
    """Independent noise, V = I, and the base class of the other structures.

    Attributes:
        penalty: The model-selection penalty of its own parameters.
        correlation_length: About how many consecutive points are correlated.
        is_smooth: Whether the correlated part has a slope, as an integrated random walk does.
    """

    is_autocorrelated = False
    is_smooth = False
    penalty = 0.0
    correlation_length = 0.0
    log_determinant = 0.0  # of V

    def whiten(self, values: Array) -> Array:
        """Return V^(−1/2) times `values`, whose last axis runs over the points."""
        return values

    def apply_precision(self, residual: Array) -> Array:
        """Return V⁻¹ times `residual`."""
        return residual

    def compute_spectrum(self, angles: Array) -> Array:
        """Return the noise power at each angular frequency, in radians per point, over σ²."""
        return np.ones(len(angles))

    def compute_forecast_variance(self, steps: Array) -> Array:
        """Return the variance of the noise this many points past the last, over σ²."""
        return np.ones(len(steps))

    def compute_deviance(self, rss: float, point_count: int, rss_floor: float = 0.0) -> float:
        """Return −2·ln(likelihood), up to a constant, plus `penalty`.

        Args:
            rss: Of the whitened residual.
            rss_floor: The RSS that rounding alone causes. A smaller one is no more likely.
        """
        return point_count * math.log(max(rss, rss_floor)) + self.log_determinant + self.penalty


INDEPENDENT = Correlation()
