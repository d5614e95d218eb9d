"""The logistic change of level."""

from ...arrays import Array
from ...expressions.terms import Quantity
from ..series import Series
from .locations import estimate_spacing, get_location_bounds, list_locations_and_widths
from .shape import ArgumentBounds, Shape

MIN_WIDTH_GAPS = 0.15  # in gaps between points: a narrower sigmoid is a step
MAX_WIDTH = 1.0  # in t
WIDTH_PER_PEAK_WIDTH = 0.6  # the width of a sigmoid whose derivative is a peak of width 1


class Sigmoid(Shape):
    """1/(1 + e^(−(x − midpoint)/width)), written with tanh, which cannot overflow."""

    NAME = "sigmoid"
    FORMULA = "(1 + tanh((x - midpoint)/(2*width)))/2"
    PARAMETERS = {
        "midpoint": Quantity("midpoint", "location"),
        "width": Quantity("width", "length"),
    }
    DERIVED = {"rate": Quantity("rate", "", "1/width")}
    FAMILY = "levels"
    OPTIONS = {"sigmoids": "number of logistic changes of level"}
    PENALTY = 2.4

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        return list_locations_and_widths(t, series) * [1, WIDTH_PER_PEAK_WIDTH]

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        min_width = MIN_WIDTH_GAPS * estimate_spacing(series.t, guess[0])
        return get_location_bounds(series.t), (min_width, MAX_WIDTH)
