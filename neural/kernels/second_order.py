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
    load,
    splat,
    splat_at,
    store,
    total,
    where_equal,
)

_FEW_READOUTS = 8


class Structure(NamedTuple):
    """Under input k, unit j feeds +H to the units `feeds[k, :, j]` and −H to all others."""

    feeds: Ints
    layers: Ints
    """For each readout unit, the row of `feeds[k]` that names it."""
    is_state: Floats
    """1 for each state unit and 0 for the padding after them."""
    gain: np.float32
    units: int
    logistic: bool


class Dense(NamedTuple):
    """Weights as [input, from, to], with the bias as a last `from`."""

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
    """Add each state unit to the sums of the units it feeds, and return the units' total."""
    feeds, edge = net.feeds, len(net.is_state)
    if wide is not None:
        # Thousands of low units would vanish beside the high one in a float32 sum.
        everything = 0.0
        for j in range(net.units):
            everything += x[j]
            for layer in range(feeds.shape[1]):
                wide[feeds[k, layer, j]] += x[j]
        for i in range(len(x)):
            sums[i], wide[i] = wide[i], 0.0
        return np.float32(everything)
    few = len(net.layers) <= _FEW_READOUTS
    for layer in range(1 if few else feeds.shape[1]):
        for j in range(0, net.units, 4):
            sums[feeds[k, layer, j]] += x[j]
            sums[feeds[k, layer, j + 1]] += x[j + 1]
            sums[feeds[k, layer, j + 2]] += x[j + 2]
            sums[feeds[k, layer, j + 3]] += x[j + 3]
    # Few sums would each wait on their own last addition; masked vector sums do not.
    for readout in range(len(net.layers) if few else 0):
        lanes = splat(0.0)
        for j in range(0, edge, WIDTH):
            lanes += where_equal(feeds, (k, net.layers[readout], j), edge + readout, load(x, j))
        sums[edge + readout] = total(lanes)
    lanes = splat(0.0)
    for j in range(0, edge, WIDTH):
        lanes += load(x, j)
    return total(lanes)  # type: ignore[no-any-return]


def _structured_step(net: Structure, x: Floats, k: int, sums: Floats, wide: Any) -> None:
    """x'[i] = g(H·(2·Σ_{j feeds i} x[j] − Σ_j x[j])), in O(N)."""
    against = splat(-net.gain * _structured_sums(net, x, k, sums, wide))
    edge = len(net.is_state)
    for i in range(0, len(x), WIDTH):
        z = fma(load(sums, i), net.gain + net.gain, against)
        store(x, i, sigmoid(z) if net.logistic else z)
        store(sums, i, 0.0)
    store(x, edge - WIDTH, load(x, edge - WIDTH) * load(net.is_state, edge - WIDTH))


@inlined
def _dense_layer(weights: Floats, k: int, x: Floats, logistic: bool, out: Floats, at: int) -> None:
    units = weights.shape[1] - 1
    for i in range(0, weights.shape[2], WIDTH):
        even, odd = load(weights, (k, units, i)), splat(0.0)
        for j in range(0, units - 1, 2):
            even = fma(splat_at(x, j), load(weights, (k, j, i)), even)
            odd = fma(splat_at(x, j + 1), load(weights, (k, j + 1, i)), odd)
        if units % 2:
            even = fma(splat_at(x, units - 1), load(weights, (k, units - 1, i)), even)
        store(out, at + i, sigmoid(even + odd) if logistic else even + odd)


def _dense_step(net: Dense, x: Floats, k: int, sums: Floats, wide: Any) -> None:
    """x'[i] = g(Σ_j W[i,j,k]·x[j] + b[i,k]), then the quantiser if there is one."""
    edge = net.states.shape[2]
    _dense_layer(net.states, k, x, net.logistic, sums, 0)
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
        _dense_layer(net.readouts, 0, x, net.logistic, x, edge)


def _step(net: Any, x: Floats, k: int, sums: Floats, wide: Any) -> None:
    """In a kernel, the step for this kind of weights."""


overload(_step, strict=False, jit_options={"_nrt": False, "forceinline": True})(
    lambda net, x, k, sums, wide: _dense_step if net.instance_class is Dense else _structured_step
)


@inlined
def _level(score: float, layout: Layout) -> int:
    """1 if high, 0 if low, −1 in between."""
    return 1 if score > layout.high else 0 if score <= layout.low else -1


@inlined
def _decode(x: Floats, edge: int, layout: Layout) -> int:
    """The scalar twin of `Decoder.read`."""
    if layout.defined >= 0 and x[edge + layout.defined] <= layout.low:
        return UNDEFINED
    for control in range(layout.outputs, layout.units):
        if _level(x[edge + control], layout) < 0:
            return FORBIDDEN
    if layout.write >= 0 and x[edge + layout.write] <= layout.low:
        return SILENT
    if layout.binary:
        return FORBIDDEN if _level(x[edge], layout) < 0 else _level(x[edge], layout)
    best, peak, raised = 0, np.float32(-np.inf), 0
    for unit in range(layout.outputs):
        score = x[np.uint64(edge + unit)]
        best, peak = (unit, score) if score > peak else (best, peak)
        raised += score > layout.low
    return best if not layout.exclusive or (raised == 1 and peak > layout.high) else FORBIDDEN


@inlined
def _copy(source: Floats, at: int, target: Floats, to: int, count: int) -> None:
    for i in range(count):
        target[np.uint64(to + i)] = source[np.uint64(at + i)]


@inlined
def _unpack(state: Floats, units: int, x: Floats, edge: int) -> None:
    _copy(state, 0, x, 0, units)
    _copy(state, units, x, edge, len(state) - units)


@inlined
def _pack(x: Floats, edge: int, state: Floats, units: int) -> None:
    _copy(x, 0, state, 0, units)
    _copy(x, edge, state, units, len(state) - units)


@kernel
def step_rows(
    net: Any, states: Floats, symbols: Ints, out: Floats, x: Floats, sums: Floats, wide: Any
) -> None:
    edge = -(-net.units // WIDTH) * WIDTH
    for row in range(len(states)):
        _unpack(states[row], net.units, x, edge)
        _step(net, x, symbols[row], sums, wide)
        _pack(x, edge, out[row], net.units)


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
        _unpack(states[word], net.units, x, edge)
        read = written = idle = stop = 0
        while stop == 0:
            if layout.advance >= 0 and x[edge + layout.advance] <= layout.low:
                line, idle = layout.epsilon, idle + 1
            elif read < lengths[word]:
                line, read, idle = words[word, read], read + 1, 0
            else:
                break
            _step(net, x, line, sums, wide)
            code = _decode(x, edge, layout) if idle <= layout.patience else RUNAWAY
            if code >= 0 and written < outputs.shape[1]:
                outputs[word, written] = code
            written += code >= 0
            stop = code if code < SILENT else 0
        _pack(x, edge, states[word], net.units)
        report[word, 0], report[word, 1], report[word, 2] = read, written, stop
