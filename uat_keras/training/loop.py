"""`train`: the updates of `model.fit`, without a return to Python after each batch."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import keras
from keras.callbacks import Callback

from ..validation import validate_choice, validate_integer
from .epochs import Logs, count_rows, create_seeded_generator, to_tensors, validate_model
from .graphs import JitCompile, choose_xla_policy, get_epoch_loop
from .history import PredictionHistory
from .hooks import run_epoch_end_hooks, select_epoch_callbacks
from .internals import get_initial_epoch
from .sources import create_sources


def train(
    model: keras.Model,
    x: Any,
    y: Any = None,
    *,
    epochs: int,
    batch_size: int = 32,
    sample_weight: Any = None,
    class_weight: Mapping[int, float] | None = None,
    validation_data: Any = None,
    validation_split: float = 0.0,
    callbacks: Iterable[Callback] = (),
    verbose: int | Literal["auto"] = 0,
    shuffle: bool = True,
    seed: int | None = None,
    jit_compile: JitCompile = "auto",
) -> keras.callbacks.History:
    """Train a model as `model.fit` would, with its own `train_step` in a compiled loop.

    Args:
        model: A compiled model, on the TensorFlow backend.
        x: An array, a list or dict of arrays, or a finite `tf.data.Dataset` of batches `x`,
            `(x, y)` or `(x, y, sample_weight)`. A dataset is read into memory in every epoch,
            and determines its own batch size and order.
        y: The targets. None for a dataset, or for a model that computes its own loss.
        epochs: The number of passes over the data.
        batch_size: The number of rows in a batch of arrays.
        sample_weight: Each row's weight in the loss, as one array or one for each output.
        class_weight: A mapping from class index to weight in the training loss; 1 if unlisted.
        validation_data: `(x, y)`, `(x, y, sample_weight)`, `(x,)` or a dataset, evaluated after
            every epoch.
        validation_split: The fraction of rows, from the end and before shuffling, to validate on
            if there is no `validation_data`.
        callbacks: Keras callbacks without batch or test hooks. The loop returns to Python after
            every epoch for one, or as often as its `epochs_until_due()` method requests.
        verbose: 0 is silent, 1 or "auto" shows one progress bar over all epochs, and 2 prints the
            lines of `model.fit` for each epoch.
        shuffle: Whether to permute the rows of arrays in each epoch.
        seed: The permutations are the successive results of
            `numpy.random.default_rng(seed).permutation`. None follows
            `keras.utils.set_random_seed`.
        jit_compile: True and False act as in `model.compile`. "auto" follows the model's setting,
            except that on a CPU a long job uses XLA if that changes nothing but rounding.

    Returns:
        A `keras.callbacks.History`, which is also `model.history`.

    Raises:
        ValueError: If an argument is invalid, or the model or a callback is unsupported.
        TypeError: If the data is of another type, or an option is one that only `model.fit` has.

    Example:
        >>> model.compile("adam", "mse")
        >>> history = train(model, x, y, epochs=500, validation_split=0.2)
        >>> len(history.history["val_loss"])
        500
    """
    epochs = validate_integer("epochs", epochs)
    batch_size = validate_integer("batch_size", batch_size)
    verbose = 1 if validate_choice("verbose", verbose, (0, 1, 2, "auto")) == "auto" else verbose
    rng = create_seeded_generator(seed)
    validate_model(model)
    callbacks = [callbacks] if isinstance(callbacks, Callback) else list(callbacks or ())
    if verbose == 2 and not any(isinstance(c, keras.callbacks.ProgbarLogger) for c in callbacks):
        callbacks.append(keras.callbacks.ProgbarLogger())
    has_validation = validation_data is not None or bool(validation_split)
    epoch_callbacks, recorders = select_epoch_callbacks(callbacks, has_validation), []
    # Predictions are recorded inside the loop, unless a callback needs Python between epochs.
    if all(isinstance(c, PredictionHistory) and not c._needs_python for c in epoch_callbacks):
        epoch_callbacks, recorders = [], epoch_callbacks

    data = x, y, sample_weight
    with model.distribute_strategy.scope():
        sources = create_sources(
            model, data, batch_size, class_weight, validation_data, validation_split
        )
        row_count = count_rows(sources[0].tensors)
        step_count = math.ceil(row_count / sources[0].batch_size)
        policy = choose_xla_policy(model, jit_compile, epochs * step_count, epochs * row_count)
        views = [recorder._get_view(model) for recorder in recorders]
        probes = to_tensors([view.inputs for view in views])
        loop = get_epoch_loop(model, sources, policy, tuple(v.observer for v in views), probes)

    history = keras.callbacks.History()
    callback_list = keras.callbacks.CallbackList(
        [*callbacks, history], model=model, verbose=verbose, epochs=epochs, steps=step_count
    )
    model.history, model.stop_training = history, False
    callback_list.on_train_begin()
    initial_epoch = get_initial_epoch(model)

    def prepare_call(index: int) -> tuple[int, Any]:
        """Begin epoch `index`. Return the number of epochs until Python is needed, and the data."""
        limits = [1 if any(source.is_dataset for source in sources) else epochs]
        for callback in epoch_callbacks:
            callback.on_epoch_begin(initial_epoch + index, {})
            limits.append(getattr(callback, "epochs_until_due", lambda: 1)())
        for source in sources if index else ():
            source.load_next_epoch()
        return min(limits), [[source.tensors for source in sources], probes]

    observed_epochs = [range(c.epochs_until_due() - 1, epochs, c.every) for c in recorders]
    shuffle_rng = rng if shuffle and not sources[0].is_dataset else None
    progress_bar = keras.utils.Progbar(epochs, stateless_metrics=(), unit_name="epoch")
    logs: Logs = {}
    results = loop.iter_results(prepare_call, epochs - initial_epoch, shuffle_rng, observed_epochs)
    for epoch, (logs, observation) in enumerate(results, initial_epoch):
        for index, recorder in enumerate(recorders):
            recorder._record_epoch(logs, observation and observation[index])
        run_epoch_end_hooks(epoch_callbacks, epoch, step_count, logs)
        history.on_epoch_end(epoch, logs)
        if verbose == 1:
            is_last = model.stop_training or epoch + 1 == epochs
            progress_bar.update(epoch + 1, logs.items(), finalize=is_last)
        if model.stop_training:
            break
    model.optimizer.finalize_variable_values(model.trainable_weights)
    # A `PredictionHistory` ends last, to record the weights that `EarlyStopping` may restore.
    for callback in sorted(callback_list.callbacks, key=lambda c: isinstance(c, PredictionHistory)):
        callback.on_train_end(logs)
    return history
