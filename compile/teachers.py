"""Any network as a `Teacher`. Labels are `Reading.labels`."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from neuromata.automata.alphabet import encode_word, numbered
from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.paths import as_rows
from neuromata.automata.learning.teacher import Budget, Prefixes, Seen, Teacher
from neuromata.automata.sample import Sample
from neuromata.neural.decoding import SILENT, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, scores_of, start_states, traits_of
from neuromata.neural.word_model import WordModel

USUAL_STEP_COST = 1000
"""Nanoseconds. Searches take fewer steps of a network whose steps cost more."""
_BATCH_FLOATS = 4_000_000
_SKETCH_SIZE = 96
"""A random projection to this many numbers keeps distances to within about a tenth."""


def default_steps(network: Network) -> int:
    """About half a minute's worth of a slow network's. A function may be a live system."""
    if isinstance(network, WordModel) and network.counts_words:
        return 100_000
    return int(np.clip(3e10 // traits_of(network).step_cost, 1_000_000, 20_000_000))


def encoded_words(sample: Sample, network: Network) -> Ints:
    """A row of the network's input indices for each word, padded with `NONE`."""
    if not isinstance(sample, Sample) or not any(sample.words):
        raise NeuromataError("the sample must be a Sample(words) with some symbols in it")
    numbers = numbered(network.inputs)
    return as_rows([encode_word(word, numbers) for word in sample.words])


def teacher_for(network: Network, budget: Budget, ignore_empty: bool = False) -> "NetworkTeacher":
    adapter = WordTeacher if isinstance(network, WordModel) else StateTeacher
    return adapter(network, budget, ignore_empty)


class NetworkTeacher(Teacher):
    """What both ways of asking a network share."""

    def __init__(self, network: Network, budget: Budget, ignore_empty: bool) -> None:
        self.network, self.budget, self.traits = network, budget, traits_of(network)
        self.inputs, self.max_length = len(network.inputs), self.traits.max_length
        self.answers = len(network.outputs) or 2
        self.on_edges = kind_of(network).outputs_on_edges
        self.ignore_empty = (ignore_empty and not self.on_edges) or not self.traits.answers_empty
        self._longest = math.inf if self.max_length is None else self.max_length
        self._projection: Floats | None = None

    @property
    def quick_steps(self) -> int:
        """What one measurement may take: half a second's worth, or 2,000 words of a function."""
        return default_steps(self.network) // 50

    @property
    def units(self) -> int:
        return int(self.network.hidden(self.root().handles).shape[1])

    def stops(self, labels: Ints) -> Bools:
        return np.asarray((labels != UNSEEN) & (Reading.of(labels).output < SILENT))

    def observe(self, prefixes: Prefixes) -> Seen:
        seen = Seen.nothing(len(prefixes))
        # After an ε-move the word is still empty, but the answer is another.
        empty = (prefixes.lengths == 0) & (not kind_of(self.network).epsilon_moves)
        rows = ~empty & (prefixes.lengths <= self._longest)
        if rows.any():
            seen.put(rows, self._seen(self.scores(prefixes if rows.all() else prefixes[rows])))
        if empty.any():
            seen.put(empty, self._first)
        return seen

    @cached_property
    def _first(self) -> Seen:
        if self.on_edges:
            return Seen(read_start(self.network).labels, np.zeros(1))
        return Seen.nothing(1) if self.ignore_empty else self._seen(self.scores(self.root()))

    def _seen(self, scores: Floats) -> Seen:
        decoder = self.traits.decoder
        return Seen(decoder.read(scores).labels, np.nan_to_num(decoder.margin(scores)))

    def _sketch(self, vectors: Array) -> Floats:
        """Long vectors made short, and those that overflowed made finite."""
        vectors = np.nan_to_num(np.asarray(vectors, np.float32)).clip(-1e15, 1e15)
        if vectors.shape[1] <= 2 * _SKETCH_SIZE:
            return vectors
        if self._projection is None:
            shape = vectors.shape[1], _SKETCH_SIZE
            normal = np.random.default_rng(0).standard_normal(shape, np.float32)
            self._projection = normal / np.linalg.norm(normal, axis=1, keepdims=True)
        return vectors @ self._projection


