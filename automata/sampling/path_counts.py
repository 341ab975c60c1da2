"""Counting a graph's paths by length, so that a long one can be drawn uniformly in linear time.

Counts have as many digits as the paths have steps, so their logarithms are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.limits import Limits
from neuromata.automata.tables import NONE

_ROUNDING = 1e-12


class Edges(NamedTuple):
    """A graph's edges, sorted by source. A path counts with the product of its edges' weights."""

    sources: Ints
    symbols: Ints
    targets: Ints
    log_weights: Floats

    @classmethod
    def of(cls, table: Ints, weights: Floats | None = None) -> "Edges":
        """The transitions of a table of targets."""
        cells = np.nonzero(table >= 0)
        logs = np.zeros(len(cells[0])) if weights is None else np.log(weights[cells])
        return cls(cells[0].copy(), cells[1].copy(), table[cells].astype(int), logs)

    def reversed(self) -> "Edges":
        order = np.argsort(self.targets, kind="stable")
        parts = self.targets, self.symbols, self.sources, self.log_weights
        return Edges._make(part[order] for part in parts)


class PathCounts:
    """The weighted number of paths from each state, for each length up to `longest`.

    A path's weight includes what `ends` has for its last state.
    """

    def __init__(self, edges: Edges, ends: Bools | Floats, longest: int, limits: Limits) -> None:
        cells = longest * len(ends)
        limits.check(
            "table_cells", cells, f"words of this length and machine take {cells:,} counts"
        )
        self._edges, self._offsets = edges, edges.sources.searchsorted(np.arange(len(ends) + 1))
        leaving = np.flatnonzero(np.diff(self._offsets))
        with np.errstate(divide="ignore"):
            rows, firsts = [np.log(ends.astype(float))], self._offsets[leaving]
        self._growth = 0.0
        """What each further step adds to the last row. Most graphs soon come to such a row."""
        for length in range(1, longest + 1):
            row = np.full(len(ends), -np.inf)
            row[leaving] = np.logaddexp.reduceat(
                rows[-1][edges.targets] + edges.log_weights, firsts
            )
            if length.bit_count() == 1 and (growth := _even_growth(rows[-1], row)) is not None:
                self._growth = growth
                break
            rows.append(row)
        self._rows = np.array(rows)
        some = self._rows > -np.inf
        self.shortest = np.where(some.any(axis=0), some.argmax(axis=0), longest + 1)
        """The length of each state's shortest path, or more than `longest`."""

    def logs(self, lengths: Ints | int, states: Ints | int) -> Array:
        """The logarithm of the number of paths of each length from each state."""
        kept = np.minimum(lengths, len(self._rows) - 1)
        return np.asarray(self._rows[kept, states] + self._growth * (lengths - kept))

    def exist(self, lengths: Ints | int, states: Ints | int) -> Bools:
        return np.asarray(self._rows[np.minimum(lengths, len(self._rows) - 1), states] > -np.inf)

    def draw(self, states: Ints, lengths: Ints, generator: np.random.Generator) -> Ints:
        """Draw a path's symbols for each state and length. Such a path must exist."""
        words = np.full((len(states), lengths.max(initial=0)), NONE)
        counts = self._rows, self._growth, self._offsets, *self._edges[1:]
        wanted = states.astype(int), lengths.astype(int), generator.random(lengths.sum())
        sized_kernel(_draw, words.size)(*counts, *wanted, words)
        return words


def _even_growth(before: Floats, after: Floats) -> float | None:
    """Return how much all logarithms grew in a step if by the same, as they then always will."""
    some = before > -np.inf
    if (some != (after > -np.inf)).any():
        return None
    steps = after[some] - before[some] if some.any() else np.zeros(1)
    return float(steps.mean()) if np.ptp(steps) < _ROUNDING else None


def _draw(
    rows: Floats,
    growth: float,
    offsets: Ints,
    symbols: Ints,
    targets: Ints,
    log_weights: Floats,
    states: Ints,
    lengths: Ints,
    draws: Floats,
    words: Ints,
) -> None:
    last, drawn = len(rows) - 1, 0
    for word, state in enumerate(states):
        for place in range(lengths[word]):
            left = lengths[word] - place
            whole = rows[left, state] if left <= last else rows[last, state] + growth
            onward, rest, chosen = min(left - 1, last), draws[drawn], 0
            previous, share = 1.0, 0.0
            for edge in range(offsets[state], offsets[state + 1]):
                log = rows[onward, targets[edge]] + log_weights[edge] - whole
                if log != previous:  # in a group all are the same, and exp would take most time
                    previous, share = log, math.exp(log)
                if share > 0:
                    chosen, rest = edge, rest - share
                    if rest < 0:
                        break
            words[word, place], state, drawn = symbols[chosen], targets[chosen], drawn + 1
