"""The plot of a fit: its measurements, curve and band, with the residuals beneath."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..arrays import Array
from . import style
from .networks import FIGURE_SIZE, Curve, add_residual_axes, draw_model

MIN_LOG_RATIO = 30  # of the largest value to the smallest positive one, for a logarithmic axis
MAX_MEDIAN_FRACTION = 0.15  # of the largest x: with a lower median, a linear axis is crowded
MIN_NOISE_RATIO = 5  # of the largest noise to the smallest, for a logarithmic y to suit it
MAX_ERROR_BARS = 2000  # more only overlap


class Points(NamedTuple):
    x: Array
    y: Array
    residuals: Array
    is_outlier: Array
    sigma: Array | None = None


def is_spaced_in_decades(x: Array) -> bool:
    """Return whether `x` is spaced as doses or frequencies are. It may include 0."""
    return _spans_decades(x) and np.median(np.unique(x)) < MAX_MEDIAN_FRACTION * x.max()


def is_noisy_in_decades(y: Array, std: Array | float) -> bool:
    """Return whether `y` spans decades, and its noise is small enough to show the lowest."""
    return _spans_decades(y) and bool(np.max(std) > MIN_NOISE_RATIO * np.min(std))


def _spans_decades(values: Array) -> bool:
    smallest = values.min(where=values > 0, initial=np.inf)
    return bool(values.min() >= 0 and values.max() >= MIN_LOG_RATIO * smallest)


def plot_fit(
    ax: Axes | None,
    points: Points,
    curve: Curve,
    band: tuple[Array, Array],
    neurons: Iterable[Array],
    labels: tuple[str, str, str],
    is_logarithmic: tuple[bool, bool] = (False, False),
) -> Axes:
    """Draw `points` and `curve`, and return the axes.

    Args:
        band, neurons: At the curve's x.
        labels: Of x, y and the residuals.
        is_logarithmic: For x and for y.
    """
    ax = style.ensure_axes(ax, *FIGURE_SIZE)
    is_outlier = points.is_outlier
    x, y, residuals = (values[~is_outlier] for values in points[:3])
    for values, set_scale, is_log in zip((x, y), (ax.set_xscale, ax.set_yscale), is_logarithmic):
        if is_log:
            _set_log_scale(set_scale, values)
    if points.sigma is not None:
        rows = style.sample_indices(len(x), MAX_ERROR_BARS)
        sigma = points.sigma[~is_outlier][rows]
        ax.vlines(x[rows], y[rows] - sigma, y[rows] + sigma, color=style.DATA, linewidth=0.8)
    style.draw_points(ax, x, y)
    ax.autoscale_view()
    limits = np.array(ax.get_ylim())
    label = "95% band" if points.sigma is None else "95% band of the curve"
    ax.fill_between(curve[0], *band, color=style.NETWORK, alpha=0.15, linewidth=0, label=label)
    # Neither a wide band nor an outlier may compress the data into a line.
    scale = ax.yaxis.get_transform()
    low, high = scale.inverted().transform(style.compute_limits(scale.transform(limits), 0.2))
    low = limits[0] if is_logarithmic[1] else low
    if is_outlier.any():
        clipped = points.y[is_outlier].clip(*limits)
        ax.plot(points.x[is_outlier], clipped, "x", color=style.FOREGROUND, ms=5, label="outliers")
    ax.set_ylim(*np.clip(ax.get_ylim(), low, high))
    residual_ax = add_residual_axes(ax, labels[0], labels[2])
    style.draw_points(residual_ax, x, residuals, color=style.ERROR)
    style.format_date_axis(residual_ax, x)
    return draw_model(ax, curve, "fit", neurons, labels[1])


def _set_log_scale(set_scale: Any, values: Array) -> None:
    """Make an axis logarithmic. If `values` include 0, it is linear below the others."""
    if values.min() > 0:
        set_scale("log")
    else:
        smallest = np.abs(values).min(where=values != 0, initial=np.abs(values).max() or 1)
        set_scale("symlog", linthresh=10 ** np.floor(np.log10(smallest)), linscale=0.4)
