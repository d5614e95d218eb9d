"""Sparsity detection and coloring, on random patterns."""

import numpy as np
import pytest

from uat_keras.training.polish import sparsity


@pytest.mark.parametrize(("residual_count", "density"), [(1, 1), (16, 0.1), (300, 0.01), (40, 1)])
def test_blocks_cover_every_dependency_without_a_conflict(residual_count, density):
    rng = np.random.default_rng(0)
    expected = {count: rng.random((residual_count, count)) < density for count in (1, 50)}

    def find_rows(mask):
        return {count: matrix[mask].any(axis=0) for count, matrix in expected.items()}

    pattern = sparsity.detect_pattern(find_rows, residual_count)
    actual = {count: np.zeros_like(matrix) for count, matrix in expected.items()}
    for blocks in sparsity.create_blocks(pattern, sparsity.color_residuals(pattern), 8):
        indices = np.concatenate([block.indices for block in blocks])
        assert all(matrix[indices].sum(axis=0).max() <= 1 for matrix in expected.values())
        for block in blocks:
            for count, rows in block.rows.items():
                actual[count][block.indices[:, None], rows] = True
    for count, matrix in expected.items():
        assert (actual[count] >= matrix).all() and actual[count].sum() <= 1.5 * matrix.sum()


def test_too_many_coupled_residuals_are_rejected():
    with pytest.raises(ValueError, match="coupled to be at most 10,000,000"):
        sparsity.detect_pattern(lambda mask: {4000: np.ones(4000, bool)}, 4000)
