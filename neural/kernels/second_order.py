"""One step of a second-order network, structured or dense, and words run one at a time.

A working vector holds the state units and then the readout units, each padded to whole vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.decoding import FORBIDDEN, RUNAWAY, SILENT, UNDEFINED, Layout
from neuromata.neural.kernels.functions import sigmoid
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import (
    fma,
    if_greater,
    lane_numbers,
    largest,
    load,
    maximum,
    splat,
    splat_at,
    store,
    total,
    where_equal,
)


class Structure(NamedTuple):
    """Under input k, unit j feeds +H to the units `feeds[k, :, j]` and −H to all others.

    Adding each x[j] to its units would take four loads a time, and each addition would wait for
    the last one to the same unit. So the same feeds are also sorted by how many feeders a unit has.
    """

    feeds: Ints
    scalar_sums: Ints
    """Entries of `unit << 32 | other feeder << 16 | feeder`, which one load fetches whole."""
    crowded: Ints
    """Pairs of (row of `feeds[k]`, unit) for units with many feeders, summed as masked vectors."""
    bounds: Ints
    """[k]: where input k's only feeders, first pairs and further feeders begin in `scalar_sums`,
    and where its rows of `crowded` do."""
    gain: np.float32
    units: int
    logistic: bool


class Dense(NamedTuple):
    """Weights as [input, from, to]. `from` is padded to an even count, and then has the bias."""

    states: Floats
    readouts: Floats
    reads_new_state: bool
    centres: Floats
    """No rows if the state is not snapped to a codebook."""
    precisions: Floats
    offsets: Floats
    corners: bool
    units: int
    logistic: bool


@inlined
def _structured_sums(net: Structure, x: Floats, k: int, sums: Floats, wide: Any) -> np.float32:
    """Add up each unit's feeders in `sums`, which must be zero, and return the total of x."""
    edge = net.feeds.shape[2]
    if wide is not None:
        # Thousands of low units would vanish beside the high one in a float32 sum.
        everything = 0.0
        for j in range(net.units):
            everything += x[j]
            for layer in range(net.feeds.shape[1]):
                wide[net.feeds[k, layer, j]] += x[j]
        for i in range(len(x)):
            sums[i], wide[i] = wide[i], 0.0
        return np.float32(everything)
    line, after, last = np.uint64(k), np.uint64(k + 1), edge - WIDTH
    lanes = if_greater(np.float32(net.units - last), lane_numbers(), load(x, last), 0.0)
    for first in range(0, last, WIDTH):
        lanes += load(x, first)
    for entry in range(net.bounds[line, 0], net.bounds[line, 1]):
        unit, j, _ = _fields(net.scalar_sums[entry])
        sums[unit] = x[j]
    for entry in range(net.bounds[line, 1], net.bounds[line, 2]):
        unit, j, partner = _fields(net.scalar_sums[entry])
        sums[unit] = x[j] + x[partner]
    for entry in range(net.bounds[line, 2], net.bounds[after, 0]):
        unit, j, _ = _fields(net.scalar_sums[entry])
        sums[unit] += x[j]
    for row in range(net.bounds[line, 3], net.bounds[after, 3]):
        one, other = net.crowded[row, 0, 1], net.crowded[row, 1, 1]
        a = b = splat(0.0)
        for first in range(0, edge, WIDTH):
            a += where_equal(net.feeds, (k, net.crowded[row, 0, 0], first), one, load(x, first))
            b += where_equal(net.feeds, (k, net.crowded[row, 1, 0], first), other, load(x, first))
        sums[one], sums[other] = total(a), total(b)
    return total(lanes)  # type: ignore[no-any-return]


@inlined
def _fields(entry: np.uint64) -> tuple[Any, Any, Any]:
    """Return the unit and the two feeders of an entry of `scalar_sums`."""
    return entry >> np.uint64(32), np.uint16(entry), np.uint16(entry >> np.uint64(16))


