"""A jump that then decays, as fluorescence does after a flash."""

from collections.abc import Iterator

from ...arrays import Array
from ..residuals import Proposal, ResidualAnalysis
from ..series import Series
from .jump import Jump
from .onset import Onset
from .shape import ArgumentBounds
from .step import Step


class Pulse(Jump):
    """Zero until it jumps to 1 at `at`. Then it decays with the time constant `decay`."""

    NAME = "pulse"
    FORMULA = "(1 + sign(x - at))/2*exp(-relu(x - origin)/decay)"
    PARAMETERS, DERIVED, PENALTY = Onset.PARAMETERS, Onset.DERIVED, Onset.PENALTY
    CONSTANTS = ("origin",)  # equal to `at`, whose derivative would only repeat the height's
    FAMILY = Onset.FAMILY
    OPTIONS = {"pulses": "number of jumps that then decay"}

    @classmethod
    def list_initial_guesses(cls, t: Array, series: Series) -> Array:
        return Onset.list_initial_guesses(t, series)[:, [0, 1, 0]]

    @classmethod
    def get_argument_bounds(cls, series: Series, *guess: float) -> ArgumentBounds:
        return None, Onset.get_argument_bounds(series, *guess)[1], None

    def propose_reductions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Also propose the step that a slow decay may be, beside a trend that it distorts."""
        yield from super().propose_reductions(analysis)
        at, decay, _ = self.arguments
        if decay > 1 - at and Step.can_add(analysis):
            yield Proposal(
                analysis.replace_component(self, Step.from_guess(analysis.series, [at])), 0
            )
