"""Partition refinement: the classes of states that no word tells apart by their colours.

Most pairs of states differ on a short word. So a few rounds of Moore's algorithm come first, on
hashes, which costs little more than reading the table. Equivalent states always get the same hash.
If the classes of equal hashes are also closed under transitions, they are the answer. Otherwise
Hopcroft's algorithm splits them further, so the result never rests on a hash being unique.
"""

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.reachability import predecessors

_HASHED_LENGTH = 7
"""Words of this length are enough for random machines of millions of states and two inputs."""
_MULTIPLIER, _SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def refined(targets: Ints, colours: Ints) -> Ints:
    """Return each state's class. Classes are numbered in the order of their first states."""
    with np.errstate(over="ignore"):  # hashes wrap around, which the interpreter would report
        classes, closed = sized_kernel(_moore, targets.size)(targets, colours.astype(np.int32))
    if closed:
        return classes
    members = np.argsort(classes, kind="stable").astype(np.int32)
    hopcroft = sized_kernel(_hopcroft, targets.size)
    return hopcroft(*predecessors(targets), targets.shape[1], classes, members)


def _moore(targets: Ints, colours: Ints) -> tuple[Ints, bool]:
    """Group the states by colour and hash, and tell whether transitions respect the groups."""
    count, width = targets.shape
    # The last entries, which index −1 finds, stand for a missing transition.
    hashes, deeper = np.full(count + 1, _MULTIPLIER), np.full(count + 1, _MULTIPLIER)
    classes = np.full(count + 1, -1, np.int32)
    for state in range(count):
        hashes[state] = np.uint64(np.int64(colours[state]) + 2**32)
    for _ in range(_HASHED_LENGTH):
        for state in range(count):
            mixed = hashes[state]
            for column in range(width):
                mixed = (mixed ^ (mixed >> _SHIFT)) * _MULTIPLIER + hashes[targets[state, column]]
            deeper[state] = mixed
        hashes, deeper = deeper, hashes
    size = 2
    while size < 2 * count:
        size *= 2
    slots, firsts, made = np.full(size, -1, np.int32), np.empty(count, np.int32), 0
    for state in range(count):
        slot = np.int64((hashes[state] * _MULTIPLIER) >> _SHIFT) & (size - 1)
        other = slots[slot]
        while other >= 0 and (hashes[other] != hashes[state] or colours[other] != colours[state]):
            slot = (slot + 1) & (size - 1)
            other = slots[slot]
        if other >= 0:
            classes[state] = classes[other]
        else:
            slots[slot], firsts[made], classes[state] = state, state, made
            made += 1
    for state in range(count):
        first = firsts[classes[state]]
        for column in range(width if first != state else 0):
            if classes[targets[state, column]] != classes[targets[first, column]]:
                return classes[:count], False
    return classes[:count], True


def _hopcroft(offsets: Ints, sources: Ints, width: int, classes: Ints, members: Ints) -> Ints:
    """Split the classes into the largest blocks that transitions respect, and number them.

    `members` lists the states by class, and is rearranged so that each block stays one slice of it.
    The smaller part of a split becomes the new block and must serve as a splitter, so a state
    serves O(log n) times. Every first block serves too, which covers missing transitions.
    """
    count = len(members)
    block_at, place_at = 0, 1
    first, marked, end = 0, 1, 2
    # Facts that are used together share a row, and so a cache line.
    states, blocks = np.empty((count, 2), np.int32), np.empty((count, 3), np.int32)
    made = 0
    for place in range(count):
        if place == 0 or classes[members[place]] != classes[members[place - 1]]:
            blocks[made, first] = blocks[made, marked] = place
            made += 1
        blocks[made - 1, end] = place + 1
        states[members[place], block_at] = made - 1
        states[members[place], place_at] = place
    pending = np.arange(count, dtype=np.int32)
    waiting = made
    splitter, touched = np.empty(count, np.int32), np.empty(count, np.int32)
    while waiting and made < count:
        waiting -= 1
        low, high = blocks[pending[waiting], first], blocks[pending[waiting], end]
        for place in range(low, high):
            splitter[place - low] = members[place]
        for column in range(width):
            hits = 0
            for place in range(high - low):
                cell = splitter[place] * width + column
                for edge in range(offsets[cell], offsets[cell + 1]):
                    state = sources[edge]
                    block = states[state, block_at]
                    front = blocks[block, marked]
                    if front == blocks[block, first]:
                        if front + 1 == blocks[block, end]:
                            continue
                        touched[hits] = block
                        hits += 1
                    other, here = members[front], states[state, place_at]
                    members[here], members[front] = other, state
                    states[other, place_at], states[state, place_at] = here, front
                    blocks[block, marked] = front + 1
            for hit in range(hits):
                block = touched[hit]
                left, right = blocks[block, first], blocks[block, end]
                middle = blocks[block, marked]
                if middle < right:
                    if middle - left <= right - middle:
                        blocks[block, first], right = middle, middle
                    else:
                        blocks[block, end], left = middle, middle
                    blocks[made, first] = blocks[made, marked] = left
                    blocks[made, end] = right
                    for place in range(left, right):
                        states[members[place], block_at] = made
                    pending[waiting] = made
                    waiting += 1
                    made += 1
                blocks[block, marked] = blocks[block, first]
    numbers, result = np.full(made, -1, np.int32), np.empty(count, np.int32)
    made = 0
    for state in range(count):
        block = states[state, block_at]
        if numbers[block] < 0:
            numbers[block] = made
            made += 1
        result[state] = numbers[block]
    return result
