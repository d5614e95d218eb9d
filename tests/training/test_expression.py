"""`expression` against the model's output, on the backend in `KERAS_BACKEND`."""

import keras
import numpy as np
import pandas as pd
import pytest
import sympy
from keras import layers, ops

import uat_keras as uat

to_numpy = ops.convert_to_numpy
X = np.random.default_rng(0).uniform(-3, 3, (40, 2))


def create_model(*components, features=2):
    return keras.Sequential([keras.Input((features,)), *components])


def perturb_weights(model, seed=0):
    rng = np.random.default_rng(seed)
    for weight in model.trainable_weights:
        weight.assign(weight.numpy() + rng.normal(0, 0.3, weight.shape))
    return model


def evaluate_formulas(formulas, x, names=None):
    names = names or ([f"x{i}" for i in range(x.shape[1])] if x.shape[1] > 1 else ["x"])
    formulas = formulas if isinstance(formulas, list) else [formulas]
    function = sympy.lambdify([sympy.Symbol(name) for name in names], formulas, ["scipy", "numpy"])
    return np.column_stack([column + np.zeros(len(x)) for column in function(*x.T)])


def assert_equals_model(model, x=X):
    expected = np.reshape(to_numpy(model(x)), (len(x), -1))
    np.testing.assert_allclose(
        evaluate_formulas(uat.expression(model), x), expected, rtol=2e-4, atol=2e-4
    )


LAYER_FACTORIES = [
    lambda: uat.SinusoidalLayer(2),
    lambda: uat.ReLULayer(2, neurons=2),
    lambda: uat.PowerLayer(2),
    lambda: uat.PolynomialLayer(2, degree=2, interval=(-4, 5)),
    lambda: uat.SEULayer(alpha_initializer=[-0.9, 0.1]),
    lambda: uat.IntervalScaling(([0, 1], [2, 5]), invert=True),
    lambda: layers.Dense(2, "tanh", use_bias=False),
    lambda: layers.Rescaling(0.3, -1),
    lambda: layers.Normalization(mean=[1, 2], variance=[4, 9]),
    lambda: layers.Normalization(mean=[1, 2], variance=[0.5, 2], invert=True),
    lambda: layers.BatchNormalization(moving_mean_initializer="ones"),
    lambda: layers.ReLU(max_value=1.5, negative_slope=0.1),
    lambda: layers.Dense(2, layers.LeakyReLU(0.4)),
    layers.PReLU,
    lambda: layers.ELU(0.5),
    layers.Softmax,
    lambda: layers.Dropout(0.5),
]


@pytest.mark.parametrize("seed", range(len(LAYER_FACTORIES)))
def test_random_sequences_of_layers(seed):
    keras.utils.set_random_seed(seed)
    others = np.random.default_rng(seed).choice(LAYER_FACTORIES, 2)
    assert_equals_model(
        perturb_weights(
            create_model(*(create() for create in [LAYER_FACTORIES[seed], *others])), seed
        )
    )


@pytest.mark.parametrize(
    "name",
    [
        "relu",
        "relu6",
        "leaky_relu",
        "elu",
        "selu",
        "gelu",
        "sigmoid",
        "hard_sigmoid",
        "swish",
        "softplus",
        "softsign",
        "mish",
        "tanh",
        "exponential",
        "softmax",
        "linear",
    ],
)
def test_activations(name):
    assert_equals_model(create_model(layers.Rescaling(3), layers.Activation(name)))


def test_branches_nested_models_operators_and_extra_axes():
    x = keras.Input((2,))
    shared = create_model(uat.SinusoidalLayer(2), layers.Dense(2, ops.sin))
    a, b = shared(x), shared(2 * x - 0.5)
    merges = layers.Add, layers.Multiply, layers.Subtract, layers.Average, layers.Maximum
    steps = uat.PolynomialLayer(2, degree=2)(layers.Reshape((2, 1))(x))
    components = [*(merge()([a, b]) for merge in merges), layers.Flatten()(steps)]
    components += [ops.exp(-(x[:, :1] ** 2)) / 3, ops.sum(a, axis=-1, keepdims=True)]
    assert_equals_model(perturb_weights(keras.Model(x, layers.Concatenate()(components))))


def test_several_named_inputs_and_outputs():
    a, b = keras.Input((1,), name="a"), keras.Input((1,), name="b")
    model = keras.Model([b, a], [a * b, a - b])
    p, q = sympy.symbols("p q")
    assert uat.expression(model, ["p", "q"]) == [p * q, q - p]
    assert str(uat.expression(model, ["a", "b"])) == "[a*b, a - b]"
    assert uat.expression(model, [p, q], x={"a": X[:, 0], "b": 0 * X[:, 1]}) == [0, q]


