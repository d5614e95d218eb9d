"""Locating the table in a text: its delimiter, orientation, column types and first data row."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import mode

from .cells import MISSING_TOKENS, VALUE_TYPES, Row, classify_cell, is_value, split_line
from .headers import find_header_rows, reject_unquoted_commas

STRONG_DELIMITERS = "\t;|"  # in order of preference
WEAK_DELIMITERS = ", "  # these also occur inside values, so they need more evidence

SAMPLE_LINE_COUNT = 400  # data lines that determine the layout
MAX_PREAMBLE_LINES = 20_000
MIN_NUMERIC_LINES = 10  # with fewer lines that start with a digit, data lines may start with text
DELIMITER_SAMPLE_SIZE = 60  # lines on which each delimiter is scored
MAX_SKIPPED_ROWS = 20  # the first rows with values may be metadata, and determine no column type
MIN_WIDE_ROW_FRACTION = 0.2  # of rows that must have a last column which the others omit
MIN_VALUE_FRACTION = 0.05  # of cells; with fewer values, a delimiter only splits prose
MAX_HEADER_DISTANCE = 8  # lines above the data
HEADER_LOOKAHEAD = 2  # a header within this many rows below values marks them as metadata
MAX_TRANSPOSED_ROWS = 3  # x, y and sigma
LABEL_SAMPLE_LENGTH = 20_000  # characters that are searched for row labels such as #12

# Excludes spreadsheet errors such as #N/A. Includes the row of field widths in a USGS export.
COMMENT = re.compile(
    r"^[ \t]*(?:#(?![A-Z][A-Z/0]{2,}[!?A])|%|//|\d+[sdn](?:\t\d+[sdn])+$)+", re.MULTILINE
)
TEXT_CHARACTER = re.compile(r'[^\s;,|"=*`-]')  # absent from delimiters and horizontal rules
NUMERIC_START = re.compile(r'[\s,;"+-]*\d')
RECORD = re.compile(r'(?:[^"\n]+|(?<![^\n,;\t])"[^"]{0,300}"|")*+\n?')  # spans quoted line breaks


@dataclass(frozen=True)
class Layout:
    """A text and the location of the table in it.

    Attributes:
        first_line: The 0-based index of the first data line.
        header_rows: The row of names, then any rows of units.
        cell_types: The most common type among each column's cells.
        sample_rows: The first data rows.
        is_transposed: Whether `text` is the transpose of the file's table.
    """

    text: str
    delimiter: str
    first_line: int
    header_rows: list[Row]
    cell_types: list[str]
    sample_rows: list[Row]
    is_transposed: bool = False

    @property
    def value_columns(self) -> list[int]:
        """The indices of the columns of numbers, dates or times."""
        return [i for i, cell_type in enumerate(self.cell_types) if cell_type in VALUE_TYPES]


def find_layout(text: str, decimal: str | None) -> Layout:
    """Return the layout of the table in `text`, whose decimal separator is `decimal` if known."""
    layout = _find_column_layout(_escape_row_labels(text))
    rows = layout.header_rows + layout.sample_rows
    if len(rows) <= MAX_TRANSPOSED_ROWS and all(_is_series(row, len(rows)) for row in rows):
        delimiter = layout.delimiter.replace(" ", "\t")
        transposed = join_rows(zip_longest(*rows, fillvalue=""), delimiter)
        return replace(_find_column_layout(transposed, delimiter), is_transposed=True)
    if decimal != "." and _can_be_one_column(layout, decimal):
        if decimal is None:
            raise ValueError(
                "the comma in each row may be a decimal separator or a delimiter; specify "
                "--decimal , for one column or --decimal . for two (in Python, decimal=)"
            )
        return _find_column_layout(text, ";")
    return layout


def join_rows(rows: Iterable[Iterable[str]], delimiter: str) -> str:
    """Return `rows` as delimited text."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _escape_row_labels(text: str) -> str:
    """If most lines start with a label such as "#12,", replace its # so that it is no comment."""
    head = text[:LABEL_SAMPLE_LENGTH]
    label_count = len(re.findall(r"(?m)^#\d+[,;\t|]", head))
    return re.sub(r"(?m)^#(?=\d)", "№", text) if 2 * label_count > head.count("\n") else text


