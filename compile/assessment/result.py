"""What `audit` returns, and its findings in plain words."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from neuromata.automata.alphabet import Word, format_word, listed, printable
from neuromata.automata.arrays import Bools, Floats
from neuromata.automata.cascade.architectures import Prospect
from neuromata.automata.errors import counted
from neuromata.automata.machine import Deterministic
from neuromata.automata.text_tables import aligned
from neuromata.compile.assessment.assessment import RELIABLE, interval, model_caveats
from neuromata.compile.assessment.words import ACCEPTED, NEAR_MISS, REJECTED

_NOTABLE_OUTSIDE = 0.005
"""A smaller probability for other tokens goes unmentioned."""
_SHOWN_PLACES = 4
_SHOWN_SYMBOLS = 16
"""At each end of a long word."""
_WORLD_TESTS = {
    "legal": ("Its likeliest input or end is legal", "word"),
    "compression": ("Compression, the same continuations after two ways to one state", "pair"),
    "distinction": ("Distinction, the right continuations after ways to two states", "pair"),
}


@dataclass(frozen=True)
class Tally:
    """The share of some trials that went right, with its 95% interval."""

    share: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, right: Bools | Floats) -> "Tally":
        return cls(float(right.mean()), *interval(right), len(right))

    @property
    def interval(self) -> str:
        return f"{self.low:.3f} to {self.high:.3f}"


@dataclass(frozen=True, kw_only=True)
class Audit:
    """What `audit` found. `str()` says it in plain words, and `draw_audit` marks the machine.

    >>> import neuromata as nm
    >>> never = nm.from_function(lambda words: [False] * len(words), "01")
    >>> nm.audit(never, nm.named_machine("tomita1"), [10, 100]).accuracy_by_length
    {10: 0.5, 100: 0.5}
    """

    machine: Deterministic
    """The known machine. An acceptor has a state "sink" for the transitions that it lacks."""
    accuracy: dict[int, Tally] = field(repr=False)
    """The share of words that it gets right at each length. A transducer needs every output."""
    accuracy_by_kind: dict[int, dict[str, float]] = field(repr=False)
    """Against an acceptor: that share among "accepted", "near misses" and "other rejected"."""
    reliable_length: int
    """The greatest length tried up to which every length has an accuracy of 0.95, or else 0."""
    counterexample: Word | None
    """The shortest word found whose last answer is wrong."""
    answers: tuple[str, str] | None = field(repr=False)
    """The model's and the machine's answers at the end of the counterexample."""
    checked_length: int = field(repr=False)
    """The model is right on every word of up to this length."""
    ignores_empty: bool = field(repr=False)
    """Whether `checked_length` and the counterexample leave the empty word out."""
    last_outputs_only: bool = field(repr=False)
    """Whether a transducer is marked on each word's last output, as one run gives no others."""
    wrong_states: dict[str, int] = field(repr=False)
    """How many failing words have their first wrong answer in each state, most first.

    One in a sink counts for the step into it.
    """
    wrong_transitions: dict[tuple[str, str], int] = field(repr=False)
    """The same by (state, input). A language model's input may be "<end>"."""
    unreached_states: Word = field(repr=False)
    """The states that words of these lengths can reach, and that none did."""
    planned_lengths: tuple[int, ...] = field(repr=False)
    """The lengths tried, but for those that only narrowed down the reliable one."""
    shortened_lengths: tuple[int, ...] = field(repr=False)
    """The lengths at which only shorter words have one of the answers, as odd ones for brackets."""
    skipped_lengths: tuple[int, ...] = field(repr=False)
    """The lengths asked for that the model does not take, or at which no word has an output."""
    world: dict[str, Tally] = field(repr=False)
    """A language model's tests: "legal", "compression" and "distinction", where they apply."""
    threshold: float | None = field(repr=False)
    """The probability above which a language model counts as allowing a token."""
    outside: float | None = field(repr=False)
    """A language model's mean probability for tokens that are neither an input nor the end."""
    architecture: str | None = field(repr=False)
    prospect: Prospect | None = field(repr=False)
    """Whether that architecture can hold the machine at all, by `decompose`."""
    max_length: int | None = field(repr=False)
    assumptions: tuple[str, ...] = field(repr=False)

    @property
    def accuracy_by_length(self) -> dict[int, float]:
        return {length: tally.share for length, tally in self.accuracy.items()}

    @property
    def shortest(self) -> bool:
        """Whether there is a counterexample, and certainly no shorter one."""
        word = self.counterexample
        return word is not None and len(word) <= self.checked_length + 1

    @property
    def legal_rate(self) -> float | None:
        """How often the likeliest of a language model's inputs and its end is legal."""
        return self._share("legal")

    @property
    def compression(self) -> float | None:
        """Of pairs of prefixes that reach one state, the share with the same continuations."""
        return self._share("compression")

    @property
    def distinction(self) -> float | None:
        """Of pairs that reach two states, the share whose shortest difference it gets right."""
        return self._share("distinction")

    def _share(self, test: str) -> float | None:
        return self.world[test].share if test in self.world else None

    def __str__(self) -> str:
        return "\n".join([self.headline, *aligned(self.rows()), *self.findings(), *self.caveats()])

    @property
    def headline(self) -> str:
        """One sentence on how far the model is reliable, and where it falls short."""
        reliable, word = self.reliable_length, self.counterexample
        if (beyond := next((n for n in self.accuracy if n > reliable), None)) is None:
            though = "" if word is None else f", though it fails on a word of length {len(word):,}"
            return f"The model is reliable up to length {reliable:,}, the longest tried{though}."
        tally = self.accuracy[beyond]
        fall = f"at length {beyond:,} it is right on {tally.share:.1%} of the words"
        if tally.high >= RELIABLE:
            fall += f", which is under {RELIABLE:.0%} only within the noise"
        later = [n for n, each in self.accuracy.items() if n > beyond and each.share >= RELIABLE]
        again = f" It reaches {RELIABLE:.0%} at length {_numbers(later)}." if later else ""
        if not reliable:
            return f"The model is not reliable on the shortest words tried: {fall}.{again}"
        is_sharp = beyond == reliable + 1 and tally.high < RELIABLE and not later
        joint = " and no further:" if is_sharp else ", but"
        return f"The model is reliable up to length {reliable:,}{joint} {fall}.{again}"

    def rows(self) -> list[list[str]]:
        """Return the accuracy by length as a table of text, with its headings first."""
        kinds = (ACCEPTED, NEAR_MISS, REJECTED) if self.accuracy_by_kind else ()
        rows = [["length", "words", "accuracy", "95% interval", *kinds]]
        for length, tally in self.accuracy.items():
            shares = self.accuracy_by_kind.get(length, {})
            cells = (f"{shares[kind]:.3f}" if kind in shares else "-" for kind in kinds)
            rows.append(
                [str(length), str(tally.trials), f"{tally.share:.3f}", tally.interval, *cells]
            )
        return rows

    def findings(self) -> Iterator[str]:
        """Yield lines on the mistakes, a language model's tests, and the architecture's reach."""
        yield from map(printable, self._failures())
        for test, tally in self.world.items():
            text, noun = _WORLD_TESTS[test]
            yield f"{text}: {tally.share:.3f} ({tally.interval}, {counted(tally.trials, noun)})."
        if self.prospect is not None:
            yield f"Can this kind of model hold the machine at all? {self.prospect.text}"

    def _failures(self) -> Iterator[str]:
        if (word := self.counterexample) is None:
            yield self._no_failure()
        elif self.shortest:
            yield f"A shortest failing word: {_abridged(word)}"
        else:
            yield f"The shortest failing word found: {_abridged(word)}"
        if self.answers is not None:
            yield f"  model: {self.answers[0]}"
            yield f"  machine: {self.answers[1]}"
            if not word:
                yield "  --ignore-empty (ignore_empty=) leaves the empty word out"
        if total := sum(self.wrong_states.values()):
            steps = {f"{s} on {x}": n for (s, x), n in self.wrong_transitions.items()}
            yield f"Where it first goes wrong, in {counted(total, 'failing word')}:"
            yield f"  states: {_commonest(self.wrong_states)}"
            yield f"  transitions: {_commonest(steps)}"

    def _no_failure(self) -> str:
        if any(tally.share < 1 for tally in self.accuracy.values()):
            return "No word failed again when asked alone: the model is flaky, or looks ahead."
        if self.checked_length <= 0:
            return "No word failed."
        every = "every word but the empty one" if self.ignores_empty else "every word"
        return f"No word failed, and it is right on {every} up to length {self.checked_length:,}."

    def caveats(self) -> Iterator[str]:
        """Yield a sentence for each thing that limits the figures."""
        kinds = self.accuracy_by_kind
        for only, lacking in (("rejected", {ACCEPTED}), ("accepted", {NEAR_MISS, REJECTED})):
            if lengths := [length for length in kinds if lacking.isdisjoint(kinds[length])]:
                yield f"Up to length {max(lengths):,} all words are {only}, so none are balanced."
        if self.last_outputs_only:
            yield "Only the last output of each word is judged, as one run gives no others."
        if self.outside and self.outside >= _NOTABLE_OUTSIDE:
            yield f"The model gave {self.outside:.1%} of its probability to other tokens."
        if self.shortened_lengths:
            yield (
                f"At length {_numbers(self.shortened_lengths)}, no word has one of the answers, so "
                "the next shorter words that have it stand in."
            )
        if self.skipped_lengths:
            yield f"No word of length {_numbers(self.skipped_lengths)} could be tried."
        if self.unreached_states:
            states = listed(self.unreached_states, _SHOWN_PLACES)
            yield f"No word reached {states}; --words (words=) asks more."
        yield from model_caveats(self.max_length, self.assumptions)


def _abridged(word: Word) -> str:
    if len(word) <= 3 * _SHOWN_SYMBOLS:
        return format_word(word)
    first, last = format_word(word[:_SHOWN_SYMBOLS]), format_word(word[-_SHOWN_SYMBOLS:])
    return f"{first} … {last} ({len(word):,} symbols)"


def _commonest(counts: dict[str, int]) -> str:
    shown = [f"{name:.80} ({count:,})" for name, count in list(counts.items())[:_SHOWN_PLACES]]
    more = len(counts) - len(shown)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


def _numbers(lengths: Iterable[int]) -> str:
    return ", ".join(map(str, lengths))
