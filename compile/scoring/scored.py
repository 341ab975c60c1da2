"""What scoring needs of a machine or a network. `machines.py` and `networks.py` provide it.

Words come as `Events`: one flat array of the symbols of all words, with an end after each word.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import Word, fresh_name
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.calibration import Calibration
from neuromata.automata.events import UNKNOWN, Events
from neuromata.automata.kind_traits import END, kind_of
from neuromata.automata.machine import Machine
from neuromata.neural.network import Network

Expected = tuple[tuple[str, float], ...]
"""The likeliest events at some place, with their probabilities."""


@dataclass(frozen=True)
class Fault:
    """Where in a word something goes wrong, counting from 1, and what."""

    position: int
    reason: str


Faults = dict[int, Fault]
"""By the number of the word."""


@dataclass(frozen=True, eq=False)
class Forecast:
    """What a probabilistic machine or a predictor expects, with an entry for each event."""

    chances: Floats
    has_end: bool
    """Whether it ever ends a word."""
    expected: Callable[[Ints], list[Expected]]
    """Returns the likeliest events at some places."""
    times_seen: Ints | None = None
    """How often the log that a machine was learned from had the event there, if that is known."""


class Scored(ABC):
    """A machine or a network, as scoring sees it."""

    predicts: bool
    """Whether it gives probabilities."""
    flags_sessions = False
    """Whether the score counts the sessions that it flags. A network finds no word impossible."""
    accepts_all = False
    """Whether it is known to accept every word, as a smoothed machine does."""
    calibration: Calibration | None = None
    max_length: int | None = None

    def __init__(self, subject: Machine | Network) -> None:
        self.inputs, self.kind, self.is_acceptor = subject.inputs, subject.kind, subject.is_acceptor
        self.epsilon_moves = kind_of(subject).epsilon_moves
        self.event_names = (*self.inputs, fresh_name(END, self.inputs))

    @abstractmethod
    def verdicts(self, events: Events, faults: Faults) -> tuple[Bools, Callable[[int], Fault]]:
        """Return whether each word is accepted, and a function that explains a word's verdict.

        The words in `faults` are not asked, and those that get no answer are added to it.
        """

    @abstractmethod
    def outputs(self, words: list[Word], faults: Faults) -> list[Word]:
        """Return what it writes for each word, and add to `faults` where it stops or rejects."""

    @abstractmethod
    def forecast(self, events: Events) -> Forecast:
        """Return what it expects of each event. All must be in its alphabet."""

    def too_long(self, events: Events) -> Faults:
        """Return a fault for each word over the model's `max_length`."""
        if (limit := self.max_length) is None:
            return {}
        fault = Fault(limit + 1, f"the model takes at most {limit:,} symbols")
        return dict.fromkeys(np.flatnonzero(events.lengths > limit).tolist(), fault)

    def unreadable(self, words: tuple[Word, ...], events: Events) -> Faults:
        """Return the first fault of each word that is too long, or has an unknown symbol."""
        faults = self.too_long(events)
        positions = events.first(events.codes == UNKNOWN) - events.starts + 1
        for word in np.flatnonzero(positions > 0).tolist():
            position = int(positions[word])
            if word not in faults or position < faults[word].position:
                symbol = words[word][position - 1]
                faults[word] = Fault(position, f"{symbol!r} is not in the alphabet")
        return faults
