"""Any callable as a network: a Keras or JAX model, a program, a live system."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word, checked_names, listed, numbered
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError, warn
from neuromata.neural.adapters.vocabulary import cause_of, checked_max_length
from neuromata.neural.decoding import Decoder
from neuromata.neural.network import Network
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import Evaluation, WordModel

_STEP_COST = 1000
"""Nanoseconds: about what a symbol costs in plain Python."""

_SUSPICIOUS_ANSWERS = 30
"""This many logits strictly between 0 and 1, and none outside, are no coincidence."""


def from_function(
    function: Callable[[list[Word]], Iterable[Any]],
    inputs: Iterable[str],
    outputs: Iterable[str] | None = None,
    *,
    max_length: int | None = None,
) -> Network:
    """A network whose answers are a function's. Nothing is asked of it yet.

    Args:
        function: takes a list of words, each a tuple of inputs. For each word it gives a bool or a
            logit (above 0 accepts) or, with `outputs`, a list of one output name per symbol.
        max_length: the function is never given a longer word.

    Raises:
        NeuromataError: for bad names; and later, if the function fails or answers in another form.

    >>> even = from_function(lambda words: [w.count("a") % 2 == 0 for w in words], "ab")
    >>> even.accepts("aba")
    True
    >>> shout = from_function(lambda words: [[s.upper() for s in w] for w in words], "ab", "AB")
    >>> shout.run("ba")
    ('B', 'A')
    """
    if not callable(function):
        raise NeuromataError(f"expected a function, not {type(function).__name__}")
    return FunctionModel(function, inputs, () if outputs is None else outputs, max_length)


class FunctionModel(WordModel):
    """An acceptor, or with outputs a Mealy machine, whose answers a callable gives."""

    counts_words = True
    source = "function"

    def __init__(
        self,
        function: Callable[[list[Word]], Iterable[Any]],
        inputs: Iterable[str],
        outputs: Iterable[str],
        max_length: int | None,
    ) -> None:
        self.inputs, self.outputs = checked_names(inputs, "input"), checked_names(outputs, "output")
        if not self.inputs:
            raise NeuromataError("name at least one input")
        self.stepwise = bool(self.outputs)
        self._function, self._max_length = function, checked_max_length(max_length)
        self._fractions: int | None = 0
        """How many answers looked like probabilities, or None once that is settled."""

    @cached_property
    def _traits(self) -> Traits:
        repeatable = "the function gives the same answer whenever it is asked the same word"
        causal = "the function's output for a symbol does not depend on later symbols"
        return Traits(
            decoder=Decoder(self.is_acceptor),
            step_cost=_STEP_COST,
            max_length=self._max_length,
            answers_empty=self.is_acceptor,
            assumptions=(repeatable, causal) if self.stepwise else (repeatable,),
        )

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        named = [tuple(map(self.inputs.__getitem__, word)) for word in words.tolist()]
        answers = self._ask(named)
        if self.is_acceptor:
            logits = np.array(list(map(_logit, answers, named)))
            self._notice_probabilities(logits)
            # A logit too small or large for float32 must keep its sign.
            bounds = np.finfo(np.float32)
            logits = np.sign(logits) * np.abs(logits).clip(float(bounds.tiny), float(bounds.max))
            return Evaluation(logits.astype(np.float32)[:, None, None])
        written = np.array(list(map(self._output_numbers, answers, named)))
        scores = np.full((len(words), words.shape[1] + 1, len(self.outputs)), np.nan, np.float32)
        scores[:, 1:] = written[..., None] == np.arange(len(self.outputs))
        return Evaluation(scores)

    def _ask(self, words: list[Word]) -> list[Any]:
        try:
            result = self._function(list(words))
            if hasattr(result, "tolist"):  # an array of numpy, PyTorch or JAX
                result = result.tolist()
            listable = isinstance(result, Iterable) and not isinstance(result, str | Mapping)
            answers = list(result) if listable else None
        except (Exception, SystemExit) as error:
            place = f"words such as {_shown(words[0])}"
            if not words[0]:
                place = "the empty word, which ignore_empty=True leaves out"
            raise NeuromataError(f"the function failed on {place}: {cause_of(error)}") from error
        if answers is None or len(answers) != len(words):
            given = f"{result!r:.40}" if answers is None else f"{len(answers)} answers"
            raise NeuromataError(
                f"the function was given a list of {len(words)} words and returned {given}; it "
                "must return a list with one answer per word"
            )
        return answers

    def _output_numbers(self, answer: Any, word: Word) -> list[int]:
        if isinstance(answer, str) and len(word) == 1 and answer in self._numbers:
            answer = [answer]
        names = list(answer) if isinstance(answer, Iterable) else None
        whole_name = isinstance(answer, str) and any(len(name) > 1 for name in self.outputs)
        if names is None or whole_name or len(names) != len(word):
            raise NeuromataError(
                f"for {_shown(word)} the function gave {answer!r:.60}, but with `outputs` it must "
                f"give a list of {len(word)} output names, one per symbol"
            )
        for name in names:
            if not isinstance(name, str) or name not in self._numbers:
                raise NeuromataError(
                    f"for {_shown(word)} the function wrote {name!r:.40}, which is not among the "
                    f"outputs ({listed(self.outputs)})"
                )
        return [self._numbers[name] for name in names]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return numbered(self.outputs)

    def _notice_probabilities(self, logits: Floats) -> None:
        if self._fractions is None or ((logits < 0) | (logits > 1)).any():
            self._fractions = None
            return
        self._fractions += int(((logits > 0) & (logits < 1)).sum())
        if self._fractions >= _SUSPICIOUS_ANSWERS:
            self._fractions = None
            warn(
                "the function's answers all lie between 0 and 1, and any above 0 accepts; if they "
                "are probabilities, return p - 0.5"
            )


def _logit(answer: Any, word: Word) -> float:
    if isinstance(answer, bool):
        return 1.0 if answer else -1.0
    try:
        values = np.ravel(answer.tolist() if hasattr(answer, "tolist") else answer)
    except ValueError:
        values = np.zeros(0)
    if values.size == 1 and values.dtype.kind == "b":
        return _logit(bool(values[0]), word)
    if values.size != 1 or values.dtype.kind not in "iuf" or np.isnan(values[0]):
        raise NeuromataError(
            f"for {_shown(word)} the function gave {answer!r:.60}, but it must give a bool or one "
            "logit; for a list of output names, pass `outputs`"
        )
    return float(values[0])


def _shown(word: Word) -> str:
    return f"{' '.join(word):.60}".join("''") if word else "the empty word"
