"""Plane waves sin(b·x − c), found by forward selection and refined by variable projection."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ...arrays import Array
from ...optimization.levenberg_marquardt import (
    Linearization,
    MarquardtDamping,
    Stage,
    minimize_least_squares,
)
from .periodograms import Periodograms

MAX_AXES = 12  # inputs in one search; of more, those with the highest periodogram peaks
MAX_WAVES = 24  # further waves take longer to find than to train
MAX_STEPS = 12  # of Levenberg–Marquardt, which converges in three or four from a periodogram peak
INITIAL_DAMPING = 1e-3  # nearly Gauss–Newton, since a peak is close to the minimum
MIN_COST_REDUCTION = 1e-3  # for an iteration or an added wave to count as an improvement
VARIANCE_FLOOR = 1e-11  # relative to y's variance: a smaller residual is float32 rounding
COVARIATE_RCOND = 1e-6  # covariates are float32, so a smaller singular value is rounding
LOOKAHEAD = 4  # waves: each harmonic of a sharp peak is significant only given the others
FALSE_ALARM_RATE = 1e-3  # the probability that noise is accepted as a wave
# Collinear waves cancel within the data and extrapolate badly. A variance inflation factor up to
# 16, as in a beat, has no penalty; each further factor of 16 must halve the squared error.
MAX_FREE_INFLATION, INFLATION_PENALTY = 16.0, 0.25


@dataclass(frozen=True)
class PlaneWaves:
    """The least-squares sum of sinusoids at given frequencies.

    Attributes:
        frequencies: Angular frequencies, `(waves, inputs)`.
        weights: The sine and cosine coefficients for each output, `(waves, 2, outputs)`.
        cost: The logarithm of the mean squared error, plus a collinearity penalty.
        residual: `(rows, outputs)`.
        columns: The sines and cosines, `(waves, 2, rows)`.
    """

    frequencies: Array
    weights: Array
    cost: float
    residual: Array
    columns: Array


def fit_waves(frequencies: Array, x: Array, y: Array, covariates: Array) -> PlaneWaves:
    """Return the sinusoids at `frequencies` that best fit `y`, jointly with `covariates`."""
    return _ProjectedProblem(x, y, covariates).solve_amplitudes(frequencies)


def find_waves(
    x: Array, y: Array, covariates: Array, max_count: int, rng: np.random.Generator
) -> PlaneWaves:
    """Return up to `max_count` sinusoids of `x` that are significant in `y`, given `covariates`.

    Each array has a row for each point. `covariates` must include a constant column.
    """
    problem = _ProjectedProblem(x, y / np.where(np.ptp(y, axis=0), y.std(axis=0), 1), covariates)
    best = problem.solve_amplitudes(np.zeros((0, x.shape[1])))
    periodograms = Periodograms(x, _compute_principal_component(best.residual), MAX_AXES, rng)
    parameter_count = len(periodograms.axes) + 2 * y.shape[1]  # of one wave
    degrees_of_freedom = y.size - y.shape[1] * len(problem.basis)
    latest, required_reduction = best, 0.0
    for count in range(min(max_count, MAX_WAVES)):
        degrees_of_freedom -= parameter_count
        if degrees_of_freedom < parameter_count or np.mean(latest.residual**2) < VARIANCE_FLOOR:
            break
        candidates = [
            problem.solve_amplitudes(np.vstack([latest.frequencies, frequency]))
            for frequency in periodograms.find_peaks(_compute_principal_component(latest.residual))
        ]
        if not candidates:
            break
        latest = min(candidates, key=lambda waves: waves.cost)
        latest = problem.refine_frequencies(latest, periodograms.axes)
        # A Bonferroni bound on the cost reduction of the best fit to pure noise.
        threshold = math.log(periodograms.frequency_count / FALSE_ALARM_RATE) + parameter_count
        required_reduction += max(2 * threshold / degrees_of_freedom, MIN_COST_REDUCTION)
        if latest.cost <= best.cost - required_reduction:
            best, required_reduction = latest, 0.0
        elif count >= len(best.frequencies) + LOOKAHEAD:
            break
    return best


def _compute_principal_component(residual: Array) -> Array:
    """Return the residuals of all outputs, projected on their direction of maximum variance."""
    return residual @ np.linalg.eigh(residual.T @ residual)[1][:, -1]


class _ProjectedProblem:
    """The data, with the covariates projected out of y and of every column fitted to it."""

    def __init__(self, x: Array, y: Array, covariates: Array) -> None:
        norms = np.linalg.norm(covariates, axis=0)
        normalized = covariates[:, norms > 0] / norms[norms > 0]
        self.basis = scipy.linalg.orth(normalized, rcond=COVARIATE_RCOND).T
        self.x, self.y = x, self._remove_covariates(y.T).T

    def solve_amplitudes(self, frequencies: Array) -> PlaneWaves:
        row_count, count = len(self.x), len(frequencies)
        tangent = np.tan(frequencies @ self.x.T / 2)  # the half-angle formulas need one call
        scale = 2 / (1 + tangent * tangent)
        columns = np.stack([tangent * scale, scale - 1], axis=1)
        projected = self._remove_covariates(columns.reshape(-1, row_count))
        gram = projected @ projected.T + VARIANCE_FLOOR * row_count * np.eye(2 * count)
        inverse = np.linalg.inv(gram)
        weights = inverse @ (projected @ self.y)
        residual = self.y - projected.T @ weights
        weights = weights.reshape(count, 2, self.y.shape[1])

        blocks = inverse.reshape(count, 2, count, 2)[range(count), :, range(count)]
        rss_reduction = np.sum(weights * np.linalg.solve(blocks, weights), axis=(1, 2))
        energy = np.sum(weights**2, axis=(1, 2)) * row_count / 2
        inflation = energy / (rss_reduction + VARIANCE_FLOOR)
        penalty = INFLATION_PENALTY * np.log(np.maximum(inflation / MAX_FREE_INFLATION, 1)).sum()
        cost = math.log(np.mean(residual**2) + VARIANCE_FLOOR) + penalty
        return PlaneWaves(frequencies, weights, cost, residual, columns)

    def refine_frequencies(self, waves: PlaneWaves, axes: Array) -> PlaneWaves:
        """Return `waves` with all frequencies optimized along `axes`."""
        x = self.x[:, axes].T
        x = x - x.mean(axis=1, keepdims=True)
        shape = waves.frequencies.shape
        frequencies = minimize_least_squares(
            lambda flat: self._linearize_waves(self.solve_amplitudes(flat.reshape(shape)), x),
            waves.frequencies.reshape(1, -1),
            MarquardtDamping(INITIAL_DAMPING),
            [Stage(1, MAX_STEPS)],
            is_free=np.ravel_multi_index(np.ix_(range(shape[0]), axes), shape).ravel(),
            rss_tolerance=MIN_COST_REDUCTION,
            gradient_tolerance=MIN_COST_REDUCTION,
        )
        return self.solve_amplitudes(frequencies.reshape(shape))

    def _remove_covariates(self, rows: Array) -> Array:
        return rows - rows @ self.basis.T @ self.basis

    def _linearize_waves(self, waves: PlaneWaves, x: Array) -> Linearization:
        """Return the penalized problem in the frequencies, with the amplitudes projected out."""
        sines, cosines = waves.columns.swapaxes(0, 1)
        linear = np.vstack([self.basis, sines, cosines])
        inverse = np.linalg.pinv(linear @ linear.T, hermitian=True)
        hessian, descent = 0.0, 0.0
        for (a, b), residual in zip(waves.weights.transpose(2, 1, 0), waves.residual.T):
            derivative = a[:, None] * cosines - b[:, None] * sines
            jacobian = (derivative[:, None] * x).reshape(-1, len(residual))
            overlap = jacobian @ linear.T
            hessian = hessian + jacobian @ jacobian.T - overlap @ inverse @ overlap.T
            descent = descent + jacobian @ residual
        rss = math.exp(waves.cost) * waves.residual.size
        return Linearization(*(np.array([part]) for part in (rss, hessian, descent)))
