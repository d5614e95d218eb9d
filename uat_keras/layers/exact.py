"""A model that computes in float64 on every backend, and does not round its data."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from ..arrays import Array
from ..validation import validate_real_array
from .base import Tensor, register_serializable

JAX_X64_FLAG = "jax_explicit_x64_dtypes"


class _ExplicitX64Mode:
    """Keeps Keras's process-wide `x64_mode` at "explicit_x64" while any thread is in the block."""

    def __init__(self) -> None:
        self.lock, self.depth = threading.Lock(), 0
        self.cleanup = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if keras.config.x64_mode() == "off":
                self.cleanup.enter_context(_set_explicit_x64_mode())
            self.depth += 1

    def __exit__(self, *exception: Any) -> None:
        with self.lock:
            self.depth -= 1
            if not self.depth:
                self.cleanup.close()


@contextlib.contextmanager
def _set_explicit_x64_mode() -> Iterator[None]:
    """Change Keras's `x64_mode` from "off" in this block, with the JAX flag that it depends on."""
    with contextlib.ExitStack() as stack:
        is_jax = keras.backend.backend() == "jax"
        if is_jax:
            import jax

            stack.callback(jax.config.update, JAX_X64_FLAG, getattr(jax.config, JAX_X64_FLAG))

        def set_mode(mode: str, jax_flag: str) -> None:
            if is_jax:
                jax.config.update(JAX_X64_FLAG, jax_flag)
            # Keras warns unless JAX's flags match the mode.
            with jax.enable_x64(False) if is_jax else contextlib.nullcontext():
                keras.config.set_x64_mode(mode)

        stack.callback(set_mode, "off", "warn")
        set_mode("explicit_x64", "allow")
        yield


_explicit_x64_mode = _ExplicitX64Mode()


@contextlib.contextmanager
def float64_allowed() -> Iterator[None]:
    """Return a context manager, or decorator, in which every backend keeps float64 tensors.

    By default Keras rounds the result of every operation to float32 on JAX and torch. The previous
    settings are restored on exit.

    Example:
        >>> with float64_allowed():
        ...     x = keras.Input((1,), dtype="float64")
        ...     model = Float64Model(x, keras.layers.Dense(1, dtype="float64")(x))
    """
    with _explicit_x64_mode, contextlib.ExitStack() as stack:
        if keras.backend.backend() == "jax":
            import jax

            stack.enter_context(jax.enable_x64(True))  # keeps Python scalars in float64 too
        yield


