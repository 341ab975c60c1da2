"""How odd a session is, beside the sessions that were kept back from learning.

A session is odd if it takes an unlikely step, or if it has its events in unusual numbers. Each of
these two measures has a threshold of its own, so that neither one's long tail can hide the other.
"""

import math
from collections import Counter
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError
from neuromata.automata.event_counts import EventCounts, Tally

Histogram: TypeAlias = tuple[tuple[float, int], ...]
"""Values in rising order, each with how many sessions had it."""

_LEAST_THRESHOLD = 1.0
"""One nat of surprise, or one standard deviation, is never odd."""
_CONFIDENCE = 0.99
"""That the false alarms stay within the rate, given the luck of which sessions were kept back."""
_DIGITS = 3
"""Measures are rounded, so that a tie with a threshold is one on every processor."""
_MOST_KEPT_BACK = 10**7


@dataclass(frozen=True)
class Calibration:
    """What a learned machine needs in order to flag odd sessions.

    >>> surprises, distances = ((2.0, 98), (3.0, 1), (4.0, 1)), ((0.0, 100),)
    >>> calibration = Calibration(0.1, surprises, distances, 0, 100, ((),))
    >>> calibration.thresholds().tolist(), calibration.thresholds(0.2).tolist()
    ([3.0, 1.0], [2.0, 1.0])
    """

    false_alarms: float
    """The share of usual sessions that may be flagged."""
    surprises: Histogram
    """Of the least likely step of each session kept back."""
    distances: Histogram
    """Of their event counts from the nearest usual ones."""
    with_new_events: int
    """How many more had an event that the others lacked. Such a session is always flagged."""
    sessions: int
    usual: tuple[Tally, ...]
    """The event counts that those `sessions` had."""

    @classmethod
    def of(cls, measures: Floats, usual: EventCounts, false_alarms: float) -> "Calibration":
        """From the two measures of each session kept back, which are infinite for a new event."""
        known = measures[np.isfinite(measures).all(axis=1)].round(_DIGITS)
        surprises, distances = (tuple(sorted(Counter(row).items())) for row in known.T.tolist())
        new = len(measures) - len(known)
        return cls(false_alarms, surprises, distances, new, usual.sessions, usual.tallies)

    @property
    def kept_back(self) -> int:
        return self.with_new_events + sum(count for _, count in self.surprises)

    @property
    def least_false_alarms(self) -> float:
        """The lowest rate that these sessions vouch for, with each threshold at their oddest."""
        rates = self._rates[self.with_new_events + 1 :]
        return float(rates[0]) if len(rates) else 1.0

    def thresholds(self, false_alarms: float | None = None) -> Floats:
        """For the surprise and for the distance. Each gets half of the false alarms."""
        rate = self.false_alarms if false_alarms is None else checked_rate(false_alarms)
        rank = (int((self._rates <= rate).sum()) - self.with_new_events) // 2
        values = [_from_the_top(each, rank) for each in (self.surprises, self.distances)]
        return np.maximum(values, _LEAST_THRESHOLD)

    def oddness(self, measures: Floats, false_alarms: float | None = None) -> Floats:
        """Each session's two measures, divided by their thresholds."""
        return np.asarray(measures.round(_DIGITS) / self.thresholds(false_alarms))

    @cached_property
    def event_counts(self) -> EventCounts:
        return EventCounts(self.usual, self.sessions)

    @cached_property
    def _rates(self) -> Floats:
        """For each k, a bound on the false alarms of thresholds at k sessions' measures in all.

        Of n sessions kept back, the share beyond k has a Beta(k, n + 1 − k) law, whatever the
        sessions are like. These are Tukey's tolerance regions.
        """
        from scipy.special import betaincinv

        ranks = np.arange(1, self.kept_back + 1)
        return np.asarray(betaincinv(ranks, ranks[::-1], _CONFIDENCE))

    def to_document(self) -> dict[str, Any]:
        return asdict(self) | {"usual": list(map(dict, self.usual))}

    @classmethod
    def from_document(cls, document: Any, inputs: Word) -> "Calibration":
        """The reverse of `to_document`, for a machine with these inputs."""
        try:
            rate, *pairs, new, sessions, tallies = (document[f.name] for f in fields(cls))
            surprises, distances = (tuple(sorted((float(v), n) for v, n in h)) for h in pairs)
            usual = tuple(tuple(tally.items()) for tally in tallies)
            result = cls(checked_rate(rate), surprises, distances, new, sessions, usual)
            entries = [entry for tally in usual for entry in tally]
            counts = [new, sessions, *(count for _, count in (*entries, *surprises, *distances))]
            if (
                all(type(count) is int and 0 <= count < 2**53 for count in counts)
                and all(0 <= value < math.inf for value, _ in (*surprises, *distances))
                and {event for event, _ in entries} <= set(inputs)
                and 0 < len(usual) <= sessions
                and 0 < result.kept_back <= min(sessions, _MOST_KEPT_BACK)
                and result.kept_back == new + sum(count for _, count in distances)
            ):
                return result
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            pass
        raise NeuromataError("the calibration is damaged; learn the machine again")


def checked_rate(false_alarms: Any) -> float:
    if not isinstance(false_alarms, float | np.floating) or not 0 < false_alarms < 1:
        raise NeuromataError(
            f"a rate of false alarms lies between 0 and 1, as 0.005 for 0.5%; not {false_alarms!r}"
        )
    return float(false_alarms)


def _from_the_top(histogram: Histogram, rank: int) -> float:
    """The value of this rank, where 1 and below are the greatest."""
    for value, count in reversed(histogram):
        if (rank := rank - count) <= 0:
            return value
    return 0.0
