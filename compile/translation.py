"""Converting between a machine and its `AnswerTable`: what a network must answer to be it.

The table's labels are `Reading.labels`, and its columns are the network's input lines.
"""

from dataclasses import replace

import numpy as np

from neuromata.automata.algorithms.minimization import (
    equivalence_classes,
    minimize,
    number_distributions,
)
from neuromata.automata.algorithms.reshape import widened, with_sink
from neuromata.automata.alphabet import decode_word, numbered
from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.errors import ForbiddenOutputError, NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import DFA, ExtendedMealy, Mealy, Moore
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.tables import NONE, Tables
from neuromata.compile.predictions import normalised
from neuromata.neural.decoding import SILENT, UNDEFINED, Reading
from neuromata.neural.network import Network, read_start
from neuromata.neural.rounding import SIGMOID_RELATIVE
from neuromata.neural.word_model import WordModel

_MACHINE_CLASSES: dict[str, type[Deterministic]] = {
    "dfa": DFA,
    "mealy": Mealy,
    "moore": Moore,
    "predictor": Moore,
    "extended_mealy": ExtendedMealy,
}


def table_of(machine: Deterministic, network: Network) -> AnswerTable:
    """Return the answers that the network must give, step for step, to be this machine."""
    if machine.tables.probabilities is not None and kind_of(network).predicts:
        return _predictor_table(machine, network)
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


def _predictor_table(machine: Deterministic, network: Network) -> AnswerTable:
    """Return a probabilistic machine's table, with self-loops for its missing transitions."""
    tables = widened(machine, tuple(network.inputs))
    targets = np.where(tables.targets < 0, np.arange(len(tables.targets))[:, None], tables.targets)
    labels, inputs = np.zeros_like(targets), len(network.inputs)
    return AnswerTable(targets, labels, tables.start, 0, inputs, machine.tables.probabilities)


def minimal_machine(table: AnswerTable, network: Network) -> Deterministic:
    """Return a table's minimal machine. An unasked empty word gets whichever answer is cheaper."""
    if table.distributions is not None:
        # States that differ only by the rounding of a network's sigmoids are one.
        tables = machine_of(table, network).tables
        colours = number_distributions(table.distributions, SIGMOID_RELATIVE)
        blocks = equivalence_classes(Tables(tables.targets, tables.accepting, shows=colours))
        tables = tables.rows(np.unique(blocks, return_index=True)[1], blocks)
        return minimize(ProbabilisticDFA.from_tables(tables, network.inputs))
    firsts = [table.first_label]
    if table.first_label == UNSEEN:
        firsts = np.unique(table.labels[table.targets >= 0]).tolist()
    try:
        machines = [machine_of(replace(table, first_label=n), network) for n in firsts]
    except NeuromataError as error:
        raise NeuromataError(f"the model behaves like no machine: {error}") from None
    if not machines:
        raise NeuromataError("the model behaves like no machine: it answers no word")
    return min(map(minimize, machines), key=lambda machine: machine.state_count)


def machine_of(table: AnswerTable, network: Network) -> Deterministic:
    """Return the machine of the network's kind that has the table's states and answers."""
    if table.distributions is not None:
        chances = normalised(table.distributions)
        tables = Tables.probabilistic(table.targets, chances, table.start)
        return ProbabilisticDFA.from_tables(tables, network.inputs)
    if Reading.of(np.array([table.first_label])).output[0] < SILENT:
        raise ForbiddenOutputError("the network's readout before the first symbol is forbidden")
    states, edges = Reading.of(table.entry_labels), Reading.of(table.labels)
    writes = np.where(table.targets >= 0, edges.output, NONE)
    outputs = network.outputs
    if isinstance(network, WordModel) and network.finds_outputs and outputs:
        # Some outputs may have appeared only as flakes.
        used = np.unique(writes[writes >= 0])
        outputs = decode_word(used, outputs)
        writes = np.where(writes >= 0, used.searchsorted(writes), writes)
    tables = Tables(table.targets, states.accepting, table.start, writes, states.output)
    return _MACHINE_CLASSES[network.kind].from_tables(tables, network.inputs, outputs)
