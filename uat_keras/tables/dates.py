"""Parsing dates. What a cell leaves ambiguous is resolved once, against the whole column."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import validate_cells
from .durations import HOUR, MINUTE, to_24_hour_clock, to_timedeltas
from .fields import Fields, extract_fields

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d\d:)")
MIN_YEAR, MAX_YEAR = 1000, 9999
CENTURY_PIVOT = 69  # two-digit years from 69 are in the 1900s, as in POSIX strptime
LEAP_YEAR, COMMON_YEAR = 2004, 2001  # defaults for dates without a year


class DateParts(NamedTuple):
    """One interpretation of a column's calendar fields, as floats."""

    year: pd.Series
    month: pd.Series
    day: pd.Series

    def count_out_of_range(self) -> int:
        """Return the number of rows whose month exceeds 12 or whose day exceeds 31."""
        return int(((self.month > 12) | (self.day > 31)).sum())

    def compute_steps(self) -> pd.Series:
        """Return the differences between consecutive distinct dates, in days of 31-day months."""
        return ((12 * self.year + self.month) * 31 + self.day).drop_duplicates().diff().dropna()

    def to_dates(self) -> pd.Series:
        """Return the dates as `datetime64[us]`, with NaT where there is no such date."""
        year, month, day = (part.to_numpy(float) for part in self)
        is_valid = (year >= MIN_YEAR) & (year <= MAX_YEAR) & (month >= 1) & (month <= 12)
        is_valid &= (day >= 1) & (day <= 31)
        month_count = np.where(is_valid, 12 * (year - 1970) + month - 1, 0)
        months = month_count.astype(int).astype("M8[M]")
        dates = months + np.where(is_valid, day - 1, 0).astype(int).astype("m8[D]")
        is_valid &= (dates.astype("M8[M]") == months) & (month_count % 1 == 0) & (day % 1 == 0)
        return pd.Series(dates.astype("M8[us]"), self.year.index).where(is_valid)


def parse_dates(cells: pd.Series, order: str | None) -> pd.Series:
    """Return the non-missing `cells` as `datetime64[us]`, in UTC if they have a time zone.

    `order` is "dmy", "mdy" or "ymd", and applies to dates such as 01/02/24.
    """
    if (dates := _parse_iso_dates(cells.dropna())) is not None:
        return dates
    fields = extract_fields(cells, "date")
    if fields["day_or_year"].notna().any():
        fields = _resolve_day_or_year(fields)
    year, month, day = _resolve_order(fields, cells, order)
    if day.notna().mean() < 0.5:  # a monthly or quarterly column; in any other, the day is required
        month, day = month.fillna(3 * fields["quarter"] - 2), day.fillna(1)
    dates = DateParts(year, month, day).to_dates()

    hours = to_24_hour_clock(fields).fillna(0)
    minutes, seconds = fields["minutes"].fillna(0), fields["seconds"].fillna(0)
    time = HOUR * hours + MINUTE * minutes + seconds  # 24:00 and leap seconds are valid
    is_valid = dates.notna() & (time <= 24 * HOUR) & (minutes < 60) & (seconds <= 60)
    validate_cells(is_valid, cells, "a date")
    offset = HOUR * fields["offset_hours"] + MINUTE * fields["offset_minutes"].fillna(0)
    offset = (fields["sign"] * offset).fillna(HOUR * fields["zone"]).fillna(0)
    validate_cells(offset.abs() < 24 * HOUR, cells, "in a known time zone; use a UTC offset")
    return dates + to_timedeltas(time - offset + fields["fraction"].fillna(0))


def expand_years(years: pd.Series) -> pd.Series:
    """Return `years` with centuries added to the two-digit ones, so that they span the least time.

    `CENTURY_PIVOT` determines the century of the latest, so 66 to 70 is 1966 to 1970.
    """
    is_short = years.between(0, 99)
    short_years = np.sort(years[is_short].unique())
    if not len(short_years):
        return years
    gaps = np.diff(short_years, append=short_years[0] + 100)
    latest = short_years[gaps == gaps.max()][-1]
    century = 1900 if latest >= CENTURY_PIVOT else 2000
    return years.mask(is_short, century + latest - (latest - years) % 100)