@pytest.mark.filterwarnings("ignore:When providing `inputs` as a dict")  # keys differ from names
def test_dict_inputs_get_their_own_names_and_dict_outputs_keep_their_keys(tmp_path):
    time, depth = keras.Input((1,), name="depth"), keras.Input((1,), name="time")
    outputs = {"total": 2 * time + 100 * depth, "both": ops.concatenate([time, depth], axis=1)}
    keras.Model({"time": time, "depth": depth}, outputs).save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    x = {"depth": X[:, 1] + 9, "time": 50 * X[:, 0]}
    for names, (t, d) in {
        ("time", "depth"): sympy.symbols("time depth"),
        ("depth", "time"): sympy.symbols("time depth"),
        ("t", "d"): sympy.symbols("t d"),
        ("depth", "t"): sympy.symbols("t depth"),
    }.items():
        expected = {"total": 2 * t + 100 * d, "both": [t, d]}
        assert uat.expression(model, names) == uat.expression(model, names, x=x) == expected
    assert uat.expression(model, ["t", "d"], x=x | {"time": 0 * X[:, 0]})[
        "total"
    ] == 100 * sympy.Symbol("d")


def test_rescaling_follows_channels_first(monkeypatch):
    monkeypatch.setattr("keras.src.backend.config._IMAGE_DATA_FORMAT", "channels_first")
    model = keras.Sequential([keras.Input((2, 1, 2)), layers.Rescaling([2, 3])])
    assert str(uat.expression(model)) == "[2*x0, 2*x1, 3*x2, 3*x3]"


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_rounding_in_an_ill_conditioned_model_is_not_a_mismatch(policy):
    kernel = [[1e4], [-1e4]]
    model = create_model(
        layers.Rescaling(1, 3000, dtype=policy),
        uat.ReLULayer(neurons=2, knot_initializer=[0, 0.01], kernel_initializer=kernel),
        uat.SinusoidalLayer(dtype=policy),
    )
    assert uat.expression(model).has(sympy.sin)


@pytest.mark.parametrize(
    "function",
    [lambda x: x * 1e-3 + 1e4, lambda x: ops.exp(-200 - x**2), lambda x: ops.log(x - 50)],
)
def test_rounding_underflow_and_nan_in_operations_are_not_mismatches(function):
    assert len(uat.expression(create_functional_model(function))) == 2


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="a TensorFlow-only function")
def test_legacy_hard_sigmoid_is_detected_where_a_model_of_timestamps_varies():
    from keras.src.legacy.backend import hard_sigmoid

    with uat.layers.float64_allowed():
        x = keras.Input((1,), dtype="float64")
        t = uat.IntervalScaling((1.7e9, 1.7e9 + 60), dtype="float64")(x)
        model = uat.layers.Float64Model(x, layers.Activation(hard_sigmoid, dtype="float64")(t))
    with pytest.raises(ValueError, match="differs from the model"):
        uat.expression(model)


@pytest.mark.parametrize(
    "create_layers",
    [
        lambda: [layers.Dense(64, "tanh") for _ in range(4)],
        lambda: [
            layers.Dense(40),
            layers.ReLU(),
            layers.Dense(40),
            uat.PolynomialLayer(40, widen=False),
        ],
        lambda: [uat.ReLULayer(neurons=100_000)],
        lambda: [uat.SinusoidalLayer(50) for _ in range(3)],
    ],
)
def test_huge_model_is_rejected_before_any_formula_is_built(create_layers, monkeypatch):
    monkeypatch.setattr("uat_keras.training.expression.model.apply_rule", None)
    with pytest.raises(ValueError, match="huge"):
        uat.expression(create_model(*create_layers()))


def test_wide_linear_layers_collapse_to_a_small_formula():
    assert_equals_model(create_model(layers.Dense(30), layers.Dense(30), layers.Dense(1)))


def test_polynomials_are_in_the_monomial_basis():
    layer = uat.PolynomialLayer(degree=3, interval=(0, 4), kernel_initializer=[[1], [2], [3]])
    formula = uat.expression(create_model(layer, features=1), "t")
    expected = np.polynomial.Chebyshev([0, 1, 2, 3], (0, 4)).convert(kind=np.polynomial.Polynomial)
    assert formula == sympy.expand(formula)
    np.testing.assert_allclose(np.float64(sympy.Poly(formula).all_coeffs()[::-1]), expected.coef)


def test_exported_fits_stay_exact_on_timestamps():
    t = np.linspace(0, 1, 400)
    x = 1.7e9 + 86400 * t
    y = 1e4 + np.sin(40 * t) + 9 * t**5 + 3 * np.abs(t - 0.4)
    fit = uat.fit(x, y, sinusoids=1, degree=5, kinks=1)
    actual = evaluate_formulas(uat.expression(fit.to_keras()), x[:, None])
    np.testing.assert_allclose(actual[:, 0], fit.predict(x), rtol=0, atol=1e-7)


def test_exponential_of_years_does_not_overflow():
    scaling = uat.IntervalScaling((2020.3, 2022))
    model = create_model(
        scaling, layers.Dense(2, "sigmoid"), uat.SEULayer(alpha_initializer=1), features=1
    )
    assert_equals_model(model, np.linspace(2020, 2022, 9)[:, None])


