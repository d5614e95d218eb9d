"""Bernstein's normalization of a function's domain and range."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import formulas
from ..arrays import Array, Interval
from ..validation import validate_finite, validate_interval, validate_real_array
from .base import (
    Constraint,
    Initializer,
    PreciseLayer,
    Regularizer,
    Shape,
    Tensor,
    register_serializable,
    reject_dates_and_text,
)

MIN_DISTINCT_FLOATS = 256  # in the source interval; with fewer, the output is visibly quantized


@register_serializable
class IntervalScaling(PreciseLayer):
    """(d − c)/(b − a)·(x − a) + c: Bernstein's equation 9, which maps [a, b] onto [c, d].

    The weights `low` (a) and `high` (b) have a value for each channel of the last axis.

    Args:
        source: (a, b), each a number or one for each channel. `adapt` sets it from data.
        target: (c, d).
        symmetric: Whether to widen the source to ± its largest magnitude. With the default target
            this is the article's range normalization: a division, which keeps zeros and signs.
        invert: Whether to map the target onto the source.
        learnable: Whether `low` and `high` train.
        frozen: The names of the weights that do not train.
        low_initializer, ...: Each weight takes an initializer, a regularizer and a constraint.

    Returns:
        When called, a tensor of the input's shape.

    Raises:
        ValueError: If an interval is not increasing, or `source` is too narrow for the dtype.

    Example:
        >>> float(IntervalScaling((1990, 2020))(np.array([[2020.0]]))[0, 0])
        1.0
    """

    def __init__(
        self,
        source: Any = (-1.0, 1.0),
        target: Interval = (-1.0, 1.0),
        *,
        symmetric: bool = False,
        invert: bool = False,
        learnable: bool = False,
        frozen: Sequence[str] = (),
        low_initializer: Initializer = None,
        low_regularizer: Regularizer = None,
        low_constraint: Constraint = None,
        high_initializer: Initializer = None,
        high_regularizer: Regularizer = None,
        high_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        weight_options = {
            "low": (low_initializer, low_regularizer, low_constraint),
            "high": (high_initializer, high_regularizer, high_constraint),
        }
        super().__init__(weight_options, frozen, **kwargs)
        self.target = validate_interval("target", target)
        self.symmetric, self.invert, self.learnable = symmetric, invert, learnable
        self._set_source(source)

    def _set_source(self, source: Any) -> None:
        bounds = np.asarray(source, dtype=float)
        for pair in bounds.T if bounds.ndim == 2 else [source]:
            validate_interval("source", pair)
        if self.symmetric:
            bounds = np.multiply.outer([-1, 1], np.abs(bounds).max(axis=0))
        spacing = np.spacing(np.abs(bounds[0]).astype(self.variable_dtype))
        if (bounds[1] - bounds[0] < MIN_DISTINCT_FLOATS * spacing).any():
            raise ValueError(
                f"Expected `source` to span at least {MIN_DISTINCT_FLOATS} {self.variable_dtype} "
                f'values. Received: source={bounds.tolist()}. Pass dtype="float64" to this layer '
                "and to the model's Input."
            )
        self.source = bounds

    def build(self, input_shape: Shape) -> None:
        shape = self._bind_channels(input_shape)
        if self.source[0].size not in (1, *shape):
            raise ValueError(
                f"Expected inputs with the {self.source[0].size} channels of `source`. "
                f"Received: input_shape={input_shape}"
            )
        self.low = self._create_weight("low", shape, self.source[0], self.learnable)
        self.high = self._create_weight("high", shape, self.source[1], self.learnable)

    def adapt(self, data: Any) -> IntervalScaling:
        """Set the source to each channel's minimum and maximum.

        Args:
            data: An array or a DataFrame, with the channels on its last axis.

        Returns:
            This layer.

        Raises:
            ValueError: If `data` contains anything but finite numbers.

        Example:
            >>> IntervalScaling().adapt([1990, 2005, 2020]).source.ravel().tolist()
            [1990.0, 2020.0]
        """
        reject_dates_and_text("data", np.asarray(data))
        values = validate_finite("data", np.atleast_1d(validate_real_array("data", data)))
        values = values.reshape(-1, values.shape[-1] if values.ndim > 1 else 1)
        if self.symmetric:
            values = np.vstack([values, np.zeros(values.shape[1])])
        self._set_source(formulas.compute_column_ranges(values))
        if self.built:
            for weight, bound in zip((self.low, self.high), self.source):
                weight.assign(np.reshape(bound * np.ones(weight.shape), weight.shape))
        return self

    def _adapt_weights(self, rows: Array) -> None:
        if not self.invert:  # the source of an inverted layer is the range of its outputs
            self.adapt(rows)

    def inverse(self, **kwargs: Any) -> IntervalScaling:
        """Create the layer that inverts this one at its current weights.

        Args:
            **kwargs: Further constructor arguments, such as `name`.

        Returns:
            A new `IntervalScaling`.

        Example:
            >>> IntervalScaling((0, 10)).inverse().invert
            True
        """
        source = self.get_weights() if self.built else self.source
        options = {"invert": not self.invert, "dtype": self.dtype_policy, **kwargs}
        return IntervalScaling(source, self.target, **options)

    def _compute_outputs(self, x: Tensor) -> Tensor:
        intervals = (self.low, self.high), self.target
        return formulas.rescale(x, *(intervals[::-1] if self.invert else intervals))

    def get_config(self) -> dict[str, Any]:
        names = "target", "symmetric", "invert", "learnable"
        options = {name: getattr(self, name) for name in names}
        return {**super().get_config(), "source": self.source.tolist(), **options}
