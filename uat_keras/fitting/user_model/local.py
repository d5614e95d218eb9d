"""The convergence of one set of values to the nearest minimum, to full precision."""

from dataclasses import replace

import numpy as np

from ...arrays import EPS, Array
from . import jumps
from .problem import RSS_RESOLUTION, Problem
from .reduction import FINE_ROW_COUNT

MAX_STEP_COUNT = 200


def refine_locally(problem: Problem, values: Array) -> tuple[Array, float]:
    """Return the values at the minimum nearest to `values`, and their RSS."""
    values, rss = _refine_smoothly(problem, values.clip(*problem.limits))
    candidates = jumps.list_candidates(problem, values) if rss < np.inf else ()
    for _ in range(MAX_STEP_COUNT if candidates else 0):
        previous_rss = rss
        for index in candidates:
            values, rss = jumps.search_coordinate(problem, values, rss, index)
        # Steps that cross a row are rejected, which would stall the other parameters too.
        values, rss = _refine_smoothly(problem.with_fixed(candidates, values), values)
        if not rss < previous_rss * (1 - RSS_RESOLUTION):
            break
        values, rss = _refine_smoothly(problem, values)
    return values, rss


def _refine_smoothly(problem: Problem, values: Array) -> tuple[Array, float]:
    # A long series has converged on its bins already, so a slow descent is not worth following.
    max_steps = int(MAX_STEP_COUNT * min(1, FINE_ROW_COUNT / len(problem.rows.x)) ** 0.5)
    (values,), (rss,) = problem.refine_batch(values[None], max_steps, EPS, RSS_RESOLUTION)
    if (values == problem.limits)[:, problem.linear].any():
        # Projection never releases a linear parameter from its limit, but the optimizer does.
        return _refine_smoothly(replace(problem, linear=()), values)
    return values, float(rss)
