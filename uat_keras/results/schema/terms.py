"""Records of the terms of a curve."""

from itertools import pairwise
from typing import Annotated, Literal

import msgspec

from .fields import Positive, Record, require_field


class SinusoidRecord(Record, tag="sinusoid"):
    amplitude: float
    period: float
    phase: float
    origin: float
    harmonic: Annotated[int, msgspec.Meta(ge=1)]
    decay: float | None  # null for a constant amplitude
    chirp: float
    linear: bool

    def __post_init__(self) -> None:
        require_field(self.period, "period", "not to be zero")
        require_field(self.decay != 0, "decay", "not to be zero")


class KinkRecord(Record, tag="kink"):
    weight: float
    knot: float


class PowerRecord(Record, tag="power"):
    weight: float
    shift: float
    exponent: float


class PolynomialRecord(Record, tag="polynomial"):
    coefficients: tuple[float, ...]
    origin: float
    scale: Positive


class DriftRecord(Record, tag="drift"):
    knots: tuple[float, ...]
    heights: tuple[float, ...]

    def __post_init__(self) -> None:
        is_increasing = len(self.knots) > 1 and all(a < b for a, b in pairwise(self.knots))
        require_field(is_increasing, "knots", "to increase")
        require_field(len(self.heights) == len(self.knots), "heights", "to match `knots`")


class QuantityRecord(Record):
    name: str
    label: str
    role: Literal["location", "length", ""]
    formula: str  # empty for a parameter


class FormulaRecord(Record, tag="formula"):
    """Any other term, with its definition. `parameters` are the `values` that are estimated."""

    name: str
    formula: str
    values: dict[str, float]
    parameters: list[QuantityRecord]
    derived: list[QuantityRecord]


TermRecord = (
    SinusoidRecord | KinkRecord | PowerRecord | PolynomialRecord | DriftRecord | FormulaRecord
)


class CurveRecord(Record):
    terms: list[TermRecord]
    offset: float
    interval: tuple[float, float]

    def __post_init__(self) -> None:
        require_field(self.interval[0] <= self.interval[1], "interval", "to increase")