@inlined
def _structured_step(net: Structure, x: Floats, k: int, sums: Floats, wide: Any) -> None:
    """x'[i] = g(H·(2·Σ_{j feeds i} x[j] − Σ_j x[j])), in O(N)."""
    against = splat(-net.gain * _structured_sums(net, x, k, sums, wide))
    # Two loops, since a test within one would keep the sigmoid's constants out of the registers.
    if net.logistic:
        for i in range(0, len(x), WIDTH):
            store(x, i, sigmoid(fma(load(sums, i), net.gain + net.gain, against)))
            store(sums, i, 0.0)
    else:
        for i in range(0, len(x), WIDTH):
            store(x, i, fma(load(sums, i), net.gain + net.gain, against))
            store(sums, i, 0.0)


@inlined
def _dense_layer(weights: Floats, k: int, x: Floats, logistic: bool, out: Floats, at: int) -> None:
    """Compute one layer into `out[at:]`, with several sums in flight to hide their latency."""
    bias, size = weights.shape[1] - 1, weights.shape[2]
    for i in range(0, size - WIDTH, 2 * WIDTH):
        a, b = load(weights, (k, bias, i)), load(weights, (k, bias, i + WIDTH))
        c = d = splat(0.0)
        for j in range(0, bias, 2):
            even, odd = splat_at(x, j), splat_at(x, j + 1)
            a = fma(even, load(weights, (k, j, i)), a)
            b = fma(even, load(weights, (k, j, i + WIDTH)), b)
            c = fma(odd, load(weights, (k, j + 1, i)), c)
            d = fma(odd, load(weights, (k, j + 1, i + WIDTH)), d)
        store(out, at + i, sigmoid(a + c) if logistic else a + c)
        store(out, at + i + WIDTH, sigmoid(b + d) if logistic else b + d)
    if size % (2 * WIDTH):
        i = size - WIDTH
        a, b = load(weights, (k, bias, i)), splat(0.0)
        for j in range(0, bias, 2):
            a = fma(splat_at(x, j), load(weights, (k, j, i)), a)
            b = fma(splat_at(x, j + 1), load(weights, (k, j + 1, i)), b)
        store(out, at + i, sigmoid(a + b) if logistic else a + b)


@inlined
def _dense_step(net: Dense, x: Floats, k: int, sums: Floats, wide: Any) -> None:
    """x'[i] = g(Σ_j W[i,j,k]·x[j] + b[i,k]), then the quantiser if there is one."""
    # numba would compile the layer anew for each literal argument.
    edge, zero = net.states.shape[2], int(np.int64(0))
    _dense_layer(net.states, k, x, net.logistic, sums, zero)
    if not net.reads_new_state:
        _dense_layer(net.readouts, k, x, net.logistic, x, edge)
    best, winner = -np.inf, -1
    for centre in range(len(net.centres)):
        distance = 0.0
        for j in range(net.units):
            distance += (np.float64(sums[j]) - net.centres[centre, j]) ** 2
        score = net.offsets[centre] - net.precisions[centre] * distance
        if score > best:
            best, winner = score, centre
    for i in range(0, edge, WIDTH):
        h = load(sums, i) if winner < 0 else load(net.centres, (winner, i))
        store(x, i, if_greater(h, 0.5, 1.0, 0.0) if net.corners else h)
    if net.reads_new_state:
        _dense_layer(net.readouts, zero, x, net.logistic, x, edge)


def _step(net: Any, x: Floats, k: int, sums: Floats, wide: Any) -> None:
    """Take one step. `_step_for` supplies the code for dense or for structured weights."""


@overload(_step, strict=False, jit_options={"_nrt": False, "forceinline": True})  # type: ignore[untyped-decorator]
def _step_for(net: Any, x: Any, k: Any, sums: Any, wide: Any) -> Any:
    step = _dense_step if net.instance_class is Dense else _structured_step
    return lambda net, x, k, sums, wide: step(net, x, k, sums, wide)