def _is_series(row: Row, row_count: int) -> bool:
    """Return whether `row` is an optional label, then over two and over `row_count` values."""
    cells = [*filter(None, row)] or [""]
    cell_type = _get_modal_type(cells[1:])
    is_long = sum(map(is_value, cells)) > max(2, row_count)
    return is_long and cell_type in VALUE_TYPES and classify_cell(cells[0]) in (cell_type, "text")


def _can_be_one_column(layout: Layout, decimal: str | None) -> bool:
    """Return whether two unnamed columns of integers resemble one column of numbers like 1,5."""
    if layout.delimiter != "," or layout.header_rows or layout.cell_types != ["number", "number"]:
        return False
    rows = layout.sample_rows
    if not all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(row)) for row in rows):
        return False
    distinct_count = len({row[0] for row in rows})
    has_leading_zero = any(re.match(r"0\d", row[-1]) for row in rows)
    max_distinct_count = len(rows) - 1 if layout.first_line else len(rows) // 4
    return decimal == "," or has_leading_zero or distinct_count <= max_distinct_count


def _find_column_layout(text: str, delimiter: str | None = None) -> Layout:
    """Return the layout of a table that has one variable in each column."""
    lines = _get_leading_lines(text)
    content_indices = [i for i, line in enumerate(lines) if _has_content(line)]
    if not content_indices:
        raise ValueError("it is empty")
    content = [lines[i] for i in content_indices]
    numeric_count = sum(bool(NUMERIC_START.match(line)) for line in content)
    data_count = numeric_count if numeric_count >= MIN_NUMERIC_LINES else SAMPLE_LINE_COUNT
    delimiter = delimiter or _select_delimiter(content, data_count)
    rows = [split_line(line, delimiter) for line in content]
    cell_types = _infer_cell_types(rows[-data_count:])

    first_row = _find_first_data_row(rows, cell_types)
    first_line = content_indices[first_row]
    while first_line and _has_only_missing_tokens(lines[first_line - 1]):
        first_line -= 1
    above = list(map(_remove_comment_marks, lines[:first_line][-MAX_HEADER_DISTANCE:]))
    above = list(filter(TEXT_CHARACTER.search, above))
    header_rows = find_header_rows(above, delimiter, cell_types)
    if delimiter == "," and above and not header_rows:
        reject_unquoted_commas(above[-1], rows[first_row])
    return Layout(text, delimiter, first_line, header_rows, cell_types, rows[first_row:])


def _get_leading_lines(text: str) -> list[str]:
    """Return the preamble and a sample of the data. A multi-line record is on its first line."""
    lines, numeric_count = [], 0
    for match in RECORD.finditer(text):
        record = match[0].removesuffix("\n")
        lines += [record.replace("\n", " ")] + [""] * record.count("\n")
        numeric_count += bool(NUMERIC_START.match(record))
        if numeric_count >= SAMPLE_LINE_COUNT or len(lines) >= MAX_PREAMBLE_LINES:
            break
    return lines


def _remove_comment_marks(line: str) -> str:
    """Return `line` without its comment mark, which a header may repeat before each name."""
    return COMMENT.sub("", re.sub(r"(?<=[\t;,])#(?=\w)", "", line) if line[:1] == "#" else line)


def _has_content(line: str) -> bool:
    words = re.split(r'[\s;,|"]+', line.lower())
    return not MISSING_TOKENS.issuperset(words) and not COMMENT.match(line)


def _has_only_missing_tokens(line: str) -> bool:
    return bool(TEXT_CHARACTER.search(line)) and not _has_content(line) and not COMMENT.match(line)


