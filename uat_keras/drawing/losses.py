"""The panel with the loss curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..arrays import Array, Interval
from . import style, theme
from .run import Run

MARGIN_FACTOR = 2.0  # large enough that a logarithmic axis always contains a tick
MAX_DECADES = 30
MAX_GROWTH = 100  # a run has diverged if its loss exceeds this multiple of its initial loss
MAX_INITIAL_RATIO = 1000  # or if its initial loss exceeds this multiple of max(1, the lowest one)
DOTTED = 0, (1, 1.65)  # as a dash pattern, because ":" depends on `rcParams`


def compute_shared_limits(runs: Sequence[Run]) -> Interval:
    """Return loss limits for the runs that did not diverge. The others are clipped at the top."""
    magnitudes = [np.abs(_collect_finite_losses([run])) for run in runs]
    extremes = [(values[0], values.max()) for values in magnitudes if values.size]
    max_initial = MAX_INITIAL_RATIO * max(1, min((initial for initial, _ in extremes), default=1))
    peaks = [peak for initial, peak in extremes if peak <= MAX_GROWTH * min(initial, max_initial)]
    initials = [initial for initial, _ in extremes if initial <= max_initial]
    return compute_loss_limits(runs, max(peaks + initials) if peaks else np.inf)


def compute_loss_limits(runs: Sequence[Run], max_loss: float = np.inf) -> Interval:
    """Return limits around the finite losses up to `max_loss`. Positive limits mean a log scale."""
    values = _collect_finite_losses(runs)
    values = values[np.abs(values) <= max_loss]
    if not values.size or values.min() <= 0:
        low, high = style.compute_limits(values, 0.1)
        return min(low, 0), high
    low = values.min() / MARGIN_FACTOR
    return low, min(values.max() * MARGIN_FACTOR, low * 10.0**MAX_DECADES)


def _collect_finite_losses(runs: Sequence[Run]) -> Array:
    values = np.concatenate([[], *(curve for run in runs for _, curve in run.losses.values())])
    return values[np.isfinite(values)]


class LossPanel:
    """Training and validation losses, which differ by color for one run and by dashes for more."""

    def __init__(self, ax: Axes, runs: Sequence[Run], last_epoch: int, limits: Interval) -> None:
        self.lines = {}
        for i, run in enumerate(runs):
            for name in run.losses:
                is_validation = name == "validation"
                (line,) = ax.plot([], [], "-", color=style.SERIES[i], linewidth=1.2)
                if len(runs) == 1:
                    color = style.SERIES[2] if is_validation else style.FOREGROUND
                    line.set(color=color, label=name)
                elif is_validation:
                    line.set_linestyle(DOTTED)
                self.lines[i, name] = line
        if any("validation" in run.losses for run in runs):
            if len(runs) > 1:
                (key,) = ax.plot([], [], "-", color=style.FOREGROUND, lw=1.2, label="validation")
                key.set_linestyle(DOTTED)
            ax.legend(reverse=True, **theme.PANEL_LEGEND)
        if limits[0] > 0:
            _set_log_scale(ax, limits)
        ax.set(xlim=(0, max(last_epoch, 1)), ylim=limits)
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        ylabel = ", ".join(dict.fromkeys(run.loss_name for run in runs if run.losses))
        style.label_axes(ax, runs[0].time_unit, ylabel).xaxis.labelpad = 2
        self.animated_artists = list(self.lines.values())

    def update_artists(self, runs: Sequence[Run], epoch: float) -> None:
        """Show the losses up to `epoch`."""
        for (i, name), line in self.lines.items():
            epochs, values = runs[i].losses[name]
            count = np.searchsorted(epochs, epoch, side="right")
            line.set_data(epochs[:count], values[:count])


def _set_log_scale(ax: Axes, limits: Interval) -> None:
    """Make the y axis logarithmic, with the two ticks below which Matplotlib inserts its own."""
    low, high = limits
    mantissas = (1, 2, 3, 5) if high < 10 * low else (1, 3) if high < 100 * low else (1,)
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=mantissas, numticks=6))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter("{x:g}")  # avoids loading the mathtext parser
