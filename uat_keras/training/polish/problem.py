"""A Keras model's weights as the parameters of a `LargeProblem`."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dgemv, dsyrk

from ...arrays import Array
from ...optimization.levenberg_marquardt import Iterate, NormalEquations
from ...validation import validate_size
from ..arrays import select_rows
from ..epochs import count_rows, to_tensors
from .constraints import create_projections
from .dense import DenseStack
from .graph import MAX_MATRIX_ENTRIES, BatchGraph

type Graph = BatchGraph | DenseStack

MAX_CACHED_ENTRIES = 4_000_000  # a product with a larger Jacobian is slower than backpropagation
BATCH_ROWS = 4096  # bounds the memory of the activations


class Batch(NamedTuple):
    graph: Graph
    x: Any
    residuals: slice


class ModelProblem:
    """The least-squares problem of a graph's values and `targets`, in the Keras `variables`.

    Evaluating it changes no variable. Each Jacobian is checked against backpropagation, so an
    assumption about its sparsity that is wrong, or no longer right, only costs time.

    Args:
        create_graph: Returns the graph for batches of the shape of its argument.
        targets: A matrix with a row for each row of `x`. With None, the targets are zero and
            one graph gets all the rows at once.
    """

    def __init__(
        self,
        create_graph: Callable[[Any], Graph],
        variables: list[Any],
        x: Any,
        targets: Array | None,
    ) -> None:
        self._variables = variables
        self._sizes = [math.prod(variable.shape) for variable in variables]
        self._has_sparsity = targets is not None
        if targets is not None:
            self._validate_size(targets.size)
        self._batches: list[Batch] = []
        graphs, stop = {}, 0
        batch_rows = count_rows(x) if targets is None else BATCH_ROWS
        for start in range(0, count_rows(x), batch_rows):
            inputs = to_tensors(select_rows(x, slice(start, start + batch_rows)))
            if (row_count := count_rows(inputs)) not in graphs:
                graphs[row_count] = create_graph(inputs)
            graph = graphs[row_count]
            self._batches.append(
                Batch(graph, inputs, slice(stop, stop := stop + graph.value_count))
            )
        self._validate_size(stop)
        self.gram_size = min(stop, sum(self._sizes))
        self._targets = np.zeros(stop) if targets is None else targets.ravel()
        self._probe = np.random.default_rng(0).normal(size=stop)
        self._projections = create_projections(variables)

    def evaluate_variables(self) -> Iterate:
        """Return the iterate at the variables' values, projected only if they are infeasible."""
        parameters = np.concatenate([np.ravel(v.numpy()) for v in self._variables], dtype=float)
        if all(projection.is_feasible(parameters) for projection in self._projections):
            return self._create_iterate(parameters)
        return self.evaluate(parameters)

    def assign_variables(self, parameters: Array) -> None:
        for variable, piece in zip(self._variables, np.split(parameters, np.cumsum(self._sizes))):
            variable.assign(piece.reshape(variable.shape))

    def evaluate(self, parameters: Array) -> Iterate:
        parameters = parameters.copy()
        for projection in self._projections:
            parameters[projection.columns] = projection.project_weights(parameters)
        return self._create_iterate(parameters)

    def linearize(self, iterate: Iterate) -> NormalEquations:
        equations = self._compute_equations(iterate, not self._has_sparsity)
        self._has_sparsity = True
        return equations

    def _validate_size(self, residual_count: int) -> None:
        weight_count = sum(self._sizes)
        validate_size("the number of residuals", residual_count, np.iinfo(int).max)
        validate_size(
            f"weights × min(weights, residuals), for {weight_count:,} trainable weights and "
            f"{residual_count:,} residuals,",
            weight_count * min(weight_count, residual_count),
            MAX_MATRIX_ENTRIES,
        )

    @np.errstate(all="ignore")
    def _create_iterate(self, parameters: Array) -> Iterate:
        values = [graph.compute_values(parameters, x) for graph, x, _ in self._batches]
        residuals = self._targets - np.concatenate(values)
        rss = float(np.square(residuals).sum())
        is_finite = math.isfinite(rss) and np.isfinite(parameters).all()
        return Iterate(parameters, residuals, rss if is_finite else math.inf)

    def _multiply_transposed(self, parameters: Array, vector: Array) -> Array:
        products = (
            g.multiply_transposed(parameters, x, vector[part]) for g, x, part in self._batches
        )
        return functools.reduce(np.add, products)

    def _compute_equations(self, iterate: Iterate, detects_sparsity: bool) -> NormalEquations:
        parameters, shape = iterate.parameters, (len(self._targets), len(iterate.parameters))
        expected = self._multiply_transposed(parameters, self._probe)
        restrict = self._create_restriction(iterate, np.flatnonzero(~np.isfinite(expected)))
        is_dual = shape[0] < shape[1]
        jacobian = np.empty(shape) if is_dual or math.prod(shape) <= MAX_CACHED_ENTRIES else None
        gram = np.zeros((self.gram_size, self.gram_size), order="F")
        expected, actual = restrict(expected), np.zeros(shape[1])
        for graph, x, part in self._batches:
            if detects_sparsity:
                graph.detect_sparsity(parameters, x)
            for indices, block in graph.iterate_jacobian(parameters, x):
                block = np.ascontiguousarray(restrict(block))
                actual += dgemv(1, block.T, self._probe[part][indices])
                if jacobian is not None:
                    jacobian[part][indices] = block
                if not is_dual:
                    dsyrk(1, block.T, 1, gram, lower=True, overwrite_c=True)
        tolerance = self._batches[0].graph.tolerance * np.linalg.norm(expected)
        if not detects_sparsity and np.linalg.norm(actual - expected) > tolerance:
            return self._compute_equations(iterate, detects_sparsity=True)
        if jacobian is None:
            return NormalEquations(
                gram, lambda v: restrict(self._multiply_transposed(parameters, v))
            )
        if is_dual:
            dsyrk(1, jacobian.T, 0, gram, trans=True, lower=True, overwrite_c=True)
        return NormalEquations(gram, functools.partial(dgemv, 1, jacobian.T))

    def _create_restriction(
        self, iterate: Iterate, fixed_indices: Sequence[int] | Array
    ) -> Callable[[Array], Array]:
        """Return a function that restricts gradients, in place, to the directions a step may take.

        A step follows the active constraints, and keeps the parameters at `fixed_indices`.
        """
        maps = []
        if self._projections:
            descent = self._multiply_transposed(iterate.parameters, iterate.residuals)
            descent[fixed_indices] = 0
            maps = [
                (projection.columns, projection.compute_tangent_map(iterate.parameters, descent))
                for projection in self._projections
            ]

        def restrict_gradients(gradients: Array) -> Array:
            gradients[..., fixed_indices] = 0
            for columns, tangent_map in maps:
                gradients[..., columns] = gradients[..., columns] @ tangent_map
            return gradients

        return restrict_gradients
