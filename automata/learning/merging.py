"""From a prefix tree to a table, by merging states where the evidence favours it.

The *red* nodes are the states found so far, and their other children are *blue*. The blue node with
the most words is either merged into a red one, which folds its subtree into the machine, or becomes
red itself. A choice scores its prior plus the gain in marginal likelihood of the folded nodes, and
a beam keeps the best lists of choices. Labels, outputs and next symbols differ only in that gain.

The red-blue framework is from Lang, Pearlmutter and Price, *Results of the Abbadingo One DFA
Learning Competition and a New Evidence-Driven State Merging Algorithm* (1998).
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning import merge_kernels as kernels
from neuromata.automata.learning.description import DescriptionLength, dirichlet_bits
from neuromata.automata.learning.edge_search import CALL_STEPS
from neuromata.automata.learning.merge_kernels import FIELDS
from neuromata.automata.learning.prefix_tree import PrefixTree

_LONGEST_LEAD = 32
"""A longer lead leaves no more doubt about a slot's class."""
_TRUSTED_CONFLICT = 1e9
"""In nats: more than any agreement can make up for."""
_JITTER = 0.15
"""Weights that differ by less than this share hold about as much evidence."""
_WIDE_SHARE = 0.25
"""Of `most_states`. The beam narrows from there on: by then it has won or lost, as a rule."""


@dataclass(frozen=True, eq=False)
class Merger:
    """How to merge.

    >>> from neuromata.automata.learning.prefix_tree import prefix_tree
    >>> tree = prefix_tree([[0] * n for n in range(20)], 1, at_ends=[1, 0, 0, 0] * 5)
    >>> Merger(DescriptionLength(tree, noise=0)).run().targets.tolist()
    [[1], [2], [3], [0]]
    """

    measure: DescriptionLength
    """The tree, and its noise rate or its pseudocount. With no noise, the table makes no error."""
    beam: int = 1
    novelty: float = 10.0
    """The prior odds of a new state against a given old one."""
    popularity: float = 0.0
    """What each edge that enters an old state adds to its odds."""
    hints: Ints | None = None
    """A state for each node. Nodes of the same one are merged unless the evidence forbids it."""
    accepted_words: bool = False
    """For labels: follow only the words of class 1, and weigh their next symbols too."""
    repeats: bool = False
    """Whether a labelled word weighs as often as it is given, and not once."""
    seed: int | None = None
    """If given, the order of blue nodes of about the same weight is random."""
    most_states: int = sys.maxsize
    most_steps: int = sys.maxsize
    """After these the beam narrows to one, and after twice as many the merging ends."""

    def run(self, stopped: Callable[[], bool] = bool) -> "Merged":
        """Merge until nothing is blue, a limit is reached, or `stopped()`."""
        tree, evidence, forest = self.measure.tree, self._evidence(), self._forest()
        hints = np.zeros(0, np.int32) if self.hints is None else self.hints.astype(np.int32)
        spread = _JITTER * (self.seed is not None)
        favour = np.random.default_rng(self.seed).uniform(1 - spread, 1 + spread, len(tree.parents))
        leanings = kernels.Leanings(float(self.novelty), float(self.popularity), hints, favour)
        beam, totals, reds = np.zeros((1, 0, 2), np.int32), np.zeros(1), np.ones(1, int)
        best, finished = beam[0], -np.inf
        while totals.max() > finished:
            spent = forest.counts[kernels.STEPS] / max(self.most_steps, 1)
            if reds[totals.argmax()] > self.most_states or spent > 2 or stopped():
                best = best if finished > -np.inf else beam[totals.argmax()]
                break
            blues = np.empty(len(beam), np.int32)
            scores = np.full((len(beam), reds.max() + 1), -np.inf)
            while not kernels.weigh_choices(forest, evidence, beam, leanings, blues, scores):
                forest = _with_longer_log(forest)
            forest.counts[kernels.STEPS] += CALL_STEPS
            ended = np.where(blues == 0, totals, -np.inf)
            if ended.max() > finished:
                best, finished = beam[ended.argmax()], ended.max()
            scores += totals[:, None]
            open_ = np.flatnonzero(scores > -np.inf)
            if not len(open_):
                break
            # Kept in the order of their parents, so that neighbours share most decisions.
            taper = min(1, self.most_states * _WIDE_SHARE / reds.max()) ** 2
            width = math.ceil(self.beam * taper) if spent < 1 else 1
            kept = open_[_largest(scores.ravel()[open_], width)]
            rows, choices = np.divmod(kept, scores.shape[1])
            decisions = np.column_stack([blues[rows], choices]).astype(np.int32)
            beam = np.concatenate([beam[rows], decisions[:, None]], axis=1)
            totals, reds = scores.ravel()[kept], reds[rows] + (choices == reds[rows])
        while not kernels.replay(forest, evidence, best):
            forest = _with_longer_log(forest)
        targets = _table(forest, tree.width)
        if self.accepted_words:
            targets = np.pad(targets, ((0, 1), (0, 0)), constant_values=-1)
            targets[targets < 0] = len(targets) - 1
        return Merged(targets, bool(finished > -np.inf), int(forest.counts[kernels.STEPS]))

    def _evidence(self) -> kernels.Evidence:
        measure, tree = self.measure, self.measure.tree
        conflict = _TRUSTED_CONFLICT
        if measure.noise:
            conflict = math.log((1 / measure.noise - 1) * max(tree.class_count - 1, 1))
        shares = measure.class_shares.reshape(-1, 1)[: 0 if tree.predicts else None]
        doubt = np.exp(-conflict * np.arange(_LONGEST_LEAD + 1))
        votes = np.log(shares + (1 - shares) * doubt)
        outcomes, trials = measure.prediction_bits
        if self.accepted_words:
            size = int(tree.below(self._ends()).sum())
            outcomes, trials = dirichlet_bits(size, measure.pseudocount, tree.width + 1)
        tables = outcomes * math.log(2), trials * math.log(2)
        return kernels.Evidence(tree.on_edges, votes, conflict, *tables)

    def _ends(self) -> Ints:
        tree = self.measure.tree
        ends = np.bincount(tree.word_nodes, minlength=len(tree.parents))
        if not (self.repeats or tree.predicts):
            ends = ends.clip(max=1)
        return ends * _votes(tree)[0] if self.accepted_words else ends

    def _forest(self) -> kernels.Forest:
        tree = self.measure.tree
        count = len(tree.parents)
        nodes, after = np.arange(count), tree.stops
        rows = np.zeros((count, FIELDS), np.int32)
        rows[:, kernels.CHILD] = np.where(after > nodes + 1, nodes + 1, 0) * FIELDS
        rows[:, kernels.SIBLING] = np.where(after < after[tree.parents], after, 0) * FIELDS
        rows[:, kernels.SYMBOL], rows[1:, kernels.TARGET] = tree.symbols, -1
        rows[:, kernels.ENDS] = ends = self._ends()
        rows[:, kernels.WEIGHT] = rows[:, kernels.TOTAL] = tree.below(ends)
        rows[:, kernels.VOTE], rows[:, kernels.LEAD] = _votes(tree)
        return kernels.Forest(
            cells=rows.ravel(),
            reds=np.zeros(count, np.int32),
            log=np.empty((2 * kernels.LOG_ENTRIES * count, 2), np.int32),
            applied=np.empty((count, 4), np.int32),
            pairs=np.empty((count, 2), np.int32),
            counts=np.array([0, 0, 1, 0]),
        )


