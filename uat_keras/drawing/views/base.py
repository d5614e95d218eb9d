"""The base class of the views, their dataset, and their position in the figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit, softmax

from ...arrays import Array
from ...validation import validate_column, validate_finite, validate_same_length
from .. import style, theme
from ..grid import Lattice, to_matrix
from ..run import Record, Run

MAX_LEGEND_ENTRIES = 5  # output names that fit on one line
PANEL_GAP = 0.25  # inches between adjacent axes


@dataclass(frozen=True)
class Dataset:
    """The training examples, one per row, with the true curve, axis labels and column names."""

    x: Array
    y: Array
    target: tuple[Array, Array] | None
    xlabel: str | None
    ylabel: str | None
    x_names: tuple[str, ...]
    y_names: tuple[str, ...]

    @classmethod
    def from_arrays(
        cls, x: Any, y: Any, target: Any = None, xlabel: Any = None, ylabel: Any = None
    ) -> Dataset:
        """Validate `animate`'s arguments of the same names, and return them as a dataset."""
        names = _get_column_names(x), _get_column_names(y)
        x, y = validate_finite("x", to_matrix("x", x)), validate_finite("y", to_matrix("y", y))
        validate_same_length(x=x, y=y)
        if target is not None:
            target = tuple(validate_column(f"target[{i}]", target[i]) for i in range(2))
            validate_same_length(**{"target[0]": target[0], "target[1]": target[1]})
        return cls(x, y, target, xlabel, ylabel, *names)

    def infer_classes(self, output_count: int) -> Array | None:
        """Return each example's class index for a model with `output_count` outputs, or None."""
        y, column_count = self.y, self.y.shape[1]
        if output_count == column_count == 1:
            is_binary = set(np.unique(y).tolist()) in ({0, 1}, {-1, 1})
            is_bitmap = is_binary and Lattice.from_points(self.x)
            return (y[:, 0] > 0).astype(int) if is_binary and not is_bitmap else None
        if column_count == 1 and np.isin(y, range(output_count)).all():
            return y[:, 0].astype(int)
        if column_count != output_count:
            raise ValueError(
                f"Expected `y` to have {output_count} columns, like the predictions, or class "
                f"labels in [0, {output_count - 1}]. Received: {column_count} columns with values "
                f"in [{y.min():g}, {y.max():g}]"
            )
        is_one_hot = np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all()
        return y.argmax(axis=1) if is_one_hot else None

    def get_y_name(self, default: str) -> str:
        """Return the name of `y` if it is one named column, or else `default`."""
        return self.y_names[0] if len(self.y_names) == 1 else default

    def get_labels(self, default_xlabel: str, default_ylabel: str) -> tuple[str, str]:
        """Return `xlabel` and `ylabel`, with the defaults for those that are None."""
        return (
            default_xlabel if self.xlabel is None else self.xlabel,
            default_ylabel if self.ylabel is None else self.ylabel,
        )


def _get_column_names(values: Any) -> tuple[str, ...]:
    """Return the column names of a DataFrame or a Series, if they are all strings."""
    names = tuple(values.columns) if hasattr(values, "columns") else (getattr(values, "name", 0),)
    return names if all(isinstance(name, str) for name in names) else ()


class Box(NamedTuple):
    """A rectangle in a figure, in inches."""

    figure: Figure
    left: float
    bottom: float
    width: float
    height: float

    def add_axes(self, **options: Any) -> Axes:
        """Return new axes that fill the box."""
        bounds = self[1:] / np.tile(self.figure.get_size_inches(), 2)
        return theme.reset_axes(self.figure.add_axes(bounds, **options))

    def split_columns(self, count: int, gap: float = PANEL_GAP) -> list[Box]:
        """Return `count` boxes of equal width, from left to right."""
        width = (self.width + gap) / count - gap
        lefts = [self.left + i * (width + gap) for i in range(count)]
        return [self._replace(left=left, width=width) for left in lefts]

    def split_rows(self, lower_height: float, gap: float) -> tuple[Box, Box]:
        """Return an upper box, and a lower box of `lower_height`."""
        offset = lower_height + gap
        upper = self._replace(bottom=self.bottom + offset, height=self.height - offset)
        return upper, self._replace(height=lower_height)

    def add_axes_row(self, count: int, xlabel: str, ylabel: str) -> list[Axes]:
        """Return `count` adjacent axes with shared limits. Only the first labels its y axis."""
        first, *others = self.split_columns(count)
        axes = [first.add_axes()]
        for box in others:
            axes.append(box.add_axes(sharex=axes[0], sharey=axes[0]))
            axes[-1].tick_params(labelleft=False)
        for i, ax in enumerate(axes):
            style.label_axes(ax, xlabel, "" if i else ylabel).xaxis.labelpad = 0
        return axes


class View:
    """Draws each run's predictions in its own axes.

    Attributes:
        axes: The axes of each run.
        animated_artists: The artists that `update_artists` changes, in drawing order.
        colors: Rows of RGBA bytes that a GIF's palette must contain exactly.
    """

    IS_SQUARE = False  # whether the loss panel of a single run goes beside the view, or below

    axes: list[Axes]
    animated_artists: list[Artist]
    colors: Array = np.zeros((0, 4), np.uint8)

    def __init__(self, box: Box, dataset: Dataset, runs: Sequence[Run]) -> None:
        raise NotImplementedError

    @classmethod
    def get_height(cls, runs: Sequence[Run]) -> float:
        """Return the figure's default height in inches."""
        return 4.5

    def update_artists(self, records: Sequence[Record]) -> None:
        """Set the animated artists to `records`, one per run."""
        raise NotImplementedError


def get_output_colors(output_count: int, run_count: int, run_index: int) -> list[str]:
    """Return a color for each output of one run. A single output has the color of its run."""
    if output_count == 1:
        return [style.SERIES[run_index] if run_count > 1 else style.NETWORK]
    offset = run_count if run_count > 1 else 0  # the first colors identify the runs
    return [style.SERIES[(offset + k) % len(style.SERIES)] for k in range(output_count)]


def add_output_legend(figure: Figure, lines: Sequence[Artist], dataset: Dataset) -> None:
    """Add a legend with the name of each output, if the names fit on one line."""
    if len(lines) <= MAX_LEGEND_ENTRIES:
        names = dataset.y_names or [f"output {k + 1}" for k in range(len(lines))]
        figure.legend(lines, list(map(style.escape_text, names)), **theme.FIGURE_LEGEND)


def count_classes(runs: Sequence[Run]) -> int:
    """Return the number of classes. A single output is a binary classifier."""
    return max(2, runs[0].output_count)


def compute_class_scores(prediction: Array, y: Array, from_logits: bool) -> Array:
    """Return probabilities of shape (row, class). A single output ranges over `y`'s two labels."""
    prediction = np.nan_to_num(prediction)
    if prediction.shape[1] == 1:
        score = expit(prediction) if from_logits else (prediction - y.min()) / np.ptp(y)
        return np.hstack([1 - score, score]).clip(0, 1)
    return softmax(prediction, axis=1) if from_logits else prediction


def is_smooth(values: Array) -> bool:
    """Return whether second differences along axis 0 are smaller than first ones, unlike noise."""
    return np.abs(np.diff(values, 2, 0)).sum() <= np.abs(np.diff(values, 1, 0)).sum()
