"""Best-first search. Each round runs a sparse regression, and the moves with the lowest cost.

All trees are scored under the same weights. When the best tree shows that the noise has another
variance function or other outliers, the weights change and the trees are scored again.
"""

from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed

from .evaluation import evaluate_tree
from .evaluator import MoveEvaluator
from .groups import find_groups
from .moves import Pruning
from .noise import Noise
from .population import Job, Population
from .problem import MAX_SEARCH_ROWS, Problem
from .scoring import Candidate
from .transforms import TRANSFORMS, TransformRegressor
from .tree import (
    Neuron,
    Sum,
    count_nodes,
    create_constant,
    create_product,
    flatten_numbers,
    list_products,
)

# Work is counted, not timed, so that a seed gives the same law anywhere. A small move is about 1.
BUDGET = 1100  # at an effort of 1
SERIAL_WORK = 200  # done before worker processes are started, which takes a while
REGRESSION_WORK = 6  # of one sparse regression
NUMBERS_PER_WORK, PRODUCTS_PER_WORK = 60, 5  # in the parent, that each add 1 to a move's work
SERIAL_ROUND_SIZE = 4  # moves; small, so that an easy law ends the search at once
PARALLEL_ROUND_SIZE = 24  # moves; large, to occupy many cores
MAX_SHORT_NODE_COUNT = 3  # such as a monomial times one neuron
MAX_RESTART_COUNT = 3  # of the sparse regressions, under new weights


