"""Training a network on a sample, from nothing or from a machine that is roughly right."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.learning.description import Prior
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.sample import Conflict, Sample
from neuromata.automata.threads import core_count
from neuromata.compile.targets.bound import weight_bound
from neuromata.compile.targets.h_scheme import encode
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.readouts import read_states
from neuromata.neural.sigmoids import LOGISTIC
from neuromata.neural.training.batches import BatchedTree
from neuromata.neural.training.quantizers import METHODS, PAPER_NAMES
from neuromata.neural.training.restarts import restart
from neuromata.neural.training.run import Job, Revision, Snapshot, Step
from neuromata.neural.training.settings import TrainingSettings

_PRIOR_GAIN = 0.9
"""Of the bound: the prior mostly holds, and its units are not too saturated to learn."""


@dataclass(frozen=True, eq=False)
class Training:
    """What `train` found. `history` is that of the run whose network was kept."""

    network: SecondOrderNetwork
    converged: bool
    history: tuple[Step, ...] = field(repr=False)
    runs: int
    mislabelled: tuple[int, ...]
    """The places in the sample of the examples that the network contradicts."""
    conflicts: tuple[Conflict, ...]
    """Examples that contradict each other."""
    interrupted: bool
    changes: tuple[str, ...] | None
    """How the result differs from the prior, if there was one and the network is discrete."""
    _snapshots: tuple[Snapshot, Snapshot] = field(repr=False)


def train(
    sample: Sample,
    method: str = "dolce",
    seed: int = 0,
    *,
    settings: TrainingSettings | None = None,
    prior: Machine | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Callable[[int, Step], None] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Training:
    """Train a second-order network on labelled words, on traces, or to predict the next symbol.

    Ctrl-C ends the training and returns the best network so far.

    Args:
        method: "dolce", "forgy", "quantize", "rigid" or "none"; or DG, DF, LQ, RQ or NC.
        prior: a roughly right machine to start from.
        executor: where the restarts run; by default on `threads` threads, or one per core.
        progress: told the number of a run and each of its steps, without an `executor`.
    """
    settings = settings or TrainingSettings()
    if not isinstance(sample, Sample):
        raise NeuromataError(f"expected a Sample, not {type(sample).__name__}")
    if not isinstance(prior, Machine | None) or (threads is not None and threads < 1):
        raise NeuromataError("a prior must be a machine, and the number of threads positive")
    if sample.labels and len(set(sample.labels)) == 1 and prior is None:
        only = "accepted" if sample.labels[0] else "rejected"
        raise NeuromataError(
            f"the sample has only one class: every word is {only}; add words of the other class, "
            "or drop the labels to learn what comes next"
        )
    machine = revision = None
    if prior is None:
        tree = BatchedTree.of(sample)
    else:
        machine = _prepared(prior, sample)
        tree = BatchedTree.of(sample, machine.inputs, machine.outputs)
        revision = _revision(machine, tree)
    units = 2 * settings.units + (0 if machine is None else machine.state_count)
    cells = len(tree.parents) * (3 * units + 4 * settings.centres + 2 * tree.output_units)
    limits.check("dense_weights", cells, f"training on these words holds {cells:,} activations")
    weights = units * units * len(tree.inputs)
    limits.check(
        "dense_weights", 8 * weights, f"training holds {8 * weights:,} weights and moments"
    )

    job = Job(tree, method_named(method), settings, checked_seed(seed), revision)
    outcome = restart(job, executor, threads or core_count(), progress)
    network = outcome.fit.network
    mended = settings.repair and job.method == "dolce"
    return Training(
        network,
        outcome.converged,
        outcome.run.history,
        outcome.runs,
        _contradicted(network, sample),
        tuple(sample.conflicts()),
        outcome.interrupted,
        _changes(machine, network) if machine is not None and mended else None,
        (outcome.run.before, outcome.run.after),
    )


def method_named(method: str) -> str:
    name = PAPER_NAMES.get(str(method).lower(), str(method).lower())
    if name not in METHODS:
        raise NeuromataError(f"no method is called {method!r}; choose from {listed(METHODS)}")
    return name


def _contradicted(network: SecondOrderNetwork, sample: Sample) -> tuple[int, ...]:
    if sample.labels is not None:
        said = map(network.accepts, sample.words)
        return tuple(
            n for n, pair in enumerate(zip(said, sample.labels, strict=True)) if pair[0] != pair[1]
        )
    traces = enumerate(zip(sample.words, sample.outputs or (), strict=False))
    return tuple(n for n, (word, output) in traces if network.run(word) != output)


def _prepared(prior: Machine, sample: Sample) -> Deterministic:
    """The prior, complete over the sample's inputs too, with its start as state 0."""
    if sample.labels is None and sample.outputs is None:
        raise NeuromataError("revising a prior needs labelled words or traces")
    if prior.is_acceptor != (sample.labels is not None):
        raise NeuromataError(f"a prior of the kind {prior.kind} cannot learn from {sample.kind}")
    machine = determinize(convert(prior, "dfa" if prior.is_acceptor else "mealy"))
    filler = next(iter(machine.outputs), None)
    machine = complete(machine, inputs=sample.inputs, output=filler)
    order = np.argsort(np.arange(machine.state_count) != machine.tables.start, kind="stable")
    names = [machine.states[state] for state in order]
    return machine.from_tables(machine.tables.rows(order), machine.inputs, machine.outputs, names)


def _revision(machine: Deterministic, tree: BatchedTree) -> Revision:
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


def _changes(prior: Deterministic, network: SecondOrderNetwork) -> tuple[str, ...]:
    """The mended network's first centres are the prior's states, in order."""
    assert network.codebook is not None
    centres, width = network.codebook.centres, len(prior.inputs)
    names = [*prior.states, *(f"new{n}" for n in range(1, len(centres) - prior.state_count + 1))]
    rows = np.pad(centres, ((0, 0), (0, len(network.initial_scores)))).repeat(width, axis=0)
    following = network.step(rows, np.tile(np.arange(width), len(centres)))
    targets, outputs = (
        network.codebook.nearest(network.hidden(following)),
        read_states(network, following).output,
    )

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
