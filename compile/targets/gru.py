"""A machine as a stock GRU. The reset gate takes the net input z, and h′ = tanh g(z)."""

import math

from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.step_units import SATURATED, Cell, build_network, gated_layer
from neuromata.neural.architectures.recurrent import Layer
from neuromata.neural.network import Network

TAKES = {"gain"}


def _layer(net_input: Layer) -> Layer:
    """Pin the update gate to keep nothing, and the candidate to tanh(reset·1)."""
    return gated_layer(net_input, pinned=[-SATURATED, 1.0])


_CELL = Cell("gru", levels=(0.0, math.tanh(1)), steepness=1, stretch=1, layer=_layer)


def build(machine: Deterministic, options: Options) -> Network:
    return build_network(machine, options, _CELL)
