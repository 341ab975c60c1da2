"""The inner loops that run two machines side by side.

Each is plain Python over arrays and calls no other, so `sized_kernel` can run it either way.
"""

import numpy as np

from neuromata.automata.arrays import Ints


def distinguish(
    targets: Ints, colours: Ints, writes: Ints, left: int, right: int
) -> tuple[bool, Ints]:
    """Tell whether two states of a complete table differ, and on which word.

    This is Hopcroft and Karp's test. Pairs are united breadth first, so the word is a shortest
    one. `writes` may have no rows.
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
    """Return the reachable pairs of two complete tables and their flat table, up to `most`."""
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
