"""Numerical comparison of a model with its formulas.

The tolerance follows the model's own rounding error, which is estimated by Monte Carlo arithmetic:
the model is rerun with its inputs, weights and activations perturbed by a few units of rounding.
"""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import sympy
from keras import ops

from ...arrays import Array
from ...layers.exact import float64_allowed
from .rules import walk_graph
from .shorten import evaluate_formula

EPSILONS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "float32": 2.0**-23, "float64": 2.0**-52}
ROW_COUNT = 128
PERTURBED_RUN_COUNT = 3
NOISE_FACTOR = 16  # on the range over those runs, so that rounding rarely exceeds it
RELATIVE_TOLERANCE = 1e-4  # of the output's variation: rounding inside functions such as erf
UNDERFLOW_LIMIT = np.finfo("float32").tiny ** 0.5  # a factor of a smaller value may underflow to 0
MAX_MISMATCH_FRACTION = 0.05  # of the rows, since rounding can cross a discontinuity


def verify_formulas(
    model: keras.Model, formulas: list[sympy.Expr], symbols: Sequence[sympy.Symbol], x: Array | None
) -> None:
    """Raise a `ValueError` unless `formulas` equal the flattened outputs of `model`.

    `symbols` and the columns of `x` are in the order of the flattened `model.inputs`. Without `x`,
    the rows are random.
    """
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"), float64_allowed():
        rows = _sample_inputs(formulas, symbols, rng) if x is None else rng.permutation(x)
        sizes = [np.prod(spec.shape[1:], dtype=int) for spec in model.inputs]
        inputs = [
            columns.reshape(len(columns), *spec.shape[1:]).astype(spec.dtype)
            for columns, spec in zip(np.hsplit(rows[:ROW_COUNT], np.cumsum(sizes)), model.inputs)
        ]
        expected = _run_model(model, inputs)
        values = dict(zip(symbols, _concatenate_rows(inputs).T))
        zeros = np.zeros(len(inputs[0]))
        actual = np.array([evaluate_formula(formula, values) + zeros for formula in formulas]).T
        if actual.shape != expected.shape:
            raise ValueError("`expression` cannot express a model that mixes the rows of a batch")
        runs = [_run_perturbed_model(model, inputs, rng) for _ in range(PERTURBED_RUN_COUNT)]
        noise = np.ptp(runs, axis=0)
        for index, columns in enumerate(zip(actual.T, expected.T, noise.T)):
            _compare_output(index, *columns)


def _compare_output(index: int, actual: Array, expected: Array, noise: Array) -> None:
    is_finite = np.isfinite(expected + noise)
    if not is_finite.any():
        raise ValueError(
            f"Expected output {index} of `model` to be finite, to check its formula. Received: "
            "NaN or infinity on every row tried. Pass `x` within the model's domain."
        )
    actual, expected, noise = actual[is_finite], expected[is_finite], noise[is_finite]
    variation = np.abs(expected - np.median(expected))
    tolerance = NOISE_FACTOR * noise + RELATIVE_TOLERANCE * variation
    tolerance += np.median(tolerance) + (expected == 0) * UNDERFLOW_LIMIT
    is_mismatch = ~(np.abs(actual - expected) <= tolerance)
    if is_mismatch.mean() > MAX_MISMATCH_FRACTION:
        row = is_mismatch.argmax()
        raise ValueError(
            f"The formula for output {index} differs from the model, with {actual[row]:.6g} for "
            f"{expected[row]:.6g}: a layer has an option that `expression` cannot express."
        )


def _sample_inputs(
    formulas: list[sympy.Expr], symbols: Sequence[sympy.Symbol], rng: np.random.Generator
) -> Array:
    """Return random rows around 0, and around the root of each term a·symbol + b in `formulas`."""
    ranges = {symbol: {(0.0, 1.0), (0.0, 4.0)} for symbol in symbols}  # (center, scale)
    for node in set().union(*(formula.atoms(sympy.Add, sympy.Mul) for formula in formulas)):
        offset, variable_part = node.as_coeff_Add()
        slope, symbol = variable_part.as_coeff_Mul()
        if symbol in ranges:
            ranges[symbol].add((float(-offset / slope), float(1 / abs(slope))))
    choices = np.array([rng.choice(sorted(ranges[symbol]), ROW_COUNT) for symbol in symbols])
    centers, scales = choices.T
    deviations = rng.normal(size=centers.shape)
    deviations[::2] = np.abs(deviations[::2])  # for models that need every input to be positive
    return centers + scales * deviations


def _run_model(model: keras.Model, inputs: list[Array]) -> Array:
    """Return the model's outputs with shape `(rows, outputs)`."""
    is_nested = isinstance(model, keras.Function) and keras.tree.is_nested(model.input)
    x = keras.tree.pack_sequence_as(model.input, inputs) if is_nested else inputs[0]
    return _concatenate_rows(model(x, training=False))


def _run_perturbed_model(
    model: keras.Model, inputs: list[Array], rng: np.random.Generator
) -> Array:
    """Return the outputs of a run with random relative errors in every weight and tensor."""
    epsilons = EPSILONS | {"float32": _measure_float32_epsilon()}

    def perturb_tensor(tensor: Any, compute_dtype: str = "float64") -> Any:
        dtype = keras.backend.standardize_dtype(tensor.dtype)
        if dtype not in epsilons:
            return ops.convert_to_tensor(tensor)
        epsilon = max(epsilons[dtype], epsilons.get(compute_dtype, 0))
        values = ops.convert_to_numpy(tensor).astype(float)
        return ops.cast(values * (1 + 2 * epsilon * rng.normal(size=values.shape)), dtype)

    def run_operation(operation: Any, *args: Any) -> Any:
        weights = getattr(operation, "weights", [])
        mapping = [(weight, perturb_tensor(weight, operation.compute_dtype)) for weight in weights]
        with keras.StatelessScope(mapping):
            return perturb_tensor(operation(*args))

    x = list(map(perturb_tensor, inputs))
    return _concatenate_rows(walk_graph(run_operation, model, x if len(x) > 1 else x[0]))


def _measure_float32_epsilon() -> float:
    """Return the precision of a float32 matmul, which a GPU may reduce to TF32's 11 bits."""
    matrix = np.random.default_rng(0).uniform(1, 2, (ROW_COUNT, ROW_COUNT)).astype("float32")
    product = ops.convert_to_numpy(ops.matmul(matrix, ops.eye(ROW_COUNT, dtype="float32")))
    return max(float(np.abs(product - matrix).max()), EPSILONS["float32"])


def _concatenate_rows(tensors: Any) -> Array:
    arrays = [np.atleast_1d(ops.convert_to_numpy(t)) for t in keras.tree.flatten(tensors)]
    return np.hstack([array.reshape(len(array), -1).astype(float) for array in arrays])
