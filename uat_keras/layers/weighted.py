"""The common form of Bernstein's equations 1 and 13: a weighted sum of neurons, plus a bias."""

import math
from typing import Any

import numpy as np
from keras import initializers, ops

from ..arrays import Array
from .base import NeuronLayer, Shape, Tensor, assign_unless_frozen, sample_initializer

ADAPTED_STDDEV_RANGE = 0.1, 1.0  # of each output after `adapt`: the scale that later layers expect


class WeightedSum(NeuronLayer):
    """Σ kernel·h(x) + bias, where a subclass defines the neurons h of each feature."""

    def _build_sum(
        self, shape: Shape, kernel_initializer: Any, bias_initializer: Any = 0.0
    ) -> None:
        """Add `kernel` and `bias` for `shape` = (features, neurons), with default initializers."""
        self.kernel = self._create_weight("kernel", (*shape, self.output_dim), kernel_initializer)
        self.bias = self._create_weight("bias", (self.output_dim,), bias_initializer)

    def _compute_activations(self, x: Tensor) -> Tensor:
        """Return h(x), of shape `(rows, features, neurons)`, for `x` of `(rows, features, 1)`."""
        raise NotImplementedError

    def _compute_neurons(self, x: Tensor) -> Tensor:
        """Return the values that multiply the kernel, of shape `(rows, features * neurons)`."""
        feature_count, neuron_count, _ = self.kernel.shape
        rows = ops.reshape(ops.cast(x, self.variable_dtype), (-1, feature_count, 1))
        return ops.reshape(self._compute_activations(rows), (-1, feature_count * neuron_count))

    def _compute_outputs(self, x: Tensor) -> Tensor:
        # torch keeps the operand for the backward pass, and a later call may assign the kernel.
        return self._compute_sum(x, ops.copy(self.kernel), self.bias)

    def _compute_sum(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        y = ops.matmul(self._compute_neurons(x), ops.reshape(kernel, (-1, self.output_dim))) + bias
        batch_shape: Any = ops.shape(x)[:-1]
        return y if len(batch_shape) == 1 else ops.reshape(y, (*batch_shape, self.output_dim))

    def _adapt_weights(self, rows: Array) -> None:
        """Center each output, and scale it to a standard deviation in `ADAPTED_STDDEV_RANGE`."""
        kernel = self.kernel.numpy().astype(float)
        neurons = ops.convert_to_numpy(self._compute_neurons(rows))
        sums = neurons @ kernel.reshape(-1, self.output_dim)
        stddev = np.where(self.kernel.trainable & (np.ptp(sums, axis=0) > 0), sums.std(axis=0), 1)
        scale = stddev.clip(*ADAPTED_STDDEV_RANGE) / stddev
        assign_unless_frozen(self.kernel, kernel * scale)
        assign_unless_frozen(self.bias, -sums.mean(axis=0) * scale)


class FanInNormal(initializers.Initializer):
    """A kernel initializer: normal, with standard deviation `stddevs[neuron]` / √features."""

    def __init__(self, stddevs: Array) -> None:
        self.stddevs, self.seed = stddevs, initializers.RandomNormal().seed

    def __call__(self, shape: Shape, dtype: str) -> Tensor:
        values = sample_initializer(initializers.RandomNormal(stddev=1.0), shape, dtype, self.seed)
        return values * ops.convert_to_tensor(self.stddevs[:, None] / math.sqrt(shape[0]), dtype)
