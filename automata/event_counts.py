"""How far a session's event counts are from the nearest usual session's.

A machine with few states cannot tell that every `open` has its `close`, but the counts can. The
distance is Mahalanobis's, so a difference is small along counts that vary freely, as in a loop,
and large where the usual sessions all keep some balance between events.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, numbered
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.events import NUMBERS_PER_BATCH

CountedEvents: TypeAlias = tuple[tuple[str, int], ...]
"""A session's events in sorted order, each with its count."""

_MOST_TALLIES = 2000
"""Only the commonest tallies are kept. They are enough to show which counts go together."""


class EventCounts:
    """The distinct tallies of some usual sessions, and how many sessions there were.

    >>> usual = EventCounts.of([["open", "close"] * n for n in range(1, 6)] * 20)
    >>> distances, _ = usual.nearest([["open", "close"] * 6, ["open", "open", "close"]])
    >>> distances.round(1).tolist()
    [0.7, 7.1]
    """

    def __init__(self, tallies: Sequence[CountedEvents], sessions: int) -> None:
        self.tallies, self.sessions = tuple(tallies), sessions
        self._columns = numbered(sorted({event for tally in tallies for event, _ in tally}))
        usual = self._vectors(tallies)
        self._mean = usual.mean(axis=0)
        _, spreads, self._axes = np.linalg.svd(usual - self._mean, full_matrices=False)
        # A balance that n sessions kept may still fail once in n, which is then its variance.
        self._shrinking = 1 - (1 + sessions * spreads**2 / len(usual)) ** -0.5
        self._usual, self._white = usual, self._whitened(usual)

    @classmethod
    def of(cls, words: Sequence[Word]) -> "EventCounts":
        common = Counter(map(_tally, words)).most_common(_MOST_TALLIES)
        return cls([tally for tally, _ in common], len(words))

    def nearest(self, words: Sequence[Word]) -> tuple[Floats, Ints]:
        """Return each word's distance in standard deviations, and the most similar usual tally.

        That tally is given by its index. It is the nearest by plain counts, since those differences
        are the easiest to explain.
        """
        numbers: dict[CountedEvents, int] = {}
        places = [numbers.setdefault(_tally(word), len(numbers)) for word in words]
        tallies = list(numbers)
        distances, nearest = np.empty(len(tallies)), np.empty(len(tallies), np.int64)
        size = NUMBERS_PER_BATCH // max(self._usual.shape) + 1
        for part in (slice(first, first + size) for first in range(0, len(tallies), size)):
            vectors = self._vectors(tallies[part])
            white, nearest[part] = self._whitened(vectors), _nearest(vectors, self._usual)
            gaps = white - self._white[_nearest(white, self._white)]
            distances[part] = np.linalg.norm(gaps, axis=1)
        return distances[places], nearest[places]

    def _vectors(self, tallies: Sequence[CountedEvents]) -> Floats:
        """Return a row of counts per tally. The last column sums the events no usual tally has."""
        vectors = np.zeros((len(tallies), len(self._columns) + 1))
        for row, tally in zip(vectors, tallies, strict=True):
            for event, count in tally:
                row[self._columns.get(event, -1)] += count
        return vectors

    def _whitened(self, vectors: Floats) -> Floats:
        centred = vectors - self._mean
        shrunk = centred - (centred @ self._axes.T * self._shrinking) @ self._axes
        return np.asarray(shrunk * self.sessions**0.5)


def _nearest(vectors: Floats, known: Floats) -> Ints:
    return np.asarray(((known**2).sum(axis=1) - 2 * vectors @ known.T).argmin(axis=1))


def _tally(word: Iterable[str]) -> CountedEvents:
    return tuple(sorted(Counter(word).items()))
