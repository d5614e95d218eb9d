"""Dates whose fields are in separate columns. They are joined completely or rejected."""

import re
from collections.abc import Callable

import pandas as pd

from ..arrays import Array
from .cells import drop_missing, normalize_name, validate_cells
from .dates import DateParts, expand_years
from .patterns import MONTH_NUMBERS

FIELD_HEADERS = {  # from the coarsest field to the finest
    "year": "year|yr|yy|yyyy",
    "month": "month|mon?|mm",
    "day": "day|dd|dy",
    "hour": "hour|hr|hh",
    "minute": "minute|mi?n|mm",
    "second": "second|sec|ss",
}
YEAR_SUBDIVISION_HEADERS = {"quarter": "quarter|qtr|q", "day of year": "doy|day.?of.?year|yday"}
FINER_FIELD_HEADER = re.compile(
    "|".join(["month|day|week|hour|minute|time", *YEAR_SUBDIVISION_HEADERS.values()])
)
OFFSET_UNITS = {"day of year": "D", "hour": "h", "minute": "m", "second": "s"}
MAX_OFFSET = 1e4  # in any of those units; a larger value is not a field of a date
SAMPLE_ROW_COUNT = 20  # rows that are searched for a column's first date
FieldColumns = dict[str, int]  # the column index of each field
ColumnParser = Callable[[int], pd.Series]


def find_date_columns(frame: pd.DataFrame, cell_types: list[str]) -> dict[int, FieldColumns]:
    """Return the columns of each multi-column date, keyed by the leftmost of them."""
    names = [normalize_name(name) for name in frame.columns]
    dates = [i for i, name in enumerate(names) if "date" in (name, cell_types[i])]
    times = [i for i, cell_type in enumerate(cell_types) if cell_type == "time"]
    if dates:
        groups = _pair_dates_with_times(frame, names, cell_types, dates, times)
    else:
        groups = _find_calendar_columns(names, cell_types, times)
    return {min(columns.values()): columns for columns in groups}


def _find_calendar_columns(
    names: list[str], cell_types: list[str], times: list[int]
) -> list[FieldColumns]:
    """Return the columns named year, month, day and so on, up to the first absent field."""

    def find_named(pattern: str) -> list[int]:
        matches = [i for i, name in enumerate(names) if re.fullmatch(pattern, name)]
        return [i for i in matches if cell_types[i] != "missing"]

    columns: FieldColumns = {}
    for field, pattern in FIELD_HEADERS.items():
        unused = [i for i in find_named(pattern) if i not in columns.values()]
        if not unused:
            break
        columns[field] = unused[0]
    for field, pattern in YEAR_SUBDIVISION_HEADERS.items():
        if list(columns) == ["year"] and (matches := find_named(pattern)):
            columns[field] = matches[0]
    may_be_millimetres = list(columns) == ["year", "month"] and names[columns["month"]] == "mm"
    if len(columns) < 2 or may_be_millimetres:
        return []
    if list(columns)[-1] == "day" and times:
        columns["time"] = times[0]
    return [columns]


def _pair_dates_with_times(
    frame: pd.DataFrame, names: list[str], cell_types: list[str], dates: list[int], times: list[int]
) -> list[FieldColumns]:
    """Pair each column of dates that has no time of day with its column of times or hours."""
    hours = [i for i, name in enumerate(names) if name in ("hour", "hh")]
    candidates = times or [i for i in hours if cell_types[i] == "number"]
    is_only_pair = len(dates) == len(candidates) == 1
    groups = []
    for date in dates:
        paired = [i for i in candidates if i == date + 1 or (is_only_pair and i != date)]
        first_date = drop_missing(frame.iloc[:SAMPLE_ROW_COUNT, date]).head(1)
        if paired and not first_date.str.contains(r"\d:\d\d").any():
            columns = {"date": date, "time" if times else "hour": paired[0]}
            if not times and "minute" in names:
                columns["minute"] = names.index("minute")
            groups.append(columns)
    return groups


def join_date_columns(
    frame: pd.DataFrame,
    columns: FieldColumns,
    parse_values: ColumnParser,
    parse_floats: ColumnParser,
) -> pd.Series:
    """Return the dates. `parse_values` parses a column by its type, `parse_floats` as numbers."""
    if "date" in columns:
        dates = parse_values(columns["date"])
        if dates.dtype.kind != "M":
            raise ValueError(f"column {frame.columns[columns['date']]} does not contain dates")
    else:
        dates = _join_calendar_columns(frame, columns, parse_floats)
    if "time" in columns:
        dates = dates + parse_values(columns["time"])
    for field in OFFSET_UNITS:
        if field in columns:
            dates = dates + _compute_offsets(field, parse_floats(columns[field]))
    return dates


def _join_calendar_columns(
    frame: pd.DataFrame, columns: FieldColumns, parse_floats: ColumnParser
) -> pd.Series:
    """Return the dates from a column of years and any columns of months, quarters and days."""
    fields = {"year": expand_years(parse_floats(columns["year"])), "month": 1, "day": 1}
    if "month" in columns:
        months = _parse_month_names(frame.iloc[:, columns["month"]])
        fields["month"] = parse_floats(columns["month"]) if months is None else months
    if "quarter" in columns:
        text = drop_missing(frame.iloc[:, columns["quarter"]])
        quarters = text.str.extract(r"(?i)^q?([1-4])(?:\.0)?\W?$")[0]
        validate_cells(quarters.notna(), text, "a quarter")
        fields["month"] = 3 * quarters.astype(int) - 2
    if "day" in columns:
        fields["day"] = parse_floats(columns["day"])
    complete = pd.DataFrame(fields).dropna()
    dates = DateParts(complete["year"], complete["month"], complete["day"]).to_dates()
    validate_cells(dates.notna(), frame.iloc[:, columns["year"]], "part of a valid date")
    return dates


def _parse_month_names(cells: pd.Series) -> pd.Series | None:
    """Return the month numbers, or None if no cell is a month's name."""
    text = drop_missing(cells)
    months = text.str[:3].str.lower().map(MONTH_NUMBERS)
    if months.isna().all():
        return None
    validate_cells(months.notna(), text, "a month")
    return months


def _compute_offsets(field: str, values: pd.Series) -> pd.Series:
    """Return the durations that the `values` of `field` add to a date."""
    validate_cells(~(values.abs() > MAX_OFFSET), values, "part of a valid date")
    if field == "day of year":
        values = values - 1
    elif field == "hour" and values.max() >= 100:  # HHMM
        values = values // 100 + values % 100 / 60
    return pd.to_timedelta(values, unit=OFFSET_UNITS[field])


def reject_partial_date(names: list[str], types: list[str], column: int, values: Array) -> None:
    """Raise if most dates repeat and the name of another column denotes a finer field."""
    is_year = re.fullmatch(FIELD_HEADERS["year"], normalize_name(names[column]))
    others = [name for i, name in enumerate(names) if i != column and types[i] != "date field"]
    finer = [name for name in others if FINER_FIELD_HEADER.fullmatch(normalize_name(name))]
    is_date = values.dtype.kind == "M" or is_year
    if is_date and finer and pd.Series(values).nunique() < len(values) / 2:
        raise ValueError(
            f"{names[column]!r} and {finer[0]!r} appear to be fields of one date, in a format that "
            "is not supported; join them in one column, or specify another with --x (in Python, x=)"
        )
