"""`animate`: a model's predictions and losses during training."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..files import PathLike
from ..validation import create_argument_error, validate_finite, validate_integer, validate_size
from .animation import Animation
from .grid import to_matrix
from .layout import Layout
from .run import Run
from .views.base import Dataset

MAX_FRAMES = 250
MAX_RUNS = 6  # further panels are too narrow to read
SIZE_RANGE = 240, 4096  # pixels per side


def animate(
    history: Any,
    x: Any,
    y: Any,
    *,
    epochs: Any = None,
    prediction_x: Any = None,
    target: tuple[Any, Any] | None = None,
    title: str = "",
    xlabel: str | None = None,
    ylabel: str | None = None,
    size: tuple[int, int] | None = None,
    fps: float = 20,
    max_frames: int = MAX_FRAMES,
) -> Animation:
    """Animate a model's predictions over its training data, with the loss.

    One input gives a curve. Two inputs, predicted on `grid(x)`, give images or decision regions.
    Otherwise the predictions must be at `x`, and are plotted against the true values.

    Args:
        history: A `PredictionHistory`, the list that `train_basic` returns, any list or array of
            successive predictions, or a dict `{label: history}` of up to six of these.
        x: The training inputs.
        y: The training targets or class labels.
        epochs: For a list of predictions, the epoch of each. Without it they are numbered as
            snapshots, except that `train_basic`'s list carries its epochs.
        prediction_x: For a list of predictions, the inputs at which they were made, if not `x`.
        target: For one input, the true curve as a pair `(x, y)`.
        title: The title of the figure.
        xlabel, ylabel: The axis labels. The defaults are the names of pandas columns.
        size: The width and height in pixels.
        fps: Frames per second, in [0.1, 50]. A GIF uses the nearest of 100/2, 100/3, ...
        max_frames: A longer history is subsampled evenly to this many frames.

    Returns:
        An `Animation`, which renders when it is saved or displayed.

    Raises:
        TypeError: If `history` is none of the types above.
        ValueError: If `history` is empty or does not match `x` and `y`, or an option is invalid.

    Example:
        >>> model, predictions = uat.train_basic(model, 250, x, y, x_test, y_test)
        >>> uat.animate(predictions, x, y).save("training.gif")
    """
    dataset = Dataset.from_arrays(x, y, target, xlabel, ylabel)
    histories = history if isinstance(history, Mapping) else {"": history}
    validate_size("the number of histories", len(histories), MAX_RUNS)
    is_recorded = all(hasattr(source, "predictions") for source in histories.values())
    if is_recorded and (epochs is not None or prediction_x is not None):
        raise ValueError(
            "Expected `epochs` and `prediction_x` only with a list of predictions. "
            "Received: a PredictionHistory, which records both"
        )
    runs = [
        _create_run(source, str(label), dataset, epochs, prediction_x)
        for label, source in histories.items()
    ]
    if len({run.time_unit for run in runs}) > 1:
        raise create_argument_error("epochs", "to align a plain list with a history", epochs)
    layout = Layout(dataset, title, _validate_frame_size(size))
    return layout.create_animation(runs, fps, validate_integer("max_frames", max_frames))


def save_gif(history: Any, x: Any, y: Any, path: PathLike, **options: Any) -> None:
    """Write `animate(history, x, y, **options)` to `path`.

    Args:
        history, x, y, **options: As for `animate`.
        path: The output file. It is replaced only if rendering succeeds.

    Raises:
        TypeError, ValueError: As for `animate`.
        OSError: If `path` is not writable.

    Example:
        >>> uat.save_gif(predictions, x, y, "training.gif", fps=10)
    """
    animate(history, x, y, **options).save(path)


def _create_run(history: Any, label: str, dataset: Dataset, epochs: Any, prediction_x: Any) -> Run:
    """Return the run for any of the types that `animate` accepts as one history."""
    if not hasattr(history, "predictions"):
        predictions = _list_predictions(history)
        if prediction_x is not None:
            x = validate_finite("prediction_x", to_matrix("prediction_x", prediction_x))
            return Run.from_predictions(predictions, x, None, epochs, label)
        history = getattr(history, "prediction_history", None)  # see `train_basic`
        if epochs is not None or history is None:
            return Run.from_predictions(predictions, dataset.x, dataset.y, epochs, label)
    if history.start is None or not (run := Run.from_history(history, label)).epochs[-1]:
        raise ValueError(
            "Expected `history` to cover at least one epoch. Received: an empty history. "
            "Pass it in `callbacks=[...]` and train first."
        )
    return run


def _list_predictions(history: Any) -> list[Any]:
    """Return the elements of a list, an iterator, or an array along its first axis."""
    if isinstance(history, str | bytes) or not np.iterable(history):
        raise TypeError(
            "Expected `history` to be a PredictionHistory or a sequence of predictions. "
            f"Received: {type(history).__name__}"
        )
    predictions = list(np.asarray(history) if hasattr(history, "__array__") else history)
    if not predictions:
        raise create_argument_error("history", "to contain a prediction", predictions)
    if hasattr(predictions[0], "predictions") or hasattr(predictions[0], "prediction_history"):
        raise TypeError("Expected several histories as a dict {label: history}. Received: a list")
    if hasattr(predictions[0], "predict"):
        raise TypeError(
            "Expected `history` to contain predictions. Received: a model at index 0. "
            "Unpack the result of `train_basic` as `model, predictions`."
        )
    return predictions


def _validate_frame_size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    if np.shape(size) != (2,):
        raise create_argument_error("size", "to be (width, height) in pixels", size)
    width, height = (validate_integer("size", side, *SIZE_RANGE) for side in size)
    return width, height
