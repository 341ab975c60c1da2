"""Any callable as a network: a Keras or JAX model, a program, a live system.

Each word may be costly, so the function is never probed. Its first answer shows whether it is an
acceptor or a transducer, and every answer is checked as it arrives.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, checked_names, decode_words, listed, numbered
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import ModelError, NeuromataError, cause_of
from neuromata.neural.adapters.scores import LOGITS, ScoreReader
from neuromata.neural.decoding import Decoder
from neuromata.neural.network import Network, checked_max_length
from neuromata.neural.traits import Traits
from neuromata.neural.word_model import Evaluation, WordModel

Said: TypeAlias = bool | float | list[str]
"""A function's answer to one word, in plain form."""

REPEATABLE = "the system gives the same answer whenever it is asked the same word"

_STEP_COST = 1000
"""A symbol takes about this many nanoseconds in plain Python."""

_AMBIGUOUS_ANSWERS = 30
"""After this many numbers in (0, 0.5], a function that may give probabilities is refused."""
_LEAST_MARGIN = 0.05
"""Numbers that all lie between this and 0.5 may be p − 0.5, so they are refused only at the end."""


def from_function(
    function: Callable[[list[Word]], Iterable[Any]],
    inputs: Iterable[str],
    outputs: Iterable[str] | None = None,
    *,
    max_length: int | None = None,
    scores: str | None = None,
) -> Network:
    """Return a network whose answers are a function's. The function is not called yet.

    Args:
        function: takes a list of words, each a tuple of inputs. For each word it gives a bool, a
            number, or a list of one output per symbol.
        outputs: all the outputs that it may give. By default they are found as they appear.
        max_length: the function is never given a longer word.
        scores: what its numbers are: "logits" (the default), "probabilities" or
            "log-probabilities".

    Raises:
        NeuromataError: for bad names; and later, if the function fails or answers in another form.

    >>> even = from_function(lambda words: [w.count("a") % 2 == 0 for w in words], "ab")
    >>> even.accepts("aba")
    True
    >>> shout = from_function(lambda words: [[s.upper() for s in w] for w in words], "ab")
    >>> shout.run("ba")
    ('B', 'A')
    """
    if not callable(function):
        raise NeuromataError(f"expected a function, not {type(function).__name__}")
    return FunctionModel(function, inputs, () if outputs is None else outputs, max_length, scores)


