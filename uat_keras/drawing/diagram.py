"""A network diagram of nodes and labeled edges."""

from collections.abc import Iterable, Mapping

from matplotlib.axes import Axes

from . import style


def draw_diagram(
    ax: Axes, nodes: Mapping[str, tuple[float, float]], edges: Iterable[tuple[str, str, str]]
) -> None:
    """Draw `nodes`, a mapping from label to position, and `edges`, each (source, target, label)."""
    box = {"boxstyle": "round,pad=0.55", **style.NODE_COLORS}
    texts = {
        label: ax.text(*position, label, ha="center", va="center", bbox=box, size=12)
        for label, position in nodes.items()
    }
    for source, target, label in edges:
        ends = {"patchA": texts[source].get_bbox_patch(), "patchB": texts[target].get_bbox_patch()}
        arrow = {"arrowstyle": "-|>", "color": style.FOREGROUND, "mutation_scale": 14, **ends}
        ax.annotate("", nodes[target], nodes[source], arrowprops=arrow, zorder=4)
        (x0, y0), (x1, y1) = nodes[source], nodes[target]
        midpoint = (x0 + x1) / 2, (y0 + y1) / 2
        ax.annotate(label, midpoint, (0, 9), textcoords="offset points", ha="center", size=12)
    xs, ys = zip(*nodes.values())
    ax.set(xlim=(min(xs) - 0.5, max(xs) + 0.5), ylim=(min(ys) - 0.5, max(ys) + 0.5))
    ax.set_axis_off()
