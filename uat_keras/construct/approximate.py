"""`approximate`, and its search for ReLUs of one input. `dense` has the search for the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arrays import EPS, Array, Interval
from ..expressions.rounding import round_to_tolerance
from ..results.hidden_layer import ACTIVATIONS
from ..results.network import Network
from ..validation import (
    create_argument_error,
    create_generator,
    validate_choice,
    validate_integer,
    validate_interval,
    validate_positive,
    validate_size,
)
from .corridor import find_minimum_link_path, simplify_polyline
from .dense.search import MAX_DENSE_NEURONS, Progress, search_network
from .interpolate import build_measured_network
from .least_squares import optimize_knots
from .target import MAX_NEURONS, Target, TooManyNeuronsError, list_interior_points

MAX_INPUTS = 8
MIN_RELATIVE_TOLERANCE = 1000 * EPS  # of max|f|: below it, rounding in the sum of neurons dominates
# The margin is the fraction of the tolerance that is reserved for the error between the samples.
# A small one saves neurons but needs many samples for each, which only small networks can afford.
FIRST_MARGIN_BOUNDS = 5e-4, 0.03  # between them it is (neurons / MARGIN_NEURON_SCALE)²
MARGIN_NEURON_SCALE = 15_000
FALLBACK_MARGINS = 0.06, 0.3  # for a noisy f, on which the first fails
MAX_JUMP_MARGIN = 0.05  # added for steps of f that float64 cannot resolve
# Sampling stops beyond these counts: in the first refinement, and for each margin.
MAX_INITIAL_SAMPLES = 30 * MAX_NEURONS
BASE_SAMPLES, SAMPLES_PER_NEURON = 10**6, 200
JUMP_DISPLAY_RESOLUTIONS = 100  # to which a jump's location is rounded, so that 0 prints as 0


def approximate(
    f: Callable[..., Any],
    interval: Interval | Sequence[Interval],
    neurons: int | None = None,
    *,
    tolerance: float | None = None,
    activation: str | None = None,
    seed: int | None = 0,
    progress: Progress | None = None,
) -> Network:
    """Build a network with one hidden layer for `f` on an interval or a box.

    `f` is known only where it is sampled: first at about 33,000 points, then wherever the error
    is large. A feature that lies wholly between the samples is missed.

    Args:
        f: Called as f(x), or as f(x0, x1, ...), with arrays if it accepts them, else with numbers.
        interval: (low, high), or a box: a list of such pairs, one for each of up to 8 inputs.
        neurons: Minimize the error of this many neurons. The limit is 100,000 for ReLUs of one
            input, where both ends count as neurons. Otherwise it is 2,000, and the network is
            smaller if fewer neurons reach the float64 rounding error.
        tolerance: Instead, find a small network whose largest absolute error is at most this.
        activation: "relu", "sin", "tanh" or "sigmoid". By default "relu" for one input, and "sin"
            for several. A ReLU network of one input is constant outside its interval.
        seed: The same seed gives the same network. ReLUs of one input need no random numbers.
        progress: Called after each round with a line of text and the fraction of the budget spent.
            ReLUs of one input have no rounds.

    Returns:
        A `Network`. Its `accuracy` has the measured error and how it was measured.

    Raises:
        ValueError: If not exactly one of `neurons` and `tolerance` is given, if `f` is not finite,
            or if `tolerance` cannot be met, as at a discontinuity.

    Example:
        >>> uat.approximate(np.sqrt, (0, 1), tolerance=1e-3).neurons
        17
        >>> network = uat.approximate(np.hypot, [(1, 2), (1, 2)], tolerance=1e-9)
        >>> network.predict([[1.2, 1.6]]).round(8)
        array([2.])
    """
    box, rng = _validate_box(interval), create_generator(seed)
    if activation is None:
        activation = "relu" if len(box) == 1 else "sin"
    validate_choice("activation", activation, ACTIVATIONS)
    if (neurons is None) == (tolerance is None):
        raise ValueError(
            f"Expected exactly one of `neurons` and `tolerance`. Received: {neurons=}, {tolerance=}"
        )
    if progress is not None and not callable(progress):
        raise create_argument_error("progress", "to be a function of (text, fraction)", progress)
    if tolerance is not None:
        tolerance = validate_positive("tolerance", tolerance)
    if len(box) > 1 or activation != "relu":
        if neurons is not None:
            neurons = validate_integer("neurons", neurons, 1, MAX_DENSE_NEURONS)
        return search_network(f, box, activation, neurons, tolerance, rng, progress)
    target = Target(f, box[0])
    if tolerance is not None:
        return _approximate_within(target, tolerance)
    neurons = validate_integer("neurons", neurons, 2, MAX_NEURONS)
    x, y = target.sample_grid()
    return build_measured_network(target, *optimize_knots(target, x, y, neurons), x, y)


def _validate_box(interval: Any) -> list[Interval]:
    """Return one interval, or an iterable of them, as a list of intervals."""
    items = list(interval) if np.iterable(interval) else []
    if not any(np.iterable(item) and not isinstance(item, str) for item in items):
        return [validate_interval("interval", tuple(items) or interval)]
    validate_size("the number of inputs", len(items), MAX_INPUTS)
    return [validate_interval(f"interval[{index}]", item) for index, item in enumerate(items)]


def _approximate_within(f: Target, tolerance: float) -> Network:
    """Return the smallest network within `tolerance`, widening the margin until one is."""
    x, y = f.sample_grid()
    if tolerance < (minimum := MIN_RELATIVE_TOLERANCE * np.abs(y).max()):
        rule = f"to be at least {minimum:.2g}, the float64 rounding error for this `f`"
        raise create_argument_error("tolerance", rule, tolerance)
    x, y = f.refine_samples(x, y, tolerance, MAX_INITIAL_SAMPLES)
    neuron_count = _estimate_neuron_count(x, y, tolerance)
    first_margin = np.clip((neuron_count / MARGIN_NEURON_SCALE) ** 2, *FIRST_MARGIN_BOUNDS)
    max_samples = BASE_SAMPLES + SAMPLES_PER_NEURON * neuron_count
    for margin in (first_margin, *FALLBACK_MARGINS):
        # A quarter of the margin goes to sampling, half to simplification, and the rest is unused.
        try:
            x, y = f.refine_samples(x, y, margin * tolerance / 4, max_samples)
        except TooManyNeuronsError as error:
            worst_x = error.location
            continue
        margin += min(2 * _measure_largest_jump(f, x, y, tolerance) / tolerance, MAX_JUMP_MARGIN)
        rows = simplify_polyline(x, y, margin * tolerance / 2)
        knots, heights = find_minimum_link_path(x[rows], y[rows], (1 - margin) * tolerance)
        if len(knots) > MAX_NEURONS:
            raise TooManyNeuronsError(knots)
        x, y = f.add_samples(x, y, list_interior_points(x))
        network = build_measured_network(f, knots, heights, x, y)
        if network.accuracy and network.accuracy.max_error <= tolerance:
            return network
        worst_x = x[np.argmax(np.abs(network.predict(x) - y))]
    raise ValueError(
        f"tolerance={tolerance:g} cannot be met in float64: `f` is too steep or too rough, and the "
        f"error is largest near x = {worst_x:.9g}"
    )


def _estimate_neuron_count(x: Array, y: Array, tolerance: float) -> float:
    """Return ∫√(|f″|/16ε), the count for a smooth f. Raise if it is above the limit."""
    rows = simplify_polyline(x, y, tolerance)
    gaps = np.diff(x[rows])
    second_differences = np.abs(np.diff(np.diff(y[rows]) / gaps)) * np.minimum(gaps[1:], gaps[:-1])
    count = np.sqrt(second_differences / (16 * tolerance)).clip(0, 1).sum()
    if count > MAX_NEURONS:
        raise TooManyNeuronsError(x[rows])
    return count


def _measure_largest_jump(f: Target, x: Array, y: Array, tolerance: float) -> float:
    """Return the largest step of f between adjacent floats. Raise if it exceeds the tolerance."""
    jumps = np.abs(np.diff(y)) * (np.diff(x) <= f.resolution)
    index = np.argmax(jumps)
    if jumps[index] > 2 * tolerance:
        location = round_to_tolerance(x[index], JUMP_DISPLAY_RESOLUTIONS * f.resolution)
        raise ValueError(
            f"`f` jumps by {jumps[index]:.3g} at x = {location:.12g}, at float64 resolution, so "
            f"no continuous network is within {tolerance:g} of it. Split the interval there."
        )
    return jumps[index]
