"""The envelope of y: the monomial that its magnitude follows, whatever its sign does."""

from typing import NamedTuple

import numpy as np

from ..arrays import EPS, Array
from ..optimization.robust import ROBUST_ITERATIONS, estimate_robust_std
from .tree import Neuron, Product, copy_tree, create_monomial, create_product, round_to_halves

MAX_EXPONENT = 16  # of a law; a larger one imitates an exponential, or singles out one row
MAX_EXPONENT_ERROR = 0.1  # an exponent this close to an integer is taken for it
MAX_SIGN_INPUTS = 10  # whose subsets are enumerated
MIN_SIGN_AGREEMENT = 0.8  # the correlation at which a product of signs explains the sign of y


class Envelope(NamedTuple):
    """A robust log–log regression of |y| on the magnitudes of the inputs.

    Attributes:
        power_law: The regression, with integer exponents for the inputs that are not positive.
        exponents: The same exponents before that rounding.
        values: Its magnitude on each row, within the range of |y|.
    """

    power_law: Product
    exponents: Array
    values: Array

    @property
    def simple_exponents(self) -> Array:
        return round_to_halves(self.power_law.exponents)

    def create_absolute_power_law(self, has_negatives: Array) -> Product:
        """Return the power law with |x|ᵃ for each signed input whose exponent was rounded far."""
        (product,) = copy_tree([self.power_law])
        is_far = np.abs(self.exponents - product.exponents) > MAX_EXPONENT_ERROR
        for row in np.eye(len(is_far), dtype=bool)[is_far & has_negatives]:
            product.exponents[row] %= 2
            neuron = Neuron("abs", [create_product(1.0, 1.0 * row, is_free=False)])
            product.add_neuron(neuron, (self.exponents - product.exponents) @ row, is_free=True)
        return product


def fit_envelope(x: Array, y: Array, row_count: int) -> Envelope:
    """Return the envelope on every row, fitted to the first `row_count`."""
    product, rows = create_monomial(x.min(axis=0) > 0), np.flatnonzero(y[:row_count])
    if not len(rows):
        return Envelope(product, product.exponents, np.ones(len(y)))
    # An input that is nearly constant explains no magnitude, and would get a huge exponent.
    is_usable = x[rows].all(axis=0) & (MAX_EXPONENT * np.ptp(np.abs(x), axis=0) > 1)
    design = np.column_stack([np.ones(len(y)), np.log(np.abs(np.where(x, x, 1)[:, is_usable]))])
    logs, weights = np.log(np.abs(y[rows])), np.ones(len(rows))
    for _ in range(ROBUST_ITERATIONS):  # a Cauchy fit
        solution = np.linalg.lstsq(design[rows] * weights[:, None], logs * weights)[0]
        residual = logs - design[rows] @ solution
        weights = 1 / np.hypot(1, residual / (2 * estimate_robust_std(residual) + EPS))
    product.exponents[is_usable] = solution[1:].clip(-MAX_EXPONENT, MAX_EXPONENT)
    fitted = product.exponents.copy()
    _round_signed_exponents(product, fitted, x[rows], y[rows])
    monomial = np.prod(x[rows] ** product.exponents, axis=1)
    product.weight = np.nan_to_num(np.median(y[rows] / monomial)) or 1.0
    # The lower limit keeps the squares of the weights finite.
    low = max(logs.min(), np.median(logs[logs >= np.median(logs)]) + 2 * np.log(EPS))
    return Envelope(product, fitted, np.exp((design @ solution).clip(low, logs.max())))


def _round_signed_exponents(product: Product, fitted: Array, x: Array, y: Array) -> None:
    """Round the exponents that must be integers, to odd ones where they explain the sign of y."""
    product.exponents[~product.is_exponent_free] = fitted[~product.is_exponent_free].round() + 0.0
    signed = np.flatnonzero((x < 0).any(axis=0) & x.all(axis=0))[:MAX_SIGN_INPUTS]
    parities = np.arange(2 ** len(signed))[:, None] >> np.arange(len(signed)) & 1
    agreements = np.abs((1 - 2 * (parities @ (x[:, signed].T < 0) % 2)) @ np.sign(y))
    if agreements.max() > MIN_SIGN_AGREEMENT * len(y):
        parity = parities[agreements.argmax()]
        product.exponents[signed] = 2 * np.round((fitted[signed] - parity) / 2) + parity
