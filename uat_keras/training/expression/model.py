"""`expression`: the formula of a model, obtained by applying the model to symbols."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import sympy

from ...arrays import Array
from ...validation import create_argument_error, validate_positive
from ..arrays import convert_arrays, validate_row_counts
from .functions import count_nodes, expand_placeholders, validate_node_count
from .rules import apply_rule, walk_graph
from .shorten import shorten_formula
from .size import validate_model_size
from .verify import verify_formulas

type Formulas = sympy.Expr | list[sympy.Expr] | dict[str, Formulas]


def expression(
    model: keras.Model,
    names: str | Sequence[str | sympy.Symbol] | None = None,
    *,
    x: Any = None,
    tolerance: float | None = None,
) -> Formulas:
    """Convert a small model to a SymPy expression, and check it against the model numerically.

    Args:
        model: A built Sequential or Functional model with inputs of fixed size.
        names: One for each input feature, in the order in which the model's inputs were given. A
            name that is the dict key or the name of a single-feature input goes to that input. By
            default the columns of `x` if it is a DataFrame, or else `x` for one feature and `x0`,
            `x1`, ... for several.
        x: Inputs, as for `model.predict`. With them, terms are dropped and numbers are rounded
            while the expression stays within `tolerance` of the model on every row.
        tolerance: In the units of the output. By default a thousandth of its range on `x`.

    Returns:
        An expression, a list of them for several output values, or a dict for dict outputs.

    Raises:
        TypeError: If `model` is not a Keras model.
        ValueError: If a layer or an option cannot be expressed, if the formula would have over
            50,000 nodes, or if `names` or `x` does not match the model's inputs.

    Example:
        >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Rescaling(2, 1)])
        >>> expression(model, "t")
        2*t + 1
    """
    if not isinstance(model, keras.Model):
        raise TypeError(f"Expected `model` to be a Keras model. Received: {type(model).__name__}")
    if tolerance is not None:
        tolerance = validate_positive("tolerance", tolerance)
        if x is None:
            raise ValueError("`tolerance` needs x, on which it applies. Received: x=None")
    _validate_model(model)
    is_functional = isinstance(model, keras.Function)
    labeled_inputs = dict(_label_inputs(model.input if is_functional else model.inputs))
    names = getattr(x, "columns", None) if names is None else names
    symbols_by_input = _assign_symbols(names, labeled_inputs)
    inputs = [symbols_by_input[id(spec)] for spec in model.inputs]
    symbols = [symbol for array in inputs for symbol in array.flat]
    rows = None if x is None else _convert_rows(x, model, labeled_inputs)

    outputs = walk_graph(apply_rule, model, inputs if len(inputs) > 1 else inputs[0])
    arrays = list(map(np.ravel, keras.tree.flatten(outputs)))
    formulas = [sympy.sympify(y) for array in arrays for y in array]
    verify_formulas(model, formulas, symbols, rows)
    if rows is not None:
        formulas = [shorten_formula(formula, symbols, rows, tolerance) for formula in formulas]
    formulas = list(map(expand_placeholders, formulas))
    validate_node_count(sum(count_nodes(formulas)))
    remaining = iter(formulas)
    arrays = [np.fromiter(remaining, object, len(array)) for array in arrays]
    return _unwrap_arrays(keras.tree.pack_sequence_as(outputs, arrays))


def _validate_model(model: keras.Model) -> None:
    if not isinstance(model, keras.Sequential | keras.Function):
        raise ValueError(
            "Expected `model` to be a Sequential or Functional model. "
            f"Received: {type(model).__name__}, a subclass of Model"
        )
    if not model.built:
        raise ValueError(
            "Expected `model` to be built. Received: a model with no weights yet. "
            "Give it a keras.Input, or train it."
        )
    shapes = [tuple(spec.shape[1:]) for spec in model.inputs]
    if any(None in shape for shape in shapes):
        raise ValueError(f"Expected `model` to have inputs of fixed size. Received: {shapes}")
    validate_node_count(sum(map(math.prod, shapes)))
    validate_model_size(model)


def _label_inputs(inputs: Any, key: str | None = None) -> Iterator[tuple[str, keras.KerasTensor]]:
    """Yield each input with its dict key or its name, in the user's order. Keras sorts the keys."""
    if isinstance(inputs, dict):
        for name, value in inputs.items():
            yield from _label_inputs(value, name if key is None else f"{key}/{name}")
    elif isinstance(inputs, list | tuple):
        for index, value in enumerate(inputs):
            yield from _label_inputs(value, key and f"{key}/{index}")
    else:
        yield key or inputs.name, inputs


def _assign_symbols(names: Any, inputs: dict[str, keras.KerasTensor]) -> dict[int, Array]:
    """Return an array of symbols with the shape of a batch of one, by the `id` of each input."""
    sizes = {label: math.prod(spec.shape[1:]) for label, spec in inputs.items()}
    count = sum(sizes.values())
    if names is None:
        names = [f"x{index}" for index in range(count)] if count > 1 else "x"
    names = [names] if isinstance(names, str | sympy.Symbol) else list(names)
    symbols = [n if isinstance(n, sympy.Symbol) else sympy.Symbol(str(n)) for n in names]
    if not len(symbols) == len(set(symbols)) == count:
        rule = f"to be {count} different names, one for each feature"
        raise create_argument_error("names", rule, names)
    matched = {symbol.name: symbol for symbol in symbols if sizes.get(symbol.name) == 1}
    unmatched = (symbol for symbol in symbols if matched.get(symbol.name) != symbol)
    return {
        id(spec): np.fromiter(
            [matched[label]] if label in matched else unmatched, object, sizes[label]
        ).reshape(1, *spec.shape[1:])
        for label, spec in inputs.items()
    }


def _convert_rows(x: Any, model: keras.Model, inputs: dict[str, keras.KerasTensor]) -> Array:
    """Return `x` with a float64 column for each symbol, in the order of `model.inputs`."""
    arrays = convert_arrays(x, "x")
    if isinstance(arrays, dict) and len(inputs) > 1:
        arrays = {"/".join(map(str, path)): a for path, a in keras.tree.flatten_with_path(arrays)}
        if arrays.keys() != inputs.keys():
            raise create_argument_error("x", f"to have the keys {list(inputs)}", list(arrays))
        arrays = [arrays[label] for label in inputs]
    arrays = [array.reshape(len(array), -1) for array in keras.tree.flatten(arrays)]
    sizes = [math.prod(spec.shape[1:]) for spec in inputs.values()]
    if (widths := [array.shape[1] for array in arrays]) != sizes:
        raise ValueError(f"Expected `x` to have {sizes} values in each row. Received: {widths}")
    validate_row_counts(arrays)
    arrays_by_input = dict(zip(map(id, inputs.values()), arrays))
    return np.hstack([arrays_by_input[id(spec)] for spec in model.inputs]).astype(float)


def _unwrap_arrays(outputs: Any) -> Formulas:
    if isinstance(outputs, dict):
        return {key: _unwrap_arrays(value) for key, value in outputs.items()}
    formulas = [formula for array in keras.tree.flatten(outputs) for formula in array]
    return formulas if len(formulas) > 1 else formulas[0]
