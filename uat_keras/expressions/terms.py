"""Terms: named formulas in one input `x`, which a `Network` adds up.

`FormulaTerm` covers any formula. The other classes are the articles' neurons, and the two terms
whose number of parameters varies.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ..arrays import EPS, Array, Interval
from .algebra import fold_constants
from .differentiation import compile_gradient, differentiate_expression
from .evaluation import evaluate_expression
from .nodes import (
    ZERO,
    Constant,
    Expression,
    Parameter,
    Variable,
    create_call,
    create_sum,
    substitute_variables,
)
from .parsing import parse_expression
from .rounding import round_parameters, round_to_tolerance

SAMPLE_COUNT = 200  # evenly spaced x at which the rounding of a term is measured


class Quantity(NamedTuple):
    """The description of a parameter, or of a value derived from parameters.

    Attributes:
        label: Its name in a summary.
        role: "location" if it is a value of x, "length" if it is a difference of two, else "".
        formula: For a derived value, its formula in the term's parameters.
    """

    label: str
    role: Literal["location", "length", ""] = ""
    formula: str = ""


class Term:
    """The base class of all terms. Calling a term returns its values at x.

    Parameters and derived quantities are attributes, such as `term.period` and `term.frequency`.

    Attributes:
        NAME: Such as "sinusoid" or "Gaussian peak".
        FORMULA: In `x` and the keys of `values`.
        PARAMETERS: The values that a fit estimates. The others are constants, such as an origin.
        DERIVED: Quantities that follow from the values.
    """

    NAME: str
    FORMULA: str
    PARAMETERS: Mapping[str, Quantity]
    DERIVED: Mapping[str, Quantity] = {}

    @property
    def fields(self) -> dict[str, Any]:
        """The attributes that define the term, by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    @property
    def values(self) -> Mapping[str, float]:
        """The value of each name in `FORMULA` other than `x`."""
        return self.fields

    @property
    def parameter_names(self) -> list[str]:
        """The estimated values, in the order of their rows in a fit's covariance."""
        return list(self.PARAMETERS)

    @property
    def neurons(self) -> int:
        return 1

    def __getattr__(self, name: str) -> float:
        if name.startswith("_") or name not in self.DERIVED:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return float(evaluate_expression(parse_expression(self.DERIVED[name].formula), self.values))

    def __call__(self, x: Array) -> Array:
        y = evaluate_expression(self.expression, {"x": x})
        return y if np.shape(y) == np.shape(x) else y + 0 * x

    @cached_property
    def expression(self) -> Expression:
        """`FORMULA` with the term's values, and its constants folded."""
        names = self.parameter_names
        leaves = {
            name: Parameter(name, value) if name in names else Constant(float(value))
            for name, value in self.values.items()
        }
        return fold_constants(substitute_variables(parse_expression(self.FORMULA), leaves))

    def with_values(self, values: Mapping[str, float]) -> Self:
        """Return the term with other `values` for its `parameter_names`."""
        return dataclasses.replace(self, **values)  # type: ignore[type-var]

    def compute_gradient(self, formula: str, x: Any = 0.0) -> Array:
        """Return the derivatives of `formula` at `x`, with a last axis for `parameter_names`."""
        function = compile_gradient(formula, ("x", *self.values), tuple(self.parameter_names))
        gradient = np.empty((*np.shape(x), len(self.parameter_names)))
        for index, derivative in enumerate(function(x, *self.values.values())[1:]):
            gradient[..., index] = derivative
        return np.where(np.isfinite(gradient), gradient, 0.0)  # as at the zero of a power's base

    def list_nondifferentiable_parameters(self) -> list[str]:
        """Return the parameters whose derivative is zero everywhere, such as a step's location."""
        return [
            name
            for name in self.parameter_names
            if differentiate_expression(parse_expression(self.FORMULA), name) == ZERO
        ]

    def label_errors(self, errors: Sequence[float]) -> dict[str, Any]:
        """Return the standard errors of `parameter_names`, under the names of the attributes."""
        return dict(zip(self.parameter_names, errors))

    def round_expression(self, interval: Interval, tolerance: float) -> Expression:
        """Return `expression` with the digits that keep it within `tolerance` on `interval`."""
        samples = {"x": self._sample_inputs(interval)}
        return fold_constants(round_parameters(self.expression, samples, tolerance))

    def _sample_inputs(self, interval: Interval) -> Array:
        """Return an even grid, with further points across any feature too narrow for it."""
        locations, lengths = (
            [self.values[name] for name in self.parameter_names if self.PARAMETERS[name].role == r]
            for r in ("location", "length")
        )
        # A user's formula does not say which parameters are widths, so every scale is sampled.
        scales = lengths or np.ptp(interval) * 0.25 ** np.arange(2, 12)
        offsets = np.outer(scales, np.linspace(-2, 2, 9))
        nearby = np.add.outer(locations, offsets).clip(*interval)
        return np.append(np.linspace(*interval, SAMPLE_COUNT), nearby)

    def get_min_input_unit(self, interval: Interval) -> float:
        """Return the smallest unit of x in which the term trains stably in Keras."""
        return 0.0

    @classmethod
    def compile_sum(cls, terms: Sequence[Self]) -> Callable[[Array], Array]:
        """Return a function that adds up `terms`, which are all of this class."""
        return lambda x: sum((term(x) for term in terms[1:]), terms[0](x))

    @classmethod
    def combine_expressions(cls, terms: Sequence[Self]) -> Expression:
        """Return the sum of `terms`, which are all of this class, for export to Keras."""
        return create_sum(*(term.expression for term in terms))