class StateTeacher(NetworkTeacher):
    """A handle is the network's state, and a step is one of the network's."""

    stepwise = has_hidden = True

    def root(self) -> Prefixes:
        return Prefixes(start_states(self.network, 1), np.zeros(1, int))

    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        lengths = prefixes.lengths + (symbols < self.inputs)
        rows = np.flatnonzero(lengths <= self._longest)
        self.budget.spend(len(rows))
        if len(rows) == len(lengths) > 0:
            return Prefixes(self.network.step(prefixes.handles, symbols), lengths)
        states = prefixes.handles.copy()
        if len(rows):
            states[rows] = self.network.step(states[rows], symbols[rows])
        return Prefixes(states, lengths)

    def hidden(self, prefixes: Prefixes) -> Floats:
        return self._sketch(self.network.hidden(prefixes.handles))

    def scores(self, prefixes: Prefixes) -> Floats:
        return scores_of(self.network, prefixes.handles)

    def price(self, lengths: Ints | int) -> int:
        return 1

    def word_prices(self, words: Ints) -> Ints:
        return np.asarray((words >= 0).sum(axis=1))

    def after(self, prefixes: Prefixes, words: Ints) -> Seen:
        seen, lengths = Seen.nothing(len(words)), (words >= 0).sum(axis=1)

        def look(rows: Ints, reached: Prefixes, position: int) -> None:
            if (ending := lengths[rows] == position).any():
                seen.put(rows[ending], self.observe(reached[ending]))

        self._walk(prefixes.__getitem__, words, look)
        return seen

    def along(self, words: Ints) -> Seen:
        seen, root = Seen.nothing(len(words), words.shape[1] + 1), self.root()
        seen.put((np.arange(len(words)), 0), self._first)
        found: list[tuple[Ints, Ints, Floats]] = []

        def look(rows: Ints, reached: Prefixes, position: int) -> None:
            if position:
                found.append((rows, reached.lengths, self.scores(reached).copy()))

        self._walk(lambda rows: root[np.zeros_like(rows)], words[:, : self.max_length], look)
        if found:
            rows, positions, scores = map(np.concatenate, zip(*found, strict=True))
            seen.put((rows, positions), self._seen(scores))
        return seen

    @cached_property
    def batch(self) -> int:
        """How many states to hold at once."""
        return max(1, _BATCH_FLOATS // len(self.network.start()))

    def _walk(
        self,
        origins: Callable[[Ints], Prefixes],
        words: Ints,
        look: Callable[[Ints, Prefixes, int], None],
    ) -> None:
        for first in range(0, len(words), self.batch):
            rows = np.arange(first, min(first + self.batch, len(words)))
            look(rows, reached := origins(rows), 0)
            for position, column in enumerate(words.T, 1):
                if not (going := column[rows] >= 0).all():
                    rows, reached = rows[going], reached[going]
                if not len(rows):
                    break
                look(rows, reached := self.extend(reached, column[rows]), position)


class WordTeacher(NetworkTeacher):
    """A handle is the prefix itself. A step is a symbol put to the model, or a function's word.

    Answers are remembered, so a word is paid for once, except in a stepwise model's `along`.
    """

    network: WordModel

    def __init__(self, network: Network, budget: Budget, ignore_empty: bool) -> None:
        super().__init__(network, budget, ignore_empty)
        self.stepwise, self.has_hidden = self.network.stepwise, self.network.has_hidden
        self._scores: dict[str, Floats] = {}
        self._hidden: dict[str, Floats] = {}

    def root(self) -> Prefixes:
        return _prefixes([""])

    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        return Prefixes(prefixes.handles + _texts(symbols[:, None]), prefixes.lengths + 1)

    def hidden(self, prefixes: Prefixes) -> Floats:
        """A prefix that may not be asked takes the vector of the nearest one that may."""
        least = chr(0) * self.ignore_empty
        texts = [text[: self.max_length] or least for text in prefixes.handles]
        if not self.has_hidden:
            return self._sketch(self.scores(_prefixes(texts)))
        self._ask(texts, self._hidden)
        return np.array([self._hidden[text] for text in texts])

    def scores(self, prefixes: Prefixes) -> Floats:
        self._ask(prefixes.handles.tolist(), self._scores)
        return np.array([self._scores[text] for text in prefixes.handles])

    @property
    def units(self) -> int:
        return int(self.hidden(self.root()).shape[1])

    def price(self, lengths: Ints | int) -> Ints | int:
        return 1 if self.network.counts_words else lengths + 1

    def word_prices(self, words: Ints) -> Ints:
        lengths = (words >= 0).sum(axis=1).clip(1)
        return np.asarray(np.ones_like(lengths) if self.network.counts_words else lengths)

    def after(self, prefixes: Prefixes, words: Ints) -> Seen:
        return self.observe(_prefixes((prefixes.handles + _texts(words)).tolist()))

    def along(self, words: Ints) -> Seen:
        seen, lengths = Seen.nothing(len(words), words.shape[1] + 1), (words >= 0).sum(axis=1)
        if not self.stepwise:
            seen.put((np.arange(len(words)), lengths), self.after(self.root(), words))
            return seen
        # Not remembered: the prefixes of a long word would take the square of its length.
        lengths = np.minimum(lengths, self._longest).astype(int)
        seen.put((np.arange(len(words)), 0), self._first)
        for length in np.unique(lengths[lengths > 0]).tolist():
            rows = np.flatnonzero(lengths == length)
            distinct, twins = np.unique(words[rows, :length], axis=0, return_inverse=True)
            self.budget.spend(int(self.word_prices(distinct).sum()))
            scores = self.network.evaluate(distinct).scores[twins.ravel(), 1:]
            places = rows.repeat(length), np.tile(np.arange(1, length + 1), len(rows))
            seen.put(places, self._seen(scores.reshape(-1, scores.shape[2])))
        return seen

    def _ask(self, texts: list[str], known: dict[str, Floats]) -> None:
        """Longest first, as a stepwise model then answers the shorter ones for nothing."""
        by_length: dict[int, list[str]] = {}
        for text in dict.fromkeys(texts):
            by_length.setdefault(len(text), []).append(text)
        for length in sorted(by_length, reverse=True):
            if not (new := [text for text in by_length[length] if text not in known]):
                continue
            words = _words(new)
            self.budget.spend(int(self.word_prices(words).sum()))
            found = self.network.evaluate(words, known is self._hidden)
            self._scores.update(zip(new, found.scores[:, -1].copy(), strict=True))
            if found.hidden is not None:
                self._hidden.update(zip(new, self._sketch(found.hidden), strict=True))
            for shorter in by_length.keys() & range(1, length if self.stepwise else 0):
                prefixes = (text[:shorter] for text in new)
                self._scores.update(zip(prefixes, found.scores[:, shorter].copy(), strict=True))


# A prefix is held as a string with a character for each symbol, which is small and hashes quickly.
def _prefixes(texts: list[str]) -> Prefixes:
    return Prefixes(np.array(texts, object), np.fromiter(map(len, texts), int, len(texts)))


def _texts(words: Ints) -> Array:
    text = words.clip(0).astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    width, lengths = words.shape[1], (words >= 0).sum(axis=1).tolist()
    return np.array([text[n * width : n * width + size] for n, size in enumerate(lengths)], object)


def _words(texts: list[str]) -> Ints:
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    return codes.astype(np.int64).reshape(len(texts), len(texts[0]))
