"""The thresholds above which a session of a log is flagged as odd.

A session has two measures: the *surprise* of its least likely step, and the *distance* of its event
counts from those of the usual sessions. Each has its own threshold, so that one's long tail cannot
hide the other. The thresholds come from held-out sessions and a rate of false alarms.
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
from neuromata.automata.event_counts import CountedEvents, EventCounts

Histogram: TypeAlias = tuple[tuple[float, int], ...]
"""Values in rising order, each with how many sessions had it."""

_LEAST_THRESHOLD = 1.0
"""One nat of surprise, or one standard deviation, is never odd."""
_CONFIDENCE = 0.99
"""The probability, over the choice of held-out sessions, that false alarms stay within the rate."""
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
    """The surprise of each held-out session's least likely step."""
    distances: Histogram
    """The distance of each held-out session's event counts from the nearest usual ones."""
    with_new_events: int
    """How many held-out sessions had an unknown event. Such a session is always flagged."""
    sessions: int
    usual: tuple[CountedEvents, ...]
    """The distinct event counts among the `sessions` sessions that were learned from."""

    @classmethod
    def of(cls, measures: Floats, usual: EventCounts, false_alarms: float) -> "Calibration":
        """Calibrate on the held-out sessions' two measures, which are infinite for a new event."""
        known = measures[np.isfinite(measures).all(axis=1)].round(_DIGITS)
        surprises, distances = (tuple(sorted(Counter(row).items())) for row in known.T.tolist())
        new = len(measures) - len(known)
        return cls(false_alarms, surprises, distances, new, usual.sessions, usual.tallies)

    @property
    def kept_back(self) -> int:
        return self.with_new_events + sum(count for _, count in self.surprises)

    @property
    def least_false_alarms(self) -> float:
        """The lowest rate of false alarms that this many held-out sessions can guarantee."""
        rates = self._rates[self.with_new_events + 1 :]
        return float(rates[0]) if len(rates) else 1.0

    def thresholds(self, false_alarms: float | None = None) -> Floats:
        """Return the thresholds of surprise and distance. Each gets half of the false alarms."""
        rate = self.false_alarms if false_alarms is None else checked_rate(false_alarms)
        rank = (int((self._rates <= rate).sum()) - self.with_new_events) // 2
        values = [_from_the_top(each, rank) for each in (self.surprises, self.distances)]
        return np.maximum(values, _LEAST_THRESHOLD)

    def oddness(self, measures: Floats, false_alarms: float | None = None) -> Floats:
        """Return each session's two measures, divided by their thresholds."""
        return np.asarray(measures.round(_DIGITS) / self.thresholds(false_alarms))

    @cached_property
    def event_counts(self) -> EventCounts:
        return EventCounts(self.usual, self.sessions)

    @cached_property
    def _rates(self) -> Floats:
        """For each k, a bound on the rate of false alarms if k held-out sessions reach a threshold.

        With n held-out sessions that rate has a Beta(k, n + 1 − k) distribution, whatever the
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
    """Return the histogram's `rank`-th greatest value, or the greatest for a rank below 1."""
    for value, count in reversed(histogram):
        if (rank := rank - count) <= 0:
            return value
    return 0.0
