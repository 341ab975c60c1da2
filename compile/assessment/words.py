"""The words on which a model is assessed: as many for each answer, through every state.

Uniform words would mostly fall into a sink at once. So each word is built around one transition,
and is uniform before and after it. Half of the words take their transition at a random place, from
each state in turn. The others end with it, in each state or, for a transducer, with each output in
turn. Half of an acceptor's rejected words are near misses instead.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.limits import Limits
from neuromata.automata.sampling.near_misses import Language, edited_to_reject
from neuromata.automata.sampling.path_counts import Edges, PathCounts
from neuromata.neural.decoding import Reading

ACCEPTED, NEAR_MISS, REJECTED = "accepted", "near misses", "other rejected"


class _Side(NamedTuple):
    """The accepted or the rejected words: the states in which they end, and the paths to those."""

    ends: Bools
    onward: PathCounts


class BalancedWords:
    """Draws words of up to `longest` symbols. A transducer's are those that have an output."""

    def __init__(self, table: AnswerTable, is_acceptor: bool, longest: int, limits: Limits) -> None:
        self._steps, self._start = table.steps, int(table.settled[table.start])
        self._edges = edges = Edges.of(table.steps)
        is_start = np.arange(len(table.steps)) == self._start
        self._backward = PathCounts(edges.reversed(), is_start, longest, limits)
        accepting = Reading.of(table.entry_labels).accepting
        sides = (accepting, ~accepting) if is_acceptor else (accepting,)
        self._sides = [_Side(ends, PathCounts(edges, ends, longest, limits)) for ends in sides]
        self._endings = edges.targets if is_acceptor else table.labels[edges.sources, edges.symbols]

    def lengths(self, length: int) -> list[int]:
        """Return the length of the accepted words, and of any rejected ones, for this `length`.

        Where no word of that length has the answer, it is the next shorter that has, or else 0.
        """
        shorter = np.arange(1, length + 1)
        found = (shorter[side.onward.exist(shorter, self._start)] for side in self._sides)
        return [int(lengths.max(initial=0)) for lengths in found]

    def within_reach(self, length: int) -> Bools:
        """Return the states that some word with an answer, of up to this length, passes."""
        onward = np.min([side.onward.shortest for side in self._sides], axis=0)
        return np.asarray(self._backward.shortest + onward <= length)

    def draw(self, length: int, count: int, generator: np.random.Generator) -> dict[str, Ints]:
        """Return `count` independent words by their kind. See `lengths` for their length."""
        (accepted, *rejected), found = self.lengths(length), {}
        each = count // 2 if accepted and any(rejected) else count
        if accepted:
            found[ACCEPTED] = self._words(self._sides[0], accepted, each, generator)
        if accepted and any(rejected):
            originals = self._words(self._sides[0], accepted, each // 2, generator)
            found[NEAR_MISS] = self._near_misses(originals, generator)
        if any(rejected):
            rest = each - len(found.get(NEAR_MISS, ()))
            found[REJECTED] = self._words(self._sides[1], rejected[0], rest, generator)
        return {kind: words for kind, words in found.items() if len(words)}

    def _near_misses(self, words: Ints, generator: np.random.Generator) -> Ints:
        """Return rejected words that are each a small edit of one of these accepted ones."""
        # An acceptor's table is complete, but for the columns of inputs that it does not read.
        (ends, onward), read = self._sides[0], np.flatnonzero(self._steps[self._start] >= 0)
        language = Language(
            self._steps[:, read], self._start, ends, onward.shortest <= words.shape[1]
        )
        return read[edited_to_reject(language, read.searchsorted(words), generator)]

    def _words(self, side: _Side, length: int, count: int, generator: np.random.Generator) -> Ints:
        """Return words of one side, each built around one transition."""
        edges, places = self._passed(side, length, count // 2, generator)
        reached = self._backward.exist(length - 1, self._edges.sources)
        last = side.ends[self._edges.targets] & reached
        edges = np.append(edges, in_turn(self._endings, last, count - len(edges), generator))
        places = np.pad(places, (0, count - len(places)), constant_values=length - 1)
        before = self._backward.draw(self._edges.sources[edges], places, generator)[:, ::-1]
        after = side.onward.draw(self._edges.targets[edges], length - 1 - places, generator)
        padded = np.hstack([before, self._edges.symbols[edges, None], after])
        return np.asarray(padded[padded >= 0].reshape(count, length))

    def _passed(
        self, side: _Side, length: int, count: int, generator: np.random.Generator
    ) -> tuple[Ints, Ints]:
        """Return up to `count` transitions, each with a place at which a word can take it."""
        sources, targets = self._edges.sources, self._edges.targets
        near = self._backward.shortest[sources] + side.onward.shortest[targets] < length
        edges, places = in_turn(sources, near, count, generator), np.arange(length)
        fits = self._backward.exist(places, sources[edges, None])
        fits &= side.onward.exist(places[::-1], targets[edges, None])
        edges, totals = edges[fits.any(axis=1)], fits[fits.any(axis=1)].cumsum(axis=1)
        ranks = generator.integers(totals[:, -1])
        return edges, (totals <= ranks[:, None]).sum(axis=1)


def in_turn(groups: Ints, allowed: Bools, count: int, generator: np.random.Generator) -> Ints:
    """Return `count` of the allowed indices, if any: a random one from each group in turn."""
    if not len(places := np.flatnonzero(allowed)):
        return places
    places = places[np.argsort(groups[places], kind="stable")]
    bounds = np.flatnonzero(np.diff(groups[places], prepend=-np.inf, append=np.inf))
    turns = np.resize(generator.permutation(len(bounds) - 1), count)
    return np.asarray(places[generator.integers(bounds[turns], bounds[turns + 1])])
