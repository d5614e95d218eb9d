"""Validation of in-memory arrays, and their conversion to a Keras model's dtypes and shapes."""

from typing import Any

import keras
import numpy as np

from ..arrays import Array
from ..layers import Float64Model
from ..layers.base import reject_dates_and_text
from ..validation import validate_finite, validate_real_array, validate_same_length


def convert_arrays(values: Any, name: str) -> Any:
    """Return `values`, one array or a list or dict of arrays, as finite NumPy arrays."""
    if isinstance(values, dict):
        return {key: convert_arrays(value, f"{name}[{key!r}]") for key, value in values.items()}
    if isinstance(values, list | tuple) and values and getattr(values[0], "shape", ()):
        return type(values)(convert_arrays(value, f"{name}[{i}]") for i, value in enumerate(values))
    if not (hasattr(values, "__array__") or isinstance(values, list | tuple | range)):
        raise TypeError(
            f"Expected `{name}` to be an in-memory array. Received: {type(values).__name__}"
        )
    if np.ma.is_masked(values):
        raise ValueError(f"Expected `{name}` to have no masked values. Remove the masked rows.")
    array = np.asarray(values)
    reject_dates_and_text(name, array)
    if array.dtype == object and hasattr(values, "isna"):  # nullable or mixed pandas dtypes
        array = validate_real_array(name, values)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or not len(array):
        raise ValueError(
            f"Expected `{name}` to have at least one row of numbers. "
            f"Received: dtype {array.dtype} and shape {array.shape}"
        )
    return validate_finite(name, array)


def convert_inputs(model: keras.Model, x: Any, name: str = "x") -> Any:
    """Return `x` as arrays in the dtypes of the model's inputs. Shape (n,) becomes (n, 1)."""
    arrays = convert_arrays(x, name)
    specs = getattr(model, "inputs", None) or []
    if isinstance(arrays, dict):
        specs_by_name = {spec.name: spec for spec in specs}
        return {key: _cast_input(array, specs_by_name.get(key)) for key, array in arrays.items()}
    leaves = keras.tree.flatten(arrays)
    specs = specs if len(specs) == len(leaves) else [None] * len(leaves)
    return keras.tree.pack_sequence_as(arrays, list(map(_cast_input, leaves, specs, strict=True)))


def convert_examples(model: keras.Model, x: Any, y: Any, prefix: str = "") -> tuple[Any, Any]:
    """Return `x` and `y` as arrays with equal row counts, and build `model` if it is unbuilt.

    `y` may be None. `prefix` precedes the argument names in error messages.
    """
    x = convert_inputs(model, x, f"{prefix}x")
    if y is not None:
        y = convert_arrays(y, f"{prefix}y")
        y = y if isinstance(model, Float64Model) else cast_to_floatx(y)
    validate_row_counts(x, () if y is None else y, prefix)
    # A model with a custom `train_step`, such as an autoencoder or a GAN, may have no `call`.
    if not model.built and type(model).call is not keras.Model.call:
        model(get_first_row(x))
    return x, y


def validate_row_counts(x: Any, y: Any = (), prefix: str = "") -> None:
    """Raise unless all the arrays in `x` and `y` have the same number of rows."""
    first_input, *other_inputs = keras.tree.flatten(x)
    for name, arrays in (("x (another input)", other_inputs), ("y", keras.tree.flatten(y))):
        for array in arrays:
            validate_same_length(**{f"{prefix}x": first_input, prefix + name: array})


def get_first_row(data: Any) -> Any:
    """Return a batch with the first row of each array in `data`."""
    return select_rows(data, slice(1))


def select_rows(data: Any, rows: Any) -> Any:
    """Return `array[rows]` for each array in `data`, in the same structure."""
    return keras.tree.map_structure(lambda array: array[rows], data)


def cast_to_floatx(data: Any) -> Any:
    """Return `data` with its floating-point arrays in Keras's default dtype."""
    if keras.tree.is_nested(data):
        return keras.tree.map_structure(cast_to_floatx, data)
    return data.astype(keras.config.floatx(), copy=False) if data.dtype.kind == "f" else data


def _cast_input(array: Array, spec: keras.KerasTensor | None) -> Array:
    if array.ndim == 1 and (spec is None or len(spec.shape) == 2):
        array = array[:, None]
    return cast_to_floatx(array) if spec is None else array.astype(spec.dtype, copy=False)
