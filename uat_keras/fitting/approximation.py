"""The search for a model within a tolerance, for precise data whose shapes are not ideal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .components.base import Component, create_initial_components
from .components.kink import Kink
from .discrepancy import add_discrepancy
from .drift import has_visible_drift
from .moves import measure_size
from .noise import has_pattern
from .problem import Problem
from .scoring import ScoredModel
from .search import Search

MAX_SIMPLE_SHAPE_COUNT = 3  # more shapes, of several types, may be fitting each other's defects
MAX_PERIODIC_FRACTION = 0.05  # of the variance: stronger waves would be taken for a row of peaks
MIN_SLOW_RANGE = 4.0  # in the root of the summed squared steps; a random walk rarely exceeds it

type Types = Sequence[type[Component]]


def find_approximate_model(model: ScoredModel, types: Types) -> ScoredModel | None:
    """Return the model with the fewest terms within the tolerance, if it is the better answer.

    That is possible if `model` leaves a pattern, or is cluttered, on a smooth aperiodic curve.
    """
    problem = model.analysis.problem
    # Kinks can patch any curve to within a tolerance, so they compete only as an exact polyline.
    smooth_types = [cls for cls in types if cls is not Kink]
    if not (
        _may_be_inexact(model) and (components := _select_within_tolerance(model, smooth_types))
    ):
        return None
    approximate = refine_approximation(problem, smooth_types, components)
    if Kink in types and not approximate.is_exact:
        polyline = Search(problem, [Kink]).build_by_family(
            create_initial_components(problem, types)
        )
        has_noise_only = polyline.is_exact or not has_pattern(polyline.noise.residual)
        is_simple = has_noise_only and polyline.parameter_count < 2 * approximate.parameter_count
        if is_simple and polyline.score < approximate.score - problem.series.halving_penalty:
            return polyline
    return approximate


def _is_cluttered(model: ScoredModel) -> bool:
    shapes = model.analysis.curved_trends
    return len(shapes) > MAX_SIMPLE_SHAPE_COUNT and len(set(map(type, shapes))) > 1


def _may_be_inexact(model: ScoredModel) -> bool:
    """Return False if `model` is adequate, or if the series is periodic or a rough time series."""
    analysis, series = model.analysis, model.analysis.series
    if not (_is_cluttered(model) or model.is_autocorrelated) or model.is_exact or series.in_days:
        return False
    waves = [component for component in model.components if not component.IS_APERIODIC]
    periodic_variance = analysis.solution.evaluate_curve(series.t, waves).var()
    # A random walk of n steps spans about √n of them. A slow curve spans many more.
    steps = np.diff(series.z)
    is_slow = np.ptp(series.z) > MIN_SLOW_RANGE * np.linalg.norm(steps)
    is_smooth = is_slow or model.noise.correlation.is_smooth or analysis.curved_trends
    is_random_walk = has_visible_drift(model) and not is_smooth
    return not (is_random_walk or periodic_variance > MAX_PERIODIC_FRACTION * series.z.var())


def _select_within_tolerance(model: ScoredModel, types: Types) -> Sequence[Component] | None:
    """Return the components that the tolerance prefers to those of `model`, if there are any."""
    problem, shape_count = model.analysis.problem, len(model.analysis.curved_trends)
    if not (series := add_discrepancy(model.analysis.series.with_independent_noise())):
        return None
    options = replace(problem.options, detect_outliers=False, allow_autocorrelation=False)
    search = Search(Problem(series, options), types)
    current = search.evaluator.optimize_components(series, model.components)
    if current.analysis.excess < problem.parameter_penalty and not _is_cluttered(model):
        return current.components if has_visible_drift(model) else None  # they need no drift
    best = search.build_by_family(create_initial_components(problem, types))
    is_simpler = len(best.analysis.curved_trends) < shape_count
    is_better = best.score < current.score and (is_simpler or model.is_autocorrelated)
    return best.components if is_better and best.analysis.excess < len(series.t) else None


def refine_approximation(
    problem: Problem, types: Types, components: Sequence[Component]
) -> ScoredModel:
    """Return `components` fitted to `problem`. Their shapes may change, but not their number."""
    problem = Problem(problem.series, replace(problem.options, allow_autocorrelation=False))
    search = Search(problem, types, max_size=measure_size(components))
    components = [component.adapt_bounds(problem) for component in components]
    initial = search.evaluator.optimize_components(problem.series, components, is_lookahead=True)
    model = search.run_stepwise_selection(initial, is_lookahead=True)
    if has_pattern(model.noise.residual):
        return model
    return search.run_swaps(search.evaluator.optimize_components(problem.series, model.components))
