"""An experiment's result (text, a figure and claims), and helpers for its figure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..arrays import Array
from ..drawing import style

HOLDS, CORRECTED, FAILS = "holds", "holds with a correction", "fails"
DRIFTED = "DRIFTED"


@dataclass(frozen=True)
class Claim:
    """One row of the report: a statement, the value in the article and the measured value.

    Attributes:
        is_confirmed: Whether this run's measurement supports `expected_verdict`.
    """

    statement: str
    published: str
    measured: str
    expected_verdict: str
    is_confirmed: Any

    @property
    def verdict(self) -> str:
        return self.expected_verdict if self.is_confirmed else DRIFTED


@dataclass(frozen=True)
class Section:
    """One experiment's part of the report."""

    title: str
    text: str
    figure: Figure | None
    claims: list[Claim]


def create_panels(*titles: str, height: float = 3.4, row_count: int = 1) -> tuple[Figure, Array]:
    """Return a figure of the report's width, and axes for each of `titles`."""
    figure = style.create_figure(10, height, layout="constrained")
    axes = figure.subplots(row_count, len(titles) // row_count, squeeze=False).ravel()
    for ax, title in zip(axes, titles):
        style.label_axes(ax).set_title(title, size=11, loc="left")
    return figure, axes


def evaluate_layer(layer: Any, x: Array) -> Array:
    """Return the values at `x` of a layer or model with one input and one output."""
    return np.asarray(layer(x[:, None]))[:, 0]


def draw_comparison(ax: Any, x: Any, target: Any, prediction: Any) -> None:
    """Draw `prediction` over `target`."""
    style.draw_target(ax, x, target)
    ax.plot(x, prediction, color=style.NETWORK, linewidth=1.2, label="network")
    ax.set_xlabel("x")