@dataclass(frozen=True, repr=False)
class FormulaTerm(Term):
    """A term that carries its own definition, so that a saved one needs no code to be read."""

    NAME: str
    FORMULA: str
    PARAMETERS: Mapping[str, Quantity]
    DERIVED: Mapping[str, Quantity] = dataclasses.field(default_factory=dict)
    bindings: Mapping[str, float] = dataclasses.field(default_factory=dict)

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.bindings)

    def __getattr__(self, name: str) -> float:
        if name.startswith("_"):  # as copy and pickle request before the fields are set
            raise AttributeError(name)
        return self.bindings[name] if name in self.bindings else super().__getattr__(name)

    def with_values(self, values: Mapping[str, float]) -> Self:
        return dataclasses.replace(self, bindings={**self.bindings, **values})

    def __hash__(self) -> int:
        return hash((self.FORMULA, *self.bindings.items()))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self.bindings.items())
        return f"<{self.NAME}: {values}>"


@dataclass(frozen=True)
class Sinusoid(Term):
    """amplitude·e^(−u/decay)·sin(2π(u + chirp·u²/2)/period − phase), where u = x − origin.

    Attributes:
        harmonic: A value k > 1 means that the period is tied to 1/k of an earlier term's.
        decay: The time constant of the envelope: negative for growth, infinite for none.
        chirp: The relative increase of the frequency per unit of x.
        linear: Whether the envelope is 1 − u/decay instead of the exponential.
    """

    NAME = "sinusoid"
    PARAMETERS = {
        "period": Quantity("period", "length"),
        "amplitude": Quantity("amplitude"),
        "phase": Quantity("phase"),
        "decay": Quantity("decay time", "length"),
        "chirp": Quantity("frequency drift"),
    }
    # The first u ≥ 0 at which an unchirped sine is 1.
    _CREST = "(phase/(2*pi) + 0.25 - floor(phase/(2*pi) + 0.25))*period"
    DERIVED = {
        "frequency": Quantity("frequency", "", "1/period"),
        "crest": Quantity(
            "crest at", "location", f"origin + 2*{_CREST}/(1 + sqrt(relu(1 + 2*chirp*{_CREST})))"
        ),
    }

    amplitude: float
    period: float
    phase: float
    origin: float = 0.0
    harmonic: int = 1
    decay: float = math.inf
    chirp: float = 0.0
    linear: bool = False

    @property
    def FORMULA(self) -> str:  # type: ignore[override]
        rate = "-1/decay*(x - origin)"
        envelope = f"(1 + {rate})" if self.linear else f"exp({rate})"
        angle = "2*pi/period*(x - origin) + pi*chirp/period*(x - origin)**2 - phase"
        return f"amplitude*{envelope}*sin({angle})"

    @property
    def parameter_names(self) -> list[str]:
        unmodulated = {"decay": math.inf, "chirp": 0}
        return [name for name in self.PARAMETERS if getattr(self, name) != unmodulated.get(name)]


class _Neuron(Term):
    """A term of which a network may have thousands. They export as one set of arrays."""

    @classmethod
    def combine_expressions(cls, terms: Sequence[Self]) -> Expression:
        arrays = {
            name: Parameter(name, np.array([getattr(term, name) for term in terms]))
            for name in cls.PARAMETERS
        }
        return substitute_variables(parse_expression(cls.FORMULA), arrays)


