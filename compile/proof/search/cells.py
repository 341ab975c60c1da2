"""A box for each cell of hidden space that is reached, for trained RNNs, GRUs and LSTMs.

A cell is the part of hidden space that is nearest to its centre. An image that is far from every
centre starts a new cell. Sinks and the other states need opposite settings, so each part gets a
fixpoint of its own, and is cut finer by itself where it fails.

Outside the sinks, the network stretches a box for some steps before it contracts it. So a box is
followed as a zonotope for many symbols before it becomes a box again.

In a sink every word goes on, so nothing can be followed far. But the units saturate there, and
wide boxes hold under plain intervals. An LSTM's cell state counts up without end, and gets a box
that is in effect bounded on one side only.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.proof.search.attempts import NoInvariant, OutOfSteps, ProofAttempt
from neuromata.compile.proof.search.fixpoint import Key, fixpoint
from neuromata.compile.proof.trusted.boxes import Boxes
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box, Region

_RADII_AND_UNROLLINGS = (0.03, 32), (0.01, 8), (0.1, 4)
_SINK_RADII = 0.5, 0.2, 0.1, 0.05
_MOST_ZONOTOPES = 16
"""Once a box has branched into this many, they become boxes again."""
_DIRECTIONS_PER_UNIT = 4
"""A zonotope keeps only so many, as each step adds one for each unit."""
_MOST_UNITS = 512
_BOXES_PER_BATCH = 256
_SATURATED = 4.0
"""tanh of this is within 0.001 of 1, so a bound beyond it might as well be far beyond."""
_CAUTIOUS_MOVES = 4
"""A bound that has moved more often than this overshoots by more than it had to move."""
_SLACK = 1e-7
"""Around a box, so that it still holds where another CPU rounds the checker's bounds otherwise."""


def by_cells(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[ProofAttempt]:
    """Try cells of a few sizes."""
    if step.start.low.size > _MOST_UNITS:
        return
    for radius, unrolling in _RADII_AND_UNROLLINGS:
        name = f"cells of radius {radius}, each followed for up to {unrolling} symbols"
        yield ProofAttempt(name, partial(_find, step, table, radius, unrolling, budget))


def _find(
    step: Enclosure[Any], table: AnswerTable, radius: float, unrolling: int, budget: int
) -> Boxes:
    """Return boxes for the states outside the sinks, followed by boxes for the sinks."""
    sinks = (table.targets == np.arange(len(table.targets))[:, None]).all(axis=1)
    key = _CellKey(step, table, radius, unrolling, sinks)
    key.cover(step.start, np.array([table.start]))
    # A zonotope's image costs the square of the state's size.
    outside = fixpoint(key, min(budget, budget * 64**2 // step.start.low.size**2))
    inside = _find_in_sinks(step, table, *key.exits(), 2 * budget)
    return Boxes(
        np.concatenate([outside.low, inside.low]),
        np.concatenate([outside.high, inside.high]),
        np.concatenate([outside.states, inside.states]),
        np.repeat([unrolling, 1], [len(outside.states), len(inside.states)]),
        directions=outside.directions,
    )


def _find_in_sinks(
    step: Enclosure[Any], table: AnswerTable, entries: Box, states: Ints, budget: int
) -> Boxes:
    """Return boxes that hold every run from the `entries` on, with the largest cells that do."""
    for radius in _SINK_RADII:
        key = _CellKey(step, table, radius, 1, np.zeros(len(table.targets), bool))
        key.cover(entries, states)
        try:
            return fixpoint(key, budget)
        except NoInvariant as failure:
            cause = failure
    raise cause if isinstance(cause, OutOfSteps) else NoInvariant(f"in a sink, {cause}")


class _CellKey(Key):
    """An image goes to the cell with the nearest centre, unless its state is among the `ends`."""

    def __init__(
        self, step: Enclosure[Any], table: AnswerTable, radius: float, unrolling: int, ends: Bools
    ) -> None:
        super().__init__(step, table)
        self._radius, self.unrolling, self._ends = radius, unrolling, ends
        self.batch = _BOXES_PER_BATCH if unrolling == 1 else 1
        self.directions = _DIRECTIONS_PER_UNIT * step.start.low.size
        self._centres = self._moves = step.start.low[:0]
        self._exits: dict[int, list[tuple[Box, Ints]]] = {}
        """For each cell, the images that entered the ends at its last visit."""

    def exits(self) -> tuple[Box, Ints]:
        """Return the boxes in which runs enter the ends, and those states."""
        parts = [part for visit in self._exits.values() for part in visit]
        boxes, states = zip(*parts, strict=True)
        return Box.concatenate(boxes, axis=0), np.concatenate(states)

    def absorb(self, images: Region, states: Ints, sources: Ints, depth: int) -> Bools | None:
        ended = self._ends[states]
        if depth == 1:
            self._exits[sources[0]] = []
        self._exits[sources[0]].append((Box(images.low[ended], images.high[ended]), states[ended]))
        outside = ~ended & ~self._holds(images, states)
        if depth < self.unrolling and outside.sum() < _MOST_ZONOTOPES:
            return np.asarray(outside)
        self.cover(images[outside], states[outside])
        return None

    def _distances(self, points: Array, states: Ints) -> Array:
        """Return each point's distance from each centre, or infinity if their states differ."""
        from scipy.spatial.distance import cdist

        distances = cdist(points, self._centres, "chebyshev")
        return np.where(states[:, None] == self.boxes.states, distances, np.inf)

    def _holds(self, regions: Region, states: Ints) -> Bools:
        """Return whether the nearest cell's box holds each region."""
        cells = self._distances(self.step.network.hidden(regions.middle), states).argmin(axis=1)
        boxes = self.boxes[cells]
        within = (boxes.low <= regions.low) & (regions.high <= boxes.high)
        return np.asarray(within.all(axis=1) & (self.boxes.states[cells] == states))

    def cover(self, regions: Region, states: Ints) -> None:
        """Make the nearest cell's box hold each region, after starting cells for the far ones."""
        if not len(states):
            return
        points, new = self.step.network.hidden(regions.middle), []
        nearest = self._distances(points, states).min(axis=1, initial=np.inf)
        far = np.flatnonzero(nearest > self._radius)
        while len(far):
            new.append(first := far[0])
            apart = np.abs(points[far] - points[first]).max(axis=1) > self._radius
            far = far[apart | (states[far] != states[first])]
        if new:
            self._centres = np.vstack([self._centres, points[new]])
            self._moves = np.vstack([self._moves, np.zeros_like(points[new])])
            self.boxes.add(Box(regions.low[new], regions.high[new]).widened(_SLACK), states[new])
        self.boxes.enlarge(self._distances(points, states).argmin(axis=1), regions, self._overshoot)

    def _overshoot(self, cells: Ints, needed: Box) -> Box:
        old = self.boxes[cells]
        self._moves[cells] += (needed.low < old.low) | (needed.high > old.high)
        moves = self._moves[cells]
        return Box(-_raised(-old.low, -needed.low, moves), _raised(old.high, needed.high, moves))


def _raised(old: Array, needed: Array, moves: Array) -> Array:
    """Return upper bounds above those needed, and the further the more often they have moved."""
    raised = needed + (needed - old) * moves / _CAUTIOUS_MOVES + _SLACK
    raised[(moves > _CAUTIOUS_MOVES) & (raised > _SATURATED)] *= 2
    return np.asarray(raised)
