"""The polynomial trend, which includes the constant. Every model has exactly one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ... import formulas
from ...arrays import Array
from ...expressions.rounding import choose_origin, choose_round_center
from ...expressions.terms import Polynomial
from ..options import FitOptions
from ..problem import Problem
from ..residuals import Components, Proposal, ResidualAnalysis
from ..series import Series
from .base import Component, TermsAndConstant

MAX_COMMON_DEGREE = 4  # a higher degree usually approximates another shape
MAX_ADDED_DEGREES = 4  # in one move, since an even function gains nothing from an odd degree
MIN_LINE_CORRELATION = 0.99  # with t, from which a shape may be only a line
MAX_DECIMAL_EXPONENT = 24  # of the highest power of x, beyond which x is scaled for display
MAX_INTERCEPT_DISTANCE = 10.0  # in ranges of x: a line or parabola this near 0 is written about it
MAX_CANCELLATION = 1e4  # the size of the single powers of x relative to their sum


@dataclass(frozen=True, eq=False)
class PolynomialTrend(Component):
    """A polynomial in the Chebyshev basis.

    Attributes:
        root: For a model without a constant, the t of x = 0, at which every column vanishes.
    """

    FAMILY, BASELINE_OF = "polynomials", ("waves",)
    OPTIONS = {"degree": "degree of a polynomial trend"}
    MAX_SELECTED, MAX_REQUESTED = 10, 20

    degree: int
    root: float | None = None

    @classmethod
    def create_initial(cls, problem: Problem) -> list[Self]:
        series, options = problem.series, problem.options
        root = None if options.constant else series.t_at_zero
        return [cls(options.counts.get("degree", 0), root)]

    @classmethod
    def find_in(cls, analysis: ResidualAnalysis) -> Self:
        return next(component for component in analysis.components if isinstance(component, cls))

    @classmethod
    def count_min_parameters(cls, options: FitOptions) -> int:
        return 1

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Yield higher degrees from 2 up. The step to a line is an extension."""
        current = cls.find_in(analysis)
        highest = replace(current, degree=min(current.degree + MAX_ADDED_DEGREES, cls.MAX_SELECTED))
        columns = highest.compute_columns(analysis.problem.bins.t)[current.column_count :]
        reductions = analysis.estimate_cumulative_reductions(columns)
        for degree, reduction in enumerate(reductions, current.degree + 1):
            if degree > 1:
                higher = replace(current, degree=degree)
                yield Proposal(analysis.replace_component(current, higher), reduction)

    def propose_extensions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Extend a constant to a line: beside the shapes, or instead of one that is straight."""
        if self.degree or analysis.options.is_trend_fixed:
            return
        line, t = replace(self, degree=1), analysis.problem.bins.t
        components = analysis.replace_component(self, line)
        (reduction,) = analysis.estimate_cumulative_reductions(line.compute_columns(t)[-1:])
        yield Proposal(components, reduction)
        for shape in analysis.curved_trends:
            curve = analysis.evaluate_binned(shape)
            if np.ptp(curve) and abs(np.corrcoef(t, curve)[0, 1]) > MIN_LINE_CORRELATION:
                yield Proposal(tuple(each for each in components if each is not shape), 0.0)

    @property
    def column_count(self) -> int:
        return self.degree + (self.root is None)

    @property
    def term_count(self) -> int:
        return self.degree

    @property
    def is_curved(self) -> bool:
        return self.degree > 1

    def fill_columns(self, t: Array, columns: Array, derivatives: Array) -> None:
        columns[:1] = 1.0
        if len(columns) > 1:
            for degree, values in enumerate(
                formulas.compute_chebyshev_basis(2 * t - 1, len(columns) - 1), 1
            ):
                columns[degree] = values
        if self.root is not None:
            columns *= (t - self.root) / (1 + abs(self.root))

    def compute_penalty(self, problem: Problem, components: Sequence[Component]) -> float:
        is_slope_penalized = self.degree > 0 and any(each.PENALIZES_SLOPE for each in components)
        return problem.parameter_penalty * (self.degree + is_slope_penalized)

    def propose_reductions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        stop = analysis.solution.get_column_slice(self).stop
        for count in range(1, self.degree - self._get_min_degree(analysis) + 1):
            components = analysis.replace_component(self, replace(self, degree=self.degree - count))
            increase = analysis.solution.estimate_rss_increase(slice(stop - count, stop))
            yield Proposal(components, -increase)

    def list_swap_reductions(self, analysis: ResidualAnalysis) -> list[Components]:
        degrees = range(self._get_min_degree(analysis), min(self.degree, MAX_COMMON_DEGREE + 1))
        return [(replace(self, degree=degree),) for degree in degrees]

    def _get_min_degree(self, analysis: ResidualAnalysis) -> int:
        if analysis.options.is_trend_fixed:
            return self.degree
        others = [shape for shape in analysis.curved_trends if shape is not self]
        is_polyline = bool(others) and all(shape.NEEDS_LINE for shape in others)
        return int(is_polyline and not analysis.is_exact)

    def get_minimal_form(self, analysis: ResidualAnalysis) -> Components:
        return (replace(self, degree=0),)

    def is_similar(self, other: Component) -> bool:
        return isinstance(other, PolynomialTrend) and other.degree == self.degree

    def get_sort_key(self, coefficients: Sequence[float]) -> tuple[int, float]:
        return 1, 0.0

    def to_terms(self, coefficients: list[float], series: Series) -> TermsAndConstant:
        if not self.degree:
            return [], sum(coefficients)
        low, high = series.x_origin, series.x_origin + series.x_span
        origin = self._choose_display_origin(low, high)
        exponent = math.log10(max(high - origin, origin - low))
        scale = (
            1.0 if abs(exponent) * self.degree < MAX_DECIMAL_EXPONENT else 10.0 ** round(exponent)
        )
        curve = np.polynomial.Chebyshev(coefficients, (np.array([low, high]) - origin) / scale)
        monomial: Array = curve.convert(kind=np.polynomial.Polynomial).coef
        monomial = np.pad(monomial, (0, self.degree + 1 - len(monomial)))
        if self.root is not None:  # apply the factor x/unit that `fill_columns` gives each column
            unit = series.x_span * (1 + abs(self.root))
            monomial = np.convolve(monomial, [origin, scale])[:-1] / unit
        return [Polynomial(tuple(monomial[1:].tolist()), origin + 0.0, scale)], float(monomial[0])

    def _choose_display_origin(self, low: float, high: float) -> float:
        """Return the x about which the powers are taken: zero, unless they would then cancel."""
        if self.root is not None and (1 + abs(self.root)) ** (self.degree - 1) < MAX_CANCELLATION:
            return 0.0  # which shows that there is no constant
        if self.degree <= 2 and max(-low, high) < MAX_INTERCEPT_DISTANCE * (high - low):
            return 0.0  # so that the offset of a calibration is its intercept
        choose = choose_origin if self.degree <= MAX_COMMON_DEGREE else choose_round_center
        return choose(low, high)
