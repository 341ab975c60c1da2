"""A machine as a stock LSTM. The input gate takes the net input z: c′ = g(z), and h′ = tanh c′."""

import math

from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.step_units import SATURATED, Cell, build_network, gated_layer
from neuromata.neural.architectures.recurrent import Layer
from neuromata.neural.network import Network

TAKES = {"gain"}


def _layer(net_input: Layer) -> Layer:
    """Pin the forget gate to keep nothing, the candidate to 1, and the output gate open."""
    return gated_layer(net_input, pinned=[-SATURATED, SATURATED, SATURATED])


_CELL = Cell("lstm", levels=(0.0, math.tanh(1)), steepness=1, stretch=1, layer=_layer)


def build(machine: Deterministic, options: Options) -> Network:
    return build_network(machine, options, _CELL)
