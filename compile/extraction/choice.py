"""The rule by which one of the proposed machines is chosen.

A difference between two prefixes has a *strength* from 0 to 1 (see `active/tree.py`). A machine
*overlooks* the difference if both prefixes reach one state. Its *gap* is the weakest difference
between two states, over the strongest that it overlooks. A wide gap suggests that the latter is
*drift*: the network's error on rare or long words.

The first machine that has a gap and passes the equivalence tests *leads*. A later one takes over if
its gap is clearly wider or at least `_WIDE_GAP`, or if it overlooks nothing. The last leader is
chosen. Without one, the choice is the smallest machine within one standard error of the least loss.
"""

from bisect import bisect_right
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.special import rel_entr

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.active.learner import Learner
from neuromata.automata.learning.active.refinement import Proposal
from neuromata.automata.learning.active.tree import DISCOUNT, AnswerTree
from neuromata.compile.extraction.result import LEAST_ANSWER_FIDELITY
from neuromata.compile.predictions import normalised

_GAP_FLOOR, _PREDICTOR_GAP_FLOOR = 0.05, 1e-4
"""Added to what is overlooked, so that two negligible strengths make no gap. A language model's
rare states are weak without being doubtful."""
_LEAST_GAP = 1 / DISCOUNT
"""Below this lie the gaps of a counter, each of whose states is one discounted symbol deeper."""
_CLEAR_GAP = 1.6
"""One strength, or one gap, is clearly above another from this factor on: three symbols' worth."""
_WIDE_GAP = 4.0
"""No drift leaves such a gap, so the finest machine that has one is taken."""
_FINALISTS_PER_DOUBLING = 8
"""Of the machines whose sizes lie within a factor of 2, at most so many are compared."""
_NEGLIGIBLE_DIVERGENCE = 0.01
"""A gain below this share of the smallest machine's KL divergence is not worth more states."""
WORD_END_WEIGHT = 10
"""The weight of the answer to a user's word, beside 1 for the answers to its prefixes."""
_HELD_OUT_WEIGHT = 10
"""The total weight of held-out words, beside 1 for the rest, which a machine may have memorised."""


