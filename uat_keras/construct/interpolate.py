"""Bernstein's construction: a ReLU network through given points (equations 3 to 7)."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..expressions.terms import ReLU
from ..results.network import Network
from ..validation import (
    create_argument_error,
    validate_column,
    validate_finite,
    validate_integer,
    validate_same_length,
    validate_size,
)
from .target import MAX_NEURONS, Target, list_interior_points, measure_accuracy

DEFAULT_NEURONS = 20
BISECTION_COUNT = 3  # of each gap between knots, which gives seven points to measure the error at


def interpolate(f: Any, interval: Any = None, neurons: int | None = None) -> Network:
    """Build the ReLU network that joins points with straight lines, and is constant beyond them.

    Args:
        f: A function, which is sampled at evenly spaced knots. Or the x of given points, or a list
            of (x, y) pairs.
        interval: For a function, (low, high). For given x, their y.
        neurons: For a function, the number of knots, both ends included. By default 20.

    Returns:
        A `Network` with one neuron for each point.

    Raises:
        ValueError: If a value is not finite, or if two points have the same x and different y.

    Example:
        >>> uat.interpolate(np.square, (-2, 2), neurons=3).formula()
        '-2*relu(x + 2) + 4*relu(x) - 2*relu(x - 2) + 4'
    """
    if callable(f):
        target, count = Target(f, interval), DEFAULT_NEURONS if neurons is None else neurons
        knots = np.linspace(*target.interval, validate_integer("neurons", count, 2, MAX_NEURONS))
        return build_measured_network(target, knots, target(knots), *target.sample_grid())
    if neurons is not None:
        raise create_argument_error("neurons", "only with a function", neurons)
    if interval is not None:
        return _interpolate_points(x=f, y=interval)
    if np.ndim(f) != 2 or np.shape(f)[1] != 2:
        raise ValueError(
            "Expected a function and an interval, x and y, or a list of (x, y) pairs. "
            f"Received: one argument of shape {np.shape(f)}"
        )
    return _interpolate_points(*np.transpose(f))


def _interpolate_points(x: Any, y: Any) -> Network:
    x = validate_finite("x", validate_column("x", x))
    y = validate_finite("y", validate_column("y", y))
    validate_same_length(x=x, y=y)
    x, y = np.unique(np.column_stack([x, y]), axis=0).T
    validate_size("the number of distinct points", len(x), MAX_NEURONS, minimum=2)
    return measure_accuracy(_build_network(x, y), x, y, "those given")


def _build_network(knots: Array, heights: Array) -> Network:
    """Return the network through sorted points: each weight is the change of slope at its knot."""
    if not (gaps := np.diff(knots)).all():
        raise ValueError(
            f"Expected distinct knots. Received: two at x = {knots[gaps.argmin()]:.15g}"
        )
    terms = tuple(ReLU.from_points(knots, heights))
    return Network(terms, float(heights[0]), (float(knots[0]), float(knots[-1])))


def build_measured_network(f: Target, knots: Array, heights: Array, x: Array, y: Array) -> Network:
    """Return the network through `knots`, measured at the samples `x`, `y` and around the knots."""
    network, new_x = _build_network(knots, heights), knots
    for _ in range(BISECTION_COUNT):
        new_x = np.sort(np.append(new_x, list_interior_points(new_x)), kind="stable")
    description = "a dense grid, every knot, and seven points between neighbouring knots"
    return measure_accuracy(network, *f.add_samples(x, y, new_x), description)
