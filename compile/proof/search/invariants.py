"""Searching for invariants. Nothing here is trusted: the checker judges what is found."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Ints
from neuromata.automata.tables import NONE
from neuromata.compile.proof.trusted import checker, images
from neuromata.compile.proof.trusted.checker import Bands, Boxes
from neuromata.compile.proof.trusted.zones import Zone
from neuromata.compile.targets.bound import weight_bound
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.architectures.recurrent import RecurrentNetwork
from neuromata.neural.decoding import Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start
from neuromata.neural.rounding import TANH_ABSOLUTE

_ITERATIONS = 600
_MOST_HISTORY = 4
_HISTORY_FLOATS = 1_500_000, 100_000
"""The most floats in one pass over all boxes: for up to two symbols of history, and for more."""
_PLAIN_FLOATS = 10_000_000
_MOST_OPEN_ZONES = 256
_PATIENCE = 1.2


def wiring(network: CompiledNetwork) -> AnswerTable:
    """What the network would do if its units were exactly 0 and 1: a guess at its machine."""
    feeds, controls = network.feeds.T, network.controls
    on = {name: feeds[:, 2 + controls.index(name)] >= 0 for name in controls}
    everywhere = np.ones_like(feeds[:, 0], bool)
    advance, defined = on.get("advance", everywhere), on.get("defined", everywhere)
    output = (
        feeds[:, 1] >= 0 if network.is_acceptor else np.maximum(feeds[:, 1] - network.units, NONE)
    )
    accepting = output if network.is_acceptor else on.get("accepting", everywhere) & advance
    labels = Reading(output.astype(int), accepting.astype(bool), advance).labels
    start, first = int(network.initial_state.argmax()), int(read_start(network).labels[0])
    return AnswerTable(
        np.where(defined, feeds[:, 0], NONE), labels, start, first, len(network.inputs)
    )


def find_bands(network: CompiledNetwork) -> Bands:
    """Widen the initial state's bands until a step stays within them, if it ever does."""
    x = np.sort(network.initial_state.astype(float))
    bands = Bands(x[:-1].max(initial=0), x[-1])
    for _ in range(50 * _ITERATIONS):
        after = checker.next_bands(network, bands)
        if (after.low <= bands.low and after.high >= bands.high) or not after.low < after.high:
            break
        bands = Bands(max(bands.low, after.low * (1 + 1e-6)), min(bands.high, after.high - 1e-7))
    return bands


@dataclass(frozen=True, eq=False)
class Histories:
    """A machine unfolded by its last few input lines. Node 0 is the start."""

    length: int
    states: Ints
    targets: Ints


def histories(table: AnswerTable, units: int) -> Iterator[Histories]:
    """Ever longer histories, while a box for each is affordable."""
    rows, width = table.targets.tolist(), table.targets.shape[1]
    for length in range(_MOST_HISTORY + 1):
        most = (_HISTORY_FLOATS[length > 2] if length else _PLAIN_FLOATS) // (units * width + 1)
        nodes: list[tuple[int, tuple[int, ...]]] = [(table.start, (NONE,))]
        numbers, targets = {nodes[0]: 0}, []
        for state, past in nodes:
            if len(nodes) > most:
                return
            for line, target in enumerate(rows[state]):
                node = target, (line, *past)[:length]
                if target >= 0 and numbers.setdefault(node, len(nodes)) == len(nodes):
                    nodes.append(node)
                targets.append(numbers.get(node, NONE))
        states = np.array([state for state, _ in nodes])
        yield Histories(length, states, np.array(targets, int).reshape(len(nodes), width))


def boxes_by_history(network: Network, table: AnswerTable, unfolded: Histories) -> Boxes | None:
    """One box for each node, grown until every step stays inside. For second-order networks."""
    start, count = images.first_state(network), len(unfolded.states)
    low, high = np.full((count, start.size), np.inf), np.full((count, start.size), -np.inf)
    low[0] = high[0] = start
    grown, moving = np.array([0]), table.moving[unfolded.states]
    for _ in range(_ITERATIONS + 2 * count):
        reached_low, reached_high = low.copy(), high.copy()
        for line in range(unfolded.targets.shape[1]):
            if not (nodes := grown[moving[grown] == (line == table.inputs)]).size:
                continue
            zone, scores = images.image(network, Zone.box(low[nodes], high[nodes]), line)
            if not images.says(network, scores, table.labels[unfolded.states[nodes], line]).all():
                return None
            going = np.flatnonzero((targets := unfolded.targets[nodes, line]) >= 0)
            np.minimum.at(reached_low, targets[going], zone.low[going])
            np.maximum.at(reached_high, targets[going], zone.high[going])
        lower, higher = reached_low < low, reached_high > high
        if not (grown := np.flatnonzero((lower | higher).any(axis=1))).size:
            return Boxes(low, high, unfolded.states)
        # A face that moves goes a little further, or it would creep towards its limit for ever.
        low[lower] = reached_low[lower] - _nudge(reached_low[lower])
        high[higher] = reached_high[higher] + _nudge(reached_high[higher])
    return None


