"""`Float64Model` keeps float64 on the backend in `KERAS_BACKEND`. See also `test_backends.py`."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
from keras import ops

import uat_keras as uat
from uat_keras.layers.exact import Float64Model, float64_allowed

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # JAX warns when it truncates
TIMESTAMPS = 1.7e9 + np.arange(64.0)
NETWORK = uat.interpolate(TIMESTAMPS, 1e7 + np.sin(TIMESTAMPS))
Y = NETWORK.predict(TIMESTAMPS)
EXTREME_X = np.random.default_rng(0).uniform(1, 5, (40, 2)) * [1e-23, 1e20]


def compute_features(xp, x):
    """Return functions of `x` whose values leave the range of float32, in `xp`'s operations."""
    a, b = x[:, :1], x[:, 1:]
    u = xp.log(a * b) / 7.1 + 0.1
    columns = [a**3 * 1e69, 1e60 / xp.power(b, 3.0), xp.sqrt(xp.abs(0.3 - u)), xp.exp(-u), 1.1**u]
    columns += [xp.tanh(u), xp.sin(u), xp.maximum(u, -0.7), xp.square(u), xp.power(-u, 0.3)]
    return xp.concatenate(columns, axis=-1)


@pytest.fixture
def graph():
    """A model of `keras.ops` and float64 layers, and its NumPy values at `EXTREME_X`."""
    with float64_allowed():
        x, dense = keras.Input((2,), dtype="float64"), keras.layers.Dense(1, dtype="float64")
        model = Float64Model(x, dense(compute_features(ops, x)))
    kernel = np.linspace(0.1, 0.2, 10)[:, None]
    model.set_weights([kernel, np.array([0.1])])
    return model, compute_features(np, EXTREME_X) @ kernel + 0.1


def test_graph_of_ops_predicts_in_float64(graph):
    model, expected = graph
    predictions = model.predict(EXTREME_X, verbose=0), model.predict_on_batch(EXTREME_X)
    for actual in (*predictions, ops.convert_to_numpy(model(EXTREME_X))):
        np.testing.assert_allclose(actual, expected, rtol=1e-13)


@pytest.mark.parametrize("load_model", [uat.load_model, keras.models.load_model])
def test_graph_of_ops_trains_and_reloads_in_float64(graph, load_model, tmp_path):
    model, expected = graph
    model.compile(keras.optimizers.SGD(2.0**-20, momentum=0.5), "mse")
    history = model.fit(EXTREME_X, expected + 1e-6, batch_size=40, verbose=0).history
    assert history["loss"] == pytest.approx([1e-12], rel=1e-5, abs=0)
    assert model.get_weights()[1] - 0.1 == pytest.approx(2e-6 * 2.0**-20, rel=1e-4, abs=0)
    model.save(tmp_path / "model.keras")
    loaded = load_model(tmp_path / "model.keras")
    for actual, saved in zip(
        loaded.weights + loaded.optimizer.variables, model.weights + model.optimizer.variables
    ):
        np.testing.assert_array_equal(actual.numpy(), saved.numpy())
    np.testing.assert_allclose(loaded.predict(EXTREME_X, verbose=0), expected, atol=1e-8, rtol=0)


def test_settings_are_restored_after_overlapping_blocks_in_two_threads():
    def get_settings():
        return keras.config.x64_mode(), str(ops.add(np.ones(1), 1).dtype)

    before = get_settings()
    with ThreadPoolExecutor(1) as thread, contextlib.ExitStack() as other_block:
        with float64_allowed():
            thread.submit(other_block.enter_context, float64_allowed()).result()
        assert "float64" in thread.submit(get_settings).result()[1]
        thread.submit(other_block.close).result()
    assert get_settings() == before


@pytest.mark.parametrize("x", [TIMESTAMPS, [TIMESTAMPS], {"x": TIMESTAMPS}], ids=type)
def test_exported_network_predicts_on_timestamps(x):
    np.testing.assert_allclose(NETWORK.to_keras().predict(x, verbose=0).ravel(), Y, 0, 1e-6)


def test_losses_and_metrics_are_float64():
    model = NETWORK.to_keras()
    model.compile(keras.optimizers.SGD(0.0), "mse", metrics=["mae"])
    assert model.evaluate(TIMESTAMPS, Y + 0.3, verbose=0) == pytest.approx([0.09, 0.3], 1e-4)
    logs = model.fit(TIMESTAMPS, Y + 0.3, validation_split=0.25, verbose=0).history
    assert logs["loss"] + logs["val_loss"] == pytest.approx([0.09, 0.09], 1e-4)
