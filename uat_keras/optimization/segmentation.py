"""Initial knots for continuous piecewise-linear regression, by dynamic programming."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Array

RIDGE = 1e-9  # of the smallest weight: keeps a segment without points from dividing by zero


def iter_segmentations(
    t: Array, y: Array, weights: Array, candidates: Array
) -> Iterator[tuple[float, Array]]:
    """Yield the weighted RSS and the interior knots of the fits with 0, 1, 2, ... knots.

    The RSS of a polyline up to a knot is a quadratic in its height there. Each candidate keeps
    only the quadratic with the lowest minimum. That is not always the one that continues best, so
    the result is an initial guess for a local search, and is seldom far from the optimum.

    Args:
        t: Sorted.
        candidates: The sorted locations that a knot may have, from `t[0]` to `t[-1]`.
    """
    aa, ab, bb, ya, yb, yy = _compute_segment_quadratics(t, y, weights, candidates)
    ridge = RIDGE * weights[weights > 0].min()
    columns = np.arange(len(candidates))
    p, q, r = np.zeros((3, len(candidates), 1))  # the quadratics p·h² − 2q·h + r
    r[1:] = np.inf
    predecessors = []  # for each segment so far, its best start for each end
    for _ in range(len(candidates) - 1):
        # Append a segment from each candidate (rows) to each (columns), minimizing over its first
        # height.
        curvature, linear = p + aa + ridge, q + ya
        coupling = ab / curvature
        p, q = np.maximum(bb - ab * coupling, 0) + ridge, yb - linear * coupling
        r = r + yy - linear**2 / curvature
        minima = r - q**2 / p
        best = minima.argmin(axis=0)
        p, q, r = (values[best, columns, None] for values in (p, q, r))
        predecessors.append(best)
        yield float(minima[best[-1], -1]), candidates[_trace_knots(predecessors)]


def _trace_knots(predecessors: list[Array]) -> list[int]:
    """Return the interior knots, left to right, of the best polyline to the last candidate."""
    knots, index = [], -1
    for starts in reversed(predecessors[1:]):
        index = starts[index]
        knots.append(index)
    return knots[::-1]


def _compute_segment_quadratics(
    t: Array, y: Array, w: Array, candidates: Array
) -> tuple[Array, ...]:
    """Return the RSS of one segment from each candidate (rows) to each candidate (columns).

    With heights a and b at its ends, the RSS is aa·a² + 2ab·a·b + bb·b² − 2ya·a − 2yb·b + yy.
    """
    cell = np.searchsorted(candidates[1:-1], t, side="right")
    u = t - candidates[cell]  # moments about the cell's start, since those about 0 would cancel
    n, su, suu, sy, syu, syy = (
        np.bincount(cell, values, len(candidates) - 1)
        for values in (w, w * u, w * u * u, w * y, w * y * u, w * y * y)
    )
    width = candidates - candidates[:, None]
    d = width[:, :-1]  # from a segment's start to each cell's
    shifted_moments = n, su + d * n, suu + d * (2 * su + d * n), sy, syu + d * sy, syy
    sums = np.zeros((len(shifted_moments), *width.shape))
    for total, moments in zip(sums, shifted_moments):
        np.cumsum(moments * (d >= 0), axis=1, out=total[:, 1:])
    n, su, suu, sy, syu, syy = sums  # now over whole segments
    is_forward = width > 0
    width[~is_forward] = 1
    sb, bb, yb = su / width, suu / width**2, syu / width
    aa = np.maximum(n - 2 * sb + bb, 0)
    return aa, sb - bb, bb, sy - yb, yb, np.where(is_forward, syy, np.inf)
