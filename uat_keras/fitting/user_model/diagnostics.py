"""What the data does not determine about a model: redundancy, limits and competing minima."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...arrays import Array
from ...optimization.linear import compute_covariance_factor, compute_qr_factor
from .curves import Indices
from .problem import MAX_MAGNITUDE, MAX_Z, RSS_RESOLUTION, Problem
from .reduction import FINE_ROW_COUNT, reduce_around
from .search import HALVING_SCHEDULE, INITIAL_DAMPING
from .symmetry import choose_conventional

UNIDENTIFIABLE_ERROR = 100  # times its value: the standard error that such a parameter is given


def compute_jacobian_factor(problem: Problem, values: Array, indices: Indices) -> Array:
    """Return the triangular factor of the weighted Jacobian for the parameters at `indices`."""
    if not indices:
        return np.zeros((0, 0))
    x, _, root_weights = problem.rows
    jacobian = problem.curve.compute_derivatives(x, values[None], indices)[:, 0]
    return compute_qr_factor(jacobian * root_weights)


def find_null_directions(factor: Array, values: Array, tolerance: float) -> Array:
    """Return, as columns, large changes of `values` that the Jacobian `factor` maps to zero."""
    norms = np.hypot.reduce(factor, axis=0, initial=np.finfo(float).tiny ** 0.5)
    _, singular_values, vectors = np.linalg.svd(factor / norms)
    vectors = vectors[singular_values <= tolerance]
    vectors = np.where(np.abs(vectors) > tolerance**0.5, vectors, 0) / norms
    sizes = np.abs(vectors) / np.where(values, np.abs(values), 1)
    smallest = sizes.min(axis=1, where=sizes > 0, initial=np.inf)
    return vectors.T * UNIDENTIFIABLE_ERROR / smallest


def describe_unidentifiable(names: Iterable[str]) -> Iterator[str]:
    if listed := ", ".join(f"`{name}`" for name in names):
        yield (
            f"Not identifiable: {listed}. Other values give the same curve at these x, so fix one "
            "with `fixed` or simplify the model."
        )


def iter_origin_warnings(problem: Problem, values: Array, is_singular: bool) -> Iterator[str]:
    """Yield a warning if x is far from 0 and that shows, as in exp(-x/tau) of a timestamp."""
    x, magnitudes = problem.rows.x, np.abs(values[values != 0])
    is_extreme = (np.abs(np.log(magnitudes)) > np.log(MAX_MAGNITUDE) / 2).any()
    if (is_singular or is_extreme) and np.abs(x).min() > np.ptp(x) and not problem.curve.locations:
        yield (
            "x is far from 0, so the best parameters may be beyond the range or the precision of "
            f"a float. Write (x - {x[0]:.10g}) for x in the model."
        )


def iter_limit_warnings(problem: Problem, values: Array, indices: Indices) -> Iterator[str]:
    for index in indices:
        for side, limit in zip(("lower", "upper"), problem.limits[:, index]):
            if values[index] == limit:
                yield (
                    f"`{problem.curve.names[index]}` is at its {side} bound, {limit:g}: the data "
                    "prefers a value beyond it, and the errors do not allow for the bound."
                )


def iter_weak_warnings(
    problem: Problem, values: Array, errors: Array, indices: Iterable[int]
) -> Iterator[str]:
    """Yield a warning for nonlinear parameters whose error is beyond the linear approximation."""
    curve, x = problem.curve, problem.rows.x
    names = [
        f"`{curve.names[index]}`"
        for index in indices
        if MAX_Z * errors[index] > (np.ptp(x) if index in curve.locations else abs(values[index]))
        and not _is_nearly_linear(problem, values, index, MAX_Z * errors[index])
    ]
    if names:
        yield (
            f"The data barely determines {', '.join(names)}: very different values fit as well, "
            "so the standard errors are only a guide."
        )


@np.errstate(all="ignore")
def _is_nearly_linear(problem: Problem, values: Array, index: int, step: float) -> bool:
    """Return whether the curve bends less than it moves, one `step` either side of `values`."""
    trials = values + np.outer([-step, 0, step], np.arange(len(values)) == index)
    low, center, high = problem.curve.evaluate(problem.rows.x, trials)
    return bool(np.linalg.norm(high + low - 2 * center) < np.linalg.norm(high - low) / 4)


def estimate_errors(problem: Problem, values: Array, indices: Indices, factor: Array) -> Array:
    """Return each parameter's standard error under independent noise: 0 if not among `indices`."""
    errors = np.zeros(len(values))
    if indices:
        variance = problem.estimate_variance(problem.solve_linear(values[None]).rss[0])
        unit_factor = compute_covariance_factor(factor, len(problem.rows.x))
        errors[[*indices]] = np.hypot.reduce(unit_factor, axis=1) * np.sqrt(variance)
    return errors


@np.errstate(all="ignore")
def list_minimum_warnings(
    problem: Problem, values: Array, errors: Array, finalists: Array
) -> list[str]:
    """Return a warning if one of `finalists` leads to a distant minimum that fits as well."""
    if not len(finalists):
        return []
    finalists = finalists.clip(*problem.limits)  # a joint fit may have moved its shared values
    fine = reduce_around(problem, values, FINE_ROW_COUNT)
    rss = problem.solve_linear(values[None]).rss[0]
    threshold = MAX_Z**2 * problem.estimate_variance(rss)
    count, max_steps = HALVING_SCHEDULE[1]
    fine_rss, *finalist_rss = fine.solve_linear(np.vstack([values, finalists])).rss
    _, distinct = np.unique(np.log(finalist_rss).round(3), return_index=True)
    # The search has nearly converged them, so those that are still twice as bad are left out.
    indices = [i for i in distinct[:count] if finalist_rss[i] < 2 * (fine_rss + threshold)]
    others = finalists[[i for i in indices if _find_distant(finalists[i], values, errors).any()]]
    if not len(others):
        return []
    others, others_rss = fine.refine_batch(others, max_steps, RSS_RESOLUTION, INITIAL_DAMPING)
    x = fine.rows.x
    x = np.append(x, (x[1:] + x[:-1]) / 2)  # an alias differs only between the rows
    curve = problem.curve.evaluate(x, values[None])[0]
    for other in others[others_rss < fine_rss + threshold]:
        change = np.abs(problem.curve.evaluate(x, other[None])[0] - curve).max()
        is_distant = _find_distant(other, values, errors)
        if not is_distant.any() or change < RSS_RESOLUTION**0.5 * np.ptp(curve):
            continue
        other = choose_conventional(problem, other, values)
        is_distant = _find_distant(other, values, errors)
        if is_distant.any() and problem.solve_linear(other[None]).rss[0] < rss + threshold:
            names = problem.curve.names
            listed = ", ".join(f"{names[i]} = {other[i]:.6g}" for i in np.flatnonzero(is_distant))
            return [f"Another minimum fits as well, with {listed}. `bounds` can select either."]
    return []


def _find_distant(other: Array, values: Array, errors: Array) -> Array:
    """Return a mask of the parameters whose intervals about the two values are disjoint."""
    return (errors > 0) & (np.abs(other - values) > 2 * MAX_Z * errors)
