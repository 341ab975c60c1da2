"""Asking a few of a cache's words again, to see that it is this model's."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice, pairwise, takewhile
from typing import Any, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Array, Bools

Key: TypeAlias = tuple[Word, str]
"""A word, and what was asked of it."""

_WORDS, _CANDIDATES = 8, 1000
"""So many words are asked again, chosen for variety among so many."""
_IN_A_ROW = 6
"""An answer that differs from the kept one this many times in a row is no flake."""
_VOTERS = 20
"""The longer words whose kept outputs are also counted for a prefix."""


class CacheCheck:
    """`parts` makes of an answer the outputs or numbers that a repeat must agree with."""

    def __init__(
        self, kept: Mapping[Key, list[Any]], sorted_keys: list[Key], parts: Callable[[Any], Array]
    ) -> None:
        self._kept, self._keys, self._parts = kept, sorted_keys, parts

    def contradicted(
        self, is_askable: Callable[[Word], bool], ask: Callable[[str, list[Word]], Iterable[Any]]
    ) -> Word | None:
        """A word whose answer is now another. A flaky system may have kept a lone flake or two."""
        is_flaky, lone = self._shows_flakes(), list[Word]()
        for word, question in self._varied([key for key in self._kept if is_askable(key[0])]):
            usual, votes = self._usual((word, question))
            differing, repeats = np.ones(len(usual), bool), list[Array]()
            while differing.any() and len(repeats) < _IN_A_ROW:
                repeats += map(self._parts, ask(question, [word]))
                differing &= _differences(usual, repeats[-1:])
            differing &= _differences(usual, repeats)
            is_flaky |= bool(_differences(repeats[0], repeats[-1:]).any())
            if (differing & (votes > 2)).any():
                return word
            lone += [word] * bool(differing.any())
        return lone[0] if len(lone) > (2 if is_flaky else 0) else None

    def _usual(self, key: Key) -> tuple[Array, Array]:
        """The commonest of the kept answers, part by part, and its votes."""
        word, answers = key[0], self._kept[key]
        if not isinstance(answers[0], list):
            middle = np.sort(list(map(self._parts, answers)), axis=0)[len(answers) // 2]
            return middle, np.sum([self._parts(each) == middle for each in answers], axis=0)
        tallies = [self._outputs_after(word[: place + 1]) for place in range(len(word))]
        outputs, votes = zip(*(tally.most_common(1)[0] for tally in tallies), strict=True)
        return np.array(outputs), np.array(votes)

    def _outputs_after(self, prefix: Word) -> Counter[str]:
        first = bisect_left(self._keys, (prefix, ""))
        keys = takewhile(
            lambda k: k[0][: len(prefix)] == prefix, self._keys[first : first + _VOTERS]
        )
        return Counter(answer[len(prefix) - 1] for key in keys for answer in self._kept[key])

    def _varied(self, keys: list[Key]) -> Iterator[Key]:
        """The most often asked, and then each with the most features that those before it lack."""
        left = {
            key: self._features(key) for key in islice(keys, 0, None, 1 + len(keys) // _CANDIDATES)
        }
        best = max(keys, key=lambda key: len(self._kept[key]), default=None)
        for _ in range(_WORDS):
            if best is None:
                return
            yield best
            seen = self._features(best)
            left = {key: features - seen for key, features in left.items() if key != best}
            best = max(left, key=lambda key: len(left[key]), default=None)

    def _features(self, key: Key) -> set[object]:
        word, answer = key[0], self._kept[key][0]
        if isinstance(answer, list):
            return set(zip(word, answer, strict=True))
        accepts = isinstance(answer, int | float) and answer > 0
        return {(accepts, part) for part in (*word, len(word).bit_length())}

    def _shows_flakes(self) -> bool:
        """Whether a function's answers to one word, or to one and a longer one, disagree."""
        said = ((key[0], answer) for key in self._keys for answer in self._kept[key])
        for (word, first), (longer, second) in pairwise(said):
            if isinstance(first, list) and longer[: len(word)] == word:
                if first != second[: len(word)]:
                    return True
            elif word == longer and not isinstance(first, dict) and first != second:
                return True
        return False


def _differences(kept: Array, repeats: list[Array]) -> Bools:
    """Where all repeats differ from it. Numbers may differ by rounding, or by their own noise."""
    if any(repeat.shape != kept.shape for repeat in repeats):
        return np.ones(len(kept), bool)
    if kept.dtype.kind == "U":
        return np.asarray(np.all([repeat != kept for repeat in repeats], axis=0))
    middle = np.median(repeats, axis=0)
    noise = np.median(np.abs(np.subtract(repeats, middle)), axis=0)
    return np.asarray(~np.isclose(kept, middle, rtol=0.02, atol=1e-3 + 10 * noise, equal_nan=True))
