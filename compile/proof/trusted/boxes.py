"""An invariant of boxes, which serves for every architecture, and its induction step."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.proof.trusted.enclosure import AnyRegion, Enclosure
from neuromata.compile.proof.trusted.intervals import Box, Region
from neuromata.compile.proof.trusted.zonotopes import Zonotope

_WRONG_OUTPUT = "a step from a box may give the wrong output"
_LEAVES = "a step from a box may leave the boxes"
MAX_UNROLLING = 64
_MOST_ZONOTOPES, _MOST_FLOATS = 4096, 2**25
_BATCH_FLOATS = 200_000
"""These bound the time and memory that a certificate can cost."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """An invariant with a row for each box: its bounds, and the state that it stands for."""

    low: Array
    high: Array
    states: Ints
    unrolling: Ints | int = 1
    """The most symbols that a run may take to arrive in a box again, for each box or for all."""
    pools: Ints | None = None
    """Adjacent boxes with one number here take their step together, from their prepared hull."""
    directions: int | None = None
    """How many directions a zonotope keeps from step to step, if not all."""

    def contain(self, regions: Region, states: Ints) -> Bools:
        """Return whether each region lies within some box of its state."""
        inside = np.zeros(len(states), bool)
        for box in np.flatnonzero(np.isin(self.states, states)):
            rows = np.flatnonzero((states == self.states[box]) & ~inside)
            within = (self.low[box] <= regions.low[rows]) & (regions.high[rows] <= self.high[box])
            inside[rows] = within.all(axis=1)
        return inside

    def flaw(self, step: Enclosure[Any], table: AnswerTable) -> str | None:
        count, size = len(self.states), step.start.low.size
        pools = np.arange(count) if self.pools is None else self.pools
        depths = np.asarray(self.unrolling)
        if depths.ndim == 0:
            depths = np.full(count, depths)
        fits = self.low.shape == self.high.shape == (count, size)
        fits &= pools.shape == depths.shape == (count,) and (self.directions or 0) >= 0
        known = ((self.states >= 0) & (self.states < len(table.targets))).all()
        if not (fits and known and (self.low <= self.high).all()):
            return "the boxes are malformed"
        if not ((depths >= 1) & (depths <= (MAX_UNROLLING if step.takes_zonotopes else 1))).all():
            return "the unrolling is out of range"
        if not self.contain(step.start, np.array([table.start]))[0]:
            return "no box holds the initial state"
        plain, batch = np.flatnonzero(depths == 1), 1 + _BATCH_FLOATS // size
        for rows in (plain[first : first + batch] for first in range(0, len(plain), batch)):
            if cause := self._flaw_pooled(step, table, rows, pools[rows]):
                return cause
        for row in np.flatnonzero(depths > 1).tolist():
            if cause := self._flaw_unrolled(step, table, row, depths[row]):
                return cause
        return None

    def _flaw_pooled(
        self, step: Enclosure[Any], table: AnswerTable, rows: Ints, pools: Ints
    ) -> str | None:
        """Check that one step from each of these boxes is right, and ends in a box."""
        prepared, states = step.prepare(Box(self.low[rows], self.high[rows])), self.states[rows]
        firsts = np.flatnonzero(np.append(True, (np.diff(pools) != 0) | (np.diff(states) != 0)))
        low = np.minimum.reduceat(prepared.low, firsts)
        high = np.maximum.reduceat(prepared.high, firsts)
        if (reached := advance(step, table, Box(low, high), states[firsts])) is None:
            return _WRONG_OUTPUT
        return None if self.contain(*reached).all() else _LEAVES

    def _flaw_unrolled(
        self, step: Enclosure[Any], table: AnswerTable, row: int, depth: int
    ) -> str | None:
        """Check that every run from one box is right, and is in a box within `depth` steps."""
        regions = Zonotope.around(Box(self.low[[row]], self.high[[row]]))
        states = self.states[[row]]
        for _ in range(depth):
            prepared = step.prepare(regions.correlated(self.directions))
            if (reached := advance(step, table, prepared, states)) is None:
                return _WRONG_OUTPUT
            images, targets = reached
            outside = ~self.contain(images, targets)
            regions, states = images[outside], targets[outside]
            if not 0 < len(states) <= _MOST_ZONOTOPES or regions.spread.size > _MOST_FLOATS:
                break
        return _LEAVES if len(states) else None


def advance(
    step: Enclosure[Any], table: AnswerTable, prepared: AnyRegion, states: Ints
) -> tuple[AnyRegion, Ints] | None:
    """Return the images on each possible input line, with their states. None if one may err."""
    regions, targets = [prepared[:0, : step.start.low.size]], [states[:0]]
    for line in range(table.targets.shape[1]):
        if not (rows := np.flatnonzero(table.moving[states] == (line == table.inputs))).size:
            continue
        following, scores = step.image(prepared[rows], line)
        if not step.says(scores, table.labels[states[rows], line]).all():
            return None
        going = table.targets[states[rows], line] >= 0
        regions.append(following[going])
        targets.append(table.targets[states[rows[going]], line])
    return prepared.concatenate(regions, axis=0), np.concatenate(targets)
