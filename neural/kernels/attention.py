"""Causal attention over a tree of prefixes. Each column is a node, and parents come first.

The nodes are in depth-first order. So the latest node seen at each earlier place is an ancestor
of the present one, and one path of keys and values, overwritten in turn, serves the whole tree.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.kernels.vectors import WIDE, fma, load_wide, splat_wide, store

_LEAST_SCORE = -60.0
"""A key that scores further below the best adds nothing to a float32 sum, and is skipped."""


class Path(NamedTuple):
    """The keys and values of the nodes on one path from the root, padded to wide vectors."""

    keys: Floats
    """(units, places)."""
    values: Floats
    """(places, units)."""
    scores: Floats
    kept: Ints
    """The places whose weights count."""
    total: Floats
    """The weighted sum of the values."""


@inlined
def _score(queries: Floats, node: int, places: int, path: Path) -> None:
    for first in range(0, places, WIDE):
        score = splat_wide(0.0)
        for unit in range(len(queries)):
            score = fma(load_wide(path.keys, (unit, first)), queries[unit, node], score)
        store(path.scores, first, score)


@inlined
def _weigh(places: int, path: Path) -> tuple[int, np.float32]:
    """Turn the first scores into the weights of `path.kept`, and return their count and sum."""
    best, count, weights = path.scores[0], 0, np.float32(0)
    for place in range(places):
        best = max(best, path.scores[place])
    for place in range(places):
        gap = path.scores[place] - best
        if gap <= _LEAST_SCORE:
            continue
        path.scores[count], path.kept[count] = np.exp(gap), place
        weights += path.scores[count]
        count += 1
    return count, weights


@inlined
def _add_values(count: int, weights: np.float32, units: int, path: Path) -> None:
    for first in range(0, units, WIDE):
        total = splat_wide(0.0)
        for n in range(count):
            total = fma(load_wide(path.values, (path.kept[n], first)), path.scores[n], total)
        store(path.total, first, total / weights)


@kernel
def attend(
    queries: Floats, keys: Floats, values: Floats, places: Ints, path: Path, out: Floats
) -> None:
    """Fill `out[:, n]` with what node n, at depth `places[n]`, attends to among its ancestors."""
    for node in range(len(places)):
        place = places[node]
        for unit in range(len(keys)):
            path.keys[unit, place] = keys[unit, node]
        for unit in range(len(values)):
            path.values[place, unit] = values[unit, node]
        _score(queries, node, place + 1, path)
        count, weights = _weigh(place + 1, path)
        _add_values(count, weights, len(values), path)
        for unit in range(len(values)):
            out[unit, node] = path.total[unit]