@inlined
def _level(score: float, layout: Layout) -> int:
    """Return 1 if the score is high, 0 if it is low, and −1 in between."""
    return 2 * int(score > layout.high) + int(score <= layout.low) - 1


@inlined
def _decode(x: Floats, edge: int, layout: Layout) -> int:
    """Return the output or the stop code that the readout units spell, as `Decoder.read` does."""
    if layout.defined >= 0 and x[edge + layout.defined] <= layout.low:
        return UNDEFINED
    for control in range(layout.outputs, layout.units):
        if _level(x[edge + control], layout) < 0:
            return FORBIDDEN
    if layout.write >= 0 and x[edge + layout.write] <= layout.low:
        return SILENT
    if layout.binary:
        return FORBIDDEN if _level(x[edge], layout) < 0 else _level(x[edge], layout)
    # Without branches: which output wins cannot be predicted.
    if layout.outputs == 2 and layout.exclusive:
        first, second = _level(x[edge], layout), _level(x[edge + 1], layout)
        return second if first + second == 1 else FORBIDDEN
    peaks, places, raised = splat(-np.inf), splat(0.0), splat(0.0)
    for first in range(0, layout.outputs, WIDTH):
        place = lane_numbers() + np.float32(first)
        scores = if_greater(np.float32(layout.outputs), place, load(x, edge + first), -np.inf)
        places, peaks = if_greater(scores, peaks, place, places), maximum(scores, peaks)
        raised += if_greater(scores, layout.low, 1.0, 0.0)
    peak = largest(peaks)
    best = -int(largest(if_greater(peak, peaks, -np.inf, 0.0 - places)))
    clear = total(raised) == 1 and peak > layout.high
    return best if (clear if layout.exclusive else peak >= 0) else FORBIDDEN


@inlined
def _unpack(states: Floats, row: int, units: int, x: Floats, edge: int) -> None:
    for i in range(units):
        x[i] = states[row, i]
    for i in range(states.shape[1] - units):
        x[np.uint64(edge + i)] = states[row, np.uint64(units + i)]


@inlined
def _pack(x: Floats, edge: int, states: Floats, row: int, units: int) -> None:
    for i in range(units):
        states[row, i] = x[i]
    for i in range(states.shape[1] - units):
        states[row, np.uint64(units + i)] = x[np.uint64(edge + i)]


@kernel
def step_rows(
    net: Any, states: Floats, symbols: Ints, out: Floats, x: Floats, sums: Floats, wide: Any
) -> None:
    edge = -(-net.units // WIDTH) * WIDTH
    for row in range(len(states)):
        _unpack(states, row, net.units, x, edge)
        _step(net, x, symbols[row], sums, wide)
        _pack(x, edge, out, row, net.units)


@kernel
def run_words(
    net: Any,
    layout: Layout,
    words: Ints,
    lengths: Ints,
    states: Floats,
    outputs: Ints,
    report: Ints,
    x: Floats,
    sums: Floats,
    wide: Any,
) -> None:
    """The driving loop: present the next symbol, or the ε line while *advance* is low.

    Moves `states` on, fills `outputs` as far as it has room, and reports for each word the
    symbols read, the outputs written and the code that stopped it, or 0.
    """
    edge = -(-net.units // WIDTH) * WIDTH
    for word in range(len(words)):
        _unpack(states, word, net.units, x, edge)
        read = written = idle = stop = 0
        while stop == 0:
            if layout.advance >= 0 and x[edge + layout.advance] <= layout.low:
                line, idle = layout.epsilon, idle + 1
            elif read < lengths[word]:
                line, read, idle = words[word, read], read + 1, 0
            else:
                break
            _step(net, x, line, sums, wide)
            code = _decode(x, edge, layout) if idle <= layout.most_epsilon_moves else RUNAWAY
            if code >= 0 and written < outputs.shape[1]:
                outputs[word, written] = code
            written += code >= 0
            stop = code if code < SILENT else 0
        _pack(x, edge, states, word, net.units)
        report[word, 0], report[word, 1], report[word, 2] = read, written, stop
