"""One joint fit of several groups of rows, with some parameters in common.

The other parameters are profiled out: for each value of the shared ones, every group is refitted
alone. So the time is linear in the number of groups. Each group keeps the likelihood and the
outliers of its separate fit, so that a parameter that is wrongly shared cannot pass for outliers.
Groups have one variance unless Bartlett's test shows otherwise.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import joblib
import numpy as np
from scipy.special import chdtrc

from ...arrays import Array
from ...optimization.levenberg_marquardt import (
    Linearization,
    MarquardtDamping,
    Stage,
    minimize_least_squares,
)
from ...optimization.linear import compute_covariance_factor, compute_qr_factor
from ...optimization.regression import Regression
from ...optimization.threads import single_threaded_blas
from ...results.fit import Fit
from ..estimation import Estimate, estimate_model
from ..options import NoiseOptions
from ..reweighting import MAX_REWEIGHTING_COUNT, MAX_ROUND_COUNT
from ..statistics import SIGNIFICANCE_LEVEL, linearize_model
from . import diagnostics
from .curves import Indices
from .local import MAX_STEP_COUNT, refine_locally
from .model import CurveModel, build_fit
from .problem import RSS_RESOLUTION
from .search import HALVING_SCHEDULE, INITIAL_DAMPING

# Of freedom, for a group to get its own variance. With fewer, the shared parameters could fit it
# almost exactly, and its weight would grow without limit.
MIN_OWN_DEGREES = 4
# These judge a group by its own points, but it also has the evidence of the others.
OWN_POINT_WARNINGS = "There are as many parameters", "The fit is no better than a constant"


class Variances(NamedTuple):
    """The variance of each group's weighted residual.

    Attributes:
        degrees: Of freedom, of a group's own variance. Infinite for a pooled or a known one.
        is_inflated: Whether any that was known proved too low.
    """

    values: Array
    degrees: Array
    is_inflated: bool


def fit_jointly(
    models: Sequence[CurveModel], options: Sequence[NoiseOptions], shared: Indices
) -> list[Fit]:
    """Return the fit of each of `models`, whose parameters at `shared` have one value for all.

    Raises:
        ValueError: If the curve jumps at a shared parameter, or there are too few points.
    """
    free_count = sum(model.parameter_count - len(shared) for model in models) + len(shared)
    if (point_count := sum(len(model.data.x) for model in models)) < free_count:
        raise ValueError(
            f"Expected at least {free_count} points, one for each free parameter of the joint "
            f"fit. Received: {point_count}"
        )
    estimates = joblib.Parallel()(
        map(joblib.delayed(_estimate_alone), models, options, strict=True)
    )
    starts = np.array([estimate.model.values[[*shared]] for estimate in estimates])
    starts = np.vstack([np.median(starts, axis=0), starts[: HALVING_SCHEDULE[1].start_count]])
    with single_threaded_blas:
        estimates = _maximize_likelihood(estimates, shared, starts)
        for _ in range(MAX_ROUND_COUNT):
            # Given the shared values, a group may have a lower minimum.
            searched = joblib.Parallel()(map(joblib.delayed(_search_again), estimates))
            if not any(searched):
                break
            estimates = [new or old for new, old in zip(searched, estimates)]
            estimates = _maximize_likelihood(
                estimates, shared, estimates[0].model.values[None, shared]
            )
        return _build_fits(estimates, shared)


def _estimate_alone(model: CurveModel, options: NoiseOptions) -> Estimate[CurveModel]:
    with single_threaded_blas:
        return estimate_model(model.data, options, model.find_minimum)


def _search_again(estimate: Estimate[CurveModel]) -> Estimate[CurveModel] | None:
    """Return the estimate at the group's global minimum, unless it is there already."""
    with single_threaded_blas:
        model = estimate.model.find_minimum(estimate.noise, estimate.model)
    rss = _compute_rss(estimate.model)
    is_moved = not np.allclose(model.values, estimate.model.values, RSS_RESOLUTION**0.5, 0)
    is_better = _compute_rss(model) <= rss + model.problem.get_resolution(rss)
    return estimate._replace(model=model) if is_moved and is_better else None


