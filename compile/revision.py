"""Starting a training run from a machine that is roughly right, and naming what changed."""

import numpy as np

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import within
from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.alphabet import EPSILON
from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.description import Prior
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.sample import Sample
from neuromata.compile.targets.h_scheme import encode
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.bound import weight_bound
from neuromata.neural.network import read_states
from neuromata.neural.sigmoids import LOGISTIC
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.run import Revision

_PRIOR_GAIN = 0.9
"""The gain, as a share of the bound: the prior mostly holds, but its units can still learn."""


def completed_prior(prior: Machine, sample: Sample) -> Deterministic:
    """Return the prior, complete over the sample's inputs too, with its start as state 0."""
    if sample.labels is None and sample.outputs is None:
        raise NeuromataError("revising a prior needs labelled words or traces")
    if prior.is_acceptor != (sample.labels is not None):
        raise NeuromataError(f"a prior of the kind {prior.kind} cannot learn from {sample.kind}")
    prior = within(prior, sample.inputs)
    machine = determinize(convert(prior, "dfa" if prior.is_acceptor else "mealy"))
    filler = next(iter(machine.outputs), None)
    machine = complete(machine, inputs=sample.inputs, output=filler)
    order = np.argsort(np.arange(machine.state_count) != machine.tables.start, kind="stable")
    names = [machine.states[state] for state in order]
    return machine.from_tables(machine.tables.rows(order), machine.inputs, machine.outputs, names)


def compiled_prior(machine: Deterministic, tree: BatchedTree) -> Revision:
    """Return a `completed_prior` as a table, and as weights that compute it."""
    tables = machine.tables
    widened = machine.from_tables(tables, machine.inputs, tree.outputs)
    gain = _PRIOR_GAIN * weight_bound(max(3, machine.state_count)).gain
    network = encode(widened, gain, (0.5, 0.5), LOGISTIC).dense()
    if machine.is_acceptor:
        network = network.replace(
            output_weights=np.where(tables.accepting, gain, -gain)[None], output_bias=None
        )
    classes = tables.accepting if machine.is_acceptor else tables.edge_outputs().ravel()
    return Revision(Prior(tables.targets.copy(), classes.astype(np.int32)), network)


def changes(prior: Deterministic, network: SecondOrderNetwork) -> tuple[str, ...]:
    """Describe each edge and label in which a repaired network differs from its prior.

    The network's first centres are the prior's states, in order.
    """
    assert network.codebook is not None
    centres, width = network.codebook.centres, len(prior.inputs)
    names = [*prior.states, *(f"new{n}" for n in range(1, len(centres) - prior.state_count + 1))]
    rows = np.pad(centres, ((0, 0), (0, len(network.initial_scores)))).repeat(width, axis=0)
    following = network.step(rows, np.tile(np.arange(width), len(centres)))
    targets = network.codebook.nearest(network.hidden(following))
    outputs = read_states(network, following).output

    def move(target: str, output: str) -> str:
        return f"{target} / {output}" if output else target

    before = {(t.source, t.input): move(t.target, t.output) for t in prior.transitions()}
    changes = []
    for cell, (target, output) in enumerate(zip(targets, outputs, strict=True)):
        state, symbol = names[cell // width], prior.inputs[cell % width]
        now = move(names[target], EPSILON if prior.is_acceptor else network.outputs[output])
        if (was := before.get((state, symbol))) != now:
            changes.append(f"{state} on {symbol}: {now}" + (f" (was {was})" if was else ""))
    if prior.is_acceptor:
        accepts = centres @ network.output_weights[0] + network.output_bias[0] > 0
        changes += [
            f"{name} {'accepts' if accepted else 'rejects'}"
            for name, accepted in zip(names, accepts, strict=True)
            if accepted != (name in prior.accepting)
        ]
    return tuple(changes)