@dataclass(frozen=True, eq=False)
class Merged:
    targets: Ints
    """−1 where no word goes, or where merging ended early."""
    finished: bool
    steps: int


def _with_longer_log(forest: kernels.Forest) -> kernels.Forest:
    return forest._replace(log=np.vstack([forest.log, forest.log]))


def _votes(tree: PrefixTree) -> tuple[Ints, Ints]:
    """Each node's majority class, as a row of `Evidence.votes`, and its lead over the next."""
    observers = tree.observers
    order = np.lexsort((tree.amounts, observers))
    seen = np.flatnonzero(np.diff(tree.offsets))
    last = tree.offsets[seen + 1] - 1
    votes, leads = np.zeros((2, len(tree.parents)), np.int32)
    votes[seen] = tree.classes[order[last]] + tree.on_edges * tree.symbols[seen] * tree.class_count
    rivals = np.where(last > tree.offsets[seen], tree.amounts[order[last - 1]], 0)
    leads[seen] = tree.amounts[order[last]] - rivals
    return votes, leads


def _largest(values: Floats, count: int) -> Ints:
    """Their places, in order. The first wins a tie, on any processor."""
    if len(values) <= count:
        return np.arange(len(values))
    least = np.partition(values, -count)[-count]
    above = values > least
    above[np.flatnonzero(values == least)[: count - above.sum()]] = True
    return np.flatnonzero(above)


def _table(forest: kernels.Forest, width: int) -> Ints:
    rows, reds = forest.cells.reshape(-1, FIELDS), forest.reds[: forest.counts[kernels.REDS]]
    numbers = np.full(len(rows) + 1, -1)
    numbers[reds // FIELDS] = states = np.arange(len(reds))
    targets = np.full((len(reds), width), -1)
    children = rows[reds // FIELDS, kernels.CHILD] // FIELDS
    while children.any():
        states, found = states[children > 0], rows[children[children > 0]]
        targets[states, found[:, kernels.SYMBOL]] = numbers[found[:, kernels.TARGET] // FIELDS]
        children = found[:, kernels.SIBLING] // FIELDS
    return targets
