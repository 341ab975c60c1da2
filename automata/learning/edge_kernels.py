"""Kernels that run a table on a prefix tree, and keep its description length as edges move.

To *enter* a node adds its edge and its observations to a `Usage`, and to *leave* it takes them out
again. A *move* leaves the nodes below the uses of an edge, and then makes a *trial* of each other
target: it enters those nodes until it is clearly behind. `description.py` explains the prices.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.automata.learning.prefix_tree import PrefixTree

STATES, EDGES, ERRORS = range(3)
"""The places in `Usage.counts`."""
MACHINE, DATA = range(2)
"""The places in `Usage.sums`."""
_NODES_PER_CHECK = 8
"""A trial's bits are summed after this many nodes, as that costs about as much as one node."""
_SCANNED_PER_STEP = 40
"""Looking for an edge's uses counts as one step for this many nodes of the tree."""
_SCANNED_AT_ONCE = 64
"""Blocks of this many nodes are searched with vector instructions."""
_CELLS_PER_NODE = 100
"""Copying this many cells takes about as long as leaving one node."""
_ROUNDING_BITS = 1e-4
"""Bits are sums of floats, so a smaller saving is none."""
_index = cast(Callable[[Any], int], np.uint32)
"""An unsigned index spares numba's test for a negative one."""


class Prices(NamedTuple):
    """The parts of the description length, as tables of bits."""

    log_factorials: Floats
    labels: Floats
    """The bits of giving each slot each class."""
    errors: Floats
    """The bits of all errors, by their number."""
    outcomes: Floats
    """For prediction: what a state saves, by how often it saw one class."""
    trials: Floats
    """For prediction: what a state costs, by how often it saw any class."""
    free_targets: Ints
    """The edges of a prior machine, which cost nothing; −1 elsewhere."""
    walks: Ints
    """How many accepted words pass each node, and how many end there. Empty unless they count."""


class Usage(NamedTuple):
    """A table, and the counts from running the tree on it."""

    targets: Ints
    """Flat: the edge of a state and a symbol is `state * width + symbol`."""
    node_states: Ints
    node_edges: Ints
    cells: Ints
    """The memory of all the arrays below, so that one copy saves or restores them."""
    sums: Floats
    counts: Ints
    uses: Ints
    """How many nodes take each edge."""
    entries: Ints
    """How many edges in use enter each state, and one more for a state that is given."""
    tally: Ints
    """How often each slot saw each class."""
    seen: Ints
    """How often each slot saw any class."""
    majority: Ints
    walked: Ints
    """How often the accepted words left each state by each symbol, by their end, and in all."""


class Sweep(NamedTuple):
    """A list of moves, and how to choose a target in each."""

    moves: Ints
    """An edge, or `~state` for all the edges that enter a state."""
    gumbel: Floats
    """Target t in move m is granted `gumbel[draws[m] + t]` bits. With zeros, the best one wins."""
    draws: Ints
    cutoff: float
    """A trial ends when it is this many bits behind the present target."""
    splits: bool
    """Whether a copy of the present target is on offer, as if the new state cost nothing."""
    margins: Floats
    """Filled in: by how many bits the chosen target beat the next."""


class Scratch(NamedTuple):
    """What one move works with."""

    nodes: Ints
    """The nodes below the edges that move."""
    present_bits: Floats
    """The bits after each of those nodes, with the present target."""
    edges: Ints
    """The edges that move."""
    offered: Ints
    """`Usage.entries` before the move: the states with any are on offer."""
    entered: Ints
    """`Usage.cells` before the move."""
    left: Ints
    """`Usage.cells` without the nodes."""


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
    """Return the bits of `amount` more of an outcome that was seen `before` times in `total`."""
    trials = prices.trials[_index(total + amount)] - prices.trials[_index(total)]
    outcomes = prices.outcomes[_index(before + amount)] - prices.outcomes[_index(before)]
    return float(trials - outcomes)


