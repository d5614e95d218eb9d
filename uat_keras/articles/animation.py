"""Adam's two animations: the same neuron, trained at different learning rates."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ..arrays import Array
from ..drawing.landscape import LandscapePanel
from ..drawing.layout import Layout
from ..drawing.learning import MAX_FRAMES
from ..drawing.losses import compute_loss_limits
from ..drawing.run import Run
from ..drawing.views.base import Dataset
from ..files import PathLike, create_directory, write_atomically
from ..training.history import PredictionHistory
from ..validation import validate_integer, validate_number, validate_positive
from . import adam

MAX_EPOCHS = 1_000_000
# The frequency axis ends at max(FREQUENCY_MARGIN * |b|, MIN_FREQUENCY_LIMIT), for the target's b.
FREQUENCY_MARGIN, MIN_FREQUENCY_LIMIT = 1.5, 5.0
TRAINING_FRACTION = 0.4  # of the progress bar; rendering takes the rest
# A sinusoid is bounded, so a run can diverge without overflowing. It counts as diverged when its
# MSE exceeds this multiple of 1 + the MSE of predicting zero.
DIVERGED_MSE_RATIO = 100
ProgressCallback = Callable[[str, float], None]


@dataclass(frozen=True)
class RunResult:
    """The final state of one training run, and the path of its GIF."""

    learning_rate: float
    formula: str
    test_mse: float
    has_diverged: bool
    path: Path


def write_animations(
    output_directory: PathLike,
    learning_rates: Sequence[float] = (5.0, 0.75),
    *,
    target: Sequence[float] = adam.TARGET,
    noise: float = 0.0,
    epochs: int = adam.EPOCHS,
    seed: int = 6,
    progress: ProgressCallback = lambda task, fraction: None,
) -> list[RunResult]:
    """Train the article's neuron at each learning rate, and write `lr_<rate>.gif` for each.

    All runs have the same initial weights, data and batches. `progress` is called with the
    current task and the completed fraction of the work.
    """
    rates = list(dict.fromkeys(validate_positive("learning_rate", rate) for rate in learning_rates))
    epochs = validate_integer("epochs", epochs, maximum=MAX_EPOCHS)
    target = [validate_number(f"target[{i}]", value) for i, value in enumerate(target)]
    data = adam.create_dataset(target, noise, seed)
    x, y, _, y_test = data
    grid = np.linspace(*adam.TEST_RANGE, 1401)
    target_curve = grid, adam.sin_function(target, grid)
    directory = create_directory(output_directory)
    paths = [directory / f"lr_{rate:.15g}.gif" for rate in rates]
    model = adam.create_neuron(1.0, seed)
    model.optimizer.build(model.trainable_weights)
    initial_state = [(v, v.numpy()) for v in (*model.weights, *model.optimizer.variables)]

    def report_training(i: int, epoch: int) -> None:
        fraction = TRAINING_FRACTION * (i + epoch / epochs) / len(rates)
        progress(f"Training at lr={rates[i]:g}", fraction)

    with ExitStack() as stack:
        temporary_paths = [stack.enter_context(write_atomically(path)) for path in paths]
        histories, results = [], []
        for i, (rate, path) in enumerate(zip(rates, paths)):
            for variable, value in initial_state:  # reusing the model avoids recompiling
                variable.assign(value)
            model.optimizer.learning_rate = rate
            history = _NeuronHistory(grid, epochs, functools.partial(report_training, i))
            logs = adam.train_model(model, data, epochs, [history], seed).history
            mse = logs["val_mean_squared_error"][-1]
            has_diverged = not mse < DIVERGED_MSE_RATIO * (1 + np.mean(y_test**2))  # true for NaN
            histories.append(history)
            results.append(RunResult(rate, format_formula(model), mse, has_diverged, path))

        runs = [Run.from_history(history) for history in histories]
        dataset = Dataset.from_arrays(x, y, target_curve)
        stable_runs = [run for run, result in zip(runs, results) if not result.has_diverged]
        limits = compute_loss_limits(stable_runs or runs)
        max_frequency = max(FREQUENCY_MARGIN * abs(target[1]), MIN_FREQUENCY_LIMIT)
        profile = _compute_loss_profile(x, y, max_frequency)
        for i, (history, run, result) in enumerate(zip(histories, runs, results)):
            fraction = TRAINING_FRACTION + (1 - TRAINING_FRACTION) * i / len(rates)
            progress(f"Drawing {result.path.name}", fraction)
            trajectory = history.compute_trajectory(x, y)
            panel = functools.partial(LandscapePanel, profile=profile, trajectory=trajectory)
            layout = Layout(dataset, f"Learning rate {result.learning_rate:g}", None, limits, panel)
            layout.create_animation([run], fps=20, max_frames=MAX_FRAMES).save(temporary_paths[i])
    return results


def _compute_loss_profile(x: Array, y: Array, max_frequency: float) -> tuple[Array, Array]:
    """Return frequencies, and at each the MSE minimized over a, c and d by linear least squares."""
    frequencies = np.linspace(0, max_frequency, 601)
    angles = frequencies[:, None] * x
    design = np.stack([np.sin(angles), np.cos(angles), np.ones(angles.shape)], axis=-1)
    fitted = design @ (np.linalg.pinv(design) @ y[:, None])
    return frequencies, np.mean((fitted[..., 0] - y) ** 2, axis=1)


def _get_parameters(model: keras.Model) -> list[float]:
    """Return the neuron's weights a, b, c and d."""
    return [weight.item() for weight in model.get_weights()]


def format_formula(model: keras.Model) -> str:
    """Return the neuron's formula in canonical form: a ≥ 0, b ≥ 0 and c in [−π, π)."""
    a, b, c, d = _get_parameters(model)
    if b < 0:
        a, b, c = -a, -b, -c
    c = (c + math.pi * (a < 0) + math.pi) % math.tau - math.pi
    magnitudes = (format(value, ".2f" if value < 1e4 else ".1e") for value in np.abs([a, b, c, d]))
    amplitude, frequency, phase, offset = magnitudes
    return f"{amplitude} sin({frequency} x {'-+'[c < 0]} {phase}) {'+-'[d <= -0.005]} {offset}"


class _NeuronHistory(PredictionHistory):
    """A history of at most `MAX_FRAMES` records, which also stores the neuron's four weights.

    The last epoch is always recorded. `report` is called with the epoch of each record.
    """

    def __init__(self, grid: Array, epochs: int, report: Callable[[int], None]) -> None:
        every = math.ceil(epochs / MAX_FRAMES)
        super().__init__(grid, every, caption=lambda model: f"y = {format_formula(model)}")
        self.weights: list[list[float]] = []
        self.last_epoch, self.report = epochs, report

    def compute_trajectory(self, x: Array, y: Array) -> Array:
        """Return three rows: the epoch, frequency and MSE initially and at each record."""
        with np.errstate(all="ignore"):
            errors = [np.mean((adam.sin_function(weights, x) - y) ** 2) for weights in self.weights]
        return np.array([[0, *self.epochs], np.abs(self.weights)[:, 1], errors])

    def epochs_until_due(self) -> int:
        return min(super().epochs_until_due(), self.last_epoch - self.completed)

    def on_train_begin(self, logs: Any = None) -> None:
        super().on_train_begin(logs)
        self.weights.append(_get_parameters(self.model))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        super().on_epoch_end(epoch, logs)
        if self.epochs[-1:] == [self.completed]:
            self.weights.append(_get_parameters(self.model))
            self.report(self.completed)
