"""A cascade as lookup tables, which Mamba and DeltaNet both run.

The cascade is the holonomy form of the Krohn–Rhodes decomposition. Each level is *handed* a set
that contains the current state. Its register picks a *tile*, a maximal subset, to hand down.
`cascade/skeleton.py` defines the sets and their heights. A register is stored as *dials*, which are
block systems of its permutation group (see `cascade/dials.py`).

A *move* is what a symbol asks of the levels from some height down. It changes the register of that
height, and names a *table*, which turns the register's value into the next move. The last move is
an *outcome*: the state entered, and the answer. Equal tables are merged from the bottom up, as in
a decision diagram, and a move skips the levels that would only hand it down.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.cascade.decomposition import Cascade, skeleton_of
from neuromata.automata.cascade.dials import dials, on_dial
from neuromata.automata.cascade.groups import swaps
from neuromata.automata.cascade.skeleton import Change
from neuromata.automata.limits import Limits

Value = tuple[int, ...]
"""A register's value: for each dial, the number of the block that holds its tile, from 1 up."""

_Step = tuple[int, int, int]
"""The set that a level is handed before a symbol, the symbol, and the set after it."""
_Swaps = tuple[tuple[tuple[int, int], ...], ...]


class Move(NamedTuple):
    """What to do to the register at one height, and which table then gives the next move."""

    height: int
    table: int
    """Its number among the tables of that height or, at height 0, among the outcomes."""
    reset: Value = ()
    """The value that the register is reset to, if any."""
    swaps: _Swaps = ()
    """For each dial, the positions that change places, in order."""


class Table(NamedTuple):
    rows: tuple[tuple[Value, Move], ...]
    """The next move for each value. A single row with no value holds for all."""
    reads_new: bool = False
    """Whether the values are those after the symbol, and not those before it."""


@dataclass(frozen=True, eq=False)
class Moves:
    """All the moves and tables of one cascade."""

    first: Move
    """The move of the token before the word, which resets the registers to the start."""
    of_inputs: list[Move]
    tables: dict[int, list[Table]]
    """By height, from the top down."""
    outcomes: list[tuple[int, int]]
    """The state entered and the answer, for each move of height 0."""
    values: list[list[Value]]
    """For each set of the skeleton, the value that stands for each of its tiles."""


def moves_of(cascade: Cascade, answers: Ints, limits: Limits) -> Moves:
    """Return the cascade's moves and tables.

    `answers[q, a]` is the answer on reading input a in state q. The last column is read only at the
    start state, where it is the answer to the empty word.
    """
    return _Builder(cascade, answers, limits).moves()


class _Builder:
    """Finds the steps that each level is handed, top down, and then their tables, bottom up."""

    def __init__(self, cascade: Cascade, answers: Ints, limits: Limits) -> None:
        self._skeleton = skeleton = skeleton_of(cascade)
        self._answers, self._limits = answers, limits
        self._start, self._no_symbol = cascade.machine.tables.start, answers.shape[1] - 1
        self._dials = {
            group: dials(skeleton.generators(group), len(skeleton.tiles[first]))
            for group, (first, *_) in skeleton.classes.items()
        }
        count = max(each.shape[1] for each in self._dials.values())
        self._values: dict[int, list[Value]] = {}
        for group, each in self._dials.items():
            positions = np.pad(each, ((0, 0), (0, count - each.shape[1]))) + 1
            self._values[group] = list(map(tuple, positions.tolist()))
        self._swaps = cache(self._swaps_on_dials)

    def moves(self) -> Moves:
        whole = self._skeleton.whole
        roots = [(whole, symbol, whole) for symbol in range(self._no_symbol)]
        roots.append((self._start, self._no_symbol, whole))
        steps = self._steps_below(roots)
        outcomes: dict[tuple[int, int], int] = {}
        tables: dict[int, dict[Table, int]] = defaultdict(dict)
        moves: dict[_Step, Move] = {}
        for step, (change, children) in reversed(steps.items()):
            before, symbol, after = step
            if height := self._height(step):
                table = self._table(step, change, [moves[child] for child in children])
                number = tables[height].setdefault(table, len(tables[height]))
                moves[step] = self._move(height, number, after, change)
            else:
                outcome = after, int(self._answers[before, symbol])
                moves[step] = Move(0, outcomes.setdefault(outcome, len(outcomes)))
        *of_inputs, first = (moves[root] for root in roots)
        by_height = {height: list(tables[height]) for height in sorted(tables, reverse=True)}
        values = [self._values[group] for group in self._skeleton.class_of]
        return Moves(first, of_inputs, by_height, list(outcomes), values)

    def _height(self, step: _Step) -> int:
        return max(self._skeleton.heights[step[0]], self._skeleton.heights[step[2]])

    def _steps_below(self, roots: list[_Step]) -> dict[_Step, tuple[Change | None, list[_Step]]]:
        """Return, top down, each step's change of its register and the steps that it hands on."""
        waiting: dict[int, dict[_Step, None]] = defaultdict(dict)
        waiting[self._height(roots[0])] = dict.fromkeys(roots)
        found: dict[_Step, tuple[Change | None, list[_Step]]] = {}
        count = 0
        for height in range(max(waiting), 0, -1):
            for step in waiting.pop(height, ()):
                found[step] = self._taken(step, height)
                for child in found[step][1]:
                    waiting[self._height(child)][child] = None
                count += len(found[step][1])
                self._limits.check("cascade_steps", count, "the cascade hands down too many steps")
        return found | {step: (None, []) for step in waiting[0]}

    def _taken(self, step: _Step, height: int) -> tuple[Change | None, list[_Step]]:
        """Return a step's change of its register, and the step handed down for each old value."""
        skeleton, (before, symbol, after) = self._skeleton, step
        olds = skeleton.tiles[before] if skeleton.heights[before] == height else [before]
        if skeleton.heights[after] < height:
            return None, [(old, symbol, after) for old in olds]
        if symbol == self._no_symbol:
            change: Change = skeleton.tile_around(before, after)
        else:
            change = skeleton.change(before, symbol, after)
        numbers = [change] * len(olds) if isinstance(change, int) else change
        tiles = skeleton.tiles[after]
        return change, [(old, symbol, tiles[n]) for old, n in zip(olds, numbers, strict=True)]

    def _table(self, step: _Step, change: Change | None, children: list[Move]) -> Table:
        """Return the table that maps each value of a step's register to the move handed down."""
        if len(set(children)) == 1:
            return Table((((), children[0]),))
        values = self._values[self._skeleton.class_of[step[0]]]
        # No level waits for an outcome, so it may depend on the value after all swaps. Symbols
        # then share one table where only the state entered counts, as in a group.
        if isinstance(change, tuple) and self._height(step) == 1:
            rows = zip((values[n] for n in change), children, strict=True)
            return Table(tuple(sorted(rows)), reads_new=True)
        return Table(tuple(zip(values, children, strict=True)))

    def _move(self, height: int, table: int, after: int, change: Change | None) -> Move:
        group = self._skeleton.class_of[after]
        if isinstance(change, int):
            return Move(height, table, reset=self._values[group][change])
        return Move(height, table, swaps=self._swaps(group, change) if change else ())

    def _swaps_on_dials(self, group: int, permutation: tuple[int, ...]) -> _Swaps:
        turned = [swaps(on_dial(permutation, dial)) for dial in self._dials[group].T]
        return tuple(tuple((i + 1, j + 1) for i, j in each) for each in turned if any(turned))
