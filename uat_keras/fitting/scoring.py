"""The score that compares models. Lower is better.

score = deviance of the noise + complexity penalty of the components + plausibility penalty.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..optimization.variable_projection import Solution, optimize_bases
from .components.base import Component
from .discrepancy import EFFECTIVE_POINT_COUNT, compute_discrepancy_deviance
from .noise import NoiseEstimate, SearchNoiseOptions, compute_deviance, estimate_noise
from .options import FitOptions
from .plausibility import compute_low_support_penalty, compute_overshoot_penalty
from .problem import Problem
from .residuals import Components, Proposal, ResidualAnalysis, count_terms, list_curved_trends
from .series import Series

SCORE_TOLERANCE = 0.02  # to which a candidate model is optimized
MAX_NOISE_ITERATIONS = 2  # of alternating between the curve and the noise
NOISE_ESTIMATE_COST = 2  # in evaluations of the curve
WEAK_AUTOCORRELATION = 2.0  # in parameters: with a smaller gain, independent noise is scored too

LINE_PARAMETER_COUNT = 2  # any series may have these; more need two degrees of freedom

# These two act as constraints, and still let the search move towards satisfying them.
COUNT_VIOLATION_PENALTY = 1e9  # for each term by which a model differs from the required counts
UNDERDETERMINED_PENALTY = 1e7  # for each parameter, if there are too few points for them all


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """Optimized components with their noise and their score.

    Attributes:
        analysis: Of the residual under `noise`: whitened, and with the outliers imputed.
        plausibility_penalty: The part of `score` that depends on the fitted curve's appearance.
        evaluation_count: The work that optimizing it took.
    """

    analysis: ResidualAnalysis
    noise: NoiseEstimate
    score: float
    plausibility_penalty: float
    evaluation_count: int

    @property
    def components(self) -> Components:
        return self.analysis.components

    @property
    def parameter_count(self) -> int:
        return count_parameters(self.components)

    @property
    def is_autocorrelated(self) -> bool:
        return self.noise.correlation.is_autocorrelated

    @property
    def is_exact(self) -> bool:
        return self.analysis.is_exact

    @property
    def violates_counts(self) -> bool:
        """Whether it has more or fewer terms than the options require."""
        return _count_violations(self.analysis.options, self.components) > 0

    @property
    def outlier_penalty(self) -> float:
        noise = self.noise
        return noise.deviance - compute_deviance(self.analysis.series, noise.rss, noise.correlation)


def optimize_model(
    problem: Problem, series: Series, components: Sequence[Component], is_lookahead: bool = False
) -> ScoredModel:
    """Optimize `components` together with their noise, and score the result.

    Args:
        series: The problem's series, with an initial guess of the likelihood and the outliers.
        is_lookahead: Whether the model is an intermediate step. Its residual still contains signal,
            so it is scored under independent noise and without the low-support penalty.
    """
    options = problem.options
    allow_autocorrelation = options.allow_autocorrelation and not options.is_model_fixed
    noise_options = SearchNoiseOptions(
        count_parameters(components),
        options.detect_outliers,
        allow_autocorrelation and not is_lookahead,
    )
    model = _score_model(problem, series, components, noise_options, is_lookahead)
    # Autocorrelation raises the penalties of shapes, so a weak one may cost more than it gains.
    is_weak = (
        0 < model.noise.autocorrelation_gain < WEAK_AUTOCORRELATION * problem.parameter_penalty
    )
    if not (is_weak and (model.plausibility_penalty > 0 or model.analysis.curved_trends)):
        return model
    series = model.analysis.series.with_independent_noise()
    noise_options = noise_options._replace(allow_autocorrelation=False)
    independent = _score_model(problem, series, model.components, noise_options, is_lookahead)
    best = independent if independent.score < model.score else model
    return replace(best, evaluation_count=model.evaluation_count + independent.evaluation_count)


def _score_model(
    problem: Problem,
    series: Series,
    components: Sequence[Component],
    noise_options: SearchNoiseOptions,
    is_lookahead: bool,
) -> ScoredModel:
    solution, noise, evaluation_count = _optimize_with_noise(
        problem, series, components, noise_options
    )
    analysis, plausibility = ResidualAnalysis(problem, solution), 0.0
    if series.has_discrepancy:
        deviance = compute_discrepancy_deviance(series, solution.rss, analysis.excess)
        noise, is_lookahead = replace(noise, deviance=deviance), True
    if not problem.options.is_model_fixed:
        plausibility = compute_overshoot_penalty(analysis)
        plausibility += sum(c.compute_plausibility_penalty(analysis) for c in analysis.components)
        plausibility += 0 if is_lookahead else compute_low_support_penalty(analysis)
    is_autocorrelated = noise.correlation.is_autocorrelated
    complexity = compute_complexity_penalty(problem, analysis.components, is_autocorrelated)
    score = noise.deviance + complexity + plausibility
    return ScoredModel(analysis, noise, score, plausibility, evaluation_count)


def _optimize_with_noise(
    problem: Problem, series: Series, components: Sequence[Component], options: SearchNoiseOptions
) -> tuple[Solution[Series, Component], NoiseEstimate, int]:
    """Alternate between the curve and the noise, as in the Cochrane–Orcutt method.

    Returns:
        The solution, its noise, and the number of evaluations.
    """
    original, point_count = problem.series, problem.series.point_count
    tolerance = None if problem.options.is_model_fixed else SCORE_TOLERANCE / point_count
    if series.has_discrepancy:
        tolerance = SCORE_TOLERANCE / EFFECTIVE_POINT_COUNT
    solution, evaluation_count = optimize_bases(series, components, tolerance)
    for _ in range(MAX_NOISE_ITERATIONS):
        assumed, residual = solution.data, solution.residual
        has_imputed_rows = assumed.z is not original.z
        if has_imputed_rows:
            residual = residual + original.apply_weights(original.z - assumed.z)
        noise = estimate_noise(original, residual, options)
        if has_imputed_rows:
            has_same_outliers = abs(noise.rss - solution.rss) < solution.rss / point_count
        else:
            has_same_outliers = not len(noise.outlier_rows)
        if has_same_outliers and noise.correlation == assumed.correlation:
            break
        z = original.z
        if len(noise.outlier_rows):
            z = z + original.remove_weights(noise.residual - residual)
        series = replace(original, z=z, correlation=noise.correlation)
        solution, count = optimize_bases(series, solution.bases, tolerance)
        evaluation_count += count + NOISE_ESTIMATE_COST
        if solution.rss > noise.rss * (1 - 1 / point_count):  # the deviance fell by less than 1
            break
    return solution, noise, evaluation_count


def estimate_score(analysis: ResidualAnalysis, proposal: Proposal, factor: float = 1.0) -> float:
    """Return the score of `proposal` if its RSS reduction were `factor` times the estimate."""
    series = analysis.series
    rss = max(analysis.solution.rss - factor * proposal.rss_reduction, 0.0)
    deviance = compute_deviance(series, rss, series.correlation)
    if series.has_discrepancy:  # a removal may well stay within the tolerance
        reduction = max(factor * proposal.rss_reduction, 0) / series.unit_std**2
        deviance = compute_discrepancy_deviance(series, rss, max(analysis.excess - reduction, 0))
    return deviance + compute_complexity_penalty(
        analysis.problem, proposal.components, analysis.is_autocorrelated
    )


def count_parameters(components: Sequence[Component]) -> int:
    return sum(component.parameter_count for component in components)


def compute_complexity_penalty(
    problem: Problem, components: Sequence[Component], is_autocorrelated: bool
) -> float:
    """Return the summed penalty of `components`, scaled by n / (n − k) as in AICc."""
    series, point_count = problem.series, problem.series.point_count
    parameter_count = count_parameters(components)
    penalties = {c: c.compute_penalty(problem, components) for c in components}
    shapes = list_curved_trends(components)
    # Most trends repeat one type of shape, so each further type is penalized.
    extra_type_count = max(len(set(map(type, shapes))) - 1, 0)
    total = sum(penalties.values()) + problem.parameter_penalty * extra_type_count
    if is_autocorrelated and not problem.options.is_trend_fixed:
        # Autocorrelated noise resembles any shape, and forecasts more safely unless it levels off.
        total += sum(penalties[shape] for shape in shapes if not shape.LEVELS_OFF)
        total += extra_type_count * series.halving_penalty
    total *= point_count / max(point_count - parameter_count, 1)
    if parameter_count > min(max(point_count - 2, LINE_PARAMETER_COUNT), len(series.t)):
        total += UNDERDETERMINED_PENALTY * parameter_count
    return total + COUNT_VIOLATION_PENALTY * _count_violations(problem.options, components)


def _count_violations(options: FitOptions, components: Sequence[Component]) -> int:
    return sum(abs(n - count_terms(components, option)) for option, n in options.counts.items())
