"""A regression on two inputs, or an image: the target, the prediction and the error as rasters."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from PIL import Image

from ...arrays import Array, Interval
from .. import style, theme
from ..grid import Lattice
from ..raster import Raster, quantize_values
from ..run import Record, Run
from .base import PANEL_GAP, Box, Dataset, View, is_smooth

# Further colors would enlarge the GIF with little visible gain.
VALUE_LEVELS, ERROR_LEVELS, RGB_LEVELS = 24, 11, 64
ERROR_RANGE = 0.25  # fraction of the target's range, in each direction
MAX_POINTS = 5000  # of scattered data, between which the target is interpolated
VALUE_COLORS = colormaps["viridis"](np.linspace(0, 1, VALUE_LEVELS))
ERROR_COLORS = colormaps["RdBu_r"](np.linspace(0.05, 0.95, ERROR_LEVELS))
ERROR_COLORS[ERROR_LEVELS // 2] = 1  # white, because gray is reserved for extrapolation
GRAY = to_rgba_array("#d9dcdf")
OVERLAY_OPACITY = 0.75  # of the gray over an extrapolated prediction


class SurfaceView(View):
    """Outside the data, the target and the error are gray and the prediction has a gray overlay."""

    def __init__(self, box: Box, dataset: Dataset, runs: Sequence[Run]) -> None:
        titles = ["target", "prediction", "error"] if len(runs) == 1 else ["target"]
        axes, transpose = _add_axes(box, dataset, runs, count=max(len(titles), 1 + len(runs)))
        for ax, title in zip(axes, titles):
            ax.set_title(title, loc="left", size=11, pad=4, y=1, color="black")
        self.target = _resample_target(axes[0], dataset, transpose)
        self.is_outside = np.isnan(self.target[0])
        self.target[:, self.is_outside] = dataset.y.mean(axis=0)[:, None]

        limits = style.compute_limits(dataset.y, 0)
        self.palette = _Palette(self.target, limits)
        colors = self.palette.colors
        target = Raster(axes[0], np.vstack([colors, GRAY]))
        target.indices = np.where(self.is_outside, len(colors), self.palette.to_index(self.target))
        if not _is_rgb(dataset):
            _add_colorbar(axes[0], VALUE_COLORS, limits)

        self.axes = axes[1 : 1 + len(runs)]
        overlaid = (1 - OVERLAY_OPACITY) * colors + OVERLAY_OPACITY * GRAY
        self.rasters = [Raster(ax, np.vstack([colors, overlaid]), like=target) for ax in self.axes]
        self.resamplers = [
            raster.create_resampler(lattice, transpose)
            for raster, run in zip(self.rasters, runs)
            if (lattice := Lattice.from_points(run.x))
        ]

        max_error = ERROR_RANGE * (limits[1] - limits[0])
        self.error, self.error_limits = None, (-max_error, max_error)
        if "error" in titles:
            self.error = Raster(axes[-1], np.vstack([ERROR_COLORS, GRAY]), like=target)
            _add_colorbar(axes[-1], ERROR_COLORS, self.error_limits)
        errors = [self.error] if self.error else []
        self.animated_artists = [*self.rasters, *errors]
        self.colors = np.vstack([raster.colors for raster in (target, self.rasters[0], *errors)])

    @classmethod
    def get_height(cls, runs: Sequence[Run]) -> float:
        return 5.4

    def update_artists(self, records: Sequence[Record]) -> None:
        images = [resample(r.prediction) for resample, r in zip(self.resamplers, records)]
        overlay_offsets = self.is_outside * np.uint8(len(self.palette.colors))
        for raster, image in zip(self.rasters, images):
            raster.indices = self.palette.to_index(image) + overlay_offsets
        if self.error:
            error = (images[0] - self.target).mean(axis=0)
            self.error.indices = quantize_values(error, self.error_limits, ERROR_LEVELS)
            self.error.indices[self.is_outside] = ERROR_LEVELS  # the index of GRAY


class _Palette:
    """A colormap for one channel, or the target's median-cut palette for three."""

    def __init__(self, target: Array, limits: Interval) -> None:
        self.limits, self.image, self.colors = limits, None, VALUE_COLORS
        if len(target) > 1:
            self.image = self._to_image(target).quantize(RGB_LEVELS)
            self.colors = to_rgba_array(np.reshape(self.image.getpalette() or [], (-1, 3)) / 255)

    def to_index(self, values: Array) -> Array:
        """Return each pixel's index into `colors`, for `values` of shape (channel, row, column)."""
        if self.image is None:
            return quantize_values(values[0], self.limits, VALUE_LEVELS)
        indexed = self._to_image(values).quantize(palette=self.image, dither=Image.Dither.NONE)
        return np.asarray(indexed)

    def _to_image(self, values: Array) -> Image.Image:
        return Image.fromarray(np.dstack(list(quantize_values(values, self.limits, 256))))


