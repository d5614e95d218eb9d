"""Classification of the spacing of t, which determines the highest identifiable frequency."""

import numpy as np

from ..arrays import Array

SAMPLE_SIZE = 4096  # gaps that are examined
MAX_UNIFORM_RATIO = 1.001  # of the widest gap to the narrowest, on a uniform grid

# A uniform grid with missing points:
MAX_GRID_REFINEMENT = 500  # its step may be this many times smaller than the median gap
MAX_GAP_STEPS = 8.5  # only gaps up to this many steps are tested, since the step's error adds up
GAP_TOLERANCE, MIN_GAP_FRACTION = 0.05, 0.9  # this fraction of them is this near whole steps
SLOT_TOLERANCE, MIN_POINT_FRACTION = 0.02, 0.97  # and this fraction of the points this near a slot

# A grid with jitter, such as months or video frames:
MAX_JITTER, MIN_REGULAR_FRACTION = 0.35, 0.7  # this fraction of the gaps is this near the median
MAX_SHORT_FRACTION = 0.05  # and at most this fraction is under half of it

# Clusters:
MIN_CLUSTER_GAP, MIN_EMPTY_FRACTION = 0.02, 0.6  # gaps this wide cover this fraction of the range
MIN_MEAN_CLUSTER_SIZE = 8


def is_uniform(gaps: Array) -> bool:
    return bool(gaps.max() < MAX_UNIFORM_RATIO * gaps.min())


def detect_grid_step(t: Array, gaps: Array) -> float | None:
    """Return the step of a uniform grid that contains nearly all of `t`, if there is one."""
    ordered = np.sort(gaps[:: len(gaps) // SAMPLE_SIZE + 1])
    median = ordered[len(ordered) // 2]
    for guess in (median, ordered[np.searchsorted(ordered, median / MAX_GRID_REFINEMENT)]):
        step = ordered[np.abs(ordered / guess - 1) < GAP_TOLERANCE].mean()
        multiples = ordered[ordered < MAX_GAP_STEPS * max(step, median)] / step
        if np.mean(np.abs(multiples - np.rint(multiples)) < GAP_TOLERANCE) < MIN_GAP_FRACTION:
            continue
        slots = np.append(0, np.cumsum(np.rint(gaps / step)))
        if np.mean(np.abs(t * slots[-1] - slots) < SLOT_TOLERANCE) > MIN_POINT_FRACTION:
            return 1 / slots[-1]
    return None


def detect_jittered_step(gaps: Array) -> float | None:
    """Return the mean step, if the gaps are roughly whole multiples of their median."""
    sample = gaps[:: len(gaps) // SAMPLE_SIZE + 1]
    median = np.median(sample)
    is_regular = np.mean(np.abs(sample / median - 1) < MAX_JITTER) >= MIN_REGULAR_FRACTION
    if not is_regular or np.mean(sample < median / 2) > MAX_SHORT_FRACTION:
        return None
    steps = np.rint(gaps / median)
    return float(gaps[steps == 1].mean() if steps.max() > 2 else gaps.sum() / steps.clip(1).sum())


def compute_cluster_offsets(t: Array) -> Array | None:
    """Return each t minus the mean of its cluster, or None if `t` is not clustered."""
    gaps = np.diff(t)
    starts = np.append(0, np.flatnonzero(gaps > MIN_CLUSTER_GAP) + 1)
    is_sparse = gaps[starts[1:] - 1].sum() >= MIN_EMPTY_FRACTION
    if not is_sparse or len(t) < MIN_MEAN_CLUSTER_SIZE * len(starts):
        return None
    sizes = np.diff(starts, append=len(t))
    return t - np.repeat(np.add.reduceat(t, starts) / sizes, sizes)
