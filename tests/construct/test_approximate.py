"""`approximate`: ReLU networks with optimized knots, for a neuron count or a tolerance."""

import math

import numpy as np
import pytest
from scipy.optimize import differential_evolution, linprog

import uat_keras as uat


def evaluate_legendre(x):
    return (5 * x**3 - 3 * x) / 2


def evaluate_runge(x):
    return 1 / (1 + 25 * x**2)


def compute_errors(network, f, point_count=400_001):
    x = np.linspace(*network.interval, point_count)
    x = np.append(x, [term.knot for term in network.terms])
    return network.predict(x) - f(x)


def test_twenty_optimized_knots_meet_the_mse_bound_and_report_it():
    network = uat.approximate(evaluate_legendre, (-1, 1), neurons=20)
    mse = np.mean(compute_errors(network, evaluate_legendre) ** 2)
    assert network.neurons == 20 and mse <= 6.6e-6
    assert network.accuracy.mse == pytest.approx(mse, rel=0.01)


@pytest.mark.parametrize("f", [evaluate_runge, lambda x: np.sin(5 * x) * np.exp(x), np.cbrt])
def test_least_squares_mse_is_within_one_percent_of_differential_evolution(f):
    x = np.linspace(-1, 1, 1001)[:-1] + 0.001

    def compute_mse(knots):
        basis = np.c_[np.ones_like(x), x, np.maximum(x[:, None] - knots, 0)]
        return np.mean((basis @ np.linalg.lstsq(basis, f(x))[0] - f(x)) ** 2)

    global_search_mse = differential_evolution(compute_mse, [(-1, 1)] * 4, seed=0, popsize=10).fun
    assert (
        compute_mse(np.array([t.knot for t in uat.approximate(f, (-1, 1), 6).terms[1:-1]]))
        < 1.01 * global_search_mse
    )


@pytest.mark.parametrize(
    ("f", "interval", "tolerance", "min_neurons"),
    [
        (evaluate_legendre, (-1, 1), 1e-3, 42),
        (evaluate_runge, (-1, 1), 1e-3, 33),
        (np.sqrt, (0, 1), 1e-3, 17),
        (np.square, (0, 1), 1e-7, 1120),  # segments of width √(8ε)
        (lambda x: np.abs(x - 0.3), (-1, 1), 1e-9, 3),
        (lambda x: np.maximum(1 - np.abs(x - 0.123) / 1e-4, 0), (-1, 1), 1e-3, 5),
        (np.sin, (0, 200 * np.pi), 0.5, 202),  # one per extremum
        (np.sin, (0, 100), 1.01, 2),
        (np.floor, (0, 3.5), 0.6, 2),
        (lambda x: np.float32(x) ** 2, (0, 1), 1e-4, 37),  # with rounding noise
        (lambda x: np.square(x - 1.7e9), (1.7e9, 1.7e9 + 100), 0.5, 51),
    ],
)
def test_tolerance_is_met_with_a_near_minimal_neuron_count(f, interval, tolerance, min_neurons):
    network = uat.approximate(f, interval, tolerance=tolerance)
    max_error = np.abs(compute_errors(network, f)).max()
    assert max_error <= tolerance and network.neurons <= max(1.05 * min_neurons, min_neurons + 1)
    assert network.accuracy.max_error == pytest.approx(max_error, rel=0.01)


def test_no_smaller_network_with_knots_on_a_grid_meets_the_tolerance():
    """An independent lower bound: with fixed knots, the minimax error is a linear program."""
    x = np.linspace(-1, 1, 81)
    network = uat.approximate(evaluate_runge, (-1, 1), tolerance=0.12)
    assert network.neurons == 5
    for knots in [x[[i, j]] for i in range(20, 60, 4) for j in range(i + 4, 64, 4)]:
        basis, ones = np.c_[x**0, x, np.maximum(x[:, None] - knots, 0)], np.ones((81, 1))
        constraints = np.block([[basis, -ones], [-basis, -ones]])
        solution = linprog(
            [0, 0, 0, 0, 1],
            constraints,
            np.r_[evaluate_runge(x), -evaluate_runge(x)],
            bounds=(None, None),
        )
        assert solution.fun > 0.12


@pytest.mark.parametrize("seed", range(25))
def test_tolerance_is_met_on_random_functions(seed):
    rng = np.random.default_rng(seed)
    low, width = rng.normal() * 10.0 ** rng.integers(3), 10 ** rng.uniform(-2, 3)
    a, locations, rate = rng.normal(size=4), rng.random(3), 10 ** rng.uniform(0, 2.5)
    spike_width, tolerance = 10 ** rng.uniform(-4, -1), 10 ** rng.uniform(-5, -0.5)

    def f(x):
        t = (x - low) / width
        components = np.sin(rate * t**2), np.abs(t - locations[0]), np.abs(t - locations[1]) ** 0.6
        return a @ [*components, np.exp(-(((t - locations[2]) / spike_width) ** 2))]

    network = uat.approximate(f, (low, low + width), tolerance=tolerance)
    assert np.abs(compute_errors(network, f)).max() <= tolerance
    cusp = low + width * locations[1:2]
    assert abs(network.predict(cusp) - f(cusp)) <= tolerance


@pytest.mark.parametrize("option", [{"neurons": 40}, {"tolerance": 1e-3}])
def test_accepts_scalar_only_and_constant_functions(option):
    assert np.abs(compute_errors(uat.approximate(math.sin, (0, 3), **option), np.sin)).max() <= 1e-3
    relu_network = uat.approximate(lambda x: x if x > 0 else 0, (-1, 1), **option)
    assert relu_network.predict(0.5) == pytest.approx(0.5, abs=1e-3)
    assert uat.approximate(lambda x: 3, (0, 1), **option).predict([0, 1]) == pytest.approx([3, 3])


@pytest.mark.parametrize(
    ("f", "interval", "options", "message"),
    [
        (np.sin, (1, 0), {"neurons": 5}, "low < high"),
        (np.sin, (1, 1), {"tolerance": 1}, "low < high"),
        (np.sin, (0, 1), {"neurons": 1}, "at least 2"),
        (np.sin, (0, 1), {"neurons": 10**6}, "at most 100,000"),
        (np.sin, (0, 1), {}, "exactly one"),
        (np.sin, (0, 1), {"tolerance": 0}, "positive"),
        (np.sin, (0, 1), {"tolerance": 1e-17}, "rounding"),
        (np.sin, (0, 1), {"tolerance": 1e-12}, "limit of 100,000"),
        (np.sqrt, (-1, 1), {"neurons": 5}, "nan at x = -1"),
        (lambda x: 1 / x, (-1, 1), {"tolerance": 1}, "inf at x = 0"),
        (math.log, (0, 1), {"neurons": 5}, "fails at x = 0"),
        (lambda x: x > 0.3, (0, 1), {"tolerance": 0.1}, "jumps by 1 at x = 0.3,"),
        (lambda x: 0.2 * np.sin(1e9 * x), (0, 1), {"tolerance": 1}, "too steep or too rough"),
        (np.tan, (0, 3), {"tolerance": 0.1}, "x = 1.57"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(f, interval, options, message):
    with pytest.raises(ValueError, match=message):
        uat.approximate(f, interval, **options)


def test_non_elementwise_function_is_called_once_per_element():
    network = uat.approximate(lambda x: x * np.max([x, 0 * x]), (-1, 1), neurons=20)
    x = np.linspace(-1, 1, 101)
    np.testing.assert_allclose(network.predict(x), x * np.maximum(x, 0), atol=1e-3)
