"""Weight constraints, as projections of the flattened weights."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ...arrays import Array
from ...layers.constraints import get_user_constraint
from ..xla import trace_function
from .graph import compute_jacobian

# Relative to a variable's largest entry. Keras's norm constraints move a feasible weight by 1e-7.
BOUNDARY_TOLERANCE = 1e-5


class Projection(NamedTuple):
    """The constraint of one variable, which is `parameters[columns]`."""

    columns: slice
    function: Any
    jacobian_function: Any

    def project_weights(self, parameters: Array) -> Array:
        return self.function(tf.constant(parameters[self.columns])).numpy()

    def is_feasible(self, parameters: Array) -> bool:
        values = parameters[self.columns]
        distance = np.abs(self.project_weights(parameters) - values).max()
        return distance <= BOUNDARY_TOLERANCE * np.abs(values).max()

    def compute_tangent_map(self, parameters: Array, descent: Array) -> Array:
        """Return the Jacobian of the projection, after a small step in the direction `descent`.

        It is the identity if the step is feasible, and otherwise maps onto the boundary's tangent.
        """
        values, direction = parameters[self.columns], descent[self.columns]
        length = BOUNDARY_TOLERANCE * (np.abs(values).max() or 1)
        point = values + length * direction / (np.abs(direction).max() or 1)
        return np.nan_to_num(self.jacobian_function(tf.constant(point)).numpy())


def create_projections(variables: list[Any]) -> list[Projection]:
    """Return a projection for each of `variables` on which the user set a constraint."""
    offsets = np.cumsum([0, *(math.prod(variable.shape) for variable in variables)])
    return [
        _trace_projection(variable, slice(start, stop))
        for variable, start, stop in zip(variables, offsets, offsets[1:])
        if get_user_constraint(variable)
    ]


def _trace_projection(variable: Any, columns: slice) -> Projection:
    def project_weights(values: tf.Tensor) -> tf.Tensor:
        weight = tf.cast(tf.reshape(values, variable.shape), variable.dtype)
        return tf.cast(tf.reshape(get_user_constraint(variable)(weight), [-1]), tf.float64)

    def differentiate_projection(values: tf.Tensor) -> tf.Tensor:
        return compute_jacobian(project_weights(values), values)

    specs = [tf.TensorSpec([columns.stop - columns.start], tf.float64)]
    return Projection(
        columns,
        *(trace_function(f, specs, False) for f in (project_weights, differentiate_projection)),
    )
