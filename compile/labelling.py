"""Guessing the machine that a network is step for step, if it is right at all.

`verify` holds each step of a network against a machine, and labels a proof's regions with that
machine's states. The user's machine may not serve: it may be of another kind, or write its outputs
at other steps. So an equivalent *labelling* machine is sought, in the weights, by conversion or by
extraction. It is only a guess until an invariant ties it to the network.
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
from neuromata.neural.network import Network, read_start


def labellings(network: Network, machine: Deterministic, seed: int) -> Iterator[Deterministic]:
    """Yield guesses, the likeliest first. Each is computed only when it is asked for."""
    if labelling := machine_in_weights(network):
        yield labelling
    # With ε-moves, only the network knows at which step it writes what.
    if kind_of(network).epsilon_moves and (labelling := _extracted(network, seed)):
        yield labelling
    labelling = _from_machine(network, machine)
    if labelling is None and kind_of(machine).epsilon_moves:
        labelling = _extracted(network, seed)
    if labelling is not None:
        yield labelling


def _extracted(network: Network, seed: int) -> Deterministic | None:
    with suppress(NeuromataError):
        return extract(network, seed).machine
    return None


def _from_machine(network: Network, machine: Deterministic) -> Deterministic | None:
    """Return the machine in the network's kind and alphabets, if it can be converted."""
    support, kind = support_for(network), kind_of(network)
    with suppress(NeuromataError):
        labelling = machine if support.keeps_equivalent_states else minimize(machine)
        if kind.outputs_on_states and not kind_of(machine).outputs_on_states:
            labelling = _as_moore(labelling, network)
        elif kind.outputs_on_edges:
            labelling = determinize(convert(labelling, network.kind))
        return machine_of(table_of(labelling, network), network)
    return None


def _as_moore(machine: Deterministic, network: Network) -> Deterministic:
    """Return the machine as a Moore machine whose new start has the network's initial output."""
    moore = determinize(convert(machine, "moore"))
    rows = np.append(np.arange(moore.state_count), moore.tables.start)
    tables = moore.tables.rows(rows, np.arange(moore.state_count, dtype=np.int32))
    assert tables.shows is not None
    outputs = tuple(dict.fromkeys((*moore.outputs, *network.outputs)))
    tables.shows[-1] = outputs.index(network.outputs[max(read_start(network).output[0], 0)])
    return moore.from_tables(replace(tables, start=moore.state_count), moore.inputs, outputs)
