"""An expression as the labeled tree that `drawing.laws` plots."""

from collections.abc import Mapping

from ..drawing.laws import Node
from ..expressions.algebra import split_sum
from ..expressions.evaluation import evaluate_expression
from ..expressions.nodes import Call, Expression, Variable


def build_sum_node(expression: Expression, names: Mapping[str, str], label: str) -> Node:
    """Return a node for a sum of products, with each coefficient on its edge."""
    summands, constant = split_sum(expression)
    edges = [
        (f"{coefficient:.3g}", Node("Π", [_build_factor_edge(f, names) for f in factors]))
        for coefficient, factors in summands
    ]
    if constant or not edges:
        edges.append((f"{constant:.3g}", Node("1", [])))
    return Node(label, edges)


def _build_factor_edge(factor: Expression, names: Mapping[str, str]) -> tuple[str, Node]:
    """Return the label of a factor's edge, which is its exponent, and its node."""
    match factor:
        case Variable(name):
            return "", Node(names[name], [])
        case Call("power", (base, exponent)):
            return f"^{evaluate_expression(exponent):.3g}", _build_factor_edge(base, names)[1]
        case Call(function, (argument,)):
            return "", build_sum_node(argument, names, f"{function} Σ")
    return "", build_sum_node(factor, names, "Σ")
