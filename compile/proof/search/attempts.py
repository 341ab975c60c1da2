"""What every search for an invariant is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from neuromata.automata.answer_table import AnswerTable
from neuromata.compile.proof.trusted.checker import Invariant
from neuromata.compile.proof.trusted.enclosure import Enclosure


class NoInvariant(Exception):
    """An attempt found no invariant. The message says why."""


class OutOfSteps(NoInvariant):
    """An attempt spent its budget. Only this failure can be mended by a larger one."""

    def __init__(self) -> None:
        super().__init__("it ran out of proof steps")


@dataclass(frozen=True)
class ProofAttempt:
    """One try at an invariant, with fixed settings. Nothing is computed until `find` is called."""

    name: str
    find: Callable[[], Invariant]
    """Returns an invariant for the checker, or raises `NoInvariant`."""


InvariantSearch = Callable[[Enclosure[Any], AnswerTable, int], Iterator[ProofAttempt]]
"""Yields attempts, cheapest first. The last argument is the budget of each, in images."""
