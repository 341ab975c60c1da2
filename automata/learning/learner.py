"""`learn` and its result: a machine from a sample, with its doubtful examples and edges."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import starmap, zip_longest
from numbers import Real
from operator import ne
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Ints
from neuromata.automata.calibration import checked_rate
from neuromata.automata.errors import NeuromataError, checked_seed, warn
from neuromata.automata.formats.samples.reader import load_sample
from neuromata.automata.kinds import DFA, Mealy
from neuromata.automata.learning.cross_validation import HeldOut, checked_table
from neuromata.automata.learning.description import DescriptionLength, Hypothesis, filled_classes
from neuromata.automata.learning.edge_search import EdgeSearch, with_ignored_inputs
from neuromata.automata.learning.event_logs import calibrated_table
from neuromata.automata.learning.prefix_tree import PrefixTree, sample_tree
from neuromata.automata.learning.search import SearchContext
from neuromata.automata.learning.workers import Workers, checked_threads
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.sample import Sample
from neuromata.automata.tables import Tables

_WEAK_BITS, _WEAK_EXAMPLES = 5.0, 3
"""An edge is weak below odds of 32 to 1, or if a slip or two in the sample could account for it."""
_MARGIN_STEPS = 3 * 10**7
"""The budget for finding weak edges. The rarest come first, and those left over count as strong."""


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
    """Whether the examples that were kept back from the search bear the machine out."""
    interrupted: bool
    held_out: HeldOut | None = None
    """For labels and traces: how many answers were kept back, and the errors on them."""
    held_out_perplexity: float | None = None
    """For a log: the perplexity of the sessions kept back, for each event."""


def learn(
    sample: Sample | Any,
    seed: int = 0,
    *,
    effort: float = 1.0,
    false_alarms: float = 0.005,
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
        false_alarms: for a log, the share of usual sessions that `score` may flag.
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
    seed, false_alarms = checked_seed(seed), checked_rate(false_alarms)
    with closing(Workers(executor, checked_threads(threads))) as workers:
        context = SearchContext(seed, float(effort), workers, progress)
        if tree.predicts:
            return _learn_log(sample, tree, context, false_alarms)
        return _learn_answers(sample, tree, outputs, context)


def _learn_log(
    sample: Sample, tree: PrefixTree, context: SearchContext, false_alarms: float
) -> Learning:
    found = calibrated_table(sample, tree, context, false_alarms)
    machine = ProbabilisticDFA.from_tables(found.tables, sample.inputs)
    weak_edges = _weak_edges(found.measure, found.table, machine)
    return Learning(
        machine,
        mislabelled=(),
        noise=0.0,
        weak_edges=tuple(edge for edge in weak_edges if edge.examples),
        converged=found.converged,
        interrupted=context.workers.interrupted,
        held_out_perplexity=found.perplexity,
    )


def _learn_answers(
    sample: Sample, tree: PrefixTree, outputs: Word, context: SearchContext
) -> Learning:
    found = checked_table(tree, context)
    table = found.table if found.table.errors else with_ignored_inputs(found.measure, found.table)
    machine = _machine(tree, table, sample.inputs, outputs)
    errors = wrong_answers(machine, sample)
    answers = sum(map(len, sample.words)) if tree.on_edges else len(sample)
    return Learning(
        machine,
        mislabelled=tuple(np.flatnonzero(errors).tolist()),
        noise=sum(errors) / answers,
        weak_edges=_weak_edges(found.measure, table, machine),
        converged=found.converged,
        interrupted=context.workers.interrupted,
        held_out=found.held_out,
    )


def check_classes(sample: Sample) -> None:
    """Refuse labelled words that all have the same label."""
    if sample.labels and len(set(sample.labels)) == 1:
        only = "accepted" if sample.labels[0] else "rejected"
        raise NeuromataError(
            f"the sample has only one class: every word is {only}; add words of the other class, "
            "or drop the labels to learn what comes next"
        )


def wrong_answers(subject: Any, sample: Sample) -> list[int]:
    """Return for each example how many of its answers a machine or a network contradicts."""
    if sample.labels is not None:
        return list(map(ne, map(subject.accepts, sample.words), sample.labels))
    traces = zip(sample.words, sample.outputs or (), strict=False)
    return [sum(starmap(ne, zip_longest(subject.run(word), trace))) for word, trace in traces]


def _machine(tree: PrefixTree, table: Hypothesis, inputs: Word, outputs: Word) -> Deterministic:
    targets, classes = table.targets, filled_classes(tree, table)
    if tree.on_edges:
        tables = Tables(targets, np.ones(len(targets), bool), writes=classes.reshape(targets.shape))
        return Mealy.from_tables(tables, inputs, outputs)
    return DFA.from_tables(Tables(targets, classes > 0), inputs)


def _weak_edges(
    measure: DescriptionLength, table: Hypothesis, machine: Deterministic
) -> tuple[WeakEdge, ...]:
    """Return the edges that rest on little evidence, weakest first, and the unused ones last."""
    if measure.fits(table):
        measure = replace(measure, noise=0)
    margins = EdgeSearch(measure, table.targets, _MARGIN_STEPS).margins()
    examples, names = _examples(measure.tree, table), machine.states
    weak = (margins < _WEAK_BITS) | (examples < _WEAK_EXAMPLES)
    edges = [
        WeakEdge(
            names[state],
            machine.inputs[symbol],
            names[machine.tables.targets[state, symbol]],
            int(examples[state, symbol]),
            round(float(margins[state, symbol]), 2),
        )
        for state, symbol in np.argwhere(weak).tolist()
    ]
    return tuple(sorted(edges, key=lambda edge: (not edge.examples, edge.bits)))


def _examples(tree: PrefixTree, table: Hypothesis) -> Ints:
    """Return how often the words take each edge."""
    words = tree.below(np.bincount(tree.word_nodes, minlength=len(tree.parents)))
    counts = np.zeros(table.targets.shape, np.int64)
    np.add.at(counts, (table.node_states[tree.parents[1:]], tree.symbols[1:]), words[1:])
    return counts
