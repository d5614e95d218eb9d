"""`Measurements`: the validated data of a fit, and the conversion of the user's x to floats."""

from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np

from ..arrays import Array
from ..validation import validate_real_array
from . import dates
from .schema.fit import MeasurementsRecord


@dataclass(frozen=True, eq=False)
class Measurements:
    """The complete rows, sorted by x.

    Attributes:
        dropped: The number of rows that had a missing value.
        epoch: For dates, the midnight from which x counts days.
        in_days: Whether x was given as dates or durations.
        input_length: The number of rows in the user's input.
        rows: The index of each row in the user's input, or None if they are all there, in order.
        zero: For integers too large for a float, such as nanoseconds, the value that x counts from.
    """

    x: Array
    y: Array
    sigma: Array | None
    dropped: int
    epoch: np.datetime64 | None
    in_days: bool
    input_length: int
    rows: Array | None = None
    zero: int = 0

    def drop_rows(self, indices: Array) -> Measurements:
        if not len(indices):
            return self
        sigma = None if self.sigma is None else np.delete(self.sigma, indices)
        x, y = np.delete(self.x, indices), np.delete(self.y, indices)
        return replace(self, x=x, y=y, sigma=sigma, rows=None)

    def convert_input(self, x: Any) -> Array:
        """Return the user's `x` on the scale of `self.x`."""
        times = dates.as_time_array(x)
        if times is None:
            return subtract_integer(x, self.zero)
        if not self.in_days or (times.dtype.kind == "M" and self.epoch is None):
            expected = "durations or numbers" if self.in_days else "numbers"
            raise ValueError(
                f"Expected `x` to hold {expected}, as in the fit. Received: {times.dtype}"
            )
        return dates.to_days(times, self.epoch)

    def to_record(self) -> MeasurementsRecord:
        epoch = None if self.epoch is None else str(self.epoch)
        fields: dict[str, Any] = vars(self) | {"epoch": epoch}
        return MeasurementsRecord(**fields)

    @classmethod
    def from_record(cls, record: MeasurementsRecord) -> Self:
        x, y = np.array(record.x), np.array(record.y)
        sigma, rows = (None if v is None else np.array(v) for v in (record.sigma, record.rows))
        epoch = None if record.epoch is None else np.datetime64(record.epoch)
        converted: dict[str, Any] = {"x": x, "y": y, "sigma": sigma, "rows": rows, "epoch": epoch}
        return cls(**msgspec.structs.asdict(record) | converted)


def as_integer_array(x: Any) -> np.ma.MaskedArray | None:
    """Return `x` with its missing entries masked if it has an integer dtype, otherwise None."""
    if hasattr(x, "isna") and getattr(getattr(x, "dtype", None), "kind", "") in ("i", "u"):
        dtype = getattr(x.dtype, "numpy_dtype", x.dtype)  # pandas, perhaps nullable
        return np.ma.array(x.to_numpy(dtype, na_value=0), mask=np.asarray(x.isna()))
    array = np.asanyarray(x)
    return np.ma.array(array) if array.dtype.kind in "iu" else None


def subtract_integer(x: Any, zero: int) -> Array:
    """Return `x` − `zero` as floats. Integers are subtracted exactly, before the conversion."""
    integers = as_integer_array(x) if zero else None
    if integers is None:
        values = validate_real_array("x", x)
        return values - zero if zero else values
    # In two halves, since the difference need not fit the dtype: it may be negative and unsigned.
    high, low = np.divmod(integers.data, np.array(2**32, "u8" if integers.dtype == "u8" else "i8"))
    difference = (high.astype(float) - (zero >> 32)) * 2**32 + (low.astype(float) - zero % 2**32)
    return np.where(np.ma.getmaskarray(integers), np.nan, difference)
