"""The soft exponential unit of Godfrey and Gashler, as Bernstein uses it."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from .base import (
    Constraint,
    Initializer,
    PreciseLayer,
    Regularizer,
    Shape,
    Tensor,
    register_serializable,
)
from .slope_limit import SlopeLimit

MIN_LOG_ARGUMENT = 1e-7  # below it, the logarithm is continued by point reflection
SERIES_TERM_COUNT = 8
# The Taylor series is used below this |z|, where its truncation error is near the rounding error.
SERIES_RADIUS_FLOAT32, SERIES_RADIUS_FLOAT64 = 0.15, 0.02


@register_serializable
class SEULayer(PreciseLayer):
    """−ln(1 − α(x + α))/α for α < 0, x for α = 0, and (e^(αx) − 1)/α + α for α > 0.

    This is Bernstein's equation 10, applied elementwise. It is ln x at α = −1 and eˣ at α = 1.
    Its gradients are exact at α = 0, so the weight `alpha` trains from there.

    Where the logarithm's argument u is below ε = 1e-7, ln u is continued as 2·ln ε − ln(2ε − u),
    its point reflection. The continuation is increasing, has a continuous slope and grows
    logarithmically, so the loss stays finite and its gradient points back into the domain.

    Stacked exponentials overflow within a few steps, so training constrains α to bound the slope
    on recent inputs: see `SlopeLimit`.

    Args:
        shared: Whether there is one α in all, instead of one for each channel of the last axis.
        limit_slope: False leaves α unconstrained.
        frozen: `["alpha"]` fixes α, as `trainable=False` does.
        alpha_initializer, ...: The initializer (default 0), regularizer and constraint of α.

    Returns:
        When called, a tensor of the input's shape.

    Raises:
        ValueError: If `frozen` names another weight.

    Example:
        >>> float(SEULayer(alpha_initializer=1)(np.zeros((1, 1)))[0, 0])
        1.0
    """

    def __init__(
        self,
        *,
        shared: bool = False,
        limit_slope: bool = True,
        frozen: Sequence[str] = (),
        alpha_initializer: Initializer = None,
        alpha_regularizer: Regularizer = None,
        alpha_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        weight_options = {"alpha": (alpha_initializer, alpha_regularizer, alpha_constraint)}
        super().__init__(weight_options, frozen, **kwargs)
        self.shared, self.limit_slope = shared, limit_slope
        self._limit: SlopeLimit | None = None

    def build(self, input_shape: Shape) -> None:
        shape = () if self.shared else self._bind_channels(input_shape)
        self.alpha = self._create_weight("alpha", shape, 0.0)
        if self.limit_slope and keras.backend.backend() != "jax":
            channel_count = (input_shape[-1] or 1) if len(input_shape) > 1 else 1
            self._limit = SlopeLimit(self.alpha, channel_count)
            self.alpha.constraint = self._limit

    @property
    def variables(self) -> list[Any]:
        return [*super().variables, *(self._limit.variables if self._limit else [])]

    def _compute_outputs(self, x: Tensor) -> Tensor:
        return _compute_soft_exponential(ops.convert_to_tensor(self.alpha), x)

    def _compute_training_outputs(self, x: Tensor) -> Tensor:
        if self._limit is None or not self.alpha.trainable:
            return self._compute_outputs(x)
        self._limit.update_range(x)
        return _compute_soft_exponential(self._limit.clip_on_overflow(self.alpha), x)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "shared": self.shared, "limit_slope": self.limit_slope}


def _compute_soft_exponential(alpha: Tensor, x: Tensor) -> Tensor:
    # Each branch is u·g(z)/z, with g = expm1 or log1p. Near z = 0 that quotient and its gradient
    # cancel, so a Taylor series replaces it. Masks keep the unselected branches finite.
    # Nested forward mode in TensorFlow fails on comparisons of tensors that have tangents.
    is_log = ops.stop_gradient(alpha) < 0
    log_mask = ops.cast(is_log, x.dtype)
    exp_mask = 1 - log_mask
    rate = alpha * (exp_mask - log_mask)
    u = x + log_mask * alpha
    z = rate * u
    is_float64 = keras.backend.standardize_dtype(x.dtype) == "float64"
    radius = SERIES_RADIUS_FLOAT64 if is_float64 else SERIES_RADIUS_FLOAT32
    is_series = ops.abs(ops.stop_gradient(z)) < radius
    series_mask = ops.cast(is_series, x.dtype)

    masked_z = series_mask * z
    coefficients = [
        exp_mask / math.factorial(k + 1) + log_mask * ((-1) ** k / (k + 1))
        for k in reversed(range(SERIES_TERM_COUNT))
    ]
    series = functools.reduce(lambda total, term: total * masked_z + term, coefficients)

    # `sign` is 1 in the logarithm's domain, and −1 in its continuation.
    argument = ops.where(is_log, (1 - alpha) * (1 + alpha) + rate * x, ops.ones_like(alpha))
    sign = 2 * ops.cast(ops.stop_gradient(argument) >= MIN_LOG_ARGUMENT, x.dtype) - 1
    logarithm = sign * ops.log(sign * argument + (1 - sign) * MIN_LOG_ARGUMENT)
    logarithm += (1 - sign) * math.log(MIN_LOG_ARGUMENT)
    exponential = ops.exp(ops.where(is_log, ops.zeros_like(alpha), z)) - 1
    closed_form = (exponential + logarithm) / (rate + series_mask)
    return ops.where(is_series, u * series, closed_form) + exp_mask * alpha
