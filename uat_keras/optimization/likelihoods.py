"""Likelihoods: how the size of the noise depends on the curve, and how heavy its tails are.

A measurement is curve + scale·unit_std·e, where e is normal or Student-t. As in a generalized
linear model, unit_std² is a power of the curve: 0, 1 for counts, or 2 for relative noise.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from ..arrays import EPS, Array

type LikelihoodName = Literal["normal", "relative", "poisson", "student_t"]

VARIANCE_POWERS: dict[LikelihoodName, int] = {
    "normal": 0,
    "relative": 2,
    "poisson": 1,
    "student_t": 0,
}
MIN_LEVEL_FRACTION = 0.1  # of the smallest nonzero |y|: a lower curve gets no higher weight
MAX_COUNT = 1e12  # large floats are all integers
MAD_TO_STD = 1.4826  # for a normal distribution
SCALE_ITERATIONS = 8  # of the fixed point; each reduces its error about threefold
TINY = 1e-300

SAMPLE_SIZE = 2**14  # rows from which the variance function is selected
# In units of deviance: the prior odds are 20 to 1 for noise of constant size.
VARIANCE_PENALTY = 6.0
MIN_LEVEL_SPREAD = 0.4  # the standard deviation of ln|curve|, as for a fourfold range
MIN_ZERO_FRACTION = 0.25  # from this fraction of zeros, integers are sparse counts
MAX_SQUARED_Z = 16.0  # a larger squared pseudo-residual is an outlier, and adds no more evidence


@dataclass(frozen=True)
class Likelihood:
    """The distribution of a measurement about the curve, up to its scale.

    Attributes:
        min_level: The smallest |curve| at which the variance function is evaluated.
        sign: That all the measurements have, or 0. A curve of the other sign is at `min_level`.
        tail_degrees: The degrees of freedom of Student's t. Infinite for normal tails.
        is_absolute: Whether the scale is known to be 1, as for counts and for error bars.
    """

    name: LikelihoodName = "normal"
    min_level: float = 0.0
    sign: int = 0
    tail_degrees: float = math.inf
    is_absolute: bool = False

    @classmethod
    def from_name(cls, name: LikelihoodName, y: Array) -> Likelihood:
        """Return the likelihood `name` for the measurements `y`."""
        if not VARIANCE_POWERS[name]:
            return cls(name)
        largest = float(np.abs(y).max()) or 1.0
        smallest = max(float(np.abs(y).min(where=y != 0, initial=largest)), EPS * largest)
        is_absolute = name == "poisson" and are_counts(y)
        sign = int(y.max() > 0) - int(y.min() < 0)
        return cls(name, MIN_LEVEL_FRACTION * smallest, sign, is_absolute=is_absolute)

    @property
    def variance_power(self) -> int:
        return VARIANCE_POWERS[self.name]

    @property
    def is_counting(self) -> bool:
        """Whether the measurements are Poisson counts, and not only proportional to them."""
        return self.name == "poisson" and self.is_absolute

    def compute_unit_std(self, curve: Array, sigma: Array | None = None) -> Array | float:
        """Return the size of the noise about `curve` at a scale of 1: `sigma`, if there is one."""
        if not self.variance_power:
            return 1.0 if sigma is None else sigma
        level = self.sign * curve if self.sign else np.abs(curve)
        return np.maximum(level, self.min_level) ** (self.variance_power / 2)

    def compute_robustness_weights(self, residual: Array, scale: float) -> Array:
        """Return the weights by which reweighted least squares fits Student's t."""
        return (self.tail_degrees + 1) / (self.tail_degrees + (residual / scale) ** 2)

    def compute_tail_weights(self, residual: Array, outlier_rows: Array) -> Array:
        """Return the roots of those weights, at the likeliest scale of the inliers."""
        scale = estimate_scale(np.delete(residual, outlier_rows), self.tail_degrees)
        return np.sqrt(self.compute_robustness_weights(residual, scale))

    def compute_deviance(self, y: Array, curve: Array, sigma: Array | None = None) -> float:
        """Return −2·ln(likelihood) of independent measurements, at the likeliest scale."""
        if self.is_counting:
            mean = np.maximum(curve, np.where(y > 0, self.min_level, 0))
            return 2 * float(np.sum(mean - xlogy(y, mean) + gammaln(y + 1)))
        std = self.compute_unit_std(curve, sigma) * np.ones(len(y))
        residual = (y - curve) / std
        scale = 1.0 if self.is_absolute else estimate_scale(residual, self.tail_degrees)
        deviances = compute_point_deviances(residual, scale, self.tail_degrees)
        return float(deviances.sum() + 2 * np.log(std).sum())


