"""The fixed appearance of animations, whose layout in inches a user's style would break.

Each property is set on the artist. `rc_context` is not an option: `rcParams` is process-wide, so
other threads would see the change, and overlapping contexts restore the wrong values.
"""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

TEXT: dict[str, Any] = {"color": "black", "size": 10}
HEADING: dict[str, Any] = {"gid": "heading"}  # `reset_artists` makes such text bold
LEGEND: dict[str, Any] = {"frameon": False, "fontsize": 10, "labelcolor": "black", "ncols": 10}
LEGEND |= {"numpoints": 1, "markerscale": 1, "handlelength": 1.4, "handleheight": 0.7}
LEGEND |= {"borderpad": 0.4, "borderaxespad": 0.5, "columnspacing": 1, "handletextpad": 0.4}
FIGURE_LEGEND: dict[str, Any] = LEGEND | {"loc": "upper right"}
PANEL_LEGEND: dict[str, Any] = LEGEND | {"loc": "lower right", "fontsize": 9}
PANEL_LEGEND |= {"bbox_to_anchor": (1, 0.93)}  # above the axes


def reset_axes(ax: Axes) -> Axes:
    """Override what the new axes `ax` took from `rcParams`, and return them."""
    ax.set(facecolor="white", axisbelow="line", xmargin=0.05, ymargin=0.05)
    ax.set_prop_cycle(color=["black"])
    ax.grid(False, which="both")
    ax.minorticks_off()
    ax.spines[:].set(color="black", linewidth=0.8, visible=True)
    ticks: dict[str, Any] = {"direction": "out", "width": 0.8, "pad": 3.5, "colors": "black"}
    ticks |= dict.fromkeys(["left", "bottom", "labelleft", "labelbottom"], True)
    ticks |= dict.fromkeys(["right", "top", "labelright", "labeltop"], False)
    ax.tick_params(length=3.5, labelsize=10, **ticks)
    for axis in ax.xaxis, ax.yaxis:
        formatter = ScalarFormatter(True, useMathText=False, useLocale=False, usetex=False)
        formatter.set_powerlimits((-5, 6))
        axis.set_major_formatter(formatter)
        axis.labelpad = 4
        axis.label.set(**TEXT)
        axis.get_offset_text().set(**TEXT)
    return ax


def reset_artists(figure: Figure) -> None:
    """Override the fonts, line ends and effects that `figure`'s artists took from `rcParams`."""
    for artist in figure.findobj():
        artist.set_path_effects([])
        artist.set_sketch_params(None)
        if isinstance(artist, Text):
            weight = "bold" if artist.get_gid() == HEADING["gid"] else "normal"
            artist.set(family="DejaVu Sans", style="normal", stretch="normal", weight=weight)
            artist.set(usetex=False, parse_math=False, antialiased=True)
        elif isinstance(artist, Line2D):
            artist.set(solid_capstyle="round", solid_joinstyle="round", dash_capstyle="butt")
