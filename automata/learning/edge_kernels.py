"""Kernels that run a table on a prefix tree, and keep its description length as edges move.

Entering a node adds its edge and its observations to a `Usage`, and leaving takes them out again.
So moving an edge costs only the nodes below its uses. `description.py` explains the prices.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.automata.learning.prefix_tree import PrefixTree

STATES, EDGES, ERRORS, STEPS = range(4)
"""The places in `Usage.counts`. A step, the measure of work, enters and leaves one node."""
MACHINE, DATA = range(2)
"""The places in `Usage.sums`."""
_CHECK_EVERY = 8
"""Nodes between two looks at a trial's bits, as a look costs about as much as a node."""
_SCANS_PER_STEP = 40
"""Looking for an edge's uses passes this many nodes in the time of one step."""
_ROUNDING = 1e-4
"""Bits are sums of floats, so a smaller saving is none."""


class Prices(NamedTuple):
    """Bits, as tables."""

    log_factorials: Floats
    labels: Floats
    """Of giving each slot each class."""
    errors: Floats
    """By the number of errors."""
    outcomes: Floats
    """For prediction: what a state saves, by how often it saw one class,"""
    trials: Floats
    """and what it costs, by how often it saw any."""
    free_targets: Ints
    """The edges of a prior machine, which cost nothing; −1 elsewhere."""
    walks: Ints
    """How many accepted words pass each node, and how many end there. Empty unless they count."""


class Usage(NamedTuple):
    """A table, and what the tree makes of it."""

    targets: Ints
    """Flat: the edge of a state and a symbol is `state * width + symbol`."""
    node_states: Ints
    node_edges: Ints
    uses: Ints
    """The nodes that take each edge."""
    entries: Ints
    """The edges in use that enter each state, and one more for a state that is given."""
    tally: Ints
    """The classes seen in each slot."""
    seen: Ints
    majority: Ints
    walked: Ints
    """How often the accepted words left each state by each symbol, by their end, and in all."""
    counts: Ints
    sums: Floats


class Sweep(NamedTuple):
    """A list of moves, and how to choose in each."""

    moves: Ints
    """An edge, or `~state` for all the edges that enter a state."""
    luck: Floats
    """Bits granted to target t in move m, at `luck[draws[m] + t]`. Gumbel noise samples."""
    draws: Ints
    cutoff: float
    """A trial ends when it is this many bits behind the present target."""
    splits: bool
    """Whether a copy of the present target is on offer, as if the new state cost nothing."""
    margins: Floats
    """Filled in: by how many bits the chosen target beat the next."""


@inlined
def _machine_bits(prices: Prices, usage: Usage) -> float:
    states, edges, logs = usage.counts[STATES], usage.counts[EDGES], prices.log_factorials
    bits = logs[states + edges - 1] - 2 * logs[states - 1] + usage.sums[MACHINE]
    return float(bits)


@inlined
def _bits(prices: Prices, usage: Usage) -> float:
    data = prices.errors[usage.counts[ERRORS]] + usage.sums[DATA]
    return float(_machine_bits(prices, usage) + data)


@inlined
def _predicting_bits(prices: Prices, before: int, total: int, amount: int) -> float:
    """The bits of `amount` more of an outcome that a state has seen `before` times in `total`."""
    trials = prices.trials[total + amount] - prices.trials[total]
    return float(trials - (prices.outcomes[before + amount] - prices.outcomes[before]))


@inlined
def _observe(
    tree: PrefixTree, prices: Prices, usage: Usage, slot: int, seen: int, amount: int
) -> None:
    tally, before, total = usage.tally, usage.tally[slot, seen], usage.seen[slot]
    if tree.predicts:
        usage.sums[DATA] += _predicting_bits(prices, before, total, amount)
    old = new = usage.majority[slot]
    most = tally[slot, old]
    tally[slot, seen], usage.seen[slot] = before + amount, total + amount
    if tree.predicts:
        return
    # With more than half of the slot before and after, the majority stays.
    if total == 0 or 2 * tally[slot, old] <= total + amount:
        for other in range(tally.shape[1]):
            lead = tally[slot, other] - tally[slot, new]
            if lead > 0 or (lead == 0 and prices.labels[slot, other] < prices.labels[slot, new]):
                new = other
        usage.majority[slot] = new
        usage.sums[MACHINE] += (total + amount > 0) * prices.labels[slot, new]
        usage.sums[MACHINE] -= (total > 0) * prices.labels[slot, old]
    usage.counts[ERRORS] += amount - (tally[slot, new] - most)


@inlined
def _walk(prices: Prices, usage: Usage, state: int, outcome: int, amount: int) -> None:
    before, total = usage.walked[state, outcome], usage.walked[state, -1]
    usage.sums[DATA] += _predicting_bits(prices, before, total, amount)
    usage.walked[state, outcome], usage.walked[state, -1] = before + amount, total + amount


