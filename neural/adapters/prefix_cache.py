"""Running each prefix of a causal PyTorch module only once.

The prefixes form a tree. A *slot* holds the model's state for one node: that token's keys and
values, or a recurrent state. A word is run from its longest prefix that has its slots. Their number
is bounded, and the least recently used are evicted. A node's scores are small, so they stay.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural.adapters.probing import SHORT_PROBE_LENGTH
from neuromata.neural.adapters.runner import CallError, Runner
from neuromata.neural.adapters.token_model import NUMBERS_PER_BATCH, TokenModel
from neuromata.neural.adapters.torch_resumer import Resumer, resumers
from neuromata.neural.adapters.torch_runner import TorchRunner
from neuromata.neural.word_model import SYMBOLS_PER_BATCH, Evaluation

_MOST_BYTES = 2**30
"""All slots together take this: the keys and values of 29,000 tokens of distilgpt2."""
_MOST_NODES, _MOST_SCORES = 2**20, 2**26
"""The tree is emptied before it outgrows either."""
_LONGEST_STEPPED = 1024
"""A longer word is quicker in one run than in a call for each token."""
_PROBE_SHARES = (0.1, 0.3, 0.2, 0.6), (0.2, 0.4, 0.3, 0.7), (0.4, 0.5, 0.4, 1)
"""A cache is tested in three rounds, on these shares of the length of four words."""


class PrefixCache:
    """The tree of prefixes, with the scores and the slot of each node.

    `scores` turns the model's numbers into `width` scores. A run takes at most `batch` tokens.
    """

    def __init__(
        self, resumer: Resumer, scores: Callable[[Floats], Floats], width: int, batch: int
    ) -> None:
        self._resumer, self._convert, self._batch = resumer, scores, batch
        self._most_nodes = min(_MOST_NODES, _MOST_SCORES // width)
        self._room = min(_MOST_BYTES // resumer.slot_bytes, self._most_nodes) // 2
        """The slots that one batch of words may need. As many more keep older prefixes."""
        resumer.reserve(2 * self._room)
        # Memory is taken only as these are filled.
        self._scores = np.empty((self._most_nodes + 1, width), np.float32)
        self._vectors: Floats | None = None
        self._clear()

    def _clear(self) -> None:
        self._children: dict[tuple[int, int], int] = {}
        self._slots = np.full(self._most_nodes + 1, -1, np.int32)
        self._known = np.zeros(self._most_nodes + 1, bool)
        self._owners, self._last_used = np.zeros((2, 2 * self._room), np.int32)
        """For each slot, its node and the time at which it was last needed."""
        self._free, self._clock, self._is_consistent = np.arange(2 * self._room), 0, True

    def most_words(self, length: int) -> int:
        """Return how many words of this many tokens the cache can hold at once."""
        if self._resumer.takes_one_token and length > _LONGEST_STEPPED:
            return 0
        held = self._room // (length if self._resumer.needs_whole_past else 2)
        return min(held, self._most_nodes // length)

    def run(self, tokens: Ints, hidden: bool) -> tuple[Floats, Floats | None]:
        """Return the scores after each token of words padded with −1, and each word's vector."""
        size, scores, vectors = self.most_words(tokens.shape[1]), [], []
        for some in (tokens[first : first + size] for first in range(0, len(tokens), size)):
            if not self._is_consistent or len(self._children) + some.size > self._most_nodes:
                self._clear()
            self._is_consistent = False  # Ctrl-C or an error may leave a slot half written
            paths, lengths = self._paths(some), np.count_nonzero(some >= 0, axis=1)
            ends = paths[np.arange(len(paths)), lengths - 1]
            # A hidden vector is kept with the slot, so it may be gone where the scores are known.
            while (rows := self._slots[ends] < 0 if hidden else ~self._known[ends]).any():
                depths = self._held_depths(paths)
                self._advance(some[rows], paths[rows], depths[rows], lengths[rows])
            self._is_consistent = True
            scores.append(self._scores[paths[some >= 0]])
            if hidden and self._vectors is not None:
                vectors.append(self._vectors[self._slots[ends]])
        return np.concatenate(scores), np.concatenate(vectors) if vectors else None

    def _paths(self, tokens: Ints) -> Ints:
        """Return the node after each token. Past a word's end it is the root, which has no slot."""
        children, paths = self._children, []
        for word in tokens.tolist():
            node = 0
            for token in word:
                node = 0 if token < 0 else children.setdefault((node, token), len(children) + 1)
                paths.append(node)
        return np.array(paths).reshape(tokens.shape)

    def _held_depths(self, paths: Ints) -> Ints:
        """Return the length from which each word can be resumed, and mark its slots as used."""
        slots, places = self._slots[paths], np.arange(1, paths.shape[1] + 1)
        held = slots >= 0
        if self._resumer.needs_whole_past:
            depths = np.logical_and.accumulate(held, axis=1).sum(axis=1)
        else:
            depths = (held * places).max(axis=1)
            held &= places == depths[:, None]
        self._clock += 1
        self._last_used[slots[held]] = self._clock
        return np.asarray(depths)

    def _advance(self, tokens: Ints, paths: Ints, depths: Ints, lengths: Ints) -> None:
        """Run the model once, on the largest block of new tokens that it takes together."""
        resumer, rests = self._resumer, lengths - depths
        # Of the words that share their next node, the longest goes first and the others wait.
        order = np.argsort(-rests, kind="stable")
        rows = order[np.sort(np.unique(paths[order, depths[order]], return_index=True)[1])]
        if not (resumer.pads_past and depths.min()):
            rows = rows[depths[rows] == depths.min()]
        # The block is the rectangle of words by new tokens that has the largest area.
        areas = rests[rows] * np.arange(1, len(rows) + 1)
        width = 1 if resumer.takes_one_token else min(int(rests[rows[areas.argmax()]]), self._batch)
        rows = rows[rests[rows] >= width]
        # The model copies the past, so a batch has only as many rows as leave room for that.
        copied = (int(depths[rows].max()) + width) * 2 if resumer.needs_whole_past else 1
        rows = rows[np.argsort(depths[rows], kind="stable")]
        rows = rows[: max(1, min(self._batch // width, self._room // copied))][:, None]
        ahead = depths[rows] + np.arange(width)
        behind = depths[rows] + np.arange(-int(depths[rows].max()), 0)
        past = np.where(behind >= 0, self._slots[paths[rows, behind]], -1)
        nodes = paths[rows, ahead]
        self._allocate(nodes[self._slots[nodes] < 0])
        numbers, vectors = resumer.resume(tokens[rows, ahead], past, self._slots[nodes])
        self._scores[nodes], self._known[nodes] = self._convert(numbers), True
        if self._vectors is None:
            self._vectors = np.empty((2 * self._room, vectors.shape[2]), np.float32)
        self._vectors[self._slots[nodes]] = vectors

    def _allocate(self, nodes: Ints) -> None:
        """Give each node a slot, evicting the least recently used ones if too few are free."""
        if len(self._free) < len(nodes):
            count = max(len(nodes), self._room // 4)
            self._last_used[self._free] = 0
            self._free = np.argsort(self._last_used, kind="stable")[:count]
            self._slots[self._owners[self._free]], self._owners[self._free] = -1, 0
        slots, self._free = self._free[: len(nodes)], self._free[len(nodes) :]
        self._slots[nodes], self._owners[slots], self._last_used[slots] = slots, nodes, self._clock


class CachingModel(TokenModel):
    """A PyTorch module as a network, with a `PrefixCache` if one gives what whole runs give."""

    runner: TorchRunner
    _cache: PrefixCache | None = None

    def _probe(self, runners: Iterable[Runner]) -> None:
        super()._probe(runners)
        layout = self.runner.layout
        # A module that answers once for the word may be causal too, which only the test can show.
        may_be_causal = layout.extra_places is None or (self.stepwise and not layout.extra_places)
        is_short = self.max_length is not None and self.max_length <= SHORT_PROBE_LENGTH
        if self.vocabulary.eos or self.runner.singly or is_short or not may_be_causal:
            return
        batch = min(SYMBOLS_PER_BATCH, NUMBERS_PER_BATCH // layout.width)
        for resumer in resumers(self.runner, self.vocabulary.tokens[0]):
            with suppress(CallError):
                cache = PrefixCache(resumer, self._scores, self._score_count, batch)
                if self._agrees_with_whole_runs(cache):
                    self._cache, self.extends = cache, True
                    return

    def _agrees_with_whole_runs(self, cache: PrefixCache) -> bool:
        """Return whether words that are resumed from pasts of mixed lengths get the same scores."""
        words = self._long_probe[0]
        count, longest = words.shape
        if not cache.most_words(len(self.vocabulary.bos) + longest):
            return False
        for shares in _PROBE_SHARES:
            lengths = np.ceil(longest * np.array(shares[:count])).astype(int)
            prefixes = np.where(np.arange(longest) < lengths[:, None], words, -1)
            found = self._through(cache, prefixes[:, : lengths.max()], False, self.has_hidden)
        runs = [self._prefix_scores(word[None, word >= 0], self.has_hidden) for word in prefixes]
        vectors = [run.hidden for run in runs if run.hidden is not None]
        if vectors and getattr(found.hidden, "shape", None) != np.vstack(vectors).shape:
            return False
        return self._same_scores(np.vstack([run.scores[:, -1] for run in runs]), found.scores)

    def _through(self, cache: PrefixCache, words: Ints, along: bool, hidden: bool) -> Evaluation:
        """Do as `evaluate_all` does, by way of the cache."""
        tokens, before = self.vocabulary.encode(words), len(self.vocabulary.bos)
        tokens[:, before:][words < 0] = -1
        scores, vectors = cache.run(tokens, hidden and self.has_hidden)
        if along:
            return Evaluation(scores[np.nonzero(tokens >= 0)[1] >= before], vectors)
        return Evaluation(scores[np.count_nonzero(tokens >= 0, axis=1).cumsum() - 1], vectors)

    def _capacity(self, length: int) -> int:
        return self._cache.most_words(len(self.vocabulary.bos) + length) if self._cache else 0

    def most_words(self, length: int) -> int:
        return self._capacity(length) or super().most_words(length)

    def evaluate_all(self, words: Ints, along: bool = False, hidden: bool = False) -> Evaluation:
        lengths = np.count_nonzero(words >= 0, axis=1)
        words = words[:, : lengths.max()]
        answered = lengths.all() or (self.vocabulary.bos and self._answers_empty)
        if not (self._cache and answered and self._capacity(words.shape[1])):
            return super().evaluate_all(words, along, hidden)
        self._check_length(words.shape[1])
        return self._through(self._cache, words, along, hidden)

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        # A run of whole words is the quickest, unless most of it would be the prompt.
        count, length = words.shape
        if not (0 < length < len(self.vocabulary.bos) and self._capacity(length)):
            return super()._evaluate_batch(words, hidden)
        found = self.evaluate_all(words, self.stepwise, hidden)
        scores = found.scores.reshape(count, -1, self._score_count)
        if self.stepwise:
            first = self.evaluate_all(words[:1, :0]).scores
            scores = np.concatenate([np.tile(first, (count, 1, 1)), scores], axis=1)
        return Evaluation(scores, found.hidden)
