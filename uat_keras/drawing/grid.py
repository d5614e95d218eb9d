"""Regular grids of inputs: creating one, and detecting one."""

from typing import Any, NamedTuple

import numpy as np

from .. import formulas
from ..arrays import Array, Interval
from ..validation import validate_finite, validate_integer, validate_real_array

# Per axis, by the number of inputs.
DEFAULT_POINTS = {1: 1000, 2: 100}  # about the resolution of a frame
MARGINS = {1: 0.1, 2: 0.05}  # fraction of the range, on each side
MAX_POINTS = {1: 1_000_000, 2: 1_953}  # under four million in total
MIN_LATTICE_SIZE = 3  # distinct values per input
MAX_IMAGE_STEPS = 256  # per axis; a larger image is subsampled


def grid(x: Any, points: int | None = None) -> Any:
    """Return evenly spaced points that cover the range of `x` plus a margin.

    Args:
        x: The model's one or two inputs: an array, a DataFrame, or a list or dict of arrays.
        points: The number of points per input. The default is 1,000 for one input and about 100
            for two. If `x` holds an image's pixel coordinates, the default grid includes them.

    Returns:
        One row per point, as an array, list or dict with the structure of `x`.

    Raises:
        ValueError: If `x` is empty, is not finite, or has more than two inputs.

    Example:
        >>> uat.grid([0, 10], points=13)[:3]
        array([-1.,  0.,  1.])
    """
    matrix = validate_finite("x", to_matrix("x", x))
    input_count = matrix.shape[1]
    if input_count not in DEFAULT_POINTS:
        raise ValueError(
            f"Expected `x` to have one or two inputs. Received: {input_count} inputs. "
            "Record at `x` itself to plot predicted against true values."
        )
    if points is None:
        count, lattice = DEFAULT_POINTS[input_count], Lattice.from_points(matrix)
    else:
        count, lattice = validate_integer("points", points, 2, MAX_POINTS[input_count]), None
    axes = [
        _create_axis(bounds, count, MARGINS[input_count], len(lattice.axes[i]) if lattice else None)
        for i, bounds in enumerate(zip(*formulas.compute_column_ranges(matrix)))
    ]
    return _restore_structure(x, np.column_stack([axis.ravel() for axis in np.meshgrid(*axes)]))


def _create_axis(bounds: Interval, count: int, margin: float, pixel_count: int | None) -> Array:
    """Return `count` points over `bounds` and the margins, or about as many aligned to pixels."""
    low, high = bounds
    inner_steps = round((count - 1) / (1 + 2 * margin))
    if pixel_count:
        pixel_steps = pixel_count - 1
        inner_steps = min(pixel_steps * max(1, inner_steps // pixel_steps), MAX_IMAGE_STEPS)
    outer_steps = round(margin * inner_steps)
    if pixel_count:
        count = inner_steps + 2 * outer_steps + 1
    padding = outer_steps * (high - low) / max(inner_steps, 1)
    return np.linspace(low - padding, high + padding, count)


def _restore_structure(x: Any, matrix: Array) -> Any:
    """Invert `to_matrix`: return `matrix` as a vector, a matrix, a list or a dict, like `x`."""
    if not _is_nested(x):
        return matrix[:, 0] if np.ndim(x) == 1 else matrix
    offsets = np.cumsum([to_matrix("x", array).shape[1] for array in _list_arrays(x)])
    arrays = np.hsplit(matrix, offsets[:-1])
    return dict(zip(sorted(x), arrays)) if isinstance(x, dict) else arrays


def to_matrix(name: str, values: Any) -> Array:
    """Return the argument `name` with one row per example. Nested arrays become columns."""
    if _is_nested(values):
        return np.hstack([to_matrix(name, array) for array in _list_arrays(values)])
    array = np.atleast_1d(validate_real_array(name, values))
    if not array.size:
        raise ValueError(f"Expected `{name}` not to be empty. Received: shape {array.shape}")
    return array.reshape(len(array), -1)


def _is_nested(values: Any) -> bool:
    """Return whether `values` is a dict or list of arrays, and not one array or a list of rows."""
    if isinstance(values, list | tuple):
        return bool(values and getattr(values[0], "shape", ()))
    return isinstance(values, dict)


def _list_arrays(nested: Any) -> Any:
    return [nested[key] for key in sorted(nested)] if isinstance(nested, dict) else nested


class Lattice(NamedTuple):
    """The Cartesian product of two inputs' values, with the points in any order.

    Attributes:
        axes: Each input's distinct values, ascending.
        rows: `rows[j, i]` is the index of the point `(axes[0][i], axes[1][j])`.
    """

    axes: tuple[Array, Array]
    rows: Array

    @classmethod
    def from_points(cls, x: Array) -> Lattice | None:
        """Return the lattice that the rows of `x` form, or None if they form none."""
        if x.shape[1] != 2:
            return None
        (first, i), (second, j) = (np.unique(column, return_inverse=True) for column in x.T)
        if len(first) * len(second) != len(x) or min(len(first), len(second)) < MIN_LATTICE_SIZE:
            return None
        rows = np.full((len(second), len(first)), -1)
        rows[j, i] = np.arange(len(x))
        return cls((first, second), rows) if rows.min() >= 0 else None
