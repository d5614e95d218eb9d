"""The experiment of George (Alex) Adam's "Universal Approximation Theorem - Part 3" (2018)."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
import numpy as np

from .. import formulas
from ..arrays import Array
from ..layers import SinusoidalLayer
from ..training.history import PredictionHistory
from ..training.loop import train
from ..validation import (
    create_argument_error,
    create_generator,
    validate_integer,
    validate_number,
    validate_positive,
)

# The article's hyperparameters. The target is the (a, b, c, d) of a·sin(b·x − c) + d.
TARGET = (4.0, 20.0, 0.5, 0.0)
NOISE = 0.25
LEARNING_RATE = 5.0
WEIGHT_DECAY = 5e-5
EPOCHS = 2500
TRAINING_RANGE, TEST_RANGE = (-5, 5), (-7, 7)
BATCH_SIZE = 250
EPOCHS_PER_ROUND = 10


def sin_function(args: Sequence[float], x: Any) -> Array:
    """Evaluate a·sin(b·x − c) + d.

    Args:
        args: The parameters (a, b, c, d).
        x: A number or an array.

    Returns:
        The values at `x`.

    Raises:
        ValueError: If `args` does not have four elements.

    Example:
        >>> uat.sin_function([4, 20, 0, 1], [0])
        array([1.])
    """
    if len(args) != 4:
        raise create_argument_error("args", "to be the four numbers (a, b, c, d)", args)
    a, b, c, d = args
    return formulas.compute_sinusoid(np.sin, b * np.asarray(x), a, c, d)


def create_data(
    train_start: float,
    train_end: float,
    test_start: float,
    test_end: float,
    n: int,
    f: Callable[[Any, Array], Array],
    args: Any,
    add_noise: bool = True,
    *,
    noise: float = NOISE,
    seed: int | None = None,
) -> tuple[Array, Array, Array, Array]:
    """Sample a function at evenly spaced points of a training range and a test range.

    Args:
        train_start, train_end, test_start, test_end: The bounds of the two ranges.
        n: The number of points in each range.
        f, args: The function, which is called as `f(args, x)`.
        add_noise: Whether to add Gaussian noise to both targets.
        noise: The standard deviation of that noise.
        seed: The seed of that noise.

    Returns:
        The tuple `(x_train, y_train, x_test, y_test)`.

    Raises:
        ValueError: If `n` is not a positive integer, or `noise` is negative.

    Example:
        >>> data = uat.create_data(-5, 5, -7, 7, 1000, uat.sin_function, [4, 20, 0.5, 0], seed=0)
    """
    n, rng = validate_integer("n", n), create_generator(seed)
    if validate_number("noise", noise) < 0:
        raise create_argument_error("noise", "to be non-negative", noise)

    def sample_range(start: float, end: float) -> tuple[Array, Array]:
        x = np.linspace(start, end, n)
        y = f(args, x)
        return x, y + rng.normal(0, noise, np.shape(y)) if add_noise else y

    return *sample_range(train_start, train_end), *sample_range(test_start, test_end)


def create_periodic_model(
    stddev: float = 0.01, reg: float = 0.0001, *, seed: int | None = None
) -> keras.Model:
    """Create the model a·sin(b·x − c) + d.

    Args:
        stddev: The standard deviation of the four weights' normal initializer.
        reg: The factor of the L2 penalty on all four weights.
        seed: The initializer's seed.

    Returns:
        An uncompiled model with one input, whose layer is named "sinusoidal".

    Raises:
        ValueError: If `seed` is not None or a non-negative integer.

    Example:
        >>> uat.create_periodic_model(0.5, 5e-5, seed=0).count_params()
        4
    """
    seed = None if seed is None else validate_integer("seed", seed, minimum=0)
    layer = SinusoidalLayer(
        1,
        kernel_initializer=keras.initializers.RandomNormal(stddev=stddev, seed=seed),
        kernel_regularizer=keras.regularizers.L2(reg),
        name="sinusoidal",
    )
    x = keras.Input((1,))
    return keras.Model(x, layer(x))


class PredictionList(list[Array]):
    """The predictions of a `PredictionHistory`, through which `animate` finds epochs and losses."""

    def __init__(self, history: PredictionHistory) -> None:
        super().__init__(history.predictions)
        self._history = history

    @property
    def prediction_history(self) -> PredictionHistory | None:
        """The history, or None if the list was modified and its epochs no longer apply."""
        is_unmodified = list(map(id, self)) == list(map(id, self._history.predictions))
        return self._history if is_unmodified else None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a plain list, which loads without Keras or this package."""
        return list, (list(self),)


def train_basic(
    model: keras.Model,
    epochs: int,
    x_train: Any,
    y_train: Any,
    x_test: Any,
    y_test: Any,
    *,
    learning_rate: float = LEARNING_RATE,
    seed: int | None = None,
) -> tuple[keras.Model, list[Array]]:
    """Compile and train `model` as the article does: Adamax, MSE and batches of 250.

    Args:
        model: The model, which is trained in place.
        epochs: The number of rounds of ten epochs, as in the article.
        x_train, y_train: The training data.
        x_test, y_test: The validation data.
        learning_rate: The learning rate of Adamax.
        seed: The seed of the shuffling.

    Returns:
        `model`, and a list of its predictions at `x_train` after each round, which `animate`
        accepts. The losses are in `model.history`.

    Raises:
        ValueError: If `epochs` or `learning_rate` is not positive, or the data does not match.

    Example:
        >>> model, predictions = uat.train_basic(uat.create_periodic_model(0.5), 250, *data)
        >>> uat.animate(predictions, data[0], data[1]).save("training.gif")
    """
    history = PredictionHistory(x_train, every=EPOCHS_PER_ROUND)
    epochs = validate_integer("epochs", epochs) * EPOCHS_PER_ROUND
    data = x_train, y_train, x_test, y_test
    train_model(compile_model(model, learning_rate), data, epochs, [history], seed)
    return model, PredictionList(history)


def compile_model(model: keras.Model, learning_rate: float) -> keras.Model:
    """Compile `model` with the article's optimizer, loss and metric, and return it."""
    optimizer = keras.optimizers.Adamax(validate_positive("learning_rate", learning_rate))
    model.compile(optimizer, "mean_squared_error", metrics=["mean_squared_error"])
    return model


def create_neuron(learning_rate: float, seed: int | None) -> keras.Model:
    """Return the compiled model of the article's experiment."""
    return compile_model(create_periodic_model(0.5, WEIGHT_DECAY, seed=seed), learning_rate)


def create_dataset(
    target: Sequence[float] = TARGET, noise: float = 0.0, seed: int | None = None
) -> tuple[Array, Array, Array, Array]:
    """Return the article's data: 1,000 points on [-5, 5] and 1,000 on [-7, 7]."""
    ranges = *TRAINING_RANGE, *TEST_RANGE
    return create_data(*ranges, 1000, sin_function, target, noise=noise, seed=seed)


def train_model(
    model: keras.Model, data: Sequence[Any], epochs: int, callbacks: Iterable[Any], seed: int | None
) -> keras.callbacks.History:
    """Train `model` with the article's batch size on `data`, as `create_data` returns it."""
    x_train, y_train, x_test, y_test = data
    return train(
        model,
        x_train,
        y_train,
        epochs=epochs,
        batch_size=BATCH_SIZE,
        validation_data=(x_test, y_test),
        callbacks=callbacks,
        seed=seed,
    )
