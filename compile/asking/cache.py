"""A file of a model's answers, a line for each, so that no later search pays for one again.

A search is the same for the same answers. So a later one asks the same words in the same order, and
the nth time that it asks a word it gets the nth answer that was kept, flakes included.
"""

import json
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from neuromata.automata.alphabet import Word, format_word, listed
from neuromata.automata.arrays import Array, Bools
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_writable, naming
from neuromata.neural.adapters.function import FunctionModel
from neuromata.neural.network import Network

_FORMAT, _VERSION = "neuromata answers", 1
_CHECKED_WORDS, _CANDIDATES = 8, 1000
"""So many words are asked again when a cache is opened, chosen for variety among so many."""
_REPEATS = 5
"""The times that one of them is asked if its answer differs, in case that is a flake."""
_FLAKY_SHARE = 0.1
"""Of a flaky system's kept answers, this share may be wrong without the system being another."""

_Key = tuple[Word, str]
"""A word, and what was asked of it."""


@contextmanager
def opened_cache(path: PathLike | None, network: Network) -> Iterator["AnswerCache | None"]:
    """Make the file, or read it. One that is no cache of such a model is left as it is."""
    if path is None:
        yield None
        return
    model = "function" if isinstance(network, FunctionModel) else "network"
    header = {"format": _FORMAT, "version": _VERSION, "model": model, "kind": network.kind}
    with naming(path):
        check_writable(path)
        kept = _read(Path(path), header | {"inputs": list(network.inputs)})
        file = Path(path).open("ab", buffering=0)  # noqa: SIM115 (the model's errors are not the file's)
    with file:
        yield AnswerCache(path, file, kept)


