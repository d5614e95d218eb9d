"""`DenseNetwork`: a `Network` of one hidden layer, on one input or several."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..arrays import Array, Interval
from ..expressions.export import export_dense_network
from ..validation import validate_real_array
from .hidden_layer import HiddenLayer, list_input_names
from .network import Accuracy, Network
from .schema.network import BoxAccuracyRecord, DenseNetworkRecord

if TYPE_CHECKING:
    import keras
    from matplotlib.axes import Axes

FORMULA_ERROR_FRACTION = 0.01  # of the network's own error, which rounding may add by default


@dataclass(frozen=True, eq=False, repr=False)
class DenseNetwork(Network):
    """`offset` + Σ weight·activation(slopes·(x − origin) + bias).

    Attributes:
        terms: The arrays of weights, which are also a sequence of neurons.
        interval: (low, high) for one input. For several, a tuple of such pairs.
        accuracy: Its `x` has a column for each of several inputs. It is a square grid for two
            inputs, and for more a line along each input in turn.
    """

    terms: HiddenLayer  # type: ignore[assignment]
    offset: float
    interval: Any
    accuracy: Accuracy

    @property
    def neurons(self) -> int:
        return len(self.terms)

    def predict(self, x: Any) -> Array:
        """Return the values at `x`.

        Args:
            x: For several inputs, an array whose last axis has one entry for each, such as
                (row_count, input_count). For one input, an array of any shape.

        Returns:
            An array without that last axis. For one input, an array in the shape of `x`.

        Raises:
            ValueError: If the last axis of `x` has another length.
        """
        x, input_count = validate_real_array("x", x), len(self.box)
        if input_count > 1 and x.shape[-1:] != (input_count,):
            raise ValueError(
                f"Expected `x` of shape (row_count, {input_count}). Received: shape {x.shape}"
            )
        y = self.terms(x.reshape(-1, input_count)) + self.offset
        return y.reshape(x.shape[:-1] if input_count > 1 else x.shape)[()]

    def __call__(self, x: Any, *other_inputs: Any) -> Array:
        """Return `predict(x)`, or with several arguments the values as the target gives them."""
        return self.predict(
            np.stack(np.broadcast_arrays(x, *other_inputs), -1) if other_inputs else x
        )

    def to_keras(self) -> keras.Model:
        layer = self.terms
        if not layer:  # a `Dense` layer needs a unit
            zeros = np.zeros((len(self.box), 1))
            layer = HiddenLayer(layer.activation, layer.origin, zeros, zeros[0], zeros[0])
        return export_dense_network(
            **vars(layer), offset=self.offset, box=self.box, output_range=self._output_range
        )

    def plot(self, ax: Axes | None = None, *, neurons: bool = False) -> Axes:
        """Draw the network and its error: curves for one input, images for two, slices for more.

        Args:
            ax: The space to draw in. By default, a new figure.
            neurons: Whether to draw each neuron too, which needs a network of one input.

        Returns:
            The axes of the first panel.

        Raises:
            ValueError: If `neurons` is set for several inputs.
        """
        from ..drawing.boxes import plot_box

        if len(self.box) == 1:
            return super().plot(ax, neurons=neurons)
        if neurons:
            raise ValueError(f"Expected one input for `neurons=True`. Received: {len(self.box)}")
        x, y, names = self.accuracy.x, self.accuracy.y, list_input_names(len(self.box))
        return plot_box(ax, x, y, self.predict(x), names, f"network of {self.neurons} neurons")

    @property
    def _default_tolerance(self) -> float:
        return min(super()._default_tolerance, FORMULA_ERROR_FRACTION * self.accuracy.max_error)

    @cached_property
    def _output_range(self) -> Interval:
        return float(self.accuracy.y.min()), float(self.accuracy.y.max())

    def _to_record(self) -> DenseNetworkRecord:

        rows = self.accuracy.x.reshape(-1, len(self.box))
        accuracy: dict[str, Any] = {**vars(self.accuracy), "x": rows}
        return DenseNetworkRecord(
            **vars(self.terms),
            offset=self.offset,
            box=list(self.box),
            accuracy=BoxAccuracyRecord(**accuracy),
        )

    @classmethod
    def from_record(cls, record: Any) -> Self:
        arrays = map(np.array, (record.origin, record.kernel, record.bias, record.weights))
        saved, x, box = record.accuracy, np.array(record.accuracy.x), tuple(record.box)
        if len(box) == 1:
            x, box = x[:, 0], box[0]
        mse = math.inf if saved.mse is None else saved.mse
        accuracy = Accuracy(saved.max_error, mse, saved.method, x, np.array(saved.y))
        return cls(HiddenLayer(record.activation, *arrays), record.offset, box, accuracy)