def _maximize_likelihood(
    estimates: Sequence[Estimate[CurveModel]], shared: Indices, starts: Array
) -> list[Estimate[CurveModel]]:
    """Return the joint estimates by iteratively reweighted least squares, from the best start."""
    for iteration in range(MAX_REWEIGHTING_COUNT):
        problem = _JointProblem(estimates, shared)
        deviance = problem.compute_deviance(problem.models)
        models = problem.minimize_deviance(starts)
        estimates = [each._replace(model=model) for each, model in zip(estimates, models)]
        if iteration and deviance - problem.compute_deviance(models) < RSS_RESOLUTION**0.5:
            break
        estimates, starts = list(map(_reweight_group, estimates)), models[0].values[None, shared]
    return list(estimates)


def _reweight_group(estimate: Estimate[CurveModel]) -> Estimate[CurveModel]:
    model = estimate.model
    noise = estimate.noise.compute_weights(model.data, model.predictions)
    model = replace(model, problem=model.create_problem(noise.root_weights))
    return estimate._replace(model=model, noise=noise)


class _JointProblem:
    """The least squares of all the groups, as a function of the shared parameters alone."""

    def __init__(self, estimates: Sequence[Estimate[CurveModel]], shared: Indices) -> None:
        self.models, self.shared = [estimate.model for estimate in estimates], shared
        rss = np.array([_compute_rss(model) for model in self.models])
        self.weights = 1 / _estimate_variances(estimates, rss, shared).values
        self.lowest_deviance = np.inf

    def compute_deviance(self, models: Sequence[CurveModel]) -> float:
        return float(self.weights @ [_compute_rss(model) for model in models])

    def minimize_deviance(self, starts: Array) -> list[CurveModel]:
        """Return the models at the minimum that the best of `starts` leads to."""
        lower, upper = self.models[0].limits[:, self.shared]
        minimize_least_squares(
            lambda batch: Linearization(*map(np.array, zip(*map(self._linearize_groups, batch)))),
            starts,
            MarquardtDamping(INITIAL_DAMPING),
            [Stage(1, MAX_STEP_COUNT)],
            bounds=(lower, upper),
            rss_tolerance=RSS_RESOLUTION**2,
            gradient_tolerance=RSS_RESOLUTION**2,
        )
        if self.lowest_deviance == np.inf:
            raise ValueError(
                "Expected values of the `shared` parameters for which the model is finite in every "
                "group; `bounds` can give their range. Received: none among the groups' own"
            )
        return self.models

    def _linearize_groups(self, shared_values: Array) -> tuple[float, Array, Array]:
        """Refit every group, and keep the result if it is the best so far."""
        count = len(self.shared)
        models, deviance, curvature, gradient = [], 0.0, np.zeros((count, count)), np.zeros(count)
        for model, weight in zip(self.models, self.weights):
            values = model.values.copy()
            values[[*self.shared]] = shared_values
            problem = model.problem.with_fixed(self.shared, values)
            values, rss = refine_locally(problem, values)
            if rss == np.inf:
                return rss, 0 * curvature, 0 * gradient
            x, y, root_weights = problem.rows
            local = tuple(i for i in problem.free if values[i] not in problem.limits[:, i])
            jacobian = problem.curve.compute_derivatives(x, values[None], local + self.shared)[:, 0]
            projected, _ = _project_out(
                jacobian * root_weights, count, problem.curve.rank_tolerance
            )
            residual = (y - problem.curve.evaluate(x, values[None])[0]) * root_weights
            deviance += weight * rss
            curvature += weight * projected @ projected.T
            gradient += weight * projected @ residual
            models.append(replace(model, problem=problem, values=values))
        if deviance < self.lowest_deviance:
            self.models, self.lowest_deviance = models, deviance
        return deviance, curvature, gradient


