"""The figure of a training animation: a title, an epoch counter, a view of each run, and losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..arrays import Interval
from . import style, theme
from .animation import Animation, Scene
from .caption import Caption
from .losses import LossPanel, compute_shared_limits
from .run import Run
from .views import select_view
from .views.base import Box, Dataset, View

MIN_WIDTH = 8.0  # inches; a smaller frame has the same layout at a lower dpi
DIVERGED_CAPTION = "diverged: the prediction is no longer finite"


@dataclass(frozen=True)
class Layout:
    """The parts of an animation that do not depend on its runs.

    Attributes:
        size: The width and height in pixels, or None for the view's default.
        loss_limits: The limits of the loss axis, or None to derive them from the runs.
        create_side_panel: Creates a panel with `LossPanel`'s interface, to the right of that one.
    """

    dataset: Dataset
    title: str = ""
    size: tuple[int, int] | None = None
    loss_limits: Interval | None = None
    create_side_panel: Callable[[Axes], Any] | None = None

    def create_animation(self, runs: Sequence[Run], fps: float, max_frames: int) -> Animation:
        """Return an animation of `runs`, from the first epoch at which each has a record."""
        select_view(self.dataset, runs)  # raises now, and not when the animation is rendered
        epochs = np.unique(np.concatenate([run.epochs for run in runs]))
        epochs = epochs[epochs >= max(run.epochs[0] for run in runs)]
        epochs = epochs[style.select_evenly(len(epochs), max_frames)]
        return Animation(lambda: self.create_scene(runs, epochs.tolist()), fps)

    def create_scene(self, runs: Sequence[Run], epochs: Sequence[int]) -> Scene:
        """Return a scene with a frame for each of `epochs`. Each frame reads `runs` again."""
        view_class, is_comparison = select_view(self.dataset, runs), len(runs) > 1
        figure = _create_figure(view_class, runs, self.size)
        width, height = figure.get_size_inches()
        box = Box(figure, 0.8, 0.5, width - 1.05, height - 1.25 - 0.25 * is_comparison)
        if not any(run.losses for run in runs):
            view_box, panel_box = box, None
        elif view_class.IS_SQUARE and not is_comparison:
            view_box, panel_box = box.split_columns(2, gap=0.9)
        else:
            panel_height = 0.2 * box.height + (0.5 if self.create_side_panel else 0.25)
            view_box, panel_box = box.split_rows(panel_height, gap=0.55)
        view = view_class(view_box, self.dataset, runs)
        panels = self._create_panels(panel_box, runs, epochs[-1]) if panel_box else []

        title = style.escape_text(self.title or ("" if is_comparison else runs[0].label))
        position = box.left / width, 1 - 0.3 / height
        figure.text(*position, title, color=style.FOREGROUND, size=14, **theme.HEADING)
        baseline = (height - 0.63) * figure.dpi
        counter = Caption(figure, box.left * figure.dpi, baseline, style.FOREGROUND)
        if is_comparison:
            captions = _label_runs(figure, view.axes, runs)
        else:
            captions = [Caption(figure, (box.left + 1.4) * figure.dpi, baseline, style.NETWORK)]

        def update_frame(index: int) -> None:
            records = [run.get_record(epochs[index]) for run in runs]
            view.update_artists(records)
            for panel in panels:
                panel.update_artists(runs, epochs[index])
            counter.text = f"{runs[0].time_unit} {epochs[index]}"
            for caption, record in zip(captions, records):
                is_finite = np.isfinite(record.prediction).all()
                caption.text = (record.caption or "") if is_finite else DIVERGED_CAPTION

        artists = [artist for panel in (view, *panels) for artist in panel.animated_artists]
        return Scene(figure, [*artists, counter, *captions], update_frame, len(epochs), view.colors)

    def _create_panels(self, box: Box, runs: Sequence[Run], last_epoch: int) -> list[Any]:
        """Return the loss panel, and the side panel if there is one."""
        columns = box.split_columns(2 if self.create_side_panel else 1, gap=0.75)
        axes = [column.add_axes() for column in columns]
        limits = self.loss_limits or compute_shared_limits(runs)
        losses = LossPanel(axes[0], runs, last_epoch, limits)
        return [losses, self.create_side_panel(axes[1])] if self.create_side_panel else [losses]


def _create_figure(view: type[View], runs: Sequence[Run], size: tuple[int, int] | None) -> Figure:
    """Return a figure of `size` pixels, at the dpi that gives `view` the inches it requires."""
    inches = max(MIN_WIDTH, 2.6 * len(runs) + 1), view.get_height(runs) + 0.7 * (len(runs) > 1)
    pixels = np.array(size or np.round(np.multiply(inches, style.DPI)))
    dpi = min(pixels / inches)
    width, height = (pixels + 0.01) / dpi  # Matplotlib rounds the pixel count down
    return style.create_figure(width, height, dpi)


def _label_runs(figure: Figure, axes: Sequence[Axes], runs: Sequence[Run]) -> list[Caption]:
    """Title each of `axes` with its run's label, and return a caption inside each."""
    captions = []
    for ax, run, color in zip(axes, runs, style.SERIES):
        label = style.escape_text(run.label)
        ax.set_title(label, loc="left", pad=4, size=11, color=color, y=1, **theme.HEADING)
        (left, _), (right, top) = ax.bbox.get_points()
        captions.append(Caption(figure, left + 4, top - 0.2 * figure.dpi, color, right))
    return captions
