"""What every search for an invariant is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from neuromata.automata.answer_table import AnswerTable
from neuromata.compile.proof.trusted.checker import Invariant
from neuromata.compile.proof.trusted.enclosure import Enclosure


class NoInvariant(Exception):
    """Why an attempt found nothing."""


class OutOfSteps(NoInvariant):
    """The one failure that a larger budget can mend."""

    def __init__(self) -> None:
        super().__init__("it ran out of proof steps")


WRONG_OUTPUT = "the regions grew until one could give the wrong output"
SLACK = 1e-7
"""Around a box, so that it still holds where another CPU rounds the checker's bounds otherwise."""


@dataclass(frozen=True)
class Attempt:
    name: str
    find: Callable[[], Invariant]
    """Raises `NoInvariant`."""


Search = Callable[[Enclosure[Any], AnswerTable, int], Iterator[Attempt]]
"""Attempts, cheapest first. Each may compute as many images of regions as the last argument."""
