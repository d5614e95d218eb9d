"""`Problem`: a table prepared for the search by shuffling, centering and scaling to about 1."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays import EPS, Array
from ..expressions.nodes import Expression, Variable
from ..expressions.rounding import round_to_tolerance
from ..fitting.options import NoiseOptions
from ..results.law import get_variable_name
from .envelope import Envelope, fit_envelope
from .evaluation import LogInputs
from .noise import MAX_SAMPLE_ROWS, Sample
from .precision import estimate_rounding_steps
from .residuals import StructureTest
from .table import Table

MIN_ROWS_TO_HOLD_OUT = 50  # fewer rows are all searched, and judged by leave-one-out
HELD_OUT_FRACTION = 0.2  # of the rows, which the search never sees
MAX_SEARCH_ROWS = 600  # more would slow every move, and seldom change the structure that is found
PROBE_MARGIN = 0.05  # of an input's range, by which the probes extend beyond it
# An input further from zero than this many times its range is offered to the search centered too.
# Beyond the cube of this, all its powers look linear, and it is offered only centered.
OFFSET_RATIO = 5
SOLVER_ERROR = 1e-12  # relative: about the accuracy of a tree that is evaluated through logarithms


class Input(NamedTuple):
    """An input of the search: a column of the table, minus `origin`."""

    column: int
    origin: float = 0.0

    def to_expression(self) -> Expression:
        variable = Variable(get_variable_name(self.column))
        return variable + -self.origin if self.origin else variable


@dataclass(frozen=True, eq=False)
class Problem:
    """The link between the search and the user's `table`.

    Attributes:
        sample: The rows `shuffled_rows` of the table. The search sees the first `search_count`,
            and never the last `held_out_count`.
        units: What each of `inputs` was divided by.
        probes: Points in or slightly beyond the inputs' ranges, where a tree should have no pole.
    """

    table: Table
    sample: Sample
    shuffled_rows: Array
    search_count: int
    held_out_count: int
    inputs: list[Input]
    units: Array
    envelope: Envelope
    probes: LogInputs
    seed: int

    @classmethod
    def from_table(cls, table: Table, options: NoiseOptions, seed: int) -> Self:
        rng, row_count = np.random.default_rng(seed), len(table.y)
        rows = rng.permutation(row_count)
        held_out_count = min(round(HELD_OUT_FRACTION * row_count), MAX_SAMPLE_ROWS)
        held_out_count *= row_count >= MIN_ROWS_TO_HOLD_OUT
        search_count = min(row_count - held_out_count, MAX_SEARCH_ROWS)

        inputs = [each for pair in enumerate(table.x.T) for each in _list_inputs(*pair)] or [
            Input(0)
        ]
        x = np.column_stack([table.x[rows, column] - origin for column, origin in inputs])
        units = np.array([_choose_unit(column) for column in x.T])
        y_unit = _choose_unit(table.y)
        x, y = x / units, table.y[rows] / y_unit
        envelope = fit_envelope(x, y, search_count)

        variation = np.fmin(
            np.hypot(y, envelope.values),
            np.abs(y - np.median(y)) + np.median(np.abs(y - np.median(y))),
        )
        precision = EPS * np.hypot(y, envelope.values) + SOLVER_ERROR * variation
        precision += estimate_rounding_steps(table.y)[rows] / (2 * y_unit)
        sigma = None if table.sigma is None else table.sigma[rows] / y_unit
        sample = Sample(x, y, sigma, envelope.values, precision, y_unit, options)
        probes = LogInputs(_draw_probes(x, inputs, rng))
        return cls(
            table, sample, rows, search_count, held_out_count, inputs, units, envelope, probes, seed
        )

    @cached_property
    def is_positive(self) -> Array:
        """Which inputs are always positive, and so may have any exponent."""
        return self.sample.x.min(axis=0) > 0

    @cached_property
    def has_negatives(self) -> Array:
        return self.sample.x.min(axis=0) < 0

    @cached_property
    def linear_inputs(self) -> list[int]:
        """The index of one input for each column: the centered one, if there are two."""
        return list({each.column: index for index, each in enumerate(self.inputs)}.values())

    @cached_property
    def structure_test(self) -> StructureTest:
        """On the first rows, which are those of the search unless the table is small."""
        return StructureTest(self.sample.x[:MAX_SEARCH_ROWS])


def _list_inputs(column: int, values: Array) -> list[Input]:
    low, high = values.min(), values.max()
    if low == high:
        return []
    ratio = max(low, -high) / (high - low)
    if ratio < OFFSET_RATIO:
        return [Input(column)]
    # The roundest number near the lower end, such as 1950 or 1.7e9, is the likeliest true origin.
    centered = Input(column, round_to_tolerance(low, (high - low) / 2))
    return [Input(column), centered] if ratio < OFFSET_RATIO**3 else [centered]


def _choose_unit(values: Array) -> float:
    """Return the power of two nearest the median nonzero magnitude. Dividing by it is exact."""
    magnitudes = np.abs(values[values != 0])
    return 2.0 ** round(math.log2(np.median(magnitudes))) if len(magnitudes) else 1.0


def _draw_probes(x: Array, inputs: list[Input], rng: np.random.Generator) -> Array:
    """Return random combinations of the columns' values, and of two slightly beyond their ends."""
    low, high = x.min(axis=0), x.max(axis=0)
    margin = PROBE_MARGIN * (high - low)
    # Stay above zero, where a true law may have a pole.
    below = np.where(low >= 0, np.maximum(low - margin, low * (1 - PROBE_MARGIN)), low - margin)
    values = np.vstack([rng.choice(x, MAX_SEARCH_ROWS), below, high + margin])
    orders = {each.column: rng.permutation(len(values)) for each in inputs}
    return np.column_stack([v[orders[each.column]] for v, each in zip(values.T, inputs)])
