"""The arrays that a fit's plot and GIF show: against x, or folded by phase."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..drawing import style
from ..drawing.animation import Animation
from ..drawing.fits import Points, is_noisy_in_decades, is_spaced_in_decades, plot_fit
from ..drawing.stages import Stage, animate_stages
from ..expressions.terms import Sinusoid
from ..validation import validate_choice
from . import dates
from .bands import compute_band
from .fit_summary import format_length, get_term_label

MAX_UNFOLDED_CYCLES = 80  # more cannot be resolved across one plot
CURVE_POINT_COUNT, FOLDED_POINT_COUNT = 4000, 600
MAX_FRAMES_PER_TERM, MAX_TRANSITION_FRAMES, FPS = 8, 120, 12.5


class FitView:
    """Up to `max_points` of a fit's data, and its curve, on one horizontal axis.

    Folded, the curve is the strongest sinusoid with its harmonics, and the other terms are
    subtracted from the data.

    Attributes:
        x, curve_x: Where the terms are evaluated, for the data and for the curve.
        abscissa, curve_abscissa: Where those are drawn: x, dates or phases.
        drawn_count: How many of the leading terms the curve includes.
    """

    def __init__(
        self, fit: Any, fold: bool | None, labels: tuple[str, str], max_points: int
    ) -> None:
        self.fit, self.labels = fit, labels
        rows = np.union1d(
            style.sample_indices(fit.points, max_points), fit.outlier_rows[:max_points]
        )
        self.is_outlier = np.isin(rows, fit.outlier_rows)
        self.x, self.y = fit.data.x[rows], fit.data.y[rows]
        self.sigma = None if fit.data.sigma is None else fit.data.sigma[rows]
        self.is_folded = _should_fold(fit) if fold is None else fold
        if self.is_folded:
            self._fold_by_phase()
            return
        self.drawn_count = len(fit.terms)
        self.curve_x = np.linspace(fit.interval[0], fit.interval[1], CURVE_POINT_COUNT)
        self.abscissa, self.curve_abscissa = (
            x if fit.epoch is None else dates.to_dates(x, fit.epoch) for x in (self.x, self.curve_x)
        )

    def _fold_by_phase(self) -> None:
        fit, low = self.fit, self.fit.interval[0]
        if not len(fit.periods):
            raise ValueError("Expected a fit with a sinusoid for `fold=True`. Received: none")
        period = fit.periods[0]
        orders = [getattr(term, "harmonic", 1) for term in fit.terms]
        self.drawn_count = [*orders, 1].index(1, 1)
        self.abscissa = (self.x - low) / period % 1
        self.curve_abscissa = np.linspace(0, 1, FOLDED_POINT_COUNT)
        self.curve_x = low + period * self.curve_abscissa
        suffix = ", less the other terms" if self.drawn_count < len(fit.terms) else ""
        self.labels = f"phase, in periods of {format_length(fit, period)}", self.labels[1] + suffix

    def plot(self, ax: Axes | None, neurons: bool, xscale: str | None, yscale: str | None) -> Axes:
        fit, is_folded = self.fit, self.is_folded
        for name, scale in (("xscale", xscale), ("yscale", yscale)):
            validate_choice(name, scale, (None, "linear", "log"))
        is_numeric = not (is_folded or fit.data.in_days)
        is_log_x = xscale == "log" if xscale else is_numeric and is_spaced_in_decades(self.x)
        if is_log_x and is_numeric and (self.x > 0).any():
            decades = np.geomspace(self.x[self.x > 0][0], self.x[-1], CURVE_POINT_COUNT)
            self.curve_x = self.curve_abscissa = np.union1d(self.curve_x, decades)
        stage = self._build_stage(np.ones(len(fit.terms)))
        band = compute_band(fit, self.curve_x, 0.95, noise=self.sigma is None)
        shift = stage.curve - fit._evaluate_curve(self.curve_x)  # the terms that folding omits
        std = fit.noise_model.compute_unit_std(self.y - stage.residuals, self.sigma)
        inlier_y, is_weighted = self.y[~self.is_outlier], bool(np.ptp(std))
        is_log_y = (
            yscale == "log" if yscale else not is_folded and is_noisy_in_decades(inlier_y, std)
        )
        if self.sigma is None:
            std = std * np.nan_to_num(fit.statistics.noise[0], nan=1.0)
        residuals = stage.residuals / std if is_weighted else stage.residuals
        return plot_fit(
            ax,
            Points(self.abscissa, stage.y, residuals, self.is_outlier, self.sigma),
            (self.curve_abscissa, stage.curve),
            (band[0] + shift, band[1] + shift),
            (term(self.curve_x) for term in fit.terms[: self.drawn_count] if neurons),
            (*self.labels, "residual / σ" if is_weighted else "residual"),
            (is_log_x, is_log_y),
        )

    def animate_terms(self) -> Animation:
        """Return an animation that adds the trend first, then one sinusoid at a time."""
        terms = self.fit.terms
        trend = [index for index, term in enumerate(terms) if not isinstance(term, Sinusoid)]
        groups = [(trend, "the trend")] if trend else []
        groups += [
            ([index], f"{get_term_label(term)}, period {format_length(self.fit, term.period)}")
            for index, term in enumerate(terms)
            if isinstance(term, Sinusoid)
        ]
        frame_count = max(1, min(MAX_FRAMES_PER_TERM, MAX_TRANSITION_FRAMES // (len(groups) or 1)))
        fractions = np.zeros(len(terms))
        stages = [self._build_stage(fractions, "a constant")] * frame_count
        for indices, label in groups:
            for frame in range(1, frame_count + 1):
                fractions[indices] = frame / frame_count
                stages.append(self._build_stage(fractions, f"+ {label}"))
            stages += stages[-1:] * (frame_count - 1)  # pause on the finished term
        axes = self.abscissa, self.curve_abscissa
        return animate_stages(*axes, stages, labels=self.labels, is_measured=True, fps=FPS)

    def _build_stage(self, fractions: Any, label: str = "") -> Stage:
        """Return the picture with each term scaled about its mean by its entry in `fractions`."""
        offset = self.fit.offset
        y, residuals, curve = self.y.copy(), self.y - offset, np.full(len(self.curve_x), offset)
        for index, (term, fraction) in enumerate(zip(self.fit.terms, fractions)):
            values = term(self.x)
            mean = values.mean()
            residuals -= mean + fraction * (values - mean)
            curve += mean
            if index < self.drawn_count:
                curve += fraction * (term(self.curve_x) - mean)
            else:
                y -= fraction * (values - mean)
        rms = math.sqrt(np.mean(residuals**2))
        return Stage(f"{label:44} residual {rms:.3g}", y, curve, residuals)


def _should_fold(fit: Any) -> bool:
    if not len(fit.periods):
        return False
    is_stationary = fit.terms[0].decay == math.inf and not fit.terms[0].chirp
    return is_stationary and np.ptp(fit.interval) > MAX_UNFOLDED_CYCLES * fit.periods[0]
