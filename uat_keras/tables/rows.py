"""Parsing the rows of one table into cells, with a note for every skipped line."""

import io
import re
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..validation import validate_integer
from .cells import MISSING_TOKENS, classify_cell, format_line_note, normalize_name, split_line
from .layout import COMMENT, TEXT_CHARACTER, WEAK_DELIMITERS, Layout, find_layout
from .numbers import infer_decimal

TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|mean|average)\b.*", re.IGNORECASE)
NA_VALUES = sorted({case(word) for word in MISSING_TOKENS for case in (str, str.upper, str.title)})
# pandas parses 17 digits including leading zeros, so it would truncate these numbers.
MANY_LEADING_ZEROS = re.compile(r"[.,]0000\d{17}|[.,]0{12}\d*[1-9]")


@dataclass(frozen=True)
class Rows:
    """The cells of one table.

    Attributes:
        frame: The cells, indexed by line number.
        decimal: The decimal separator, if the sample rows prove one.
        comment_lines: The numbers of the comment lines among the rows.
    """

    layout: Layout
    frame: pd.DataFrame
    decimal: str | None
    comment_lines: list[int]
    notes: list[str]


def read_rows(layout: Layout, decimal: str | None, table: int | None) -> Rows:
    """Return the only table in the text, or the one with the 1-based index `table`."""
    rows, table_starts = _read_all_rows(layout, decimal)
    table_count = len(table_starts) + 1
    if table is None and table_starts:
        raise ValueError(
            f"line {table_starts[0]} starts another table, with a different header; specify "
            f"--table 1 to --table {table_count} (in Python, table=)"
        )
    table = validate_integer("table", 1 if table is None else table, maximum=table_count)
    if not table_starts:
        return rows
    lines = layout.text.split("\n")
    start, stop = [1, *table_starts, len(lines) + 1][table - 1 : table + 1]
    text = "\n" * (start - 1) + "\n".join(lines[start - 1 : stop - 1])  # keeps the line numbers
    rows, _ = _read_all_rows(find_layout(text, decimal), decimal)
    skipped = [i for i, line in enumerate(lines, 1) if line.strip() and not start <= i < stop]
    return replace(rows, notes=rows.notes + format_line_note("Skipped other tables", skipped))


def _read_all_rows(layout: Layout, decimal: str | None) -> tuple[Rows, list[int]]:
    """Return all rows from the first data line on, and the lines at which other tables start."""
    *above, body = layout.text.split("\n", layout.first_line)
    text_lines = [i for i, line in enumerate(above, 1) if TEXT_CHARACTER.search(line)]
    preamble_lines = text_lines[: len(text_lines) - len(layout.header_rows)]
    file_decimal = _infer_sample_decimal(layout)
    body, comment_lines = _clear_comments(body, layout)
    frame = _parse_body(body, layout, decimal or file_decimal)
    frame, valueless_lines = _drop_empty_rows(frame, body, layout)
    frame, footer_lines = _drop_footer(frame, layout)
    repeated_lines, table_starts = _find_inner_headers(frame, layout)
    if repeated_lines:
        frame = frame.drop(repeated_lines)
    if not table_starts:
        _reject_extra_cells(frame, layout)
        _reject_short_rows(frame, layout)
    notes = [
        *(["Read each row of the file as a column."] if layout.is_transposed else []),
        *format_line_note("Skipped the preamble", preamble_lines),
        *format_line_note("Skipped comments", comment_lines),
        *format_line_note("Skipped rows without a value", valueless_lines),
        *format_line_note("Skipped repeated headers", repeated_lines),
        *format_line_note("Skipped totals and footers", footer_lines),
    ]
    frame = frame.iloc[:, :-1].rename_axis("cell" if layout.is_transposed else "line")
    names = dict(enumerate(layout.header_rows[0])) if layout.header_rows else {}
    frame.columns = pd.Index([names.get(i) or f"column {i + 1}" for i in range(frame.shape[1])])
    return Rows(layout, frame, file_decimal, comment_lines, notes), table_starts


def _infer_sample_decimal(layout: Layout) -> str | None:
    """Return the decimal separator that the sample rows prove, or None."""
    columns = [i for i, cell_type in enumerate(layout.cell_types) if cell_type == "number"]
    cells = (row[i] for row in layout.sample_rows for i in columns if i < len(row))
    return infer_decimal(cell for cell in cells if classify_cell(cell) == "number")


def _clear_comments(body: str, layout: Layout) -> tuple[str, list[int]]:
    """Return `body` with its comment lines emptied, and their line numbers."""
    if not any(prefix in body for prefix in ("#", "%", "//")):
        return body, []
    lines, comment_lines = body.split("\n"), []
    for i, line in enumerate(lines):
        if COMMENT.match(line) and not _is_labelled_row(line, layout):
            lines[i] = ""
            comment_lines.append(layout.first_line + i + 1)
    return "\n".join(lines), comment_lines


def _is_labelled_row(line: str, layout: Layout) -> bool:
    """Return whether `line` is a complete row whose first column is text, such as the label #12."""
    row, types = split_line(line, layout.delimiter), layout.cell_types
    return types[0] == "text" and len(row) == len(types) and classify_cell(row[-1]) == types[-1]


