"""A compiled network's step for many words at once, with one word in each vector lane.

The *feeders* of a unit are the state units that have the weight +H into it, which depends on the
input. Each lane has its own input. So a unit adds up its feeders under every input, each times a
*mask* that is 1 in the lanes where it feeds. Parallel transitions share one such *term*, which
keeps the terms few even where the alphabet is large. A *pool* is a sum of many units under the same
mask, which is added up first and then counts as one feeder.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel, subroutine
from neuromata.neural.decoding import FORBIDDEN, Layout
from neuromata.neural.kernels.functions import clamped, sigmoid_of_clamped
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import (
    WIDE,
    bit_wide,
    fma,
    if_greater,
    load,
    load_wide,
    maximum,
    minimum,
    own_registers,
    splat_wide,
    store,
)

LANES = WIDE
STRIDE = 64
"""Steps whose symbols and outputs are transposed together, to use whole cache lines."""
_WORST = STRIDE * LANES


class Feeders(NamedTuple):
    """The sums of one step, as flat lists of offsets into the working vector.

    That has a row of lanes for each unit, for each net input, for the state's total, for each mask
    and for each pool. An entry ends with where its sum goes, or with 0 if the sum goes on. Unlike
    a count, such a mark keeps LLVM from unrolling loops that mostly run once or twice.
    """

    pooled: Ints
    """(row, other row, end): the sums of many feeders under one mask, and then the total."""
    terms: Ints
    """(row, mask, end), with units of equally many terms together, to keep branches regular."""
    members: Ints
    """[m // 32, k] has bit m % 32 if mask m holds input k."""
    masks: int
    gain: np.float32
    units: int


class Scratch(NamedTuple):
    x: Floats
    members: Ints
    """(len(Feeders.members), STRIDE·LANES)."""
    codes: Floats
    """A row of lanes for each step of a stride, and a last one for the least code so far."""


@subroutine
def _step(x: Floats, pooled: Ints, terms: Ints, gain: np.float32, count: int) -> None:
    """x'[i] = g(H·(2·Σ_{j feeds i} x[j] − Σ_j x[j])) for each of `count` units."""
    own_registers()
    total = splat_wide(0.0)
    for at in range(0, len(pooled), 3):
        one, other, end = _entry(pooled, at)
        total += load_wide(x, one) + load_wide(x, other)
        if end:
            store(x, end, total)
            total = splat_wide(0.0)
    against = load_wide(x, 2 * count * LANES) * -gain
    for at in range(0, len(terms), 3):
        source, mask, end = _entry(terms, at)
        total = fma(load_wide(x, source), load_wide(x, mask), total)
        if end:
            # Clamping here is free, as these loads leave the multipliers idle.
            store(x, end, clamped(fma(total, gain + gain, against)))
            total = splat_wide(0.0)
    # A loop of their own lets the sigmoids keep their constants in registers.
    for unit in range(0, count * LANES, WIDTH):
        store(x, unit, sigmoid_of_clamped(load(x, count * LANES + unit)))


@inlined
def _entry(entries: Ints, at: int) -> tuple[int, int, int]:
    return entries[np.uint64(at)], entries[np.uint64(at + 1)], entries[np.uint64(at + 2)]


@inlined
def _decode(x: Floats, edge: int, layout: Layout, codes: Floats, step: int) -> None:
    """Store each lane's output, or `FORBIDDEN` if its readout units give no ordinary one."""
    best, raised, peak = splat_wide(0.0), splat_wide(0.0), splat_wide(-np.inf)
    for unit in range(layout.outputs):
        score = load_wide(x, (edge + unit) * LANES)
        # If more than one is raised, their sum is not used.
        is_raised = if_greater(score, layout.low, 1.0, 0.0)
        best, raised = fma(is_raised, np.float32(unit), best), raised + is_raised
        peak = maximum(peak, score)
    unclear = np.float32(FORBIDDEN)
    if layout.binary:
        best = if_greater(peak, layout.high, 1.0, raised * unclear)
    else:
        best = if_greater(raised, 1.0, unclear, if_greater(peak, layout.high, best, unclear))
    for control in range(layout.outputs, layout.units):
        best = if_greater(load_wide(x, (edge + control) * LANES), layout.high, best, unclear)
    store(codes, step * LANES, best)
    store(codes, _WORST, minimum(load_wide(codes, _WORST), best))


@kernel
def run_lanes(
    net: Feeders,
    layout: Layout,
    words: Ints,
    lengths: Ints,
    states: Floats,
    outputs: Ints,
    troubled: Ints,
    work: Scratch,
) -> None:
    """Fill `outputs` up to each word's length, and move `states` to each word's end.

    A word that meets a missing transition or an unclear output is only marked in `troubled`, and
    its state stays at its start. The caller runs it again alone to find where it stops.
    """
    x, members, codes = work
    masks = (2 * states.shape[1] + 1) * LANES
    for first in range(0, len(words), LANES):
        count = min(LANES, len(words) - first)
        shortest, longest = lengths[first], 0
        store(codes, _WORST, splat_wide(0.0))
        for lane in range(count):
            shortest = min(shortest, lengths[first + lane])
            longest = max(longest, lengths[first + lane])
            for unit in range(states.shape[1]):
                x[np.uint64(unit * LANES + lane)] = states[first + lane, unit]
        for begin in range(0, longest, STRIDE):
            steps = min(STRIDE, longest - begin)
            for part in range(len(members)):
                table, rows = net.members[part], members[part]
                for lane in range(count):
                    word = words[first + lane, begin:]
                    for step in range(min(steps, lengths[first + lane] - begin)):
                        rows[np.uint64(step * LANES + lane)] = table[np.uint64(word[step])]
            for step in range(steps):
                for mask in range(1, net.masks):  # mask 0 is empty
                    bits = bit_wide(members, (mask >> 5, step * LANES), mask & 31)
                    store(x, masks + mask * LANES, bits)
                _step(x, net.pooled, net.terms, net.gain, states.shape[1])
                _decode(x, net.units, layout, codes, step)
                for lane in range(count if begin + step + 1 >= shortest else 0):
                    if lengths[first + lane] == begin + step + 1:
                        troubled[first + lane] = trouble = codes[_WORST + lane] < 0
                        for unit in range(0 if trouble else states.shape[1]):
                            states[first + lane, unit] = x[np.uint64(unit * LANES + lane)]
            for lane in range(count):
                written = outputs[first + lane, begin:]
                for step in range(min(steps, lengths[first + lane] - begin)):
                    written[step] = codes[np.uint64(step * LANES + lane)]
