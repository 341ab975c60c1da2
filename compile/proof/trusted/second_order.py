"""One step of a second-order network with any weights, on boxes."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from neuromata.automata.arrays import Array
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.intervals import Affine, Box, rounding_error, summation_error
from neuromata.neural import rounding
from neuromata.neural.architectures.second_order import Codebook, SecondOrderNetwork
from neuromata.neural.architectures.sigmoid_network import SigmoidNetwork
from neuromata.neural.sigmoids import LOGISTIC, SIGMOIDS

Architecture = TypeVar("Architecture", bound=SigmoidNetwork)


class SigmoidEnclosure(Enclosure[Architecture]):
    """What dense and compiled second-order networks share: their activation."""

    def __init__(self, network: Architecture, portable: bool) -> None:
        super().__init__(network, portable)
        # Only named sigmoids are exported, and an exported acceptor is read by its larger score.
        read_alike = not network.is_acceptor or self.decoder.low <= 0.5 <= self.decoder.high
        self._exported = network.sigmoid in SIGMOIDS.values()
        self.portable = portable and self._exported and read_alike

    def activate(self, sums: Box) -> Box:
        g = self.network.sigmoid
        least, most = g(sums.low), g(sums.high)
        low, high = least - self._error(least), most + self._error(most)
        return Box(np.maximum(low, 0) if self._exported and not self.portable else low, high)

    def _error(self, value: Array) -> Array | float:
        if self.portable:
            return rounding.SIGMOID_ABSOLUTE
        if self.network.sigmoid != LOGISTIC:  # computed in float64, then rounded
            return 2 * rounding.ROUNDOFF * np.abs(value) + rounding.UNDERFLOW
        relative = rounding.SIGMOID_RELATIVE * value + rounding.UNDERFLOW
        return np.minimum(relative, rounding.SIGMOID_ABSOLUTE)

    @property
    def assumptions(self) -> tuple[str, ...]:
        sigmoid = f"a sigmoid within {rounding.SIGMOID_ABSOLUTE:g} of the real one"
        if self.portable:
            return (f"{sigmoid}, as in neuromata's kernels and its ONNX and PyTorch exports",)
        if self._exported:
            return ("neuromata's own kernels: its ONNX and PyTorch exports are not covered",)
        return (f"the sigmoid {self.network.sigmoid.name!r} never falls, as float64 computes it",)


class DenseEnclosure(SigmoidEnclosure[SecondOrderNetwork]):
    architecture = SecondOrderNetwork

    @cached_property
    def _layers(self) -> list[tuple[Affine, Affine]]:
        """For each input line, the sums of the state units and of the readout units."""
        net = self.network

        def sums(weights: Array, bias: Array, line: int) -> Affine:
            by_line = weights.ndim == 3
            return Affine(weights[..., line], bias[..., line]) if by_line else Affine(weights, bias)

        return [
            (
                sums(net.state_weights, net.state_bias, k),
                sums(net.output_weights, net.output_bias, k),
            )
            for k in range(net.state_weights.shape[2])
        ]

    def image(self, prepared: Any, line: int) -> tuple[Any, Box]:
        network, (state_sums, readout_sums) = self.network, self._layers[line]
        state = self.activate(prepared.linear(state_sums))
        if network.codebook is not None:
            state = self._possible_centres(network.codebook, state)
        if network.corners:
            state = Box(*(np.where(np.isnan(b), b, b > 0.5) for b in (state.low, state.high)))
        source = state if network.output_weights.ndim == 2 else prepared
        return state, self.activate(source.linear(readout_sums))

    def _possible_centres(self, book: Codebook, box: Box) -> Box:
        """Return the box around every centre that could win somewhere in the box."""
        centres = book.centres.astype(float)
        gaps, reach = np.abs(box.middle[:, None] - centres), box.reach[:, None]
        best = book.offsets - book.precisions * (np.maximum(gaps - reach, 0) ** 2).sum(axis=2)
        worst = book.offsets - book.precisions * ((gaps + reach) ** 2).sum(axis=2)
        # Our kernels compare the centres in float64, and the exports in float32.
        relative = summation_error(centres.shape[1] + 3) if self.portable else np.array(1e-9)
        mass = 1 + np.abs(book.offsets) + (book.offsets - worst)
        slack = rounding_error(mass + rounding.UNDERFLOW * book.precisions, relative)
        surest = (worst - slack).max(axis=1, keepdims=True)
        loses, unknown = (best + slack < surest)[:, :, None], 0 * surest
        low, high = np.where(loses, np.inf, centres), np.where(loses, -np.inf, centres)
        return Box(low.min(axis=1) + unknown, high.max(axis=1) + unknown)
