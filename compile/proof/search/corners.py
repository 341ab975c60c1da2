"""A box for each transition, for RNNs, GRUs and LSTMs whose units are all but on or off.

Such a network, as `compile_machine` writes it, has a unit for each transition. So a step from
every box on every symbol would cost the square of the transitions times the alphabet. But the boxes
that stand for one state give the gates the same recurrent input. They form a pool, and one step
from the pool serves for all. It is the pools that the fixpoint visits.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.compile.proof.search.attempts import NoInvariant, ProofAttempt
from neuromata.compile.proof.search.fixpoint import Key, fixpoint
from neuromata.compile.proof.trusted.boxes import Boxes
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box
from neuromata.neural.rounding import ROUNDOFF

_SAME_INPUT = 1.5
"""Net inputs this near drive a saturated unit the same way. One on and one off differ by 3."""
_MOST_VISITS_PER_POOL = 60


def by_corners(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[ProofAttempt]:
    """Try a box for each transition. It takes no budget."""
    yield ProofAttempt("a box for each transition", lambda: fixpoint(_TransitionKey(step, table)))


class _TransitionKey(Key):
    """Its `boxes` are the pools: each is the hull of some transitions' boxes, once prepared."""

    def __init__(self, step: Enclosure[Any], table: AnswerTable) -> None:
        start = step.prepare(step.start)
        super().__init__(step, table, start.low.size)
        self.boxes.add(start, np.array([table.start]))
        self._transitions: dict[int, tuple[Box, Ints]] = {}
        """For each pool: a box for each transition out of it, and the pool that each is in."""

    def visits(self) -> Iterator[Ints]:
        """Yield the pending pool with the fewest visits, so that all are found before any grows."""
        most = 2 * (self.step.start.low.size + len(self.table.targets))
        visits = np.zeros(most, int)
        while (waiting := np.flatnonzero(self.boxes.pending)).size:
            if len(self.boxes) > most or visits.sum() > _MOST_VISITS_PER_POOL * len(self.boxes):
                raise NoInvariant("the network does not keep to a few corners")
            pool = waiting[[visits[waiting].argmin()]]
            visits[pool] += 1
            yield pool

    def prepare(self, regions: Box) -> Box:
        return regions

    def absorb(self, images: Box, states: Ints, sources: Ints, depth: int) -> None:
        """Grow the box of each transition out of one pool, and then the pools that they are in."""
        source = int(sources[0])
        old, pools = self._transitions.get(source, (images, None))
        if pools is not None and ((old.low <= images.low) & (images.high <= old.high)).all():
            return
        low, high = np.minimum(old.low, images.low), np.maximum(old.high, images.high)
        # All bounds go half as far again as the farthest moved, to leap past the fixed point.
        moved = np.maximum(old.low - low, high - old.high).max(axis=1, keepdims=True)
        grown = Box(low, high).widened(moved / 2 + ROUNDOFF)
        prepared = self.step.prepare(grown)
        if pools is None:
            pools = np.array(
                [self._pool_for(prepared[n], states[n]) for n in range(len(states))], int
            )
        self._transitions[source] = grown, pools
        self.boxes.enlarge(pools, prepared)

    def _pool_for(self, prepared: Box, state: int) -> int:
        """Return the state's pool that gives the gates the same input, adding one if none does."""
        for pool in np.flatnonzero(self.boxes.states == state).tolist():
            gaps = np.abs(self.boxes[pool].middle - prepared.middle)
            if gaps[self.step.start.low.size :].max() < _SAME_INPUT:
                return int(pool)
        self.boxes.add(prepared, np.array([state]))
        return len(self.boxes) - 1

    def invariant(self) -> Boxes:
        parts = [(self.step.start, np.array([0])), *self._transitions.values()]
        pools = np.concatenate([pools for _, pools in parts])
        order = np.argsort(pools, kind="stable")
        boxes = Box.concatenate([boxes for boxes, _ in parts], axis=0)[order]
        return Boxes(boxes.low, boxes.high, self.boxes.states[pools[order]], pools=pools[order])
