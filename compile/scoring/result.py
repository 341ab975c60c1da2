"""What `score` returns, and its report in plain words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.kind_traits import END
from neuromata.automata.sample import Sample, place_of
from neuromata.compile.scoring.scored import Fault

ACCEPT, REJECT = "accept", "reject"

_SHOWN_SYMBOLS = 12
"""A longer word is shown only around the place that matters, so that it fits a line."""
_SHOWN_COUNTS = 4
_MAIN_FIGURES = "accuracy", "auc", "recall", "unflagged"
_OTHER_FIGURES = "balanced_rate", "output_accuracy", "precision", "log_likelihood"


@dataclass(frozen=True)
class Failure:
    """An example that the machine or the network gets wrong."""

    example: int
    """Its index in the sample."""
    name: str
    """Its session's name, or else its place, such as "line 7"."""
    word: Word
    position: int
    """Where it fails, counting symbols from 1. One past the last symbol is the word's end."""
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {_marked(self.word, self.position)}: {self.reason}"


@dataclass(frozen=True)
class Session:
    """One word of a log: how likely it is, and its least likely event."""

    example: int
    name: str
    word: Word
    log_probability: float
    position: int
    """Where its least likely event is, from 1. One past the last symbol is the word's end."""
    event_probability: float
    """That event's probability where it came."""
    is_new: bool
    """Whether that event is not in the alphabet at all."""
    oddness: float
    """What it is ranked by: above 1 is flagged. Uncalibrated, it is −ln `event_probability`."""
    flagged: bool
    """Whether it passes a threshold, or has an event that is new or impossible."""
    times_seen: int | None
    """How often the log that was learned from had that event there, if the machine has counts."""
    expected: tuple[tuple[str, float], ...]
    """The likeliest events there, with their probabilities."""
    miscounted: tuple[tuple[str, int], ...]
    """If its event counts are odd: how many more of each it has than the nearest usual session."""

    @property
    def event(self) -> str:
        return (*self.word, END)[self.position - 1]

    def __str__(self) -> str:
        step = f"event {self.position}" if self.position <= len(self.word) else "the end"
        chance = f"has probability {self.event_probability:.2g}"
        if self.is_new or self.times_seen == 0:
            chance = "is new" if self.is_new else "was never seen there"
        text = f"{self.name}: {_marked(self.word, self.position)}: {step} {chance}"
        if self.expected and self.expected[0][0] != self.event:
            others = (f"{_named(e)} ({p:.2g})" for e, p in self.expected if e != self.event)
            text += f", expected {' or '.join(others)}"
        return text if self.is_new else "; ".join([text, *self._miscounts()])

    def _miscounts(self) -> Iterator[str]:
        """Yield the missing events and the extra ones, each with the largest counts first."""
        for title, sign in (("missing", -1), ("extra", 1)):
            amounts = Counter({event: sign * n for event, n in self.miscounted if sign * n > 0})
            shown = [f"{n} × {_named(event)}" for event, n in amounts.most_common(_SHOWN_COUNTS)]
            if len(amounts) > len(shown):
                shown.append("…")
            if shown:
                yield f"{title}: {', '.join(shown)}"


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
    """The oddest first."""
    flagged: int | None = None
    """For a machine: how many sessions it flags."""
    false_alarms: float | None = None
    """For a calibrated machine: the share of usual sessions that it flags, at most."""
    precision: float | None = None
    """The share of the flagged sessions that are labelled as rejected; 0 if none is flagged."""
    recall: float | None = None
    """The share of the sessions labelled as rejected that are flagged."""
    false_alarm_rate: float | None = None
    """The share of the sessions labelled as accepted that are flagged."""
    auc: float | None = None
    """The area under the ROC curve: the chance that a rejected session ranks above an accepted."""

    @property
    def unflagged(self) -> float | None:
        """The share of the sessions that are not flagged."""
        return None if self.flagged is None else (self.size - self.flagged) / self.size

    def figures(self) -> dict[str, float]:
        """Return the figures that apply, and in which more is better, by name."""
        names = *_MAIN_FIGURES, *_OTHER_FIGURES
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def main_figure(self) -> str | None:
        """The name of the figure that sums it up. Without a calibration, flags say little."""
        name = next((name for name in _MAIN_FIGURES if getattr(self, name) is not None), None)
        return None if name == "unflagged" and self.false_alarms is None else name

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, failures: int | None = 10, sessions: int | None = 10) -> Iterator[str]:
        """Yield the report, with at most this many failures and sessions. None lists all."""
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
            wrong = [(due, got, n) for (due, got), n in self.confusion.items() if due != got]
            for expected, given, count in wrong[:failures]:
                yield f"  expected {expected or 'nothing'}, got {given or 'nothing'}: {count:,}"
        if self.perplexity is not None:
            yield f"perplexity: {self.perplexity:.5g} per event"
            yield f"log-likelihood: {self.log_likelihood:,.2f}"
        if new := sum(session.is_new for session in self.sessions):
            yield f"sessions with a new event: {new:,}"
        yield from self._detection_lines()
        yield from _listing("failures", self.failures, failures)
        if self.false_alarms is None:
            yield from _listing("most surprising", self.sessions, sessions)
        else:
            yield from _listing("flagged, oddest first", self.sessions[: self.flagged], sessions)

    def _detection_lines(self) -> Iterator[str]:
        if self.false_alarms is not None:
            share = f"{self.flagged:,} of {self.size:,}"
            yield f"flagged: {share}, for at most {100 * self.false_alarms:.2g}% false alarms"
        shares = {
            "precision": self.precision,
            "recall": self.recall,
            "area under the curve": self.auc,
        }
        for name, value in shares.items():
            if value is not None:
                yield f"{name}: {_share(value)}"
        if self.false_alarm_rate is not None and self.false_alarms is not None:
            yield f"false alarms: {100 * self.false_alarm_rate:.2g}% of the usual sessions"


def failure_of(sample: Sample, example: int, fault: Fault) -> Failure:
    word = sample.words[example]
    return Failure(example, name_of(sample, example), word, fault.position, fault.reason)


def name_of(sample: Sample, example: int) -> str:
    return sample.names[example] if sample.names else place_of(sample, example)


def _listing(title: str, entries: Sequence[object], most: int | None) -> Iterator[str]:
    """Yield a title and the first entries, if there are any."""
    if shown := entries[:most]:
        part = f", {len(shown):,} of {len(entries):,}" if len(shown) < len(entries) else ""
        yield f"{title}{part}:"
        yield from (f"  {entry}" for entry in shown)


def _named(event: str) -> str:
    return "the end" if event == END else format_word([event])


def _share(value: float) -> str:
    """Return a share rounded down, so that 1.0000 means that nothing is wrong."""
    return f"{math.floor(round(value * 10_000, 6)) / 10_000:.4f}"


def _marked(word: Word, position: int) -> str:
    """Return the word as text, with brackets around the symbol at this position."""
    stop = min(len(word), max(_SHOWN_SYMBOLS, position + 2))
    first = max(0, stop - _SHOWN_SYMBOLS)
    shown = [format_word([symbol]) for symbol in word[first:stop]]
    if position > len(word):
        shown.append(END)
    shown[position - 1 - first] = f"[{shown[position - 1 - first]}]"
    return ("… " if first else "") + " ".join(shown) + (" …" if stop < len(word) else "")
