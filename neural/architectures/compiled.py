"""A second-order network whose weights are all +H or −H, stored as where the +H ones are."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.threads import over_rows
from neuromata.neural import kernels
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.architectures.sigmoid_network import SigmoidNetwork
from neuromata.neural.decoding import SILENT
from neuromata.neural.kernels.memory import aligned_zeros, padded
from neuromata.neural.rounding import WIDE_UNITS
from neuromata.neural.sigmoids import LOGISTIC

MAX_GAIN = 1e6
_REGISTER_READOUTS = 1024


class CompiledNetwork(SigmoidNetwork):
    """What `compile_machine` returns. Every unit's sigmoid is computed at every step.

    Under input k, state unit j has the weight +H into the units `feeds[k, :, j]` and −H into all
    others. Units are numbered states first, then outputs, then controls; −1 is no unit. Row 0 of
    `feeds[k]` names state units, row 1 output units, and each further row one control.
    """

    def __init__(self, *, feeds: ArrayLike, gain: float, **interface: Any) -> None:
        super().__init__(**interface)
        if not 0 < gain <= MAX_GAIN:
            raise NeuromataError(f"the gain must be above 0 and at most {MAX_GAIN:g}, not {gain}")
        if self.bands is None:
            raise NeuromataError("a compiled network needs bands")
        self.gain = float(gain)
        table, shape = np.asarray(feeds), (self._lines, 2 + len(self.controls), self.units)
        if table.shape != shape or table.dtype.kind != "i":
            raise NeuromataError(f"feeds must be an integer array of the shape {shape}")
        for layer, (first, stop) in enumerate(zip(self._edges[:-1], self._edges[1:], strict=True)):
            row = table[:, layer]
            if ((row != -1) & ((row < first) | (row >= stop))).any():
                raise NeuromataError(
                    f"row {layer} of feeds names a unit outside {first} to {stop - 1}"
                )
        self.feeds = np.array(table, np.int32, order="C")
        self.feeds.setflags(write=False)

    @property
    def _arguments(self) -> dict[str, Any]:
        return self._interface | {"feeds": self.feeds, "gain": self.gain}

    @property
    def _edges(self) -> list[int]:
        """Where the units of each row of `feeds` begin, and where the last ones end."""
        end = self.units + self._readouts
        return [0, self.units, *range(end - len(self.controls), end + 1)]

    @property
    def _cost_of_step(self) -> int:
        return self.units

    def dense(self, *, limits: Limits = DEFAULT_LIMITS) -> SecondOrderNetwork:
        """The same network with the paper's full weight tensors."""
        shape = self.units + self._readouts, self.units, self._lines
        size = int(np.prod(shape))
        limits.check("dense_weights", size, f"the dense form has {size:,} weights")
        weights = np.full(shape, -self.gain, np.float32)
        k, layer, j = np.nonzero(self.feeds >= 0)
        weights[self.feeds[k, layer, j], j, k] = self.gain
        return SecondOrderNetwork(
            state_weights=weights[: self.units],
            output_weights=weights[self.units :],
            **self._interface,
        )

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
        if few and self._lines * self._readouts <= _REGISTER_READOUTS:
            return self.dense()._weights
        edge = padded(self.units)
        half = edge + padded(self._readouts)
        places = self.feeds + (self.feeds >= self.units) * np.int32(edge - self.units)
        feeds = aligned_zeros(*self.feeds.shape, dtype=np.uint32)
        feeds[:] = nowhere = 2 * half
        feeds[..., : self.units] = np.where(self.feeds < 0, nowhere, places)
        return kernels.second_order.Structure(
            feeds,
            *_summing_plan(feeds[:0] if self.units > WIDE_UNITS else feeds, half),
            np.float32(self.gain),
            self.units,
            self.sigmoid == LOGISTIC,
        )

    @cached_property
    def _fed(self) -> list[Any]:
        """For each input line, the sparse matrix with a 1 wherever a weight is +H."""
        from scipy.sparse import csr_array

        shape, matrices = (self.units + self._readouts, self.units), []
        for feeds in self.feeds:
            layer, j = np.nonzero(feeds >= 0)
            matrices.append(csr_array((np.ones(len(j)), (feeds[layer, j], j)), shape))
        return matrices

    def _scratch(self) -> tuple[Floats, Floats, Floats | None]:
        x, sums, _ = super()._scratch()
        return x, sums, np.zeros(len(sums)) if self.units > WIDE_UNITS else None

    @cached_property
    def _feeders(self) -> "kernels.lanes.Feeders":
        k, layer, j = np.nonzero(self.feeds >= 0)
        fed = self.feeds[k, layer, j]
        order = np.lexsort((j, fed))
        offsets = np.searchsorted(fed[order], np.arange(self.units + self._readouts + 1))
        sources, inputs = j[order].astype(np.uint32), k[order].astype(np.uint32)
        return kernels.lanes.Feeders(offsets, sources, inputs, np.float32(self.gain), self.units)

    def _lanes_pay(self, lengths: Ints) -> bool:
        """Compare rough cycle counts: lanes cost more per input and idle after a short word."""
        if self.kind == "extended_mealy" or self.sigmoid != LOGISTIC or self.units > WIDE_UNITS:
            return False
        steps = -(-len(lengths) // kernels.lanes.LANES) * lengths.max(initial=0)
        together = 4 * (self.feeds.size + 10 * (self.units + self._readouts))
        return bool(steps * together < lengths.sum() * (3 * self.units + 4 * self._readouts + 100))

    def _drive(
        self, words: Ints, lengths: Ints, states: Floats, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        if not self._lanes_pay(lengths):
            return super()._drive(words, lengths, states, threads)
        lanes, outputs = kernels.lanes, np.empty(words.shape, np.int32)
        read, stops = lengths.copy(), np.zeros_like(lengths)

        def work(rows: slice) -> None:
            scratch = lanes.Scratch(
                aligned_zeros(2, states.shape[1], lanes.LANES),
                aligned_zeros(self._lines, lanes.LANES),
                aligned_zeros(lanes.STRIDE, lanes.LANES, dtype=np.int32),
                aligned_zeros(lanes.STRIDE, lanes.LANES),
            )
            before, written = states[rows].copy(), outputs[rows]
            if lengths[rows].min() < words.shape[1]:
                written[:] = SILENT
            arrays = words[rows], lengths[rows], states[rows], written
            lanes.run_lanes(self._feeders, self._layout, *arrays, scratch)
            # Lanes only notice trouble. Those words go again alone, to stop where it happens.
            if (local := np.flatnonzero(written.min(axis=1) < SILENT)).size:
                again, restart = local + rows.start, before[local]
                result = SigmoidNetwork._drive(self, words[again], lengths[again], restart, 1)
                outputs[again], read[again], stops[again] = result
                states[again] = restart

        over_rows(work, len(words), self._threads(words, threads), lanes.LANES)
        return outputs, read, stops


def _summing_plan(feeds: Ints, half: int) -> tuple[Ints, Ints, Ints, Ints]:
    """The firsts, extras, crowded units and bounds of a `Structure`."""
    k, layer, j = np.nonzero(feeds < half)
    order = np.argsort(keys := k * half + feeds[k, layer, j], kind="stable")
    k, layer, j, keys = k[order], layer[order], j[order], keys[order]
    unit, first = keys % half, np.searchsorted(keys, keys)
    rank, feeders = np.arange(len(keys)) - first, np.searchsorted(keys, keys, "right") - first
    crowded = feeders > 4 + feeds.shape[2] // 16
    fetched = ~crowded & (rank == 0) & (layer == 0)
    firsts = np.full(feeds.shape[::2], feeds.shape[2])
    firsts[k[fetched], unit[fetched]] = j[fetched]
    # By rank, so that one addition seldom follows another to the same unit.
    added = np.flatnonzero(~crowded & ~fetched)
    added = added[np.lexsort((rank[added], k[added]))]
    # An input's odd one out is paired with itself.
    summed = np.flatnonzero(crowded & (rank == 0))
    _, starts, counts = np.unique(k[summed], return_index=True, return_counts=True)
    paired = np.sort(np.append(summed, summed[starts[counts % 2 == 1]])).reshape(-1, 2)
    bounds = [np.searchsorted(k[rows], np.arange(len(feeds) + 1)) for rows in (added, paired[:, 0])]
    extras, pairs = np.column_stack([j, unit])[added], np.column_stack([layer, unit])[paired]
    parts = extras, pairs, np.column_stack(bounds)
    extras, pairs, begins = (part.astype(np.uint32) for part in parts)
    return firsts.astype(np.uint16), extras, pairs, begins
