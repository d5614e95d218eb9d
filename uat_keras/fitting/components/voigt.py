"""The pseudo-Voigt peak, the usual line shape in diffraction and spectroscopy."""

import math
from collections.abc import Iterator

import numpy as np

from ...expressions.terms import Quantity
from ..residuals import Proposal, ResidualAnalysis
from .gaussian import Gaussian
from .lorentzian import Lorentzian
from .peak import Peak

# The `fraction` of each, and its half width at half maximum over its `width`.
PURE_SHAPES = {Gaussian: (0.0, math.sqrt(2 * math.log(2))), Lorentzian: (1.0, 1.0)}


class PseudoVoigt(Peak):
    """A Lorentzian with the weight `fraction` plus a Gaussian of the same height and `width`.

    `width` is the half width at half maximum.
    """

    NAME = "Voigt peak"
    FORMULA = (
        "fraction/(1 + ((x - centre)/width)**2) + (1 - fraction)*2**(-((x - centre)/width)**2)"
    )
    PARAMETERS = {**Peak.PARAMETERS, "fraction": Quantity("Lorentzian fraction")}
    DERIVED = {
        "fwhm": Quantity("FWHM", "length", "2*width"),
        "area": Quantity("area", "", "height*width*(fraction*pi + (1 - fraction)*sqrt(pi/log(2)))"),
    }
    OPTIONS = {"voigts": "number of pseudo-Voigt peaks"}
    PENALTY = Peak.PENALTY + 1
    EXTRA_GUESSES, EXTRA_BOUNDS = (0.5,), ((0.0, 1.0),)

    @classmethod
    def propose_additions(cls, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Also propose to mix the shape of the two pure peaks that fit worst."""
        yield from super().propose_additions(analysis)
        t, residual = analysis.series.t, analysis.whitened_residual

        def measure_lack_of_fit(peak: Peak) -> float:
            start, stop = np.searchsorted(
                t, peak.arguments[0] + peak.arguments[1] * np.array([-3, 3])
            )
            return residual[start:stop] @ residual[start:stop] - (stop - start) * analysis.variance

        peaks = [c for c in analysis.components if type(c) in PURE_SHAPES]
        peaks.sort(key=measure_lack_of_fit, reverse=True)
        for peak in peaks[: 0 if analysis.options.is_trend_fixed else 2]:
            (centre, width), (fraction, ratio) = peak.arguments, PURE_SHAPES[type(peak)]
            mixed = cls.from_guess(analysis.series, (centre, ratio * width, fraction))
            columns = mixed.compute_columns(t, with_derivatives=True)
            reduction = analysis.estimate_reduction(columns, existing_count=len(columns) - 1)
            yield Proposal(analysis.replace_component(peak, mixed), reduction)

    def propose_reductions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Also propose the nearer of the two pure shapes."""
        yield from super().propose_reductions(analysis)
        if analysis.options.is_trend_fixed:
            return
        centre, width, fraction = self.arguments
        shape = Lorentzian if fraction > 0.5 else Gaussian
        (pure_fraction, ratio), solution = PURE_SHAPES[shape], analysis.solution
        error = np.linalg.norm(solution.covariance_factor[solution.get_theta_index(self) + 2])
        pure = shape.from_guess(analysis.series, (centre, width / ratio))
        increase = ((fraction - pure_fraction) / (error or 1)) ** 2
        yield Proposal(analysis.replace_component(self, pure), -float(increase))
