"""A second-order network whose weights are all +H or −H, stored as where the +H ones are."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.threads import over_rows
from neuromata.neural import kernels
from neuromata.neural.architectures.onnx_graph import Graph
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.architectures.sigmoid_network import SigmoidNetwork
from neuromata.neural.architectures.summing import lane_plan, summing_plan
from neuromata.neural.bound import weight_bound
from neuromata.neural.decoding import SILENT
from neuromata.neural.kernels.memory import aligned_zeros, padded
from neuromata.neural.rounding import WIDE_UNITS
from neuromata.neural.sigmoids import LOGISTIC

_MAX_GAIN = 1e6
_MOST_DENSE_READOUTS = 1024
"""With more readout units than this, over all input lines, the dense kernel is the slower."""


class CompiledNetwork(SigmoidNetwork):
    """What `compile_machine` returns. Every unit's sigmoid is computed at every step.

    Under input k, state unit j has the weight +H into the units `feeds[k, :, j]` and −H into all
    others. Units are numbered states first, then outputs, then controls; −1 is no unit. Row 0 of
    `feeds[k]` names state units, row 1 output units, and each further row one control.

    >>> import neuromata as nm
    >>> network = nm.compile_machine(nm.named_machine("parity"))
    >>> network.feeds[:, 0].tolist()
    [[0, 1], [1, 0]]

    Raises:
        NeuromataError: if `feeds` has the wrong shape, or names a unit that does not exist.
    """

    _type = "compiled"
    _keywords = (*SigmoidNetwork._keywords, "feeds", "gain")

    def __init__(self, *, feeds: ArrayLike, gain: float, **interface: Any) -> None:
        super().__init__(**interface)
        if not 0 < gain <= _MAX_GAIN:
            raise NeuromataError(f"the gain must be above 0 and at most {_MAX_GAIN:g}, not {gain}")
        if self.bands is None:
            raise NeuromataError("a compiled network needs bands")
        self.gain = float(gain)
        table, shape = np.asarray(feeds), (self._lines, 2 + len(self.controls), self.units)
        if table.shape != shape or table.dtype.kind != "i":
            raise NeuromataError(f"feeds must be an integer array of the shape {shape}")
        for layer, (first, stop) in enumerate(pairwise(self._edges)):
            row = table[:, layer]
            if ((row != -1) & ((row < first) | (row >= stop))).any():
                raise NeuromataError(
                    f"row {layer} of feeds names a unit outside {first} to {stop - 1}"
                )
        self.feeds = np.array(table, np.int32, order="C")
        self.feeds.setflags(write=False)

    @property
    def _edges(self) -> list[int]:
        """Where the units of each row of `feeds` begin, and where the last ones end."""
        end = self.units + self._readouts
        return [0, self.units, *range(end - len(self.controls), end + 1)]

    def _facts(self) -> dict[str, object]:
        facts = {"network": "compiled second-order", "units": self.units, "gain": self.gain}
        return facts | super()._facts() | {"bound": weight_bound(self.units, self.sigmoid).gain}

    @cached_property
    def _step_cost(self) -> int:
        return self.units

    def dense(self, *, limits: Limits = DEFAULT_LIMITS) -> SecondOrderNetwork:
        """Return the same network with the paper's full weight tensors, if the limits allow.

        >>> import neuromata as nm
        >>> nm.compile_machine(nm.named_machine("parity")).dense().state_weights.shape
        (2, 2, 2)
        """
        return SecondOrderNetwork(**self._dense_arguments(limits))

    def _dense_arguments(self, limits: Limits) -> dict[str, Any]:
        shape = self.units + self._readouts, self.units, self._lines
        size = int(np.prod(shape))
        limits.check("dense_weights", size, f"the dense form has {size:,} weights")
        weights = np.full(shape, -self.gain, np.float32)
        k, layer, j = np.nonzero(self.feeds >= 0)
        weights[self.feeds[k, layer, j], j, k] = self.gain
        into_states, into_readouts = np.split(weights, [self.units])
        return self._interface | {"state_weights": into_states, "output_weights": into_readouts}

    def _onnx_step(self, graph: Graph) -> tuple[str, str]:
        """Write g(H·(2·Σ_{j feeds i} x[j] − Σ_j x[j])) as a scatter, with a last slot for −1."""
        lines, layers, units = self.feeds.shape
        end, wide = units + self._readouts, units > WIDE_UNITS
        real = np.float64 if wide else np.float32
        x = graph.cast("x", real) if wide else "x"
        feeds = graph("Gather", np.where(self.feeds < 0, end, self.feeds).reshape(lines, -1), "k")
        against = graph("Mul", graph("ReduceSum", x, [1]), real(-0.5))
        sums, sources = graph("Expand", against, [1, end + 1]), graph("Tile", x, [1, layers])
        sums = graph("ScatterElements", sums, feeds, sources, axis=1, reduction="add")
        y = graph.activate(self.sigmoid, graph("Mul", sums, real(2 * self.gain)))
        y = graph.cast(y, np.float32) if wide else y
        return graph.columns(y, 0, units), graph.columns(y, units, end)

    @property
    def state_weights(self) -> Floats:
        return self.dense().state_weights

    @property
    def output_weights(self) -> Floats:
        return self.dense().output_weights

    @cached_property
    def _weights(self) -> "kernels.second_order.Structure | kernels.second_order.Dense":
        # Where the state fits two vector registers, the plain sum beats any indexing.
        few = self.units <= (32 if kernels.vectors.NATIVE else 16)
        if few and self._lines * self._readouts <= _MOST_DENSE_READOUTS:
            return self.dense()._weights
        edge = padded(self.units)
        places = self.feeds + (self.feeds >= self.units) * np.int32(edge - self.units)
        feeds = aligned_zeros(*self.feeds.shape, dtype=np.uint32)
        feeds[:] = nowhere = edge + padded(self._readouts)
        feeds[..., : self.units] = np.where(self.feeds < 0, nowhere, places)
        return kernels.second_order.Structure(
            feeds,
            *summing_plan(feeds[:0] if self.units > WIDE_UNITS else feeds, nowhere),
            np.float32(self.gain),
            self.units,
            self.sigmoid == LOGISTIC,
        )

    def _scratch(self) -> tuple[Floats, Floats, Floats | None]:
        x, sums, _ = super()._scratch()
        return x, sums, np.zeros(len(sums)) if self.units > WIDE_UNITS else None

    @cached_property
    def _feeders(self) -> "kernels.lanes.Feeders | None":
        return lane_plan(self.feeds, self.units + self._readouts, self.gain)

    def _lanes_pay(self, lengths: Ints) -> bool:
        """Say whether to run many words side by side, one in each lane of the vector registers.

        This compares rough counts of CPU cycles. Lanes cost more for each transition, and idle
        once their word has ended.
        """
        if kind_of(self).epsilon_moves or self.sigmoid != LOGISTIC or self.units > WIDE_UNITS:
            return False
        alone = lengths.sum() * (3 * self.units + 4 * self._readouts + 100)
        steps = -(-len(lengths) // kernels.lanes.LANES) * lengths.max(initial=0)
        sigmoids = 32 * (self.units + self._readouts)
        if steps * sigmoids >= alone or self._feeders is None:
            return False
        return bool(steps * (sigmoids + 2 * len(self._feeders.terms)) < alone)

    def _drive(
        self, words: Ints, lengths: Ints, states: Floats, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        """Run the words side by side in vector lanes where that is quicker, and else one by one."""
        if not self._lanes_pay(lengths):
            return super()._drive(words, lengths, states, threads)
        lanes, outputs = kernels.lanes, np.empty(words.shape, np.int32)
        read, stops, feeders = lengths.copy(), np.zeros_like(lengths), self._feeders
        assert feeders is not None

        def work(rows: slice) -> None:
            scratch = lanes.Scratch(
                aligned_zeros(int(max(feeders.terms.max(), feeders.pooled.max())) + lanes.LANES),
                aligned_zeros(len(feeders.members), lanes.STRIDE * lanes.LANES, dtype=np.int32),
                aligned_zeros((lanes.STRIDE + 1) * lanes.LANES),
            )
            if lengths[rows].min() < words.shape[1]:
                outputs[rows] = SILENT
            arrays = words[rows], lengths[rows], states[rows], outputs[rows], stops[rows]
            lanes.run_lanes(feeders, self._layout, *arrays, scratch)

        over_rows(work, len(words), self._threads(words, threads), lanes.LANES)
        # Lanes only flag trouble. Those words are run again alone, to find where they stop.
        if (again := np.flatnonzero(stops)).size:
            restarted = states[again]
            result = super()._drive(words[again], lengths[again], restarted, threads)
            outputs[again], read[again], stops[again] = result
            states[again] = restarted
        return outputs, read, stops