def _nudge(faces: Array) -> Array:
    return np.asarray(1e-3 * np.minimum(np.abs(faces), np.abs(1 - faces)) + 1e-9)


def boxes_at_corners(network: RecurrentNetwork, table: AnswerTable) -> Boxes | None:
    """The paper's bands for a saturated tanh network: a box in each corner that it visits."""
    start, lines = network.start(), np.arange(table.inputs)
    corners, known = [(start, table.start)], set()
    for corner, state in corners:
        following = np.sign(network.step(np.tile(corner, (len(lines), 1)), lines))
        for vector, target in zip(following, table.targets[state].tolist(), strict=True):
            if (key := (vector.tobytes(), target)) not in known:
                known.add(key)
                corners.append((vector, target))
        if len(corners) > 2 * (len(start) + len(table.targets)) or (table.targets[state] < 0).any():
            return None
    signs, states = (np.array(column) for column in zip(*corners, strict=True))
    inner = signs * np.float64(1 - 2 * weight_bound(max(3, 2 * len(start) - 2)).epsilon0)
    outer = signs * np.float64(1 + 2 * TANH_ABSOLUTE)
    return Boxes(np.minimum(inner, outer), np.maximum(inner, outer), states)


def boxes_by_worklist(
    network: Network, table: AnswerTable, width: float, unrolling: int, budget: int
) -> Boxes | None:
    """Boxes no wider than `width`, wherever the network goes.

    An image that is narrow enough joins the nearest box of its state, or becomes a new one. A
    wider image is followed further, in the hope that the network contracts it. `budget` counts
    images of one region under one symbol.
    """
    start = images.first_state(network)
    cover, pending = _Cover(network, start, table.start), {0: None}
    batch = 1 if unrolling > 1 else 1 + _PLAIN_FLOATS // 10 // (start.size * table.inputs + 1)
    while pending:
        boxes = list(islice(pending, batch))
        for box in boxes:
            del pending[box]
        zone, states = Zone.box(cover.low[boxes], cover.high[boxes]), cover.states[boxes]
        for depth in range(unrolling):
            budget -= len(states) * table.inputs
            step = checker.advance(
                network, table, zone.correlated() if unrolling > 1 else zone, states
            )
            if step is None or budget < 0:
                return None
            # The longer an image has failed to contract, the wider a box it may have.
            (zone, states), allowed = step, width * _PATIENCE**depth
            changes = [
                cover.absorb(zone.low[n], zone.high[n], s, allowed) for n, s in enumerate(states)
            ]
            pending |= dict.fromkeys(box for box in changes if box is not None and box >= 0)
            wide = np.array([box is None for box in changes], bool)
            zone, states = zone[wide], states[wide]
            if not 0 < len(states) <= _MOST_OPEN_ZONES:
                break
        if len(states):
            return None
    return Boxes(cover.low, cover.high, cover.states, unrolling)


class _Cover:
    def __init__(self, network: Network, start: Array, state: int) -> None:
        self.low, self.high, self.states = start.copy(), start.copy(), np.array([state])
        self._seen = network.hidden

    def absorb(self, low: Array, high: Array, state: int, width: float) -> int | None:
        """The box that changed to hold this one; `NONE` if one held it; None if it is too wide."""
        own = np.flatnonzero(self.states == state)
        if ((self.low[own] <= low) & (high <= self.high[own])).all(axis=1).any():
            return NONE
        lows = np.vstack([np.minimum(self.low[own], low), low])
        highs = np.vstack([np.maximum(self.high[own], high), high])
        widths = self._seen(highs) - self._seen(lows)
        if not widths[-1].max() <= width:
            return None
        if (fitting := np.flatnonzero(widths[:-1].max(axis=1) <= width)).size:
            growth = (highs - lows)[fitting] - (self.high[own] - self.low[own])[fitting]
            best = fitting[growth.sum(axis=1).argmin()]
            box, extra = int(own[best]), 0.05 * (highs[best] - lows[best])
            self.low[box] = lows[best] - extra * (low < self.low[box])
            self.high[box] = highs[best] + extra * (high > self.high[box])
            return box
        self.low, self.high = np.vstack([self.low, low - 1e-9]), np.vstack([self.high, high + 1e-9])
        self.states = np.append(self.states, state)
        return len(self.states) - 1
