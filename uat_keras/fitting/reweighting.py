"""The maximum of the likelihood near one `Model`: its outliers, its tails and its weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ..arrays import Array
from ..optimization import robust
from ..optimization.likelihoods import Likelihood
from ..results.measurements import Measurements
from .discrepancy import RELATIVE_DISCREPANCY
from .model import Model
from .options import NoiseOptions
from .quantization import estimate_rounding_error

MAX_ROUND_COUNT = 3  # of choosing the outliers again, and of searching again
MAX_REWEIGHTING_COUNT = 50
WEIGHT_TOLERANCE = 1e-6  # the RMS relative change of the weights at which they have converged
MAX_JACOBIAN_SIZE = 2**15  # entries; in a longer series, no row has leverage
CLEAR_OUTLIER_Z = 8.0  # about twice the limit for an outlier
MAX_RESIDUAL = 1e100  # whose square does not overflow


class Noise(NamedTuple):
    """A likelihood and the rows that it excludes.

    Attributes:
        root_weights: 0 for each outlier. For other rows, the inverse of the size of the noise at a
            scale of 1, lowered in the tails of Student's t. None if all are 1.
    """

    likelihood: Likelihood
    outlier_rows: Array
    root_weights: Array | None = None

    def has_same_form(self, other: Noise) -> bool:
        is_same = self.likelihood.name == other.likelihood.name
        return is_same and np.array_equal(self.outlier_rows, other.outlier_rows)

    def compute_weights(self, data: Measurements, curve: Array) -> Noise:
        """Return this noise with the weights that it has about `curve`."""
        likelihood, rows, _ = self
        if likelihood.name == "normal" and data.sigma is None and not len(rows):
            return self
        root_weights = np.ones(len(curve)) / likelihood.compute_unit_std(curve, data.sigma)
        root_weights[rows] = 0
        if likelihood.name == "student_t":
            root_weights *= likelihood.compute_tail_weights((data.y - curve) * root_weights, rows)
        return Noise(likelihood, rows, root_weights)

    def measure_weight_change(self, other: Noise) -> float:
        """Return the RMS relative change of the weights that are positive in both."""
        if self.root_weights is other.root_weights:
            return 0.0
        weights = (
            1.0 if each.root_weights is None else each.root_weights for each in (self, other)
        )
        before, after = np.broadcast_arrays(*weights)
        is_positive = (before > 0) & (after > 0)
        return float(np.log(after[is_positive] / before[is_positive]).std())


@dataclass(frozen=True)
class Reweighter:
    """Iteratively reweighted least squares on `data`, with the choice of the outliers."""

    data: Measurements
    options: NoiseOptions

    @cached_property
    def gross_rows(self) -> Array:
        """The rows that are excluded before there is any model."""
        return (
            robust.find_gross_errors(self.data.y) if self.options.allow_outliers else robust.NO_ROWS
        )

    @cached_property
    def rounding_error(self) -> float:
        return estimate_rounding_error(self.data.drop_rows(self.gross_rows))

    def maximize_likelihood[M: Model](
        self, model: M, likelihood: Likelihood, noise: Noise
    ) -> tuple[M, Noise]:
        """Return the solution and its noise, which has the variance function of `likelihood`.

        Args:
            noise: Under which `model` was solved.
        """
        for _ in range(MAX_ROUND_COUNT):
            previous, noise = noise, self._select_tails(model, likelihood)
            rows = np.union1d(noise.outlier_rows, self._confirm_gross_errors(model))
            noise = Noise(noise.likelihood, rows).compute_weights(self.data, model.predictions)
            for _ in range(MAX_REWEIGHTING_COUNT):
                model = model.refit(noise.root_weights)
                assumed, noise = noise, noise.compute_weights(self.data, model.predictions)
                if noise.measure_weight_change(assumed) < WEIGHT_TOLERANCE:
                    break
            if noise.has_same_form(previous):
                break
        return model, noise

    def _confirm_gross_errors(self, model: Model) -> Array:
        """Return those that `model` does not half predict. They are excluded even from few rows."""
        rows, y = self.gross_rows, self.data.y
        if not len(rows):
            return rows
        return rows[np.abs(y - model.predictions)[rows] > np.abs(y[rows] - np.median(y)) / 2]

    def _select_tails(self, model: Model, likelihood: Likelihood) -> Noise:
        """Return the outliers about `model`, and `likelihood` with the tails of the other rows."""
        y, curve, options = self.data.y, model.predictions, self.options
        is_student_t = options.likelihood == "student_t"
        if not (options.allow_outliers or is_student_t):
            return Noise(likelihood, robust.NO_ROWS)
        std = likelihood.compute_unit_std(curve, self.data.sigma)
        residual = ((y - curve) / std).clip(-MAX_RESIDUAL, MAX_RESIDUAL)
        min_std = np.maximum(self.rounding_error / std, likelihood.is_absolute)
        if likelihood.is_counting:  # deviance residuals have normal tails at low counts too
            mean, min_std = np.maximum(curve, likelihood.min_level), np.ones(1)
            deviances = 2 * (xlogy(y.clip(0), y / mean) - y + mean)
            residual = np.sign(residual) * np.sqrt(np.abs(deviances))
        if not is_student_t:
            if not robust.has_long_tails(residual, min_std):
                return Noise(likelihood, robust.NO_ROWS)
            if robust.has_predictable_magnitudes(residual, np.gradient(curve) / std):
                deviations = robust.subtract_running_median(y) / std
                rows = robust.find_spikes(residual, deviations, min_std)
                return Noise(likelihood, _drop_marginal_rows(rows, residual, y, curve))

        def compute_jacobian() -> Array:
            if model.parameter_count * len(y) > MAX_JACOBIAN_SIZE:
                return np.zeros((0, len(y)))
            return model.compute_jacobian(slice(None)) / std

        likelihood, rows = options.select_tails(likelihood, residual, compute_jacobian, min_std)
        return Noise(likelihood, _drop_marginal_rows(rows, residual, y, curve))


def _drop_marginal_rows(rows: Array, residual: Array, y: Array, curve: Array) -> Array:
    """Return `rows` without those that the curve's own lack of fit may explain."""
    is_clear = np.abs(residual[rows]) > CLEAR_OUTLIER_Z * robust.estimate_robust_std(residual)
    return rows[
        is_clear | (np.abs(y[rows] - curve[rows]) > RELATIVE_DISCREPANCY / 2 * np.ptp(curve))
    ]
