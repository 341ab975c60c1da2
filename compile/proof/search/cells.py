"""For trained networks: hidden space is cut into cells as it is reached, with a box for each.

Sinks and the other states want opposite things, so each part is searched by itself, and cut finer
by itself where it fails.

In the other states the network is delicate. It stretches a box for some steps before it
contracts it, so a box is followed as a zonotope for many symbols before it is a box again.

In a sink every word goes on, so nothing can be followed far. But the units saturate there, and
wide boxes hold under plain intervals. An LSTM's cell counts up without end, and gets a box that is
bounded on one side only.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.proof.search.attempts import (
    SLACK,
    WRONG_OUTPUT,
    Attempt,
    NoInvariant,
    OutOfSteps,
)
from neuromata.compile.proof.trusted.boxes import Boxes, advance
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box, Region
from neuromata.compile.proof.trusted.zonotopes import Zonotope


@dataclass(frozen=True)
class _Plan:
    radius: float
    """An image whose middle is farther than this from every cell's centre starts a new cell."""
    depth: int = 1
    """The most symbols for which a box is followed."""


_LIVE_PLANS = _Plan(0.03, 32), _Plan(0.01, 8), _Plan(0.1, 4)
_SINK_PLANS = tuple(_Plan(radius) for radius in (0.5, 0.2, 0.1, 0.05))
_MOST_OPEN = 16
"""Once a box has branched into this many zonotopes, they become boxes again."""
_DIRECTIONS = 4
"""For each unit. A zonotope keeps so many, as each step adds one."""
_MOST_UNITS = 512
_BOXES_PER_BATCH = 256
_SATURATED = 4.0
"""tanh of this is within 0.001 of 1, so a bound beyond it might as well be far beyond."""
_FREE_MOVES = 4


