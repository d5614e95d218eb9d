"""`HiddenLayer`: any number of neurons on several inputs, stored as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ..arrays import Array
from ..expressions.algebra import fold_constants
from ..expressions.nodes import Expression, Parameter, Variable, create_call, create_sum
from ..expressions.rounding import round_to_tolerance

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda z: np.maximum(z, 0),
    "sin": np.sin,
    "tanh": np.tanh,
    "sigmoid": expit,
}
CHUNK_ELEMENTS = 2**16  # rows × neurons evaluated at once, so that temporaries stay in the cache


def list_input_names(input_count: int) -> list[str]:
    """Return the names of the inputs in formulas, plots and messages."""
    return ["x"] if input_count == 1 else [f"x{index}" for index in range(input_count)]


@dataclass(frozen=True)
class Neuron:
    """weight·activation(slopes·(x − origin) + bias), where `NAME` is the activation."""

    NAME: str
    weight: float
    slopes: tuple[float, ...]
    bias: float
    origin: tuple[float, ...]

    @property
    def fields(self) -> dict[str, Any]:
        """The attributes that define the neuron, as lists and numbers."""
        lists = {"slopes": list(self.slopes), "origin": list(self.origin)}
        return {"weight": self.weight, "bias": self.bias} | lists

    def __call__(self, x: Array) -> Array:
        centered = np.subtract(x, self.origin)
        z = centered * self.slopes if len(self.slopes) == 1 else centered @ self.slopes
        return self.weight * ACTIVATIONS[self.NAME](z + self.bias)

    def round_expression(self, box: Any, tolerance: float) -> Expression:
        """Return the formula, with the digits that keep it within `tolerance` on `box`.

        No activation has a slope above 1, which bounds the effect of each rounding.
        """
        radii = np.abs(np.reshape(box, (-1, 2)).T - self.origin).max(axis=0)
        tolerance /= len(radii) + 2
        max_activation = radii @ np.abs(self.slopes) + abs(self.bias) if self.NAME == "relu" else 1
        weight = round_to_tolerance(self.weight, tolerance / (max_activation or 1))
        tolerance /= abs(weight) or 1
        summands = [
            Parameter("slope", round_to_tolerance(slope, tolerance / radius)) * (Variable(x) - x0)
            for x, slope, x0, radius in zip(
                list_input_names(len(radii)), self.slopes, self.origin, radii
            )
        ]
        z = create_sum(*summands, Parameter("bias", round_to_tolerance(self.bias, tolerance)))
        if self.NAME == "sigmoid":  # NumPy has no such function
            return fold_constants(Parameter("weight", weight) / (1 + create_call("exp", -z)))
        return fold_constants(Parameter("weight", weight) * create_call(self.NAME, z))


@dataclass(frozen=True, eq=False)
class HiddenLayer(Sequence[Neuron]):
    """activation((x − origin) @ kernel + bias) @ weights. Indexing creates a `Neuron`.

    Attributes:
        origin: A round point near the box. It preserves the precision of inputs far from zero.
        kernel: Of shape (input_count, neuron_count).
    """

    activation: str
    origin: Array
    kernel: Array
    bias: Array
    weights: Array

    def __post_init__(self) -> None:
        for array in self.origin, self.kernel, self.bias, self.weights:
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: Any) -> Any:
        slopes, bias, weight = self.kernel[:, index], self.bias[index], self.weights[index]
        if isinstance(index, slice):
            return replace(self, kernel=slopes, bias=bias, weights=weight)
        origin = tuple(self.origin.tolist())
        return Neuron(self.activation, float(weight), tuple(slopes.tolist()), float(bias), origin)

    def __call__(self, rows: Array, dtype: Any = np.float64) -> Array:
        """Return the sum of the neurons at each of `rows`, computed in `dtype` once centered."""
        kernel, bias = np.asarray(self.kernel, dtype), np.asarray(self.bias, dtype)
        weights = np.asarray(self.weights, dtype)
        y, row_count = np.empty(len(rows)), CHUNK_ELEMENTS // (len(self) + 1) + 1
        for start in range(0, len(rows), row_count):
            z = (rows[start : start + row_count] - self.origin).astype(dtype) @ kernel
            z += bias
            y[start : start + row_count] = ACTIVATIONS[self.activation](z) @ weights
        return y
