"""Any network as a `Teacher`. Labels are `Reading.labels`."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from neuromata.automata.alphabet import encode_word, numbered
from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.paths import as_rows, lengths_of
from neuromata.automata.learning.teacher import Answers, Budget, Prefixes, Teacher
from neuromata.automata.sample import Sample
from neuromata.automata.tables import NONE
from neuromata.compile.events import normalised
from neuromata.neural.architectures.second_order import SecondOrderNetwork
from neuromata.neural.network import Network
from neuromata.neural.readouts import memory_of, read_start, scores_of, start_states, traits_of
from neuromata.neural.word_model import WordModel

_BATCH_FLOATS = 4_000_000
"""16 MB of states are held at once."""
_SKETCH_SIZE = 96
"""A random projection to this many numbers keeps distances to within about a tenth."""


def default_steps(network: Network) -> int:
    """About half a minute's worth of a slow network's steps, or the words for a function."""
    if isinstance(network, WordModel) and network.counts_words:
        return 300_000
    steps = int(3e10 // max(1, traits_of(network).step_cost))
    # A language model's every answer is a whole distribution, so far fewer will do.
    return min(max(2 * steps if kind_of(network).predicts else 1_000_000, steps), 20_000_000)


def encoded_words(sample: Sample, network: Network) -> Ints:
    """A row of the network's input indices for each word, padded with `NONE`."""
    if not isinstance(sample, Sample) or not any(sample.words):
        raise NeuromataError("the sample must be a Sample(words) with some symbols in it")
    numbers = numbered(network.inputs)
    return as_rows([encode_word(word, numbers) for word in sample.words])


def teacher_for(network: Network, budget: Budget, ignore_empty: bool = False) -> Teacher:
    adapter = _WordTeacher if isinstance(network, WordModel) else _StateTeacher
    return adapter(network, budget, ignore_empty)


