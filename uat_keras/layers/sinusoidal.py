"""Adam's sinusoidal neuron."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import initializers, ops

from .. import formulas
from ..validation import create_argument_error, validate_positive
from . import sine
from .base import (
    Constraint,
    Initializer,
    NeuronLayer,
    Regularizer,
    Shape,
    Tensor,
    register_serializable,
)

# These scale a matrix by its fan-in or make it orthogonal, which is undefined for a vector.
MATRIX_INITIALIZERS = initializers.VarianceScaling, initializers.Orthogonal, initializers.Identity


@register_serializable
class SinusoidalLayer(NeuronLayer):
    """a·sin(b·x − c) + d, for each of `output_dim` neurons.

    The weights have the article's names: `amplitude` (a), `period` (b), `shift` (c) and `bias`
    (d). `period` is an angular frequency, of shape `(features, output_dim)`: the sinusoid repeats
    every 2π/b. By default `amplitude` is initially 1, `shift` standard normal, `bias` 0, and
    `period` uniform within ±√(6/features), as in SIREN (Sitzmann et al.), which keeps a deep
    network as smooth as its first layer.

    Args:
        output_dim: The number of neurons, which is the size of the output's last axis.
        frequency: For a first layer, the bound on the initial angular frequencies: `period` is
            drawn within ±frequency/√features. 30 suits an image with coordinates in [-1, 1].
        periods: Known periods T, one for each neuron, in the units of the layer's single input.
            They fix `period` at 2π/T. Pass the layer x itself, without a scaling before it.
        frozen: The names of the weights that do not train.
        shift_initializer, ...: Each weight takes an initializer, a regularizer and a constraint.
        kernel_initializer, kernel_regularizer, kernel_constraint: The defaults for all four
            weights, which are sampled independently. A matrix initializer, such as
            "glorot_uniform" or "orthogonal", applies only to `period`.

    Returns:
        When called on `(..., features)`, a tensor of shape `(..., output_dim)`.

    Raises:
        ValueError: If `periods` does not have `output_dim` positive values, or if more than one of
            `frequency`, `periods` and `period_initializer` is given.

    Example:
        >>> SinusoidalLayer(2, periods=[7, 365.25])(np.ones((5, 1))).shape
        (5, 2)
    """

    def __init__(
        self,
        output_dim: int = 1,
        *,
        frequency: float | None = None,
        periods: Sequence[float] | None = None,
        frozen: Sequence[str] = (),
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        amplitude_initializer: Initializer = None,
        amplitude_regularizer: Regularizer = None,
        amplitude_constraint: Constraint = None,
        period_initializer: Initializer = None,
        period_regularizer: Regularizer = None,
        period_constraint: Constraint = None,
        shift_initializer: Initializer = None,
        shift_regularizer: Regularizer = None,
        shift_constraint: Constraint = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        bias_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        weight_options = {
            "kernel": (kernel_initializer, kernel_regularizer, kernel_constraint),
            "amplitude": (amplitude_initializer, amplitude_regularizer, amplitude_constraint),
            "period": (period_initializer, period_regularizer, period_constraint),
            "shift": (shift_initializer, shift_regularizer, shift_constraint),
            "bias": (bias_initializer, bias_regularizer, bias_constraint),
        }
        super().__init__(output_dim, weight_options, frozen, **kwargs)
        self.frequency = None if frequency is None else validate_positive("frequency", frequency)
        self.periods = None
        if periods is not None:
            self.periods = [validate_positive("periods", p) for p in np.ravel(periods).tolist()]
            if len(self.periods) != output_dim:
                raise ValueError(
                    f"Expected `periods` to have output_dim={output_dim} values. Received: "
                    f"periods={periods}. Pass output_dim={len(self.periods)}, and add a Dense(1) "
                    "to sum the sinusoids."
                )
        if "kernel" in self._frozen_names:
            rule = f"to name weights among {self._weight_names[1:]}"
            raise create_argument_error("frozen", rule, frozen)
        if sum(option is not None for option in (frequency, periods, period_initializer)) > 1:
            raise ValueError(
                "Expected only one of `frequency`, `periods` and `period_initializer`. "
                f"Received: {frequency=}, {periods=}, {period_initializer=}"
            )

    def _get_option(self, name: str, option_type: str) -> Any:
        """Return the weight's own option, or else the `kernel_*` option if that applies to it."""
        kernel_option = super()._get_option("kernel", option_type)
        if name == "period":
            is_applicable = not (self.periods or (self.frequency and option_type == "initializer"))
        else:
            is_applicable = not isinstance(kernel_option, MATRIX_INITIALIZERS)
        return super()._get_option(name, option_type) or (kernel_option if is_applicable else None)

    def build(self, input_shape: Shape) -> None:
        feature_count, shape = self._bind_features(input_shape), (self.output_dim,)
        if self.periods and feature_count > 1:
            rule = "to have one feature when `periods` is given"
            raise create_argument_error("input_shape", rule, input_shape)
        limit = (self.frequency or math.sqrt(6)) / math.sqrt(feature_count)
        uniform = initializers.RandomUniform(-limit, limit)
        initializer = math.tau / np.array(self.periods) if self.periods else uniform
        self.amplitude = self._create_weight("amplitude", shape, 1.0)
        self.period = self._create_weight(
            "period", (feature_count, *shape), initializer, trainable=not self.periods
        )
        self.shift = self._create_weight("shift", shape, initializers.RandomNormal(stddev=1.0))
        self.bias = self._create_weight("bias", shape, 0.0)

    def _compute_outputs(self, x: Tensor) -> Tensor:
        # One feature is multiplied elementwise, because a GPU may round a matmul's operands to
        # TF32. XLA on a CPU is exact either way, and faster with a matmul for several neurons.
        prefers_matmul = self.output_dim > 1 and sine.is_xla_cpu_float32(x)
        is_elementwise = self.period.shape[0] == 1 and not prefers_matmul
        angle = x * self.period if is_elementwise else ops.matmul(x, self.period)
        return formulas.compute_sinusoid(sine.sin, angle, self.amplitude, self.shift, self.bias)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "frequency": self.frequency, "periods": self.periods}
