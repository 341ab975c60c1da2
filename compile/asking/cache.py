"""A file of a model's answers, a line for each, so that no later search pays for one again.

A search is the same for the same answers. So a later one asks the same words in the same order, and
the nth time that it asks a word it gets the nth answer that was kept, flakes included.
"""

import json
from base64 import b64decode
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from neuromata.automata.alphabet import Word, format_word, listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, check_writable, naming
from neuromata.compile.asking.cache_check import CacheCheck, Key
from neuromata.neural.adapters.function import FunctionModel
from neuromata.neural.network import Network

_FORMAT, _VERSION = "neuromata answers", 1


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

    def __init__(self, path: PathLike, file: IO[bytes], kept: dict[Key, list[Any]]) -> None:
        self._path, self._file, self._kept = path, file, kept
        self._sorted_keys, self._used = sorted(kept), Counter[Key]()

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

    def _recalled(self, key: Key, implied: bool) -> Any:
        if self._used[key] < len(answers := self._kept.get(key, [])):
            self._used[key] += 1
            return answers[self._used[key] - 1]
        word, keys = key[0], self._sorted_keys if implied else []
        if (place := bisect_left(keys, key)) < len(keys) and keys[place][0][: len(word)] == word:
            longer = self._kept[keys[place]][0]
            return longer[: len(word)] if isinstance(longer, list) else None
        return None

    def unused(self, question: str) -> list[Word]:
        return [key[0] for key in self._kept if key[1] == question and not self._used[key]]

    def check(
        self,
        is_askable: Callable[[Word], bool],
        ask: Callable[[str, list[Word]], Iterable[Any]],
        parts: Callable[[Any], Array],
    ) -> None:
        """Ask a few of the words again, and refuse a cache that their answers contradict."""
        word = CacheCheck(self._kept, self._sorted_keys, parts).contradicted(is_askable, ask)
        if word is not None:
            shown = format_word(word) or "the empty word"
            raise NeuromataError(
                f"{self._path}: the model now gives another answer to {shown:.80}, so this is the "
                "cache of another model, or of an outage; name a new file, or delete those lines"
            )


def _line(content: object) -> bytes:
    return json.dumps(content, separators=(",", ":")).encode() + b"\n"


def _read(path: Path, header: dict[str, Any]) -> dict[Key, list[Any]]:
    """The answers in the file, which then ends with a whole line."""
    kept: dict[Key, list[Any]] = {}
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
        sizes = [
            len(b64decode(answer["scores"])) / answer["rows"],
            len(b64decode(answer.get("hidden", ""))),
        ]
        fits = answer["rows"] in (1, len(word)) and not any(size % 4 for size in sizes)
    elif header["kind"] == "dfa":
        fits = isinstance(answer, int | float)
    else:
        fits = isinstance(answer, list) and len(answer) == len(word)
        fits = fits and all(name and isinstance(name, str) for name in answer)
    if not fits:
        raise ValueError
