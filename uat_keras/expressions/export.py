"""Export of an expression as a float64 Keras model. Keras is imported only when this runs."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..arrays import Array, Interval
from .algebra import Summand, split_sum
from .evaluation import evaluate_expression
from .nodes import (
    Call,
    Constant,
    Expression,
    Parameter,
    Variable,
    create_call,
    has_leaf,
    substitute_variables,
)
from .rounding import choose_origin

if TYPE_CHECKING:
    import keras

CONSTANT_TOLERANCE = 1e-12  # relative: an interval this narrow is one value, up to rounding


class Scaling(NamedTuple):
    """The map u ↦ (u − origin)/unit, which brings the weights of a model near 1."""

    origin: Any  # a number, or an array with one for each input
    unit: Any

    @classmethod
    def from_interval(cls, low: float, high: float, min_unit: float = 0.0) -> Scaling:
        """Choose a round origin and a power of ten. Values near 1 are left as they are."""
        if high - low <= CONSTANT_TOLERANCE * abs(high):
            low, high = sorted((0.0, high or 1.0))
        origin = choose_origin(low, high)
        unit = max(10.0 ** math.trunc(math.log10(max(origin - low, high - origin))), min_unit)
        return cls(origin, (origin + unit) - origin)  # the unit as `IntervalScaling` computes it


def export_expression(expression: Expression, variable_names: Sequence[str]) -> keras.Model:
    """Return `expression` as a model whose input has one column for each of `variable_names`.

    Sums become `Dense` layers, powers `PowerLayer`s and sines `SinusoidalLayer`s. An exponent
    without a `Parameter` is frozen.
    """
    import keras

    from ..layers.exact import Float64Model, float64_allowed

    with float64_allowed():
        x = keras.Input((len(variable_names),), dtype="float64", name="x")
        columns = {name: x[:, index : index + 1] for index, name in enumerate(variable_names)}
        return Float64Model(
            x, KerasGraphBuilder(columns).build_sum(*split_sum(_guard_powers(expression)))
        )


def _guard_powers(node: Expression) -> Expression:
    """Return `node` in a form that is NaN or infinite in Keras wherever it is in NumPy.

    `PowerLayer` is finite for a negative base and at a pole, so it gets a root and a reciprocal.
    """
    if not isinstance(node, Call):
        return node
    arguments = tuple(map(_guard_powers, node.arguments))
    if node.function != "power" or has_leaf(arguments[1], Variable):
        return Call(node.function, arguments)
    base, exponent = arguments
    value = evaluate_expression(exponent)
    if value % 1 and not (isinstance(base, Call) and base.function == "abs"):
        base, exponent = create_call("sqrt", base), 2 * exponent
    return create_call("reciprocal", base**-exponent) if value < 0 else base**exponent


def export_curve(
    expression: Expression, interval: Interval, x_scaling: Scaling, y_scaling: Scaling
) -> keras.Model:
    """Return an expression in `x` on `interval` as one hidden layer between two scalings.

    The kinks, powers, sinusoids and polynomial terms of x share one layer for each type. Any
    other summand is built as in `export_expression`.
    """
    import keras

    from ..layers.exact import Float64Model, float64_allowed

    unscaled_x = x_scaling.origin + x_scaling.unit * Variable("t")
    scaled = substitute_variables(expression - y_scaling.origin, {"x": unscaled_x}) / y_scaling.unit
    low, high = ((end - x_scaling.origin) / x_scaling.unit for end in interval)
    with float64_allowed():
        x = keras.Input((1,), dtype="float64", name="x")
        builder = KerasGraphBuilder({"t": _apply_scaling(x, x_scaling, name="scale_x")})
        y = builder.build_hidden_layer(*split_sum(scaled), (low, high))
        return Float64Model(x, _apply_scaling(y, y_scaling, invert=True, name="scale_y"))


def export_dense_network(
    activation: str,
    origin: Array,
    kernel: Array,
    bias: Array,
    weights: Array,
    offset: float,
    box: Sequence[Interval],
    output_range: Interval,
) -> keras.Model:
    """Return activation((x − origin) @ kernel + bias) @ weights + offset as two `Dense` layers.

    Scalings surround them if the inputs or the output are far from 1.
    """
    import keras

    from ..layers.exact import Float64Model, float64_allowed

    x_unit = (origin + [Scaling.from_interval(*interval).unit for interval in box]) - origin
    y_scaling = Scaling.from_interval(*output_range)
    hidden = {"kernel": x_unit[:, None] * kernel, "bias": bias}
    y_origin, y_unit = y_scaling
    output = {"kernel": weights / y_unit, "bias": (offset - y_origin) / y_unit}
    with float64_allowed():
        x = keras.Input((len(box),), dtype="float64", name="x")
        y = _apply_scaling(x, Scaling(origin, x_unit), name="scale_x")
        if activation == "sin":  # not among Keras's named activations
            y = keras.ops.sin(_apply_layer("Dense", y, hidden, units=len(bias), name="hidden"))
        else:
            y = _apply_layer(
                "Dense", y, hidden, units=len(bias), activation=activation, name="hidden"
            )
        y = _apply_layer("Dense", y, output, units=1, name="output")
        return Float64Model(x, _apply_scaling(y, y_scaling, invert=True, name="scale_y"))


def _apply_scaling(tensor: Any, scaling: Scaling, **options: Any) -> Any:
    if np.all(scaling.origin == 0) and np.all(scaling.unit == 1):
        return tensor
    source = scaling.origin, scaling.origin + scaling.unit
    return _apply_layer("IntervalScaling", tensor, {}, source=source, target=(0, 1), **options)


def _apply_layer(class_name: str, inputs: Any, weights: dict[str, Any], **options: Any) -> Any:
    """Return the output of a new float64 layer of this package or of Keras, with `weights`."""
    import keras

    from .. import layers

    layer_class = getattr(layers, class_name, None) or getattr(keras.layers, class_name)
    layer = layer_class(**options, dtype="float64")
    outputs = layer(inputs)
    for name, values in weights.items():
        variable = getattr(layer, name)
        variable.assign(np.reshape(values, variable.shape).astype(float))
    return outputs


def _merge_tensors(class_name: str, tensors: list[Any]) -> Any:
    return _apply_layer(class_name, tensors, {}) if len(tensors) > 1 else tensors[0]


class KerasGraphBuilder:
    """Adds layers to the tensors in `variables`. Each method returns a tensor of one column."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self.first_input = next(iter(variables.values()))

    def build_sum(self, summands: Sequence[Summand], constant: float) -> Any:
        columns = [
            _merge_tensors("Multiply", list(map(self.build_node, factors)))
            for _, factors in summands
        ]
        weights = {"kernel": [coefficient for coefficient, _ in summands] or [0.0]}
        weights |= {"bias": [constant]} if constant else {}
        inputs = _merge_tensors("Concatenate", columns or [0 * self.first_input])
        return _apply_layer("Dense", inputs, weights, units=1, use_bias=bool(constant))

    def build_node(self, node: Expression) -> Any:
        from keras import ops

        if isinstance(node, Variable):
            return self.variables[node.name]
        if isinstance(node, Constant):  # not a weight, as the second argument of `heaviside`
            return 0 * self.first_input + node.value
        summands, constant = split_sum(node)
        if constant or summands != [(1, (node,))]:
            return self.build_sum(summands, constant)
        match node:
            case Call("power", (base, exponent)) if has_leaf(exponent, Variable):
                return self.build_node(create_call("exp", exponent * create_call("log", base)))
            case Call("power", (base, exponent)):
                frozen = ["kernel", "bias", "shift"]
                frozen += [] if has_leaf(exponent, Parameter) else ["exponent"]
                weights = {"kernel": 1, "exponent": evaluate_expression(exponent)}
                return _apply_layer("PowerLayer", self.build_node(base), weights, frozen=frozen)
            case Call("sin", (angle,)):
                weights, frozen = {"period": 1, "shift": 0}, ["amplitude", "period", "bias"]
                inputs = self.build_node(angle)
                return _apply_layer("SinusoidalLayer", inputs, weights, frozen=frozen)
        assert isinstance(node, Call)
        return getattr(ops, node.function)(*map(self.build_node, node.arguments))

    def build_hidden_layer(
        self, summands: Sequence[Summand], constant: float, interval: Interval
    ) -> Any:
        """Like `build_sum`, with one shared layer for each type of neuron on the only input."""
        from keras import ops

        neurons, others = defaultdict(list), []
        for summand in summands:
            if neuron := _match_neuron(summand):
                neurons[neuron[0]].append(neuron[1:])
            else:
                others.append(summand)
        outputs = []
        for name, rows in neurons.items():
            columns = np.hstack([np.vstack(np.broadcast_arrays(*row)) for row in rows])
            class_name, weights, options = _describe_layer(name, columns, interval)
            weights["bias"].flat[0] += constant
            constant = 0.0
            y = _apply_layer(class_name, self.first_input, weights, name=name, **options)
            outputs.append(y if y.shape[-1] == 1 else ops.sum(y, axis=-1, keepdims=True))
        if others or not outputs:
            outputs.append(self.build_sum(others, constant))
        return _merge_tensors("Add", outputs)


