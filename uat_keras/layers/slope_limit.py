"""The constraint that keeps a soft exponential unit from overflowing in training."""

import math
from typing import Any

import numpy as np
from keras import ops

from .base import Tensor, compute_batch_range
from .constraints import LayerConstraint

# The next layer sums the channels, so the limit is divided among them. One unit can learn eˣ up to
# x = 6.9 and ln x down to 0.001; each of 64 is constrained to |α·x| < 2.75.
MAX_TOTAL_SLOPE = 1000.0
MIN_SLOPE_LIMIT = math.e**2  # keeps each unit clearly nonlinear, for any number of channels
RANGE_MOMENTUM = 0.999  # an extreme input decays from the range in about a thousand steps
# A batch may exceed the slope limit by this factor before α is clipped in its own forward pass.
# Slopes multiply across layers, so a larger factor soon overflows a squared gradient in float32.
MAX_OVERSHOOT = 2.0


class SlopeLimit(LayerConstraint):
    """Clips α so that the unit's slope on its recent inputs stays under a limit.

    The slope is e^(αx) for α > 0, which peaks at the maximum x, and 1/(1 − α(x + α)) for α < 0,
    which peaks at the minimum x.

    Attributes:
        input_range: The minimum and maximum of recent inputs. Before training, ∞ and −∞.
    """

    def __init__(self, alpha: Any, channel_count: int) -> None:
        super().__init__(alpha)
        self.max_slope = max(MAX_TOTAL_SLOPE / channel_count, MIN_SLOPE_LIMIT)
        empty = np.multiply.outer([np.inf, -np.inf], np.ones(alpha.shape))
        self.input_range = self._create_variable(empty)

    def update_range(self, x: Tensor) -> None:
        """Decay `input_range` towards the range of the batch `x`, and extend it to contain `x`."""
        low, high = compute_batch_range(x, range(len(x.shape) - len(self.input_range.shape) + 1))
        decayed = RANGE_MOMENTUM * self.input_range + (1 - RANGE_MOMENTUM) * ops.stack([low, high])
        extended = ops.minimum(decayed[0], low), ops.maximum(decayed[1], high)
        self.input_range.assign(ops.stack(extended))

    def __call__(self, alpha: Tensor) -> Tensor:
        return self._clip_alpha(super().__call__(alpha))

    def clip_on_overflow(self, alpha: Any) -> Tensor:
        """Return α, clipped where the slope exceeds the limit by more than `MAX_OVERSHOOT`."""
        alpha = ops.convert_to_tensor(alpha)
        value = ops.stop_gradient(alpha)
        low, high = self.input_range[0], self.input_range[1]
        max_slope = MAX_OVERSHOOT * self.max_slope
        is_exp_too_steep = (value > 0) & (value * high > math.log(max_slope))
        is_log_too_steep = (value < 0) & (value * (low + value) > 1 - 1 / max_slope)
        return ops.where(is_exp_too_steep | is_log_too_steep, self._clip_alpha(value), alpha)

    def _clip_alpha(self, alpha: Tensor) -> Tensor:
        low, high = self.input_range[0], self.input_range[1]
        # The negative root of α² + low·α − c = 0, by the quadratic formula that does not cancel.
        c = 1 - 1 / self.max_slope
        larger_root = (ops.abs(low) + ops.sqrt(low * low + 4 * c)) / 2
        min_alpha = -ops.where(low > 0, larger_root, c / larger_root)
        max_alpha = math.log(self.max_slope) / ops.abs(ops.relu(high))  # abs turns −0 into +0
        return ops.minimum(ops.maximum(alpha, min_alpha), max_alpha)
