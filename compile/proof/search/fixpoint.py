"""The one loop that grows boxes until no step of the network leaves them.

It starts from a box around the initial vector. It takes the image of each box on each symbol, and
enlarges some box of the next state to hold that image. A box that grew is visited again. When none
grows any more, the boxes are an invariant. This is abstract interpretation over intervals: each box
belongs to a state of the machine, `Overshoot` is the widening, and a `Key` the partitioning.

The searches differ in their `Key`, which decides which box gets an image and how far it grows:

- `histories.py` goes by the last few symbols,
- `corners.py` by the transition that was taken,
- `widths.py` by which box can take the image and stay narrow,
- `cells.py` by the part of hidden space in which the image lies.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Bools, Ints
from neuromata.compile.proof.search.attempts import NoInvariant, OutOfSteps
from neuromata.compile.proof.trusted.boxes import Boxes, advance
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box, Region
from neuromata.compile.proof.trusted.zonotopes import Zonotope

Overshoot = Callable[[Ints, Box], Box]
"""Given some boxes' numbers and the least that they must hold, returns how far they may grow.

A bound that moved only as far as it must would creep towards its limit for ever.
"""


class GrowingBoxes:
    """The boxes so far, a row for each. One is `pending` if it changed since its last visit."""

    def __init__(self, size: int) -> None:
        self._bounds = np.zeros((0, 2, size))
        self.low, self.high = self._bounds[:, 0], self._bounds[:, 1]
        self.states, self.pending = np.zeros(0, int), np.zeros(0, bool)

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, numbers: Ints | int) -> Box:
        return Box(self.low[numbers], self.high[numbers])

    def add(self, boxes: Region, states: Ints) -> None:
        """Append new boxes, which are pending."""
        first, stop = len(self), len(self) + len(states)
        if stop > len(self._bounds):  # room for twice as many, so that few additions copy
            bounds = np.empty((first + stop, *self._bounds.shape[1:]))
            bounds[:first] = self._bounds[:first]
            self._bounds = bounds
        self.low, self.high = self._bounds[:stop, 0], self._bounds[:stop, 1]
        self.low[first:], self.high[first:] = boxes.low, boxes.high
        self.states = np.append(self.states, states)
        self.pending = np.append(self.pending, np.ones(len(states), bool))

    def enlarge(self, numbers: Ints, images: Region, overshoot: Overshoot | None = None) -> None:
        """Make the box of each number hold the image in the same row. A number may repeat."""
        outside = (images.low < self.low[numbers]) | (images.high > self.high[numbers])
        if not (rows := np.flatnonzero(outside.any(axis=1))).size:
            return
        grown, firsts = np.unique(numbers[rows], return_index=True)
        low = np.minimum(self.low[grown], images.low[rows[firsts]])
        high = np.maximum(self.high[grown], images.high[rows[firsts]])
        if len(grown) < len(rows):
            others = np.delete(rows, firsts)
            for row, place in zip(others, grown.searchsorted(numbers[others]), strict=True):
                np.minimum(low[place], images.low[row], out=low[place])
                np.maximum(high[place], images.high[row], out=high[place])
        needed = Box(low, high)
        self.move(grown, needed, overshoot(grown, needed) if overshoot else needed)

    def move(self, numbers: Ints | int, needed: Box, generous: Box) -> None:
        """Move each bound that falls short of the `needed` one to the `generous` one."""
        low, high = self.low[numbers], self.high[numbers]
        self.low[numbers] = np.where(needed.low < low, generous.low, low)
        self.high[numbers] = np.where(needed.high > high, generous.high, high)
        self.pending[numbers] = True


class Key(ABC):
    """A rule for which box holds an image. A subclass must add the initial boxes."""

    batch = 1
    """How many boxes are visited at once."""
    unrolling = 1
    """The most symbols for which a box is followed. Over 1, it is followed as a zonotope."""
    directions: int | None = None
    """How many directions a zonotope keeps from step to step, if not all."""

    def __init__(self, step: Enclosure[Any], table: AnswerTable, size: int | None = None) -> None:
        """A box has `size` coordinates, and by default those of a hidden vector."""
        self.step, self.table = step, table
        self.boxes, self.sweeps = GrowingBoxes(size or step.start.low.size), 0

    def visits(self) -> Iterator[Ints]:
        """Yield the numbers of the pending boxes in batches, sweep after sweep, until none is."""
        while (waiting := np.flatnonzero(self.boxes.pending)).size:
            self.sweeps += 1
            for first in range(0, len(waiting), self.batch):
                yield waiting[first : first + self.batch]

    def prepare(self, regions: Any) -> Any:
        """Return the regions in the form from which the enclosure takes a step."""
        if self.unrolling > 1:
            regions = regions.correlated(self.directions)
        return self.step.prepare(regions)

    @abstractmethod
    def absorb(self, images: Any, states: Ints, sources: Ints, depth: int) -> Bools | None:
        """Put images into boxes. Return a mask of those to follow further instead, or None.

        The images lie `depth` symbols beyond the boxes that have the numbers `sources`.
        """

    def invariant(self) -> Boxes:
        """Return the boxes in the form that the checker takes."""
        boxes = self.boxes
        return Boxes(boxes.low, boxes.high, boxes.states, self.unrolling, None, self.directions)


def fixpoint(key: Key, budget: float = math.inf) -> Boxes:
    """Grow the key's boxes until they hold all their images, and return them.

    Raises:
        NoInvariant: if an image may give a wrong output, or the key gives up.
        OutOfSteps: if that takes more than `budget` images.
    """
    for sources in key.visits():
        key.boxes.pending[sources] = False
        regions: Any = key.boxes[sources]
        states = key.boxes.states[sources]
        if key.unrolling > 1:
            regions = Zonotope.around(regions)
        for depth in count(1):
            budget -= len(states) * key.table.inputs
            if budget < 0:
                raise OutOfSteps
            reached = advance(key.step, key.table, key.prepare(regions), states)
            if reached is None:
                raise NoInvariant("the regions grew until one could give the wrong output")
            images, targets = reached
            followed = key.absorb(images, targets, sources, depth)
            if followed is None or not followed.any():
                break
            regions, states = images[followed], targets[followed]
    return key.invariant()
