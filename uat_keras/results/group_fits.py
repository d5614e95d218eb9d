"""`GroupFits`: the fits of many groups, as a mapping and as a table."""

import html
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..text import escape_control_characters
from ..validation import validate_size
from .fit import Fit
from .fit_summary import format_with_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANEL_COUNT = 100
PANEL_SIZE = 5.6, 3.8  # inches


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Mapping[Hashable, Fit]):
    """The result of `fit_groups`: a mapping from each label to its `Fit`.

    Attributes:
        failures: For each group that could not be fitted, the reason.
        label_names: The name of each column of labels.
        shared: The parameters that have one value in all the fits.
        unlabeled_count: The number of rows that had no label.

    Example:
        >>> fits = uat.fit_groups([1, 2, 1, 2], [2, 4, 3, 6], list("AABB"), model="a*x")
        >>> fits.to_frame()["a"].round(6).tolist()
        [2.0, 3.0]
    """

    _fits: Mapping[Hashable, Fit]
    failures: Mapping[Hashable, str]
    label_names: tuple[str, ...]
    shared: tuple[str, ...]
    unlabeled_count: int

    def __getitem__(self, label: Hashable) -> Fit:
        if label in self.failures:
            raise KeyError(f"{format_label(label)} was not fitted. {self.failures[label]}")
        return self._fits[label]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each group, indexed by label. The failures come last, with NaN.

        The columns are each parameter and its error, as "tau" and "tau_stderr", and then
        "points", "r_squared", "likelihood" and "warnings".
        """
        estimates = [
            {
                column: number
                for name, estimate in fit.parameters.items()
                for column, number in zip((name, f"{name}_stderr"), estimate)
            }
            for fit in self.values()
        ]
        statistics = pd.DataFrame(
            [
                *(
                    (f.points, f.r_squared, f.likelihood, " ".join(f.warnings))
                    for f in self.values()
                ),
                *(
                    (0, math.nan, None, f"Not fitted. {reason}")
                    for reason in self.failures.values()
                ),
            ],
            columns=["points", "r_squared", "likelihood", "warnings"],
        )
        labels, names = [*self, *self.failures], self.label_names
        if len(names) > 1:
            index = pd.MultiIndex.from_tuples(labels, names=names)
        else:
            index = pd.Index(labels, name=names[0], tupleize_cols=False)
        return pd.concat([pd.DataFrame(estimates), statistics], axis=1).set_axis(index)

    def to_dict(self) -> dict[str, Any]:
        """Return "shared", and under "groups" each "label" with its fit's `to_dict` or "error"."""

        def describe_label(label: Any) -> dict[str, Any]:
            parts = label if len(self.label_names) > 1 else [label]
            plain = (part if isinstance(part, int | float) else str(part) for part in parts)
            return {"label": dict(zip(self.label_names, plain))}

        groups = [describe_label(label) | fit.to_dict() for label, fit in self.items()]
        groups += [describe_label(k) | {"error": reason} for k, reason in self.failures.items()]
        return {"shared": list(self.shared), "groups": groups}

    def summary(self) -> str:
        """Return the table of the parameters with their standard errors, and any warnings."""
        rows = self._build_rows()
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([*lines, *self._list_notes()])

    def plot(self, *, labels: tuple[str, str] = ("x", "y"), figure: Figure | None = None) -> Figure:
        """Draw each group's `Fit.plot` in a panel of `figure`, or of a new one, and return it.

        Raises:
            ValueError: If there are more than 100 groups.
        """
        from ..drawing import style

        validate_size("the number of groups in one plot", len(self), MAX_PANEL_COUNT)
        column_count = math.ceil(math.sqrt(len(self)))
        row_count = math.ceil(len(self) / column_count)
        if figure is None:
            import matplotlib.pyplot as plt

            figure = plt.figure(layout="constrained")
        figure.set_size_inches(PANEL_SIZE[0] * column_count, PANEL_SIZE[1] * row_count)
        grid = figure.add_gridspec(row_count, column_count)
        for index, (label, fit) in enumerate(self.items()):
            ax = fit.plot(figure.add_subplot(grid[index]), labels=labels)
            if legend := ax.get_legend():
                legend.remove()
            ax.set_title(format_label(label), **style.LITERAL_TEXT)
        return figure

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        def wrap_text(tag: str, text: str) -> str:
            return f'<{tag} style="text-align: left">{html.escape(text)}</{tag}>'

        body = "".join(
            f"<tr>{''.join(wrap_text('td' if index else 'th', cell) for cell in row)}</tr>"
            for index, row in enumerate(self._build_rows())
        )
        return f"<table>{body}</table>" + "".join(wrap_text("p", n) for n in self._list_notes())

    def _build_rows(self) -> list[list[str]]:
        """Return the header and a row for each fit, without the shared parameters."""
        names = dict.fromkeys(k for fit in self.values() for k in fit.parameters)
        own = [name for name in names if name not in self.shared]
        rows = [[format_label(self.label_names), *own, "points", "R²", "likelihood"]]
        for label, fit in self.items():
            parameters = fit.parameters
            cells = (format_with_error(*parameters[k]) if k in parameters else "" for k in own)
            statistics = f"{fit.points:,}", f"{fit.r_squared:.5g}", fit.likelihood
            rows.append([format_label(label), *cells, *statistics])
        return rows

    def _list_notes(self) -> list[str]:
        first = next(iter(self.values()))
        notes = [f"Shared: {k} {format_with_error(*first.parameters[k])}" for k in self.shared]
        if first.data.in_days:
            notes.append("x is in days" + ("" if first.epoch is None else f" since {first.epoch}"))
        if first.data.zero:
            notes.append(f"x is counted from {first.data.zero}")
        if self.unlabeled_count:
            notes.append(f"Rows without a label, which are not fitted: {self.unlabeled_count:,}")
        labels_by_note = defaultdict(list)
        for label, fit in self.items():
            if len(fit.outliers):
                labels_by_note[f"Outliers set aside: {len(fit.outliers):,}"].append(label)
            for warning in fit.warnings:
                labels_by_note[f"Warning: {warning}"].append(label)
        for label, reason in self.failures.items():
            labels_by_note[f"Not fitted: {escape_control_characters(reason)}"].append(label)
        for note, labels in labels_by_note.items():
            is_general = len(labels) == len(self) + len(self.failures)
            notes.append(
                f"[{'all' if is_general else '; '.join(map(format_label, labels))}] {note}"
            )
        return notes


def format_label(label: Hashable) -> str:
    parts = label if isinstance(label, tuple) else [label]
    return escape_control_characters(", ".join(map(str, parts)))
