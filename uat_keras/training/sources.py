"""The data arguments of `train`, converted to tensors as `model.fit` interprets them."""

import math
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.utils import pack_x_y_sample_weight, unpack_x_y_sample_weight

from ..arrays import Array
from ..validation import create_argument_error, validate_number, validate_same_length, validate_size
from .arrays import cast_to_floatx, convert_arrays, convert_examples, select_rows
from .epochs import count_rows, to_tensors

# Limits on one epoch of a dataset. They also stop an infinite one of unknown cardinality.
MAX_DATASET_BATCHES = 100_000
MAX_DATASET_BYTES = 2**31


class DataSource:
    """The training or validation data: a dataset, or arrays `(x, y, sample_weight)`.

    Attributes:
        tensors: One epoch's examples, in the structure that `model.train_step` receives.
        batch_size: The given batch size for arrays, and a dataset's own.
    """

    def __init__(
        self, model: keras.Model, data: Any, batch_size: int, prefix: str, class_weight: Any = None
    ) -> None:
        self.model, self.data, self.prefix, self.class_weight = model, data, prefix, class_weight
        self.is_dataset = isinstance(data, tf.data.Dataset)
        self.tensors, self.batch_size = self._load_tensors(batch_size)

    def load_next_epoch(self) -> None:
        """Read a dataset's next epoch, which it may shuffle or augment differently."""
        if self.is_dataset:
            expected = count_rows(self.tensors), self.batch_size
            self.tensors, batch_size = self._load_tensors(self.batch_size)
            if (received := (count_rows(self.tensors), batch_size)) != expected:
                raise ValueError(
                    f"Expected the {self.prefix}dataset's row count and batch size to be "
                    f"{expected} in every epoch. Received: {received}. Use `model.fit`."
                )

    def _load_tensors(self, batch_size: int) -> tuple[Any, int]:
        data = self.data
        if self.is_dataset:
            data, batch_size = _read_dataset(data, f"the {self.prefix}dataset")
        arrays = _convert_data(self.model, data, self.prefix, self.class_weight)
        return to_tensors(arrays), batch_size


def create_sources(
    model: keras.Model,
    data: tuple[Any, Any, Any],
    batch_size: int,
    class_weight: Mapping[int, float] | None,
    validation_data: Any,
    validation_split: float,
) -> list[DataSource]:
    """Return the source for `data`, `(x, y, sample_weight)`, and any validation source."""
    x, y, sample_weight = data
    if not 0 <= validate_number("validation_split", validation_split) < 1:
        raise create_argument_error("validation_split", "in [0, 1)", validation_split)
    should_split = validation_split > 0 and validation_data is None
    if isinstance(x, tf.data.Dataset):
        if y is not None or sample_weight is not None or should_split:
            raise ValueError(
                "Expected no `y`, `sample_weight` or `validation_split` with a dataset"
            )
        data = x
    elif should_split:
        data, validation_data = _split_rows(_convert_data(model, data, ""), validation_split)
    sources = [DataSource(model, data, batch_size, "", class_weight)]
    if validation_data is not None:
        validation_x, validation_y, _ = unpack_x_y_sample_weight(validation_data)
        _validate_column_order("x", x, validation_x)
        _validate_column_order("y", y, validation_y)
        sources.append(DataSource(model, validation_data, batch_size, "validation "))
    return sources


def _convert_data(model: keras.Model, data: Any, prefix: str, class_weight: Any = None) -> Any:
    """Return `data` as validated arrays, with `class_weight` converted to sample weights."""
    x, y, sample_weight = unpack_x_y_sample_weight(data)
    x, y = convert_examples(model, x, y, prefix)
    if y is None:
        steps = type(model).train_step, type(model).compute_loss
        needs_y = model.loss and steps == (keras.Model.train_step, keras.Model.compute_loss)
        if needs_y or sample_weight is not None or class_weight is not None:
            reason = "the model has a compiled `loss`" if needs_y else "the examples are weighted"
            raise ValueError(f"Expected `{prefix}y`, because {reason}. Received: None")
    if class_weight is not None:
        if sample_weight is not None:
            raise ValueError("Expected `sample_weight` or `class_weight`. Received: both")
        sample_weight = _compute_sample_weight(y, class_weight)
    if sample_weight is not None:
        name = f"{prefix}sample_weight"
        sample_weight = cast_to_floatx(convert_arrays(sample_weight, name))
        for array in keras.tree.flatten(sample_weight):
            validate_same_length(**{f"{prefix}x": keras.tree.flatten(x)[0], name: array})
        if not keras.tree.is_nested(sample_weight):  # one array applies to every output
            sample_weight = keras.tree.map_structure(lambda _: sample_weight, y)
    return pack_x_y_sample_weight(x, y, sample_weight)


