"""A machine as a stock tanh RNN: h′ = tanh z = 2·g(2z) − 1."""

from neuromata.automata.machine import Deterministic
from neuromata.compile.targets.options import Options
from neuromata.compile.targets.step_units import Cell, build_network
from neuromata.neural.network import Network

TAKES = {"gain"}

_CELL = Cell("tanh", levels=(-1.0, 1.0), steepness=2, stretch=2, layer=lambda net_input: net_input)


def build(machine: Deterministic, options: Options) -> Network:
    return build_network(machine, options, _CELL)
