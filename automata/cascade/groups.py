"""Permutations of a register's values: their cycles and swaps, and whether they are solvable."""

from collections.abc import Sequence

import numpy as np

from neuromata.automata.arrays import Ints

Permutation = tuple[int, ...]
"""The image of each of 0, 1, 2, …"""


def cycles(images: Sequence[int]) -> list[list[int]]:
    """Return the cycles of two or more points under a function, which need not be a permutation.

    >>> cycles([1, 2, 1, 3, 5, 4])
    [[1, 2], [4, 5]]
    """
    found, seen = [], set()
    for point in range(len(images)):
        path = []
        while point not in seen:
            seen.add(point)
            path.append(point)
            point = images[point]
        if point in path[:-1]:
            found.append(path[path.index(point) :])
    return found


def swaps(permutation: Sequence[int]) -> list[tuple[int, int]]:
    """Return the fewest swaps that make the permutation, when done in this order.

    >>> swaps([1, 2, 0])
    [(0, 1), (0, 2)]
    """
    return [(first, other) for first, *others in cycles(permutation) for other in others]


def components(images: Ints) -> Ints:
    """Number the strongly connected components of the graph with an edge from i to images[i, j]."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count, functions = images.shape
    edges = np.arange(count).repeat(functions), images.ravel()
    graph = coo_array((np.ones(images.size, bool), edges), shape=(count, count))
    return np.asarray(connected_components(graph, connection="strong")[1], int)


def is_solvable(generators: Sequence[Permutation]) -> bool:
    """Return whether the group that these permutations generate is solvable.

    A solvable normal subgroup grows by one commutative layer at a time, until it is the whole
    group. Where two elements of a layer do not commute, their commutator must go in first. In a
    solvable group on n points that nests at most 2.5·log₃ n deep (Dixon, 1968), and in any other
    it never ends. The method is that of Sims, "Computing the order of a solvable permutation
    group", 1990. Schreier–Sims, which libraries offer, takes minutes on a hundred points.

    >>> is_solvable([(1, 0, 2, 3), (1, 2, 3, 0)]), is_solvable([(1, 0, 2, 3, 4), (1, 2, 3, 4, 0)])
    (True, False)
    """
    rows = [np.array(each, np.min_scalar_type(len(each))) for each in generators]
    conjugators, normal = [(row, _inverse(row)) for row in rows], _Chain()
    for generator in rows:
        pending = [generator]
        while pending:
            if 9 ** len(pending) > len(generator) ** 5 > 1:  # Dixon's bound, in whole numbers
                return False
            grown = _with_layer(normal, pending[-1], conjugators)
            if isinstance(grown, _Chain):
                normal = grown
                pending.pop()
            else:
                pending.append(grown)
    return True


def _with_layer(
    normal: "_Chain", element: Ints, conjugators: list[tuple[Ints, Ints]]
) -> "_Chain | Ints":
    """Return the subgroup extended by the element and its conjugates.

    If two of those do not commute modulo the subgroup, return their commutator instead.
    """
    grown, layer = _Chain(normal), list[Ints]()
    for conjugate in (queue := [element]):
        if conjugate in grown:
            continue
        for other in layer:
            if (commutator := _inverse(other[conjugate])[conjugate[other]]) not in normal:
                return commutator
        grown.add(conjugate)
        layer.append(conjugate)
        queue += [forth[conjugate[back]] for forth, back in conjugators]
    return grown


class _Chain:
    """A group as a stabiliser chain.

    Each base point has an orbit under the elements that fix the base points before it. For each
    point of that orbit, the chain keeps one such element that takes it back to the base point.
    """

    def __init__(self, copied: "_Chain | None" = None) -> None:
        orbits = {} if copied is None else copied._orbits
        self._orbits: dict[int, dict[int, Ints]] = {base: dict(o) for base, o in orbits.items()}

    def __contains__(self, element: Ints) -> bool:
        for base, orbit in self._orbits.items():
            if (back := orbit.get(int(element[base]))) is None:
                return False
            element = back[element]
        return not _moved(element).size

    def add(self, element: Ints) -> None:
        """Add an element that normalises the group, so that its powers reach each new coset."""
        bases, identity = iter(list(self._orbits)), np.sort(element)
        while (moved := _moved(element)).size:
            base = next(bases, int(moved[0]))
            orbit = self._orbits.setdefault(base, {base: identity})
            known, power = dict(orbit), element
            while int(power[base]) not in known:
                undo = _inverse(power)
                orbit |= {int(power[point]): back[undo] for point, back in known.items()}
                power = element[power]
            element = known[int(power[base])][power]


def _inverse(permutation: Ints) -> Ints:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _moved(permutation: Ints) -> Ints:
    return np.flatnonzero(permutation != np.arange(len(permutation)))
