"""`Wave`: the moves that add, extend, reduce and swap a periodic component."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from ....arrays import Array, Interval
from ... import seasons
from ...options import FitOptions
from ...problem import Problem
from ...residuals import Components, Proposal, ResidualAnalysis
from ..base import REMOVED, TREND_BIN_COUNT, Component, LengthFormatter
from . import harmonics, penalties
from .basis import MAX_LINEAR_GROWTH, WaveBasis
from .demodulation import (
    COARSE_BLOCK_COUNT,
    MAX_STATIONARY_RATIO,
    RESOLUTION_CYCLES,
    estimate_modulation_reduction,
)
from .diagnostics import iter_wave_warnings
from .guesses import MAX_GRID_CYCLES, list_wave_guesses
from .harmonics import Guess

# Of the RSS, that a modulation must explain when the user has fixed the number of sinusoids.
MIN_MODULATION_FRACTION = 0.5
# The modulation reduction, in variances, from which a wave may be two that beat. Pure noise gives
# 2·COARSE_BLOCK_COUNT; this is twice the level at which a wave counts as nonstationary.
MIN_BEAT_SNR = 4 * COARSE_BLOCK_COUNT * MAX_STATIONARY_RATIO
# In cycles: two waves this close, or one this close to a multiple of the other, may be one source.
NEIGHBOR_CYCLES, MULTIPLE_CYCLES = 2.0, 0.5
MAX_COINCIDENT_ORDERS = 3  # so few sinusoids may be multiples of one frequency by chance
SIMILAR_CYCLES = 0.2  # guesses this close converge to the same wave
MIN_FRINGE_CYCLES = 0.5  # the optimizer corrects a smaller frequency error by itself
FINITE_DIFFERENCE_STEP = 1e-3  # in cycles of phase


class _Derivatives(NamedTuple):
    """The fitted curve of a wave at each point, and its derivatives."""

    curve: Array
    phase: Array
    cycles: Array
    damping: Array
    chirp: Array


class Wave(WaveBasis):
    FAMILY = "waves"
    OPTIONS = {"sinusoids": "number of fundamentals, those in --periods included"}
    MAX_SELECTED, MAX_REQUESTED = 12, 50
    IS_APERIODIC = False

    @classmethod
    def from_options(cls, options: FitOptions, cycles: float, bounds: Interval) -> Self:
        """Return the simplest wave that `options` allow."""
        orders = tuple(range(1, (options.harmonics or 1) + 1))
        damping, chirp = (0.0 if flag else None for flag in (options.decay, options.chirp))
        return cls(cycles, bounds, orders, damping=damping, chirp=chirp)

    @classmethod
    def create_initial(cls, problem: Problem) -> list[Self]:
        waves = []
        for period in problem.options.periods:
            cycles = problem.series.x_span / period
            wave = cls.from_options(problem.options, cycles, (cycles, cycles))
            waves.append(replace(wave, period=period, chirp=None))
        return waves

    @classmethod
    def can_add(cls, analysis: ResidualAnalysis) -> bool:
        order_count = sum(len(c.orders) for c in analysis.components if isinstance(c, Wave))
        is_full = order_count >= harmonics.MAX_ORDER_COUNT
        return super().can_add(analysis) and (
            analysis.options.is_sinusoid_count_fixed or not is_full
        )

    @classmethod
    def count_min_parameters(cls, options: FitOptions) -> int:
        return 2 * (options.harmonics or 1) + 1 + bool(options.decay) + bool(options.chirp)

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        bounds = _get_frequency_bounds(analysis.problem)
        template = cls.from_options(analysis.options, bounds[0], bounds)
        for wave, reduction in list_wave_guesses(analysis, template):
            yield Proposal((wave, *analysis.components), reduction)

    def propose_extensions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        guesses = [
            *self._guess_other_fringe(analysis),
            *self._guess_other_envelope(analysis),
            *self._guess_modulations(analysis),
        ]
        if analysis.options.harmonics is None:
            guesses += harmonics.guess_more_harmonics(analysis, self)
        if self.is_season:
            guesses.append(self._guess_free_period(analysis))
        for wave, reduction in guesses:
            yield Proposal(analysis.replace_component(self, wave), reduction)
        yield from self._propose_separate_waves(analysis)
        # Two close waves beat, which at first looks like one wave with a changing amplitude.
        if not self.is_frequency_fixed and self.cycles > 1 and self.can_add(analysis):
            reduction = estimate_modulation_reduction(analysis, self)
            if reduction > MIN_BEAT_SNR * analysis.variance:
                frequencies = self.cycles - RESOLUTION_CYCLES, self.cycles + RESOLUTION_CYCLES
                pair = (self.from_options(analysis.options, f, self.bounds) for f in frequencies)
                yield Proposal(analysis.replace_component(self, *pair), reduction)

    def _propose_separate_waves(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Free the frequencies of a few harmonics, which may be only nearly in proportion."""
        is_simple = 1 < len(self.orders) <= MAX_COINCIDENT_ORDERS and not self.modulations
        is_open = (
            analysis.options.harmonics is None and not analysis.options.is_sinusoid_count_fixed
        )
        if (
            not (is_simple and is_open)
            or self.is_frequency_fixed
            or self.nyquist_order in self.orders
        ):
            return
        amplitudes = np.hypot(*analysis.solution.get_coefficients(self).reshape(-1, 2).T)
        has_fundamental = amplitudes[0] > penalties.MIN_STRONG_RATIO * amplitudes.max()
        orders = self.orders if has_fundamental else self.orders[1:]
        if self.cycles * orders[-1] < self.bounds[1]:
            waves = [replace(self, cycles=k * self.cycles, orders=(1,)) for k in orders]
            columns = [wave.compute_columns(analysis.series.t, True) for wave in waves]
            reduction = analysis.estimate_reduction(np.vstack(columns))
            yield Proposal(analysis.replace_component(self, *waves), reduction)

    def _guess_other_fringe(self, analysis: ResidualAnalysis) -> Iterator[Guess[Self]]:
        """For clustered t, correct the number of whole cycles between the clusters.

        A local optimizer cannot change it. The phase drift within the clusters shows the error.
        """
        offsets, t = analysis.problem.frequencies.cluster_offsets, analysis.series.t
        if offsets is None or self.is_frequency_fixed:
            return
        shifted, curve = (
            analysis.solution.evaluate_curve(t + step / self.cycles, [self])
            for step in (FINITE_DIFFERENCE_STEP, 0)
        )
        derivative = analysis.series.whiten((shifted - curve) / FINITE_DIFFERENCE_STEP * offsets)
        gradient = float(derivative @ analysis.whitened_residual)
        step = gradient / (float(derivative @ derivative) or 1)
        if abs(step) > MIN_FRINGE_CYCLES:
            yield replace(self, cycles=self.cycles + step), step * gradient

    def _guess_other_envelope(self, analysis: ResidualAnalysis) -> Iterator[Guess[Self]]:
        """Switch a growing wave between linear and exponential, with the same ratio of its ends."""
        if self.damping is None or self.damping >= 0:
            return
        if self.has_linear_envelope:
            damping = 2 * math.atanh(self.damping / 2)
        else:
            damping = max(2 * math.tanh(self.damping / 2), -MAX_LINEAR_GROWTH)
        t = analysis.series.t
        columns = analysis.solution.evaluate_curve(t, [self]) * np.vander(t, 3, increasing=True).T
        wave = replace(self, damping=damping, has_linear_envelope=not self.has_linear_envelope)
        yield wave, analysis.estimate_reduction(columns, existing_count=2)

    def _guess_modulations(self, analysis: ResidualAnalysis) -> Iterator[Guess[Self]]:
        """Add damping or a chirp, where the options leave that to the search."""
        options = analysis.options
        can_damp = options.decay is None and self.damping is None
        can_chirp = options.chirp is None and self.chirp is None and not self.is_frequency_fixed
        if not (can_damp or can_chirp) or self.cycles < penalties.MIN_HARMONIC_CYCLES:
            return
        minimum = MIN_MODULATION_FRACTION * analysis.solution.rss * options.is_sinusoid_count_fixed
        if minimum and estimate_modulation_reduction(analysis, self) < minimum / 2:  # a cheap bound
            return
        curve, *phase_and_cycles, damping, chirp = self._compute_derivatives(analysis)
        if can_damp:
            reduction = analysis.estimate_reduction(np.array([curve, damping]), existing_count=1)
            if reduction > minimum:
                yield replace(self, damping=0.0), reduction
        if can_chirp:
            reduction = analysis.estimate_reduction(np.array([*phase_and_cycles, chirp]), 2)
            if reduction > minimum:
                yield replace(self, chirp=0.0), reduction

    def _guess_free_period(self, analysis: ResidualAnalysis) -> Guess[Self]:
        """Let the period of a season differ from a year."""
        derivatives = self._compute_derivatives(analysis)
        reduction = analysis.estimate_reduction(
            np.array([derivatives.phase, derivatives.cycles]), 1
        )
        return replace(
            self, bounds=_get_frequency_bounds(analysis.problem), is_season=False
        ), reduction

    def _compute_derivatives(self, analysis: ResidualAnalysis) -> _Derivatives:
        t, damping, chirp = analysis.series.t, self.damping or 0.0, self.chirp or 0.0
        free = replace(self, bounds=(0, math.inf), damping=damping, chirp=chirp)
        rows = free.compute_columns(t, with_derivatives=True).reshape(-1, self.column_count, len(t))
        curve, by_cycles, by_damping, by_chirp = analysis.solution.get_coefficients(self) @ rows
        return _Derivatives(curve, by_cycles / (t + 1e-9), by_cycles, by_damping, by_chirp)

    def propose_reductions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        options, solution = analysis.options, analysis.solution
        if options.is_model_fixed:
            return
        if not self.period and not options.is_sinusoid_count_fixed:
            yield Proposal(analysis.replace_component(self), -analysis.estimate_removal_cost(self))
            yield from self._propose_season(analysis)
        unmodulated = {}
        if options.decay is None:
            unmodulated["damping"] = replace(self, damping=None, has_linear_envelope=False)
        if options.chirp is None:
            unmodulated["chirp"] = replace(self, chirp=None)
        for index, name in enumerate(self.theta_names, solution.get_theta_index(self)):
            if name in unmodulated:
                is_negligible = penalties.has_negligible_modulation(self, analysis)
                increase = 0.0 if is_negligible else solution.estimate_rss_increase([index])
                yield Proposal(analysis.replace_component(self, unmodulated[name]), -increase)
        if options.harmonics is None and len(self.orders) > 1:
            yield from harmonics.propose_fewer_harmonics(analysis, self)

    def _propose_season(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Fix a nearly annual wave in a monthly or quarterly series at exactly a year."""
        can_fix = not self.is_frequency_fixed and self.chirp is None
        if (
            can_fix
            and analysis.options.harmonics is None
            and seasons.has_calendar_step(analysis.problem)
        ):
            for cycles in seasons.list_annual_cycles(analysis.problem):
                if abs(self.cycles - cycles) < SIMILAR_CYCLES:
                    season = replace(self.with_fixed_frequency(cycles), is_season=True)
                    yield Proposal(analysis.replace_component(self, season), 0.0)

    def list_swap_reductions(self, analysis: ResidualAnalysis) -> list[Components]:
        """A fast, stationary wave on regular t is swapped only if another is related to it."""
        if self.period:
            return []
        selects_harmonics = analysis.options.harmonics is None
        if selects_harmonics and 1 < len(self.orders) <= MAX_COINCIDENT_ORDERS:
            return [REMOVED, (replace(self, orders=self.orders[:-1]),)]
        others = [c.cycles for c in analysis.components if isinstance(c, Wave) and c is not self]
        is_related = any(
            faster - slower < NEIGHBOR_CYCLES
            or (selects_harmonics and abs(math.remainder(faster, slower)) < MULTIPLE_CYCLES)
            for slower, faster in (sorted([cycles, self.cycles]) for cycles in others)
        )
        is_isolated = not self.modulations and self.cycles > MAX_GRID_CYCLES and not is_related
        is_unambiguous = analysis.problem.frequencies.nyquist or not others
        return [] if is_isolated and is_unambiguous else [REMOVED]

    def get_minimal_form(self, analysis: ResidualAnalysis) -> Components:
        is_fast = not self.is_resolved_by(TREND_BIN_COUNT)
        is_required = self.period or (is_fast and analysis.options.is_sinusoid_count_fixed)
        return (self,) if is_required else REMOVED

    def adapt_bounds(self, problem: Problem) -> Self:
        return (
            self
            if self.is_frequency_fixed
            else replace(self, bounds=_get_frequency_bounds(problem))
        )

    def is_similar(self, other: Component) -> bool:
        if not isinstance(other, Wave) or abs(other.cycles - self.cycles) >= SIMILAR_CYCLES:
            return False
        return other.orders == self.orders and other.theta_names == self.theta_names

    def compute_penalty(self, problem: Problem, components: Sequence[Component]) -> float:
        return penalties.compute_complexity_penalty(self, problem)

    def compute_plausibility_penalty(self, analysis: ResidualAnalysis) -> float:
        return penalties.compute_plausibility_penalty(self, analysis)

    def iter_warnings(
        self, analysis: ResidualAnalysis, format_length: LengthFormatter
    ) -> Iterator[str]:
        return iter_wave_warnings(self, analysis, format_length)


def _get_frequency_bounds(problem: Problem) -> Interval:
    return problem.frequencies.min_cycles, problem.frequencies.max_cycles
