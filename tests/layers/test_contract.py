"""The contracts of every layer, on the backend in `KERAS_BACKEND`. See also `test_backends.py`."""

import inspect
import json

import keras
import mpmath
import numpy as np
import pytest
import sympy
from keras import ops

import uat_keras as uat
from uat_keras.layers.exact import float64_allowed

BACKEND = keras.backend.backend()
X = np.random.default_rng(0).uniform(-1.9, 1.9, (8, 3)).astype("float32")
to_numpy = ops.convert_to_numpy


def perturb_weights(layer):
    """Build `layer` and add noise to its trainable weights, so that none is at a special value."""
    layer.build(X.shape)
    rng = np.random.default_rng(1)
    for weight in layer.trainable_weights:
        weight.assign(weight.numpy() + rng.uniform(0.05, 0.1, weight.shape))
    return layer


def copy_layer(layer, **changes):
    copy = type(layer).from_config(json.loads(json.dumps(layer.get_config())) | changes)
    copy.build(X.shape)
    copy.set_weights(layer.get_weights())
    return copy


def compute_weighted_sum(neurons, kernel, bias):
    return np.tensordot(neurons, kernel, axes=2) + bias


def compute_polynomial(x, kernel, bias, ends):
    t = 2 * (x - ends[0]) / (ends[1] - ends[0]) - 1
    neurons = np.frompyfunc(mpmath.chebyt, 2, 1)(range(1, kernel.shape[1] + 1), t[..., None])
    return compute_weighted_sum(neurons, kernel, bias)


def compute_seu(x, alpha):
    if alpha < 0:
        return -mpmath.log(1 - alpha * (x + alpha)) / alpha
    return mpmath.expm1(alpha * x) / alpha + alpha


# Each layer's formula, on object arrays of mpmath numbers, with the weights passed by name.
REFERENCES = {
    uat.SinusoidalLayer: lambda x, amplitude, period, shift, bias: (
        amplitude * np.frompyfunc(mpmath.sin, 1, 1)(x @ period - shift) + bias
    ),
    uat.ReLULayer: lambda x, kernel, bias, knot: compute_weighted_sum(
        np.maximum(x[..., None] - knot, 0), kernel, bias
    ),
    uat.PowerLayer: lambda x, kernel, bias, shift, exponent: compute_weighted_sum(
        np.frompyfunc(mpmath.re, 1, 1)((x[..., None] - shift) ** exponent), kernel, bias
    ),
    uat.PolynomialLayer: compute_polynomial,
    uat.SEULayer: lambda x, alpha: np.frompyfunc(compute_seu, 2, 1)(x, alpha),
    uat.IntervalScaling: lambda x, low, high: (x - low) / (high - low),
}


def differentiate_forward(function):
    """Return the derivative of a function from a scalar to a scalar, by forward mode."""

    def compute_derivative(s):
        if BACKEND == "jax":
            import jax

            return jax.jvp(function, (s,), (ops.ones_like(s),))[1]
        if BACKEND == "torch":
            import torch

            return torch.func.jvp(function, (s,), (torch.ones_like(s),))[1]
        import tensorflow as tf

        with tf.autodiff.ForwardAccumulator(s, tf.ones_like(s)) as accumulator:
            y = function(s)
        return accumulator.jvp(y)

    return compute_derivative


def differentiate_reverse(function):
    """Return the gradient of a scalar function, by reverse mode."""
    if BACKEND == "jax":
        import jax

        return jax.grad(function)
    if BACKEND == "torch":
        import torch

        return torch.func.grad(function)
    import tensorflow as tf

    def compute_derivative(s):
        with tf.GradientTape() as tape:
            tape.watch(s)
            y = function(s)
        return tape.gradient(y, s)

    return compute_derivative


def compile_function(function, use_xla):
    if BACKEND == "tensorflow":
        import tensorflow as tf

        return tf.function(function, jit_compile=use_xla, autograph=False)
    if use_xla:
        import jax

        return jax.jit(function)
    return function


@pytest.mark.parametrize("use_xla", [False] if BACKEND == "torch" else [True, False])
def test_values_and_two_derivatives_match_mpmath(create_layer, use_xla):
    """The derivatives are along a random direction in the inputs and all trainable weights.

    The second derivative of y² is 2·(y′² + y·y″), so it tests the value and both derivatives of y.
    """
    layer, rng = perturb_weights(create_layer()), np.random.default_rng(2)
    points = [X[:2], *(weight.numpy() for weight in layer.trainable_weights)]
    directions = [rng.uniform(0.2, 1, point.shape).astype("float32") for point in points]

    def compute_squared_norm(s):
        x, *weights = (s * ops.array(d) + ops.array(p) for p, d in zip(points, directions))
        with keras.StatelessScope(list(zip(layer.trainable_weights, weights))):
            return ops.sum(ops.square(layer(x)))

    def compute_reference(s):
        x, *weights = (p.astype(object) + d.astype(object) * s for p, d in zip(points, directions))
        named = {weight.name: weight.numpy().astype(object) for weight in layer.weights}
        named |= {weight.name: value for weight, value in zip(layer.trainable_weights, weights)}
        return np.sum(REFERENCES[type(layer)](x, **named) ** 2)

    def compute_derivatives(s):
        modes = differentiate_forward, differentiate_reverse
        return [differentiate(differentiate(compute_squared_norm))(s) for differentiate in modes]

    with mpmath.workdps(40):
        expected = float(mpmath.diff(compute_reference, 0, 2))
    actual = list(map(to_numpy, compile_function(compute_derivatives, use_xla)(ops.array(0.0))))
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


