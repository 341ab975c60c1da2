"""The teacher of a model that is run on whole words, such as a transformer."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word, decode_words, encode_words, numbered
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.learning.teacher import Budget, Prefixes
from neuromata.automata.learning.word_rows import cut, lengths_of
from neuromata.automata.tables import NONE
from neuromata.compile.asking.cache import AnswerCache
from neuromata.compile.asking.network_teacher import NetworkTeacher
from neuromata.compile.predictions import normalised
from neuromata.neural.word_model import Evaluation, WordModel

_ASK_ALONG, _ASK_END, _ASK_HIDDEN = "along", "end", "hidden"
"""The *questions* on a word: its scores after each symbol, after the last, or also its vector."""


class WordTeacher(NetworkTeacher):
    """A prefix's handle is its own symbols, and a step is a symbol put to the model."""

    _network: WordModel
    recurrent = False

    def __init__(
        self,
        network: WordModel,
        budget: Budget,
        quick_steps: int,
        ignore_empty: bool,
        cache: AnswerCache | None,
    ) -> None:
        super().__init__(network, budget, quick_steps, ignore_empty)
        self.has_hidden, self.extends = network.has_hidden, network.extends
        # A language model that is not causal is run on each prefix in turn.
        self.stepwise = network.stepwise or self.predicts
        self._last: tuple[Prefixes, Floats] | None = None
        """The scores that came with the last hidden vectors, which `observe` need not ask again."""
        self._cache, self._numbers = cache, numbered(network.inputs)
        self._whole_question = _ASK_ALONG if network.stepwise else _ASK_END
        if cache is not None:
            cache.check(self._is_askable, self._cacheable_answers, self._comparable)

    def prices(self, lengths: Ints) -> Ints:
        return lengths if self.stepwise == self._network.stepwise else lengths * (lengths + 1) // 2

    def most_words(self, length: int) -> int:
        return self._network.most_words(length)

    def remembered(self) -> Ints:
        words = self._cache.unused(self._whole_question) if self._cache else []
        return self._rows(list(filter(self._is_askable, words)))

    def root(self, count: int = 1) -> Prefixes:
        return Prefixes(np.zeros((count, 0), int), np.zeros(count, int))

    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        # A model that keeps no prefixes is paid for the whole word, when it is run.
        self.budget.spend(int(np.count_nonzero(symbols >= 0)) if self.extends else 0)
        words = np.pad(prefixes.handles, ((0, 0), (0, 1)), constant_values=NONE)
        words[np.arange(len(words)), prefixes.lengths] = symbols
        return Prefixes(words, prefixes.lengths + (symbols >= 0))

    def hidden(self, prefixes: Prefixes, whole_state: bool = False) -> Floats:
        if not self.answers_empty:  # the first input stands in for the empty word
            prefixes = self.extend(prefixes, np.where(prefixes.lengths, NONE, 0))
        found = self._ends(prefixes, _ASK_HIDDEN if self.has_hidden else _ASK_END)
        self._last = prefixes, found.scores
        return self._sketch(found.scores) if found.hidden is None else found.hidden

    def _scores(self, prefixes: Prefixes) -> Floats:
        if self._last is not None and self._last[0] is prefixes:
            return self._last[1]
        return self._ends(prefixes, _ASK_END).scores

    def _ends(self, prefixes: Prefixes, question: str) -> Evaluation:
        self.budget.spend(0 if self.extends else self._steps_of(prefixes.handles))
        # Only a live system must answer anew. A network goes on from the prefixes that it keeps.
        return self._evaluate(prefixes.handles, question, again=self.live)

    def _runs(self, words: Ints, again: bool) -> Iterator[tuple[Ints, Ints, Floats]]:
        ending = np.arange(words.shape[1]) == lengths_of(words)[:, None] - 1
        rows, lasts = np.nonzero(words >= 0 if self.stepwise else ending)
        if not len(rows):
            return
        if self._network.stepwise:
            asked = words[lengths_of(words) > 0]
        else:
            asked = cut(words[rows], lasts + 1)
        self.budget.spend(self._steps_of(asked))
        yield rows, lasts + 1, self._evaluate(asked, self._whole_question, again).scores

    def _steps_of(self, words: Ints) -> int:
        return int(np.count_nonzero(words >= 0))

    def _evaluate(self, words: Ints, question: str, again: bool) -> Evaluation:
        """Return scores as `evaluate_all` does, and short vectors, from the cache or the model."""
        if self._cache is None:
            return self._run(words, question, again)
        found = self._cache.answers(self._named(words), question, self._cacheable_answers)
        scores = np.vstack([_from_base64(answer["scores"], answer["rows"]) for answer in found])
        vectors = [_from_base64(answer["hidden"], 1) for answer in found if "hidden" in answer]
        return Evaluation(scores, np.vstack(vectors) if vectors else None)

    def _run(self, words: Ints, question: str, again: bool = False) -> Evaluation:
        run = self._network.evaluate_afresh if again else self._network.evaluate_all
        found = run(words, question == _ASK_ALONG, question == _ASK_HIDDEN)
        self.asked += len(words)
        vectors = None if found.hidden is None else self._sketch(found.hidden)
        return Evaluation(found.scores, vectors)

    def _cacheable_answers(self, question: str, words: list[Word]) -> Iterator[Any]:
        """Ask the model, and yield its answers in the form in which the cache keeps them."""
        found = self._run(self._rows(words), question)
        counts = [len(word) if question == _ASK_ALONG else 1 for word in words]
        for row, scores in enumerate(np.split(found.scores, np.cumsum(counts)[:-1])):
            vector = {} if found.hidden is None else {"hidden": _to_base64(found.hidden[row])}
            yield {"rows": len(scores), "scores": _to_base64(scores), **vector}

    def _comparable(self, answer: Any) -> Array:
        """Return the numbers or outputs of a cached answer with which a repeat must agree."""
        scores = _from_base64(answer["scores"], answer["rows"])
        return (normalised(scores) if self.predicts else scores).ravel()

    def _is_askable(self, word: Word) -> bool:
        return len(word) <= (self.max_length or len(word)) and (bool(word) or self.answers_empty)

    def _named(self, words: Ints) -> list[Word]:
        return decode_words(words, self._network.inputs)

    def _rows(self, words: list[Word]) -> Ints:
        return encode_words(words, self._numbers)


def _to_base64(values: Floats) -> str:
    return b64encode(values.astype("<f4").tobytes()).decode()


def _from_base64(text: str, rows: int) -> Floats:
    return np.frombuffer(b64decode(text), "<f4").reshape(rows, -1)
