"""`BoxTarget`: a function on a box, its sample points, and the map to scaled coordinates."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...arrays import Array, Interval
from ...expressions.rounding import choose_origin
from ...results.hidden_layer import HiddenLayer
from ..target import Function

POOL_SIZE = 2**15
FACE_MARGIN = 0.25  # a point drawn in a box that is this much wider is clipped onto its faces
DEPENDENCE_CHUNK_COUNT = 64  # most inputs show their effect in the first chunk of the pool
LINE_POINT_COUNT, GRID_SIDE, SLICE_POINT_COUNT = 4001, 101, 201  # stored for plots


class Samples(NamedTuple):
    """Rows `x` in raw units, and the function's values `y`."""

    x: Array
    y: Array

    def select_rows(self, indices: Any) -> Samples:
        return Samples(self.x[indices], self.y[indices])


def concatenate_samples(*parts: Samples) -> Samples:
    return Samples(*map(np.concatenate, zip(*parts)))


def list_quasirandom_points(shift: Array, start: int, stop: int) -> Array:
    """Return points of a Kronecker sequence in the unit cube, with a Cranley–Patterson `shift`.

    Its steps are the powers of the generalized golden ratio, the root of φ^(d+1) = φ + 1. SciPy's
    Sobol sequence would take half a second to import.
    """
    ratio = np.roots([1, *[0] * (len(shift) - 1), -1, -1]).real.max()
    return (shift + np.arange(start, stop)[:, None] / ratio ** np.arange(1, len(shift) + 1)) % 1


class BoxTarget:
    """A function on a box. Scaled coordinates span [−1, 1], and omit the inputs that it ignores.

    Attributes:
        pool: Samples that cover the box, its faces and its corners.
        is_active: Whether the function depends on each input.
        y_center, y_scale: The middle and the width of the function's range on the pool.
    """

    def __init__(self, f: Callable[..., Any], box: Sequence[Interval], rng: np.random.Generator):

        self.f, self.rng = Function(f), rng
        self.low, self.high = np.array(box).T
        self.center = self.low + (self.high - self.low) / 2
        self.radius = np.minimum(self.high - self.center, self.center - self.low)
        self.origin = np.array([choose_origin(*interval) for interval in box])

        corners = self.sample_function(np.array(list(itertools.product(*box))))
        self.pool = concatenate_samples(corners, *self.draw_samples(POOL_SIZE))
        self.is_active = np.array([self._depends_on(index) for index in range(len(box))])
        self.is_active |= not self.is_active.any()  # a feature may yet be found between samples
        self.y_scale = float(np.ptp(self.pool.y)) or 1.0
        self.y_center = float(self.pool.y.min() + np.ptp(self.pool.y) / 2)

    def sample_function(self, x: Array) -> Samples:
        """Return the samples at the rows `x`, clipped to the box."""
        x = x.clip(self.low, self.high)
        return Samples(x, self.f(*x.T))

    def draw_samples(self, count: int) -> tuple[Samples, Samples]:
        """Return new quasi-random samples: half uniform, half on and near the boundary."""
        shifts = self.rng.random((2, len(self.center)))
        uniform, outer = (list_quasirandom_points(shift, 0, count // 2) for shift in shifts)
        chebyshev, widened = np.split(outer, 2)
        outer = np.vstack([np.cos(np.pi * chebyshev), (1 + FACE_MARGIN) * (2 * widened - 1)])
        first, second = (self.center + self.radius * t for t in (2 * uniform - 1, outer))
        return self.sample_function(first), self.sample_function(second)

    def _depends_on(self, index: int) -> bool:
        """Return whether changing only the input `index` changes any value in the pool."""
        for rows in np.array_split(np.arange(len(self.pool.y)), DEPENDENCE_CHUNK_COUNT):
            x, y = self.pool.select_rows(rows)
            x[:, index] = self.rng.uniform(self.low[index], self.high[index], len(x))
            if (self.sample_function(x).y != y).any():
                return True
        return False

    def scale_points(self, x: Array) -> Array:
        return ((x - self.center) / self.radius)[:, self.is_active]

    def snap_offsets(self, x: Array) -> Array:
        """Return the offsets of `x` from the center, such that center ± offset are both exact."""
        offsets, magnitude = (x - self.center).clip(-self.radius, self.radius), np.abs(self.center)
        return np.copysign(magnitude + np.abs(offsets) - magnitude, offsets)

    def unscale_layer(self, activation: str, inner: Array, weights: Array) -> HiddenLayer:
        """Return in raw units the neurons whose rows of `inner` are scaled slopes and a bias."""
        kernel = np.zeros((len(self.center), len(inner)))
        kernel[self.is_active] = (inner[:, :-1] / self.radius[self.is_active]).T
        bias = inner[:, -1] + (self.origin - self.center) @ kernel
        return HiddenLayer(activation, self.origin, kernel, bias, self.y_scale * weights)

    def sample_for_plots(self) -> Samples:
        """Return a line, a grid, or slices through the sample that is farthest from the median."""
        input_count = len(self.center)
        if input_count == 1:
            return self.sample_function(np.linspace(self.low, self.high, LINE_POINT_COUNT))
        if input_count == 2:
            grid = np.meshgrid(*np.linspace(self.low, self.high, GRID_SIDE).T)
            return self.sample_function(np.stack(grid, axis=-1).reshape(-1, 2))
        anchor = self.pool.x[np.abs(self.pool.y - np.median(self.pool.y)).argmax()]
        line = np.linspace(self.low, self.high, SLICE_POINT_COUNT)
        slices = np.where(np.eye(input_count, dtype=bool)[:, None], line, anchor)
        return self.sample_function(slices.reshape(-1, input_count))
