"""`train` on each kind of network, against JAX with optax and against tuned `model.fit`.

Usage: `python benchmarks/networks.py [PREFIX ...]`, with prefixes such as "JAX" or "fit: sine".
"""

import functools
import sys

import harness  # sets TensorFlow's log level, so it comes first
import jax
import jax.numpy as jnp
import keras
import numpy as np
import optax
import tensorflow as tf
from keras.layers import Conv2D, Dense, Dropout, Flatten

import uat_keras as uat

STEP_COUNT = 1000
HIDDEN_LAYERS = {
    "sine": lambda width: [uat.SinusoidalLayer(width)],
    "stock sine": lambda width: [Dense(width, keras.ops.sin)],
    "tanh": lambda width: [Dense(width, "tanh")],
    "ReLU": lambda width: [Dense(width, "relu")],
    "dropout": lambda width: [Dense(width, "relu"), Dropout(0.1)],
    "SEU": lambda width: [Dense(width), uat.SEULayer()],
    "power": lambda width: [uat.PowerLayer(width)],
}


def create_network(kind, width, input_shape=(2,)):
    """Return a compiled model with three hidden layers, or two convolutions, of `width`."""
    if kind == "convolution":
        hidden = [*(Conv2D(width, 3, activation="relu") for _ in range(2)), Flatten()]
    else:
        hidden = [layer for _ in range(3) for layer in HIDDEN_LAYERS[kind](width)]
    model = keras.Sequential([keras.Input(input_shape), *hidden, Dense(1)])
    model.compile("adam", "mse")
    return model


def create_examples(shape):
    x = np.random.default_rng(0).uniform(-1, 1, shape).astype("float32")
    return x, np.sin(3 * x.reshape(len(x), -1)[:, :1])


def generate_batch_indices(row_count, epochs, batch_size):
    """Return the rows of `train`'s batches for seed 0, in shape (epochs, steps, batch_size)."""
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(row_count), (epochs, 1)), axis=1)
    return rows.astype("int32").reshape(epochs, -1, batch_size)


def create_tuned_fit(model, x, y, epochs, batch_size, *, jit=True, group_size=1, callbacks=()):
    """Return the fastest stock `fit`: a repeated dataset, and `group_size` epochs per execution."""
    step_count = group_size * len(x) // batch_size
    model.compile(model.optimizer, model.loss, jit_compile=jit, steps_per_execution=step_count)

    def shuffle_into_batches(*arrays):  # much faster than `Dataset.shuffle`
        rows = tf.reshape(tf.random.shuffle(tf.range(len(x))), (-1, batch_size))
        return tuple(tf.gather(array, rows) for array in arrays)

    dataset = tf.data.Dataset.from_tensors((x, y)).repeat().map(shuffle_into_batches)
    dataset = dataset.unbatch().prefetch(step_count)
    options = {"epochs": epochs // group_size, "steps_per_epoch": step_count, "shuffle": False}
    return lambda: model.fit(dataset, **options, callbacks=list(callbacks), verbose=0)


def create_jax_training(kind, model, x, y, epochs, batch_size):
    """Return a function that makes `train`'s updates under `lax.scan`, for each epoch's loss."""
    initial_weights = [layer.get_weights() for layer in model.layers]
    optimizer = optax.adam(1e-3, eps=1e-7)

    def compute_loss(weights, x, y):
        for w in weights[:-1]:
            if kind == "sine":
                x = w[0] * jnp.sin(x @ w[1] - w[2]) + w[3]
            else:
                x = getattr(jax.nn, kind.lower())(x @ w[0] + w[1])
        return jnp.mean((x @ weights[-1][0] + weights[-1][1] - y) ** 2)

    def run_step(state, batch):
        loss, gradients = jax.value_and_grad(compute_loss)(state[0], *batch)
        updates, moments = optimizer.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), moments), loss

    @jax.jit
    def run_epochs(weights, x, y, indices):
        def run_epoch(state, rows):
            state, losses = jax.lax.scan(run_step, state, (x[rows], y[rows]))
            return state, losses.mean()

        return jax.lax.scan(run_epoch, (weights, optimizer.init(weights)), indices)

    def run_training():
        indices = generate_batch_indices(len(x), epochs, batch_size)
        return np.asarray(run_epochs(initial_weights, x, y, indices)[1])

    return run_training


def compare_with_jax(name, kind, width):
    (x, y), model = create_examples((12_800, 2)), create_network(kind, width)
    options = {"epochs": STEP_COUNT * 256 // len(x), "batch_size": 256}
    run_jax = create_jax_training(kind, model, x, y, **options)
    run_train = functools.partial(uat.train, model, x, y, seed=0, **options)
    train_time, jax_time = harness.measure_median_seconds(
        run_train, run_jax, repeats=1, warm_up=False
    )
    harness.print_row(f"{name}, first call", train_time, "JAX", jax_time)
    # Keras and optax add Adam's epsilon at different points, so the losses are only close.
    np.testing.assert_allclose(model.history.history["loss"][0], run_jax()[0], rtol=0.05)
    train_time, jax_time = harness.measure_median_seconds(run_train, run_jax, warm_up=False)
    harness.print_row(name, train_time, "JAX", jax_time, "1.5" if kind == "sine" else "1")


def compare_with_fit(name, kind, width, shape, batch_size):
    x, y = create_examples(shape)
    epochs = min(STEP_COUNT * batch_size // len(x), 40 if x.ndim == 2 else 5)
    model = create_network(kind, width, shape[1:])
    calls = [functools.partial(uat.train, model, x, y, epochs=epochs, batch_size=batch_size)]
    for jit in (False, True):
        peer = create_network(kind.replace("sine", "stock sine"), width, shape[1:])
        calls.append(create_tuned_fit(peer, x, y, epochs, batch_size, jit=jit))
    train_time, *fit_times = harness.measure_median_seconds(*calls, repeats=3)
    peer_name = "tuned `fit`" + " with XLA" * (fit_times[1] < fit_times[0])
    harness.print_row(name, train_time, peer_name, min(fit_times), "2" if kind == "sine" else "1")


def iter_cases():
    """Yield each case's name, its comparison function, and the remaining arguments of that."""
    for kind in ("sine", "tanh", "ReLU"):
        for width in (32, 64, 128, 256):
            yield f"JAX: {kind} 3×{width}", compare_with_jax, kind, width
    for width in (32, 64, 128, 256):
        yield f"fit: sine 3×{width}", compare_with_fit, "sine", width, (12_800, 2), 256
    for kind in ("ReLU", "dropout", "SEU", "power"):
        for width, row_count, batch_size in ((16, 3200, 32), (256, 6400, 256)):
            yield (
                f"fit: {kind} 3×{width}",
                compare_with_fit,
                kind,
                width,
                (row_count, 2),
                batch_size,
            )
    for width, shape in ((8, (1600, 8, 8, 1)), (32, (160, 28, 28, 1))):
        yield f"fit: convolution 2×{width}", compare_with_fit, "convolution", width, shape, 32


def main():
    harness.print_header("`train` on each kind of network, for at most 1,000 steps")
    for name, compare, *arguments in iter_cases():
        if name.startswith(tuple(sys.argv[1:]) or ""):
            compare(name, *arguments)


if __name__ == "__main__":
    main()
