"""The rule by which one of the proposed machines is chosen.

A good machine rests on strong differences and overlooks only weak ones. The ratio of its weakest
to the strongest that it overlooks is its *gap*, which needs no rival to be measured. A model that
is no machine has no gap anywhere, and gets the machine that fits it best.
"""

from bisect import bisect_right
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.special import rel_entr

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.active.learner import Learner
from neuromata.automata.learning.active.rounds import Proposal
from neuromata.automata.learning.active.tree import AGREEMENT, DISCOUNT, AnswerTree
from neuromata.compile.extraction.result import ANSWER_KEPT
from neuromata.compile.predictions import normalised

_FLOOR, _PREDICTOR_FLOOR = 0.05, 1e-4
"""Added to what is overlooked, so that two negligible strengths make no gap. A language model's
rare states are weak without being doubtful."""
_LEAST_GAP = 1 / DISCOUNT
"""Below this lie the gaps of a counter, each of whose states is one discounted symbol deeper."""
_CLEAR_GAP = 1.6
"""One strength, or one gap, is clearly above another from this factor on: three symbols' worth."""
_WIDE_GAP = 4.0
"""No drift leaves such a gap, so the finest machine that has one is taken."""
_SIZES = 8
"""Of the machines whose sizes lie within a factor of 2, so many are kept."""
_NEGLIGIBLE = AGREEMENT**2
END_WEIGHT = 10
"""The end of a user's word is what was asked about. Its prefixes only show the way there.
Held-out words outweigh the rest of the tree by as much."""


class Choice:
    """Judges proposals on a tree, and on the `words` that the model is used on, if any."""

    def __init__(self, tree: AnswerTree, words: Ints | None) -> None:
        self._tree, self._paths = tree, None if words is None else tree.paths(words)
        self._floor = _PREDICTOR_FLOOR if tree.teacher.predicts else _FLOOR
        self.proposals: list[Proposal] = []
        self._times: list[int] = []
        self.held_out = np.zeros(0, int)
        """Nodes that no proposal has seen. They get most of the weight, as a large machine can
        learn the others by heart."""
        self.leader: Proposal | None = None
        """The machine with the widest gap so far."""

    def gap(self, proposal: Proposal) -> float:
        if proposal.overlooked is None:
            return 0
        return proposal.weakest / (proposal.overlooked + self._floor)

    @property
    def has_clear_gap(self) -> bool:
        return self.leader is not None and self.gap(self.leader) >= _CLEAR_GAP

    def is_promising(self, proposal: Proposal) -> bool:
        """Whether a machine of these strengths would take the lead."""
        if self.leader is None:
            return self.gap(proposal) >= (_LEAST_GAP if self._paths is None else _CLEAR_GAP)
        return self.gap(proposal) >= min(_CLEAR_GAP * self.gap(self.leader), _WIDE_GAP)

    def add(self, proposal: Proposal) -> None:
        """Proposals come coarsest first."""
        self.proposals.append(proposal)
        self._times.append(self._tree.votes.total)
        if not proposal.tested:
            return
        if proposal.overlooked == 0 or (self.is_promising(proposal) and self._fits(proposal.table)):
            self.leader = proposal

    def go_back(self, answers: int) -> None:
        """Choose the machine that was newest when a live system had given so many answers."""
        del self.proposals[max(1, bisect_right(self._times, answers)) :]
        self.leader = self.proposals[-1] if self.proposals else None

    def strengths(self) -> dict[int, float]:
        """For the learner's machine of each size, the strongest difference that it overlooks."""
        found = {len(p.table.targets): p.overlooked or 0.0 for p in self.proposals if p.weakest}
        if found and self._tree.teacher.answers_empty:
            found.setdefault(1, Learner(self._tree, threshold=1, most_states=1).overlooked())
        return dict(sorted(found.items()))

    def finalists(self) -> list[Proposal]:
        """The last proposal of each size, and of large sizes only some."""
        sizes = {int(_SIZES * np.log2(len(each.table.targets))): each for each in self.proposals}
        return [sizes[key] for key in sorted(sizes)]

    def chosen(self) -> Proposal:
        """The leader, or else the smallest machine that fits as well as the best.

        That is within a standard error or, for a language model, within a negligible share of a
        single state's divergence.
        """
        if self.leader is not None:
            return self.leader
        visits = self._visits()
        losses = {each: self.losses(each.table, visits) for each in self.finalists()}
        best = min(losses.values(), key=np.sum)
        first = next(iter(losses.values())).sum() * self._tree.teacher.predicts
        bound = best.sum() + max(np.linalg.norm(best), _NEGLIGIBLE * first)
        return next(each for each, own in losses.items() if own.sum() <= bound)

    def _fits(self, table: AnswerTable) -> bool:
        """The first machines can have a false gap, by losing an answer whose words are all long."""
        tree = self._tree
        weights = self._visits()
        right = weights * ~tree.contradicts(self.with_means(table))
        answers = np.unique(tree.nodes.labels[: tree.count], return_inverse=True)[1]
        return all(np.bincount(answers, right) >= ANSWER_KEPT * np.bincount(answers, weights))

    def _visits(self) -> Floats:
        """Each node's weight: by the words that pass it, or else by its answer and length."""
        tree, paths = self._tree, self._paths
        if paths is None:
            weights = tree.balanced()
            weights[self.held_out] += END_WEIGHT * weights.sum() / max(len(self.held_out), 1)
            return weights
        visits = np.bincount(paths[paths >= 0], minlength=tree.count).astype(float)
        if not tree.teacher.predicts:
            ends = np.bincount(paths.max(axis=1), minlength=tree.count)
            visits = visits.clip(max=1) + END_WEIGHT * ends
        return np.where(tree.nodes.confidences[: tree.count], visits, 0)

    def losses(self, table: AnswerTable, visits: Floats | None = None) -> Floats:
        """The weighted errors of the nodes, or for a language model their KL divergences."""
        visits = self._visits() if visits is None else visits
        states, errors = self._tree.run(table)
        if (expected := self.with_means(table).distributions) is None:
            return np.asarray((visits * errors)[errors > 0])
        seen = np.flatnonzero(visits)
        return np.asarray(divergences(self._tree, seen, expected[states[seen]]) * visits[seen])

    def with_means(self, table: AnswerTable) -> AnswerTable:
        """Each state takes the mean distribution of its visits, which has the least divergence."""
        if table.distributions is None:
            return table
        visits, states = self._visits(), self._tree.run(table)[0]
        seen = np.flatnonzero((visits > 0) & (states >= 0))
        cells, shape = (states[seen], np.arange(len(seen))), (len(table.targets), len(seen))
        shares = coo_array((visits[seen], cells), shape)
        sums = shares @ self._tree.distributions(seen) + table.distributions
        return replace(table, distributions=normalised(sums))


def divergences(tree: AnswerTree, nodes: Ints, expected: Floats) -> Floats:
    """KL from the model at each node to a machine, whose zeros count as all but impossible."""
    given, least = normalised(tree.distributions(nodes)), np.finfo(float).eps
    return np.asarray(rel_entr(given, np.maximum(expected, least)).sum(axis=1).clip(0))
