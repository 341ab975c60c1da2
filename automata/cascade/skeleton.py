"""The sets of states that a machine's holonomy cascade is built from.

The *sets* are all states together, the images of that under every word, and the single states.
The *tiles* of a set are the largest sets properly inside it. Sets that words take to one another
form a *class*. Its *height* is 0 for single states, and otherwise one more than the highest class
among its tiles and images. docs/architectures.md shows how registers follow from these.

Reference: Eilenberg, "Automata, Languages, and Machines", volume B, 1976.
"""

from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter

import numpy as np

from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.cascade.groups import Permutation, components
from neuromata.automata.limits import Limits

Change = int | Permutation
"""What a symbol does to a register: reset it to the tile of this number, or permute its tiles."""


class Skeleton:
    """The sets of one machine, with their images, classes, tiles and heights.

    Sets are numbered from small to large: set q is the state q, and the last has all states.
    """

    def __init__(self, targets: Ints, limits: Limits) -> None:
        """`targets` has a row per state and a column per symbol, with no transition missing."""
        self.members, images = _sets(targets, limits)
        self.images: list[list[int]] = images.tolist()
        self.whole = len(images) - 1
        self.class_of: list[int] = components(images).tolist()
        self.classes: dict[int, list[int]] = defaultdict(list)
        for number, class_ in enumerate(self.class_of):
            self.classes[class_].append(number)
        self._masks = [_as_integer(row) for row in self.members]
        self.tiles = self._numbered_tiles()
        self.heights = self._heights()

    def _numbered_tiles(self) -> list[list[int]]:
        """Return each set's tiles, in the order that symbols carry from its class's first set."""
        tiles: list[list[int]] = [[] for _ in self.images]
        holding = np.packbits(self.members.T, axis=1, bitorder="little")

        @cache
        def inside(outer: int) -> int:
            """Return a mask with a bit for each set that has no state outside this one."""
            outside = holding[~self.members[outer], : outer // 8 + 1]
            sticking_out = np.bitwise_or.reduce(outside, axis=0)
            return ~int.from_bytes(sticking_out.tobytes(), "little") & (2 << outer) - 1

        for first, *_ in self.classes.values():
            if first < len(holding):
                continue
            left = inside(first) ^ 1 << first
            while left:
                tiles[first].append(largest := left.bit_length() - 1)
                left &= ~(inside(largest) if largest >= len(holding) else 1 << largest)
            tiles[first].reverse()
            for source in (reached := [first]):
                for symbol, target in self.within_class(source):
                    if not tiles[target]:
                        tiles[target] = [self.images[tile][symbol] for tile in tiles[source]]
                        reached.append(target)
        return tiles

    def _heights(self) -> list[int]:
        below: dict[int, set[int]] = defaultdict(set)
        for class_, images, tiles in zip(self.class_of, self.images, self.tiles, strict=True):
            if tiles:
                below[class_] |= {self.class_of[linked] for linked in (*images, *tiles)} - {class_}
        heights: dict[int, int] = {}
        for class_ in TopologicalSorter(below).static_order():
            heights[class_] = max(
                (heights[lower] + 1 for lower in below.get(class_, ())), default=0
            )
        return [heights.get(class_, 0) for class_ in self.class_of]

    def within_class(self, source: int) -> list[tuple[int, int]]:
        """Return the symbols that keep a set in its class, each with the image."""
        class_, images = self.class_of[source], enumerate(self.images[source])
        return [(symbol, target) for symbol, target in images if self.class_of[target] == class_]

    def permutation(self, source: int, symbol: int) -> Permutation:
        """Return where each tile goes, by number, under a symbol that keeps a set in its class."""
        places = {tile: n for n, tile in enumerate(self.tiles[self.images[source][symbol]])}
        return tuple(places[self.images[tile][symbol]] for tile in self.tiles[source])

    def generators(self, class_: int) -> list[Permutation]:
        """Return the distinct permutations of a class's tiles by symbols, but the identity."""
        found = dict.fromkeys(
            self.permutation(source, symbol)
            for source in self.classes[class_]
            for symbol, _ in self.within_class(source)
        )
        return [permutation for permutation in found if list(permutation) != sorted(permutation)]

    def tile_around(self, inner: int, outer: int) -> int:
        """Return the number of the lowest tile of `outer` that contains the smaller set `inner`."""
        mask, tiles = self._masks[inner], self.tiles[outer]
        around = (n for n, tile in enumerate(tiles) if mask & self._masks[tile] == mask)
        return min(around, key=lambda n: self.heights[tiles[n]])

    def change(self, before: int, symbol: int, after: int) -> Change:
        """Return what a symbol does to a register whose set changes from `before` to `after`."""
        if (image := self.images[before][symbol]) == after:
            return self.permutation(before, symbol)
        return self.tile_around(image, after)


def _sets(targets: Ints, limits: Limits) -> tuple[Bools, Ints]:
    """Return each set as a row of its members, and the number of its image under each symbol."""
    states, symbols = targets.shape

    def check(count: int) -> None:
        limits.check("cascade_sets", count, f"the cascade has at least {count:,} sets of states")

    check(states)
    found = [row.tobytes() for row in np.packbits(np.eye(states, dtype=bool), axis=1)]
    if states > 1:
        found.append(np.packbits(np.ones(states, bool)).tobytes())
    numbers, images = {key: number for number, key in enumerate(found)}, targets.tolist()
    while len(images) < len(found):
        members = np.unpackbits(np.frombuffer(found[len(images)], np.uint8), count=states)
        reached = np.zeros((symbols, states), bool)
        reached[np.arange(symbols), targets[members.view(bool)]] = True
        keys = [row.tobytes() for row in np.packbits(reached, axis=1)]
        for key in keys:
            if numbers.setdefault(key, len(found)) == len(found):
                found.append(key)
        check(len(found))
        images.append([numbers[key] for key in keys])
    packed = np.frombuffer(b"".join(found), np.uint8).reshape(len(found), -1)
    order = np.argsort(np.bitwise_count(packed).sum(axis=1), kind="stable")
    renumbered = np.argsort(order)[np.array(images, int)[order]]
    return np.unpackbits(packed[order], axis=1, count=states).view(bool), renumbered


def _as_integer(row: Bools) -> int:
    return int.from_bytes(np.packbits(row).tobytes(), "little")
