"""The layers train with their default arguments."""

import keras
import numpy as np
import pytest
from keras.layers import Dense

import uat_keras as uat

X = np.random.default_rng(0).standard_t(5, size=(400, 6))
Y = (X[:, 0] - np.abs(X[:, 1]) + np.tanh(X[:, 2])) / 2


def create_model(*layers):
    model = keras.Sequential([keras.Input(X.shape[1:]), *layers])
    model.compile(keras.optimizers.Adam(0.01), "mse")
    return model


def train_model(model, x=X):
    """Train `model` on `Y`, and return the loss of each epoch."""
    return uat.train(model, x, Y, epochs=30, batch_size=40, seed=0).history["loss"]


@pytest.fixture(autouse=True)
def random_seed():
    keras.utils.set_random_seed(0)


def test_deep_sinusoidal_network_is_smooth():
    model = keras.Sequential([uat.SinusoidalLayer(64) for _ in range(4)])
    x = np.linspace(-1, 1, 200)[:, None]
    assert np.corrcoef(np.ravel(model(x)), np.ravel(model(x + 0.01)))[0, 1] > 0.99


@pytest.mark.parametrize("initializer", ["glorot_uniform", "orthogonal"])
def test_matrix_initializer_sets_only_the_frequencies(initializer):
    layer = uat.SinusoidalLayer(6, kernel_initializer=initializer)
    layer(X)
    assert (layer.amplitude.numpy() == 1).all() and np.abs(layer.period).max() <= 1


@pytest.mark.parametrize("layer_class", [uat.PolynomialLayer, uat.PowerLayer])
def test_two_stacked_layers_learn_standardized_data(layer_class):
    assert train_model(create_model(layer_class(8), layer_class(1)))[-1] < 0.35 * Y.var()


def test_stacked_seus_stay_finite_at_a_high_learning_rate_and_on_large_inputs():
    layers = [layer for _ in range(4) for layer in (Dense(16), uat.SEULayer())]
    model = create_model(*layers, Dense(1))
    model.optimizer.build(model.trainable_weights)
    initial_state = [(v, v.numpy()) for v in (*model.variables, *model.optimizer.variables)]
    for scale, learning_rate in (1, 0.1), (255, 0.01):
        for variable, value in initial_state:  # reusing the model avoids a second trace
            variable.assign(value)
        model.optimizer.learning_rate = learning_rate
        assert np.isfinite(train_model(model, X * scale)).all()


def test_manually_frozen_weight_stays_frozen_after_loading(tmp_path):
    model = keras.Sequential([keras.Input((6,)), uat.SinusoidalLayer(2)])
    model.layers[0].period.trainable = False
    model.save(tmp_path / "model.keras")
    loaded = uat.load_model(tmp_path / "model.keras")
    assert [weight.name for weight in loaded.non_trainable_weights] == ["period"]
    np.testing.assert_array_equal(loaded(X), model(X))


def test_misspelled_argument_gets_a_suggestion():
    with pytest.raises(ValueError, match="did you mean kernel_initializer"):
        uat.SinusoidalLayer(1, kernel_intializer="ones")
