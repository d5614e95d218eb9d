"""`WaveBasis`: the columns of a wave, and its terms in the user's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ....arrays import Array, Interval
from ....expressions.rounding import choose_origin
from ....expressions.terms import Sinusoid, Term
from ....optimization.variable_projection import Bound
from ...series import Series
from ..base import Component, TermsAndConstant

MAX_LINEAR_GROWTH = 1.98  # g in the envelope 1 + g·(t − ½), which must stay positive
MAX_GROWTH = 12.0  # e-foldings over the series; a faster growth is supported only by its end
MAX_DAMPING_PER_CYCLE = 3.0  # e-foldings; with more, it does not oscillate
MIN_BINS_PER_CYCLE = 6


@dataclass(frozen=True, eq=False)
class WaveBasis(Component):
    """A cosine and a sine at each multiple of `cycles` in `orders`.

    Attributes:
        bounds: Of `cycles`, which is fixed if they are equal.
        damping: None, or the e-foldings by which the amplitude falls over the series. Negative
            for growth. With `has_linear_envelope`, the envelope is 1 − damping·(t − ½).
        chirp: None, or the increase of the frequency over the series. `cycles` is then the mean.
        period: In the user's units, if the user fixed it.
        nyquist_order: The order at the Nyquist frequency. It has no sine, which is zero there.
        is_season: Whether it is fixed at the year of a monthly or quarterly series.
    """

    cycles: float
    bounds: Interval
    orders: tuple[int, ...] = (1,)
    damping: float | None = None
    has_linear_envelope: bool = False
    chirp: float | None = None
    period: float | None = None
    nyquist_order: int | None = None
    is_season: bool = False

    @property
    def column_count(self) -> int:
        return 2 * len(self.orders) - (self.nyquist_order in self.orders)

    @property
    def modulations(self) -> list[str]:
        """Those of "damping" and "chirp" that it has."""
        return [name for name in ("damping", "chirp") if getattr(self, name) is not None]

    @property
    def is_frequency_fixed(self) -> bool:
        return self.bounds[0] == self.bounds[1]

    @property
    def initial_cycles(self) -> float:
        """The instantaneous frequency at t = 0, which is never exactly zero."""
        return self.cycles - (self.chirp or 0) / 2 or 1e-9

    @property
    def theta_names(self) -> list[str]:
        return self.modulations if self.is_frequency_fixed else ["cycles", *self.modulations]

    @property
    def theta(self) -> tuple[float, ...]:
        return tuple(getattr(self, name) for name in self.theta_names)

    def with_theta(self, theta: Sequence[float]) -> Self:
        return replace(self, **dict(zip(self.theta_names, theta)))  # type: ignore[arg-type]

    def with_fixed_frequency(self, cycles: float) -> Self:
        return replace(self, cycles=cycles, bounds=(cycles, cycles))

    def get_bounds(self) -> list[Bound]:
        """A step shifts the top harmonic by a fraction of a cycle. No chirp reverses the wave."""
        top_order, cycles = self.orders[-1], self.cycles
        if self.has_linear_envelope:
            damping = Bound(-MAX_LINEAR_GROWTH, 0.0, 0.5)
        else:
            step_scale = 1 + abs(self.damping or 0) / 3
            damping = Bound(-MAX_GROWTH, MAX_DAMPING_PER_CYCLE * cycles + 1, step_scale)
        bounds = {
            "cycles": Bound(*self.bounds, 0.5 / top_order),
            "damping": damping,
            "chirp": Bound(-2 * cycles, 2 * cycles, 2 / top_order),
        }
        return [bounds[name] for name in self.theta_names]

    def compute_phase(self, t: Array) -> Array:
        """Return the phase of the fundamental, in cycles."""
        return t * (self.cycles + self.chirp / 2 * (t - 1)) if self.chirp else t * self.cycles

    def fill_columns(self, t: Array, columns: Array, derivatives: Array) -> None:
        pairs = np.empty((len(self.orders), 2, len(t)))
        cos, sin = pairs[:, 0], pairs[:, 1]
        # The tangent half-angle formulas give both, several times faster than `sin` and `cos`.
        np.tan(np.multiply.outer(self.orders, math.pi * self.compute_phase(t)), out=sin)
        np.divide(2.0, sin * sin + 1.0, out=cos)
        sin *= cos
        cos -= 1.0
        if self.damping:
            pairs *= self._compute_envelope(t)
        count = len(columns)  # without the last sine, if that is at the Nyquist frequency
        columns[:] = pairs.reshape(-1, len(t))[:count]
        for name, rows in zip(self.theta_names, derivatives.reshape(-1, count, len(t))):
            if name != "damping":
                rate = math.tau * t if name == "cycles" else math.pi * t * (t - 1)
                rates = np.multiply.outer(self.orders, rate)
                np.multiply(sin, -rates, out=rows[::2])
                np.multiply(cos[: count // 2], rates[: count // 2], out=rows[1::2])
            elif self.has_linear_envelope:
                np.multiply(columns, (0.5 - t) / self._compute_envelope(t), out=rows)
            else:
                np.multiply(columns, self._envelope_origin - t, out=rows)

    @property
    def _envelope_origin(self) -> float:
        """The t at which an exponential envelope is 1, chosen so that it never exceeds e."""
        return 1 + 1 / self.damping if self.damping and self.damping < -1 else 0.0

    def _compute_envelope(self, t: Array) -> Array:
        damping = self.damping or 0.0
        if self.has_linear_envelope:
            return 1 - damping * (t - 0.5)
        return np.exp(-damping * (t - self._envelope_origin))

    def is_resolved_by(self, bin_count: int) -> bool:
        return self.cycles * self.orders[-1] < bin_count / MIN_BINS_PER_CYCLE

    def to_terms(self, coefficients: list[float], series: Series) -> TermsAndConstant:
        """Return one `Sinusoid` for each order. A modulated wave is described at the first x."""
        low, span, is_linear = series.x_origin, series.x_span, self.has_linear_envelope
        origin = low if self.modulations else choose_origin(low, low + span)
        envelope = float(self._compute_envelope(np.zeros(1))[0])
        decay = span / self.damping * (envelope if is_linear else 1) if self.damping else math.inf
        chirp = (self.chirp or 0) / self.initial_cycles / span
        terms: list[Term] = []
        for order, cos, sin in zip(self.orders, coefficients[::2], [*coefficients[1::2], 0.0]):
            period = (self.period or span / self.initial_cycles) / order
            amplitude = envelope * math.hypot(cos, sin)
            phase = math.remainder(
                math.tau * (low - origin) / period - math.atan2(cos, sin), math.tau
            )
            terms.append(Sinusoid(amplitude, period, phase, origin, order, decay, chirp, is_linear))
        return terms, 0.0

    def get_sort_key(self, coefficients: Sequence[float]) -> tuple[int, float]:
        power = np.mean(self._compute_envelope(np.linspace(0, 1, 50)) ** 2) if self.damping else 1
        return 0, -float(np.dot(coefficients, coefficients) * power)