@register_serializable
class Float64Model(keras.Model):
    """A Functional model that keeps x, y, its weights and its arithmetic in float64.

    Keras rounds float64 arrays to float32 on their way into `predict`, `fit` and `evaluate`, which
    resolves Unix timestamps to 128 seconds. It passes integers unchanged, so this model passes the
    data as int64 bit patterns. Losses and metrics are compiled in float64.

    Args:
        inputs: float64 `keras.Input`s.
        outputs: Tensors from float64 layers and `keras.ops`. On JAX and torch, create them inside
            `float64_allowed()`.

    Raises:
        ValueError: If data passed to the model is not real numbers.

    Example:
        >>> with float64_allowed():
        ...     x = keras.Input((1,), dtype="float64")
        ...     model = Float64Model(x, x - 1.7e9)
        >>> model.predict(np.array([1.7e9 + 1]), verbose=0).item()
        1.0
    """

    set_weights = float64_allowed()(keras.Model.set_weights)
    load_weights = float64_allowed()(keras.Model.load_weights)

    @classmethod
    @float64_allowed()
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Float64Model:
        model = super().from_config(config, custom_objects)
        for layer in model._flatten_layers():  # Keras loads the weights after this method returns
            _allow_float64_on_load(layer)
        return model

    @float64_allowed()
    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return super().__call__(self._decode_inputs(inputs), *args, **kwargs)

    @float64_allowed()
    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        return super().call(self._decode_inputs(inputs), training=training, mask=mask)

    @float64_allowed()
    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        return super().predict(_to_bits(x), *args, **kwargs)

    @float64_allowed()
    def evaluate(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(_to_bits(x), _to_bits(y), *args, **kwargs)

    @float64_allowed()
    def fit(
        self, x: Any = None, y: Any = None, *args: Any, validation_data: Any = None, **kwargs: Any
    ) -> Any:
        if isinstance(validation_data, tuple | list):
            validation_data = *map(_to_bits, validation_data[:2]), *validation_data[2:]
        x, y = _to_bits(x), _to_bits(y)
        return super().fit(x, y, *args, validation_data=validation_data, **kwargs)

    predict_on_batch = float64_allowed()(keras.Model.predict_on_batch)
    test_on_batch = float64_allowed()(keras.Model.test_on_batch)
    train_on_batch = float64_allowed()(keras.Model.train_on_batch)

    @float64_allowed()
    def compile(
        self, optimizer: Any = "rmsprop", loss: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        for name in kwargs.keys() & {"metrics", "weighted_metrics"}:
            kwargs[name] = keras.tree.map_structure(_to_float64_metric, kwargs[name])
        loss = keras.tree.map_structure(_to_float64_loss, loss)
        super().compile(optimizer, loss, *args, **kwargs)

    def get_compile_config(self) -> dict[str, Any]:
        # Keras restores a custom `compile` only if this and the next method are both overridden.
        return super().get_compile_config()

    @float64_allowed()
    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if (optimizer := self.optimizer) is not None:
            optimizer.build(self.trainable_variables)
            _allow_float64_on_load(optimizer)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        return super().compute_loss(x, _from_bits(y), y_pred, sample_weight, training)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        return super().compute_metrics(x, _from_bits(y), y_pred, sample_weight)

    def _decode_inputs(self, inputs: Any) -> Any:
        """Return the inputs as floats, with a single input unwrapped from any list or dict."""
        inputs = _from_bits(inputs)
        leaves = keras.tree.flatten(inputs)
        if len(leaves) == 1 and not keras.tree.is_nested(self.input):
            inputs = leaves[0]
        return keras.tree.map_structure(lambda x: _to_columns(x) if _is_array(x) else x, inputs)


@register_serializable
class Float64Loss(keras.losses.Loss):
    """Computes any loss in float64, and casts the result to floatx, in which Keras sums losses."""

    def __init__(self, loss: Any) -> None:
        self.loss = loss = keras.losses.get(loss)
        is_object = isinstance(loss, keras.Loss)
        self.compute_per_example = loss.call if is_object else loss
        reduction = loss.reduction if is_object else "sum_over_batch_size"
        super().__init__(loss.name if is_object else loss.__name__, reduction, "float64")

    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        return ops.cast(super().__call__(y_true, y_pred, sample_weight), keras.config.floatx())

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        is_flat = len(y_true.shape) < len(y_pred.shape) and y_pred.shape[-1] == 1
        return self.compute_per_example(y_true[..., None] if is_flat else y_true, y_pred)

    def get_config(self) -> dict[str, Any]:
        return {"loss": keras.losses.serialize(self.loss)}


def _allow_float64_on_load(owner: Any) -> None:
    """Make a layer or an optimizer load its variables inside `float64_allowed`."""
    vars(owner)["load_own_variables"] = float64_allowed()(owner.load_own_variables)


def _to_float64_loss(loss: Any) -> Any:
    return loss if loss is None or isinstance(loss, Float64Loss) else Float64Loss(loss)


def _to_float64_metric(identifier: Any) -> Any:
    if identifier is None or identifier in ("accuracy", "acc"):
        return identifier
    metric = keras.metrics.get(identifier)
    is_name = isinstance(identifier, str)
    name = identifier if is_name else getattr(metric, "name", None) or metric.__name__
    if not isinstance(metric, keras.Metric):
        return keras.metrics.MeanMetricWrapper(metric, name=name, dtype="float64")
    return type(metric).from_config(metric.get_config() | {"name": name, "dtype": "float64"})


def _is_array(x: Any) -> bool:
    return hasattr(x, "__array__") and not isinstance(x, keras.KerasTensor) and not ops.is_tensor(x)


def _is_bits(data: Any) -> bool:
    return isinstance(data, dict) and "bits" in data


def _to_columns(values: Any) -> Array:
    values = ops.convert_to_numpy(values) if ops.is_tensor(values) else values
    array = validate_real_array("data", values)
    return array[:, None] if array.ndim == 1 else array


def _to_bits(data: Any) -> Any:
    """Return arrays, alone or nested, as int64 bit patterns. Other data is returned unchanged."""
    has_only_arrays = all(_is_array(x) or ops.is_tensor(x) for x in keras.tree.flatten(data))
    if _is_bits(data) or not has_only_arrays:
        return data

    def to_int64(values: Any) -> Array:
        return np.ascontiguousarray(_to_columns(values)).view(np.int64)

    return {"bits": keras.tree.map_structure(to_int64, data)}


def _from_bits(data: Any) -> Any:
    if not _is_bits(data):
        return data
    return keras.tree.map_structure(lambda bits: ops.view(bits, "float64"), data["bits"])
