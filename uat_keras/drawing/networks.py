"""Plots of a network over its target, with the residuals beneath."""

from collections.abc import Iterable
from itertools import chain, islice

import numpy as np
from matplotlib.axes import Axes

from ..arrays import Array
from . import style

Curve = tuple[Array, Array]
FIGURE_SIZE = 8, 4.5  # inches
MAX_NEURON_LINES = 32  # a line keeps all its points, so further neurons are rasterized
RASTER_SCALE = 2  # relative to the figure's dpi, for files saved at a higher one


def plot_network(
    ax: Axes | None,
    curve: Curve,
    *,
    target: tuple[Array, Array, Array] | None,
    neurons: Iterable[Array],
    label: str,
) -> Axes:
    """Draw `curve`, `neurons` at the curve's x, and `target` (x, y, error). Return the axes."""
    ax = style.ensure_axes(ax, *FIGURE_SIZE)
    if target:
        x, y, error = target
        style.draw_target(ax, x, y)
        add_residual_axes(ax, "x", "error").plot(x, error, color=style.ERROR, linewidth=0.9)
    else:
        ax.set_xlabel("x")
    return draw_model(ax, curve, label, neurons, "y")


def draw_model(ax: Axes, curve: Curve, label: str, neurons: Iterable[Array], ylabel: str) -> Axes:
    """Draw the model's curve, its neurons and the legend."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.plot(*curve, color=style.NETWORK, linewidth=1.3, label=label, zorder=3)
    neurons = iter(neurons)
    if first_neurons := list(islice(neurons, MAX_NEURON_LINES + 1)):
        ax.set_ylim(style.compute_limits(np.append(curve[1], 0), 0.75))  # neurons can be far larger
        if len(first_neurons) > MAX_NEURON_LINES:
            _rasterize_curves(ax, curve[0], chain(first_neurons, neurons))
            lines = ax.plot([], [], color=style.SERIES[2], linewidth=0.8)
        else:
            values = np.transpose(first_neurons)
            lines = ax.plot(curve[0], values, "--", color=style.SERIES[2], linewidth=0.8, zorder=1)
        lines[0].set_label("single neurons")
    ax.set_ylabel(style.escape_text(ylabel), **style.LITERAL_TEXT)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=5, frameon=False, borderpad=0)
    return ax


def _rasterize_curves(ax: Axes, x: Array, curves: Iterable[Array]) -> None:
    """Draw `curves` into one image of `ax`, so that memory is independent of their count."""
    xlim, ylim, dpi = ax.get_xlim(), ax.get_ylim(), ax.figure.dpi
    figure = style.create_figure(ax.bbox.width / dpi, ax.bbox.height / dpi, RASTER_SCALE * dpi)
    offscreen = figure.add_axes((0, 0, 1, 1), xlim=xlim, ylim=ylim)
    (line,) = offscreen.plot(x, np.zeros(len(x)), "-", color=style.SERIES[2], lw=0.6, alpha=0.6)
    renderer = figure.canvas.get_renderer()  # type: ignore[attr-defined]
    for values in curves:
        line.set_ydata(values)
        line.draw(renderer)
    pixels = np.array(renderer.buffer_rgba())
    ax.imshow(pixels, extent=(*xlim, *ylim), origin="upper", aspect="auto", zorder=1)


def add_residual_axes(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    """Return new axes that take the bottom quarter of `ax` and share its x axis."""
    if subplot_spec := ax.get_subplotspec():
        rows = subplot_spec.subgridspec(2, 1, height_ratios=(3, 1), hspace=0.08)
        ax.set_subplotspec(rows[0])
        residual_ax = ax.figure.add_subplot(rows[1], sharex=ax)
    else:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom + 0.28 * height, width, 0.72 * height))
        residual_ax = ax.figure.add_axes((left, bottom, width, 0.24 * height), sharex=ax)
    ax.tick_params(labelbottom=False)
    residual_ax.axhline(0, color="0.75", linewidth=0.8, zorder=0)
    return style.label_axes(residual_ax, xlabel, ylabel)
