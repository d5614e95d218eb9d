"""`Network`: a function of one input as a sum of terms."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..arrays import Array, Interval
from ..expressions.algebra import fold_constants
from ..expressions.export import Scaling, export_curve
from ..expressions.nodes import Expression, Parameter, create_sum
from ..expressions.rounding import round_to_tolerance
from ..expressions.terms import Term
from ..validation import validate_number, validate_real_array
from . import schema
from .base import CHUNK_SIZE, Result
from .schema.network import AccuracyRecord, NetworkRecord
from .term_records import from_term_record, to_term_record

if TYPE_CHECKING:
    import keras
    import sympy
    from matplotlib.axes import Axes

MAX_DISPLAYED_TERMS = 8  # in a summary and in a notebook
# A formula's error relative to the range of the curve: by default, and on display.
DEFAULT_TOLERANCE, DISPLAY_TOLERANCE = 1e-9, 1e-3
PLOT_POINT_COUNT = 2001  # finer than a figure's pixels
RANGE_POINT_COUNT = 500  # at which the range of the curve is estimated
GOLDEN_RATIO = 0.6180339887498949  # its multiples form a sequence that aliases with no sinusoid


@dataclass(frozen=True, eq=False)
class Accuracy:
    """A network's measured error against its target.

    Attributes:
        method: Where the error was measured.
        x, y: A sample of the target, for plots.
    """

    max_error: float
    mse: float
    method: str
    x: Array = field(repr=False)
    y: Array = field(repr=False)

    def __str__(self) -> str:
        return f"largest error {self.max_error:.3g}, MSE {self.mse:.3g}, {self.method}"


@dataclass(frozen=True, eq=False, repr=False)
class Network(Result):
    """`offset` + Σ `terms`, made for x in `interval`.

    Attributes:
        terms: Each has a `NAME`, its parameters as attributes, and gives its values when called.
        accuracy: The measured error, if the network was built for a known target.

    Example:
        >>> network = uat.interpolate(np.square, (-2, 2), neurons=3)
        >>> network.predict([-3, 1])
        array([4., 2.])
    """

    _SORTS_TERMS = False

    terms: tuple[Term, ...]
    offset: float
    interval: Interval
    accuracy: Accuracy | None = None

    @property
    def neurons(self) -> int:
        return sum(term.neurons for term in self.terms)

    @property
    def box(self) -> tuple[Interval, ...]:
        """The interval of each input."""
        return tuple(map(tuple, np.reshape(self.interval, (-1, 2)).tolist()))

    def predict(self, x: Any) -> Array:
        """Return the values at `x`, in the shape of `x`."""
        return self._evaluate_curve(self._convert_input(x))

    def sympy(self, tolerance: float | None = None) -> sympy.Expr:
        from ..expressions.printing import to_sympy

        if tolerance is None:
            tolerance = self._default_tolerance
        return to_sympy(self._round_terms(self.terms, validate_number("tolerance", tolerance)))

    def to_keras(self) -> keras.Model:
        sums = (cls.combine_expressions(terms) for cls, terms in self._terms_by_class.items())
        min_unit = max((term.get_min_input_unit(self.interval) for term in self.terms), default=0)
        return export_curve(
            create_sum(*sums, Parameter("offset", self.offset)),
            self.interval,
            Scaling.from_interval(*self.interval, min_unit),
            Scaling.from_interval(*self._output_range),
        )

    def plot(self, ax: Axes | None = None, *, neurons: bool = False) -> Axes:
        """Draw the target and the network, with the error beneath.

        Args:
            ax: The space to draw in. By default, a new figure.
            neurons: Whether to draw each term too.

        Returns:
            The upper axes.
        """
        from ..drawing.networks import plot_network

        target = self.accuracy
        x = np.union1d(np.linspace(*self.interval, PLOT_POINT_COUNT), target.x if target else [])
        return plot_network(
            ax,
            (x, self.predict(x)),
            target=(target.x, target.y, self.predict(target.x) - target.y) if target else None,
            neurons=(term(x) for term in self.terms if neurons),
            label=f"network of {self.neurons} neurons",
        )

    def summary(self) -> str:
        from ..expressions.printing import format_python

        formula = self._abbreviate_formula(format_python, "... ({} more)")
        return f"{self._describe_network()}\ny = {formula}"

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain lists, numbers and strings. An infinite decay is None."""
        terms = [
            {"kind": term.NAME}
            | {name: None if value == math.inf else value for name, value in term.fields.items()}
            for term in self.terms
        ]
        result: dict[str, Any] = {"formula": self._export_formula(), "terms": terms}
        result["offset"] = self.offset
        result |= {"interval": np.array(self.interval).tolist(), "neurons": self.neurons}
        if self.accuracy:
            names = "max_error", "mse", "method"
            result["accuracy"] = {name: getattr(self.accuracy, name) for name in names}
        return result

    def __repr__(self) -> str:
        return f"<{self._describe_network()}>"

    def _repr_latex_(self) -> str | None:
        from ..expressions.printing import format_latex

        formula = self._abbreviate_formula(format_latex, r"\cdots\ ({}\text{{ more}})")
        return f"$y = {formula}$"

    def _export_formula(self) -> str | None:
        return self.formula()

    def _describe_network(self) -> str:
        box = " × ".join(f"[{low:.15g}, {high:.15g}]" for low, high in self.box)
        accuracy = f": {self.accuracy}" if self.accuracy else ""
        return f"Network of {self.neurons} neurons on {box}{accuracy}"

    def _abbreviate_formula(self, format_formula: Callable[[Any], str], ellipsis: str) -> str:
        """Return a short formula, with `ellipsis` and a count for the terms past the first few."""
        from ..expressions.printing import to_sympy

        shown, hidden = self.terms[:MAX_DISPLAYED_TERMS], self.terms[MAX_DISPLAYED_TERMS:]
        text = format_formula(to_sympy(self._round_terms(shown, self._display_tolerance)))
        return f"{text} + {ellipsis.format(len(hidden))}" if hidden else text

    def _round_terms(self, terms: Sequence[Term], tolerance: float) -> Expression:
        """Return `offset` + Σ `terms`, each of which gets an equal fraction of `tolerance`."""
        tolerance /= len(terms) + 1
        offset = fold_constants(Parameter("offset", round_to_tolerance(self.offset, tolerance)))
        return create_sum(*(t.round_expression(self.interval, tolerance) for t in terms), offset)

    @property
    def _default_tolerance(self) -> float:
        return DEFAULT_TOLERANCE * self._output_scale

    @property
    def _display_tolerance(self) -> float:
        return DISPLAY_TOLERANCE * self._output_scale

    def _convert_input(self, x: Any) -> Array:
        return validate_real_array("x", x)

    def _evaluate_curve(self, x: Array) -> Array:
        sums = [cls.compile_sum(terms) for cls, terms in self._terms_by_class.items()]
        flat, y = x.reshape(-1), np.full(x.size, float(self.offset))
        for start in range(0, x.size, CHUNK_SIZE):
            for evaluate_sum in sums:
                y[start : start + CHUNK_SIZE] += evaluate_sum(flat[start : start + CHUNK_SIZE])
        return y.reshape(x.shape)[()]

    @cached_property
    def _terms_by_class(self) -> dict[type[Term], list[Term]]:
        groups: dict[type[Term], list[Term]] = {}
        for term in self.terms:
            groups.setdefault(type(term), []).append(term)
        return groups

    @cached_property
    def _output_range(self) -> Interval:
        """An estimate of the smallest and the largest value on the interval."""
        fractions = np.append(np.arange(RANGE_POINT_COUNT) * GOLDEN_RATIO % 1, 1)
        y = self._evaluate_curve(np.interp(fractions, (0, 1), self.interval))
        return float(y.min()), float(y.max())

    @property
    def _output_scale(self) -> float:
        low, high = self._output_range
        return high - low or abs(high)

    def _to_record(self) -> schema.ResultRecord:
        accuracy = AccuracyRecord(**vars(self.accuracy)) if self.accuracy else None
        terms = list(map(to_term_record, self.terms))
        return NetworkRecord(terms, self.offset, self.interval, accuracy)

    @classmethod
    def from_record(cls, record: Any) -> Self:
        accuracy = None
        if saved := record.accuracy:
            max_error, mse = (math.inf if e is None else e for e in (saved.max_error, saved.mse))
            accuracy = Accuracy(max_error, mse, saved.method, np.array(saved.x), np.array(saved.y))
        terms = tuple(map(from_term_record, record.terms))
        return cls(terms, record.offset, record.interval, accuracy)
