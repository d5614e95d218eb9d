"""`Target`: the function to approximate, with safe evaluation and adaptive sampling."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import EPS, Array, Interval
from ..results.hidden_layer import list_input_names
from ..results.network import GOLDEN_RATIO, Accuracy, Network
from ..validation import validate_column, validate_interval, validate_real_array

GRID_CELL_COUNT = 2**14
MAX_NEURONS = 100_000
SPOT_CHECK_COUNT = 8  # points of each array call that are also evaluated singly
SPOT_CHECK_TOLERANCE = (
    1e-6  # relative to max|f|: the two calls may round differently, in float32 too
)
X_RESOLUTION = 4 * EPS  # relative: closer x count as equal
Y_RESOLUTION = 8 * EPS  # relative to max|f|: smaller differences are rounding error
PROBE_FRACTIONS = (
    0.31,
    0.67,
)  # of a gap; two, since beside a cusp one may lie on the chord by chance
# The probes underestimate the error at a cusp, which alone still needs refining after many rounds.
# So the tolerance shrinks by this factor in each round, down to this fraction of itself.
TOLERANCE_DECAY, MIN_TOLERANCE_FRACTION = 0.7, 0.03
MAX_STORED_POINTS = 8000  # of the target, which a network keeps for its plot


class Function:
    """A user's function of one argument for each input: vectorized, scalar-only or constant."""

    def __init__(self, f: Callable[..., Any]) -> None:
        if not callable(f):
            raise TypeError(f"Expected `f` to be a function of x. Received: {type(f).__name__}")
        self.f = f

    def __call__(self, *columns: Array) -> Array:
        with np.errstate(all="ignore"):
            try:
                y = validate_real_array("f(x)", self.f(*(column.copy() for column in columns)))
            except Exception:  # any error from an array; a real one recurs on the scalars
                y = None
            if (
                y is None
                or y.size != len(columns[0])
                or not self._is_elementwise(columns, y.ravel())
            ):
                points = zip(*(column.tolist() for column in columns))
                y = validate_column("f(x)", list(map(self._evaluate_scalar, points)))
        y = y.reshape(-1)
        if not np.isfinite(y).all():
            index = np.argmin(np.isfinite(y))
            location = format_point([column[index] for column in columns])
            raise ValueError(f"Expected `f` to be finite. Received: {y[index]} at {location}")
        return y

    def _is_elementwise(self, columns: Sequence[Array], y: Array) -> bool:
        """Return whether the array call's `y` equals the scalar calls' at a few points.

        A function written for scalars may accept an array and mix its elements, as `np.max` does.
        """
        indices = (_list_golden_fractions(min(SPOT_CHECK_COUNT, len(y))) * len(y)).astype(int)
        tolerance = SPOT_CHECK_TOLERANCE * np.abs(y[np.isfinite(y)]).max(initial=0)
        for index in np.unique(indices):
            try:
                scalar = validate_real_array("f(x)", self.f(*(c[index].item() for c in columns)))
            except Exception:  # it accepts only arrays, or fails here and is reported as not finite
                continue
            if (np.abs(scalar - y[index]) > tolerance).any():
                return False
        return True

    def _evaluate_scalar(self, point: Sequence[float]) -> Any:
        try:
            return self.f(*point)
        except (ArithmeticError, ValueError) as error:
            raise ValueError(f"`f` fails at {format_point(point)}: {error}") from error


def format_point(point: Sequence[float]) -> str:
    """Return "x = 1", or for several inputs "x0 = 1, x1 = 2"."""
    names = list_input_names(len(point))
    return ", ".join(f"{name} = {value:.15g}" for name, value in zip(names, point))


