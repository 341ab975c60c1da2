"""A box for each state and its last few symbols. It suits second-order networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Ints
from neuromata.automata.tables import NONE
from neuromata.compile.proof.search.attempts import WRONG_OUTPUT, Attempt, NoInvariant
from neuromata.compile.proof.trusted.boxes import Boxes
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Box

_MOST_PASSES = 600
_PASS_FLOATS = 25_000_000, 1_500_000, 1_500_000, 100_000, 100_000
"""The most floats in one pass over all boxes, by the length of history. More history buys less."""
_CACHED_FLOATS = 32_768
"""Images are computed in pieces that fit the CPU's cache, which is several times faster."""


@dataclass(frozen=True, eq=False)
class _Unfolded:
    """A machine unfolded by its last few input lines. Node 0 is the start."""

    states: Ints
    targets: Ints


def by_history(step: Enclosure[Any], table: AnswerTable, budget: int) -> Iterator[Attempt]:
    """Ever longer histories, while a box for each is affordable."""
    for length, floats in enumerate(_PASS_FLOATS):
        most = floats // (step.start.low.size * table.targets.shape[1] + 1)
        if (unfolded := _unfold(table, length, most)) is None:
            return
        past = f" and its last {length} symbol{'s' * (length > 1)}" if length else ""
        yield Attempt(f"a box for each state{past}", partial(_grown, step, table, unfolded))


def _unfold(table: AnswerTable, length: int, most: int) -> _Unfolded | None:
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
    shape = len(nodes), table.targets.shape[1]
    return _Unfolded(np.array([state for state, _ in nodes]), np.array(targets, int).reshape(shape))


def _grown(step: Enclosure[Any], table: AnswerTable, unfolded: _Unfolded) -> Boxes:
    """Grow the boxes until every step stays inside."""
    count, size = len(unfolded.states), step.start.low.size
    low, high = np.full((count, size), np.inf), np.full((count, size), -np.inf)
    low[0] = high[0] = step.start.low
    pending, moving = np.arange(count) == 0, table.moving[unfolded.states]
    rows = 1 + _CACHED_FLOATS // size
    for _ in range(_MOST_PASSES + 2 * count):
        if not (waiting := np.flatnonzero(pending)).size:
            return Boxes(low, high, unfolded.states)
        for nodes in np.split(waiting, range(rows, len(waiting), rows)):
            pending[nodes], prepared = False, step.prepare(Box(low[nodes], high[nodes]))
            for line in range(unfolded.targets.shape[1]):
                if not (due := moving[nodes] == (line == table.inputs)).any():
                    continue
                image, scores = step.image(prepared[due], line)
                if not step.says(scores, table.labels[unfolded.states[nodes[due]], line]).all():
                    raise NoInvariant(WRONG_OUTPUT)
                targets = unfolded.targets[nodes[due], line]
                pending[_cover(low, high, targets[targets >= 0], image[targets >= 0])] = True
    raise NoInvariant("the boxes did not stop growing")


def _cover(low: Array, high: Array, nodes: Ints, images: Box) -> Ints:
    """Make each node's box hold its image, and return the nodes whose boxes grew."""
    lower, higher = images.low < low[nodes], images.high > high[nodes]
    grown = np.flatnonzero((lower | higher).any(axis=1))
    lows = np.where(lower[grown], images.low[grown] - _nudge(images.low[grown]), np.inf)
    highs = np.where(higher[grown], images.high[grown] + _nudge(images.high[grown]), -np.inf)
    targets = nodes[grown]
    # A node may be named twice, so each round takes one of its images.
    while len(targets):
        some, rows = np.unique(targets, return_index=True)
        low[some], high[some] = (
            np.minimum(low[some], lows[rows]),
            np.maximum(high[some], highs[rows]),
        )
        targets, lows, highs = (np.delete(part, rows, axis=0) for part in (targets, lows, highs))
    return np.asarray(nodes[grown])


def _nudge(faces: Array) -> Array:
    """A face that moves goes a little further, or it would creep towards its limit for ever."""
    return np.asarray(1e-3 * np.minimum(np.abs(faces), np.abs(1 - faces)) + 1e-9)
