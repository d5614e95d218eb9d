"""Column lookup and parsing for one table."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arrays import Array
from ..validation import validate_choice
from .cells import (
    TYPED_SUFFIX,
    VALUE_TYPES,
    format_line_note,
    has_numeric_dtype,
    normalize_name,
    strip_unit,
)
from .date_columns import find_date_columns, join_date_columns, reject_partial_date
from .dates import parse_dates
from .durations import join_meridiem, parse_durations
from .layout import Layout, find_layout
from .numbers import find_sentinels, parse_floats
from .numeric_dates import is_serial, parse_numeric_dates
from .rows import read_rows
from .source import Source, iter_sheet_texts

MAX_LISTED_COLUMNS = 40  # in an error message
EXAMPLE_ROW_COUNT, MAX_EXAMPLE_LENGTH = 100, 20  # for the example value of each listed column
MIN_ROW_COUNT = 4  # a worksheet with fewer rows is more likely a cover sheet than the data


class Sheet:
    """One table of a file. Column indices start at 0. The arguments are those of `read_table`.

    Attributes:
        notes: What was skipped, treated as missing or assumed. Reading a column adds its notes.
        cell_types: The most common type among each column's cells.
        column_types: The same, except that a multi-column date has the type "date" in its
            leftmost column and "date field" in the others.
        date_columns: The columns of each multi-column date, keyed by the leftmost.
    """

    def __init__(
        self,
        source: Source,
        *,
        sheet: str | None = None,
        table: int | None = None,
        dates: str | None = None,
        decimal: str | None = None,
    ) -> None:
        self._date_order = validate_choice("dates", dates, (None, "dmy", "mdy", "ymd"))
        self._decimal = validate_choice("decimal", decimal, (None, ".", ","))
        name, layout = _select_worksheet(source, sheet, decimal)
        self._rows = rows = read_rows(layout, decimal, table)
        self.notes = rows.notes if name is None else [f"Read the sheet {name}.", *rows.notes]
        self.frame, self.cell_types = rows.frame, rows.layout.cell_types
        self.names = list(self.frame.columns)
        self.header_rows = [row + [""] * len(self.names) for row in rows.layout.header_rows]
        self.date_columns = find_date_columns(self.frame, self.cell_types)
        self.column_types = list(self.cell_types)
        for leftmost, columns in self.date_columns.items():
            for i in columns.values():
                self.column_types[i] = "date" if i == leftmost else "date field"
        self.value_columns = [i for i, each in enumerate(self.column_types) if each in VALUE_TYPES]

    @property
    def used_columns(self) -> list[int]:
        """The indices of the columns that have a header or any content."""
        headers = self.header_rows[0] if self.header_rows else [""] * len(self.names)
        return [i for i, each in enumerate(self.cell_types) if headers[i] or each != "missing"]

    def find_column(self, key: str | int) -> int:
        """Return the index of the column with the name, or the 1-based number, `key`."""
        text = str(key)
        names = [(i, name) for row in (self.names, *self.header_rows) for i, name in enumerate(row)]
        for normalize in (str, normalize_name, strip_unit):  # from the strictest to the loosest
            matches = {i for i, name in names if name and normalize(name) == normalize(text)}
            if len(matches) == 1 and isinstance(key, str) and max(matches) < len(self.names):
                return matches.pop()
        if text.isdecimal() and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        cause = "more than one column is named" if matches else "there is no column"
        raise ValueError(f"{cause} {key!r}; {self.describe_columns()}")

    def describe_columns(self) -> str:
        """Return the columns' numbers and names, and an example of each, for an error message."""
        columns, names, examples = self.used_columns, [], []
        for i in columns[:MAX_LISTED_COLUMNS]:
            suffix = {"text": " (text)", "missing": " (empty)"}.get(self.column_types[i], "")
            names.append(f"{i + 1} {self.names[i]!r}{suffix}")
            example = next(iter(self.frame.iloc[:EXAMPLE_ROW_COUNT, i].dropna()), "")
            examples.append(repr(str(example).removesuffix(TYPED_SUFFIX)[:MAX_EXAMPLE_LENGTH]))
        if len(columns) > MAX_LISTED_COLUMNS:
            names.append("...")
        return f"the columns are {', '.join(names)}, with values like {', '.join(examples)}"

    def get_source_columns(self, column: int) -> list[int]:
        """Return the columns of the multi-column date at `column`, or else only `column`."""
        return sorted(self.date_columns.get(column, {}).values()) or [column]

    def get_label(self, column: int) -> str:
        """Return the column's name, with the names of any joined columns and with its unit."""
        if not self.header_rows:
            return self.names[column]
        names = [self.header_rows[0][i] for i in self.get_source_columns(column)]
        name = " + ".join(filter(None, names)) or self.names[column]
        unit = self.header_rows[1][column].strip("[]()-") if len(self.header_rows) > 1 else ""
        return f"{name} ({unit})" if unit else name

    def read_row_indices(self) -> Array:
        """Return each row's 0-based index as a float. A blank line counts as a missing row."""
        self.notes.append("The table has no x column, so x is the row index, from 0.")
        lines = self.frame.index.to_numpy()
        comment_counts = np.searchsorted(self._rows.comment_lines, lines)
        indices = lines - (self._rows.layout.first_line + 1) - comment_counts
        return indices / (np.gcd.reduce(indices) or 1)  # a double-spaced file has no missing rows

    def read_numbers(self, column: int) -> Array:
        """Return the column as floats, with NaN for missing cells and sentinels such as -999."""
        return self._mask_missing(self._parse_floats(column), column)

    def read_labels(self, column: int) -> Array:
        """Return the cells as text. A missing one is "(none)", or None in an empty row."""
        cells = self.frame.iloc[:, column]
        labels = cells.dropna().astype(str).str.removesuffix(TYPED_SUFFIX).str.strip()
        labels = labels.str.removesuffix(".0") if has_numeric_dtype(cells) else labels
        labels = labels[labels != ""].reindex(cells.index)
        is_missing = labels.isna() & self.frame.notna().any(axis=1)  # such as a treatment "none"
        self.notes += format_line_note(
            f"{self.get_label(column)} has no value", cells.index[is_missing]
        )
        return labels.mask(is_missing, "(none)").to_numpy(object, na_value=None)

    def read_x(self, column: int, groups: Sequence[Array] = ()) -> Array:
        """Return the column as dates or durations if it contains them, or else as floats.

        Times of day continue past midnight, separately for each combination of `groups`.
        """
        if columns := self.date_columns.get(column):
            dates = join_date_columns(self.frame, columns, self._parse_values, self._parse_floats)
            x = self._mask_missing(dates, column)
        else:
            values = self._parse_values(column, unwrap=True)
            if groups and self.cell_types[column] == "time":
                keys = [pd.Series(labels, self.frame.index) for labels in groups]
                added = values - self._parse_values(column)
                values -= added.groupby(keys, dropna=False).transform("first")
            x = self._mask_missing(values, column)
            reject_partial_date(self.names, self.column_types, column, x)
        if self.cell_types[column] == "date" and (rows := np.flatnonzero(~pd.isna(x))).size:
            cell, date = self.frame.iloc[rows[0], column], x[rows[0]].astype("M8[D]")
            if not re.search(r"\d{4}", cell):
                self.notes.append(f"The dates have no four-digit year; read {cell!r} as {date}.")
        return x

    def _parse_values(self, column: int, unwrap: bool = False) -> pd.Series:
        if self.cell_types[column] == "time":
            return parse_durations(join_meridiem(self.frame, column), unwrap)
        if self.cell_types[column] == "date":
            return parse_dates(self.frame.iloc[:, column], self._date_order)
        floats = self._parse_floats(column)
        dates = parse_numeric_dates(floats, self.names[column], self._date_order)
        if dates is None and "time" in normalize_name(self.names[column]) and is_serial(floats):
            note = "Read x as numbers; if they are spreadsheet dates, name the column Date."
            self.notes.append(note)
        return floats if dates is None else dates

    def _parse_floats(self, column: int) -> pd.Series:
        cells, delimiter = self.frame.iloc[:, column], self._rows.layout.delimiter
        values, notes = parse_floats(cells, self._decimal, self._rows.decimal, delimiter)
        self.notes += notes
        return values

    def _mask_missing(self, parsed: pd.Series, column: int) -> Array:
        """Return a value for every row, with NaN or NaT for missing cells and sentinels."""
        lines, label = self.frame.index, self.get_label(column)
        values = parsed.reindex(lines).to_numpy(copy=True)
        self.notes += format_line_note(f"{label} has no value", lines[pd.isna(values)])
        for sentinel in find_sentinels(values) if values.dtype == float else ():
            action = f"Treated {sentinel:.10g} in {label} as missing"
            self.notes += format_line_note(action, lines[values == sentinel])
            values[values == sentinel] = np.nan
        return values


def _select_worksheet(
    source: Source, sheet: str | None, decimal: str | None
) -> tuple[str | None, Layout]:
    """Return the first worksheet with two value columns and enough rows, or else the longest."""
    fallbacks, last_error = [], ValueError("it is empty")
    for name, text in iter_sheet_texts(source, sheet):
        try:
            layout = find_layout(text, decimal)
        except ValueError as error:
            last_error = error
            continue
        if len(layout.value_columns) > 1 and len(layout.sample_rows) >= MIN_ROW_COUNT:
            return name, layout
        fallbacks.append((name, layout))
    if not fallbacks:
        raise last_error
    return max(fallbacks, key=lambda fallback: len(fallback[1].sample_rows))
