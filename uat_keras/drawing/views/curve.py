"""One input: the predicted curve over the data, and optionally the neurons that sum to it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from ...arrays import Array, Interval
from .. import style, theme
from ..run import Record, Run
from .base import Box, Dataset, View, add_output_legend, get_output_colors, is_smooth

POINT_COLOR = "#8dbbe8"  # light enough to contrast with a curve of any color
DASHED = 0, (3.7, 1.6)  # as a dash pattern, because "--" depends on `rcParams`
MAX_ANTIALIASED_NEURONS = 16  # antialiasing more would double the size of a GIF
MAX_CURVE_POINTS, MAX_NEURON_POINTS = 4000, 400
MAX_LINE_GAP = 0.025  # fraction of the x range; denser smooth data is drawn as a line
CLIP_MARGIN = 10  # in axis heights; values further outside the axes are clipped
NEURON_PERCENTILES = 0.5, 99.5  # of the neurons' values, which their axes must contain
LABEL_WIDTH = 0.8  # inches, of the word "extrapolation"


class CurveView(View):
    def __init__(self, box: Box, dataset: Dataset, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.sorted_rows = [
            np.argsort(run.x[:, 0])[style.select_evenly(len(run.x), MAX_CURVE_POINTS)]
            for run in runs
        ]
        (x_name,) = dataset.x_names or ("x",)
        xlabel, ylabel = dataset.get_labels(x_name, dataset.get_y_name("y"))
        neuron_box = None
        if any(run.has_neurons for run in runs):
            box, neuron_box = box.split_rows(0.5 * box.height, gap=0.15)
        self.axes = box.add_axes_row(len(runs), "" if neuron_box else xlabel, ylabel)
        limits = style.compute_limits(np.vstack([dataset.x, *(run.x for run in runs)]), 0)
        self.curves = []
        for i, (ax, run, rows) in enumerate(zip(self.axes, runs, self.sorted_rows)):
            colors = get_output_colors(dataset.y.shape[1], len(runs), i)
            _draw_dataset(ax, dataset, colors)
            _mark_extrapolation(ax, dataset, limits)
            x = run.x[rows, 0]
            self.curves.append([ax.plot(x, 0 * x, "-", color=c, lw=1.4)[0] for c in colors])
            ax.tick_params(labelbottom=not neuron_box)
        if len(runs) == 1:
            self.curves[0][0].set_label("prediction")

        self.neuron_panels = []
        if neuron_box:
            for i, ax in enumerate(neuron_box.add_axes_row(len(runs), xlabel, "weighted neurons")):
                style.shade_extrapolation(ax, (dataset.x.min(), dataset.x.max()), limits)
                ax.set_ylim(_compute_neuron_limits(dataset, runs))
                self.neuron_panels.append(_NeuronPanel(ax, self.curves[i][0].get_color(), not i))
        groups = [*self.curves, *(panel.lines for panel in self.neuron_panels)]
        self.animated_artists = [line for lines in groups for line in lines]
        self._add_legend(box, dataset)

    def _add_legend(self, box: Box, dataset: Dataset) -> None:
        if dataset.y.shape[1] > 1:
            add_output_legend(box.figure, self.curves[0], dataset)
            return
        lines = {str(a.get_label()): a for a in [*self.axes[0].lines, *self.animated_artists]}
        handles = [line for label, line in lines.items() if not label.startswith("_")]
        box.figure.legend(handles=handles, **theme.FIGURE_LEGEND)

    @classmethod
    def get_height(cls, runs: Sequence[Run]) -> float:
        return 6.2 if any(run.has_neurons for run in runs) else super().get_height(runs)

    def update_artists(self, records: Sequence[Record]) -> None:
        for i, (run, record, rows) in enumerate(zip(self.runs, records, self.sorted_rows)):
            for line, y in zip(self.curves[i], record.prediction[rows].T):
                line.set_ydata(_clip_to_axes(self.axes[i], expit(y) if run.from_logits else y))
            if record.neurons is not None:
                rows = rows[style.select_evenly(len(rows), MAX_NEURON_POINTS)]
                x, y = run.x[rows, 0], record.prediction[rows, 0]
                self.neuron_panels[i].update_artists(x, record.neurons[rows], y)


class _NeuronPanel:
    """The weighted neurons, the constant and their sum. Neurons of one color share one artist."""

    def __init__(self, ax: Axes, color: object, has_labels: bool) -> None:
        prefix = "" if has_labels else "_"
        self.ax = ax
        colors = [c for c in style.SERIES if c != style.NETWORK]
        self.neurons = [ax.plot([], [], "-", color=c, lw=0.8)[0] for c in colors]
        (self.constant,) = ax.plot([], [], "-", color=style.FOREGROUND, lw=0.8)
        self.constant.set(linestyle=DASHED, label=prefix + "constant")
        (self.total,) = ax.plot([], [], "-", color=color, lw=2.2, label=prefix + "sum")
        self.lines = [*self.neurons, self.constant, self.total]

    def update_artists(self, x: Array, neurons: Array, prediction: Array) -> None:
        with np.errstate(all="ignore"):
            total = neurons.sum(axis=1)
            constant = np.median(prediction - total)
        # A NaN after each neuron breaks the line.
        separated = np.vstack([_clip_to_axes(self.ax, neurons), np.full(neurons.shape[1], np.nan)])
        for i, line in enumerate(self.neurons):
            columns = separated[:, i :: len(self.neurons)]
            line.set_data(np.tile(np.append(x, np.nan), columns.shape[1]), columns.T.ravel())
            line.set_antialiased(neurons.shape[1] <= MAX_ANTIALIASED_NEURONS)
        self.constant.set_data(x[[0, -1]], _clip_to_axes(self.ax, np.full(2, constant)))
        self.total.set_data(x, _clip_to_axes(self.ax, total + constant))


def _clip_to_axes(ax: Axes, values: Array) -> Array:
    low, high = ax.get_ylim()
    return values.clip(low - CLIP_MARGIN * (high - low), high + CLIP_MARGIN * (high - low))


def _compute_neuron_limits(dataset: Dataset, runs: Sequence[Run]) -> Interval:
    """Return limits around `y`, zero, and the final neurons' values within the data's x range."""
    values = [dataset.y.ravel(), np.zeros(1)]
    for run in runs:
        last, x = run.get_record(np.inf), run.x[:, 0]
        is_inside = (x >= dataset.x.min()) & (x <= dataset.x.max())
        if last.neurons is not None and is_inside.any() and np.isfinite(last.neurons).all():
            values.append(np.percentile(last.neurons[is_inside], NEURON_PERCENTILES))
            values.append(last.prediction[0] - last.neurons[0].sum())  # the constant
    return style.compute_limits(np.concatenate(values), 0.08)


def _draw_dataset(ax: Axes, dataset: Dataset, colors: list[str]) -> None:
    """Draw the examples and the target, and set the y limits around them."""
    order = np.argsort(dataset.x[:, 0])
    x, y = dataset.x[order, 0], dataset.y[order]
    y_values = y.ravel()
    is_line = len(x) > 2 and np.diff(x).max() < MAX_LINE_GAP * np.ptp(x) and is_smooth(y)
    if dataset.target is not None:
        style.draw_target(ax, *dataset.target)
        y_values = np.append(y_values, dataset.target[1])
    for values, color in zip(y.T, colors):
        tint = style.create_tint(color) if len(colors) > 1 else None
        if not is_line:
            style.draw_points(ax, x, values, "data", tint or POINT_COLOR)
        elif dataset.target is None:
            style.draw_target(ax, x, values, "target", tint or style.TARGET)
    ax.set_ylim(style.compute_limits(y_values, 0.2))


def _mark_extrapolation(ax: Axes, dataset: Dataset, limits: Interval) -> None:
    """Set the x `limits`, and shade and label the parts outside the data's range."""
    (left, right), x_min, x_max = limits, dataset.x.min(), dataset.x.max()
    style.shade_extrapolation(ax, (x_min, x_max), limits)
    inches_per_unit = ax.bbox.width / ax.figure.dpi / (right - left)
    for start, end in (left, x_min), (x_max, right):
        if (end - start) * inches_per_unit > LABEL_WIDTH:
            label = ax.text((start + end) / 2, 0.92, "extrapolation", color="0.35", ha="center")
            label.set(transform=ax.get_xaxis_transform(), size=8)