def by_cells(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[Attempt]:
    for plan in _LIVE_PLANS if step.start.low.size <= _MOST_UNITS else ():
        name = f"cells of radius {plan.radius}, each followed for up to {plan.depth} symbols"
        yield Attempt(name, partial(_boxes, step, table, plan, budget))


def _boxes(step: Enclosure[Any], table: AnswerTable, plan: _Plan, budget: int) -> Boxes:
    sinks = (table.targets == np.arange(len(table.targets))[:, None]).all(axis=1)
    size = step.start.low.size
    live = _Cells(step, table, plan, sinks)
    # A zonotope's image costs the square of the state's size.
    live.close(step.start, np.array([table.start]), min(budget, budget * 64**2 // size**2))
    for sink_plan in _SINK_PLANS:
        absorbed = _Cells(step, table, sink_plan, np.zeros_like(sinks))
        try:
            absorbed.close(*live.exits, 2 * budget)
        except NoInvariant as failure:
            cause = failure
            continue
        low, high, states = (
            np.concatenate([vars(p)[name] for p in (live, absorbed)])
            for name in ("low", "high", "states")
        )
        depths = np.repeat([plan.depth, 1], [len(live.states), len(absorbed.states)])
        return Boxes(low, high, states, depths, directions=_DIRECTIONS * size)
    raise cause if isinstance(cause, OutOfSteps) else NoInvariant(f"in a sink, {cause}")


class _Cells:
    """Boxes that hold every run from some first regions on, until it enters one of the `ends`."""

    def __init__(self, step: Enclosure[Any], table: AnswerTable, plan: _Plan, ends: Bools) -> None:
        self._step, self._table, self._plan, self._ends = step, table, plan, ends
        self.low = self.high = self._centres = self._moves = step.start.low[:0]
        self.states, self._pending = np.zeros(0, int), np.zeros(0, bool)
        self._exits: dict[int, list[tuple[Box, Ints]]] = {}

    @property
    def exits(self) -> tuple[Box, Ints]:
        """The boxes in which runs enter the ends, and those states."""
        boxes, states = zip(
            *(part for parts in self._exits.values() for part in parts), strict=True
        )
        return Box.concatenate(boxes, axis=0), np.concatenate(states)

    def close(self, firsts: Box, states: Ints, budget: int) -> None:
        self._cover(firsts, states)
        batch = _BOXES_PER_BATCH if self._plan.depth == 1 else 1
        while (waiting := np.flatnonzero(self._pending)).size:
            for cells in np.split(waiting, range(batch, len(waiting), batch)):
                if (budget := budget - self._follow(cells)) < 0:
                    raise OutOfSteps

    def _follow(self, cells: Ints) -> int:
        """Do as the checker will, but cover what it would refuse. Returns the number of images."""
        self._pending[cells], exits, images = False, [], 0
        regions: Any = Box(self.low[cells], self.high[cells])
        states, tracked = self.states[cells], self._plan.depth > 1
        regions = Zonotope.around(regions) if tracked else regions
        for _ in range(self._plan.depth):
            images += len(states) * self._table.inputs
            regions = regions.correlated(_DIRECTIONS * self.low.shape[1]) if tracked else regions
            if (
                reached := advance(self._step, self._table, self._step.prepare(regions), states)
            ) is None:
                raise NoInvariant(WRONG_OUTPUT)
            regions, states = reached
            ended = self._ends[states]
            exits.append((Box(regions.low[ended], regions.high[ended]), states[ended]))
            going = ~ended & ~self._hold(regions, states)
            regions, states = regions[going], states[going]
            if not 0 < len(states) < _MOST_OPEN:
                break
        self._exits[cells[0]] = exits
        self._cover(regions, states)
        return images

    def _distances(self, points: Array, states: Ints) -> Array:
        from scipy.spatial.distance import cdist

        distances = cdist(points, self._centres, "chebyshev")
        return np.where(states[:, None] == self.states, distances, np.inf)

    def _hold(self, regions: Region, states: Ints) -> Bools:
        """Whether the nearest cell's box holds each region."""
        cells = self._distances(self._step.network.hidden(regions.middle), states).argmin(axis=1)
        within = (self.low[cells] <= regions.low) & (regions.high <= self.high[cells])
        return np.asarray(within.all(axis=1) & (self.states[cells] == states))

    def _cover(self, regions: Region, states: Ints) -> None:
        if not len(states):
            return
        points, radius, new = self._step.network.hidden(regions.middle), self._plan.radius, []
        far = np.flatnonzero(self._distances(points, states).min(axis=1, initial=np.inf) > radius)
        while len(far):
            new.append(first := far[0])
            apart = np.abs(points[far] - points[first]).max(axis=1) > radius
            far = far[apart | (states[far] != states[first])]
        if new:
            self._centres = np.vstack([self._centres, points[new]])
            self._moves = np.vstack([self._moves, np.zeros_like(points[new])])
            self.low = np.vstack([self.low, regions.low[new] - SLACK])
            self.high = np.vstack([self.high, regions.high[new] + SLACK])
            self.states = np.append(self.states, states[new])
            self._pending = np.append(self._pending, np.ones(len(new), bool))
        nearest = self._distances(points, states).argmin(axis=1)
        order = np.argsort(nearest, kind="stable")
        cells, firsts = np.unique(nearest[order], return_index=True)
        low, high = (
            np.minimum.reduceat(regions.low[order], firsts),
            np.maximum.reduceat(regions.high[order], firsts),
        )
        moved = (low < self.low[cells]) | (high > self.high[cells])
        self._moves[cells] += moved
        self._pending[cells] |= moved.any(axis=1)
        self.low[cells] = -_raised(-self.low[cells], -low, self._moves[cells])
        self.high[cells] = _raised(self.high[cells], high, self._moves[cells])


def _raised(faces: Array, needed: Array, moves: Array) -> Array:
    """Upper faces that hold what is needed. One that has often moved overshoots the more."""
    raised = needed + (needed - faces) * moves / _FREE_MOVES + SLACK
    raised = np.where((moves > _FREE_MOVES) & (raised > _SATURATED), 2 * raised, raised)
    return np.where(needed > faces, raised, faces)
