import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras import layers
from scipy import optimize

import uat_keras as uat
from uat_keras.training.polish.problem import ModelProblem

X = np.random.default_rng(0).normal(size=(45, 2)).astype("float32")
Y = np.sin(X[:, :1]) * X[:, 1:]


def test_polish_reaches_the_least_squares_solution():
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
    expected, (rss,), *_ = np.linalg.lstsq(np.c_[X, np.ones(45)], Y)
    starts = [[np.full((2, 1), value), np.zeros(1)] for value in (np.nan, 50)]
    assert uat.polish(model, X, Y, starts=starts) == pytest.approx(rss / 45, rel=1e-5)
    np.testing.assert_allclose(np.vstack(model.get_weights()), expected, atol=1e-4)


def test_polish_keeps_every_digit_of_y():
    x = np.linspace(0, 1, 20)
    model = keras.Sequential([layers.Dense(1, dtype="float64")])
    uat.polish(model, x, 1.7e9 + 10 * x)
    assert model.get_weights()[0].item() == pytest.approx(10, rel=1e-5)


def test_polish_leaves_out_masked_rows():
    y = np.ma.masked_greater(np.where(X[:, 0] > 1, 1e30, 3 * X[:, 0]), 1e9)
    assert uat.polish(keras.Sequential([layers.Dense(1)]), X, y) < 1e-10


def create_network(input_count=2, width=4, output_count=1, dtype="float64"):
    keras.utils.set_random_seed(0)
    hidden = [layers.Dense(width, "tanh", dtype=dtype) for _ in range(2)]
    inputs = keras.Input((input_count,), dtype=dtype)
    return keras.Sequential([inputs, *hidden, layers.Dense(output_count, dtype=dtype)])


def compute_mse(model, x=X, y=Y):
    return np.mean((np.asarray(model(x), float) - y) ** 2)


def solve_linear(y):
    return np.linalg.lstsq(np.c_[X, np.ones(45)].astype(float), y)[0]


@pytest.mark.parametrize("row_count", [30, 200])
def test_a_network_reaches_the_tolerance_with_fewer_or_more_rows_than_weights(row_count):
    x = np.linspace(-1, 1, row_count)[:, None]
    y, model = np.c_[np.sin(3 * x), np.exp(x)], create_network(1, 8, 2)
    mse = uat.polish(model, x, y, steps=300, tolerance=1e-7)
    assert 1e-18 < mse <= 1e-14
    assert compute_mse(model, x, y) == pytest.approx(mse, rel=1e-4, abs=0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_features_of_very_different_scales_are_all_fitted(dtype):
    model = keras.Sequential([layers.Dense(1, kernel_initializer="zeros", dtype=dtype)])
    uat.polish(model, X * [1e6, 1e-4], Y)
    expected = solve_linear(Y)[:2, 0] / [1e6, 1e-4]
    np.testing.assert_allclose(model.get_weights()[0][:, 0], expected, rtol=1e-2)


def test_named_inputs_and_outputs_are_matched_by_name():
    inputs = [keras.Input((1,), name=name) for name in "vu"]
    features = layers.concatenate(inputs)
    model = keras.Model(
        inputs, [layers.Dense(2, name="b")(features), layers.Dense(1, name="a")(features)]
    )
    frame = pd.DataFrame(np.c_[X, Y, X**2], columns=[*"vuapq"])
    uat.polish(model, {"u": frame.u, "v": frame.v}, {"a": frame.a, "b": frame[["p", "q"]]})
    for name, y in {"a": Y, "b": X**2}.items():
        weights = np.vstack(model.get_layer(name).get_weights())
        np.testing.assert_allclose(weights, solve_linear(y), atol=1e-3)


def test_dropout_is_off_and_frozen_weights_and_statistics_stay():
    frozen = layers.Dense(2, trainable=False)
    stack = [frozen, layers.BatchNormalization(), layers.Dropout(0.5), layers.Dense(1)]
    model = keras.Sequential([keras.Input((2,)), *stack])
    expected = [weight.numpy() for weight in model.non_trainable_weights]
    mse = uat.polish(model, X, Y)
    assert mse == pytest.approx(np.mean((np.c_[X, np.ones(45)] @ solve_linear(Y) - Y) ** 2), 1e-5)
    assert mse == pytest.approx(compute_mse(model))
    np.testing.assert_equal([weight.numpy() for weight in model.non_trainable_weights], expected)


def test_a_subclassed_float64_model_gets_every_digit_of_x():
    class Line(keras.Model):
        def __init__(self):
            super().__init__(dtype="float64")
            self.dense = layers.Dense(1, dtype="float64")

        def call(self, x):
            return self.dense(x)

    x = np.linspace(0, 1, 20)
    assert uat.polish(Line(), x, 3 * x) < 1e-28


def test_a_sign_constraint_gives_the_nonnegative_least_squares_solution():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 6)) + rng.normal(size=(30, 1)), rng.normal(size=30)
    layer = layers.Dense(1, use_bias=False, kernel_constraint="non_neg", dtype="float64")
    uat.polish(keras.Sequential([layer]), x, y)
    expected = optimize.nnls(x, y)[0]
    assert 0 < np.count_nonzero(expected) < 6
    np.testing.assert_allclose(layer.kernel[:, 0], expected, atol=1e-6)


