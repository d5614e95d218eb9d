"""Bernstein's power blocks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from .. import formulas
from ..arrays import Array
from ..validation import validate_integer
from . import sine
from .base import (
    Constraint,
    Initializer,
    Regularizer,
    Shape,
    Tensor,
    assign_unless_frozen,
    register_serializable,
)
from .weighted import FanInNormal, WeightedSum

MAX_INITIAL_EXPONENT = 3  # above it, one optimizer step changes the output too much
REFERENCE_INPUT = 3.0  # the edge of standardized data, where each initial term has magnitude 1
SHIFT_MARGIN = 0.05  # of the input range, so that the bases stay positive in the first steps
# Derivatives at a base of 0 are exact up to this order, that of the beam and plate equations.
MAX_DERIVATIVE_ORDER = 4


@register_serializable
class PowerLayer(WeightedSum):
    """Σ ωᵢ·(x − bᵢ)^αᵢ + y₁: Bernstein's equations 11 and 13.

    The weights are `kernel` (ω) of shape `(features, neurons, output_dim)`, `bias` (y₁), and
    `shift` (b) and `exponent` (α) of shape `(features, neurons)`. The initial shifts are 0. The
    initial exponents are 1, 2 and 3, or evenly spaced from 1 to 3 if there are more.

    For a negative base u the power is |u|^α·cos(πα), the real part of the complex power. It is
    exact for integer exponents and smooth between them, so α has a gradient there too. For u = 0
    it is 0 (1 if α = 0). Derivatives at u = 0 are exact up to the fourth, and 0 where the true
    derivative is infinite.

    Args:
        output_dim: The size of the output's last axis.
        neurons: The number of power blocks for each input feature.
        frozen: The names of the weights that do not train.
        kernel_initializer, ...: Each weight takes an initializer, a regularizer and a constraint.

    Returns:
        When called on `(..., features)`, a tensor of shape `(..., output_dim)`.

    Raises:
        ValueError: If a count is not a positive integer.

    Example:
        >>> layer = PowerLayer(exponent_initializer=2, kernel_initializer=1)
        >>> float(layer(np.array([[3.0]]))[0, 0])
        9.0
    """

    def __init__(
        self,
        output_dim: int = 1,
        *,
        neurons: int = 1,
        frozen: Sequence[str] = (),
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        bias_constraint: Constraint = None,
        shift_initializer: Initializer = None,
        shift_regularizer: Regularizer = None,
        shift_constraint: Constraint = None,
        exponent_initializer: Initializer = None,
        exponent_regularizer: Regularizer = None,
        exponent_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        weight_options = {
            "kernel": (kernel_initializer, kernel_regularizer, kernel_constraint),
            "bias": (bias_initializer, bias_regularizer, bias_constraint),
            "shift": (shift_initializer, shift_regularizer, shift_constraint),
            "exponent": (exponent_initializer, exponent_regularizer, exponent_constraint),
        }
        super().__init__(output_dim, weight_options, frozen, **kwargs)
        self.neurons = validate_integer("neurons", neurons)

    def build(self, input_shape: Shape) -> None:
        shape = self._bind_features(input_shape), self.neurons
        exponents = np.linspace(1, min(self.neurons, MAX_INITIAL_EXPONENT), self.neurons)
        self._build_sum(shape, FanInNormal(REFERENCE_INPUT**-exponents))
        self.shift = self._create_weight("shift", shape, 0.0)
        self.exponent = self._create_weight("exponent", shape, exponents)

    def _compute_activations(self, x: Tensor) -> Tensor:
        # u^α = uⁿ·u^(α − n), with the integer power uⁿ as a product. Derivatives of exp(α·ln u)
        # alone are undefined at u = 0, and cancel catastrophically near it.
        base, exponent = x - self.shift, ops.convert_to_tensor(self.exponent)
        # Nested forward mode in TensorFlow fails on comparisons of tensors that have tangents.
        base_value, exponent_value = ops.stop_gradient(base), ops.stop_gradient(exponent)
        has_factors = [exponent_value >= order for order in range(1, MAX_DERIVATIVE_ORDER + 1)]
        n = sum(ops.cast(has_factor, base.dtype) for has_factor in has_factors)
        is_zero, one = ops.equal(base_value, 0), ops.ones_like(exponent_value)
        # Not exp((α − n)·ln u): the LiteRT converter fails on a product with a constant zero.
        magnitude = ops.power(ops.where(is_zero, one, ops.abs(base)), exponent - n)
        sign = ops.where(base_value < 0, sine.cos(math.pi * (exponent - n)), one)
        power = ops.where(is_zero, ops.cast(exponent_value == n, base.dtype), magnitude * sign)
        for has_factor in has_factors:
            power = power * ops.where(has_factor, base, one)
        return power

    def _adapt_weights(self, rows: Array) -> None:
        """Set the shifts below the inputs: to 0, as in a power law, if that is near them."""
        low, high = formulas.compute_column_ranges(rows)
        is_near_zero = (low > 0) & (low <= high - low)
        shifts = np.where(is_near_zero, 0, low - SHIFT_MARGIN * (high - low))
        assign_unless_frozen(self.shift, shifts[:, None])
        super()._adapt_weights(rows)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "neurons": self.neurons}
