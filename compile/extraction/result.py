"""What `extract` returns, and its verdict in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.errors import counted
from neuromata.automata.machine import Deterministic
from neuromata.compile.assessment.assessment import RELIABLE, model_caveats

LEAST_ANSWER_FIDELITY = 0.9
"""A machine *loses* an answer if it agrees on less than this share of the words that have it."""


class StopReason(StrEnum):
    """Why a search stopped."""

    CLOSED = "closed"
    TESTED = "tested"
    GAP = "gap"
    NO_GAP = "no gap"
    DEPTH = "depth"
    STEPS = "max_steps"
    STATES = "max_states"
    METHOD = "method"
    FLAKY = "flaky"
    INTERRUPTED = "interrupted"
    FAILED = "failed"


_STOP_CLAUSES = {
    StopReason.CLOSED: "no input led to a new hidden vector",
    StopReason.TESTED: "the tests of its last machine ran to their end",
    StopReason.GAP: "finer machines would rest on much weaker differences",
    StopReason.NO_GAP: "no finer machine would show a clear gap between states and drift",
    StopReason.DEPTH: "its machines grew ever deeper",
    StopReason.STEPS: "it had spent its budget; see --max-steps (max_steps=)",
    StopReason.STATES: (
        "a larger machine would pass --max-states (max_states=) or the learner's limit"
    ),
    StopReason.FLAKY: "a word had no usual answer",
    StopReason.INTERRUPTED: "it was interrupted",
    StopReason.FAILED: "the model failed",
    StopReason.METHOD: (
        "this method only clusters, and does not weigh the differences that it leaves"
    ),
}


@dataclass(frozen=True)
class Candidate:
    """One of the machines that `extract` found: a point on the trade-off of size and fidelity.

    >>> import neuromata as nm
    >>> result = nm.extract(nm.compile_machine(nm.named_machine("parity")))
    >>> [(each.machine.state_count, each.fidelity) for each in result.candidates]
    [(2, 1.0)]
    """

    machine: Deterministic
    fidelity: float
    divergence: float | None = None
    """For a language model: the KL divergence from it to this machine, in nats per token."""


@dataclass(frozen=True)
class Extraction:
    """What `extract` found. Every figure is of `machine`, and `str()` says it in plain words.

    >>> import neuromata as nm
    >>> result = nm.extract(nm.from_function(lambda words: [len(w) < 2 for w in words], "ab"))
    >>> str(result).partition(".")[0]
    'A machine of 3 states agrees with the system on every word tried'
    """

    machine: Deterministic
    fidelity: float
    """The share of fresh words to which model and machine give the same answer."""
    counterexample: Word | None
    """A short word on which they differ, if one was found."""
    verdict: str
    """"exact": the network has finitely many states and all were seen. "faithful": no answer
    contradicts the machine. "drifts": the model is clearly less sure of every difference than of
    the machine's states. "approximate": anything else."""
    fidelity_by_length: dict[int, float]
    """The share of words of some lengths on which they agree."""
    support: dict[str, int] = field(repr=False)
    """How often the fresh words were in each state."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    """This machine, and each other that does better than all smaller ones, smallest first."""
    probabilities: dict[tuple[str, str], float] | None = field(default=None, repr=False)
    """For a next-symbol predictor: the chance of each (state, input). What is left is the end."""
    budget_spent: bool = False
    """Whether `max_steps` or `max_states` ended the search."""
    fidelity_by_answer: dict[str, float] = field(default_factory=dict)
    """For each of the model's answers: the share of its words on which the machine agrees."""
    states_by_depth: dict[int, int] | None = None
    """For a counter or a stack: the size of the first machine that reached each depth."""
    steps: int = 0
    """Symbols put to the network, or words put to a function."""
    max_length: int | None = None
    """The network's longest word, if it has one. Nothing is claimed of longer ones."""
    assumptions: tuple[str, ...] = ()
    """What was taken on trust about the model."""
    divergence: float | None = None
    """For a language model: the KL divergence from it to the machine, in nats per token."""
    outside: float | None = None
    """For a language model: the mean probability of the tokens that were left out."""
    method: str = field(default="auto", repr=False)
    subject: str = field(default="network", repr=False)
    """What the text calls the model."""
    stopped: str = StopReason.TESTED
    """Why the search stopped: "closed", "tested", "gap", "no gap", "depth", "max_steps",
    "max_states", "method", "flaky", "interrupted" or "failed"."""
    error: str | None = None
    """How the model failed, if that stopped the search."""
    fresh_words: int = 0
    """How many words `fidelity` was measured on. If none could be asked, the fidelity is 0."""
    checked_length: int | None = None
    """All words up to this length were asked, and none contradicts the machine."""
    reliable_length: int | None = None
    """The greatest length up to which they agree on 95% of the words of each length tried."""
    strengths: dict[int, float] = field(default_factory=dict, repr=False)
    """For the learner's machine of each size: the strongest difference that it overlooks."""
    flake_rate: float = 0.0
    """The share of an acceptor's answers, or a transducer's single outputs, that were outvoted."""
    flaky_word: Word | None = None
    """A word whose answer did not repeat."""
    flaky_answers: dict[str, int] = field(default_factory=dict)
    """How often that word had each answer. A transducer's is its last output."""
    cut_at: int | None = field(default=None, repr=False)
    """The length at which a language model's words were cut, if any were."""

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self) -> list[str]:
        """Return the verdict in sentences: the size and reach first, then why, then its limits."""
        word = self.counterexample
        differing = [] if word is None else [f"They differ on: {format_word(word)}"]
        cause = "" if self.error is None else f" ({self.error})"
        stop = f"The search stopped because {_STOP_CLAUSES[StopReason(self.stopped)]}{cause}."
        caveats = model_caveats(self.max_length, self.assumptions)
        lines = [self._headline(), *self._reasons(), stop, *self._details(), *caveats]
        return lines + differing

    def _headline(self) -> str:
        size = counted(self.machine.state_count, "state")
        if self.verdict == "exact":
            return f"The network takes finitely many states, and is this machine of {size}."
        if self.verdict == "faithful":
            return f"A machine of {size} agrees with the {self.subject} on every word tried."
        passed = self.stopped == StopReason.TESTED and self.counterexample is None
        if self.flake_rate and passed:
            return f"A machine of {size} agrees with the system's usual answer to every word tried."
        claim = "explains the model" if self.verdict == "drifts" else "only approximates the model"
        return f"A machine of {size} {claim}{self._reach()}."

    def _reach(self) -> str:
        """Return the headline's clause on the length up to which the model keeps to the machine."""
        reliable, shares, word = self.reliable_length, self.fidelity_by_length, self.counterexample
        if reliable is None:
            return ""
        if not (longer := [length for length in shares if length > reliable]):
            rarely = "" if word is None else ", but for rare words"
            return f", which keeps to it up to length {reliable:,}, the longest tried{rarely}"
        worse = min((n for n in longer if shares[n] < LEAST_ANSWER_FIDELITY), default=None)
        fall = "" if worse is None else f" (at length {worse:,} they agree on {shares[worse]:.0%})"
        if min(shares[n] for n in longer) >= RELIABLE:
            fall = " (its errors beyond that are on words that uniform ones seldom include)"
        if not reliable:
            return f", which leaves it even on the shortest words tried{fall}"
        keeps = "mostly keeps" if word is not None and len(word) <= reliable else "keeps"
        return f", which {keeps} to it up to length {reliable:,} and no further{fall}"

    def _reasons(self) -> Iterator[str]:
        """Yield the sentences that say why the verdict is what it is."""
        if self.verdict == "faithful" and self.checked_length is not None:
            yield f"Those include all words up to length {self.checked_length:,}."
        if self.verdict == "drifts":
            yield "Where the model drifts, its differences are clearly weaker than the states'."
        finished = self.stopped in (StopReason.GAP, StopReason.TESTED, StopReason.CLOSED)
        if self.verdict == "approximate" and finished:
            if self.fresh_words and self.fidelity < RELIABLE:
                yield f"They agree on only {self.fidelity:.1%} of the fresh words."
            elif self.flaky_word is None and self.counterexample is None:
                yield "It is not the machine that was tested."
            elif self.flaky_word is None:
                yield "Its differences from the model are too sure or too common to be drift."
        if self.flaky_word is not None:
            yield from self._flakes(self.flaky_word)
        if self.states_by_depth:
            yield (
                f"The model does not look finite-state: it counts, at least to depth "
                f"{max(self.states_by_depth):,}, like a counter or a stack."
            )

    def _flakes(self, word: Word) -> Iterator[str]:
        counts = [f"{name:.40} ({n:,}×)" for name, n in self.flaky_answers.items()]
        what = "answers to" if self.machine.is_acceptor else "last outputs for"
        example = f"its {what} {format_word(word) or 'the empty word'} were {', '.join(counts[:4])}"
        example += " and others." if counts[4:] else "."
        if self.stopped == StopReason.FLAKY:
            yield f"The system is nondeterministic: {example}"
            yield "It also seems so if it changed meanwhile, or is not reset before each word."
        else:
            rate = np.format_float_positional(100 * self.flake_rate, 2, fractional=False, trim="-")
            what = "answers" if self.machine.is_acceptor else "single outputs"
            yield f"The system is flaky: {rate}% of its {what} did not repeat."
            yield f"For example, {example}"

    def _details(self) -> Iterator[str]:
        """Yield the sentences on figures that a reader should not miss."""
        if not self.fresh_words:
            yield "No fresh words could be asked, so the fidelity was not measured."
        for answer, share in self.fidelity_by_answer.items():
            if share < LEAST_ANSWER_FIDELITY <= self.fidelity:
                yield f"Where the model says {answer}, the machine agrees on only {share:.0%}."
        if self.divergence is not None:
            least, alone = self.candidates[0], ""
            if least.machine.state_count == 1:
                alone = f" (with a single state, {least.divergence:.2g})"
            yield f"Their KL divergence is {self.divergence:.2g} nats per token{alone}."
        elif self.machine.state_count == 1 and self.verdict != "approximate":
            doubt = "trained" if self.subject == "network" else "reset for each word"
            yield f"With one state, its answer never depends on the past: is it {doubt}?"
        if self.outside is not None:
            yield f"The model gave {self.outside:.1%} of its probability to other tokens."
        if self.cut_at is not None:
            yield f"Words were cut after {self.cut_at:,} tokens."
