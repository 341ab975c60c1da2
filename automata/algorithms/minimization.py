"""Merging the states that no word tells apart, in O(n log n)."""

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.refinement import refined
from neuromata.automata.algorithms.reshape import useful
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, with_tables
from neuromata.automata.reachability import reachable
from neuromata.automata.tables import Tables

# Relative. Far above what a few float64 operations lose, and far below what any sample can show.
_ROUNDING = 1e-12


def minimize(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Deterministic:
    """Return the equivalent machine with the fewest states, in breadth-first order.

    A complete machine stays complete, and a partial one is left without a dead state. An
    extended Mealy machine has its states merged but no output moved from edge to edge, so a
    smaller equivalent one may exist. A probabilistic DFA has only those states merged that give
    every continuation the same probability and, if it has counts, in which the same continuations
    were seen. Their counts add up.

    >>> from neuromata import DFA
    >>> minimize(DFA({"p": {"a": "q"}, "q": {"a": "p"}}, accepting={"p", "q"})).states
    ('p',)

    Raises:
        LimitError: if an NFA has too many subsets.

    References:
        Hopcroft, "An n log n algorithm for minimizing states in a finite automaton", 1971.
    """
    machine = determinize(machine, limits=limits)
    if machine.is_complete or machine.is_probabilistic:
        kept = reachable(machine.tables)
        tables = machine.tables.rows(kept)
    else:
        kept, tables = useful(machine.tables)
    blocks = equivalence_classes(tables)
    if blocks[-1] == len(blocks) - 1:  # each state has a class of its own
        return with_tables(machine, kept, tables)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(blocks), prepend=-1))
    return with_tables(machine, kept[firsts], tables.rows(firsts, blocks))


def equivalence_classes(tables: Tables) -> Ints:
    """Return a number for each state, the same for those that behave alike step by step."""
    colours: Ints = tables.accepting.view(np.int8)
    if tables.shows is not None:
        colours = 2 * tables.shows + colours
    if tables.writes is not None:
        colours = number_rows(np.column_stack([colours, tables.writes]))
    if tables.probabilities is not None:
        colours = number_distributions(tables.probabilities)
    if tables.counts is not None:
        # Merging states with different seen steps would make paths that the sample never took.
        colours = number_rows(np.column_stack([colours, tables.counts > 0]))
    return refined(tables.targets, colours)


def number_distributions(probabilities: Floats, rounding: float = _ROUNDING) -> Ints:
    """Number the rows so that those within this relative rounding get the same number."""
    values, places = np.unique(probabilities, return_inverse=True)
    numbers = np.append(0, np.cumsum(np.diff(values) > rounding * values[1:]))
    return number_rows(numbers[places.reshape(probabilities.shape)])


def number_rows(rows: Ints) -> Ints:
    """Number the distinct rows, packing columns into one integer for as long as they fit."""
    keys, span = np.zeros(len(rows), np.int64), 1
    for column in rows.T:
        low = int(column.min())
        size = int(column.max()) - low + 1
        if span * size >= 2**62:
            keys, span = np.unique(keys, return_inverse=True)[1], len(rows)
        keys, span = keys * size + (column.astype(np.int64) - low), span * size
    return np.unique(keys, return_inverse=True)[1]
