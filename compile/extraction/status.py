"""How far an extraction has come, for a progress display."""

import time
from dataclasses import dataclass
from datetime import timedelta

from neuromata.automata.errors import counted
from neuromata.automata.learning.teacher import Teacher
from neuromata.compile.extraction.search import Search


@dataclass(frozen=True)
class Status:
    """What `extract` tells its `status` again and again.

    >>> print(Status(1200, 7, steps=1200, most_steps=5000, seconds_left=95, is_bound=False))
    1,200 words asked, 7 states so far, about 0:01:35 left if those are all
    """

    words: int
    """Those that the model has answered. Answers from a cache do not count."""
    states: int
    """Of the newest machine."""
    steps: int
    most_steps: int
    """`max_steps`, or its default."""
    seconds_left: float | None
    is_bound: bool
    """Whether that time is the whole budget's, and not only that of the newest machine's tests."""

    def __str__(self) -> str:
        text = f"{counted(self.words, 'word')} asked, {counted(self.states, 'state')} so far"
        if self.seconds_left is None:
            return text
        left = timedelta(seconds=round(self.seconds_left))
        if self.is_bound:
            return f"{text}, at most {left} left"
        return f"{text}, about {left} left if those are all"


class Watch:
    """Works out the status of one extraction, from the pace of its model so far."""

    def __init__(self, teacher: Teacher) -> None:
        self._teacher, self._began = teacher, time.monotonic()
        self.search: Search | None = None

    def status(self) -> Status:
        teacher, search, budget = self._teacher, self.search, self._teacher.budget
        proposals = search.choice.proposals if search else []
        left, done = budget.total - budget.spent, teacher.asked if teacher.live else budget.spent
        testing = search.tests.steps_left if search and not search.tree.has_margins else None
        steps = left if testing is None else min(testing, left)
        seconds = (time.monotonic() - self._began) * steps / done if done else None
        states = len(proposals[-1].table.targets) if proposals else 0
        return Status(teacher.asked, states, budget.spent, budget.total, seconds, steps == left)
