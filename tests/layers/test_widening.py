"""A `PolynomialLayer` that trains from a zero kernel while its inputs widen."""

import keras
import numpy as np
import pytest

import uat_keras as uat
from uat_keras.layers import polynomial
from uat_keras.layers.widening import widen_series

X = np.random.default_rng(0).standard_t(4, (1600, 1)).astype("float32")
Y = np.sin(X) + 0.3 * X


def create_model(**options):
    model = keras.Sequential([keras.Input((1,)), uat.PolynomialLayer(degree=8, **options)])
    model.compile(keras.optimizers.Adam(0.02), "mse", steps_per_execution=50)
    return model


def compute_mse(model):
    return np.mean((model(X) - Y) ** 2)


@pytest.fixture(scope="module")
def trained_model():
    keras.utils.set_random_seed(0)
    model = create_model()
    model.fit(X, Y, epochs=10, verbose=0)
    return model


def test_heavy_tailed_inputs_train_as_well_as_on_a_known_interval(trained_model):
    reference = create_model(interval=(X.min(), X.max()))
    reference.fit(X, Y, epochs=10, verbose=0)
    assert trained_model.layers[0].interval == pytest.approx((X.min(), X.max()))
    assert compute_mse(trained_model) < 2 * compute_mse(reference)


def test_a_call_or_a_zero_step_on_wider_inputs_changes_nothing(trained_model):
    expected = trained_model.get_weights()
    trained_model(3 * X, training=True)
    trained_model.optimizer.learning_rate = 0.0
    trained_model.fit(3 * X, Y, verbose=0)
    np.testing.assert_equal(trained_model.get_weights(), expected)


def test_basis_is_converted_only_for_inputs_outside_a_given_polynomial(monkeypatch):
    calls = []
    monkeypatch.setattr(polynomial, "widen_series", lambda *a: calls.append(a) or widen_series(*a))
    create_model()(X, training=True)
    given = create_model(kernel_initializer="normal")
    given(X.clip(-1, 1), training=True)
    assert not calls
    given(X.clip(-1.1, 1.1), training=True)
    assert len(calls) == 1


def test_restarts_train_on_heavy_tailed_inputs():
    runs = uat.train_restarts(create_model(), X, Y, runs=2, epochs=10, seed=0)
    assert runs.losses.max() < 0.5 * Y.var()
