"""`MoveEvaluator`: what a process does for the search, which is to fit and score one move."""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..optimization.levenberg_marquardt import Stage
from ..optimization.threads import single_threaded_blas
from .description_length import compute_description_length
from .evaluation import LogInputs
from .guesses import GuessSampler
from .least_squares import Dataset, fit_multistart, refit_tree, screen_guesses
from .moves import Growth, Move, Pruning, grow_tree, prune_tree
from .scoring import Candidate, score_tree
from .simplification import simplify_tree
from .snapping import snap_numbers
from .tree import Sum, flatten_numbers

GUESS_COUNT = 400  # for each move; twice this if some exponents are integers, which are not fitted
HALVING_SCHEDULE = Stage(48, 4), Stage(16, 7), Stage(5, 14), Stage(2, 25)  # of about equal work
MULTISTART_TOLERANCE = 1e-3  # it only has to find the right basin, since the winner is refitted
MIN_MULTISTART_ROWS = 80  # too many for a small tree to interpolate
P_GROUP_MOVE = 0.35  # that a move is restricted to a group of the best tree


@dataclass(frozen=True)
class MoveEvaluator:
    """What every move needs: the weighted rows of the search, and some fields of its `Problem`."""

    data: Dataset
    probes: LogInputs
    is_positive: Array
    has_negatives: Array
    units: Array
    envelope_exponents: Array
    seed: int

    def score_tree(self, tree: Sum) -> Candidate:
        return score_tree(tree, self.data, self.probes)

    def apply_move(
        self, parent: Candidate, move: Move, job_index: int, groups: list[Array]
    ) -> Candidate:
        """Return `parent` after `move`, fitted and scored.

        `job_index` seeds the guesses, so the result is the same in any process.
        """
        with np.errstate(all="ignore"), single_threaded_blas:
            if isinstance(move, Pruning):
                tree = simplify_tree(prune_tree(parent.tree, move), self.has_negatives)
            else:
                rng = np.random.default_rng([self.seed, job_index])
                tree = self._fit_growth(parent.tree, move, groups, rng)
            return self.refine_tree(tree, target_score=parent.score)

    def refine_tree(self, tree: Sum, target_score: float = math.inf) -> Candidate:
        """Refit `tree` on all the rows, and snap its numbers if that may reach `target_score`."""
        best = self.score_tree(refit_tree(tree, self.data))
        # Each round narrows the errors of the other numbers, which may allow another.
        while best.score - compute_description_length(best.tree, len(self.data.y)) < target_score:
            tree = snap_numbers(best.tree, self.data, self.has_negatives)
            if tree is best.tree or not (snapped := self.score_tree(tree)).score < best.score - 1:
                break
            best = snapped
        return best

    def _fit_growth(
        self, tree: Sum, move: Growth, groups: list[Array], rng: np.random.Generator
    ) -> Sum:
        """Return `tree` after `move`, fitted from many random guesses on a sample of the rows."""
        tree, uninitialized = grow_tree(tree, move, self.is_positive)
        row_count = max(MIN_MULTISTART_ROWS, 3 * flatten_numbers(tree)[1].sum())
        sample = self.data.select_rows(rng.permutation(len(self.data.y))[:row_count])

        count = GUESS_COUNT * (1 if self.is_positive.all() else 2)
        sampler = GuessSampler(rng, count, self.is_positive, self.units, self.envelope_exponents)
        guesses = sampler.draw_guesses(tree, uninitialized)
        if groups and rng.random() < P_GROUP_MOVE:
            group = groups[min(rng.geometric(1 / 2), len(groups)) - 1]
            tree, guesses = sampler.restrict_to_group(tree, guesses, group)
        guesses = screen_guesses(tree, guesses, sample, HALVING_SCHEDULE[0].start_count)
        return fit_multistart(tree, guesses, sample, HALVING_SCHEDULE, MULTISTART_TOLERANCE)
