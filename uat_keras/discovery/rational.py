"""Rational functions y = P/Q, from the linear equations y·Q = P in dense polynomials."""

import itertools
import math

import numpy as np

from ..arrays import Array
from ..optimization.linear import solve_triangular
from .evaluation import LogInputs
from .least_squares import Dataset
from .stepwise import MAX_TERM_COUNT
from .tree import Neuron, Sum, create_constant, create_product

MAX_DEGREE = 5


def fit_rational(data: Dataset) -> Sum:
    """Return P/Q of the lowest degrees that are exact, or else the best with few terms, or none.

    Most of its coefficients are zero within their errors, and are removed by snapping.
    """
    row_count, input_count = data.x.shape
    counts = [math.comb(input_count + degree, degree) for degree in range(1, MAX_DEGREE + 1)]
    pairs = (pair for pair in itertools.product(counts, counts) if 2 * sum(pair) <= row_count)
    if not (sizes := sorted(pairs, key=sum)):
        return []
    exponents = _list_monomials(input_count, max(map(max, sizes)))
    monomials = LogInputs(data.x).evaluate_monomials(exponents).T
    best_score, best = math.inf, None
    for numerator_count, denominator_count in sizes:
        *coefficients, rss = _solve_quotient(
            monomials[:, :numerator_count], monomials[:, :denominator_count], data
        )
        count = numerator_count + denominator_count
        if rss <= data.rss_floor:
            best = coefficients
            break
        score = row_count * math.log(rss) + math.log(row_count) * count
        if count <= MAX_TERM_COUNT and score < best_score:
            best_score, best = score, coefficients
    if best is None:
        return []
    numerator, denominator = (
        list(map(create_product, each, exponents, strict=False)) for each in best
    )
    denominator[np.abs(best[1]).argmax()].is_free[0] = False
    product = create_constant(1.0, input_count, is_free=False)
    product.add_neuron(Neuron("identity", numerator))
    product.add_neuron(Neuron("identity", denominator), -1)
    return [product]


def _list_monomials(input_count: int, count: int) -> Array:
    """Return the exponents of the first `count` monomials, by increasing degree."""
    degrees = range(MAX_DEGREE + 1)
    factors = (itertools.combinations_with_replacement(range(input_count), k) for k in degrees)
    rows = itertools.islice(itertools.chain(*factors), count)
    return np.array([[row.count(index) for index in range(input_count)] for row in rows], float)


def _solve_quotient(
    numerator: Array, denominator: Array, data: Dataset
) -> tuple[Array, Array, float]:
    """Return the coefficients of P and of Q in these columns, and the RSS of P/Q.

    The norm of y·Q is fixed, which excludes Q = 0. A second pass divides the rows by Q, so that
    their errors are those of y (Sanathanan and Koerner, 1963).
    """
    weights = data.weights
    for _ in range(2):
        if not np.isfinite(weights @ weights):
            return weights, weights, math.inf
        basis, factor = np.linalg.qr(numerator * weights[:, None])
        y_basis, y_factor = np.linalg.qr(denominator * (weights * data.y)[:, None])
        overlap = basis.T @ y_basis
        vector = np.linalg.svd(y_basis - basis @ overlap, full_matrices=False).Vh[-1]
        p, q = solve_triangular(factor, overlap @ vector), solve_triangular(y_factor, vector)
        weights = data.weights / (denominator @ q)
    residual = (numerator @ p - denominator @ q * data.y) * weights
    return p, q, np.nan_to_num(residual @ residual, nan=math.inf)
