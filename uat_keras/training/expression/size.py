"""A lower estimate of a formula's size, which rejects a large model before SymPy runs."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers as stock

from ...layers import PolynomialLayer, PowerLayer, ReLULayer, SEULayer, SinusoidalLayer
from .functions import validate_node_count
from .rules import walk_graph

NONLINEAR_LAYERS = SinusoidalLayer, stock.ReLU, stock.LeakyReLU, stock.PReLU, stock.ELU


@dataclass(frozen=True)
class _Size:
    """The mean node count of a tensor's formulas.

    `is_irreducible` is false if they may be linear combinations of shared terms, which SymPy would
    collect in a weighted sum.
    """

    node_count: float
    is_irreducible: bool


def validate_model_size(model: keras.Model) -> None:
    """Raise a `ValueError` if a layer's formulas would exceed the size limit, or have no rule."""
    inputs = [_Size(1, is_irreducible=True)] * len(model.inputs)
    walk_graph(_estimate_size, model, inputs if len(inputs) > 1 else inputs[0])


def _estimate_size(operation: Any, *args: Any) -> _Size:
    sizes = [size for size in keras.tree.flatten(args) if isinstance(size, _Size)]
    node_count = min(size.node_count for size in sizes)
    is_irreducible = len(sizes) == 1 and sizes[0].is_irreducible
    kernel = getattr(operation, "kernel", getattr(operation, "period", None))
    if kernel is not None:
        kernel = keras.ops.convert_to_numpy(kernel)
        separate = kernel if is_irreducible else _select_nonlinear_terms(operation, kernel)
        term_count = np.count_nonzero(separate) / kernel.shape[-1]
        node_count = max(term_count * (node_count + 1), node_count * np.mean(kernel != 0), 1)
        validate_node_count(node_count * kernel.shape[-1])
        is_irreducible = False
    return _Size(node_count, is_irreducible or _has_nonlinear_outputs(operation))


def _select_nonlinear_terms(layer: keras.Layer, kernel: np.ndarray) -> np.ndarray:
    if isinstance(layer, PowerLayer):
        return kernel[~np.isin(layer.exponent.numpy(), (0, 1))]
    if isinstance(layer, PolynomialLayer):
        return kernel[:, 1:]
    return kernel if isinstance(layer, ReLULayer) else kernel[:0]


def _has_nonlinear_outputs(operation: Any) -> bool:
    if isinstance(operation, SEULayer):
        return bool(operation.alpha.numpy().all())
    activation = getattr(operation, "activation", keras.activations.linear)
    return isinstance(operation, NONLINEAR_LAYERS) or activation is not keras.activations.linear
