"""The options `fixed`, `bounds` and `initial`."""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...arrays import Array, Interval
from ...validation import create_argument_error, validate_number

UNBOUNDED = -math.inf, math.inf


@dataclass(frozen=True)
class Constraints:
    """What the user says about the parameters, by name."""

    fixed: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, Interval] = field(default_factory=dict)
    initial: Mapping[str, float] = field(default_factory=dict)

    def validate_names(self, names: Collection[str]) -> None:
        for option, given in vars(self).items():
            validate_parameter_names(option, given, names)

    def fix_values(self, values: Mapping[str, float]) -> Constraints:
        return replace(self, fixed={**self.fixed, **values})

    def get_limits(self, names: Sequence[str]) -> Array:
        """Return the lower and the upper limit of each name. They are equal if it is fixed."""
        intervals = {**self.bounds, **{name: (value, value) for name, value in self.fixed.items()}}
        return np.reshape([intervals.get(name, UNBOUNDED) for name in names], (-1, 2)).T


def validate_parameter_names(option: str, given: Iterable[str], names: Collection[str]) -> None:
    for name in given:
        if name not in names:
            similar = difflib.get_close_matches(str(name), names, n=1)
            hint = f" (did you mean {similar[0]!r}?)" if similar else ""
            raise ValueError(
                f"Expected `{option}` to name parameters of the model: {', '.join(names)}. "
                f"Received: {name!r}{hint}"
            )


def validate_constraints(fixed: Any, bounds: Any, initial: Any) -> Constraints:
    """Return the arguments of `fit` as floats, with infinity for a missing bound."""
    constraints = Constraints(
        {k: validate_number(f"fixed[{k!r}]", v) for k, v in _get_items("fixed", fixed)},
        {k: _validate_bound(f"bounds[{k!r}]", v) for k, v in _get_items("bounds", bounds)},
        {k: validate_number(f"initial[{k!r}]", v) for k, v in _get_items("initial", initial)},
    )
    for option, values in ("fixed", constraints.fixed), ("initial", constraints.initial):
        for name, value in values.items():
            low, high = constraints.bounds.get(name, UNBOUNDED)
            if not low <= value <= high:
                rule = f"within its bounds ({low:g}, {high:g})"
                raise create_argument_error(f"{option}[{name!r}]", rule, value)
    return constraints


def _get_items(option: str, value: Any) -> Iterable[tuple[str, Any]]:
    if value is not None and not hasattr(value, "items"):
        raise create_argument_error(option, "to be a dict by parameter name", value)
    return () if value is None else value.items()


def _validate_bound(name: str, value: Any) -> Interval:
    try:
        pairs = zip(value, UNBOUNDED, strict=True)
        low, high = (default if limit is None else float(limit) for limit, default in pairs)
    except TypeError, ValueError:
        raise create_argument_error(
            name, "to be (low, high), each a number or None", value
        ) from None
    if not low < high:
        raise create_argument_error(name, "to have low < high; `fixed` sets one value", value)
    return low, high
