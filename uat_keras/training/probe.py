"""Inspection of a model by running it with hooks on its layers, for any architecture."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from ..arrays import Array
from ..layers import SinusoidalLayer
from ..layers.exact import Float64Loss
from ..layers.weighted import WeightedSum
from .arrays import get_first_row, select_rows

PERTURBATION = 64.0  # an output this large reveals any nonlinearity in the downstream layers
RANDOM_TRIAL_COUNT = 8  # random outputs on which the downstream response must be linear
LINEARITY_TOLERANCE = 0.03  # relative to the response: bfloat16 rounding over a few layers


@dataclass(frozen=True)
class Activations:
    """The arrays of one forward pass.

    Attributes:
        inputs, outputs: For each hooked layer, in order of first call, one array for each call.
        results: The model's outputs.
    """

    inputs: dict[keras.Layer, list[Array]]
    outputs: dict[keras.Layer, list[Array]]
    results: list[Array]

    @property
    def y(self) -> Array:
        """The model's outputs, concatenated to shape `(rows, outputs)`."""
        return np.hstack([to_rows(result) for result in self.results])

    def stack_inputs(self, layer: keras.Layer) -> Array:
        """Return the inputs of all calls of `layer`, with shape `(rows, features)`."""
        return np.vstack([to_rows(values) for values in self.inputs[layer]])


@dataclass(frozen=True)
class Downstream:
    """The dependence of the rest of a model on one layer's output.

    Attributes:
        matrix: M, if the model's y is (the layer's output)·M plus terms independent of that
            output. Otherwise None.
        feeds: The hooked layers whose inputs depend on the layer's output.
    """

    matrix: Array | None
    feeds: frozenset[keras.Layer]


def is_weighted_sum(layer: keras.Layer) -> bool:
    """Return whether each of the layer's outputs is a weighted sum of neurons, plus a bias."""
    is_linear = type(layer) is keras.layers.Dense and layer.activation is keras.activations.linear
    return is_linear or isinstance(layer, WeightedSum)


def is_neuron_layer(layer: keras.Layer) -> bool:
    """Return whether the layer is a weighted sum of neurons, or outputs weighted sinusoids."""
    return is_weighted_sum(layer) or isinstance(layer, SinusoidalLayer)


def get_logits_loss(model: keras.Model) -> keras.Loss | None:
    """Return the model's compiled loss if it has `from_logits=True`, or else None."""
    loss = getattr(model, "loss", None)
    loss = loss.loss if isinstance(loss, Float64Loss) else loss
    return loss if isinstance(loss, keras.Loss) and getattr(loss, "from_logits", False) else None


def to_rows(values: Array) -> Array:
    """Return `values` in float64, with all axes but the last merged into one."""
    return values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1).astype(float)


def record_activations(
    model: keras.Model,
    x: Any,
    layers: Sequence[keras.Layer],
    replacements: Mapping[keras.Layer, Any] | None = None,
) -> Activations:
    """Run `model` on `x` and record `layers`. `replacements` overrides the outputs of some."""
    inputs: dict[keras.Layer, list[Array]] = {}
    outputs: dict[keras.Layer, list[Array]] = {}

    def record_call(layer: keras.Layer, layer_input: Any, output: Any) -> Any:
        if replacements and layer in replacements:
            output = ops.zeros_like(output) + ops.cast(replacements[layer], output.dtype)
        inputs.setdefault(layer, []).append(ops.convert_to_numpy(layer_input))
        outputs.setdefault(layer, []).append(ops.convert_to_numpy(output))
        return output

    with intercept_outputs(layers, record_call):
        results = keras.tree.flatten(model(x, training=False))
    return Activations(inputs, outputs, list(map(ops.convert_to_numpy, results)))


@contextmanager
def intercept_outputs(layers: Sequence[keras.Layer], hook: Callable[..., Any]) -> Iterator[None]:
    """In this block, each of `layers` returns `hook(layer, its input, its output)`."""

    def wrap_call(layer: keras.Layer) -> Callable[..., Any]:
        call = layer.call
        return lambda inputs, *args, **kwargs: hook(layer, inputs, call(inputs, *args, **kwargs))

    for layer in layers:
        vars(layer)["call"] = wrap_call(layer)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["call"]


def analyze_downstream(
    model: keras.Model, x: Any, layers: Sequence[keras.Layer], layer: keras.Layer
) -> Downstream:
    """Return how y and `layers` depend on `layer`, found by replacing its output.

    Unit vectors give the matrix, and random vectors then test that the response is linear.
    """
    shape = record_activations(model, get_first_row(x), [layer]).outputs[layer][0].shape
    width = shape[-1]
    random_trials = np.random.default_rng(0).normal(size=(RANDOM_TRIAL_COUNT, width))
    trials = PERTURBATION * np.vstack([np.eye(width), random_trials])
    x = select_rows(x, np.linspace(0, len(keras.tree.flatten(x)[0]) - 1, len(trials)).astype(int))
    baseline = record_activations(model, x, layers, {layer: 0.0})
    with np.errstate(all="ignore"):
        replacement = trials.reshape(-1, *[1] * (len(shape) - 2), width)
        perturbed = record_activations(model, x, layers, {layer: replacement})
        feeds = frozenset(
            other
            for other in baseline.inputs
            if (baseline.stack_inputs(other) != perturbed.stack_inputs(other)).any()
        )
        is_shared = len(baseline.outputs[layer]) > 1
        has_same_axes = all(result.shape[1:-1] == shape[1:-1] for result in baseline.results)
        if is_shared or not has_same_axes:
            return Downstream(None, feeds)
        response = (perturbed.y - baseline.y).reshape(len(trials), -1, baseline.y.shape[1])
        matrix = response[:width, 0] / PERTURBATION
        magnitude = np.abs(response).max(axis=(0, 1))
        deviation = np.abs(response - (trials @ matrix)[:, None])
        is_linear = (deviation <= LINEARITY_TOLERANCE * magnitude).all()
    return Downstream(matrix if is_linear and 0 < magnitude.max() < np.inf else None, feeds)