@pytest.mark.parametrize("is_perturbed", [False, True])
def test_only_the_optimizer_changes_the_function(create_layer, is_perturbed):
    layer = perturb_weights(create_layer()) if is_perturbed else create_layer()
    model = keras.Sequential([keras.Input((3,)), layer])
    expected = to_numpy(model(X))
    model(1.2 * X, training=True)
    np.testing.assert_allclose(to_numpy(model(X)), expected, atol=1e-4)
    if is_perturbed:
        model.compile(keras.optimizers.SGD(0.0), "mse")
        for rows in np.arange(8).reshape(4, 2):
            model.train_on_batch(1.5 * X[rows], X[rows])
        np.testing.assert_allclose(to_numpy(model(X)), expected, atol=1e-4)


def test_adapt_history_saving_and_expression_agree_with_the_model(create_layer, tmp_path):
    x = np.linspace(-1, 1, 64, dtype="float32")[:, None]
    y = x + 0.3 * np.sin(3 * x)
    keras.utils.set_random_seed(0)
    layers = [uat.PolynomialLayer(3), create_layer(), keras.layers.Dense(1)]
    model = uat.adapt(keras.Sequential([keras.Input((1,)), *layers]), x, y)
    assert np.mean((to_numpy(model(x)) - y) ** 2) < 0.01 * y.var()

    history = uat.PredictionHistory(x, neurons=True)
    # `test_tensorflow.py` trains every layer in a TensorFlow graph.
    model.compile(keras.optimizers.Adam(1e-5), "mse", run_eagerly=BACKEND == "tensorflow")
    model.fit(x, y + 1, batch_size=64, epochs=2, callbacks=[history], verbose=0)
    expected = to_numpy(model(x))
    assert history.epochs == [1, 2] and (history.start.prediction != expected).any()
    np.testing.assert_allclose(history.predictions[-1], expected, atol=1e-5)
    assert np.ptp(expected[:, 0] - history.neurons[-1].sum(axis=1)) < 1e-4

    model.save(tmp_path / "model.keras")
    loaded = uat.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(to_numpy(loaded(x)), expected)
    formula = sympy.lambdify(sympy.Symbol("x"), uat.expression(loaded), "numpy")
    np.testing.assert_allclose(formula(x.astype(float)), expected, atol=1e-4)


def test_float64_model_matches_mpmath(create_layer):
    with float64_allowed():
        layer, inputs = create_layer(dtype="float64"), keras.Input((3,), dtype="float64")
        model = uat.layers.Float64Model(inputs, perturb_weights(layer)(inputs))
    x, to_mpmath = X.astype(float) / 1.1, np.frompyfunc(mpmath.mpf, 1, 1)
    weights = {weight.name: to_mpmath(weight.numpy()) for weight in layer.weights}
    expected = REFERENCES[type(layer)](to_mpmath(x), **weights).astype(float)
    np.testing.assert_allclose(to_numpy(model(x)), expected, rtol=0, atol=1e-13)


def test_expression_rejects_a_layer_that_differs_from_its_formula(create_layer):
    layer = perturb_weights(create_layer())
    model = keras.Sequential([keras.Input((3,)), layer])
    uat.expression(model)
    compute_outputs = layer._compute_outputs
    layer._compute_outputs = lambda x: 1.02 * compute_outputs(x)
    with pytest.raises(ValueError, match="differs from the model"):
        uat.expression(model)


def test_extra_axes_are_batch_axes(create_layer):
    layer, x = perturb_weights(create_layer()), keras.Input((None, 3))
    model = keras.Model(x, layer(x))
    assert model.output_shape == (None, None, 3)
    actual = model.predict(X.reshape(2, 4, 3), verbose=0).reshape(8, 3)
    np.testing.assert_allclose(actual, to_numpy(layer(X)), atol=1e-5)
    with pytest.raises(ValueError, match="axis -1"):
        layer(X[:, :2])


