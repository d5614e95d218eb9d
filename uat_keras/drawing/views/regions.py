"""A classifier of one or two inputs: its decision regions, beneath the examples."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from ...arrays import Array
from .. import style, theme
from ..grid import Lattice
from ..raster import Raster, create_interpolation_matrix, quantize_values
from ..run import Record, Run
from .base import Box, Dataset, View, compute_class_scores, count_classes

OPACITIES = np.array([0.1, 0.2, 0.3, 0.42])  # of a class's color, by increasing probability
MAX_POINTS = 2000  # they are redrawn on every frame


class RegionView(View):
    IS_SQUARE = True

    def __init__(self, box: Box, dataset: Dataset, runs: Sequence[Run]) -> None:
        self.y, self.runs = dataset.y, runs
        self.axes = _add_axes(box, dataset, runs)
        class_colors = to_rgba_array(style.SERIES[: count_classes(runs)])
        tints = (1 - (1 - class_colors[:, None]) * OPACITIES[:, None]).reshape(-1, 4)
        self.rasters = [Raster(ax, tints) for ax in self.axes]
        self.resamplers = list(map(_create_resampler, self.rasters, runs, strict=True))
        self.colors = self.rasters[0].colors

        rows = style.sample_indices(len(dataset.x), MAX_POINTS)
        size = float(np.clip(110 * np.sqrt(box.width / len(runs) / 4 / len(rows)), 2.5, 7))
        markers = [_draw_examples(ax, dataset, runs, rows, size) for ax in self.axes]
        self.animated_artists = [*self.rasters, *(line for lines in markers for line in lines)]
        options: dict[str, Any] = theme.FIGURE_LEGEND | {"markerscale": 7 / size}
        box.figure.legend(handles=markers[0], **options)

    def update_artists(self, records: Sequence[Record]) -> None:
        for run, record, raster, resample in zip(self.runs, records, self.rasters, self.resamplers):
            scores = resample(compute_class_scores(record.prediction, self.y, run.from_logits))
            max_scores, offsets = scores[0], np.zeros(scores[0].shape, np.uint8)
            for k, score in enumerate(scores[1:], 1):  # faster than argmax along a short axis
                offsets[score > max_scores] = k * len(OPACITIES)
                max_scores = np.maximum(max_scores, score)
            levels = quantize_values(max_scores, (1 / len(scores), 1), len(OPACITIES))
            raster.indices[:] = offsets + levels


def _add_axes(box: Box, dataset: Dataset, runs: Sequence[Run]) -> list[Axes]:
    """Return axes for each run. The y axis is the second input, or the class for one input."""
    limits = [style.compute_limits(values, 0) for values in np.vstack([run.x for run in runs]).T]
    if dataset.x.shape[1] == 1:
        (name,), class_count = dataset.x_names or ("x",), count_classes(runs)
        axes = box.add_axes_row(len(runs), *dataset.get_labels(name, dataset.get_y_name("class")))
        axes[0].set(xlim=limits[0], ylim=(-0.6, class_count - 0.4), yticks=range(class_count))
    else:
        axes = box.add_axes_row(len(runs), *dataset.get_labels(*(dataset.x_names or ("x₁", "x₂"))))
        axes[0].set(xlim=limits[0], ylim=limits[1])
    return axes


def _draw_examples(
    ax: Axes, dataset: Dataset, runs: Sequence[Run], rows: Array, size: float
) -> list[Line2D]:
    """Draw `rows` of the dataset as markers of `size`, and return one artist per class."""
    classes = dataset.infer_classes(runs[0].output_count)
    assert classes is not None
    positions = np.column_stack([dataset.x, classes]) if dataset.x.shape[1] == 1 else dataset.x
    labels = (-1, 1) if dataset.y.min() < 0 else range(count_classes(runs))
    lines = []
    for k, (label, color) in enumerate(zip(labels, style.SERIES)):
        points = positions[rows[classes[rows] == k]]
        (line,) = ax.plot(*points.T, "o", label=f"{label:g}", color=color, zorder=3)
        line.set(markersize=size, markeredgecolor="white", markeredgewidth=size / 10)
        lines.append(line)
    return lines


def _create_resampler(raster: Raster, run: Run) -> Callable[[Array], Array]:
    """Extend `Raster.create_resampler` to one input, for which all pixel rows are equal."""
    if lattice := Lattice.from_points(run.x):
        return raster.create_resampler(lattice)
    x, rows = np.unique(run.x, return_index=True)
    matrix = create_interpolation_matrix(x, raster.centers[0])
    return lambda values: (matrix @ values[rows]).T[:, None]