def _project_out(jacobian: Array, shared_count: int, tolerance: float) -> tuple[Array, Array]:
    """Return the part of the last rows that the others cannot imitate, and how they imitate it."""
    local, shared = jacobian[:-shared_count], jacobian[-shared_count:]
    norms = np.hypot.reduce(local, axis=1, initial=np.finfo(float).tiny)[:, None]
    coefficients = np.linalg.lstsq((local / norms).T, shared.T, tolerance)[0] / norms
    projected = shared - coefficients.T @ local
    is_active = np.hypot.reduce(projected, axis=1) > tolerance * np.hypot.reduce(shared, axis=1)
    return projected * is_active[:, None], coefficients


def _compute_rss(model: CurveModel) -> float:
    problem = replace(model.problem, linear=())
    return max(float(problem.solve_linear(model.values[None]).rss[0]), problem.rss_floor)


def _estimate_variances(
    estimates: Sequence[Estimate[CurveModel]], rss: Array, shared: Indices
) -> Variances:
    """Pool the variance among the groups that have the same likelihood, if the data allows it."""
    problems = [estimate.model.problem for estimate in estimates]
    shared_fraction = len({*shared} - {*problems[0].free}) / len(problems)
    degrees = np.array([len(p.rows.x) - len(p.free) - shared_fraction for p in problems])
    forms = [(each.noise.likelihood.name, each.noise.likelihood.is_absolute) for each in estimates]
    variances, own_degrees, is_inflated = np.ones(len(rss)), np.full(len(rss), np.inf), False
    for form in set(forms):
        members = np.flatnonzero([other == form for other in forms])
        total_rss, total_degrees = rss[members].sum(), degrees[members].sum()
        if total_degrees <= 0 or (
            form[1] and chdtrc(total_degrees, total_rss) >= SIGNIFICANCE_LEVEL
        ):
            continue
        is_inflated |= form[1]
        variances[members] = total_rss / total_degrees
        members = members[degrees[members] >= len(shared) + MIN_OWN_DEGREES]
        if _have_unequal_variances(rss[members], degrees[members]):
            variances[members] = np.maximum(rss[members] / degrees[members], form[1])
            own_degrees[members] = degrees[members]
    return Variances(np.maximum(variances, np.finfo(float).tiny ** 0.5), own_degrees, is_inflated)


def _have_unequal_variances(rss: Array, degrees: Array) -> bool:
    """Return the verdict of Bartlett's (1937) test."""
    if len(rss) < 2 or not rss.all():
        return False
    total = degrees.sum()
    statistic = total * np.log(rss.sum() / total) - degrees @ np.log(rss / degrees)
    correction = 1 + (np.sum(1 / degrees) - 1 / total) / (3 * (len(rss) - 1))
    return bool(chdtrc(len(rss) - 1, statistic / correction) < SIGNIFICANCE_LEVEL)