def _is_rgb(dataset: Dataset) -> bool:
    return dataset.y.shape[1] == 3


def _add_axes(
    box: Box, dataset: Dataset, runs: Sequence[Run], count: int
) -> tuple[list[Axes], bool]:
    """Return a row of `count` axes, and whether the second input is on their horizontal axis."""
    box = box._replace(height=box.height - 0.25)  # space for the titles
    lattice = Lattice.from_points(dataset.x)
    if lattice and (_is_rgb(dataset) or _has_texture(dataset.y[lattice.rows])):
        return _add_image_axes(box, dataset, lattice, count)
    axes = box.add_axes_row(count, *dataset.get_labels(*(dataset.x_names or ("x₁", "x₂"))))
    xlim, ylim = (style.compute_limits(values, 0) for values in np.vstack([r.x for r in runs]).T)
    axes[0].set(xlim=xlim, ylim=ylim)
    return axes, False


def _add_image_axes(
    box: Box, dataset: Dataset, lattice: Lattice, count: int
) -> tuple[list[Axes], bool]:
    """Like `_add_axes`, with square pixels and the array's first row at the top."""
    transpose = bool(dataset.x[0, 0] == dataset.x[1, 0])
    row_count, column_count = (lattice.rows.T if transpose else lattice.rows).shape
    width = min(box.split_columns(count)[0].width, box.height * column_count / row_count)
    height = width * row_count / column_count
    bottom = box.bottom + (box.height - height) / 2
    box = box._replace(bottom=bottom, width=count * (width + PANEL_GAP) - PANEL_GAP, height=height)
    axes = box.add_axes_row(count, *dataset.get_labels("", ""))
    horizontal, vertical = _get_coordinates(dataset.x, transpose)
    axes[0].set(xlim=(horizontal[0], horizontal[-1]), ylim=(vertical[-1], vertical[0]))
    for ax in axes:
        ax.set(xticks=[], yticks=[], frame_on=False)
    return axes, transpose


def _get_coordinates(x: Array, transpose: bool) -> Array:
    """Return the horizontal and the vertical coordinates of `x` as two rows."""
    return x.T[::-1] if transpose else x.T


def _resample_target(ax: Axes, dataset: Dataset, transpose: bool) -> Array:
    """Return `y` at each pixel of `ax` with shape (channel, row, column), NaN outside the data."""
    raster = Raster(ax, GRAY)  # created only for its pixel coordinates
    raster.remove()
    if lattice := Lattice.from_points(dataset.x):
        target = raster.create_resampler(lattice, transpose)(dataset.y)
    else:
        target = _interpolate_scattered(dataset, *raster.centers)
    outside_columns, outside_rows = (
        (centers < values.min()) | (centers > values.max())
        for centers, values in zip(raster.centers, _get_coordinates(dataset.x, transpose))
    )
    target[:, outside_rows[:, None] | outside_columns] = np.nan
    return target


def _has_texture(values: Array) -> bool:
    """Return whether the gradient of `values` is noisy, as in a photograph."""
    return not all(is_smooth(np.diff(v, axis=0)) for v in (values, values.swapaxes(0, 1)))


def _interpolate_scattered(dataset: Dataset, horizontal: Array, vertical: Array) -> Array:
    """Interpolate `y` linearly on a Delaunay triangulation, with NaN outside its convex hull."""
    from scipy.interpolate import griddata
    from scipy.spatial import QhullError

    rows = style.sample_indices(len(dataset.x), MAX_POINTS)
    pixels = np.meshgrid(horizontal, vertical)
    try:
        values = griddata(dataset.x[rows], dataset.y[rows], pixels, rescale=True)
    except QhullError:
        raise ValueError(
            "Expected `x` to span a plane. Received: collinear points. "
            "Record at `x` itself to plot predicted against true values."
        ) from None
    return np.moveaxis(values, -1, 0).astype(np.float32)


def _add_colorbar(ax: Axes, colors: Array, limits: Interval) -> None:
    """Add a horizontal colorbar to the right of the title of `ax`."""
    mappable = ScalarMappable(Normalize(*limits), ListedColormap(colors))
    inset = theme.reset_axes(ax.inset_axes((0.48, 1.025, 0.42, 0.035)))
    bar = ax.figure.colorbar(mappable, cax=inset, location="top", ticks=limits, format="{x:.2g}")
    bar.minorticks_off()
    bar.ax.tick_params(labelsize=7.5, length=0, pad=1)
    bar.ax.spines[:].set_visible(False)
