"""Selection of the components under given weights: which points each search gets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..optimization.variable_projection import optimize_bases
from ..results.measurements import Measurements
from ..validation import create_argument_error
from . import drift
from .approximation import find_approximate_model, refine_approximation
from .component_model import ComponentModel, linearize_solution
from .components import COMPONENT_TYPES, TYPES_BY_OPTION
from .components.base import Component, create_initial_components
from .frequencies import MAX_TRANSFORM_CYCLES
from .model import Model
from .noise import SearchNoiseOptions, estimate_noise
from .options import FitOptions
from .problem import Problem
from .residuals import count_terms
from .reweighting import Noise
from .scoring import ScoredModel, compute_complexity_penalty
from .search import Search
from .series import Series, scale_measurements

SAMPLE_SIZES = 2**13, 2**16, 2**21  # a long series is searched on each of these in turn
MIN_SAMPLING_RATIO = 2.5  # a sample is skipped unless the series is this many times larger
EXTRAPOLATING_OPTIONS = "sinusoids", "degree", "kinks"  # only these terms extend to remote x
MAX_REPLICATES_PER_X = 2  # that count towards the selection, beyond the first point

# The drift alternative has autocorrelated noise instead of the model's curved trends.
DRIFT_PREFERENCE = 0.5  # in parameters: it is selected if it scores within this margin
DRIFT_PREFERENCE_POINT_COUNT = 100  # in a longer series, that margin shrinks in proportion
DRIFT_PLAUSIBILITY_MARGIN = 3.0  # in parameters: within this, the forecast band allows for it


def select_components(
    data: Measurements, options: FitOptions, noise: Noise, previous: ComponentModel | None
) -> ComponentModel:
    """Return the best model under the weights of `noise`, starting from `previous` if given."""
    if previous and previous.searched.is_autocorrelated:
        return previous  # its lack of fit is larger than any change of the weights
    if noise.likelihood.name == "relative" or _has_sigma_from_y(data):
        # The weighted y is then smooth whatever the curve is, and would pass for a drift.
        options = replace(options, allow_autocorrelation=False)
    required = {option for option, count in options.counts.items() if count}
    can_trim = required <= set(EXTRAPOLATING_OPTIONS) and options.shift is None
    series, bulk = scale_measurements(
        _impute_outliers(data, noise, previous),
        noise.likelihood,
        center=options.constant,
        trim=can_trim,
    )
    _validate_point_count(series, options)
    types = (
        COMPONENT_TYPES if bulk is series else [TYPES_BY_OPTION[o] for o in EXTRAPOLATING_OPTIONS]
    )
    problems = _create_problems(_cap_replicates(bulk), options)
    if previous and previous.is_approximate:
        model = refine_approximation(problems[0], types, previous.solution.bases)
        is_approximate = True
    else:
        model, is_approximate = _search_problems(
            problems, types, previous.solution.bases if previous else None
        )
    for option, count in options.counts.items():
        if (found := count_terms(model.components, option)) < count:
            raise create_argument_error(option, f"to be at most {found} for these x", count)

    alternative = (
        _find_drift_alternative(model) if len(problems) == 1 and not is_approximate else None
    )
    preference = DRIFT_PREFERENCE * min(1, DRIFT_PREFERENCE_POINT_COUNT / bulk.point_count)
    if alternative and alternative.score < model.score + preference * problems[0].parameter_penalty:
        model, alternative = alternative, None
    result = ComponentModel(data, model.analysis, model.analysis.solution, is_approximate)
    if not options.is_trend_fixed:
        alternatives = [linearize_solution(alternative.analysis.solution)] if alternative else []
        result = replace(result, drift_alternatives=alternatives)
        if options.constant and drift.has_visible_drift(model):
            solution = drift.solve_with_drift(model)
            term = drift.create_drift_term(model, solution.residual)
            return replace(result, solution=solution, drift_term=term)
    return result if bulk is series else result.refit(noise.root_weights)


def _has_sigma_from_y(data: Measurements) -> bool:
    """Return whether sigma was computed from y itself, as its root or as a percentage."""
    if data.sigma is None:
        return False
    agreement = np.sign(np.diff(data.sigma)) * np.sign(np.diff(np.abs(data.y)))
    return bool(agreement.any() and agreement.min() >= 0)


def _impute_outliers(data: Measurements, noise: Noise, model: Model | None) -> Measurements:
    """Return `data` with the weights as its sigma, and each outlier at its expected value.

    Dropping the outliers instead would leave gaps in a regular x.
    """
    rows, root_weights = noise.outlier_rows, noise.root_weights
    if root_weights is None:
        return data
    y, root_weights = data.y.copy(), root_weights.copy()
    curve = model.predictions if model else np.zeros(len(y))
    inliers = np.flatnonzero(root_weights)
    y[rows] = curve[rows] + np.interp(rows, inliers, (y - curve)[inliers])
    root_weights[rows] = np.interp(rows, inliers, root_weights[inliers])
    return replace(data, y=y, sigma=1 / root_weights if (root_weights != 1).any() else None)


def _search_problems(
    problems: list[Problem], types: list[type[Component]], previous: Sequence[Component] | None
) -> tuple[ScoredModel, bool]:
    """Search the first of `problems`, and continue on each larger one that the budget allows."""
    first, *larger = problems
    initial = create_initial_components(first, types)
    search = Search(first, types)
    if previous:
        model = search.update_model(previous)
    elif first.options.is_trend_fixed:
        model = _compare_without_waves(search.find_best_model(initial), types, initial)
    else:
        model = search.find_local_minimum(initial)
        # Under a pattern the tolerance leads to the shapes sooner than a restart does.
        is_restarted = not model.is_autocorrelated
        model = search.escape_local_minimum(model) if is_restarted else model
        if approximate := find_approximate_model(model, types):
            return approximate, True
        model = model if is_restarted else search.escape_local_minimum(model)
    for problem in larger:
        search = Search(problem, types)
        if problem.options.is_model_fixed or search.evaluator.can_continue(model):
            model = search.find_best_model([c.adapt_bounds(larger[-1]) for c in model.components])
        elif _is_sampling_artifact(model, problem):
            model = search.find_best_model(initial)
    return model, False


def _compare_without_waves(
    model: ScoredModel, types: list[type[Component]], initial: list[Component]
) -> ScoredModel:
    """Return the least-squares fit of the requested shapes alone, if its RSS is lower.

    The search for waves allows autocorrelated noise, whose minimum may be far from that one.
    """
    series, options = model.analysis.problem.series, model.analysis.options
    if options.periods or not (model.is_autocorrelated and model.analysis.curved_trends):
        return model
    options = replace(
        options, counts={"sinusoids": 0, **options.counts}, allow_autocorrelation=False
    )
    other = Search(Problem(series, options), types).find_best_model(initial)
    return min(model, other, key=lambda each: optimize_bases(series, each.components)[0].rss)


def _validate_point_count(series: Series, options: FitOptions) -> None:
    counts = {"sinusoids": len(options.periods), **options.counts}
    if "peaks" in counts:
        counts["peaks"] -= options.typed_peak_count
    required = sum(n * TYPES_BY_OPTION[k].count_min_parameters(options) for k, n in counts.items())
    required += options.constant - len(options.periods) * (1 + bool(options.chirp))
    if len(series.t) < required:
        raise ValueError(
            f"Expected at least {required} distinct x, one for each parameter of the requested "
            f"terms. Received: {len(series.t)}"
        )


def _cap_replicates(series: Series) -> Series:
    """Limit the degrees of freedom of the pure error.

    Replicates do not reveal an error that they share, such as a dose that is slightly off. With
    many of them, any such error would be significant enough for another term.
    """
    count = MAX_REPLICATES_PER_X * len(series.t)
    if series.replicate_count <= count:
        return series
    rss = series.replicate_rss * count / series.replicate_count
    return replace(series, replicate_count=count, replicate_rss=rss)


def _create_problems(series: Series, options: FitOptions) -> list[Problem]:
    """Return the problem on samples of growing size. Each searches the frequencies of the last."""
    last = Problem(_sample_series(series, SAMPLE_SIZES[-1]), options)
    sizes = SAMPLE_SIZES[:1] if options.is_model_fixed else SAMPLE_SIZES[:-1]
    samples = [_sample_series(series, n) for n in sizes if len(series.t) > MIN_SAMPLING_RATIO * n]
    max_cycles = min(last.frequencies.max_cycles, MAX_TRANSFORM_CYCLES) if samples else None
    return [*(Problem(sample, options, max_cycles) for sample in samples), last]


def _sample_series(series: Series, size: int) -> Series:
    """Return a stratified random sample of about `size` points, which includes both ends."""
    count = len(series.t)
    if count <= size:
        return series
    rows = ((np.arange(size) + np.random.default_rng(0).random(size)) * (count / size)).astype(int)
    return series.select_rows(np.unique(np.r_[0, rows, count - 1]))


def _is_sampling_artifact(model: ScoredModel, larger: Problem) -> bool:
    """Return whether a larger sample shows that the shapes of `model` only approximate a drift.

    A random sample is irregular, which makes a smooth drift look like shapes plus noise.
    """
    if not (model.noise.correlation.is_smooth and model.analysis.curved_trends):
        return False
    series = larger.series
    options = SearchNoiseOptions(
        model.parameter_count, allow_outliers=False, allow_autocorrelation=True
    )
    with_shapes, with_constant = (
        estimate_noise(series, series.apply_weights(series.z - curve), options).deviance
        for curve in (model.analysis.solution.evaluate_curve(series.t), series.z.mean())
    )
    return with_constant < with_shapes + compute_complexity_penalty(larger, model.components, True)


def _find_drift_alternative(model: ScoredModel) -> ScoredModel | None:
    """Return the best model with autocorrelated noise and no shapes, if it is plausible."""
    analysis, problem, options = model.analysis, model.analysis.problem, model.analysis.options
    can_drift = options.constant and options.allow_autocorrelation and not options.is_trend_fixed
    if not (can_drift and analysis.curved_trends) or model.is_exact:
        return None
    series = analysis.series
    if (
        series.is_absolute
        and not model.is_autocorrelated
        and analysis.variance < 2 * series.min_variance
    ):
        return None  # the shapes leave about the known noise
    # The search may still extend the constant to a line.
    search = Search(problem, [cls for cls in COMPONENT_TYPES if not cls.IS_APERIODIC])
    components = analysis.remove_components(analysis.curved_trends)
    initial = search.evaluator.optimize_components(analysis.series, components)
    if initial.score > model.score + analysis.series.halving_penalty:
        return None
    alternative = search.run_stepwise_selection(initial)
    margin = DRIFT_PLAUSIBILITY_MARGIN * problem.parameter_penalty
    is_plausible = alternative.is_autocorrelated and alternative.score < model.score + margin
    return alternative if is_plausible else None
