"""Base classes of the layers: per-weight options, full-precision arithmetic and shapes."""

import copy
import datetime
import difflib
import inspect
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import keras
import numpy as np
from keras import ops

from ..arrays import Array
from ..validation import create_argument_error, validate_integer

Tensor = Any
Shape = tuple[Any, ...]
type Initializer = str | float | Sequence[Any] | Array | Callable[..., Any] | None
type Regularizer = str | Callable[[Tensor], Tensor] | None
type Constraint = str | Callable[[Tensor], Tensor] | None
type WeightOptions = Mapping[str, tuple[Initializer, Regularizer, Constraint]]

register_serializable = keras.saving.register_keras_serializable(package="uat_keras")
OPTION_MODULES = {
    "initializer": keras.initializers,
    "regularizer": keras.regularizers,
    "constraint": keras.constraints,
}
MIN_TYPO_SIMILARITY = 0.8  # difflib's ratio: about one wrong letter in five


class PreciseLayer(keras.layers.Layer):
    """A layer that computes in the dtype of its weights, under mixed precision too.

    Args:
        weight_options: For each weight's name, its initializer, regularizer and constraint. They
            become the attributes `<name>_initializer`, `<name>_regularizer`, `<name>_constraint`.
        frozen: The names of the weights that do not train.
        **kwargs: The arguments of `keras.Layer`.
    """

    def __init__(self, weight_options: WeightOptions, frozen: Sequence[str], **kwargs: Any) -> None:
        _reject_misspelled_arguments(type(self), kwargs)
        super().__init__(**kwargs | {"autocast": False})
        self.supports_masking = True
        self._weight_names = names = tuple(weight_options)
        for name, options in weight_options.items():
            for option_type, value in zip(OPTION_MODULES, options):
                setattr(self, f"{name}_{option_type}", _resolve_option(option_type, value))
        self._frozen_names = (frozen,) if isinstance(frozen, str) else tuple(frozen)
        if not set(self._frozen_names) <= set(names):
            raise create_argument_error("frozen", f"to name weights among {names}", frozen)

    def _get_option(self, name: str, option_type: str) -> Any:
        """Return the user's initializer, regularizer or constraint for a weight, or None."""
        return getattr(self, f"{name}_{option_type}")

    def _bind_channels(self, input_shape: Shape) -> Shape:
        """Require this last axis of all later inputs, and return a per-channel weight's shape."""
        if len(input_shape) < 2:
            return ()
        if input_shape[-1] is None:
            raise create_argument_error("input_shape", "to have a known last axis", input_shape)
        self.input_spec = keras.InputSpec(min_ndim=2, axes={-1: input_shape[-1]})
        return (input_shape[-1],)

    def _create_weight(
        self, name: str, shape: Shape, default_initializer: Any, trainable: bool = True
    ) -> Any:
        """Add and return the weight `name`, with the user's options."""
        initializer = self._get_option(name, "initializer") or default_initializer
        regularizer = self._get_option(name, "regularizer")
        weight = self.add_weight(
            name=name,
            shape=shape,
            initializer=_ReseededInitializer(
                _resolve_option("initializer", initializer), self._weight_names.index(name)
            ),
            regularizer=None if regularizer is None else _FloatxRegularizer(regularizer),
            constraint=self._get_option(name, "constraint"),
            autocast=False,
            trainable=trainable,
        )
        # Frozen afterwards: a weight added as non-trainable has another index in a saved file.
        if name in self._frozen_names:
            weight.trainable = False
        return weight

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = ops.cast(inputs, self.variable_dtype)
        is_training = training and self.trainable
        y = self._compute_training_outputs(x) if is_training else self._compute_outputs(x)
        return ops.cast(y, self.compute_dtype)

    def _compute_outputs(self, x: Tensor) -> Tensor:
        """Return the layer's formula at `x`."""
        raise NotImplementedError

    def _compute_training_outputs(self, x: Tensor) -> Tensor:
        """Return the outputs of a training step, in which a layer may track its input range."""
        return self._compute_outputs(x)

    def _adapt_weights(self, rows: Array) -> None:
        """Initialize the weights from inputs of shape `(rows, features)`. `adapt` calls this."""

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        for name in self._weight_names:
            for option_type, module in OPTION_MODULES.items():
                value = getattr(self, key := f"{name}_{option_type}")
                config[key] = None if value is None else module.serialize(value)
        frozen = list(self._frozen_names)
        if self.built and self.trainable:
            frozen = [w.name for w in self.non_trainable_weights if w.name in self._weight_names]
        return {**config, "frozen": frozen}


