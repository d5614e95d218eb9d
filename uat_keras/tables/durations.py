"""Parsing times of day and durations."""

import re

import numpy as np
import pandas as pd

from .cells import validate_cells
from .fields import Fields, extract_fields

MINUTE, HOUR, DAY = 60, 3600, 86_400  # in seconds
MINUTES_HEADER = re.compile(r"(?i)(?<!h:)\bm(m|in)?:s")  # "mm:ss", but not "hh:mm:ss"
MIN_TREND = 0.3  # absolute mean sign of the steps, below which the rows count as unsorted


def parse_durations(cells: pd.Series, unwrap: bool) -> pd.Series:
    """Return the non-missing `cells` as `timedelta64[us]`.

    12:30 is hours and minutes, unless the header, a fractional part or the neighbouring cells
    imply minutes and seconds. With `unwrap`, a clock continues past midnight or the full hour.
    """
    fields = extract_fields(cells, "time")
    hours, minutes, seconds = to_24_hour_clock(fields), fields["minutes"], fields["seconds"]
    validate_cells((minutes < 60) & ~(seconds > 60), cells, "a time")
    fraction = fields["fraction"].fillna(0)
    has_days = fields["days"].notna()
    is_ambiguous = seconds.isna() & fields["meridiem"].isna() & ~has_days
    as_hours = HOUR * hours + MINUTE * minutes + seconds.fillna(0) + fraction
    as_minutes = as_hours.mask(is_ambiguous, MINUTE * hours + minutes + fraction)

    is_smoother = as_minutes.diff().abs().sum() < as_hours.diff().abs().sum()
    uses_minutes = (
        MINUTES_HEADER.search(str(cells.name))
        or fields["fraction"][is_ambiguous].notna().any()
        or (is_smoother and not is_ambiguous.all())
    )
    total = fields["sign"].fillna(1) * (as_minutes if uses_minutes else as_hours)
    total += DAY * fields["days_sign"].fillna(1) * fields["days"].fillna(0)
    period = HOUR if uses_minutes and is_ambiguous.all() else DAY
    if unwrap and not has_days.any() and total.between(0, period).all():
        total = _unwrap_clock(total, period)
    return to_timedeltas(total)


def to_24_hour_clock(fields: Fields) -> pd.Series:
    """Return the field "hours" with any AM or PM applied."""
    hours, meridiem = fields["hours"], fields["meridiem"]
    return hours.mask(meridiem.notna() & (hours <= 12), hours - 12 * (hours == 12) + meridiem)


def to_timedeltas(seconds: pd.Series) -> pd.Series:
    """Return finite `seconds` as `timedelta64[us]`."""
    return (seconds * 1e6).round().astype("int64").astype("m8[us]")


def _unwrap_clock(seconds: pd.Series, period: int) -> pd.Series:
    """Add `period` at each jump of over half a period against the direction of `seconds`."""
    steps = seconds.diff()
    trend = np.sign(steps).mean()
    if abs(trend) >= MIN_TREND:
        direction = np.sign(trend)
        wrap_counts = (direction * steps < -period / 2).cumsum()
        return seconds + period * direction * wrap_counts
    return seconds


def join_meridiem(frame: pd.DataFrame, column: int) -> pd.Series:
    """Return a column of times, joined with the next column if that holds only AM and PM."""
    times = frame.iloc[:, column]
    if column + 1 == frame.shape[1]:
        return times
    suffixes = frame.iloc[:, column + 1].dropna()
    if suffixes.empty or not all(str(each).upper() in ("AM", "PM") for each in suffixes):
        return times
    return (times + suffixes.reindex(frame.index)).rename(times.name)
