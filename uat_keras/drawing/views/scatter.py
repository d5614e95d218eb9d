"""Any number of inputs: predicted against true values."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...arrays import Array
from .. import style
from ..run import Record, Run
from .base import (
    Box,
    Dataset,
    View,
    add_output_legend,
    compute_class_scores,
    count_classes,
    get_output_colors,
)

MAX_POINTS = 2000  # they are redrawn on every frame
CLASS_JITTER = 0.3  # keeps the points of one pair of classes from coinciding


class ScatterView(View):
    IS_SQUARE = True

    def __init__(self, box: Box, dataset: Dataset, runs: Sequence[Run]) -> None:
        self.y, self.runs = dataset.y, runs
        self.classes = dataset.infer_classes(runs[0].output_count)
        y_true = dataset.y.ravel() if self.classes is None else self.classes
        self.rows = style.sample_indices(len(y_true), MAX_POINTS)
        if self.classes is None:
            output_count, name = dataset.y.shape[1], dataset.get_y_name("")
            self.limits, jitter = style.compute_limits(y_true, 0.12), 0.0
        else:
            output_count, name = 1, dataset.get_y_name("class")
            self.limits, jitter = (-0.5, count_classes(runs) - 0.5), CLASS_JITTER
        self.jitter = np.random.default_rng(0).uniform(-jitter, jitter, (2, len(self.rows)))
        labels = dataset.get_labels(f"true {name}".strip(), f"predicted {name}".strip())
        self.axes = box.add_axes_row(len(runs), *labels)
        if self.classes is not None:
            for axis in (self.axes[0].xaxis, self.axes[0].yaxis):
                axis.set_major_locator(MaxNLocator(integer=True))

        color_count = min(output_count, len(style.SERIES))  # further outputs repeat the colors
        self.masks = [self.rows % output_count % color_count == k for k in range(color_count)]
        x = y_true[self.rows] + self.jitter[0]
        self.markers = [
            self._draw_panel(ax, x, get_output_colors(color_count, len(runs), i))
            for i, ax in enumerate(self.axes)
        ]
        self.animated_artists = [line for lines in self.markers for line in lines]
        if output_count > 1:
            add_output_legend(box.figure, self.markers[0], dataset)

    def _draw_panel(self, ax: Axes, x: Array, colors: list[str]) -> list[Line2D]:
        """Draw the diagonal and markers on it at `x`, and return one artist per color."""
        style.draw_target(ax, np.array(self.limits), np.array(self.limits))
        for mask, color in zip(self.masks, colors):
            style.draw_points(ax, x[mask], x[mask], color=color)
        ax.set(xlim=self.limits, ylim=self.limits)
        return ax.lines[-len(colors) :]

    def update_artists(self, records: Sequence[Record]) -> None:
        for run, record, lines in zip(self.runs, records, self.markers):
            if self.classes is None:
                values = record.prediction.ravel()[self.rows]
            else:
                scores = compute_class_scores(record.prediction[self.rows], self.y, run.from_logits)
                values = scores.argmax(axis=1) + self.jitter[1]
            values = values.clip(*self.limits)  # out-of-range points stay visible at the edge
            for line, mask in zip(lines, self.masks):
                line.set_ydata(values[mask])
