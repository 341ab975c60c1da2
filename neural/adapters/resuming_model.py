"""A PyTorch module as a network that goes on from a prefix, where the module's own state allows."""

from contextlib import suppress

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.neural.adapters import probing
from neuromata.neural.adapters.prefix_cache import PrefixCache
from neuromata.neural.adapters.runner import CallError
from neuromata.neural.adapters.token_model import NUMBERS_PER_BATCH, TokenModel
from neuromata.neural.adapters.torch_resumer import resumers
from neuromata.neural.adapters.torch_runner import TorchRunner
from neuromata.neural.adapters.vocabulary import Interface
from neuromata.neural.word_model import SYMBOLS_PER_BATCH, Evaluation

_RESUMED_SHARES = (0.1, 0.3, 0.2, 0.6), (0.2, 0.4, 0.3, 0.7), (0.4, 0.5, 0.4, 1)
"""The parts of four probe words that are run in turn, to try a cache."""


class ResumingModel(TokenModel):
    """Without a cache that passes the probe, it is a plain `TokenModel`."""

    runner: TorchRunner
    _cache: PrefixCache | None = None

    def _probe(self, interface: Interface) -> None:
        super()._probe(interface)
        self._cache = self._find_cache()
        self.extends = self._cache is not None

    def _find_cache(self) -> PrefixCache | None:
        """A cache that gives what whole runs give, if the model can go on from a prefix."""
        is_causal = self.stepwise if self.layout.extra_places == 0 else not self.layout.extra_places
        is_short = self._max_length is not None and self._max_length <= probing.LAYOUT_LENGTH
        if self.vocabulary.eos or self.runner.singly or is_short or not is_causal:
            return None
        batch = min(SYMBOLS_PER_BATCH, NUMBERS_PER_BATCH // self.layout.width)
        for resumer in resumers(self.runner, self.layout, self.vocabulary.tokens[0]):
            with suppress(CallError):
                self._cache = PrefixCache(resumer, self._scores, self._score_count, batch)
                if self._resumes_rightly():
                    return self._cache
        return None

    def _resumes_rightly(self) -> bool:
        """Words are extended twice, from prefixes of different lengths."""
        words = self._long_probe[0]
        if not self._holds(words.shape[1]):
            return False
        for shares in _RESUMED_SHARES:
            lengths = np.ceil(words.shape[1] * np.array(shares[: len(words)])).astype(int)
            padded = np.where(np.arange(words.shape[1]) < lengths[:, None], words, -1)
            found = self.evaluate_all(padded, hidden=self.has_hidden)
        runs = [
            self._prefix_scores(w[None, :n], self.has_hidden)
            for w, n in zip(words, lengths, strict=True)
        ]
        vectors = [hidden for _, hidden in runs if hidden is not None]
        if vectors and getattr(found.hidden, "shape", None) != np.vstack(vectors).shape:
            return False
        return self._alike(np.vstack([scores[:, -1] for scores, _ in runs]), found.scores)

    def most_words(self, length: int) -> int:
        held = self._cache and self._cache.most_words(len(self.vocabulary.bos) + length)
        return held or super().most_words(length)

    def _holds(self, length: int) -> bool:
        return bool(self._cache and self._cache.most_words(len(self.vocabulary.bos) + length))

    def evaluate_all(self, words: Ints, along: bool = False, hidden: bool = False) -> Evaluation:
        lengths, before = np.count_nonzero(words >= 0, axis=1), len(self.vocabulary.bos)
        words = words[:, : lengths.max()]
        answered = lengths.all() or (before and self._answers_empty)
        if not (self._cache and answered and self._holds(words.shape[1])):
            return super().evaluate_all(words, along, hidden)
        self._check_length(words.shape[1])
        tokens = self.vocabulary.encode(words)
        tokens[:, before:][words < 0] = -1
        scores, vectors = self._cache.run(tokens, hidden and self.has_hidden)
        in_word = np.nonzero(tokens >= 0)[1] >= before
        return Evaluation(scores[in_word if along else (lengths + before).cumsum() - 1], vectors)

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        # A run of whole words is the quickest, unless most of it would be the prompt.
        count, length = words.shape
        if 0 < length < len(self.vocabulary.bos) and self._holds(length):
            found = self.evaluate_all(words, self.stepwise, hidden)
            scores = found.scores.reshape(count, -1, self._score_count)
            if self.stepwise:
                first = self.evaluate_all(words[:1, :0]).scores
                scores = np.concatenate([np.tile(first, (count, 1, 1)), scores], axis=1)
            return Evaluation(scores, found.hidden)
        return super()._evaluate_batch(words, hidden)
