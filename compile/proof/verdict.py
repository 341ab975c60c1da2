"""What `verify` found, and how it is put into words."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from neuromata.automata.algorithms.comparison import Answer
from neuromata.automata.alphabet import Word, format_word, printable
from neuromata.compile.proof.certificate import Certificate


@dataclass(frozen=True)
class Verdict:
    """`status` is "proved", "refuted" or "unknown". Only "proved" is true. Print it for a report.

    >>> import neuromata as nm
    >>> network = nm.compile_machine(nm.named_machine("tomita7"))
    >>> verdict = nm.verify(network, nm.named_machine("tomita4"))
    >>> verdict.checked_length, verdict.shortest
    (2, True)
    >>> print(verdict)
    refuted on: 0 0 0
      network: accept
      machine: reject
      no shorter word tells them apart
    """

    status: str
    counterexample: Word | None = None
    answers: tuple[Answer, Answer] | None = None
    """The network's and the machine's answers to the counterexample."""
    tried: tuple[str, ...] = ()
    """Each attempt, and how it ended."""
    assumptions: tuple[str, ...] = ()
    certificate: Certificate | None = None
    checked_length: float = -1
    """They agree on every word of up to this many symbols: an int, or infinity if proved."""
    ignores_empty: bool = False
    """Whether all this leaves the empty word out."""
    max_length: int | None = None
    """The model takes no longer word."""
    advice: tuple[str, ...] = ()
    """The options that could still settle an "unknown"."""
    subject: str = field(default="network", repr=False)
    """What the text calls the model."""

    def __bool__(self) -> bool:
        return self.status == "proved"

    @property
    def shortest(self) -> bool:
        """Whether there is a counterexample, and certainly no shorter one."""
        word = self.counterexample
        return word is not None and len(word) <= self.checked_length + 1

    def __str__(self) -> str:
        assumed = (f"  assuming {text}" for text in self.assumptions)
        return "\n".join(map(printable, [*self._lines(), *assumed]))

    def _lines(self) -> Iterator[str]:
        aside = " but the empty one" if self.ignores_empty else ""
        agreed = f"they agree on every word up to length {self.checked_length:,}{aside}"
        any_checked = self.checked_length >= (1 if self.ignores_empty else 0)
        word = self.counterexample
        if self:
            yield f"proved: the network and the machine agree on every word{aside}"
            yield f"  by {self.tried[-1].removesuffix(': holds')}"
        elif word is not None and self.answers is not None:
            yield f"refuted on: {format_word(word)}{'' if word else ' (the empty word)'}"
            yield f"  {self.subject}: {self.answers[0]}"
            yield f"  machine: {self.answers[1]}"
            if self.shortest and word:
                but = ", the empty one aside" if self.ignores_empty else ""
                yield f"  no shorter word tells them apart{but}"
            elif any_checked:
                yield f"  {agreed}"
        elif self.checked_length == self.max_length:
            claim = f"{agreed}, which is every word that the model takes"
            yield f"unknown beyond the model's max_length: {claim}"
        else:
            found = f"{agreed}; beyond that, " if any_checked else ""
            yield f"unknown: {found}neither a difference nor a proof was found"
            yield from (f"  tried {text}" for text in self.tried)
            yield from (f"  {text}" for text in self.advice)