def test_a_norm_constraint_gives_the_minimum_on_its_boundary():
    x = X @ [[1, 0.8], [0, 0.3]]
    y = x @ [3, -1]
    constraint = keras.constraints.MaxNorm(1)
    layer = layers.Dense(1, use_bias=False, kernel_constraint=constraint, dtype="float64")
    angles = np.linspace(-np.pi, np.pi, 20_001)
    expected = np.mean((np.c_[np.cos(angles), np.sin(angles)] @ x.T - y) ** 2, axis=1).min()
    assert uat.polish(keras.Sequential([layer]), x, y) == pytest.approx(expected, rel=1e-5)


def test_a_weight_with_an_infinite_derivative_does_not_block_the_others():
    model = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
    uat.polish(model, X, residual=lambda m, x: [m(x) - x[:, :1], tf.sqrt(m.weights[1])])
    np.testing.assert_allclose(model.get_weights()[0], [[1], [0]], atol=1e-5)


@pytest.mark.parametrize("decorate", [lambda function: function, tf.function])
def test_a_differential_equation_is_solved(decorate):
    @decorate
    def compute_residuals(model, t):
        with tf.GradientTape() as tape:
            tape.watch(t)
            u = model(t)
        return tape.gradient(u, t) + 2 * t * u, u[0] - 1

    model, t = create_network(1, 6), np.linspace(0, 1, 80)[:, None]
    compute_residuals(model, tf.constant(t))
    uat.polish(model, t, residual=compute_residuals, steps=200, tolerance=3e-8)
    np.testing.assert_allclose(model(t[1:] - 0.005), np.exp(-((t[1:] - 0.005) ** 2)), atol=1e-7)


def test_a_prediction_history_records_each_step():
    model, history = create_network(), uat.PredictionHistory(X)
    initial = model(X)
    mse = uat.polish(model, X, Y, steps=5, callbacks=[history])
    assert history.epochs == [1, 2, 3, 4, 5] and history.end.loss == history.losses[-1] == mse
    np.testing.assert_allclose(history.start.prediction, initial)
    expected = [np.mean((prediction - Y) ** 2) for prediction in history.predictions]
    np.testing.assert_allclose(history.losses, expected)
    assert history.losses == sorted(history.losses, reverse=True)


def test_a_callback_or_a_timeout_stops_the_steps():
    model, history = create_network(), keras.callbacks.History()
    assert compute_mse(model) == pytest.approx(uat.polish(model, X, Y, timeout=1e-9))
    stopping = keras.callbacks.EarlyStopping("loss", min_delta=9, restore_best_weights=True)
    mse = uat.polish(model, X, Y, callbacks=[stopping, history])
    assert history.epoch == [0, 1] and compute_mse(model) == pytest.approx(mse)


@pytest.mark.parametrize("call_count", [0, 1, 6, 25])
def test_an_interrupt_leaves_the_best_weights_so_far(call_count, monkeypatch):
    model, evaluate, errors = create_network(), ModelProblem.evaluate, []

    def evaluate_or_interrupt(problem, parameters):
        if len(errors) == call_count:
            raise KeyboardInterrupt
        errors.append((iterate := evaluate(problem, parameters)).rss / 45)
        return iterate

    monkeypatch.setattr(ModelProblem, "evaluate", evaluate_or_interrupt)
    initial_mse, start = compute_mse(model), [weight + 1 for weight in model.get_weights()]
    with pytest.raises(KeyboardInterrupt):
        uat.polish(model, X, Y, starts=[start])
    assert compute_mse(model) <= initial_mse * (1 if call_count < 25 else 0.9)


def test_starts_that_end_worse_leave_the_weights_unchanged():
    model = create_network()
    mse, expected = uat.polish(model, X, Y, steps=20), model.get_weights()
    assert uat.polish(model, X, Y, starts=[[0 * weight for weight in expected]]) == mse
    with pytest.raises(ValueError, match="at least one of `starts` to have finite weights"):
        uat.polish(model, X, Y, starts=[[np.nan * weight for weight in expected]])
    np.testing.assert_equal(model.get_weights(), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either `y` or `residual`. Received: neither"),
        ({"y": Y, "residual": max}, "Received: both"),
        ({"y": X}, r"model's outputs, \[\(1,\)\]. Received: \[\(2,\)\]"),
        ({"x": Y, "y": Y}, r"rows of shape \(2,\)"),
        ({"y": Y[1:]}, "same length"),
        ({"y": np.ma.masked_less(Y, 9)}, "a row without masked values"),
        ({"y": Y, "tolerance": 0}, "`tolerance` to be positive"),
        ({"residual": 1}, "`residual` to be a function"),
        ({"residual": lambda model, x: None}, "unless the tape watches x"),
        ({"residual": lambda model, x: x}, "a gradient for a trainable weight"),
        ({"residual": lambda model, x: model(x)[x[:, 0] > 0]}, "Replace a boolean mask"),
        (
            {"residual": lambda model, x: model(x) / 0},
            "`model` to have finite weights and a finite",
        ),
        ({"residual": lambda m, x: m(x) + tf.random.normal([], dtype=x.dtype)}, "on every call"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        uat.polish(create_network(), **{"x": X} | arguments)


def test_a_traced_function_that_hides_the_weights_is_rejected():
    model = create_network()
    predict = tf.function(model, autograph=False).get_concrete_function(X.astype(float))
    with pytest.raises(ValueError, match="Remove its decorator"):
        uat.polish(model, X, residual=lambda model, x: predict(x) + model(x))


def test_a_problem_beyond_the_size_limit_is_rejected():
    with pytest.raises(ValueError, match=r"10,501 trainable weights.*at most 50,000,000"):
        uat.polish(create_network(width=100), np.zeros((5000, 2)), np.zeros(5000))
