"""Groups: monomials such as q·V/(k·T) through which a tree seems to depend on its inputs."""

import numpy as np

from ..arrays import Array
from .tree import HOMOGENEOUS_ACTIVATIONS, Sum, find_dominant_exponents, walk_tree

INTEGER_TOLERANCE = 0.2  # exponent ratios that are this close to integers indicate a group


def find_groups(tree: Sum) -> list[Array]:
    """Return each group as integer exponents, of which the first nonzero one is positive.

    Even a poor approximation reveals them: the ratio of two products in a sum, or a product inside
    a sine, an exponential or a logarithm, is close to a power of such a group.
    """
    groups: dict[tuple[float, ...], Array] = {}
    for product, siblings, activation, _ in walk_tree(tree):
        is_transcendental = activation not in ("", *HOMOGENEOUS_ACTIVATIONS)
        exponents = product.exponents - (0 if is_transcendental else siblings[0].exponents)
        if not np.abs(exponents).max() > 0:
            continue
        ratios = exponents / np.abs(exponents[find_dominant_exponents(exponents)]).min()
        group = np.round(ratios)
        if np.abs(ratios - group).max() < INTEGER_TOLERANCE:
            group = group * np.sign(group[group != 0][0]) + 0.0  # turns −0 into 0
            groups.setdefault(tuple(group), group)
    return list(groups.values())
