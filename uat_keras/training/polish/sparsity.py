"""Which rows each residual depends on, and which residuals can share a backward pass.

Residuals that have no row in common get one color, and a backward pass for their sum gives all
their gradients (Curtis, Powell and Reid, 1974). Rows of different sites are identified if the sites
have the same row count, so a pattern is one sparse matrix for each row count.
"""

import functools
import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...arrays import Array
from ...validation import validate_size

Pattern = dict[int, sparse.csr_array]  # for each row count, of shape (residuals, rows)
RADIX = 16  # the number of backward passes that test one digit of the residuals' indices
MAX_COUPLINGS = 10_000_000  # bounds the time and memory of residuals that depend on many rows


class Block(NamedTuple):
    """Residuals whose rows of the Jacobian are assembled together."""

    indices: Array
    rows: dict[int, Array]  # for each row count, the rows that each of the residuals depends on


def create_row_pattern(row_count: int, output_count: int) -> Pattern:
    """Return the pattern in which each row alone determines `output_count` adjacent residuals."""
    identity, column = sparse.eye_array(row_count), np.ones((output_count, 1))
    return {row_count: sparse.csr_array(sparse.kron(identity, column, format="csr"))}


def detect_pattern(find_rows: Callable[[Array], dict[int, Array]], residual_count: int) -> Pattern:
    """Return a superset of the dependencies, by group testing, in O(log n) backward passes.

    Args:
        find_rows: Maps a mask of the residuals to a mask of the rows that any of them depends on,
            for each row count.
        residual_count: The length of that mask.
    """

    def test_groups(labels: Array) -> dict[int, Array]:
        masks = [find_rows(labels == label) for label in range(RADIX)]
        return {count: np.column_stack([mask[count] for mask in masks]) for count in masks[0]}

    # A candidate is a row and the leading digits of the index of a residual that may depend on it.
    indices = np.arange(residual_count)
    candidates: dict[int, tuple[Array, Array]] = {}
    digit_count = next(count for count in itertools.count(1) if RADIX**count >= residual_count)
    for power in RADIX ** np.arange(digit_count)[::-1]:
        for count, is_used in test_groups(indices // power % RADIX).items():
            rows, prefixes = candidates.get(count, (np.arange(count), np.zeros(count, int)))
            _validate_coupling(int(is_used.sum(axis=1)[rows].sum()))
            parents, digits = np.nonzero(is_used[rows])
            prefixes = prefixes[parents] * RADIX + digits
            is_valid = prefixes * power < residual_count
            candidates[count] = rows[parents][is_valid], prefixes[is_valid]

    # The digits of two residuals of one row also combine to other indices. Random groups remove
    # those, as in a Bloom filter.
    rng, has_changed = np.random.default_rng(0), True
    while has_changed and any(np.any(np.diff(rows) == 0) for rows, _ in candidates.values()):
        labels, has_changed = rng.integers(RADIX, size=residual_count), False
        for count, is_used in test_groups(labels).items():
            rows, residuals = candidates[count]
            is_valid = is_used[rows, labels[residuals]]
            candidates[count] = rows[is_valid], residuals[is_valid]
            has_changed |= not is_valid.all()
    return {
        count: sparse.csr_array(
            (np.ones(len(rows), bool), (residuals, rows)), (residual_count, count)
        )
        for count, (rows, residuals) in candidates.items()
    }


def color_residuals(pattern: Pattern) -> Array:
    """Return a greedy coloring in which no two residuals of one color depend on the same row."""
    matrix = sparse.hstack(list(pattern.values()), format="csr")
    used_colors = [0] * matrix.shape[1]  # a bit set for each row
    colors = np.empty(matrix.shape[0], int)
    for index, (start, stop) in enumerate(itertools.pairwise(matrix.indptr.tolist())):
        rows = matrix.indices[start:stop].tolist()
        used = functools.reduce(operator.or_, map(used_colors.__getitem__, rows), 0)
        first_unused = ~used & (used + 1)
        colors[index] = first_unused.bit_length() - 1
        for row in rows:
            used_colors[row] |= first_unused
    _validate_coupling(int(colors.max() + 1) * len(colors))
    return colors


def create_blocks(pattern: Pattern, colors: Array, max_rows: int) -> list[list[Block]]:
    """Return the blocks of each color. A block of several residuals has at most `max_rows` rows."""
    keys = np.column_stack([colors, *(np.diff(matrix.indptr) for matrix in pattern.values())])
    order = np.lexsort(keys.T)
    blocks: list[list[Block]] = [[] for _ in range(colors.max() + 1)]
    for group in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
        color, *widths = keys[group[0]]
        size = max(max_rows // max(sum(widths), 1), 1)
        for indices in np.split(group, range(size, len(group), size)):
            rows = {
                count: matrix.indices[matrix.indptr[indices, None] + np.arange(width)]
                for (count, matrix), width in zip(pattern.items(), widths)
                if width
            }
            blocks[color].append(Block(indices, rows))
    return blocks


def _validate_coupling(count: int) -> None:
    description = "the number of pairs of residuals and rows that are coupled"
    validate_size(description, count, MAX_COUPLINGS, minimum=0)
