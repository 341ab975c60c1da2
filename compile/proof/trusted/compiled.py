"""One step of a compiled network, on boxes and on the bands of Ñeco et al."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Bools
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import (
    OWN_ERROR,
    Box,
    rounding_error,
    summation_error,
)
from neuromata.compile.proof.trusted.second_order import SigmoidEnclosure
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.decoding import UNDEFINED, Reading
from neuromata.neural.rounding import WIDE_UNITS

_OVERSHOOT = 1.001
"""A rounded sigmoid may pass its ceiling by a little."""


class CompiledEnclosure(SigmoidEnclosure[CompiledNetwork]):
    """Encloses the step x'[i] = g(H·(2·Σ_{j feeds i} x[j] − Σ_j x[j]))."""

    architecture = CompiledNetwork

    @property
    def gain(self) -> float:
        return float(np.float32(self.network.gain))

    def sum_error(self, mass: Array) -> Array:
        """Return the most rounding error in a unit's net input, where Σ|x| ≤ mass."""
        units = self.network.units
        relative = summation_error(units)
        if units > WIDE_UNITS and not self.portable:  # the kernel sums in float64
            relative = summation_error(1) + units * 2.0**-52
        # ONNX adds the feeders onto −Σx/2, and so rounds that part twice.
        return rounding_error((3 + self.portable) * self.gain * mass, relative) + OWN_ERROR

    @cached_property
    def _feeders(self) -> list[Any]:
        """For each input line, the matrix with a 1 wherever a weight is +H."""
        shape, matrices = (len(self.network.start()), self.network.units), []
        for feeds in self.network.feeds:
            layer, j = np.nonzero(feeds >= 0)
            matrices.append(csr_array((np.ones(len(j)), (feeds[layer, j], j)), shape))
        return matrices

    def image(self, prepared: Any, line: int) -> tuple[Any, Box]:
        low, high, units = prepared.low, prepared.high, self.network.units
        fed = self.gain * ((low + high) @ self._feeders[line].T)
        error = self.sum_error(prepared.size.sum(axis=1, keepdims=True))
        least, most = (self.gain * side.sum(axis=1, keepdims=True) for side in (low, high))
        everything = self.activate(Box(fed - (most + error), fed - (least - error)))
        return everything[:, :units], everything[:, units:]


@dataclass(frozen=True)
class Bands:
    """The paper's invariant: state i's unit is at least `high`, and all others within ±`low`."""

    low: float
    high: float

    def after_step(self, step: CompiledEnclosure) -> "Bands":
        """Return the bands after the worst step, where all low units pull against the high."""
        others = (step.network.units - 1) * self.low
        ceiling = _OVERSHOOT * step.network.sigmoid.ceiling
        error = step.sum_error(np.array(ceiling + others))
        least = step.gain * (self.high - others) - error
        most = step.gain * (ceiling + others) + error
        off, on = step.activate(Box(-most, -least)), step.activate(Box(least, most))
        return Bands(float(off.size), float(on.low) if on.high <= ceiling else np.nan)

    def flaw(self, step: Enclosure[Any], table: AnswerTable) -> str | None:
        if not isinstance(step, CompiledEnclosure):
            return "bands prove only compiled networks"
        x, after, start = step.start.low[0], self.after_step(step), table.start
        ceiling = _OVERSHOOT * step.network.sigmoid.ceiling
        if not (start < len(x) and x.min() >= 0 and x.max() <= ceiling):
            return "the initial state is out of range"
        if not (x[start] >= self.high and np.delete(x, start).max(initial=0) <= self.low):
            return "the initial state is outside the bands"
        if not (after.low <= self.low and after.high >= self.high):
            return "a step may leave the bands"
        low, high = (float(np.float32(edge)) for edge in (step.decoder.low, step.decoder.high))
        if not (after.low <= low and after.high > high):
            return "an output may be neither low nor high"
        return _flaw_in_wiring(step, table)


def _flaw_in_wiring(step: CompiledEnclosure, table: AnswerTable) -> str | None:
    """Check that each unit feeds the right ones. Within the bands, only those go high."""
    network = step.network
    if table.targets.shape != network.feeds.T.shape[::2]:
        return "the machine does not have a state for each unit"
    presented = table.moving[:, None] == (np.arange(table.targets.shape[1]) == table.inputs)
    states, lines = np.nonzero(presented & _reachable(table)[:, None])
    feeds, wanted = network.feeds[lines, :, states], Reading.of(table.labels[states, lines])
    unit = np.where(wanted.output == 1, 0, -1) if network.is_acceptor else wanted.output
    written = np.where(feeds[:, 1] < 0, -1, feeds[:, 1] - network.units)
    right = (feeds[:, 0] == table.targets[states, lines]) & (written == unit)
    controls = network.controls
    for name, level in step.control_levels(wanted).items():
        raised = feeds[:, 2 + controls.index(name)] >= 0 if name in controls else True
        right &= level == raised
        if name == "defined":  # the last: once it is low, nothing else is read
            right |= (wanted.output == UNDEFINED) & np.logical_not(raised)
    return None if right.all() else "a weight disagrees with the machine"


def _reachable(table: AnswerTable) -> Bools:
    from scipy.sparse.csgraph import breadth_first_order

    count, (states, lines) = len(table.targets), np.nonzero(table.targets >= 0)
    graph = csr_array((np.ones(len(states)), (states, table.targets[states, lines])), (count,) * 2)
    return np.isin(np.arange(count), breadth_first_order(graph, table.start, True, False))
