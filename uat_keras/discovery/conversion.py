"""Conversion of a tree in normal form to an `Expression`."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

from ..arrays import Array
from ..expressions.aliases import apply_function
from ..expressions.nodes import (
    ONE,
    Constant,
    Expression,
    Parameter,
    create_call,
    create_product,
    create_sum,
)
from ..expressions.parsing import PI
from .description_length import EXPONENT_COSTS, PHASE_DENOMINATOR, SIMPLE_WEIGHTS
from .evaluation import evaluate_tree
from .tree import Product, Sum


def to_expression(tree: Sum, variables: Sequence[Expression], x: Array) -> Expression:
    """Return `tree` with a `Parameter` for each free number, and exact constants for the others.

    Args:
        variables: The expression for each input of `tree`.
        x: Rows of those inputs. A base that is never negative on them needs no absolute value.
    """
    parameter_names = (f"c{index}" for index in itertools.count())

    def convert_number(value: float, is_free: bool) -> Expression:
        return Parameter(next(parameter_names), value) if is_free else _convert_constant(value)

    def convert_sum(products: Sum) -> Expression:
        return create_sum(*map(convert_product, products))

    def convert_product(product: Product) -> Expression:
        values, is_free = product.numbers.tolist(), product.is_free.tolist()
        factors, bases = [convert_number(values[0], is_free[0])], list(variables)
        for neuron, exponent in zip(product.neurons, values[product.get_exponent_index(0) :]):
            base = convert_sum(neuron.inner)
            if neuron.activation == "abs":
                if exponent % 2 and not (evaluate_tree(neuron.inner, x) >= 0).all():
                    base = create_call("abs", base)
            elif neuron.activation != "identity":
                base = apply_function(neuron.activation, base)
            bases.append(base)
        for base, value, free in zip(bases, values[1:], is_free[1:]):
            if value:
                exponent = convert_number(value, free)
                factors.append(base if exponent == ONE else base**exponent)
        return create_product(*factors)

    return convert_sum(tree)


def _convert_constant(value: float) -> Expression:
    """Return a snapped number as the fraction, multiple of π or root that it is."""
    if value % 1 == 0:
        return Constant(value)
    if value in EXPONENT_COSTS:
        return _convert_fraction(Fraction(value).limit_denominator())
    if math.isclose(numerator := value / math.pi * PHASE_DENOMINATOR, round(numerator)):
        return _convert_fraction(Fraction(round(numerator), PHASE_DENOMINATOR)) * PI
    if abs(value) in SIMPLE_WEIGHTS and not _is_short_decimal(value):
        fraction, pi_power, exponent = SIMPLE_WEIGHTS[abs(value)]
        magnitude = _convert_fraction(fraction) * PI**pi_power
        magnitude = magnitude if exponent == 1 else create_call("sqrt", magnitude)
        return magnitude if value > 0 else -magnitude
    return Constant(value)


def _convert_fraction(fraction: Fraction) -> Expression:
    return Constant(float(fraction.numerator)) / fraction.denominator


def _is_short_decimal(value: float) -> bool:
    """Return True for 0.8 and 7.25, but not for 1/3."""
    return round(value, 2) == value
