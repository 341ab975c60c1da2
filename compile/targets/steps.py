"""A machine as a complete table of next states and answers, from which weights are written."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.algorithms.reshape import with_sink
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import DECISIONS, kind_of
from neuromata.automata.machine import Deterministic
from neuromata.automata.tables import NONE, Tables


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
    """Whether some step has no answer. An acceptor always has one, as its sink rejects."""

    @classmethod
    def of(cls, machine: Deterministic) -> "StepTable":
        """Return the table of a machine that writes one output for each symbol."""
        traits = kind_of(machine)
        if traits.epsilon_moves or (traits.rejecting_states and not machine.is_acceptor):
            raise NeuromataError(
                "this architecture writes exactly one output for each symbol, so it cannot hold "
                "ε-moves or silent transitions; the second-order one can"
            )
        tables = completed(machine)
        shows, outputs = tables.shows, machine.outputs
        if machine.is_acceptor:
            shows, outputs = tables.accepting.astype(int), DECISIONS
        answers = tables.edge_outputs() if shows is None else shows[tables.targets]
        names = completed_names(machine)
        return cls(tables.targets, answers, shows, tables.start, names, outputs, NONE in answers)

    @property
    def entered(self) -> Ints:
        """The targets, and a last column, for no symbol at all, in which each state stays."""
        return np.column_stack([self.targets, np.arange(len(self.targets))])

    @property
    def first_answer(self) -> int:
        """The answer to the empty word."""
        return NONE if self.shows is None else int(self.shows[self.start])


def completed(machine: Deterministic) -> Tables:
    """Return the tables, with a last state, silent and rejecting, for any missing transitions."""
    tables = machine.tables
    if machine.is_complete:
        return tables
    targets = with_sink(tables.targets)
    if kind_of(machine).epsilon_moves:
        # The ε line never comes to a state that reads, nor a symbol to one that doesn't.
        moving = np.append(tables.targets[:, -1] >= 0, False)
        targets[moving, :-1] = targets[~moving, -1] = NONE
    writes = shows = None
    if tables.writes is not None:
        writes = np.pad(tables.writes, ((0, 1), (0, 0)), constant_values=NONE)
    if tables.shows is not None:
        shows = np.append(tables.shows, NONE)
    return Tables(targets, np.append(tables.accepting, False), tables.start, writes, shows)


def completed_names(machine: Deterministic) -> tuple[str | None, ...]:
    """Return the names of the states of `completed(machine)`. The added state's is None."""
    return machine.states if machine.is_complete else (*machine.states, None)


def as_digits(on: Bools) -> list[str]:
    """Return each row as a string of 0 and 1, which keeps a large ground truth small."""
    return [row.tobytes().decode() for row in on.astype(np.uint8) + ord("0")]
