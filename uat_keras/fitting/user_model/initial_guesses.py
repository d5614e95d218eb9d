"""Random initial values in the units of the data.

A formula is informative only where its parts are in balance: the summands of a sum are of like
size, the argument of a function changes by about 1 across part of the data, and a sine has a
frequency from the spectrum. So the tree is walked from its leaves, and each parameter is rescaled
to meet the first such condition that it controls, at random x. That is dimensional analysis done
numerically, which also accounts for constants such as 1.38e-23.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...expressions.evaluation import evaluate_expression
from ...expressions.nodes import Call, Expression, Variable, create_call, create_sum
from .curves import FormulaCurve
from .problem import Problem
from .structure import (
    DISCONTINUOUS_FUNCTIONS,
    PERIODS,
    find_constant_rate,
    list_summands,
    list_variables,
)

# Each draw follows its usual case with this probability: a positive parameter, a location among the
# data, a sum that crosses zero there, and a frequency from the spectrum.
USUAL_PROBABILITY = 0.75
LOG_SPREAD = 2.0  # the standard deviation of ln(ratio) for two quantities of like size
DATA = Variable("y(x)")  # no parameter can have this name


class Scale(NamedTuple):
    """A parameter that sets the size of a node.

    Attributes:
        degree: The node is proportional to parameter**degree.
        is_logarithm: Whether it is proportional to exp(parameter·degree) instead.
    """

    name: str
    degree: Array | float
    is_logarithm: bool = False


@np.errstate(all="ignore")
def draw_initial_guesses(
    problem: Problem,
    residual: Array,
    frequencies: Array | None,
    count: int,
    generator: np.random.Generator,
) -> Array:
    """Return `count` sets of values within the limits of `problem`.

    Args:
        residual: What is unexplained at each row. Locations are drawn where it is large.
        frequencies: The peaks of its spectrum, highest first, if the curve may be periodic.
    """
    sampler = _Sampler(problem, _Features(problem, residual, frequencies, count, generator))
    if isinstance(problem.curve, FormulaCurve):
        sampler.balance_node(problem.curve.expression - DATA)
    return np.column_stack(list(sampler.values.values()))


class _Features:
    """Draws `count` random locations, lengths or frequencies at which the data has structure."""

    def __init__(
        self,
        problem: Problem,
        residual: Array,
        frequencies: Array | None,
        count: int,
        generator: np.random.Generator,
    ) -> None:
        self.x, self.y, root_weights = problem.rows
        self.frequencies, self.count, self.generator = frequencies, count, generator
        self.length = np.ptp(self.x) or 1.0
        squares = (residual * root_weights) ** 2
        self._cumulative = np.cumsum(squares + (squares.mean() or 1))

    def draw_usual(self) -> Array:
        return self.generator.random(self.count) < USUAL_PROBABILITY

    def draw_ratios(self, spread: float = LOG_SPREAD) -> Array:
        return self.generator.lognormal(0, spread, self.count)

    def draw_locations(self) -> Array:
        """Return x near the large residuals, or sometimes beyond an end, where a pole may be."""
        levels = self.generator.uniform(0, self._cumulative[-1], self.count)
        indices = np.searchsorted(self._cumulative, levels) + self.generator.random(self.count)
        inside = self._interpolate_x(indices - 0.5)
        ends = self.x[-self.generator.integers(2, size=self.count)]
        outside = ends + (ends - inside) * self.draw_ratios() / 2
        return np.where(self.draw_usual(), inside, outside)

    def draw_neighbors(self, locations: Array) -> Array:
        """Return x among the data, at a log-uniform number of rows from `locations`."""
        row_count = len(self.x)
        indices = np.interp(locations, self.x, np.arange(row_count))
        steps = row_count ** self.generator.random(self.count) / 2
        steps *= 2 * self.generator.integers(2, size=self.count) - 1
        is_inside = (indices + steps >= 0) & (indices + steps < row_count - 1)
        return self._interpolate_x(indices + np.where(is_inside, steps, -steps))

    def draw_frequencies(self) -> Array:
        """Return log-uniform frequencies, or spectral peaks, their distances or their halves.

        A modulation shows as the distance between two peaks, and sin² at twice its frequency.
        """
        uninformed = len(self.x) ** self.generator.random(self.count) / (2 * self.length)
        if self.frequencies is None:
            return uninformed
        ranks = self.generator.geometric(0.5, self.count).clip(max=len(self.frequencies)) - 1
        peaks = self.frequencies[ranks] + self.generator.normal(0, 0.25 / self.length, self.count)
        peaks = np.where(
            self.draw_usual() | (ranks == 0), peaks, np.abs(peaks - self.frequencies[0])
        )
        peaks = np.where(self.draw_usual(), peaks, peaks / 2)
        return np.where(self.draw_usual(), peaks, uninformed)

    def draw_parameters(self) -> Array:
        """Return values for a parameter of unknown dimension."""
        locations = self.draw_locations()
        lengths = np.abs(self.draw_neighbors(locations) - locations) + self.length / len(self.x)
        ratios, frequencies = self.draw_ratios(LOG_SPREAD / 2), self.draw_frequencies()
        levels = np.interp(locations, self.x, self.y)
        choices = [ratios, ratios, locations, locations, lengths * ratios, ratios / lengths]
        choices += [levels * ratios, frequencies, math.tau * frequencies, 1 / frequencies]
        values = np.choose(self.generator.integers(len(choices), size=self.count), choices)
        return np.where(self.draw_usual(), values, -values)

    def _interpolate_x(self, indices: Array) -> Array:
        return np.interp(indices, np.arange(len(self.x)), self.x)


class _Sampler:
    """Holds a batch of values, and rescales them to balance a formula.

    Attributes:
        settled: The parameters that are fixed, or that already meet a condition.
        anchors: For each parameter that makes a sum zero, the x at which it does.
    """

    def __init__(self, problem: Problem, features: _Features) -> None:
        names, self.features = problem.curve.names, features
        self.limits = dict(zip(names, problem.limits.T))
        self.linear = {names[index] for index in problem.linear}
        self.settled = {name for name, (low, high) in self.limits.items() if low == high}
        self.values = {name: self._apply_limits(name, features.draw_parameters()) for name in names}
        self.anchors: dict[str, Array] = {}

    def balance_node(self, node: Expression) -> list[Scale]:
        """Balance the inside of `node`. Return the parameters that still scale it, jointly."""
        match node:
            case Variable(name) if name in self.values:
                return self._filter_settled([Scale(name, 1)])
            case Call("add"):
                return self._balance_sum(list_summands(node))
            case Call("minimum" | "maximum" | "arctan2" | "where", (*conditions, u, v)):
                for condition in conditions:
                    self.balance_node(condition)
                return self._balance_sum([u, -v])
            case Call("multiply" | "divide" as function, arguments):
                options = list(map(self.balance_node, arguments))
                if function == "divide":
                    options[1] = _raise_scales(options[1], -1)
                return max(map(self._filter_settled, reversed(options)), key=self._rank_scales)
            case Call("negative" | "abs" | "relu" | "sqrt" as function, (argument,)):
                return _raise_scales(self.balance_node(argument), 0.5 if function == "sqrt" else 1)
            case Call("power", (base, exponent)):
                return self._balance_power(base, exponent)
            case Call(function, (argument, *_)):
                return self._balance_function(function, argument)
        return []

    def _balance_sum(self, summands: Sequence[Expression]) -> list[Scale]:
        """Give each summand the size of the rigid ones, or else of one that depends on x."""
        features, scales = self.features, list(map(self.balance_node, summands))
        pairs = [(summand, self._filter_settled(own)) for summand, own in zip(summands, scales)]
        pairs.sort(key=lambda pair: not _depends_on_x(pair[0]))
        rigid = [summand for summand, own in pairs if not own]
        reference = create_sum(*rigid) if rigid else pairs[0][0]
        for summand, own in pairs if rigid else pairs[1:]:
            if not own:
                continue
            anchor = self._get_anchor(summand + reference)
            x = features.draw_locations() if anchor is None else features.draw_neighbors(anchor)
            ratios = features.draw_ratios()
            is_crossing = features.draw_usual() & _depends_on_x(summand + reference)

            def compute_ratios(node: Expression = -reference / summand, x: Array = x) -> Array:
                return self._evaluate_node(node, x)

            signs = np.where(is_crossing, np.sign(compute_ratios()), 1)
            self._rescale_node(own, compute_ratios, np.where(is_crossing, 1, ratios), signs)
            if anchor is None and _depends_on_x(summand + reference):
                self.anchors |= {scale.name: x for scale in own}
        joint = [scale for _, own in pairs for scale in own]
        if rigid or len({scale.name for scale in joint}) < len(joint):
            self.settled |= {scale.name for scale in joint} - self.linear
            return []
        return joint

    def _balance_power(self, base: Expression, exponent: Expression) -> list[Scale]:
        if not _depends_on_x(base):
            scales = self.balance_node(base)
            if not scales:
                return self._balance_function("exp", exponent * create_call("log", base))
            if _depends_on_x(exponent):  # as in b**x, where b is near 1 if the range of x is wide
                rates = self.features.draw_ratios() / self._measure_changes(exponent)()
                targets = np.exp(np.where(self.features.draw_usual(), rates, -rates))
                self._rescale_node(scales, lambda: 1 / self._evaluate_node(base), targets)
                self.settled |= {scale.name for scale in scales}
                return []
        self._balance_function("power", exponent)
        return _raise_scales(self.balance_node(base), self._evaluate_node(exponent))

    def _balance_function(self, function: str, argument: Expression) -> list[Scale]:
        features, scales = self.features, self.balance_node(argument)
        if scales and function in PERIODS and _depends_on_x(argument):
            slopes = PERIODS[function] * features.draw_frequencies()
            compute_slopes = self._measure_changes(argument, is_per_length=True)
            self._rescale_node(scales, lambda: 1 / compute_slopes(), slopes)
        elif scales and function not in DISCONTINUOUS_FUNCTIONS:
            compute_changes = self._measure_changes(argument)
            self._rescale_node(scales, lambda: 1 / compute_changes(), features.draw_ratios(1))
        self.settled |= {scale.name for scale in scales}
        for name in list_variables(argument) if function == "exp" else ():
            is_free = name in self.limits and self.limits[name][0] < self.limits[name][1]
            if is_free and (rate := find_constant_rate(argument, name)):
                return [Scale(name, self._evaluate_node(rate), is_logarithm=True)]
        return []

    def _measure_changes(
        self, node: Expression, is_per_length: bool = False
    ) -> Callable[[], Array]:
        """Return a function for the change of `node` between two random x, or else its value."""
        if not _depends_on_x(node):
            return lambda: self._evaluate_node(node)
        start = self._get_anchor(node)
        start = (
            self.features.draw_neighbors(self.features.draw_locations()) if start is None else start
        )
        ends = np.array([start, self.features.draw_neighbors(start)])
        divisor = ends[1] - ends[0] if is_per_length else 1
        return lambda: np.abs(np.diff(self._evaluate_node(node, ends), axis=0)[0] / divisor)

    def _rescale_node(
        self,
        scales: list[Scale],
        compute_ratios: Callable[[], Array],
        targets: Array,
        signs: Array | int = 1,
    ) -> None:
        """Multiply a node by `targets` times the magnitude of `compute_ratios()`, and by `signs`.

        The ratios' response to the scales is measured, since a parameter may occur elsewhere too.
        """
        initial = dict(self.values)

        def apply_logarithms(logarithms: Array | float) -> None:
            for name, degree, is_logarithm in scales:
                change = logarithms / degree
                old = initial[name]
                self.values[name] = old + change if is_logarithm else old * np.exp(change)

        before = np.abs(compute_ratios())
        apply_logarithms(1.0)
        apply_logarithms(np.log(before * targets) / np.log(before / np.abs(compute_ratios())))
        for name, degree, is_logarithm in scales:
            values = self.values[name] * np.where((degree % 2 == 1) & (not is_logarithm), signs, 1)
            is_valid = np.isfinite(values) & (values != 0)
            self.values[name] = self._apply_limits(name, np.where(is_valid, values, initial[name]))

    def _apply_limits(self, name: str, values: Array) -> Array:
        """Reflect `values` at a single limit, or replace them by uniform draws between two."""
        low, high = self.limits[name]
        if (low, high) == (-math.inf, math.inf):
            return values
        if math.isfinite(high - low):
            inside = self.features.generator.uniform(low, high, len(values))
        else:
            inside = 2 * values.clip(low, high) - values
        return np.where((low <= values) & (values <= high), values, inside)

    def _evaluate_node(self, node: Expression, x: Array | float = 0.0) -> Array:
        y = np.interp(x, self.features.x, self.features.y)
        return evaluate_expression(node, self.values | {"x": x, DATA.name: y})

    def _get_anchor(self, node: Expression) -> Array | None:
        return next((self.anchors[k] for k in list_variables(node) if k in self.anchors), None)

    def _filter_settled(self, scales: list[Scale]) -> list[Scale]:
        is_settled = any(s.name in self.settled and not s.is_logarithm for s in scales)
        return [] if is_settled else scales

    def _rank_scales(self, scales: list[Scale]) -> tuple[int, int]:
        """Prefer a linear parameter, whose value is solved for anyway, and a logarithm least."""
        preferences = (2 + (s.name in self.linear) - s.is_logarithm for s in scales)
        return max(preferences, default=0), len(scales)


def _raise_scales(scales: list[Scale], exponent: Array | float) -> list[Scale]:
    return [scale._replace(degree=scale.degree * exponent) for scale in scales]


def _depends_on_x(node: Expression) -> bool:
    return not {"x", DATA.name}.isdisjoint(list_variables(node))
