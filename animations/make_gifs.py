"""Regenerate the README's images: `python animations/make_gifs.py`."""

from pathlib import Path

import keras
import numpy as np

import uat_keras as uat
from uat_keras.articles.animation import write_animations
from uat_keras.drawing.laws import create_law_figure
from uat_keras.drawing.style import create_figure

OUTPUT_DIRECTORY = Path(__file__).parent


def animate_approximation():
    """Return the least-squares ReLU networks for an increasing number of neurons."""

    def evaluate_target(x):
        return np.sin(7 * x) * np.exp(-x) + x**2

    counts = *range(3, 15), 16, 18, 20, 23, 27, 32, 38, 45, 54, 64
    return uat.animate_networks(
        uat.approximate(evaluate_target, (-1, 1.5), neurons) for neurons in counts
    )


def animate_training():
    """Return the README's training example, with the weighted neurons."""
    keras.utils.set_random_seed(0)
    x = np.linspace(-1, 1, 200)
    y = np.sin(5 * x) + x**2
    model = keras.Sequential([uat.ReLULayer(neurons=12, frozen=["knot"])])
    model.compile(keras.optimizers.Adam(0.02), "mse")
    history = uat.PredictionHistory(uat.grid(x), every=4, neurons=True)
    uat.train(model, x, y, epochs=500, batch_size=50, callbacks=[history])
    return uat.animate(history, x, y, title="12 ReLU neurons")


def plot_fit():
    """Return the figure of the README's `fit` example."""
    x = np.linspace(0, 20, 300)
    y = 3 * np.exp(-x / 8) * np.sin(4 * x) + np.random.default_rng(0).normal(0, 0.1, 300)
    y[100] = 4
    figure = create_figure(8, 4, layout="constrained")
    uat.fit(x, y).plot(figure.add_subplot())
    return figure


def plot_law():
    """Return the figure of the README's `discover` example."""
    X = np.random.default_rng(0).uniform(1, 5, (300, 4))
    y = X[:, 0] * np.exp(-X[:, 1] / X[:, 2])
    figure = create_law_figure()
    uat.discover(X, y, names=["q", "t", "tau", "unused"]).plot(figure.add_subplot())
    return figure


plot_fit().savefig(OUTPUT_DIRECTORY / "fit.png")
plot_law().savefig(OUTPUT_DIRECTORY / "law.png", dpi=80)
for result in write_animations(OUTPUT_DIRECTORY):
    print(f"{result.path.name}: y = {result.formula}, test MSE {result.test_mse:.3g}")
animate_approximation().save(OUTPUT_DIRECTORY / "relu.gif")
animate_training().save(OUTPUT_DIRECTORY / "neurons.gif")
