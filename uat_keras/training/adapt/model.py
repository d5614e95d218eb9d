"""`adapt`: initialize each layer from its inputs, then fit the sinusoids and linear weights."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops
from keras.layers import Activation, BatchNormalization, Dense, Normalization, Softmax

from ...arrays import Array
from ...layers import Float64Model, IntervalScaling, PowerLayer, ReLULayer, SinusoidalLayer
from ...layers.base import PreciseLayer
from ...layers.exact import float64_allowed
from ...layers.weighted import WeightedSum
from ...optimization.threads import single_threaded_blas
from ...validation import create_generator, validate_finite
from ..arrays import convert_arrays, convert_inputs, get_first_row, select_rows, validate_row_counts
from ..internals import list_layers
from ..probe import Activations, analyze_downstream, record_activations
from .data import order_targets, reshape_targets, sample_rows, validate_precision
from .links import apply_link, bypass_activations, find_output_activations, refine_classifier
from .readout import Readout
from .sinusoids import initialize_sinusoids

HOOKED_TYPES = PreciseLayer, Dense, BatchNormalization, Normalization, Activation, Softmax
ADAM_STEP = 1e-3  # the change in each weight per step, at Keras's default learning rate
MAX_INPUT = 0.5 / ADAM_STEP  # on larger inputs, one step shifts a sinusoid by over half a radian
MIN_INPUT_RANGE = 10 * ADAM_STEP  # a few steps would move a knot out of a narrower range


def adapt[Model: keras.Model](model: Model, x: Any, y: Any = None, *, seed: int = 0) -> Model:
    """Initialize this package's layers in `model` from the data.

    Scalings, knots, polynomial intervals and power shifts are set from each layer's inputs. Given
    `y`, the first sinusoidal layers get the frequencies and phases of the data, and the weights in
    which the output is linear get their least-squares values, through an output activation such as
    a sigmoid or a softmax too. Frozen weights are unchanged. Knots and shifts on inputs that span
    less than 0.01 are frozen once set, because an optimizer step would exceed their spacing.

    Args:
        model: A Keras model with at least one of this package's layers. It is changed in place.
        x, y: Arrays or DataFrames, as for `model.fit`.
        seed: Seeds the frequency search, and the sample taken from more than 8,192 rows.

    Returns:
        `model`.

    Raises:
        TypeError: If `model` is not a Keras model, or the data is not in memory.
        ValueError: If the data does not match the model, or needs a scaling that the model lacks.
            The model is then unchanged.

    Example:
        >>> x = np.linspace(-5, 5, 1000)
        >>> model = adapt(keras.Sequential([SinusoidalLayer()]), x, np.sin(20 * x))
        >>> round(model.layers[0].period.numpy().item())
        20
    """
    if not isinstance(model, keras.Model):
        raise TypeError(f"Expected `model` to be a Keras model. Received: {type(model).__name__}")
    rng = create_generator(seed)
    inputs = convert_inputs(model, x)
    targets = [] if y is None else order_targets(model, convert_arrays(y, "y"))
    validate_row_counts(inputs, targets)
    if not model.built:
        model(get_first_row(inputs))
    hooked = [layer for layer in list_layers(model) if isinstance(layer, HOOKED_TYPES)]
    first_row = record_activations(model, get_first_row(inputs), hooked)
    called = list(first_row.inputs)
    if not any(isinstance(layer, PreciseLayer) for layer in called):
        raise ValueError(
            "Expected `model` to contain one of this package's layers. Received: a model with "
            "nothing to adapt"
        )
    _validate_period_units(model, inputs, called)
    rows = sample_rows(keras.tree.flatten(inputs), first_row, rng)
    validate_precision(model, convert_arrays(x, "x"), inputs, rows)
    sample = select_rows(inputs, rows)

    precision = float64_allowed if isinstance(model, Float64Model) else contextlib.nullcontext
    with precision(), _restore_on_error(model), single_threaded_blas:
        activations = record_activations(model, sample, called)
        for layer in called:
            if layer.trainable and _adapt_layer(layer, activations):
                activations = record_activations(model, sample, called)
        if targets:
            targets = reshape_targets(select_rows(targets, rows), activations)
            _fit_targets(model, sample, targets, activations, rng)
    _freeze_narrow_offsets(activations)
    return model


def _adapt_layer(layer: keras.Layer, activations: Activations) -> bool:
    """Initialize one layer from its inputs, and return whether its outputs may have changed."""
    rows = validate_finite(f"the input of {layer.name!r}", activations.stack_inputs(layer))
    if isinstance(layer, SinusoidalLayer) and layer.period.trainable:
        _validate_input_scale(layer, np.abs(rows).max())
    if isinstance(layer, ReLULayer | PowerLayer):
        _validate_input_scale(layer, np.ptp(rows, axis=0).max())
    if isinstance(layer, WeightedSum | IntervalScaling):
        layer._adapt_weights(rows)
        return True
    if isinstance(layer, BatchNormalization) and layer.axis == -1:
        # Later layers must be initialized on the normalized values that they get in training.
        layer.moving_mean.assign(rows.mean(axis=0))
        layer.moving_variance.assign(rows.var(axis=0))
        return True
    if _is_unadapted_normalization(layer):
        layer.adapt(np.concatenate(activations.inputs[layer], dtype=float))
        return True
    return False


def _fit_targets(
    model: keras.Model,
    x: Any,
    targets: list[Array],
    activations: Activations,
    rng: np.random.Generator,
) -> None:
    """Set the inverted output scalings, the first sinusoids and the linear weights from y."""
    layers = [layer for layer in activations.inputs if layer.trainable]
    for layer in layers:
        if isinstance(layer, IntervalScaling) and layer.invert:
            for result, y in zip(activations.results, targets):
                if np.array_equal(activations.outputs[layer][0], result):
                    layer.adapt(y)
    heads = find_output_activations(model, activations)
    arguments = [apply_link(head, y) for head, y in zip(heads, targets)]
    with bypass_activations(heads):
        readout = Readout(model, x, np.hstack(arguments), layers)
        for layer in readout.matrices:
            if isinstance(layer, Dense):
                _validate_input_scale(layer, np.abs(activations.stack_inputs(layer)).max())
        initialize_sinusoids(readout, rng)
        readout.solve_weights()
        for index, (head, y) in enumerate(zip(heads, targets)):
            refine_classifier(readout, index, head, y)


def _freeze_narrow_offsets(activations: Activations) -> None:
    """Freeze the knots and shifts of layers with a feature that spans under `MIN_INPUT_RANGE`."""
    for layer in activations.inputs:
        if isinstance(layer, ReLULayer | PowerLayer):
            ranges = np.ptp(activations.stack_inputs(layer), axis=0)
            if ((ranges > 0) & (ranges < MIN_INPUT_RANGE)).any():
                (layer.knot if isinstance(layer, ReLULayer) else layer.shift).trainable = False


def _is_unadapted_normalization(layer: keras.Layer) -> bool:
    """Return whether `layer` is a `Normalization` without statistics, which is the identity."""
    if not isinstance(layer, Normalization) or layer.invert or not layer.weights:
        return False
    return bool(ops.all(ops.equal(layer.mean, 0)) and ops.all(ops.equal(layer.variance, 1)))


def _is_data_dependent_scaling(layer: keras.Layer) -> bool:
    """Return whether the units of the layer's output will depend on the data."""
    if isinstance(layer, IntervalScaling):
        return not layer.invert
    return isinstance(layer, BatchNormalization) or _is_unadapted_normalization(layer)


