"""`adapt`, on the backend in `KERAS_BACKEND`. See also `layers/test_backends.py`."""

import keras
import numpy as np
import pandas as pd
import pytest
from keras.layers import Add, Dense

import uat_keras as uat
from uat_keras.articles import adam

to_numpy = keras.ops.convert_to_numpy
X = np.random.default_rng(0).uniform(-3, 3, 400)
Y = 2 * np.sin(7 * X - 1) + np.sin(19 * X) + 5


def create_model(*layers, inputs=1):
    return keras.Sequential([keras.Input((inputs,)), *layers])


def compute_mse(model, x, y):
    actual = to_numpy(model(np.reshape(x, (len(x), -1))))
    return np.mean((actual.reshape(np.shape(y)) - y) ** 2)


def fit_model(model, x, y, epochs):
    model.compile("adam", "mse")
    model.fit(x, y, epochs=epochs, verbose=0)
    return model


def test_articles_target_is_found_from_every_seed():
    x, y, x_test, y_test = adam.create_dataset()
    models = [uat.adapt(uat.create_periodic_model(seed=seed), x, y) for seed in range(4)]
    assert all(compute_mse(model, x_test, y_test) < 1e-6 for model in models)
    assert compute_mse(fit_model(models[0], x, y, 5), x_test, y_test) < 0.01


@pytest.mark.parametrize("neurons", [1, 16])
def test_sinusoid_sampled_at_integers_is_not_aliased(neurons):
    x = np.arange(100.0)
    model = uat.adapt(create_model(uat.SinusoidalLayer(neurons), Dense(1)), x, np.sin(x))
    assert compute_mse(model, x + 100.5, np.sin(x + 100.5)) < 1e-6


@pytest.mark.parametrize("name", ["airline", "co2", "champagne"])
def test_annual_cycle_is_extrapolated(reference_directory, name):
    table = uat.read_table(reference_directory / f"{name}.csv")
    is_finite = np.isfinite(table.y)
    x, y = table.x[is_finite], table.y[is_finite]
    x = x.astype("datetime64[D]").astype(float) / 365.25 if x.dtype.kind == "M" else x
    t = uat.IntervalScaling()(inputs := keras.Input((1,)))
    parts = [Dense(1)(uat.SinusoidalLayer(16)(t)), uat.PolynomialLayer(degree=2)(t)]
    train_count = len(x) * 4 // 5
    model = uat.adapt(keras.Model(inputs, Add()(parts)), x[:train_count], y[:train_count])
    curves = np.column_stack([to_numpy(model(x[train_count:, None])), y[train_count:]])
    line = np.vander(x[train_count:], 2)
    cycles = curves - line @ np.linalg.lstsq(line, curves)[0]
    assert np.corrcoef(cycles.T)[0, 1] > 0.8


@pytest.mark.parametrize("inputs", [2, 3, 6])
def test_waves_across_several_inputs(inputs):
    rng = np.random.default_rng(inputs)
    x, directions = rng.uniform(-1, 1, (1500, inputs)), rng.normal(0, 16 / inputs, (inputs, 2))
    y = np.sin(x @ directions + 1) @ [2, 1]
    model = create_model(uat.SinusoidalLayer(6), Dense(1), inputs=inputs)
    assert compute_mse(uat.adapt(model, x[:1000], y[:1000]), x[1000:], y[1000:]) < 1e-4


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [create_model(uat.SinusoidalLayer(5)), create_model(Dense(1), inputs=5)],
        lambda: [uat.SinusoidalLayer(4), keras.layers.BatchNormalization(), Dense(3), Dense(1)],
        lambda: [uat.SinusoidalLayer(2), Dense(1), uat.IntervalScaling(invert=True)],
    ],
)
def test_downstream_linear_layers_are_solved(layers):
    assert compute_mse(uat.adapt(create_model(*layers()), X, Y), X, Y) < 1e-5


def test_each_output_gets_its_own_wave():
    y = np.c_[np.sin(7 * X), 3 * np.cos(11 * X)]
    assert compute_mse(uat.adapt(create_model(uat.SinusoidalLayer(2)), X, y), X, y) < 1e-6


def test_polynomial_matches_numpy_least_squares():
    x, y = 2000 + 100 * X, np.exp(X)
    model = uat.adapt(create_model(uat.PolynomialLayer(degree=5)), x, y)
    assert compute_mse(model, x, np.polynomial.Polynomial.fit(x, y, 5)(x)) < 1e-6


