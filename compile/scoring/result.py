"""What `score` finds, and how it reads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.kind_traits import END
from neuromata.automata.sample import Sample, place_of

ACCEPT, REJECT = "accept", "reject"

# A longer word is shown only around the place that matters, so that it fits a line.
_SHOWN_SYMBOLS = 12


@dataclass(frozen=True)
class Failure:
    """An example that the machine or the network gets wrong."""

    example: int
    """Its index in the sample."""
    name: str
    """Its session's name, or else its place, such as "line 7"."""
    word: Word
    position: int
    """Of the symbol at which it fails, from 1. One past the last symbol is the word's end."""
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {_marked(self.word, self.position)}: {self.reason}"


@dataclass(frozen=True)
class Session:
    """How likely one word is, and its most surprising event."""

    example: int
    name: str
    word: Word
    log_probability: float
    position: int
    """Of the least likely event, from 1. One past the last symbol is the word's end."""
    event_probability: float
    """That event's probability where it came."""
    is_new: bool
    """Whether that event is not in the alphabet at all."""

    @property
    def event(self) -> str:
        return (*self.word, END)[self.position - 1]

    def __str__(self) -> str:
        chance = "is new" if self.is_new else f"has probability {self.event_probability:.2g}"
        return (
            f"{self.name}: {_marked(self.word, self.position)}: event {self.position} {chance}; "
            f"log-likelihood {self.log_probability:.2f}"
        )


@dataclass(frozen=True, kw_only=True)
class Score:
    """What `score` found. What does not apply to the sample is None or empty.

    >>> import neuromata as nm
    >>> print(nm.score(nm.from_regex("a*b"), nm.Sample(["ab", "b"])))
    accuracy: 1.0000 (2 of 2)
      expected accept, got accept: 2
      expected accept, got reject: 0
    """

    size: int
    accuracy: float | None = None
    """The share of the examples that are wholly right."""
    balanced_rate: float | None = None
    """The harmonic mean of the accuracies on the accepted and on the rejected examples."""
    output_accuracy: float | None = None
    """For traces: the share of the single outputs that are right."""
    confusion: dict[tuple[str | None, str | None], int] = field(default_factory=dict)
    """Counts by (expected, given): "accept" and "reject", or outputs. None is no answer."""
    failures: tuple[Failure, ...] = field(default=(), repr=False)
    log_likelihood: float | None = None
    perplexity: float | None = None
    """e to the mean surprise per event. A word's end is an event, if the model has ends."""
    sessions: tuple[Session, ...] = field(default=(), repr=False)
    """The one with the most surprising event first."""

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, failures: int | None = 10, sessions: int | None = 10) -> Iterator[str]:
        """The report, which lists at most this many failures and sessions. None is all."""
        if self.accuracy is not None:
            right = self.size - len(self.failures)
            yield f"accuracy: {_share(self.accuracy)} ({right:,} of {self.size:,})"
        if self.balanced_rate is not None:
            yield f"balanced rate: {_share(self.balanced_rate)}"
        if self.output_accuracy is None:
            for (expected, given), count in self.confusion.items():
                yield f"  expected {expected}, got {given or 'no answer'}: {count:,}"
        else:
            yield f"outputs right: {_share(self.output_accuracy)}"
            wrong = [(pair, count) for pair, count in self.confusion.items() if pair[0] != pair[1]]
            for (expected, given), count in wrong[:failures]:
                yield f"  expected {expected or 'nothing'}, got {given or 'nothing'}: {count:,}"
        if self.perplexity is not None:
            yield f"perplexity: {self.perplexity:.5g} per event"
            yield f"log-likelihood: {self.log_likelihood:,.2f}"
        if new := sum(session.is_new for session in self.sessions):
            yield f"sessions with a new event: {new:,}"
        lists = ("failures", self.failures, failures), ("most surprising", self.sessions, sessions)
        for title, entries, top in lists:
            if shown := entries[:top]:
                part = f", {len(shown):,} of {len(entries):,}" * (len(shown) < len(entries))
                yield f"{title}{part}:"
                yield from (f"  {entry}" for entry in shown)


def name_of(sample: Sample, example: int) -> str:
    return sample.names[example] if sample.names else place_of(sample, example)


def _share(value: float) -> str:
    """Rounded down, so that 1.0000 means that nothing is wrong."""
    return f"{math.floor(round(value * 10_000, 6)) / 10_000:.4f}"


def _marked(word: Word, position: int) -> str:
    """The word, with brackets around the symbol at this position."""
    stop = min(len(word), max(_SHOWN_SYMBOLS, position + 2))
    first = max(0, stop - _SHOWN_SYMBOLS)
    shown = [format_word([symbol]) for symbol in word[first:stop]] + [END] * (position > len(word))
    shown[position - 1 - first] = f"[{shown[position - 1 - first]}]"
    return " ".join(["…"] * (first > 0) + shown + ["…"] * (stop < len(word)))
