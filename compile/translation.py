"""Between a machine and the table of what a network must read out to be that machine.

The table's labels are `Reading.labels`, and its columns are the network's input lines.
"""

import numpy as np

from neuromata.automata.algorithms.reshape import widened, with_sink
from neuromata.automata.alphabet import numbered
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import ForbiddenOutputError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import DFA, ExtendedMealy, Mealy, Moore
from neuromata.automata.machine import Deterministic
from neuromata.automata.tables import NONE, Tables
from neuromata.neural.decoding import SILENT, UNDEFINED, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start

_KINDS: dict[str, type[Deterministic]] = {
    "dfa": DFA,
    "mealy": Mealy,
    "moore": Moore,
    "predictor": Moore,
    "extended_mealy": ExtendedMealy,
}


def table_of(machine: Deterministic, network: Network) -> AnswerTable:
    """What the network must do to be this machine, step for step."""
    tables, inputs = widened(machine, tuple(network.inputs)), len(network.inputs)
    targets, accepting = tables.targets, tables.accepting
    reads = np.asarray((targets[:, inputs:] < 0).all(axis=1))
    if machine.is_acceptor:
        if (targets < 0).any():
            targets, accepting = with_sink(targets), np.append(accepting, False)
        reads = np.ones_like(accepting)
        written, first = accepting[targets].astype(int), int(accepting[tables.start])
    else:
        own = numbered(network.outputs)
        renamed = np.array([*(own.get(name, len(own)) for name in machine.outputs), SILENT])
        written = np.where(targets < 0, UNDEFINED, renamed[tables.edge_outputs()])
        first = SILENT
        if kind_of(network).outputs_on_states:
            shows = tables.shows
            first = read_start(network).output[0] if shows is None else renamed[shows[tables.start]]
    labels = Reading(written, accepting[targets], reads[targets]).labels
    start = slice(tables.start, tables.start + 1)
    first_label = Reading(np.array([first]), accepting[start], reads[start]).labels[0]
    return AnswerTable(targets, labels, tables.start, int(first_label), inputs)


def machine_of(table: AnswerTable, network: Network) -> Deterministic:
    """The machine that does this."""
    if Reading.of(np.array([table.first_label])).output[0] < SILENT:
        raise ForbiddenOutputError("the network's readout before the first symbol is forbidden")
    states, edges = Reading.of(table.entry_labels), Reading.of(table.labels)
    writes = np.where(table.targets >= 0, edges.output, NONE)
    tables = Tables(table.targets, states.accepting, table.start, writes, states.output)
    return _KINDS[network.kind].from_tables(tables, network.inputs, network.outputs)