def test_each_layer_is_initialized_from_its_inputs():
    layers = [uat.IntervalScaling(target=(10, 20)), uat.ReLULayer(neurons=4)]
    layers += [uat.PolynomialLayer(), uat.PowerLayer()]
    x = np.linspace(1990, 2020, 101)[:, None]
    uat.adapt(create_model(*layers), x)
    np.testing.assert_allclose(layers[1].knot.numpy()[0], [10, 12.5, 15, 17.5], 1e-5)
    hidden = to_numpy(layers[1](layers[0](x)))
    np.testing.assert_allclose(layers[2].interval, [hidden.min(), hidden.max()], 1e-5)
    assert (to_numpy(layers[2](hidden)) > layers[3].shift.numpy()).all()


def test_known_periods_stay_fixed_through_training_and_saving(tmp_path):
    periods = [2 * np.pi / 7, 2 * np.pi / 19]
    model = uat.adapt(create_model(uat.SinusoidalLayer(2, periods=periods), Dense(1)), X, Y)
    model.save(tmp_path / "model.keras")
    loaded = uat.load_model(tmp_path / "model.keras")
    assert compute_mse(loaded, X, Y) == compute_mse(model, X, Y) < 1e-6
    np.testing.assert_array_equal(fit_model(loaded, X, Y, 1).layers[0].period, [[7, 19]])


def test_timestamps_work_in_a_float64_model():
    x = 1.7e9 + np.arange(300.0)
    with uat.layers.float64_allowed():
        t = uat.IntervalScaling(dtype="float64")(inputs := keras.Input((1,), dtype="float64"))
        model = uat.layers.Float64Model(inputs, uat.SinusoidalLayer()(t))
    assert compute_mse(uat.adapt(model, x, np.sin(x / 3)), x, np.sin(x / 3)) < 1e-6


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X + 2000, Y, r"put uat.IntervalScaling\(\) in front"),
        (X + 1.7e9, Y, "Float64Model"),
        (X, Y[1:], "same length"),
        (X, np.c_[Y, Y], "to match the model's output"),
        (np.r_[X[1:], np.nan], Y, "NaN at index 399"),
    ],
)
def test_invalid_data_raises_and_leaves_the_model_unchanged(x, y, message):
    model = create_model(
        uat.PolynomialLayer(degree=1), uat.IntervalScaling(target=(0, 9)), Dense(1)
    )
    (inputs,), (outputs,) = model.inputs, model.outputs
    model = keras.Model(inputs, outputs + uat.SinusoidalLayer()(inputs))
    before = model.get_weights(), model.get_config()
    with pytest.raises(ValueError, match=message):
        uat.adapt(model, x, y)
    np.testing.assert_equal((model.get_weights(), model.get_config()), before)


def test_fixed_periods_after_a_scaling_are_rejected_and_each_remedy_works():
    x = np.linspace(1990, 2020, 360)
    y = np.sin(2 * np.pi * x)
    for scaling in (uat.IntervalScaling(), uat.IntervalScaling().adapt(x)):
        with pytest.raises(ValueError, match="give that layer x itself"):
            uat.adapt(create_model(scaling, uat.SinusoidalLayer(periods=[1])), x, y)
    trend = uat.PolynomialLayer()(uat.IntervalScaling()(inputs := keras.Input((1,))))
    parallel = keras.Model(inputs, trend + uat.SinusoidalLayer(periods=[1])(inputs))
    fixed = uat.IntervalScaling((1990, 2020), trainable=False)
    for model in (parallel, create_model(fixed, uat.SinusoidalLayer(periods=[1 / 15]))):
        assert compute_mse(uat.adapt(model, x, y), x, y) < 1e-4


@pytest.mark.parametrize(
    ("x", "remedy"),
    [
        (np.arange(3).astype("datetime64[D]"), "timedelta64"),
        (pd.Series(pd.date_range("2020", periods=3, tz="UTC")), "timedelta64"),
        (pd.DataFrame({"town": ["a", "b", "c"]}), "text, such as 'a'; convert"),
    ],
)
def test_dates_and_text_are_rejected_with_a_remedy(x, remedy):
    with pytest.raises(ValueError, match=remedy):
        uat.adapt(create_model(uat.SinusoidalLayer()), x, Y[:3])
    with pytest.raises(ValueError, match=remedy):
        uat.IntervalScaling().adapt(x)


def test_normalization_is_adapted_unless_it_has_statistics():
    x = np.c_[3000 + 800 * X, Y]
    unadapted, adapted = keras.layers.Normalization(), keras.layers.Normalization()
    adapted.adapt(2 * x)
    preset = keras.layers.Normalization(mean=1, variance=1e6)
    for layer, mean, deviation in (
        (unadapted, x.mean(axis=0), x.std(axis=0)),
        (adapted, 2 * x.mean(axis=0), 2 * x.std(axis=0)),
        (preset, 1, 1e3),
    ):
        uat.adapt(create_model(layer, uat.ReLULayer(), inputs=2), x, Y)
        np.testing.assert_allclose(to_numpy(layer(x)), (x - mean) / deviation, atol=1e-5)


