"""A polynomial in the Chebyshev basis, which stays well conditioned at high degree."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import initializers, ops
from keras.src.backend.common.stateless_scope import in_stateless_scope

from .. import formulas
from ..arrays import Array, Interval
from ..validation import validate_boolean, validate_integer, validate_interval
from .base import (
    Constraint,
    Initializer,
    Regularizer,
    Shape,
    Tensor,
    compute_batch_range,
    register_serializable,
)
from .weighted import FanInNormal, WeightedSum
from .widening import UNIT_INTERVAL, DeferredWidening, widen_series


@register_serializable
class PolynomialLayer(WeightedSum):
    """Σ wₖ·Tₖ(t) + y₁, where Tₖ is the k-th Chebyshev polynomial and t is x mapped to [-1, 1].

    Powers of x are nearly collinear and train poorly; Chebyshev polynomials are nearly orthogonal
    on the interval. The weights are `kernel` (w, for k = 1 to `degree`) of shape
    `(features, degree, output_dim)` and `bias` (y₁).

    Args:
        output_dim: The size of the output's last axis.
        degree: The degree in each input feature. Features are not multiplied together.
        interval: The range of the inputs. By default it is found from the data and stored in a
            non-trainable weight, `ends`, of shape `(2, features)`, initially (-1, 1).
        widen: Whether training widens `ends` to contain the inputs, outside which Tₖ is huge.
            A call never changes the function: see `widening`.
            The default kernel is then 0, the only function that is bounded on an unknown range,
            and the default bias is random. `adapt` sets `ends` and turns this off.
        frozen: The names of the weights that do not train.
        kernel_initializer, ...: Each weight takes an initializer, a regularizer and a constraint.

    Returns:
        When called on `(..., features)`, a tensor of shape `(..., output_dim)`.

    Raises:
        ValueError: If a count is not a positive integer, or `interval` is not increasing.

    Example:
        >>> PolynomialLayer(degree=5, interval=(1990, 2020))(np.array([[2000.0]])).shape
        (1, 1)
    """

    def __init__(
        self,
        output_dim: int = 1,
        *,
        degree: int = 3,
        interval: Interval | None = None,
        widen: bool = True,
        frozen: Sequence[str] = (),
        kernel_initializer: Initializer = None,
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        bias_initializer: Initializer = None,
        bias_regularizer: Regularizer = None,
        bias_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        weight_options = {
            "kernel": (kernel_initializer, kernel_regularizer, kernel_constraint),
            "bias": (bias_initializer, bias_regularizer, bias_constraint),
        }
        super().__init__(output_dim, weight_options, frozen, **kwargs)
        self.degree = validate_integer("degree", degree)
        self._fixed_interval = None if interval is None else validate_interval("interval", interval)
        self.widen = validate_boolean("widen", widen)
        self._deferred_widening: DeferredWidening | None = None

    @property
    def interval(self) -> tuple[Any, Any]:
        """The (low, high) that is mapped to [-1, 1]: numbers, or arrays if features differ."""
        if self._fixed_interval or not self.built:
            return self._fixed_interval or UNIT_INTERVAL
        low, high = ends = self.ends.numpy()
        return (low, high) if np.ptp(ends, axis=1).any() else (float(low[0]), float(high[0]))

    @property
    def _is_widening(self) -> bool:
        return self.widen and self._fixed_interval is None and self.trainable

    def build(self, input_shape: Shape) -> None:
        shape = self._bind_features(input_shape), self.degree
        self._random_kernel = FanInNormal(1 / np.arange(1, self.degree + 1) ** 2)
        if self._is_widening and "kernel" not in self._frozen_names:
            # The random bias breaks the symmetry between the outputs.
            bias = 0.0 if "bias" in self._frozen_names else initializers.RandomUniform(-1, 1)
            self._build_sum(shape, 0.0, bias)
        else:
            self._build_sum(shape, self._random_kernel)
        if self._fixed_interval is None:
            ends = np.repeat(np.array(UNIT_INTERVAL)[:, None], shape[0], axis=1)
            self.ends = self.add_weight(
                ends.shape, lambda *_, **__: ends, name="ends", trainable=False, autocast=False
            )
        if self._fixed_interval is None and keras.backend.backend() != "jax":
            self._deferred_widening = DeferredWidening(self.kernel, self.ends)
            self.kernel.constraint = self._deferred_widening

    @property
    def variables(self) -> list[Any]:
        state = self._deferred_widening.variables if self._deferred_widening else []
        return [*super().variables, *state]

    def _compute_activations(self, x: Tensor) -> Tensor:
        interval = self._fixed_interval or (self.ends[0], self.ends[1])
        t = formulas.rescale(ops.squeeze(x, -1), interval, UNIT_INTERVAL)
        # Not `concatenate`, which TensorFlow cannot differentiate twice in forward mode under XLA.
        return ops.stack(formulas.compute_chebyshev_basis(t, self.degree), axis=-1)

    def _compute_training_outputs(self, x: Tensor) -> Tensor:
        if not (self._is_widening and self.kernel.trainable):
            return self._compute_outputs(x)
        new_ends, is_deferred = self._widen_interval(x)
        # Outside `ends`, both the error and its derivative grow as T_degree. Unscaled, one such
        # gradient would dominate an adaptive optimizer's moments for thousands of steps.
        t = formulas.rescale(new_ends, ops.unstack(ops.stop_gradient(self.ends)), UNIT_INTERVAL)
        growth = formulas.compute_chebyshev_basis(ops.max(ops.abs(t)), self.degree)[-1]
        scale = ops.where(is_deferred & (growth > 1), growth**-2, ops.ones_like(growth))
        return self._compute_sum(x, *(_scale_gradient(w, scale) for w in (self.kernel, self.bias)))

    def _widen_interval(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Extend `ends` to contain `x`, for each feature on which that preserves the function.

        Returns:
            The ends that contain `x`, and whether widening to them is left to the optimizer.
        """
        low, high = compute_batch_range(x, range(len(x.shape) - 1))
        ends, kernel = ops.stop_gradient(self.ends), ops.stop_gradient(self.kernel)
        new_ends = ops.stack([ops.minimum(ends[0], low), ops.maximum(ends[1], high)])
        new_ends = ops.where(ops.all(ops.isfinite(new_ends), axis=0), new_ends, ends)
        magnitude = ops.max(ops.abs(kernel), axis=(1, 2))
        ends = ops.where(ops.equal(magnitude, 0), new_ends, ends)
        self.ends.assign(ends)
        is_deferred = ops.convert_to_tensor(False)
        if self._deferred_widening:
            is_deferred = self._deferred_widening.request_ends(new_ends, kernel)
        # A stateless step discards assignments to trainable weights, and those of a constraint.
        if in_stateless_scope():
            self.ends.assign(ops.where(is_deferred, new_ends, ends))
        elif self.bias.trainable:
            values = ops.cond(
                ~is_deferred & ops.any(ops.not_equal(new_ends, ends)),
                lambda: widen_series(kernel, ends, new_ends),
                lambda: (kernel, ends, ops.zeros(self.bias.shape, self.variable_dtype)),
            )
            new_kernel, ends, constants = map(ops.stop_gradient, values)
            self.kernel.assign(new_kernel)
            self.ends.assign(ends)
            self.bias.assign_add(constants)
        return new_ends, is_deferred

    def _adapt_weights(self, rows: Array) -> None:
        if self._deferred_widening:
            self._deferred_widening.cancel_request()
        if self._fixed_interval is None and self.kernel.trainable:
            if self.widen and self.kernel_initializer is None and not self.kernel.numpy().any():
                self.kernel.assign(self._random_kernel(self.kernel.shape, self.variable_dtype))
            self.ends.assign(np.array(formulas.compute_column_ranges(rows)))
            self.widen = False
        super()._adapt_weights(rows)

    def get_config(self) -> dict[str, Any]:
        options = {"degree": self.degree, "interval": self._fixed_interval, "widen": self.widen}
        return {**super().get_config(), **options}


def _scale_gradient(weight: Any, scale: Tensor) -> Tensor:
    """Return the value of `weight`, with its gradient multiplied by `scale`."""
    value = ops.stop_gradient(weight)
    return value + scale * (weight - value)
