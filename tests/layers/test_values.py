"""Each layer's formula, against NumPy or mpmath."""

import keras
import mpmath
import numpy as np
import pytest
import tensorflow as tf

import uat_keras as uat

X = np.random.default_rng(0).uniform(-2, 2, (20, 2))


def compute_values_and_gradients(layer, x, weight):
    x = tf.constant(x, layer.dtype)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x)
    return [t.numpy().ravel() for t in (y, *tape.gradient(y, [x, getattr(layer, weight).value]))]


def test_sinusoidal_weights_are_independent_and_seeded():
    def sample_weights(seed):
        layer = uat.SinusoidalLayer(
            5, kernel_initializer=keras.initializers.RandomNormal(seed=seed)
        )
        y = layer(X)
        a, b, c, d = layer.get_weights()
        np.testing.assert_allclose(y, a * np.sin(X @ b - c) + d, atol=1e-6)
        return np.concatenate([a, *b, c, d])

    assert len(set(sample_weights(None))) == len(set(sample_weights(3))) == 25
    assert (sample_weights(3) == sample_weights(3)).all() and (
        sample_weights(3) != sample_weights(4)
    ).all()


def test_relu_is_equation_1_and_every_neuron_is_active():
    layer = uat.ReLULayer(3, neurons=7, interval=(-2, 2), bias_initializer="ones")
    y = layer(X)
    active = np.maximum(X[..., None] - layer.knot.numpy(), 0)
    np.testing.assert_allclose(y, np.einsum("nfk,fko->no", active, layer.kernel) + 1, atol=1e-5)
    assert active.any(axis=0).all()


def test_polynomial_is_a_chebyshev_series_and_well_conditioned():
    x = np.linspace(1990, 2020, 200)
    options = {"kernel_initializer": np.eye(20), "dtype": "float64"}
    basis = uat.PolynomialLayer(20, degree=20, interval=(1990, 2020), **options)(x[:, None])
    expected = np.polynomial.chebyshev.chebvander((x - 2005) / 15, 20)[:, 1:]
    np.testing.assert_allclose(basis, expected, atol=1e-11)
    assert np.linalg.cond(basis) < 10


@pytest.mark.parametrize("degree", [1, 3, 5])
def test_widening_contains_the_inputs_and_keeps_the_polynomial(degree):
    layer = uat.PolynomialLayer(2, degree=degree, kernel_initializer="normal", dtype="float64")
    x = X * [0.3, 2] + [0, 1]
    expected = layer(x)
    np.testing.assert_allclose(layer(x, training=True), expected, atol=1e-11)
    np.testing.assert_array_equal(layer.ends, [[-1, x[:, 1].min()], [1, x[:, 1].max()]])
    t = 2 * (x - layer.ends[0]) / (layer.ends[1] - layer.ends[0]) - 1
    basis = np.polynomial.chebyshev.chebvander(t, degree)[..., 1:]
    np.testing.assert_allclose(np.tensordot(basis, layer.kernel) + layer.bias, expected, atol=1e-11)


@pytest.mark.parametrize(
    ("value", "frozen"), [(1e4, []), (np.inf, []), (np.nan, []), (3, ["bias"]), (3, ["kernel"])]
)
def test_widening_is_skipped_where_it_would_change_the_function(value, frozen):
    layer = uat.PolynomialLayer(kernel_initializer="normal", frozen=frozen)
    expected = layer(X)
    layer(np.array([[value, 0.5]]), training=True)
    np.testing.assert_array_equal(layer(X), expected)