def are_counts(y: Array) -> bool:
    return bool(y.min() >= 0 and y.max() < MAX_COUNT and (y == np.rint(y)).all())


def estimate_scale(residual: Array, tail_degrees: float) -> float:
    """Return the maximum-likelihood scale, by the iteration of Kent, Tyler and Vardi (1994)."""
    squares = residual**2
    if tail_degrees == math.inf:
        return math.sqrt(squares.mean()) or TINY
    variance = np.median(squares) + TINY
    for _ in range(SCALE_ITERATIONS):
        weights = variance / (tail_degrees * variance + squares)
        variance = weights @ squares / weights.sum() + TINY
    return math.sqrt(variance)


def compute_point_deviances(residual: Array, scale: float, tail_degrees: float) -> Array:
    """Return −2·ln(density) of each residual under Student's t."""
    squares, degrees = (residual / scale) ** 2, tail_degrees
    if degrees == math.inf:
        return squares + math.log(math.tau) + 2 * math.log(scale)
    normalization = math.log(degrees) + 2 * (betaln(0.5, degrees / 2) + math.log(scale))
    return (degrees + 1) * np.log1p(squares / degrees) + normalization


def select_variance_function(
    x: Array, y: Array, curve: Array, residual: Array, min_std: float
) -> Likelihood:
    """Return the normal, relative or Poisson likelihood that best explains the size of the noise.

    The noise is measured by the pseudo-residuals of Gasser, Sroka and Jennen-Steinmetz (1986):
    each residual against the line through its neighbors. So lack of fit is not taken for noise.
    Candidates are compared by their pseudo-likelihood (Davidian and Carroll, 1987).

    Args:
        x: In increasing order.
        curve: An estimate of the mean of each `y`.
        residual: `y` less any smooth function of `x`.
        min_std: The size of the rounding error, which is no evidence for any variance function.
    """
    best = Likelihood()
    rows = np.arange(len(y) - 2, step=len(y) // SAMPLE_SIZE + 1) + np.arange(3)[:, None]
    if y.min() < 0 < y.max():
        return best
    poisson = Likelihood.from_name("poisson", y)
    # Counts that are often 0 cannot have symmetric noise of one size, unless they are binary.
    is_sparse = (
        poisson.is_absolute and np.mean(y == 0) > MIN_ZERO_FRACTION and len(np.unique(y)) > 2
    )
    if is_sparse and np.abs(residual).max() > min_std:
        return poisson
    rows = rows[:, np.abs(curve[rows[1]]) > poisson.min_level]
    before, center, after = x[rows]
    fractions = np.where(after > before, (center - before) / (after - before + TINY), 0.5)
    taps = np.array([fractions - 1, np.ones(len(center)), -fractions])
    squares = (taps * residual[rows]).sum(axis=0) ** 2
    if squares.sum() <= 2 * min_std**2 * len(squares):
        return best

    def compute_score(likelihood: Likelihood) -> float:
        variances = ((taps * likelihood.compute_unit_std(curve[rows])) ** 2).sum(axis=0)
        ratios = np.maximum(squares, 0 if likelihood.is_absolute else min_std**2) / variances
        dispersion = 1.0 if likelihood.is_absolute else ratios.mean()
        for _ in range(0 if likelihood.is_absolute else SCALE_ITERATIONS):  # Huber's proposal 2
            dispersion = np.minimum(ratios, MAX_SQUARED_Z * dispersion).mean()
        deviances = np.minimum(ratios / dispersion, MAX_SQUARED_Z) + np.log(dispersion * variances)
        # Neighboring pseudo-residuals share points, which halves their information. A known
        # scale is a sharp prediction, so meeting it is evidence for counts.
        penalty = VARIANCE_PENALTY * (likelihood.name != "normal")
        return deviances.sum() / 2 + penalty - 2 * math.log(len(y)) * likelihood.is_absolute

    candidates = [best, poisson, *[replace(poisson, is_absolute=False)] * poisson.is_absolute]
    if y.all():
        candidates.append(Likelihood.from_name("relative", y))
    # Weights that are nearly equal would change nothing but the name of the likelihood.
    spread = np.log(np.abs(curve[rows[1]])).std()
    return min(
        (c for c in candidates if c is best or c.is_absolute or spread > MIN_LEVEL_SPREAD),
        key=compute_score,
    )
