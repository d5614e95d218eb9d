"""Each layer's and operation's effect on an array of formulas with the shape of a batch of one."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import sympy
from keras import layers as stock
from numpy.polynomial import Chebyshev, Polynomial

from ... import layers
from ...arrays import EPS, Array
from ..internals import run_graph
from .functions import DEFINITIONS, call_function, count_nodes, to_number, validate_node_count

# Powers of x cancel where x is far from zero. If the terms exceed the polynomial by this factor,
# it is written in powers of x minus the interval's midpoint.
MAX_CANCELLATION = 1e6
ALIASES = {"exponential": "exp", "swish": "silu", "abs": "absolute", "truedivide": "divide"}
RANDOM_LAYERS = stock.Dropout, stock.AlphaDropout, stock.GaussianDropout, stock.GaussianNoise
ARITHMETIC_OPS = "add", "subtract", "multiply", "divide", "negative", "square", "power"
FUNCTION_OPS = "sin", "cos", "tanh", "exp", "log", "absolute", "relu", "sigmoid", "softplus", "sign"


def walk_graph(visit: Callable[..., Any], operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a model, with `visit(operation, *args)` in place of each layer and `keras.ops` call.

    Raises a `ValueError` at an operation that has no rule, or that is called with an option.
    """
    args = args or ((kwargs.pop("inputs"),) if "inputs" in kwargs else ())
    operation_type, is_training = type(operation), kwargs.pop("training", None)
    options = [path[0] for path, value in keras.tree.flatten_with_path(kwargs) if value is not None]
    if is_training and isinstance(operation, (stock.BatchNormalization, *RANDOM_LAYERS)):
        options.append("training=True")
    if options:
        raise _create_unsupported_error(operation, f"the argument {options[0]} of ")

    def walk_child(child: Any, *args: Any, **kwargs: Any) -> Any:
        kwargs["training"] = kwargs.get("training") or is_training
        return walk_graph(visit, child, *args, **kwargs)

    if operation_type.call is keras.Sequential.call:
        return functools.reduce(lambda x, layer: walk_child(layer, x), operation.layers, args[0])
    is_stock = operation_type.call.__module__.startswith(("keras.", "uat_keras."))
    if isinstance(operation, keras.Function) and is_stock:
        inputs = args[0]
        if isinstance(inputs, dict) and not isinstance(operation.input, dict):
            inputs = [inputs[spec.name] for spec in operation.inputs]
        return run_graph(operation, keras.tree.flatten(inputs), walk_child)
    if _get_rule(operation) is None:
        raise _create_unsupported_error(operation)
    return visit(operation, *args)


def apply_rule(operation: Any, *args: Any) -> Array:
    """Return the formulas that a layer or a `keras.ops` operation computes from `args`."""
    if not isinstance(operation, keras.Layer):
        args = keras.tree.map_structure(_convert_operand, args)
    try:
        result = _get_rule(operation)(operation, *args)
    except TypeError as error:  # an argument or an attribute of a type that the rule does not know
        raise _create_unsupported_error(operation, "the options of ") from error
    validate_node_count(sum(count_nodes(np.ravel(result))))
    return result


def _create_unsupported_error(operation: Any, detail: str = "") -> ValueError:
    name = type(operation).__name__
    return ValueError(f"`expression` cannot express {detail}{operation.name!r}, a {name}")


def _get_rule(operation: Any) -> Any:
    """Return the function of `(operation, *inputs)` that gives the output formulas, or None."""
    if isinstance(operation, keras.Layer):
        is_quantized = getattr(operation, "quantization_mode", None)
        return None if is_quantized else LAYER_RULES.get(type(operation))
    name = type(operation).__name__.lower()
    is_stock = type(operation).__module__.startswith("keras.src.ops")
    return OP_RULES.get(ALIASES.get(name, name)) if is_stock else None


def _to_floats(values: Any) -> Array:
    values = keras.ops.convert_to_numpy(values) if keras.ops.is_tensor(values) else values
    return np.asarray(values, dtype=float)


def _to_numbers(values: Any) -> Array:
    if not np.isfinite(values := _to_floats(values)).all():
        raise ValueError("Expected `model` to have finite weights. Received: NaN or infinity")
    return np.frompyfunc(to_number, 1, 1)(values)


def _convert_operand(value: Any) -> Any:
    is_numeric = keras.ops.is_tensor(value) or np.asarray(value).dtype.kind == "f"
    return _to_numbers(value) if is_numeric else value


def _map_function(name: str, *arrays: Any) -> Array:
    return np.frompyfunc(functools.partial(call_function, name), len(arrays), 1)(*arrays)


