"""Names for the array types in signatures, and words of any lengths as one array."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def as_rows(words: Sequence[Sequence[int] | Ints]) -> Ints:
    """Return words of any lengths as the rows of one array, padded with −1."""
    rows = np.full((len(words), max(map(len, words), default=0)), -1, np.int64)
    for row, word in zip(rows, words, strict=True):
        row[: len(word)] = word
    return rows
