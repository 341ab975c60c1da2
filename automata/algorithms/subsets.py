"""The inner loop of the subset construction, as plain Python over arrays for `sized_kernel`."""

import numpy as np

from neuromata.automata.arrays import Ints


def subsets(
    firsts: Ints, columns: Ints, goals: Ints, keys: Ints, width: int, most: int, most_members: int
) -> tuple[Ints, Ints, Ints]:
    """The subsets reachable from that of the last state: their flat table, bounds and members.

    State q's ε-moves are the edges `firsts[2q]:firsts[2q + 1]`, and its other edges follow up to
    `firsts[2q + 2]`. A subset is hashed as the sum of its states' `keys`, so it is never sorted.
    Stops early past `most` subsets or `most_members` members in all.
    """
    count = len(keys)
    members = np.full(2 * count, count - 1, np.int32)
    bounds, same_hash, latest = [0, 1], [-1], {-1: -1}
    cells = [np.int32(0)][:0]
    heads, next_edge = np.full(width, -1, np.int64), np.empty(len(goals), np.int64)
    seen_at = np.full(count, -1, np.int64)
    subset = 0
    while subset < len(same_hash) <= most and bounds[-1] <= most_members:
        for place in range(bounds[subset], bounds[subset + 1]):
            for edge in range(firsts[2 * members[place] + 1], firsts[2 * members[place] + 2]):
                next_edge[edge], heads[columns[edge]] = heads[columns[edge]], edge
        for column in range(width):
            begin = end = head = bounds[-1]
            if begin + count > len(members):
                members = np.concatenate((members, np.empty_like(members)))
            stamp, edge, heads[column], total = len(cells), heads[column], -1, 0
            while edge >= 0:
                if seen_at[goals[edge]] != stamp:
                    seen_at[goals[edge]], members[end] = stamp, goals[edge]
                    end += 1
                edge = next_edge[edge]
            while head < end:
                state = members[head]
                total += keys[state]
                head += 1
                for move in range(firsts[2 * state], firsts[2 * state + 1]):
                    if seen_at[goals[move]] != stamp:
                        seen_at[goals[move]], members[end] = stamp, goals[move]
                        end += 1
            found = rival = latest[total] if total in latest else -1  # noqa: SIM401 (for numba)
            while found >= 0:
                place, stop = bounds[found], bounds[found + 1]
                while place < stop and seen_at[members[place]] == stamp:
                    place += 1
                if place == stop and stop - bounds[found] == end - begin:
                    break
                found = same_hash[found]
            if found < 0 and end > begin:
                found = latest[total] = len(same_hash)
                same_hash.append(rival)
                bounds.append(end)
            cells.append(np.int32(found))
            if bounds[-1] > most_members:
                break
        subset += 1
    return np.array(cells, np.int32), np.array(bounds), members[: bounds[-1]]
