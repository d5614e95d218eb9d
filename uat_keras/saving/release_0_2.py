"""Migration from format version 1: the JSON and the pickles of release 0.2, and 0.1's networks.

That format stored each class's own name and fields. Here an instance is a dict of its fields, with
the class name under "type".
"""

import json
import math
from typing import Any, Literal

import msgspec
import numpy as np

from ..discovery.conversion import to_expression
from ..discovery.tree import Neuron, Product, Sum, measure_size
from ..expressions.nodes import Parameter, Variable, iter_leaves
from ..expressions.parsing import unparse_expression
from ..fitting import components
from ..fitting.components.shape import Shape
from ..results import schema
from ..results.law import get_variable_name
from ..results.schema.fields import Count, Record, require_field
from ..results.schema.fit import (
    FitRecord,
    FitStatisticsRecord,
    LikelihoodRecord,
    MeasurementsRecord,
)
from ..results.schema.law import LawEvidenceRecord, LawRecord, LawStatisticsRecord
from ..results.schema.network import AccuracyRecord, NetworkRecord
from ..results.schema.terms import (
    DriftRecord,
    KinkRecord,
    PolynomialRecord,
    PowerRecord,
    SinusoidRecord,
    TermRecord,
)
from ..results.term_records import to_term_record

TERM_RECORDS: dict[str, Any] = {
    "Sinusoid": SinusoidRecord,
    "ReLU": KinkRecord,
    "Power": PowerRecord,
    "Polynomial": PolynomialRecord,
    "Drift": DriftRecord,
}
SHAPES: dict[str, tuple[type[Shape], tuple[str, ...]]] = {
    "Exponential": (components.Exponential, ("height", "decay", "origin")),
    "Gaussian": (components.Gaussian, ("height", "centre", "width")),
    "Lorentzian": (components.Lorentzian, ("height", "centre", "width")),
    "Sigmoid": (components.Sigmoid, ("height", "midpoint", "width")),
    "Step": (components.Step, ("height", "at")),
    "Hill": (components.Hill, ("height", "halfway", "exponent", "origin")),
}
ACTIVATION_NAMES = {"power": "abs", "factor": "identity", "sin": "sin", "exp": "exp", "log": "log"}
LATE_FIELDS = {"level": 0.0, "interrupted": False}  # which the first files of this version lack
MAX_EMPTY_ROWS = 1000  # of an array without values, which could otherwise claim any shape


def decode_json(content: bytes) -> Any:
    """Return the result in a document of version 1, with its arrays as nested lists."""
    return _decode_value(read_field(json.loads(content), "result", dict))


def _decode_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decode_value, value))
    if not isinstance(value, dict):
        return value
    match type_name := read_field(value, "type", str):
        case "array":
            values, shape = read_field(value, "values", list), read_field(value, "shape", list[int])
            is_consistent = len(values) == math.prod(shape) and min(shape, default=0) >= 0
            is_consistent &= math.prod(shape[:-1]) <= max(len(values), MAX_EMPTY_ROWS)
            require_field(is_consistent, "shape", "to match `values`")
            return np.fromiter(_decode_value(values), object).reshape(shape).tolist()
        case "date":
            return read_field(value, "text", str)
        case "number":
            return float(read_field(value, "text", Literal["inf", "-inf", "nan"]))
    fields = {name: _decode_value(item) for name, item in read_field(value, "fields", dict).items()}
    return fields if type_name == "dict" else {"type": type_name} | fields


def read_field(instance: Any, name: str, expected_type: Any) -> Any:
    """Return a field of `instance` as `expected_type`. The `ValueError` names the field."""
    require_field(isinstance(instance, dict) and name in instance, name, "to be present")
    try:
        return msgspec.convert(instance[name], expected_type)
    except msgspec.ValidationError as error:
        raise ValueError(f"Invalid field `{name}`: {error}") from None


def read_record[R: Record](instance: Any, record_type: type[R], **old_names: str) -> R:
    """Return `instance` as a record. `old_names` has the fields that were named otherwise."""
    fields = msgspec.structs.fields(record_type)
    return record_type(
        *(read_field(instance, old_names.get(f.name, f.name), f.type) for f in fields)
    )