class Choice:
    """Collects proposals, and judges them on the tree or on the `words` the model is used on."""

    def __init__(self, tree: AnswerTree, words: Ints | None) -> None:
        self._tree, self._paths = tree, None if words is None else tree.paths(words)
        self._floor = _PREDICTOR_GAP_FLOOR if tree.teacher.predicts else _GAP_FLOOR
        self.proposals: list[Proposal] = []
        self._times: list[int] = []
        """For each proposal, how many answers a live system had given when it was made."""
        self.held_out = np.zeros(0, int)
        """Nodes that were asked after the last proposal was made."""
        self.leader: Proposal | None = None
        """The machine that would be chosen for its gap, if there is one."""

    def _gap(self, proposal: Proposal) -> float:
        if proposal.overlooked is None:
            return 0
        return proposal.weakest / (proposal.overlooked + self._floor)

    @property
    def has_clear_gap(self) -> bool:
        """Whether the leader's gap is wide enough to call what it overlooks drift."""
        return self.leader is not None and self._gap(self.leader) >= _CLEAR_GAP

    def is_promising(self, proposal: Proposal) -> bool:
        """Return whether a machine of these strengths would take the lead."""
        if self.leader is None:
            return self._gap(proposal) >= (_LEAST_GAP if self._paths is None else _CLEAR_GAP)
        return self._gap(proposal) >= min(_CLEAR_GAP * self._gap(self.leader), _WIDE_GAP)

    def add(self, proposal: Proposal) -> None:
        """Take the next proposal, coarsest first. A tested one that overlooks nothing leads."""
        self.proposals.append(proposal)
        self._times.append(self._tree.votes.total)
        if proposal.tested and (
            proposal.overlooked == 0
            or (self.is_promising(proposal) and self._keeps_every_answer(proposal.table))
        ):
            self.leader = proposal

    def go_back(self, answers: int) -> None:
        """Choose the machine that was newest when a live system had given so many answers."""
        del self.proposals[max(1, bisect_right(self._times, answers)) :]
        self.leader = self.proposals[-1] if self.proposals else None

    def strengths(self) -> dict[int, float]:
        """Return the strongest difference that the learner's machine of each size overlooks."""
        found = {each.size: each.overlooked or 0.0 for each in self.proposals if each.weakest}
        if found and self._tree.teacher.answers_empty:
            found.setdefault(1, Learner(self._tree, threshold=1, most_states=1).overlooked())
        return dict(sorted(found.items()))

    def finalists(self) -> list[Proposal]:
        """Return the last proposal of each size, smallest first, but only some of large sizes."""
        last = {int(_FINALISTS_PER_DOUBLING * np.log2(each.size)): each for each in self.proposals}
        return [last[key] for key in sorted(last)]

    def chosen(self) -> Proposal:
        """Return the leader, or else the smallest machine whose loss is about the least.

        That is within a standard error, or a negligible share of a language model's divergence.
        """
        if self.leader is not None:
            return self.leader
        weights = self._weights()
        losses = {each: self.losses(each.table, weights) for each in self.finalists()}
        best = min(losses.values(), key=np.sum)
        tolerance = np.linalg.norm(best)
        if self._tree.teacher.predicts:
            smallest = next(iter(losses.values()))
            tolerance = max(tolerance, _NEGLIGIBLE_DIVERGENCE * smallest.sum())
        return next(each for each, own in losses.items() if own.sum() <= best.sum() + tolerance)

    def _keeps_every_answer(self, table: AnswerTable) -> bool:
        """Return whether the weighted recall of each answer reaches `LEAST_ANSWER_FIDELITY`.

        The first machines can have a false gap, by losing an answer whose words are all long.
        """
        tree, weights = self._tree, self._weights()
        right = weights * ~tree.contradicts(self.with_mean_distributions(table))
        answers = np.unique(tree.nodes.labels[: tree.size], return_inverse=True)[1]
        needed = LEAST_ANSWER_FIDELITY * np.bincount(answers, weights)
        return all(np.bincount(answers, right) >= needed)

    def _weights(self) -> Floats:
        """Return each node's weight in the loss. Without `words`, the classes are balanced.

        With them, a language model's node counts its visits. Any other node counts 1 if it is
        visited, and `WORD_END_WEIGHT` more for each word that ends there.
        """
        tree, paths = self._tree, self._paths
        if paths is None:
            weights = tree.balanced_weights()
            weights[self.held_out] += _HELD_OUT_WEIGHT * weights.sum() / max(len(self.held_out), 1)
            return weights
        visits = np.bincount(paths[paths >= 0], minlength=tree.size).astype(float)
        if not tree.teacher.predicts:
            ends = np.bincount(paths.max(axis=1), minlength=tree.size)
            visits = visits.clip(max=1) + WORD_END_WEIGHT * ends
        return np.where(tree.nodes.confidences[: tree.size], visits, 0)

    def losses(self, table: AnswerTable, weights: Floats | None = None) -> Floats:
        """Return the table's nonzero weighted errors, or a language model's terms of divergence."""
        weights = self._weights() if weights is None else weights
        states, errors = self._tree.run(table)
        if (expected := self.with_mean_distributions(table).distributions) is None:
            return np.asarray((weights * errors)[errors > 0])
        seen = np.flatnonzero(weights)
        return np.asarray(divergences(self._tree, seen, expected[states[seen]]) * weights[seen])

    def with_mean_distributions(self, table: AnswerTable) -> AnswerTable:
        """Give each state the mean of a language model's distributions there, which fits best."""
        if table.distributions is None:
            return table
        weights, states = self._weights(), self._tree.run(table)[0]
        seen = np.flatnonzero((weights > 0) & (states >= 0))
        cells, shape = (states[seen], np.arange(len(seen))), (len(table.targets), len(seen))
        shares = coo_array((weights[seen], cells), shape)
        sums = shares @ self._tree.distributions(seen) + table.distributions
        return replace(table, distributions=normalised(sums))


def divergences(tree: AnswerTree, nodes: Ints, expected: Floats) -> Floats:
    """Return the KL divergence from the model at each node to `expected`, kept finite at zeros."""
    given, least = normalised(tree.distributions(nodes)), np.finfo(float).eps
    return np.asarray(rel_entr(given, np.maximum(expected, least)).sum(axis=1).clip(0))
