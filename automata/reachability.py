"""Which states can be reached from the start, and which can reach an accepting state.

The loops are plain Python over arrays, so that `sized_kernel` can run them compiled or not. A
negative target is a missing transition.
"""

import numpy as np

from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.tables import Tables


def reachable(tables: Tables) -> Ints:
    """Return the states that some word reaches, in breadth-first order."""
    return sized_kernel(_breadth_first, tables.targets.size)(tables.targets, tables.start)


def live(tables: Tables) -> Bools:
    """Return whether each state can reach an accepting one."""
    cells, width = tables.targets.size, tables.targets.shape[1]
    return sized_kernel(_ancestors, cells)(*predecessors(tables.targets), width, tables.accepting)


def predecessors(targets: Ints) -> tuple[Ints, Ints]:
    """Return the reversed transitions, as `offsets` and `sources`.

    The states that enter q by column k of K are `sources[offsets[c]:offsets[c + 1]]`, c = q·K + k.
    """
    return sized_kernel(_predecessors, targets.size)(targets)


def _breadth_first(targets: Ints, start: int) -> Ints:
    seen = np.zeros(len(targets), np.bool_)
    order = np.empty(len(targets), np.int32)
    order[0], seen[start] = start, True
    head, tail = 0, 1
    while head < tail:
        for column in range(targets.shape[1]):
            target = targets[order[head], column]
            if target >= 0 and not seen[target]:
                seen[target] = True
                order[tail] = target
                tail += 1
        head += 1
    return order[:tail]


def _predecessors(targets: Ints) -> tuple[Ints, Ints]:
    count, width = targets.shape
    offsets = np.zeros(count * width + 2, np.int32)
    for state in range(count):
        for column in range(width):
            if targets[state, column] >= 0:
                offsets[targets[state, column] * width + column + 2] += 1
    for cell in range(count * width + 1):
        offsets[cell + 1] += offsets[cell]
    sources = np.empty(offsets[-1], np.int32)
    for state in range(count):
        for column in range(width):
            if targets[state, column] >= 0:
                cell = targets[state, column] * width + column + 1
                sources[offsets[cell]] = state
                offsets[cell] += 1
    return offsets, sources


def _ancestors(offsets: Ints, sources: Ints, width: int, goals: Bools) -> Bools:
    seen = goals.copy()
    pending = np.empty(len(goals), np.int32)
    size = 0
    for state in range(len(goals)):
        if goals[state]:
            pending[size] = state
            size += 1
    while size:
        size -= 1
        state = pending[size]
        for edge in range(offsets[state * width], offsets[(state + 1) * width]):
            if not seen[sources[edge]]:
                seen[sources[edge]] = True
                pending[size] = sources[edge]
                size += 1
    return seen
