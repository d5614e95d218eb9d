"""A training run as arrays, from a `PredictionHistory` or from a sequence of predictions."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..validation import validate_integer, validate_same_length
from . import style
from .grid import to_matrix

MAX_LOSS_POINTS = 1000


class Record(NamedTuple):
    """A model's state at one epoch. `prediction` has one row per row of the run's `x`."""

    prediction: Array
    neurons: Array | None = None
    caption: str | None = None


@dataclass(frozen=True)
class Run:
    """The records of one training run, in chronological order.

    Attributes:
        epochs: The position of each record on the time axis, in units of `time_unit`.
        losses: A mapping from "training" and "validation" to a pair (epochs, values).
        from_logits: Whether the predictions are logits.
        time_unit: "epoch", or "snapshot" if the epochs are unknown and the records are numbered.
        loss_name: The quantity in `losses`.
    """

    label: str
    x: Array
    epochs: list[int]
    records: list[Record]
    losses: dict[str, tuple[Array, Array]]
    from_logits: bool = False
    time_unit: str = "epoch"
    loss_name: str = "loss"

    @classmethod
    def from_history(cls, history: Any, label: str = "") -> Run:
        """Return the run in a `PredictionHistory`, from the untrained model to the trained one."""
        start, end = history.start, getattr(history, "end", None)
        epochs = list(history.epochs)
        recorded = zip_longest(history.predictions, history.neurons, history.captions)
        records = [Record(start.prediction, start.neurons, start.caption)]
        records += map(Record._make, recorded)
        training, validation = list(history.losses), list(history.val_losses)
        if end is not None and end.epoch:  # the final state replaces a record of the same epoch
            if end.epoch not in epochs[-1:]:
                if validation or not np.isnan(end.val_loss):
                    validation += [np.nan] * (len(epochs) - len(validation)) + [end.val_loss]
                training.append(end.loss)
                epochs.append(end.epoch)
            records[len(epochs) :] = [Record(end.prediction, end.neurons, end.caption)]
        indices = style.select_evenly(len(epochs), MAX_LOSS_POINTS)
        losses = {
            name: (np.array(epochs)[indices], np.array(values)[indices])
            for name, values in (("validation", validation), ("training", training))
            if values
        }
        return cls(label, to_matrix("x", history.x), [0, *epochs], records, losses, start.logits)

    @classmethod
    def from_predictions(
        cls, predictions: list[Any], x: Array, y: Array | None, epochs: Any, label: str = ""
    ) -> Run:
        """Return a run of `predictions` at `x`, with their error against `y` unless it is None."""
        matrices = _validate_predictions(predictions, len(x))
        time_unit = "snapshot" if epochs is None else "epoch"
        epochs = _validate_epochs(range(1, len(matrices) + 1) if epochs is None else epochs)
        validate_same_length(history=matrices, epochs=epochs)
        losses, loss_name = {}, "MSE"
        if y is not None:
            indices = style.select_evenly(len(epochs), MAX_LOSS_POINTS)
            if y.shape == matrices[0].shape:
                with np.errstate(over="ignore"):
                    errors = [np.mean((matrices[i] - y) ** 2) for i in indices]
            else:  # class labels, and one output per class
                errors = [np.mean(matrices[i].argmax(axis=1) != y[:, 0]) for i in indices]
                loss_name = "error rate"
            losses["training"] = np.array(epochs)[indices], np.array(errors)
        records = list(map(Record, matrices))
        return cls(label, x, epochs, records, losses, time_unit=time_unit, loss_name=loss_name)

    @property
    def output_count(self) -> int:
        return self.get_record(np.inf).prediction.shape[1]

    @property
    def has_neurons(self) -> bool:
        return self.records[0].neurons is not None

    def get_record(self, epoch: float) -> Record:
        """Return the last record at or before `epoch`, with its prediction as a matrix."""
        record = self.records[bisect_right(self.epochs, epoch) - 1]
        prediction = to_matrix("history", record.prediction).reshape(len(self.x), -1)
        return record._replace(prediction=prediction)


def _validate_predictions(predictions: list[Any], row_count: int) -> list[Array]:
    """Return `predictions` as matrices of one shape, with `row_count` rows."""
    matrices: list[Array] = []
    for i, prediction in enumerate(predictions):
        matrix = to_matrix(f"history[{i}]", prediction)
        matrices.append(matrix.reshape(-1, 1) if matrix.size == row_count else matrix)
        if matrices[i].shape != (row_count, matrices[0].shape[1]):
            raise ValueError(
                f"Expected `history` to be a sequence of predictions of one shape, each with "
                f"{row_count} rows like the inputs. Received: shape {matrix.shape} at index {i}. "
                "If the model predicted at other inputs than `x`, pass those as `prediction_x`."
            )
    return matrices


def _validate_epochs(epochs: Any) -> list[int]:
    """Return `epochs` as a strictly increasing list of non-negative integers."""
    if not np.iterable(epochs):
        raise ValueError(
            "Expected `epochs` to list the epoch of each prediction, such as range(10, 2501, 10). "
            f"Received: epochs={epochs!r}"
        )
    values: list[int] = []
    for i, epoch in enumerate(epochs):
        values.append(validate_integer(f"epochs[{i}]", epoch, values[-1] + 1 if values else 0))
    return values
