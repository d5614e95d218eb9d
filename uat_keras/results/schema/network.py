"""The records of a `Network` and of a `DenseNetwork`."""

import math
from typing import Literal

from .fields import Column, Record, require_field
from .terms import CurveRecord


class AccuracyRecord(Record):
    max_error: float | None
    mse: float | None
    method: str
    x: Column
    y: Column

    def __post_init__(self) -> None:
        require_field(len(self.x) == len(self.y), "y", "to be as long as `x`")


class NetworkRecord(CurveRecord, tag="network"):
    accuracy: AccuracyRecord | None


class BoxAccuracyRecord(Record):
    max_error: float
    mse: float | None
    method: str
    x: list[Column]  # rows
    y: Column

    def __post_init__(self) -> None:
        require_field(len(self.x) == len(self.y), "y", "to be as long as `x`")


class DenseNetworkRecord(Record, tag="dense_network"):
    activation: Literal["relu", "sin", "tanh", "sigmoid"]
    origin: Column
    kernel: list[list[float]]  # a row for each input
    bias: list[float]
    weights: list[float]
    offset: float
    box: list[tuple[float, float]]
    accuracy: BoxAccuracyRecord

    def __post_init__(self) -> None:
        count, row_count = len(self.box), len(self.accuracy.x)
        require_field(all(low < high for low, high in self.box), "box", "to increase")
        require_field(len(self.origin) == count, "origin", "to match `box`")
        require_field(len(self.kernel) == count, "kernel", "to match `box`")
        require_field(len(self.bias) == len(self.weights), "bias", "to match `weights`")
        require_field({*map(len, self.kernel)} == {len(self.bias)}, "kernel", "to match `weights`")
        require_field({*map(len, self.accuracy.x)} == {count}, "accuracy.x", "to match `box`")
        line_count = math.isqrt(row_count) if count == 2 else count
        is_complete = row_count == line_count**2 if count == 2 else row_count % line_count == 0
        require_field(is_complete, "accuracy.x", "to be a square grid, or slices of equal length")
