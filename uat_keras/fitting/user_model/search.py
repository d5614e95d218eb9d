"""The global search: multistart with successive halving, inside an iterated local search.

Each round draws new starts. After the first, most keep the best values so far and redraw only one
part of the formula, from the peaks and the spectrum of the residual. So a sum of many peaks or
sinusoids is completed a term at a time, and no single start has to guess all of them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ...optimization.levenberg_marquardt import Stage
from . import structure
from .curves import FormulaCurve, Indices
from .initial_guesses import draw_initial_guesses
from .local import refine_locally
from .problem import RSS_RESOLUTION, Problem
from .reduction import COARSE_ROW_COUNT, FINE_ROW_COUNT, Spectrum, reduce_problem

START_COUNT = 512
HALVING_SCHEDULE = Stage(48, 4), Stage(12, 8), Stage(4, 16)
MAX_ROUND_COUNT = 40
INITIAL_DAMPING = 1e-2


def draw_samples(problem: Problem) -> tuple[Array, Array]:
    """Return some x, and sets of values in the units of the data, with which to test a curve."""
    generator = np.random.default_rng(0)
    coarse, residual = reduce_problem(
        problem, None, _center_rows(problem), COARSE_ROW_COUNT, 0, generator
    )
    count = HALVING_SCHEDULE[0].start_count
    return coarse.rows.x, draw_initial_guesses(coarse, residual, None, count, generator)


def find_linear_parameters(problem: Problem, initial: Array) -> Problem:
    """Return `problem` with the largest set of jointly linear parameters that is found greedily."""
    curve, x, samples = problem.curve, problem.rows.x, np.empty(0)
    if _is_local(problem, initial):
        return problem
    if not isinstance(curve, FormulaCurve):
        x, samples = draw_samples(problem)
        samples = samples[np.isfinite(curve.evaluate(x, samples)).all(axis=1)]
        if not len(samples):
            return problem
    candidates = [index for index in problem.free if curve.is_linear((index,), x, samples)]
    best: Indices = ()
    for first in candidates:
        linear: Indices = (first,)
        for index in candidates if first not in best else ():
            if index != first and curve.is_linear((*linear, index), x, samples):
                linear = *linear, index
        best = max(best, linear, key=len)
    return replace(problem, linear=best)


def find_minima(problem: Problem, initial: Array, known: Sequence[Array] = ()) -> Array:
    """Return the values at the distinct minima that were found. The first is the lowest.

    Args:
        initial: A value for each parameter, or NaN. Some starts have these values.
        known: Values to refine first.

    Raises:
        ValueError: If the curve is finite at every row for none of the starts.
    """
    search = _Search(problem, initial)
    for values in known:
        search.accept_candidate(values)
    if np.isfinite(initial.take(problem.nonlinear)).all():
        search.accept_candidate(np.nan_to_num(initial))
    stalled_count = 0
    for _ in range(0 if _is_local(problem, initial) else MAX_ROUND_COUNT):
        stalled_count = 0 if search.run_round() else stalled_count + 1
        if stalled_count >= search.get_max_stalled_count():
            break
    if search.best is None:
        raise _create_domain_error(problem, initial)
    return np.array([search.best, *search.finalists])


def _create_domain_error(problem: Problem, initial: Array) -> ValueError:
    """Return the error for a curve that is never finite, with the x that fails most often."""
    samples = (
        np.nan_to_num(initial)[None] if _is_local(problem, initial) else draw_samples(problem)[1]
    )
    x = problem.rows.x
    x = x[np.unique([*range(0, len(x), len(x) // FINE_ROW_COUNT + 1), np.argmin(np.abs(x)), -1])]
    x = np.append(x, problem.excluded_x)
    failure_counts = np.sum(~np.isfinite(problem.curve.evaluate(x, samples)), axis=0)
    return ValueError(
        f"Expected `model` to be finite at every x. Received: NaN or infinity at x = "
        f"{x[np.argmax(failure_counts)]:g}, for all the parameter values tried. Look for a "
        "division by zero or a logarithm or root of a negative number, or pass `x_range`"
    )


class _Search:
    """The state between rounds.

    Attributes:
        best: The values with the lowest `rss` on all the rows, once there are any.
        residual: Their unweighted residual.
        finalists: The survivors of every round.
    """

    def __init__(self, problem: Problem, initial: Array) -> None:
        self.problem, self.initial, self.generator = problem, initial, np.random.default_rng(0)
        self.best: Array | None = None
        self.rss, self.residual = np.inf, _center_rows(problem)
        self.finalists: list[Array] = []
        self.masks = _list_redraw_masks(problem)
        self.spectrum = Spectrum(problem.rows.x) if _may_be_periodic(problem) else None

    def get_max_stalled_count(self) -> int:
        """Return the rounds without progress after which to stop: more if the fit is poor."""
        count = len(self.problem.nonlinear)
        if not count or self.rss <= self.problem.get_resolution(0):
            return 0
        residual = self.residual * self.problem.rows.root_weights
        # Durbin and Watson's test, at two standard errors.
        is_correlated = residual[1:] @ residual[:-1] > 2 * self.rss / np.sqrt(len(residual))
        return (count + 1) // 2 * 2 + 2 if is_correlated or self.best is None else (count + 1) // 2

    def run_round(self) -> bool:
        """Draw and refine one batch of starts. Return whether it lowered `rss`."""
        frequencies = None
        if self.spectrum:
            weighted = self.residual * self.problem.rows.root_weights
            frequencies = self.spectrum.find_peak_frequencies(weighted)
        frequency = 0 if frequencies is None else frequencies[0]
        (coarse, residual), (fine, _) = (
            reduce_problem(self.problem, self.best, self.residual, count, frequency, self.generator)
            for count in (COARSE_ROW_COUNT, FINE_ROW_COUNT)
        )
        values, strata = self._draw_starts(coarse, residual, frequencies)
        rss = coarse.solve_linear(values).rss
        best_rss = np.inf if self.best is None else coarse.solve_linear(self.best[None]).rss[0]
        for count, max_steps in HALVING_SCHEDULE:
            if count == HALVING_SCHEDULE[-1].start_count:
                strata = 0 * strata
            kept = _select_starts(rss, strata, best_rss)[:count]
            if not len(kept):
                return False
            kept = kept[np.argsort(rss[kept])]  # the order in which `refine_batch` returns them
            values, rss = coarse.refine_batch(
                values[kept], max_steps, RSS_RESOLUTION, INITIAL_DAMPING
            )
            strata = strata[kept]
        if fine.rows is not coarse.rows:
            values, rss = fine.refine_batch(
                values, HALVING_SCHEDULE[1].max_steps, RSS_RESOLUTION, INITIAL_DAMPING
            )
            best_rss = np.inf if self.best is None else refine_locally(fine, self.best)[1]
        self.finalists += list(values)
        is_promising = rss.min() < best_rss * (1 - RSS_RESOLUTION)
        if not is_promising:
            return False
        candidate = values[np.argmin(rss)]
        return self.accept_candidate(
            candidate if fine is self.problem else refine_locally(fine, candidate)[0]
        )

    def accept_candidate(self, values: Array) -> bool:
        """Refine `values` on all the rows. If they are the best, keep them and return True."""
        values, rss = refine_locally(self.problem, values)
        if not rss < self.rss * (1 - RSS_RESOLUTION):
            return False
        if self.best is not None:
            self.finalists.append(self.best)
        x, y, _ = self.problem.rows
        self.best, self.rss = values, rss
        self.residual = y - self.problem.curve.evaluate(x, values[None])[0]
        return True

    def _draw_starts(
        self, problem: Problem, residual: Array, frequencies: Array | None
    ) -> tuple[Array, Array]:
        """Return the starts, and for each a label of how it was drawn."""
        count = START_COUNT if problem.nonlinear else 1
        starts = draw_initial_guesses(problem, residual, frequencies, count, self.generator)
        strata = np.zeros(count, int)
        if self.best is not None:
            strata = self.generator.integers(len(self.masks), size=count)
            return np.where(self.masks[strata], starts, self.best), strata
        if given := tuple(i for i in problem.nonlinear if np.isfinite(self.initial[i])):
            guided = problem.with_fixed(given, self.initial)
            starts[::2] = draw_initial_guesses(
                guided, residual, frequencies, count // 2, self.generator
            )
            strata[::2] = 1
        return starts, strata


def _select_starts(rss: Array, strata: Array, known_rss: float) -> Array:
    """Return the indices of the new and distinct starts: the best of each stratum first.

    Without strata, small changes to the best values would displace all the others.
    """
    order = np.argsort(rss)[: np.isfinite(rss).sum()]
    is_distinct = np.diff(rss[order], prepend=-np.inf) > RSS_RESOLUTION * rss[order]
    order = order[is_distinct & (np.abs(rss[order] - known_rss) > RSS_RESOLUTION * rss[order])]
    ranks = np.cumsum(strata[order, None] == np.unique(strata), axis=0)
    ranks = ranks[np.arange(len(order)), np.searchsorted(np.unique(strata), strata[order])]
    return order[np.argsort(ranks, kind="stable")]


def _list_redraw_masks(problem: Problem) -> Array:
    """Return masks of the parameters that are redrawn together. A third of them select all."""
    blocks = problem.list_blocks()
    blocks += [problem.nonlinear] * (len(blocks) // 2 + 1)
    return np.array([[i in block for i in range(len(problem.curve.names))] for block in blocks])


def _is_local(problem: Problem, initial: Array) -> bool:
    """Return whether to call the curve only near `initial`: it may be slow, or unsafe elsewhere."""
    is_complete = np.isfinite(initial.take(problem.free)).all()
    return bool(is_complete) and not isinstance(problem.curve, FormulaCurve)


def _may_be_periodic(problem: Problem) -> bool:
    curve = problem.curve
    if not problem.nonlinear or not np.ptp(problem.rows.x):
        return False
    if not isinstance(curve, FormulaCurve):
        return True
    return any(structure.iter_calls(curve.expression, structure.PERIODS))


def _center_rows(problem: Problem) -> Array:
    return problem.rows.y - np.median(problem.rows.y)
