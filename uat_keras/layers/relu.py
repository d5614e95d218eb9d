"""Bernstein's sum of ReLU neurons."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from ..arrays import Array, Interval
from ..validation import validate_integer, validate_interval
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


@register_serializable
class ReLULayer(WeightedSum):
    """Σ wᵢ·relu(x − bᵢ) + y₁: Bernstein's equation 1, a piecewise linear function.

    The weights are `kernel` (w) of shape `(features, neurons, output_dim)`, `bias` (y₁) and
    `knot` (b) of shape `(features, neurons)`. Each neuron sees one feature, so the layer is
    additive over its features and cannot represent an interaction such as x·y.

    Args:
        output_dim: The size of the output's last axis.
        neurons: The number of ReLUs for each input feature.
        interval: The range of the inputs. The initial knots are evenly spaced from its low end to
            one step below its high end, so that every neuron is active on part of it.
        frozen: The names of the weights that do not train.
        kernel_initializer, ...: Each weight takes an initializer, a regularizer and a constraint.

    Returns:
        When called on `(..., features)`, a tensor of shape `(..., output_dim)`.

    Raises:
        ValueError: If a count is not a positive integer, or `interval` is not increasing.

    Example:
        >>> ReLULayer(2, neurons=8, interval=(0, 10))(np.ones((5, 3))).shape
        (5, 2)
    """

    def __init__(
        self,
        output_dim: int = 1,
        *,
        neurons: int = 16,
        interval: Interval = (-1.0, 1.0),
        frozen: Sequence[str] = (),
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        bias_constraint: Constraint = None,
        knot_initializer: Initializer = None,
        knot_regularizer: Regularizer = None,
        knot_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        weight_options = {
            "kernel": (kernel_initializer, kernel_regularizer, kernel_constraint),
            "bias": (bias_initializer, bias_regularizer, bias_constraint),
            "knot": (knot_initializer, knot_regularizer, knot_constraint),
        }
        super().__init__(output_dim, weight_options, frozen, **kwargs)
        self.neurons = validate_integer("neurons", neurons)
        self.interval = validate_interval("interval", interval)

    def build(self, input_shape: Shape) -> None:
        shape = self._bind_features(input_shape), self.neurons
        self._build_sum(shape, FanInNormal(np.full(self.neurons, 1 / math.sqrt(self.neurons))))
        knots = np.linspace(*self.interval, self.neurons, endpoint=False)
        self.knot = self._create_weight("knot", shape, knots)

    def _compute_activations(self, x: Tensor) -> Tensor:
        return ops.relu(x - self.knot)

    def _adapt_weights(self, rows: Array) -> None:
        """Set the knots to quantiles of the distinct values, so that every segment has data."""
        levels = np.arange(self.neurons) / self.neurons
        knots = [np.quantile(np.unique(column), levels) for column in rows.T]
        assign_unless_frozen(self.knot, knots)
        super()._adapt_weights(rows)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "neurons": self.neurons, "interval": self.interval}