def compute_exact_seu(alpha, x):
    if alpha < 0:
        return -mpmath.log1p(-alpha * (x + alpha)) / alpha
    return mpmath.expm1(alpha * x) / alpha + alpha if alpha else x


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize(("dtype", "error"), [("float32", 1e-4), ("float64", 1e-9)])
def test_seu_and_both_gradients_agree_with_mpmath(dtype, error, jit_compile):
    rng = np.random.default_rng(0)
    magnitudes = np.r_[0, 1, 0.5, 2, 10.0 ** np.arange(-12, 0), rng.uniform(0, 0.3, 12)]
    points = np.r_[0, 1, 3, 1e-4, 0.01, 20, -20, -1, rng.uniform(-8, 8, 10)]
    alpha, x = (
        a.ravel().astype(dtype) for a in np.meshgrid(np.r_[magnitudes, -magnitudes], points)
    )
    is_defined = (alpha >= 0) | (1 - alpha * (x + alpha) > 5e-5)
    alpha, x = alpha[is_defined], x[is_defined]
    layer = uat.SEULayer(alpha_initializer=alpha, dtype=dtype)
    layer.build((1, len(x)))

    @tf.function(jit_compile=jit_compile, autograph=False)
    def compute_derivatives(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        return y[0], *tape.gradient(y, [x, layer.alpha.value])

    with mpmath.workdps(60):
        h = mpmath.mpf(10) ** -25
        expected = [
            [
                float(compute_exact_seu(a, v)),
                float((compute_exact_seu(a, v + h) - compute_exact_seu(a, v - h)) / (2 * h)),
                float((compute_exact_seu(a + h, v) - compute_exact_seu(a - h, v)) / (2 * h)),
            ]
            for a, v in zip(map(mpmath.mpf, alpha.tolist()), map(mpmath.mpf, x.tolist()))
        ]
    actual = np.transpose([t.numpy().ravel() for t in compute_derivatives(tf.constant(x[None]))])
    assert np.max(np.abs(actual - expected) / np.maximum(1, np.abs(expected))) < error


def test_seu_is_continued_outside_the_logarithms_domain():
    x = np.r_[-1e6, -3, -1e-3, 0, 1e-7, 2e-7, 1e-3, 3]
    layer = uat.SEULayer(alpha_initializer=-1, shared=True, dtype="float64")
    y, slope, alpha_gradient = compute_values_and_gradients(layer, x, "alpha")
    np.testing.assert_allclose(y[:4], 2 * np.log(1e-7) - np.log(2e-7 - x[:4]))
    np.testing.assert_allclose(y[4:], np.log(x[4:]))
    assert (slope > 0).all() and np.isfinite([*slope, *alpha_gradient]).all()


def test_seu_learns_alpha_from_zero_and_across_it():
    initial_alphas, true_alphas = [0, 0, 0.5, -0.3], [0.6, -0.4, -0.4, 0.6]
    x = np.outer(np.linspace(-1, 2, 40), np.ones(4))
    y = np.frompyfunc(compute_exact_seu, 2, 1)(true_alphas, x).astype(float)
    model = keras.Sequential([keras.Input((4,)), uat.SEULayer(alpha_initializer=initial_alphas)])
    model.compile(keras.optimizers.Adam(0.02), "mse")
    uat.train(model, x, y, epochs=500, batch_size=40)
    assert model.get_weights()[0] == pytest.approx(true_alphas, abs=1e-3)


def create_power_layer(exponent, shift=0.0, weight=1.0):
    initial_values = {"exponent": exponent, "shift": shift, "kernel": weight}
    return uat.PowerLayer(
        dtype="float64", **{f"{k}_initializer": v for k, v in initial_values.items()}
    )


def test_power_equals_the_chain_of_figure_12():
    x = np.linspace(-0.4, 5, 30)[:, None]
    log, exp = (uat.SEULayer(alpha_initializer=alpha, dtype="float64") for alpha in (-1, 1))
    np.testing.assert_allclose(
        create_power_layer(1.7, -0.5, 3)(x), 3 * exp(1.7 * log(x + 0.5)), rtol=1e-12
    )


@pytest.mark.parametrize("exponent", [0, 1, 2, 3, 7])
def test_integer_powers_are_exact_for_any_base(exponent):
    x = np.array([-3, -0.5, 0, 0.5, 2])
    y, slope, exponent_gradient = compute_values_and_gradients(
        create_power_layer(exponent), x[:, None], "exponent"
    )
    np.testing.assert_allclose(y, x**exponent, rtol=1e-14)
    np.testing.assert_allclose(slope, exponent * x ** max(exponent - 1, 0), rtol=1e-14)
    assert np.isfinite(exponent_gradient).all() and exponent_gradient.all()


def test_root_has_finite_gradients_at_zero():
    assert np.isfinite(
        compute_values_and_gradients(create_power_layer(0.5), [[0.0]], "exponent")
    ).all()


def test_scaling_is_equation_9_and_has_an_inverse():
    layer = uat.IntervalScaling((-2, 2), (3, 4))
    np.testing.assert_allclose(layer(X), X / 4 + 3.5, rtol=1e-6)
    np.testing.assert_allclose(layer.inverse()(layer(X)), X, atol=1e-5)
    assert not layer.trainable_weights


@pytest.mark.parametrize("built", [False, True])
def test_scaling_adapts_to_each_channel(built):
    data = np.c_[1.7e9 + X[:, 0], -np.abs(X[:, 1]), np.full(20, 7.0)]
    layers = [uat.IntervalScaling(symmetric=s, dtype="float64") for s in (False, True)]
    for layer in layers if built else []:
        layer(data)
    scaled, symmetric = (layer.adapt(data)(data).numpy() for layer in layers)
    np.testing.assert_allclose([scaled.min(0), scaled.max(0)], [[-1, -1, 0], [1, 1, 0]])
    np.testing.assert_allclose(symmetric, data / np.abs(data).max(0))


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: uat.SinusoidalLayer(0), "`output_dim` to be an integer"),
        (lambda: uat.SinusoidalLayer(1)(np.ones(4)), r"pass x\[:, None\]"),
        (lambda: uat.ReLULayer(interval=(1, -1)), "low < high"),
        (lambda: uat.PolynomialLayer(degree=2.5), "`degree` to be an integer"),
        (lambda: uat.IntervalScaling((1.7e9, 1.7e9 + 600)), "float64"),
        (lambda: uat.IntervalScaling().adapt([1, np.nan]), "NaN"),
    ],
)
def test_invalid_arguments_raise(create, message):
    with pytest.raises(ValueError, match=message):
        create()