class Target(Function):
    """A function on an interval."""

    def __init__(self, f: Callable[[Any], Any], interval: Any) -> None:
        super().__init__(f)
        self.interval: Interval = validate_interval("interval", interval)
        self.resolution = X_RESOLUTION * max(map(abs, self.interval))

    def sample_grid(self) -> tuple[Array, Array]:
        """Return x and y on a uniform grid, with one irregular point in each of its cells."""
        grid = np.linspace(*self.interval, GRID_CELL_COUNT + 1)
        x = np.unique(np.append(grid, list_interior_points(grid)))
        return x, self(x)

    def add_samples(self, x: Array, y: Array, new_x: Array) -> tuple[Array, Array]:
        """Return the samples `x`, `y` merged with those at `new_x`, sorted and distinct."""
        merged = np.append(x, new_x)
        order = np.argsort(merged, kind="stable")  # fast on sorted runs
        order = order[np.append(True, np.diff(merged[order]) > 0)]
        return merged[order], np.append(y, self(new_x))[order]

    def refine_samples(
        self, x: Array, y: Array, tolerance: float, max_count: float
    ) -> tuple[Array, Array]:
        """Trisect the gaps until linear interpolation is within about `tolerance` of f.

        Raises:
            TooManyNeuronsError: If that needs more than `max_count` samples.
        """
        samples = [np.stack([x, y])]  # each point is a column: x above y
        left, right = samples[0][:, :-1], samples[0][:, 1:]  # the ends of the gaps still to test
        min_tolerance, fraction = Y_RESOLUTION * np.abs(y).max(), 1.0
        while left.size:
            first, first_error = self._probe_gaps(left, right, PROBE_FRACTIONS[0])
            second, second_error = self._probe_gaps(left, right, PROBE_FRACTIONS[1])
            is_coarse = np.maximum(first_error, second_error) > max(
                fraction * tolerance, min_tolerance
            )
            is_coarse &= right[0] - left[0] > self.resolution
            left, first, second, right = (
                each[:, is_coarse] for each in (left, first, second, right)
            )
            samples += [first, second]
            if sum(each.shape[1] for each in samples) > max_count:
                raise TooManyNeuronsError(first[0])
            left, right = np.hstack([left, first, second]), np.hstack([first, second, right])
            fraction = max(fraction * TOLERANCE_DECAY, MIN_TOLERANCE_FRACTION)
        x, y = np.hstack(samples)
        x, rows = np.unique(x, return_index=True)
        return x, y[rows]

    def _probe_gaps(self, left: Array, right: Array, fraction: float) -> tuple[Array, Array]:
        """Return the point of f at `fraction` of each gap, and its distance from the chord."""
        width, rise = right - left
        x = left[0] + fraction * width
        y = self(x)
        rounded_fraction = (x - left[0]) / np.where(width, width, 1)
        return np.stack([x, y]), np.abs(left[1] + rounded_fraction * rise - y)


class TooManyNeuronsError(ValueError):
    """The tolerance needs more than `MAX_NEURONS`, most of them near `location`."""

    def __init__(self, x: Array) -> None:
        self.location = float(np.median(x))
        super().__init__(self.location)

    def __str__(self) -> str:
        return (
            f"This `tolerance` needs more than the limit of {MAX_NEURONS:,} neurons, centered on "
            f"x = {self.location:.4g}. Raise it, or exclude where `f` is rough or unbounded."
        )


def _list_golden_fractions(count: int) -> Array:
    """Return a low-discrepancy sequence in [0, 1), which aliases with no sinusoid."""
    return np.arange(count) * (1 - GOLDEN_RATIO) % 1


def list_interior_points(x: Array) -> Array:
    """Return one irregularly located point in the middle half of each gap of the sorted `x`."""
    return x[:-1] + np.diff(x) * (0.25 + 0.5 * _list_golden_fractions(len(x) - 1))


def measure_accuracy(network: Network, x: Array, y: Array, description: str) -> Network:
    """Return `network` with its accuracy at the samples `x`, `y`, which `description` describes."""
    errors = network.predict(x) - y
    worst = np.argmax(np.abs(errors))
    mse = np.trapezoid(errors**2, x) / (x[-1] - x[0])
    rows = np.union1d(np.arange(0, len(x), len(x) // MAX_STORED_POINTS + 1), [worst, len(x) - 1])
    method = f"measured at {len(x):,} points: {description}"
    accuracy = Accuracy(float(abs(errors[worst])), float(mse), method, x[rows], y[rows])
    return replace(network, accuracy=accuracy)
