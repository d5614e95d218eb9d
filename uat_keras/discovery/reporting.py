"""From the trees of a finished search to a `Law`, with its evidence and its alternatives."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..expressions.nodes import Expression
from ..results.law import Law, LawEvidence, LawStatistics, Verdict, get_variable_name
from .conversion import to_expression
from .evaluation import evaluate_tree
from .finalization import WeightOutOfRangeError, finalize_tree
from .groups import find_groups
from .noise import MAX_SAMPLE_ROWS
from .parameters import (
    Rows,
    estimate_covariance_factor,
    find_exact_form,
    round_insignificant_digits,
)
from .problem import MAX_SEARCH_ROWS
from .scoring import Candidate, compute_loo_residuals
from .search import MAX_SHORT_NODE_COUNT, Search
from .tree import Sum, count_nodes, flatten_numbers, measure_size

# The largest ratio of a law's MSE to a simpler model's at which the law is still preferred:
SIGNIFICANT_MSE_RATIO = 0.9  # in general
INSIGNIFICANT_MSE_RATIO = 0.25  # if a paired test finds that the gain depends on a few rows
SHORT_LAW_MSE_RATIO = 1.03  # if it is short, half the linear model's size, or clearly better
MAX_SHORT_SIZE = 5
PAIRED_CRITICAL_Z = 2
MAX_COMPETITOR_COUNT = 4
MAX_BAD_FRACTION = 0.02


def build_law(search: Search, interrupted: bool) -> Law:
    """Return the best law of `search`."""
    builder = _LawBuilder(search, interrupted)
    law = builder.build_law(builder.tree, is_selected=True)
    return replace(
        law, alternatives=builder.build_alternatives(), competitors=builder.build_competitors(law)
    )


def _select_against_linear_model(search: Search) -> Sum:
    """Return the best tree, unless it barely beats a linear model, which is safer."""
    best, linear = search.best, search.evaluator.score_tree(search.fit_linear_model())
    size, z_score = measure_size(best.tree, is_scaled=True), _compute_paired_z(best, linear, search)
    if size == 1:  # a linear model can beat a constant by chance
        max_ratio = 1 / SIGNIFICANT_MSE_RATIO
    elif (
        size <= max(MAX_SHORT_SIZE, measure_size(linear.tree) / 2)
        or z_score > 2 * PAIRED_CRITICAL_Z
    ):
        max_ratio = SHORT_LAW_MSE_RATIO
    else:
        max_ratio = (
            SIGNIFICANT_MSE_RATIO if z_score > PAIRED_CRITICAL_Z else INSIGNIFICANT_MSE_RATIO
        )
    # A modest gain under the weights must not be a loss in the user's own units.
    data = search.evaluator.data
    own, other = (
        np.sum((compute_loo_residuals(c.tree, data) / data.weights) ** 2) for c in (best, linear)
    )
    if SIGNIFICANT_MSE_RATIO * own > other:
        max_ratio = INSIGNIFICANT_MSE_RATIO
    is_better = search.is_exact or best.loo_mse < max_ratio * linear.loo_mse
    return best.tree if is_better else linear.tree


def _compute_paired_z(first: Candidate, second: Candidate, search: Search) -> float:
    """Return the z-score by which the squared leave-one-out errors of `first` are smaller."""
    own, other = (
        compute_loo_residuals(c.tree, search.evaluator.data) ** 2 for c in (first, second)
    )
    return float(np.mean(other - own) / np.std(other - own) * math.sqrt(len(own)))


def _get_terms(law: Law) -> frozenset[object]:
    """Return the terms of the outermost sum of `law`, without their coefficients."""
    return frozenset(law.sympy().as_coefficients_dict())


class _LawBuilder:
    """Builds laws under the noise that the selected `tree` shows on the whole table."""

    def __init__(self, search: Search, interrupted: bool) -> None:
        self.search, self.problem, self.interrupted = search, search.problem, interrupted
        self.tree, sample = _select_against_linear_model(search), search.problem.sample
        head = sample.select_rows(slice(MAX_SAMPLE_ROWS))
        tree, self.noise = head.select_noise(self.tree, search.noise)
        if len(sample.y) > MAX_SAMPLE_ROWS:
            self.noise = sample.select_tails(tree, self.noise)
        table, order = self.problem.table, self.problem.shuffled_rows
        columns = {each.column for each in self.problem.inputs}
        self.rows = Rows({get_variable_name(i): table.x[order, i] for i in columns}, table.y[order])

    def build_law(self, searched: Sum, is_selected: bool = False) -> Law:
        """Return a tree as a law. Unless it `is_selected`, it is refitted on a sample only."""
        problem, table = self.problem, self.problem.table
        sample = (
            problem.sample if is_selected else problem.sample.select_rows(slice(MAX_SAMPLE_ROWS))
        )
        noise = self.noise.limit_rows(len(sample.y))
        tree, data = sample.maximize_likelihood(searched, noise)
        final = finalize_tree(tree, data, problem.units, sample.y_unit)
        variables = [each.to_expression() for each in problem.inputs]
        expression = to_expression(final, variables, problem.sample.x * problem.units)

        inliers = self.rows.select_rows(sample.find_inliers(noise))
        verdict: Verdict = "exact"
        if exact := find_exact_form(expression, self.rows):
            expression = exact
        else:
            weights = data.weights / sample.y_unit
            exact = find_exact_form(expression, inliers) if len(noise.outlier_rows) else None
            expression = exact or round_insignificant_digits(expression, inliers, weights)
            verdict = (
                "noise" if self._is_residual_noise(tree, final, bool(exact)) else "approximation"
            )
        plotted = problem.shuffled_rows[sample.find_inliers(noise)[:MAX_SEARCH_ROWS]]
        evidence = LawEvidence(
            rows=len(table.y),
            dropped=int(np.sum(~table.is_complete)),
            held_out=problem.held_out_count,
            error=self._measure_error(searched),
            linear_error=self._linear_error,
            verdict=verdict,
            x=table.x[plotted],
            y=table.y[plotted],
            interrupted=self.interrupted,
        )
        statistics = self._compute_statistics(expression, verdict, data.weights, is_selected)
        return Law(expression, table.names, table.target, measure_size(final), evidence, statistics)

    def build_alternatives(self) -> tuple[Law, ...]:
        """Return the Pareto front of held-out error against size."""
        laws, best_loo_mse = [], math.inf
        for _, candidate in sorted(self.search.population.by_size.items()):
            if candidate.loo_mse < SIGNIFICANT_MSE_RATIO * best_loo_mse:
                best_loo_mse = candidate.loo_mse
                with suppress(WeightOutOfRangeError):
                    laws.append(self.build_law(candidate.tree))
        front: list[Law] = []  # finalizing changes the sizes, so the front is computed again
        for law in sorted(laws, key=lambda law: (law.size, law.evidence.error)):
            if not front or law.evidence.error < front[-1].evidence.error:
                front.append(law)
        return tuple(front)

    def build_competitors(self, law: Law) -> tuple[Law, ...]:
        """Return the next best laws that too few rows cannot tell from `law` by a paired test."""
        if self.problem.held_out_count or law.evidence.verdict == "exact":
            return ()
        selected, laws = self.search.evaluator.score_tree(self.tree), {_get_terms(law): law}
        ranked = sorted(self.search.population.by_structure.values(), key=lambda each: each.score)
        for candidate in ranked[: 2 * MAX_COMPETITOR_COUNT]:
            is_close = candidate.loo_mse * INSIGNIFICANT_MSE_RATIO < selected.loo_mse
            if candidate.is_singular or not is_close:
                continue
            if _compute_paired_z(selected, candidate, self.search) < PAIRED_CRITICAL_Z:
                with suppress(WeightOutOfRangeError):
                    other = self.build_law(candidate.tree)
                    laws.setdefault(_get_terms(other), other)
        return tuple(laws.values())[1 : 1 + MAX_COMPETITOR_COUNT]

    def _is_residual_noise(self, tree: Sum, final: Sum, are_inliers_exact: bool) -> bool:
        test = self.problem.structure_test
        if are_inliers_exact:  # many exceptions to an exact law are a second law, not bad rows
            return len(self.noise.outlier_rows) <= max(MAX_BAD_FRACTION * len(self.rows.y), 1)
        sample = self.problem.sample.select_rows(slice(len(test.x)))
        curve = evaluate_tree(final, sample.x * self.problem.units) / sample.y_unit
        residual = (sample.y - curve) / sample.compute_unit_std(self.noise, curve)
        # The search is a test too: if it was still lengthening the law, there is more to find.
        is_settled = self.search.has_converged or count_nodes(tree) <= MAX_SHORT_NODE_COUNT
        has_power = is_settled and test.has_power(flatten_numbers(final)[1].sum())
        return has_power and not test.has_structure(residual, curve, find_groups(tree))

    @cached_property
    def _linear_error(self) -> float:
        return self._measure_error(self.search.fit_linear_model())

    def _measure_error(self, tree: Sum) -> float:
        """Return the inliers' RMSE in the user's units: held out, or else by leave-one-out."""
        sample, data = self.problem.sample, self.search.evaluator.data
        rows = sample.find_inliers(self.noise)
        rows = rows[rows >= len(sample.y) - self.problem.held_out_count]
        if len(rows):
            errors = evaluate_tree(tree, sample.x[rows]) - sample.y[rows]
        else:
            errors = compute_loo_residuals(tree, data) / data.weights
        rms = np.hypot.reduce(np.nan_to_num(errors, nan=np.inf, posinf=np.inf, neginf=np.inf))
        return float(sample.y_unit * rms / math.sqrt(len(errors)))

    def _compute_statistics(
        self, expression: Expression, verdict: Verdict, weights: Array, is_selected: bool
    ) -> LawStatistics:
        """Return the statistics of a law that was fitted to the first inliers, under `weights`."""
        problem, sample, likelihood = self.problem, self.problem.sample, self.noise.likelihood
        indices, y_unit = sample.find_inliers(self.noise), sample.y_unit
        inliers = self.rows.select_rows(indices)
        weights = weights / y_unit ** (1 / 2 if likelihood.is_counting else 1)
        fitted = inliers.select_rows(slice(len(weights)))
        factor = estimate_covariance_factor(expression, fitted, weights, likelihood.is_absolute)

        residual = self.rows.compute_residual(expression)
        curve = (self.rows.y - residual)[indices]
        sigma = None if sample.sigma is None else sample.sigma[indices] * y_unit
        std = likelihood.compute_unit_std(curve) if sigma is None else sigma
        count = len(factor) + (not likelihood.is_absolute) + (likelihood.name == "student_t")
        input_rows = np.flatnonzero(problem.table.is_complete)[problem.shuffled_rows]
        residuals = np.full(len(problem.table.is_complete), np.nan)
        residuals[input_rows] = residual
        return LawStatistics(
            likelihood=likelihood.name,
            covariance_factor=factor,
            chi_square=float(np.sum((residual[indices] / std) ** 2))
            if likelihood.is_absolute
            else None,
            aic=likelihood.compute_deviance(inliers.y, curve, sigma) + 2 * count,
            outliers=np.sort(
                input_rows[self.noise.outlier_rows[: 0 if verdict == "exact" else None]]
            ),
            residuals=residuals if is_selected else None,
        )
