"""Trying every word up to a length, so that a search never ends with nothing to show.

The length grows by stages, for as long as the work fits a budget. The work is counted in steps of
the network, so every computer stops at the same length. The clock serves only to tell the user how
long the rest will take.
"""

import logging
import time
from collections.abc import Callable

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import warn
from neuromata.compile.refutation.trees import tree_of
from neuromata.neural.checkpoints.base import Checkpoint
from neuromata.neural.network import Network, read_start, traits_of

Progress = Callable[[int, int, str], None]
"""Is told the words tried at the current length, their total, and a line of text."""

_DEFAULT_SECONDS = 60.0
"""The work, as priced by `step_cost`, when nobody asked for a length."""
_CHECKPOINT_SECONDS = 4.5
"""The same for a model that we compiled to a folder, which is right by construction."""
_ANNOUNCED_SECONDS = 10.0
"""Work that will take longer is announced with its cost."""
_MEASURABLE_SECONDS = 0.2
"""A shorter stage is mostly overhead, and says little about the speed."""
_YEAR = 365 * 86_400.0
_LONGEST_DEFAULT = 10_000
"""Over one symbol there is one word of each length, and nothing to run in a batch."""
_LENGTHS_PRICED = 1000
"""Estimates look no further ahead, as no float holds the number of much longer words."""


def length_covering(words: int, inputs: int) -> int:
    """Return the least length up to which there are this many words.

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


def default_budget(network: Network) -> float:
    """Return the steps to spend on short words when nobody asked for a length."""
    seconds = _CHECKPOINT_SECONDS if isinstance(network, Checkpoint) else _DEFAULT_SECONDS
    return seconds * 1e9 / max(traits_of(network).step_cost, 1)


class Exhaustive:
    """A check of all words, shortest first, that each call of `check` takes further.

    The network follows the table on every word of up to `length` symbols. With `announces`, long
    work is logged with its cost and with the options of `verify` that bound it.
    """

    def __init__(
        self,
        network: Network,
        table: AnswerTable,
        ignore_empty: bool = False,
        progress: Progress | None = None,
        announces: bool = False,
    ) -> None:
        self._network, self._table, self._ignore_empty = network, table, ignore_empty
        self._tree, self._traits = tree_of(network, table), traits_of(network)
        self._progress, self._announces = progress, announces
        self.length, self._announced_length = -1, -1
        self._found: list[int] | None = None
        self._steps, self._cut_short, self._seconds_per_word = 0, False, 0.0

    @property
    def _closed(self) -> bool:
        """Whether no longer word leads to a vector that a shorter one has not led to."""
        return self.length >= 0 and not self._tree.words(self.length + 1)

    @property
    def complete(self) -> bool:
        """Whether no longer word can tell anything more."""
        return self._closed or self.length == self._traits.max_length

    def check(self, length: int, budget: float | None = None) -> list[int] | None:
        """Return a shortest word of up to this length on which the network leaves the table.

        The check stops short where the next length would take all its steps so far over the
        `budget`. Without one it stops, with a warning, only if the work would take over a year.
        """
        if self._traits.max_length is not None:
            length = min(length, self._traits.max_length)
        if budget is not None:
            length = min(length, _LONGEST_DEFAULT)
        while self._found is None and self.length < length:
            if self._closed:
                self.length = length
                break
            goal = self._next_goal(length, budget)
            if goal == self.length:
                self._cut_short = True
                if budget is None:
                    warn(f"stopped at length {goal}, as {self._cost_of(length)}")
                break
            seconds = self._advance(goal, length)
            goes_on = self._found is None and goal < length
            if self._announces and goes_on and seconds > _MEASURABLE_SECONDS:
                self._announce(length if budget is None else self._furthest(length, budget))
        return self._found

    def _next_goal(self, length: int, budget: float | None) -> int:
        """Return the length for the next stage, which is `self.length` if none is affordable."""
        if self.length < 0:
            return 0
        goal = min(self.length + self._tree.stride(self.length), length)
        if budget is not None:
            return self._furthest(goal, budget)
        steps = self._tree.steps(min(length, self.length + _LENGTHS_PRICED))
        if steps * self._traits.step_cost > _YEAR * 1e9:
            return self._furthest(goal, default_budget(self._network))
        return goal

    def _furthest(self, length: int, budget: float) -> int:
        """Return the greatest length, up to this one, that one more stage within budget reaches."""
        reached = self.length
        while reached < length and self._steps + self._tree.steps(reached + 1) <= budget:
            reached += 1
        return reached

    def _advance(self, goal: int, length: int) -> float:
        """Check the words up to `goal`, on the way to `length`, and return the seconds taken."""
        began, done, due = time.perf_counter(), 0, self._tree.words(goal)
        self._steps += self._tree.steps(goal)

        def report(words: int) -> None:
            nonlocal done
            done += words
            if self._progress:
                self._progress(done, due, f"length {goal} of {length}: {done / max(due, 1):.0%}")

        asks_empty = goal == 0 and not self._ignore_empty
        if asks_empty and read_start(self._network).labels[0] != self._table.first_label:
            self._found = []
        else:
            self._found = self._tree.search(goal, report)
        self.length = goal if self._found is None else len(self._found) - 1
        seconds = time.perf_counter() - began
        self._seconds_per_word = seconds / max(done, 1)
        return seconds

    def _announce(self, length: int) -> None:
        if self._announced_length < length and self._seconds_for(length) > _ANNOUNCED_SECONDS:
            self._announced_length = length
            message = f"{self._cost_of(length)}; see --up-to and --search-steps"
            logging.getLogger("neuromata").info(message)

    def _seconds_for(self, length: int) -> float:
        words = self._tree.words(min(length, self.length + _LENGTHS_PRICED))
        return self._seconds_per_word * min(words, 10**300)

    def _cost_of(self, length: int) -> str:
        return f"all words up to length {length:,} take {_duration(self._seconds_for(length))}"

    @property
    def summary(self) -> str:
        """What was checked and how it ended, as a line for a verdict."""
        text = f"all words up to length {self.length:,}" if self.length >= 0 else "no short words"
        if self._found is not None:
            return f"{text}; one longer, a step differed, but not a whole word when run alone"
        if self._closed:
            return f"{text}: no difference, and no longer word leads to a new vector"
        if self._cut_short:
            return f"{text}: no difference; it was cut short to save time"
        return f"{text}: no difference"

    @property
    def advice(self) -> list[str]:
        """The option that would take the check further, with its cost, if that could help."""
        if self._found is not None or self.length < 1:
            return []
        return [f"--up-to N (up_to=) tries longer words: {self._cost_of(self.length + 2)}"]


def _duration(seconds: float) -> str:
    """Return a time in round words.

    >>> _duration(0.2), _duration(500), _duration(1e12)
    ('about a second', 'about 8 minutes', 'more than a year')
    """
    if seconds > _YEAR:
        return "more than a year"
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1)):
        if seconds >= 2 * size:
            return f"about {seconds / size:.0f} {unit}"
    return "about a second"
