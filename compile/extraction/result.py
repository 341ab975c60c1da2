"""What `extract` returns, and its verdict in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from neuromata.automata.alphabet import Word, format_word
from neuromata.automata.machine import Deterministic

FAITHFUL = 0.97
"""Under this fidelity, a machine is only an approximation."""
ANSWER_KEPT = 0.95
"""The same for one answer. It is lower, as the words of a rare answer are the hard ones."""


@dataclass(frozen=True)
class Candidate:
    """A point on the trade-off between size and fidelity.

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
    """What `extract` found. `str()` of it says so in plain words.

    >>> import neuromata as nm
    >>> result = nm.extract(nm.from_function(lambda words: [len(w) < 2 for w in words], "ab"))
    >>> str(result).partition(".")[0]
    'A machine of 3 states agrees with the network on every word tried'
    """

    machine: Deterministic
    fidelity: float
    """The share of fresh words on which network and machine agree after every symbol."""
    counterexample: Word | None
    verdict: str
    """"exact": the network has finitely many states and all were seen. "faithful": no
    difference was found. "drifts": it differs on rare or long words. "approximate": no machine
    within the budget explains it."""
    fidelity_by_length: dict[int, float]
    support: dict[str, int] = field(repr=False)
    """How often the fresh words were in each state."""
    candidates: tuple[Candidate, ...] = field(repr=False)
    """Smallest first."""
    probabilities: dict[tuple[str, str], float] | None = field(default=None, repr=False)
    """For a next-symbol predictor: the chance of each (state, input). What is left is the end."""
    budget_spent: bool = False
    """Whether `max_steps` or `max_states` ended the search."""
    fidelity_by_answer: dict[str, float] = field(default_factory=dict)
    """Of the words found that the network gives this answer, the share that the machine does."""
    states_by_depth: dict[int, int] | None = None
    """Where ever deeper machines keep doing better: the size of the one of each depth."""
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

    def __str__(self) -> str:
        word = self.counterexample
        differing = [] if word is None else [f"They differ on: {format_word(word)}"]
        return " ".join([*self._findings(), *caveats(self), *differing])

    def _findings(self) -> Iterator[str]:
        states = self.machine.state_count
        size = f"{states:,} state{'s' * (states != 1)}"
        if self.verdict == "exact":
            yield f"The network takes finitely many states, and is this machine of {size}."
        elif self.verdict == "faithful":
            yield f"A machine of {size} agrees with the network on every word tried."
        elif self.verdict == "drifts":
            yield f"A machine of {size} explains the network, which at times drifts from it."
        elif self.budget_spent and not self.states_by_depth:
            yield f"The best machine so far has {size}, and is only an approximation."
        elif self.method != "auto":
            yield f"The best machine that {self.method} found, of {size}, is only an approximation."
        else:
            yield "The network does not look finite-state: the best machine found,"
            yield f"of {size}, is only an approximation."
        if self.states_by_depth:
            yield "Ever deeper machines keep doing better, so it looks like a counter or a stack."
        for answer, share in self.fidelity_by_answer.items():
            if share < ANSWER_KEPT and self.fidelity >= FAITHFUL:
                yield f"Where the network says {answer}, the machine agrees on only {share:.0%}."
        if states == 1 and self.counterexample is None and not self.budget_spent:
            yield "With one state, its answer never depends on the past: is it trained?"
            if self.machine.is_acceptor:
                yield "(A single score is read as a logit, which accepts above 0.)"


def caveats(result: Extraction) -> Iterator[str]:
    """What limits every verdict."""
    if result.budget_spent:
        yield "The search stopped at its budget; see --max-steps and --max-states."
    if result.max_length is not None:
        yield f"No word longer than max_length, {result.max_length:,} symbols, was tried."
    if result.assumptions:
        yield f"This is assuming {'; '.join(result.assumptions)}."
