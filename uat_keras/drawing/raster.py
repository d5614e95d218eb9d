"""An indexed-color image that changes on every frame."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from ..arrays import Array, Interval
from .grid import Lattice

MAX_MAGNITUDE = 1e30  # a diverged prediction is clipped to this, so that its sums fit in float32


class Raster(Artist):
    """Fills `ax` with `colors[indices]`, without the resampling that `imshow` does on each draw.

    Args:
        like: A raster whose size to copy, because equal axes can differ by a pixel of rounding.

    Attributes:
        indices: The color index of each pixel, bottom row first.
        centers: The x of each pixel column and the y of each pixel row, in data coordinates.
    """

    def __init__(self, ax: Axes, colors: Any, like: Raster | None = None) -> None:
        super().__init__()
        self.colors = np.round(255 * to_rgba_array(colors)).astype(np.uint8)
        corners = np.floor(ax.bbox.get_points()).astype(int) + [[2, 2], [0, 0]]  # inside the spines
        if like:
            corners[1] = corners[0] + like.indices.shape[::-1]
        self._origin, sizes = corners[0].tolist(), corners[1] - corners[0]
        bounds = ax.transData.inverted().transform(corners + [[0.5], [-0.5]])
        self.centers = [np.linspace(low, high, size) for low, high, size in zip(*bounds, sizes)]
        self.indices: Array = np.zeros(sizes[::-1], np.uint8)
        ax.add_artist(self)

    def draw(self, renderer: Any) -> None:
        pixels = self.colors.view(np.uint32).take(self.indices)[..., None].view(np.uint8)
        renderer.draw_image(renderer.new_gc(), *self._origin, pixels)

    def create_resampler(self, lattice: Lattice, transpose: bool = False) -> Callable[..., Array]:
        """Return a bilinear map from shape (lattice point, channel) to (channel, row, column).

        With `transpose`, the lattice's second input is on the horizontal axis.
        """
        axes, rows = (lattice.axes[::-1], lattice.rows.T) if transpose else lattice
        horizontal, vertical = map(create_interpolation_matrix, axes, self.centers, strict=True)

        def resample_values(values: Array) -> Array:
            finite = np.nan_to_num(values).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype(np.float32)
            return vertical @ finite.T[:, rows] @ horizontal.T

        return resample_values


def create_interpolation_matrix(source: Array, destination: Array) -> Array:
    """Return the matrix that interpolates linearly from `source` points to `destination` points."""
    positions = np.interp(destination, source, np.arange(len(source)))
    return (1 - np.abs(positions[:, None] - np.arange(len(source)))).clip(0).astype(np.float32)


def quantize_values(values: Array, limits: Interval, bin_count: int) -> Array:
    """Return each value's index among `bin_count` equal bins over `limits`, clipped to them."""
    low, high = limits
    return ((values - low) * (bin_count / (high - low))).clip(0, bin_count - 1).astype(np.uint8)
