"""Finding the column names and units in the lines above the data."""

import re
from itertools import pairwise

from .cells import TYPED_SUFFIX, Row, classify_cell, is_value, split_line

UNIT = re.compile(
    r"[\[(].*[\])]|(?!.*\S [\[(]|.* / )(?:\S+ )?\S*[°%µμ/^²³].*"  # not "Speed (m/s)" or "t / s"
    r"|-*|[mkcnhMG]?(s|m|g|V|A|W|Pa|Hz|bar|l|N|J)|[CFK]|min|h|d"
    r"|(?i:sec(ond)?s?|minutes|hours|days|years|met(er|re)s|volts|pp[mb]|utc|units?|mag|dB|rpm|cps"
    r"|yyyy.*|hh:mm.*|ts|rn|avg|smp|deg.*|yr|mo|dy|hr|mn)"
)
MIN_UNIT_FRACTION = 0.6  # exclusive; some names, such as "m", also match `UNIT`
METADATA_KEY = re.compile(r"[\w .-]+(?:=|:(?: |$))")  # "DEC=2", "Gain: 4"


def find_header_rows(lines: list[str], delimiter: str, cell_types: list[str]) -> list[Row]:
    """Return the row of names and any rows of units, searching upwards from the end of `lines`."""
    column_count = max(i for i, cell_type in enumerate(cell_types) if cell_type != "missing") + 1
    header_rows: list[Row] = []
    for line in reversed(lines):
        if _is_metadata(split_line(line, delimiter), is_above_units=bool(header_rows)):
            break
        row = _split_header(line, delimiter, cell_types)
        if delimiter == "\t" and any(row[column_count:]) and sum(map(bool, row)) == column_count:
            row = list(filter(None, row))  # the extra tabs only align the names
        is_title = len(row) > 1 and not any(row[1:]) and (header_rows or not UNIT.fullmatch(row[0]))
        if is_title or len(row) < column_count:
            break
        header_rows.insert(0, [cell.removesuffix(TYPED_SUFFIX) for cell in row])
        if sum(bool(UNIT.fullmatch(cell)) for cell in row) <= MIN_UNIT_FRACTION * len(row):
            break
    return header_rows


def reject_unquoted_commas(header_line: str, first_row: Row) -> None:
    """Raise if a comma-separated row is wider than its header because values contain commas."""
    name_count, cells = len(split_line(header_line, ",")), list(filter(None, first_row))
    if not 1 < name_count < len(cells):
        return
    has_split_date = any(classify_cell(f"{a}, {b}") == "date" for a, b in pairwise(cells))
    if has_split_date or set(map(classify_cell, cells)) == {"number"}:
        raise ValueError(
            f"the header has {name_count} names but the rows have {len(cells)} cells; if dates or "
            "numbers contain commas, quote them or use semicolons as the delimiter"
        )


def _is_metadata(row: Row, is_above_units: bool) -> bool:
    """Return whether `row` is a key followed only by values."""
    key, *values = [*filter(None, row)] or [""]
    is_key = METADATA_KEY.match(key) or (is_above_units and len(values) == 1)
    return bool(is_key and values) and all(map(is_value, values))


def _split_header(line: str, delimiter: str, cell_types: list[str]) -> Row:
    if delimiter == " ":
        return _split_header_on_spaces(re.sub(r"^\s*\w+:\s", "", line), cell_types)  # "Data: y x"
    row = split_line(re.sub(r'^\w+=(?=")', "", line), delimiter)  # 'DEF="Time" t / s'
    return ["", *row] if delimiter == "\t" and _has_unnamed_index(row, cell_types) else row


def _has_unnamed_index(names: Row, cell_types: list[str]) -> bool:
    """Return whether one name is absent, as when R writes no header for its row names."""
    return len(names) == len(cell_types) - 1 and len(names) > 1


def _split_header_on_spaces(line: str, cell_types: list[str]) -> Row:
    """Split names that may contain spaces, or that may span a date, a time and AM or PM."""
    words = split_line(line, " ")
    words_with_units = re.findall(r"\S+(?: [\[(].*?[\])])?", line)
    phrases = re.split(r"\s{2,}", line.strip())
    candidates = words, words_with_units, phrases
    for names in candidates:
        if len(names) == len(cell_types):
            return names
    if "time" in cell_types:
        after_time = cell_types.index("time") + 1
        has_meridiem = cell_types[after_time : after_time + 1] == ["text"]
        for names in candidates:
            unnamed_count = len(cell_types) - len(names)
            if 0 < unnamed_count <= 1 + has_meridiem:
                index = after_time + has_meridiem - unnamed_count
                return names[:index] + [""] * unnamed_count + names[index:]
    return ["", *words] if _has_unnamed_index(words, cell_types) else []