def _apply_kernel(values: Array, kernel: Any, bias: Any = None) -> Array:
    """Return values·kernel + bias. This multiplies the formulas' size, so that is checked first."""
    kernel = _to_floats(kernel).reshape(values.shape[-1], -1)
    rows = values.reshape(-1, len(kernel))
    node_counts = np.reshape(count_nodes(rows.flat), rows.shape) + 2
    validate_node_count(np.sum(node_counts * np.count_nonzero(kernel, axis=1)))
    columns = _to_numbers(kernel).T
    sums = np.array([[sympy.Add(*row * column) for column in columns] for row in rows])
    return sums.reshape(*values.shape[:-1], -1) + (0 if bias is None else _to_numbers(bias))


def _sum_neurons(layer: Any, neurons: Array) -> Array:
    return _apply_kernel(neurons.reshape(*neurons.shape[:-2], -1), layer.kernel, layer.bias)


def _rescale_interval(x: Array, source: Any, target: Any) -> Array:
    (a, b), (c, d) = map(_to_floats, source), map(_to_floats, target)
    return (x - _to_numbers(a)) * _to_numbers((d - c) / (b - a)) + _to_numbers(c)


def _apply_sinusoidal(layer: Any, x: Array) -> Array:
    sines = _map_function("sin", _apply_kernel(x, layer.period) - _to_numbers(layer.shift))
    return _to_numbers(layer.amplitude) * sines + _to_numbers(layer.bias)


def _apply_relu_sum(layer: Any, x: Array) -> Array:
    return _sum_neurons(layer, _map_function("relu", x[..., None] - _to_numbers(layer.knot)))


def _apply_power_sum(layer: Any, x: Array) -> Array:
    bases = x[..., None] - _to_numbers(layer.shift)
    return _sum_neurons(layer, _map_function("signed_power", bases, _to_numbers(layer.exponent)))


def _apply_polynomial(layer: Any, x: Array) -> Array:
    """Convert the Chebyshev series to the monomial basis, in x itself if that loses few digits."""
    total, kernel = _to_numbers(layer.bias), _to_floats(layer.kernel)
    for index, t in np.ndenumerate(_rescale_interval(x, layer.interval, (-1, 1))):
        offset, variable_part = t.as_coeff_Add()
        slope, u = variable_part.as_coeff_Mul()
        offset, slope = float(offset), float(slope) or 1.0
        if layer.degree * math.log1p(2 * abs(offset)) > math.log(MAX_CANCELLATION):
            offset, u = 0.0, u + to_number(offset / slope)
        monomial_kernel = np.zeros((layer.degree + 1, layer.output_dim))
        for column, weights in zip(monomial_kernel.T, kernel[index[-1]].T):
            coefficients = Chebyshev([0, *weights])(Polynomial([offset, slope])).coef
            column[: len(coefficients)] = coefficients
        powers = np.array([u**k for k in range(layer.degree + 1)])
        contribution = np.zeros((*x.shape[:-1], layer.output_dim), object)
        contribution[index[:-1]] = _apply_kernel(powers, monomial_kernel)
        total = total + contribution
    return total


def _apply_seu(layer: Any, x: Array) -> Array:
    def apply_unit(x: sympy.Expr, alpha: sympy.Expr) -> sympy.Expr:
        if abs(alpha) < EPS**0.5:  # dividing by α would lose more digits than α changes
            return x
        if alpha > 0:
            return (call_function("exp", alpha * x) - 1) / alpha + alpha
        return -call_function("continued_log", 1 - alpha * (x + alpha)) / alpha

    return np.frompyfunc(apply_unit, 2, 1)(x, _to_numbers(layer.alpha))


def _apply_interval_scaling(layer: Any, x: Array) -> Array:
    intervals = (layer.low, layer.high), layer.target
    return _rescale_interval(x, *(intervals[::-1] if layer.invert else intervals))


def _apply_rescaling(layer: Any, x: Array) -> Array:
    scale = _to_floats(layer.scale)
    if scale.ndim and keras.config.image_data_format() == "channels_first":
        scale = scale.reshape(scale.shape + (1,) * (3 - scale.ndim))
    return x * _to_numbers(scale) + _to_numbers(layer.offset)


def _apply_normalization(layer: Any, x: Array) -> Array:
    stddev = np.maximum(np.sqrt(_to_floats(layer.variance)), keras.config.epsilon())
    if layer.invert:
        return x * _to_numbers(stddev) + _to_numbers(layer.mean)
    return (x - _to_numbers(layer.mean)) * _to_numbers(1 / stddev)


def _apply_batch_normalization(layer: Any, x: Array) -> Array:
    gamma = _to_floats(layer.gamma if layer.scale else 1)
    scale = gamma / np.sqrt(_to_floats(layer.moving_variance) + layer.epsilon)
    x = (np.moveaxis(x, layer.axis, -1) - _to_numbers(layer.moving_mean)) * _to_numbers(scale)
    return np.moveaxis(x + _to_numbers(layer.beta if layer.center else 0), -1, layer.axis)


