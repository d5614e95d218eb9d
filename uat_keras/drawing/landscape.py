"""The panel with the MSE as a function of frequency, and a run's trajectory over it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path

from ..arrays import Array
from . import style, theme
from .run import Run

ARC_STEPS = np.linspace(0, 1, 13)
ARC_HEIGHTS = 4 * ARC_STEPS * (1 - ARC_STEPS)  # a parabola from 0 to 1 and back
ARC_MARKER = Path(np.column_stack([2 * ARC_STEPS - 1, ARC_HEIGHTS - 0.5]))


class LandscapePanel:
    """Draws each change of frequency between two records as an arc.

    Args:
        profile: Frequencies, and at each the minimum MSE over the other weights.
        trajectory: Three rows with the epoch, the frequency and the MSE of each record.
    """

    def __init__(self, ax: Axes, profile: Sequence[Array], trajectory: Array) -> None:
        frequencies, errors = profile
        top = 2 * errors.max() or 1.0
        ax.fill_between(frequencies, errors, -top, color=style.TARGET, linewidth=0)
        (minimum,) = ax.plot(frequencies, errors, "-", color=style.ERROR, linewidth=0.9)
        ax.set(xlim=(0, frequencies[-1]), ylim=(-0.06 * top, top))
        style.label_axes(ax, "frequency b", "MSE").xaxis.labelpad = 2
        self.epochs = trajectory[0]
        positions = np.nan_to_num(trajectory[1:], nan=np.inf).clip(0, [[frequencies[-1]], [top]])
        self.arcs = _compute_arcs(positions, aspect=top / frequencies[-1])
        (self.trail,) = ax.plot([], [], "-", color=style.NETWORK, linewidth=0.5)
        (self.marker,) = ax.plot([], [], "o", color=style.FOREGROUND, ms=6, mew=1, clip_on=False)
        self.animated_artists = [self.trail, self.marker]
        arc = Line2D([], [], ls="", marker=ARC_MARKER, ms=13, mew=1, mec=style.NETWORK, mfc="none")
        labels = "lowest MSE", "jumps of b", "current b"
        ax.legend([minimum, arc, self.marker], labels, **theme.PANEL_LEGEND)

    def update_artists(self, runs: Sequence[Run], epoch: float) -> None:
        """Show the trajectory up to `epoch`."""
        points = self.arcs[:, : np.searchsorted(self.epochs, epoch, side="right")].reshape(2, -1)
        self.trail.set_data(points)
        self.marker.set_data(points[:, -1:])


def _compute_arcs(positions: Array, aspect: float) -> Array:
    """Return an arc to each position from the previous one, with shape (2, position, arc step)."""
    displacements = np.diff(positions, prepend=positions[:, :1])[..., None]
    arcs = positions[..., None] - displacements * (1 - ARC_STEPS)
    arcs[1] += ARC_HEIGHTS * np.abs(displacements[0]) * aspect
    return arcs
