"""The record of a `Law`."""

from typing import Literal

from .fields import Column, Count, Record, require_field


class LawEvidenceRecord(Record):
    rows: Count
    dropped: Count
    held_out: Count
    error: float | None
    linear_error: float | None
    verdict: Literal["exact", "noise", "approximation"]
    x: list[Column]
    y: Column
    interrupted: bool


class LawStatisticsRecord(Record):
    likelihood: Literal["normal", "relative", "poisson", "student_t"]
    covariance_factor: list[list[float | None]]
    chi_square: float | None
    aic: float | None
    outliers: list[Count]
    residuals: list[float | None] | None


class LawRecord(Record, tag="law"):
    formula: str  # in x0, x1, ... for the columns in `names`, and in the keys of `parameters`
    parameters: dict[str, float]
    names: tuple[str, ...]
    target: str
    size: Count
    evidence: LawEvidenceRecord
    statistics: LawStatisticsRecord
    alternatives: list[LawRecord]
    competitors: list[LawRecord]

    def __post_init__(self) -> None:
        x, y = self.evidence.x, self.evidence.y
        require_field(len(x) == len(y), "y", "to be as long as `x`")
        require_field(set(map(len, x)) == {len(self.names)}, "names", "to match the columns of `x`")
        factor, count = self.statistics.covariance_factor, len(self.parameters)
        is_square = [len(row) for row in factor] == [count] * count
        require_field(is_square, "covariance_factor", "to match `parameters`")
