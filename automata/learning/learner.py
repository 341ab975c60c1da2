"""Learning a machine from a sample."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, checked_seed, warn
from neuromata.automata.formats.samples.reader import load_sample
from neuromata.automata.kinds import DFA, Mealy
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.edge_search import EdgeSearch, looped
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.samples import check_classes, sample_tree
from neuromata.automata.learning.search import best_table, checked_threads
from neuromata.automata.learning.smoothing import safest_targets, smoothed
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.sample import Sample
from neuromata.automata.tables import Tables

_WEAK_BITS, _WEAK_EXAMPLES = 5.0, 3
"""An edge is weak below odds of 32 to 1, or if a slip or two in the sample could account for it."""
_WEIGHING_STEPS = 3 * 10**7
"""About a second. The rarest edges are weighed first, and those left over count as strong."""


@dataclass(frozen=True)
class WeakEdge:
    """An edge of a learned machine that rests on little evidence.

    >>> print(WeakEdge("q1", "a", "q0", examples=2, bits=0.5))
    q1 on a: q0 (taken 2 times)
    """

    source: str
    input: str
    target: str
    examples: int
    """How often the sample takes it. If never, the edge is a guess."""
    bits: float
    """By how much its target beats the next best: odds of 2 ** bits to 1. At most 24."""

    def __str__(self) -> str:
        uses = {0: "never taken", 1: "taken once"}.get(
            self.examples, f"taken {self.examples} times"
        )
        return f"{self.source} on {self.input}: {self.target} ({uses})"


@dataclass(frozen=True, eq=False)
class Learning:
    """What `learn` found.

    >>> result = learn(Sample(["a" * n for n in range(40)], labels=[True, False] * 20))
    >>> result.machine.state_count, result.noise, result.weak_edges, result.converged
    (2, 0.0, (), True)
    """

    machine: Deterministic
    mislabelled: tuple[int, ...] = field(repr=False)
    """The places in the sample of the examples that the machine contradicts."""
    noise: float
    """The share of the labels, or of the single outputs, that the machine contradicts."""
    weak_edges: tuple[WeakEdge, ...] = field(repr=False)
    """The edges that rest on little evidence: those that the sample takes, then the guesses."""
    converged: bool
    """Whether the machine is shorter than a list of the answers, and its errors pass for noise."""
    interrupted: bool


def learn(
    sample: Sample | Any,
    seed: int = 0,
    *,
    effort: float = 1.0,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: Callable[[float, int], None] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Learning:
    """Learn a DFA from labelled words, a Mealy machine from traces, or else a `ProbabilisticDFA`.

    It finds the number of states, and which examples are wrong. Words that are all accepted count
    as unlabelled. Ctrl-C ends the search and returns the best machine so far.

    Args:
        sample: a `Sample`, or a pandas data frame as `load_sample` reads it.
        effort: how many times the usual work to spend at most, on a wider search.
        executor: where the attempts run; by default on `threads` threads, or one per core.
        progress: told the share of the budget that is spent, and the states of the best machine.

    Raises:
        NeuromataError: if the sample is empty or has only rejected words, or a trace has not one
            output for each input.
        LimitError: if there are too many symbols, times outputs, to count.

    >>> words = ["a" * n for n in range(100)]
    >>> result = learn(Sample(words, labels=[n % 3 == 0 or n == 50 for n in range(100)]))
    >>> result.machine.state_count, result.mislabelled
    (3, (50,))
    """
    if not isinstance(sample, Sample):
        sample = load_sample(sample, limits=limits)
    if not isinstance(effort, Real) or not 0 < effort < math.inf:
        raise NeuromataError(f"the effort must be a positive number, not {effort!r}")
    if sample.labels and all(sample.labels):
        warn("every word is accepted, so the machine gives how likely each word is")
        sample = Sample(sample.words, inputs=sample.inputs)
    check_classes(sample)
    tree, outputs = sample_tree(sample, sample.inputs)
    cells = tree.width * tree.class_count
    limits.check("table_cells", cells, f"counting what follows each symbol takes {cells:,} cells")
    found = best_table(
        tree,
        checked_seed(seed),
        effort=float(effort),
        executor=executor,
        threads=checked_threads(threads),
        progress=progress and (lambda spent, table: progress(spent, table.states)),
    )
    if not found.table.errors:
        found = replace(found, table=looped(found.measure, found.table))
    machine = _machine(tree, found.table, sample.inputs, outputs)
    return Learning(
        machine,
        _mislabelled(tree, found.table, sample, machine),
        found.table.errors / tree.size,
        _weak_edges(found.measure, found.table, machine),
        found.converged,
        found.interrupted,
    )


def _machine(tree: PrefixTree, table: Hypothesis, inputs: Word, outputs: Word) -> Deterministic:
    targets, classes = table.targets, table.classes
    if tree.predicts:
        probabilities = smoothed(table.tally)
        targets = np.where(table.uses > 0, targets, safest_targets(table, probabilities))
        tables = Tables.probabilistic(targets, probabilities, counts=table.tally)
        return ProbabilisticDFA.from_tables(tables, inputs)
    if tree.on_edges:
        usual = table.tally.reshape(*targets.shape, -1).astype(bool).sum(axis=0).argmax(axis=1)
        writes = np.where(table.uses > 0, classes.reshape(targets.shape), usual)
        tables = Tables(targets, np.ones(len(targets), bool), writes=writes)
        return Mealy.from_tables(tables, inputs, outputs)
    # A state in which no example ends takes after the states that follow it.
    ahead = np.where(classes < 0, 0, 2 * classes - 1)[targets].sum(axis=1)
    return DFA.from_tables(Tables(targets, np.where(classes < 0, ahead > 0, classes > 0)), inputs)


def _mislabelled(
    tree: PrefixTree, table: Hypothesis, sample: Sample, machine: Deterministic
) -> tuple[int, ...]:
    if not table.errors:
        return ()
    if sample.labels is not None:
        said = table.classes[table.node_states[tree.word_nodes]]
        return tuple(np.flatnonzero(said != sample.labels).tolist())
    assert isinstance(machine, Mealy)
    traces = enumerate(zip(sample.words, sample.outputs or (), strict=True))
    return tuple(place for place, (word, output) in traces if machine.run(word) != output)


def _weak_edges(
    measure: DescriptionLength, table: Hypothesis, machine: Deterministic
) -> tuple[WeakEdge, ...]:
    if measure.fits(table):
        measure = replace(measure, noise=0)
    margins = EdgeSearch(measure, table.targets, _WEIGHING_STEPS).margins()
    examples, targets, names = (
        _examples(measure.tree, table),
        machine.tables.targets,
        machine.states,
    )
    edges = [
        WeakEdge(
            names[state],
            machine.inputs[symbol],
            names[targets[state, symbol]],
            int(examples[state, symbol]),
            round(float(margins[state, symbol]), 2),
        )
        for state, symbol in np.argwhere(
            (margins < _WEAK_BITS) | (examples < _WEAK_EXAMPLES)
        ).tolist()
    ]
    return tuple(sorted(edges, key=lambda edge: (not edge.examples, edge.bits)))


def _examples(tree: PrefixTree, table: Hypothesis) -> Ints:
    """How often the words take each edge."""
    words = tree.below(np.bincount(tree.word_nodes, minlength=len(tree.parents)))
    counts = np.zeros(table.targets.shape, np.int64)
    np.add.at(counts, (table.node_states[tree.parents[1:]], tree.symbols[1:]), words[1:])
    return counts
