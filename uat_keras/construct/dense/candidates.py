"""Random neurons from which the search selects, in scaled coordinates.

By Parseval's theorem, the covariance of the residual's gradient, divided by the residual's mean
square, is the second moment of its spectrum. Drawing slopes from it adapts their directions and
their size to the function, with no scale to tune.
"""

import numpy as np

from ...arrays import Array

LOG_SCALE_RANGE = 1.5  # slopes are spread over this many e-folds on each side of the estimate
# tanh(a·t) represents frequencies of several times a, and a steeper one converges more slowly.
TANH_SLOPE_FRACTION = 0.1
SPARSITY = 0.35  # the parameter of the geometric distribution of a sparse neuron's input count
FLIP_PROBABILITY = 0.3  # of each slope's sign, in a reflected neuron
MIN_LOG_MUTATION = -2.5  # the smallest mutation, in e-folds below the size of a neuron
MIN_SLOPE = 1e-3  # for a residual that is flat wherever it was probed


def draw_candidates(
    activation: str,
    inner: Array,
    points: Array,
    gradients: Array,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Return about `count` rows of inner weights: new neurons, and variations of `inner`.

    Args:
        points: Where the residual is large. A neuron with a bias is centered on one of them.
        gradients: Those of the residual at `points`, divided by its RMS.
    """
    input_count = points.shape[1]
    slopes = _draw_slopes(gradients, count // 2 if len(inner) else count, rng)
    if activation == "sin":
        return np.vstack([slopes, _mutate_neurons(inner, count // 2, rng)])
    slopes *= TANH_SLOPE_FRACTION
    variations = _mutate_neurons(inner, count // 2, rng)
    moved, variations = variations[::2, :input_count], variations[1::2]
    slopes = np.vstack([slopes, moved])
    biases = -np.vecdot(slopes, rng.choice(points, len(slopes)))
    if activation == "tanh":  # its tails matter too
        biases += rng.normal(size=len(biases))
    return np.vstack([np.column_stack([slopes, biases]), variations])


def _draw_slopes(gradients: Array, count: int, rng: np.random.Generator) -> Array:
    """Return slopes: normal with the covariance of `gradients`, equal to one of them, or sparse."""
    point_count, input_count = gradients.shape
    gradients = gradients + MIN_SLOPE * rng.normal(size=gradients.shape)
    normal = rng.normal(size=(count // 4, point_count)) @ gradients / np.sqrt(point_count)
    shape = count // 2, input_count
    used_counts = np.minimum(rng.geometric(SPARSITY, (shape[0], 1)), input_count)
    is_used = rng.random(shape).argsort(axis=1) < used_counts
    magnitudes = np.sqrt(np.mean(gradients**2, axis=0) * input_count / used_counts / 2)
    sparse = is_used * magnitudes * rng.choice([-1, 1], shape) * rng.uniform(0.5, 1.5, shape)
    slopes = np.vstack([normal, rng.choice(gradients, count // 4), sparse])
    return slopes * np.exp(LOG_SCALE_RANGE * rng.uniform(-1, 1, (len(slopes), 1)))


def _mutate_neurons(inner: Array, count: int, rng: np.random.Generator) -> Array:
    """Return neighbors, sums and reflections of the neurons `inner`.

    The spectrum of a product contains the sums and the differences of its factors' frequencies.
    """
    if not len(inner):
        return inner
    count //= 3
    parents, others = rng.choice(inner, (2, count))
    others *= rng.choice([-1, 1], (count, 1))
    neighbors = parents + others * np.exp(rng.uniform(MIN_LOG_MUTATION, 0, (count, 1)))
    sums = (parents + others) * rng.uniform(0.5, 1, (count, 1))
    is_flipped = rng.random(parents.shape) < FLIP_PROBABILITY
    reflections = np.where(is_flipped, -parents, parents)
    is_new = is_flipped.any(axis=1) & ~is_flipped.all(axis=1)
    rescaled = parents * np.exp(rng.normal(0, 0.3, (count, 1)))
    return np.vstack([neighbors, sums, np.where(is_new[:, None], reflections, rescaled)])
