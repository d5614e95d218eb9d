"""Keras callbacks in a loop that returns to Python only between epochs."""

from collections.abc import Sequence
from typing import Any

from keras import callbacks
from keras.callbacks import Callback

from .internals import is_profiling

BATCH_HOOKS = [f"on_{mode}batch_{event}" for mode in ("", "train_") for event in ("begin", "end")]
TEST_HOOKS = [f"on_test_{unit}{event}" for unit in ("", "batch_") for event in ("begin", "end")]
# The built-in callbacks whose batch and test hooks can be deferred to the end of the epoch, each
# with the condition under which they can.
DEFERRABLE_CALLBACKS: dict[type, Any] = {
    callbacks.TerminateOnNaN: lambda callback: True,
    callbacks.ProgbarLogger: lambda callback: True,
    callbacks.ModelCheckpoint: lambda callback: callback.save_freq == "epoch",
    callbacks.BackupAndRestore: lambda callback: callback.save_freq == "epoch",
    callbacks.TensorBoard: lambda board: board.update_freq == "epoch" and not is_profiling(board),
}


def select_epoch_callbacks(candidates: Sequence[Callback], has_validation: bool) -> list[Callback]:
    """Return the callbacks that act in each epoch. Raise for one that cannot be deferred."""
    inner_hooks = BATCH_HOOKS + TEST_HOOKS * has_validation
    for callback in candidates:
        if not isinstance(callback, Callback):
            raise TypeError(f"Expected `callbacks` to be Keras callbacks. Received: {callback!r}")
        base_class = _find_deferrable_base(callback)
        for hook in inner_hooks:
            if _is_overridden(callback, hook, base_class):
                raise ValueError(
                    f"`train` does not support {type(callback).__name__}, whose `{hook}` runs "
                    "within an epoch. Use `model.fit`."
                )
    hooks = [*inner_hooks, "on_epoch_begin", "on_epoch_end"]
    return [c for c in candidates if any(_is_overridden(c, hook, Callback) for hook in hooks)]


def run_epoch_end_hooks(
    epoch_callbacks: Sequence[Callback], epoch: int, step_count: int, logs: dict[str, Any]
) -> None:
    """Call the deferred hooks for the last batch and the validation, and then `on_epoch_end`."""
    for callback in epoch_callbacks:
        if issubclass(type(callback), tuple(DEFERRABLE_CALLBACKS)):
            train_logs = {k: v for k, v in logs.items() if not k.startswith("val_")}
            test_logs = {k.removeprefix("val_"): v for k, v in logs.items() if k not in train_logs}
            callback.on_train_batch_end(step_count - 1, train_logs)
            if test_logs:
                callback.on_test_begin()
                callback.on_test_end(test_logs)
    for callback in epoch_callbacks:
        callback.on_epoch_end(epoch, logs)


def _find_deferrable_base(callback: Callback) -> type:
    """Return the class whose batch and test hooks `callback` is allowed to inherit."""
    for base_class, is_deferrable in DEFERRABLE_CALLBACKS.items():
        if isinstance(callback, base_class) and is_deferrable(callback):
            return base_class
    return Callback


def _is_overridden(callback: Callback, hook: str, base_class: type) -> bool:
    return getattr(getattr(callback, hook), "__func__", None) is not getattr(base_class, hook)