def _parse_body(body: str, layout: Layout, decimal: str | None) -> pd.DataFrame:
    """Return the cells, with an empty first row and a last column for any extra cells."""
    columns, delimiter = range(len(layout.cell_types) + 1), layout.delimiter
    converted = ("number", "missing") if _can_pandas_convert(body, delimiter, decimal) else ()
    dtypes = {i: object for i, each in enumerate(layout.cell_types) if each not in converted}
    empty_row = delimiter.join("NA" for _ in columns)  # pandas takes the column count from it
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            return pd.read_csv(
                io.BytesIO(f"{empty_row}\n{body}".encode()),
                sep=r"\s+" if delimiter == " " else delimiter,
                header=None,
                usecols=columns,
                decimal=decimal or ".",
                dtype=dtypes,
                na_values=NA_VALUES,
                skip_blank_lines=False,
                skipinitialspace=True,
                low_memory=False,  # so that a column is converted entirely or not at all
            )
    except pd.errors.ParserError as error:
        if match := re.search(r"inside string starting at row (\d+)", str(error)):
            line = layout.first_line + int(match[1])
            raise ValueError(f"line {line}: a quote is never closed") from None
        raise


def _can_pandas_convert(body: str, delimiter: str, decimal: str | None) -> bool:
    """Return whether the decimal separator is unambiguous and pandas would lose no digits."""
    is_unambiguous = decimal or delimiter == "," or not ("." in body or "," in body)
    # The substring test is much faster than the regular expression.
    loses_digits = f"{decimal or '.'}0000" in body and MANY_LEADING_ZEROS.search(body)
    return bool(is_unambiguous and not loses_digits)


def _drop_empty_rows(
    frame: pd.DataFrame, body: str, layout: Layout
) -> tuple[pd.DataFrame, list[int]]:
    """Return the other rows, indexed by line number, and the lines that had only tokens like NA."""
    is_empty = frame.isna().all(axis=1).to_numpy()
    empty = np.flatnonzero(is_empty[1:]).tolist()
    lines = body.split("\n") if empty else []
    valueless = [layout.first_line + i + 1 for i in empty if re.search(r'[^\s,;|"]', lines[i])]
    return frame.set_axis(frame.index + layout.first_line)[~is_empty], valueless


def _drop_footer(frame: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[int]]:
    """Return the rows above any trailing totals and text, and the line numbers of those."""
    footer_lines: list[int] = []
    while len(frame) and _is_last_row_footer(frame, layout):
        footer_lines.insert(0, frame.index[-1])
        frame = frame.iloc[:-1]
    return frame, footer_lines


def _is_last_row_footer(frame: pd.DataFrame, layout: Layout) -> bool:
    """Return whether the last row has no value, or is the only one that is labelled as a total."""
    row = [str(cell).strip() for cell in frame.iloc[-1]]
    if set(map(classify_cell, row)) <= {"text", "missing"} and len(layout.cell_types) > 1:
        return True
    label_columns = (i for i, cell in enumerate(row) if TOTAL.fullmatch(cell))
    return any((frame.iloc[:, i] == frame.iloc[-1, i]).sum() == 1 for i in label_columns)


def _find_inner_headers(frame: pd.DataFrame, layout: Layout) -> tuple[list[int], list[int]]:
    """Return the lines that repeat a header row, and those that start another table."""
    columns = layout.value_columns
    if len(columns) < 2 or any(frame[i].dtype.kind != "O" for i in columns[:2]):
        return [], []
    header_rows = [[normalize_name(cell) for cell in row] for row in layout.header_rows]
    second_column = frame[columns[1]].dropna().astype(str)
    repeated_lines, table_starts = [], []
    for line in second_column.index[~second_column.str.match(r"\s*[-+−($€£.]*\d")]:
        row = [normalize_name(str(cell)) for cell in frame.loc[line].fillna("")]
        is_text = all(classify_cell(row[i]) == "text" for i in columns[:2])
        if any(all(row[i] in header[i : i + 1] for i in columns) for header in header_rows):
            repeated_lines.append(line)
        elif is_text and line - 1 not in table_starts:
            table_starts.append(line)
    return repeated_lines, table_starts


def _reject_extra_cells(frame: pd.DataFrame, layout: Layout) -> None:
    """Raise at a number after the last column, which suggests that a delimiter split a cell."""
    column_count = len(layout.cell_types)
    if layout.delimiter in WEAK_DELIMITERS and layout.cell_types[-1] == "number":
        extra_cells = frame[column_count].dropna()
        lines = extra_cells.index[extra_cells.astype(str).str.fullmatch(r"-?\d[\d.]*")]
        if len(lines):
            raise ValueError(f"line {lines[0]} has more than the expected {column_count} cells")


def _reject_short_rows(frame: pd.DataFrame, layout: Layout) -> None:
    """Raise at a short space-delimited row, whose cells may be shifted. The last row is exempt."""
    column_count = len(layout.cell_types)
    if layout.delimiter != " " or column_count <= 2:
        return
    short_lines = frame.index[frame[column_count - 1].isna()]
    lines = layout.text.split("\n") if len(short_lines) else []
    for line in short_lines:
        if 1 < len(split_line(lines[line - 1], " ")) < column_count and line != frame.index[-1]:
            raise ValueError(
                f"line {line} has fewer than the expected {column_count} cells, and spaces do not "
                "show which is missing"
            )
