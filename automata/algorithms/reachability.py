"""Which states can be reached, and which can reach the end."""

from neuromata.automata.algorithms import kernels
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.tables import Tables


def reachable(tables: Tables) -> Ints:
    return sized_kernel(kernels.breadth_first, tables.targets.size)(tables.targets, tables.start)


def live(tables: Tables) -> Bools:
    """Which states can reach an accepting one."""
    cells, width = tables.targets.size, tables.targets.shape[1]
    offsets, sources = sized_kernel(kernels.predecessors, cells)(tables.targets)
    return sized_kernel(kernels.ancestors, cells)(offsets, sources, width, tables.accepting)
