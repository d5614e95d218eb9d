"""Cloning a compiled model, and sampling new initial weights for it."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras.initializers import Constant, Ones, RandomNormal, RandomUniform, TruncatedNormal, Zeros

from ..arrays import Array
from ..layers.base import sample_initializer
from ..layers.constraints import LayerConstraint
from .internals import get_compile_arguments, get_initializer, list_layers


def clone_compiled_model(model: keras.Model, x: Any) -> tuple[keras.Model, list[Any]]:
    """Return a compiled clone for inputs like `x`, and each trainable variable's initializer."""
    symbolic_x = tf.nest.map_structure(
        lambda t: keras.KerasTensor((None, *t.shape[1:]), t.dtype.name), x
    )

    def clone_layer(layer: keras.Layer) -> keras.Layer:
        # A stateless layer is shared, because a `Lambda` cannot be rebuilt from its config.
        is_shared = not isinstance(layer, keras.Layer) or (layer.built and not layer.variables)
        return layer if is_shared else type(layer).from_config(layer.get_config())

    attributes = [value for layer in list_layers(model) for value in vars(layer).values()]
    option_types = keras.Initializer | keras.Regularizer | keras.constraints.Constraint
    custom_objects = {type(v).__name__: type(v) for v in attributes if isinstance(v, option_types)}
    has_graph = isinstance(model, keras.Sequential | keras.Function)
    options = {"clone_function": clone_layer, "recursive": True} if has_graph else {}
    model.compiled = False  # Keras would compile the clone, which fails in a `StatelessScope`
    try:
        # The `StatelessScope` defers initialization, so the variables keep their initializers.
        with keras.saving.custom_object_scope(custom_objects), keras.StatelessScope():
            clone = keras.models.clone_model(model, **options)
            if not clone.built:
                clone(symbolic_x)
            initializers = list(map(get_initializer, clone.variables))
    except (NotImplementedError, TypeError) as error:
        raise ValueError(
            f"Expected {type(model).__name__} and its layers to be clonable, with a `get_config` "
            "that returns the constructor's arguments"
        ) from error
    finally:
        model.compiled = True
    _copy_variables(model, clone)
    clone.compile(**get_compile_arguments(model) | {"optimizer": clone_optimizer(model)})
    return clone, [i for i, variable in zip(initializers, clone.variables) if variable.trainable]


def _copy_variables(model: keras.Model, clone: keras.Model) -> None:
    for variable, original in zip(clone.variables, model.variables, strict=True):
        # These may have been assigned after construction, so the layer's config omits them.
        variable.trainable, variable.regularizer = original.trainable, original.regularizer
        if not isinstance(original.constraint, LayerConstraint):  # it is bound to its layer's state
            variable.constraint = original.constraint
        variable.assign(original)
    for layer in list_layers(clone):
        if hasattr(layer, "finalize_state"):  # `Normalization` caches its weights
            layer.finalize_state()


def clone_optimizer(model: keras.Model, **changes: Any) -> keras.Optimizer:
    """Return an unbuilt optimizer with the config of the model's, updated with `changes`."""
    return type(model.optimizer).from_config(model.optimizer.get_config() | changes)


def sample_initial_weights(
    variables: Sequence[Any], initializers: Sequence[Any], runs: int, rng: np.random.Generator
) -> list[Array]:
    """Return, for each variable, a stack of `runs` independent samples of its initializer."""
    stacks = []
    for variable, initializer in zip(variables, initializers):
        seeds, shape = rng.integers(2**31, size=runs).tolist(), tuple(variable.shape)
        inner = getattr(initializer, "initializer", initializer)
        if isinstance(inner, RandomNormal | RandomUniform | TruncatedNormal):  # elementwise
            stack = sample_initializer(inner, (runs, *shape), variable.dtype, seeds[0])
        elif isinstance(inner, Constant | Ones | Zeros):
            stack = [np.asarray(sample_initializer(inner, shape, variable.dtype))] * runs
        else:
            stack = [sample_initializer(inner, shape, variable.dtype, seed) for seed in seeds]
        stacks.append(np.array(stack))
    if runs > 1 and all((stack == stack[0]).all() for stack in stacks):
        raise ValueError("Expected a random initializer. Received: the same weights for every run")
    return stacks
