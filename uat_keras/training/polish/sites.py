"""The sites of a TensorFlow graph: the operations in which weights meet a batch of rows.

A weight's gradient is a sum over its sites and their rows. For `inputs @ kernel`, a row's term is
the outer product of its inputs and its output gradient. So one backward pass gives the terms of all
the rows (Goodfellow, 2015). Working on the graph, not on the layers, covers shared layers, custom
layers, and the operations that a `GradientTape` adds for derivatives with respect to x.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

ELEMENTWISE_FUNCTIONS = {
    "AddV2": tf.add,
    "BiasAdd": tf.add,
    "Sub": tf.subtract,
    "Mul": tf.multiply,
    "RealDiv": tf.divide,
    "Pow": tf.pow,
    "Maximum": tf.maximum,
    "Minimum": tf.minimum,
    "SelectV2": tf.where,
}
TRANSPOSE_ATTRIBUTES = {
    "MatMul": ("transpose_a", "transpose_b"),
    "BatchMatMulV2": ("adj_x", "adj_y"),
}
ORDER_PRESERVING_OPERATIONS = frozenset(["Cast", "ExpandDims", "Identity", "Reshape", "Squeeze"])
SHAPE_OPERATIONS = frozenset(["OnesLike", "Rank", "Shape", "ShapeN", "Size", "ZerosLike"])


class Factors(NamedTuple):
    """The gradient terms of a tensor: row i contributes `left[i].T @ right[i]`, flattened."""

    left: Any  # of shape (rows, inner, p)
    right: Any  # of shape (rows, inner, q); None stands for ones, with inner = q = 1


class Site(NamedTuple):
    """An input of `operation` that is computed from the weights alone."""

    operation: tf.Operation
    input_index: int

    @property
    def weight(self) -> tf.Tensor:
        return self.operation.inputs[self.input_index]

    def count_rows(self) -> int:
        """Return the number of separate terms of the gradient: 1 if no rule separates them."""
        operation, shape = self.operation, self.operation.outputs[0].shape
        if not (shape.is_fully_defined() and shape.rank):
            return 1
        if attributes := TRANSPOSE_ATTRIBUTES.get(operation.type):
            is_kernel = self.input_index == 1 and self.weight.shape.rank == 2
            return shape[0] if is_kernel and not operation.get_attr(attributes[0]) else 1
        is_broadcast = self.weight.shape.rank < shape.rank or self.weight.shape[0] == 1
        return shape[0] if operation.type in ELEMENTWISE_FUNCTIONS and is_broadcast else 1

    def factor_gradient(self, output_gradients: Sequence[Any]) -> Factors:
        """Return the terms of the gradient of `weight` through this operation alone."""
        operation, row_count = self.operation, self.count_rows()
        if row_count > 1 and operation.type in TRANSPOSE_ATTRIBUTES:
            tensors = operation.inputs[0], output_gradients[0]
            left, right = (tf.reshape(t, (row_count, -1, t.shape[-1])) for t in tensors)
            is_transposed = operation.get_attr(TRANSPOSE_ATTRIBUTES[operation.type][1])
            return Factors(right, left) if is_transposed else Factors(left, right)
        inputs, outputs, weight = list(operation.inputs), operation.outputs, self.weight
        if row_count > 1:  # repeat the operation, with a copy of the weight for each row
            shape = tf.broadcast_static_shape(
                weight.shape, tf.TensorShape([row_count] + [1] * (outputs[0].shape.rank - 1))
            )
            weight = tf.broadcast_to(weight, shape)
            inputs = [weight if tensor is self.weight else tensor for tensor in inputs]
            outputs = [ELEMENTWISE_FUNCTIONS[operation.type](*inputs)]
        pairs = [pair for pair in zip(outputs, output_gradients) if pair[1] is not None]
        outputs, output_gradients = map(list, zip(*pairs))
        (gradient,) = tf.gradients(
            outputs, weight, output_gradients, stop_gradients=inputs, unconnected_gradients="zero"
        )
        return Factors(tf.reshape(gradient, (row_count, 1, -1)), None)


def find_sites(
    operations: Sequence[tf.Operation], weights: Sequence[tf.Tensor], x: Any
) -> list[Site]:
    """Return the sites among `operations`, which compute on `weights` and the tensors in `x`."""
    weight_names = {tensor.name for tensor in weights}
    batch_names = {tensor.name for tensor in tf.nest.flatten(x)}
    sites = []
    for operation in operations:
        if operation.type in SHAPE_OPERATIONS or not operation.outputs:
            continue
        names = [tensor.name for tensor in operation.inputs]
        # One site covers all the inputs that are the same tensor.
        indices = sorted(map(names.index, weight_names.intersection(names)))
        candidates = [Site(operation, index) for index in indices]
        # A batch may be a constant too, such as the points of a boundary condition.
        if batch_names.intersection(names) or (
            not weight_names.issuperset(names) and any(site.count_rows() > 1 for site in candidates)
        ):
            sites += [site for site in candidates if site.weight.dtype.is_floating]
            batch_names.update(tensor.name for tensor in operation.outputs)
        elif candidates:
            weight_names.update(tensor.name for tensor in operation.outputs)
    return sites


def find_source(tensor: tf.Tensor) -> tf.Tensor:
    """Return the earliest tensor that has the entries of `tensor`, in the same order."""
    while tensor.op.type in ORDER_PRESERVING_OPERATIONS:
        tensor = tensor.op.inputs[0]
    return tensor
