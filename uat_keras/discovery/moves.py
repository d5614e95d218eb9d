"""The moves of the search: the ways in which a tree may grow or be pruned."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..arrays import Array
from .tree import (
    ACTIVATIONS,
    HOMOGENEOUS_ACTIVATIONS,
    Neuron,
    Position,
    Product,
    Sum,
    copy_tree,
    create_constant,
    create_monomial,
    list_products,
    round_to_halves,
    walk_tree,
)

MAX_DEPTH = 2  # of neurons within neurons
# Each free exponent slows the fit. In a tree of up to this many products, a move frees every
# exponent of the outermost ones. In a tree of up to twice as many, it frees every nonzero exponent.
MAX_SMALL_PRODUCT_COUNT = 6


class Growth(NamedTuple):
    """A move that changes or adds a product, and so needs new initial guesses.

    With neither a sibling nor an activation, it only redraws the product's numbers.
    """

    product_index: int  # in preorder
    adds_sibling: bool  # whether to append a new product to its sum, and change that one instead
    activation: str  # of the neuron that the product is multiplied by; empty for none

    @property
    def added_node_count(self) -> int:
        """The number of products and neurons that it adds. A neuron contains one product."""
        return self.adds_sibling + 2 * bool(self.activation)


class Pruning(NamedTuple):
    """A move that removes a product or its last neuron, or rounds every exponent of the tree."""

    product_index: int  # in preorder
    action: Literal["remove_product", "remove_neuron", "round_exponents"]


Move = Growth | Pruning


def iter_growths(tree: Sum) -> Iterator[Growth]:
    for index, position in enumerate(walk_tree(tree)):
        activations = ["", *ACTIVATIONS] if position.depth < MAX_DEPTH else [""]
        if not _is_unit_offset(position):
            yield from (Growth(index, False, activation) for activation in activations)
        if position.product is position.siblings[-1]:
            # A new product times a sum would mostly equal two new products.
            yield from (Growth(index, True, each) for each in activations if each != "identity")


def _is_unit_offset(position: Position) -> bool:
    """Return whether the product is the fixed 1 in a sum such as 1 + u, which sets its scale."""
    product, siblings, _, _ = position
    is_first = product is siblings[0] and len(siblings) > 1
    return is_first and product.is_constant and not product.is_free.any()


def iter_prunings(tree: Sum) -> Iterator[Pruning]:
    yield Pruning(0, "round_exponents")
    for index, position in enumerate(walk_tree(tree)):
        if len(position.siblings) > 1:
            yield Pruning(index, "remove_product")
        if position.product.neurons:
            yield Pruning(index, "remove_neuron")


def prune_tree(tree: Sum, move: Pruning) -> Sum:
    """Return a copy of `tree` after `move`."""
    tree = copy_tree(tree)
    product, siblings, _, _ = list(walk_tree(tree))[move.product_index]
    match move.action:
        case "remove_product":
            siblings.remove(product)
        case "remove_neuron":
            product.remove_neuron(len(product.neurons) - 1)
        case "round_exponents":
            for each in list_products(tree):
                each.numbers[1:] = round_to_halves(each.numbers[1:])
                each.is_free[1:] = False
    return tree


def grow_tree(tree: Sum, move: Growth, is_positive: Array) -> tuple[Sum, list[Product]]:
    """Return a copy of `tree` after `move`, and those of its products that need initial guesses."""
    tree = _free_exponents(tree, move, is_positive)
    product, siblings, _, _ = list(walk_tree(tree))[move.product_index]
    if move.adds_sibling:
        product = create_monomial(is_positive)
        siblings.append(product)
    uninitialized = [product] if move.adds_sibling or not move.activation else []
    if activation := move.activation:
        inner = create_monomial(is_positive)
        # The outer weight absorbs a constant inside exp, and the scale of a power's base.
        is_homogeneous = activation in HOMOGENEOUS_ACTIVATIONS
        offset = create_constant(1.0, len(is_positive), is_free=not is_homogeneous)
        summands = [inner] if activation in ("exp", "expm1", "arcsin") else [offset, inner]
        product.add_neuron(Neuron(activation, summands), is_free=activation == "abs")
        uninitialized.append(inner)
    return tree, uninitialized


def _free_exponents(tree: Sum, move: Growth, is_positive: Array) -> Sum:
    """Return a copy whose exponents can be refitted, since they were rounded for a smaller tree."""
    tree = copy_tree(tree)
    positions = list(walk_tree(tree))
    is_small = len(positions) <= MAX_SMALL_PRODUCT_COUNT
    for index, (product, _, activation, _) in enumerate(positions):
        is_changed = index == move.product_index and not move.adds_sibling
        product.is_free[0] |= is_changed or activation == "sin"
        if is_changed or (is_small and not activation and product.exponents.any()):
            product.is_exponent_free[:] = is_positive
        if len(positions) <= 2 * MAX_SMALL_PRODUCT_COUNT:
            product.is_exponent_free[:] |= is_positive & (product.exponents != 0)
        is_power = [neuron.activation == "abs" for neuron in product.neurons]
        product.is_free[product.get_exponent_index(0) :] = is_power
    return tree
