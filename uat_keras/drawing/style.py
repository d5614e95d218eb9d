"""Colors and plotting helpers that all figures share."""

import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from ..arrays import Array, Interval

FOREGROUND = "#22272e"
TARGET = "#a9cdf0"
DATA = "#5b9bd5"
NETWORK = "#d1402a"
ERROR = "#2a6f97"
EXTRAPOLATION = "#eef0f2"
# For runs, classes and neurons. Gray is reserved for extrapolation.
SERIES = ["#1269c7", NETWORK, "#e9a23b", "#3f9c5a", "#8a5cc2"]
SERIES += ["#2bb3c0", "#d667ad", "#8c5a3c", "#a6b529", "#1f2f8f"]
NODE_COLORS: dict[str, Any] = {"facecolor": "#e6f0fa", "edgecolor": ERROR}
DPI = 100
TINT_OPACITY = 0.4  # on white, this is about as light as TARGET
MAX_POINTS = 20_000  # further markers only overlap
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
# Control characters except the line feed, surrogates, and the noncharacters that XML forbids.
UNRENDERABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def escape_text(text: object) -> str:
    """Return `text` with Python escapes for the characters that have no glyph or break an SVG."""
    return UNRENDERABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def create_figure(width: float, height: float, dpi: float = DPI, layout: Any = "none") -> Figure:
    """Return an Agg figure of this size in inches, unregistered with pyplot so that it is freed."""
    figure = Figure((width, height), dpi, facecolor="white", frameon=True, layout=layout)
    FigureCanvasAgg(figure)
    return figure


def ensure_axes(ax: Axes | None, width: float, height: float) -> Axes:
    """Return `ax`, or if it is None the axes of a new pyplot figure of this size in inches."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def label_axes(ax: Axes, xlabel: str = "", ylabel: str = "") -> Axes:
    """Set the axis labels as literal text, hide the top and right spines, and return `ax`."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(escape_text(xlabel), **LITERAL_TEXT)
    ax.set_ylabel(escape_text(ylabel), **LITERAL_TEXT)
    return ax


def select_evenly(count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices below `count`, including the last."""
    return np.linspace(count - 1, 0, min(count, max_count)).round().astype(int)[::-1]


def sample_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` sorted random indices below `count`.

    A fixed stride would alias periodic data. The seed is constant, so figures are reproducible.
    """
    return np.sort(np.random.default_rng(0).choice(count, min(count, max_count), replace=False))


def create_tint(color: str) -> str:
    """Return `color` blended with white."""
    red, green, blue = 1 - TINT_OPACITY * (1 - np.array(to_rgb(color)))
    return to_hex((red, green, blue))


def draw_target(ax: Axes, x: Array, y: Array, label: str = "target", color: str = TARGET) -> None:
    """Draw a wide, light curve, which stays visible beneath an exact prediction."""
    ax.plot(x, y, "-", color=color, linewidth=3.6, label=label, solid_capstyle="round")


def draw_points(ax: Axes, x: Array, y: Array, label: str = "data", color: str = DATA) -> None:
    """Draw at most `MAX_POINTS` markers, whose size decreases with their count."""
    rows = sample_indices(len(x), MAX_POINTS)
    size = float(np.clip(90 / np.sqrt(len(rows)), 1.8, 6))
    ax.plot(x[rows], y[rows], "o", color=color, markersize=size, markeredgewidth=0, label=label)


def format_date_axis(ax: Axes, x: Array) -> None:
    """Use concise tick labels on the x axis if `x` has a datetime dtype."""
    if x.dtype.kind == "M":
        formatter = ConciseDateFormatter(ax.xaxis.get_major_locator(), usetex=False)
        ax.xaxis.set_major_formatter(formatter)


def shade_extrapolation(ax: Axes, data_range: Interval, limits: Interval) -> None:
    """Set the x axis to `limits`, and shade the parts outside `data_range`."""
    for span in zip(data_range, limits):
        ax.axvspan(*span, color=EXTRAPOLATION, linewidth=0, zorder=0)
    ax.set_xlim(limits)


def compute_limits(values: Array, margin: float) -> Interval:
    """Return the range of the finite `values`, extended by the fraction `margin` on each side."""
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    padding = margin * (high - low) if high > low else (0.1 * abs(high) or 1.0)
    return low - padding, high + padding
