"""The animation of a network that gains neurons, with its residuals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from ..arrays import EPS, Array
from . import style, theme
from .animation import Animation, Scene
from .caption import Caption


class Stage(NamedTuple):
    """One frame. `y` and `residuals` are at the data's x, and `curve` is at the grid."""

    caption: str
    y: Array
    curve: Array
    residuals: Array
    knots: Sequence[float] = ()


def animate_stages(
    x: Array,
    grid: Array,
    stages: Sequence[Stage],
    *,
    labels: tuple[str, str],
    is_measured: bool,
    fps: float,
) -> Animation:
    """Return an animation of `stages` on fixed axes.

    `is_measured` data is drawn as markers. A function is a line, with its error on a log scale.
    """
    return Animation(lambda: _create_scene(x, grid, stages, labels, is_measured), fps)


def _create_scene(
    x: Array, grid: Array, stages: Sequence[Stage], labels: tuple[str, str], is_measured: bool
) -> Scene:
    figure = style.create_figure(8, 4.5)
    upper = theme.reset_axes(figure.add_axes((0.11, 0.43, 0.86, 0.46)))
    lower = theme.reset_axes(figure.add_axes((0.11, 0.12, 0.86, 0.26), sharex=upper))
    style.label_axes(upper, ylabel=labels[1]).tick_params(labelbottom=False)
    style.label_axes(lower, labels[0], "residual" if is_measured else "absolute error")
    draw_data = _draw_measurements if is_measured else _draw_function
    draw_data(upper, lower, x, stages)
    data, error = upper.lines[0], lower.lines[0]
    (curve,) = upper.plot(grid, stages[0].curve, "-", color=style.NETWORK, linewidth=1.4)
    (knots,) = upper.plot([], [], "o", color=style.FOREGROUND, markersize=3.5, markeredgewidth=1)
    y_values = np.concatenate([np.append(stage.y, stage.curve) for stage in stages])
    upper.set_ylim(style.compute_limits(y_values, 0.06))
    style.format_date_axis(lower, x)
    caption = Caption(figure, 88, 418, style.FOREGROUND)

    def update_frame(index: int) -> None:
        stage = stages[index]
        caption.text = stage.caption
        data.set_ydata(stage.y)
        curve.set_ydata(stage.curve)
        error.set_ydata(stage.residuals if is_measured else np.abs(stage.residuals))
        knot_values = np.interp(stage.knots, grid, stage.curve) if stage.knots else np.empty(0)
        knots.set_data(stage.knots, knot_values)

    return Scene(figure, [data, curve, knots, error, caption], update_frame, len(stages))


def _draw_measurements(upper: Axes, lower: Axes, x: Array, stages: Sequence[Stage]) -> None:
    style.draw_points(upper, x, stages[0].y)
    style.draw_points(lower, x, stages[0].residuals, color=style.ERROR)
    residuals = np.concatenate([stage.residuals for stage in stages])
    lower.set_ylim(style.compute_limits(residuals, 0.08))


def _draw_function(upper: Axes, lower: Axes, x: Array, stages: Sequence[Stage]) -> None:
    errors = np.abs([stage.residuals for stage in stages])
    style.draw_target(upper, x, stages[0].y)
    lower.semilogy(x, errors[0], "-", color=style.ERROR, linewidth=0.9)
    max_errors = errors.max(axis=1).clip(EPS * np.abs(stages[0].y).max() or EPS)  # one may be 0
    lower.set_ylim(max_errors.min() / 20, 2 * max_errors.max())
    lower.yaxis.set_major_formatter("{x:g}")
    lower.minorticks_off()
    lower.grid(axis="y", color=style.TARGET, linestyle="-", linewidth=0.5, alpha=1)
