"""Conversion between terms and their records in the saved schema."""

import math
from collections.abc import Collection
from typing import Any

import msgspec

from ..expressions.nodes import Expression, Variable, iter_leaves
from ..expressions.parsing import parse_expression
from ..expressions.terms import (
    Drift,
    FormulaTerm,
    Polynomial,
    Power,
    Quantity,
    ReLU,
    Sinusoid,
    Term,
)
from .schema.fields import require_field
from .schema.terms import (
    DriftRecord,
    FormulaRecord,
    KinkRecord,
    PolynomialRecord,
    PowerRecord,
    QuantityRecord,
    SinusoidRecord,
    TermRecord,
)

RECORD_TYPES: dict[type[Term], Any] = {
    Sinusoid: SinusoidRecord,
    ReLU: KinkRecord,
    Power: PowerRecord,
    Polynomial: PolynomialRecord,
    Drift: DriftRecord,
}
TERM_TYPES = {record_type: term_type for term_type, record_type in RECORD_TYPES.items()}


def to_term_record(term: Term) -> TermRecord:
    if type(term) in RECORD_TYPES:
        return RECORD_TYPES[type(term)](**term.fields)
    parameters, derived = (
        [QuantityRecord(name, *quantity) for name, quantity in quantities.items()]
        for quantities in (term.PARAMETERS, term.DERIVED)
    )
    return FormulaRecord(term.NAME, term.FORMULA, dict(term.values), parameters, derived)


def from_term_record(record: TermRecord) -> Term:
    if not isinstance(record, FormulaRecord):
        fields = msgspec.structs.asdict(record)
        if isinstance(record, SinusoidRecord) and record.decay is None:
            fields["decay"] = math.inf
        return TERM_TYPES[type(record)](**fields)
    parameters, derived = (
        {each.name: Quantity(each.label, each.role, each.formula) for each in quantities}
        for quantities in (record.parameters, record.derived)
    )
    parse_saved_formula(record.formula, {"x", *record.values})
    for quantity in derived.values():
        parse_saved_formula(quantity.formula, record.values)
    require_field(parameters.keys() <= record.values.keys(), "parameters", "in `values`")
    return FormulaTerm(record.name, record.formula, parameters, derived, record.values)


def parse_saved_formula(text: str, known_names: Collection[str]) -> Expression:
    """Return the parsed `formula` field of a record, which may use only `known_names`."""
    expression = parse_expression(text)
    unknown = sorted({leaf.name for leaf in iter_leaves(expression, Variable)} - {*known_names})
    require_field(not unknown, "formula", f"to use known names. Received: {unknown}")
    return expression
