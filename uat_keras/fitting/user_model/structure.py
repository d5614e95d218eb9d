"""What the form of a formula says about its parameters."""

import functools
import math
from collections.abc import Collection, Iterator

from ...expressions.differentiation import differentiate_expression
from ...expressions.nodes import Call, Expression, Variable, iter_leaves

X = Variable("x")
PERIODS = {"sin": math.tau, "cos": math.tau, "tan": math.pi, "floor": 1.0}  # in the argument
DISCONTINUOUS_FUNCTIONS = "heaviside", "sign", "floor"


@functools.lru_cache(maxsize=1024)
def list_variables(node: Expression) -> tuple[str, ...]:
    """Return the names in `node`, x included, in order of first appearance."""
    return tuple(dict.fromkeys(leaf.name for leaf in iter_leaves(node, Variable)))


@functools.lru_cache
def find_constant_rate(node: Expression, name: str) -> Expression | None:
    """Return the derivative of `node` for `name`, if it depends on neither x nor `name`."""
    if compute_degree(node, [name]) != 1:
        return None
    rate = differentiate_expression(node, name)
    return None if "x" in list_variables(rate) else rate


def iter_calls(node: Expression, functions: Collection[str] | None = None) -> Iterator[Call]:
    """Yield the calls of `functions` in `node`, or all its calls, outermost first."""
    if isinstance(node, Call):
        if functions is None or node.function in functions:
            yield node
        for argument in node.arguments:
            yield from iter_calls(argument, functions)


def list_summands(node: Expression) -> list[Expression]:
    match node:
        case Call("add", arguments):
            return [summand for argument in arguments for summand in list_summands(argument)]
    return [node]


def compute_degree(node: Expression, names: Collection[str]) -> float:
    """Return the total degree of `node` as a polynomial in `names`, or inf if it is none."""
    if not isinstance(node, Call):
        return isinstance(node, Variable) and node.name in names
    degrees = [compute_degree(argument, names) for argument in node.arguments]
    match node.function, degrees:
        case ("add" | "negative", _) | ("divide", [_, 0]) | ("where", [0, *_]):
            return max(degrees)
        case "multiply", _:
            return sum(degrees)
    return math.inf if any(degrees) else 0


def find_locations(expression: Expression) -> set[str]:
    """Return the parameters p that occur as x − p or p − x."""
    sums = [list_summands(call) for call in iter_calls(expression, ["add"])]
    return {
        name
        for name in list_variables(expression)
        for summands in sums
        if {X, -Variable(name)} <= {*summands} or {-X, Variable(name)} <= {*summands}
    }


def find_jump_parameters(expression: Expression) -> set[str]:
    """Return the parameters on which the curve may depend discontinuously."""
    calls = iter_calls(expression, DISCONTINUOUS_FUNCTIONS)
    return {name for call in calls for name in list_variables(call)} - {"x"}
