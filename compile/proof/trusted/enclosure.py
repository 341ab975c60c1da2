"""What a proof knows of a network: where one step can take a region, and what is then read out."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

import numpy as np

from neuromata.automata.arrays import Bools, Ints
from neuromata.compile.proof.trusted.intervals import Box, Region
from neuromata.compile.proof.trusted.zonotopes import Zonotope
from neuromata.neural.decoding import SILENT, UNDEFINED, Reading
from neuromata.neural.network import Network, memory_of, start_states, traits_of

Architecture = TypeVar("Architecture", bound=Network)
AnyRegion = TypeVar("AnyRegion", Box, Zonotope)


class Enclosure(ABC, Generic[Architecture]):
    """Bounds on one step of one network, for whole regions of hidden vectors.

    A `portable` enclosure also holds what PyTorch and ONNX Runtime compute from the same weights.
    Any other holds only what our own kernels compute, and is a little tighter.
    """

    architecture: ClassVar[type[Network]]
    takes_zonotopes: ClassVar[bool] = False

    def __init__(self, network: Architecture, portable: bool) -> None:
        # A subclass may compute anything.
        if type(network) is not self.architecture:
            raise TypeError(f"not exactly a {self.architecture.__name__}")
        self.network, self.portable = network, portable
        self.decoder = traits_of(network).decoder
        vector = memory_of(network, start_states(network, 1)).astype(float)
        self.start = Box(vector, vector)

    def prepare(self, states: AnyRegion) -> AnyRegion:
        """Return the states, followed by the part of a step that all input lines share."""
        return states

    @abstractmethod
    def image(self, prepared: AnyRegion, line: int) -> tuple[AnyRegion, Box]:
        """Return regions that hold the next states, and boxes that hold their scores."""

    @property
    @abstractmethod
    def assumptions(self) -> tuple[str, ...]:
        """What `image` takes on trust, each worded to follow "assuming"."""

    def says(self, scores: Region, labels: Ints) -> Bools:
        """Return whether `Decoder.read` reads all scores in each box as that label."""
        decoder, wanted = self.decoder, Reading.of(labels)
        high, low = scores.low > np.float32(decoder.high), scores.high <= np.float32(decoder.low)
        count = high.shape[1] - len(decoder.controls)
        if decoder.acceptor and count == 1:
            right = np.where(wanted.output == 1, high[:, 0], low[:, 0])
        else:
            chosen = wanted.output[:, None] == np.arange(count)
            if decoder.exclusive:
                right = np.asarray(np.where(chosen, high[:, :count], low[:, :count]).all(axis=1))
            else:
                rivals = np.where(chosen, -np.inf, scores.high[:, :count])
                winner = np.where(chosen, scores.low[:, :count], 0).sum(axis=1)
                right = winner > rivals.max(axis=1, initial=-np.inf)
            right &= chosen.any(axis=1)
        levels = self.control_levels(wanted)
        silent = (wanted.output == SILENT) & ("write" in decoder.controls)
        right = np.where(wanted.output >= 0, right, silent)
        for place, name in enumerate(decoder.controls, count):
            right &= np.where(levels[name], high[:, place], low[:, place])
        # Without a control unit, a network always says the ordinary thing.
        for name in levels.keys() - set(decoder.controls):
            right &= levels[name]
        if "defined" in decoder.controls:
            undefined = low[:, count + decoder.controls.index("defined")]
            right |= (wanted.output == UNDEFINED) & undefined
        return right

    def control_levels(self, wanted: Reading) -> dict[str, Bools]:
        """Return whether each control unit must be high for this reading."""
        acceptor = self.decoder.acceptor
        unasked = acceptor or "accepting" not in self.decoder.controls
        return {
            "advance": wanted.advance,
            "write": wanted.output >= 0,
            "accepting": wanted.accepting | acceptor | (unasked & ~wanted.advance),
            "defined": wanted.output != UNDEFINED,
        }
