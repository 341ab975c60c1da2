"""How odd a session is, on a scale that sessions kept back from learning have set.

A session is odd if it takes an unlikely step, or if it has its events in unusual numbers. Each of
the two measures is divided by its scale, and the larger quotient is the session's *oddness*.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError
from neuromata.automata.event_counts import EventCounts, Tally

_USUAL = 0.99
"""A measure's scale is what this share of the sessions kept back stay within."""
_LEAST_SCALES = 1.0, 0.5
"""For where nearly all sessions are alike: one nat, and half a standard deviation."""
_CONFIDENCE = 0.99
"""That the false alarms stay within the rate, given the luck of which sessions were kept back."""
_DIGITS = 3
"""Oddness is rounded, so that a tie with the threshold is one on every processor."""
_MOST_KEPT_BACK = 10**7


@dataclass(frozen=True)
class Calibration:
    """What a learned machine needs in order to flag odd sessions.

    >>> calibration = Calibration(0.13, (1.0, 1.0), ((0.5, 48), (1.0, 1), (2.0, 1)), 0, 50, ((),))
    >>> calibration.kept_back, calibration.threshold(), calibration.threshold(0.2)
    (50, 1.0, 0.5)
    """

    false_alarms: float
    """The share of usual sessions that may be flagged."""
    scales: tuple[float, float]
    """Of the least likely step's surprise, and of the distance of the event counts."""
    held_out: tuple[tuple[float, int], ...]
    """Each oddness among the sessions kept back, in rising order, and how many had it."""
    with_new_events: int
    """How many more had an event that the others lacked. Such a session is always flagged."""
    sessions: int
    usual: tuple[Tally, ...]
    """The event counts that those `sessions` had."""

    @classmethod
    def of(cls, measures: Floats, usual: EventCounts, false_alarms: float) -> "Calibration":
        """From the two measures of each session kept back, which are infinite for a new event."""
        known = measures[np.isfinite(measures).all(axis=1)]
        scales = np.quantile(known, _USUAL, axis=0, method="lower") if len(known) else 0
        scales = np.maximum(scales, _LEAST_SCALES).round(_DIGITS)
        held_out = sorted(Counter(_scaled(known, scales).max(axis=1).tolist()).items())
        return cls(
            false_alarms,
            tuple(scales.tolist()),
            tuple(held_out),
            len(measures) - len(known),
            usual.sessions,
            usual.tallies,
        )

    @property
    def kept_back(self) -> int:
        return self.with_new_events + sum(count for _, count in self.held_out)

    @property
    def least_false_alarms(self) -> float:
        """The lowest rate that so many sessions can vouch for."""
        return float(self._rates[min(self.with_new_events, self.kept_back - 1)])

    @cached_property
    def _rates(self) -> Floats:
        """The share of usual sessions that pass the k-th oddest of n has a Beta(k, n + 1 − k) law.

        This is its upper bound for each k, which holds whatever the sessions are like.
        """
        from scipy.special import betaincinv

        ranks = np.arange(1, self.kept_back + 1)
        return np.asarray(betaincinv(ranks, ranks[::-1], _CONFIDENCE))

    def threshold(self, false_alarms: float | None = None) -> float:
        """The oddness above which a session is flagged: at most that of the oddest kept back."""
        rate = self.false_alarms if false_alarms is None else checked_rate(false_alarms)
        rank = int((self._rates <= rate).sum()) - self.with_new_events
        for oddness, count in reversed(self.held_out):
            if (rank := rank - count) <= 0:
                return oddness
        return self.held_out[0][0] if self.held_out else 1.0

    def scaled(self, measures: Floats) -> Floats:
        """Each session's two measures, in units of oddness."""
        return _scaled(measures, np.array(self.scales))

    @cached_property
    def event_counts(self) -> EventCounts:
        return EventCounts(self.usual, self.sessions)

    def to_document(self) -> dict[str, Any]:
        return asdict(self) | {"usual": list(map(dict, self.usual))}

    @classmethod
    def from_document(cls, document: Any, inputs: Word) -> "Calibration":
        """The reverse of `to_document`, for a machine with these inputs."""
        try:
            rate, scales, held_out, new, sessions, usual = (document[f.name] for f in fields(cls))
            result = cls(
                checked_rate(rate),
                (float(scales[0]), float(scales[1])),
                tuple(sorted((float(oddness), count) for oddness, count in held_out)),
                new,
                sessions,
                tuple(tuple(tally.items()) for tally in usual),
            )
            entries = [entry for tally in result.usual for entry in tally]
            counts = [new, sessions, *(count for _, count in (*entries, *result.held_out))]
            sizes: Sequence[float] = [*result.scales, *(o + 1 for o, _ in result.held_out)]
            if (
                all(type(count) is int and 0 <= count < 2**53 for count in counts)
                and all(0 < size < math.inf for size in sizes)
                and {event for event, _ in entries} <= set(inputs)
                and sessions >= len(usual) > 0
                and 0 < result.kept_back <= min(sessions, _MOST_KEPT_BACK)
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


def _scaled(measures: Floats, scales: Floats) -> Floats:
    return np.asarray((measures / scales).round(_DIGITS))
