"""One step of PyTorch's RNN, GRU and LSTM, on boxes and zonotopes."""

from typing import Any

import numpy as np

from neuromata.automata.arrays import Array
from neuromata.compile.proof.trusted.enclosure import AnyRegion, Enclosure
from neuromata.compile.proof.trusted.intervals import Affine, Box, rounding_error, summation_error
from neuromata.neural import rounding
from neuromata.neural.architectures.recurrent import RecurrentNetwork

LARGEST_CELL = 2.0**26
"""|c| starts at 0 and grows by at most 1 a step, which at this size is rounded away."""


class RecurrentEnclosure(Enclosure[RecurrentNetwork]):
    architecture = RecurrentNetwork
    takes_zonotopes = True

    def __init__(self, network: RecurrentNetwork, portable: bool) -> None:
        super().__init__(network, portable)
        first, *later = network.layers

        def others(weights: Array) -> Array:
            """PyTorch may add a gate's two products and two biases in any order."""
            return np.asarray(portable * (np.count_nonzero(weights, axis=1) + 1))

        self._head = Affine(network.head_weight, network.head_bias)
        self._upward = [Affine(n.weight_ih, n.bias_ih, others(n.weight_hh)) for n in later]
        if not portable:
            sums = (first.weight_ih.T + first.bias_ih).astype(float)
            self._embedded, read = (
                Box(sums, sums).widened(summation_error(0) * np.abs(sums)),
                first.weight_ih,
            )
        elif network.unfolded is None:  # one-hot input, of which one term is not zero
            column, read = first.weight_ih.T.astype(float), np.ones((1, 1))
            mass, sums = np.abs(column) + np.abs(first.bias_ih), column + first.bias_ih
            error = rounding_error(mass, summation_error(1 + others(first.weight_hh)))
            self._embedded = Box(sums, sums).widened(error)
        else:  # the bound on PyTorch's product also holds the folded weight that our kernel has
            embedding, read = (factor.astype(float) for factor in network.unfolded)
            product = Affine(read, first.bias_ih, others(first.weight_hh))
            self._embedded = Box(embedding, embedding).linear(product)
        self._recurrent = [
            Affine(layer.weight_hh, layer.bias_hh, others(layer.weight_ih if number else read))
            for number, layer in enumerate(network.layers)
        ]

    def _part(self, whole: Any, number: int) -> Any:
        return whole[:, number * self.network.units : (number + 1) * self.network.units]

    def prepare(self, states: AnyRegion) -> AnyRegion:
        products = [self._part(states, n).linear(sums) for n, sums in enumerate(self._recurrent)]
        return states.concatenate([states, *products], axis=1)

    def image(self, prepared: AnyRegion, line: int) -> tuple[AnyRegion, Box]:
        cell, depth, part = self.network.cell, len(self._recurrent), self._part
        products: Any = prepared[:, self.start.low.shape[1] :]
        gates = len(self._recurrent[0].bias) // self.network.units
        hs: list[AnyRegion] = []
        cs: list[AnyRegion] = []
        for number in range(depth):
            own = [part(products, number * gates + gate) for gate in range(gates)]
            below = (
                hs[-1].linear(self._upward[number - 1]) if hs else self._embedded[line : line + 1]
            )
            given: list[Any] = [part(below, gate) for gate in range(gates)]
            if cell == "gru":
                reset, update = ((own[gate] + given[gate]).sigmoid() for gate in (0, 1))
                candidate = (reset * own[2] + given[2]).tanh()
                h = update.blend(part(prepared, number), candidate)
                # Rounding is monotone, so a blend of values within ±1 stays there. The first
                # certificates, which are not portable, were fitted to bounds without this.
                hs.append(h.clipped(-1, 1) if self.portable else h)
            elif cell == "lstm":
                i, f, g, o = (own[gate] + given[gate] for gate in range(4))
                c = f.sigmoid() * part(prepared, depth + number) + i.sigmoid() * g.tanh()
                cs.append(c.clipped(-LARGEST_CELL, LARGEST_CELL))
                hs.append(o.sigmoid() * cs[-1].tanh())
            else:
                sums = own[0] + given[0]
                hs.append(sums.tanh() if cell == "tanh" else sums.relu())
        logits = hs[-1].linear(self._head)
        scores = [logits.low, logits.high]
        if "defined" in self.decoder.controls:  # the largest logit
            scores = [np.column_stack([side, side.max(axis=1)]) for side in scores]
        return prepared.concatenate(hs + cs, axis=1), Box(*scores)

    @property
    def assumptions(self) -> tuple[str, ...]:
        if not self.portable:
            return ("neuromata's own kernels: PyTorch's rounding is not covered",)
        return (
            f"a sigmoid within {rounding.SIGMOID_ABSOLUTE:g} and a tanh within "
            f"{rounding.TANH_ABSOLUTE:.2g} of the real ones, both in range, as in neuromata's "
            "kernels and PyTorch on a CPU",
        )