def _apply_softmax(x: Array, axis: Any = -1) -> Array:
    """Return 1/Σⱼ exp(xⱼ − xᵢ), which unlike the usual quotient is correct on overflow."""
    x = np.moveaxis(x, operator.index(axis), -1)
    validate_node_count(2 * x.shape[-1] * sum(count_nodes(x.flat)))
    ratios = _map_function("exp", x[..., None, :] - x[..., None])
    return np.moveaxis(1 / ratios.sum(axis=-1), -1, axis)


def _apply_activation(layer: Any, x: Array) -> Array:
    activation = layer.activation
    if isinstance(activation, keras.Layer):
        return walk_graph(apply_rule, activation, x)
    name = getattr(activation, "__name__", repr(activation))
    name = ALIASES.get(name, name)
    is_stock = getattr(activation, "__module__", "").startswith(("keras.", "tensorflow."))
    if is_stock and name in (*DEFINITIONS, "softmax"):
        return _apply_softmax(x) if name == "softmax" else _map_function(name, x)
    raise _create_unsupported_error(layer, f"the activation {name} of ")


def _apply_dense(layer: Any, x: Array) -> Array:
    return _apply_activation(layer, _apply_kernel(x, layer.kernel, layer.bias))


def _apply_leaky_relu(x: Array, negative_slope: Any) -> Array:
    return _map_function("relu", x) - _to_numbers(negative_slope) * _map_function("relu", -x)


def _apply_relu(layer: Any, x: Array) -> Array:
    if layer.threshold:
        raise _create_unsupported_error(layer, "the threshold of ")
    y = _apply_leaky_relu(x, layer.negative_slope)
    max_value = layer.max_value
    return y if max_value is None else _map_function("minimum", _to_numbers(max_value), y)


def _apply_flatten(layer: Any, x: Array) -> Array:
    return (np.moveaxis(x, 1, -1) if layer.data_format == "channels_first" else x).reshape(1, -1)


def _merge_arrays(combine: Callable[[Any, Any], Any], layer: Any, arrays: list[Array]) -> Array:
    rank = max(array.ndim for array in arrays)
    expanded = (array.reshape((1,) * (rank - array.ndim) + array.shape) for array in arrays)
    return functools.reduce(combine, expanded)


MERGE_FUNCTIONS: dict[type, Callable[[Any, Any], Any]] = {
    stock.Add: operator.add,
    stock.Subtract: operator.sub,
    stock.Multiply: operator.mul,
    stock.Maximum: functools.partial(_map_function, "maximum"),
    stock.Minimum: functools.partial(_map_function, "minimum"),
}
LAYER_RULES: dict[type, Callable[..., Array]] = {
    layers.SinusoidalLayer: _apply_sinusoidal,
    layers.ReLULayer: _apply_relu_sum,
    layers.PowerLayer: _apply_power_sum,
    layers.PolynomialLayer: _apply_polynomial,
    layers.SEULayer: _apply_seu,
    layers.IntervalScaling: _apply_interval_scaling,
    stock.Dense: _apply_dense,
    stock.Activation: _apply_activation,
    stock.ReLU: _apply_relu,
    stock.LeakyReLU: lambda layer, x: _apply_leaky_relu(x, layer.negative_slope),
    stock.PReLU: lambda layer, x: _apply_leaky_relu(x, layer.alpha),
    stock.ELU: lambda layer, x: _map_function("elu", x, _to_numbers(layer.alpha)),
    stock.Softmax: lambda layer, x: _apply_softmax(x, layer.axis),
    stock.Rescaling: _apply_rescaling,
    stock.Normalization: _apply_normalization,
    stock.BatchNormalization: _apply_batch_normalization,
    stock.Average: lambda layer, xs: _merge_arrays(operator.add, layer, xs) / len(xs),
    stock.Concatenate: lambda layer, xs: np.concatenate(xs, layer.axis),
    stock.Flatten: _apply_flatten,
    stock.Reshape: lambda layer, x: x.reshape(1, *layer.target_shape),
    **{cls: functools.partial(_merge_arrays, combine) for cls, combine in MERGE_FUNCTIONS.items()},
    **dict.fromkeys((*RANDOM_LAYERS, stock.Identity, stock.ActivityRegularization), lambda _, x: x),
}
# The operations that `keras.ops` and operators such as + add to a graph, by lowercase class name.
OP_RULES: dict[str, Callable[..., Array]] = {
    **{name: lambda _, *xs, name=name: getattr(np, name)(*xs) for name in ARITHMETIC_OPS},
    **{name: lambda _, *xs, name=name: _map_function(name, *xs) for name in FUNCTION_OPS},
    "arcsin": lambda op, x: _map_function("asin", x),
    "reciprocal": lambda op, x: 1 / x,
    "sqrt": lambda op, x: x**sympy.S.Half,
    "sum": lambda op, x: x.sum(tuple(np.ravel(op.axis)), keepdims=op.keepdims),
    "concatenate": lambda op, xs: np.concatenate(xs, op.axis),
    # Saving a model converts a tuple of indices to a list.
    "getitem": lambda op, x, key: x[tuple(key) if isinstance(key, list) else key],
}
