"""Numerical evaluation with NumPy. Overflow and domain errors give inf and NaN without warnings."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .functions import FUNCTIONS
from .nodes import Call, Constant, Expression, Parameter, Variable

VARIADIC_FUNCTIONS = "add", "multiply"


@np.errstate(all="ignore")
def evaluate_expression(expression: Expression, variables: Mapping[str, Any] = {}) -> Any:
    """Return the value of `expression`. The values in `variables` broadcast against each other."""
    return _evaluate_node(expression, variables)


def _evaluate_node(node: Expression, variables: Mapping[str, Any]) -> Any:
    if isinstance(node, Call):
        function = FUNCTIONS[node.function].evaluate
        arguments = (_evaluate_node(argument, variables) for argument in node.arguments)
        is_variadic = node.function in VARIADIC_FUNCTIONS
        return functools.reduce(function, arguments) if is_variadic else function(*arguments)
    # Python's own floats would raise on overflow and on division by zero.
    return np.float64(variables[node.name] if isinstance(node, Variable) else node.value)  # type: ignore[attr-defined]


class CompiledExpressions:
    """Several expressions as one straight-line program that computes shared subtrees once.

    An optimizer calls this thousands of times on a formula and its derivatives.

    Args:
        expressions: The outputs.
        variable_names: The variables, in the order in which a call passes their values.
    """

    def __init__(self, expressions: Sequence[Expression], variable_names: Sequence[str]) -> None:
        self._registers: dict[Expression, int] = {
            Variable(name): index for index, name in enumerate(variable_names)
        }
        self._initial_values: list[Any] = [None] * len(variable_names)
        self._instructions: list[tuple[int, Callable[..., Any], list[int]]] = []
        self._outputs = [self._compile_node(expression) for expression in expressions]

    def _compile_node(self, node: Expression) -> int:
        """Return the index of the register that holds the value of `node`."""
        if node in self._registers:
            return self._registers[node]
        if isinstance(node, Constant | Parameter):
            self._initial_values.append(np.float64(node.value))
        else:
            assert isinstance(node, Call), f"{node} is not among variable_names"
            *leading, last = node.arguments
            if len(leading) > 1 and node.function in VARIADIC_FUNCTIONS:
                leading = [Call(node.function, tuple(leading))]
            inputs = list(map(self._compile_node, (*leading, last)))
            function = FUNCTIONS[node.function].evaluate
            self._instructions.append((len(self._initial_values), function, inputs))
            self._initial_values.append(None)
        self._registers[node] = len(self._initial_values) - 1
        return self._registers[node]

    @np.errstate(all="ignore")
    def __call__(self, *variables: Any) -> list[Any]:
        values = self._initial_values.copy()
        values[: len(variables)] = map(np.float64, variables)
        for output, function, inputs in self._instructions:
            values[output] = function(*[values[index] for index in inputs])
        return [values[index] for index in self._outputs]
