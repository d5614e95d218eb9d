"""Reading columns from text tables and workbooks.

`source` decodes the file, `layout` and `headers` locate the table, and `rows` splits it into cells.
`sheet` parses a column with `numbers`, `dates` or `durations`, and `roles` selects x, y and sigma.
"""

import itertools
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array
from ..text import escape_control_characters
from .cells import normalize_name
from .roles import AmbiguousColumnError, is_row_label, select_columns, select_x
from .sheet import Sheet
from .source import Source

ColumnKey = str | int | None


@dataclass(frozen=True, eq=False)
class Table:
    """The result of `read_table`: columns for `fit`, with NaN or NaT for missing cells.

    Attributes:
        x: Floats, `datetime64` for dates, or `timedelta64` for durations and times of day.
        y: Floats.
        sigma: The standard errors of `y`, or None.
        names: The label of each column that was read, under the keys "x", "y" and "sigma".
        notes: What the reader skipped, treated as missing or assumed.

    Example:
        >>> uat.read_table(io.StringIO("t;v\\n1;2,5\\n2;3,5\\n")).y
        array([2.5, 3.5])
    """

    x: Array
    y: Array
    sigma: Array | None
    names: dict[str, str]
    notes: tuple[str, ...]


def read_table(
    source: Source,
    *,
    x: ColumnKey = None,
    y: ColumnKey = None,
    sigma: ColumnKey = None,
    sheet: str | None = None,
    table: int | None = None,
    dates: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read x, y and optionally sigma from a text table or a workbook.

    Args:
        source: A path or an open file, of at most 500 MB after decompression.
        x, y, sigma: A column's name or 1-based number. Defaults to the only plausible column.
            If the table has only y, x is the row index.
        sheet: The name of a worksheet. Defaults to the first that contains a table.
        table: The 1-based index of a table, if the file has several.
        dates: "dmy", "mdy" or "ymd": the field order in dates such as 01/02/24.
        decimal: "." or ",": the decimal separator in numbers such as 1,234.

    Returns:
        A `Table`.

    Raises:
        ValueError: If the file is invalid, or ambiguous without one of the arguments above.
        OSError: If the file cannot be read.

    Example:
        >>> read_table(io.StringIO("t;level\\n0;1,5\\n1;2,25\\n")).y
        array([1.5 , 2.25])
    """
    with _prefix_errors(source):
        parsed = Sheet(source, sheet=sheet, table=table, dates=dates, decimal=decimal)
        return _read_roles(parsed, {"x": x, "y": y, "sigma": sigma})


def _read_roles(sheet: Sheet, keys: dict[str, ColumnKey], groups: Sequence[Array] = ()) -> Table:
    specified = {role: sheet.find_column(key) for role, key in keys.items() if key is not None}
    selected = select_columns(sheet, specified)
    names = {role: sheet.get_label(selected[role]) for role in keys if role in selected}
    if not {"x", "y"} <= specified.keys() and len(sheet.value_columns) > 2:
        sheet.notes.append("Selected these columns; --x, --y and --sigma select others.")
    return Table(
        x=sheet.read_x(selected["x"], groups) if "x" in selected else sheet.read_row_indices(),
        y=sheet.read_numbers(selected["y"]),
        sigma=sheet.read_numbers(selected["sigma"]) if "sigma" in selected else None,
        names={"x": "row index"} | names,
        notes=tuple(map(escape_control_characters, sheet.notes)),
    )


def read_groups(
    source: Source,
    group: Sequence[str],
    x: ColumnKey,
    y: Sequence[str],
    sigma: Sequence[str],
    **layout: Any,
) -> tuple[Table, dict[str, Array]]:
    """Return a table with the `y` columns one below the other, and each row's labels by name.

    The labels are the `group` columns and, for several `y`, the name of the row's own. `sigma` has
    no column, one for all the `y`, or one for each. `layout` is as for `read_table`.
    """
    if len(sigma) not in (0, 1, len(y)):
        raise ValueError(f"there are {len(sigma)} sigma columns for {len(y)} y columns")
    with _prefix_errors(source):
        sheet = Sheet(source, **layout)
        excluded = list(map(sheet.find_column, [*group, *y, *sigma]))
        y_keys: Sequence[ColumnKey] = y or (None,)
        if len({*excluded}) < len(excluded):
            raise ValueError("the group, y and sigma columns must all be different")
        labels = {sheet.get_label(i): sheet.read_labels(i) for i in excluded[: len(group)]}
        sheet.value_columns = [i for i in sheet.value_columns if i not in excluded]
        pairs = zip(y_keys, itertools.cycle(sigma or [None]))
        tables = [
            _read_roles(sheet, {"x": x, "y": own_y, "sigma": own_sigma}, [*labels.values()])
            for own_y, own_sigma in pairs
        ]
    labels = {name: np.tile(column, len(tables)) for name, column in labels.items()}
    if len(tables) > 1:
        y_names = [table.names["y"] for table in tables]
        if len({*y_names}) < len(y_names):
            y_names = list(y)
        labels["y column"] = np.repeat(np.array(y_names, object), len(tables[0].y))
    x_values, y_values, sigmas = zip(*((each.x, each.y, each.sigma) for each in tables))
    names = {k: ", ".join(dict.fromkeys(t.names[k] for t in tables)) for k in tables[0].names}
    sigma_values = None if sigmas[0] is None else np.concatenate(sigmas)
    notes = tuple(dict.fromkeys(tables[-1].notes))
    return Table(
        np.concatenate(x_values), np.concatenate(y_values), sigma_values, names, notes
    ), labels


@dataclass(frozen=True, eq=False)
class Columns:
    """The result of `read_columns`.

    Attributes:
        values: The floats of each column by its name, with NaN for missing cells.
        notes: What the reader skipped, treated as missing or assumed.

    Example:
        >>> uat.read_columns(io.StringIO("a,b\\n5,2\\n3,4\\n")).values["b"]
        array([2., 4.])
    """

    values: dict[str, Array]
    notes: tuple[str, ...]


def read_columns(
    source: Source,
    columns: Sequence[str | int] | None = None,
    *,
    others: bool = False,
    sheet: str | None = None,
    table: int | None = None,
    decimal: str | None = None,
) -> Columns:
    """Read several columns of numbers from a text table or a workbook.

    Args:
        source, sheet, table, decimal: As in `read_table`.
        columns: Names or 1-based numbers. Defaults to all columns of numbers except row labels.
        others: Whether to read those default columns too, after the ones in `columns`.

    Returns:
        A `Columns`.

    Raises:
        ValueError: If the file is invalid or ambiguous, or two of the columns have the same name.
        OSError: If the file cannot be read.

    Example:
        >>> read_columns(io.StringIO("site,a,b\\nA,1,2\\nB,3,4\\n")).values
        {'a': array([1., 3.]), 'b': array([2., 4.])}
    """
    with _prefix_errors(source):
        parsed = Sheet(source, sheet=sheet, table=table, decimal=decimal)
        keys = [columns] if isinstance(columns, str) else columns or ()
        indices = [parsed.find_column(key) for key in keys]
        if others or columns is None:
            indices += _select_other_columns(parsed, indices)
        values = {parsed.names[i]: parsed.read_numbers(i) for i in indices}
        if len(values) < len(indices):
            raise ValueError(f"two of the columns have the same name; {parsed.describe_columns()}")
    return Columns(values, tuple(map(escape_control_characters, parsed.notes)))


def _select_other_columns(sheet: Sheet, selected: list[int]) -> list[int]:
    """Return the indices of the unselected columns of measurements, and add a note on the rest."""
    types = sheet.cell_types
    others = [i for i, each in enumerate(types) if i not in selected and each != "missing"]
    numeric = [i for i in others if types[i] == "number" and not is_row_label(sheet, i)]
    if skipped := [sheet.names[i] for i in others if i not in numeric]:
        sheet.notes.append(f"Left out the text, dates or row labels in {', '.join(skipped)}.")
    return numeric


def read_positions(source: Source, name: str, dates: str | None, decimal: str | None) -> Array:
    """Return only x: the column labelled `name` if there is one, or else the plausible one."""
    with _prefix_errors(source):
        sheet = Sheet(source, dates=dates, decimal=decimal)
        labels = {i: normalize_name(sheet.get_label(i)) for i in sheet.value_columns}
        matches = [i for i, label in labels.items() if label == normalize_name(name)]
        return sheet.read_x(matches[0] if matches else select_x(sheet, sheet.value_columns))


@contextmanager
def _prefix_errors(source: Source) -> Iterator[None]:
    """Re-raise an error with the file's name as a prefix, and with control characters escaped."""
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "")
    try:
        yield
    except OSError as error:
        message = f"cannot read {name}: {error.strerror or error}"
        raise type(error)(escape_control_characters(message)) from None
    except ValueError as error:
        message = f"cannot read {name or 'the table'}: {str(error).strip()}"
        if isinstance(error, AmbiguousColumnError):
            command = shlex.join(["uat-keras", "fit", str(name or "-"), *error.flags])
            message += f". For example: {command}"
        raise ValueError(escape_control_characters(message)) from None
