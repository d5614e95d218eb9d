"""A float64 stack of `Dense` layers in NumPy, as a faster substitute for its `BatchGraph`.

For a few hundred weights, tracing a graph and calling it take longer than the arithmetic. In
float32, NumPy's rounding would differ visibly from the model's own.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
from scipy.linalg.blas import dgemm
from scipy.special import expit

from ...arrays import Array
from .graph import BLOCK_ROWS, GRADIENT_TOLERANCES


class Activation(NamedTuple):
    apply: Callable[[Array], Array]
    compute_slope: Callable[[Array], Any]  # from the activation's output


ACTIVATIONS = {
    keras.activations.linear: Activation(lambda z: z, lambda a: 1),
    keras.activations.relu: Activation(lambda z: np.maximum(z, 0), lambda a: a > 0),
    keras.activations.sigmoid: Activation(expit, lambda a: a * (1 - a)),
    keras.activations.tanh: Activation(np.tanh, lambda a: 1 - a * a),
}


def find_dense_layers(model: keras.Model) -> list[keras.layers.Dense]:
    """Return the layers of `model` if a `DenseStack` computes the same function, or else none."""
    is_functional = type(model).__name__ == "Functional"  # Keras does not export the class
    if not (is_functional or type(model) is keras.Sequential):
        return []
    layers = model.operations[1:] if is_functional else model.layers
    if not all(
        type(layer) is keras.layers.Dense
        and layer.dtype_policy.name == "float64"
        and layer.activation in ACTIVATIONS
        for layer in layers
    ):
        return []
    if is_functional:
        sources = [model.input, *(layer.output for layer in layers)]
        consumers = [*(layer.input for layer in layers), model.output]
        if any(source is not consumer for source, consumer in zip(sources, consumers)):
            return []
    # This excludes frozen weights, shared layers, missing biases and low-rank adaptation.
    weights = [weight for layer in layers for weight in (layer.kernel, layer.bias)]
    is_plain = list(map(id, weights)) == list(map(id, model.trainable_variables))
    return layers if is_plain and len(model.inputs[0].shape) == 2 else []


class DenseStack:
    """The outputs of `layers` on batches like `x`, with the methods of a `BatchGraph`."""

    tolerance = GRADIENT_TOLERANCES[8]

    def __init__(self, layers: list[keras.layers.Dense], x: Any) -> None:
        self._activations = [ACTIVATIONS[layer.activation] for layer in layers]
        self._widths = [layer.units for layer in layers]
        ends = np.cumsum([layer.count_params() for layer in layers]).tolist()
        self._columns = [slice(*pair) for pair in zip([0, *ends], ends)]
        self.value_count = len(x) * self._widths[-1]
        self._cache: tuple[Any, Any, list[Array]] = None, None, []  # of `_compute_activations`

    def compute_values(self, parameters: Array, x: Any) -> Array:
        return self._compute_activations(parameters, x)[-1].ravel()

    def multiply_transposed(self, parameters: Array, x: Any, vector: Array) -> Array:
        factors = self._compute_factors(parameters, x, vector.reshape(len(x), -1))
        return np.concatenate(
            [_multiply_matrices(left.T, right).ravel() for left, right in factors]
        )

    def detect_sparsity(self, parameters: Array, x: Any) -> None:
        """Do nothing, because the rows are always independent."""

    def iterate_jacobian(self, parameters: Array, x: Any) -> Iterator[tuple[Array, Array]]:
        output_count = self._widths[-1]
        for output_index, unit in enumerate(np.eye(output_count)):
            factors = self._compute_factors(parameters, x, np.tile(unit, (len(x), 1)))
            for start in range(0, len(x), BLOCK_ROWS):
                rows = np.arange(start, min(start + BLOCK_ROWS, len(x)))
                block = np.empty((len(rows), len(parameters)))
                for columns, (left, right) in zip(self._columns, factors):
                    terms = block[:, columns].reshape(len(rows), left.shape[1], -1, copy=False)
                    np.einsum("np,nq->npq", left[rows], right[rows], out=terms)
                yield rows * output_count + output_index, block

    def _get_matrices(self, parameters: Array) -> list[Array]:
        """Return each layer's kernel, with its bias as a last row."""
        return [parameters[c].reshape(-1, width) for c, width in zip(self._columns, self._widths)]

    def _compute_activations(self, parameters: Array, x: Any) -> list[Array]:
        """Return `x` and the output of each layer."""
        cached_parameters, cached_x, outputs = self._cache
        if parameters is cached_parameters and x is cached_x:
            return outputs
        outputs = [np.asarray(x, float)]
        for matrix, activation in zip(self._get_matrices(parameters), self._activations):
            outputs.append(
                activation.apply(_multiply_matrices(outputs[-1], matrix[:-1]) + matrix[-1])
            )
        self._cache = parameters, x, outputs
        return outputs

    def _compute_factors(self, parameters: Array, x: Any, gradient: Array) -> list[Any]:
        """Return each layer's inputs, with a column of ones, and its preactivations' gradient."""
        outputs, factors = self._compute_activations(parameters, x), []
        for index, matrix in reversed(list(enumerate(self._get_matrices(parameters)))):
            gradient = gradient * self._activations[index].compute_slope(outputs[index + 1])
            factors.append((np.column_stack([outputs[index], np.ones(len(x))]), gradient))
            gradient = _multiply_matrices(gradient, matrix[:-1].T)
        return factors[::-1]


def _multiply_matrices(left: Array, right: Array) -> Array:
    """Return `left @ right` by SciPy's BLAS, with whose threads NumPy's would contend."""
    return dgemm(1, right.T, left.T).T
