"""A batch of words as arrays: the check of what goes into a network, and what comes out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.errors import NeuromataError, WordError
from neuromata.automata.threads import core_count, over_rows
from neuromata.neural.decoding import FORBIDDEN, RUNAWAY, UNDEFINED

_INDICES_PER_THREAD = 500_000
_TROUBLES = {UNDEFINED: "undefined", FORBIDDEN: "forbidden", RUNAWAY: "runaway"}


@dataclass(frozen=True, eq=False)
class Batch:
    """What `Network.process` found, with a row for each word.

    >>> import neuromata as nm
    >>> batch = nm.compile_machine(nm.named_machine("parity")).process([[1, 1], [1, -1]])
    >>> batch.outputs.tolist(), batch.accepted.tolist(), batch.trouble(0)
    ([[0, 1], [0, -1]], [True, False], None)
    """

    outputs: Ints
    """Output indices, padded with −1. An acceptor writes 1 or 0 after each symbol."""
    accepted: Bools
    """Whether an acceptor accepts the word, or a transducer has an output for it."""
    states: Floats
    """The state in which each word ended. Pass these back to resume."""
    read: Ints
    """The number of symbols read, which is less than all only after trouble."""
    _stops: Ints
    """The negative output code at which each word stopped early, or 0."""

    def trouble(self, word: int) -> str | None:
        """Return why a word stopped early: "undefined", "forbidden", or "runaway" ε-moves."""
        return _TROUBLES.get(int(self._stops[word]))


def checked_words(
    indices: ArrayLike, lengths: ArrayLike | None, symbols: int, threads: int | None
) -> tuple[Ints, Ints]:
    """Return the words and their lengths as int64 arrays, provided that each index names a symbol.

    Kernels check no index, so every one is checked here.
    """
    try:
        words = np.asarray(indices)
    except ValueError:
        raise NeuromataError("pad words of unequal length with −1 to one length") from None
    if words.ndim != 2 or (words.dtype.kind not in "iu" and words.size):
        raise NeuromataError("indices must be an integer array of the shape (words, length)")
    words = np.ascontiguousarray(words, np.int64)
    # Read as unsigned, a negative index is too large, so one maximum checks both ends.
    unsigned, peaks = words.view(np.uint64), list[int]()
    threads = min(threads or core_count(), words.size // _INDICES_PER_THREAD)
    over_rows(lambda rows: peaks.append(unsigned[rows].max(initial=0)), len(words), threads)
    in_range, width = max(peaks) < symbols, words.shape[1]
    if lengths is not None:
        counts = np.asarray(lengths)
        if counts.shape != words.shape[:1] or not np.isin(counts, np.arange(width + 1)).all():
            raise NeuromataError(f"lengths must hold a number from 0 to {width} for each word")
    elif in_range:
        counts = np.full(len(words), width)
    else:
        counts = ((words != -1) * np.arange(1, width + 1)).max(axis=1, initial=0)
    if not in_range and (bad := (unsigned >= symbols) & (np.arange(width) < counts[:, None])).any():
        word, position = np.argwhere(bad)[0]
        raise WordError(
            f"word {word + 1} has the index {words[word, position]} at position {position + 1}, "
            f"but the inputs are numbered 0 to {symbols - 1}"
        )
    return words, counts.astype(np.int64)