class FunctionModel(WordModel):
    """A network whose answers a callable gives: a Mealy network for lists, or an acceptor."""

    source = "function"

    def __init__(
        self,
        function: Callable[[list[Word]], Iterable[Any]],
        inputs: Iterable[str],
        outputs: Iterable[str],
        max_length: int | None,
        scores: str | None,
    ) -> None:
        self.inputs, self.outputs = checked_names(inputs, "input"), checked_names(outputs, "output")
        if not self.inputs:
            raise NeuromataError("name at least one input")
        self._call, self.max_length = partial(_call, function), checked_max_length(max_length)
        self._numbers, self.finds_outputs = numbered(self.outputs), not self.outputs
        self._kind = None if self.finds_outputs else "mealy"
        self.first_word: Word = self.inputs[:1] * min(2, self.max_length or 2)
        """The word that is asked to find the kind. One symbol would not do: [1] may be a logit."""
        self._first_answer: dict[Word, Any] = {}
        self._reader = ScoreReader(scores, default=LOGITS)

    @property
    def kind(self) -> str:
        return self._kind or self._find_kind(self.first_word)

    def _find_kind(self, word: Word) -> str:
        """Ask one word to find the kind, and keep its answer for when it is asked again."""
        (answer,) = self._call([word])
        names = answer if isinstance(answer, list) else ()
        numbers = len(names) > 1 and all(isinstance(name, Integral) for name in names)
        writes = numbers or any(isinstance(name, str | bytes) for name in names)
        self._kind, self._first_answer = "mealy" if writes else "dfa", {word: answer}
        return self._kind

    @property
    def stepwise(self) -> bool:  # type: ignore[override]
        return not self.is_acceptor

    def expect_words(self, words: Iterable[Word]) -> None:
        longest = self.max_length or math.inf
        usable = (w for w in words if 1 < len(w) <= longest and set(w) <= set(self.inputs))
        if self._kind is None and (word := next(usable, None)):
            self._find_kind(word)

    def accepts(self, word: Iterable[str]) -> bool:
        self.expect_words([word := tuple(word)])
        return super().accepts(word)

    def run(self, word: Iterable[str]) -> Word:
        self.expect_words([word := tuple(word)])
        return super().run(word)

    def expect_outputs(self, names: Iterable[str]) -> None:
        if self.finds_outputs and not self.is_acceptor:
            for name in names:
                self._number_of(name)

    def _check_threshold(self) -> None:
        self._reader.check_threshold()

    @cached_property
    def _traits(self) -> Traits:
        causal = "the system's output for a symbol does not depend on later symbols"
        return Traits(
            decoder=Decoder(self.is_acceptor),
            step_cost=_STEP_COST,
            max_length=self.max_length,
            answers_empty=self.is_acceptor,
            subject="system",
            assumptions=(REPEATABLE, causal) if self.stepwise else (REPEATABLE,),
        )

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        named = decode_words(words, self.inputs)
        codes = self.codes(list(self.answers(named))).reshape(len(words), -1, 1)
        if self.is_acceptor:
            return Evaluation(codes)
        scores = np.full((len(words), words.shape[1] + 1, len(self.outputs)), np.nan, np.float32)
        scores[:, 1:] = codes == np.arange(len(self.outputs))
        return Evaluation(scores)

    def answers(self, words: list[Word]) -> Iterator[Said]:
        """Yield the function's answers to words of one length, each checked as it arrives."""
        declared = None if self.finds_outputs else self._numbers
        check = (
            _checked_number if self.is_acceptor else partial(_checked_outputs, declared=declared)
        )
        kept = next((word for word in self._first_answer if word in words), None)
        place = len(words) if kept is None else words.index(kept)
        given = chain(
            self._call(words[:place]),
            [] if kept is None else [self._first_answer.pop(kept)],
            self._call(words[place + 1 :]),
        )
        for answer, word in zip(given, words, strict=True):
            yield check(answer, word)

    def codes(self, answers: list[Said]) -> Floats:
        """Return an acceptor's logit for each answer, or else the number of each output in turn."""
        if not self.is_acceptor:
            names = chain.from_iterable(answers)  # type: ignore[arg-type]
            return np.fromiter(map(self._number_of, names), np.float32)
        values = np.array(answers, float)
        truths = np.fromiter((type(answer) is bool for answer in answers), bool, len(answers))
        values[truths] = 2 * values[truths] - 1
        values[~truths] = self._logits(values[~truths])
        # A logit too small or large for float32 must keep its sign.
        bounds = np.finfo(np.float32)
        values = np.sign(values) * np.abs(values).clip(float(bounds.tiny), float(bounds.max))
        return np.asarray(values, np.float32)

    def _logits(self, values: Floats) -> Floats:
        """Return the numbers as logits, or raise once many of them look like probabilities."""
        logits, span = self._reader.logits(values[:, None])[:, 0], self._reader.span
        may_be_margins = span.low > _LEAST_MARGIN and span.high <= 0.5
        if self._reader.up_to_half >= _AMBIGUOUS_ANSWERS and not may_be_margins:
            self._check_threshold()
        return logits

    def _number_of(self, name: str) -> int:
        if (number := self._numbers.get(name)) is None:
            number = self._numbers[name] = len(self.outputs)
            self.outputs = (*self.outputs, name)
        return number

    def __repr__(self) -> str:
        kind = "" if self._kind is None else f"{self._kind}, "
        return f"<{type(self).__name__}: {kind}{self.source}, {len(self.inputs)} inputs>"


def _call(function: Callable[[list[Word]], Any], words: list[Word]) -> Iterator[Any]:
    """Yield one answer for each word. Those that a generator gave before it failed are not lost."""
    if not words:
        return
    count = 0
    try:
        result = _as_list(function(list(words)))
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


def _checked_outputs(answer: Any, word: Word, declared: Collection[str] | None) -> list[str]:
    """Return a transducer's answer as one output name for each symbol of the word."""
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


def _as_list(value: Any) -> Any:
    """Turn any sequence, such as an array of numpy, PyTorch or JAX, into a list."""
    if type(value) in (bool, float, list):
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    plain = isinstance(value, str | bytes | Mapping | Iterator) or not isinstance(value, Iterable)
    return value if plain else list(value)


def _whole(answer: Any) -> Any:
    """Return one word's answer, read to its end if it is an iterator."""
    return list(answer) if isinstance(answer, Iterator) else _as_list(answer)


def _checked_number(answer: Any, word: Word) -> bool | float:
    """Return an acceptor's answer as a bool or a float, taken out of any lists of one item."""
    value = answer
    while isinstance(value, list) and len(value) == 1:
        value = _as_list(value[0])
    if not isinstance(value, int | float) or value != value:
        raise ModelError(
            f"for {_shown(word)} the function gave {answer!r:.60}, but it must give a bool or one "
            "logit for every word, or for every word a list of outputs"
        )
    return value if isinstance(value, bool) else float(value)


def _shown(word: Word) -> str:
    text = " ".join(word)
    return f"'{text:.60}'" if word else "the empty word"
