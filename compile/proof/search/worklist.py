"""Boxes wherever the network goes. It suits quantised networks and small trained ones."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array
from neuromata.automata.tables import NONE
from neuromata.compile.proof.search.attempts import WRONG_OUTPUT, Attempt, NoInvariant, OutOfSteps
from neuromata.compile.proof.trusted.boxes import Boxes, advance
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box
from neuromata.compile.proof.trusted.zonotopes import Zonotope

_WIDTHS = (0.8, 0.4, 0.2, 0.1, 0.05)
"""From most of a unit's range down, by halves."""
_BATCH_FLOATS = 1_000_000
_MOST_UNITS = 256
_MOST_UNROLLED_UNITS = 48
"""On larger networks these attempts take long, and have never been seen to succeed."""
_UNROLLING = 14
_MOST_OPEN = 256
_PATIENCE = 1.2
"""An image that has failed to contract for one more step may have a box this much wider."""


def by_worklist(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[Attempt]:
    # On top of the budget, there is room for a box for each state, as a quantised network needs.
    budget += table.targets.size * bool(budget)
    for width in _WIDTHS[: 1 if step.takes_zonotopes else None]:
        yield Attempt(f"boxes up to {width} wide", partial(_boxes, step, table, width, 1, budget))


def by_small_worklist(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[Attempt]:
    """For networks whose size is no sign that their units are quantised."""
    if step.start.low.size <= _MOST_UNITS:
        yield from by_worklist(step, table, budget)


def by_unrolling(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[Attempt]:
    if (size := step.start.low.size) <= _MOST_UNROLLED_UNITS:
        # An image costs the square of the state's size.
        budget = min(budget, budget * 32**2 // size**2)
        for width in _WIDTHS:
            find = partial(_boxes, step, table, width, _UNROLLING, budget)
            yield Attempt(f"boxes from {width} wide, with zonotopes between", find)


def _boxes(
    step: Enclosure[Any], table: AnswerTable, width: float, unrolling: int, budget: int
) -> Boxes:
    """Boxes no wider than `width`.

    An image that is narrow enough joins the nearest box of its state, or becomes a new one. A
    wider image is followed further, in the hope that the network contracts it.
    """
    cover, pending = _Cover(step, table.start), {0: None}
    batch = 1 if unrolling > 1 else 1 + _BATCH_FLOATS // (cover.low.size * table.inputs + 1)
    while pending:
        boxes = list(islice(pending, batch))
        for box in boxes:
            del pending[box]
        regions: Any = Box(cover.low[boxes], cover.high[boxes])
        regions, states = (
            Zonotope.around(regions) if unrolling > 1 else regions,
            cover.states[boxes],
        )
        for depth in range(unrolling):
            if (budget := budget - len(states) * table.inputs) < 0:
                raise OutOfSteps
            prepared = step.prepare(regions.correlated() if unrolling > 1 else regions)
            if (reached := advance(step, table, prepared, states)) is None:
                raise NoInvariant(WRONG_OUTPUT)
            (regions, states), allowed = reached, width * _PATIENCE**depth
            changes = [
                cover.absorb(low, high, state, allowed)
                for low, high, state in zip(regions.low, regions.high, states, strict=True)
            ]
            pending |= dict.fromkeys(box for box in changes if box is not None and box >= 0)
            wide = np.array([box is None for box in changes], bool)
            regions, states = regions[wide], states[wide]
            if not 0 < len(states) <= _MOST_OPEN:
                break
        if len(states):
            raise NoInvariant("the network stretches a box wider than that")
    return Boxes(cover.low, cover.high, cover.states, unrolling)


class _Cover:
    def __init__(self, step: Enclosure[Any], state: int) -> None:
        self.low, self.high = step.start.low.copy(), step.start.high.copy()
        self.states, self._seen = np.array([state]), step.network.hidden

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
            # A little further than needed, or a face would creep towards its limit for ever.
            box, extra = int(own[best]), 0.05 * (highs[best] - lows[best])
            self.low[box] = lows[best] - extra * (low < self.low[box])
            self.high[box] = highs[best] + extra * (high > self.high[box])
            return box
        self.low, self.high = np.vstack([self.low, low - 1e-9]), np.vstack([self.high, high + 1e-9])
        self.states = np.append(self.states, state)
        return len(self.states) - 1
