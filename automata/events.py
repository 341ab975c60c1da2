"""Many words stored end to end in one array, so that a large log needs no padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import numpy as np

from neuromata.automata.alphabet import Word, numbered
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.jit import sized_kernel

UNKNOWN = -1
"""In place of a symbol that is not in the alphabet."""

# The most scores or state units held at once: 32 MB of float64.
NUMBERS_PER_BATCH = 2**22


@dataclass(frozen=True, eq=False)
class Events:
    """The symbol numbers of all words in a row. Each word is followed by a code for its end.

    That code is the number of inputs.
    """

    codes: Ints
    ends: Ints
    """The place of each word's end."""

    @classmethod
    def of(cls, words: Sequence[Word], inputs: Word) -> "Events":
        symbols = map(numbered(inputs).get, chain.from_iterable(words), repeat(UNKNOWN))
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        codes = np.insert(np.fromiter(symbols, np.int32), lengths.cumsum(), len(inputs))
        return cls(codes, (lengths + 1).cumsum() - 1)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.ends, prepend=-1) - 1

    @property
    def starts(self) -> Ints:
        return self.ends - self.lengths

    def only(self, kept: Bools) -> "Events":
        """Return only the events that are `kept`. A word goes if its end does."""
        return Events(self.codes[kept], kept.cumsum()[self.ends[kept[self.ends]]] - 1)

    def first(self, marked: Bools) -> Ints:
        """Return the place of each word's first marked event, or −1 if it has none."""
        places = np.append(np.flatnonzero(marked), len(marked))
        found = places[places.searchsorted(self.starts)]
        return np.where(found <= self.ends, found, -1)

    def by_length(self, numbers_per_event: int = 1) -> Iterator[tuple[Ints, Ints]]:
        """Yield batches of equally long words: their indices, and the places of their events."""
        lengths, starts = self.lengths, self.starts
        order = lengths.argsort(kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            width = int(lengths[alike[0]]) + 1 if alike.size else 1
            size = max(1, NUMBERS_PER_BATCH // (width * numbers_per_event))
            for first in range(0, len(alike), size):
                words = alike[first : first + size]
                yield words, starts[words, None] + np.arange(width)


def states_before(targets: Ints, start: int, events: Events) -> Ints:
    """Return the machine's state before each event. An event that it cannot take is skipped."""
    return sized_kernel(_states_before, len(events.codes))(targets, start, events.codes)


def _states_before(targets: Ints, start: int, codes: Ints) -> Ints:
    states, state = np.empty(len(codes), np.int32), start
    for place in range(len(codes)):
        states[place] = state
        if codes[place] == targets.shape[1]:
            state = start
        elif codes[place] >= 0 and targets[state, codes[place]] >= 0:
            state = targets[state, codes[place]]
    return states
