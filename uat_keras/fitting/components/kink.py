"""A change of slope: one ReLU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from ...arrays import Array, Interval
from ...expressions.terms import ReLU
from ...optimization.segmentation import iter_segmentations
from ...optimization.variable_projection import Bound
from ..options import FitOptions
from ..problem import BIN_COUNT, Problem
from ..residuals import Components, Proposal, ResidualAnalysis
from ..series import Series
from .base import Component, TermsAndConstant
from .locations import get_location_bounds
from .polynomial import PolynomialTrend

PENALTY, LATER_PENALTY = 1.7, 1.35  # in parameters: a line with one kink often has more
STEP_SCALE = 0.05  # of a knot, in t
MAX_ADDED_KINKS = 3  # in one move, since a ramp or a ridge needs two or three
CANDIDATE_COUNT, REQUESTED_CANDIDATE_COUNT = 48, 192  # knot locations for dynamic programming


@dataclass(frozen=True, eq=False)
class Kink(Component):
    """relu(t − `knot`), with `knot` within `bounds`."""

    FAMILY = "kinks"
    OPTIONS = {"kinks": "number of kinks in a line"}
    MAX_SELECTED, MAX_REQUESTED = 12, 50
    IS_LOCALIZED = NEEDS_LINE = True
    TOLERANCE = 1e-8  # the RSS is not smooth where the knot passes a point

    knot: float
    bounds: Interval = (0.0, 1.0)

    @classmethod
    def count_min_parameters(cls, options: FitOptions) -> int:
        return 2

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        problem, is_fixed = analysis.problem, analysis.options.is_trend_fixed
        bounds = (0.0, 1.0) if is_fixed else get_location_bounds(analysis.series.t)

        def build_dictionary(t: Array) -> tuple[Array, Array]:
            knots = t[1:-1] if len(t) == BIN_COUNT else np.append(t[1:-1], (t[1:-2] + t[2:-1]) / 2)
            knots = knots.clip(*bounds) if len(knots) else np.array([0.5])
            return knots, np.maximum(t - knots[:, None], 0)

        knots, dictionary = problem.get_dictionary(cls, build_dictionary)
        trend = PolynomialTrend.find_in(analysis)
        line = trend if trend.degree or is_fixed else replace(trend, degree=1)
        slope_column = [] if line is trend else [problem.bins.t]
        reductions = analysis.estimate_dictionary_reductions(dictionary, slope_column)
        components = analysis.replace_component(trend, line)
        kink = cls(float(knots[reductions.argmax()]), bounds)
        yield Proposal((*components, kink), float(reductions.max()))
        is_significant = reductions.max() > PENALTY * problem.parameter_penalty * analysis.variance
        if line.degree == 1 and not analysis.is_autocorrelated and (is_significant or is_fixed):
            yield from cls._propose_segmentations(analysis, components, bounds)

    @classmethod
    def _propose_segmentations(
        cls, analysis: ResidualAnalysis, components: Components, bounds: Interval
    ) -> Iterator[Proposal]:
        """Yield polylines with a few more kinks than now, in which every knot is chosen anew."""
        _, t, root_weights = analysis.problem.bins
        polyline = [c for c in analysis.components if isinstance(c, Kink | PolynomialTrend)]
        y = analysis.binned_residual + analysis.evaluate_binned(*polyline)
        current_rss = float(np.sum((root_weights * analysis.binned_residual) ** 2))
        requested = analysis.options.counts.get("kinks")
        min_count = requested or len(polyline)  # the polynomial stands for the one added kink
        max_count = requested or min(min_count + MAX_ADDED_KINKS - 1, cls.MAX_SELECTED)
        candidate_count = REQUESTED_CANDIDATE_COUNT if requested else CANDIDATE_COUNT
        candidates = t[np.unique(np.linspace(0, len(t) - 1, candidate_count).astype(int))]
        others = [component for component in components if not isinstance(component, Kink)]
        segmentations = iter_segmentations(t, y, root_weights**2, candidates)
        for rss, knots in islice(segmentations, min_count, max_count + 1):
            kinks = [cls(knot, bounds) for knot in knots.clip(*bounds).tolist()]
            yield Proposal((*others, *kinks), current_rss - rss)

    @property
    def theta(self) -> tuple[float, ...]:
        return (self.knot,)

    def with_theta(self, theta: Sequence[float]) -> Self:
        return type(self)(theta[0], self.bounds)

    def get_bounds(self) -> list[Bound]:
        return [Bound(*self.bounds, STEP_SCALE)]

    def fill_columns(self, t: Array, columns: Array, derivatives: Array) -> None:
        np.maximum(t - self.knot, 0.0, out=columns[0])
        if len(derivatives):
            np.negative(np.sign(columns[0]), out=derivatives[0])

    def compute_penalty(self, problem: Problem, components: Sequence[Component]) -> float:
        is_first = self is next(each for each in components if isinstance(each, Kink))
        return (PENALTY if is_first else LATER_PENALTY) * problem.parameter_penalty

    def is_similar(self, other: Component) -> bool:
        return isinstance(other, Kink) and abs(other.knot - self.knot) < 0.5 / BIN_COUNT

    def to_terms(self, coefficients: list[float], series: Series) -> TermsAndConstant:
        knot = series.x_origin + self.knot * series.x_span
        return [ReLU(coefficients[0] / series.x_span, knot)], 0.0

    def get_sort_key(self, coefficients: Sequence[float]) -> tuple[int, float]:
        return 2, self.knot
