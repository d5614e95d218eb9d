"""The values of a function of a model's weights, and their Jacobian, on one batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...arrays import Array
from ...validation import validate_size
from ..xla import trace_function
from .sites import Factors, find_sites, find_source
from .sparsity import Block, color_residuals, create_blocks, create_row_pattern, detect_pattern

MAX_MATRIX_ENTRIES = 50_000_000  # 400 MB in float64
BLOCK_ROWS = 256  # enough for BLAS's full speed, and few enough to stay in the cache
# For each item size in bytes, about the square root of the machine epsilon.
GRADIENT_TOLERANCES = {2: 1e-1, 4: 1e-3, 8: 1e-7}


class BatchGraph:
    """A function, traced for batches like `x`. Its parameters are the flattened `variables`.

    Args:
        function: Maps a batch to a float64 vector, with the Keras `variables`.
        is_row_wise: Whether each row is expected to determine an equal, contiguous part of the
            vector. Otherwise `detect_sparsity` must precede `iterate_jacobian`.

    Attributes:
        value_count: The length of the vector.
        tolerance: The relative difference between two gradients that rounding can explain.
    """

    def __init__(
        self, function: Callable[[Any], Any], variables: Sequence[Any], x: Any, is_row_wise: bool
    ) -> None:
        self._function, self._variables = function, variables
        self._sizes = [math.prod(variable.shape) for variable in variables]
        self._row_count = len(tf.nest.flatten(x)[0])
        self._specs = [tf.TensorSpec([sum(self._sizes)], tf.float64), x]
        self._forward = trace_function(
            lambda parameters, x: self._call_function(self._split_parameters(parameters), x),
            self._specs,
            False,
        )
        graph = self._forward.graph
        if {id(variable.value) for variable in variables} & set(map(id, graph.variables)):
            raise ValueError(
                "Expected `model` and `residual` to read the weights through Keras. Received: a "
                "`tf.function` inside them that was traced with the weights. Remove its decorator."
            )
        dtypes = {tensor.dtype for op in graph.get_operations() for tensor in op.outputs}
        self.tolerance = GRADIENT_TOLERANCES[min(d.size for d in dtypes if d.is_floating)]
        self.value_count = self._forward.output_shapes[0]
        if self.value_count is None:
            raise ValueError(
                "Expected the number of residuals to be independent of the values of tensors. "
                "Replace a boolean mask with `tf.where(mask, residuals, 0)`."
            )
        self._trace_backward(is_row_wise)
        if is_row_wise:
            output_count = self.value_count // self._row_count
            pattern = create_row_pattern(self._row_count, output_count)
            colors = np.arange(self.value_count) % output_count
            self._blocks = create_blocks(pattern, colors, BLOCK_ROWS)

    def compute_values(self, parameters: Array, x: Any) -> Array:
        return self._forward(tf.constant(parameters), x).numpy()

    def multiply_transposed(self, parameters: Array, x: Any, vector: Array) -> Array:
        """Return the product of the transposed Jacobian and `vector`, by backpropagation."""
        return self._backward(tf.constant(parameters), x, tf.constant(vector))[0].numpy()

    def detect_sparsity(self, parameters: Array, x: Any) -> None:
        """Find the dependencies that `iterate_jacobian` assumes, as they are at `parameters`."""
        if self._is_per_example:
            self._trace_backward(is_row_wise=False)
        coefficients = np.random.default_rng(0).uniform(1, 2, self.value_count)  # none cancel

        def find_rows(mask: Array) -> dict[int, Array]:
            is_used: dict[int, Any] = defaultdict(bool)
            for left, right in self._compute_factors(parameters, x, mask * coefficients)[0]:
                is_nonzero = (np.abs(left) > 0).any(axis=(1, 2))
                if right is not None:
                    is_nonzero &= (np.abs(right) > 0).any(axis=(1, 2))
                is_used[len(left)] |= is_nonzero
            return is_used

        pattern = detect_pattern(find_rows, self.value_count)
        self._blocks = create_blocks(pattern, color_residuals(pattern), BLOCK_ROWS)

    def iterate_jacobian(self, parameters: Array, x: Any) -> Iterator[tuple[Array, Array]]:
        """Yield the indices and the entries of the Jacobian's rows, a block at a time."""
        for blocks in self._blocks:
            mask = np.zeros(self.value_count)
            mask[np.concatenate([block.indices for block in blocks])] = 1
            factors, derived_jacobian = self._compute_factors(parameters, x, mask)
            for block in blocks:
                jacobian, derived = np.hsplit(
                    self._assemble_block(factors, block), [len(parameters)]
                )
                if derived.size:
                    jacobian = jacobian + np.nan_to_num(derived) @ derived_jacobian
                yield block.indices, jacobian

    def _split_parameters(self, parameters: tf.Tensor) -> list[tf.Tensor]:
        pieces = zip(self._variables, tf.split(parameters, self._sizes))
        return [tf.cast(tf.reshape(piece, v.shape), v.dtype) for v, piece in pieces]

    def _call_function(self, weights: list[tf.Tensor], x: Any) -> tf.Tensor:
        with keras.StatelessScope(list(zip(self._variables, weights))):
            return self._function(x)

    def _trace_backward(self, is_row_wise: bool) -> None:
        """Trace the gradient of `vector @ values`, with the `Factors` of its terms.

        A tensor that is derived from the weights, such as their exponential, gets columns after
        the parameters'. The Jacobian of those tensors then maps these columns to the parameters.
        """

        def compute_gradients(parameters: tf.Tensor, x: Any, vector: tf.Tensor) -> Any:
            weights, graph = self._split_parameters(parameters), parameters.graph
            start = len(graph.get_operations())
            terms = self._call_function(weights, x) * vector  # a site, if x has no effect
            sites = find_sites(graph.get_operations()[start:], weights, [x, vector])
            sources = [parameters, [list(site.operation.outputs) for site in sites]]
            gradients = tf.gradients(terms, tf.nest.flatten(sources))
            gradient, output_gradients = tf.nest.pack_sequence_as(sources, gradients)
            pairs = [p for p in zip(sites, output_gradients) if any(g is not None for g in p[1])]
            if gradient is None:
                raise ValueError(
                    "Expected the residuals to have a gradient for a trainable weight."
                )
            self._is_per_example = is_row_wise and any(
                site.count_rows() != self._row_count for site, _ in pairs
            )
            if self._is_per_example:
                self._offsets, self._column_count = [0], sum(self._sizes)
                return gradient, [self._map_gradient(parameters, x, vector)], None

            tensors = {t.name: t for t in map(find_source, weights + [s.weight for s, _ in pairs])}
            offsets = np.cumsum([0, *(tensor.shape.num_elements() for tensor in tensors.values())])
            offsets_by_name = dict(zip(tensors, offsets))
            self._offsets = [offsets_by_name[find_source(site.weight).name] for site, _ in pairs]
            self._column_count = offsets[-1]
            factors = [site.factor_gradient(gradients) for site, gradients in pairs]
            derived = list(tensors.values())[len(weights) :]
            return gradient, factors, compute_jacobian(derived, parameters) if derived else None

        vector_spec = tf.TensorSpec([self.value_count], tf.float64)
        self._backward = trace_function(compute_gradients, [*self._specs, vector_spec], xla=False)

    def _map_gradient(self, parameters: tf.Tensor, x: Any, vector: tf.Tensor) -> Factors:
        """Return each row's gradient by vectorizing the function, for any operations."""

        def compute_gradient(row: Any) -> tf.Tensor:
            with tf.GradientTape() as tape:
                tape.watch(parameters)
                values = self._call_function(self._split_parameters(parameters), row[0])
            return tape.gradient(values, parameters, row[1])

        batches = tf.nest.map_structure(lambda tensor: tensor[:, None], x)
        rows = batches, tf.reshape(vector, (self._row_count, -1))
        return Factors(tf.vectorized_map(compute_gradient, rows, warn=False)[:, None], None)

    def _compute_factors(self, parameters: Array, x: Any, vector: Array) -> list[Any]:
        _, *tensors = self._backward(tf.constant(parameters), x, tf.constant(vector))
        return tf.nest.map_structure(lambda t: t if t is None else np.asarray(t, float), tensors)

    def _assemble_block(self, factors: Sequence[Factors], block: Block) -> Array:
        """Return the sum of the gradient terms of each residual in `block`."""
        jacobian = np.zeros((len(block.indices), self._column_count))
        products = defaultdict(list)  # those of one kernel are summed by one matrix product
        for offset, (left, right) in zip(self._offsets, factors):
            if (rows := block.rows.get(len(left))) is None:
                continue
            left = left[rows].reshape(len(rows), -1, left.shape[-1])
            if right is None:
                jacobian[:, offset : offset + left.shape[-1]] += left.sum(axis=1)
            else:
                right = right[rows].reshape(len(rows), -1, right.shape[-1])
                products[offset, left.shape[-1]].append((left, right))
        for (offset, _), pairs in products.items():
            left, right = (np.concatenate(arrays, axis=1) for arrays in zip(*pairs))
            is_outer = left.shape[1] == 1  # for which `einsum` is faster than `matmul`
            terms = np.einsum("nip,niq->npq", left, right) if is_outer else left.mT @ right
            jacobian[:, offset : offset + terms[0].size] += terms.reshape(len(terms), -1)
        return jacobian


def compute_jacobian(tensors: Any, parameters: tf.Tensor) -> tf.Tensor:
    """Return the Jacobian of the flattened and concatenated `tensors`."""
    values = flatten_tensors(tensors)
    description = "the number of derivatives of the constrained or transformed weights"
    size = values.shape[0] * max(values.shape[0], parameters.shape[0])
    validate_size(description, size, MAX_MATRIX_ENTRIES)

    def compute_gradient(vector: tf.Tensor) -> tf.Tensor:
        return tf.gradients(values, parameters, vector, unconnected_gradients="zero")[0]

    return tf.vectorized_map(
        compute_gradient, tf.eye(values.shape[0], dtype=tf.float64), warn=False
    )


def flatten_tensors(tensors: Any, shape: Sequence[int] = (-1,)) -> tf.Tensor:
    """Return a structure of tensors in float64, reshaped to `shape` and joined on its last axis."""
    leaves = keras.tree.flatten(tensors)
    return tf.concat([tf.reshape(keras.ops.cast(t, "float64"), shape) for t in leaves], axis=-1)
