"""`Shape`: a component that is a height times one formula."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ...arrays import Array, Interval
from ...expressions.differentiation import compile_gradient
from ...expressions.evaluation import evaluate_expression
from ...expressions.parsing import parse_expression
from ...expressions.terms import FormulaTerm, Quantity
from ...optimization.variable_projection import Bound
from ..options import FitOptions
from ..problem import Problem
from ..residuals import Proposal, ResidualAnalysis
from ..series import Series
from .base import Component, LengthFormatter, TermsAndConstant

LOG_STEP_SCALE = 0.5  # of an argument that is optimized as its logarithm
DEFAULT_STEP_SCALE, MAX_STEP_SCALE = 0.005, 0.2  # in t, of a location; normally the shape's width
# A shape whose slope at an end of the series is above this fraction of its steepest is truncated.
# A low polynomial fits such a bend and extrapolates more safely, so it costs more parameters.
TRUNCATED_SLOPE_FRACTION, TRUNCATED_PENALTY = 0.5, 2.0
SLOPE_GRID = np.arange(50) / 49


type ArgumentBounds = tuple[Interval | None, ...]


class _FreeArgument(NamedTuple):
    """An argument that is optimized: as its logarithm if its bounds are positive."""

    index: int  # type: ignore[assignment]
    name: str
    bounds: Interval
    is_location: bool
    is_logarithmic: bool


@dataclass(frozen=True, eq=False)
class Shape(Component):
    """height·`FORMULA`. A subclass defines the formula, its initial guesses and its bounds.

    The formula must be unchanged when x, its locations and its lengths are shifted and scaled
    together. The search can then work in t, and convert the arguments afterwards.

    Attributes:
        NAME, DERIVED: As for a `Term`.
        FORMULA: In `x` and the arguments, for a height of 1.
        PARAMETERS: The estimated arguments.
        CONSTANTS: Further arguments, which are fixed locations.
        PENALTY: In parameters.
        arguments: The values of `PARAMETERS` and then of `CONSTANTS`, in t.
    """

    NAME: ClassVar[str]
    FORMULA: ClassVar[str]
    PARAMETERS: ClassVar[Mapping[str, Quantity]]
    CONSTANTS: ClassVar[tuple[str, ...]] = ()
    DERIVED: ClassVar[Mapping[str, Quantity]] = {}
    PENALTY: ClassVar[float]
    MAX_SELECTED, MAX_REQUESTED = 3, 10
    IS_LOCALIZED = PENALIZES_SLOPE = True
    TOLERANCE = 1e-15  # sums of smooth shapes are ill-conditioned

    arguments: tuple[float, ...]
    free_arguments: tuple[_FreeArgument, ...]

    # What a subclass defines.

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        """Return rows of arguments, so dense on the bins `t` that one is near any such shape."""
        raise NotImplementedError

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        """Return the range of each argument, or None to fix it. A length keeps its sign."""
        raise NotImplementedError

    # What a subclass may override.

    @classmethod
    def select_initial_guess(
        cls, analysis: ResidualAnalysis, guesses: Array, dictionary: Array
    ) -> list[float]:
        return guesses[analysis.estimate_dictionary_reductions(dictionary).argmax()].tolist()

    def compute_shape_penalty(self) -> float:
        """Return the penalty in parameters: `PENALTY`, or more for these arguments."""
        slopes = np.abs(np.diff(self.evaluate_formula(SLOPE_GRID, *self.arguments)))
        is_truncated = max(slopes[0], slopes[-1]) > TRUNCATED_SLOPE_FRACTION * slopes.max()
        return self.PENALTY + TRUNCATED_PENALTY * bool(is_truncated)

    def split_arguments(self) -> list[tuple[float, ...]]:
        """Return the arguments of two shapes that this one may be approximating, or nothing."""
        return []

    # What follows from those.

    @classmethod
    @cache
    def get_argument_roles(cls) -> dict[str, str]:
        roles = {name: quantity.role for name, quantity in cls.PARAMETERS.items()}
        return roles | dict.fromkeys(cls.CONSTANTS, "location")

    @classmethod
    def evaluate_formula(cls, t: Array, *arguments: Any) -> Array:
        variables = dict(zip(cls.get_argument_roles(), arguments), x=t)
        return evaluate_expression(parse_expression(cls.FORMULA), variables)

    @classmethod
    def create_term(cls, height: float, *arguments: float) -> FormulaTerm:
        """Return the term for arguments in the user's units."""
        values = {"height": height, **dict(zip(cls.get_argument_roles(), arguments, strict=True))}
        parameters = {**cls.PARAMETERS, "height": Quantity("height")}
        return FormulaTerm(cls.NAME, f"height*({cls.FORMULA})", parameters, cls.DERIVED, values)

    @classmethod
    def from_guess(cls, series: Series, arguments: Sequence[float]) -> Self:
        described = zip(
            cls.get_argument_roles().items(), cls.get_argument_bounds(series, *arguments)
        )
        free_arguments = tuple(
            _FreeArgument(index, name, ends, role == "location", role != "location" and ends[0] > 0)
            for index, ((name, role), ends) in enumerate(described)
            if ends
        )
        return cls(tuple(arguments), free_arguments)

    @classmethod
    def count_min_parameters(cls, options: FitOptions) -> int:
        return len(cls.PARAMETERS) + 1

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        def build_dictionary(t: Array) -> tuple[Array, Array]:
            guesses = cls.list_initial_guesses(t, analysis.series)
            return guesses, cls.evaluate_formula(t, *guesses.T[..., None])

        guesses, dictionary = analysis.problem.get_dictionary(cls, build_dictionary)
        if len(guesses):
            guess = cls.select_initial_guess(analysis, guesses, dictionary)
            shape = cls.from_guess(analysis.series, guess)
            reduction = analysis.estimate_linearized_reduction(shape)
            yield Proposal((*analysis.components, shape), reduction)

    @property
    def parameter_count(self) -> int:
        return len(self.PARAMETERS) + 1

    @cached_property
    def theta(self) -> tuple[float, ...]:
        values = ((self.arguments[free.index], free.is_logarithmic) for free in self.free_arguments)
        return tuple(math.log(abs(value)) if is_log else value for value, is_log in values)

    def with_theta(self, theta: Sequence[float]) -> Self:
        values = list(self.arguments)
        for (index, *_, is_logarithmic), value in zip(self.free_arguments, theta):
            values[index] = (
                math.copysign(math.exp(value), values[index]) if is_logarithmic else value
            )
        return type(self)(tuple(values), self.free_arguments)

    def get_bounds(self) -> list[Bound]:
        lengths = (abs(self.arguments[f.index]) for f in self.free_arguments if f.is_logarithmic)
        width, bounds = min(next(lengths, DEFAULT_STEP_SCALE), MAX_STEP_SCALE), []
        for _, _, (low, high), is_location, is_logarithmic in self.free_arguments:
            if is_logarithmic:
                bounds.append(Bound(math.log(low), math.log(high), LOG_STEP_SCALE))
            else:
                bounds.append(Bound(low, high, width if is_location else (high - low) / 2))
        return bounds

    def fill_columns(self, t: Array, columns: Array, derivatives: Array) -> None:
        free_arguments = self.free_arguments if len(derivatives) else ()
        names = tuple(free.name for free in free_arguments)
        function = compile_gradient(self.FORMULA, ("x", *self.get_argument_roles()), names)
        columns[0], *partials = function(t, *self.arguments)
        for row, partial, free in zip(derivatives, partials, free_arguments):
            np.multiply(partial, self.arguments[free.index] if free.is_logarithmic else 1, out=row)
        if names and not np.isfinite(derivatives).all():  # as where the base of a power is zero
            derivatives[~np.isfinite(derivatives)] = 0

    @cached_property
    def _shape_penalty(self) -> float:
        return self.compute_shape_penalty()

    def compute_penalty(self, problem: Problem, components: Sequence[Component]) -> float:
        return problem.parameter_penalty * self._shape_penalty

    def propose_extensions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        if (halves := self.split_arguments()) and self.can_add(analysis):
            pair = [self.from_guess(analysis.series, half) for half in halves]
            reduction = analysis.estimate_linearized_reduction(*pair)
            yield Proposal(analysis.replace_component(self, *pair), reduction)

    def adapt_bounds(self, problem: Problem) -> Self:
        return self.from_guess(problem.series, self.arguments)

    def is_similar(self, other: Component) -> bool:
        if type(other) is not type(self):
            return False
        if not self.theta:
            return self.arguments == other.arguments
        distances = (abs(own - theirs) for own, theirs in zip(self.theta, other.theta))
        return all(d < bound.step_scale for d, bound in zip(distances, self.get_bounds()))

    def to_terms(self, coefficients: list[float], series: Series) -> TermsAndConstant:
        origin, span = series.x_origin, series.x_span
        arguments = (
            {"location": origin + span * value, "length": span * value, "": value}[role]
            for role, value in zip(self.get_argument_roles().values(), self.arguments)
        )
        return [self.create_term(coefficients[0], *arguments)], 0.0

    def get_sort_key(self, coefficients: Sequence[float]) -> tuple[int, float]:
        return 3, self.arguments[0]

    def iter_warnings(
        self, analysis: ResidualAnalysis, format_length: LengthFormatter
    ) -> Iterator[str]:
        """Warn of a location or a length at its bound. Other arguments may rightly be at one."""
        for value, bound, free in zip(self.theta, self.get_bounds(), self.free_arguments):
            if (free.is_location or free.is_logarithmic) and not bound.lower < value < bound.upper:
                label = self.PARAMETERS[free.name].label
                yield f"The {self.NAME}'s {label} is at the limit of what x can show."
