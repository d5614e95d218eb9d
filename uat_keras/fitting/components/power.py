"""Bernstein's power term, w·(x − b)^α."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ...arrays import Array
from ...expressions.terms import Power
from ...optimization.variable_projection import Bound
from ..options import FitOptions
from ..problem import Problem
from ..residuals import Proposal, ResidualAnalysis
from ..series import Series
from .base import Component, LengthFormatter, TermsAndConstant

OFFSET_GUESSES = np.geomspace(1e-5, 10, 11).tolist()
# Densest near 0. None is an integer, at which the column is in the span of the polynomial.
EXPONENT_GUESSES = np.sinh(np.linspace(-2.5, 2.9, 24)).tolist()
MAX_EXPONENT = 20.0
MIN_EXPONENT_AT_ZERO = 0.02  # with the shift at the first x, a lower exponent is a spike there
LOG_OFFSET_BOUND = Bound(-30.0, 6.0, 1.0)
EXPONENT_STEP_SCALE = 0.5
# In the user's units the weight must stay below 10^MAX_DECADES, with a margin on the range of x.
MAX_DECADES, MARGIN_DECADES = 200, 3
SIMILAR_OFFSET_RATIO = 30.0  # guesses whose offsets differ by less converge to the same term
TINY = 1e-300  # replaces a base of zero under a logarithm
# In parameters. With a fixed shift it costs slightly more than the parabola that it may equal.
FREE_SHIFT_PENALTY, FIXED_SHIFT_PENALTY = 2.6, 2.2
EXPONENT_SCALE = 7.0  # of its normal prior: a high power only approximates an exponential


@dataclass(frozen=True, eq=False)
class PowerLaw(Component):
    """(t + `offset`)^`exponent`, scaled to a maximum of 1.

    Attributes:
        shift: The x at which the base is zero, if that is fixed. Otherwise `offset` is optimized.
    """

    FAMILY = "decays"
    OPTIONS = {"powers": "number of terms w*(x - b)^a"}
    MAX_SELECTED, MAX_REQUESTED = 2, 5

    IS_LOCALIZED = PENALIZES_SLOPE = True
    TOLERANCE = 1e-15  # the exponent and the offset are strongly correlated

    exponent: float
    offset: float
    max_exponent: float = MAX_EXPONENT
    shift: float | None = None

    @classmethod
    def count_min_parameters(cls, options: FitOptions) -> int:
        return 3 if options.shift is None else 2

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Yield one with a free shift, one shifted to the first x, and one to 0 if that is near."""
        series, options = analysis.series, analysis.options
        is_zero_near = 0 < series.x_origin < series.x_span and not options.is_trend_fixed
        shifts = [None, series.x_origin, 0.0] if is_zero_near else [None, series.x_origin]
        for shift in shifts if options.shift is None else [options.shift]:
            build = partial(cls._build_dictionary, series=series, shift=shift)
            guesses, dictionary = analysis.problem.get_dictionary((cls, shift), build)
            power = guesses[analysis.estimate_dictionary_reductions(dictionary).argmax()]
            reduction = analysis.estimate_linearized_reduction(power)
            yield Proposal((*analysis.components, power), reduction)

    @classmethod
    def _build_dictionary(
        cls, t: Array, series: Series, shift: float | None
    ) -> tuple[list[Self], Array]:
        offsets = OFFSET_GUESSES if shift is None else [(series.x_origin - shift) / series.x_span]
        decades = abs(math.log10(series.x_span)) + abs(math.log10(series.y_scale)) / 10
        decades += MARGIN_DECADES + math.log10(1 + min(offsets))
        max_exponent = min(MAX_EXPONENT, MAX_DECADES / decades)
        guesses = [
            cls(exponent, offset, max_exponent, shift)
            for offset in offsets
            for exponent in EXPONENT_GUESSES
            if offset or exponent > 0
        ]
        fields = np.array([(each.exponent, each.offset, each._peak_base) for each in guesses])
        exponent, offset, peak_base = fields.T[..., None]
        return guesses, np.maximum((t + offset) / peak_base, TINY) ** exponent

    @property
    def theta(self) -> tuple[float, ...]:
        return (self.exponent, math.log(self.offset)) if self.shift is None else (self.exponent,)

    def with_theta(self, theta: Sequence[float]) -> Self:
        offset = math.exp(theta[1]) if self.shift is None else self.offset
        return type(self)(theta[0], offset, self.max_exponent, self.shift)

    def get_bounds(self) -> list[Bound]:
        lower = -self.max_exponent if self.offset else MIN_EXPONENT_AT_ZERO
        exponent_bound = Bound(lower, self.max_exponent, EXPONENT_STEP_SCALE)
        return [exponent_bound, LOG_OFFSET_BOUND] if self.shift is None else [exponent_bound]

    @property
    def _is_at_bound(self) -> bool:
        lower, upper, _ = self.get_bounds()[0]
        return not lower < self.exponent < upper

    @property
    def _peak_base(self) -> float:
        """The base at the end of [0, 1] where the power is largest."""
        return self.offset + (self.exponent >= 0)

    def fill_columns(self, t: Array, columns: Array, derivatives: Array) -> None:
        base = t + self.offset
        logs = np.log(np.maximum(base / self._peak_base, TINY))
        np.exp(self.exponent * logs, out=columns[0])
        if not self.offset:
            columns[0] *= base > 0
        if len(derivatives):
            np.multiply(columns[0], logs, out=derivatives[0])
        if len(derivatives) > 1:
            rate = self.exponent * self.offset * (1 / base - 1 / self._peak_base)
            np.multiply(columns[0], rate, out=derivatives[1])

    def compute_penalty(self, problem: Problem, components: Sequence[Component]) -> float:
        penalty = FREE_SHIFT_PENALTY if self.shift is None else FIXED_SHIFT_PENALTY
        return problem.parameter_penalty * (penalty + (self.exponent / EXPONENT_SCALE) ** 2)

    def propose_extensions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Free a shift that the search, not the user, has fixed."""
        if self.shift is not None and analysis.options.shift is None:
            free = replace(self, offset=max(self.offset, OFFSET_GUESSES[1]), shift=None)
            derivative = free.compute_columns(analysis.problem.bins.t, with_derivatives=True)[-1:]
            dictionary = analysis.problem.transform_binned(derivative)
            (reduction,) = analysis.estimate_dictionary_reductions(dictionary).tolist()
            yield Proposal(analysis.replace_component(self, free), reduction)

    def is_similar(self, other: Component) -> bool:
        if not isinstance(other, PowerLaw) or other.shift != self.shift:
            return False
        is_near = other.offset < SIMILAR_OFFSET_RATIO * (self.offset + OFFSET_GUESSES[0])
        return is_near and other.exponent * self.exponent > 0

    def to_terms(self, coefficients: list[float], series: Series) -> TermsAndConstant:
        shift = series.x_origin - self.offset * series.x_span if self.shift is None else self.shift
        weight = coefficients[0] / (self._peak_base * series.x_span) ** self.exponent
        return [Power(weight, shift, self.exponent)], 0.0

    def get_sort_key(self, coefficients: Sequence[float]) -> tuple[int, float]:
        return 2, self.exponent

    def iter_warnings(
        self, analysis: ResidualAnalysis, format_length: LengthFormatter
    ) -> Iterator[str]:
        if self._is_at_bound:
            yield "An exponent is at its limit: that part of the trend is no true power."
