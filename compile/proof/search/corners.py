"""A box for each kind of step, for stock networks whose units are all but on or off.

Such a network, as `compile_machine` writes it, has a unit for each transition, and so one step
from every box on every symbol would cost the square of the transitions times the alphabet.
But boxes that stand for one state give the gates the same recurrent input. They form a pool,
from which one step serves for all.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.compile.proof.search.attempts import WRONG_OUTPUT, Attempt, NoInvariant
from neuromata.compile.proof.trusted.boxes import Boxes, advance
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box
from neuromata.neural.rounding import ROUNDOFF

_SAME_INPUT = 1.5
"""Net inputs this near drive a saturated unit the same way. One on and one off differ by 3."""
_MOST_VISITS = 60
"""To a pool, on average."""


def by_corners(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[Attempt]:
    yield Attempt("a box for each transition", partial(_pooled_boxes, step, table))


def _pooled_boxes(step: Enclosure[Any], table: AnswerTable) -> Boxes:
    pools, visits = _Pools(step, table), 0
    while pools.pending:
        pool = min(pools.pending, key=pools.pending.__getitem__)
        del pools.pending[pool]
        reached = advance(step, table, pools.inputs[pool], np.array([pools.states[pool]]))
        if reached is None:
            raise NoInvariant(WRONG_OUTPUT)
        pools.cover(pool, *reached)
        visits += 1
        most = 2 * (step.start.low.size + len(table.targets))
        if len(pools.states) > most or visits > _MOST_VISITS * len(pools.states):
            raise NoInvariant("the network does not keep to a few corners")
    return pools.boxes()


class _Pools:
    def __init__(self, step: Enclosure[Any], table: AnswerTable) -> None:
        self._step, self._size = step, step.start.low.size
        self.states, self.inputs = [table.start], [step.prepare(step.start)]
        """Each pool's state, and the hull of its boxes once they are prepared."""
        self.pending = {0: (0, 0)}
        """The pools that grew, and their places in the queue."""
        self._visits = [0]
        self._by_state = {table.start: [0]}
        self._exits: dict[int, tuple[Box, list[int]]] = {}
        """For each pool, a box for each step from it, and the pool that each is in."""

    def cover(self, pool: int, images: Box, targets: Any) -> None:
        self._visits[pool] += 1
        old, homes = self._exits.get(pool, (images, None))
        if homes and ((old.low <= images.low) & (images.high <= old.high)).all():
            return
        low, high = np.minimum(old.low, images.low), np.maximum(old.high, images.high)
        # All faces go half as far again as the farthest moved, to leap past the fixed point.
        moved = np.maximum(old.low - low, high - old.high).max(axis=1, keepdims=True)
        boxes = Box(low, high).widened(moved / 2 + ROUNDOFF)
        prepared = self._step.prepare(boxes)
        homes = homes or [
            self._home(prepared[n : n + 1], t) for n, t in enumerate(targets.tolist())
        ]
        self._exits[pool] = boxes, homes
        for row, home in enumerate(homes):
            known, new = self.inputs[home], prepared[row : row + 1]
            grew = (new.low < known.low).any() or (new.high > known.high).any()
            if grew or not self._visits[home]:
                self.inputs[home] = Box(
                    np.minimum(known.low, new.low), np.maximum(known.high, new.high)
                )
                self.pending[home] = self._visits[home], home

    def _home(self, prepared: Box, state: int) -> int:
        pools, products = self._by_state.setdefault(state, []), prepared.middle[:, self._size :]
        for pool in pools:
            if np.abs(self.inputs[pool].middle[:, self._size :] - products).max() < _SAME_INPUT:
                return pool
        pools.append(len(self.states))
        self.states.append(state)
        self.inputs.append(prepared)
        self._visits.append(0)
        return pools[-1]

    def boxes(self) -> Boxes:
        parts = [(self._step.start, [0]), *self._exits.values()]
        pools = np.array([home for _, homes in parts for home in homes])
        order = np.argsort(pools, kind="stable")
        boxes = Box.concatenate([boxes for boxes, _ in parts], axis=0)[order]
        return Boxes(boxes.low, boxes.high, np.array(self.states)[pools[order]], 1, pools[order])
