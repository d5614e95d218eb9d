"""`approximate` with smooth activations and several inputs, checked at independent points."""

import itertools
import math
import re

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import uat_keras as uat
from uat_keras.construct.dense import search, solver

SQUARE = [(-1, 1), (-1, 1)]


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    """Spend less on saving neurons and before giving up. Neither affects the guarantee."""
    monkeypatch.setattr(search, "EFFORTS", [0.15 * search.WORK_PER_SECOND] * 4)
    monkeypatch.setattr(search, "ROUND_FRACTION", 0.1)
    monkeypatch.setattr(search, "MIN_WORK_BEFORE_FORECAST", 0.4 * search.WORK_PER_SECOND)


def draw_points(box, count=20_000):
    """Return random rows, some of them on faces and edges, and all the corners."""
    low, high = np.array(box, float).T
    x = low + (high - low) * np.random.default_rng(1).uniform(-0.1, 1.1, (count, len(box)))
    return np.vstack([x.clip(low, high), list(itertools.product(*box))])


def compute_errors(network, f, x):
    return np.abs(network.predict(x).ravel() - f(*x.T))


def evaluate_saddle(x, y):
    return np.sin(2 * x * y) + x


@pytest.mark.parametrize(
    ("f", "box", "activation", "tolerance"),
    [
        (lambda x: 1 / (1 + 9 * x**2), [(-1, 1)], "sin", 1e-12),
        (np.log, [(0.2, 3)], "tanh", 1e-9),
        (np.cos, [(0, 7)], "sigmoid", 1e-9),
        (evaluate_saddle, SQUARE, None, 1e-10),
        (evaluate_saddle, SQUARE, "tanh", 1e-4),
        (evaluate_saddle, SQUARE, "relu", 2e-2),
        (lambda x, y, z: np.exp(x * y) + z, [(0, 1)] * 3, "sin", 1e-6),
        (lambda *x: np.log(1 + sum(x)), [(0, 1)] * 8, "sin", 1e-3),
        (lambda x, y: np.sin(x - 1e9) * y * 1e9, [(1e9, 1e9 + 1), (0, 1e-9)], "sin", 1e-10),
        (lambda x, y: 1e6 + np.sin(20 * x) * np.exp(y / 1e5), [(0, 2), (0, 1e4)], "sin", 1e-6),
        (lambda x, y: 1e-200 * x * y, SQUARE, "sigmoid", 1e-204),
        (lambda x, y: 1e200 * np.sin(x / 1e100 + y), [(0, 1e100), (0, 1)], "sin", 1e194),
        (lambda x: x + np.exp(-(((x - 0.3) / 1e-3) ** 2)), [(-1, 1)], "tanh", 1e-3),
    ],
)
def test_tolerance_is_met_and_the_error_is_reported(f, box, activation, tolerance):
    network = uat.approximate(f, box, tolerance=tolerance, activation=activation)
    max_error = compute_errors(network, f, draw_points(box)).max()
    assert max_error <= tolerance and network.terms.activation == (activation or "sin")
    assert max_error <= network.accuracy.max_error + 0.05 * tolerance <= tolerance
    assert "faces and corners" in network.accuracy.method


@pytest.mark.parametrize("seed", range(6))
def test_tolerance_survives_an_independent_maximization_on_random_functions(seed):
    rng, input_count = np.random.default_rng(seed), 1 + seed % 3
    low, width = 10 ** rng.uniform(-3, 5, input_count), 10 ** rng.uniform(-3, 3, input_count)
    rates, center = rng.normal(size=(2, input_count))

    def f(*x):
        t = (np.stack(x, axis=-1) - low) / width
        return np.sin(2 * t @ rates) + 1 / (2 + np.sum((t - center) ** 2, axis=-1))

    box, tolerance = np.column_stack([low, low + width]), 10 ** rng.uniform(-4, -2)
    network = uat.approximate(f, box, tolerance=tolerance, activation=["sin", "tanh"][seed % 2])
    x = draw_points(box)
    for start in x[np.argsort(-compute_errors(network, f, x))[:5]]:
        worst = minimize(
            lambda t: -compute_errors(network, f, low + width * t[None])[0] / tolerance,
            (start - low) / width,
            bounds=[(0, 1)] * input_count,
        )
        assert -worst.fun <= 1


def test_uses_at_most_half_the_neurons_of_random_features(monkeypatch):
    monkeypatch.setattr(search, "EFFORTS", [search.WORK_PER_SECOND] * 4)
    network = uat.approximate(evaluate_saddle, SQUARE, tolerance=1e-5)
    rng, count, x = np.random.default_rng(0), 2 * network.neurons, draw_points(SQUARE, 2000)
    for scale in (1, 2, 4, 8):
        features = np.sin(x @ rng.uniform(-scale, scale, (2, count)) + rng.uniform(0, 7, count))
        fitted = features @ np.linalg.lstsq(features, evaluate_saddle(*x.T))[0]
        assert np.abs(fitted - evaluate_saddle(*x.T)).max() > 1e-5


def test_recovers_a_sum_of_two_sines():
    network = uat.approximate(lambda x, y: 2 * np.sin(3 * x - y) + np.cos(7 * y), SQUARE, 2)
    np.testing.assert_allclose(np.abs(network.terms.kernel), [[3, 0], [1, 7]], atol=1e-6)
    np.testing.assert_allclose(network.terms.weights, [2, 1], atol=1e-6)


