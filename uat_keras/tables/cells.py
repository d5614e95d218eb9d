"""Splitting lines into cells, classifying cells, and reporting them by line number.

A column is a `pd.Series` whose index holds the line number of each cell.
"""

import csv
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import pandas as pd

from .patterns import MASK_TABLE, MAX_VALUE_LENGTH, PATTERNS, match_mask

MISSING_TOKENS = set(
    "na n/a nan -nan nat null none <na> - -- – — ? . "  # noqa: SIM905
    "#n/a #div/0! #value! #num! #ref! #name? #null!".split()
) | {""}
VALUE_TYPES = set(PATTERNS)  # the other cell types are "text" and "missing"
# Marks a number that a workbook stores in binary, so that no decimal separator applies to it.
TYPED_SUFFIX = "\u2060"
MAX_QUOTED_LENGTH = 60  # characters of a cell that an error message includes
Row = list[str]


def split_line(line: str, delimiter: str) -> Row:
    """Return the stripped cells of `line`. The delimiter " " is any run of spaces and tabs."""
    if delimiter == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell exceeds `csv.field_size_limit`
        return [line]
    return [cell.strip() for cell in cells]


def classify_cell(cell: str) -> str:
    """Return the type of `cell`: "date", "time", "number", "text" or "missing"."""
    if cell.lower() in MISSING_TOKENS:
        return "missing"
    return _classify_mask(cell[: MAX_VALUE_LENGTH + 1].translate(MASK_TABLE))


@lru_cache(maxsize=1024)
def _classify_mask(mask: str) -> str:
    return next((cell_type for cell_type in PATTERNS if match_mask(mask, cell_type)), "text")


def is_value(cell: str) -> bool:
    """Return whether `cell` is a number, a date or a time."""
    return classify_cell(cell) in VALUE_TYPES


def has_numeric_dtype(cells: pd.Series) -> bool:
    """Return whether `read_csv` has already converted `cells` to numbers."""
    return cells.dtype.kind in "iuf"


def normalize_name(name: str) -> str:
    """Return `name` in NFKC form, case-folded and with single spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def strip_unit(name: str) -> str:
    """Return the normalized `name` up to its first bracket: "time" for "Time (s)"."""
    return re.sub(r"\s*[\[(].*", "", normalize_name(name))


def drop_missing(cells: pd.Series) -> pd.Series:
    """Return the cells that are not missing, as stripped strings."""
    text = cells.dropna().astype(str).str.strip()
    return text[~text.str.lower().isin(MISSING_TOKENS)]


def validate_cells(is_valid: pd.Series, cells: pd.Series, expected: str) -> None:
    """Raise at the first cell for which `is_valid` is False. `expected` is such as "a date"."""
    if not is_valid.all():
        line = is_valid.idxmin()
        cell = str(cells[line]).strip().removesuffix(TYPED_SUFFIX)[:MAX_QUOTED_LENGTH]
        location = f"{cells.index.name} {line}"
        raise ValueError(f"{location}: {cell!r} in column {cells.name} is not {expected}")


def format_line_note(action: str, lines: Sequence[int] | pd.Index) -> list[str]:
    """Return one note with `action`, the count of `lines` and the first; none for no lines."""
    if not len(lines):
        return []
    unit = getattr(lines, "name", "line")
    location = f"{len(lines):,} {unit}s from {unit}" if len(lines) > 1 else unit
    return [f"{action}: {location} {lines[0]}."]