class _Group:
    """A group's part in the joint covariance.

    Attributes:
        model: With the shared parameters free again.
        order: The indices in `model.differentiable` of the local parameters, then of the shared.
        projected: The triangular factor of the shared parameters' Jacobian, less the local ones'.
        coefficients: How far each local parameter falls as each shared one rises.
    """

    def __init__(self, estimate: Estimate[CurveModel], shared: Indices) -> None:
        self.estimate, self.fit, model = estimate, build_fit(estimate), estimate.model
        self.shared, self.model = (
            shared,
            replace(model, problem=replace(model.problem, limits=model.limits)),
        )
        model = self.model
        if jumping := [model.problem.curve.names[i] for i in shared if i in model.jumps]:
            raise ValueError(
                "Expected `shared` to name parameters on which the curve depends continuously. "
                f"Received: {jumping[0]!r}, at which it jumps"
            )
        indices = [*(i for i in model.differentiable if i not in shared), *shared]
        self.order = [model.differentiable.index(index) for index in indices]
        regression, _ = linearize_model(self.fit, model)
        self.regression = Regression(
            regression.residual, lambda rows: regression.compute_jacobian(rows)[self.order]
        )
        factor = compute_qr_factor(self.regression.compute_jacobian(slice(None)))
        tolerance = model.problem.curve.rank_tolerance
        projected, self.coefficients = _project_out(factor.T, len(shared), tolerance)
        self.projected = projected.T

    def estimate_factors(self, variance: float) -> tuple[Array, Array]:
        """Return the covariance factors of the conditional local parameters and the score."""
        regression, count = self.regression, self.projected.shape[1]
        degrees = len(self.fit.inliers.x) - len(self.order)
        factor = regression.unit_factor * np.sqrt(variance)
        can_correlate = self.estimate.options.has_correlated_errors and degrees > 0
        if can_correlate and regression.noise_correlation.is_autocorrelated:
            factor = regression.estimate_covariance_factor(degrees, False, 0)
        local, shared = factor[:-count], factor[-count:]
        score = self.projected.T @ self.projected @ shared / variance
        return local + self.coefficients @ shared, score

    def build_fit(
        self, local_factor: Array, shared_factor: Array, variance: float, warnings: list[str]
    ) -> Fit:
        """Return the group's fit, with the joint covariance and the pooled noise."""
        own, model, sigma = self.fit.statistics, self.estimate.model, self.fit.inliers.sigma
        matrix = model.problem.curve.parameter_matrix
        sensitivities = matrix[:, self.shared] - matrix[:, model.differentiable] @ self.coefficients
        factors = model.convert_covariance_factor(local_factor), sensitivities @ shared_factor
        noise = np.sqrt(variance) * (1 if sigma is None else np.median(sigma))
        statistics = replace(
            own,
            covariance_factor=np.hstack(factors),
            noise=noise
            * (own.noise / own.noise[0] if own.noise[0] > 0 else np.ones(len(own.noise))),
            warnings=(
                *(w for w in own.warnings if not w.startswith(OWN_POINT_WARNINGS)),
                *warnings,
            ),
        )
        return replace(self.fit, compute_statistics=lambda _: statistics)


def _build_fits(estimates: Sequence[Estimate[CurveModel]], shared: Indices) -> list[Fit]:
    """Return the fits, with the sandwich covariance of the joint estimate."""
    groups = [_Group(estimate, shared) for estimate in estimates]
    rss = np.array([group.regression.residual @ group.regression.residual for group in groups])
    variances, degrees, is_inflated = _estimate_variances(estimates, rss, shared)
    local_factors, scores = zip(*map(_Group.estimate_factors, groups, variances, strict=True))
    jacobian = np.vstack([g.projected / np.sqrt(v) for g, v in zip(groups, variances)])
    unit_factor = compute_covariance_factor(jacobian, len(jacobian))
    shared_factor = unit_factor @ unit_factor.T @ compute_qr_factor(np.hstack(scores)).T
    # Weights that are themselves estimated add to the variance (Meier, 1953).
    leverages = np.array([np.sum((g.projected @ unit_factor) ** 2) for g in groups]) / variances
    fractions = (leverages / len(shared)).clip(0, 1)
    shared_factor *= np.sqrt(1 + 4 * np.sum(fractions * (1 - fractions) / degrees))

    problem, values = groups[0].model.problem, groups[0].model.values
    null = diagnostics.find_null_directions(
        compute_qr_factor(jacobian.T.copy()), values[[*shared]], problem.curve.rank_tolerance
    )
    shared_factor = np.hstack([shared_factor, null])
    unidentifiable = (problem.curve.names[i] for i, row in zip(shared, null) if row.any())
    warnings = [
        *diagnostics.describe_unidentifiable(unidentifiable),
        *diagnostics.iter_limit_warnings(problem, values, shared),
        *["The joint χ² is too high, so the errors are inflated to match it."] * is_inflated,
    ]
    return [
        group.build_fit(local_factor, shared_factor, variance, warnings)
        for group, local_factor, variance in zip(groups, local_factors, variances)
    ]
