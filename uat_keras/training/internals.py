"""Every use of Keras's private attributes. `tests/training/test_internals.py` tests each one."""

from collections.abc import Callable
from typing import Any

import keras
from keras.src.trainers.trainer import model_supports_jit


def list_layers(model: keras.Layer) -> list[keras.Layer]:
    """Return `model` and all its layers, recursively."""
    return model._flatten_layers()


def run_graph(model: keras.Model, inputs: list[Any], call: Callable[..., Any]) -> Any:
    """Return a functional model's outputs, calling `call(operation, ...)` for each operation."""
    return model._run_through_graph(inputs, operation_fn=lambda op: op, call_fn=call)


def get_initializer(variable: keras.Variable) -> Any:
    """Return the initializer of a variable that is not initialized yet."""
    return variable._initializer


def get_compile_arguments(model: keras.Model) -> dict[str, Any]:
    """Return the arguments of the last `model.compile`."""
    return model._compile_config.config


def supports_xla(model: keras.Model) -> bool:
    """Return whether `compile(jit_compile=True)` would enable XLA."""
    return model_supports_jit(model)


def is_xla_default(model: keras.Model) -> bool:
    """Return whether `compile(jit_compile="auto")` would enable XLA."""
    return model._resolve_auto_jit_compile()


def build_compiled_state(model: keras.Model, batch: Any) -> None:
    """Create the variables of the model's losses and metrics, for data shaped like `batch`."""
    model._symbolic_build(data_batch=batch)


def get_initial_epoch(model: keras.Model) -> int:
    """Return the number of completed epochs that `BackupAndRestore` restored, or 0."""
    return model._initial_epoch or 0


def is_profiling(board: keras.callbacks.TensorBoard) -> bool:
    """Return whether `board` was given a `profile_batch`."""
    return board._should_trace


def has_decay_exclusions(optimizer: keras.Optimizer) -> bool:
    """Return whether `exclude_from_weight_decay` was called."""
    return any(v for name, v in vars(optimizer).items() if "_exclude_from_weight_decay" in name)
