"""Where a localized shape may lie, and the grid of locations and widths of its initial guesses."""

import numpy as np

from ...arrays import Array, Interval
from ..series import Series

MIN_END_POINTS, MIN_END_FRACTION = 3, 0.02  # of the points, that must lie beyond a location
SPACING_RADIUS = 3  # points on each side, from which the local spacing is estimated

MAX_WIDTH, WIDTH_RATIO, WIDTH_COUNT = 0.3, 0.6, 20  # a geometric sequence of widths, in t
MAX_GAP_WIDTHS = 1.5  # a width is skipped where the points are further apart than this many of it
LOCATION_STRIDE = 0.8  # in widths, so that every shape overlaps one guess
SPARSE_POINT_COUNT, EXTRA_LOCATION_COUNT = 30, 12  # fewer points get this many even locations too


def get_location_bounds(t: Array) -> Interval:
    """Return the first and last location with enough points beyond it to support a shape."""
    count = min(max(MIN_END_POINTS, round(MIN_END_FRACTION * len(t))), len(t) // 4 + 1)
    return float(t[count - 1] + t[count]) / 2, float(t[-count] + t[-count - 1]) / 2


def estimate_spacing(t: Array, location: float) -> float:
    """Return the median gap between the points around `location`."""
    index = int(np.searchsorted(t, location))
    return float(np.median(np.diff(t[max(index - SPACING_RADIUS, 0) : index + SPACING_RADIUS])))


def list_locations_and_widths(t: Array, series: Series) -> Array:
    """Return rows of (location, width) on a multiresolution grid over the bins `t`."""
    low, high = get_location_bounds(series.t)
    locations = t[(t >= low) & (t <= high)]
    if len(locations) < max(len(series.t) // 2, SPARSE_POINT_COUNT):
        locations = np.union1d(locations, np.linspace(low, high, EXTRA_LOCATION_COUNT))
    gaps = np.interp(locations, t, np.gradient(t))
    widths = MAX_WIDTH * WIDTH_RATIO ** np.arange(WIDTH_COUNT)[:, None]
    cells = np.floor(locations / (LOCATION_STRIDE * widths))
    cells[gaps >= MAX_GAP_WIDTHS * widths] = np.nan
    is_first_in_cell = ~np.isnan(cells) & (np.diff(cells, prepend=np.nan) != 0)
    rows, columns = np.nonzero(is_first_in_cell)
    return np.column_stack([locations[columns], widths[rows, 0]])
