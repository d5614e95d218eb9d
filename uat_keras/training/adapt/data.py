"""Conversion, sampling and validation of the data that `adapt` is given."""

import warnings
from typing import Any

import keras
import numpy as np

from ...arrays import Array
from ...layers import Float64Model
from ..probe import Activations, to_rows

MAX_SAMPLE_ROWS = 8192  # more rows do not improve an initialization
MIN_SAMPLE_ROWS = 64  # however wide the model is
MAX_ACTIVATION_COUNT = 2**24  # values in memory at once, which bounds the sample for a wide model
MAX_OFFSET_RATIO = 8  # magnitude over range; above it, subtracting the offset gains precision


def order_targets(model: keras.Model, y: Any) -> list[Array]:
    """Return the arrays of `y` in the order of the model's flattened outputs."""
    names = getattr(model, "output_names", None) or ()
    is_named = isinstance(y, dict) and y.keys() == set(names) and not isinstance(model.output, dict)
    return [y[name] for name in names] if is_named else keras.tree.flatten(y)


def reshape_targets(targets: list[Array], activations: Activations) -> list[Array]:
    """Return each target with the rows and columns of its output. Class labels become one-hot."""
    if len(targets) != len(activations.results):
        raise ValueError(
            f"Expected `y` to have an array for each of the model's {len(activations.results)} "
            f"outputs. Received: {len(targets)}"
        )
    matrices = []
    for y, result in zip(targets, activations.results):
        row_count, width = to_rows(result).shape
        if y.size == row_count < result.size and np.isin(y, np.arange(width)).all():
            y = y.reshape(-1, 1) == np.arange(width)
        if y.size != result.size:
            raise ValueError(
                f"Expected `y` to match the model's output, with rows of shape {result.shape[1:]}, "
                f"or to be class labels from 0 to {width - 1}. Received: rows of {y.shape[1:]}"
            )
        matrices.append(y.reshape(row_count, width).astype(float))
    if len(row_counts := {len(y) for y in matrices}) > 1:
        raise ValueError(
            f"Expected outputs of equal length. Received: {row_counts} rows. Call adapt without y."
        )
    return matrices


def sample_rows(arrays: list[Array], first_row: Activations, rng: np.random.Generator) -> Array:
    """Return random row indices, with those of each input's extremes so that its range is exact."""
    row_size = sum(array.size for calls in first_row.outputs.values() for array in calls)
    count = int(np.clip(MAX_ACTIVATION_COUNT // row_size, MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS))
    if len(arrays[0]) <= count:
        return np.arange(len(arrays[0]))
    indices = []
    for array in arrays:
        channels = array.reshape(len(array), -1, array.shape[-1] if array.ndim > 1 else 1)
        indices += [channels.min(axis=1).argmin(axis=0), channels.max(axis=1).argmax(axis=0)]
    extremes = np.unique(np.concatenate(indices))
    others = rng.choice(len(arrays[0]), max(count - len(extremes), count // 2), replace=False)
    return np.union1d(extremes, others)


def validate_precision(model: keras.Model, x: Any, inputs: Any, rows: Array) -> None:
    """Raise if float32 cannot resolve `x`, as for timestamps. `inputs` is `x` after casting."""
    remedy = "Subtract its minimum, or build a uat.layers.Float64Model"
    for original, cast in zip(keras.tree.flatten(x), keras.tree.flatten(inputs)):
        is_exact = isinstance(model, Float64Model) and cast.dtype == float
        if is_exact or not _is_unresolved_in_float32(original, rows):
            continue
        if cast.dtype == np.float32:
            raise ValueError(
                "Expected `x` to be resolvable in float32. Received: values so far from zero that "
                f"rounding merges half of them. {remedy} with a float64 Input and "
                'uat.IntervalScaling(dtype="float64") in front.'
            )
        if original.dtype == float:
            message = f"model.fit and predict will round x to float32, merging its values. {remedy}"
            warnings.warn(message, stacklevel=3)


def _is_unresolved_in_float32(array: Array, rows: Array) -> bool:
    """Return whether a column with a large offset loses half its distinct values in float32."""
    sample = to_rows(array[rows])
    has_offset = np.abs(sample).max(axis=0) > MAX_OFFSET_RATIO * np.ptp(sample, axis=0)
    return bool(has_offset.any()) and any(
        2 * len(np.unique(column.astype("float32"))) <= len(np.unique(column))
        for column in to_rows(array)[:, has_offset].T
    )