class _NetworkTeacher(Teacher):
    """Turns a network's scores into answers."""

    def __init__(self, network: Network, budget: Budget, ignore_empty: bool) -> None:
        self._network, self.budget, kind = network, budget, kind_of(network)
        self.inputs, self.max_length = len(network.inputs), traits_of(network).max_length
        self.on_edges, self.predicts = kind.outputs_on_edges, kind.predicts
        self.epsilon_moves, self.quick_steps = kind.epsilon_moves, default_steps(network) // 20
        self.answers_empty = self.on_edges or self.predicts or not ignore_empty
        self.answers_empty &= self.on_edges or traits_of(network).answers_empty
        self._projection: Floats | None = None
        self._start: Answers | None = None

    @abstractmethod
    def _scores(self, prefixes: Prefixes) -> Floats:
        """A row for each prefix."""

    @abstractmethod
    def _runs(self, words: Ints) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Batch by batch: rows of `words`, lengths of their prefixes, and the scores there."""

    def along(self, words: Ints) -> Answers:
        answers = self._unseen(len(words), words.shape[1] + 1)
        if (rows := np.flatnonzero(self.stepwise | (lengths_of(words) == 0))).size:
            _put(answers, (rows, 0), self._first)
        if runs := list(self._runs(words)):
            rows, places, scores = map(np.concatenate, zip(*runs, strict=True))
            _put(answers, (rows, places), self._read(scores))
        return answers

    def observe(self, prefixes: Prefixes) -> Answers:
        if len(prefixes) and prefixes.lengths.all():
            return self._read(self._scores(prefixes))
        answers, empty = self._unseen(len(prefixes)), prefixes.lengths == 0
        if empty.any():
            _put(answers, empty, self._first)
        if not empty.all():
            _put(answers, ~empty, self.observe(prefixes[~empty]))
        return answers

    @property
    def _first(self) -> Answers:
        """The answer to the empty word. A live system is asked anew, as it may not repeat."""
        if self._start is None or self.live:
            self._start = self._ask_first()
        return self._start

    def _ask_first(self) -> Answers:
        if self.on_edges:
            return Answers(read_start(self._network).labels, np.ones(1), np.zeros((1, 0)))
        return self._read(self._scores(self.root())) if self.answers_empty else self._unseen(1)

    def _unseen(self, *shape: int) -> Answers:
        distributions = np.zeros((*shape, (self.inputs + 1) * self.predicts), np.float32)
        return Answers(np.full(shape, UNSEEN, np.int32), np.zeros(shape, np.float32), distributions)

    def _read(self, scores: Floats) -> Answers:
        if self.predicts:
            # No softmax gives 0, so the tiniest probabilities are a network's way to say "never".
            # `train` leaves a codebook, and writes at most 10⁻⁶ for what it has not seen.
            trained = isinstance(self._network, SecondOrderNetwork) and self._network.codebook
            chances = normalised(scores)
            chances = normalised(chances * (chances > (2e-6 if trained else 1e-12)))
            return Answers(np.zeros(len(scores), np.int32), scores.sum(axis=1), chances)
        decoder = traits_of(self._network).decoder
        margins = np.fmax(decoder.margin(scores), 0)
        return Answers(decoder.read(scores).labels, margins, scores[:, :0])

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


def _put(answers: Answers, where: Array | tuple[Array, Array | int], new: Answers) -> None:
    answers.labels[where], answers.margins[where] = new.labels, new.margins
    answers.distributions[where] = new.distributions


class _StateTeacher(_NetworkTeacher):
    """A handle is the network's state, and a step is one of the network's."""

    stepwise = recurrent = has_hidden = True
    live = False

    def prices(self, lengths: Ints) -> Ints:
        return lengths

    def root(self, count: int = 1) -> Prefixes:
        return Prefixes(start_states(self._network, count), np.zeros(count, int))

    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        going, states = symbols >= 0, prefixes.handles
        self.budget.spend(count := int(np.count_nonzero(going)))
        if count == len(going) > 0:
            states = self._network.step(states, symbols)
        elif count:
            states = states.copy()
            states[going] = self._network.step(states[going], symbols[going])
        return Prefixes(states, prefixes.lengths + going)

    def hidden(self, prefixes: Prefixes, exact: bool = False) -> Floats:
        if exact:
            return memory_of(self._network, prefixes.handles)
        return self._sketch(self._network.hidden(prefixes.handles))

    def _scores(self, prefixes: Prefixes) -> Floats:
        return scores_of(self._network, prefixes.handles)

    def _runs(self, words: Ints) -> Iterator[tuple[Ints, Ints, Floats]]:
        lengths, size = lengths_of(words), 1 + _BATCH_FLOATS // len(self._network.start())
        order = np.argsort(-lengths)
        for first in range(0, len(order), size):
            reached = self.root(len(rows := order[first : first + size]))
            for place in range(lengths[rows[0]]):
                rows = rows[lengths[rows] > place]
                reached = self.extend(reached[: len(rows)], words[rows, place])
                yield rows, reached.lengths, self._scores(reached).copy()


class _WordTeacher(_NetworkTeacher):
    """A handle is the prefix itself. A step is a symbol put to the model, or a function's word."""

    _network: WordModel
    recurrent = False

    def __init__(self, network: Network, budget: Budget, ignore_empty: bool) -> None:
        super().__init__(network, budget, ignore_empty)
        self.has_hidden, self.live = self._network.has_hidden, self._network.counts_words
        # A language model that is not causal is run on each prefix in turn.
        self.stepwise = self._network.stepwise or self.predicts
        self._last: tuple[Prefixes, Floats] | None = None

    def prices(self, lengths: Ints) -> Ints:
        if self.stepwise != self._network.stepwise:
            return lengths * (lengths + 1) // 2
        return np.ones_like(lengths) if self.live else lengths

    def root(self, count: int = 1) -> Prefixes:
        return Prefixes(np.zeros((count, 0), int), np.zeros(count, int))

    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        words = np.pad(prefixes.handles, ((0, 0), (0, 1)), constant_values=NONE)
        words[np.arange(len(words)), prefixes.lengths] = symbols
        return Prefixes(words, prefixes.lengths + (symbols >= 0))

    def hidden(self, prefixes: Prefixes, exact: bool = False) -> Floats:
        """Without `has_hidden`, the scores. An empty word that may not be asked counts as "0"."""
        if not self.answers_empty:
            prefixes = self.extend(prefixes, np.where(prefixes.lengths, NONE, 0))
        scores, vectors = self._ends(prefixes, self.has_hidden)
        self._last = prefixes, scores
        return self._sketch(vectors)

    def _scores(self, prefixes: Prefixes) -> Floats:
        if self._last is not None and self._last[0] is prefixes:
            return self._last[1]
        return self._ends(prefixes, hidden=False)[0]

    def _ends(self, prefixes: Prefixes, hidden: bool) -> tuple[Floats, Floats]:
        """The scores after each prefix, and the hidden vectors or else the scores again."""
        runs = self._evaluated(prefixes.handles, prefixes.lengths, hidden)
        parts = [(rows, s[:, -1], s[:, -1] if h is None else h) for rows, s, h in runs]
        rows, scores, vectors = map(np.concatenate, zip(*parts, strict=True))
        return scores[rows.argsort()], vectors[rows.argsort()]

    def _runs(self, words: Ints) -> Iterator[tuple[Ints, Ints, Floats]]:
        every_prefix = self.stepwise != self._network.stepwise
        ending = np.arange(words.shape[1]) == lengths_of(words)[:, None] - 1
        rows, lasts = np.nonzero(words >= 0 if every_prefix else ending)
        lengths = lasts + 1
        for alike, scores, _ in self._evaluated(words[rows], lengths):
            scores = scores[:, self._network.stepwise :]
            places = lengths[alike, None] + np.arange(1 - scores.shape[1], 1)
            yield rows[alike].repeat(scores.shape[1]), places.ravel(), np.concatenate(scores)

    def _evaluated(
        self, words: Ints, lengths: Ints, hidden: bool = False
    ) -> Iterator[tuple[Ints, Floats, Floats | None]]:
        """The model's scores and hidden vectors for the rows of each length."""
        self.budget.spend(len(words) if self.live else int(lengths.sum()))
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            found = self._network.evaluate(words[rows, :length], hidden)
            yield rows, found.scores, found.hidden
