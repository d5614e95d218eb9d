"""Fitting through an output activation, by the link functions of generalized linear models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import keras
import numpy as np
import scipy.optimize
from keras import activations
from scipy import special

from ...arrays import Array
from ...layers.base import assign_unless_frozen
from ..probe import (
    Activations,
    get_logits_loss,
    intercept_outputs,
    is_weighted_sum,
    record_activations,
    to_rows,
)
from .readout import Readout, compute_features

# A target on the boundary of an activation's range, such as a label, has an infinite link value.
# It gets this one, the working response of the first Newton step of logistic regression.
BOUNDARY_LINK_VALUE = 2.0
MAX_LBFGS_ITERATIONS = 100  # training continues from the result, so it need not converge
# For each activation, its elementwise NumPy form and its inverse. A softmax is inverted up to a
# constant in each row, so the logarithm serves.
LINKS: dict[Any, tuple[Callable[..., Any], Callable[..., Any]]] = {
    activations.sigmoid: (special.expit, special.logit),
    activations.softmax: (np.exp, np.log),
    activations.exponential: (np.exp, np.log),
    activations.tanh: (np.tanh, np.arctanh),
    activations.softplus: (special.softplus, lambda y: y + np.log(-np.expm1(-y))),
    activations.relu: (lambda z: np.maximum(z, 0), lambda y: y),
}


class Head(NamedTuple):
    """The activation of one of a model's outputs, and the layer that applies it, if any."""

    activation: Any = None
    layer: keras.Layer | None = None


def find_output_activations(model: keras.Model, recorded: Activations) -> list[Head]:
    """Return each output's invertible activation, which a `from_logits` loss may imply."""
    heads = [Head()] * len(recorded.results)
    if (loss := get_logits_loss(model)) is not None:
        is_binary = "Binary" in type(loss).__name__
        heads = [Head(activations.sigmoid if is_binary else activations.softmax)] * len(heads)
    for index in range(len(heads)):
        for layer in _find_output_layers(recorded, index):
            is_softmax = isinstance(layer, keras.layers.Softmax) and layer.axis == -1
            activation = activations.softmax if is_softmax else getattr(layer, "activation", None)
            if activation in list(LINKS):
                heads[index] = Head(activation, layer)
    return heads


@contextmanager
def bypass_activations(heads: list[Head]) -> Iterator[None]:
    """In this block, the model outputs the arguments of its output activations."""
    layers = {head.layer for head in heads if head.layer is not None}
    originals = {layer: layer.activation for layer in layers if hasattr(layer, "activation")}
    softmax_layers = list(layers - originals.keys())
    try:
        for layer in originals:
            layer.activation = activations.linear
        with intercept_outputs(softmax_layers, lambda layer, inputs, outputs: inputs):
            yield
    finally:
        for layer, activation in originals.items():
            layer.activation = activation


def apply_link(head: Head, y: Array) -> Array:
    """Return the arguments at which the head's activation gives `y`, clipped to finite values."""
    if head.activation is None:
        return y
    activate, invert = LINKS[head.activation]
    interior = y[(activate(-np.inf) < y) & (y < activate(np.inf))]
    low = interior.min(initial=activate(-BOUNDARY_LINK_VALUE))
    high = interior.max(initial=activate(BOUNDARY_LINK_VALUE))
    return invert(y.clip(low, high))


def refine_classifier(readout: Readout, index: int, head: Head, y: Array) -> None:
    """Minimize the cross-entropy of output `index` over the weighted sum that gives its logits.

    Least squares on labels misplaces class boundaries and can mask a class. This is logistic
    regression, with a standard normal prior on the change in each standardized weight.
    """
    if head.activation not in (activations.sigmoid, activations.softmax):
        return
    layers = list(filter(is_weighted_sum, readout.final_layers))
    recorded = record_activations(readout.model, readout.x, layers)
    logits, y = to_rows(recorded.results[index]), y.clip(0, 1)
    layer = next(iter(_find_output_layers(recorded, index)), None)
    if layer is None:
        return
    features = compute_features(layer, recorded.stack_inputs(layer))
    has_bias = layer.bias is not None and layer.bias.trainable
    means = has_bias * features.mean(axis=0)
    scales = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), np.inf)
    design = np.column_stack([(features - means) / scales, np.full(len(y), has_bias)])

    def compute_loss_and_gradient(step: Array) -> tuple[float, Array]:
        z = logits + design @ step.reshape(-1, y.shape[1])
        if head.activation is activations.sigmoid:
            log_partition = special.softplus(z)
        else:
            log_partition = special.logsumexp(z, axis=1, keepdims=True)
        loss = log_partition.sum() - np.sum(y * z) + step @ step / 2
        return loss, (design.T @ (np.exp(z - log_partition) - y)).ravel() + step

    step = scipy.optimize.minimize(
        compute_loss_and_gradient,
        np.zeros(design.shape[1] * y.shape[1]),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": MAX_LBFGS_ITERATIONS},
    ).x.reshape(-1, y.shape[1])
    kernel_step = step[:-1] / scales[:, None]
    kernel = layer.kernel.numpy()
    assign_unless_frozen(layer.kernel, kernel + kernel_step.reshape(kernel.shape))
    if has_bias:
        assign_unless_frozen(layer.bias, layer.bias.numpy() + step[-1] - means @ kernel_step)


def _find_output_layers(recorded: Activations, index: int) -> list[keras.Layer]:
    """Return the recorded layers whose only output is the model's output `index`."""
    return [
        layer
        for layer, (output, *others) in recorded.outputs.items()
        if not others and np.array_equal(to_rows(output), to_rows(recorded.results[index]))
    ]
