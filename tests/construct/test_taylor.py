"""`taylor`: the network of a Taylor polynomial."""

import math

import numpy as np

import uat_keras as uat


def test_matches_the_function_on_both_sides_of_the_expansion_point():
    network = uat.taylor([math.e] * 20, 1, (-1, 3), f=np.exp)
    x = np.linspace(-1, 3, 9)
    np.testing.assert_allclose(network.predict(x), np.exp(x), rtol=1e-10)
    np.testing.assert_allclose(network.to_keras()(x)[:, 0], np.exp(x), rtol=1e-10)
    assert uat.taylor([0, 1, 0, -1], 0, (-1, 1)).formula(1e-3) == "x - 0.1667*x**3"


def test_high_degree_keras_model_trains_without_diverging():
    model, x = uat.taylor([1] * 20, 0, (-3, 3)).to_keras(), np.linspace(-3, 3, 300)
    model.compile("adam", "mse")
    assert model.fit(x, np.exp(x), epochs=5, verbose=0).history["loss"][-1] < 0.01
