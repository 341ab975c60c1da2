"""What a proof needs of machines: the answers that one asks for, and whether two behave alike.

`table_of` and `compare` do the same, but would add most of the library to what must be trusted.
"""

from typing import TYPE_CHECKING

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.neural.decoding import SILENT, UNDEFINED, Reading

if TYPE_CHECKING:
    from neuromata.automata.machine import Deterministic

Output = tuple[str, ...]
Lead = tuple[Output, Output] | None
"""What each machine has written beyond the other. None if no ending can make them equal."""


def answers_due(machine: "Deterministic", outputs: Output) -> AnswerTable:
    """Return what a network with these outputs must read out at each step, to be the machine."""
    tables, inputs = machine.tables, len(machine.inputs)
    targets, accepting, start = tables.targets, tables.accepting, tables.start
    if machine.is_acceptor:
        if (targets < 0).any():  # a missing transition enters a last state, which rejects
            targets = np.pad(targets, ((0, 1), (0, 0)), constant_values=-1) % (len(targets) + 1)
            accepting = np.append(accepting, False)
        written, first = accepting[targets].astype(int), int(accepting[start])
    else:
        numbers = {name: number for number, name in enumerate(outputs)}
        renamed = np.array([*(numbers.get(name, len(outputs)) for name in machine.outputs), SILENT])
        written = np.where(targets < 0, UNDEFINED, renamed[tables.edge_outputs()])
        first = SILENT if tables.shows is None else renamed[tables.shows[start]]
    reads = np.asarray((targets[:, inputs:] < 0).all(axis=1))
    labels = Reading(written, accepting[targets], reads[targets]).labels
    first_label = Reading(np.array([first]), accepting[[start]], reads[[start]]).labels[0]
    return AnswerTable(targets, labels, start, int(first_label), inputs)


def behave_alike(a: "Deterministic", b: "Deterministic", ignore_empty: bool) -> bool:
    """Return whether both accept the same words, and write the same output for each.

    It visits every pair of states that some word leads to. Where two words arrive with different
    leads, one of them must go wrong if anything is accepted later, so nothing may be.
    """
    if a.is_acceptor != b.is_acceptor:
        return False
    if not ignore_empty and len({_initial_output(a), _initial_output(b)} - {None}) > 1:
        return False
    if _identical(a, b):
        return True
    left, right = _Runner(a), _Runner(b)
    (p, x), (q, y) = left.settle(a.tables.start, ()), right.settle(b.tables.start, ())
    pending, leads = [(p, q, _extended(((), ()), x, y))], dict[tuple[int, int], Lead]()
    for number, (p, q, lead) in enumerate(pending):
        differ = left.accepts[p] != right.accepts[q] or (left.accepts[p] and lead != ((), ()))
        if differ and (number or not ignore_empty):
            return False
        for symbol in {*a.inputs, *b.inputs}:
            (next_p, x), (next_q, y) = left.step(p, symbol), right.step(q, symbol)
            pair, following = (next_p, next_q), _extended(lead, x, y)
            if pair not in leads or leads[pair] not in (following, None):
                leads[pair] = None if pair in leads else following
                pending.append((*pair, leads[pair]))
    return True


def _initial_output(machine: "Deterministic") -> str | None:
    shows = machine.tables.shows
    return None if shows is None else machine.outputs[shows[machine.tables.start]]


def _identical(a: "Deterministic", b: "Deterministic") -> bool:
    """Return whether the tables are equal, which is a shortcut for large machines."""
    tables = zip(
        *((t.start, t.targets, t.accepting, t.edge_outputs()) for t in (a.tables, b.tables)),
        strict=True,
    )
    same_names = (a.inputs, a.outputs) == (b.inputs, b.outputs)
    return same_names and all(np.array_equal(ours, theirs) for ours, theirs in tables)


def _extended(lead: Lead, left: Output, right: Output) -> Lead:
    """Return the lead after each machine has written this much more."""
    if lead is None:
        return None
    left, right = lead[0] + left, lead[1] + right
    shared = min(len(left), len(right))
    return (left[shared:], right[shared:]) if left[:shared] == right[:shared] else None


class _Runner:
    """Makes a machine's moves, one at a time. State −1 is where a missing transition leads."""

    def __init__(self, machine: "Deterministic") -> None:
        tables = machine.tables
        self.accepts: list[bool] = [*tables.accepting.tolist(), False]
        self._targets, self._writes = tables.targets.tolist(), tables.edge_outputs().tolist()
        self._outputs: list[Output] = [*((name,) for name in machine.outputs), ()]
        self._columns = {symbol: column for column, symbol in enumerate(machine.inputs)}
        self._has_epsilon = tables.targets.shape[1] > len(machine.inputs)

    def step(self, state: int, symbol: str) -> tuple[int, Output]:
        if state < 0 or (column := self._columns.get(symbol)) is None:
            return -1, ()
        return self.settle(self._targets[state][column], self._outputs[self._writes[state][column]])

    def settle(self, state: int, written: Output) -> tuple[int, Output]:
        """Take the ε-moves, of which a machine has no cycle."""
        while self._has_epsilon and state >= 0 and self._targets[state][-1] >= 0:
            written += self._outputs[self._writes[state][-1]]
            state = self._targets[state][-1]
        return state, written
