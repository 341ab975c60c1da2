"""A hard network is a transition table. These kernels run it on a prefix tree, and mend it."""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel


class Evidence(NamedTuple):
    """The prefix tree. Node n saw `classes[o]`, o in `offsets[n]:offsets[n + 1]`."""

    parents: Ints
    symbols: Ints
    offsets: Ints
    classes: Ints
    amounts: Ints
    on_edges: bool
    """Whether a class belongs to the transition into a node, and not to the node's state."""


class Prices(NamedTuple):
    """Description lengths in bits."""

    states: Floats
    """By the number of states in use that the prior does not have."""
    errors: Floats
    """By the number of errors. Empty if classes are to be predicted, not decided."""
    edit: float
    prior_targets: Ints
    prior_classes: Ints


class Usage(NamedTuple):
    states: Ints
    """At each node."""
    visits: Ints
    tally: Ints
    """Classes seen at each state, or on each transition."""


@inlined
def _enter(tree: Evidence, table: Ints, node: int, usage: Usage, sign: int) -> None:
    state = slot = 0
    if node:
        before, symbol = usage.states[tree.parents[node]], tree.symbols[node]
        state = table[before, symbol]
        slot = before * table.shape[1] + symbol if tree.on_edges else state
    usage.states[node] = state
    usage.visits[state] += sign
    for seen in range(tree.offsets[node], tree.offsets[node + 1]):
        usage.tally[slot, tree.classes[seen]] += sign * tree.amounts[seen]


@kernel
def description_length(table: Ints, usage: Usage, prices: Prices) -> float:
    """The bits of the machine, plus those of the sample given the machine."""
    known = len(prices.prior_targets)
    edits = errors = used = 0
    surprise = 0.0
    for state in range(len(table)):
        used += state >= known and usage.visits[state] > 0
        for symbol in range(table.shape[1] if state < known else 0):
            edits += table[state, symbol] != prices.prior_targets[state, symbol]
    for slot in range(len(usage.tally)):
        everything = most = 0
        for count in usage.tally[slot]:
            everything, most = everything + count, max(most, count)
        errors += everything - most
        if slot < len(prices.prior_classes):
            edits += usage.tally[slot, prices.prior_classes[slot]] < most
        for column in range(0 if len(prices.errors) else usage.tally.shape[1]):
            count = usage.tally[slot, column]
            if count:
                surprise += count * np.log2(everything / count) + np.log2(everything) / 2
    data = prices.errors[errors] if len(prices.errors) else surprise
    return float(prices.states[used] + prices.edit * edits + data)


@kernel
def run_table(tree: Evidence, table: Ints, usage: Usage) -> None:
    """Fill an empty `usage`. State 0 is the start."""
    for node in range(len(tree.parents)):
        _enter(tree, table, node, usage, 1)


@kernel
def redirect(
    tree: Evidence,
    table: Ints,
    edges: Ints,
    targets: Ints,
    usage: Usage,
    prices: Prices,
    trial: Usage,
    below: Ints,
) -> bool:
    """Give the (state, symbol) `edges` the one of `targets` that shortens the description most.

    The edges share a target now. The earliest of `targets` wins a tie. Returns whether bits were
    saved. Only the nodes below a use of the edges are run again. `trial` is scratch that shares
    `usage.states`, and `below` is scratch too.
    """
    best = old = table[edges[0, 0], edges[0, 1]]
    present = description_length(table, usage, prices)
    shortest = present + 1e-6
    _point(table, edges, -1)
    count = 0
    for node in range(1, len(tree.parents)):
        before = usage.states[tree.parents[node]]
        if before < 0 or table[before, tree.symbols[node]] < 0:
            below[count], usage.states[node] = node, -1
            count += 1
    _point(table, edges, old)
    for node in below[:count]:
        _enter(tree, table, node, usage, -1)
    for target in targets:
        _point(table, edges, target)
        for state in range(len(table)):
            trial.visits[state] = usage.visits[state]
        for slot in range(len(usage.tally)):
            for column in range(usage.tally.shape[1]):
                trial.tally[slot, column] = usage.tally[slot, column]
        for node in below[:count]:
            _enter(tree, table, node, trial, 1)
        bits = description_length(table, trial, prices)
        if bits < shortest:
            best, shortest = target, bits - 1e-6
    _point(table, edges, best)
    for node in below[:count]:
        _enter(tree, table, node, usage, 1)
    return bool(shortest < present - 1e-3)


@inlined
def _point(table: Ints, edges: Ints, target: int) -> None:
    for edge in range(len(edges)):
        table[edges[edge, 0], edges[edge, 1]] = target