@pytest.mark.parametrize(
    "layer_class", [keras.layers.Normalization, keras.layers.BatchNormalization]
)
def test_fixed_periods_after_a_keras_normalization_are_rejected(layer_class):
    with pytest.raises(ValueError, match="give that layer x itself"):
        uat.adapt(
            create_model(layer_class(), uat.SinusoidalLayer(periods=[1])), X, np.sin(2 * np.pi * X)
        )


@pytest.mark.parametrize(
    ("create_layers", "class_count", "loss"),
    [
        (lambda: [uat.ReLULayer(4, neurons=10), Dense(1, "sigmoid")], 2, None),
        (lambda: [uat.ReLULayer(neurons=10), keras.layers.Activation("sigmoid")], 2, None),
        (lambda: [uat.SinusoidalLayer(4), Dense(1)], 2, keras.losses.BinaryCrossentropy),
        (lambda: [uat.ReLULayer(4, neurons=20), Dense(3, "softmax")], 3, None),
        (lambda: [uat.PolynomialLayer(3, degree=2), keras.layers.Softmax()], 3, None),
    ],
)
def test_classifiers_are_solved_through_the_activation(create_layers, class_count, loss):
    x, model = X / 3, create_model(*create_layers())
    labels = np.minimum(np.abs(x) * class_count, class_count - 1).astype(int)
    if loss:
        model.compile("adam", loss(from_logits=True))
    config = model.layers[-1].get_config()
    scores = to_numpy(uat.adapt(model, x, labels)(x[:, None]))
    predicted = scores.argmax(axis=1) if class_count > 2 else scores[:, 0] > (0 if loss else 0.5)
    assert np.mean(predicted == labels) > 0.95
    assert model.layers[-1].get_config() == config
    assert loss or 0 <= scores.min() < scores.max() <= 1


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "exponential", "softplus", "softmax"])
def test_real_targets_are_solved_through_the_activation(activation):
    arguments = np.c_[X**2 / 2 - 2, -X]
    y = to_numpy(keras.activations.get(activation)(keras.ops.array(arguments, "float32")))
    model = create_model(uat.PolynomialLayer(2, degree=2), Dense(2, activation))
    assert compute_mse(uat.adapt(model, X, y), X, y) < 1e-6 * y.var()


@pytest.mark.parametrize(
    "create_layers",
    [
        lambda: [uat.ReLULayer(neurons=30)],
        lambda: [uat.ReLULayer(3, neurons=30), Dense(1, "softplus")],
        lambda: [uat.PowerLayer(neurons=3)],
        lambda: [uat.SinusoidalLayer()],
    ],
)
def test_the_units_of_x_do_not_change_the_fit(create_layers):
    x = np.linspace(4, 7, 300)
    y = 2 + np.sin(x)
    for scale in (1e-7, 10):
        model = uat.adapt(create_model(*create_layers()), scale * x, y)
        assert compute_mse(model, scale * x, y) < 2e-3 * y.var()


def test_knots_on_a_narrow_range_survive_training():
    x, y = np.linspace(400e-9, 700e-9, 64), np.sin(np.linspace(0, 6, 64))
    model = uat.adapt(create_model(uat.ReLULayer(neurons=30)), x, y)
    assert compute_mse(fit_model(model, x, y, epochs=2), x, y) < 1e-4


def test_dense_layer_on_a_small_raw_input_is_solved():
    inputs = keras.Input((1,))
    model = keras.Model(inputs, Dense(1)(inputs) + uat.SinusoidalLayer()(inputs))
    y = X + np.sin(7 * X)
    assert compute_mse(uat.adapt(model, 1e-12 * X, y), 1e-12 * X, y) < 1e-6


def test_nullable_and_boolean_columns_are_read():
    frame = pd.DataFrame({"x": X, "count": np.arange(400) % 5, "flag": X > 1}).convert_dtypes()
    y = frame["x"] + frame["count"] + 3 * frame["flag"]
    values, model = frame.to_numpy(float), create_model(uat.ReLULayer(), inputs=3)
    assert compute_mse(uat.adapt(model, frame, y), values, y.to_numpy(float)) < 1e-6
    np.testing.assert_array_equal(uat.IntervalScaling().adapt(frame).source[1], values.max(axis=0))
    frame.loc[7, "count"] = pd.NA
    with pytest.raises(ValueError, match="NaN at index 7"):
        uat.adapt(model, frame, y)
