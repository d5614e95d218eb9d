"""`Jump`: what the discontinuous shapes share."""

import math
from collections.abc import Iterator

import numpy as np

from ...arrays import Array
from ..problem import BIN_COUNT
from ..residuals import Proposal, ResidualAnalysis
from .shape import Shape

# The variance of an estimated change point, in gaps², is this times (noise/height)⁴ (Yao, 1987).
CHANGE_POINT_VARIANCE = 26


class Jump(Shape):
    """A shape that jumps from 0 to 1 at its first argument, `at`, halfway between two points.

    `at` has no derivative, so it moves by a proposal of its own. So do the `CONSTANTS`.
    """

    @classmethod
    def select_initial_guess(
        cls, analysis: ResidualAnalysis, guesses: Array, dictionary: Array
    ) -> list[float]:
        """Refine the best guess to the gap with the largest change of the mean (MOSUM)."""
        at, *others = super().select_initial_guess(analysis, guesses, dictionary)
        t, residual = analysis.series.t, analysis.series.remove_weights(analysis.solution.residual)
        rows = _list_rows_near(t, at, others[0] if others else 2 / BIN_COUNT)
        sums, width = np.cumulative_sum(residual, include_initial=True), len(rows) // 2 + 1
        before, after = np.maximum(rows - width, 0), np.minimum(rows + width, len(t))
        means = (
            (sums[after] - sums[rows]) / (after - rows),
            (sums[rows] - sums[before]) / (rows - before),
        )
        return cls._move_to_row(t, rows[np.abs(np.subtract(*means)).argmax()], [at, *others])

    @classmethod
    def _move_to_row(cls, t: Array, row: int, arguments: list[float]) -> list[float]:
        """Return `arguments` with the jump just before `row`."""
        at, roles = float(t[row - 1] + t[row]) / 2, cls.get_argument_roles().values()
        return [at if role == "location" else value for role, value in zip(roles, arguments)]

    def propose_extensions(self, analysis: ResidualAnalysis) -> Iterator[Proposal]:
        """Move it to a better gap nearby. The points on its wrong side may pass for outliers."""
        series, solution, at = analysis.problem.series, analysis.solution, self.arguments[0]
        rows, (height,) = (
            _list_rows_near(series.t, at, 1 / BIN_COUNT),
            solution.get_coefficients(self),
        )
        t = series.t[rows]
        lower = series.z[rows] - solution.evaluate_curve(t) + height * (t > at)
        weights = 1 if series.root_weights is None else series.root_weights[rows] ** 2
        costs = np.cumulative_sum(
            weights * (lower**2 - (lower - height) ** 2), include_initial=True
        )
        best = int(costs[:-1].argmin())
        if (reduction := float(costs[np.searchsorted(t, at)] - costs[best])) > 0:
            moved = self.from_guess(
                series, self._move_to_row(series.t, rows[best], [*self.arguments])
            )
            yield Proposal(analysis.replace_component(self, moved), reduction)

    def estimate_extra_errors(self, analysis: ResidualAnalysis) -> dict[str, float]:
        """Return the error of `at`: uniform within its gap, plus that of choosing the gap."""
        t, (height,) = analysis.series.t, analysis.solution.get_coefficients(self)
        row = int(np.searchsorted(t, self.arguments[0]).clip(1, len(t) - 1))
        gap_error = analysis.variance / (height**2 or 1e-100) / len(t)
        variance = (t[row] - t[row - 1]) ** 2 / 12 + CHANGE_POINT_VARIANCE * gap_error**2
        return {"at": analysis.series.x_span * min(math.sqrt(variance), 1)}


def _list_rows_near(t: Array, location: float, radius: float) -> Array:
    """Return the rows within `radius` of `location` and one more on each side, except the first."""
    start, stop = np.searchsorted(t, [location - radius, location + radius])
    return np.arange(max(start - 1, 1), min(stop + 2, len(t)))
