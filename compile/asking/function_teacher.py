"""The teacher of a function, which may be a live system whose every word is costly."""

import time
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.learning.teacher import Observations, Prefixes
from neuromata.compile.asking.word_teacher import WordTeacher
from neuromata.neural.adapters.function import FunctionModel, Said
from neuromata.neural.decoding import Reading
from neuromata.neural.word_model import SYMBOLS_PER_BATCH, Evaluation

_CALL_SECONDS = 1.0
"""A call that fails loses its answers, so it gets only the words that take about this long."""


class FunctionTeacher(WordTeacher):
    """A step is a whole word. A transducer's one score is the number of its output."""

    _network: FunctionModel
    live = True
    _words_per_call = 1

    def prices(self, lengths: Ints) -> Ints:
        return np.ones_like(lengths)

    def hidden(self, prefixes: Prefixes, whole_state: bool = False) -> Floats:
        if self.on_edges and not prefixes.lengths.any():
            # The empty word has no output, so it gets a number that no output has.
            return np.full((len(prefixes), 1), -1, np.float32)
        return super().hidden(prefixes)

    def _steps_of(self, words: Ints) -> int:
        return len(words)

    def _read(self, scores: Floats) -> Observations:
        if not self.on_edges:
            return super()._read(scores)
        sure = np.ones(len(scores), bool)
        labels = Reading(scores[:, 0].astype(int), sure, sure).labels
        return Observations(labels, sure.astype(np.float32), scores[:, :0])

    def _evaluate(self, words: Ints, question: str, again: bool) -> Evaluation:
        """Ask the words shortest first, and always for the function's whole answer."""
        named, whole, ask = self._named(words), self._whole_question, self._cacheable_answers
        order = sorted(range(len(named)), key=lambda row: len(named[row]))
        asked = [named[row] for row in order]
        if self._cache is None:
            found = list(ask(whole, asked))
        else:
            found = self._cache.answers(asked, whole, ask, implied=not again)
        answers: list[Any] = [found[place] for place in np.argsort(order).tolist()]
        if question != whole:
            answers = [outputs[-1:] for outputs in answers]
        return Evaluation(self._network.codes(answers)[:, None])

    def _cacheable_answers(self, question: str, words: list[Word]) -> Iterator[Said]:
        """Call the function on words of one length, in batches that grow while they are quick."""
        for length, alike in groupby(words, len):
            most = max(1, SYMBOLS_PER_BATCH // (length + 1))
            while some := list(islice(alike, min(self._words_per_call, most))):
                began = time.monotonic()
                yield from self._network.answers(some)
                if time.monotonic() - began > _CALL_SECONDS:
                    self._words_per_call = max(1, len(some) // 2)
                elif len(some) == self._words_per_call:
                    self._words_per_call *= 2
                self.asked += len(some)
                self.budget.on_progress()

    def _comparable(self, answer: Any) -> Array:
        return np.array(answer if isinstance(answer, list) else [float(answer)])