@pytest.mark.parametrize("activation", ["sin", "tanh", "sigmoid"])
def test_tolerance_of_1e_4_is_met_in_float32(activation):
    network = uat.approximate(evaluate_saddle, SQUARE, tolerance=1e-4, activation=activation)
    layer, x = network.terms, draw_points(SQUARE)
    activate = getattr(np, activation, expit)
    z = np.float32(x - layer.origin) @ np.float32(layer.kernel) + np.float32(layer.bias)
    y = activate(z) @ np.float32(layer.weights) + np.float32(network.offset)
    assert y.dtype == np.float32 and np.abs(y - evaluate_saddle(*x.T)).max() <= 1e-4


def test_neurons_sets_the_size_and_the_seed_sets_the_network():
    first, same, other = (uat.approximate(evaluate_saddle, SQUARE, 5, seed=s) for s in (1, 1, 2))
    assert first.neurons == other.neurons == 5
    assert first.formula() == same.formula() != other.formula()
    errors = compute_errors(
        first, evaluate_saddle, np.random.default_rng(0).uniform(-1, 1, (9999, 2))
    )
    assert first.accuracy.mse == pytest.approx(np.mean(errors**2), rel=0.1)


def test_progress_gets_the_size_and_an_increasing_fraction():
    calls = []
    uat.approximate(evaluate_saddle, SQUARE, 3, progress=lambda *call: calls.append(call))
    texts, fractions = zip(*calls)
    assert texts[-1].startswith("3 neurons: error") and 0 < fractions[0] < fractions[-1] <= 1


def test_ignored_inputs_get_zero_weights():
    network = uat.approximate(lambda *x: np.exp(x[1] * x[4]), [(0, 1)] * 6, tolerance=1e-6)
    assert network.terms.kernel.any(axis=1).tolist() == [False, True, False, False, True, False]


def test_accepts_scalar_only_and_constant_functions():
    network = uat.approximate(lambda x, y: math.sin(x + max(y, -5)), SQUARE, tolerance=1e-6)
    assert network.neurons == 1 and network.predict([0.5, 0.2]) == pytest.approx(math.sin(0.7))
    for option in ({"neurons": 4}, {"tolerance": 1e-20}):
        constant = uat.approximate(lambda x, y: 3, SQUARE, **option)
        assert (constant.neurons, constant.formula(), constant.predict([0, 1])) == (0, "3", 3)


def test_list_of_one_interval_equals_that_interval():
    networks = [uat.approximate(np.sqrt, box, tolerance=1e-2) for box in ((0, 1), [(0, 1)])]
    assert networks[0].to_dict() == networks[1].to_dict()


def test_discontinuity_raises_with_its_location_and_the_best_error():
    with pytest.raises(ValueError, match="jumps by 1 at .* best network .* error of") as error:
        uat.approximate(lambda x, y: np.sin(x) + (x + 2 * y > 0.3), SQUARE, tolerance=1e-2)
    x, y = map(float, re.search(r"x0 = (\S+), x1 = (\S+)\. ", str(error.value)).groups())
    assert x + 2 * y == pytest.approx(0.3, abs=1e-5)


@pytest.mark.parametrize(
    ("f", "box", "options", "message"),
    [
        (np.abs, (-1, 1), {"tolerance": 1e-9, "activation": "sin"}, "too slowly.* error of .* x ="),
        (np.add, SQUARE, {"tolerance": 1e-16}, "rounding"),
        (np.add, SQUARE, {"neurons": 2001}, "at most 2,000"),
        (np.add, SQUARE, {"neurons": 2, "activation": "gelu"}, "one of 'relu'"),
        (np.add, SQUARE, {"neurons": 2, "progress": True}, "`progress`"),
        (np.add, SQUARE, {"neurons": 2, "seed": -1}, "`seed`"),
        (np.add, [(0, 1), (1, 1)], {"neurons": 2}, r"interval\[1\]"),
        (np.add, [(0, 1)] * 9, {"neurons": 2}, "at most 8"),
        (lambda x, y: np.sqrt(x), SQUARE, {"neurons": 2}, "nan at x0 = -1, x1 = -1"),
        (lambda x, y: math.log(y), SQUARE, {"neurons": 2}, "fails at x0 = -1, x1 = -1"),
    ],
)
def test_invalid_input_raises_an_error_that_names_the_cause(f, box, options, message):
    with pytest.raises(ValueError, match=message):
        uat.approximate(f, box, **options)


def test_exchange_equals_brute_force_selection_and_elimination():
    rng = np.random.default_rng(0)
    inputs, inner = np.c_[rng.uniform(-1, 1, (60, 2)), np.ones(60)], rng.normal(size=(14, 3))
    y = evaluate_saddle(*inputs.T[:2])

    def compute_rss(rows):
        return np.linalg.lstsq(np.c_[np.ones(60), np.tanh(inputs @ inner[sorted(rows)].T)], y)[1][0]

    rows = {0, 1, 2}
    for _ in range(4):
        rows = min((rows | {row} for row in set(range(14)) - rows), key=compute_rss)
    for _ in range(3):
        rows = min((rows - {row} for row in rows), key=compute_rss)
    problem = solver.Problem(solver.CHANNELS["tanh"], inputs, y[None], ridge=1e-12)
    solution = problem.exchange_neurons(inner[:3], inner[3:], added_count=4, size=4)
    assert sorted(solution.inner.tolist()) == sorted(inner[list(rows)].tolist())
    assert solution.rss == pytest.approx(compute_rss(rows))
