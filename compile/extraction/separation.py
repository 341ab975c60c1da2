"""Clustering by behaviour: two vectors are apart if some short word surely tells them apart.

Most of a protocol's states show only after a few particular inputs in a row, which random words
seldom hit. So such words are searched for, from each transition and the state that it seems to
enter. That search finds drift too. But a network is less sure of its drift than of what it was
taught, so a word's *strength* is the smaller of the two output margins, and less if it is long.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.probe import Probe
from neuromata.neural.decoding import SILENT, Reading
from neuromata.neural.readouts import read_start, scores_of, start_states, traits_of

Symbols = tuple[int, ...]
Pair = tuple[Symbols, Symbols]

_LEVELS = 0.85 ** np.arange(1, 8)
"""The strengths asked for in turn, as shares of the network's usual margin."""
_DISCOUNT = 0.85
_LONGEST, _BEAM = 6, 12
_CROWDING = 0.5
_NEW_WORDS = 8
_MOST_TRANSITIONS = 1000
_BUDGET_SHARE, _ORDINARY_STEP_COST = 0.3, 1500
"""The share of the steps that this may take, and less where steps cost more than that."""
_BATCH_FLOATS = 4_000_000


class _TooLargeError(Exception):
    """The clusters do not close, or the steps are spent."""


@dataclass(frozen=True, eq=False)
class _Clustering:
    """Vector 0 is the start, and vector 1 + q·K + k follows the centre of cluster q on input k."""

    vectors: Floats
    words: list[Symbols]
    centres: list[int]
    clusters: Ints


def separated(probe: Probe) -> Iterator[AnswerTable]:
    """Ever finer machines, as ever weaker words count."""
    separation, most = _Separation(probe), _MOST_TRANSITIONS // probe.inputs
    try:
        for strength in _LEVELS * separation.usual_margin():
            script = separation.machine(strength, min(most, probe.max_states))
            most = max(most, 2 * len(script.targets))
            yield script
    except _TooLargeError:
        return


