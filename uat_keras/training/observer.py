"""The values that a `PredictionHistory` records, as a function that a compiled loop can trace."""

import functools
from typing import Any, NamedTuple

import keras
from keras import ops

from ..layers import SinusoidalLayer
from ..layers.weighted import WeightedSum
from ..validation import validate_size
from .internals import list_layers
from .probe import analyze_downstream, intercept_outputs, is_neuron_layer, record_activations

MAX_NEURONS = 1024  # a plot of more curves is illegible


class Observer(NamedTuple):
    """Computes a model's prediction and the weighted neurons of its `output_layers`, if any.

    Attributes:
        output_layers: The last layers, each with the coefficients of its outputs in the prediction.
    """

    output_layers: tuple[tuple[keras.Layer, tuple[float, ...]], ...] = ()

    def __call__(self, model: keras.Model, x: Any) -> dict[str, Any]:
        coefficients, neurons = dict(self.output_layers), []

        def record_neurons(layer: keras.Layer, inputs: Any, outputs: Any) -> Any:
            neurons.append(_compute_weighted_neurons(layer, inputs, outputs, coefficients[layer]))
            return outputs

        # The scope discards updates to the model's random seeds and recurrent state.
        with intercept_outputs(list(coefficients), record_neurons), keras.StatelessScope():
            observation = {"prediction": model(x, training=False)}
        return observation | ({"neurons": ops.concatenate(neurons, axis=-1)} if neurons else {})


def create_neuron_observer(model: keras.Model, x: Any) -> Observer:
    """Return an observer of the neurons in the model's final weighted sum. Raise if it has none."""
    arrays = *keras.tree.flatten(x), *record_activations(model, x, []).results
    if (shapes := [array.shape[1:] for array in arrays]) != [(1,), (1,)]:
        raise ValueError(
            "Expected a model with one input and one output for `neurons=True`. "
            f"Received: rows of shapes {shapes}"
        )
    layers = [layer for layer in list_layers(model) if layer.weights and not list_layers(layer)[1:]]
    output_layers = []
    for layer in record_activations(model, x, list(filter(is_neuron_layer, layers))).inputs:
        downstream = analyze_downstream(model, x, layers, layer)
        if downstream.matrix is not None and not any(a.trainable_weights for a in downstream.feeds):
            output_layers.append((layer, tuple(downstream.matrix[:, 0].tolist())))
    if not output_layers:
        raise ValueError(
            "Expected a model that ends in a weighted sum for `neurons=True`: a `Dense` with no "
            "activation, or a layer of this package. For a classifier, use `from_logits=True`."
        )
    observer = Observer(tuple(output_layers))
    validate_size("the number of neurons", observer(model, x)["neurons"].shape[-1], MAX_NEURONS)
    return observer


def _compute_weighted_neurons(
    layer: keras.Layer, inputs: Any, outputs: Any, coefficients: tuple[float, ...]
) -> Any:
    """Return each neuron's additive term in the prediction, in float32."""
    to_float32 = functools.partial(ops.cast, dtype="float32")
    if isinstance(layer, SinusoidalLayer):
        return (to_float32(outputs) - to_float32(layer.bias)) * ops.array(coefficients)
    values = layer._compute_neurons(inputs) if isinstance(layer, WeightedSum) else inputs
    kernel = ops.reshape(to_float32(layer.kernel), (-1, len(coefficients)))
    return to_float32(values) * ops.sum(kernel * ops.array(coefficients), axis=-1)
