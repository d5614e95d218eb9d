"""Tracing, and the operations on which XLA changes nothing but rounding.

XLA generates different random numbers, removes assertions and clamps invalid indices. Its
convolutions and recurrences are slow in a loop on a CPU. So only the operations here are safe.
"""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

SAFE_OPERATIONS = frozenset(
    """
    Abs AddN AddV2 All Any ArgMax ArgMin Asin Asinh Atan Atan2 Atanh BatchMatMulV2 BiasAdd
    BiasAddGrad Bitcast Cast Ceil ClipByValue ConcatV2 Cos Cosh Cumsum DivNoNan Einsum Elu EluGrad
    Equal Erf Erfc Exp Expm1 Fill Floor Greater GreaterEqual IsFinite IsInf IsNan L2Loss LeakyRelu
    LeakyReluGrad Less LessEqual Log Log1p LogSoftmax LogicalAnd LogicalNot LogicalOr MatMul Maximum
    Minimum Mul MulNoNan Neg NotEqual OnesLike Pack RealDiv Reciprocal ReciprocalGrad Relu Relu6
    Relu6Grad ReluGrad Rint Round Rsqrt RsqrtGrad Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad
    Sign Sin Sinh Softmax SoftmaxCrossEntropyWithLogits Softplus SoftplusGrad Softsign SoftsignGrad
    Split Sqrt SqrtGrad Square SquaredDifference Squeeze StridedSliceGrad Sub Tan Tanh TanhGrad
    Unpack Xdivy Xlogy ZerosLike Pow

    AssignAddVariableOp AssignSubVariableOp AssignVariableOp ReadVariableOp Identity IdentityN NoOp
    Placeholder PartitionedCall StatefulPartitionedCall If StatelessIf StopGradient PreventGradient
    """.split()  # noqa: SIM905
)
# These are safe if the arguments after the first (axes, indices, divisors) are static.
INDEXING_OPERATIONS = frozenset(
    """
    BroadcastTo ExpandDims FloorDiv FloorMod GatherV2 Max Mean Min OneHot Pad Prod Reshape Slice
    SplitV StridedSlice Sum Tile Transpose
    """.split()  # noqa: SIM905
)
STATIC_OPERATIONS = frozenset(["Const", "Rank", "Shape", "ShapeN", "Size", "VariableShape"])
# This is safe once the labels are checked: XLA returns NaN for one that is out of range.
SPARSE_LOSS_OPERATION = "SparseSoftmaxCrossEntropyWithLogits"


def find_unsafe_operations(functions: Iterable[Any]) -> set[str]:
    """Return the types of the operations in the concrete `functions` that are unsafe under XLA."""
    unsafe_types = set()
    for function in functions:
        graph = function.graph.as_graph_def()
        for body in (graph.node, *(inner.node_def for inner in graph.library.function)):
            nodes = {node.name: node for node in body}
            for node in body:
                if node.op not in SAFE_OPERATIONS | STATIC_OPERATIONS:
                    start = 1 if node.op in INDEXING_OPERATIONS else 0
                    if _has_side_effects(node) or not _is_static(node.input[start:], nodes):
                        unsafe_types.add(node.op)
    return unsafe_types


def _has_side_effects(node: Any) -> bool:
    return any(word in node.op for word in ("Random", "Assert", "Check", "Print", "PyFunc"))


def _is_static(inputs: Iterable[str], nodes: dict[str, Any]) -> bool:
    """Return whether the tensors named `inputs` depend only on constants and shapes."""
    pending, visited = set(inputs), set()
    while pending:
        name = pending.pop().split(":")[0]
        if name.startswith("^") or name in visited:  # "^" marks a control dependency
            continue
        visited.add(name)
        node = nodes.get(name)
        if node is None or (node.op not in STATIC_OPERATIONS and not node.input):
            return False
        pending.update(() if node.op in STATIC_OPERATIONS else node.input)
    return True


def trace_function(function: Any, arguments: Any, xla: bool) -> Any:
    """Return a concrete function for the shapes and dtypes of `arguments`, with XLA if `xla`."""
    specs = tf.nest.map_structure(lambda t: tf.TensorSpec(t.shape, t.dtype), arguments)
    return tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(*specs)
