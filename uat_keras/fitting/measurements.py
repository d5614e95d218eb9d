"""Validation and sorting of the x, y and sigma that `fit` receives."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array
from ..results import dates
from ..results.measurements import Measurements, as_integer_array, subtract_integer
from ..validation import (
    create_argument_error,
    find_complete_rows,
    validate_column,
    validate_positive,
    validate_size,
)

MAX_POINT_COUNT = 50_000_000
MAX_EXACT_INTEGER = 2**53  # that a float64 represents
FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # of Fibonacci hashing


def validate_measurements(x: Any, y: Any, sigma: Any, x_range: Any = None) -> Measurements:
    """Return the complete rows within `x_range` as floats, sorted by x, in arrays of their own."""
    if hasattr(x, "__len__") and getattr(x, "ndim", 1) > 0:
        validate_size("the length of `x`", len(x), MAX_POINT_COUNT, minimum=0)
    times, epoch, zero = dates.as_time_array(x), None, 0
    if times is None:
        zero = _choose_integer_origin(x)
        x = subtract_integer(x, zero)
    else:
        if times.dtype.kind == "M" and not np.isnat(times).all():
            epoch = np.nanmin(times).astype("datetime64[D]")
        x = dates.to_days(times, epoch or np.datetime64(0, "D"))

    columns = {"x": validate_column("x", x), "y": validate_column("y", y)}
    if sigma is not None:
        if np.ndim(sigma) == 0:
            sigma = np.full(np.shape(y), validate_positive("sigma", sigma))
        columns["sigma"] = validate_column("sigma", sigma)
    is_complete = find_complete_rows(columns, min_count=2)
    x, y, dropped = columns["x"], columns["y"], int(np.count_nonzero(~is_complete))
    data = Measurements(x, y, None, dropped, epoch, times is not None, len(x), zero=zero)
    if x_range is not None:
        is_complete &= _find_rows_in_range(data, x_range)
        validate_size("the number of rows in `x_range`", is_complete.sum(), MAX_POINT_COUNT, 2)
    if sigma is not None and (is_invalid := (columns["sigma"] <= 0) & is_complete).any():
        index = np.argmax(is_invalid)
        received = f"{columns['sigma'][index]:g} at index {index}"
        raise ValueError(f"Expected `sigma` to be positive. Received: {received}")

    rows = _sort_rows(columns["x"], columns["y"], is_complete)
    kept = {
        name: column.copy() if rows is None else column[rows] for name, column in columns.items()
    }
    x = kept["x"]
    if x[0] == x[-1]:
        raise ValueError(f"Expected `x` to vary. Received: every x is {x[0]:g}")
    return replace(data, x=x, y=kept["y"], sigma=kept.get("sigma"), rows=rows)


def _find_rows_in_range(data: Measurements, x_range: Any) -> Array:
    """Return a mask of the x within (low, high). An end is None, or of the same kind as x."""

    def convert_end(end: Any, default: float) -> float:
        if isinstance(end, str) and data.epoch is not None:
            end = np.datetime64(end)
        return default if end is None else float(data.convert_input([end])[0])

    try:
        low, high = (convert_end(*pair) for pair in zip(x_range, (-np.inf, np.inf), strict=True))
    except TypeError, ValueError:
        low = high = np.nan
    if low >= high:
        raise create_argument_error("x_range", "to be (low, high) with low < high", x_range)
    if not low < high:
        raise create_argument_error("x_range", "to be (low, high) in the units of `x`", x_range)
    return (low <= data.x) & (data.x <= high)


def _choose_integer_origin(x: Any) -> int:
    """Return the smallest x if `x` holds integers that a float would round, otherwise 0."""
    integers = as_integer_array(x)
    if integers is None or not integers.count():
        return 0
    low, high = int(integers.min()), int(integers.max())
    return low if max(-low, high) > MAX_EXACT_INTEGER else 0


def _sort_rows(x: Array, y: Array, is_complete: Array) -> Array | None:
    """Return the indices of the complete rows by increasing x, or None if that is every row.

    Rows with equal x are ordered by a hash of y. The result then does not depend on the input's
    order, and neighboring residuals are not correlated by sorting on y.
    """
    if is_complete.all() and (x[1:] > x[:-1]).all():
        return None
    rows = np.flatnonzero(is_complete)
    order = np.argsort(x[rows])
    if not np.diff(x[rows][order]).all():
        bits = y[rows].view(np.uint64)
        order = np.lexsort(((bits ^ (bits >> 32)) * FIBONACCI_MULTIPLIER, x[rows]))
    return rows[order]
