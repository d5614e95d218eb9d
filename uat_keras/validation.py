"""Argument and array validation for every entry point.

Each function takes the argument's `name` and its value, and returns the value in a canonical type.
Each error is a `ValueError` that states the name, the rule and the value received.
"""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from .arrays import Array, Interval


def create_argument_error(name: str, rule: str, value: Any) -> ValueError:
    """Return the error for an argument that breaks `rule`, such as "to be positive"."""
    value = value.item() if isinstance(value, np.generic) else value
    return ValueError(f"Expected `{name}` {rule}. Received: {name}={value!r}")


def validate_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return `value` as an int in [`minimum`, `maximum`]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise create_argument_error(name, f"to be an integer of at least {minimum}", value)
    if int(value) > maximum:
        raise create_argument_error(name, f"to be at most {maximum:,}", value)
    return int(value)


def validate_size(description: str, size: int, maximum: int, minimum: int = 1) -> None:
    """Raise unless a derived size, such as "the number of networks", is within its limits."""
    if not minimum <= size <= maximum:
        limit = f"at most {maximum:,}" if size > maximum else f"at least {minimum:,}"
        raise ValueError(f"Expected {description} to be {limit}. Received: {size:,}")


def validate_number(name: str, value: Any) -> float:
    """Return `value` as a finite float."""
    if not isinstance(value, Real) or not math.isfinite(value):
        raise create_argument_error(name, "to be a finite number", value)
    return float(value)


def validate_positive(name: str, value: Any) -> float:
    """Return `value` as a finite float above zero."""
    if validate_number(name, value) <= 0:
        raise create_argument_error(name, "to be positive", value)
    return float(value)


def validate_boolean(name: str, value: Any) -> bool:
    """Return `value` as a bool. NumPy booleans and the integers 0 and 1 are accepted."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise create_argument_error(name, "to be True or False", value)
    return bool(value)


def validate_choice[T](name: str, value: T, choices: Collection[Any]) -> T:
    """Return `value` if it is one of `choices`."""
    if value not in list(choices):
        raise create_argument_error(name, f"to be one of {', '.join(map(repr, choices))}", value)
    return value


def validate_interval(name: str, value: Any) -> Interval:
    """Return `value` as a finite pair (low, high) with low < high."""
    try:
        low, high = map(float, value)
    except TypeError, ValueError:
        raise create_argument_error(name, "to be a pair of numbers (low, high)", value) from None
    if not 0 < high - low < math.inf:
        raise create_argument_error(name, "to be finite, with low < high", (low, high))
    return low, high


def validate_finite(name: str, values: Array) -> Array:
    """Return `values` if they contain no NaN and no infinity."""
    is_finite = np.isfinite(values)
    if not is_finite.all():
        index = tuple(np.argwhere(~is_finite)[0])
        received = "NaN" if np.isnan(values[index]) else "an infinite value"
        raise ValueError(
            f"Expected `{name}` to be finite. Received: {received} at index {index[0]}"
        )
    return values


def validate_real_array(name: str, values: Any) -> Array:
    """Return `values` as a float64 array, with NaN for masked and missing entries."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":  # complex numbers, durations and dates
            raise TypeError(f"dtype {array.dtype}")
        if array.dtype.kind in "OSU":  # objects, bytes and text
            _reject_text(values)
        if array.dtype == object and hasattr(values, "isna"):  # pandas.NA has no float value
            array = np.where(values.isna(), np.nan, array)
        return np.asarray(np.ma.filled(array.astype(float, copy=False), np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"Expected `{name}` to contain real numbers. Received: {error}") from None


def reject_units(name: str, values: Any) -> None:
    """Raise for a quantity of astropy or pint, whose unit a conversion to floats would drop."""
    if hasattr(type(values), "to") and (
        unit := getattr(values, "unit", getattr(values, "units", None))
    ):
        raise ValueError(
            f"Expected `{name}` to hold plain numbers; pass its values in a unit of your choice. "
            f"Received: a quantity in {unit}"
        )


def _reject_text(values: Any) -> None:
    """Raise at the first string, which NumPy would otherwise try to parse as a number."""
    for index, value in enumerate(np.asarray(values, dtype=object).flat):
        if isinstance(value, str | bytes):
            raise TypeError(f"the text {str(value)!r} at index {index}")


def validate_column(name: str, values: Any) -> Array:
    """Return `values` as a one-dimensional float64 array. Shape (n, 1) is flattened."""
    array = validate_real_array(name, values)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"Expected `{name}` to be one column. Received: shape {array.shape}")
    return array.reshape(-1)


def validate_table(name: str, values: Any) -> Array:
    """Return an array, a DataFrame or a dict of columns as a two-dimensional float64 array."""
    if has_named_columns(values):
        columns = {
            f"{name}[{key!r}]": validate_column(f"{name}[{key!r}]", column)
            for key, column in values.items()
        }
        if len(columns) < len(list(values)):
            raise ValueError(
                f"Expected `{name}` to have distinct column names. Received: {[*values]}"
            )
        validate_same_length(**columns)
        return np.column_stack(list(columns.values())) if columns else np.zeros((len(values), 0))
    array = validate_real_array(name, values)
    if array.ndim not in (1, 2):
        raise ValueError(f"Expected `{name}` to be a table. Received: shape {array.shape}")
    return array[:, None] if array.ndim == 1 else array


def has_named_columns(values: Any) -> bool:
    return hasattr(values, "columns") or isinstance(values, Mapping)


def find_complete_rows(columns: Mapping[str, Array], min_count: int) -> Array:
    """Return a mask of the rows without NaN. Raise on an infinity, or on too few such rows."""
    validate_same_length(**columns)
    is_complete = np.ones(len(next(iter(columns.values()))), bool)
    for name, column in columns.items():
        if not np.isfinite(column).all():
            validate_finite(name, np.where(np.isnan(column), 0, column))
            is_complete &= ~np.isnan(column)
    if (count := np.count_nonzero(is_complete)) < min_count:
        raise ValueError(
            f"Expected at least {min_count} complete rows. Received: {count} of {len(is_complete)}"
        )
    return is_complete


def validate_same_length(**arrays: Any) -> None:
    """Raise unless all the arrays, passed by name, have the same length."""
    if len({len(array) for array in arrays.values()}) > 1:
        lengths = ", ".join(f"len({name})={len(array)}" for name, array in arrays.items())
        raise ValueError(f"Expected arrays of the same length. Received: {lengths}")


def create_generator(seed: Any) -> np.random.Generator:
    """Return a new random generator for `seed`, a non-negative integer or None."""
    return np.random.default_rng(None if seed is None else validate_integer("seed", seed, 0))
