"""`Search`: stepwise selection of components, with three ways out of a local minimum.

Stepwise selection adds and removes one component at a time while the score falls. Then:

1. Autocorrelated noise can explain the residual of several missing components, so that adding any
   one does not pay. A lookahead adds several under independent noise, and only then compares.
2. Swaps replace a component, or a group of them, with another.
3. A restart rebuilds the trend from each family of types alone, by successive halving.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from operator import attrgetter

from ..arrays import Array
from ..optimization.autocorrelation import MIN_POINT_COUNT
from ..optimization.robust import MAX_OUTLIER_FRACTION
from .components.base import TREND_BIN_COUNT, Component
from .moves import MAX_ATTEMPTS, MIN_IMPROVEMENT, Move, MoveEvaluator
from .noise import has_pattern
from .problem import Problem
from .residuals import Components, Proposal, ResidualAnalysis
from .scoring import ScoredModel, count_parameters

ALTERNATIVE_NOISE_ATTEMPTS = 2  # for the residual under a noise model other than the current one
SMALL_TREND_SIZE = 4  # up to this many trend components, every pair of them is swapped
LARGE_TREND_SIZE = 8  # more shapes of one type, with independent residuals, are not swapped
MAX_SIMPLE_PARAMETERS = 5  # a polynomial with more parameters often approximates two shapes
MIN_CERTAIN_GAIN = 10.0  # in multiples of its penalty: a wave that gains this survives a restart

LOOKAHEAD_PARAMETERS = 12  # about four components
LOOKAHEAD_ATTEMPTS = 3  # proposals that are optimized for each of them
# In few points, the missing components mask the gain from any one. So a lookahead step may raise
# the score by LOOKAHEAD_POINT_COUNT / point_count parameters, up to MAX_LOOKAHEAD_MARGIN.
LOOKAHEAD_POINT_COUNT, MAX_LOOKAHEAD_MARGIN = 80, 4
# For each round of a restart: the families that continue (None for all), and their parameters.
HALVING_SCHEDULE = (None, LOOKAHEAD_PARAMETERS), (3, 9), (1, 70)
FINALIST_COUNT = 2  # of the single-family models, which then continue with all the types

get_score = attrgetter("score")


class Search:
    """One search among `types`. If its budget runs out, it returns the best model so far."""

    def __init__(
        self, problem: Problem, types: Sequence[type[Component]], max_size: Array | None = None
    ) -> None:
        self.problem, self.options = problem, problem.options
        self.types, self.evaluator = types, MoveEvaluator(problem, max_size)

    def find_best_model(self, components: Sequence[Component]) -> ScoredModel:
        """Return the best model that is reachable from `components`."""
        return self.escape_local_minimum(self.find_local_minimum(components))

    def find_local_minimum(self, components: Sequence[Component]) -> ScoredModel:
        """Return the model that the quick moves reach from `components`."""
        initial = self.evaluator.optimize_components(self.problem.series, components)
        best = self._run_lookahead(self.run_stepwise_selection(initial))
        return self.run_swaps(best) if _is_nearly_right(best) else best

    def escape_local_minimum(self, best: ScoredModel) -> ScoredModel:
        """Return the result of `find_local_minimum`, or a better model from the costly moves."""
        swapped = best if _is_nearly_right(best) else None
        can_restart = not (self.options.is_trend_fixed or self.evaluator.is_exhausted)
        if can_restart and self._needs_restart(best):
            best = self._restart_search(best)
        is_large = (
            _is_explained_by_one_type(best) and len(best.analysis.curved_trends) > LARGE_TREND_SIZE
        )
        return best if best is swapped or is_large else self.run_swaps(best)

    def build_by_family(self, components: Sequence[Component]) -> ScoredModel:
        """Return the best model that starts with one family of types added to `components`."""
        initial = self.evaluator.optimize_components(self.problem.series, components)
        base = self._start_lookahead(initial, initial.components)
        best = min(self._run_successive_halving(base, initial), key=get_score)
        best = self.evaluator.optimize_components(best.analysis.series, best.components)
        return self.run_swaps(self.run_stepwise_selection(best))

    def update_model(self, components: Sequence[Component]) -> ScoredModel:
        """Return the best model, given the best `components` under slightly different weights."""
        initial = self.evaluator.optimize_components(self.problem.series, components)
        model = self.run_stepwise_selection(initial)
        is_same = model.parameter_count == initial.parameter_count
        return model if is_same else self.run_swaps(model)

    def run_stepwise_selection(self, model: ScoredModel, is_lookahead: bool = False) -> ScoredModel:
        """Return the nearest model that no single addition or removal improves."""
        model = self._prune_model(model, is_lookahead)
        while model.violates_counts or not self.evaluator.is_exhausted:
            if not (larger := self._add_component(model, is_lookahead)):
                break
            model = self._prune_model(larger, is_lookahead)
        return model

    def _add_component(self, model: ScoredModel, is_lookahead: bool) -> ScoredModel | None:
        """Return the best model with one component added or extended, if it scores better."""
        if model.is_exact and not model.violates_counts:
            return None
        # The autocorrelation or the outliers may be signal, so the residual is also analyzed as
        # if the noise had neither.
        alternatives = []
        if model.analysis.is_autocorrelated:
            alternatives.append(model.analysis.series.with_independent_noise())
        # A single outlier may be signal too if it is the first point, where a decay is steepest.
        if len(model.noise.outlier_rows) > 1 or 0 in model.noise.outlier_rows:
            alternatives.append(self.problem.series)
        analyses = [self.evaluator.analyze_residual(s, model.components) for s in alternatives]
        best = model
        for analysis in (*analyses, model.analysis):
            moves = self.evaluator.propose_additions(analysis, self.types)
            attempts = MAX_ATTEMPTS if analysis is model.analysis else ALTERNATIVE_NOISE_ATTEMPTS
            margin = best.score - model.score
            best = (
                self.evaluator.select_best_move(moves, model, margin, attempts, is_lookahead)
                or best
            )
        return None if best is model else best

    def _prune_model(self, model: ScoredModel, is_lookahead: bool = False) -> ScoredModel:
        """Remove or simplify components for as long as that improves the score."""
        analysis = model.analysis
        moves = [
            Move(analysis, p) for c in model.components for p in c.propose_reductions(analysis)
        ]
        smaller = self.evaluator.select_best_move(moves, model, is_lookahead=is_lookahead)
        return self._prune_model(smaller, is_lookahead) if smaller else model

    def run_swaps(self, model: ScoredModel) -> ScoredModel:
        while not self.evaluator.is_exhausted and (better := self._swap_components(model)):
            model = self._run_lookahead(self.run_stepwise_selection(better))
        return model

    def _swap_components(self, model: ScoredModel) -> ScoredModel | None:
        """Return the first better model in which some components are replaced by another."""
        for remaining, removed in self._iter_removals(model.analysis):
            analysis = self.evaluator.analyze_residual(model.analysis.series, remaining)
            moves = [
                move
                for move in self.evaluator.propose_additions(analysis, self.types)
                if not all(any(map(old.is_similar, move.proposal.components)) for old in removed)
            ]
            if len(removed) > 1:  # components that cancel each other may need no replacement
                moves.append(Move(analysis, Proposal(remaining, 0.0)))
            better = self.evaluator.select_best_move(moves, model)
            if better or self.evaluator.is_exhausted:
                return better
        return None

    def find_alternative(self, model: ScoredModel, margin: float) -> ScoredModel | None:
        """Return a model with other types of shape that scores within `margin` of `model`."""

        def is_different(components: Components) -> bool:
            # Within a family, a shape with one more parameter may contain the selected one.
            families = {component.FAMILY for component in model.components}
            is_new = [type(c) not in map(type, model.components) for c in components]
            extra_count = any(c.FAMILY not in families for c in components)
            return (
                any(is_new) and count_parameters(components) <= model.parameter_count + extra_count
            )

        for remaining, _ in self._iter_removals(model.analysis):
            analysis = self.evaluator.analyze_residual(model.analysis.series, remaining)
            moves = self.evaluator.propose_additions(analysis, self.types)
            moves = [move for move in moves if is_different(move.proposal.components)]
            if other := self.evaluator.select_best_move(moves, model, margin):
                return other
        return None

    def _iter_removals(
        self, analysis: ResidualAnalysis
    ) -> Iterator[tuple[Components, Sequence[Component]]]:
        """Yield (remaining components, removed components) for each swap that is worth trying."""
        if self.options.is_model_fixed and sum(c.is_curved for c in analysis.components) < 2:
            return  # no other component can have misled the initial guess of a single one
        smooth = [] if self.options.is_trend_fixed else _list_smooth_components(analysis)
        # Large groups come first: many components often approximate a few of another type, and
        # replacing them singly would exhaust the budget.
        groups = [[c for c in smooth if type(c) is cls] for cls in self.types]
        groups = [group for group in groups if 1 < len(group) < len(smooth)]
        if len(smooth) >= SMALL_TREND_SIZE:
            groups += [[c for c in smooth if c is not kept] for kept in smooth]
        yield from ((analysis.remove_components(group), group) for group in groups)
        for component in analysis.components:
            for remainder in component.list_swap_reductions(analysis):
                yield analysis.replace_component(component, *remainder), [component]
        if len(smooth) > 2:
            pairs = combinations(smooth, 2) if len(smooth) <= SMALL_TREND_SIZE else pairwise(smooth)
            yield from ((analysis.remove_components(pair), pair) for pair in pairs)
        if len(smooth) > 1:
            yield analysis.remove_components(smooth), smooth

    def _run_lookahead(self, model: ScoredModel) -> ScoredModel:
        """Return `model`, or a better one that has a few more components."""
        options = self.options
        is_fixed = options.is_model_fixed or (
            options.is_trend_fixed and not model.is_autocorrelated
        )
        if is_fixed or model.is_exact or self.evaluator.is_exhausted:
            return model
        start = self._start_lookahead(model, model.components)
        end = self._extend_lookahead(start, self.types, LOOKAHEAD_PARAMETERS)
        return model if end is start else self._finish_lookahead(model, end)

    def _start_lookahead(self, model: ScoredModel, components: Components) -> ScoredModel:
        """Optimize `components` with the outliers of `model` imputed, under independent noise."""
        series = model.analysis.series.with_independent_noise()
        return self.evaluator.optimize_components(series, components, is_lookahead=True)

    def _extend_lookahead(
        self, model: ScoredModel, types: Sequence[type[Component]], parameter_count: int
    ) -> ScoredModel:
        """Greedily add about `parameter_count` parameters, and return the best model on the way."""
        margin = min(MAX_LOOKAHEAD_MARGIN, LOOKAHEAD_POINT_COUNT / self.problem.series.point_count)
        margin *= self.problem.parameter_penalty
        attempts = min((len(types) + 1) // 2, LOOKAHEAD_ATTEMPTS)
        best, max_parameter_count = model, model.parameter_count + parameter_count
        for _ in range(parameter_count // 2):
            if self.evaluator.is_exhausted or model.parameter_count >= max_parameter_count:
                break
            moves = self.evaluator.propose_additions(model.analysis, types)
            larger = self.evaluator.select_best_move(moves, model, margin, attempts, True)
            if larger is None:
                break
            model = self._prune_model(larger, True) if larger.score < model.score else larger
            best = min(best, model, key=get_score)
        return best

    def _finish_lookahead(self, model: ScoredModel, end: ScoredModel) -> ScoredModel:
        """Score `end` in full, and return it if it then beats `model`."""
        other = self.evaluator.optimize_components(end.analysis.series, end.components)
        if other.score < model.score or (
            not other.is_autocorrelated and self._needs_restart(model)
        ):
            other = self.run_stepwise_selection(other)
        return other if other.score < model.score - MIN_IMPROVEMENT else model

    def _needs_restart(self, model: ScoredModel) -> bool:
        """Return whether an early greedy choice may have led to a local minimum."""
        curved = [c for c in _list_smooth_components(model.analysis) if c.is_curved]
        if _is_explained_by_one_type(model) and {c.FAMILY for c in curved} == {"peaks"}:
            curved = curved[:1]  # equal peaks are a spectrum, and imitate nothing else
        return (
            model.is_autocorrelated
            or 2 * len(model.noise.outlier_rows) > MAX_OUTLIER_FRACTION * len(model.noise.residual)
            or len(model.analysis.series.t) < MIN_POINT_COUNT  # too few to show autocorrelation
            or len(curved) + (model.plausibility_penalty > 0) > 2
            or any(c.parameter_count > MAX_SIMPLE_PARAMETERS for c in model.analysis.curved_trends)
            # A required wave is added first, and may have fitted the trend.
            or (bool(self.options.counts) and not all(c.IS_APERIODIC for c in curved))
        )

    def _restart_search(self, model: ScoredModel) -> ScoredModel:
        """Return `model`, or a better one whose trend was rebuilt from a single family."""
        analysis, best = model.analysis, model
        uncertain = [c for c in model.components if _should_remove_on_restart(c, analysis)]
        base = self._start_lookahead(model, analysis.remove_components(uncertain))
        finalists = sorted(self._run_successive_halving(base, model), key=get_score)
        for finalist in finalists[:FINALIST_COUNT]:
            end = self._extend_lookahead(finalist, self.types, LOOKAHEAD_PARAMETERS)
            best = self._finish_lookahead(best, end)
            if best is not model and _is_explained_by_one_type(best):
                break
        return best

    def _run_successive_halving(
        self, base: ScoredModel, incumbent: ScoredModel
    ) -> Iterable[ScoredModel]:
        """Extend `base` with each family alone. The best families get the most parameters."""
        models, target_count = dict.fromkeys(self._list_families(), base), base.parameter_count
        for family_count, added_count in HALVING_SCHEDULE:
            ranked = sorted(models, key=lambda family: models[family].score)
            growing = [f for f in ranked if models[f].parameter_count >= target_count]
            # A family that has stopped growing still takes a slot in the round, unless smooth noise
            # is unexplained and no family has beaten the incumbent.
            leader = models[ranked[0]]
            if incumbent.noise.correlation.is_smooth and leader.score > incumbent.score:
                ranked = growing
            # Each peak of a spectrum explains little until nearly all are there.
            is_rough = incumbent.is_autocorrelated and not incumbent.noise.correlation.is_smooth
            if has_pattern(leader.noise.residual) and not is_rough:
                ranked.sort(key=lambda f: not (f in growing and f[-1].FAMILY == "peaks"))
            target_count += added_count
            for family in ranked[:family_count]:
                if family in growing:
                    missing_count = target_count - models[family].parameter_count
                    models[family] = self._extend_lookahead(models[family], family, missing_count)
        return models.values()

    def _list_families(self) -> list[tuple[type[Component], ...]]:
        """Return the groups of types that occur together, each with the types of its baseline."""
        names = dict.fromkeys(cls.FAMILY for cls in self.types)
        return [
            tuple(c for c in self.types if name in (c.FAMILY, *c.BASELINE_OF)) for name in names
        ]


def _is_nearly_right(model: ScoredModel) -> bool:
    """Return whether a few shapes leave independent residuals. Swaps then finish it soonest."""
    return not model.is_autocorrelated and len(model.analysis.curved_trends) <= SMALL_TREND_SIZE + 1


def _is_explained_by_one_type(model: ScoredModel) -> bool:
    """Return whether shapes of a single type leave independent residuals."""
    return not model.is_autocorrelated and len(set(map(type, model.analysis.curved_trends))) < 2


def _list_smooth_components(analysis: ResidualAnalysis) -> list[Component]:
    """Return the replaceable components that are smooth enough to approximate each other."""
    smooth = [
        component
        for component in analysis.components
        if component.is_resolved_by(TREND_BIN_COUNT) and component.list_swap_reductions(analysis)
    ]
    return sorted(smooth, key=lambda c: c.get_sort_key(analysis.solution.get_coefficients(c)))


def _should_remove_on_restart(component: Component, analysis: ResidualAnalysis) -> bool:
    """Return whether `component` is smooth, or gains little more than its penalty."""
    if component.is_resolved_by(TREND_BIN_COUNT):
        return True
    gain = analysis.estimate_removal_cost(component) / analysis.variance
    return gain < MIN_CERTAIN_GAIN * component.compute_penalty(
        analysis.problem, analysis.components
    )
