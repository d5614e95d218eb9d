"""Least squares for the weights in which a model's output is linear."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from ...arrays import Array
from ...layers import ReLULayer, SinusoidalLayer
from ...layers.base import assign_unless_frozen
from ...layers.weighted import WeightedSum
from ..probe import (
    analyze_downstream,
    is_neuron_layer,
    is_weighted_sum,
    record_activations,
    to_rows,
)
from .ridge import solve_ridge

MAX_COLUMNS = 2048  # a wider layer is left to training, which is then faster
# Training moves a hidden activation by a few Adam steps at once, so the weights on it must not
# depend on smaller differences. This ridge penalty is the square of that distance.
HIDDEN_PENALTY = 1e-5


class Block(NamedTuple):
    """Columns of the design matrix, the matrix from their weighted sums to y, and a ridge penalty.

    Each column is divided by its entry in `scales` before the penalty applies.
    """

    columns: Array
    matrix: Array
    penalty: float
    scales: Array | float = 1.0


class Readout:
    """The linear part of a model, on the sample `x`, `y`.

    Attributes:
        matrices: For each layer with trainable linear weights and only linear operations
            downstream, the matrix from its outputs to y.
        final_layers: The layers in `matrices` that feed none of the others.
    """

    def __init__(self, model: keras.Model, x: Any, y: Array, layers: list[keras.Layer]) -> None:
        self.model, self.x, self.y = model, x, y
        self.layers = list(filter(is_neuron_layer, layers))
        self.downstream = {
            layer: analyze_downstream(model, x, self.layers, layer) for layer in self.layers
        }
        self.matrices = {
            layer: downstream.matrix
            for layer, downstream in self.downstream.items()
            if downstream.matrix is not None and _is_solvable(layer)
        }
        linear = self.matrices.keys()
        self.final_layers = [layer for layer in linear if not self.downstream[layer].feeds & linear]

    def compute_target(self) -> Array:
        """Return the part of y that the final layers must contribute."""
        zeros = dict.fromkeys(self.final_layers, 0.0)
        return self.y - record_activations(self.model, self.x, self.final_layers, zeros).y

    def compute_blocks(
        self, layers: Iterable[keras.Layer], zeroed: Iterable[keras.Layer] = ()
    ) -> list[Block]:
        """Return the blocks of `layers`, with the outputs of the `zeroed` layers set to 0."""
        recorded = record_activations(self.model, self.x, self.layers, dict.fromkeys(zeroed, 0.0))
        return [
            block
            for layer in layers
            for block in self._create_blocks(layer, recorded.stack_inputs(layer))
        ]

    def solve_weights(self) -> None:
        """Set the linear weights: each hidden layer's in turn, then the final layers' jointly."""
        target = self.compute_target()
        self._solve_hidden_layers(target)
        biased = [layer for layer in self.final_layers if getattr(layer.bias, "trainable", False)]
        self._solve_final_layers(target, is_centered=bool(biased))
        self._solve_biases(biased)

    def _create_blocks(self, layer: keras.Layer, rows: Array) -> list[Block]:
        matrix = self.matrices[layer]
        if isinstance(layer, SinusoidalLayer):
            # Each neuron is a sine and a cosine, penalized as the weight of a Dense layer after it.
            angles, amplitudes = rows @ layer.period.numpy(), layer.amplitude.numpy().astype(float)
            penalties = HIDDEN_PENALTY / (amplitudes**2 + HIDDEN_PENALTY)
            return [
                Block(np.column_stack([np.sin(angle), np.cos(angle)]), row[None], penalty)
                for angle, row, penalty in zip(angles.T, matrix, penalties)
            ]
        columns = compute_features(layer, rows)
        is_hidden = any(layer in downstream.feeds for downstream in self.downstream.values())
        is_input = any(np.array_equal(rows, to_rows(x)) for x in keras.tree.flatten(self.x))
        if not (is_input or isinstance(layer, WeightedSum)):
            return [Block(columns, matrix, HIDDEN_PENALTY)]
        # These columns have the units of x or of its powers, which must not affect the solution.
        scales = np.where(np.ptp(columns, axis=0) > 0, columns.std(axis=0), np.abs(columns[0]))
        if isinstance(layer, ReLULayer):  # one scale per feature shrinks rarely active neurons more
            scales = scales.reshape(-1, layer.neurons).max(axis=1).repeat(layer.neurons)
        return [Block(columns, matrix, is_hidden * HIDDEN_PENALTY, np.where(scales > 0, scales, 1))]

    def _solve_hidden_layers(self, target: Array) -> None:
        """Set each weighted sum that feeds another to output its contribution to `target`."""
        unsolved = list(self.matrices)
        for layer in filter(is_weighted_sum, self.matrices):
            if layer in self.final_layers:
                continue
            unsolved.remove(layer)
            others = [o for o in unsolved if o in self.final_layers or is_weighted_sum(o)]
            blocks = self.compute_blocks([layer, *others], zeroed=[layer])
            weights = _solve_blocks(blocks, target, is_centered=True)
            _assign_principal_components(layer, blocks[0].columns, weights[0])

    def _solve_final_layers(self, target: Array, is_centered: bool) -> None:
        blocks = self.compute_blocks(self.final_layers)
        weights = (
            solution @ np.linalg.pinv(block.matrix)
            for block, solution in zip(blocks, _solve_blocks(blocks, target, is_centered))
        )
        for layer in self.final_layers:
            if is_weighted_sum(layer):
                assign_unless_frozen(layer.kernel, next(weights).reshape(layer.kernel.shape))
            else:  # a sinusoidal layer has a block for each neuron
                sine, cosine = np.hstack([next(weights) for _ in range(layer.output_dim)])
                assign_unless_frozen(layer.amplitude, np.hypot(sine, cosine))
                assign_unless_frozen(layer.shift, np.arctan2(-cosine, sine))

    def _solve_biases(self, layers: list[keras.Layer]) -> None:
        """Set each bias in turn to the mean residual that remains after the earlier ones."""
        for layer in layers:
            assign_unless_frozen(layer.bias, 0.0)
        for layer in layers:
            residual = np.mean(self.y - record_activations(self.model, self.x, []).y, axis=0)
            assign_unless_frozen(layer.bias, residual @ np.linalg.pinv(self.matrices[layer]))


def compute_features(layer: keras.Layer, rows: Array) -> Array:
    """Return the float64 values that multiply the kernel of a weighted sum, for inputs `rows`."""
    if not isinstance(layer, WeightedSum):
        return rows
    return ops.convert_to_numpy(layer._compute_neurons(rows)).astype(float)


def _is_solvable(layer: keras.Layer) -> bool:
    if isinstance(layer, SinusoidalLayer):
        return layer.amplitude.trainable and layer.shift.trainable
    column_count = np.prod(layer.kernel.shape[:-1])
    return getattr(layer.kernel, "trainable", False) and column_count <= MAX_COLUMNS


def _solve_blocks(blocks: list[Block], target: Array, is_centered: bool) -> list[Array]:
    """Return each block's weights, `(columns, outputs)`, which are 0 for unconnected outputs."""
    if not blocks:
        return []
    sizes = [block.columns.shape[1] for block in blocks]
    scales = np.hstack([np.broadcast_to(block.scales, size) for block, size in zip(blocks, sizes)])
    columns = np.hstack([block.columns for block in blocks]) / scales
    penalties = np.repeat([block.penalty for block in blocks], sizes)
    is_connected = np.repeat([block.matrix.any(axis=0) for block in blocks], sizes, axis=0)
    if is_centered:
        columns, target = columns - columns.mean(axis=0), target - target.mean(axis=0)
    weights = np.zeros(is_connected.shape)
    for is_used in np.unique(is_connected.T, axis=0):
        outputs = (is_used == is_connected.T).all(axis=1)
        if is_used.any():
            solution = solve_ridge(columns[:, is_used], target[:, outputs], penalties[is_used])
            weights[np.ix_(is_used, outputs)] = solution
    return np.split(weights / scales[:, None], np.cumsum(sizes)[:-1])


def _assign_principal_components(layer: keras.Layer, columns: Array, weights: Array) -> None:
    """Set a hidden layer's first outputs to the standardized principal components of its fit."""
    fitted = (columns - columns.mean(axis=0)) @ weights
    _, stddevs, directions = np.linalg.svd(fitted / np.sqrt(len(fitted)), full_matrices=False)
    kernel = layer.kernel.numpy().reshape(len(weights), -1)
    rank = min(np.linalg.matrix_rank(fitted), kernel.shape[1])
    kernel[:, :rank] = weights @ directions[:rank].T / stddevs[:rank]
    assign_unless_frozen(layer.kernel, kernel.reshape(layer.kernel.shape))
    if layer.bias is not None:
        assign_unless_frozen(layer.bias, -columns.mean(axis=0) @ kernel)
