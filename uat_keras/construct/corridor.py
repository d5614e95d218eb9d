"""The polyline with the fewest knots that stays inside a corridor around a curve.

This is the minimum-link path algorithm of Imai and Iri (1986). Each segment extends as far as any
line is visible along the corridor, and the next may start anywhere on its last part, the window.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ..arrays import Array

Point = tuple[float, float]
Line = tuple[float, float, float]  # a point on it, and its slope
# Side 0 is the upper boundary. Side 1 is the negated lower one, so that one rule serves both.
Boundaries = tuple[list[float], list[float]]
Window = tuple[list[Point], list[Point]]  # where a segment may start: a convex chain on each side


class Visibility(NamedTuple):
    """How far lines through a window stay inside the corridor.

    Attributes:
        end: The first sample that none of them reaches.
        steepest: For each side, the line with the extreme slope towards it.
        side: The side whose steepest line reaches furthest, and then crosses the other boundary.
        contact: The sample at which that line last touches its own boundary.
    """

    end: int
    steepest: list[Line]
    side: int = 0
    contact: int = 0


def simplify_polyline(x: Array, y: Array, tolerance: float) -> Array:
    """Return, by bisection, the indices of samples whose chords are within `tolerance` of all."""
    is_kept = np.zeros(len(x), bool)
    is_kept[[0, -1]] = True
    rows = np.arange(len(x))  # those under the chords that are still to be tested
    while len(rows):
        ends = np.flatnonzero(is_kept[rows])
        error = np.abs(y[rows] - np.interp(x[rows], x[rows[ends]], y[rows[ends]]))
        is_coarse = np.maximum.reduceat(error, ends[:-1]) > tolerance
        is_kept[rows[(ends[:-1] + ends[1:])[is_coarse] // 2]] = True
        is_pending = np.append(np.repeat(is_coarse, np.diff(ends)), False)
        is_pending[ends[1:][is_coarse]] = True
        rows = rows[is_pending]
    return np.flatnonzero(is_kept)


def find_minimum_link_path(x: Array, y: Array, half_width: float) -> tuple[Array, Array]:
    """Return the knots and heights of the path within ±`half_width` of the polyline `x`, `y`."""
    xs = x.tolist()
    boundaries = (y + half_width).tolist(), (half_width - y).tolist()
    lines: list[Line] = []
    spans: list[tuple[float, float]] = []  # the x between which each line meets the next
    visibility = _compute_visibility(
        xs, boundaries, ([(xs[0], boundaries[0][0])], [(xs[0], boundaries[1][0])]), 1
    )
    while visibility.end < len(xs):
        x0, y0, slope = visibility.steepest[visibility.side]
        lines.append((x0, -y0, -slope) if visibility.side else (x0, y0, slope))
        window, exit_x = _find_next_window(xs, boundaries, visibility)
        spans.append((xs[visibility.contact], exit_x))
        visibility = _compute_visibility(xs, boundaries, window, visibility.end)

    # Any line between the two steepest ends the path; take the one midway.
    (ax, ay, a), (bx, by, b) = visibility.steepest
    lines.append((xs[-1], (ay + a * (xs[-1] - ax) - by - b * (xs[-1] - bx)) / 2, (a - b) / 2))
    return _intersect_lines(np.array(lines), np.array(spans).reshape(-1, 2), x[0], x[-1])


def _find_next_window(
    xs: list[float], boundaries: Boundaries, visibility: Visibility
) -> tuple[Window, float]:
    """Return the window from the line's last contact to its exit from the corridor, and that x."""
    end, steepest, side, contact = visibility
    x0, y0, slope = steepest[side]
    before, after = (y0 + slope * (xs[k] - x0) + boundaries[1 - side][k] for k in (end - 1, end))
    fraction = before / (before - after) if before > 0 else 0.0
    exit_x = xs[end - 1] + fraction * (xs[end] - xs[end - 1])
    exit_x = min(exit_x, math.nextafter(xs[end], -math.inf))
    own: list[Point] = []
    for k in range(contact, end):
        _extend_hull(own, xs[k], boundaries[side][k])
    other = [(exit_x, -(y0 + slope * (exit_x - x0)))]
    return ((other, own) if side else (own, other)), exit_x


def _compute_visibility(
    xs: list[float], boundaries: Boundaries, start: Window, first: int
) -> Visibility:
    """Follow the corridor from the sample `first`, for as long as a line through `start` fits."""
    hulls = deque(start[0]), deque(start[1])
    steepest = [
        _find_tangent(hulls[1 - side], xs[first], boundaries[side][first]) for side in (0, 1)
    ]
    contacts = [first, first]
    for side in (0, 1):
        _extend_hull(hulls[side], xs[first], boundaries[side][first])
    for i in range(first + 1, len(xs)):
        x = xs[i]
        heights = [y0 + slope * (x - x0) for x0, y0, slope in steepest]
        for side in (0, 1):
            if heights[side] < -boundaries[1 - side][i]:
                return Visibility(i, steepest, side, contacts[side])
        tightened = [side for side in (0, 1) if boundaries[side][i] < heights[side]]
        for side in tightened:
            steepest[side] = _find_tangent(hulls[1 - side], x, boundaries[side][i])
            contacts[side] = i
        for side in tightened:
            _extend_hull(hulls[side], x, boundaries[side][i])
    return Visibility(len(xs), steepest)


def _find_tangent(hull: deque[Point], x: float, y: float) -> Line:
    """Return the steepest line through (x, y) that clears `hull`; pop the vertices it passes."""
    x0, y0 = hull[0]
    slope = (y + y0) / (x - x0)
    while len(hull) > 1:
        x1, y1 = hull[1]
        if (y + y1) / (x - x1) > slope:
            break
        hull.popleft()
        x0, y0, slope = x1, y1, (y + y1) / (x - x1)
    return x0, -y0, slope


def _extend_hull(hull: list[Point] | deque[Point], x: float, y: float) -> None:
    """Add a point on the right of a lower convex hull."""
    while len(hull) > 1:
        (x0, y0), (x1, y1) = hull[-2], hull[-1]
        if (y1 - y0) * (x - x0) < (y - y0) * (x1 - x0):
            break
        hull.pop()
    hull.append((x, y))


def _intersect_lines(lines: Array, spans: Array, low: float, high: float) -> tuple[Array, Array]:
    """Return the knots and heights at which each line meets the next, inside its span."""
    x0, y0, slope = lines.T

    def evaluate_lines(rows: slice, x: Array) -> Array:
        return y0[rows] + slope[rows] * (x - x0[rows])

    current, following = slice(None, -1), slice(1, None)
    gap = evaluate_lines(following, spans[:, 0]) - evaluate_lines(current, spans[:, 0])
    slope_change = slope[current] - slope[following]
    intersections = spans[:, 0] + np.divide(
        gap, slope_change, out=np.zeros_like(gap), where=slope_change != 0
    )
    knots = np.concatenate([[low], intersections.clip(*spans.T), [high]])
    heights = np.append(
        evaluate_lines(slice(0, 1), knots[:1]), evaluate_lines(slice(None), knots[1:])
    )
    knots, first = np.unique(knots, return_index=True)
    return knots, heights[first]
