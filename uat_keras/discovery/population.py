"""`Population`: the best tree of each structure, and the order in which to try their moves.

A move's cost grows with the size of its parent, so small trees are explored first.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .moves import Move, iter_growths, iter_prunings
from .scoring import Candidate
from .tree import ACTIVATIONS, count_nodes, get_structure_key, measure_size

BEAM_WIDTH = 6  # the best trees of each node count, which alone are grown
# A move's cost is its parent's node count and rank among the trees of that count, plus these.
GROWTH_COST = 0.6  # for each node that the move adds
RETRY_COST = 2.2  # for each earlier attempt of the move; a rare neuron starts with half of one
BEST_NODE_COST = 0.6  # replaces the cost 1 of each further node of the best tree
MIN_IMPROVEMENT = 0.5  # of the score, for a tree to become the best
RETRY_MSE_RATIO = 0.8  # when a structure's MSE falls by this factor, its attempts are forgotten


class Job(NamedTuple):
    parent_key: str  # in `Population.by_structure`
    move: Move


class Population:
    """The best tree of each structure and size so far, and the moves that were attempted."""

    def __init__(self, first: Candidate) -> None:
        self.best = first
        self.by_structure: dict[str, Candidate] = {}
        self.by_size: dict[int, Candidate] = {}
        self.attempts: defaultdict[str, Counter[Move]] = defaultdict(Counter)
        self.add_candidate(first)

    def add_candidate(self, candidate: Candidate) -> None:
        """Keep `candidate` if it is the best of its structure, of its size, or of all."""
        if not candidate.score < math.inf:
            return
        key, size = get_structure_key(candidate.tree), measure_size(candidate.tree, is_scaled=True)
        incumbent = self.by_structure.get(key)
        if incumbent is None or candidate.score < incumbent.score:
            self.by_structure[key] = candidate
            if incumbent and candidate.loo_mse < RETRY_MSE_RATIO * incumbent.loo_mse:
                self.attempts[key].clear()
        if size not in self.by_size or candidate.loo_mse < self.by_size[size].loo_mse:
            self.by_size[size] = candidate
        if candidate.score < self.best.score - MIN_IMPROVEMENT:
            self.best = candidate

    def list_beam(self) -> list[Candidate]:
        return [self.by_structure[key] for key, _ in self._iter_parents()]

    def list_prunings(self) -> list[Job]:
        """Return the prunings of the best tree that have not been attempted."""
        key = get_structure_key(self.best.tree)
        moves = iter_prunings(self.by_structure[key].tree)
        return [Job(key, move) for move in moves if not self.attempts[key][move]]

    def list_growths(self, max_node_count: float) -> list[Job]:
        """Return the growths of the trees in the beam to `max_node_count`, by increasing cost."""
        queue = []
        for key, cost in self._iter_parents():
            node_count = count_nodes(tree := self.by_structure[key].tree)
            for move in iter_growths(tree):
                if node_count + move.added_node_count > max_node_count:
                    continue
                # A move that adds nothing repeats a fit, so it too starts with half an attempt.
                added_count = move.added_node_count
                is_late = (
                    ACTIVATIONS[move.activation].is_rare if move.activation else not added_count
                )
                attempts = self.attempts[key][move] + is_late / 2
                value = cost + GROWTH_COST * added_count + RETRY_COST * attempts
                queue.append((value, Job(key, move)))
        return [job for _, job in sorted(queue)]

    def _iter_parents(self) -> Iterator[tuple[str, float]]:
        """Yield the key and the cost of each tree in the beam."""
        ranks: Counter[int] = Counter()
        for key, candidate in sorted(self.by_structure.items(), key=lambda item: item[1].score):
            node_count = count_nodes(candidate.tree)
            if candidate.score <= self.best.score:
                yield key, min(node_count - 1, 1 + BEST_NODE_COST * node_count)
            elif ranks[node_count] < BEAM_WIDTH:
                yield key, node_count + ranks[node_count]
            ranks[node_count] += 1
