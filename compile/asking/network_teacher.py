"""The base of all networks' teachers, and the teacher of a recurrent network."""

from abc import abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import ModelError, NeuromataError, cause_of
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.teacher import Budget, Observations, Prefixes, Teacher
from neuromata.automata.learning.word_rows import lengths_of
from neuromata.compile.predictions import normalised
from neuromata.neural.network import (
    Network,
    memory_of,
    read_start,
    scores_of,
    start_states,
    traits_of,
)

_STATE_FLOATS_AT_ONCE = 4_000_000
"""16 MB of states are held at once."""
_SKETCH_SIZE = 96
"""A random projection to this many numbers keeps distances to within about a tenth."""


class NetworkTeacher(Teacher):
    """Reads a network's scores as answers, with `Reading.labels`. A subclass runs the network."""

    live = False

    def __init__(
        self, network: Network, budget: Budget, quick_steps: int, ignore_empty: bool
    ) -> None:
        self._network, self.budget, kind = network, budget, kind_of(network)
        self.inputs, self.max_length = len(network.inputs), traits_of(network).max_length
        self.on_edges, self.predicts = kind.outputs_on_edges, kind.predicts
        self.epsilon_moves, self.quick_steps = kind.epsilon_moves, quick_steps
        self.answers_empty = self.on_edges or self.predicts or not ignore_empty
        self.answers_empty &= self.on_edges or traits_of(network).answers_empty
        self._projection: Floats | None = None
        self._empty_answer: Observations | None = None

    @abstractmethod
    def _scores(self, prefixes: Prefixes) -> Floats:
        """Return the network's scores after each prefix."""

    @abstractmethod
    def _runs(self, words: Ints, again: bool) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Run the words, and yield batches of their rows, lengths of prefixes, and scores there."""

    def along(self, words: Ints, again: bool = False) -> Observations:
        answers = self._unseen(len(words), words.shape[1] + 1)
        if (rows := np.flatnonzero(self.stepwise | (lengths_of(words) == 0))).size:
            answers[rows, 0] = self._empty_word(len(rows))
        if runs := list(self._runs(words, again)):
            rows, places, scores = map(np.concatenate, zip(*runs, strict=True))
            answers.flat[rows * (words.shape[1] + 1) + places] = self._read(scores)
        return answers

    def observe(self, prefixes: Prefixes) -> Observations:
        if len(prefixes) and prefixes.lengths.all():
            return self._read(self._scores(prefixes))
        answers, empty = self._unseen(len(prefixes)), prefixes.lengths == 0
        if empty.any():
            answers[empty] = self._empty_word(1)
        if not empty.all():
            answers[~empty] = self.observe(prefixes[~empty])
        return answers

    def _empty_word(self, count: int) -> Observations:
        """Return the empty word's answer, which only a live system is asked more than once."""
        if self._empty_answer is None or self.live:
            if self.on_edges:
                labels = read_start(self._network).labels
                self._empty_answer = Observations(labels, np.ones(1), np.zeros((1, 0)))
            elif self.answers_empty:
                self._empty_answer = self._read(self._scores(self.root(count if self.live else 1)))
            else:
                self._empty_answer = self._unseen(1)
        return self._empty_answer

    def _unseen(self, *shape: int) -> Observations:
        labels, margins = np.full(shape, UNSEEN, np.int32), np.zeros(shape, np.float32)
        width = self.inputs + 1 if self.predicts else 0
        return Observations(labels, margins, np.zeros((*shape, width), np.float32))

    def _read(self, scores: Floats) -> Observations:
        if self.predicts:
            chances = normalised(scores)
            chances = normalised(chances * (chances > traits_of(self._network).least_probability))
            labels, totals = np.zeros(len(scores), np.int32), np.einsum("ij->i", scores)
            return Observations(labels, totals, chances)
        decoder = traits_of(self._network).decoder
        margins = np.fmax(decoder.margin(scores), 0)
        return Observations(decoder.read(scores).labels, margins, scores[:, :0])

    def _sketch(self, vectors: Array) -> Floats:
        """Return the vectors made finite, and projected to fewer numbers if they are long."""
        vectors = np.nan_to_num(np.asarray(vectors, np.float32)).clip(-1e15, 1e15)
        if vectors.shape[1] <= 2 * _SKETCH_SIZE:
            return vectors
        if self._projection is None:
            shape = vectors.shape[1], _SKETCH_SIZE
            normal = np.random.default_rng(0).standard_normal(shape, np.float32)
            self._projection = normal / np.linalg.norm(normal, axis=1, keepdims=True)
        return vectors @ self._projection


def _guarded(method: Callable[..., Floats], *arguments: object) -> Floats:
    """Call a network's method, which may be the user's, and report a failure as `ModelError`."""
    try:
        return method(*arguments)
    except (NeuromataError, MemoryError):
        raise
    except Exception as error:
        raise ModelError(f"the model failed: {cause_of(error)}") from error


class StateTeacher(NetworkTeacher):
    """The teacher of a recurrent network. A prefix's handle is the state vector after it."""

    stepwise = recurrent = extends = has_hidden = True

    def prices(self, lengths: Ints) -> Ints:
        return lengths

    def root(self, count: int = 1) -> Prefixes:
        return Prefixes(start_states(self._network, count), np.zeros(count, int))

    def extend(self, prefixes: Prefixes, symbols: Ints) -> Prefixes:
        going, states = symbols >= 0, prefixes.handles
        self.budget.spend(count := int(np.count_nonzero(going)))
        if count == len(going) > 0:
            states = _guarded(self._network.step, states, symbols)
        elif count:
            states = states.copy()
            states[going] = _guarded(self._network.step, states[going], symbols[going])
        return Prefixes(states, prefixes.lengths + going)

    def hidden(self, prefixes: Prefixes, whole_state: bool = False) -> Floats:
        if whole_state:
            return memory_of(self._network, prefixes.handles)
        return self._sketch(self._network.hidden(prefixes.handles))

    def _scores(self, prefixes: Prefixes) -> Floats:
        return _guarded(scores_of, self._network, prefixes.handles)

    def _runs(self, words: Ints, again: bool) -> Iterator[tuple[Ints, Ints, Floats]]:
        lengths, size = lengths_of(words), 1 + _STATE_FLOATS_AT_ONCE // len(self._network.start())
        order = np.argsort(-lengths)  # the words that are still running are then the first
        self.asked += len(words)
        for first in range(0, len(order), size):
            reached = self.root(len(rows := order[first : first + size]))
            for place in range(lengths[rows[0]]):
                rows = rows[lengths[rows] > place]
                reached = self.extend(reached[: len(rows)], words[rows, place])
                yield rows, reached.lengths, self._scores(reached).copy()
