"""`Peak`: what the line shapes share."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ...arrays import Array
from ...expressions.terms import Quantity
from ..problem import BIN_COUNT
from ..residuals import Proposal, ResidualAnalysis
from ..series import Series
from .locations import estimate_spacing, get_location_bounds, list_locations_and_widths
from .shape import ArgumentBounds, Shape

MIN_WIDTH_GAPS = 0.7  # in gaps between points: a narrower peak is one point, and so an outlier
MAX_WIDTH = 0.6  # in t
DOMINANT_FRACTION = 0.5  # of the binned RSS: a guess that explains more is not one of many peaks
OPPOSITE_SIGN_FACTOR = 0.3  # on the RSS reduction of a guess whose sign opposes the other peaks'
SPLIT_OFFSET, SPLIT_WIDTH = 0.7, 0.4  # of two peaks, in widths of the one that approximates them


class Peak(Shape):
    """A shape whose first two arguments are `centre` and `width`.

    Attributes:
        EXTRA_GUESSES, EXTRA_BOUNDS: For any further arguments.
    """

    PARAMETERS = {"centre": Quantity("centre", "location"), "width": Quantity("width", "length")}
    FAMILY = "peaks"
    OPTIONS = {"peaks": "number of Gaussian and Lorentzian peaks together"}
    MAX_SELECTED, MAX_REQUESTED = 24, 30
    PENALTY = 2.6
    EXTRA_GUESSES: ClassVar[tuple[float, ...]] = ()
    EXTRA_BOUNDS: ClassVar[ArgumentBounds] = ()

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        guesses = list_locations_and_widths(t, series)
        return np.column_stack([guesses, np.tile(cls.EXTRA_GUESSES, (len(guesses), 1))])

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        min_width = min(MIN_WIDTH_GAPS * estimate_spacing(series.t, guess[0]), MAX_WIDTH / 2)
        return get_location_bounds(series.t), (min_width, MAX_WIDTH), *cls.EXTRA_BOUNDS

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Also propose a peak that is too narrow for the bins."""
        yield from super().propose_additions(analysis)
        t, (low, high) = analysis.series.t, get_location_bounds(analysis.series.t)
        if len(t) > BIN_COUNT and (guess := analysis.narrow_feature) and low < guess[0] < high:
            peak = cls.from_guess(analysis.series, (*guess, *cls.EXTRA_GUESSES))
            reduction = analysis.estimate_reduction(peak.compute_columns(t, with_derivatives=True))
            yield Proposal((*analysis.components, peak), reduction)

    @classmethod
    def select_initial_guess(
        cls, analysis: ResidualAnalysis, guesses: Array, dictionary: Array
    ) -> list[float]:
        """Prefer the sign of the other peaks: a dip among them is a gap between unfitted ones."""
        reductions = analysis.estimate_dictionary_reductions(dictionary)
        if reductions.max() <= DOMINANT_FRACTION * analysis.binned_rss:
            peaks = [component for component in analysis.components if isinstance(component, Peak)]
            heights = [analysis.solution.get_coefficients(peak)[0] for peak in peaks]
            sign = np.sign(heights).sum() if peaks else np.sum(analysis.binned_residual**3)
            is_opposite = sign * analysis.correlate_dictionary(dictionary) < 0
            reductions = reductions * np.where(is_opposite, OPPOSITE_SIGN_FACTOR, 1)
        return guesses[reductions.argmax()].tolist()

    def split_arguments(self) -> list[tuple[float, ...]]:
        centre, width, *extra = self.arguments
        return [(centre + s * SPLIT_OFFSET * width, SPLIT_WIDTH * width, *extra) for s in (-1, 1)]
