"""Plots and animations of networks of several inputs: images for two, and slices for more.

`x` has a row for each value. It is a square grid for two inputs, with the first varying fastest,
and for more a line along each input in turn.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..arrays import EPS, Array, Interval
from . import style, theme
from .animation import Animation, Scene
from .caption import Caption
from .grid import Lattice
from .raster import Raster, quantize_values

FIGURE_SIZE = 10, 4.5  # inches
COLOR_LEVELS = 24  # in an animation; further colors would enlarge the GIF
ERROR_MARGIN = 20  # a logarithmic axis ends this factor below the best network's largest error


def plot_box(
    ax: Axes | None, x: Array, y: Array, predicted: Array, names: Sequence[str], label: str
) -> Axes:
    """Draw `predicted` and its error against the target `y`, and return the first panel."""
    ax = style.ensure_axes(ax, *FIGURE_SIZE)
    if len(names) == 2:
        panels = _split_axes(ax, [1], 2)[0]
        _plot_surface(panels, x, predicted, predicted - y, names, label)
        return ax
    upper, lower = _split_axes(ax, [2, 1], len(names))
    _draw_slices(upper, lower, x, y, predicted, names)
    for panel, errors in zip(lower, np.split(predicted - y, len(names))):
        panel.lines[0].set_ydata(errors)
        panel.set_ylim(style.compute_limits(predicted - y, 0.08))
    ax.set_ylim(style.compute_limits(np.append(y, predicted), 0.06))
    ax.lines[1].set_label(label)
    lower[0].set_ylabel("error")
    legend = upper[-1].legend(handles=ax.lines, **theme.PANEL_LEGEND | {"bbox_to_anchor": (1, 1)})
    legend.set_in_layout(False)  # it is wider than its panel
    upper[-1].set_title(" ")  # reserves its height
    return ax


def _split_axes(ax: Axes, height_ratios: list[int], column_count: int) -> Any:
    """Return a grid of axes in the space of `ax`, which becomes the first of them."""
    figure, row_count = ax.figure, len(height_ratios)
    if not (subplot_spec := ax.get_subplotspec()):
        left, bottom, right, top = ax.get_position().extents
        subplot_spec = figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0]
    grid = subplot_spec.subgridspec(row_count, column_count, height_ratios=height_ratios)
    ax.set_subplotspec(grid[0])
    others = [figure.add_subplot(grid[index]) for index in range(1, row_count * column_count)]
    return np.array([ax, *others], object).reshape(row_count, column_count)


def _plot_surface(
    panels: Any, x: Array, predicted: Array, errors: Array, names: Sequence[str], label: str
) -> None:
    side, limit = math.isqrt(len(x)), np.abs(errors).max() or 1
    images = (label, predicted, "viridis", None), ("error", errors, "RdBu_r", (-limit, limit))
    for panel, (title, values, colormap, limits) in zip(panels, images):
        grids = (column.reshape(side, side) for column in (*x.T, values))
        mesh = panel.pcolormesh(*grids, cmap=colormap, shading="gouraud", rasterized=True)
        mesh.set_clim(limits)
        panel.figure.colorbar(mesh, ax=panel)
        style.label_axes(panel, *names).set_title(title, loc="left")


def _draw_slices(
    upper: Any, lower: Any, x: Array, y: Array, predicted: Array, names: Sequence[str]
) -> None:
    """Draw a column for each input, with a dotted line at its value in the other columns."""
    lines, targets, curves = (np.split(values, len(names)) for values in (x, y, predicted))
    for index, (top, bottom) in enumerate(zip(upper, lower)):
        line = lines[index][:, index]
        style.draw_target(top, line, targets[index])
        top.plot(line, curves[index], "-", color=style.NETWORK, linewidth=1.3)
        bottom.plot(line, np.ones(len(line)), "-", color=style.ERROR, linewidth=0.9)
        bottom.axvline(lines[index - 1][0, index], color="0.6", linestyle=":", linewidth=1)
        bottom.sharex(top)
        bottom.xaxis.set_major_locator(MaxNLocator(2))
        bottom.ticklabel_format(axis="x", scilimits=(-3, 4))  # longer labels would overlap
        style.label_axes(top, ylabel="" if index else "y").tick_params(labelbottom=False)
        style.label_axes(bottom, names[index]).tick_params("x", labelsize=8)
        for panel, first in ((top, upper[0]), (bottom, lower[0])) if index else ():
            panel.sharey(first)
            panel.tick_params(labelleft=False)
            panel.yaxis.get_offset_text().set_visible(False)
        top.xaxis.get_offset_text().set_visible(False)


def animate_box(
    x: Array,
    y: Array,
    predictions: Sequence[Array],
    captions: Sequence[str],
    names: Sequence[str],
    fps: float,
) -> Animation:
    """Return an animation of `predictions`, with their errors on one logarithmic scale."""
    floor = EPS * np.abs(y).max() or EPS
    errors = np.abs(np.subtract(predictions, y)).clip(floor)
    limits = errors.max(axis=1).min() / ERROR_MARGIN, 2 * errors.max()

    def create_scene() -> Scene:
        figure = style.create_figure(*FIGURE_SIZE)
        add_panels = _add_surface_panels if len(names) == 2 else _add_slice_panels
        artists, set_values = add_panels(figure, x, y, names, limits)
        caption = Caption(figure, 80, 418, style.FOREGROUND)

        def update_frame(index: int) -> None:
            caption.text = captions[index]
            set_values(predictions[index], errors[index])

        colors = [row for each in artists if isinstance(each, Raster) for row in each.colors]
        return Scene(figure, [*artists, caption], update_frame, len(captions), colors)

    return Animation(create_scene, fps)


def _add_slice_panels(
    figure: Figure, x: Array, y: Array, names: Sequence[str], error_limits: Interval
) -> tuple[list[Any], Any]:
    """Return the animated artists, and a function that sets their prediction and errors."""
    margins = {"left": 0.09, "right": 0.97, "bottom": 0.13, "top": 0.88}
    grid = figure.add_gridspec(
        2, len(names), height_ratios=(2, 1), wspace=0.3, hspace=0.1, **margins
    )
    upper, lower = ([theme.reset_axes(ax) for ax in row] for row in grid.subplots(squeeze=False))
    _draw_slices(upper, lower, x, y, y, names)
    upper[0].set_ylim(style.compute_limits(y, 0.15))
    lower[0].set(yscale="log", ylim=error_limits, ylabel="absolute error")
    lower[0].yaxis.set_major_formatter("{x:g}")
    lower[0].minorticks_off()
    lines = [ax.lines[1] for ax in upper] + [ax.lines[0] for ax in lower]

    def set_values(predicted: Array, errors: Array) -> None:
        for line, values in zip(lines, np.split(np.append(predicted, errors), len(lines))):
            line.set_ydata(values)

    return lines, set_values


def _add_surface_panels(
    figure: Figure, x: Array, y: Array, names: Sequence[str], error_limits: Interval
) -> tuple[list[Any], Any]:
    """Like `_add_slice_panels`, with images of the target, the network and the error."""
    y_limits, side = style.compute_limits(y, 0), math.isqrt(len(x))
    lattice = Lattice((x[:side, 0], x[::side, 1]), np.arange(len(x)).reshape(side, side))
    rasters: list[Raster] = []
    for index, title in enumerate(["target", "network", "absolute error"]):
        left, is_error = 0.08 + 0.305 * index, index == 2
        ax = theme.reset_axes(figure.add_axes((left, 0.26, 0.26, 0.57)))
        ax.set(xlim=x[[0, -1], 0], ylim=x[[0, -1], 1])
        ax.set_title(title, loc="left", pad=4, y=1, **theme.TEXT)
        style.label_axes(ax, names[0], "" if index else names[1]).tick_params(labelleft=not index)
        ax.yaxis.get_offset_text().set_visible(False)
        mappable = ScalarMappable(cmap="magma_r" if is_error else "viridis")
        colors = mappable.cmap(np.linspace(0, 1, COLOR_LEVELS))
        mappable.set_cmap(ListedColormap(colors))
        mappable.set_norm(LogNorm(*error_limits) if is_error else Normalize(*y_limits))
        bar_ax = theme.reset_axes(figure.add_axes((left, 0.09, 0.26, 0.03)))
        bar = figure.colorbar(mappable, bar_ax, location="bottom", format="{x:g}")
        bar.minorticks_off()
        bar.locator.set_params(**{"numticks" if is_error else "nbins": 4})
        rasters.append(Raster(ax, colors, like=next(iter(rasters), None)))
    resample = rasters[0].create_resampler(lattice)

    def set_image(raster: Raster, values: Array, limits: Interval) -> None:
        fractions = (values - limits[0]) / (limits[1] - limits[0])  # the resampler uses float32
        raster.indices = quantize_values(resample(fractions[:, None])[0], (0, 1), COLOR_LEVELS)

    def set_values(predicted: Array, errors: Array) -> None:
        set_image(rasters[1], predicted, y_limits)
        set_image(rasters[2], np.log(errors), tuple(np.log(error_limits)))

    set_image(rasters[0], y, y_limits)
    return rasters[1:], set_values
