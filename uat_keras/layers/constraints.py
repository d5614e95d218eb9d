"""The base of the constraints that a layer puts on its own weight."""

from collections.abc import Callable
from typing import Any

import keras

from ..arrays import Array
from .base import Tensor


class LayerConstraint(keras.constraints.Constraint):
    """A constraint with state that belongs to one layer. It applies the user's constraint first.

    The state is neither saved nor a weight, like a random layer's seed. On JAX a constraint cannot
    access it, so the layers set none there.
    """

    def __init__(self, weight: Any) -> None:
        self.user_constraint: Callable[[Tensor], Tensor] | None = weight.constraint
        self.variables: list[Any] = []
        self._dtype = weight.dtype

    def __call__(self, weight: Tensor) -> Tensor:
        return self.user_constraint(weight) if self.user_constraint else weight

    def _create_variable(self, value: Array) -> Any:
        variable = keras.Variable(
            lambda *_, **__: value, value.shape, self._dtype, trainable=False, autocast=False
        )
        self.variables.append(variable)
        return variable


def get_user_constraint(variable: keras.Variable) -> Any:
    """Return the constraint that the user set on `variable`, or None."""
    constraint = variable.constraint
    return constraint.user_constraint if isinstance(constraint, LayerConstraint) else constraint
