"""`MoveEvaluator`: which proposed changes to a model are worth optimizing, and at what cost."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..optimization.variable_projection import Solution
from .components.base import Component
from .problem import Problem
from .residuals import Proposal, ResidualAnalysis
from .scoring import ScoredModel, count_parameters, estimate_score, optimize_model
from .series import Series

MAX_ATTEMPTS = 5  # proposals that are optimized to choose one move
MAX_PROPOSALS_PER_SOURCE = 3  # from one type or component, so that none displaces the others
IMPLAUSIBLE_ATTEMPT_COST = 0.4  # of an attempt, since no estimate predicts a plausibility penalty
# An optimized proposal reduces the RSS by about this multiple of its estimate, and by more if it
# also removes the autocorrelation.
REDUCTION_FACTOR, AUTOCORRELATED_REDUCTION_FACTOR = 1.25, 2.5
MIN_IMPROVEMENT = 0.05  # of the score; a smaller one is within the optimizer's tolerance
BASE_MOVE_SIZE = 3  # parameters that every move is counted as having, besides those that it adds

# Work is counted in matrix entries factorized, so that no result depends on the machine's speed.
# A hundred million take about a second.
BASE_BUDGET, BUDGET_PER_POINT = 150_000_000, 140
WORK_PER_COMPONENT = 5000  # the overhead of Python, which an evaluation has twice more
QUADRATIC_COLUMN_COUNT = 80  # at which factorizing a row costs as much as computing it
# The evaluations that the budget must allow for a search to continue on more points.
MIN_EVALUATIONS_INDEPENDENT, MIN_EVALUATIONS_AUTOCORRELATED = 4, 30


class Move(NamedTuple):
    """A proposal, with the analysis that it was made from."""

    analysis: ResidualAnalysis
    proposal: Proposal


def measure_size(components: Sequence[Component]) -> Array:
    """Return the number of columns of the waves, of the polynomial, and of the other shapes."""
    groups = [c.IS_APERIODIC + c.IS_LOCALIZED for c in components]
    return np.bincount(groups, [c.column_count for c in components], minlength=3)


class MoveEvaluator:
    """Optimizes and scores models of one problem, and counts the work against a budget."""

    def __init__(self, problem: Problem, max_size: Array | None) -> None:
        self.problem, self._max_size = problem, max_size
        self._budget: float = BASE_BUDGET + BUDGET_PER_POINT * len(problem.series.t)

    @property
    def is_exhausted(self) -> bool:
        return self._budget <= 0

    def can_continue(self, model: ScoredModel) -> bool:
        """Return whether the budget suffices to optimize a model that was found on fewer points."""
        count = (
            MIN_EVALUATIONS_AUTOCORRELATED
            if model.is_autocorrelated
            else MIN_EVALUATIONS_INDEPENDENT
        )
        return count * self._estimate_work(model.components) < self._budget

    def optimize_components(
        self, series: Series, components: Sequence[Component], is_lookahead: bool = False
    ) -> ScoredModel:
        """Call `scoring.optimize_model`, and charge its work."""
        model = optimize_model(self.problem, series, components, is_lookahead)
        self._budget -= (model.evaluation_count + 1) * self._estimate_work(components)
        return model

    def analyze_residual(self, series: Series, components: Sequence[Component]) -> ResidualAnalysis:
        """Return the analysis of `components` with their nonlinear parameters unchanged."""
        self._budget -= self._estimate_work(components)
        return ResidualAnalysis(self.problem, Solution(series, components))

    def propose_additions(
        self, analysis: ResidualAnalysis, types: Sequence[type[Component]]
    ) -> list[Move]:
        """Return the most promising ways to add a component of `types`, or to extend one."""
        self._budget -= (len(types) // 2 + 1) * self._estimate_work(analysis.components)
        sources = [cls.propose_additions(analysis) for cls in types if cls.can_add(analysis)]
        extensible = (c for c in analysis.components if type(c) in types or c.IS_APERIODIC)
        sources += [component.propose_extensions(analysis) for component in extensible]
        moves = []
        for source in sources:
            proposals = list(source)
            if self._max_size is not None:
                proposals = [
                    p for p in proposals if all(measure_size(p.components) <= self._max_size)
                ]
            if len(proposals) > MAX_PROPOSALS_PER_SOURCE:
                proposals.sort(key=partial(estimate_score, analysis))
            moves += [Move(analysis, proposal) for proposal in proposals[:MAX_PROPOSALS_PER_SOURCE]]
        return moves

    def select_best_move(
        self,
        moves: Iterable[Move],
        current: ScoredModel,
        margin: float = 0,
        attempts: float = MAX_ATTEMPTS,
        is_lookahead: bool = False,
    ) -> ScoredModel | None:
        """Optimize the most promising `moves`, and return the best resulting model.

        Moves are ranked by improvement per added parameter, so that a large, flexible component
        does not win over a small one that fits as well.

        Args:
            margin: A result must score below `current.score + margin`, or None is returned.
            attempts: How many moves may be optimized.
        """
        threshold, parameter_count = (
            current.score + margin - MIN_IMPROVEMENT,
            current.parameter_count,
        )

        def compute_merit(score: float, components: Sequence[Component]) -> float:
            added_count = max(count_parameters(components) - parameter_count, 0)
            return (threshold - score) / (BASE_MOVE_SIZE + added_count)

        def estimate_merit(move: Move, factor: float = 1.0) -> float:
            score = estimate_score(*move, factor)
            if move.analysis.series.z is not self.problem.series.z:  # its outliers are imputed
                score += current.outlier_penalty
            return compute_merit(score, move.proposal.components)

        best, best_merit = None, 0.0
        for move in sorted(moves, key=estimate_merit, reverse=True):
            analysis, (components, rss_reduction) = move
            factor = (
                AUTOCORRELATED_REDUCTION_FACTOR if analysis.is_autocorrelated else REDUCTION_FACTOR
            )
            if estimate_merit(move, factor if rss_reduction > 0 else 1 / factor) <= best_merit:
                continue
            model = self.optimize_components(analysis.series, components, is_lookahead)
            if (merit := compute_merit(model.score, model.components)) > best_merit:
                best, best_merit = model, merit
            extra_penalty = model.plausibility_penalty - current.plausibility_penalty
            is_implausible = best is None and extra_penalty > self.problem.parameter_penalty
            attempts -= IMPLAUSIBLE_ATTEMPT_COST if is_implausible else 1
            if attempts <= 0 or (self.is_exhausted and (best or not current.violates_counts)):
                break
        return best

    def _estimate_work(self, components: Sequence[Component]) -> float:
        """Return the work of one evaluation."""
        column_count = sum(c.column_count * (1 + len(c.theta)) for c in components) + 1
        per_point = column_count * (1 + column_count / QUADRATIC_COLUMN_COUNT)
        return len(self.problem.series.t) * per_point + WORK_PER_COMPONENT * (len(components) + 2)