@inlined
def _observe(tree: PrefixTree, prices: Prices, usage: Usage, slot: int, at: int, sign: int) -> None:
    """Add the tree's observation number `at` to the slot, or take it out with the sign −1."""
    tally, seen, amount = usage.tally, _index(tree.classes[at]), sign * tree.amounts[at]
    before, total = tally[slot, seen], usage.seen[slot]
    old = new = _index(usage.majority[slot])
    most = tally[slot, old]
    tally[slot, seen], usage.seen[slot] = before + amount, total + amount
    if tree.predicts:
        usage.sums[DATA] += _predicting_bits(prices, before, total, amount)
        return
    # With more than half of the slot before and after, the majority stays.
    if total == 0 or 2 * tally[slot, old] <= total + amount:
        for other in range(tally.shape[1]):
            lead = tally[slot, other] - tally[slot, new]
            if lead > 0 or (lead == 0 and prices.labels[slot, other] < prices.labels[slot, new]):
                new = _index(other)
        usage.majority[slot] = new
        if total + amount > 0:
            usage.sums[MACHINE] += prices.labels[slot, new]
        if total > 0:
            usage.sums[MACHINE] -= prices.labels[slot, old]
    usage.counts[ERRORS] += amount - (tally[slot, new] - most)


@inlined
def _walk(prices: Prices, usage: Usage, state: int, outcome: int, amount: int) -> None:
    """Count that `amount` accepted words go on from the state with this symbol, or end."""
    before, total = usage.walked[state, outcome], usage.walked[state, -1]
    usage.sums[DATA] += _predicting_bits(prices, before, total, amount)
    usage.walked[state, outcome], usage.walked[state, -1] = before + amount, total + amount


@inlined
def _follow(tree: PrefixTree, usage: Usage, node: int) -> None:
    """Note which edge the node takes from its parent's state, and which state it reaches."""
    source = usage.node_states[_index(tree.parents[node])]
    edge = _index(source * tree.width + tree.symbols[node])
    usage.node_states[node], usage.node_edges[node] = usage.targets[edge], edge


@inlined
def _count(tree: PrefixTree, prices: Prices, usage: Usage, node: int, sign: int) -> None:
    """Enter a node that was followed, with the sign 1, or leave it, with −1."""
    edge, state = _index(usage.node_edges[node]), _index(usage.node_states[node])
    usage.uses[edge] += sign
    first_or_last = usage.uses[edge] == (1 if sign > 0 else 0)
    if first_or_last and state != prices.free_targets[edge]:
        before, logs = usage.entries[state], prices.log_factorials
        usage.entries[state] += sign
        usage.counts[EDGES] += sign
        if before == 0 or before + sign == 0:
            usage.counts[STATES] += sign
        usage.sums[MACHINE] -= logs[before + sign] - logs[before]
    if len(prices.walks) and prices.walks[node, 0]:
        source = _index(usage.node_states[_index(tree.parents[node])])
        _walk(prices, usage, source, _index(tree.symbols[node]), sign * prices.walks[node, 0])
        if prices.walks[node, 1]:
            _walk(prices, usage, state, _index(tree.width), sign * prices.walks[node, 1])
    for at in range(_index(tree.offsets[node]), _index(tree.offsets[node + 1])):
        _observe(tree, prices, usage, edge if tree.on_edges else state, at, sign)


@kernel
def run_table(tree: PrefixTree, prices: Prices, usage: Usage) -> float:
    """Enter every node, from state 0, and return the description length."""
    for at in range(_index(tree.offsets[1])):
        _observe(tree, prices, usage, _index(0), at, 1)
    for node in range(1, len(tree.parents)):
        _follow(tree, usage, _index(node))
        _count(tree, prices, usage, _index(node), 1)
    return _bits(prices, usage)


@inlined
def _enter(
    tree: PrefixTree, prices: Prices, usage: Usage, nodes: Ints, rival: Floats, cutoff: float
) -> int:
    """Enter `nodes` until the bits are `cutoff` behind `rival`. Returns how many were entered."""
    for place, node in enumerate(nodes):
        _follow(tree, usage, _index(node))
        _count(tree, prices, usage, _index(node), 1)
        if (place + 1) % _NODES_PER_CHECK == 0 and _bits(prices, usage) > rival[place] + cutoff:
            return place + 1
    return len(nodes)


@inlined
def _leave(tree: PrefixTree, prices: Prices, usage: Usage, nodes: Ints, bits: Floats) -> None:
    """Leave `nodes`, last first. Unless it is empty, `bits` gets what `_enter` compares with."""
    for place in range(len(nodes) - 1, -1, -1):
        if (place + 1) % _NODES_PER_CHECK == 0 and len(bits):
            bits[place] = _bits(prices, usage)
        _count(tree, prices, usage, _index(nodes[place]), -1)


@inlined
def _copy(source: Ints, destination: Ints) -> None:
    for cell in range(len(source)):
        destination[cell] = source[cell]


