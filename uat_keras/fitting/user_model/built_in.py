"""`fixed` and `bounds` on the built-in terms: the selected terms are refitted as one formula."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...arrays import Array
from ...expressions.algebra import fold_constants
from ...expressions.nodes import Constant, Expression, Variable, create_sum, substitute_variables
from ...expressions.parsing import parse_expression
from ...expressions.terms import Drift, Sinusoid, Term
from ...results.fit import Fit
from ...results.parameters import name_parameters
from ...results.statistics import FitStatistics
from ..estimation import estimate_model
from ..options import NoiseOptions
from ..reweighting import Noise
from . import diagnostics
from .constraints import UNBOUNDED, Constraints, validate_parameter_names
from .curves import FormulaCurve
from .model import CurveModel, build_fit, create_model
from .problem import MAX_Z, RSS_RESOLUTION

OFFSET = "offset"
# The domains that the formulas do not impose themselves. `bounds` replaces them.
DOMAINS = {"fraction": (0.0, 1.0)} | dict.fromkeys(("width", "period", "halfway"), (0.0, np.inf))


@dataclass(frozen=True, eq=False)
class TermSumCurve(FormulaCurve):
    """The sum of `terms` and an offset.

    Attributes:
        matrix: As `parameter_matrix`. A harmonic's period is a multiple of another term's.
    """

    terms: tuple[Term, ...]
    matrix: Array

    @property
    def parameter_matrix(self) -> Array:
        return self.matrix

    def create_terms(self, values: Array) -> tuple[list[Term], float]:
        estimates = iter((self.matrix @ values).tolist())
        terms = [
            term.with_values(dict(zip(term.parameter_names, estimates))) for term in self.terms
        ]
        return terms, next(estimates)


class TermSumModel(CurveModel):
    def find_minimum(self, noise: Noise, previous: TermSumModel | None) -> TermSumModel:
        """Stay in the minimum that selected the terms, unless the constraints make it much worse.

        Otherwise a global search would reuse weak terms for whatever else is in the residual.
        """
        local = (previous or self).refit(noise.root_weights)
        problem = local.problem
        before, after = (
            replace(problem, linear=()).solve_linear(np.array([self.values, local.values])).rss
        )
        threshold = MAX_Z**2 * len(self.values) * problem.estimate_variance(before)
        return local if after <= before + threshold else super().find_minimum(noise, None)


def constrain_terms(selected: Fit, constraints: Constraints, options: NoiseOptions) -> Fit:
    """Return the fit of the terms of `selected` under `constraints`."""
    model = create_term_model(selected, constraints)
    if not selected.has_drift:
        return build_fit(estimate_model(selected.data, options, model.find_minimum))
    drift, data = selected.terms[-1], selected.data
    root_weights = np.ones(selected.points) / selected.noise_model.compute_unit_std(
        data.y, data.sigma
    )
    root_weights[selected.outlier_rows] = 0
    model = replace(model, data=replace(data, y=data.y - drift(data.x))).refit(root_weights)
    terms, offset = model.to_terms()
    compute_statistics = partial(_condition_statistics, selected.statistics, model)
    return replace(
        selected, terms=(*terms, drift), offset=offset, compute_statistics=compute_statistics
    )


def _condition_statistics(statistics: FitStatistics, model: CurveModel, _: Fit) -> FitStatistics:
    """Return the statistics of a fit with a drift, given the parameters that `model` fixes."""
    problem, factor = model.problem, statistics.covariance_factor
    is_fixed = ~problem.curve.parameter_matrix[:, problem.free].any(axis=1)
    norms = np.linalg.norm(factor, axis=1, keepdims=True)
    directions = (factor / np.where(norms, norms, 1))[is_fixed]
    conditioned = factor - factor @ np.linalg.pinv(directions, RSS_RESOLUTION) @ directions
    warnings = diagnostics.iter_limit_warnings(problem, model.values, problem.free)
    return replace(
        statistics,
        covariance_factor=conditioned * ~is_fixed[:, None],
        degrees_of_freedom=statistics.degrees_of_freedom
        + int(np.linalg.matrix_rank(directions, RSS_RESOLUTION)),
        warnings=(*statistics.warnings, *warnings),
    )


def create_term_model(selected: Fit, constraints: Constraints) -> TermSumModel:
    """Return the model of the terms of `selected`, without a drift, at their current values."""
    terms = tuple(term for term in selected.terms if not isinstance(term, Drift))
    names = [*name_parameters(terms), OFFSET]
    owners = [(term, name) for term in terms for name in term.parameter_names]
    values = np.array([*(term.values[name] for term, name in owners), selected.offset])
    sources = [*(_find_source(owners, i) for i in range(len(owners))), len(owners)]
    independent = sorted({*sources})
    matrix, leaves = np.zeros((len(names), len(independent))), list[Expression]()
    for index, source in enumerate(sources):
        ratio = 1.0 if source == index else float(values[index] / values[source])
        matrix[index, independent.index(source)] = ratio
        leaves.append(ratio * Variable(names[source]))
    expression = _sum_formulas(terms, leaves)
    curve = TermSumCurve(expression, tuple(names[i] for i in independent), terms, matrix)

    initial = {names[index]: float(values[index]) for index in independent}
    held = {
        k: v for k, v in initial.items() if not getattr(selected.parameters.get(k), "stderr", 0)
    }
    given = Constraints(
        *(expand_names(k, getattr(constraints, k), curve.names) for k in ("fixed", "bounds"))
    )
    domains = {name: DOMAINS.get(_strip_number(name), UNBOUNDED) for name in curve.names}
    combined = Constraints(held | {**given.fixed}, domains | {**given.bounds}, initial)
    return TermSumModel(**vars(create_model(selected.data, curve, combined)))


def expand_names[T](option: str, given: Mapping[str, T], names: tuple[str, ...]) -> dict[str, T]:
    """Return `given` by full name. "width" stands for each "width_k" that is not given."""
    try:
        validate_parameter_names(option, given, dict.fromkeys([*names, *map(_strip_number, names)]))
    except ValueError as error:
        hint = "An option such as `exponentials=1` selects the terms; a harmonic's period is tied"
        raise ValueError(f"{error}. {hint}") from None
    keys = {name: name if name in given else _strip_number(name) for name in names}
    return {name: given[key] for name, key in keys.items() if key in given}


def _strip_number(name: str) -> str:
    stem, _, number = name.rpartition("_")
    return stem if number.isdigit() else name


def _find_source(owners: list[tuple[Term, str]], index: int) -> int:
    """Return the index of the parameter to which a harmonic's is tied, or else `index`."""
    term, name = owners[index]
    if not (
        isinstance(term, Sinusoid) and term.harmonic > 1 and name in ("period", "decay", "chirp")
    ):
        return index
    return next(
        source
        for source, (other, other_name) in enumerate(owners)
        if isinstance(other, Sinusoid)
        and other_name == name
        and np.isclose(other.period * other.harmonic / term.period, term.harmonic)
    )


def _sum_formulas(terms: tuple[Term, ...], leaves: list[Expression]) -> Expression:
    """Return the sum of the terms' formulas, with `leaves` for the parameters and the offset."""
    remaining, summands = iter(leaves), []
    for term in terms:
        replacements: dict[str, Expression] = {
            k: Constant(float(v)) for k, v in term.values.items()
        }
        replacements |= zip(term.parameter_names, remaining)
        summands.append(substitute_variables(parse_expression(term.FORMULA), replacements))
    return fold_constants(create_sum(*summands, next(remaining)))
