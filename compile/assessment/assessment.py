"""Marking a model length by length, and finding the length up to which it is reliable.

To mark a word is to ask the model, and to note whether its answer is the machine's.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from neuromata.automata.alphabet import printable
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.word_rows import joined_rows, lengths_of

RELIABLE = 0.95
"""A model is reliable at a length if it agrees with the machine on this share of the words."""
_Z = 1.959964
"""95% of a normal distribution lie within this many deviations of its mean."""

Marks = dict[str, Bools]
"""For each kind of word, whether the model was right on each."""


class Assessment:
    """The marks of a model at each length tried so far.

    Args:
        words: gives the words of a length, by their kind. It gives none to skip that length.
        mark: asks the model some words, and says on which it is right.
        pooled: whether a length is judged on all its words together, and not on each kind.
    """

    def __init__(
        self,
        words: Callable[[int], Mapping[str, Ints]],
        mark: Callable[[Ints], Bools],
        pooled: bool,
    ) -> None:
        self._words, self._mark, self._pooled = words, mark, pooled
        self.marks: dict[int, Marks] = {}

    def measure(self, lengths: Iterable[int]) -> None:
        """Mark the words of each of these lengths that has not been tried yet."""
        for length in lengths:
            if length not in self.marks and (kinds := self._words(length)):
                right = self._mark(joined_rows(list(kinds.values())))
                parts = np.split(right, np.cumsum(list(map(len, kinds.values()))))
                self.marks[length] = dict(zip(kinds, parts, strict=False))

    def narrow(self, shortest: int = 1, allowance: float = math.inf) -> None:
        """Bisect between the reliable length and the next one tried, to find where it ends.

        The new lengths sum to at most `allowance`. Bisection stops at a length that may have
        failed by chance, as it would only follow the noise from there.
        """
        while True:
            low = max(self.reliable_length or 0, shortest - 1)
            high = min((length for length in self.marks if length > low), default=0)
            middle = (low + high) // 2
            if middle <= low or (allowance := allowance - middle) < 0:
                return
            if min(interval(part)[1] for part in self._parts(high)) >= RELIABLE:
                return
            self.measure([middle])
            if middle not in self.marks:
                return

    @property
    def reliable_length(self) -> int | None:
        worst = {n: min(part.mean() for part in self._parts(n)) for n in self.marks}
        return reliable_length(worst)

    def _parts(self, length: int) -> Iterable[Bools]:
        """Return the groups of marks at this length that must each be reliable."""
        return [together(self.marks[length])] if self._pooled else self.marks[length].values()


def together(marks: Marks) -> Bools:
    """Return the marks of all kinds of word as one array."""
    return np.concatenate(list(marks.values()))


def agreed(wrong: Bools, words: Ints, whole: bool) -> Bools:
    """Return which words are right, given which of their prefixes have a wrong answer.

    With `whole`, as for a transducer, every answer along a word counts, and not only the last.
    """
    failed = wrong.any(axis=1) if whole else wrong[np.arange(len(words)), lengths_of(words)]
    return np.asarray(~failed)


def reliable_length(shares: Mapping[int, float]) -> int | None:
    """Return the last length before the first unreliable one, or 0. None if none was tried."""
    failing = min((length for length, share in shares.items() if share < RELIABLE), default=np.inf)
    return max((length for length in shares if length < failing), default=0 if shares else None)


def interval(right: Bools | Floats) -> tuple[float, float]:
    """Return Wilson's 95% interval for the share that is right.

    >>> [round(bound, 4) for bound in interval(np.arange(100) < 90)]
    [0.8256, 0.9448]
    """
    count, hits = len(right), float(right.sum())
    middle = (hits + _Z**2 / 2) / (count + _Z**2)
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4) / (count + _Z**2)
    return middle - half if hits else 0.0, middle + half if hits < count else 1.0


def model_caveats(max_length: int | None, assumptions: Sequence[str]) -> Iterator[str]:
    """Yield a sentence for the model's length limit, and one for what was assumed about it."""
    if max_length is not None:
        yield f"No word longer than max_length, {max_length:,} symbols, was tried."
    if assumptions:
        yield printable(f"This is assuming {'; '.join(assumptions)}.")