class Search:
    """The state of a search, which is valid between rounds and after an interrupt."""

    noise: Noise
    evaluator: MoveEvaluator
    population: Population

    def __init__(self, problem: Problem, effort: float) -> None:
        self.problem, self.effort = problem, effort
        self.sample = problem.sample.select_rows(slice(problem.search_count))
        self.work, self._job_count, self._restart_count = 0.0, 0, 0
        self.has_converged = False  # whether it ended because nothing improved the best tree
        self._transforms = list(TRANSFORMS)
        self._apply_noise(self.sample.create_initial_noise(), [])

    @property
    def best(self) -> Candidate:
        return self.population.best

    def fit_linear_model(self) -> Sum:
        """Return the least-squares constant plus a multiple of each column."""
        data, inputs = self.evaluator.data, self.problem.linear_inputs
        design = np.column_stack([np.ones(len(data.y)), data.x[:, inputs]])
        weights = np.linalg.lstsq(design * data.weights[:, None], data.y * data.weights)[0]
        identity = np.eye(data.x.shape[1])
        return list(map(create_product, weights, [0 * identity[0], *identity[inputs]], strict=True))

    def iter_rounds(self, pool: Parallel) -> Iterator[float]:
        """Yield the fraction of the budget that is spent, before each round.

        Once the best tree leaves no structure, only a shorter one can beat it. The search then
        continues for a time that grows with its size, and ends when it has no prunings left.
        """
        budget, examined, recombined = self.effort * BUDGET, None, None
        while True:
            if self.best is not examined:
                self._update_noise()
                examined, work_limit = (
                    self.best,
                    min(budget, self.work + self._compute_stall_limit()),
                )
            yield self.work / budget

            prunings, is_serial = self.population.list_prunings(), self.work < SERIAL_WORK
            has_neurons = any(product.neurons for product in self.best.tree)
            # A large approximation is not worth refining before every transform has been tried.
            is_mature = (
                work_limit < budget
                or not self._transforms
                or count_nodes(self.best.tree) <= MAX_SHORT_NODE_COUNT
            )
            if (
                prunings
                and is_mature
                and (has_neurons or self._count_free_exponents() or not self.is_exact)
            ):
                work = self.work
                self._run_jobs(prunings, None if is_serial else pool)
                work_limit = min(budget, work_limit + self.work - work)
            elif self.work >= work_limit:
                self.has_converged = work_limit < budget
                return
            elif is_mature and self.best is not recombined and has_neurons:
                recombined = self.best
                self._add_regression(self._regressor.recombine_neurons(self.best.tree))
            else:
                if self._transforms:
                    self._add_regression(self._regressor.fit_transform(self._transforms.pop(0)))
                if self.best is examined:
                    limit = count_nodes(self.best.tree) if self.is_exact else np.inf
                    size = SERIAL_ROUND_SIZE if is_serial else PARALLEL_ROUND_SIZE
                    self._run_jobs(
                        self.population.list_growths(limit)[:size], None if is_serial else pool
                    )

    def _count_free_exponents(self) -> int:
        return sum(product.is_free[1:].sum() for product in list_products(self.best.tree))

    def _compute_stall_limit(self) -> float:
        """Return the work after which the search ends, unless it finds a better tree."""
        tree, test = self.best.tree, self.problem.structure_test
        excess = count_nodes(tree) - 1 + self._count_free_exponents() / 2
        if self.is_exact:  # a polynomial may be a series, and a large tree a detour
            polynomial_excess = sum(not product.neurons for product in tree) - 1
            excess = max(polynomial_excess, excess / 4, self._count_free_exponents() / 2)
            return min(REGRESSION_WORK * excess**2, SERIAL_WORK / 2)
        if self._has_structure():
            return np.inf if test.has_power(0) else SERIAL_WORK * self.effort
        # A constant leaves all of y, which a rapid oscillation makes look like noise.
        if (
            tree[0].is_constant
            and len(tree) == 1
            or not test.has_power(flatten_numbers(tree)[1].sum())
        ):
            return SERIAL_WORK * self.effort
        # The fewer the rows, the more structure the test misses, so the longer the search runs.
        regression_count = MAX_SEARCH_ROWS / len(test.x) + 2 * excess**2
        return min(REGRESSION_WORK * regression_count, SERIAL_WORK) * self.effort

    @property
    def is_exact(self) -> bool:
        return self.best.loo_mse * len(self.evaluator.data.y) <= 2 * self.evaluator.data.rss_floor

    def _has_structure(self) -> bool:
        test, tree = self.problem.structure_test, self.best.tree
        sample = self.problem.sample.select_rows(slice(len(test.x)))
        curve = evaluate_tree(tree, sample.x)
        residual = (sample.y - curve) / sample.compute_unit_std(self.noise, curve)
        return test.has_structure(residual, curve, find_groups(tree))

    def _update_noise(self) -> None:
        if self.is_exact and not len(self.noise.outlier_rows):
            return
        previous, (tree, noise) = self.noise, self.sample.select_noise(self.best.tree, self.noise)
        self.noise = noise
        self.work += 1
        if noise.has_same_search_weights(previous):
            return
        attempts, beam = self.population.attempts, self.population.list_beam()
        self._apply_noise(noise, [tree, *(candidate.tree for candidate in beam)])
        self.population.attempts = attempts
        self.work += len(beam) / 2
        if self._restart_count < MAX_RESTART_COUNT and len(self._transforms) < len(TRANSFORMS):
            self._restart_count += 1
            self._transforms += [each for each in TRANSFORMS if each not in self._transforms]

    def _apply_noise(self, noise: Noise, trees: list[Sum]) -> None:
        """Start a population under `noise`: the standard regressions, and `trees`."""
        problem, data = self.problem, self.sample.create_dataset(noise)
        evaluator = MoveEvaluator(
            data,
            problem.probes,
            problem.is_positive,
            problem.has_negatives,
            problem.units,
            problem.envelope.simple_exponents,
            problem.seed,
        )
        population = Population(
            evaluator.refine_tree([create_constant(np.median(data.y), len(problem.units))])
        )
        self.noise, self.evaluator, self.population = noise, evaluator, population
        absolute = problem.envelope.create_absolute_power_law(problem.has_negatives)
        for tree in (self.fit_linear_model(), [problem.envelope.power_law], [absolute]):
            population.add_candidate(evaluator.refine_tree(tree))
        for tree in (self._create_logarithmic_model(), *trees):
            population.add_candidate(evaluator.refine_tree(tree, population.best.score))
        envelope = self.sample.envelope[self.sample.find_inliers(noise)]
        is_relative = noise.likelihood.name == "relative"
        self._regressor = TransformRegressor(problem, data, envelope, is_relative)

    def _create_logarithmic_model(self) -> Sum:
        """Return a constant plus the logarithm of each positive input, not yet fitted."""
        units = self.problem.units
        tree = [create_constant(1.0, len(units))]
        for row in np.eye(len(units))[self.problem.is_positive]:
            tree.append(create_constant(1.0, len(units)))
            tree[-1].add_neuron(Neuron("log", [create_product(row @ units, row, is_free=False)]))
        return tree

    def _add_regression(self, tree: Sum) -> None:
        self.work += REGRESSION_WORK
        if not tree:
            return
        self.population.add_candidate(self.evaluator.refine_tree(tree, self.best.score))
        if not self.is_exact and len(tree) <= MAX_SHORT_NODE_COUNT:
            # The terms may share a wrong factor, which no exchange of a single one removes.
            for product in list_products(tree):
                product.is_exponent_free[:] = self.problem.is_positive & (product.exponents != 0)
            self.population.add_candidate(self.evaluator.refine_tree(tree, self.best.score))

    def _run_jobs(self, jobs: list[Job], pool: Parallel | None) -> None:
        """Apply the moves, in this process unless `pool` is given."""
        population, apply_move, calls = self.population, self.evaluator.apply_move, []
        groups = find_groups(self.best.tree)
        for index, (key, move) in enumerate(jobs, self._job_count):
            parent = population.by_structure[key]
            calls.append((parent, move, index, groups))
            population.attempts[key][move] += 1
            work = 1 / 2 + len(flatten_numbers(parent.tree)[0]) / NUMBERS_PER_WORK
            work += len(list_products(parent.tree)) / PRODUCTS_PER_WORK
            self.work += work / 5 if isinstance(move, Pruning) else work  # it has one initial guess
        self._job_count += len(jobs)
        self.work += not jobs
        if pool is None:
            candidates = [apply_move(*arguments) for arguments in calls]
        else:
            candidates = pool([delayed(apply_move)(*arguments) for arguments in calls])
        for candidate in candidates:
            population.add_candidate(candidate)
