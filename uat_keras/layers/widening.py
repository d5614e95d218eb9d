"""The two ways in which a `PolynomialLayer` extends its interval to new inputs.

A polynomial that was given, as by loading or an initializer, is converted to the new basis.

One that trains from a zero kernel has fitted only the inputs so far, and is huge on wider ones.
Its converted coefficients would take thousands of steps to shrink. So it keeps its coefficients,
which stretches it over the new interval. That changes the function, and is therefore left to the
optimizer's step.
"""

from typing import Any

import keras
import numpy as np
from keras import ops
from keras.src.backend.common.stateless_scope import in_stateless_scope
from numpy.polynomial.chebyshev import chebpts1, chebvander

from .. import formulas
from .base import Tensor
from .constraints import LayerConstraint

UNIT_INTERVAL = (-1.0, 1.0)


class DeferredWidening(LayerConstraint):
    """A constraint on the kernel that widens `ends` after a step in which the kernel changed.

    Attributes:
        is_enabled: 1 once the layer has trained with a zero kernel, else 0.
    """

    def __init__(self, kernel: Any, ends: Any) -> None:
        super().__init__(kernel)
        self.ends = ends
        self.is_enabled = self._create_variable(np.zeros(()))
        self._kernel_before_step = self._create_variable(np.zeros(kernel.shape))
        self._margins = self._create_variable(np.zeros(ends.shape))  # to add to `ends`

    def request_ends(self, new_ends: Tensor, kernel: Tensor) -> Tensor:
        """Record `new_ends` for the next step if this is enabled, and return whether it is."""
        is_enabled = (self.is_enabled > 0) | ops.all(ops.equal(kernel, 0))
        self.is_enabled.assign(ops.cast(is_enabled, kernel.dtype))
        self._kernel_before_step.assign(kernel)
        self._margins.assign(self.is_enabled * (new_ends - self.ends))
        return is_enabled

    def cancel_request(self) -> None:
        self._margins.assign(ops.zeros_like(self._margins))

    def __call__(self, kernel: Tensor) -> Tensor:
        if not in_stateless_scope():
            has_changed = ops.any(ops.not_equal(kernel, self._kernel_before_step))
            self.ends.assign_add(self._margins * ops.cast(has_changed, self.ends.dtype))
            self.cancel_request()
        return super().__call__(kernel)


def widen_series(kernel: Tensor, ends: Tensor, new_ends: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Change the basis from `ends` to `new_ends`, for each feature where that is accurate.

    Returns:
        The kernel, the ends, and the constants to add to the bias.
    """
    converted = _convert_basis(kernel, ends, new_ends)
    # Larger coefficients would cancel on the old interval and lose over half of its digits.
    max_growth = float(np.finfo(keras.backend.standardize_dtype(kernel.dtype)).eps) ** -0.5
    magnitude = ops.max(ops.abs(kernel), axis=(1, 2), keepdims=True)
    is_accurate = ops.all(ops.abs(converted) <= max_growth * magnitude, axis=(1, 2))
    is_converted = ops.any(ops.not_equal(new_ends, ends), axis=0) & is_accurate
    unchanged = ops.pad(kernel, [(0, 0), (1, 0), (0, 0)])
    series = ops.where(is_converted[:, None, None], converted, unchanged)
    return series[:, 1:], ops.where(is_converted, new_ends, ends), ops.sum(series[:, 0], axis=0)


def _convert_basis(kernel: Tensor, ends: Tensor, new_ends: Tensor) -> Tensor:
    """Return the coefficients of T₀, T₁, ... on `new_ends` of the series `kernel` on `ends`.

    The series is interpolated at the Chebyshev nodes of the new interval. The products are
    elementwise, because a GPU rounds the operands of a matmul to TF32.
    """
    degree = kernel.shape[1]
    nodes = chebpts1(degree + 1)
    transform = ops.convert_to_tensor(np.linalg.inv(chebvander(nodes, degree)), kernel.dtype)
    new_interval = formulas.rescale(new_ends, ops.unstack(ends), UNIT_INTERVAL)[..., None]
    nodes = ops.convert_to_tensor(nodes, kernel.dtype)
    t = formulas.rescale(nodes, UNIT_INTERVAL, ops.unstack(new_interval))
    basis = ops.stack(formulas.compute_chebyshev_basis(t, degree), -1)  # (features, nodes, degree)
    values = ops.sum(basis[..., None] * kernel[:, None], axis=2)  # (features, nodes, outputs)
    return ops.sum(transform[..., None] * values[:, None], axis=2)
