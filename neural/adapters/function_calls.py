"""Calling a user's function, and checking the form of its answers."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

from neuromata.automata.alphabet import Word, listed
from neuromata.automata.errors import ModelError, cause_of


def call(function: Callable[[list[Word]], Any], words: list[Word]) -> Iterator[Any]:
    """A function that yields its answers keeps those that came before it failed."""
    if not words:
        return
    count = 0
    try:
        result = _listed(function(list(words)))
        if isinstance(result, Iterator):
            for count, answer in enumerate(result, 1):
                if count > len(words):
                    break
                yield _whole(answer)
        elif isinstance(result, list) and (count := len(result)) == len(words):
            yield from map(_whole, result)
    except (Exception, SystemExit) as error:
        place = f"words such as {_shown(words[min(count, len(words) - 1)])}"
        if not words[0]:
            place = "the empty word, which --ignore-empty (ignore_empty=) leaves out"
        raise ModelError(f"the function failed on {place}: {cause_of(error)}") from error
    if count != len(words):
        given = f"{count} answers" if isinstance(result, list | Iterator) else f"{result!r:.40}"
        raise ModelError(
            f"the function was given a list of {len(words)} words and returned {given}; it "
            "must return a list with one answer per word"
        )


def plain_outputs(answer: Any, word: Word, declared: Collection[str] | None) -> list[str]:
    """A name for each symbol of the word."""
    if isinstance(answer, str) and declared:
        whole = len(word) == 1 or any(len(name) > 1 for name in declared)
        answer = [answer] if whole else list(answer)
    if not isinstance(answer, list) or len(answer) != len(word):
        raise ModelError(
            f"for {_shown(word)} the function gave {answer!r:.60}, but it must give a list of "
            f"{len(word)} output names, one per symbol"
        )
    if all(type(name) is str and name and (not declared or name in declared) for name in answer):
        return list(answer)
    names = [str(name) if isinstance(name, str | Integral) else "" for name in answer]
    for given, name in zip(answer, names, strict=True):
        if not name or (declared and name not in declared):
            cause = f"is not among the outputs ({listed(declared or ())})" if name else "is no name"
            raise ModelError(f"for {_shown(word)} the function wrote {given!r:.40}, which {cause}")
    return names


def _listed(value: Any) -> Any:
    """A list in place of any other sequence, such as an array of numpy, PyTorch or JAX."""
    if type(value) in (bool, float, list):
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    plain = isinstance(value, str | bytes | Mapping | Iterator) or not isinstance(value, Iterable)
    return value if plain else list(value)


def _whole(answer: Any) -> Any:
    """One word's answer, read to its end."""
    return list(answer) if isinstance(answer, Iterator) else _listed(answer)


def plain_number(answer: Any, word: Word) -> bool | float:
    value = answer
    while isinstance(value, list) and len(value) == 1:
        value = _listed(value[0])
    if not isinstance(value, int | float) or value != value:
        raise ModelError(
            f"for {_shown(word)} the function gave {answer!r:.60}, but it must give a bool or one "
            "logit for every word, or for every word a list of outputs"
        )
    return value if isinstance(value, bool) else float(value)


def _shown(word: Word) -> str:
    return f"{' '.join(word):.60}".join("''") if word else "the empty word"
