"""The search for a shortest counter: a word whose repetition takes some states round a cycle.

In the terms of `skeleton.py`, such a word takes some set back to itself, with its tiles in another
order. So the search runs within the classes of sets, and never lists the transition monoid, which
is far larger.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from functools import cache

from neuromata.automata.cascade.groups import Permutation
from neuromata.automata.cascade.skeleton import Skeleton

_Steps = Callable[[int], list[tuple[int, int, Permutation]]]


def shortest_counter(skeleton: Skeleton, permuted: Iterable[int]) -> list[int] | None:
    """Return the symbols of a shortest counter, or None if there is no counter.

    `permuted` has the sets of the classes in which some symbol permutes the tiles.
    """

    @cache
    def steps(source: int) -> list[tuple[int, int, Permutation]]:
        inside = skeleton.within_class(source)
        return [(symbol, target, skeleton.permutation(source, symbol)) for symbol, target in inside]

    best = None
    for start in permuted:
        # Some step of a loop that permutes is no identity, and the loop may as well begin there.
        identity = tuple(range(len(skeleton.tiles[start])))
        if any(permutation != identity for *_, permutation in steps(start)):
            longest = 2 * len(skeleton.images) if best is None else len(best) - 1
            best = _shortest_loop(start, identity, steps, longest) or best
    return best


def _shortest_loop(
    start: int, identity: Permutation, steps: _Steps, longest: int
) -> list[int] | None:
    """Return a shortest word, of at most `longest` symbols, that permutes the tiles of one set.

    It is enough to reach each set with the tiles in two orders: whatever way leads back from
    there, at most one of the two ends as the identity.
    """
    orders: dict[int, set[Permutation]] = defaultdict(set, {start: {identity}})
    queue: deque[tuple[int, Permutation, list[int]]] = deque([(start, identity, [])])
    while queue and len(queue[0][2]) < longest:
        source, order, word = queue.popleft()
        for symbol, target, permutation in steps(source):
            if len(orders[target]) > 1:
                continue
            moved = tuple(permutation[tile] for tile in order)
            if moved not in orders[target]:
                if target == start:
                    return [*word, symbol]
                orders[target].add(moved)
                queue.append((target, moved, [*word, symbol]))
    return None
