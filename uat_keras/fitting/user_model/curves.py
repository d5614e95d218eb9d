"""`Curve`: a function of x with named parameters, evaluated for a batch of values at once.

`values` has the shape (batch, parameters), and holds the fixed parameters too.
"""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...expressions.algebra import fold_constants
from ...expressions.differentiation import differentiate_expression
from ...expressions.evaluation import CompiledExpressions
from ...expressions.nodes import ZERO, Expression, substitute_variables
from ...expressions.parsing import unparse_expression
from ...expressions.terms import FormulaTerm, Quantity, Term
from ...optimization.linear import RANK_TOLERANCE
from . import structure

type Indices = tuple[int, ...]

CHUNK_SIZE = 2**14  # values of one intermediate result, so that all of them stay in the cache
TERM_NAME = "model"


class Curve(ABC):
    """The base class of formulas and of functions that have none.

    Attributes:
        names: Of the parameters.
        rank_tolerance: The relative error of the derivatives, with a margin.
    """

    names: tuple[str, ...]
    rank_tolerance = RANK_TOLERANCE

    @abstractmethod
    def evaluate(self, x: Array, values: Array) -> Array:
        """Return the curves, of shape (batch, len(x))."""

    @abstractmethod
    def compute_columns(self, x: Array, values: Array, linear: Indices) -> Array:
        """Return the curve with the `linear` parameters at zero, then the column of each.

        The shape is (1 + len(linear), batch, len(x)).
        """

    @abstractmethod
    def compute_derivatives(self, x: Array, values: Array, indices: Indices) -> Array:
        """Return the derivatives, of shape (len(indices), batch, len(x))."""

    @abstractmethod
    def is_linear(self, indices: Indices, x: Array, samples: Array) -> bool:
        """Return whether the curve is jointly linear in `indices`. `samples` are valid values."""

    @abstractmethod
    def create_terms(self, values: Array) -> tuple[list[Term], float]:
        """Return the terms and the offset of a `Fit`, for one set of `values`."""

    @property
    def parameter_matrix(self) -> Array:
        """The matrix that maps values to the terms' parameters, and then the offset."""
        return np.eye(len(self.names) + 1, len(self.names))

    @property
    def locations(self) -> Indices:
        """The parameters that are known to be values of x."""
        return ()


@dataclass(frozen=True)
class FormulaCurve(Curve):
    """A curve with an expression in "x" and `names`, and so with exact derivatives."""

    expression: Expression
    names: tuple[str, ...]

    def evaluate(self, x: Array, values: Array) -> Array:
        return self.compute_columns(x, values, ())[0]

    def compute_columns(self, x: Array, values: Array, linear: Indices) -> Array:
        return _run_program(self._compile_program(linear, True), 1 + len(linear), x, values)

    def compute_derivatives(self, x: Array, values: Array, indices: Indices) -> Array:
        derivatives = _run_program(self._compile_program(indices, False), len(indices), x, values)
        derivatives[~np.isfinite(derivatives)] = 0  # as at the zero of a power's base
        return derivatives

    def is_linear(self, indices: Indices, x: Array, samples: Array) -> bool:
        return structure.compute_degree(self.expression, [self.names[i] for i in indices]) <= 1

    def create_terms(self, values: Array) -> tuple[list[Term], float]:
        parameters = {
            name: Quantity(name, "location" if index in self.locations else "")
            for index, name in enumerate(self.names)
        }
        bindings = dict(zip(self.names, values.tolist()))
        formula = unparse_expression(self.expression)
        return [FormulaTerm(TERM_NAME, formula, parameters, {}, bindings)], 0.0

    @functools.cached_property
    def locations(self) -> Indices:
        return self.get_indices(structure.find_locations(self.expression))

    @functools.cached_property
    def jump_candidates(self) -> Indices:
        return self.get_indices(structure.find_jump_parameters(self.expression))

    def get_indices(self, names: Sequence[str] | set[str]) -> Indices:
        return tuple(index for index, name in enumerate(self.names) if name in names)

    @functools.cached_property
    def _programs(self) -> dict[tuple[Indices, bool], CompiledExpressions]:
        return {}

    def _compile_program(self, indices: Indices, with_remainder: bool) -> CompiledExpressions:
        """Return the derivatives for `indices`, after the curve with those parameters at zero."""
        if (indices, with_remainder) not in self._programs:
            names = [self.names[index] for index in indices]
            outputs = [differentiate_expression(self.expression, name) for name in names]
            if with_remainder:
                remainder = substitute_variables(self.expression, dict.fromkeys(names, ZERO))
                outputs.insert(0, fold_constants(remainder))
            program = CompiledExpressions(outputs, ("x", *self.names))
            self._programs[indices, with_remainder] = program
        return self._programs[indices, with_remainder]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_programs": {}}  # some of their instructions cannot be pickled


def _run_program(program: CompiledExpressions, count: int, x: Array, values: Array) -> Array:
    """Return the `count` outputs of `program`, computed a chunk at a time."""
    outputs = np.empty((count, len(values), len(x)))
    batch_size = CHUNK_SIZE // len(x) + 1
    starts = range(0, len(values), batch_size), range(0, len(x), CHUNK_SIZE)
    for first, start in itertools.product(*starts):
        batch, rows = slice(first, first + batch_size), slice(start, start + CHUNK_SIZE)
        for output, result in zip(outputs, program(x[rows], *values[batch].T[..., None])):
            output[batch, rows] = result
    return outputs
