"""The residual stream of a transformer, Mamba or DeltaNet as named blocks of features.

A feature is one number in the stream, such as a bit of the state. The targets write their weights
over features, block by block, and only at the end map features to units, plainly or mixed.
"""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.arrays import Array, Floats, Ints

NORM_GAIN = 2.0**15
"""With its square as a norm's ε, the stream's variance does not count, and the norm leaves the
stream as it is. This is the largest power of two in float16."""


class FeatureBlocks:
    """Blocks of the given sizes, side by side.

    >>> FeatureBlocks({"a": 1, "b": 2}).placed(b=[[3, 4]]).tolist()
    [[0.0, 3.0, 4.0]]
    """

    def __init__(self, sizes: Mapping[str, int]) -> None:
        stops = zip(sizes.items(), accumulate(sizes.values()), strict=True)
        self.blocks = {name: slice(stop - size, stop) for (name, size), stop in stops}
        self.sizes, self.count = sizes, sum(sizes.values())

    def placed(self, **blocks: ArrayLike) -> Floats:
        """Return rows over all features with these blocks filled in, as many as the first has."""
        rows = np.zeros((np.shape(next(iter(blocks.values())))[0], self.count), np.float32)
        for name, values in blocks.items():
            rows[:, self.blocks[name]] = values
        return rows

    def selected(self, *blocks: str) -> Floats:
        """Return a one-hot row for each feature of these blocks."""
        return np.vstack([self.placed(**{name: np.eye(self.sizes[name])}) for name in blocks])

    def ground_truth(self, holds: Mapping[str, str]) -> dict[str, Any]:
        """Return where each block lies, with the text that says what it holds."""
        return {
            name: {"start": block.start, "stop": block.stop, "holds": holds[name]}
            for name, block in self.blocks.items()
        }


def bit_count(choices: int) -> int:
    """Return the number of bits that tell this many choices apart."""
    return max(choices - 1, 0).bit_length()


def bits_of(numbers: Ints, choices: int) -> Array:
    """Return each number's binary digits as ±1, lowest first, along a new last axis."""
    return (2 * (numbers[..., None] >> np.arange(bit_count(choices)) & 1) - 1).astype(np.int8)


def binary(numbers: ArrayLike, size: int) -> Array:
    """Return each number's lowest `size` digits as 0 and 1, lowest first, along a new last axis."""
    return np.maximum(bits_of(np.asarray(numbers, int), 2**size), 0)
