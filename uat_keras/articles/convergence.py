"""Adam's claims about training: learning rate, batch size, extrapolation and polynomials."""

import functools
from typing import Any

import keras
import numpy as np
from scipy.stats import binomtest

from ..arrays import Array
from ..drawing import style
from ..fitting.fit import fit
from ..layers import PolynomialLayer, SinusoidalLayer
from ..training.loop import train
from ..training.restarts import Restarts, train_restarts
from . import adam
from .claims import CORRECTED, HOLDS, Claim, Section, create_panels, draw_comparison, evaluate_layer

RUN_COUNT = 128
STEP_COUNT = 10_000  # the article's: 2,500 epochs of four batches
MAX_MSE = 0.08  # 1% of the target's variance
FREQUENCY_TOLERANCE = 0.1  # the basin of the global minimum extends π/5 to each side


def _run_restarts(
    model: keras.Model, x: Array, y: Array, run_count: int, batch_size: int = adam.BATCH_SIZE
) -> Restarts:
    """Train copies of `model` for the article's number of steps."""
    epochs = STEP_COUNT * batch_size // len(x)
    return train_restarts(model, x, y, runs=run_count, epochs=epochs, batch_size=batch_size, seed=0)


@functools.cache
def _measure_runs(rate: float, batch_size: int, run_count: int = RUN_COUNT) -> tuple[Array, Array]:
    """Return, for each run of the article's experiment, whether it found b, and its MSE."""
    x, y = adam.create_dataset()[:2]
    runs = _run_restarts(adam.create_neuron(rate, seed=0), x, y, run_count, batch_size)
    weights = np.array([[w.item() for w in runs.weights(i)] for i in range(run_count)])
    mse = np.mean((adam.sin_function(list(weights.T), x[:, None]) - y[:, None]) ** 2, axis=0)
    return np.abs(np.abs(weights[:, 1]) - adam.TARGET[1]) < FREQUENCY_TOLERANCE, mse


def _compute_interval(successes: Array) -> tuple[float, float]:
    """Return the 95% Wilson score interval for the fraction of true values."""
    return binomtest(int(successes.sum()), len(successes)).proportion_ci(method="wilson")


def _format_fraction(successes: Array) -> str:
    return "{:.0%} ({:.0%} to {:.0%})".format(successes.mean(), *_compute_interval(successes))


def _plot_success_rates(
    ax: Any, values: tuple[float, ...], results: list[Any], xlabel: str
) -> None:
    series = {
        "found the frequency": ([found for found, _ in results], style.ERROR),
        f"ended with MSE < {MAX_MSE}": ([mse < MAX_MSE for _, mse in results], style.NETWORK),
    }
    for label, (successes, color) in series.items():
        percentages = 100 * np.array(list(map(np.mean, successes)))
        bounds = 100 * np.transpose(list(map(_compute_interval, successes)))
        error_bars = np.abs(bounds - percentages)
        ax.errorbar(values, percentages, error_bars, fmt="o-", color=color, capsize=3, label=label)
    ax.set(xscale="log", ylim=(-4, 104))
    ax.set_xticks(values, [f"{value:g}" for value in values])
    ax.minorticks_off()
    style.label_axes(ax, xlabel, "% of runs").legend(frameon=False)


def check_learning_rates() -> Section:
    rates = 0.75, 2.0, 3.5, 5.0, 10.0
    figure, (ax,) = create_panels(f"{RUN_COUNT} runs at each learning rate, with 95% intervals")
    results = [_measure_runs(rate, adam.BATCH_SIZE) for rate in rates]
    _plot_success_rates(ax, rates, results, "learning rate")
    found, mse = _measure_runs(5.0, adam.BATCH_SIZE)
    low_rate_found, low_rate_mse = _measure_runs(0.75, adam.BATCH_SIZE)
    is_accurate = mse < MAX_MSE
    claims = [
        Claim(
            "At lr=5 the neuron fits, though not always",
            "one run",
            f"{_format_fraction(found)} find the frequency; "
            f"{_format_fraction(is_accurate)} end with MSE < {MAX_MSE}",
            HOLDS,
            found.mean() > 0.85 and 0.55 < is_accurate.mean() < 1,
        ),
        Claim(
            "At lr=0.75 it does not",
            "one run",
            f"{low_rate_found.sum()} of {len(low_rate_found)} runs fit; "
            f"median MSE {np.median(low_rate_mse):.2f}",
            HOLDS,
            low_rate_found.mean() < 0.03,
        ),
    ]
    text = (
        "The start is near b = 0 and the answer is b = 20, with little slope between. Large steps "
        "wander there by chance; once there, they now and then throw the fit off for a moment."
    )
    return Section("The learning rate", text, figure, claims)


def check_batch_sizes() -> Section:
    sizes = 10, 50, 250, 1000
    title = f"{RUN_COUNT} runs of {STEP_COUNT:,} steps at lr=5 for each batch size"
    figure, (ax,) = create_panels(title)
    results = [_measure_runs(5.0, size) for size in sizes]
    _plot_success_rates(ax, sizes, results, "batch size")
    success_rates = [np.mean(mse < MAX_MSE) for _, mse in results]
    summary = ", ".join(f"{fraction:.0%} at {size}" for fraction, size in zip(success_rates, sizes))
    claim = Claim(
        "The batch has to be large",
        "250 of 1,000",
        f"MSE < {MAX_MSE} in {summary}",
        CORRECTED,
        success_rates[2] > max(success_rates[0], success_rates[3]) + 0.2,
    )
    text = "Small batches are too noisy to settle. The whole data set has no noise to wander with."
    return Section("The batch size", text, figure, [claim])


