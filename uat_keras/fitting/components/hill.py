"""The Hill equation, the usual curve of a response against a dose."""

import numpy as np

from ...arrays import Array, Interval
from ...expressions.terms import Quantity
from ..series import Series
from .shape import ArgumentBounds, Shape

EXPONENT_BOUNDS = 0.3, 12.0  # a steeper curve is a sigmoid
MAX_ZERO_DISTANCE = 0.5  # in t, from x = 0 to the first dose; later doses do not show the onset
MAX_HALFWAY_RATIO = 3.0  # to the highest dose; with a larger one, the curve is a power law
GUESS_COUNT = 8  # of exponents, and half as many as of halfway doses
# Other types fit the curve as well if it is half-way before the first dose, if this fraction of
# its rise lies beyond the last, or if its exponent is above this. It then costs one more parameter.
MAX_UNOBSERVED_FRACTION, MAX_TYPICAL_EXPONENT = 0.15, 8.0


class Hill(Shape):
    """xⁿ/(xⁿ + halfwayⁿ), with n the `exponent`. At n = 1 it is the Michaelis–Menten equation."""

    NAME = "Hill saturation"
    FORMULA = "1 - 1/(1 + (relu(x - origin)/halfway)**exponent)"
    PARAMETERS = {"halfway": Quantity("half-way at", "length"), "exponent": Quantity("exponent")}
    CONSTANTS = ("origin",)
    FAMILY = "levels"
    OPTIONS = {"saturations": "number of Hill curves x^n/(x^n + k^n)"}
    MAX_SELECTED, MAX_REQUESTED = 1, 3
    PENALTY = 2.2

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        origin = series.t_at_zero
        if not -MAX_ZERO_DISTANCE <= origin <= 0:
            return np.zeros((0, 3))
        doses = np.geomspace(*_get_halfway_bounds(series), 2 * GUESS_COUNT)
        exponents = np.geomspace(*EXPONENT_BOUNDS, GUESS_COUNT)[1:-1]
        return np.array([(dose, exponent, origin) for dose in doses for exponent in exponents])

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        return _get_halfway_bounds(series), EXPONENT_BOUNDS, None

    def compute_shape_penalty(self) -> float:
        halfway, exponent, origin = self.arguments
        unobserved = 1 / (1 + ((1 - origin) / halfway) ** exponent)
        is_truncated = halfway <= -origin or unobserved > MAX_UNOBSERVED_FRACTION
        return self.PENALTY + (is_truncated or exponent > MAX_TYPICAL_EXPONENT)


def _get_halfway_bounds(series: Series) -> Interval:
    origin = series.t_at_zero
    return float(series.t[1] - origin) / 2, MAX_HALFWAY_RATIO * (1 - origin)
