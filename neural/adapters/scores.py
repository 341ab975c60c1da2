"""Telling from a model's numbers whether they are logits, probabilities or log-probabilities.

Each of the three is a *reading*, and it matters: one number accepts above 0, above 0.5 or above
log 0.5. Numbers of both signs are logits. Numbers that come close to both ends of another reading's
range, and never leave it, have that reading. Until either happens, the model is refused as soon as
the readings that remain would give different answers.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError

LOGITS, PROBABILITIES, LOGS = READINGS = "logits", "probabilities", "log-probabilities"

_END_DISTANCE = 0.05
"""A probability this near to 0 or 1 is at an end of its range."""
_RANGE_TOLERANCE = 1e-3
"""How far an ε that guards against log(0) may take a number out of its range."""
_SUM_TOLERANCE = 0.02
"""How far half precision may take a sum of probabilities from 1."""
_TINY = float(np.finfo(np.float32).tiny)
_LOG_HALF = math.log(0.5)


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
            return self.low >= -_RANGE_TOLERANCE and self.high <= 1 + _RANGE_TOLERANCE
        return reading == LOGITS or self.high <= _RANGE_TOLERANCE

    @property
    def reading(self) -> str | None:
        """The reading that these numbers leave no doubt of, if there is one."""
        low, high = self.low, self.high
        if low < -_RANGE_TOLERANCE and high > _RANGE_TOLERANCE:
            return LOGITS
        if self.allows(PROBABILITIES) and low < _END_DISTANCE and high > 1 - _END_DISTANCE:
            return PROBABILITIES
        if self.allows(LOGS) and low < math.log(_END_DISTANCE) and high > -_END_DISTANCE:
            return LOGS
        return None


class ScoreReader:
    """Turns one model's numbers into logits, by the `stated` reading or by what they show."""

    def __init__(self, stated: str | None, default: str | None = None) -> None:
        if stated not in (None, *READINGS):
            raise NeuromataError(f"scores must be one of {listed(READINGS)}, not {stated!r:.40}")
        self._stated, self._reading = stated, stated or default
        self.span = Span()
        self.up_to_half = 0
        """How many numbers lay in (0, 0.5], where a logit accepts and a probability rejects."""
        self._is_distribution = self._copies_gave_logits = False

    @property
    def gives_probabilities(self) -> bool:
        """Whether the numbers are read as probabilities or as their logarithms."""
        return self._reading in (PROBABILITIES, LOGS)

    def judge(self, own: Iterable[Floats], of_copies: Iterable[Floats], predicts: bool) -> None:
        """Settle the reading, if the numbers allow it. Only as many are taken as that needs.

        Args:
            own: batches of the model's numbers, with the classes on the last axis.
            of_copies: those of copies with random weights, which show all that `forward` can give.
            predicts: whether it is a language model, whose probabilities form one distribution.
        """
        for values in own:
            span = self.span = self.span.including(values)
            self._is_distribution = predicts or _sums_to_one(values)
            if self._reading is None and span.allows(PROBABILITIES) and _sums_to_one(values):
                self._reading = PROBABILITIES
            elif self._reading is None and span.allows(LOGS) and _sums_to_one(np.exp(values)):
                self._reading = LOGITS  # a log-softmax only shifts them
            if self._reading or span.reading == LOGITS:
                break
        span = self.span
        if self._reading or span.reading in (LOGITS, PROBABILITIES):
            self._reading = self._reading or span.reading
            return
        for values in of_copies:
            if (span := span.including(values)).reading == LOGITS:
                break
        self._reading, self._copies_gave_logits = span.reading, span.reading == LOGITS
        is_one_sided = self.span.low > 0 or self.span.high < 0
        if self._reading is None and is_one_sided and span != self.span and values.shape[-1] == 1:
            raise self._ambiguity()  # no weights gave the other answer, so the threshold is not 0

    def logits(self, values: Floats) -> Floats:
        """Note the numbers and return them as logits, or raise if their reading is in doubt."""
        if self._stated is not None:
            return self.converted(values)
        self.span = span = self.span.including(values)
        self.up_to_half += int(np.count_nonzero((values > 0) & (values <= 0.5)))
        self._reading = self._reading or span.reading
        exceeds_one = span.high > 1 + _RANGE_TOLERANCE
        if self._reading == PROBABILITIES and exceeds_one and not self.up_to_half:
            self._reading = LOGITS  # a count, whose 0 and 1 gave the same answers either way
        if self._reading is None and values.shape[-1] == 1:
            self.check_threshold()
        if not span.allows(self._reading or LOGITS):
            raise self._refusal(f"are no {self._reading}")
        return self.converted(values)

    def converted(self, values: Floats) -> Floats:
        """Return the numbers as logits by the present reading, without noting them."""
        if not self.gives_probabilities:
            return values
        logs = values if self._reading == LOGS else np.log(np.maximum(values, _TINY))
        if self._is_distribution and values.shape[-1] > 1:
            return logs
        rest = -np.expm1(values) if self._reading == LOGS else 1 - values
        return np.asarray(logs - np.log(np.maximum(rest, _TINY)))

    def check_threshold(self) -> None:
        """Raise if the numbers so far all gave one answer as logits, and another reading differs.

        If random copies gave logits, the other reading counts only if it gives both answers. It may
        still be right, since random weights take a stochastic automaton out of its range.
        """
        span, any_counts = self.span, not self._copies_gave_logits
        as_probability = self.up_to_half and (any_counts or span.high > 0.5)
        as_log = span.low < 0 and span.high > _LOG_HALF and (any_counts or span.low < _LOG_HALF)
        differs = (span.allows(PROBABILITIES) and as_probability) or (span.allows(LOGS) and as_log)
        if differs and self._stated is None and not self.gives_probabilities:
            raise self._ambiguity()

    def _ambiguity(self) -> NeuromataError:
        other = LOGS if self.span.allows(LOGS) else PROBABILITIES
        if self.span.allows(other):
            return self._refusal(f"may be logits or {other}")
        return self._refusal("may be no logits")

    def _refusal(self, conclusion: str) -> NeuromataError:
        return NeuromataError(
            f"the model's numbers lie between {self.span.low:.3g} and {self.span.high:.3g}, so "
            f"they {conclusion}; say which with --scores (scores=): {', '.join(READINGS)}"
        )

    @property
    def assumptions(self) -> list[str]:
        if self._stated is None and self.gives_probabilities:
            return [f"the model gives {self._reading}, as its values show"]
        return []


def _sums_to_one(values: Floats) -> bool:
    return values.shape[-1] > 1 and bool(np.allclose(values.sum(axis=-1), 1, atol=_SUM_TOLERANCE))
