"""The equivalence oracle: it tests a hypothesis until a word contradicts it or enough were tried.

No one kind of test word suits all models, so there are several *testers*. One, here, takes all
words in order of length, and the others are in `testers.py`. They share the *cost*, which is words
plus symbols, in proportion to a first share plus the counterexamples that each has found.
"""

from collections import Counter

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.testers import LONG_WORD, MINOR_SHARE, Testers
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.word_rows import lengths_of

_COST_PER_TRANSITION, _LEAST_TEST_COST = 2000, 50_000
"""What the tests of a machine may cost: more than the dearest counterexample of any protocol that
the defaults were chosen on. A small machine may be a large one's first guess, so it gets more if
the budget allows."""
_EXHAUSTIVE_SHARE = 1 / 3
"""The share of a function's budget that goes to all short words, for as long as every word has had
one answer. Random words seldom hit a sparse language, and no machine is less likely to be meant."""
_BATCH_PARTS = 10
"""A batch costs one part in this many of those before it, so that little is asked in vain."""
_BATCHES_PER_SECOND, _LEAST_NETWORK_BATCH, _LEAST_LIVE_BATCH = 300, 150, 10
"""These bound a batch's cost from below. A network runs no more batches in a second, and a large
one reads all its weights for any batch, so smaller ones would save no time."""
_EXHAUSTIVE = "exhaustive"


class EquivalenceOracle:
    """Tests one hypothesis after another, and remembers which testers have succeeded."""

    def __init__(self, tree: AnswerTree, generator: np.random.Generator) -> None:
        self._tree, self._teacher, self._generator = tree, tree.teacher, generator
        # By tester: its successes, the cost of one of its words, and its cost for this hypothesis.
        self._successes: Counter[str] = Counter()
        self._word_costs: dict[str, float] = {}
        self._costs: dict[str, int] = {}
        self.checked_length = 0
        """All words up to this length have been asked."""
        self._checked_longer = 0
        """How many words of the next length have been asked."""

    def begin(self, table: AnswerTable, identifiers: Ints | None = None) -> None:
        """Start the tests of a new hypothesis. The learner's come with `Learner.identifiers`."""
        teacher, testers = self._teacher, Testers(self._tree, table, identifiers, self._generator)
        self._testers = {_EXHAUSTIVE: (self._next_shortest, MINOR_SHARE), **testers.mixture()}
        self._shares = {
            name: share + self._successes[name] for name, (_, share) in self._testers.items()
        }
        self._table, self._costs = table, dict.fromkeys(self._testers, 0)
        least = min(_LEAST_TEST_COST, teacher.budget.total / 2)
        self._cost_limit = max(least, _COST_PER_TRANSITION * table.targets.size)
        if testers.may_be_sparse:
            self._cost_limit *= 2
        if teacher.inputs == 1:
            self._cost_limit = np.inf
        elif not teacher.live:
            # Where clusters closed, each transition has been seen to lead to its target already.
            quick = teacher.quick_steps / (10 if identifiers is None else 1)
            self._cost_limit = min(self._cost_limit, quick)
        self._tries_all_short_words = testers.may_be_sparse and teacher.live
        self._spent_before = teacher.budget.spent
        self._last: str | None = None

    def reward_last_tester(self) -> None:
        """Raise the share of the last tester, whose counterexample refuted a hypothesis."""
        if self._last is not None:
            self._successes[self._last] += 1

    @property
    def done(self) -> bool:
        """Whether the hypothesis has been tested enough, or on all words that are worth it."""
        teacher, budget = self._teacher, self._teacher.budget
        longest = min(teacher.max_length or np.inf, LONG_WORD + 2 * len(self._table.targets))
        if self.checked_length >= longest or not teacher.inputs:
            return True
        unchecked = teacher.inputs ** (self.checked_length + 1) - self._checked_longer
        next_length_fits = budget.spent + unchecked <= _EXHAUSTIVE_SHARE * budget.total
        if self._tries_all_short_words and next_length_fits:
            return False
        return self._cost >= self._cost_limit

    @property
    def _cost(self) -> int:
        return sum(self._costs.values())

    @property
    def steps_left(self) -> float | None:
        """The steps that the rest of the tests will take, if they go on as they began."""
        if not self._cost:
            return None
        spent = self._teacher.budget.spent - self._spent_before
        return spent * max(self._cost_limit / self._cost - 1, 0)

    def find_counterexample(self) -> bool:
        """Ask batches until one has a counterexample or the tests end, and say whether one had."""
        teacher, tree, table, costs = self._teacher, self._tree, self._table, self._costs
        least = max(teacher.quick_steps / _BATCHES_PER_SECOND, _LEAST_NETWORK_BATCH)
        least = _LEAST_LIVE_BATCH if teacher.live else least
        while not self.done:
            name = max(costs, key=lambda name: self._shares[name] / (costs[name] + 1))
            self._last = name = _EXHAUSTIVE if self._cost >= self._cost_limit else name
            tester, _ = self._testers[name]
            batch_cost = max(least, self._cost / _BATCH_PARTS)
            count = 1 + int(batch_cost / self._word_costs.get(name, np.inf))
            before = teacher.budget.spent
            words = table.with_moves(tester(count)[:, : teacher.max_length])
            # A beam search over hidden vectors takes steps of its own.
            searched = 0 if name == _EXHAUSTIVE else teacher.budget.spent - before
            paths, lengths = tree.paths(words), lengths_of(words)
            cost = 1 + len(words) + int(lengths.sum()) + searched
            costs[name] += cost - int(lengths[tree.is_answered(paths.max(axis=1))].sum())
            self._word_costs[name] = cost / max(1, min(count, len(words)))
            tree.ask(words)
            if len(tree.counterexamples(table, paths)):
                return True
        return False

    def _next_shortest(self, count: int) -> Ints:
        """Return the next words in order of length, asked first so that `checked_length` holds."""
        inputs, length, first = self._teacher.inputs, self.checked_length + 1, self._checked_longer
        ranks = np.arange(first, min(first + count, inputs**length))
        words = ranks[:, None] // inputs ** np.arange(length) % inputs
        self._tree.ask(self._table.with_moves(words))
        self._checked_longer += len(ranks)
        if self._checked_longer == inputs**length:
            self.checked_length, self._checked_longer = length, 0
        return words
