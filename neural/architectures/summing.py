"""Planning the order in which the kernels add up a compiled network's +H weights.

A unit's *feeders* on an input are the state units that have the weight +H into it. A step sums each
unit's feeders. `summing_plan` arranges those sums for one word at a time, and `lane_plan` for many
words side by side. The kernels' `Structure` and `Feeders` describe the resulting arrays.
"""

from collections import defaultdict
from itertools import zip_longest

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.neural import kernels

_LEAST_POOL = 4
"""The fewest feeders worth a pool, which saves a load for each but costs a store and a loop."""
_MOST_TERMS_PER_UNIT = 64
"""Beyond this, lanes are slower than one word at a time."""


def summing_plan(feeds: Ints, nowhere: int) -> tuple[Ints, Ints, Ints]:
    """Return the scalar sums, crowded units and bounds of a `Structure`.

    The entry `nowhere` in `feeds` stands for no unit, and is above all that do.
    """
    k, layer, j = np.nonzero(feeds < nowhere)
    order = np.argsort(keys := k * nowhere + feeds[k, layer, j], kind="stable")
    k, layer, j, keys = k[order], layer[order], j[order], keys[order]
    unit, first = keys % nowhere, np.searchsorted(keys, keys)
    rank, feeders = np.arange(len(keys)) - first, np.searchsorted(keys, keys, "right") - first
    crowded = feeders > 4 + feeds.shape[2] // 16

    # A unit's second feeder is in the entry of its first, whose neighbour it is.
    entries = unit << 32 | np.roll(j, -1) << 16 | j
    lists = 3 * k + np.where(rank > 0, 2, feeders > 1)
    listed = np.flatnonzero(~crowded & (rank != 1))
    # By rank, so that one addition seldom follows another to the same unit.
    listed = listed[np.lexsort((rank[listed], lists[listed]))]
    starts = np.searchsorted(lists[listed], np.arange(3 * len(feeds) + 3)).reshape(-1, 3)

    # An input's odd one out is paired with itself.
    summed = np.flatnonzero(crowded & (rank == 0))
    _, firsts, counts = np.unique(k[summed], return_index=True, return_counts=True)
    paired = np.sort(np.append(summed, summed[firsts[counts % 2 == 1]])).reshape(-1, 2)
    pairs = np.column_stack([layer, unit])[paired]
    bounds = np.column_stack([starts, np.searchsorted(k[paired[:, 0]], np.arange(len(feeds) + 1))])
    return entries[listed].astype(np.uint64), pairs.astype(np.uint32), bounds.astype(np.uint32)


def lane_plan(feeds: Ints, count: int, gain: float) -> "kernels.lanes.Feeders | None":
    """Return the sums for `count` state and readout units, or None if lanes cannot pay."""
    lines, _, units = feeds.shape
    k, layer, j = np.nonzero(feeds >= 0)
    pairs, pair = np.unique(feeds[k, layer, j].astype(int) * units + j, return_inverse=True)
    if not 0 < len(pairs) <= _MOST_TERMS_PER_UNIT * count:
        return None
    unit, source = np.divmod(pairs, units)
    inputs = np.zeros((len(pairs) + 1, -(-lines // 8)), np.uint8)
    np.bitwise_or.at(inputs, (pair, k // 8), (1 << k % 8).astype(np.uint8))
    # Mask 0 is empty. It is the row of zeros that pads sums.
    masks, mask = np.unique(inputs, axis=0, return_inverse=True)
    feeders: dict[tuple[int, int], list[int]] = defaultdict(list)
    for fed, number, row in np.column_stack([unit, mask.ravel()[:-1], source]).tolist():
        feeders[fed, number].append(row)

    zeros, pools = 2 * count + 1, _Pools(2 * count + 1 + len(masks))
    # States that feed the readouts alike are added up once, for all readouts and the total.
    alike: dict[bytes, list[int]] = defaultdict(list)
    for state in range(units):
        alike[feeds[:, 1:, state].tobytes()].append(state)
    stands_for: dict[int, int] = {}
    for states in alike.values():
        stands_for |= zip(states, pools.rows(states) * len(states), strict=False)
    terms: list[list[tuple[int, int]]] = [[] for _ in range(count)]
    for (fed, number), rows in feeders.items():
        added = rows if fed < units else list(dict.fromkeys(map(stands_for.__getitem__, rows)))
        terms[fed] += [(row, zeros + number) for row in pools.rows(added)]
    everything = {**pools.sums, 2 * count: list(dict.fromkeys(stands_for.values()))}
    pooled = {
        end: list(zip_longest(rows[::2], rows[1::2], fillvalue=zeros))
        for end, rows in everything.items()
    }
    by_number = sorted(enumerate(terms, count), key=lambda item: len(item[1]))

    holds = np.unpackbits(masks, axis=1, count=lines, bitorder="little").astype(np.uint32)
    holds = np.pad(holds, ((0, -len(masks) % 32), (0, 0))).reshape(-1, 32, lines)
    members = (holds << np.arange(32, dtype=np.uint32)[:, None]).sum(axis=1, dtype=np.uint32)
    return kernels.lanes.Feeders(
        _entries(pooled),
        _entries({end: parts or [(zeros, zeros)] for end, parts in by_number}),
        members,
        len(masks),
        np.float32(gain),
        units,
    )


class _Pools:
    """Allocates pools. A pool is a row of the working vector that holds the sum of many others."""

    def __init__(self, first_row: int) -> None:
        self._first_row, self.sums = first_row, dict[int, list[int]]()

    def rows(self, added: list[int]) -> list[int]:
        """Return rows that have the same sum as these: one new pool, or these if they are few."""
        if len(added) < _LEAST_POOL:
            return added
        self.sums[row := self._first_row + len(self.sums)] = added
        return [row]


def _entries(sums: dict[int, list[tuple[int, int]]]) -> Ints:
    """Flatten sums into the kernel's triples, of which a sum's last names the row to store it."""
    entries = []
    for end, parts in sums.items():
        entries += [*((*part, 0) for part in parts[:-1]), (*parts[-1], end)]
    return np.array(entries, np.uint32).ravel() * np.uint32(kernels.lanes.LANES)
