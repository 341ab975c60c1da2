"""Any callable as a network: a Keras or JAX model, a program, a live system."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from neuromata.automata.alphabet import Word, checked_names, decode_words, numbered
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.function_calls import call, plain_number, plain_outputs
from neuromata.neural.adapters.scores import LOGITS, Scale
from neuromata.neural.decoding import Decoder
from neuromata.neural.network import Network, checked_max_length
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import Evaluation, WordModel

Said: TypeAlias = bool | float | list[str]
"""A function's answer to one word, in plain form."""

REPEATABLE = "the system gives the same answer whenever it is asked the same word"

_STEP_COST = 1000
"""Nanoseconds: about what a symbol costs in plain Python."""

_SUSPICIOUS_ANSWERS = 30
"""So many numbers between 0 and a half, and none outside 0 to 1, may be probabilities."""
_HEDGED = 0.05, 0.5
"""Numbers that all lie in here are rather the p − 0.5 of accepted words, until the end."""


def from_function(
    function: Callable[[list[Word]], Iterable[Any]],
    inputs: Iterable[str],
    outputs: Iterable[str] | None = None,
    *,
    max_length: int | None = None,
    scores: str | None = None,
) -> Network:
    """A network whose answers are a function's. Nothing is asked of it yet.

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
    """An acceptor, or a Mealy machine if it gives lists, whose answers a callable gives."""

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
        self._call, self._max_length = partial(call, function), checked_max_length(max_length)
        self._numbers, self.finds_outputs = numbered(self.outputs), not self.outputs
        self._kind = None if self.finds_outputs else "mealy"
        self.first_word: Word = self.inputs[:1] * min(2, self._max_length or 2)
        """Its answer shows the function's kind. One symbol would not: [1] may be a logit."""
        self._first_answer: dict[Word, Any] = {}
        self._scale = Scale(scores)
        self._scale.reading = scores or LOGITS

    @property
    def kind(self) -> str:
        if self._kind is None:
            self._find_kind(self.first_word)
        return self._kind or "dfa"

    def _find_kind(self, word: Word) -> None:
        """Ask one word. Its answer is kept for the next time that the word is asked."""
        (answer,) = self._call([word])
        names = answer if isinstance(answer, list) else ()
        numbers = len(names) > 1 and all(isinstance(name, Integral) for name in names)
        writes = numbers or any(isinstance(name, str | bytes) for name in names)
        self._kind, self._first_answer = "mealy" if writes else "dfa", {word: answer}

    @property
    def stepwise(self) -> bool:  # type: ignore[override]
        return not self.is_acceptor

    def expect_words(self, words: Iterable[Word]) -> None:
        longest = self._max_length or math.inf
        for word in words if self._kind is None else ():
            if 1 < len(word) <= longest and set(word) <= set(self.inputs):
                self._find_kind(word)
                return

    def accepts(self, word: Iterable[str]) -> bool:
        self.expect_words([word := tuple(word)])
        return super().accepts(word)

    def run(self, word: Iterable[str]) -> Word:
        self.expect_words([word := tuple(word)])
        return super().run(word)

    def expect_outputs(self, names: Iterable[str]) -> None:
        for name in names if self.finds_outputs and not self.is_acceptor else ():
            self._number_of(name)

    def _check_threshold(self) -> None:
        self._scale.check_threshold()

    @cached_property
    def _traits(self) -> Traits:
        causal = "the system's output for a symbol does not depend on later symbols"
        return Traits(
            decoder=Decoder(self.is_acceptor),
            step_cost=_STEP_COST,
            max_length=self._max_length,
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
        """The function's answers to words of one length, each checked as it arrives."""
        declared = None if self.finds_outputs else self._numbers
        check = plain_number if self.is_acceptor else partial(plain_outputs, declared=declared)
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
        """An acceptor's logit for each answer, or else the number of each output in turn."""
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
        """No word is spent on judging a function's numbers, so any doubt is refused."""
        scale, logits = self._scale, self._scale.logits(values[:, None])[:, 0]
        hedged = _HEDGED[0] < scale.span.low and scale.span.high <= _HEDGED[1]
        if scale.low_fractions >= _SUSPICIOUS_ANSWERS and not hedged:
            scale.check_threshold()
        return logits

    def _number_of(self, name: str) -> int:
        if (number := self._numbers.get(name)) is None:
            number = self._numbers[name] = len(self.outputs)
            self.outputs = (*self.outputs, name)
        return number

    def __repr__(self) -> str:
        kind = "" if self._kind is None else f"{self._kind}, "
        return f"<{type(self).__name__}: {kind}{self.source}, {len(self.inputs)} inputs>"
