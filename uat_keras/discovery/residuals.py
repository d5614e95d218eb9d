"""A test for structure in the residuals: whether any flexible regressor can predict them.

The residuals are expanded in orthonormal bases that are ordered from smooth to rough. Noise spreads
evenly over each basis, and structure concentrates in its first vectors. That is the adaptive Neyman
test (Fan and Huang, 2001), here on residuals clipped at their median size, so that it holds for
heavy tails and unequal variances.
"""

import itertools
from functools import cached_property

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import pdist, squareform
from scipy.special import chdtrc

from ..arrays import Array

FALSE_POSITIVE_RATE = 0.01
# With fewer degrees of freedom, in all or for each input, the test would miss even a plain pattern.
MIN_DEGREES_OF_FREEDOM, MIN_DEGREES_PER_INPUT = 25, 5
MAX_TRIPLE_INPUTS = 8  # whose products of three are axes


class StructureTest:
    """The test on the rows `x`.

    The bases are the eigenvectors of a Gaussian kernel on all the inputs, which kernel ridge
    regression fits, and cosine series along each of several axes.
    """

    def __init__(self, x: Array) -> None:
        self.x = x

    def has_power(self, parameter_count: int) -> bool:
        row_count, input_count = self.x.shape
        required = max(MIN_DEGREES_OF_FREEDOM, MIN_DEGREES_PER_INPUT * input_count)
        return row_count - parameter_count >= required

    def has_structure(self, residual: Array, curve: Array, groups: list[Array]) -> bool:
        """Return whether the weighted `residual` depends on the inputs.

        Args:
            curve: The law's values. They are a further axis, and so is each of the monomials
                with the exponents `groups`.
        """
        if not np.isfinite(residual).all():
            return True
        # Where the curve changes sign, an error in a factor shows only in the relative residual.
        variants = [residual, residual * np.sign(curve)][: 1 + bool(curve.min() < 0 < curve.max())]
        deviations = variants - np.median(variants, axis=1, keepdims=True)
        limit = np.median(np.abs(deviations)) or np.abs(deviations).max() or 1
        scores = (deviations / limit).clip(-1, 1)
        scores -= scores.mean(axis=1, keepdims=True)
        axes = [curve, *(np.prod(np.abs(self.x) ** group, axis=1) for group in groups)]
        orders = np.vstack([self._orders, np.argsort(axes, axis=1, kind="stable")])
        cosines = dct(scores[:, orders], norm="ortho")[..., 1:]
        kernel = (scores @ self._eigenvectors)[:, None]
        # The fit has absorbed the smoothest vectors, so each window leaves out its first quarter.
        stops = 2 ** np.arange(int(np.log2(len(residual) - 1)) + 1)
        indices = np.arange(len(residual))[:, None]
        windows = (stops // 4 <= indices) & (indices < stops)
        p_values = (
            chdtrc(windows.sum(axis=0), each**2 @ windows[: each.shape[-1]] / scores.var())
            for each in (cosines, kernel)
        )
        return any(each.min() * each.size < FALSE_POSITIVE_RATE / 2 for each in p_values)

    @cached_property
    def _orders(self) -> Array:
        """The order of the rows by each input, and by simple combinations of two or three."""
        axes = list(self.x.T)
        for first, second in itertools.combinations(self.x.T, 2):
            axes += [first * second, first / second, first + second, first - second]
        for a, b, c in itertools.combinations(self.x.T[:MAX_TRIPLE_INPUTS], 3):
            axes += [a * b * c, a * b / c, a * c / b, b * c / a]
        return np.argsort(axes, axis=1, kind="stable")

    @cached_property
    def _eigenvectors(self) -> Array:
        ranks: list[Array] = [np.unique(column, return_inverse=True)[1] for column in self.x.T]
        points = np.column_stack([each / (each.max() or 1) for each in ranks])
        distances = pdist(points, "sqeuclidean")
        kernel = np.exp(-squareform(distances) / (distances.mean() or 1))
        return np.linalg.eigh(kernel.astype(np.float32))[1][:, ::-1].astype(float)
