"""Linear least squares by QR factorization, and the covariance of the estimates.

Matrices are passed transposed, as `columns` of shape (column_count, point_count), which is the
memory order that LAPACK needs.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dgeqrf, dtrtrs

from ..arrays import Array

RANK_TOLERANCE = 1e-11  # RMS of a column's independent part, below which the column is redundant
REDUNDANT_PENALTY = 1e3  # RMS of the penalty row that then holds its coefficient at zero
TINY_NORM = 1e-100  # lets a column of zeros be normalized
_UPPER_MASK = np.triu(np.ones((400, 400)))  # slicing this is several times faster than `np.triu`


def compute_qr_factor(columns: Array) -> Array:
    """Return the square upper triangular factor R of `columns.T`. Overwrites `columns`."""
    count, point_count = columns.shape
    if point_count < count:
        columns = np.pad(columns, ((0, 0), (0, count - point_count)))
    packed = dgeqrf(columns.T, overwrite_a=True)[0][:count]
    return packed * _UPPER_MASK[:count, :count] if count <= len(_UPPER_MASK) else np.triu(packed)


def compute_chunked_qr_factor(chunks: Iterator[Array]) -> Array:
    """Return R of a matrix that arrives in chunks of points (sequential tall-skinny QR)."""
    factor = compute_qr_factor(next(chunks))
    for columns in chunks:
        factor = compute_qr_factor(np.concatenate([factor, compute_qr_factor(columns)]).T)
    return factor


def suppress_redundant_columns(factor: Array, column_count: int, point_count: int) -> Array:
    """Return `factor`, changed so that redundant columns among the first get zero coefficients."""
    threshold = RANK_TOLERANCE * math.sqrt(point_count)
    if min(map(abs, factor.diagonal()[:column_count].tolist()), default=1) > threshold:
        return factor
    factor = factor.copy()
    for index in range(column_count):
        if abs(factor[index, index]) <= threshold:
            factor[:, index] = 0
            penalty_row = np.eye(len(factor))[index] * REDUNDANT_PENALTY * math.sqrt(point_count)
            factor = compute_qr_factor(np.column_stack([factor.T, penalty_row]))
    return factor


def solve_triangular(factor: Array, right_side: Array) -> Array:
    return dtrtrs(factor, right_side)[0] if len(factor) else right_side


def compute_covariance_factor(jacobian: Array, point_count: int, ridge: float = 0.0) -> Array:
    """Return C with C·Cᵀ = (JᵀJ)⁻¹: the covariance of the estimates under unit noise.

    Args:
        jacobian: J with a column for each parameter, or any matrix with the same JᵀJ, such as R.
        point_count: The number of rows of J.
        ridge: Added to the diagonal of the normalized JᵀJ. With a ridge, a parameter that the
            data does not determine gets a huge variance. Without one it is held, and gets none.
    """
    count = jacobian.shape[1]
    scales = np.hypot.reduce(jacobian, axis=0, initial=0) / math.sqrt(point_count)  # no overflow
    scales[scales == 0] = TINY_NORM
    normalized = np.hstack([(jacobian / scales).T, math.sqrt(ridge * point_count) * np.eye(count)])
    factor = suppress_redundant_columns(compute_qr_factor(normalized), count, point_count)
    return solve_triangular(factor, np.eye(count)) / scales[:, None]
