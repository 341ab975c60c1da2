"""One step of PyTorch's RNN, GRU and LSTM. Each gate's columns are padded to whole vectors."""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.kernels.functions import multiply_add, sigmoid, tanh
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import fma, load, maximum, store

TANH, RELU, GRU, LSTM = range(4)
BLOCK = 64


class Stack(NamedTuple):
    """All layers' weights as [layer, from, gate·unit]."""

    cell: int
    units: int
    embedded: Floats
    """Each symbol's contribution to the first layer, with its bias."""
    upward: Floats
    """From the layer below, for the layers after the first."""
    upward_bias: Floats
    recurrent: Floats
    recurrent_bias: Floats


@inlined
def _fill(target: Floats, row: int, source: Floats, index: int) -> None:
    for column in range(0, target.shape[1], WIDTH):
        store(target, (row, column), load(source, (index, column)))


@inlined
def _activate(cell: int, above: Floats, own: Floats, row: int, h: Floats, c: Floats) -> None:
    gate = h.shape[1]
    for i in range(0, gate, WIDTH):
        first = load(above, (row, i)) + load(own, (row, i))
        if cell == TANH:
            store(h, (row, i), tanh(first))
        elif cell == RELU:
            store(h, (row, i), maximum(first, 0.0))
        else:
            second = sigmoid(load(above, (row, gate + i)) + load(own, (row, gate + i)))
            x, y = load(above, (row, 2 * gate + i)), load(own, (row, 2 * gate + i))
            if cell == GRU:
                candidate = tanh(fma(sigmoid(first), y, x))
                store(h, (row, i), fma(second, load(h, (row, i)) - candidate, candidate))
            else:
                memory = fma(second, load(c, (row, i)), sigmoid(first) * tanh(x + y))
                last = load(above, (row, 3 * gate + i)) + load(own, (row, 3 * gate + i))
                store(c, (row, i), memory)
                store(h, (row, i), sigmoid(last) * tanh(memory))


@kernel
def step_stack(
    net: Stack, states: Floats, symbols: Ints, out: Floats, gates: Floats, cells: Floats
) -> None:
    """A state holds each layer's h, and then each layer's c if the cell is an LSTM."""
    layers, units = len(net.recurrent), net.units
    for first in range(0, len(states), BLOCK):
        count = min(BLOCK, len(states) - first)
        above, own, h, c = gates[0, :count], gates[1, :count], cells[0], cells[1]
        for layer in range(layers):
            for row in range(count):
                _fill(own, row, net.recurrent_bias, layer)
                if layer == 0:
                    _fill(above, row, net.embedded, symbols[first + row])
                else:
                    _fill(above, row, net.upward_bias, layer - 1)
            if layer:
                multiply_add(h, net.upward[layer - 1], above)
            for part in range(2 if net.cell == LSTM else 1):
                at = (part * layers + layer) * units
                for row in range(count):
                    for i in range(units):
                        cells[part, row, i] = states[first + row, np.uint64(at + i)]
            multiply_add(h, net.recurrent[layer], own)
            for row in range(count):
                _activate(net.cell, above, own, row, h, c)
            for part in range(2 if net.cell == LSTM else 1):
                at = (part * layers + layer) * units
                for row in range(count):
                    for i in range(units):
                        out[first + row, np.uint64(at + i)] = cells[part, row, i]


@kernel
def apply_head(states: Floats, at: int, weights: Floats, bias: Floats, out: Floats) -> None:
    """`out = states[:, at:] @ weights + bias`."""
    for row in range(len(out)):
        _fill(out, row, bias, 0)
    multiply_add(states[:, at:], weights, out)
