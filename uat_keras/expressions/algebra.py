"""Constant folding, and the decomposition of an expression into summands and factors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .evaluation import evaluate_expression
from .nodes import (
    ZERO,
    Call,
    Constant,
    Expression,
    Number,
    Parameter,
    Variable,
    create_product,
    create_sum,
    has_leaf,
)


def fold_constants(expression: Expression) -> Expression:
    """Return `expression` with its numeric subtrees computed and its identities removed.

    The numeric factors of a product merge into one coefficient. Nothing is expanded or reordered,
    so a factor such as (x − 1.7e9) keeps its precision.
    """
    if not isinstance(expression, Call):
        is_zero = isinstance(expression, Parameter) and expression.value == 0
        return ZERO if is_zero else expression
    function, arguments = expression.function, tuple(map(fold_constants, expression.arguments))
    if all(isinstance(argument, Number) for argument in arguments):
        return _merge_numbers(function, arguments)
    match function, arguments:
        case "add", _:
            return create_sum(*_flatten_calls("add", arguments))
        case "multiply", _:
            return _fold_product(arguments)
        case "negative", _:
            return _fold_product((Constant(-1.0), *arguments))
        case "divide", (Constant(0), _):
            return ZERO
        case "divide" | "power", (left, Constant(1) | Parameter(_, 1)):
            return left
        case "divide", (numerator, Constant(value) | Parameter(_, value) as divisor) if value < 0:
            return fold_constants(-numerator / -divisor)
    return Call(function, arguments)


def _merge_numbers(function: str, numbers: Sequence[Expression]) -> Number:
    """Return `function` of `numbers`: a parameter if any of them is one, otherwise a constant."""
    value = float(evaluate_expression(Call(function, tuple(numbers))))
    names = [number.name for number in numbers if isinstance(number, Parameter)]
    return Parameter(names[0], value) if names and value else Constant(value)


def _flatten_calls(function: str, arguments: Sequence[Expression]) -> Iterator[Expression]:
    for argument in arguments:
        is_nested = isinstance(argument, Call) and argument.function == function
        yield from argument.arguments if is_nested else (argument,)  # type: ignore[attr-defined]


def _fold_product(arguments: Sequence[Expression]) -> Expression:
    factors = list(_flatten_calls("multiply", arguments))
    numbers = [factor for factor in factors if isinstance(factor, Number)]
    if len(numbers) > 1:
        numbers = [_merge_numbers("multiply", numbers)]
    others = (factor for factor in factors if not isinstance(factor, Number))
    return create_product(*(number for number in numbers if number.value != 1), *others)


class Summand(NamedTuple):
    """`coefficient` times the product of `factors`, each of which contains a variable."""

    coefficient: Any
    factors: tuple[Expression, ...]


def split_sum(expression: Expression) -> tuple[list[Summand], Any]:
    """Return `expression` as a linear combination: its variable summands, and its constant."""
    if isinstance(expression, Call) and expression.function == "add":
        parts = [split_sum(argument) for argument in expression.arguments]
        return [s for summands, _ in parts for s in summands], sum(c for _, c in parts)
    coefficient, factors = _split_product(expression)
    match factors:
        case ():
            return [], coefficient
        case (Call("add") as inner,):
            summands, constant = split_sum(inner)
            return [Summand(coefficient * c, f) for c, f in summands], coefficient * constant
    return [Summand(coefficient, factors)], 0.0


def _split_product(expression: Expression) -> Summand:
    if not has_leaf(expression, Variable):
        return Summand(evaluate_expression(expression), ())
    match expression:
        case Call("multiply", arguments):
            coefficient, factors = 1.0, list[Expression]()
            for part in map(_split_product, arguments):
                coefficient = coefficient * part.coefficient
                factors += part.factors
            return Summand(coefficient, tuple(factors))
        case Call("negative", (argument,)):
            return _split_product(-1 * argument)
        case Call("divide", (numerator, denominator)):
            return _split_product(numerator * denominator**-1)
    return Summand(1.0, (expression,))
