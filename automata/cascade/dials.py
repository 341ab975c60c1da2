"""Splitting a register into small parts, so that its permutations take fewer swaps.

A DeltaNet makes one swap for each token, so fewer swaps mean fewer filler tokens.

S₅ acting on its own 120 elements takes up to 100 swaps. But an element is known by where it takes
four of five points, and a permutation of five points takes at most four swaps. In general a *dial*
is a block system: a partition of the register's values (its tiles) whose blocks the permutations
keep together. Some dials stand for the register if no two tiles share a block in all of them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.cascade.groups import Permutation, components, swaps
from neuromata.automata.jit import sized_kernel

_DIALS_PER_PAIR = 32
"""How many random dials are tried for each pair of tiles that must be told apart."""


def dials(generators: Sequence[Permutation], tiles: int) -> Ints:
    """Return each tile's block in each dial, a row per tile. There is one, unless more save swaps.

    >>> dials([(1, 0, 3, 2), (2, 3, 0, 1)], 4).tolist()
    [[0, 0], [1, 0], [0, 1], [1, 1]]
    """
    whole = np.arange(tiles)
    most = _most_swaps(generators, whole)
    if most <= 1:
        return whole[:, None]
    rows, random = np.array(generators), np.random.default_rng(0)
    orbits = components(rows.T)
    chosen = [orbits] if orbits.any() else []
    alike = orbits  # equal for the tiles that no dial tells apart yet
    while len(pair := np.flatnonzero(alike == np.bincount(alike).argmax())[:2]) > 1:
        found = _separating(rows, pair, orbits == orbits[pair[0]], random)
        chosen.append(min(found, key=lambda dial: (_most_swaps(generators, dial), dial.max())))
        if _most_swaps(generators, chosen[-1]) == most:
            return whole[:, None]
        alike = np.unique(alike * tiles + chosen[-1], return_inverse=True)[1]
    return np.column_stack(chosen)


def _separating(
    generators: Ints, pair: Ints, orbit: Bools, random: np.random.Generator
) -> Iterator[Ints]:
    """Yield random coarse dials that part two tiles of an orbit. Other orbits join one block."""
    finest = np.where(orbit, np.arange(len(orbit)), orbit.argmin())
    coarsened = sized_kernel(_coarsened, generators.size * len(orbit))
    for _ in range(_DIALS_PER_PAIR):
        order = random.permutation(np.flatnonzero(orbit))
        blocks = coarsened(generators, finest, pair[0], pair[1], order)
        yield np.unique(blocks, return_inverse=True)[1]
        if (blocks == finest).all():  # no tile could be joined, so no other order will differ
            return


def on_dial(permutation: Sequence[int], dial: Ints) -> list[int]:
    """Return the permutation of a dial's blocks that a permutation of the tiles makes."""
    images = np.empty(dial.max() + 1, int)
    images[dial] = dial[np.asarray(permutation)]
    return list(images.tolist())


def _most_swaps(generators: Sequence[Permutation], dial: Ints) -> int:
    return max((len(swaps(on_dial(each, dial))) for each in generators), default=0)


def _coarsened(generators: Ints, finest: Ints, first: int, second: int, order: Ints) -> Ints:
    """Return a dial that keeps two tiles apart, and joins to the first whatever else it can.

    Each tile in `order` is joined to the first on trial, and with them all the pairs that the
    generators make of theirs. A block is a tree of tiles, and is named by its root.
    """

    def root(parents: Ints, tile: int) -> int:
        while parents[tile] != tile:
            parents[tile] = parents[parents[tile]]
            tile = parents[tile]
        return tile

    blocks = finest.copy()
    for tile in order:
        trial, pairs = blocks.copy(), [(first, tile)]
        while pairs and root(trial, first) != root(trial, second):
            one, other = pairs.pop()
            if root(trial, one) != root(trial, other):
                trial[root(trial, other)] = root(trial, one)
                for generator in generators:
                    pairs.append((generator[one], generator[other]))
        if root(trial, first) != root(trial, second):
            blocks = trial
    return np.array([root(blocks, tile) for tile in range(len(blocks))])
