"""A Taylor series as a sum of power blocks (Bernstein's equations 12 and 13)."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

from ..arrays import Interval
from ..expressions.terms import Power
from ..results.network import Network
from ..validation import validate_interval, validate_number
from .target import Target, measure_accuracy


def taylor(
    derivatives: Iterable[float],
    about: float,
    interval: Interval,
    *,
    f: Callable[[Any], Any] | None = None,
) -> Network:
    """Build Σ f⁽ⁿ⁾(about)/n!·(x − about)ⁿ, with a neuron for each nonzero derivative.

    The series converges to the function only inside its radius of convergence.

    Args:
        derivatives: f(about), f′(about), f″(about), ...
        about: The point of expansion.
        interval: (low, high), on which the network is measured and plotted.
        f: The function itself, to measure the error and to draw it.

    Returns:
        A `Network` of power terms.

    Raises:
        ValueError: If `derivatives` is empty or holds a value that is not finite.

    Example:
        >>> uat.taylor([0, 1, 0, -1], about=0, interval=(-1, 1)).formula(1e-3)
        'x - 0.1667*x**3'
    """
    about, interval = validate_number("about", about), validate_interval("interval", interval)
    weights = [
        float(Fraction(validate_number(f"derivatives[{n}]", value)) / math.factorial(n))
        for n, value in enumerate(derivatives)
    ]
    if not weights:
        raise ValueError("Expected `derivatives` to hold at least f(about). Received: none")
    terms = [Power(weight, about, float(n)) for n, weight in enumerate(weights) if n and weight]
    network = Network(tuple(terms), weights[0], interval)
    if f is None:
        return network
    return measure_accuracy(network, *Target(f, interval).sample_grid(), "a dense grid")
