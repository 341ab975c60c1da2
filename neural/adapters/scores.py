"""Whether a model's numbers are logits, probabilities or log-probabilities, judged by their values.

One number accepts above 0, above 0.5 or above log 0.5, according to which it is. Numbers of both
signs are logits. Numbers that come close to both ends of another reading's range, and never leave
it, are that reading's. Until either happens, all readings that are left must give the same answer.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError

LOGITS, PROBABILITIES, LOGS = READINGS = "logits", "probabilities", "log-probabilities"

_SURE = 0.05
"""A probability this near to 0 or 1 is at an end of its range."""
_SLACK = 1e-3
"""How far an ε against log(0) may take a number out of its range."""
_SUM_SLACK = 0.02
"""How far half precision may take a sum of probabilities from 1."""
_TINY = float(np.finfo(np.float32).tiny)
_LOG_HALF = math.log(0.5)
_OPTION = f"say which with --scores (scores=): {', '.join(READINGS)}"


@dataclass(frozen=True)
class Span:
    """The least and the greatest of the numbers seen."""

    low: float = math.inf
    high: float = -math.inf

    def including(self, values: Floats) -> "Span":
        low = np.fmin.reduce(values, axis=None, initial=self.low)
        return Span(float(low), float(np.fmax.reduce(values, axis=None, initial=self.high)))

    def allows(self, reading: str) -> bool:
        if reading == PROBABILITIES:
            return self.low >= -_SLACK and self.high <= 1 + _SLACK
        return reading == LOGITS or self.high <= _SLACK

    @property
    def reading(self) -> str | None:
        """The reading that these numbers leave no doubt of."""
        if self.low < -_SLACK and self.high > _SLACK:
            return LOGITS
        if self.allows(PROBABILITIES) and self.low < _SURE and self.high > 1 - _SURE:
            return PROBABILITIES
        if self.allows(LOGS) and self.low < math.log(_SURE) and self.high > -_SURE:
            return LOGS
        return None


class Scale:
    """Turns one model's numbers into logits. Without a `stated` reading, it judges them."""

    def __init__(self, stated: str | None = None) -> None:
        if stated not in (None, *READINGS):
            raise NeuromataError(f"scores must be one of {listed(READINGS)}, not {stated!r:.40}")
        self.stated = self.reading = stated
        self.span = Span()
        """Of the model's own numbers."""
        self.low_fractions = 0
        """How many of them accept as logits, but reject as probabilities."""
        self._joint = self._varied = False

    @property
    def is_squashed(self) -> bool:
        return self.reading in (PROBABILITIES, LOGS)

    def judge(self, samples: Iterable[Floats], shaken: Iterable[Floats], predicts: bool) -> None:
        """Settle the reading, if the values allow it. Their last axis has the classes.

        Args:
            samples: the model's numbers for ever more words. Only those needed are taken.
            shaken: its numbers with random weights, which show all that `forward` can give.
            predicts: whether it is a language model, whose probabilities go together.
        """
        for values in samples:
            self.span = self.span.including(values)
            self._joint = predicts or _sums_to_one(values)
            if self.reading is None and self.span.allows(PROBABILITIES) and _sums_to_one(values):
                self.reading = PROBABILITIES
            elif self.reading is None and self.span.allows(LOGS) and _sums_to_one(np.exp(values)):
                self.reading = LOGITS  # a log-softmax only shifts them
            if self.reading or self.span.reading == LOGITS:
                break
        span = self.span
        if self.reading or span.reading in (LOGITS, PROBABILITIES):
            self.reading = self.reading or span.reading
            return
        for values in shaken:
            if (span := span.including(values)).reading == LOGITS:
                break
        self.reading, self._varied = span.reading, span.reading == LOGITS
        is_one_sided = self.span.low > 0 or self.span.high < 0
        if self.reading is None and is_one_sided and span != self.span and values.shape[-1] == 1:
            raise self.doubt()  # no weights gave the other answer, so the threshold is not 0

    def logits(self, values: Floats) -> Floats:
        """Raises `NeuromataError` where the reading is in doubt and would change an answer."""
        if self.stated is not None:
            return self.converted(values)
        self.span = span = self.span.including(values)
        self.low_fractions += int(np.count_nonzero((values > 0) & (values <= 0.5)))
        self.reading = self.reading or span.reading
        if self.reading == PROBABILITIES and span.high > 1 + _SLACK and not self.low_fractions:
            self.reading = LOGITS  # a count, whose 0 and 1 were read alike
        if self.reading is None and values.shape[-1] == 1:
            self.check_threshold()
        if not span.allows(self.reading or LOGITS):
            raise NeuromataError(f"{self._seen}, so they are no {self.reading}; {_OPTION}")
        return self.converted(values)

    def converted(self, values: Floats) -> Floats:
        """As `logits`, without taking note of the values."""
        if not self.is_squashed:
            return values
        logs = values if self.reading == LOGS else np.log(np.maximum(values, _TINY))
        if self._joint and values.shape[-1] > 1:
            return logs
        rest = -np.expm1(values) if self.reading == LOGS else 1 - values
        return np.asarray(logs - np.log(np.maximum(rest, _TINY)))

    def check_threshold(self) -> None:
        """Raise if the numbers so far all gave one answer as logits, and another reading differs.

        Where twins showed both signs, that reading must also give both answers. It still may be
        right, since random weights take a stochastic automaton out of its range.
        """
        span, unvaried = self.span, not self._varied
        as_probability = self.low_fractions and (unvaried or span.high > 0.5)
        as_log = span.low < 0 and span.high > _LOG_HALF and (unvaried or span.low < _LOG_HALF)
        differs = (span.allows(PROBABILITIES) and as_probability) or (span.allows(LOGS) and as_log)
        if differs and self.stated is None and not self.is_squashed:
            raise self.doubt()

    def doubt(self) -> NeuromataError:
        other = LOGS if self.span.high <= _SLACK else PROBABILITIES
        meaning = f"may be logits or {other}" if self.span.allows(other) else "may be no logits"
        return NeuromataError(f"{self._seen}, so they {meaning}; {_OPTION}")

    @property
    def _seen(self) -> str:
        return f"the model's numbers lie between {self.span.low:.3g} and {self.span.high:.3g}"

    @property
    def assumptions(self) -> tuple[str, ...]:
        judged = self.stated is None and self.is_squashed
        return (f"the model gives {self.reading}, as its values show",) * judged


def _sums_to_one(values: Floats) -> bool:
    return values.shape[-1] > 1 and bool(np.allclose(values.sum(axis=-1), 1, atol=_SUM_SLACK))
