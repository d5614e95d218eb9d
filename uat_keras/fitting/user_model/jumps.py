"""Parameters at which a curve jumps, such as x0 in (x > x0). Derivatives say nothing about them."""

from typing import NamedTuple

import numpy as np

from ...arrays import EPS, Array
from ...expressions.rounding import round_to_tolerance
from .curves import FormulaCurve, Indices
from .problem import MAX_Z, RSS_RESOLUTION, Problem

BISECTION_COUNT = 10  # of ln(distance), which locate the end of an interval to 4%


class Jump(NamedTuple):
    """The values at the two ends of a parameter's profile likelihood interval of `MAX_Z` errors."""

    low: Array
    high: Array


def list_candidates(problem: Problem, values: Array) -> Indices:
    """Return the free parameters on which the curve may depend discontinuously."""
    curve, nonlinear = problem.curve, problem.nonlinear
    if isinstance(curve, FormulaCurve):
        return tuple(index for index in curve.jump_candidates if index in nonlinear)
    derivatives = curve.compute_derivatives(problem.rows.x, values[None], nonlinear)
    # A difference is zero at every row, or else not zero only at the one that it has crossed.
    return tuple(i for i, row in zip(nonlinear, derivatives) if np.count_nonzero(row) <= 1)


def search_coordinate(
    problem: Problem, values: Array, rss: float, index: int
) -> tuple[Array, float]:
    """Return `values` and their RSS after a compass search along the parameter `index`."""
    gaps, step = np.diff(problem.rows.x), _get_scale(problem, values, index) / 2
    min_step = step * gaps.min(where=gaps > 0, initial=gaps.max()) / gaps.sum() / 2
    while step > min_step:
        trials, trial_rss = _shift_parameter(problem, values, index, np.array([-step, step]))
        if trial_rss.min() < rss * (1 - RSS_RESOLUTION**2):
            values, rss = trials[np.argmin(trial_rss)], float(trial_rss.min())
        else:
            step /= 2
    return values, rss


def find_jumps(problem: Problem, values: Array) -> dict[int, Jump]:
    """Return the parameters whose derivative misses most of their effect on the curve."""
    jumps, x = {}, problem.rows.x
    for index in list_candidates(problem, values):
        jump = _profile_parameter(problem, values, index)
        ends = np.array([values, values])
        ends[:, index] += 2 * (np.array(jump)[:, index] - values[index])  # past the next rows
        change = np.abs(np.diff(problem.curve.evaluate(x, ends), axis=0)).max()
        slope = np.abs(problem.curve.compute_derivatives(x, values[None], (index,))).max()
        if not slope or change > 2 * slope * np.ptp(ends[:, index]):
            jumps[index] = jump
    return jumps


def center_jumps(problem: Problem, values: Array) -> Array:
    """Return `values` with each jump midway between the rows on either side of it."""
    for index in list_candidates(problem, values):
        rss = problem.solve_linear(values[None]).rss[0]
        low, high = _profile_parameter(problem, values, index, problem.get_resolution(rss))
        center, width = (low[index] + high[index]) / 2, high[index] - low[index]
        centered = values.copy()
        centered[index] = round_to_tolerance(center, width / BISECTION_COUNT)
        (centered,), (new_rss,), *_ = problem.solve_linear(centered[None])
        values = (
            centered if new_rss <= rss * (1 + RSS_RESOLUTION**2) + problem.rss_floor else values
        )
    return values


def _profile_parameter(
    problem: Problem, values: Array, index: int, increase: float | None = None
) -> Jump:
    """Return the furthest values on either side whose RSS is higher by at most `increase`."""
    rss = problem.solve_linear(values[None]).rss[0]
    if increase is None:
        increase = MAX_Z**2 * problem.estimate_variance(rss)
    outer = _get_scale(problem, values, index) * np.array([-1, 1])
    inner = EPS * outer
    for _ in range(BISECTION_COUNT):
        middle = inner * np.sqrt(outer / inner)
        is_inside = _shift_parameter(problem, values, index, middle)[1] <= rss + increase
        inner, outer = np.where(is_inside, middle, inner), np.where(is_inside, outer, middle)
    return Jump(*_shift_parameter(problem, values, index, inner)[0])


def _shift_parameter(
    problem: Problem, values: Array, index: int, shifts: Array
) -> tuple[Array, Array]:
    trials = np.tile(values, (len(shifts), 1))
    trials[:, index] = (values[index] + shifts).clip(*problem.limits[:, index])
    return problem.solve_linear(trials)[:2]


def _get_scale(problem: Problem, values: Array, index: int) -> float:
    x, value = problem.rows.x, values[index]
    return (
        np.ptp(x) if index in problem.curve.locations or x[0] <= value <= x[-1] else abs(value) or 1
    )
