"""A law's plots: predicted against true values, error against size, and the expression tree."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..arrays import Array
from . import style

FIGURE_SIZE = 14, 4  # inches
# A logarithmic axis shows an error of 0 at MIN_RELATIVE_ERROR * max|y| + MIN_ABSOLUTE_ERROR.
MIN_RELATIVE_ERROR, MIN_ABSOLUTE_ERROR = 1e-16, 1e-300
LEAF_OFFSET = 0.2  # in columns: where the box of a leaf ends
MAX_LABEL_LENGTH = 24


class Node(NamedTuple):
    """A node of an expression tree. Each of `inputs` is an edge label and a child node."""

    label: str
    inputs: list[tuple[str, Node]]


def create_law_figure() -> Figure:
    """Return a figure for `plot_law` that opens no window."""
    return style.create_figure(*FIGURE_SIZE, layout="constrained")


def plot_law(
    ax: Axes | None,
    y_true: Array,
    y_predicted: Array,
    errors: Array,
    linear_error: float,
    name: str,
) -> tuple[Axes, Axes]:
    """Split the space of `ax` into three panels. Return the first, and the third for the tree.

    `errors` has a row (size, error) for each candidate law, with the selected law last.
    """
    left = style.ensure_axes(ax, *FIGURE_SIZE)
    bounds: dict[str, Any] = dict(
        zip(("left", "bottom", "right", "top"), left.get_position().extents)
    )
    space = left.get_subplotspec() or left.figure.add_gridspec(**bounds)[0]
    panels = space.subgridspec(1, 3, width_ratios=(1, 1, 1.7))
    left.set_subplotspec(panels[0])
    middle, right = left.figure.add_subplot(panels[1]), left.figure.add_subplot(panels[2])
    diagonal = np.array(style.compute_limits(y_true, 0.03))
    style.draw_target(style.label_axes(left, f"true {name}", "predicted"), diagonal, diagonal)
    style.draw_points(left, y_true, y_predicted, color=style.NETWORK)
    min_error = MIN_RELATIVE_ERROR * np.abs(y_true).max() + MIN_ABSOLUTE_ERROR
    _draw_errors(middle, errors[:, 0], errors[:, 1].clip(min_error), linear_error)
    return left, right


def _draw_errors(ax: Axes, sizes: Array, errors: Array, linear_error: float) -> None:
    alternatives, selected = (sizes[:-1], errors[:-1]), (sizes[-1], errors[-1])
    ax.semilogy(*alternatives, "o-", color=style.ERROR, markersize=4, label="best of each size")
    ax.semilogy(*selected, "*", color=style.NETWORK, markersize=14, label="the law")
    linear_error = max(linear_error, errors.min() / 10)  # an exact fit would stretch the axis
    ax.axhline(linear_error, color=style.SERIES[2], linestyle="--", label="linear model")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.label_axes(ax, "size", "error on unseen rows").legend(frameon=False)


def plot_expression_tree(ax: Axes | None, root: Node) -> Axes:
    """Draw a tree with its leaves on the left and `root` on the right, and return the axes."""
    ax = style.ensure_axes(ax, 7, 4)
    row_count = _count_leaves(root)
    _draw_subtree(ax, root, x=0, first_row=0, font_size=float(np.clip(130 / row_count, 5, 10)))
    ax.set(xlim=(-_compute_depth(root) - 0.5, 0.5), ylim=(row_count - 0.4, -0.6))
    ax.set_axis_off()
    return ax


def _count_leaves(node: Node) -> int:
    return sum(_count_leaves(child) for _, child in node.inputs) or 1


def _compute_depth(node: Node) -> int:
    return max((1 + _compute_depth(child) for _, child in node.inputs), default=0)


def _draw_subtree(ax: Axes, node: Node, x: int, first_row: int, font_size: float) -> float:
    """Draw `node` and its descendants, one leaf per row from `first_row`. Return the node's y."""
    child_ys, row = [], first_row
    for _, child in node.inputs:
        child_ys.append(_draw_subtree(ax, child, x - 1, row, font_size))
        row += _count_leaves(child)
    y = float(np.mean(child_ys or [first_row]))
    for (label, child), child_y in zip(node.inputs, child_ys):
        start = x - 1 + (0 if child.inputs else LEAF_OFFSET)
        ax.plot([start, x], [child_y, y], color=style.DATA, linewidth=1, zorder=1)
        text = ax.text((start + x) / 2, (child_y + y) / 2, label, ha="center", va="center")
        background = {"facecolor": "white", "linewidth": 0, "pad": 1}
        text.set(size=font_size - 1, bbox=background, zorder=4)  # above a wide node's box
    box = {"boxstyle": "round,pad=0.4", **style.NODE_COLORS}
    label = style.escape_text(node.label)[:MAX_LABEL_LENGTH]
    text = ax.text(x, y, label, ha="center", va="center", bbox=box, **style.LITERAL_TEXT)
    text.set_fontsize(font_size)
    if not node.inputs:  # a long name extends to the left, away from its edge's label
        text.set(x=x + LEAF_OFFSET, ha="right")
    return y
