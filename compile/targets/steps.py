"""A machine as a complete table of targets and answers, from which the stock targets start."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.algorithms.reshape import with_sink
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Deterministic
from neuromata.automata.tables import NONE


@dataclass(frozen=True, eq=False)
class StepTable:
    """Arrays with a row per state and a column per input. A partial machine gains a last sink.

    An answer is the index of an output, or `NONE` if there is none. An acceptor's is 1 or 0.
    """

    targets: Ints
    answers: Ints
    shows: Ints | None
    """Each state's own answer, unless the answers belong to the transitions."""
    start: int
    state_names: tuple[str | None, ...]
    """The sink's is None."""
    answer_names: tuple[str, ...]
    partial: bool
    """Whether some step has no answer. An acceptor has none such, as its sink rejects."""

    @classmethod
    def of(cls, machine: Deterministic) -> "StepTable":
        if kind_of(machine).epsilon_moves:
            raise NeuromataError(
                "this architecture writes exactly one output for each symbol, so it cannot hold "
                "ε-moves or silent transitions; the second-order one can"
            )
        tables = machine.tables
        names: tuple[str | None, ...] = machine.states
        targets, shows, outputs, in_sink = tables.targets, tables.shows, machine.outputs, NONE
        if machine.is_acceptor:
            shows, outputs, in_sink = tables.accepting.astype(int), ("reject", "accept"), 0
        if not machine.is_complete:
            targets, names = with_sink(targets), (*names, None)
        sinks = len(targets) - machine.state_count
        if shows is None:
            answers = np.pad(tables.edge_outputs(), ((0, sinks), (0, 0)), constant_values=NONE)
        else:
            shows = np.pad(shows, (0, sinks), constant_values=in_sink)
            answers = shows[targets]
        return cls(targets, answers, shows, tables.start, names, outputs, NONE in answers)

    @property
    def entered(self) -> Ints:
        """The targets, and a last column, for no symbol at all, in which each state stays."""
        return np.column_stack([self.targets, np.arange(len(self.targets))])

    @property
    def first_answer(self) -> int:
        """The answer to the empty word."""
        return NONE if self.shows is None else int(self.shows[self.start])


def as_digits(on: Bools) -> list[str]:
    """Return each row as a string of 0 and 1, which keeps a large ground truth small."""
    return [row.tobytes().decode() for row in on.astype(np.uint8) + ord("0")]
