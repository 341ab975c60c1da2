"""Trying every word up to a length, so that a search never ends with nothing to show.

The length grows by stages. Where nobody asked for a length, it grows while the work fits a budget.
That work is counted, as steps times the network's `step_cost`, so every computer stops at the same
length. The clock only serves to announce long work.
"""

import logging
import time
from collections.abc import Callable

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import warn
from neuromata.compile.refutation.trees import tree_of
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, traits_of

Progress = Callable[[int, int, str], None]

_BUDGET = 60.0
"""The seconds of work when nobody asked for a length."""
_CHECKPOINT_BUDGET = 4.5
"""The same for a model that we compiled to a folder. It is right by construction."""
_NOTICEABLE = 10.0
"""Work of more seconds than this is announced with its cost."""
_HOPELESS = 365 * 86_400.0
_MEASURABLE = 0.2
"""A shorter step is mostly overhead, and says little about the speed."""
_LONGEST_DEFAULT = 10_000
"""Over one symbol there is one word of each length, and nothing to run in a batch."""


def length_covering(words: int, inputs: int) -> int:
    """The least length up to which there are this many words.

    >>> length_covering(1_000_000, 2), length_covering(1_000_000, 10), length_covering(0, 2)
    (19, 6, -1)
    """
    if inputs < 2:
        return min(words, _LONGEST_DEFAULT) - 1
    length = -1
    while words > 0:
        length += 1
        words -= inputs**length
    return length


class Exhaustive:
    """A walk that can be taken further. The network follows the table up to `length`."""

    def __init__(
        self,
        network: Network,
        table: AnswerTable,
        ignore_empty: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self._network, self._table, self._ignore_empty = network, table, ignore_empty
        self._tree, self._progress = tree_of(network, table), progress
        self.length, self._cut_short = -1, False
        self._found: list[int] | None = None
        self._words, self._pace, self._announced = 0, 0.0, -1
        self._steps, self._measured = 0, False

    @property
    def _closed(self) -> bool:
        """Whether no word leads to a vector that a shorter one has not led to."""
        return self.length >= 0 and not self._tree.cost(self.length + 1)

    @property
    def complete(self) -> bool:
        """Whether no longer word can tell anything more."""
        return self._closed or self.length == traits_of(self._network).max_length

    def check(self, length: int, budgeted: bool = False) -> list[int] | None:
        """A shortest word of up to this length on which the network leaves the table.

        A `budgeted` walk stops short where the next length would take it over the budget.
        """
        longest = traits_of(self._network).max_length
        length = length if longest is None else min(length, longest)
        while self._found is None and self.length < length:
            if self._closed:
                self.length = length
                break
            goal = (
                min(self.length + self._tree.stride(self.length), length) if self.length >= 0 else 0
            )
            limited = budgeted or self._is_hopeless(length)
            while limited and goal > self.length and not self._fits_budget(goal):
                goal -= 1
            if goal == self.length:
                self._cut_short = True
                if not budgeted:
                    warn(f"stopped at length {goal}, as {self._cost_of(length)}")
                break
            self._advance(goal, length)
            if self._measured and self._found is None and goal < length:
                self._announce(self._last_within_budget(length) if budgeted else length)
        return self._found

    def check_within(self, steps: int, length: int) -> list[int] | None:
        """As `check`, but only as far as these steps of the network go."""
        length = min(length, traits_of(self._network).max_length or length, _LONGEST_DEFAULT)
        while self._found is None and self.length < length and not self._closed:
            goal = min(self.length + self._tree.stride(max(self.length, 0)), length)
            while goal > max(self.length, 0) and self._steps + self._tree.steps(goal) > steps:
                goal -= 1
            if goal == self.length:
                break
            self.check(goal)
        return self._found

    def _fits_budget(self, goal: int) -> bool:
        budget = _CHECKPOINT_BUDGET if isinstance(self._network, Checkpoint) else _BUDGET
        steps = self._steps + self._tree.steps(goal)
        return not goal or steps * traits_of(self._network).step_cost <= budget * 1e9

    def _last_within_budget(self, length: int) -> int:
        """About where a budgeted walk will stop."""
        return next((n for n in range(self.length, length) if not self._fits_budget(n + 1)), length)

    def _is_hopeless(self, length: int) -> bool:
        steps = self._tree.steps(min(length, self.length + 1000))
        return steps * traits_of(self._network).step_cost > _HOPELESS * 1e9

    def _advance(self, goal: int, length: int) -> None:
        began, before = time.perf_counter(), self._words
        due = self._tree.cost(goal)
        self._steps += self._tree.steps(goal)

        def report(words: int) -> None:
            self._words += words
            if self._progress:
                done = self._words - before
                self._progress(done, due, f"length {goal} of {length}: {done / max(due, 1):.0%}")

        if (
            goal == 0
            and not self._ignore_empty
            and read_start(self._network).labels[0] != self._table.first_label
        ):
            self._found = []
        else:
            self._found = self._tree.search(goal, report)
        self.length = goal if self._found is None else len(self._found) - 1
        seconds = time.perf_counter() - began
        self._pace = seconds / max(self._words - before, 1)
        self._measured = seconds > _MEASURABLE

    def _announce(self, length: int) -> None:
        if self._announced < length and self._estimate(length) > _NOTICEABLE:
            self._announced = length
            logging.getLogger("neuromata").info(
                f"{self._cost_of(length)}; see --up-to and --search-steps"
            )

    def _estimate(self, length: int) -> float:
        # No float holds the number of words of a few thousand symbols.
        return self._pace * min(self._tree.cost(min(length, self.length + 1000)), 10**300)

    def _cost_of(self, length: int) -> str:
        return f"all words up to length {length:,} take {_duration(self._estimate(length))}"

    def affordable(self, steps: int) -> int:
        """Fewer steps for another search, where they cost more than `step_cost` says."""
        # Attention makes the steps of a long word about twice as slow.
        return steps // 2 if isinstance(self._network, Checkpoint) else steps

    @property
    def account(self) -> str:
        """What was done, for a report."""
        text = f"all words up to length {self.length:,}" if self.length >= 0 else "no short words"
        if self._found is not None:
            return f"{text}; one longer, a step differed, but not a whole word when run alone"
        if self._closed:
            return f"{text}: no difference, and no longer word leads to a new vector"
        return f"{text}: no difference" + "; it was cut short to save time" * self._cut_short

    @property
    def advice(self) -> list[str]:
        if self._found is not None or self.length < 1:
            return []
        return [f"--up-to N (up_to=) tries longer words: {self._cost_of(self.length + 2)}"]


def _duration(seconds: float) -> str:
    """A time in round words.

    >>> _duration(0.2), _duration(500), _duration(1e12)
    ('about a second', 'about 8 minutes', 'more than a year')
    """
    if seconds > _HOPELESS:
        return "more than a year"
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 2 * size:
            return f"about {seconds / size:.0f} {unit}"
    return "about a second"
