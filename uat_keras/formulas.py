"""Formulas that NumPy code and Keras layers share."""

from typing import Any


def compute_sinusoid(sin: Any, angle: Any, amplitude: Any, shift: Any, bias: Any) -> Any:
    """Return Adam's neuron a·sin(b·x − c) + d, given the `angle` b·x."""
    return amplitude * sin(angle - shift) + bias


def rescale(x: Any, source: Any, target: Any) -> Any:
    """Return `x` under the affine map from the interval `source` onto `target` (Bernstein's 9)."""
    (a, b), (c, d) = source, target
    return (x - a) / (b - a) * (d - c) + c


def compute_column_ranges(rows: Any) -> tuple[Any, Any]:
    """Return each column's minimum and maximum. A constant column is padded on both sides."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    padding = (low == high) * abs(low).clip(1)
    return low - padding, high + padding


def compute_chebyshev_basis(t: Any, degree: int) -> list[Any]:
    """Return the Chebyshev polynomials T₁(t) to T_degree(t), by the three-term recurrence."""
    polynomials = [1.0, t]
    for _ in range(degree - 1):
        polynomials.append(2 * t * polynomials[-1] - polynomials[-2])
    return polynomials[1 : degree + 1]
