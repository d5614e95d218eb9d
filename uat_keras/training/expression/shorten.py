"""Greedy simplification of a formula, with each change checked against a tolerance."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from ...arrays import Array
from .functions import DEFINITIONS, NUMPY, SIMPLIFICATIONS, call_function, to_number

DEFAULT_TOLERANCE = 1e-3  # of the output's range: about a pixel of a plot
SAMPLE_ROW_COUNT = 512  # changes are tested on this many rows, and the result on all
# All numbers are rounded in stages, so that the first cannot exhaust the tolerance. 0 drops one.
ROUNDING_DIGITS = 12, 9, 7, 6, 5, 4, 3, 2, 1, 0
OPERATIONS: dict[Any, Callable[..., Any]] = {
    sympy.Add: lambda *terms: sum(terms),
    sympy.Mul: lambda *factors: math.prod(factors),
    sympy.Pow: np.power,
    sympy.Abs: np.abs,  # SymPy's form of sqrt(x**2) for a real symbol
}


def shorten_formula(
    formula: sympy.Expr, symbols: Sequence[sympy.Symbol], x: Array, tolerance: float | None
) -> sympy.Expr:
    """Return `formula` with fewer terms and digits, within `tolerance` on the rows of `x`."""

    def evaluate_rows(formula: sympy.Expr) -> Array:
        return evaluate_formula(formula, dict(zip(symbols, x.T))) + np.zeros(len(x))

    with np.errstate(all="ignore"):
        exact = evaluate_rows(formula)
        if not np.isfinite(exact).all():
            raise ValueError("Expected `x` at which the model is finite. Received: NaN or infinity")
        if tolerance is None:
            tolerance = DEFAULT_TOLERANCE * float(np.ptp(exact) or abs(exact[0]))
        rows = np.random.default_rng(0).permutation(len(x))[:SAMPLE_ROW_COUNT]
        passes = (_drop_terms, _simplify_functions), (_round_numbers,)
        while True:
            shortened = formula
            for steps in passes * 2:  # each pass enables further changes in the other
                root = _Node(shortened, dict(zip(symbols, x[rows].T)))
                for step in steps:
                    step(root, _ErrorBound(exact[rows], tolerance))
                shortened = root.to_formula()
            errors = np.nan_to_num(np.abs(evaluate_rows(shortened) - exact), nan=np.inf)
            errors[rows] = 0
            if errors.max() <= tolerance:
                return shortened
            rows = np.union1d(rows, np.argsort(errors)[-SAMPLE_ROW_COUNT:])


def evaluate_formula(formula: sympy.Expr, inputs: dict[sympy.Symbol, Array]) -> Any:
    """Return the float64 values of a formula with placeholders."""
    if not formula.args:
        return inputs[formula] if formula.is_Symbol else np.float64(formula)
    arguments = [evaluate_formula(argument, inputs) for argument in formula.args]
    return _evaluate_function(_get_function(formula), arguments)


def _get_function(formula: sympy.Expr) -> Any:
    return formula.name if isinstance(formula, AppliedUndef) else formula.func


def _evaluate_function(function: Any, arguments: list[Any]) -> Any:
    if function in DEFINITIONS:
        return DEFINITIONS[function](NUMPY, *arguments)
    return OPERATIONS[function](*arguments)


class _Node:
    """A subtree with cached values, so that a change recomputes only its path to the root."""

    def __init__(
        self, formula: sympy.Expr, inputs: dict[sympy.Symbol, Array], parent: _Node | None = None
    ) -> None:
        self.parent, self.function = parent, _get_function(formula)
        self.symbol = formula if formula.is_Symbol else None
        self.children = [_Node(argument, inputs, self) for argument in formula.args]
        self.size: int = 1 + sum(child.size for child in self.children)
        if self.children:
            self.value = self.apply_function(self.function)
        else:
            self.value = evaluate_formula(formula, inputs)

    def apply_function(self, function: Any) -> Any:
        return _evaluate_function(function, [child.value for child in self.children])

    def iter_nodes(self) -> Iterator[_Node]:
        yield self
        for child in self.children:
            yield from child.iter_nodes()

    def propagate_value(self, value: Any) -> list[tuple[_Node, Any]]:
        """Return the values on the path to the root that result if this node has `value`."""
        parent = self.parent
        if parent is None:
            return [(self, value)]
        if parent.function is sympy.Add:
            parent_value = parent.value + (value - self.value)
        else:
            arguments = [value if child is self else child.value for child in parent.children]
            parent_value = _evaluate_function(parent.function, arguments)
        return [(self, value), *parent.propagate_value(parent_value)]

    def is_attached(self) -> bool:
        """Return whether this node is still in the tree, with no ancestor replaced by a number."""
        return self.parent is None or (bool(self.parent.children) and self.parent.is_attached())

    def to_formula(self) -> sympy.Expr:
        if not self.children:
            return to_number(self.value) if self.symbol is None else self.symbol
        arguments = [child.to_formula() for child in self.children]
        if self.function in DEFINITIONS:
            return call_function(self.function, *arguments)
        return self.function(*arguments)


class _ErrorBound:
    """The reference values of a formula, and the maximum deviation from them."""

    def __init__(self, exact: Array, tolerance: float) -> None:
        self.exact, self.tolerance = exact, tolerance

    def compute_error(self, updates: list[tuple[_Node, Any]]) -> float:
        return float(np.abs(updates[-1][1] - self.exact).max())

    def try_assign(self, node: _Node, value: Any) -> bool:
        """Assign `value` to `node` if the error stays within the tolerance, and return whether."""
        updates = node.propagate_value(value)
        is_allowed = self.compute_error(updates) <= self.tolerance
        if is_allowed:
            for updated_node, new_value in updates:
                updated_node.value = new_value
        return is_allowed


def _drop_terms(root: _Node, bound: _ErrorBound) -> None:
    """Replace terms by their means, in increasing order of error per node removed."""
    operands = [node for node in root.iter_nodes() if node.parent and len(node.parent.children) > 1]
    terms = [root, *(node for node in operands if np.ndim(node.value))]
    errors = {term: bound.compute_error(term.propagate_value(term.value.mean())) for term in terms}
    candidates = [term for term, error in errors.items() if error <= bound.tolerance]
    for term in sorted(candidates, key=lambda term: errors[term] / term.size):
        if term.is_attached() and bound.try_assign(term, np.mean(term.value)):
            term.children, term.symbol = [], None


def _simplify_functions(root: _Node, bound: _ErrorBound) -> None:
    """Replace a function by a simpler one, such as relu(u) by u, where the inputs allow."""
    for node in root.iter_nodes():
        simpler = SIMPLIFICATIONS.get(node.function)
        if simpler and node.children and bound.try_assign(node, node.apply_function(simpler)):
            node.function = simpler


def _round_numbers(root: _Node, bound: _ErrorBound) -> None:
    """Round each number to the minimum number of digits that the tolerance allows."""
    originals = {n: n.value for n in root.iter_nodes() if not n.children and n.symbol is None}
    for digits in ROUNDING_DIGITS:
        for node, original in originals.items():
            rounded = np.float64(f"{original:.{digits}g}" if digits else 0)
            if rounded != node.value:
                bound.try_assign(node, rounded)
