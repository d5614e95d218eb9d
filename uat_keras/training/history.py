"""A callback that records a model's predictions during training."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np

from ..arrays import Array
from ..validation import validate_integer
from .arrays import convert_inputs
from .observer import Observer, create_neuron_observer
from .probe import get_logits_loss

MAX_RECORD_BYTES = 2**32  # for the records of one training call


class Start(NamedTuple):
    """The model before its first recorded epoch."""

    prediction: Any
    neurons: Array | None
    caption: str
    logits: bool  # whether the loss interprets the outputs as logits


class End(NamedTuple):
    """The model at the end of training, and the losses of its last epoch."""

    prediction: Any
    neurons: Array | None
    caption: str
    epoch: int
    loss: float
    val_loss: float


class PredictionHistory(keras.callbacks.Callback):
    """Records the model's predictions at `x`, and its losses, after every `every`-th epoch.

    It works in `model.fit` and in `train`. The epoch count continues across calls. A pickle of it
    contains the records, but not the model or the `caption` function.

    Args:
        x: The inputs to predict at, in one batch. `grid` creates suitable ones for an animation.
        every: The number of epochs between records.
        neurons: Whether to record the weighted neurons that the last layer sums too.
        caption: Called with the model at each record; an animation shows the text it returns.
        live: The training data `(x, y)`. A notebook then displays the frame of `animate` and
            updates it during training.

    Attributes:
        epochs: For each record, the number of completed epochs: `every`, `2 * every`, ...
        predictions: For each record, the model's output at `x`.
        losses, val_losses, neurons, captions: For each record. The last three stay empty without
            validation data, without `neurons` and without `caption`.
        start: The `prediction`, `neurons` and `caption` of the model before training.
        end: The same after training, with the `epoch`, `loss` and `val_loss`. In `model.fit`, list
            this callback after an `EarlyStopping` that restores the best weights.

    Raises:
        ValueError: If `every` or `live` is invalid. When training begins, if the records would
            exceed 4 GB, or if `neurons` is set and the model does not end in a weighted sum.

    Example:
        >>> x = np.linspace(-1, 1, 20)
        >>> model = keras.Sequential([keras.layers.Dense(1)])
        >>> model.compile("sgd", "mse")
        >>> history = PredictionHistory(x, every=2)
        >>> _ = model.fit(x, 2 * x, epochs=4, callbacks=[history], verbose=0)
        >>> history.epochs
        [2, 4]
    """

    def __init__(
        self,
        x: Any,
        every: int = 1,
        neurons: bool = False,
        *,
        caption: Callable[[keras.Model], str] | None = None,
        live: tuple[Any, Any] | None = None,
    ) -> None:
        super().__init__()
        if live is not None and not (isinstance(live, tuple | list) and len(live) == 2):
            raise ValueError(
                f"Expected `live` to be the training data, a pair (x, y). Received: {live=!r:.60}"
            )
        self.live = live
        self._display: Any = None
        self.x = x
        self.every = validate_integer("every", every)
        self.with_neurons, self.caption = neurons, caption
        self.start: Start | None = None
        self.end: End | None = None
        self.epochs: list[int] = []
        self.predictions: list[Array] = []
        self.neurons: list[Array] = []
        self.losses: list[float] = []
        self.val_losses: list[float] = []
        self.captions: list[str] = []
        self.completed = 0
        self._view: _ModelView | None = None

    def epochs_until_due(self) -> int:
        """Return how many epochs `train` may run before this callback needs the model."""
        return self.every - self.completed % self.every

    def on_train_begin(self, logs: Any = None) -> None:
        view = self._get_view(self.model)
        if self.start is None:
            initial = _to_numpy(view.observer(view.model, view.inputs))
            caption, has_logits = self._get_caption(), get_logits_loss(self.model) is not None
            self.start = Start(initial["prediction"], initial.get("neurons"), caption, has_logits)
        arrays = [array for array in keras.tree.flatten(self.start[:2]) if array is not None]
        epoch_count = (self.params or {}).get("epochs", 0)
        byte_count = sum(array.nbytes for array in arrays) * (epoch_count // self.every)
        if byte_count > MAX_RECORD_BYTES:
            raise ValueError(
                f"Expected the records to take at most {MAX_RECORD_BYTES / 1e9:.0f} GB. Received: "
                f"{byte_count / 1e9:,.0f} GB. An animation shows a few hundred records, so "
                "increase PredictionHistory's `every`, or pass fewer rows in `x`."
            )
        if self.live:
            from ..drawing.live import LiveDisplay

            self._display = LiveDisplay(self, *self.live, self.completed + epoch_count)

    def on_train_end(self, logs: Any = None) -> None:
        self.end = self._record_end(logs or {})
        if self._display:
            self._display.update(last=True)
        self._display = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        is_due = self.epochs_until_due() == 1
        observation = self._get_view(self.model).compute_observation() if is_due else None
        self._record_epoch(logs or {}, observation)

    def __getstate__(self) -> dict[str, Any]:
        excluded = dict.fromkeys(["_view", "_display", "caption"])
        return vars(self) | vars(keras.callbacks.Callback()) | excluded

    @property
    def _needs_python(self) -> bool:
        """Whether `train` must leave its compiled loop for each record."""
        return type(self) is not PredictionHistory or self.caption is not None

    def _get_caption(self) -> str:
        return self.caption(self.model) if self.caption else ""

    def _get_view(self, model: keras.Model) -> _ModelView:
        if self._view is None or self._view.model is not model or self._view.x is not self.x:
            self._view = _ModelView(model, self.x, self.with_neurons)
        return self._view

    def _record_end(self, logs: dict[str, Any]) -> End:
        observation = self._get_view(self.model).compute_observation()
        prediction, neurons = observation["prediction"], observation.get("neurons")
        is_captioned = self.captions and self._is_last_record(prediction)
        caption = self.captions[-1] if is_captioned else self._get_caption()
        loss, val_loss = (float(logs.get(name, np.nan)) for name in ("loss", "val_loss"))
        return End(prediction, neurons, caption, self.completed, loss, val_loss)

    def _is_last_record(self, prediction: Any) -> bool:
        """Return whether the last record is of the current epoch and equals `prediction`."""
        pairs = zip(keras.tree.flatten(prediction), keras.tree.flatten(self.predictions[-1]))
        is_equal = all(current.tobytes() == recorded.tobytes() for current, recorded in pairs)
        return is_equal and self.epochs[-1] == self.completed

    def _record_epoch(self, logs: dict[str, Any], observation: dict[str, Any] | None) -> None:
        """Count an epoch, and append `observation` and `logs` if a record is due."""
        is_due = self.epochs_until_due() == 1
        self.completed += 1
        self.end = None
        if not is_due or observation is None:
            return
        self.epochs.append(self.completed)
        self.predictions.append(observation["prediction"])
        self.losses.append(float(logs.get("loss", np.nan)))
        if "val_loss" in logs or self.val_losses:
            self.val_losses += [np.nan] * (len(self.epochs) - 1 - len(self.val_losses))
            self.val_losses.append(float(logs.get("val_loss", np.nan)))
        if self.with_neurons:
            self.neurons.append(observation["neurons"])
        if self.caption or self.captions:
            self.captions.append(self._get_caption())
        if self._display:
            self._display.update()


class _ModelView:
    """A model, the inputs to predict at, and their observer, which is traced once."""

    def __init__(self, model: keras.Model, x: Any, with_neurons: bool) -> None:
        self.model, self.x, self.inputs = model, x, convert_inputs(model, x)
        if not model.built:
            model(self.inputs)
        self.observer = create_neuron_observer(model, self.inputs) if with_neurons else Observer()

    def compute_observation(self) -> dict[str, Any]:
        return _to_numpy(self._function())

    @functools.cached_property
    def _function(self) -> Callable[[], Any]:
        def run_observer() -> Any:
            return self.observer(self.model, self.inputs)

        if keras.backend.backend() != "tensorflow" or self.model.run_eagerly:
            return run_observer
        import tensorflow as tf

        return tf.function(run_observer, autograph=False).get_concrete_function()


def _to_numpy(observation: dict[str, Any]) -> dict[str, Any]:
    return keras.tree.map_structure(keras.ops.convert_to_numpy, observation)
