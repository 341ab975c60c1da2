"""The inner loops of minimising, comparing and multiplying machines.

Each is plain Python over arrays and calls no other, so `sized_kernel` can run it either way.
In all of them a negative target is a missing transition.
"""

import numpy as np

from neuromata.automata.arrays import Bools, Ints


def breadth_first(targets: Ints, start: int) -> Ints:
    """The reachable states, nearest first."""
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


def predecessors(targets: Ints) -> tuple[Ints, Ints]:
    """Those of state q under column k are `sources[offsets[c]:offsets[c + 1]]`, c = q·K + k."""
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


def ancestors(offsets: Ints, sources: Ints, width: int, goals: Bools) -> Bools:
    """Which states can reach a goal."""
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


def refine(offsets: Ints, sources: Ints, width: int, colours: Ints, members: Ints) -> Ints:
    """Hopcroft's algorithm: the coarsest split of the colours that transitions respect.

    `members` lists the states by colour, and stays so that each block is one slice of it.
    The smaller part of a split becomes the new block and must serve as a splitter, so a state
    serves O(log n) times. Every first block serves too, which covers missing transitions.
    Returns each state's block, numbered in the order of their first states.
    """
    count = len(members)
    block_at, place_at = 0, 1
    first, marked, end = 0, 1, 2
    # Facts that are used together share a row, and so a cache line.
    states = np.empty((count, 2), np.int32)
    blocks = np.empty((count, 3), np.int32)
    made = 0
    for place in range(count):
        if place == 0 or colours[members[place]] != colours[members[place - 1]]:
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
                left, middle, right = (
                    blocks[block, first],
                    blocks[block, marked],
                    blocks[block, end],
                )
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


def distinguish(
    targets: Ints, colours: Ints, writes: Ints, left: int, right: int
) -> tuple[bool, Ints]:
    """Hopcroft and Karp's test of two states in one complete table: do they differ, and on what?

    Pairs are united breadth first, so the word is a shortest one. `writes` may have no rows.
    """
    count, width = targets.shape
    leader = np.arange(count, dtype=np.int32)
    queue = np.empty((count + 1, 4), np.int32)  # two states, the pair before, the symbol
    queue[0, 0], queue[0, 1] = left, right
    leader[left] = right
    head, tail = 0, 1
    differ = colours[left] != colours[right]
    while head < tail and not differ:
        for column in range(width):
            p, q = queue[head, 0], queue[head, 1]
            differ = len(writes) > 0 and writes[p, column] != writes[q, column]
            p, q = targets[p, column], targets[q, column]
            differ = differ or colours[p] != colours[q]
            a, b = p, q
            while leader[a] != a:
                leader[a] = leader[leader[a]]
                a = leader[a]
            while leader[b] != b:
                leader[b] = leader[leader[b]]
                b = leader[b]
            if differ or a != b:
                leader[a] = b
                queue[tail, 0], queue[tail, 1], queue[tail, 2], queue[tail, 3] = p, q, head, column
                tail += 1
            if differ:
                break
        head += 1
    word = np.empty(tail, np.int32)
    pair, place = tail - 1, tail
    while differ and pair > 0:
        place -= 1
        word[place], pair = queue[pair, 3], queue[pair, 2]
    return bool(differ), word[place:]


def product(left: Ints, right: Ints, start: tuple[int, int], most: int) -> tuple[Ints, Ints]:
    """The reachable pairs of two complete tables, and their flat table. Stops past `most`."""
    size = len(right)
    pairs = [start[0] * size + start[1]]
    numbers = {pairs[0]: 0}
    cells = []
    head = 0
    while head < len(pairs) <= most:
        p, q = divmod(pairs[head], size)
        for column in range(left.shape[1]):
            pair = int(np.int64(left[p, column]) * size + right[q, column])
            if pair not in numbers:
                numbers[pair] = len(pairs)
                pairs.append(pair)
            cells.append(np.int32(numbers[pair]))
        head += 1
    return np.array(pairs), np.array(cells, np.int32)