def migrate_result(result: Any) -> schema.ResultRecord:
    type_name = read_field(result, "type", Literal["Network", "Fit", "Law"])
    if type_name == "Law":
        return _migrate_law(result)
    curve = (
        [migrate_term(term) for term in read_field(result, "terms", list[dict])],
        read_field(result, "offset", float),
        read_field(result, "interval", tuple[float, float]),
    )
    accuracy = read_field(result, "accuracy", dict | None)
    if type_name == "Network":
        record = None if accuracy is None else read_record(accuracy, AccuracyRecord)
        return NetworkRecord(*curve, record)
    source = LATE_FIELDS | read_field(result, "_source", dict)
    statistics = read_record(
        source | {"is_scale_known": False},
        FitStatisticsRecord,
        covariance_factor="root",
        extra_errors="extra",
        degrees_of_freedom="spare",
    )
    data = migrate_measurements(read_field(result, "data", dict))
    likelihood = LikelihoodRecord("normal", 0.0, 0, None, False)
    # For relative noise, `level` was the y at which `noise` held.
    if (level := read_field(source, "level", float)) > 0:
        likelihood = LikelihoodRecord("relative", max(min(data.y), 0.0), 1, None, False)
        statistics.noise = [noise and noise / level for noise in statistics.noise]
    outliers = read_field(result, "_aside", list[Count])
    return FitRecord(*curve, data, outliers, likelihood, statistics)


def migrate_measurements(data: dict[str, Any]) -> MeasurementsRecord:
    input_length = len(read_field(data, "x", list)) + read_field(data, "dropped", Count)
    return read_record(data | {"input_length": input_length}, MeasurementsRecord)


def migrate_term(term: dict[str, Any]) -> TermRecord:
    type_name = read_field(term, "type", str)
    if type_name in TERM_RECORDS:
        return read_record(term, TERM_RECORDS[type_name])
    require_field(type_name in SHAPES, "type", f"to be a type of term. Received: {type_name!r}")
    shape, names = SHAPES[type_name]
    return to_term_record(shape.create_term(*(read_field(term, name, float) for name in names)))


def _migrate_law(law: Any) -> LawRecord:
    evidence = read_record(LATE_FIELDS | read_field(law, "evidence", dict), LawEvidenceRecord)
    names, columns = read_field(law, "names", tuple[str, ...]), read_field(law, "used", list[int])
    require_field(set(map(len, evidence.x)) == {len(names)}, "names", "to match `x`")
    is_subset = columns and set(columns) <= set(range(len(names)))
    require_field(is_subset, "used", "to index `names`")
    tree = _read_sum(law, "terms", len(columns))
    variables = [Variable(get_variable_name(column)) for column in columns]
    expression = to_expression(tree, variables, np.array(evidence.x)[:, columns])
    parameters = {leaf.name: leaf.value for leaf in iter_leaves(expression, Parameter)}
    unknown_factor: Any = [[None] * len(parameters)] * len(parameters)
    return LawRecord(
        formula=unparse_expression(expression),
        parameters=parameters,
        names=names,
        target=read_field(law, "target", str),
        size=measure_size(tree),
        evidence=evidence,
        statistics=LawStatisticsRecord("normal", unknown_factor, None, None, [], None),
        alternatives=list(map(_migrate_law, read_field(law, "alternatives", list[dict]))),
        competitors=[],
    )


def _read_sum(instance: Any, field: str, input_count: int) -> Sum:
    tree = []
    for product in read_field(instance, field, list[dict]):
        numbers, is_free = (
            read_field(product, "numbers", list[float]),
            read_field(product, "free", list[bool]),
        )
        neurons = [
            Neuron(
                ACTIVATION_NAMES[read_field(neuron, "kind", Literal[*ACTIVATION_NAMES])],
                _read_sum(neuron, "inner", input_count),
            )
            for neuron in read_field(product, "neurons", list[dict])
        ]
        is_complete = len(numbers) == len(is_free) == 1 + input_count + len(neurons)
        require_field(is_complete, "numbers", "to match `free`, `used` and `neurons`")
        tree.append(Product(np.array(numbers), np.array(is_free), neurons))
    require_field(tree, field, "not to be empty")
    return tree
