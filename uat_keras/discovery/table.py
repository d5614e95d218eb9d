"""Validation of the table that `discover` receives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..validation import (
    create_argument_error,
    find_complete_rows,
    has_named_columns,
    reject_units,
    validate_column,
    validate_positive,
    validate_same_length,
    validate_size,
    validate_table,
)

MIN_ROW_COUNT = 5  # with fewer, a law of two constants cannot be tested by leave-one-out
MAX_COLUMN_COUNT = 20  # with more, random guesses seldom pick the relevant ones
MAX_VALUE_COUNT = 500_000_000  # 4 GB, of which the last refit holds a few copies
Y_MAGNITUDE_RANGE = 1e-135, 1e145  # beyond it, squared errors leave float64


class Table(NamedTuple):
    """The complete rows."""

    x: Array
    y: Array
    sigma: Array | None
    names: tuple[str, ...]  # of the columns of x
    target: str  # the name of y
    is_complete: Array  # for each row of the input


def validate_arguments(X: Any, y: Any, sigma: Any, names: Sequence[str] | None) -> Table:
    _validate_shape(X)
    X, y, sigma = _align_rows(X, y, sigma)
    target = str(getattr(y, "name", None) or "y")
    x, y = validate_table("X", X), validate_column("y", y)
    names = _get_column_names(X, names, x.shape[1])
    validate_same_length(X=x, y=y)
    columns = {f"X[{name!r}]": column for name, column in zip(names, x.T)}
    if sigma is not None:
        if np.ndim(sigma) == 0:
            sigma = np.full(len(y), validate_positive("sigma", sigma))
        columns["sigma"] = sigma = validate_column("sigma", sigma)
        if (sigma <= 0).any():
            raise create_argument_error("sigma", "to be positive", np.nanmin(sigma))
    is_complete = find_complete_rows(columns | {"y": y}, MIN_ROW_COUNT)
    magnitude, (low, high) = np.abs(y[is_complete]).max(), Y_MAGNITUDE_RANGE
    if magnitude and not low <= magnitude <= high:
        raise ValueError(
            f"Expected the largest magnitude of `y` in [{low:g}, {high:g}]; "
            f"pass it in other units. Received: {magnitude:.3g}"
        )
    sigma = None if sigma is None else sigma[is_complete]
    return Table(x[is_complete], y[is_complete], sigma, names, target, is_complete)


def _align_rows(X: Any, y: Any, sigma: Any) -> tuple[Any, Any, Any]:
    """Return the arguments with every pandas object in the row order of the first."""
    index = None

    def align_column(name: str, values: Any) -> Any:
        nonlocal index
        reject_units(name, values)
        if not hasattr(values, "reindex"):
            return values
        index = values.index if index is None else index
        if values.index.equals(index) or len(values) != len(index):
            return values
        if not (index.is_unique and index.isin(values.index).all()):
            raise ValueError(
                f"Expected `{name}` to have the same row labels as the other arguments. To pair "
                f"rows by position, pass `.to_numpy()`. Received: the labels {values.index}"
            )
        return values.reindex(index)

    if isinstance(X, Mapping):
        X = {key: align_column(f"X[{key!r}]", column) for key, column in X.items()}
    return align_column("X", X), align_column("y", y), align_column("sigma", sigma)


def _validate_shape(X: Any) -> None:
    """Raise if `X` is too large, before it is copied."""
    if isinstance(X, Mapping):
        column_count, value_count = len(X), sum(np.size(column) for column in X.values())
    else:
        column_count, value_count = np.shape(X)[1] if np.ndim(X) == 2 else 1, np.size(X)
    validate_size("the number of columns in `X`", column_count, MAX_COLUMN_COUNT)
    validate_size("the number of values in `X`", value_count, MAX_VALUE_COUNT, minimum=0)


def _get_column_names(X: Any, given: Sequence[str] | None, count: int) -> tuple[str, ...]:
    """Return the `given` names, or those of `X`, or else x for one column or x0, x1, ...."""
    if given is not None:
        names = [given] if isinstance(given, str) else list(map(str, given))
    elif has_named_columns(X):
        names = list(map(str, X))
    elif getattr(X, "name", None) is not None:
        names = [str(X.name)]
    else:
        names = ["x"] if count == 1 else [f"x{index}" for index in range(count)]
    if not len(names) == len(set(names)) == count:
        raise create_argument_error("names", f"to be {count} distinct names", names)
    return tuple(names)
