"""Selecting the columns for x, y and sigma when only one choice is plausible."""

import copy
import re

import numpy as np
import pandas as pd

from ..arrays import Array
from .cells import TYPED_SUFFIX, has_numeric_dtype, normalize_name, strip_unit
from .sheet import Sheet

X_HEADER = re.compile(
    r"(x|t|.*time(stamp)?|date.*|years?|days?|seconds?|hours?|[mhb]?jd|epoch)(\W.*|_.*)?"
)
ERROR_HEADER = re.compile(
    r"(std?|standard)?(err(or)?|dev(iation)?)|sigma|unc(ertainty)?|std|sd|sem?|σ|±"
)
ERROR_AFFIXES = ("d", "e", "δ")  # these denote an error only with another name, as in "dy"
ROW_LABEL_HEADER = re.compile(r"#|no\.?|nr\.?|id|idx|index|row(names?)?|column 1|unnamed.*")
SAMPLE_SIZE = 1000  # cells of a text column that are converted to test its order
MIN_UNIFORM_STEPS, UNIFORM_STEP_TOLERANCE = 4, 0.01  # the tolerance is relative
MIN_COUNTER_LENGTH = 3  # 1, 2 may be measurements; 1, 2, 3 is a counter


class AmbiguousColumnError(ValueError):
    """Several columns could have `role`. `flags` is an example that selects `x` and `y`."""

    def __init__(self, sheet: Sheet, role: str, x: int, y: int) -> None:
        super().__init__(
            f"specify the {role} column with --{role} (in Python, {role}=); "
            + sheet.describe_columns()
        )
        self.flags = ["--x", _get_column_key(sheet, x), "--y", _get_column_key(sheet, y)]


def _get_column_key(sheet: Sheet, column: int) -> str:
    """Return the column's name if it is unique and printable, or else its 1-based number."""
    name = sheet.names[column]
    return name if sheet.names.count(name) == 1 and name.isprintable() else str(column + 1)


def select_columns(sheet: Sheet, specified: dict[str, int]) -> dict[str, int]:
    """Return the column of each role: those in `specified`, and the plausible one for the others.

    "sigma" is selected only together with "y". "x" is absent if the table has no column for it.
    """
    if len(set(specified.values())) < len(specified):
        raise ValueError("x, y and sigma must be different columns")
    unassigned = [i for i in sheet.value_columns if i not in specified.values()]
    required_count = len({"x", "y"} - specified.keys())
    if "x" not in specified and len(sheet.used_columns) == len(specified.keys() | {"y"}):
        if "y" in specified:
            return specified
        if [sheet.column_types[i] for i in unassigned] == ["number"]:
            return specified | {"y": unassigned[0]}
    if len(unassigned) < required_count:
        raise ValueError(
            "it has only one column of numbers or dates, and a fit needs two; "
            + sheet.describe_columns()
        )
    errors = {i: j for i in sheet.value_columns for j in unassigned if _is_error_of(sheet, j, i)}
    candidates = _filter_candidates(sheet, unassigned, set(errors.values()), required_count)

    selected = dict(specified)
    if "x" not in selected:
        selected["x"] = select_x(sheet, candidates, specified.get("y"))
    if "y" not in selected:
        selected["y"] = _select_y(sheet, candidates, selected["x"])
        sigma = None if "sigma" in specified else errors.get(selected["y"])
        if sigma is not None and sigma not in selected.values() and _is_positive(sheet, sigma):
            selected["sigma"] = sigma
    return selected


def _filter_candidates(
    sheet: Sheet, columns: list[int], error_columns: set[int], required_count: int
) -> list[int]:
    """Remove errors, then constants, then row labels, as long as `required_count` remain."""
    for is_unlikely in (lambda _, i: i in error_columns, _is_constant, is_row_label):
        if len(columns) > required_count:
            remaining = [i for i in columns if not is_unlikely(sheet, i)]
            columns = remaining if len(remaining) >= required_count else columns
    return columns


