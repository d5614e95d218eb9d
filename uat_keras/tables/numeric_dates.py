"""Parsing dates that are stored as numbers: 20240131, 240131, or the spreadsheet serial 45322."""

import re

import pandas as pd

from .cells import normalize_name, validate_cells
from .dates import MIN_YEAR, parse_dates

DATE_HEADER = re.compile(r"date|datetime|when|month|period|y(ea)?r.?mo(nth)?|yyyymm.*")
FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
YEAR_LIMIT = 2200  # exclusive
# A counter is a valid YYYYMM, and Unix time a valid YYYYMMDDHH, for at most 24 consecutive values.
AMBIGUOUS_DIGIT_COUNTS, MIN_DISTINCT_DATES = (6, 10), 25
# YYYYMMDD is distinctive enough that up to this fraction of invalid dates are reported as errors.
MAX_INVALID_FRACTION = 0.02
MIN_YYMMDD, MAX_YYMMDD = 101, 991_231
MIN_SERIAL, MAX_SERIAL = 20_000, 60_000  # 1954 to 2064
SERIAL_ORIGIN = "1899-12-30"


def parse_numeric_dates(values: pd.Series, name: str, order: str | None) -> pd.Series | None:
    """Return `values` as dates if all are YYYYMM or YYYYMMDD with an optional time, or else None.

    YYMMDD and serial dates are accepted too if the column's `name` denotes a date.
    """
    values = values.dropna()
    has_date_header = bool(DATE_HEADER.fullmatch(normalize_name(name)))
    if values.round().equals(values):
        dates = _parse_with_four_digit_year(values, has_date_header)
        if dates is None and (has_date_header or order):
            dates = _parse_with_two_digit_year(values, order)
        if dates is not None:
            return dates
    if has_date_header and is_serial(values):
        return pd.to_datetime(values, unit="D", origin=SERIAL_ORIGIN).dt.round("s")
    return None


def is_serial(values: pd.Series) -> bool:
    """Return whether all `values` are in the range of spreadsheet serial dates."""
    return bool(values.min() > MIN_SERIAL and values.max() < MAX_SERIAL)


def _parse_with_four_digit_year(values: pd.Series, has_date_header: bool) -> pd.Series | None:
    low, high = values.min(), values.max()
    for digit_count, date_format in FORMATS.items():
        year_scale = 10 ** (digit_count - 4)
        if MIN_YEAR * year_scale <= low and high < YEAR_LIMIT * year_scale:
            text = values.astype("int64").astype(str)
            dates = pd.to_datetime(text, format=date_format, errors="coerce")
            is_ambiguous = (
                digit_count in AMBIGUOUS_DIGIT_COUNTS and dates.nunique() < MIN_DISTINCT_DATES
            )
            tolerance = MAX_INVALID_FRACTION if date_format == "%Y%m%d" else 0
            if (has_date_header or not is_ambiguous) and dates.isna().mean() <= tolerance:
                validate_cells(dates.notna(), text, "a date")
                return dates
    return None


def _parse_with_two_digit_year(values: pd.Series, order: str | None) -> pd.Series | None:
    """Parse six digits. Without `order`, they must exceed the serials and have a valid month."""
    if not MIN_YYMMDD <= values.min() <= values.max() <= MAX_YYMMDD:
        return None
    text = values.astype("int64").astype(str).str.zfill(6)
    has_months = text.str.fullmatch(r"\d\d(?:0[1-9]|1[012])\d\d").all()
    if order or (values.max() > MAX_SERIAL and has_months):
        return parse_dates(text.str.replace(r"(..)(..)(..)", r"\1/\2/\3", regex=True), order)
    return None
