"""`CurveModel`: a user's curve with values, as the `Model` that `estimation` works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...arrays import Array
from ...expressions.terms import Term
from ...optimization.threads import single_threaded_blas
from ...results.fit import Fit
from ...results.measurements import Measurements
from ...validation import create_argument_error, validate_size
from .. import statistics
from ..estimation import Estimate, estimate_model
from ..model import Model
from ..options import NoiseOptions
from ..reweighting import Noise
from . import diagnostics
from .constraints import Constraints
from .curves import Curve, Indices
from .functions import create_function_curve
from .jumps import Jump, center_jumps, find_jumps
from .local import refine_locally
from .problem import MAX_Z, Problem, Rows
from .search import find_linear_parameters, find_minima
from .symmetry import choose_conventional
from .syntax import parse_model
from .untraced import FunctionCurve, FunctionFit

MAX_PARAMETER_COUNT = 100


@dataclass(frozen=True, eq=False)
class CurveModel(Model):
    """A curve at the rows of `data`.

    Attributes:
        problem: Under the current weights.
        values: Of every parameter. Before a search they are the initial ones, or NaN.
        limits: Those of `problem` before a joint fit fixes its shared parameters.
        finalists: The values at the other minima that the search found.
    """

    min_relative_std = 1e-14

    data: Measurements
    problem: Problem
    values: Array
    limits: Array
    finalists: Sequence[Array] = ()

    def find_minimum(self, noise: Noise, previous: Self | None) -> Self:
        """Return the global least-squares solution, or of equal ones the nearest to `values`."""
        problem = self.create_problem(noise.root_weights)
        known = [previous.values, *previous.finalists[:1]] if previous else []
        best, *finalists = find_minima(problem, self.values, known)
        best = center_jumps(problem, choose_conventional(problem, best, self.values))
        return replace(self, problem=problem, values=best, finalists=finalists)

    def validate_point_count(self) -> None:
        if (count := 1 + np.count_nonzero(np.diff(self.data.x))) < self.parameter_count:
            raise ValueError(
                f"Expected at least {self.parameter_count} distinct x, one for each free "
                f"parameter. Received: {count}"
            )

    def create_problem(self, root_weights: Array | None) -> Problem:
        return self.problem.with_weights(self.data.x, self.data.y, root_weights)

    def refit(self, root_weights: Array | None) -> Self:
        problem = self.create_problem(root_weights)
        return replace(self, problem=problem, values=refine_locally(problem, self.values)[0])

    @cached_property
    def predictions(self) -> Array:
        return self.problem.curve.evaluate(self.data.x, self.values[None])[0]

    @property
    def parameter_count(self) -> int:
        return len(self.problem.free)

    @cached_property
    def jumps(self) -> dict[int, Jump]:
        return find_jumps(self.problem, self.values)

    @property
    def differentiable(self) -> Indices:
        """The free parameters that have a row in the Jacobian."""
        return tuple(index for index in self.problem.free if index not in self.jumps)

    def compute_jacobian(self, rows: slice) -> Array:
        x, curve = self.data.x[rows], self.problem.curve
        return curve.compute_derivatives(x, self.values[None], self.differentiable)[:, 0]

    def to_terms(self) -> tuple[list[Term], float]:
        return self.problem.curve.create_terms(self.values)

    def convert_covariance_factor(self, factor: Array) -> Array:
        """Return `factor` with further columns for what the Jacobian does not show."""
        factor = np.hstack([factor, self.null_directions])
        full = np.zeros((len(self.values), factor.shape[1]))
        full[[*self.differentiable]] = factor
        converted = self.problem.curve.parameter_matrix @ np.hstack([full, self._jump_factor])
        for _, _, row in self._list_nondifferentiable_rows():  # these are in the extra errors
            converted[row] = 0
        return converted

    def list_extra_errors(self) -> list[dict[str, float]]:
        factor = self.problem.curve.parameter_matrix @ self._jump_factor
        errors: list[dict[str, float]] = [{} for _ in self.to_terms()[0]]
        for term_index, name, row in self._list_nondifferentiable_rows():
            errors[term_index][name] = float(np.linalg.norm(factor[row]))
        return errors

    def list_warnings(self, fit: Fit) -> list[str]:
        problem, values, indices = self.problem, self.values, self.differentiable
        null = [index for index, row in zip(indices, self.null_directions) if row.any()]
        errors = diagnostics.estimate_errors(problem, values, indices, self._jacobian_factor)
        errors = np.hypot(errors, np.linalg.norm(self._jump_factor, axis=1))
        errors[null] = 0
        return [
            *diagnostics.describe_unidentifiable(problem.curve.names[index] for index in null),
            *diagnostics.iter_origin_warnings(problem, values, bool(null)),
            *diagnostics.iter_limit_warnings(problem, values, problem.free),
            *diagnostics.iter_weak_warnings(problem, values, errors, problem.nonlinear),
            *diagnostics.list_minimum_warnings(problem, values, errors, np.array(self.finalists)),
        ]

    @cached_property
    def null_directions(self) -> Array:
        """Changes of the `differentiable` parameters, as columns, that leave the curve the same."""
        values, tolerance = self.values[[*self.differentiable]], self.problem.curve.rank_tolerance
        return diagnostics.find_null_directions(self._jacobian_factor, values, tolerance)

    @cached_property
    def _jacobian_factor(self) -> Array:
        return diagnostics.compute_jacobian_factor(self.problem, self.values, self.differentiable)

    @property
    def _jump_factor(self) -> Array:
        """A column for each jump: how all the values move with one standard error of it."""
        columns = []
        for index, jump in self.jumps.items():
            changes = np.array(jump) - self.values
            columns.append(changes[np.argmax(np.abs(changes[:, index]))] / MAX_Z)
        return np.reshape(columns, (len(columns), len(self.values))).T

    def _list_nondifferentiable_rows(self) -> list[tuple[int, str, int]]:
        """Return the term's index, the name and the row of each parameter without a derivative."""
        terms, _ = self.to_terms()
        names = [(i, name) for i, term in enumerate(terms) for name in term.parameter_names]
        return [
            (index, name, names.index((index, name)))
            for index, term in enumerate(terms)
            for name in term.list_nondifferentiable_parameters()
        ]