def select_x(sheet: Sheet, columns: list[int], y: int | None = None) -> int:
    """Return the only column of dates, or the only one named like time, or the first if sorted."""
    if not columns:
        raise ValueError(f"it has no column of numbers; {sheet.describe_columns()}")
    if len(columns) == 1:
        return columns[0]
    temporal = [i for i in columns if sheet.column_types[i] != "number"]
    if y is None and len(columns) == 2 and not temporal:
        return _select_x_of_pair(sheet, *columns)
    likely = temporal or [i for i in columns if _has_x_header(sheet, i)]
    first = columns[0]
    if not likely and _is_monotonic(sheet, first) and (y is None or not _is_counter(sheet, first)):
        return first
    if len(likely) != 1:
        example_y = columns[-1] if y is None else y
        raise AmbiguousColumnError(sheet, "x", (likely or columns)[0], example_y)
    return likely[0]


def _select_x_of_pair(sheet: Sheet, first: int, second: int) -> int:
    """Return `first`, unless the names or the steps show that `second` is x."""
    if _is_counter(sheet, first):
        return first
    named = [i for i in (first, second) if _has_x_header(sheet, i)]
    by_name = named == [second] or normalize_name(sheet.names[first]) == "y"
    by_steps = not named and _is_uniform(sheet, second) and not _is_monotonic(sheet, first)
    return second if by_name or by_steps else first


def _select_y(sheet: Sheet, columns: list[int], x: int) -> int:
    """Return the only other column of numbers. A counter is selected only if there is no other."""
    numeric = [i for i in columns if i != x and sheet.column_types[i] == "number"]
    likely = [i for i in numeric if not _is_counter(sheet, i)] or numeric
    if len(likely) != 1:
        raise AmbiguousColumnError(sheet, "y", x, (likely or columns)[-1])
    return likely[0]


def _has_x_header(sheet: Sheet, column: int) -> bool:
    name = sheet.names[column]
    is_temperature = name[:2].strip() == "T"
    return bool(X_HEADER.fullmatch(normalize_name(name))) and not is_temperature


def _is_error_of(sheet: Sheet, error: int, value: int) -> bool:
    """Return whether column `error` is named like "mag_err", or "error" directly after `value`."""
    if error == value or not sheet.column_types[error] == sheet.column_types[value] == "number":
        return False
    name, base = (re.sub(r"[\s_.-]", "", strip_unit(sheet.names[i])) for i in (error, value))
    affix = name.replace(base, "", 1) if base and base in name else name.removesuffix("y")
    if affix == name:
        return bool(ERROR_HEADER.fullmatch(name)) and error == value + 1
    return bool(ERROR_HEADER.fullmatch(affix)) or affix in ERROR_AFFIXES


def is_row_label(sheet: Sheet, column: int) -> bool:
    """Return whether a column has a name such as "id" and contains increasing numbers."""
    is_named = sheet.header_rows and ROW_LABEL_HEADER.fullmatch(normalize_name(sheet.names[column]))
    is_numeric = sheet.column_types[column] == "number"
    return bool(is_named and is_numeric and (np.diff(_sample_numbers(sheet, column)) >= 1).all())


def _is_positive(sheet: Sheet, column: int) -> bool:
    trial = copy.copy(sheet)
    trial.notes = []  # the column may not be selected, so its notes are discarded
    return not (trial.read_numbers(column) <= 0).any()


def _is_constant(sheet: Sheet, column: int) -> bool:
    return all(sheet.frame.iloc[:, i].nunique() == 1 for i in sheet.get_source_columns(column))


def _is_monotonic(sheet: Sheet, column: int) -> bool:
    steps = np.diff(_sample_numbers(sheet, column))
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_uniform(sheet: Sheet, column: int) -> bool:
    steps = np.diff(_sample_numbers(sheet, column))
    is_long = len(steps) >= MIN_UNIFORM_STEPS
    return is_long and np.ptp(steps) < UNIFORM_STEP_TOLERANCE * abs(steps[0])


def _is_counter(sheet: Sheet, column: int) -> bool:
    values = _sample_numbers(sheet, column)
    is_long = len(values) >= MIN_COUNTER_LENGTH
    return is_long and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _sample_numbers(sheet: Sheet, column: int) -> Array:
    """Return the cells that are plain numbers. This never raises, as the column may be unused."""
    if sheet.column_types[column] != "number":
        return np.zeros(0)
    cells = sheet.frame.iloc[:, column].dropna()
    if not has_numeric_dtype(cells):
        text = cells.iloc[:SAMPLE_SIZE].astype(str).str.removesuffix(TYPED_SUFFIX)
        cells = pd.to_numeric(text.str.replace(",", "."), errors="coerce").dropna()
    return np.nan_to_num(cells.to_numpy(float), posinf=0, neginf=0)
