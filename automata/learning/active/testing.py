"""Testing a machine against a model, until a word contradicts it or enough have been tried.

No one kind of word suits all models. So the testers share the *cost*, which is words plus symbols,
in proportion to the counterexamples that each has found.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.novelty import Novelty
from neuromata.automata.learning.active.testers import LONGEST, Testers
from neuromata.automata.learning.active.tree import CHOICES, AnswerTree
from neuromata.automata.learning.paths import lengths_of

_PER_TRANSITION, _LEAST_COST = 2000, 50_000
"""What the tests of a machine may cost: more than the dearest counterexample of any protocol that
the defaults were chosen on. A small machine may be a large one's first guess, so it gets more if
the budget allows."""
_SMALL_SHARE = 0.3
"""The first share of a tester that only few models need, beside 1 for the others."""
_SPARSE_SHARE = 1 / 3
"""The share of a function's budget that goes to all short words, for as long as every word has had
one answer. Random words seldom hit a sparse language, and no machine is less likely to be meant."""
_OVERSHOOT = 10
"""A batch costs one part in this many of what came before, so little is asked after a find."""
_QUICK_BATCHES, _LEAST_BATCH = 300, 150
"""A network runs no more batches in a second, and a large one reads all its weights for any batch,
so smaller ones would save no time."""


class Tests:
    """The tests of one search, which `begin` anew with each machine."""

    def __init__(self, tree: AnswerTree, generator: np.random.Generator) -> None:
        self._tree, self._teacher, self._generator = tree, tree.teacher, generator
        self._found: Counter[str] = Counter()
        self._prices: dict[str, float] = {}
        self._rank = self._began = 0
        self._spent: dict[str, int] = {}
        self.checked_length = 0
        """All words up to this length have been asked."""

    def begin(self, table: AnswerTable, identifiers: Ints | None = None) -> None:
        """Turn to a new machine. `Testers` explains the `identifiers`."""
        teacher, make = self._teacher, Testers(self._tree, table, identifiers, self._generator)
        labelled = not (teacher.epsilon_moves or teacher.predicts)
        hidden = teacher.has_hidden and not teacher.epsilon_moves
        # With one answer, nothing has shown yet which words matter, as in a sparse language.
        sparse = labelled and len(np.unique(table.labels)) == 1
        testers: dict[str, tuple[Callable[[int], Ints], float]] = {
            "shortest": (self._shortest_first, _SMALL_SHARE),
            "transitions": (partial(self._novel, make.every_transition), 1),
            "sinks": (partial(self._novel, make.avoiding_sinks), 1),
            "loops": (partial(self._novel, make.avoiding_loops), not sparse),
            "edits": (make.rare_answers, _SMALL_SHARE * labelled + 2 * sparse),
            "long": (make.long_words, 2 * sparse),
            "twins": (make.hidden_vectors, hidden and not sparse),
            "unusual": (make.unusual_vectors, hidden and sparse),
        }
        if teacher.inputs == 1:
            testers = {"shortest": testers["shortest"]}
        self._testers = {name: tester for name, (tester, share) in testers.items() if share}
        self._shares = {name: testers[name][1] + self._found[name] for name in self._testers}
        self._table, self._spent = table, dict.fromkeys(self._testers, 0)
        least = min(_LEAST_COST, teacher.budget.total / 2)
        self._enough = max(least, _PER_TRANSITION * table.targets.size) * (1 + sparse)
        if teacher.inputs == 1:
            self._enough = np.inf
        elif not teacher.live:
            # Where clusters closed, each transition has been seen to lead to its target already.
            quick = teacher.quick_steps / (_OVERSHOOT if identifiers is None else 1)
            self._enough = min(self._enough, quick)
        self._began, self._goes_on = teacher.budget.spent, sparse and teacher.live
        self._last: str | None = None
        self._novelty: Novelty | None = None

    def reward(self) -> None:
        """The last batch had a counterexample that mattered."""
        if self._last is not None:
            self._found[self._last] += 1

    @property
    def done(self) -> bool:
        """Whether the machine has been tested enough, or on all words that are worth it."""
        teacher = self._teacher
        longest = min(teacher.max_length or np.inf, LONGEST + 2 * len(self._table.targets))
        exhausted = self.checked_length >= longest or not teacher.inputs
        return exhausted or (self._has_spent_enough and not self._next_length_is_due)

    @property
    def _has_spent_enough(self) -> bool:
        return sum(self._spent.values()) >= self._enough

    @property
    def _next_length_is_due(self) -> bool:
        budget, words = self._teacher.budget, self._teacher.inputs ** (self.checked_length + 1)
        return self._goes_on and budget.spent + words - self._rank <= _SPARSE_SHARE * budget.total

    @property
    def steps_left(self) -> float | None:
        """What the rest of this machine's tests will take, if they go on as they began."""
        if not (cost := sum(self._spent.values())):
            return None
        return (self._teacher.budget.spent - self._began) * max(self._enough / cost - 1, 0)

    def run(self) -> bool:
        """Ask batches until one has a counterexample, and say whether one had."""
        teacher, tree, table = self._teacher, self._tree, self._table
        least = max(teacher.quick_steps / _QUICK_BATCHES, _LEAST_BATCH)
        least = _OVERSHOOT if teacher.live else least
        while not self.done:
            spent, before = self._spent, teacher.budget.spent
            name = max(spent, key=lambda name: self._shares[name] / (spent[name] + 1))
            self._last = name = "shortest" if self._has_spent_enough else name
            batch = max(least, sum(spent.values()) / _OVERSHOOT)
            count = 1 + int(batch / self._prices.get(name, np.inf))
            words = table.with_moves(self._testers[name](count)[:, : teacher.max_length])
            # A beam over hidden vectors takes steps of its own.
            searched = 0 if name == "shortest" else teacher.budget.spent - before
            paths, lengths = tree.paths(words), lengths_of(words)
            cost = 1 + len(words) + int(lengths.sum()) + searched
            spent[name] += cost - int(lengths[tree.known(paths.max(axis=1))].sum())
            self._prices[name] = cost / max(1, min(count, len(words)))
            tree.ask(words)
            if len(tree.counterexamples(table, paths)):
                return True
        return False

    def _novel(self, tester: Callable[[int], Ints], count: int) -> Ints:
        """For a live system, the best of many of the tester's words."""
        if not self._teacher.live:
            return tester(count)
        self._novelty = self._novelty or Novelty(self._tree, self._table)
        return self._novelty.best(tester(count * CHOICES)[:, : self._teacher.max_length], count)

    def _shortest_first(self, count: int) -> Ints:
        """The next of all words. They are asked at once, so that `checked_length` is true."""
        inputs, length = self._teacher.inputs, self.checked_length + 1
        ranks = np.arange(self._rank, min(self._rank + count, inputs**length))
        words = ranks[:, None] // inputs ** np.arange(length) % inputs
        self._tree.ask(self._table.with_moves(words))
        self._rank = (self._rank + len(ranks)) % inputs**length
        self.checked_length += not self._rank
        return words