def _compute_sample_weight(y: Any, class_weight: Any) -> Array:
    """Return the weight of each label or one-hot row in `y`. Unlisted classes have weight 1."""
    if keras.tree.is_nested(y):
        raise ValueError(
            "Expected a model with one output for `class_weight`. Use `sample_weight`."
        )
    try:
        weights = {int(label): float(weight) for label, weight in class_weight.items()}
    except AttributeError, TypeError, ValueError:
        rule = "to map class indices to weights"
        raise create_argument_error("class_weight", rule, class_weight) from None
    if y.ndim > 1:
        y = y[..., 0] if y.shape[-1] == 1 else y.argmax(axis=-1)
    labels, indices = np.unique(np.rint(y.astype(float)), return_inverse=True)
    return np.array([weights.get(label, 1.0) for label in labels])[indices]


def _split_rows(data: Any, fraction: float) -> tuple[Any, Any]:
    """Return `data` without its last `fraction` of rows, and those rows."""
    row_count = count_rows(data)
    index = math.floor(row_count * (1 - fraction))
    if not 0 < index < row_count:
        rule = f"to split {row_count} rows into two non-empty parts"
        raise create_argument_error("validation_split", rule, fraction)
    return select_rows(data, slice(index)), select_rows(data, slice(index, None))


def _read_dataset(dataset: tf.data.Dataset, name: str) -> tuple[Any, int]:
    """Return one epoch of `dataset` as concatenated arrays, and its batch size."""
    specs = tf.nest.flatten(dataset.element_spec)
    if not all(isinstance(spec, tf.TensorSpec) and spec.shape.rank != 0 for spec in specs):
        raise ValueError(f"Expected {name} to yield batches of dense tensors. Received: {specs}")
    cardinality = int(dataset.cardinality())
    if cardinality == tf.data.INFINITE_CARDINALITY:
        raise ValueError(f"Expected {name} to be finite. Remove its `repeat()`.")
    description = f"the number of batches in {name}"
    validate_size(description, cardinality, MAX_DATASET_BATCHES, tf.data.UNKNOWN_CARDINALITY)
    batches, byte_count = [], 0
    for batch in dataset.as_numpy_iterator():
        batches.append(tf.nest.flatten(batch))
        byte_count += sum(array.nbytes for array in batches[-1])
        validate_size(description, len(batches), MAX_DATASET_BATCHES)
        validate_size(f"the number of bytes in {name}", byte_count, MAX_DATASET_BYTES, 0)
    validate_size(description, len(batches), MAX_DATASET_BATCHES)
    columns = list(zip(*batches))
    for first, *others in columns:
        for index, array in enumerate(others, 1):
            is_partial = index == len(others) and len(array) < len(first)
            if array.shape != ((len(array), *first.shape[1:]) if is_partial else first.shape):
                raise ValueError(
                    f"Expected batches of one shape in {name}, of which the last may have fewer "
                    f"rows. Received: {first.shape} and {array.shape}. Use `model.fit`."
                )
    arrays = list(map(np.concatenate, columns))
    return tf.nest.pack_sequence_as(dataset.element_spec, arrays), len(batches[0][0])


def _validate_column_order(name: str, training: Any, validation: Any) -> None:
    """Raise if two DataFrames order the same columns differently, as a model reads by position."""
    expected, received = (list(getattr(table, "columns", ())) for table in (training, validation))
    if expected != received and set(expected) == set(received):
        raise ValueError(
            f"Expected `validation {name}` to have the column order of `{name}`, {expected}. "
            f"Received: {received}"
        )
