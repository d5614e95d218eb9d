"""The nodes of an expression tree. They are immutable, and arithmetic on them builds new trees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any


class Expression:
    """The base class of all nodes."""

    __slots__ = ()

    def __add__(self, other: Operand) -> Call:
        return create_call("add", self, other)

    def __radd__(self, other: Operand) -> Call:
        return create_call("add", other, self)

    def __sub__(self, other: Operand) -> Call:
        return self + -as_expression(other)

    def __rsub__(self, other: Operand) -> Call:
        return other + -self

    def __mul__(self, other: Operand) -> Call:
        return create_call("multiply", self, other)

    def __rmul__(self, other: Operand) -> Call:
        return create_call("multiply", other, self)

    def __truediv__(self, other: Operand) -> Call:
        return create_call("divide", self, other)

    def __rtruediv__(self, other: Operand) -> Call:
        return create_call("divide", other, self)

    def __pow__(self, other: Operand) -> Call:
        return create_call("power", self, other)

    def __neg__(self) -> Call:
        return create_call("negative", self)


type Operand = Expression | float


@dataclass(frozen=True, slots=True)
class Constant(Expression):
    """An exact number, which is never rounded or trained."""

    value: float


@dataclass(frozen=True, slots=True)
class Parameter(Expression):
    """A named number that was estimated. It may be rounded, and is trainable in Keras.

    For export to Keras, `value` may be an array with one entry for each of several neurons.
    """

    name: str
    value: Any


@dataclass(frozen=True, slots=True)
class Variable(Expression):
    """A name whose value is supplied on evaluation: an input, or a parameter not yet bound."""

    name: str


@dataclass(frozen=True, slots=True)
class Call(Expression):
    """One of `functions.FUNCTIONS`, applied to `arguments`."""

    function: str
    arguments: tuple[Expression, ...]


Number = Constant | Parameter
ZERO, ONE = Constant(0.0), Constant(1.0)


def as_expression(operand: Operand) -> Expression:
    return operand if isinstance(operand, Expression) else Constant(float(operand))


def create_call(function: str, *arguments: Operand) -> Call:
    return Call(function, tuple(map(as_expression, arguments)))


def create_sum(*summands: Expression) -> Expression:
    """Return the sum of `summands`, without those that are `ZERO`."""
    kept = tuple(summand for summand in summands if summand != ZERO)
    return Call("add", kept) if len(kept) > 1 else next(iter(kept), ZERO)


def create_product(*factors: Expression) -> Expression:
    """Return the product of `factors`, without those that are `ONE`."""
    if ZERO in factors:
        return ZERO
    kept = tuple(factor for factor in factors if factor != ONE)
    return Call("multiply", kept) if len(kept) > 1 else next(iter(kept), ONE)


def iter_leaves[T: Expression](expression: Expression, leaf_type: type[T]) -> Iterator[T]:
    """Yield every leaf of `leaf_type`, from left to right, with repetitions."""
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from iter_leaves(argument, leaf_type)
    elif isinstance(expression, leaf_type):
        yield expression


def has_leaf(expression: Expression, leaf_type: type[Expression]) -> bool:
    return next(iter_leaves(expression, leaf_type), None) is not None


def substitute_variables(
    expression: Expression, replacements: Mapping[str, Expression]
) -> Expression:
    """Return `expression` with each variable named in `replacements` replaced."""
    match expression:
        case Variable(name):
            return replacements.get(name, expression)
        case Call(function, arguments):
            return Call(function, tuple(substitute_variables(a, replacements) for a in arguments))
    return expression
