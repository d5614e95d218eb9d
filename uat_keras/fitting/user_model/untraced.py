"""The curve, term and fit of a Python function that has no formula."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, NoReturn

import numpy as np

from ...arrays import Array
from ...expressions.terms import Quantity, Term
from ...results.fit import Fit
from .curves import TERM_NAME, Curve, Indices

FINITE_DIFFERENCE_STEP = 1e-6  # relative to the parameter
MAX_STEP_EFFECT = 1e-3  # the fraction of its range by which the curve may move in one such step


@dataclass(frozen=True)
class FunctionCurve(Curve):
    """A Python function that could not be traced, for `reason`."""

    rank_tolerance = 1e-7

    function: Callable[..., Array]
    names: tuple[str, ...]
    reason: str

    def evaluate(self, x: Array, values: Array) -> Array:
        return np.reshape([self.function(x, *row) for row in values], (len(values), len(x)))

    @np.errstate(all="ignore")
    def compute_columns(self, x: Array, values: Array, linear: Indices) -> Array:
        corners = np.repeat(values[None], 1 + len(linear), axis=0)
        corners[..., linear] = np.eye(1 + len(linear))[:, None, 1:]
        columns = np.array([self.evaluate(x, corner) for corner in corners])
        columns[1:] -= columns[0]
        return columns

    def compute_derivatives(self, x: Array, values: Array, indices: Indices) -> Array:
        derivatives = np.empty((len(indices), len(values), len(x)))
        for batch_index, term in enumerate(map(self._create_term, values)):
            for row, index in enumerate(indices):
                derivatives[row, batch_index] = term.compute_derivative(self.names[index], x)
        return derivatives

    @np.errstate(all="ignore")
    def is_linear(self, indices: Indices, x: Array, samples: Array) -> bool:
        """Compare the function with the combination of its columns, at each of `samples`."""
        summands = self.compute_columns(x, samples, indices)
        has_effect = summands[1:].any(axis=(1, 2)).all()
        summands[1:] *= samples[:, indices].T[..., None]
        errors = np.abs(summands.sum(axis=0) - self.evaluate(x, samples))
        tolerances = self.rank_tolerance * np.abs(summands).sum(axis=0)
        return bool(has_effect and (errors <= tolerances).all())

    def create_terms(self, values: Array) -> tuple[list[Term], float]:
        return [self._create_term(values)], 0.0

    def _create_term(self, values: Array) -> FunctionTerm:
        return FunctionTerm(self.function, dict(zip(self.names, values.tolist())), self.reason)


@dataclass(frozen=True, eq=False)
class FunctionTerm(Term):
    """`function(x, *bindings.values())`, which cannot be traced for `reason`."""

    NAME = TERM_NAME
    FORMULA = ""

    function: Callable[..., Array]
    bindings: Mapping[str, float]
    reason: str

    @property
    def PARAMETERS(self) -> dict[str, Quantity]:  # type: ignore[override]
        return {name: Quantity(name) for name in self.bindings}

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.bindings)

    def __getattr__(self, name: str) -> float:
        bindings = vars(self).get("bindings", {})  # pickle asks before the fields are set
        return bindings[name] if name in bindings else super().__getattr__(name)

    def __call__(self, x: Array) -> Array:
        return self._call_function(x)

    def _call_function(self, x: Array, /, **changes: float) -> Array:
        values = np.array([*{**self.bindings, **changes}.values()])
        return self.function(np.ravel(x), *values).reshape(np.shape(x))

    @np.errstate(all="ignore")
    def compute_derivative(self, name: str, x: Array) -> Array:
        """Return the derivative for the parameter `name` at `x`, by central differences."""
        value = self.bindings[name]
        step = FINITE_DIFFERENCE_STEP * (abs(value) or 1)
        for _ in range(2):  # the step is too long for a location far from 0, such as a timestamp
            low, high = value - step, value + step
            before, after = (self._call_function(x, **{name: end}) for end in (low, high))
            effect = np.abs(after - before).max(initial=0) / np.ptp(after)
            if not MAX_STEP_EFFECT < effect < np.inf:
                break
            step *= MAX_STEP_EFFECT
        return np.nan_to_num((after - before) / (high - low), posinf=0, neginf=0)

    def compute_gradient(self, formula: str, x: Any = 0.0) -> Array:
        return np.stack([self.compute_derivative(name, x) for name in self.bindings], axis=-1)

    def list_nondifferentiable_parameters(self) -> list[str]:
        return []


class FunctionFit(Fit):
    """A `Fit` of one `FunctionTerm`. It has everything but a formula, a Keras model and a file."""

    @classmethod
    def from_fit(cls, fit: Fit) -> FunctionFit:
        return cls(**{field.name: getattr(fit, field.name) for field in fields(fit)})

    def _describe_limitation(self, description: str) -> str:
        reason = vars(self.terms[0])["reason"]
        return f"This fit has no {description}: its function cannot be traced, because it {reason}."

    def sympy(self, tolerance: float | None = None) -> NoReturn:
        raise ValueError(self._describe_limitation("formula"))

    def to_keras(self) -> NoReturn:
        raise ValueError(self._describe_limitation("Keras model"))

    def _to_record(self) -> NoReturn:
        raise ValueError(self._describe_limitation("saved form"))

    def _format_short_formula(self) -> str:
        call = f"f(x, {', '.join(self.terms[0].parameter_names)})"
        return f"{call}. {self._describe_limitation('formula, Keras model or saved form')}"

    def _export_formula(self) -> None:
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle with the function, as a worker of `fit_groups` must."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        state |= {"statistics": self.statistics, "compute_statistics": None}
        return object.__new__, (FunctionFit,), state
