"""Exponential decay and growth."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ...arrays import Array
from ...expressions.terms import Quantity
from ..residuals import Proposal, ResidualAnalysis
from ..series import Series
from .locations import get_location_bounds
from .shape import ArgumentBounds, Shape

# Time constants, in t:
MAX_TIME_CONSTANT = 30.0  # a slower exponential is a straight line
MIN_GROWTH_TIME = 0.03  # a faster growth is supported only by the last points
MAX_GUESS, DECAY_GUESS_COUNT, GROWTH_GUESS_COUNT = 3.0, 24, 12
MAX_PAIR_GUESS, PAIR_GUESS_COUNT = 2.0, 10
NO_ASYMPTOTE_PENALTY = 0.6  # for growth, and for a decay so slow that it can stand for a line


class Exponential(Shape):
    """`decay` is the time constant, negative for growth. It is largest at the end `origin`."""

    NAME = "exponential"
    FORMULA = "exp(-(x - origin)/decay)"
    PARAMETERS = {"decay": Quantity("time constant", "length")}
    CONSTANTS = ("origin",)
    DERIVED = {
        "half_life": Quantity("half-life", "length", "decay*log(2)"),
        "rate": Quantity("rate", "", "1/decay"),
    }
    FAMILY = "decays"
    BASELINE_OF = "peaks", "waves"
    OPTIONS = {"exponentials": "number of exponential decays or growths"}
    MAX_SELECTED, MAX_REQUESTED = 3, 5
    PENALTY = 1.8
    LEVELS_OFF = True

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        decays = np.geomspace(_get_min_decay_time(series), MAX_GUESS, DECAY_GUESS_COUNT)
        growths = -np.geomspace(_get_min_growth_time(series), MAX_GUESS, GROWTH_GUESS_COUNT)
        return np.array([*((decay, 0.0) for decay in decays), *((g, 1.0) for g in growths)])

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        minimum = _get_min_decay_time(series) if guess[0] > 0 else _get_min_growth_time(series)
        return (minimum, MAX_TIME_CONSTANT), None

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Also propose the first two at once: of a rise and a fall, neither fits much alone."""
        yield from super().propose_additions(analysis)

        def build_dictionary(t: Array) -> tuple[Array, Array]:
            minimum = _get_min_decay_time(analysis.series)
            pairs = np.array(
                [*combinations(np.geomspace(minimum, MAX_PAIR_GUESS, PAIR_GUESS_COUNT), 2)]
            )
            return pairs, cls.evaluate_formula(t, pairs.T[..., None], 0.0)

        is_first = not any(isinstance(component, cls) for component in analysis.components)
        if is_first and analysis.options.counts.get("exponentials", 2) > 1:
            pairs, dictionary = analysis.problem.get_dictionary((cls, "pairs"), build_dictionary)
            reductions = analysis.estimate_dictionary_reductions(dictionary)
            pair = (cls.from_guess(analysis.series, (d, 0.0)) for d in pairs[reductions.argmax()])
            yield Proposal((*analysis.components, *pair), float(reductions.max()))

    def compute_shape_penalty(self) -> float:
        return self.PENALTY + NO_ASYMPTOTE_PENALTY * (not 0 < self.arguments[0] < 1)


def _get_min_decay_time(series: Series) -> float:
    """Return the time constant of a decay that is still visible at the third point."""
    return float(series.t[min(2, len(series.t) - 1)] / 3)


def _get_min_growth_time(series: Series) -> float:
    return max(1 - get_location_bounds(series.t)[1], MIN_GROWTH_TIME)
