"""Machines that come in sizes: the word problems of groups, and bounded Dyck languages."""

import math
from itertools import combinations, permutations, product

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Ints
from neuromata.automata.kinds import DFA, Moore
from neuromata.automata.limits import Limits
from neuromata.automata.tables import NONE, Tables

_BRACKETS = "()[]{}<>"
_BEYOND_ANY_LIMIT = 64
"""Sizes are capped here before a power or factorial is taken, as the result is refused anyway."""


def cyclic(order: int, limits: Limits) -> Moore:
    """Build the machine that adds numbers modulo `order`."""
    _check_size(order, order, limits)
    numbers = np.arange(order, dtype=np.int32)
    return _word_problem((numbers[:, None] + numbers) % order, tuple(map(str, range(order))))


def symmetric(points: int, limits: Limits) -> Moore:
    """Build the machine that multiplies the permutations of 1 to `points`."""
    order = math.factorial(min(points, _BEYOND_ANY_LIMIT))
    _check_size(order, order, limits)
    return _permutation_group(list(permutations(range(points))))


def alternating(points: int, limits: Limits) -> Moore:
    """Build the machine that multiplies the even permutations of 1 to `points`."""
    order = max(1, math.factorial(min(points, _BEYOND_ANY_LIMIT)) // 2)
    _check_size(order, order, limits)
    every = permutations(range(points))
    return _permutation_group(
        [p for p in every if not sum(a > b for a, b in combinations(p, 2)) % 2]
    )


def _permutation_group(elements: list[tuple[int, ...]]) -> Moore:
    """Build a group's machine from its elements, which must be in lexicographic order.

    The product of g and then h takes i to g(h(i)).
    """
    images, points = np.array(elements), len(elements[0])
    digits = points ** np.arange(points)[::-1]
    # g(h(i)) is the digit at place i, so g(j) counts with the weight of the place h⁻¹(j).
    weights, codes = digits[images.argsort(axis=1)], images @ digits
    products = np.array([codes.searchsorted(weights @ each).astype(np.int32) for each in images])
    return _word_problem(products, tuple("".join(map(str, each + 1)) for each in images))


def _word_problem(products: Ints, names: Word) -> Moore:
    """Build the machine that shows the product of the elements read. Element 0 is the identity."""
    tables = Tables(products, np.ones(len(names), bool), shows=np.arange(len(names)))
    return Moore.from_tables(tables, names, names, names)


def dyck(kinds: int, depth: int, limits: Limits) -> DFA:
    """Build the DFA of balanced brackets, nested at most `depth` deep.

    A state is a stack of open brackets. Pushing bracket b on stack s gives state s·kinds + b + 1.
    """
    levels = min(depth, _BEYOND_ANY_LIMIT) + 1
    count = depth + 1 if kinds == 1 else (kinds**levels - 1) // (kinds - 1)
    _check_size(count, 2 * kinds, limits)
    inputs = tuple(_BRACKETS[: 2 * kinds])
    if len(inputs) < 2 * kinds:
        inputs = tuple(f"{side}{kind + 1}" for kind in range(kinds) for side in "()")
    targets, stacks = np.full((count, 2 * kinds), NONE, np.int32), np.arange(1, count)
    below, tops = np.divmod(stacks - 1, kinds)
    targets[below, 2 * tops], targets[stacks, 2 * tops + 1] = stacks, below
    names = None  # with one kind, the number of a state is its depth
    if kinds > 1:
        open_ones = (s for size in range(1, levels) for s in product(inputs[::2], repeat=size))
        names = ("empty", *map("".join, open_ones))
    return DFA.from_tables(Tables(targets, np.arange(count) == 0), inputs, states=names)


def _check_size(states: int, inputs: int, limits: Limits) -> None:
    size = f"{states:,}" if states < 10**15 else "over 10¹⁵"
    limits.check("states", states, f"the machine would have {size} states")
    limits.check("table_cells", states * inputs, f"its table would have {states * inputs:,} cells")