def _parse_iso_dates(cells: pd.Series) -> pd.Series | None:
    """Return the dates if every cell is a complete ISO 8601 date, which pandas parses faster."""
    if cells.empty or not ISO_DATE.match(cells.iloc[0]):
        return None
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
    is_complete = min(map(len, cells.to_numpy())) >= len("YYYY-MM-DD")
    if is_complete and dates.notna().all() and dates.min().year >= MIN_YEAR:
        return dates.dt.tz_localize(None).astype("M8[us]")
    return None


def _resolve_day_or_year(fields: Fields) -> Fields:
    """Interpret the number in "Jan 15": as the day if it changes at least as often as the month."""
    numbers, months = fields["day_or_year"], fields["month"]
    changes_often = (numbers.diff().abs() > 0).sum() >= (months.diff().abs() > 0).sum()
    is_day = fields["hours"].notna().any() or (numbers.between(1, 31).all() and changes_often)
    if not is_day:
        return fields | {"third": fields["third"].fillna(numbers)}
    if numbers.isna().any():  # other cells have a year, so these are invalid
        return fields
    elapsed_years = (np.unwrap(months, period=12) - months) // 12
    leap_years = elapsed_years[(months == 2) & (numbers == 29)]
    first_year = LEAP_YEAR - leap_years.iloc[0] if len(leap_years) else COMMON_YEAR
    return fields | {"year": first_year + elapsed_years, "day": numbers}


def _resolve_order(fields: Fields, cells: pd.Series, order: str | None) -> DateParts:
    """Return the calendar fields in `order`, or else in the only order that fits every cell."""
    first, second, third = fields["first"], fields["second"], fields["third"]
    year, month, day = fields["year"].fillna(expand_years(third)), fields["month"], fields["day"]
    if first.isna().all():
        return DateParts(year, month, day)
    candidates = {
        "dmy": DateParts(year, month.fillna(second), day.fillna(first)),
        "mdy": DateParts(year, month.fillna(first), day.fillna(second).fillna(first)),
    }
    if first.notna().equals(third.notna()):
        year = fields["year"].fillna(expand_years(first))
        candidates["ymd"] = DateParts(year, month.fillna(second), day.fillna(third))
    if order in candidates:
        return candidates[order]

    orders = _find_plausible_orders(candidates, is_dotted=fields["dot"].notna().any())
    if len(orders) > 1:
        line = (first.notna() & (first != second)).idxmax()
        ambiguous_fields = "day and month" if {"dmy", "mdy"} <= set(orders) else "day and year"
        flags = " or ".join(f"--dates {name}" for name in orders)
        raise ValueError(
            f"{cells.index.name} {line}: the order of {ambiguous_fields} is ambiguous in "
            f"{cells[line]!r}; specify {flags} (in Python, dates=)"
        )
    if orders:
        return candidates[orders[0]]
    # No order fits. Return the closest, so that the caller reports the invalid cell.
    return min(candidates.values(), key=DateParts.count_out_of_range)


def _find_plausible_orders(candidates: dict[str, DateParts], is_dotted: bool) -> list[str]:
    """Return the orders that are valid in every row and that no convention excludes."""
    orders = [name for name, parts in candidates.items() if not parts.count_out_of_range()]
    is_symmetric = candidates["dmy"].day.equals(candidates["mdy"].day)
    if {"dmy", "mdy"} <= set(orders) and (is_symmetric or is_dotted):  # dotted dates are day first
        orders.remove("mdy")
    if "ymd" not in orders or len(orders) == 1:
        return orders
    # A two-digit year is last, unless "ymd" gives the sequence of least total variation.
    steps = {name: candidates[name].compute_steps() for name in orders}
    if min(orders, key=lambda name: steps[name].abs().sum()) != "ymd":
        return orders[:-1]
    monotonic_orders = [name for name in orders if np.sign(steps[name]).nunique() == 1]
    return ["ymd"] if monotonic_orders == ["ymd"] else orders
