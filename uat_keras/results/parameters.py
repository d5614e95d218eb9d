"""The names and estimates of a result's parameters."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..expressions.terms import Term


class ParameterEstimate(NamedTuple):
    """A parameter's value and its standard error, which is 0 if the parameter was fixed."""

    value: float
    stderr: float


def name_parameters(terms: Sequence[Term]) -> list[str]:
    """Return the terms' `parameter_names`, with a number after each that several terms have."""
    names = [name for term in terms for name in term.parameter_names]
    totals, counts = Counter(names), Counter[str]()
    for index, name in enumerate(names):
        counts[name] += 1
        names[index] = f"{name}_{counts[name]}" if totals[name] > 1 else name
    return names