class NeuronLayer(PreciseLayer):
    """A layer that maps `(..., features)` to `(..., output_dim)`, as `Dense` does."""

    def __init__(
        self, output_dim: int, weight_options: WeightOptions, frozen: Sequence[str], **kwargs: Any
    ) -> None:
        super().__init__(weight_options, frozen, **kwargs)
        self.output_dim = validate_integer("output_dim", output_dim)

    def _bind_features(self, input_shape: Shape) -> int:
        """Require this feature count of all later inputs, and return it."""
        if len(input_shape) < 2:
            raise ValueError(
                f"Expected inputs of shape (batch, ..., features) for {type(self).__name__}. "
                f"Received: input_shape={input_shape}. For one variable, pass x[:, None]."
            )
        return self._bind_channels(input_shape)[0]

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.output_dim)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "output_dim": self.output_dim}


class _ReseededInitializer(keras.initializers.Initializer):
    """An initializer with a separate seed for each weight that shares it.

    A Keras initializer returns the same values on every call, with or without a seed.
    """

    def __init__(self, initializer: Any, stream: int) -> None:
        self.initializer = initializer
        self.seed = seed = getattr(initializer, "seed", None)
        if isinstance(seed, int):
            self.seed = int(np.random.SeedSequence([abs(seed), stream]).generate_state(1)[0] >> 1)

    def __call__(self, shape: Shape, dtype: str) -> Tensor:
        return sample_initializer(self.initializer, shape, dtype, self.seed)


class _FloatxRegularizer(keras.regularizers.Regularizer):
    """A regularizer that computes in floatx, in which Keras sums losses, for any weight dtype."""

    def __init__(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def __call__(self, value: Tensor) -> Tensor:
        return self.regularizer(ops.cast(value, keras.config.floatx()))


def sample_initializer(
    initializer: Any, shape: Shape, dtype: str, seed: int | None = None
) -> Tensor:
    """Return values from `initializer`. `seed` replaces the seed of a random initializer."""
    if isinstance(initializer, keras.initializers.Constant):  # its own call rounds to float32
        return np.full(shape, initializer.value, dtype)
    if seed is not None and hasattr(initializer, "seed"):
        initializer = copy.copy(initializer)
        initializer.seed = seed
    return initializer(shape, dtype=dtype)


def assign_unless_frozen(weight: Any, values: Any) -> None:
    """Assign `values` to `weight` and apply its constraint, if the weight is trainable."""
    if weight.trainable:
        weight.assign(np.broadcast_to(values, weight.shape))
        if weight.constraint is not None:
            weight.assign(weight.constraint(weight))


def compute_batch_range(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Return the minimum and maximum of `x` over `axes` and all replicas, without gradients."""
    x = ops.stop_gradient(x)
    low, high = ops.min(x, axis=tuple(axes)), ops.max(x, axis=tuple(axes))
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        context = tf.distribute.get_replica_context()
        if context is not None and context.num_replicas_in_sync > 1:
            lows, highs = context.all_gather([low[None], high[None]], axis=0)
            return ops.min(lows, axis=0), ops.max(highs, axis=0)
    return low, high


def reject_dates_and_text(name: str, array: Array) -> None:
    """Raise a `ValueError` that gives the conversion to numbers, if `array` has dates or text."""
    if array.dtype.kind not in "mMOSU":
        return
    time_types = datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64
    for value in array.flat:
        if isinstance(value, time_types):
            raise ValueError(
                f"Expected `{name}` to contain numbers. Received: dates or times. Convert them "
                'with (dates - dates.min()) / np.timedelta64(1, "D"). uat.fit accepts dates.'
            )
        if isinstance(value, str | bytes):
            raise ValueError(
                f"Expected `{name}` to contain numbers. Received: text, such as "
                f"{str(value)!r:.40}; convert numerals with astype(float), dates to days from the "
                "first, and labels to integers from 0"
            )


def _resolve_option(option_type: str, value: Any) -> Any:
    """Return the Keras object for an option, given as a name, an object or initial values."""
    if option_type == "initializer" and isinstance(value, Real | list | tuple | np.ndarray):
        return keras.initializers.Constant(np.asarray(value, dtype=float).tolist())
    return OPTION_MODULES[option_type].get(value)


def _reject_misspelled_arguments(layer_class: type[PreciseLayer], kwargs: dict[str, Any]) -> None:
    """Raise if an unknown keyword resembles one of the constructor's, and suggest that one."""
    for name in kwargs.keys() - inspect.signature(keras.Layer.__init__).parameters.keys():
        known = inspect.signature(layer_class.__init__).parameters
        for match in difflib.get_close_matches(name, known, n=1, cutoff=MIN_TYPO_SIMILARITY):
            if match != name:
                raise ValueError(
                    f"{layer_class.__name__} has no argument `{name}`; did you mean {match}?"
                )
