"""The structured step for many words at once, with one word in each vector lane.

Each lane has its own symbol, so a unit gathers from its feeders under every input, masked by
which lanes are reading that input. That pays while the alphabet is small.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.decoding import FORBIDDEN, Layout
from neuromata.neural.kernels.functions import sigmoid
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import (
    fma,
    if_greater,
    load,
    maximum,
    splat,
    store,
    where_equal,
)

LANES = 4 * WIDTH
STRIDE = 64
"""Steps whose symbols and outputs are transposed together, to use whole cache lines."""


class Feeders(NamedTuple):
    """Unit i gets +H from `sources[e]` under `inputs[e]`, for e in `offsets[i]:offsets[i + 1]`."""

    offsets: Ints
    sources: Ints
    inputs: Ints
    gain: np.float32
    units: int


class Scratch(NamedTuple):
    x: Floats
    """(2, state and readout units, LANES): this step's and the next one's."""
    masks: Floats
    symbols: Ints
    codes: Floats


@inlined
def _step(net: Feeders, x: Floats, following: Floats, masks: Floats) -> None:
    a, b, c, d = 0, WIDTH, 2 * WIDTH, 3 * WIDTH
    t0 = t1 = t2 = t3 = splat(0.0)
    for j in range(net.units):
        t0, t1 = t0 + load(x, (j, a)), t1 + load(x, (j, b))
        t2, t3 = t2 + load(x, (j, c)), t3 + load(x, (j, d))
    t0, t1, t2, t3 = t0 * -net.gain, t1 * -net.gain, t2 * -net.gain, t3 * -net.gain
    double = splat(net.gain + net.gain)
    for i in range(len(x)):
        s0 = s1 = s2 = s3 = splat(0.0)
        for edge in range(net.offsets[i], net.offsets[i + 1]):
            j, k = net.sources[np.uint64(edge)], net.inputs[np.uint64(edge)]
            s0 = fma(load(x, (j, a)), load(masks, (k, a)), s0)
            s1 = fma(load(x, (j, b)), load(masks, (k, b)), s1)
            s2 = fma(load(x, (j, c)), load(masks, (k, c)), s2)
            s3 = fma(load(x, (j, d)), load(masks, (k, d)), s3)
        store(following, (i, a), sigmoid(fma(s0, double, t0)))
        store(following, (i, b), sigmoid(fma(s1, double, t1)))
        store(following, (i, c), sigmoid(fma(s2, double, t2)))
        store(following, (i, d), sigmoid(fma(s3, double, t3)))


@inlined
def _decode(x: Floats, edge: int, layout: Layout, codes: Floats) -> None:
    """Each lane's output, or FORBIDDEN for anything but a plain one."""
    for lane in range(0, LANES, WIDTH):
        best, raised, peak = splat(0.0), splat(0.0), splat(-np.inf)
        for unit in range(layout.outputs):
            score = load(x, (edge + unit, lane))
            best = if_greater(score, peak, np.float32(unit), best)
            raised += if_greater(score, layout.low, 1.0, 0.0)
            peak = maximum(peak, score)
        unclear = splat(np.float32(FORBIDDEN))
        if layout.binary:
            best = if_greater(peak, layout.high, 1.0, if_greater(raised, 0.0, unclear, 0.0))
        else:
            best = if_greater(raised, 1.0, unclear, if_greater(peak, layout.high, best, unclear))
        for control in range(layout.outputs, layout.units):
            best = if_greater(load(x, (edge + control, lane)), layout.high, best, unclear)
        store(codes, lane, best)


@kernel
def run_lanes(
    net: Feeders,
    layout: Layout,
    words: Ints,
    lengths: Ints,
    states: Floats,
    outputs: Ints,
    work: Scratch,
) -> None:
    """Fill `outputs` up to each word's length, and move `states` to each word's end."""
    x, masks, symbols, codes = work
    for first in range(0, len(words), LANES):
        count = min(LANES, len(words) - first)
        shortest, longest = lengths[first], 0
        for lane in range(count):
            shortest, longest = (
                min(shortest, lengths[first + lane]),
                max(longest, lengths[first + lane]),
            )
            for unit in range(states.shape[1]):
                x[0, unit, lane] = states[first + lane, unit]
        for begin in range(0, longest, STRIDE):
            steps = min(STRIDE, longest - begin)
            for lane in range(count):
                word = words[first + lane, begin:]
                for step in range(steps):
                    symbols[step, lane] = word[step]
            for step in range(steps):
                for k in range(len(masks)):
                    for lane in range(0, LANES, WIDTH):
                        store(masks, (k, lane), where_equal(symbols, (step, lane), k, 1.0))
                following = x[1 - step % 2]
                _step(net, x[step % 2], following, masks)
                _decode(following, net.units, layout, codes[step])
                for lane in range(count if begin + step + 1 >= shortest else 0):
                    if lengths[first + lane] == begin + step + 1:
                        for unit in range(states.shape[1]):
                            states[first + lane, unit] = following[unit, lane]
            for lane in range(count):
                written = outputs[first + lane, begin:]
                for step in range(min(steps, lengths[first + lane] - begin)):
                    written[step] = codes[step, lane]
