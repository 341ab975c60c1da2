"""The cache: a file with a line for each of a model's answers, so that no later run asks it again.

A search is the same for the same answers. So a later one asks the same words in the same order, and
the nth time that it asks a word it gets the nth answer that was kept, flakes included. A line has
a word, the *question* on it (see `word_teacher.py`), and the answer. A run first asks a few of the
words again, to see that the file is of this model.
"""

import json
from base64 import b64decode
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, format_word, listed
from neuromata.automata.arrays import Array, Bools
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_writable, naming
from neuromata.neural.adapters.function import FunctionModel
from neuromata.neural.network import Network

_Query: TypeAlias = tuple[Word, str]
"""A word, and the question on it."""
_Ask: TypeAlias = Callable[[str, list[Word]], Iterable[Any]]
"""Puts a question on some words to the model, and gives the answers as the cache keeps them."""
_Comparable: TypeAlias = Callable[[Any], Array]
"""Gives the outputs or numbers of such an answer with which a repeat must agree."""

_CACHE_FORMAT, _CACHE_VERSION = "neuromata answers", 1
_RECHECKED_WORDS, _CONSIDERED_WORDS = 8, 1000
"""So many words are asked again, chosen for variety among so many."""
_DIFFERENCES_IN_A_ROW = 6
"""An answer that differs from the kept one this many times in a row is no flake."""
_LONGER_WORDS_COUNTED = 20
"""The longer words whose kept outputs are also counted for a prefix."""


@contextmanager
def opened_cache(path: PathLike | None, network: Network) -> Iterator["AnswerCache | None"]:
    """Create or read the file. One that is no cache of such a model is refused, and left alone."""
    if path is None:
        yield None
        return
    model = "function" if isinstance(network, FunctionModel) else "network"
    header = {"format": _CACHE_FORMAT, "version": _CACHE_VERSION, "model": model}
    with naming(path):
        check_writable(path)
        kept = _read(Path(path), header | {"kind": network.kind, "inputs": list(network.inputs)})
        file = Path(path).open("ab", buffering=0)  # noqa: SIM115 (the model's errors are not the file's)
    with file:
        yield AnswerCache(path, file, kept)