def check_extrapolation() -> Section:
    x, y, x_test, y_test = adam.create_dataset()
    neuron = adam.create_periodic_model(0.5, adam.WEIGHT_DECAY, seed=6)
    _, predictions = adam.train_basic(neuron, 250, x, y, x_test, y_test, seed=6)
    steps = int(neuron.optimizer.iterations)
    runs = _run_restarts(neuron, x, y, run_count=16)

    uniform, dense = keras.initializers.RandomUniform, keras.layers.Dense
    # Steep neurons across the range: with the default initializers it underfits the training data.
    slopes, offsets = uniform(18, 22, seed=0), uniform(-100, 100, seed=1)
    hidden = dense(600, "tanh", kernel_initializer=slopes, bias_initializer=offsets)
    mlp = keras.Sequential([keras.Input((1,)), hidden, dense(1, kernel_initializer="zeros")])
    mlp.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.03, 10_000)), "mse")
    train(mlp, x, y, epochs=1000, batch_size=100, seed=0)

    models = runs.best_model, mlp
    names = "One sinusoidal neuron, best of 16 runs", "An ordinary network of 600 tanh neurons"
    titles = [f"{name}: {model.count_params():,} weights" for name, model in zip(names, models)]
    figure, axes = create_panels(*titles, height=4.4, row_count=2)
    is_outside, errors = np.abs(x_test) > 5, []
    for ax, model in zip(axes, models):
        prediction = evaluate_layer(model, x_test)
        draw_comparison(ax, x_test, y_test, prediction)
        style.shade_extrapolation(ax, adam.TRAINING_RANGE, adam.TEST_RANGE)
        squares = (prediction - y_test) ** 2
        errors.append([squares[~is_outside].mean(), squares[is_outside].mean()])
    (_, neuron_outside), (mlp_inside, mlp_outside) = errors
    claims = [
        Claim(
            "The neuron generalises beyond its training range",
            "no figure",
            f"MSE {neuron_outside:.0e} for 5 < |x| < 7; "
            f"an MLP has {mlp_outside:.1f} there, and {mlp_inside:.1g} inside",
            HOLDS,
            neuron_outside < 1e-2 and mlp_outside > 4 > mlp_inside,
        ),
        Claim(
            "epochs=250",
            "250 epochs",
            f"{len(predictions)} rounds: {len(neuron.history.epoch):,} epochs, {steps:,} steps",
            CORRECTED,
            (len(predictions), steps) == (250, STEP_COUNT),
        ),
    ]
    text = "Both are trained on [−5, 5]. The shaded parts are extrapolation."
    return Section("Extrapolation", text, figure, claims)


def check_polynomial() -> Section:
    x, wave = adam.create_dataset()[:2]
    trend = 2 * x**3 - 10 * x**2
    inputs, initializer = keras.Input((1,)), keras.initializers.RandomNormal(stddev=0.5)
    neuron = SinusoidalLayer(kernel_initializer=initializer)
    cubic = PolynomialLayer(degree=3, interval=(-1, 1), kernel_initializer=initializer)
    model = adam.compile_model(keras.Model(inputs, neuron(inputs) + cubic(inputs)), 5.0)
    runs = _run_restarts(model, x, wave + trend, run_count=64)
    model.set_weights(runs.weights(np.argsort(runs.losses)[32]))
    result = fit(x, wave + trend)

    titles = "The data", "Gradient descent, the median run", "fit(x, y)"
    figure, axes = create_panels(*titles)
    style.label_axes(axes[0], "x").plot(x, wave + trend, color=style.DATA)
    is_central = np.abs(x) < 1
    for ax, sinusoid in zip(axes[1:], (evaluate_layer(neuron, x), result.terms[0](x))):
        draw_comparison(ax, x[is_central], wave[is_central], sinusoid[is_central] - sinusoid.mean())
        ax.set_ylabel("the sinusoid alone")
    success_count = int(np.sum(runs.losses < 1))
    claims = [
        Claim(
            "A polynomial drowns the sinusoid",
            "would not train",
            f"{success_count} of 64 runs reach MSE < 1; "
            f"without it, {np.mean(_measure_runs(5.0, adam.BATCH_SIZE)[1] < 1):.0%} do",
            HOLDS,
            success_count <= 16,
        ),
        Claim(
            "Left open: fitting both",
            "no method",
            f"fit gives {result.formula()}",
            HOLDS,
            result.neurons == 4 and result.rss < 1e-12,
        ),
    ]
    text = (
        "The article's target plus 2x³ − 10x², at the article's settings. `fit` solves the "
        "polynomial exactly at each step, so its size does not matter."
    )
    return Section("A sinusoid under a polynomial", text, figure, claims)


EXPERIMENTS = check_learning_rates, check_batch_sizes, check_extrapolation, check_polynomial