def _select_delimiter(lines: list[str], data_count: int) -> str:
    """Return the delimiter with the best score on the last `data_count` lines."""
    header = next((a for a, b in zip(["", *lines], lines) if NUMERIC_START.match(b)), lines[0])
    sample = lines[-min(data_count, DELIMITER_SAMPLE_SIZE) :]

    def has_header_width(delimiter: str) -> bool:
        width = mode(len(split_line(line, delimiter)) for line in sample)
        return len(split_line(header, delimiter)) == width > 1

    delimiters = STRONG_DELIMITERS + WEAK_DELIMITERS
    if header and "," not in header:  # spaces win a tie, as in "2024-01-31 1013,5"
        delimiters = STRONG_DELIMITERS + WEAK_DELIMITERS[::-1]
    if not has_header_width(" ") and any(map(has_header_width, delimiters)):
        delimiters = delimiters.replace(" ", "")  # the spaces are inside cells
    return max(delimiters, key=lambda delimiter: _score_delimiter(delimiter, sample))


def _score_delimiter(delimiter: str, lines: list[str]) -> tuple[int, float]:
    """Return the fraction of lines with several values, then the fraction of cells with a value.

    They are rounded to quarters and to tenths, so that the preferred delimiter wins a near tie.
    """
    rows = [[classify_cell(cell) for cell in split_line(line, delimiter)] for line in lines]
    counts = [sum(cell_type in VALUE_TYPES for cell_type in row) for row in rows]
    cell_count = sum(len(row) - row.count("missing") for row, count in zip(rows, counts) if count)
    value_fraction = sum(counts) / (cell_count or 1)
    split_count = sum(count > 1 and row != ["date", "time"] for row, count in zip(rows, counts))
    quarters = round(4 * split_count / len(rows)) if value_fraction > MIN_VALUE_FRACTION else 0
    is_conclusive = delimiter in STRONG_DELIMITERS and 2 * split_count > len(rows)
    return quarters, 1 if is_conclusive else round(value_fraction, 1)


def _infer_cell_types(rows: list[Row]) -> list[str]:
    """Return the most common type in each column, among the rows that contain a value."""
    rows = [row for row in rows if any(map(is_value, row))]
    if not rows:
        raise ValueError("it has no rows of numbers")
    rows = rows[min(MAX_SKIPPED_ROWS, len(rows) // 2) :]
    counts = dict(Counter(map(len, rows)).most_common(2))
    frequent = [width for width in counts if counts[width] > MIN_WIDE_ROW_FRACTION * len(rows)]
    columns = range(max(frequent or counts))
    return [_get_modal_type([row[i] for row in rows if i < len(row)]) for i in columns]


def _get_modal_type(cells: list[str]) -> str:
    counts = Counter(map(classify_cell, cells))
    del counts["missing"]
    return counts.most_common(1)[0][0] if counts else "missing"


def _find_first_data_row(rows: list[Row], cell_types: list[str]) -> int:
    """Return the index of the first data row."""
    columns = [i for i, cell_type in enumerate(cell_types) if cell_type in VALUE_TYPES]
    expected_types = [cell_types[i] for i in columns]
    min_cell_count = min(2, len(columns))

    def classify_row(row: Row) -> list[str]:
        return [classify_cell(row[i]) if i < len(row) else "missing" for i in columns]

    def has_value(row: Row) -> bool:
        return any(a == b for a, b in zip(classify_row(row), expected_types))

    def is_header(row: Row) -> bool:
        name_count = classify_row(row).count("text")
        return name_count >= max(len(columns) - 1, min_cell_count) and not has_value(row)

    def is_valid(row: Row) -> bool:
        pairs = zip(classify_row(row), expected_types)
        has_expected_types = all(actual in (expected, "missing") for actual, expected in pairs)
        return has_expected_types and has_value(row) and len(row) >= min_cell_count

    for start, row in enumerate(rows):
        following = rows[start + 1 : start + 1 + HEADER_LOOKAHEAD]
        if is_valid(row) and not any(map(is_header, following)):
            break
    else:
        raise ValueError("it has no rows of numbers")
    # Rows between the header and the first valid row are data too, whose errors must be reported.
    first = start
    while first and has_value(rows[first - 1]) and len(rows[first - 1]) > max(columns):
        first -= 1
    return first if first and is_header(rows[first - 1]) else start
