"""Boxes of a limited width wherever the network goes, for quantised and small trained networks.

An image joins the box of its state that has to grow least and stays within the width. If there is
none, it becomes a box itself. An image that is already too wide may be followed further as a
zonotope, in the hope that the network contracts it.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.compile.proof.search.attempts import NoInvariant, ProofAttempt
from neuromata.compile.proof.search.fixpoint import Key, fixpoint
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box, Region

_WIDTHS = (0.8, 0.4, 0.2, 0.1, 0.05)
"""From most of a unit's range down, by halves."""
_FLOATS_PER_BATCH = 1_000_000
_MOST_UNITS = 256
_MOST_UNROLLED_UNITS = 48
"""On larger networks, unrolling takes long and has never been seen to succeed."""
_UNROLLED_SYMBOLS = 14
_MOST_ZONOTOPES = 256
"""An attempt fails once a box has branched into more."""
_WIDTH_GROWTH = 1.2
"""For each symbol that an image was followed, its box may be this much wider."""
_OVERSHOOT = 0.05
"""A bound that moves goes further by this share of the box's width."""


def by_width(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[ProofAttempt]:
    """Try ever narrower boxes, or only the widest where `by_unrolling` can come later."""
    if budget:  # a quantised network needs a box for each state in any case
        budget += table.targets.size
    for width in _WIDTHS[:1] if step.takes_zonotopes else _WIDTHS:
        key = _WidthKey(step, table, width, unrolling=1)
        yield ProofAttempt(f"boxes up to {width} wide", partial(fixpoint, key, budget))


def by_width_if_small(
    step: Enclosure[Any], table: AnswerTable, budget: int
) -> Iterator[ProofAttempt]:
    """Try `by_width` on a small network only, where size is no sign of quantised units."""
    if step.start.low.size <= _MOST_UNITS:
        yield from by_width(step, table, budget)


def by_unrolling(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[ProofAttempt]:
    """Try ever narrower boxes on a small network, and follow the wider images as zonotopes."""
    if (size := step.start.low.size) > _MOST_UNROLLED_UNITS:
        return
    # A zonotope's image costs the square of the state's size.
    budget = min(budget, budget * 32**2 // size**2)
    for width in _WIDTHS:
        find = partial(fixpoint, _WidthKey(step, table, width, _UNROLLED_SYMBOLS), budget)
        yield ProofAttempt(f"boxes from {width} wide, with zonotopes between", find)


class _WidthKey(Key):
    """An image goes to the box of its state that grows least, and stays within `width`."""

    def __init__(
        self, step: Enclosure[Any], table: AnswerTable, width: float, unrolling: int
    ) -> None:
        super().__init__(step, table)
        self._width, self.unrolling = width, unrolling
        if unrolling == 1:
            self.batch = 1 + _FLOATS_PER_BATCH // (step.start.low.size * table.inputs + 1)
        self.boxes.add(step.start, np.array([table.start]))

    def absorb(self, images: Region, states: Ints, sources: Ints, depth: int) -> Bools:
        width = self._width * _WIDTH_GROWTH ** (depth - 1)
        rows = zip(images.low, images.high, states, strict=True)
        wide = np.array([not self._place(*row, width) for row in rows], bool)
        if wide.sum() > (_MOST_ZONOTOPES if depth < self.unrolling else 0):
            raise NoInvariant("the network stretches a box wider than that")
        return wide

    def _place(self, low: Array, high: Array, state: int, width: float) -> bool:
        """Make some box hold one image, unless it is too wide, and return whether one does."""
        own = np.flatnonzero(self.boxes.states == state)
        old = self.boxes[own]
        if ((old.low <= low) & (high <= old.high)).all(axis=1).any():
            return True
        image, hidden = Box(low[None], high[None]), self.step.network.hidden
        if not (hidden(image.high) - hidden(image.low)).max() <= width:
            return False
        lows, highs = np.minimum(old.low, low), np.maximum(old.high, high)
        fitting = np.flatnonzero((hidden(highs) - hidden(lows)).max(axis=1) <= width)
        if fitting.size:
            growth = ((highs - lows) - (old.high - old.low))[fitting].sum(axis=1)
            best = fitting[growth.argmin()]
            needed = Box(lows[best], highs[best])
            self.boxes.move(own[best], needed, needed.widened(2 * _OVERSHOOT * needed.reach))
        else:
            self.boxes.add(image.widened(1e-9), np.array([state]))
        return True
