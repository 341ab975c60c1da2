"""Making a table from a prefix tree, by merging states where the evidence favours it.

The *red* nodes are the states found so far, and their other children are *blue*. The blue node with
the most words is either merged into a red one, which folds its subtree into the machine, or becomes
red itself. Such a *decision* scores its prior plus the gain in marginal likelihood of the folded
nodes, and a beam keeps the best lists of decisions. Labels, outputs and next symbols differ only in
that gain.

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
from neuromata.automata.learning.merge_kernels import FIELDS, RED_COUNT, STEPS, Beam, Forest
from neuromata.automata.learning.prefix_tree import PrefixTree

_LONGEST_LEAD = 32
"""A majority that leads by more votes than this leaves no doubt about a label or an output."""
_TRUSTED_CONFLICT = 1e9
"""The cost in nats of a conflict without noise: more than any agreement can make up for."""
_JITTER = 0.15
"""With a seed, the blue node is picked by word counts that are off at random by this share."""
_FULL_BEAM_SHARE = 0.25
"""The beam narrows from this share of `most_states` on. By then it has won or lost, as a rule."""


@dataclass(frozen=True, eq=False)
class Merged:
    """The table that a `Merger` made, and the steps of work that it took."""

    targets: Ints
    """A row per state and a column per symbol. It is −1 where no word goes or merging ended early.
    With `walks`, those edges lead to an added sink instead.
    """
    finished: bool
    steps: int


@dataclass(frozen=True, eq=False)
class Merger:
    """The settings of one beam search over merges.

    >>> from neuromata.automata.learning.prefix_tree import prefix_tree
    >>> tree = prefix_tree([[0] * n for n in range(20)], 1, at_ends=[1, 0, 0, 0] * 5)
    >>> Merger(DescriptionLength(tree, noise=0)).run().targets.tolist()
    [[1], [2], [3], [0]]
    """

    measure: DescriptionLength
    """The tree, and its noise rate or its pseudocount. With no noise, the table makes no error."""
    beam: int = 1
    new_state_odds: float = 10.0
    """The prior odds of a new state against a given old one."""
    popularity: float = 0.0
    """What each edge that enters an old state adds to its odds."""
    hints: Ints | None = None
    """A suggested state for each node. Merging two nodes with the same one earns a bonus."""
    walks: bool = False
    """For labels: whether to follow only the accepted words, and weigh their next symbols too."""
    repeats: bool = False
    """Whether a labelled word weighs as often as it is given, and not once."""
    seed: int | None = None
    """If given, the order of blue nodes of about the same weight is random."""
    most_states: int = sys.maxsize
    """Merging ends when the best list of decisions has more red states than this."""
    most_steps: int = sys.maxsize
    """After these the beam narrows to one, and after twice as many the merging ends."""

    def run(self, stopped: Callable[[], bool] = bool) -> Merged:
        """Merge until nothing is blue, a limit is reached, or `stopped()`."""
        forest, likelihoods, priors = self._forest(), self._likelihoods(), self._priors()
        beam = Beam(np.array([[0, 0, 0, 1]], np.int32), 0, 0, np.zeros(1))
        finished: Beam | None = None
        while len(beam.scores) and (finished is None or beam.scores.max() > finished.scores[0]):
            reds = beam.decisions[beam.first : beam.first + len(beam.scores), RED_COUNT]
            spent = forest.counts[STEPS] / max(self.most_steps, 1)
            if reds[beam.scores.argmax()] > self.most_states or spent > 2 or stopped():
                break
            most_reds = int(reds.max())
            forest, room = _with_arrays(forest, most_reds + 1), len(reds) * (most_reds + 1)
            blues = np.empty(len(reds), np.int32)
            decisions, scores = np.empty((room, 4), np.int32), np.empty(room)
            arguments = likelihoods, priors, beam, blues, decisions, scores
            while (count := kernels.extend(forest, *arguments)) < 0:
                forest = _with_longer_log(forest)
            forest.counts[STEPS] += CALL_STEPS
            if not blues.all():
                ended = _best_list(beam, np.where(blues == 0, beam.scores, -np.inf))
                if finished is None or ended.scores[0] > finished.scores[0]:
                    finished = ended
            taper = min(1, self.most_states * _FULL_BEAM_SHARE / most_reds) ** 2
            # The lists stay in the order of their parents, so neighbours share most decisions.
            kept = _largest(scores[:count], math.ceil(self.beam * taper) if spent < 1 else 1)
            beam = _next_beam(beam, decisions[kept], scores[kept])
        best = finished or _best_list(beam, beam.scores)
        while not kernels.replay(forest, likelihoods, best, 0):
            forest = _with_longer_log(forest)
        targets = _table(forest)
        if self.walks:
            # What no accepted word does leads to a sink.
            targets = np.pad(targets, ((0, 1), (0, 0)), constant_values=-1)
            targets[targets < 0] = len(targets) - 1
        return Merged(targets, finished is not None, int(forest.counts[STEPS]))

    def _likelihoods(self) -> kernels.Likelihoods:
        measure, tree = self.measure, self.measure.tree
        conflict = _TRUSTED_CONFLICT
        if measure.noise:
            conflict = math.log((1 / measure.noise - 1) * max(tree.class_count - 1, 1))
        shares = np.zeros((0, 1)) if tree.predicts else measure.class_shares.reshape(-1, 1)
        doubt = np.exp(-conflict * np.arange(_LONGEST_LEAD + 1))
        votes = np.log(shares + (1 - shares) * doubt)
        outcomes, trials = measure.prediction_bits
        if self.walks:
            size = int(tree.below(self._ends()).sum())
            outcomes, trials = dirichlet_bits(size, measure.pseudocount, tree.width + 1)
        nats = outcomes * math.log(2), trials * math.log(2)
        return kernels.Likelihoods(tree.on_edges, votes, conflict, *nats)

    def _priors(self) -> kernels.ChoicePriors:
        hints = np.zeros(0, np.int32) if self.hints is None else self.hints.astype(np.int32)
        spread, nodes = 0 if self.seed is None else _JITTER, len(self.measure.tree.parents)
        jitter = np.random.default_rng(self.seed).uniform(1 - spread, 1 + spread, nodes)
        odds = float(self.new_state_odds), float(self.popularity)
        return kernels.ChoicePriors(*odds, hints, jitter)

    def _ends(self) -> Ints:
        """Return how many of the words that count end at each node."""
        tree = self.measure.tree
        ends = np.bincount(tree.word_nodes, minlength=len(tree.parents))
        if not (self.repeats or tree.predicts):
            ends = ends.clip(max=1)
        return ends * _votes(tree)[0] if self.walks else ends

    def _forest(self) -> Forest:
        """Return the tree as the kernels take it, with its root red."""
        tree = self.measure.tree
        count = len(tree.parents)
        nodes, after = np.arange(count), tree.stops
        rows = np.zeros((count, FIELDS), np.int32)
        rows[:, kernels.CHILD] = np.where(after > nodes + 1, nodes + 1, 0) * FIELDS
        rows[:, kernels.SIBLING] = np.where(after < after[tree.parents], after, 0) * FIELDS
        rows[:, kernels.SYMBOL], rows[:, kernels.TARGET] = tree.symbols, nodes * FIELDS
        rows[:, kernels.ENDS] = ends = self._ends()
        rows[:, kernels.WEIGHT] = rows[:, kernels.TOTAL] = tree.below(ends)
        rows[:, kernels.VOTE], rows[:, kernels.LEAD] = _votes(tree)
        forest = Forest(
            width=tree.width,
            cells=np.pad(rows.ravel(), (0, tree.width)),
            reds=np.zeros(count, np.int32),
            log=np.empty((2 * kernels.LOG_ENTRIES * count, 2), np.int32),
            applied=np.empty((count, 2), np.int32),
            pairs=np.empty((count, 2), np.int32),
            counts=np.zeros(4, np.int64),
        )
        kernels.promote(forest, 0)
        return forest


def _next_beam(beam: Beam, decisions: Ints, scores: Floats) -> Beam:
    """Return the beam of the lists that end in these decisions."""
    first, stored = beam.first + len(beam.scores), beam.decisions
    if first + len(decisions) > len(stored):
        stored = np.concatenate([stored, stored, decisions])
    stored[first : first + len(decisions)] = decisions
    return Beam(stored, beam.length + 1, first, scores)


def _best_list(beam: Beam, scores: Floats) -> Beam:
    """Return a beam of only the list with the highest of these scores."""
    row = int(scores.argmax())
    return beam._replace(first=beam.first + row, scores=scores[row : row + 1])


def _with_arrays(forest: Forest, reds: int) -> Forest:
    """Return the forest with room for the children of this many red states."""
    needed = reds * forest.width
    if len(forest.cells) >= len(forest.reds) * FIELDS + needed:
        return forest
    return forest._replace(cells=np.append(forest.cells, np.zeros(needed, np.int32)))


def _with_longer_log(forest: Forest) -> Forest:
    return forest._replace(log=np.vstack([forest.log, forest.log]))


def _votes(tree: PrefixTree) -> tuple[Ints, Ints]:
    """Return each node's majority class, as a row of `Likelihoods.votes`, and its lead."""
    order = np.lexsort((tree.amounts, tree.observers))
    seen = np.flatnonzero(np.diff(tree.offsets))
    last = tree.offsets[seen + 1] - 1
    votes, leads = np.zeros((2, len(tree.parents)), np.int32)
    votes[seen] = tree.classes[order[last]]
    if tree.on_edges:
        votes[seen] += tree.symbols[seen] * tree.class_count
    rivals = np.where(last > tree.offsets[seen], tree.amounts[order[last - 1]], 0)
    leads[seen] = tree.amounts[order[last]] - rivals
    return votes, leads


def _largest(values: Floats, count: int) -> Ints:
    """Return the places of the `count` largest values, in order. The first wins a tie."""
    if len(values) <= count:
        return np.arange(len(values))
    least = np.partition(values, -count)[-count]
    above = values > least
    above[(values == least).nonzero()[0][: count - np.count_nonzero(above)]] = True
    return np.asarray(above.nonzero()[0])


def _table(forest: Forest) -> Ints:
    """Return the targets of the red states' edges, with −1 for those that lead to no red state."""
    cells, reds = forest.cells, forest.reds[: forest.counts[kernels.REDS]]
    numbers = np.full(len(forest.reds), -1)
    numbers[reds // FIELDS] = np.arange(len(reds))
    children = cells[cells[reds + kernels.ARRAY, None] + np.arange(forest.width)]
    return np.where(children > 0, numbers[cells[children + kernels.TARGET] // FIELDS], -1)