@inlined
def _count(tree: PrefixTree, prices: Prices, usage: Usage, node: int, sign: int) -> None:
    """Enter a node other than the root, with the sign 1, or leave it, with −1."""
    edge = usage.node_states[tree.parents[node]] * tree.width + tree.symbols[node]
    state = usage.targets[edge]
    usage.node_states[node], usage.node_edges[node] = state, edge
    usage.uses[edge] += sign
    if usage.uses[edge] == (sign > 0) and state != prices.free_targets[edge]:
        before, logs = usage.entries[state], prices.log_factorials
        usage.entries[state] += sign
        usage.counts[EDGES] += sign
        usage.counts[STATES] += sign * (before == (sign < 0))
        usage.sums[MACHINE] -= logs[before + sign] - logs[before]
    if len(prices.walks) and prices.walks[node, 0]:
        source = usage.node_states[tree.parents[node]]
        _walk(prices, usage, source, tree.symbols[node], sign * prices.walks[node, 0])
        _walk(prices, usage, state, tree.width, sign * prices.walks[node, 1])
    slot = edge if tree.on_edges else state
    for at in range(tree.offsets[node], tree.offsets[node + 1]):
        _observe(tree, prices, usage, slot, tree.classes[at], sign * tree.amounts[at])


@kernel
def run_table(tree: PrefixTree, prices: Prices, usage: Usage) -> float:
    """Enter every node, from state 0. Returns the description length."""
    for at in range(tree.offsets[1]):
        _observe(tree, prices, usage, 0, tree.classes[at], tree.amounts[at])
    for node in range(1, len(tree.parents)):
        _count(tree, prices, usage, node, 1)
    return _bits(prices, usage)


@kernel
def _enter(
    tree: PrefixTree, prices: Prices, usage: Usage, nodes: Ints, pace: Floats, cutoff: float
) -> int:
    """Enter `nodes` until the bits are `cutoff` behind `pace`. Returns how many were entered."""
    for place in range(len(nodes)):
        _count(tree, prices, usage, nodes[place], 1)
        if place % _CHECK_EVERY == _CHECK_EVERY - 1 and _bits(prices, usage) > pace[place] + cutoff:
            return place + 1
    return len(nodes)


@kernel
def _leave(tree: PrefixTree, prices: Prices, usage: Usage, nodes: Ints, pace: Floats) -> None:
    """Leave `nodes`, last first. Unless it is empty, `pace` gets the bits on the way."""
    for place in range(len(nodes) - 1, -1, -1):
        if place % _CHECK_EVERY == _CHECK_EVERY - 1 and len(pace):
            pace[place] = _bits(prices, usage)
        _count(tree, prices, usage, nodes[place], -1)
    usage.counts[STEPS] += len(nodes)


@inlined
def _nodes_below(tree: PrefixTree, keys: Ints, key: int, found: Ints) -> int:
    count, node = 0, 1
    while node < len(keys):
        if keys[node] == key:
            for inner in range(node, tree.stops[node]):
                found[count] = inner
                count += 1
            node = tree.stops[node]
        else:
            node += 1
    return count


@kernel
def sweep_edges(
    tree: PrefixTree, prices: Prices, usage: Usage, sweep: Sweep, scratch: Ints, pace: Floats
) -> int:
    """In each move, try every state in use as the target. Returns how many moves changed it."""
    targets, width, changes = usage.targets, tree.width, 0
    found, group, offered = scratch[0], scratch[1], scratch[2]
    for number, move in enumerate(sweep.moves):
        if (usage.uses[move] if move >= 0 else usage.entries[~move]) == 0:
            continue
        old, size = targets[move] if move >= 0 else ~move, 0
        for edge in range(max(move, 0), move + 1 if move >= 0 else len(targets)):
            group[size] = edge
            size += targets[edge] == old
        keys = usage.node_edges if move >= 0 else usage.node_states
        nodes = found[: _nodes_below(tree, keys, move if move >= 0 else old, found)]
        usage.counts[STEPS] += len(keys) // _SCANS_PER_STEP
        clone, splits = -1, move >= 0 and sweep.splits and usage.entries[old] > 1
        for state in range(len(usage.entries)):
            offered[state] = usage.entries[state] > 0 and state != old
            if splits and clone < 0 and usage.entries[state] == 0:
                clone, offered[state] = state, True

        luck, machine = sweep.luck[sweep.draws[number] :], _machine_bits(prices, usage)
        best, least, second = old, _bits(prices, usage) - luck[old] - _ROUNDING, np.inf
        _leave(tree, prices, usage, nodes, pace)
        for target in range(len(usage.entries)):
            if not offered[target]:
                continue
            for symbol in range(width if target == clone else 0):
                targets[clone * width + symbol] = targets[old * width + symbol]
            for edge in group[:size]:
                targets[edge] = target
            cutoff = np.inf if target == clone else sweep.cutoff
            done = _enter(tree, prices, usage, nodes, pace, cutoff)
            bits = _bits(prices, usage) - luck[target] if done == len(nodes) else np.inf
            if target == clone:
                bits += machine - _machine_bits(prices, usage)
            _leave(tree, prices, usage, nodes[:done], pace[:0])
            for edge in group[:size]:
                targets[edge] = old
            second = min(second, max(bits, least))
            if bits < least:
                best, least = target, bits - _ROUNDING
        for edge in group[:size]:
            targets[edge] = best
        _enter(tree, prices, usage, nodes, pace, np.inf)
        sweep.margins[number] = second - least
        changes += best != old
    return changes
