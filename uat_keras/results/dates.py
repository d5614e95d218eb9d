"""Conversion between dates or durations and days, the unit in which a fit counts time."""

import datetime
from typing import Any

import numpy as np

from ..arrays import Array

DAY = np.timedelta64(1, "D")
SECONDS_PER_DAY = 86_400
# The symbol of each display unit, its length in days, and the smallest count that it is used for.
DISPLAY_UNITS = ("yr", 365.25, 3), ("d", 1.0, 2), ("h", 1 / 24, 2), ("min", 1 / 1440, 2)


def as_time_array(values: Any) -> Array | None:
    """Return `values` as `datetime64` (in UTC if zoned) or `timedelta64`, or None if neither."""
    kind = getattr(getattr(values, "dtype", None), "kind", "O")
    if kind not in "OmM":
        return None
    if kind == "M" and getattr(values.dtype, "tz", None):  # pandas, which stores UTC values
        return np.asarray(values, dtype=f"datetime64[{values.dtype.unit}]")
    if np.ma.is_masked(values) and kind in "mM":
        return values.filled(np.array("NaT", values.dtype))
    array = np.asarray(values)
    if array.dtype != object:
        return array if array.dtype.kind in "mM" else None
    import pandas as pd

    first = next(iter(array[~pd.isna(array)]), None)
    flat = array.reshape(-1)
    if isinstance(first, datetime.timedelta | np.timedelta64):
        return pd.to_timedelta(flat).to_numpy().reshape(array.shape)
    if isinstance(first, pd.Period):
        flat = pd.PeriodIndex(flat).to_timestamp()
    elif not isinstance(first, datetime.date | np.datetime64):
        return None
    return pd.to_datetime(flat, utc=True).tz_localize(None).to_numpy().reshape(array.shape)


def to_days(times: Array, epoch: np.datetime64 | None) -> Array:
    """Return durations in days, or dates in days since `epoch`. NaT becomes NaN."""
    if times.dtype.kind == "m":
        return np.asarray(times / DAY)
    midnights = times.astype("datetime64[D]")  # subtracted first: 293 years overflow nanoseconds
    return np.asarray((midnights - epoch) / DAY + (times - midnights) / DAY)


def to_dates(days: Any, epoch: np.datetime64) -> Array:
    """Return the inverse of `to_days`, to the microsecond."""
    return epoch + np.round(np.multiply(days, SECONDS_PER_DAY * 1e6)).astype("timedelta64[us]")


def choose_display_unit(duration: float) -> tuple[str, float]:
    """Return the symbol and the length in days of a readable unit for `duration` days."""
    for symbol, length, min_count in DISPLAY_UNITS:
        if duration >= min_count * length:
            return symbol, length
    return "s", 1 / SECONDS_PER_DAY
