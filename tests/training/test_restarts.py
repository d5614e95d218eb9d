"""Each run of `train_restarts` equals `model.fit` from the same initial weights."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, optimizers

import uat_keras as uat
from uat_keras.training import restarts
from uat_keras.training.copies import clone_compiled_model, sample_initial_weights
from uat_keras.training.epochs import EpochLoop

X = np.random.default_rng(0).normal(size=(24, 2)).astype("float32")
Y = np.sin(X[:, :1]) * X[:, 1:]
LABELS = np.arange(24) % 3


def create_model(*model_layers, optimizer="sgd", loss="mse"):
    model = keras.Sequential([keras.Input((2,)), *model_layers])
    model.compile(optimizer, loss)
    return model


def create_sine_model():
    initializer = keras.initializers.RandomNormal(stddev=0.5, seed=1)
    return create_model(
        layers.Dense(2, trainable=False),
        uat.SinusoidalLayer(
            3, kernel_initializer=initializer, kernel_regularizer="l2", frozen=["shift"]
        ),
        layers.Lambda(lambda values: values / 2),
        layers.Dense(1, kernel_constraint="unit_norm", activity_regularizer="l1"),
        optimizer=optimizers.SGD(0.02, clipnorm=0.1, use_ema=True, ema_momentum=0.5),
        loss=lambda y, prediction: keras.ops.mean((y - prediction) ** 4, axis=-1),
    )


def create_classifier():
    return create_model(
        uat.ReLULayer(3, neurons=2),
        layers.BatchNormalization(center=False),
        uat.PolynomialLayer(3, degree=2, interval=(-3, 3)),
        layers.Softmax(),
        optimizer=optimizers.SGD(0.02, loss_scale_factor=1024),
        loss="sparse_categorical_crossentropy",
    )


def create_power_model():
    return create_model(
        uat.PowerLayer(1, frozen=["exponent"]),
        uat.SEULayer(alpha_initializer=0.1),
        optimizer=optimizers.Adam(0.01, epsilon=1e-3, global_clipnorm=0.5),
        loss="huber",
    )


def create_dropout_model():
    model = create_model(
        layers.Dense(3, "gelu"),
        layers.LayerNormalization(),
        layers.Dropout(0.3),
        layers.Dense(1, "tanh", use_bias=False),
        optimizer=optimizers.RMSprop(0.003, epsilon=1e-3, weight_decay=0.1),
        loss="log_cosh",
    )
    model.layers[0].bias.trainable = False
    model.layers[0].kernel.constraint = keras.constraints.MaxNorm(0.5)
    return model


@pytest.mark.parametrize(
    ("create_compiled_model", "y", "uses_xla"),
    [
        (create_sine_model, Y, True),
        (create_classifier, LABELS, True),
        (create_power_model, Y, True),
        (create_dropout_model, Y, False),
    ],
)
def test_last_run_matches_fit(create_compiled_model, y, uses_xla, force_long_job, monkeypatch):
    loops = []
    monkeypatch.setattr(restarts, "EpochLoop", lambda *a: loops.append(EpochLoop(*a)) or loops[0])
    monkeypatch.setattr(restarts, "MIN_SHARD_SIZE", 1)
    monkeypatch.setattr(restarts, "MAX_SHARDS", 2)  # the second shard is padded
    models = []
    for _ in range(2):
        keras.utils.set_random_seed(0)
        models.append(create_compiled_model())
    actual, expected = models
    result = uat.train_restarts(actual, X, y, runs=3, epochs=2, batch_size=12, seed=1)
    np.testing.assert_equal(actual.get_weights(), expected.get_weights())
    assert len(set(result.losses)) == 3
    assert loops[0].function.function_def.attr["_XlaMustCompile"].b == uses_xla
    best_loss = result.best_model.compute_loss(X, y, result.best_model(X))
    assert float(best_loss) == pytest.approx(result.losses.min(), rel=1e-4)

    clone, initializers = clone_compiled_model(actual, tf.constant(X))
    rng = np.random.default_rng(1)
    stacks = sample_initial_weights(clone.trainable_variables, initializers, 3, rng.spawn(1)[0])
    for variable, stack in zip(expected.trainable_variables, stacks, strict=True):
        variable.assign(stack[2])
    rows = np.concatenate([rng.permutation(24) for _ in range(2)])
    expected.run_eagerly = True
    expected.fit(X[rows], y[rows], batch_size=12, shuffle=False, verbose=0)
    for actual_weight, expected_weight in zip(result.weights(2), expected.weights, strict=True):
        np.testing.assert_allclose(actual_weight, expected_weight, atol=1e-4)


@pytest.mark.parametrize(
    ("create_compiled_model", "y", "uses_xla"),
    [(create_classifier, LABELS, True), (create_dropout_model, Y, False)],
)
def test_train_makes_the_same_choice_of_xla_and_matches_fit(
    create_compiled_model, y, uses_xla, assert_matches_fit, force_long_job
):
    model = assert_matches_fit(create_compiled_model, X, y, batch_size=12)
    ((loop, _),) = vars(model)["_uat_keras_loops"].loops.values()
    assert loop.function.function_def.attr["_XlaMustCompile"].b == uses_xla


def test_results_do_not_depend_on_the_core_count(monkeypatch):
    monkeypatch.setattr(restarts, "MIN_SHARD_SIZE", 100)
    monkeypatch.setattr(restarts, "MAX_EVALUATION_SIZE", 1)
    model, results = create_model(layers.Dense(1)), []
    for core_count in (1, 5):
        monkeypatch.setattr("os.process_cpu_count", lambda count=core_count: count)
        results.append(uat.train_restarts(model, X, Y, runs=16, epochs=5, batch_size=10, seed=0))
    np.testing.assert_array_equal(*(result.losses for result in results))
    for run, loss in enumerate(results[0].losses):
        kernel, bias = results[0].weights(run)
        assert loss == pytest.approx(np.mean((X @ kernel + bias - Y) ** 2), rel=1e-5)


def test_model_of_a_strategy_is_trained_outside_of_its_scope():
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = create_model(layers.Dense(1))
        with pytest.raises(ValueError, match="outside of a strategy's scope"):
            uat.train_restarts(model, X, Y, runs=2, epochs=100)
    result = uat.train_restarts(model, X, Y, runs=2, epochs=1000, jit_compile=False)
    (rss,) = np.linalg.lstsq(np.c_[X, np.ones(24)], Y)[1]
    np.testing.assert_allclose(result.losses, rss / 24, rtol=1e-3)


def test_subclassed_model_finds_the_frequency():
    class Wave(keras.Model):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.wave = uat.SinusoidalLayer()

        def call(self, x):
            return self.wave(x)

    model, x = Wave(), np.linspace(-2, 2, 32)
    model.compile(optimizers.SGD(0.2), "mse")
    result = uat.train_restarts(model, x, np.sin(2 * x), runs=16, epochs=150, seed=0)
    assert isinstance(result.best_model, Wave) and result.losses.min() < 1e-4


def test_every_weight_of_every_run_is_sampled_independently():
    class UnseededNoise(keras.Initializer):
        def __call__(self, shape, dtype=None):
            return tf.random.normal(shape)

    seeded = keras.initializers.RandomNormal(seed=1)
    model = create_model(
        uat.SinusoidalLayer(3, kernel_initializer=seeded),
        layers.Dense(1, bias_initializer=UnseededNoise()),
    )
    clone, initializers = clone_compiled_model(model, tf.constant(X))
    rng = np.random.default_rng(0)
    stacks = sample_initial_weights(clone.trainable_variables, initializers, 4, rng)
    assert len(set(np.concatenate(stacks, axis=None))) == 4 * model.count_params()


def test_adapted_normalization_is_kept():
    normalization = layers.Normalization()
    normalization.adapt(10 * X + 50)
    clone, _ = clone_compiled_model(create_model(normalization, layers.Dense(1)), tf.constant(X))
    np.testing.assert_array_equal(clone.layers[0](X), normalization(X))


def test_adapted_scalings_and_intervals_are_kept_whether_or_not_they_train():
    x = np.linspace(1990, 2020, 20)
    first = uat.IntervalScaling(target=(0, 5), learnable=True)
    last = uat.IntervalScaling(invert=True)
    model = keras.Sequential([keras.Input((1,)), first, uat.PolynomialLayer(), last])
    uat.adapt(model, x, 3 * x).compile(optimizers.SGD(0.0), "mse")
    best_model = uat.train_restarts(model, x, 3 * x, runs=2, epochs=1).best_model
    np.testing.assert_array_equal(best_model.layers[0].get_weights(), [[1990], [2020]])
    np.testing.assert_array_equal(best_model.layers[2].get_weights(), [[5970], [6060]])
    polynomial = best_model.layers[1]
    assert polynomial.interval == pytest.approx((0, 5)) and not polynomial.widen
    assert not np.allclose(polynomial.kernel, model.layers[1].kernel)


@pytest.mark.parametrize(
    ("layer_options", "optimizer", "options", "message"),
    [
        ({}, "lamb", {}, "Received: Lamb"),
        ({"trainable": False}, "sgd", {}, "trainable weights"),
        ({"kernel_initializer": "ones"}, "sgd", {}, "random initializer"),
        ({}, "sgd", {"callbacks": []}, "argument 'callbacks'"),
    ],
)
def test_unsupported_arguments_are_named(layer_options, optimizer, options, message):
    model = create_model(layers.Dense(1, **layer_options), optimizer=optimizer)
    with pytest.raises((ValueError, TypeError), match=message):
        uat.train_restarts(model, X, Y, runs=2, epochs=1, **options)
