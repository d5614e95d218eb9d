"""The choice of XLA changes nothing but rounding, and traces are cached."""

import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, optimizers

import uat_keras as uat
from uat_keras.training import graphs

X = np.random.default_rng(0).normal(size=(24, 2)).astype("float32")
Y = np.sin(X[:, :1]) + X[:, 1:]
LABELS = np.arange(24) % 3
SPARSE_LOSS = "sparse_categorical_crossentropy"


def create_model(*model_layers, loss="mse", input_shape=(2,), optimizer="sgd", **options):
    model = keras.Sequential([keras.Input(input_shape), *model_layers])
    model.compile(optimizer, loss, **options)
    return model


@pytest.mark.parametrize("device_type", ["CPU", "GPU"])
@pytest.mark.parametrize("compile_option", ["auto", True, False])
def test_policy_follows_compile_unless_train_overrides_it(device_type, compile_option, monkeypatch):
    layer = layers.Dense(1)
    model = create_model(layer)
    devices = [tf.config.PhysicalDevice(f"/physical_device:{device_type}:0", device_type)]
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda: devices)
    model.compile("sgd", "mse", jit_compile=compile_option)
    fit_uses_xla = compile_option is True or (compile_option, device_type) == ("auto", "GPU")
    assert model.jit_compile is fit_uses_xla

    def choose_policy(jit_compile, step_count):
        return graphs.choose_xla_policy(model, jit_compile, step_count, step_count)

    assert choose_policy("auto", 1) == (fit_uses_xla, fit_uses_xla)
    assert choose_policy("auto", 10**6) == (fit_uses_xla or device_type == "CPU", fit_uses_xla)
    assert choose_policy(True, 1) == (True, True)
    assert choose_policy(False, 10**6) == (False, False)
    layer.supports_jit = False
    assert choose_policy(True, 10**6) == choose_policy("auto", 10**6) == (False, False)


def test_loss_that_xla_cannot_compile_matches_fit(assert_matches_fit, force_long_job):
    def compute_loss(y, prediction):
        doubled = tf.numpy_function(lambda values: 2 * values, [y], tf.float32)
        return tf.reduce_mean((tf.reshape(doubled, tf.shape(prediction)) - prediction) ** 2)

    assert_matches_fit(lambda: create_model(layers.Dense(1), loss=compute_loss), X, Y)


class CheckedLogarithm(layers.Layer):
    def call(self, x):
        return tf.debugging.check_numerics(tf.math.log(x + 1), "not finite")


@pytest.mark.parametrize(
    ("create_layers", "x", "y"),
    [
        (lambda: [layers.Embedding(5, 1), layers.Flatten()], np.arange(24) // 4, Y),
        (lambda: [layers.Dense(3, "softmax")], X[:, 0], np.r_[LABELS[1:], 3]),
        (lambda: [CheckedLogarithm(), layers.Dense(1)], -np.arange(24) / 20, Y),
    ],
)
def test_long_job_keeps_the_runtime_checks_of_fit(create_layers, x, y, force_long_job):
    loss = SPARSE_LOSS if y.ndim == 1 else "mse"
    model = create_model(*create_layers(), input_shape=(1,), loss=loss)
    with pytest.raises(tf.errors.InvalidArgumentError):
        uat.train(model, x, y, epochs=1, batch_size=8)


def test_alternating_short_and_long_jobs_are_traced_once_each(caplog):
    calls = []
    model = create_model(layers.Dense(1), layers.Lambda(lambda x: calls.append(x) or x))
    recorder = uat.PredictionHistory(X, every=500)
    for epochs in (1, 1000):
        uat.train(model, X, Y, epochs=epochs, callbacks=[recorder])
    calls.clear()
    for epochs in [1, 1000] * 6:  # TensorFlow warns of retracing after five calls
        uat.train(model, X, Y, epochs=epochs, callbacks=[recorder])
    assert not calls and not caplog.records and recorder.epochs[-1] == 7000


def test_cache_is_invalidated_by_compiling_and_freezing_and_freed_with_the_model(tmp_path):
    model = create_model(
        layers.Dense(2), layers.Dense(1), optimizer=optimizers.SGD(0.0), metrics=["mae"]
    )
    mae = uat.train(model, X, Y, epochs=1).history["mae"]
    model.compile(model.optimizer, "mae")
    assert uat.train(model, X, Y, epochs=1).history["loss"] == pytest.approx(mae)
    model.optimizer.learning_rate = 0.1
    model.layers[0].trainable = False
    initial_weights = model.get_weights()
    uat.train(model, X, Y, epochs=1)
    is_unchanged = list(map(np.array_equal, model.get_weights(), initial_weights, strict=True))
    assert is_unchanged[:3] == [True, True, False]
    model.save(tmp_path / "model.keras")
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