class AnswerCache:
    """Gives the answers that were kept, and keeps the others as they arrive."""

    def __init__(self, path: PathLike, file: IO[bytes], kept: dict[_Query, list[Any]]) -> None:
        self._path, self._file, self._kept = path, file, kept
        self._sorted_keys, self._used = sorted(kept), Counter[_Query]()

    def answers(
        self, words: list[Word], question: str, ask: _Ask, implied: bool = False
    ) -> list[Any]:
        """Return the words' answers from the file, and `ask` and append those that it lacks.

        With `implied`, the beginning of a longer word's outputs will do for an answer.
        """
        found = [self._recall((word, question), implied) for word in words]
        missing = deque(row for row, answer in enumerate(found) if answer is None)
        for answer in ask(question, [words[row] for row in missing]) if missing else ():
            found[row := missing.popleft()] = answer
            try:
                self._file.write(_line([words[row], question, answer]))
            except OSError as error:
                raise NeuromataError(f"{self._path}: {error.strerror}") from None
        return found

    def _recall(self, key: _Query, implied: bool) -> Any:
        """Return the next unused answer that was kept, or else an implied one, or else None."""
        if self._used[key] < len(answers := self._kept.get(key, [])):
            self._used[key] += 1
            return answers[self._used[key] - 1]
        if implied and (longer := self._continuations(key[0], 1)):
            outputs = self._kept[longer[0]][0]
            return outputs[: len(key[0])] if isinstance(outputs, list) else None
        return None

    def _continuations(self, prefix: Word, count: int) -> list[_Query]:
        """Return the first `count` keys whose words begin with this prefix."""
        first = bisect_left(self._sorted_keys, (prefix, ""))
        following = self._sorted_keys[first : first + count]
        return [key for key in following if key[0][: len(prefix)] == prefix]

    def unused(self, question: str) -> list[Word]:
        """Return the words with an answer to this question that this run has not asked."""
        return [key[0] for key in self._kept if key[1] == question and not self._used[key]]

    def check(self, is_askable: Callable[[Word], bool], ask: _Ask, comparable: _Comparable) -> None:
        """Ask a few of the words again, and refuse a cache that their answers contradict.

        Both the kept answer and the new one may be flakes. So one changed answer is enough only
        if it was kept more than twice, or if the system shows no flakes. Otherwise it takes three.
        """
        is_flaky, changed = self._shows_flakes(), list[Word]()
        for word, question in self._varied([key for key in self._kept if is_askable(key[0])]):
            usual, votes = self._usual((word, question), comparable)
            differing, repeats = np.ones(len(usual), bool), list[Array]()
            while differing.any() and len(repeats) < _DIFFERENCES_IN_A_ROW:
                repeats += map(comparable, ask(question, [word]))
                differing &= _differences(usual, repeats[-1:])
            differing &= _differences(usual, repeats)
            is_flaky |= bool(_differences(repeats[0], repeats[-1:]).any())
            if (differing & (votes > 2)).any():
                raise self._refusal(word)
            if differing.any():
                changed.append(word)
        if len(changed) > (2 if is_flaky else 0):
            raise self._refusal(changed[0])

    def _refusal(self, word: Word) -> NeuromataError:
        shown = format_word(word) or "the empty word"
        return NeuromataError(
            f"{self._path}: the model now gives another answer to {shown:.80}, so this is the "
            "cache of another model, or of an outage; name a new file, or delete those lines"
        )

    def _usual(self, key: _Query, comparable: _Comparable) -> tuple[Array, Array]:
        """Return the median kept number or commonest output at each place, and its votes."""
        word, answers = key[0], self._kept[key]
        if not isinstance(answers[0], list):
            numbers = np.sort(list(map(comparable, answers)), axis=0)
            middle = numbers[len(answers) // 2]
            return middle, (numbers == middle).sum(axis=0)
        commonest = []
        for place in range(len(word)):
            keys = self._continuations(word[: place + 1], _LONGER_WORDS_COUNTED)
            tally = Counter(answer[place] for key in keys for answer in self._kept[key])
            commonest += tally.most_common(1)
        outputs, votes = zip(*commonest, strict=True)
        return np.array(outputs), np.array(votes)

    def _varied(self, keys: list[_Query]) -> Iterator[_Query]:
        """Yield the most often asked key, then each with most features that the earlier lack."""
        left = {key: self._features(key) for key in keys[:: 1 + len(keys) // _CONSIDERED_WORDS]}
        best = max(keys, key=lambda key: len(self._kept[key]), default=None)
        for _ in range(_RECHECKED_WORDS):
            if best is None:
                return
            yield best
            seen = self._features(best)
            left = {key: features - seen for key, features in left.items() if key != best}
            best = max(left, key=lambda key: len(left[key]), default=None)

    def _features(self, key: _Query) -> set[object]:
        """Return a word's inputs with their outputs, or its symbols and length with its answer."""
        word, answer = key[0], self._kept[key][0]
        if isinstance(answer, list):
            return set(zip(word, answer, strict=True))
        accepts = isinstance(answer, int | float) and answer > 0
        return {(accepts, part) for part in (*word, len(word).bit_length())}

    def _shows_flakes(self) -> bool:
        """Return whether a function's answers to a word, or to it and a longer one, disagree."""
        said = ((key[0], answer) for key in self._sorted_keys for answer in self._kept[key])
        for (word, first), (longer, second) in pairwise(said):
            if isinstance(first, list) and longer[: len(word)] == word:
                if first != second[: len(word)]:
                    return True
            elif word == longer and not isinstance(first, dict) and first != second:
                return True
        return False


def _differences(kept: Array, repeats: list[Array]) -> Bools:
    """Return where all repeats differ from the kept answer, by more than rounding or noise."""
    if any(repeat.shape != kept.shape for repeat in repeats):
        return np.ones(len(kept), bool)
    if kept.dtype.kind == "U":
        return np.asarray(np.all([repeat != kept for repeat in repeats], axis=0))
    middle = np.median(repeats, axis=0)
    noise = np.median(np.abs(np.subtract(repeats, middle)), axis=0)
    return np.asarray(~np.isclose(kept, middle, rtol=0.02, atol=1e-3 + 10 * noise, equal_nan=True))


def _line(content: object) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"


def _read(path: Path, header: dict[str, Any]) -> dict[_Query, list[Any]]:
    """Return the file's answers, after completing its header or dropping a cut-off last line."""
    kept: dict[_Query, list[Any]] = {}
    with path.open("a+b") as file:
        file.seek(0)
        first = file.readline(len(_line(header)) + 2**24)
        if not first.endswith(b"\n") and _line(header).startswith(first):
            file.write(_line(header)[len(first) :])
            return kept
        _check_header(first, header)
        names, end = {name: name for name in header["inputs"]}, len(first)
        for number, line in enumerate(file, 2):
            if not line.endswith(b"\n"):  # the last run ended while it wrote this
                file.truncate(end)
            elif line.strip():
                try:
                    symbols, question, answer = json.loads(line)
                    word = tuple(map(names.__getitem__, symbols))
                    _check_form(word, answer, header)
                    kept.setdefault((word, str(question)), []).append(answer)
                except (ValueError, TypeError, LookupError, RecursionError, ZeroDivisionError):
                    raise NeuromataError(
                        f"line {number} is damaged; mend it, or name a new file"
                    ) from None
            end += len(line)
    return kept


def _check_header(line: bytes, due: dict[str, Any]) -> None:
    try:
        found = json.loads(line.decode("utf-8-sig"))
        name, version, inputs = found["format"], found["version"], set(found["inputs"])
    except (ValueError, TypeError, LookupError, RecursionError):
        name = None
    if name != _CACHE_FORMAT or not line.endswith(b"\n"):
        raise NeuromataError("this is no cache of answers, and is left as it is; name a new file")
    if version != _CACHE_VERSION:
        raise NeuromataError(
            f"this release reads caches of version {_CACHE_VERSION}; upgrade neuromata"
        )
    if inputs != set(due["inputs"]):
        raise NeuromataError(
            f"this cache is of another alphabet ({listed(found['inputs'])}); name a new file"
        )
    if any(found.get(key) != due[key] for key in ("model", "kind")):
        raise NeuromataError("this cache is of another kind of model; name a new file")


def _check_form(word: Word, answer: Any, header: dict[str, Any]) -> None:
    """Raise `ValueError`, or whatever reading it raises, unless an answer has the model's form."""
    if header["model"] != "function":
        row_bytes = len(b64decode(answer["scores"])) / answer["rows"]
        vector_bytes = len(b64decode(answer.get("hidden", "")))
        fits = answer["rows"] in (1, len(word)) and row_bytes % 4 == vector_bytes % 4 == 0
    elif header["kind"] == "dfa":
        fits = isinstance(answer, int | float)
    else:
        fits = isinstance(answer, list) and len(answer) == len(word)
        fits = fits and all(name and isinstance(name, str) for name in answer)
    if not fits:
        raise ValueError
