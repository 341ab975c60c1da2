"""An invariant of boxes, which serves for every architecture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.proof.trusted.enclosure import AnyRegion, Enclosure
from neuromata.compile.proof.trusted.intervals import Box, Region
from neuromata.compile.proof.trusted.zonotopes import Zonotope

WRONG_OUTPUT = "a step from a box may give the wrong output"
MAX_UNROLLING = 64
_MOST_OPEN, _MOST_FLOATS = 4096, 2**25
_BATCH_FLOATS = 200_000
"""These bound the time and memory that a certificate can cost."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """A row per box. A step may take up to `unrolling` symbols to arrive in a box again."""

    low: Array
    high: Array
    states: Ints
    unrolling: Ints | int = 1
    """For each box, or for all."""
    pools: Ints | None = None
    """Neighbours with one number here are joined after `Enclosure.prepare`, to save work."""
    directions: int | None = None
    """How many a zonotope keeps from step to step, if not all."""

    def contain(self, regions: Region, states: Ints) -> Bools:
        inside = np.zeros(len(states), bool)
        for box in np.flatnonzero(np.isin(self.states, states)):
            rows = np.flatnonzero((states == self.states[box]) & ~inside)
            within = (self.low[box] <= regions.low[rows]) & (regions.high[rows] <= self.high[box])
            inside[rows] = within.all(axis=1)
        return inside

    def flaw(self, step: Enclosure[Any], table: AnswerTable) -> str | None:
        count, size = len(self.states), step.start.low.size
        pools = np.arange(count) if self.pools is None else self.pools
        depths = (
            np.full(count, self.unrolling)
            if np.ndim(self.unrolling) == 0
            else np.asarray(self.unrolling)
        )
        fits = self.low.shape == self.high.shape == (count, size)
        fits &= pools.shape == depths.shape == (count,) and (self.directions or 0) >= 0
        known = ((self.states >= 0) & (self.states < len(table.targets))).all()
        if not (fits and known and (self.low <= self.high).all()):
            return "the boxes are malformed"
        if not ((depths >= 1) & (depths <= (MAX_UNROLLING if step.takes_zonotopes else 1))).all():
            return "the unrolling is out of range"
        if not self.contain(step.start, np.array([table.start]))[0]:
            return "no box holds the initial state"
        boxes, plain, batch = (
            Box(self.low, self.high),
            np.flatnonzero(depths == 1),
            1 + _BATCH_FLOATS // size,
        )
        for rows in (plain[first : first + batch] for first in range(0, len(plain), batch)):
            if cause := self._flaw_pooled(
                step, table, step.prepare(boxes[rows]), self.states[rows], pools[rows]
            ):
                return cause
        for rows in np.flatnonzero(depths > 1)[:, None]:
            if cause := self._flaw_unrolled(
                step, table, Zonotope.around(boxes[rows]), self.states[rows], depths[rows[0]]
            ):
                return cause
        return None

    def _flaw_pooled(
        self, step: Enclosure[Any], table: AnswerTable, prepared: Box, states: Ints, pools: Ints
    ) -> str | None:
        firsts = np.flatnonzero(np.append(True, (np.diff(pools) != 0) | (np.diff(states) != 0)))
        low, high = (
            np.minimum.reduceat(prepared.low, firsts),
            np.maximum.reduceat(prepared.high, firsts),
        )
        if (reached := advance(step, table, Box(low, high), states[firsts])) is None:
            return WRONG_OUTPUT
        return None if self.contain(*reached).all() else "a step from a box may leave the boxes"

    def _flaw_unrolled(
        self, step: Enclosure[Any], table: AnswerTable, regions: Zonotope, states: Ints, depth: int
    ) -> str | None:
        for _ in range(depth):
            if (
                reached := advance(
                    step, table, step.prepare(regions.correlated(self.directions)), states
                )
            ) is None:
                return WRONG_OUTPUT
            outside = ~self.contain(*reached)
            regions, states = reached[0][outside], reached[1][outside]
            if not 0 < len(states) <= _MOST_OPEN or regions.spread.size > _MOST_FLOATS:
                break
        return "a step from a box may leave the boxes" if len(states) else None


def advance(
    step: Enclosure[Any], table: AnswerTable, prepared: AnyRegion, states: Ints
) -> tuple[AnyRegion, Ints] | None:
    """The regions after each line that can come next, or None if one may say the wrong thing."""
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
