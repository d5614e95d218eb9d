"""A rise or a fall that starts at an onset and levels off, as a capacitor charges."""

from ...arrays import Array
from ...expressions.terms import Quantity
from ..series import Series
from .exponential import Exponential
from .locations import estimate_spacing, get_location_bounds, list_locations_and_widths
from .shape import TRUNCATED_PENALTY, ArgumentBounds, Shape
from .sigmoid import Sigmoid

MIN_LEAD_FRACTION = 0.25  # of `decay`: with less of the flat part, it is nearly an exponential


class Onset(Shape):
    """Zero until `at`, and then an exponential approach to 1 with the time constant `decay`."""

    NAME = "onset"
    FORMULA = "1 - exp(-relu(x - at)/decay)"
    PARAMETERS = {"at": Quantity("at", "location"), **Exponential.PARAMETERS}
    DERIVED = Exponential.DERIVED
    FAMILY = "levels"
    OPTIONS = {"onsets": "number of rises or falls that start at an onset and level off"}
    PENALTY = Sigmoid.PENALTY
    TOLERANCE = 1e-8  # the RSS is not smooth where `at` passes a point

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        return list_locations_and_widths(t, series)

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        """A faster rise is a step, and a slower one is a kink."""
        return get_location_bounds(series.t), (
            min(2 * estimate_spacing(series.t, guess[0]), 0.5),
            1,
        )

    def compute_shape_penalty(self) -> float:
        at, decay = self.arguments
        if at < MIN_LEAD_FRACTION * decay:
            return self.PENALTY + TRUNCATED_PENALTY
        return super().compute_shape_penalty()
