"""The machine that a network would be if it is right, step for step.

The user's machine may have another kind, other states, or its outputs spread otherwise over the
steps. This one is only a guess, until an invariant ties it to the network.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction.extractor import extract
from neuromata.compile.proof.registry import machine_in_weights, support_for
from neuromata.compile.translation import machine_of, table_of
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start


def guesses(network: Network, machine: Deterministic, seed: int) -> Iterator[Deterministic]:
    """The likeliest first: the next is asked for only if one differs from the machine."""
    if labels := machine_in_weights(network):
        yield labels
    # With ε-moves, only the network knows at which step it writes what.
    if kind_of(network).epsilon_moves and (labels := _extracted(network, seed)):
        yield labels
    labels = _from_machine(network, machine)
    if labels is None and kind_of(machine).epsilon_moves:
        labels = _extracted(network, seed)
    if labels is not None:
        yield labels


def _extracted(network: Network, seed: int) -> Deterministic | None:
    with suppress(NeuromataError):
        return extract(network, seed).machine
    return None


def _from_machine(network: Network, machine: Deterministic) -> Deterministic | None:
    """The machine in the network's kind and alphabets, if it can be put so."""
    support, kind = support_for(network), kind_of(network)
    with suppress(NeuromataError):
        labels = machine if support.keeps_equivalent_states else minimize(machine)
        if kind.outputs_on_states and not kind_of(machine).outputs_on_states:
            labels = _as_moore(labels, network)
        elif kind.outputs_on_edges:
            labels = determinize(convert(labels, network.kind))
        return machine_of(table_of(labels, network), network)
    return None


def _as_moore(machine: Deterministic, network: Network) -> Deterministic:
    """The machine with a start of its own, which shows the network's initial output."""
    moore = determinize(convert(machine, "moore"))
    rows = np.append(np.arange(moore.state_count), moore.tables.start)
    tables = moore.tables.rows(rows, np.arange(moore.state_count, dtype=np.int32))
    assert tables.shows is not None
    outputs = tuple(dict.fromkeys((*moore.outputs, *network.outputs)))
    tables.shows[-1] = outputs.index(network.outputs[max(read_start(network).output[0], 0)])
    return moore.from_tables(replace(tables, start=moore.state_count), moore.inputs, outputs)