class AnswerCache:
    """Gives the answers that were kept, and keeps the others as they arrive."""

    def __init__(self, path: PathLike, file: IO[bytes], kept: dict[_Key, list[Any]]) -> None:
        self._path, self._file, self._kept = path, file, kept
        self._used: defaultdict[_Key, int] = defaultdict(int)

    def answers(
        self,
        words: list[Word],
        question: str,
        ask: Callable[[list[Word]], Iterable[Any]],
        implied: bool = False,
    ) -> list[Any]:
        """With `implied`, the beginning of a longer word's outputs will do for an answer."""
        found = [self._recalled((word, question), implied) for word in words]
        missing = deque(row for row, answer in enumerate(found) if answer is None)
        for answer in ask([words[row] for row in missing]) if missing else ():
            found[row := missing.popleft()] = answer
            try:
                self._file.write(_line([words[row], question, answer]))
            except OSError as error:
                raise NeuromataError(f"{self._path}: {error.strerror}") from None
        return found

    def _recalled(self, key: _Key, implied: bool) -> Any:
        if self._used[key] < len(answers := self._kept.get(key, [])):
            self._used[key] += 1
            return answers[self._used[key] - 1]
        word, keys = key[0], self._sorted_keys if implied else []
        if (place := bisect_left(keys, key)) < len(keys) and keys[place][0][: len(word)] == word:
            longer = self._kept[keys[place]][0]
            return longer[: len(word)] if isinstance(longer, list) else None
        return None

    @cached_property
    def _sorted_keys(self) -> list[_Key]:
        return sorted(self._kept)

    def unused(self, question: str) -> list[Word]:
        return [key[0] for key in self._kept if key[1] == question and not self._used[key]]

    def check(
        self,
        is_askable: Callable[[Word], bool],
        ask: Callable[[str, list[Word]], Iterable[Any]],
        parts: Callable[[Any], Array],
    ) -> None:
        """Ask a few of the words again, and refuse a cache that their answers contradict."""
        flaky, places, differing = self._shows_flakes(), 0, list[Word]()
        for word, question in self._varied([key for key in self._kept if is_askable(key[0])]):
            with _reading(self._path):
                kept = parts(self._kept[word, question][0])
            repeats = [parts(answer) for answer in ask(question, [word])]
            if _differences(kept, repeats[0]).any():
                repeats += map(parts, ask(question, [word] * (_REPEATS - 1)))
                flaky |= any(_differences(*pair).any() for pair in pairwise(repeats))
                shares = np.mean([_differences(kept, repeat) for repeat in repeats], axis=0)
                differing += [word] * int((shares > 1 / 2).sum())
            places += len(kept)
        if len(differing) > flaky * (1 + _FLAKY_SHARE * places):
            shown = format_word(differing[-1]) or "the empty word"
            raise NeuromataError(
                f"{self._path}: the model now gives another answer to {shown:.80}, so this is the "
                "cache of another model or version; name a new file"
            )

    def _varied(self, keys: list[_Key]) -> Iterator[_Key]:
        """Each is the one with the most pairs of input and output that those before it lack."""
        left = {key: self._features(key) for key in keys[:: 1 + len(keys) // _CANDIDATES]}
        for _ in range(min(_CHECKED_WORDS, len(left))):
            yield (best := max(left, key=lambda key: len(left[key])))
            seen = left.pop(best)
            left = {key: features - seen for key, features in left.items()}

    def _features(self, key: _Key) -> set[object]:
        word, answer = key[0], self._kept[key][0]
        if isinstance(answer, list):
            return set(zip(word, answer, strict=True))
        accepts = isinstance(answer, int | float) and answer > 0
        return {(accepts, part) for part in (*word, len(word).bit_length())}

    def _shows_flakes(self) -> bool:
        """Whether a function's answers to one word, or to one and a longer one, disagree."""
        said = ((key[0], answer) for key in self._sorted_keys for answer in self._kept[key])
        for (word, first), (longer, second) in pairwise(said):
            if isinstance(first, list) and longer[: len(word)] == word:
                if first != second[: len(word)]:
                    return True
            elif word == longer and not isinstance(first, dict) and first != second:
                return True
        return False


def _differences(first: Array, second: Array) -> Bools:
    """At each place of the first. Numbers may differ by rounding."""
    if first.shape != second.shape:
        return np.ones(len(first), bool)
    if first.dtype.kind == "U":
        return np.asarray(first != second)
    return ~np.isclose(first, second, rtol=0.02, atol=1e-3, equal_nan=True)


def _line(content: object) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"


@contextmanager
def _reading(place: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, RecursionError):
        raise NeuromataError(f"{place} is damaged; mend it, or name a new file") from None


def _read(path: Path, header: dict[str, Any]) -> dict[_Key, list[Any]]:
    """The answers in the file, which then ends with a whole line."""
    kept: dict[_Key, list[Any]] = {}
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
                with _reading(f"line {number}"):
                    symbols, question, answer = json.loads(line)
                    word = tuple(map(names.__getitem__, symbols))
                    _check_form(word, answer, header)
                    kept.setdefault((word, str(question)), []).append(answer)
            end += len(line)
    return kept


def _check_header(line: bytes, due: dict[str, Any]) -> None:
    try:
        found = json.loads(line.decode("utf-8-sig"))
        name, version, inputs = found["format"], found["version"], set(found["inputs"])
    except (ValueError, TypeError, LookupError, RecursionError):
        name = None
    if name != _FORMAT or not line.endswith(b"\n"):
        raise NeuromataError("this is no cache of answers, and is left as it is; name a new file")
    if version != _VERSION:
        raise NeuromataError(f"this release reads caches of version {_VERSION}; upgrade neuromata")
    if inputs != set(due["inputs"]):
        raise NeuromataError(
            f"this cache is of another alphabet ({listed(found['inputs'])}); name a new file"
        )
    if any(found.get(key) != due[key] for key in ("model", "kind")):
        raise NeuromataError("this cache is of another kind of model; name a new file")


def _check_form(word: Word, answer: Any, header: dict[str, Any]) -> None:
    if header["model"] != "function":
        fits = isinstance(answer["scores"], str) and isinstance(answer["rows"], int)
    elif header["kind"] == "dfa":
        fits = isinstance(answer, int | float)
    else:
        fits = isinstance(answer, list) and len(answer) == len(word)
        fits = fits and all(name and isinstance(name, str) for name in answer)
    if not fits:
        raise ValueError
