"""The conventional one of several sets of values that give the same curve.

Signs are flipped, phases shifted and like terms exchanged, for as long as a change keeps the curve
and is more conventional: nearer to `initial`, then with positive parameters, phases near zero, and
terms in increasing order.
"""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ...arrays import Array
from ...expressions.evaluation import evaluate_expression
from ...expressions.nodes import Call, Expression, Variable, substitute_variables
from . import structure
from .curves import FormulaCurve, Indices
from .problem import RSS_RESOLUTION, Problem
from .reduction import COARSE_ROW_COUNT, reduce_around

UPPER_LEVEL_NAME = re.compile("top|max|hi|upper", re.IGNORECASE)  # as in top - bottom


def choose_conventional(problem: Problem, values: Array, initial: Array) -> Array:
    """Return the most conventional values with the curve of `values`. `initial` may hold NaN."""
    if not problem.nonlinear:
        return values
    coarse = reduce_around(problem, values, COARSE_ROW_COUNT)
    (best,), (rss,), (residual,), _ = coarse.solve_linear(values[None])
    conventions, tolerance = _Conventions(problem, initial), coarse.get_resolution(rss)
    for _ in range(len(values) ** 2):
        changed = np.array([best, *conventions.iter_changes(best)])
        changed = coarse.solve_linear(conventions.wrap_phases(changed)).values
        changed = changed[((problem.limits[0] <= changed) & (changed <= problem.limits[1])).all(1)]
        keys, best_key = conventions.compute_keys(changed), conventions.compute_keys(best[None])[0]
        order = [i for i in sorted(range(len(keys)), key=keys.__getitem__) if keys[i] < best_key]
        if not order:
            break
        changed, _, residuals, _ = coarse.solve_linear(changed[order])
        with np.errstate(all="ignore"):
            is_same = np.sum((residuals - residual) ** 2, axis=1) <= tolerance
        if not is_same.any():
            break
        best = changed[np.argmax(is_same)]
    return problem.solve_linear(best[None]).values[0]


class _Conventions:
    """The candidate symmetries of a problem, and the order of preference among their results.

    Attributes:
        periods: For each parameter that may be a phase, the expression of its period.
        differences: The pairs (i, j) for which the formula has a difference that is meant to be
            positive.
    """

    def __init__(self, problem: Problem, initial: Array) -> None:
        self.problem, self.initial, curve = problem, initial, problem.curve
        self.blocks = problem.list_blocks()
        self.periods: dict[int, Expression] = {}
        self.differences: list[Indices] = []
        if isinstance(curve, FormulaCurve):
            self.periods = dict(_iter_periods(curve, problem.nonlinear))
            self.differences = list(_iter_differences(curve, problem.nonlinear))
            self.swaps = list(_iter_like_parts(curve, problem.nonlinear))
        else:
            pairs = itertools.combinations(self.blocks, 2)
            self.swaps = [(a, b) for a, b in pairs if len(a) == len(b) and not {*a} & {*b}]
        x, indices = problem.rows.x, np.arange(len(curve.names))
        is_location = np.isin(indices, curve.locations)
        self.origins = is_location * np.clip(0, x[0], x[-1])  # which a phase is kept near
        has_sign = ~is_location & ~np.isin(indices, [*self.periods])
        self.sign_penalties = has_sign * (1 + np.isin(indices, problem.nonlinear))
        self.sort_order = sorted(problem.nonlinear, key=lambda index: not is_location[index])

    def iter_changes(self, values: Array) -> Iterator[Array]:
        indices, nonlinear = np.arange(len(values)), self.problem.nonlinear
        for block in {*self.blocks, nonlinear, *itertools.combinations(nonlinear, 2)}:
            flipped = values.copy()
            flipped[[*block]] *= -1
            yield flipped
        for first, second in self.swaps:
            order = indices.copy()
            order[[*first, *second]] = *second, *first
            yield values[order]
        for index, period in self._compute_periods(values[None]).items():
            shift = np.copysign(period / 2, self.origins[index] - values[index])
            yield values + shift * (indices == index)

    @np.errstate(all="ignore")
    def wrap_phases(self, values: Array) -> Array:
        """Return each set of `values` as it is, and then with each phase within half a period."""
        batches = [values]
        for index, period in self._compute_periods(values).items():
            low, high = self.problem.limits[:, index]
            start = np.maximum(np.minimum(self.origins[index] - period / 2, high - period), low)
            wrapped = values.copy()
            wrapped[:, index] -= period * np.floor((values[:, index] - start) / period)
            batches.append(wrapped)
        return np.concatenate(batches)

    @np.errstate(all="ignore")
    def compute_keys(self, values: Array) -> list[list[float]]:
        """Return a key for each set of `values`. The lowest is the most conventional."""
        distances = np.abs(values - self.initial) / (np.abs(values) + np.abs(self.initial))
        penalties = np.where(values < 0, self.sign_penalties, 0).sum(axis=1)
        for first, second in self.differences:
            penalties += 3 * (values[:, first] < values[:, second])
        phases = np.zeros(len(values))
        for index, period in self._compute_periods(values).items():
            phases += np.abs(values[:, index] - self.origins[index]) / period
        costs = np.column_stack([np.nansum(distances, axis=1), penalties, phases])
        return np.hstack([np.rint(costs / RSS_RESOLUTION), values[:, self.sort_order]]).tolist()

    def _compute_periods(self, values: Array) -> dict[int, Array]:
        variables = dict(zip(self.problem.curve.names, values.T))
        return {i: abs(evaluate_expression(each, variables)) for i, each in self.periods.items()}


def _iter_periods(curve: FormulaCurve, indices: Indices) -> Iterator[tuple[int, Expression]]:
    """Yield each parameter that is added to the argument of a periodic function of x."""
    for call in structure.iter_calls(curve.expression, structure.PERIODS):
        names = structure.list_variables(call)
        for index in {*curve.get_indices(names)} & {*indices} if "x" in names else ():
            if rate := structure.find_constant_rate(call.arguments[0], curve.names[index]):
                yield index, structure.PERIODS[call.function] / rate


def _iter_differences(curve: FormulaCurve, nonlinear: Indices) -> Iterator[Indices]:
    for call in structure.iter_calls(curve.expression, ["add"]):
        match call.arguments:
            case (Variable(first), Call("negative", (Variable(second),))) if "x" not in (
                first,
                second,
            ):
                pair = curve.names.index(first), curve.names.index(second)
                if UPPER_LEVEL_NAME.search(first) or {*pair} <= {*nonlinear}:
                    yield pair


def _iter_like_parts(curve: FormulaCurve, nonlinear: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Yield the parameters of each two subtrees that differ only in their parameters' names."""
    forms: dict[Expression, set[Indices]] = {}
    for call in structure.iter_calls(curve.expression):
        names = [name for name in structure.list_variables(call) if name != "x"]
        form = substitute_variables(call, {name: Variable(str(k)) for k, name in enumerate(names)})
        forms.setdefault(form, set()).add(tuple(map(curve.names.index, names)))
    swaps = set()
    for parts in forms.values():
        for first, second in itertools.combinations(sorted(parts), 2):
            pairs = [(i, j) for i, j in zip(first, second) if i != j and {i, j} <= {*nonlinear}]
            if pairs and len({*itertools.chain(*pairs)}) == 2 * len(pairs):
                swaps.add(tuple(zip(*pairs)))
    yield from sorted(swaps)  # type: ignore[misc]
