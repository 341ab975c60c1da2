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
    """A hidden vector is each layer's h, followed by an LSTM's c for each layer."""

    architecture = RecurrentNetwork
    takes_zonotopes = True

    def __init__(self, network: RecurrentNetwork, portable: bool) -> None:
        super().__init__(network, portable)
        # With one-hot input, one term of the first product is not zero.
        read = np.ones((1, 1)) if network.unfolded is None else network.unfolded[1]
        self._embedded = self._first_products()
        self._upward = [
            Affine(n.weight_ih, n.bias_ih, self._terms(n.weight_hh)) for n in network.layers[1:]
        ]
        self._recurrent = [
            Affine(n.weight_hh, n.bias_hh, self._terms(n.weight_ih if depth else read))
            for depth, n in enumerate(network.layers)
        ]
        self._head = Affine(network.head_weight, network.head_bias)

    def _terms(self, weights: Array) -> Array:
        """Return the other product's terms, as PyTorch may add all of a gate's in any order."""
        return np.asarray(self.portable * (np.count_nonzero(weights, axis=1) + 1))

    def _first_products(self) -> Box:
        """Return a box for each symbol, around what it adds to the first layer's gates."""
        first = self.network.layers[0]
        if not self.portable:
            sums = (first.weight_ih.T + first.bias_ih).astype(float)
            return Box(sums, sums).widened(summation_error(0) * np.abs(sums))
        columns, others = first.weight_ih.T.astype(float), self._terms(first.weight_hh)
        sums, mass = columns + first.bias_ih, np.abs(columns) + np.abs(first.bias_ih)
        ours = Box(sums, sums).widened(rounding_error(mass, summation_error(1 + others)))
        if self.network.unfolded is None:
            return ours
        # PyTorch multiplies the embedding out at every step, with terms that may cancel.
        embedding, weights = (factor.astype(float) for factor in self.network.unfolded)
        theirs = Box(embedding, embedding).linear(Affine(weights, first.bias_ih, others))
        return Box(np.minimum(ours.low, theirs.low), np.maximum(ours.high, theirs.high))

    def _part(self, whole: Any, number: int) -> Any:
        return whole[:, number * self.network.units : (number + 1) * self.network.units]

    def prepare(self, states: AnyRegion) -> AnyRegion:
        layers: list[Any] = [self._part(states, n).linear(s) for n, s in enumerate(self._recurrent)]
        return states.concatenate([states, *layers], axis=1)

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