@inlined
def _nodes_below(tree: PrefixTree, keys: Ints, key: int, found: Ints) -> int:
    """Fill `found` with the subtrees of the nodes with this key, root aside, and count them."""
    count, stop, wanted = 0, 1, np.int32(key)
    for first in range(0, len(keys), _SCANNED_AT_ONCE):
        block, present = keys[first : first + _SCANNED_AT_ONCE], False
        for place in range(len(block)):
            present |= block[place] == wanted
        if not present:
            continue
        for node in range(max(first, stop), first + len(block)):
            if keys[_index(node)] == wanted and node >= stop:
                stop = tree.stops[node]
                for inner in range(node, stop):
                    found[_index(count + inner - node)] = inner
                count += stop - node
    return count


@inlined
def _find_moved(tree: PrefixTree, usage: Usage, move: int, scratch: Scratch) -> tuple[int, int]:
    """Fill `scratch` with the edges of a move and the nodes below them, and count both."""
    if move >= 0:
        scratch.edges[0], count, keys, key = move, 1, usage.node_edges, move
    else:
        count, keys, key = 0, usage.node_states, ~move
        for edge, target in enumerate(usage.targets):
            if target == key:
                scratch.edges[count] = edge
                count += 1
    return count, _nodes_below(tree, keys, key, scratch.nodes)


@inlined
def _spare_state(usage: Usage) -> int:
    for state, entries in enumerate(usage.entries):
        if entries == 0:
            return state
    return -1


@inlined
def _point(usage: Usage, edges: Ints, target: int) -> None:
    for edge in edges:
        usage.targets[edge] = target


@kernel
def sweep_edges(
    tree: PrefixTree, prices: Prices, usage: Usage, sweep: Sweep, scratch: Scratch
) -> tuple[int, int]:
    """In each move, try every state in use as the target, and take the best.

    Returns how many moves changed their target, and the steps of work. A step visits one node.
    """
    targets, width, present_bits = usage.targets, tree.width, scratch.present_bits
    # Fewer nodes than this are undone one by one, and more by a copy of all the counts.
    nodes_per_copy = len(usage.cells) // _CELLS_PER_NODE
    changes = steps = 0
    for number, move in enumerate(sweep.moves):
        if (usage.uses[move] if move >= 0 else usage.entries[~move]) == 0:
            continue
        old = targets[move] if move >= 0 else ~move
        edge_count, node_count = _find_moved(tree, usage, move, scratch)
        edges, nodes = scratch.edges[:edge_count], scratch.nodes[:node_count]
        steps += len(tree.parents) // _SCANNED_PER_STEP + len(nodes)
        splits = sweep.splits and move >= 0 and usage.entries[old] > 1
        clone = _spare_state(usage) if splits else -1
        _copy(usage.entries, scratch.offered)
        granted, machine_bits = sweep.gumbel[sweep.draws[number] :], _machine_bits(prices, usage)
        best, least, second = old, _bits(prices, usage) - granted[old] - _ROUNDING_BITS, np.inf
        saves = len(nodes) >= nodes_per_copy
        if saves:
            _copy(usage.cells, scratch.entered)
        _leave(tree, prices, usage, nodes, present_bits)
        if saves:
            _copy(usage.cells, scratch.left)
        furthest = 0
        for target, in_use in enumerate(scratch.offered):
            if target == clone:
                _copy(targets[old * width :][:width], targets[clone * width :])
            elif target == old or not in_use:
                continue
            _point(usage, edges, target)
            cutoff = np.inf if target == clone else sweep.cutoff
            done = _enter(tree, prices, usage, nodes, present_bits, cutoff)
            bits = _bits(prices, usage) - granted[target] if done == len(nodes) else np.inf
            if target == clone:
                bits += machine_bits - _machine_bits(prices, usage)
            if done < nodes_per_copy:
                _leave(tree, prices, usage, nodes[:done], present_bits[:0])
            else:
                _copy(scratch.left, usage.cells)
            _point(usage, edges, old)
            steps, furthest = steps + done, max(furthest, done)
            second = min(second, max(bits, least))
            if bits < least:
                best, least = target, bits - _ROUNDING_BITS
        sweep.margins[number] = second - least
        changes += best != old
        if best == old and saves:
            _copy(scratch.entered, usage.cells)
            for node in nodes[:furthest]:
                _follow(tree, usage, _index(node))
        else:
            _point(usage, edges, best)
            _enter(tree, prices, usage, nodes, present_bits, np.inf)
    return changes, steps