def test_tolerance_drops_and_rounds():
    wave = uat.SinusoidalLayer(
        3,
        amplitude_initializer=[1e-3, -2.001, 2e-3],
        period_initializer=[[3, -20.0002, 7]],
        shift_initializer=[0, -0.5003 + 4 * np.pi, 1],
    )
    model = create_model(
        wave, layers.Dense(1, kernel_initializer=keras.initializers.Constant(2)), features=1
    )
    formula = uat.expression(model, x=np.linspace(-5, 5, 999), tolerance=0.05)
    assert str(formula) == "4*sin(20*x - 0.5)"


def test_logarithms_weights_and_an_exponential_read_as_a_product():
    add = layers.Dense(1, kernel_initializer=lambda *_, **__: [[2.00001], [0.99999]])
    model = create_model(uat.SEULayer(alpha_initializer=-1), add, uat.SEULayer(alpha_initializer=1))
    table = pd.DataFrame(X + 4, columns=["girth", "height"])
    assert str(uat.expression(model, x=table)) == "girth**2*height"


@pytest.mark.parametrize("activation", ["exponential", "sigmoid", "silu", "softplus"])
def test_factor_of_an_exponential_is_rounded_too(activation):
    model = create_model(layers.Rescaling(0.7, 0.4), layers.Activation(activation), features=1)
    x = X[:, :1]
    formula, expected = uat.expression(model, x=x), to_numpy(model(x))
    np.testing.assert_allclose(
        evaluate_formulas(formula, x), expected, rtol=0, atol=1e-3 * np.ptp(expected)
    )
    assert all(float(f"{float(n):.5g}") == float(n) for n in formula.atoms(sympy.Float))


def test_knots_are_in_the_units_of_the_input():
    relu_layer = uat.ReLULayer(
        neurons=2, knot_initializer=[-0.5, 0.2], kernel_initializer=[[30], [-45]]
    )
    model = create_model(uat.IntervalScaling((1990, 2020)), relu_layer, features=1)
    formula = uat.expression(model, x=np.linspace(1990, 2020, 61))
    assert str(formula) == "-3*Max(0, x - 2008) + 2*Max(0, x - 1997.5)"


@pytest.mark.parametrize("seed", range(2))
def test_tolerance_holds_on_every_row(seed):
    keras.utils.set_random_seed(seed)
    x = np.random.default_rng(seed).standard_t(3, (3000, 2))
    components = uat.ReLULayer(3, neurons=4), uat.SinusoidalLayer(4), uat.PowerLayer(1)
    model = perturb_weights(create_model(*components), seed)
    shortened, exact = uat.expression(model, x=x, tolerance=0.05), uat.expression(model)
    assert np.abs(evaluate_formulas(shortened, x) - to_numpy(model(x))).max() <= 0.05 + 1e-4
    assert len(str(shortened)) < len(str(exact)) / 2


def create_functional_model(function):
    x = keras.Input((2,))
    return keras.Model(x, function(x))


class Doubled(layers.Dense):
    def call(self, x):
        return 2 * super().call(x)


@pytest.mark.parametrize(
    ("create", "options", "message"),
    [
        (lambda: create_model(layers.Lambda(abs, name="mine")), {}, "'mine', a Lambda"),
        (lambda: create_model(Doubled(1)), {}, "Doubled"),
        (
            lambda: create_model(layers.Dense(1, lambda x: x, name="d")),
            {},
            "activation <lambda> of 'd'",
        ),
        (
            lambda: create_functional_model(lambda x: layers.Softmax()(x, mask=np.array([[1, 0]]))),
            {},
            "argument mask",
        ),
        (
            lambda: create_functional_model(
                lambda x: layers.BatchNormalization()(x, training=True)
            ),
            {},
            "training=True",
        ),
        (
            lambda: create_functional_model(
                lambda x: create_model(layers.Dropout(0.01))(x, training=True)
            ),
            {},
            "training=True",
        ),
        (
            lambda: create_functional_model(lambda x: x - ops.sum(x, axis=0)),
            {},
            "differs from the model",
        ),
        (lambda: create_functional_model(ops.sum), {}, "options of 'sum"),
        (lambda: create_model(layers.Dense(512), features=784), {}, "huge"),
        (lambda: create_model(uat.SEULayer(alpha_initializer=np.nan)), {}, "NaN"),
        (lambda: keras.Sequential([layers.Dense(1)]), {}, "no weights yet"),
        (lambda: create_model(layers.Dense(1)), {"names": ["a", "a"]}, "2 different names"),
        (lambda: create_model(layers.Dense(1)), {"tolerance": 0.1}, "needs x"),
        (lambda: create_model(layers.Dense(1)), {"x": X[:, 0]}, "values in each row"),
    ],
)
def test_unsupported_models_raise_an_error_that_names_the_cause(create, options, message):
    with pytest.raises(ValueError, match=message):
        uat.expression(create(), **options)
