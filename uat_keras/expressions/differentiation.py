"""Symbolic differentiation."""

import functools

from .evaluation import CompiledExpressions
from .functions import FUNCTIONS
from .nodes import (
    ONE,
    ZERO,
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    as_expression,
    create_call,
    create_product,
    create_sum,
)
from .parsing import parse_expression


@functools.lru_cache(maxsize=256)
def compile_gradient(
    formula: str, variable_names: tuple[str, ...], parameter_names: tuple[str, ...]
) -> CompiledExpressions:
    """Return a function of `variable_names` that gives `formula`, then its derivatives."""
    expression = parse_expression(formula)
    derivatives = [differentiate_expression(expression, name) for name in parameter_names]
    return CompiledExpressions([expression, *derivatives], variable_names)


def differentiate_expression(expression: Expression, name: str) -> Expression:
    """Return the derivative with respect to the variable or parameter called `name`.

    Where a power has a base of zero, the result may evaluate to NaN (0·∞).
    """
    if not isinstance(expression, Call):
        is_target = isinstance(expression, Variable | Parameter) and expression.name == name
        return ONE if is_target else ZERO
    if expression.function == "where":  # the branch that is not selected may be NaN
        condition, *branches = expression.arguments
        derivatives = [differentiate_expression(branch, name) for branch in branches]
        return ZERO if derivatives == [ZERO] * 2 else create_call("where", condition, *derivatives)
    summands = []
    for index, argument in enumerate(expression.arguments):
        if (inner := differentiate_expression(argument, name)) != ZERO:
            summands.append(create_product(differentiate_call(expression, index), inner))
    return create_sum(*summands)


def differentiate_call(call: Call, index: int) -> Expression:
    """Return the partial derivative of `call` with respect to its argument at `index`."""
    match call.function, call.arguments:
        case "add", _:
            return ONE
        case "multiply", factors:
            return create_product(*factors[:index], *factors[index + 1 :])
        case "divide", (_, denominator):
            return 1 / denominator if index == 0 else call * (-1 / denominator)
        case "power", (base, _) if index == 1:
            return call * create_call("log", create_call("abs", base))
        case "power", (base, Constant(2)):
            return 2 * base
        case "power", (base, exponent):
            return exponent * base ** (exponent - 1)
        case "arctan2", (y, x):
            return (-y if index else x) / (x**2 + y**2)
        case "heaviside", _:
            return ZERO
        case ("maximum", (u, v)) | ("minimum", (v, u)):
            return create_call("heaviside", v - u if index else u - v, 1 - index)
        case "where", (condition, *_):
            return create_call("where", condition, index == 1, index == 2)
    rule = FUNCTIONS[call.function].derivative
    assert rule is not None
    return as_expression(rule(call.arguments[0], call))