def create_model(data: Measurements, curve: Curve, constraints: Constraints) -> CurveModel:
    """Return the model before its search, with the `initial` values."""
    constraints.validate_names(curve.names)
    rows = Rows.from_weights(data.x, data.y, None)
    problem = Problem(curve, rows, constraints.get_limits(curve.names))
    values = np.array([constraints.initial.get(name, np.nan) for name in curve.names])
    return CurveModel(data, find_linear_parameters(problem, values), values, problem.limits)


def create_user_model(data: Measurements, model: Any, constraints: Constraints) -> CurveModel:
    """Return `create_model` for `model`, a formula or a function, as `fit` receives it."""
    if isinstance(model, str):
        curve: Curve = parse_model(model)
    elif callable(model):
        curve = create_function_curve(model, data, constraints)
    else:
        raise create_argument_error("model", "to be a formula or a function f(x, a, b)", model)
    validate_size("the number of parameters of `model`", len(curve.names), MAX_PARAMETER_COUNT)
    return create_model(data, curve, constraints)


def fit_user_model(
    data: Measurements, model: Any, constraints: Constraints, options: NoiseOptions
) -> Fit:
    with single_threaded_blas:
        initial = create_user_model(data, model, constraints)
        initial.validate_point_count()
        return build_fit(estimate_model(data, options, initial.find_minimum))


def build_fit(estimate: Estimate[Any]) -> Fit:
    fit = statistics.build_fit(estimate.model.data, estimate)
    is_untraced = isinstance(estimate.model.problem.curve, FunctionCurve)
    return FunctionFit.from_fit(fit) if is_untraced else fit