def _match_neuron(summand: Summand) -> tuple[str, Any, Any, Any, Any] | None:
    """Match weight·f(slope·t + intercept), and return its layer's name with those three numbers.

    The fifth value is the exponent of a power. The names avoid "relu" and "power", which Keras
    gives to its own operations.
    """
    exponent = 1.0
    match summand.factors:
        case (Variable() as argument,):
            name = "polynomial"
        case (Call("relu" | "sin" as function, (argument,)),):
            name = "relus" if function == "relu" else "sinusoid"
        case (Call("power", (argument, power)),) if not has_leaf(power, Variable):
            exponent = evaluate_expression(power)
            is_monomial = not has_leaf(power, Parameter) and exponent > 0 and exponent % 1 == 0
            name = "polynomial" if is_monomial else "powers"
        case _:
            return None
    match split_sum(argument):
        case [Summand(slope, (Variable(),))], intercept if name == "sinusoid" or np.all(slope > 0):
            return name, summand.coefficient, slope, intercept, exponent
    return None


def _describe_layer(
    name: str, columns: Any, interval: Interval
) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Return the class name, weights and options of the layer that holds matched neurons."""
    weight, slope, intercept, exponent = columns
    count, bias = len(weight), np.zeros(1)
    if name == "sinusoid":
        weights = {"amplitude": weight, "period": slope, "shift": -intercept}
        return "SinusoidalLayer", weights | {"bias": np.zeros(count)}, {"output_dim": count}
    if name == "relus":
        weights = {"kernel": weight * slope, "knot": -intercept / slope, "bias": bias}
        return "ReLULayer", weights, {"neurons": count, "interval": interval}
    if name == "powers":
        weights = {"kernel": weight * slope**exponent, "shift": -intercept / slope, "bias": bias}
        return "PowerLayer", weights | {"exponent": exponent}, {"neurons": count}
    series = np.zeros(int(exponent.max()) + 1)
    for coefficient, *line, degree in columns.T:
        monomial = np.polynomial.Polynomial.basis(int(degree))
        domain = np.polyval(line, interval)
        chebyshev = monomial.convert(domain, np.polynomial.Chebyshev).coef
        series[: len(chebyshev)] += coefficient * chebyshev
    weights = {"kernel": series[1:], "bias": series[:1]}
    return "PolynomialLayer", weights, {"degree": len(series) - 1, "interval": interval}
