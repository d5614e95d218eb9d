"""The vectorised sine that XLA uses on a CPU."""

import mpmath
import numpy as np
import pytest
import tensorflow as tf

import uat_keras as uat
from uat_keras.layers import sine

X = np.linspace(-7, 7, 15, dtype="float32")


def compile_with_xla(function):
    return tf.function(function, jit_compile=True, autograph=False)


def differentiate_forward(function):
    def compute_derivative(x):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as accumulator:
            y = function(x)
        return accumulator.jvp(y)

    return compute_derivative


def differentiate_reverse(function):
    def compute_derivative(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return compute_derivative


def test_digits_equal_the_inverse_of_tau():
    with mpmath.workdps(80):
        digits = "".join(sine.INVERSE_TAU_DIGITS)
        assert int(16 ** len(digits) / (2 * mpmath.pi)) == int(digits, 16)


def test_value_and_two_derivatives_are_accurate_at_every_magnitude():
    x = np.random.default_rng(0).integers(2**32, size=300_000).astype("uint32").view("float32")
    octants = np.arange(-4000, 4000) * np.pi / 4
    x = np.r_[x[np.isfinite(x)], octants, np.finfo("float32").max].astype("float32")

    @compile_with_xla
    def compute_derivatives(x):
        y = sine.sin(x)
        (derivative,) = tf.gradients(y, x)
        return y, derivative, *tf.gradients(derivative, x)

    exact = x.astype(float)
    expected = [np.sin(exact), np.cos(exact), -np.sin(exact)]
    np.testing.assert_allclose(compute_derivatives(x), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("modes", ["ff", "fr", "rf", "rr", "ffr", "frf", "rfr", "xff", "fxr"])
def test_derivatives_compose_in_every_mode(modes):
    """`modes` applies, innermost first, forward mode (f), reverse mode (r) or a compilation (x)."""
    transforms = {"f": differentiate_forward, "r": differentiate_reverse, "x": compile_with_xla}
    function = sine.sin
    for mode in modes:
        function = transforms[mode](function)
    order = len(modes.replace("x", ""))
    expected = np.sin(X + order * np.pi / 2)
    np.testing.assert_allclose(compile_with_xla(function)(X), expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    ("jit_compile", "dtype", "is_polynomial"),
    [(True, "float32", True), (False, "float32", False), (True, "float64", False)],
)
def test_polynomial_is_used_only_for_float32_under_xla(jit_compile, dtype, is_polynomial):
    layer, x = uat.SinusoidalLayer(2, dtype=dtype), tf.ones((3, 1), dtype)
    layer(x)
    function = tf.function(layer, jit_compile=jit_compile, autograph=False)
    operations = function.get_concrete_function(x).graph.get_operations()
    assert ("Sin" not in {operation.type for operation in operations}) == is_polynomial
