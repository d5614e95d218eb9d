"""Parsing numbers with any decimal separator, thousands separator, sign convention and unit."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..arrays import Array
from .cells import TYPED_SUFFIX, drop_missing, has_numeric_dtype, validate_cells

OTHER_SEPARATOR = {".": ",", ",": "."}
GROUPED_INTEGER = r"[-+]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"  # format with the thousands separators
CURRENCY = r"^-?[$€£]"
UNIT = r"(?<=\d)\s?[^\s\d,.:)-]{1,5}$"

# Sentinels are the values that instruments and file formats write for "no value".
NINES = re.compile(r"-9{2,}\.(0|9+|25)|9{3,}\.(0|9+)")
INTEGER_LIMITS = {
    float(limit)
    for bits in (16, 32, 64)
    for limit in (-(2 ** (bits - 1)), 1 - 2 ** (bits - 1), 2 ** (bits - 1) - 1, 2**bits - 1)
}
# Matched against a magnitude's three significant digits: SCPI's overflow and NaN, netCDF's default
# fill value, Surfer's blank, the limits of float32 and float64, and customary powers of ten.
FLOAT_FILL = re.compile(r"9\.9\de\+[2-9]\d|(1\.70|3\.40)e\+38|1\.80e\+308|1\.00e\+(20|3\d|99|100)")
# A sentinel's minimum distance from the other values, in multiples of their range. It is larger
# above them, where 999 may be a measurement, and for `FLOAT_FILL`, where data may span decades.
MIN_GAP_BELOW, MIN_GAP_ABOVE, MIN_GAP_FLOAT_FILL = 1.0, 3.0, 1e6


def parse_floats(
    cells: pd.Series, decimal: str | None, file_decimal: str | None, delimiter: str
) -> tuple[pd.Series, list[str]]:
    """Return `cells` as floats, without thousands separators or a common unit, and any notes.

    One decimal separator must fit every cell: `decimal` if given, or else the one that the column
    proves, or else `file_decimal`, which other columns prove.
    """
    notes: list[str] = []
    if not has_numeric_dtype(cells):
        text = drop_missing(cells)
        is_typed = text.str.endswith(TYPED_SUFFIX)
        numerals = _normalize_numerals(text[~is_typed])
        decimal = decimal or infer_decimal(numerals) or file_decimal
        if decimal is None:
            decimal, notes = _get_default_decimal(numerals, delimiter)
        numerals = _remove_thousands_separators(numerals, decimal)
        pattern = rf"(?i)[-+]?(?:(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:e[-+]?\d+)?|inf|infinity)"
        validate_cells(numerals.str.fullmatch(pattern), text, "a number")
        typed = text[is_typed].str.removesuffix(TYPED_SUFFIX)
        cells = pd.concat([numerals.str.replace(",", "."), typed]).sort_index()
    values = cells.astype(float)
    validate_cells(~np.isinf(values), values, "finite")
    return values, notes


def infer_decimal(cells: Iterable[str]) -> str | None:
    """Return the decimal separator of the first unambiguous cell, or None if there is none."""
    for cell in cells:
        if TYPED_SUFFIX in cell:
            continue
        mantissa = re.sub(r"[^\d.,]", "", re.split(r"(?<=\d)[eE]", cell)[0])
        separators = re.findall(r"[.,]", mantissa)
        if len(separators) > 1:  # the first of several is the thousands separator
            first, last = separators[0], separators[-1]
            return OTHER_SEPARATOR[first] if first == last else last
        if separators and not re.fullmatch(GROUPED_INTEGER.format(".,"), mantissa):
            return separators[0]
    return None


def find_sentinels(values: Array) -> list[float]:
    """Return the known sentinels in `values` that are far outside the range of the other values."""
    others, candidates = values[np.isfinite(values)], []
    for get_extreme in (np.min, np.max):
        while len(others) and _is_known_sentinel(extreme := float(get_extreme(others))):
            candidates.append(extreme)
            others = others[others != extreme]
    if len(others) < 2:
        return []
    low, high = float(others.min()), float(others.max())

    def is_far_outside(value: float) -> bool:
        min_gap = MIN_GAP_BELOW if value < low else MIN_GAP_ABOVE
        if _is_float_fill(value):
            min_gap = MIN_GAP_FLOAT_FILL
        return max(low - value, value - high) > min_gap * (high - low)

    return list(filter(is_far_outside, candidates))


def _is_known_sentinel(value: float) -> bool:
    return value in INTEGER_LIMITS or bool(NINES.fullmatch(str(value))) or _is_float_fill(value)


def _is_float_fill(value: float) -> bool:
    return bool(FLOAT_FILL.fullmatch(f"{abs(value):.2e}"))


def _normalize_numerals(text: pd.Series) -> pd.Series:
    """Return `text` with ASCII signs and exponents, and without a common currency or unit."""
    text = text.str.normalize("NFKC").str.replace("−", "-")
    text = text.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # accounting negatives
    for pattern in (CURRENCY, UNIT):
        if len(text) and (match := re.search(pattern, text.iloc[0])):
            symbol = match[0].lstrip("- ")
            if text.str.contains(symbol, regex=False).all():
                text = text.str.replace(symbol, "", n=1).str.strip()
    return text.str.replace(r"(?<=\d)[dD](?=[-+]?\d)", "e", regex=True)  # Fortran's 1.5D3


def _remove_thousands_separators(numerals: pd.Series, decimal: str) -> pd.Series:
    separators = " '’" + OTHER_SEPARATOR[decimal]
    pattern = GROUPED_INTEGER.format(separators) + rf"(?:[{decimal}]\d*)?"
    is_grouped = numerals.str.fullmatch(pattern)
    numerals = numerals.copy()
    numerals[is_grouped] = numerals[is_grouped].str.replace(f"[{separators}]", "", regex=True)
    return numerals


def _get_default_decimal(numerals: pd.Series, delimiter: str) -> tuple[str, list[str]]:
    """Return the usual decimal separator with `delimiter` for numerals like 1.050, and any note."""
    ambiguous = numerals[numerals.str.contains("[.,]")]
    if delimiter == "," or ambiguous.empty:
        note = "Read the comma in {!r} as a thousands separator; --decimal , overrides that."
        return ".", [note.format(cell) for cell in ambiguous.head(1) if "," in cell]
    separator = "." if "." in ambiguous.iloc[0] else ","
    has_hundreds = numerals.str.fullmatch(r"-?\d{3}").any()  # 950 beside 1.050 suggests thousands
    if separator == ("," if delimiter == ";" else ".") and not has_hundreds:
        return separator, []
    raise ValueError(
        f"{ambiguous.index.name} {ambiguous.index[0]}: the {separator!r} in {ambiguous.iloc[0]!r} "
        "may be a decimal or a thousands separator; specify --decimal . or --decimal , "
        "(in Python, decimal=)"
    )
