"""The record of a `Fit`."""

from typing import Annotated, Literal

import msgspec

from .fields import Column, Count, Positive, Record, require_field
from .terms import CurveRecord

MAX_INPUT_LENGTH = 50_000_000


class MeasurementsRecord(Record):
    x: Column
    y: Column
    sigma: list[Positive] | None
    dropped: Count
    epoch: Annotated[str, msgspec.Meta(pattern=r"^-?\d+-\d\d-\d\d$")] | None
    in_days: bool
    input_length: Count
    rows: list[Count] | None
    zero: int

    def __post_init__(self) -> None:
        for field in ("y", "sigma", "rows"):
            column = getattr(self, field)
            require_field(column is None or len(column) == len(self.x), field, "to match `x`")
        last_row = 0 if self.rows is None else max(self.rows)
        is_within = last_row < self.input_length <= MAX_INPUT_LENGTH
        require_field(is_within, "input_length", "to cover `rows`")


class LikelihoodRecord(Record):
    name: Literal["normal", "relative", "poisson", "student_t"]
    min_level: Annotated[float, msgspec.Meta(ge=0)]
    sign: Literal[-1, 0, 1]
    tail_degrees: Positive | None  # null for normal tails
    is_absolute: bool


class FitStatisticsRecord(Record):
    covariance_factor: list[list[float | None]]
    extra_errors: list[dict[str, float | None]]
    noise: list[float | None]
    degrees_of_freedom: int
    warnings: tuple[str, ...]
    is_scale_known: bool

    def __post_init__(self) -> None:
        is_matrix = len(set(map(len, self.covariance_factor))) == 1
        require_field(is_matrix, "covariance_factor", "to be a matrix")


class FitRecord(CurveRecord, tag="fit"):
    data: MeasurementsRecord
    outliers: list[Count]  # indices into `data`
    likelihood: LikelihoodRecord
    statistics: FitStatisticsRecord

    def __post_init__(self) -> None:
        super().__post_init__()
        is_subset = set(self.outliers) < set(range(len(self.data.x))) if self.outliers else True
        require_field(is_subset, "outliers", "to index `data`")
        is_complete = len(self.statistics.extra_errors) == len(self.terms)
        require_field(is_complete, "extra_errors", "to match `terms`")
