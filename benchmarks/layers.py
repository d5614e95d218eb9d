"""Each layer's forward and backward pass, beside `Dense` and beside its formula in `keras.ops`.

It runs on the backend in `KERAS_BACKEND`, and on a GPU if the backend has one.
"""

import harness  # sets TensorFlow's log level, so it is imported first
import keras
import numpy as np
from keras import ops

import uat_keras as uat

BACKEND = keras.backend.backend()
WIDTH = 32
ALPHAS = np.linspace(-0.5, 0.5, WIDTH)


def sum_neurons(layer, neurons):
    return ops.matmul(neurons, layer.kernel[0]) + layer.bias


def compute_sinusoid(layer, x):
    return layer.amplitude * ops.sin(x * layer.period - layer.shift) + layer.bias


def compute_chebyshev_series(layer, x):
    t = (x - 0.1) / 0.8 * 2 - 1
    polynomials = [1.0, t]
    for _ in range(layer.degree - 1):
        polynomials.append(2 * t * polynomials[-1] - polynomials[-2])
    return sum_neurons(layer, ops.concatenate(polynomials[1:], axis=-1))


def compute_seu(layer, x):
    a = layer.alpha
    logarithm, exponential = -ops.log(1 - a * (x + a)) / a, (ops.exp(a * x) - 1) / a + a
    return ops.where(a < 0, logarithm, ops.where(a > 0, exponential, x))


def create_gradient_call(layer, x, use_xla, formula=None):
    """Return a function that computes the gradients of `layer`, or of `formula`, and waits."""
    layer(x)
    weights = layer.trainable_weights

    def compute_loss(x):
        return ops.sum(ops.square(formula(layer, x) if formula else layer(x)))

    if BACKEND == "jax":
        import jax

        def compute_stateless_loss(values):
            with keras.StatelessScope(list(zip(weights, values[1:]))):
                return compute_loss(values[0])

        function = jax.jit(jax.grad(compute_stateless_loss))
        values = [x, *(weight.value for weight in weights)]
        return lambda: jax.block_until_ready(function(values))
    if BACKEND == "torch":
        import torch

        values = [x.requires_grad_(), *(weight.value for weight in weights)]
        return lambda: torch.autograd.grad(compute_loss(x), values)[0][0, 0].item()
    import tensorflow as tf

    @tf.function(jit_compile=use_xla, autograph=False)
    def compute_gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = compute_loss(x)
        return tape.gradient(loss, [x, *(weight.value for weight in weights)])

    function = compute_gradients.get_concrete_function(x)
    return lambda: function(x)[0].numpy()


def create_inputs(row_count, feature_count):
    values = np.random.default_rng(0).uniform(0.1, 0.9, (row_count, feature_count))
    return ops.convert_to_tensor(values, "float32")


def compare_with_dense():
    harness.print_header(f"Layers of width {WIDTH} on {BACKEND}, forward and backward")
    dense = keras.layers.Dense(WIDTH, "tanh")
    for layer in (
        uat.SinusoidalLayer(WIDTH),
        uat.ReLULayer(WIDTH),
        uat.PolynomialLayer(WIDTH, interval=(0.1, 0.9)),
        uat.PowerLayer(WIDTH),
        uat.IntervalScaling(),
        uat.SEULayer(alpha_initializer=ALPHAS),
    ):
        for row_count in (1000, 100_000):
            x = create_inputs(row_count, WIDTH)
            calls = [create_gradient_call(each, x, use_xla=True) for each in (layer, dense)]
            ours, theirs = harness.measure_median_seconds(
                *calls, repeats=201 if row_count == 1000 else 15
            )
            label = f"`{type(layer).__name__}`, {row_count:,} rows"
            harness.print_row(label, ours, "`Dense` with tanh", theirs)


def compare_with_formulas():
    harness.print_header("Layers, forward and backward")
    for layer, feature_count, formula in (
        (uat.SinusoidalLayer(WIDTH), 1, compute_sinusoid),
        (uat.ReLULayer(neurons=WIDTH), 1, lambda a, x: sum_neurons(a, ops.relu(x - a.knot))),
        (uat.PolynomialLayer(degree=10, interval=(0.1, 0.9)), 1, compute_chebyshev_series),
        (
            uat.PowerLayer(neurons=WIDTH),
            1,
            lambda a, x: sum_neurons(a, ops.power(x - a.shift, a.exponent)),
        ),
        (uat.IntervalScaling(), WIDTH, lambda a, x: (x - a.low) / (a.high - a.low) * 2 - 1),
        (uat.SEULayer(alpha_initializer=ALPHAS), WIDTH, compute_seu),
    ):
        for row_count, use_xla in ((1000, False), (100_000, False), (100_000, True)):
            x = create_inputs(row_count, feature_count)
            calls = [create_gradient_call(layer, x, use_xla, each) for each in (None, formula)]
            ours, theirs = harness.measure_median_seconds(
                *calls, repeats=201 if row_count == 1000 else 15
            )
            is_guarded = isinstance(layer, uat.SEULayer | uat.PowerLayer)
            label = f"`{type(layer).__name__}`, {row_count:,} rows" + ", XLA" * use_xla
            target, note = ("", "the peer has no guards") if is_guarded else ("0.83", "")
            harness.print_row(label, ours, "bare `keras.ops`", theirs, target, note=note)


def main():
    compare_with_dense()
    if BACKEND == "tensorflow":
        compare_with_formulas()


if __name__ == "__main__":
    main()
