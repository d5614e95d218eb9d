"""The rounding error of y. On a smooth curve it is periodic, and would be fitted as waves."""

import math

import numpy as np

from ..arrays import EPS, Array
from ..optimization.robust import MAX_OUTLIER_FRACTION
from ..results.measurements import Measurements

SOLVER_ERROR = 2e-8  # relative to the spread of y: about the square root of the machine epsilon

SAMPLE_SIZE = 61  # values that are examined; a prime, so that the stride aliases with few periods
DECIMAL_COUNT = 10  # decimal steps that are tried, from the leading digit of y down
MULTIPLE_TOLERANCE = 1e-4  # of a step: a value this close to a multiple of the step is one
MIN_RELATIVE_STEP = 1e-11  # of y: a float64 cannot show that it is a multiple of a smaller step
MAX_FLOAT32 = 1e30  # safely below the overflow of float32
EXACT_ULP_MULTIPLE = (
    256  # values that are all multiples of this many ulps, as integers are, are exact
)
FINE_STEP_FRACTION = 2e-3  # of the scale of y: for a finer step, the worst-case error is assumed
MIN_LEVEL_COUNT = 8  # a y with fewer distinct values is a step signal, not a quantized curve
MAX_FEW_LEVELS = 4  # within so many steps, rounding alone can make any value rare
RMS_ERROR_STEPS = 0.31  # slightly above the standard deviation of uniform rounding, 1/√12


def estimate_rounding_error(data: Measurements, is_counting: bool = False) -> float:
    """Return the size of the error in y from the solver, from floats and from the file's digits.

    Args:
        is_counting: Whether y holds counts, which are integers without having been rounded.
    """
    rows = slice(None, None, len(data.y) // SAMPLE_SIZE**2 + 1)
    y, weights = (
        data.y[rows],
        None if data.sigma is None else (data.sigma.min() / data.sigma[rows]) ** 2,
    )
    spread = math.sqrt(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
    # An error in x reaches y through the slope.
    slope = (
        np.abs(np.diff(data.y[:SAMPLE_SIZE])).mean() * len(data.y) / (data.x[-1] - data.x[0] or 1)
    )
    float_error = 2 * EPS * (np.abs(y).min() + slope * (abs(data.x[0]) + abs(data.x[-1])))
    y_scale = float(np.ptp(y)) / 2 or 1.0
    quantization = 0.0 if is_counting else _estimate_quantization_error(data.y, y_scale)
    return max(SOLVER_ERROR * (2 * spread or 1e-100) + float_error, quantization)


def estimate_resolution(y: Array) -> float:
    """Return the last decimal digit of `y`, such as 0.1, or 0 if it has more than ten."""
    low, high = y.min(), y.max()
    sample = np.r_[y[:: len(y) // SAMPLE_SIZE + 1], low, high]
    return _detect_decimal_step(sample, high - low) if 0 < high - low < math.inf else 0.0


def has_few_levels(y: Array) -> bool:
    """Return whether no value of `y` can be an outlier: it is binary, or spans only a few steps."""
    if len(np.unique(y[:: len(y) // SAMPLE_SIZE + 1])) > MAX_FEW_LEVELS:
        return False
    levels, counts = np.unique(y, return_counts=True)
    is_binary = len(levels) == 2 and counts.min() > MAX_OUTLIER_FRACTION * len(y)
    is_narrow = len(levels) <= MAX_FEW_LEVELS and np.ptp(y) < MAX_FEW_LEVELS * estimate_resolution(
        y
    )
    return bool(is_binary or is_narrow)


def _estimate_quantization_error(y: Array, y_scale: float) -> float:
    """Return the size of the error from rounding `y` to decimals or to float32, or 0 if none."""
    sample = y[:: len(y) // SAMPLE_SIZE + 1]
    if 0 < (step := _detect_float32_step(sample)) < FINE_STEP_FRACTION * y_scale:
        return step / 2
    if (step := _detect_decimal_step(sample, y_scale)) < FINE_STEP_FRACTION * y_scale:
        return step / 2
    return RMS_ERROR_STEPS * step * (len(np.unique(sample)) >= MIN_LEVEL_COUNT)


def _detect_float32_step(y: Array) -> float:
    """Return the spacing of float32 at the largest value if `y` was rounded to float32, else 0."""
    largest = np.abs(y).max()
    if largest > MAX_FLOAT32 or (y.astype(np.float32) != y).any():
        return 0.0
    step = float(np.spacing(np.float32(largest)))
    return step if (y % (EXACT_ULP_MULTIPLE * step)).any() else 0.0


def _detect_decimal_step(y: Array, y_scale: float) -> float:
    """Return the largest power of ten that divides all the differences of `y`, or 0."""
    steps = 10.0 ** (math.floor(math.log10(y_scale)) - np.arange(DECIMAL_COUNT))
    multiples = (y - y[0]) / steps[:, None]
    is_divisor = (np.abs(multiples - np.rint(multiples)) < MULTIPLE_TOLERANCE).all(axis=1)
    is_divisor &= steps > MIN_RELATIVE_STEP * abs(y[0])
    return float(steps[is_divisor.argmax()]) if is_divisor.any() else 0.0
