"""`Series`: the measurements as the optimizer sees them, scaled and with replicates averaged."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..optimization.correlation import INDEPENDENT
from ..optimization.likelihoods import Likelihood
from ..optimization.variable_projection import Observations
from ..results.measurements import Measurements
from .quantization import estimate_rounding_error

MIN_RANGE, MAX_RANGE = 1e-140, 1e140  # of x and y, whose squares must not overflow
MAX_REPLICATED_X_COUNT = 50  # with fewer distinct x, the noise estimate needs the replicates too
# In a series of at least MIN_TRIM_POINT_COUNT points, one in POINTS_PER_REMOTE at each end may be
# remote: further from the others than REMOTE_DISTANCE times their range.
MIN_TRIM_POINT_COUNT, POINTS_PER_REMOTE, REMOTE_DISTANCE = 20, 50, 3.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Series(Observations):
    """Points with distinct t = (x − x_origin)/x_span and z = (y − y_origin)/y_scale.

    The weights have a mean of 1 until rows are selected.

    Attributes:
        rss_floor: The RSS that rounding error alone explains.
        unit_std: The standard deviation of a weighted z if the likelihood's scale is 1.
        is_absolute: Whether that scale is known to be at least 1.
        has_discrepancy: Whether the weights are tolerances, from `discrepancy.add_discrepancy`.
        in_days: Whether x is time, in days.
        replicate_rss, replicate_count: The pure error among points that share an x, and its
            degrees of freedom. Both are zero unless the noise estimate needs them.
    """

    x_origin: float = 0.0
    x_span: float = 1.0
    y_origin: float = 0.0
    y_scale: float = 1.0
    rss_floor: float = 0.0
    unit_std: float = 1.0
    is_absolute: bool = False
    has_discrepancy: bool = False
    in_days: bool = False
    replicate_rss: float = 0.0
    replicate_count: int = 0

    @property
    def point_count(self) -> int:
        return len(self.t) + self.replicate_count

    @property
    def t_at_zero(self) -> float:
        """The t of x = 0."""
        return -self.x_origin / self.x_span

    @property
    def halving_penalty(self) -> float:
        """The penalty that a model recovers only by halving the RSS."""
        return self.point_count * math.log(2)

    @property
    def min_variance(self) -> float:
        """The least variance that a weighted z can have: from rounding, or as it is known."""
        return max(self.rss_floor / len(self.t), self.is_absolute * self.unit_std**2)

    def scale_x(self, x: Array) -> Array:
        return (x - self.x_origin) / self.x_span

    def can_test_autocorrelation(self, rss: float) -> bool:
        """Return False for means of replicates, and for an `rss` that is only rounding error."""
        return not self.replicate_count and rss > self.rss_floor

    def select_rows(self, rows: Any) -> Series:
        t, z = self.t[rows], self.z[rows]
        root_weights = None if self.root_weights is None else self.root_weights[rows]
        rss_floor = self.rss_floor * len(t) / len(self.t)
        return replace(self, t=t, z=z, root_weights=root_weights, rss_floor=rss_floor)

    def with_independent_noise(self) -> Series:
        return replace(self, correlation=INDEPENDENT)


def scale_measurements(
    data: Measurements, likelihood: Likelihood, *, center: bool, trim: bool
) -> tuple[Series, Series]:
    """Return the series of all the points, and the series on which to search.

    Points that share an x become their weighted mean, which changes no least-squares solution.

    Args:
        center: Whether y may be shifted, which needs a model with a constant.
        trim: Whether to leave remote x out of the second series. They then have t outside [0, 1].
    """
    x, y, weights, replicate_rss = _average_replicates(data)
    bulk = _find_bulk(x) if trim else slice(0, len(x))
    x_origin, x_span = float(x[bulk][0]), float(x[bulk][-1] - x[bulk][0])
    y_min, y_max = float(y[bulk].min()), float(y[bulk].max())
    y_origin = (y_min + y_max) / 2 if center else 0.0
    y_scale = max(y_max - y_origin, y_origin - y_min) or 1.0
    if not (MIN_RANGE < y_scale < MAX_RANGE and MIN_RANGE < x_span < MAX_RANGE):
        raise ValueError(
            f"Expected `x` and `y` to vary by {MIN_RANGE:g} to {MAX_RANGE:g}, or their squares "
            f"overflow. Received: {x_span:.3g} and {y_scale:.3g}"
        )
    mean_weight = 1.0 if weights is None else weights.mean()
    root_weights = None if weights is None else np.sqrt(weights / mean_weight)
    if root_weights is not None and center:  # so that the heaviest points keep their precision
        y_origin = float(np.average(y[bulk], weights=root_weights[bulk] ** 2))
    t, z = (x - x_origin) / x_span, (y - y_origin) / y_scale
    error = estimate_rounding_error(data, likelihood.is_counting) * math.sqrt(len(t) / len(data.y))
    min_sigma = 1.0 if data.sigma is None else data.sigma.min()
    series = Series(
        t=t,
        z=z,
        root_weights=root_weights,
        x_origin=x_origin,
        x_span=x_span,
        y_origin=y_origin,
        y_scale=y_scale,
        rss_floor=len(t) * (error / y_scale) ** 2,
        unit_std=min_sigma / y_scale / math.sqrt(mean_weight),
        is_absolute=likelihood.is_absolute,
        in_days=data.in_days,
    )
    replicate_rss = replicate_rss / mean_weight / y_scale**2
    if len(x) < MAX_REPLICATED_X_COUNT and replicate_rss > series.rss_floor:
        series = replace(series, replicate_rss=replicate_rss, replicate_count=len(data.x) - len(x))
    return series, series if len(x[bulk]) == len(x) else series.select_rows(bulk)


def _average_replicates(data: Measurements) -> tuple[Array, Array, Array | None, float]:
    """Return the distinct x, the mean y and total weight at each, and the RSS about the means."""
    weights = None if data.sigma is None else (data.sigma.min() / data.sigma) ** 2
    is_repeated = data.x[1:] == data.x[:-1]
    if not is_repeated.any():
        return data.x, data.y, weights, 0.0
    starts = np.flatnonzero(np.append(True, ~is_repeated))
    weights = np.ones(len(data.x)) if weights is None else weights
    totals = np.add.reduceat(weights, starts)
    means = np.add.reduceat(weights * data.y, starts) / totals
    deviations = data.y - np.repeat(means, np.diff(starts, append=len(weights)))
    return data.x[starts], means, totals, float(weights @ deviations**2)


def _find_bulk(x: Array) -> slice:
    """Return the rows of the sorted `x` that are not remote."""
    tail_count = max(1, len(x) // POINTS_PER_REMOTE)
    low, high = x[tail_count], x[-1 - tail_count]
    margin = REMOTE_DISTANCE * (high - low)
    if len(x) < MIN_TRIM_POINT_COUNT or x[-1] - x[0] <= high - low + margin:
        return slice(0, len(x))
    return slice(*np.searchsorted(x, [low - margin, high + margin]).tolist())