def _validate_input_scale(layer: keras.Layer, magnitude: float) -> None:
    if magnitude > MAX_INPUT:
        raise ValueError(
            f"Expected the inputs of the layer {layer.name!r} to be at most {MAX_INPUT:.0f} in "
            f"magnitude. Received: {magnitude:.4g}, at which one optimizer step would undo the "
            "initialization; put uat.IntervalScaling() in front of it"
        )


def _validate_period_units(model: keras.Model, x: Any, layers: list[keras.Layer]) -> None:
    """Raise if fixed `periods` follow a scaling that `adapt` sets, which changes their units."""
    fixed = [layer for layer in layers if isinstance(layer, SinusoidalLayer) and layer.periods]
    for scaling in filter(_is_data_dependent_scaling, layers if fixed else []):
        if scaling.trainable and analyze_downstream(model, x, layers, scaling).feeds & set(fixed):
            raise ValueError(
                "A SinusoidalLayer's `periods` are in the units of its input, which the scaling "
                f"{scaling.name!r} changes; give that layer x itself, since fixed periods need no "
                "scaling. If they are in scaled units, fix the scaling with "
                "IntervalScaling(source, trainable=False)."
            )


@contextlib.contextmanager
def _restore_on_error(model: keras.Model) -> Iterator[None]:
    """Restore the weights and the layers' attributes if the block raises."""
    weights = model.get_weights()
    snapshots = [(vars(layer), dict(vars(layer))) for layer in list_layers(model)]
    try:
        yield
    except BaseException:
        model.set_weights(weights)
        for attributes, snapshot in snapshots:
            attributes.update(snapshot)
        raise
