"""Ridge regression, with the penalty chosen by generalized cross-validation (GCV)."""

import numpy as np

from ...arrays import Array

PENALTY_GRID = np.logspace(-12, 2, 29)  # from negligible to dominant, for columns of unit scale
# The factor on the effective parameter count, without which GCV sometimes selects a far too small
# penalty (Kim and Gu, 2004).
GCV_INFLATION = 1.4


def solve_ridge(columns: Array, y: Array, base_penalty: Array) -> Array:
    """Return the w that minimizes mean((columns·w − y)²) + Σ (base_penalty + λ)·w², λ by GCV."""
    row_count, eps = len(y), np.finfo(float).eps
    eigenvalues, vectors = np.linalg.eigh(columns.T @ columns / row_count + np.diag(base_penalty))
    eigenvalues = eigenvalues.clip(0)
    projections = vectors.T @ (columns.T @ y) / row_count
    penalized = eigenvalues + PENALTY_GRID[:, None] + eps * len(eigenvalues) * eigenvalues.max()
    candidates = vectors @ (projections / penalized[:, :, None])
    rss = [np.sum((columns @ weights - y) ** 2) for weights in candidates]
    parameter_counts = ((eigenvalues - base_penalty @ vectors**2) / penalized).sum(axis=1)
    degrees_of_freedom = (row_count - GCV_INFLATION * parameter_counts).clip(eps)
    return candidates[np.argmin(rss / degrees_of_freedom**2)]
