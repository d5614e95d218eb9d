"""`ComponentModel`: the selected components, solved on every row and in the user's units."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..arrays import Array
from ..expressions.terms import Drift, Term
from ..optimization.correlation import INDEPENDENT
from ..optimization.regression import Regression
from ..optimization.robust import MAX_ASSUMPTION_Z
from ..optimization.variable_projection import Solution, optimize_bases
from ..results.fit import Fit
from ..results.fit_summary import format_length
from ..results.measurements import Measurements
from .components import COMPONENT_TYPES
from .model import Model
from .plausibility import SMALL_SHAPE_FRACTION
from .problem import Problem
from .residuals import ResidualAnalysis
from .search import Search
from .series import Series

STRONG_EVIDENCE = 10.0  # the difference of scores that rules a model out (Kass and Raftery, 1995)
MAX_AMBIGUOUS_POINT_COUNT = 10_000  # a longer series seldom leaves a doubt, and is slow to search
FINITE_DIFFERENCE_STEP = 1e-6  # in the solution's parameters, which are all of order 1
MIN_REPORTED_LIMIT = 4  # many good fits reach a lower limit on their number of terms
MAX_COEFFICIENT = 1e4  # in z; larger ones cancel each other


@dataclass(frozen=True, eq=False)
class ComponentModel(Model):
    """A sum of components.

    Attributes:
        searched: The analysis with which the search ended, perhaps on a sample of the rows.
        solution: The current estimate. With a drift, it stays on the points that were searched.
        drift_term: The drift, and its first y.
    """

    data: Measurements
    searched: ResidualAnalysis
    solution: Solution[Series, Any]
    is_approximate: bool = False
    drift_term: tuple[Drift, float] | None = None
    drift_alternatives: list[Regression] | None = None

    @property
    def drift(self) -> Regression | None:  # type: ignore[override]
        return linearize_solution(self.solution) if self.drift_term else None

    @cached_property
    def predictions(self) -> Array:
        series, x = self.solution.data, self.data.x
        y = series.y_origin + series.y_scale * self.solution.evaluate_curve(series.scale_x(x))
        return y + self.drift_term[0](x) + self.drift_term[1] if self.drift_term else y

    @property
    def parameter_count(self) -> int:
        return len(self.solution.parameters)

    def refit(self, root_weights: Array | None) -> Self:
        if self.drift_term:
            return self
        series, y = self.solution.data, self.data.y
        if root_weights is not None:
            y = np.where(root_weights > 0, y, series.y_origin)
            root_weights = root_weights / np.sqrt(np.mean(root_weights**2))
        t, z = series.scale_x(self.data.x), (y - series.y_origin) / series.y_scale
        rows = replace(series, t=t, z=z, root_weights=root_weights, correlation=INDEPENDENT)
        return replace(self, solution=optimize_bases(rows, self.solution.bases)[0])

    def compute_jacobian(self, rows: slice) -> Array:
        series = self.solution.data
        return series.y_scale * self.solution.compute_jacobian(series.scale_x(self.data.x[rows]))

    def to_terms(self) -> tuple[list[Term], float]:
        terms, offset = self._convert_parameters(self.solution.parameters)
        if self.drift_term:
            return [*terms, self.drift_term[0]], offset + self.drift_term[1]
        return terms, offset

    def convert_covariance_factor(self, factor: Array) -> Array:
        """Return `factor` for the terms' parameters and the offset, by central differences."""
        parameters = self.solution.parameters
        names = [term.parameter_names for term in self._convert_parameters(parameters)[0]]

        def compute_estimates(parameters: Array) -> Array:
            terms, offset = self._convert_parameters(parameters)
            return np.array([*(t.values[n] for t, own in zip(terms, names) for n in own), offset])

        is_phase = np.array([*(name == "phase" for own in names for name in own), False])
        converted = np.full((len(is_phase), factor.shape[1]), np.nan)
        for column, direction in zip(converted.T, factor.T if np.isfinite(factor).all() else ()):
            step = FINITE_DIFFERENCE_STEP / (np.abs(direction).max() or 1)
            after, before = (compute_estimates(parameters + s * direction) for s in (step, -step))
            difference = after - before
            difference[is_phase] = np.arcsin(np.sin(difference[is_phase]))  # a phase may wrap
            column[:] = difference / (2 * step)
        return converted

    def list_extra_errors(self) -> list[dict[str, float]]:
        errors = []
        for component in (self.solution.bases[index] for index in self.term_order):
            terms, _ = component.to_terms([1.0] * component.column_count, self.solution.data)
            errors += [component.estimate_extra_errors(self._final_analysis)] * len(terms)
        return errors + [{}] * bool(self.drift_term)

    def list_warnings(self, fit: Fit) -> list[str]:
        analysis, warnings = self._final_analysis, []
        solution, t = analysis.solution, analysis.series.scale_x(fit.inliers.x)
        if count := np.sum((t < 0) | (t > 1)):
            warnings.append(
                f"{count} of the x lie far from the rest, with high leverage; check them."
            )
        if self.is_approximate and fit.correlation * np.sqrt(fit.points) > MAX_ASSUMPTION_Z:
            warnings.append(
                "The terms match the curve only approximately, so small features may be missing."
            )
        for component in analysis.components:
            option = component.get_main_option()
            can_limit = component.MAX_SELECTED >= MIN_REPORTED_LIMIT
            if (
                can_limit
                and component.is_at_limit(analysis)
                and option not in analysis.options.counts
            ):
                warnings.append(
                    f"The search stopped at its limit of terms; set `{option}` to get more."
                )
        factor = solution.covariance_factor[: len(solution.coefficients)]
        errors = np.linalg.norm(factor, axis=1) * np.sqrt(analysis.variance)
        if (np.abs(solution.coefficients) + errors).max(initial=0) > MAX_COEFFICIENT:
            warnings.append(
                "Large terms cancel each other, so they are not individually identifiable."
            )
        for component in analysis.components:
            warnings += component.iter_warnings(analysis, partial(format_length, fit))
        if name := self._name_corrective_term():
            warnings.append(f"The {name} is small, and may only correct the shape of another term.")
        if names := self._name_alternative_terms():
            warnings.append(f"Another model fits about as well: {' + '.join(names)}.")
        return warnings

    def _name_corrective_term(self) -> str | None:
        """Return the name of the lowest selected shape, if it is small and of a type of its own."""
        analysis = self._final_analysis
        curved = [component for component in analysis.components if component.is_curved]
        families = [component.FAMILY for component in curved]
        shapes = [c for c in analysis.curved_trends if families.count(c.FAMILY) < len(families)]
        if (
            not shapes
            or analysis.options.is_trend_fixed
            or analysis.is_exact
            or self.is_approximate
        ):
            return None
        lowest = min(shapes, key=lambda shape: np.ptp(analysis.evaluate_binned(shape)))
        if np.ptp(analysis.evaluate_binned(lowest)) > SMALL_SHAPE_FRACTION * np.ptp(
            analysis.series.z
        ):
            return None
        return lowest.to_terms([1.0] * lowest.column_count, analysis.series)[0][0].NAME

    def _name_alternative_terms(self) -> list[str]:
        """Return the terms of a model that the data cannot tell from a simple selected one."""
        analysis = self.searched
        is_open = not (analysis.options.is_trend_fixed or analysis.is_exact or self.is_approximate)
        if not (is_open and 0 < len(analysis.curved_trends) <= 2) or analysis.is_autocorrelated:
            return []
        if len(analysis.series.t) > MAX_AMBIGUOUS_POINT_COUNT:
            return []
        search = Search(analysis.problem, COMPONENT_TYPES)
        model = search.evaluator.optimize_components(analysis.series, analysis.components)
        count = analysis.series.point_count  # the margin is scaled as the penalties are
        margin = STRONG_EVIDENCE * count / max(count - model.parameter_count - 2, 1)
        if not (other := search.find_alternative(model, margin)):
            return []
        terms, _ = replace(self, solution=other.analysis.solution).to_terms()
        return [term.NAME for term in terms]

    @cached_property
    def term_order(self) -> list[int]:
        """The indices of the components, in the order of the fit's terms."""
        solution = self.solution
        keys = [each.get_sort_key(solution.get_coefficients(each)) for each in solution.bases]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def _convert_parameters(self, parameters: Array) -> tuple[list[Term], float]:
        """Return the terms and the offset, in the user's units, for these solution `parameters`."""
        series, layout = self.solution.data, self.solution.layout
        coefficients, theta = np.split(parameters, [layout.column_count])
        components = layout.replace_theta(self.solution.bases, theta.tolist())
        terms, offset = list[Term](), series.y_origin
        for index in self.term_order:
            own = series.y_scale * coefficients[layout.blocks[index].columns]
            own_terms, constant = components[index].to_terms(own.tolist(), series)
            terms, offset = terms + own_terms, offset + constant
        return terms, offset

    @cached_property
    def _final_analysis(self) -> ResidualAnalysis:
        """The analysis of the final components on the points that were searched."""
        problem: Problem = self.searched.problem
        return ResidualAnalysis(problem, Solution(self.searched.series, self.solution.bases))


def linearize_solution(solution: Solution[Series, Any]) -> Regression:
    """Return the regression of `solution`, whose noise has the scale of the user's weights."""
    series = solution.data
    weights = series.apply_weights(np.ones(len(series.t))) / series.unit_std

    def compute_jacobian(rows: slice) -> Array:
        return solution.compute_jacobian(series.t[rows]) * weights[rows]

    return Regression(solution.residual / series.unit_std, compute_jacobian, series.correlation)
