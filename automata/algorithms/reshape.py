"""Changing a machine's tables without changing its behaviour: trim, complete, widen, pair."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from neuromata.automata.algorithms import kernels
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.operands import over
from neuromata.automata.alphabet import Word, checked_names, fresh_name, numbered
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.jit import sized_kernel
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, given_names, with_tables
from neuromata.automata.probabilistic import dropping_probabilities
from neuromata.automata.reachability import live, reachable
from neuromata.automata.tables import NONE, Tables


def useful(tables: Tables) -> tuple[Ints, Tables]:
    """Return the states on some accepted word's path and their tables, or just the start."""
    kept = reachable(tables)
    if tables.accepting.all():
        return kept, tables.rows(kept)
    alive = live(tables)
    if alive[tables.start]:
        kept = kept[alive[kept]]
        return kept, tables.rows(kept)
    nowhere = np.full(len(alive), NONE, np.int32)
    return kept[:1], replace(tables.rows(kept[:1], nowhere), start=0)


def trim(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Deterministic:
    """Keep only the start and the states on the path of some accepted word.

    A probabilistic DFA keeps every reachable state, as even one that never ends has probability.

    >>> from neuromata import DFA
    >>> trim(DFA({"p": {"a": "p", "b": "trap"}}, accepting="p")).states
    ('p',)

    Raises:
        LimitError: if an NFA has too many subsets.
    """
    machine = determinize(machine, limits=limits)
    if not machine.is_probabilistic:
        return with_tables(machine, *useful(machine.tables))
    kept = reachable(machine.tables)
    return with_tables(machine, kept, machine.tables.rows(kept))


def widened(machine: Deterministic, inputs: Word) -> Tables:
    """Return the tables over other inputs, without counts. New symbols have no transitions."""
    tables = machine.tables
    if inputs == machine.inputs:
        return tables
    own = numbered(machine.inputs)
    epsilon = range(len(own), tables.targets.shape[1])
    columns = [*(own.get(symbol, NONE) for symbol in inputs), *epsilon]

    def widen(table: Ints) -> Ints:
        return np.pad(table, ((0, 0), (0, 1)), constant_values=NONE).take(columns, axis=1)

    writes = None if tables.writes is None else widen(tables.writes)
    chances = tables.probabilities
    if chances is not None:
        chances = np.pad(chances, ((0, 0), (0, 1))).take([*columns, len(own)], axis=1)
    return Tables(
        widen(tables.targets), tables.accepting, tables.start, writes, tables.shows, chances
    )


def with_sink(targets: Ints) -> Ints:
    """Return the targets with an extra last state, which all missing transitions enter for good."""
    padded = np.pad(targets, ((0, 1), (0, 0)), constant_values=NONE)
    padded[padded < 0] = len(targets)
    return padded


def paired(left: Tables, right: Tables, limits: Limits) -> tuple[Ints, Ints, Ints]:
    """Run two machines side by side, and return the pairs of states that some word reaches.

    The result is each pair's left state, its right state, and the pairs' table of targets. Each
    side is first given a sink, as by `with_sink`.
    """
    width, size = left.targets.shape[1], len(right.targets) + 1
    most = min(limits.states, limits.table_cells // max(1, width))
    pairs, cells = sized_kernel(kernels.product, left.targets.size * size)(
        with_sink(left.targets), with_sink(right.targets), (left.start, right.start), most
    )
    limits.check("states", len(pairs), "the product has too many states")
    limits.check("table_cells", len(pairs) * width, "the product fills too many cells")
    return pairs // size, pairs % size, cells.reshape(len(pairs), width)


def joint_inputs(*alphabets: Iterable[str]) -> Word:
    return checked_names(dict.fromkeys(s for alphabet in alphabets for s in alphabet), "input")


def complete(
    machine: Machine,
    *,
    inputs: Iterable[str] = (),
    output: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Deterministic:
    """Send missing transitions, also those on any further `inputs`, to a new sink.

    The sink of an acceptor or an extended Mealy machine rejects, so behaviour stays the same.
    A Mealy or Moore machine writes `output` there. A probabilistic DFA that needs a sink becomes
    a plain DFA, with a warning.

    >>> from neuromata import DFA
    >>> complete(DFA({"p": {"a": "p"}}, accepting="p"), inputs="b").states
    ('p', 'sink')

    Raises:
        NeuromataError: if a Mealy or Moore machine needs an `output` and has none.
    """
    machine = determinize(over(machine, inputs := tuple(inputs), limits), limits=limits)
    alphabet = joint_inputs(machine.inputs, inputs)
    if machine.is_complete and alphabet == machine.inputs:
        return machine
    machine = dropping_probabilities(machine, "a sink is never entered and never ends")
    always_writes = not kind_of(machine).rejecting_states
    outputs, filler = machine.outputs, NONE
    if always_writes or kind_of(machine).outputs_on_states:
        if output is None:
            raise NeuromataError("completing this machine needs an output for its new transitions")
        outputs = tuple(dict.fromkeys((*outputs, output)))
        filler = outputs.index(output)
    tables = widened(machine, alphabet)
    targets = np.pad(tables.targets, ((0, 1), (0, 0)), constant_values=NONE)
    missing = targets < 0
    if kind_of(machine).epsilon_moves:
        missing &= missing[:, -1:]
        missing[:, -1] = False
    targets[missing] = machine.state_count
    writes = shows = None
    if tables.writes is not None:
        writes = np.pad(tables.writes, ((0, 1), (0, 0)), constant_values=NONE)
        writes[missing] = filler
    if tables.shows is not None:
        shows = np.append(tables.shows, filler)
    accepting = np.append(tables.accepting, always_writes)
    given = given_names(machine)
    names = None if given is None else (*given, fresh_name("sink", given))
    completed = Tables(targets, accepting, tables.start, writes, shows)
    return machine.from_tables(completed, alphabet, outputs, names)
