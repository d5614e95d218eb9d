"""`interpolate`: the ReLU network through given points."""

import numpy as np
import pytest

import uat_keras as uat


def evaluate_legendre(x):
    return (5 * x**3 - 3 * x) / 2


@pytest.mark.parametrize(
    "arguments", [(np.square, (-2, 2), 3), ([2, -2, 0], [4, 4, 0]), ([(-2, 4), (0, 0), (2, 4)],)]
)
def test_reproduces_equation_7_from_a_function_columns_or_points(arguments):
    network = uat.interpolate(*arguments)
    assert network.formula() == "-2*relu(x + 2) + 4*relu(x) - 2*relu(x - 2) + 4"
    assert network.predict([-1e15, -3, 1, 3, 1e15]).tolist() == [4, 4, 2, 4, 4]
    weights = [weight.ravel().tolist() for weight in network.to_keras().get_weights()]
    assert weights == [[-2, 4, -2], [4], [-2, 0, 2]]


def test_reproduces_the_mse_of_figure_7_to_seven_digits():
    network, x = uat.interpolate(evaluate_legendre, (-1, 1), neurons=20), np.linspace(-1, 1, 200)
    for y in (network.predict(x), network.to_keras().predict(x, verbose=0)[:, 0]):
        assert f"{np.mean((y - evaluate_legendre(x)) ** 2):.6e}" == "7.614872e-05"


def test_duplicate_x_raises():
    with pytest.raises(ValueError, match="two at x = 1"):
        uat.interpolate([0, 1, 1], [0, 1, 2])