def test_config_round_trips_through_json(create_layer):
    layer = perturb_weights(create_layer())
    copy = copy_layer(layer)
    assert json.dumps(copy.get_config()) == json.dumps(layer.get_config())
    np.testing.assert_array_equal(to_numpy(copy(X)), to_numpy(layer(X)))


@pytest.mark.parametrize(
    ("policy", "error"), [("float32", 1e-5), ("mixed_float16", 1e-3), ("mixed_bfloat16", 8e-3)]
)
def test_lower_precision_rounds_only_the_output(create_layer, policy, error):
    with float64_allowed():
        exact = perturb_weights(create_layer(dtype="float64"))
        expected = to_numpy(exact(X * 10))
    layer = copy_layer(exact, dtype=policy)
    actual = to_numpy(layer(X * 10))
    assert expected.dtype == "float64" and actual.dtype == layer.compute_dtype
    is_in_range = np.abs(expected) < np.finfo("float16").max
    np.testing.assert_allclose(
        actual.astype(float)[is_in_range], expected[is_in_range], rtol=10 * error, atol=5 * error
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@float64_allowed()
def test_each_weight_takes_an_initializer_a_regularizer_and_a_constraint(create_layer, dtype):
    names = [weight.name for weight in perturb_weights(create_layer()).trainable_weights]
    values = {name: -0.1 * (index + 1) for index, name in enumerate(names)}
    options = {}
    for name, value in values.items():
        options[f"{name}_initializer"] = keras.initializers.Constant(value)
        options[f"{name}_regularizer"] = "l1"
        options[f"{name}_constraint"] = keras.constraints.NonNeg()
    layer = create_layer.func.from_config(create_layer(dtype=dtype, **options).get_config())
    model = keras.Sequential([keras.Input((3,)), layer])
    for weight in layer.trainable_weights:
        assert (weight.numpy() == np.array(values[weight.name], dtype)).all()
    l1_norm = sum(np.abs(weight.numpy()).sum() for weight in layer.trainable_weights)
    assert to_numpy(sum(model.losses)) == pytest.approx(0.01 * l1_norm, rel=1e-5)
    model.compile(keras.optimizers.SGD(1e-9), "mse", run_eagerly=True)
    model.train_on_batch(X / 2, X)
    assert not any(weight.numpy().any() for weight in layer.trainable_weights)


def test_signature_lists_every_option_and_helpers_are_private(create_layer):
    layer_class = create_layer.func
    options = layer_class().get_config().keys() - keras.layers.Identity().get_config().keys()
    assert options <= inspect.signature(layer_class).parameters.keys()
    public_names = {
        name for name in set(dir(layer_class)) - set(dir(keras.Layer)) if name[0] != "_"
    }
    assert public_names <= {"adapt", "inverse", "interval"}


def test_integer_powers_have_exact_derivatives_at_and_near_the_shift():
    """Each output is one power of one feature, so the gradient of their sum is elementwise."""
    exponents, x = np.array([0, 1, 2, 3, 4, 7]), np.outer([0, 1e-3, -0.5], np.ones(6))
    kernel = 3 * np.eye(6)[:, None]
    layer = uat.PowerLayer(6, exponent_initializer=exponents[:, None], kernel_initializer=kernel)
    function, factors = layer, np.full(6, 3)
    for order in range(5):
        expected = factors * x ** (exponents - order).clip(0)
        np.testing.assert_allclose(
            to_numpy(function(ops.array(x, "float32"))), expected, 1e-5, 1e-20
        )
        function = differentiate_reverse(lambda x, function=function: ops.sum(function(x)))
        factors = factors * (exponents - order)


def test_default_polynomial_trains_on_raw_inputs():
    x = np.random.default_rng(0).uniform(0, 255, (256, 1))
    y = (x / 128 - 1) ** 3
    model = keras.Sequential([keras.Input((1,)), uat.PolynomialLayer()])
    model.compile(keras.optimizers.Adam(0.05), "mse")
    losses = [model.train_on_batch(x, y) for _ in range(100)]
    assert np.mean((to_numpy(model(x)) - y) ** 2) < 0.02 * y.var() < losses[0]


def test_shared_polynomial_layer_trains():
    layer, x = perturb_weights(uat.PolynomialLayer(3)), keras.Input((3,))
    model = keras.Model(x, layer(x) + layer(2 * x))
    model.compile(keras.optimizers.SGD(1e-4), "mse")
    initial_loss = model.train_on_batch(X, X)
    assert np.mean((to_numpy(model(X)) - X) ** 2) < initial_loss


def test_single_feature_is_not_rounded_to_tf32():
    layer = uat.SinusoidalLayer(64, period_initializer=1, shift_initializer=0)
    x = np.linspace(1990, 2020, 4096, dtype="float32")[:, None]
    np.testing.assert_allclose(to_numpy(layer(x))[:, :1], np.sin(x.astype(float)), atol=1e-5)