class _Separation:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.network, self.inputs = probe, probe.network, probe.inputs
        self.tests: list[Symbols] = [(symbol,) for symbol in range(self.inputs)]
        self._searched: dict[Pair, tuple[float, Symbols]] = {}
        share = _BUDGET_SHARE * min(1, _ORDINARY_STEP_COST / traits_of(self.network).step_cost)
        self._last_step = probe.steps + share * probe.max_steps

    def usual_margin(self) -> float:
        return float(np.median(self._answers(self._successors(start_states(self.network, 1)))[1]))

    def machine(self, strength: float, most: int) -> AnswerTable:
        """Cluster, and add the words that tell a vector from its centre, until there are none."""
        tried: set[Pair] = set()
        while True:
            found = self._cluster(strength, most)
            pairs = {
                (found.words[row], found.words[centre]): (row, centre)
                for row, centre in enumerate(np.take(found.centres, found.clusters))
                if row != centre
            }
            self._search(found, {key: pairs[key] for key in pairs if key not in self._searched})
            apart = [key for key in pairs if key not in tried and self._searched[key][0] > strength]
            if not apart:
                break
            strongest = sorted(apart, key=self._searched.__getitem__)[-_NEW_WORDS:]
            tried.update(strongest)
            words = [self._searched[key][1] for key in strongest]
            # A word's endings tell apart the states that it passes.
            endings = {word[cut:] for word in words for cut in range(len(word))}
            self.tests += sorted(endings.difference(self.tests))
        labels = self._read(found.vectors[1:])[0].reshape(-1, self.inputs)
        targets = found.clusters[1:].reshape(labels.shape)
        targets = np.where(Reading.of(labels).output < SILENT, NONE, targets)
        return AnswerTable(targets, labels, 0, int(read_start(self.network).labels[0]), self.inputs)

    def _cluster(self, strength: float, most: int) -> _Clustering:
        """Breadth first, so that each centre lies on a shortest word, where drift is least."""
        vectors, words, centres = start_states(self.network, 1), [Symbols()], [0]
        labels, margins = self._answers(vectors)

        def gaps(rows: Ints | list[int], other: int) -> Floats:
            return np.where(
                labels[rows] != labels[other], np.minimum(margins[rows], margins[other]), 0
            )

        useful, done = set(range(self.inputs)), 0
        while level := centres[done:]:
            done, following = len(centres), self._successors(vectors[level])
            far = len(vectors) + np.arange(len(following))
            vectors = np.vstack([vectors, following])
            said, sureness = self._answers(following)
            labels, margins = np.vstack([labels, said]), np.vstack([margins, sureness])
            words += [(*words[row], symbol) for row in level for symbol in range(self.inputs)]
            for centre in centres:
                far = far[gaps(far, centre).max(axis=1) > strength]
            while far.size:
                useful.update(gaps(centres, far[0]).argmax(axis=1).tolist())
                centres.append(far[0])
                far = far[gaps(far, far[0]).max(axis=1) > strength]
            if len(centres) > most:
                raise _TooLargeError
        everything = np.arange(len(vectors))
        clusters = np.argmin([gaps(everything, centre).max(axis=1) for centre in centres], axis=0)
        # Every test is a further chance for drift to open a cluster.
        self.tests = [test for column, test in enumerate(self.tests) if column in useful]
        return _Clustering(vectors, words, centres, clusters)

    def _answers(self, vectors: Floats) -> tuple[Ints, Floats]:
        """The label and the discounted margin at the end of each test."""
        answers = []
        for test in self.tests:
            reached = vectors
            for symbol in test:
                reached = self._step(reached, np.full(len(vectors), symbol))
            labels, margins = self._read(reached)
            answers.append((labels, margins * _DISCOUNT ** (len(test) - 1)))
        if self.network.kind != "mealy":
            # A state has one output, however unsure the network is.
            answers.append((self._read(vectors)[0], np.full(len(vectors), np.inf)))
        labels, margins = map(np.column_stack, zip(*answers, strict=True))
        return labels, margins

    def _search(self, found: _Clustering, pairs: dict[Pair, tuple[int, int]]) -> None:
        keys, targets = list(pairs), found.clusters[1:].reshape(-1, self.inputs)
        size = max(1, _BATCH_FLOATS // (2 * _BEAM * self.inputs * found.vectors.shape[1]))
        for first in range(0, len(keys), size):
            part = keys[first : first + size]
            rows = np.transpose([pairs[key] for key in part])
            strongest = self._strongest(found.vectors[rows], found.clusters[rows[1]], targets)
            self._searched.update(zip(part, strongest, strict=True))

    def _strongest(self, twins: Floats, states: Ints, targets: Ints) -> list[tuple[float, Symbols]]:
        """For each pair `twins[:, n]`, in `states[n]`, the strongest word that a beam finds.

        The beam follows the words that keep the two vectors farthest apart. Each further word
        into one state counts less, or they would crowd out the rest.
        """
        count, width = twins.shape[1:]
        best, pair = [(0.0, Symbols())] * count, np.arange(count)[:, None]
        words, states = np.zeros((count, 1, 0), int), states[:, None]
        for length in range(_LONGEST):
            reached = self._successors(twins.reshape(-1, width))
            states = targets[states].reshape(count, -1)
            last = np.resize(np.arange(self.inputs), (*states.shape, 1))
            words = np.concatenate([words.repeat(self.inputs, axis=1), last], axis=2)
            labels, margins = (part.reshape(2, *states.shape) for part in self._read(reached))
            strengths = np.where(labels[0] != labels[1], margins.min(axis=0), 0) * _DISCOUNT**length
            for n, place in enumerate(strengths.argmax(axis=1)):
                if strengths[n, place] > best[n][0]:
                    best[n] = float(strengths[n, place]), tuple(words[n, place].tolist())
            hidden = self.network.hidden(reached).reshape(2, *states.shape, -1)
            nearness = -np.linalg.norm(hidden[0] - hidden[1], axis=2)
            kept = np.argsort(nearness * _CROWDING ** _ranks_within(states, nearness))[:, :_BEAM]
            twins = reached.reshape(2, *states.shape, width)[:, pair, kept]
            words, states = words[pair, kept], states[pair, kept]
        return best

    def _successors(self, vectors: Floats) -> Floats:
        symbols = np.tile(np.arange(self.inputs), len(vectors))
        return self._step(vectors.repeat(self.inputs, axis=0), symbols)

    def _step(self, vectors: Floats, symbols: Ints) -> Floats:
        if self.probe.steps + len(vectors) > self._last_step:
            raise _TooLargeError
        self.probe.steps += len(vectors)
        return self.network.step(vectors, symbols)

    def _read(self, vectors: Floats) -> tuple[Ints, Floats]:
        decoder, scores = traits_of(self.network).decoder, scores_of(self.network, vectors)
        return decoder.read(scores).labels, decoder.margin(scores)


def _ranks_within(groups: Ints, values: Floats) -> Ints:
    """Row by row, how many smaller values each one has in its group."""
    order, places = np.lexsort((values, groups)), np.arange(groups.shape[1])
    begins = np.diff(np.take_along_axis(groups, order, axis=1), prepend=NONE) != 0
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, places - np.maximum.accumulate(begins * places, axis=1), axis=1)
    return ranks
