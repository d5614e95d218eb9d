"""The discontinuous change of level."""

from ...arrays import Array
from ...expressions.terms import Quantity
from ..problem import BIN_COUNT
from ..residuals import ResidualAnalysis
from ..series import Series
from .jump import Jump
from .locations import get_location_bounds
from .shape import ArgumentBounds


class Step(Jump):
    NAME = "step"
    FORMULA = "(1 + sign(x - at))/2"
    PARAMETERS = {"at": Quantity("at", "location")}
    FAMILY = "steps"
    OPTIONS = {"steps": "number of sharp changes of level"}
    MAX_SELECTED, MAX_REQUESTED = 8, 50
    PENALTY = 1.9

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        midpoints, (low, high) = (t[1:] + t[:-1]) / 2, get_location_bounds(series.t)
        return midpoints[(midpoints >= low) & (midpoints <= high), None]

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        return (None,)

    @classmethod
    def select_initial_guess(
        cls, analysis: ResidualAnalysis, guesses: Array, dictionary: Array
    ) -> list[float]:
        """In a short series, the guesses already include every gap."""
        if len(analysis.series.t) > BIN_COUNT:
            return super().select_initial_guess(analysis, guesses, dictionary)
        return guesses[analysis.estimate_dictionary_reductions(dictionary).argmax()].tolist()

    def compute_shape_penalty(self) -> float:
        return self.PENALTY
