"""A box for each state and its last few symbols, which suits second-order networks.

The machine is first unfolded, so that each state remembers those symbols. Then the key of an image
is simply the state that it belongs to.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Ints
from neuromata.automata.tables import NONE
from neuromata.compile.proof.search.attempts import NoInvariant, ProofAttempt
from neuromata.compile.proof.search.fixpoint import Key, fixpoint
from neuromata.compile.proof.trusted.boxes import Boxes
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box

_MOST_SWEEPS = 600
"""Beyond two for each box, which a long chain of states may need."""
_FLOATS_PER_SWEEP = 25_000_000, 1_500_000, 1_500_000, 100_000, 100_000
"""The most that is affordable for each length of history. A longer one gains less."""
_FLOATS_PER_BATCH = 32_768
"""So many fit the CPU's cache, which makes a sweep several times as fast."""


def by_history(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[ProofAttempt]:
    """Try ever longer histories, while a box for each is affordable. It takes no budget."""
    for length, floats in enumerate(_FLOATS_PER_SWEEP):
        most = floats // (step.start.low.size * table.targets.shape[1] + 1)
        if (unfolded := _unfold(table, length, most)) is None:
            return
        past = f" and its last {length} symbol{'s' if length > 1 else ''}" if length else ""
        yield ProofAttempt(f"a box for each state{past}", partial(_find, step, *unfolded))


def _unfold(table: AnswerTable, length: int, most: int) -> tuple[AnswerTable, Ints] | None:
    """Return a table whose states remember the last `length` symbols, and each one's old state.

    Its start is a state of its own. The result is None if there are over `most` states.
    """
    nodes: list[tuple[int, tuple[int, ...]]] = [(table.start, (NONE,))]
    numbers, targets = {nodes[0]: 0}, []
    for state, past in nodes:
        if len(nodes) > most:
            return None
        for line, target in enumerate(table.targets[state].tolist()):
            node = target, (line, *past)[:length]
            if target >= 0 and numbers.setdefault(node, len(nodes)) == len(nodes):
                nodes.append(node)
            targets.append(numbers.get(node, NONE))
    originals = np.array([state for state, _ in nodes])
    labels = table.labels[originals]
    steps = np.array(targets, int).reshape(labels.shape)
    return replace(table, targets=steps, labels=labels, start=0), originals


def _find(step: Enclosure[Any], unfolded: AnswerTable, originals: Ints) -> Boxes:
    return replace(fixpoint(_StateKey(step, unfolded)), states=originals)


class _StateKey(Key):
    """Box n holds state n. All but that of the start are empty until an image arrives."""

    def __init__(self, step: Enclosure[Any], table: AnswerTable) -> None:
        super().__init__(step, table)
        self.batch = 1 + _FLOATS_PER_BATCH // step.start.low.size
        self.boxes.add(Box(np.array(np.inf), np.array(-np.inf)), np.arange(len(table.targets)))
        self.boxes.pending[:] = False
        self.boxes.enlarge(np.array([table.start]), step.start)

    def absorb(self, images: Box, states: Ints, sources: Ints, depth: int) -> None:
        if self.sweeps > _MOST_SWEEPS + 2 * len(self.boxes):
            raise NoInvariant("the boxes did not stop growing")
        self.boxes.enlarge(states, images, _overshoot)


def _overshoot(numbers: Ints, needed: Box) -> Box:
    return Box(needed.low - _margin(needed.low), needed.high + _margin(needed.high))


def _margin(bounds: Array) -> Array:
    """Return a thousandth of each bound's distance from 0 or 1, where a sigmoid saturates."""
    return np.asarray(1e-3 * np.minimum(np.abs(bounds), np.abs(1 - bounds)) + 1e-9)