@dataclass(frozen=True)
class ReLU(_Neuron):
    """weight·relu(x − knot): the slope changes by `weight` at `knot`."""

    NAME = "kink"
    FORMULA = "weight*relu(x - knot)"
    PARAMETERS = {"knot": Quantity("at", "location"), "weight": Quantity("slope change")}

    weight: float
    knot: float

    @classmethod
    def from_points(cls, knots: Any, heights: Any) -> list[Self]:
        """Return the ReLUs of the polyline that is constant beyond its ends, less `heights[0]`."""
        weights = np.diff(np.diff(heights) / np.diff(knots), prepend=0, append=0)
        return [cls(float(weight), float(knot)) for weight, knot in zip(weights, knots)]

    def round_expression(self, interval: Interval, tolerance: float) -> Expression:
        """Round with the sensitivities in closed form, since there may be thousands of ReLUs."""
        # The last ReLU is zero on the interval, yet it sets the slope beyond the end.
        reach = interval[1] - min(interval[0], self.knot)
        tolerance /= 2 if self.knot else 1  # shared between the numbers that are printed
        weight = round_to_tolerance(self.weight, tolerance / reach if reach else 0)
        knot = round_to_tolerance(self.knot, tolerance / (abs(self.weight) or 1))
        shifted = Variable("x") + Parameter("knot", -knot)
        return fold_constants(Parameter("weight", weight) * create_call("relu", shifted))

    @classmethod
    def compile_sum(cls, terms: Sequence[Self]) -> Callable[[Array], Array]:
        """Evaluate the sum by linear interpolation, in time logarithmic in the number of terms."""
        knots, weights = np.array(sorted((term.knot, term.weight) for term in terms)).T
        slopes = np.cumsum(weights)
        heights = np.append(0, np.cumsum(slopes[:-1] * np.diff(knots)))
        if abs(slopes[-1]) <= 2 * EPS * np.abs(weights).sum():  # zero, up to rounding
            return lambda x: np.interp(x, knots, heights)
        extrapolation = cls(slopes[-1], knots[-1])
        return lambda x: np.interp(x, knots, heights) + extrapolation(x)


@dataclass(frozen=True)
class Power(_Neuron):
    """weight·(x − shift)^exponent. Below `shift` it is NaN, unless the exponent is an integer."""

    NAME = "power"
    FORMULA = "weight*(x - shift)**exponent"
    PARAMETERS = {
        "exponent": Quantity("exponent"),
        "shift": Quantity("shift", "location"),
        "weight": Quantity("weight"),
    }

    weight: float
    shift: float
    exponent: float

    def get_min_input_unit(self, interval: Interval) -> float:
        """Keep the base within [−1, 1], where a high power cannot amplify a weight update."""
        return max(abs(end - self.shift) for end in interval) if self.exponent > 1 else 0.0


@dataclass(frozen=True)
class Polynomial(Term):
    """c₁·u + c₂·u² + ... for u = (x − origin)/scale. The constant is the network's `offset`."""

    NAME = "polynomial"

    coefficients: tuple[float, ...]
    origin: float = 0.0
    scale: float = 1.0

    @property
    def FORMULA(self) -> str:  # type: ignore[override]
        degrees = range(1, self.neurons + 1)
        return " + ".join(f"c{k}*((x - origin)/scale)**{k}" for k in degrees) or "0"

    @property
    def PARAMETERS(self) -> dict[str, Quantity]:  # type: ignore[override]
        return {f"c{k}": Quantity("coefficient") for k in range(1, self.neurons + 1)}

    @property
    def values(self) -> Mapping[str, float]:
        coefficients = dict(zip(self.PARAMETERS, self.coefficients))
        return coefficients | {"origin": self.origin, "scale": self.scale}

    @property
    def neurons(self) -> int:
        return len(self.coefficients)

    def __call__(self, x: Array) -> Array:
        """Evaluate by Horner's rule, which is faster and more accurate than the powers."""
        return np.polyval([*self.coefficients[::-1], 0], (x - self.origin) / self.scale)

    def with_values(self, values: Mapping[str, float]) -> Self:
        return dataclasses.replace(self, coefficients=tuple(values[k] for k in self.PARAMETERS))

    def label_errors(self, errors: Sequence[float]) -> dict[str, Any]:
        return {"coefficients": tuple(errors)}

    def create_monomial(self, degree: int) -> Expression:
        """Return u to the power `degree`."""
        return fold_constants(((Variable("x") - self.origin) / self.scale) ** degree)


@dataclass(frozen=True)
class Drift(Term):
    """The smoothed level of autocorrelated noise: a polyline that is constant beyond its ends.

    It has no estimated parameters. `heights` are relative to the first, which is zero.
    """

    NAME = "drift"
    PARAMETERS = {}

    knots: tuple[float, ...]
    heights: tuple[float, ...]

    @property
    def neurons(self) -> int:
        return len(self.knots)

    @property
    def relus(self) -> list[ReLU]:
        return ReLU.from_points(self.knots, self.heights)

    def __call__(self, x: Array) -> Array:
        return np.interp(x, self.knots, self.heights)

    def round_expression(self, interval: Interval, tolerance: float) -> Expression:
        extended, fraction = (interval[0], max(interval[1], self.knots[-1])), 1 / self.neurons
        return create_sum(*(r.round_expression(extended, fraction * tolerance) for r in self.relus))

    @classmethod
    def combine_expressions(cls, terms: Sequence[Self]) -> Expression:
        return ReLU.combine_expressions([relu for term in terms for relu in term.relus])
