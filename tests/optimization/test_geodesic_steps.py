"""`iterate_geodesic_steps`, against known minima and SciPy."""

import numpy as np
import pytest
from scipy.optimize import least_squares

from uat_keras.optimization import levenberg_marquardt
from uat_keras.optimization.levenberg_marquardt import Iterate, NormalEquations


class Problem:
    """The equations `function(parameters) = 0`, differentiated by a complex step."""

    def __init__(self, function):
        self.function = function

    def evaluate(self, parameters):
        residuals = -self.function(parameters)
        return Iterate(parameters, residuals, np.nan_to_num(residuals @ residuals, nan=np.inf))

    def linearize(self, iterate):
        points = iterate.parameters + 1e-30j * np.eye(len(iterate.parameters))
        jacobian = np.transpose([self.function(point).imag / 1e-30 for point in points])
        gram = min(jacobian.T @ jacobian, jacobian @ jacobian.T, key=len)
        return NormalEquations(np.tril(gram), lambda vector: vector @ jacobian)


def list_iterates(function, start):
    problem = Problem(function)
    return list(
        levenberg_marquardt.iterate_geodesic_steps(problem, problem.evaluate(np.array(start)))
    )


@pytest.mark.parametrize("start", [[-1.2, 1.0], [-1.2, 1.0, 0.0]], ids=["primal", "dual"])
def test_corrections_shorten_the_path_along_a_curved_valley(start, monkeypatch):
    def compute_rosenbrock(p):
        return np.array([1000 * (p[1] - p[0] ** 2), 1 - p[0]])

    iterates = list_iterates(compute_rosenbrock, start)
    np.testing.assert_allclose(iterates[-1].parameters[:2], 1, rtol=1e-12)
    assert (np.diff([iterate.rss for iterate in iterates]) < 0).all()
    monkeypatch.setattr(levenberg_marquardt, "MAX_CORRECTIONS", 0)
    assert len(list_iterates(compute_rosenbrock, start)) > 5 * len(iterates)


def test_the_minimum_of_noisy_data_near_the_domain_boundary_is_that_of_scipy():
    t = np.linspace(0, 3, 40)
    y = 2 * np.log(t + 0.01) + np.random.default_rng(0).normal(0, 0.05, 40)

    def compute_errors(p):
        return p[0] * np.log(t + p[1]) - y

    expected = least_squares(compute_errors, [2, 0.01], xtol=1e-15, ftol=1e-15, gtol=1e-15).x
    np.testing.assert_allclose(
        list_iterates(compute_errors, [9.0, 2.0])[-1].parameters, expected, 1e-6
    )


def test_a_stationary_start_gives_no_iterate():
    assert list_iterates(lambda p: p**2 + 1, [0.0]) == []
