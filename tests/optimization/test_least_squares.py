"""The optimizer, the covariance and the likelihoods, against SciPy and dense linear algebra."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares

from uat_keras.optimization.autocorrelation import Autocorrelation, select_correlation
from uat_keras.optimization.levenberg_marquardt import (
    Linearization,
    MarquardtDamping,
    Stage,
    TrustRegion,
    minimize_least_squares,
)
from uat_keras.optimization.linear import compute_chunked_qr_factor, compute_covariance_factor

T = np.linspace(0, 3, 40)
Y = 2 * np.sin(3 * T) + np.random.default_rng(0).normal(0, 0.05, 40)
STEP_CONTROLS = [MarquardtDamping(1e-2), TrustRegion(np.array([1.0, 0.3]))]


def linearize_sine(parameters):
    amplitude, frequency = parameters.T[..., None]
    residual = Y - amplitude * np.sin(frequency * T)
    jacobian = np.stack([np.sin(frequency * T), amplitude * T * np.cos(frequency * T)], axis=1)
    gradient = np.matvec(jacobian, residual)
    return Linearization(np.vecdot(residual, residual), jacobian @ jacobian.mT, gradient)


def solve_with_scipy(start, bounds=(-np.inf, np.inf)):
    tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-14)
    return least_squares(
        lambda p: p[0] * np.sin(p[1] * T) - Y, start, bounds=bounds, **tolerances
    ).x


@pytest.mark.parametrize("step_control", STEP_CONTROLS)
@pytest.mark.parametrize("upper", [(9, 9), (1.5, 9), (9, 2.9)])
def test_the_minimum_within_bounds_is_that_of_scipy(step_control, upper):
    bounds, start = (np.zeros(2), np.array(upper, float)), np.array([[1, 2.6]])
    actual = minimize_least_squares(
        linearize_sine, start, step_control, [Stage(1, 60)], bounds=bounds
    )
    assert actual == approx(solve_with_scipy(start[0], bounds), rel=1e-7)


@pytest.mark.parametrize("step_control", STEP_CONTROLS)
def test_successive_halving_finds_the_global_minimum_that_one_start_misses(step_control):
    starts = np.column_stack([np.ones(16), np.linspace(12, 0.5, 16)])
    stages = [Stage(16, 3), Stage(4, 30)]
    best = minimize_least_squares(linearize_sine, starts, step_control, stages)
    single = minimize_least_squares(linearize_sine, starts[:1], step_control, stages)
    assert np.abs(best) == approx(solve_with_scipy([2, 3]), rel=1e-7)
    assert abs(single[1] - 3) > 1


def test_the_covariance_of_a_chunked_factor_is_the_inverse_of_the_normal_matrix():
    jacobian = np.random.default_rng(1).normal(size=(50, 3)) * [1e-120, 1, 1e120]
    chunks = (chunk.T.copy() for chunk in np.split(jacobian, [2, 30]))
    factor = compute_covariance_factor(compute_chunked_qr_factor(chunks), 50)
    scales = np.array([1e-120, 1, 1e120])
    expected = np.linalg.inv((jacobian / scales).T @ (jacobian / scales))
    assert (factor * scales[:, None]) @ (factor * scales[:, None]).T == approx(expected)


def test_a_redundant_parameter_is_held_without_a_ridge_and_undetermined_with_one():
    jacobian = np.column_stack([T, T])
    held, undetermined = (compute_covariance_factor(jacobian, 40, ridge) for ridge in (0, 1e-12))
    assert np.linalg.norm(held, axis=1) == approx([1 / np.linalg.norm(T), 0], abs=1e-3)
    assert np.linalg.norm(undetermined, axis=1).min() > 1e4


def test_the_autocorrelated_deviance_is_that_of_the_dense_normal_distribution():
    root, noise_ratio, residual = 0.8, 0.5, np.random.default_rng(2).normal(size=30)
    lags = np.abs(np.subtract.outer(range(30), range(30)))
    covariance = root**lags / (1 - root**2) + noise_ratio * np.eye(30)
    quadratic_form = residual @ np.linalg.solve(covariance, residual)
    expected = 30 * np.log(quadratic_form) + np.linalg.slogdet(covariance).logabsdet
    correlation = Autocorrelation(30, 1, root, noise_ratio)
    assert correlation.compute_deviance(np.sum(correlation.whiten(residual) ** 2), 30) == approx(
        expected
    )


def test_a_random_walk_is_autocorrelated_and_its_steps_are_not():
    steps = np.random.default_rng(3).normal(size=400)
    assert select_correlation(steps.cumsum()).correlation_length > 100
    assert not select_correlation(steps).is_autocorrelated
