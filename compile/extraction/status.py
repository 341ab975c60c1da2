"""How far an extraction has come, for a progress display."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from neuromata.automata.errors import counted
from neuromata.automata.learning.teacher import Teacher
from neuromata.compile.extraction.search import MachineSearch


@dataclass(frozen=True)
class Status:
    """How far `extract` has come, as given to its `status` callback.

    >>> print(Status(1200, 7, steps=1200, most_steps=5000, seconds_left=95, is_bound=False))
    1,200 words asked, 7 states so far, about 0:01:35 left if those are all
    """

    words: int
    """The words that the model has answered. Answers from a cache do not count."""
    states: int
    """The size of the newest machine."""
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


@dataclass
class StatusReporter:
    """Calls the `progress` and `status` callbacks of one extraction, each time it is called."""

    teacher: Teacher
    progress: Callable[[int, int], None] | None
    status: Callable[[Status], None] | None
    search: MachineSearch | None = None
    began: float = field(default_factory=time.monotonic)

    def __call__(self) -> None:
        if self.progress is not None:
            self.progress(self.teacher.budget.spent, self.teacher.budget.total)
        if self.status is not None:
            self.status(self._estimate())

    def _estimate(self) -> Status:
        """Return the status, with the time left at the model's pace so far."""
        teacher, search, budget = self.teacher, self.search, self.teacher.budget
        left, done = budget.total - budget.spent, teacher.asked if teacher.live else budget.spent
        # A model with margins has ever finer machines, so its newest is seldom the last.
        testing = search.oracle.steps_left if search and not search.tree.has_margins else None
        steps = left if testing is None else min(testing, left)
        seconds = (time.monotonic() - self.began) * steps / done if done else None
        states = search.choice.proposals[-1].size if search and search.choice.proposals else 0
        return Status(teacher.asked, states, budget.spent, budget.total, seconds, steps == left)
