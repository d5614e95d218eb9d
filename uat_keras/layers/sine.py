"""A vectorised float32 sine and cosine for TensorFlow's XLA on a CPU, whose own are scalar."""

import math

import keras
from keras import ops

from .base import Tensor

# 1/2π in hexadecimal, in groups, for Payne–Hanek range reduction. The product of a float32 and
# seven digits is exact in float64, so each product's integer part is removed without rounding.
INVERSE_TAU_DIGITS = "28be60d", "b939105", "4a7f09d", "5f47d4d", "377036d8a5664f"
INVERSE_TAU_PARTS = [
    float.fromhex(f"0.{'0' * 7 * index}{digits}") for index, digits in enumerate(INVERSE_TAU_DIGITS)
]
# Taylor coefficients of sin(2πt) for t, t³, ..., t¹¹. The error is under 6e-8 for |t| ≤ 1/4.
SINE_COEFFICIENTS = [
    (-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(6)
]


def sin(x: Tensor) -> Tensor:
    """Return sin(x), by polynomial if `is_xla_cpu_float32(x)` and by the backend otherwise."""
    return _compute_sine_and_cosine(x)[0] if is_xla_cpu_float32(x) else ops.sin(x)


def cos(x: Tensor) -> Tensor:
    """Return cos(x), by polynomial if `is_xla_cpu_float32(x)` and by the backend otherwise."""
    return _compute_sine_and_cosine(x)[1] if is_xla_cpu_float32(x) else ops.cos(x)


def is_xla_cpu_float32(x: Tensor) -> bool:
    """Return whether `x` is a float32 tensor in a TensorFlow graph that XLA compiles for a CPU."""
    if keras.backend.backend() != "tensorflow":
        return False
    import tensorflow as tf

    if not tf.is_symbolic_tensor(x) or x.dtype != "float32":
        return False
    devices = tf.config.get_visible_devices()
    is_on_cpu = "CPU" in x.device or all(device.device_type == "CPU" for device in devices)
    return is_on_cpu and tf.__internal__.get_enclosing_xla_context() is not None


def _compute_sine_and_cosine(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return sin(x) and cos(x), with derivatives of every order in reverse and forward mode."""
    import tensorflow as tf
    from tensorflow.python.eager import record

    def compute_gradient(sine_gradient: Tensor, cosine_gradient: Tensor) -> list[Tensor]:
        return [sine_gradient * cosine - cosine_gradient * sine]

    @tf.custom_gradient
    def evaluate_with_gradient(x: Tensor) -> Tensor:
        return _evaluate_polynomials(tf.stop_gradient(x)), compute_gradient

    # `custom_gradient` serves `tf.gradients`. A `ForwardAccumulator` would differentiate its inner
    # identity operation and get 0, so tapes and accumulators are given the rule directly. Tapes
    # come first, so that they record how the tangents depend on `sine` and `cosine`.
    with record.stop_recording():
        sine, cosine = evaluate_with_gradient(x)
    operation = "SineAndCosine", [sine, cosine], [x], compute_gradient
    record.record_operation_backprop_only(*operation)
    record.record_operation_forwardprop_only(*operation, None)
    return sine, cosine


def _evaluate_polynomials(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return the values of sin(x) and cos(x), within 1e-6 for every finite float32 `x`."""
    import tensorflow as tf

    def evaluate_series(t: Tensor) -> Tensor:
        return t * tf.math.polyval(SINE_COEFFICIENTS[::-1], t * t)

    x = tf.cast(x, tf.float64)
    *products, tail = (x * part for part in INVERSE_TAU_PARTS)  # |tail| < 2¹⁶
    cycles = sum((product - tf.math.rint(product) for product in products), tail)
    t = tf.cast(cycles - tf.math.rint(cycles), tf.float32)  # x/2π, reduced to [-1/2, 1/2]
    # XLA recomputes cheap operations in each consumer, but stores a quotient. This division by 1
    # therefore lets the forward and backward passes share the range reduction.
    t /= tf.maximum(t, 1.0)
    reflected = tf.maximum(tf.minimum(t, 0.5 - t), -0.5 - t)  # to [-1/4, 1/4], with the same sine
    return evaluate_series(reflected), evaluate_series(0.25 - tf.abs(t))
