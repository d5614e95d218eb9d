"""The article's experiment with `train` and `train_restarts`, against stock Keras and JAX.

Usage: `python benchmarks/training.py [NAME ...]`, with names from `BENCHMARKS`.
"""

import functools
import sys

import harness  # sets TensorFlow's log level, so it comes first
import jax
import jax.numpy as jnp
import keras
import numpy as np
import optax
from networks import create_examples, create_network, create_tuned_fit, generate_batch_indices

import uat_keras as uat

DATA = uat.create_data(-5, 5, -7, 7, 1000, uat.sin_function, (4, 20, 0.5, 0), add_noise=False)
X, Y = (values.astype("float32") for values in DATA[:2])
EPOCHS, BATCH_SIZE, LEARNING_RATE, L2_FACTOR = 2500, 250, 5.0, 5e-5


def create_neuron(metrics=None):
    model = uat.create_periodic_model(0.5, L2_FACTOR, seed=0)
    model.compile(keras.optimizers.Adamax(LEARNING_RATE), "mse", metrics=metrics)
    return model


def run_article_loop():
    """Run the article's procedure: 250 calls of `fit` and of `predict`."""
    model = create_neuron(["mse"])
    for _ in range(EPOCHS // 10):
        model.fit(*DATA[:2], epochs=10, batch_size=BATCH_SIZE, validation_data=DATA[2:], verbose=0)
        model.predict(DATA[0], verbose=0)


def train_with_jax(weights, indices, should_record=True):
    """Return the prediction and the loss after every tenth epoch, and the final loss."""
    optimizer = optax.adamax(LEARNING_RATE, eps=1e-7)

    def predict(weights, x):
        return weights[0] * jnp.sin(weights[1] * x - weights[2]) + weights[3]

    def compute_loss(weights, rows):
        x, y = jnp.asarray(X)[rows], jnp.asarray(Y)[rows]
        return jnp.mean((predict(weights, x) - y) ** 2) + L2_FACTOR * jnp.sum(weights**2)

    def run_step(state, rows):
        loss, gradient = jax.value_and_grad(compute_loss)(state[0], rows)
        update, moments = optimizer.update(gradient, state[1])
        return (state[0] + update, moments), loss

    def run_ten_epochs(state, batches):
        state, losses = jax.lax.scan(run_step, state, batches)
        return state, (predict(state[0], X), losses.mean()) if should_record else None

    indices = indices.reshape(EPOCHS // 10, -1, BATCH_SIZE)
    state, records = jax.lax.scan(run_ten_epochs, (weights, optimizer.init(weights)), indices)
    return records, compute_loss(state[0], jnp.arange(len(X)))


def run_jax(function, weights):
    jax.block_until_ready(function(weights, generate_batch_indices(len(X), EPOCHS, BATCH_SIZE)))


def time_article():
    def run_train_basic():
        uat.train_basic(create_neuron(), EPOCHS // 10, *DATA, seed=0)

    (train_time,) = harness.measure_median_seconds(run_train_basic, warm_up=False)
    loop_time = harness.measure_seconds(run_article_loop)
    harness.print_row(
        "`train_basic`, with compilation", train_time, "the article's loop", loop_time
    )


def time_neuron():
    options = {"epochs": EPOCHS, "batch_size": BATCH_SIZE}
    callbacks = [uat.PredictionHistory(X, every=10)]
    train_time, fit_time, jax_time = harness.measure_median_seconds(
        functools.partial(uat.train, create_neuron(), X, Y, **options, callbacks=callbacks),
        create_tuned_fit(
            create_neuron(),
            X[:, None],
            Y,
            **options,
            group_size=10,
            callbacks=[uat.PredictionHistory(X)],
        ),
        functools.partial(run_jax, jax.jit(train_with_jax), jnp.full(4, 0.3)),
    )
    name = "`train`, compiled, recording every tenth epoch"
    harness.print_row(name, train_time, "tuned `fit`", fit_time, "10")
    harness.print_row(name, train_time, "JAX `lax.scan`", jax_time, "1")

    fit = functools.partial(create_neuron().fit, X, Y, epochs=50, batch_size=BATCH_SIZE, verbose=0)
    recorder = uat.PredictionHistory(X)
    recording_time, fit_time = harness.measure_median_seconds(
        lambda: fit(callbacks=[recorder]), fit
    )
    harness.print_row(
        "`fit` with `PredictionHistory`, 50 epochs", recording_time, "without", fit_time
    )


def time_restarts():
    def run_restarts(runs=256):
        options = {"epochs": EPOCHS, "batch_size": BATCH_SIZE, "seed": 0}
        uat.train_restarts(create_neuron(), X, Y, runs=runs, **options)

    def run_vmap():
        function = jax.vmap(functools.partial(train_with_jax, should_record=False), (0, None))
        weights = np.random.default_rng(0).normal(0, 0.5, (256, 4)).astype("float32")
        run_jax(jax.jit(function), weights)

    our_time, jax_time = harness.measure_median_seconds(
        run_restarts, run_vmap, repeats=3, warm_up=False
    )
    harness.print_row(
        "`train_restarts`, 256 runs, with compilation", our_time, "JAX", jax_time, "2"
    )


def time_large_data():
    x, y = create_examples((1_000_000, 2))
    run_train = functools.partial(
        uat.train, create_network("tanh", 64), x, y, epochs=2, batch_size=1000
    )
    run_fit = create_tuned_fit(create_network("tanh", 64), x, y, 2, 1000)
    train_time, fit_time = harness.measure_median_seconds(run_train, run_fit, repeats=3)
    name = "`train`, tanh 3×64, a million rows, 2 epochs"
    harness.print_row(
        name, train_time, "tuned `fit`", fit_time, "1", harness.measure_peak_mb(run_train)
    )


def time_polish():
    for row_count in (128, 12_800):
        x = np.linspace(-3, 3, row_count)
        keras.utils.set_random_seed(0)
        layers = uat.PolynomialLayer(degree=2, interval=(-3, 3)), uat.SinusoidalLayer()
        model = keras.Sequential([keras.Input((1,)), *layers])
        call = functools.partial(uat.polish, model, x, np.sin(x**2), starts=[model.get_weights()])
        (polish_time,) = harness.measure_median_seconds(call, repeats=3)
        harness.print_row(
            f"`polish`, {row_count:,} points", polish_time, peak_mb=harness.measure_peak_mb(call)
        )


BENCHMARKS = {
    "article": time_article,
    "neuron": time_neuron,
    "restarts": time_restarts,
    "large": time_large_data,
    "polish": time_polish,
}

if __name__ == "__main__":
    harness.print_header("Training")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
