"""The two objectives of `polish`: the error on examples, and a user's residual function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...arrays import Array
from ...validation import create_argument_error
from ..arrays import (
    convert_arrays,
    convert_examples,
    convert_inputs,
    select_rows,
    validate_row_counts,
)
from ..epochs import count_rows
from .dense import DenseStack, find_dense_layers
from .graph import BatchGraph, flatten_tensors
from .problem import ModelProblem


def create_regression_problem(model: keras.Model, x: Any, y: Any) -> ModelProblem:
    """Return the problem `model(x) = y`, without the rows in which `y` has a masked value."""
    masks = [array.mask for array in keras.tree.flatten(y) if np.ma.is_masked(array)]
    if masks:
        y = keras.tree.map_structure(lambda array: np.ma.filled(array, 0), y)
    x, y = _build_and_convert_inputs(model, x), convert_arrays(y, "y")
    validate_row_counts(x, y)
    if masks:
        is_masked = np.hstack([mask.reshape(len(mask), -1) for mask in masks]).any(axis=1)
        if is_masked.all():
            raise ValueError("Expected `y` to have a row without masked values. Received: none")
        x, y = select_rows((x, y), ~is_masked)
    arrays = keras.tree.flatten(y)
    targets = np.hstack([array.reshape(len(array), -1) for array in arrays], dtype=float)

    def predict_rows(batch: Any) -> tf.Tensor:
        outputs = _match_outputs(model, model(batch, training=False), y, count_rows(batch))
        return tf.reshape(flatten_tensors(outputs, (count_rows(batch), -1)), [-1])

    variables = model.trainable_variables
    if layers := find_dense_layers(model):
        _match_outputs(model, model.outputs, y, model.outputs[0].shape[0])
        _validate_feature_count(x, layers[0].kernel.shape[0])
        return ModelProblem(
            partial(DenseStack, layers), variables, keras.tree.flatten(x)[0], targets
        )
    return ModelProblem(
        partial(BatchGraph, predict_rows, variables, is_row_wise=True), variables, x, targets
    )


def create_residual_problem(
    model: keras.Model, x: Any, residual: Callable[..., Any]
) -> ModelProblem:
    """Return the problem `residual(model, x) = 0`."""
    if not callable(residual):
        raise create_argument_error("residual", "to be a function of (model, x)", residual)
    function = getattr(residual, "python_function", residual)  # a `tf.function` caches its trace

    def compute_residuals(batch: Any) -> tf.Tensor:
        residuals = function(model, batch)
        if not (leaves := keras.tree.flatten(residuals)) or any(leaf is None for leaf in leaves):
            raise ValueError(
                "Expected `residual` to return a tensor or a list of tensors. Received: "
                f"{residuals!r:.200}. A tape's gradient is None unless the tape watches x."
            )
        return flatten_tensors(leaves)

    x = _build_and_convert_inputs(model, x)
    create_graph = partial(
        BatchGraph, compute_residuals, model.trainable_variables, is_row_wise=False
    )
    return ModelProblem(create_graph, model.trainable_variables, x, None)


def _build_and_convert_inputs(model: keras.Model, x: Any) -> Any:
    """Build `model` if it is unbuilt, and return `x` with all the precision that it accepts."""
    arrays = convert_examples(model, x, None)[0]
    if not model.trainable_variables:
        raise ValueError("Expected `model` to have a trainable weight. Received: none")
    if getattr(model, "inputs", None):
        return convert_inputs(model, x)
    if all(variable.dtype != "float64" for variable in model.trainable_variables):
        return arrays

    def restore_precision(array: Array, original: Array) -> Array:
        return original.reshape(array.shape).astype(float) if array.dtype.kind == "f" else array

    return keras.tree.map_structure(restore_precision, arrays, convert_arrays(x, "x"))


def _match_outputs(
    model: keras.Model, outputs: Any, y: Any, row_count: int | None
) -> list[tf.Tensor]:
    """Return the tensors in `outputs` in the order of the arrays in `y`, if their shapes agree."""
    if isinstance(y, dict) and not isinstance(outputs, dict) and hasattr(model, "output_names"):
        outputs = dict(zip(model.output_names, keras.tree.flatten(outputs)))
    if isinstance(y, dict) and isinstance(outputs, dict):
        if y.keys() != outputs.keys():
            raise ValueError(f"Expected `y` to have the keys {[*outputs]}. Received: {[*y]}")
        outputs = {key: outputs[key] for key in y}
    tensors = keras.tree.flatten(outputs)
    expected = [tuple(tensor.shape) for tensor in tensors]
    received = [(row_count, *array.shape[1:]) for array in keras.tree.flatten(y)]
    if list(map(_squeeze_shape, expected)) != list(map(_squeeze_shape, received)):
        raise ValueError(
            "Expected the rows of `y` to have the shapes of the model's outputs, "
            f"{[shape[1:] for shape in expected]}. Received: {[shape[1:] for shape in received]}"
        )
    return tensors


def _validate_feature_count(x: Any, feature_count: int) -> None:
    if (shapes := [array.shape[1:] for array in keras.tree.flatten(x)]) != [(feature_count,)]:
        raise ValueError(
            f"Expected `x` to have rows of shape ({feature_count},). Received: {shapes}"
        )


def _squeeze_shape(shape: tuple[Any, ...]) -> list[Any]:
    return [length for length in shape if length != 1]
