"""The judge of every proof. It searches for nothing, and imports no code that does.

An invariant is a set of regions of hidden space, each labelled with a state of a machine. If it
holds the initial vector, every step from a region says what the machine says, and every such
step ends in a region of the machine's next state, then by induction network and machine agree
on every word.
"""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.algorithms.reshape import reachable
from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.automata.tables import Tables
from neuromata.compile.proof.trusted import images
from neuromata.compile.proof.trusted.zones import Zone
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.decoding import UNDEFINED, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, traits_of

MAX_UNROLLING = 14
_MOST_ZONES = 4096


@dataclass(frozen=True)
class Bands:
    """The paper's regions: state i's unit is at least `high`, and all others at most `low`."""

    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Boxes:
    """A row per box. A step may take up to `unrolling` symbols to arrive in a box again."""

    low: Array
    high: Array
    states: Ints
    unrolling: int = 1

    def contain(self, zone: Zone, states: Ints) -> Bools:
        inside = np.zeros(len(states), bool)
        for box in np.flatnonzero(np.isin(self.states, states)):
            rows = np.flatnonzero((states == self.states[box]) & ~inside)
            within = (self.low[box] <= zone.low[rows]) & (zone.high[rows] <= self.high[box])
            inside[rows] = within.all(axis=1)
        return inside


def flaw(network: Network, table: AnswerTable, invariant: Bands | Boxes) -> str | None:
    """Why the invariant does not prove that the network follows the table, or None if it does."""
    if type(network) not in images.KNOWN:
        return "the network's arithmetic is unknown"
    if read_start(network).labels[0] != table.first_label:
        return "the answer before the first symbol is wrong"
    if table.moving.sum() > traits_of(network).patience:
        return "the network would give up on so many ε-moves"
    with np.errstate(all="ignore"):
        if isinstance(invariant, Boxes):
            return _flaw_in_boxes(network, table, invariant)
        if not isinstance(network, CompiledNetwork):
            return "bands prove only compiled networks"
        return _flaw_in_bands(network, invariant, table.start) or _flaw_in_wiring(network, table)


def advance(
    network: Network, table: AnswerTable, zone: Zone, states: Ints
) -> tuple[Zone, Ints] | None:
    """The zones after each line that can come next, or None if one may say the wrong thing."""
    zones, targets = [zone[:0]], [states[:0]]
    for line in range(table.targets.shape[1]):
        if not (rows := np.flatnonzero(table.moving[states] == (line == table.inputs))).size:
            continue
        following, scores = images.image(network, zone[rows], line)
        if not images.says(network, scores, table.labels[states[rows], line]).all():
            return None
        going = table.targets[states[rows], line] >= 0
        zones.append(following[going])
        targets.append(table.targets[states[rows[going]], line])
    fields = zip(*(vars(part).values() for part in zones[len(zones) > 1 :]), strict=True)
    return Zone(*map(np.concatenate, fields)), np.concatenate(targets)


def _flaw_in_boxes(network: Network, table: AnswerTable, boxes: Boxes) -> str | None:
    start = images.first_state(network)
    fits = boxes.low.shape == boxes.high.shape == (len(boxes.states), start.shape[1])
    known = ((boxes.states >= 0) & (boxes.states < len(table.targets))).all()
    if not (
        fits and known and (boxes.low <= boxes.high).all() and boxes.unrolling <= MAX_UNROLLING
    ):
        return "the boxes are malformed"
    if not boxes.contain(Zone.box(start, start), np.array([table.start]))[0]:
        return "no box holds the initial state"
    batch = 1 if boxes.unrolling > 1 else 1 + 2_000_000 // (start.size * table.targets.shape[1] + 1)
    for first in range(0, len(boxes.states), batch):
        rows = slice(first, first + batch)
        zone, states = Zone.box(boxes.low[rows], boxes.high[rows]), boxes.states[rows]
        for _ in range(boxes.unrolling):
            step = advance(
                network, table, zone.correlated() if boxes.unrolling > 1 else zone, states
            )
            if step is None:
                return "a step from a box may give the wrong output"
            outside = ~boxes.contain(*step)
            zone, states = step[0][outside], step[1][outside]
            if not 0 < len(states) <= _MOST_ZONES:
                break
        if len(states):
            return "a step from a box may leave the boxes"
    return None


def next_bands(network: CompiledNetwork, bands: Bands) -> Bands:
    """The worst case one step on: all the low units pull against the one that is high."""
    others = (network.units - 1) * bands.low
    error = images.structured_error(network, np.array(1.001 * network.sigmoid.ceiling + others))
    net_input = float(np.float32(network.gain)) * (bands.high - others) - error
    _, low = images.activate(network.sigmoid, -net_input, -net_input)
    high, _ = images.activate(network.sigmoid, net_input, net_input)
    return Bands(float(low), float(high))


def _flaw_in_bands(network: CompiledNetwork, bands: Bands, start: int) -> str | None:
    x, after, decoder = (
        network.initial_state.astype(float),
        next_bands(network, bands),
        traits_of(network).decoder,
    )
    if not (start < len(x) and x.min() >= 0 and x.max() <= 1.001 * network.sigmoid.ceiling):
        return "the initial state is out of range"
    if not (x[start] >= bands.high and np.delete(x, start).max(initial=0) <= bands.low):
        return "the initial state is outside the bands"
    if not (after.low <= bands.low and after.high >= bands.high):
        return "a step may leave the bands"
    if not (after.low <= np.float32(decoder.low) and after.high > np.float32(decoder.high)):
        return "an output may be neither low nor high"
    return None


def _flaw_in_wiring(network: CompiledNetwork, table: AnswerTable) -> str | None:
    """Within the bands, only what the high unit feeds goes high. Those must be the right units."""
    if table.targets.shape != network.feeds.T.shape[::2]:
        return "the machine does not have a state for each unit"
    reached = reachable(Tables(table.targets, table.moving, table.start))
    presented = table.moving[reached, None] == (np.arange(table.targets.shape[1]) == table.inputs)
    rows, lines = np.nonzero(presented)
    feeds, wanted = (
        network.feeds[lines, :, reached[rows]],
        Reading.of(table.labels[reached[rows], lines]),
    )
    unit = np.where(wanted.output == 1, 0, -1) if network.is_acceptor else wanted.output
    written = np.where(feeds[:, 1] < 0, -1, feeds[:, 1] - network.units)
    right = (feeds[:, 0] == table.targets[reached[rows], lines]) & (written == unit)
    for name, level in images.control_levels(network, wanted).items():
        raised = (
            feeds[:, 2 + network.controls.index(name)] >= 0 if name in network.controls else True
        )
        right &= level == raised
        if name == "defined":  # the last: once it is low, nothing else is read
            right |= (wanted.output == UNDEFINED) & np.logical_not(raised)
    return None if right.all() else "a weight disagrees with the machine"
