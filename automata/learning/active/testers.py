"""Ways to make up words on which a machine may be wrong. Each suits another kind of model."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
from scipy.spatial.distance import cdist

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.active.novelty_kernels import LONGEST_CONTEXT
from neuromata.automata.learning.active.tree import CHOICES, DISCOUNT, AnswerTree
from neuromata.automata.learning.paths import (
    Paths,
    concatenated,
    cut,
    edited,
    joined_rows,
    uniform_words,
    walk_odds,
    walks,
)
from neuromata.automata.tables import NONE

LONGEST = 200
"""The length of long words: about ten times that of a usual training's."""
_WALK = 4
"""The mean length of a random walk. Most missing states lie this near to a known one."""
AVOIDED = 0.05
"""The odds of a transition that a walk avoids. They are not 0, as a sink may not be real."""
_BEAM_WIDTH = 8
"""The words that a search follows at once. More find the same differences at a higher price."""


class Testers:
    """Each public method gives about `count` words for one machine.

    `identifiers` has a row of nodes for each state: its own, and the ends of its separating words.
    """

    def __init__(
        self,
        tree: AnswerTree,
        table: AnswerTable,
        identifiers: Ints | None,
        generator: np.random.Generator,
    ) -> None:
        self._tree, self._table, self._identifiers = tree, table, identifiers
        self._paths, self._generator = Paths(table), generator
        self._newest = np.sort(self._paths.reachable)[::-1]
        self._walked, self._compared = self._transitions(), self._transitions()

    def every_transition(self, count: int) -> Ints:
        """Through every transition in turn, and a little further at random."""
        states, symbols = np.transpose(list(islice(self._walked, count)))
        starts = concatenated(self._paths.words(states), symbols[:, None])
        lengths = self._generator.geometric(1 / (1 + _WALK / 2), count) - 1
        ends = self._table.steps[states, symbols]
        return self._walks(starts, ends, lengths, walk_odds(self._table))

    def avoiding_sinks(self, count: int) -> Ints:
        """Most of a protocol's inputs end the session, after which nothing more is seen."""
        lengths = self._generator.geometric(1 / _WALK, count)
        return self._walks(*self._starts(count), lengths, walk_odds(self._table, AVOIDED))

    def avoiding_loops(self, count: int) -> Ints:
        """Also past the inputs that seem to do nothing, and twice as far."""
        lengths = self._generator.geometric(1 / (2 * _WALK), count)
        return self._walks(*self._starts(count), lengths, walk_odds(self._table, AVOIDED, AVOIDED))

    def rare_answers(self, count: int) -> Ints:
        """Edits of known words, the more of an answer the rarer it is, as in a sparse language."""
        nodes, odds = self._tree.nodes, self._tree.balanced()
        known = np.flatnonzero(odds)
        if not len(known):
            return np.zeros((0, 0), int)
        answers, margins = nodes.labels[known] - nodes.labels[known].min(), nodes.margins[known]
        odds = odds[known] / np.sqrt(np.bincount(answers)[answers])
        if not answers.any() and margins.min() < margins.max():
            # While only one answer is known, the words of least margin are nearest to another.
            known = known[np.lexsort((nodes.depths[known], margins))[:_BEAM_WIDTH]]
            odds = np.ones(len(known))
        parents = self._generator.choice(known, count, p=odds / odds.sum())
        if self._identifiers is not None and answers.any():
            # Where a count has been followed this far, the next step is an edit of its last words.
            newest = self._identifiers[self._newest[: 1 + len(self._newest) // _BEAM_WIDTH]]
            newest = newest[newest >= 0]
            answers = np.unique(nodes.labels[newest], return_inverse=True)[1]
            odds = 1 / np.bincount(answers)[answers]
            parents[::2] = self._generator.choice(newest, len(parents[::2]), p=odds / odds.sum())
        words = edited(self._tree.words(parents), self._table.inputs, self._generator)
        return words[:, : 2 * (LONGEST + self._paths.depth)]

    def hidden_vectors(self, count: int) -> Ints:
        """Words after which a transition and its target have their hidden vectors far apart.

        If the machine is right, the two are one state. If not, a beam that keeps them far apart
        soon finds the few inputs in a row that show it, which random words seldom hit.
        """
        teacher, table, generator = self._tree.teacher, self._table, self._generator
        sources, symbols = np.transpose(list(islice(self._compared, count)))
        states, odds = table.targets[sources, symbols], walk_odds(table)
        ways = concatenated(self._paths.words(sources), symbols[:, None])
        starts = joined_rows([ways, self._paths.words(np.where(states < 0, sources, states))])
        twins, pairs, found = teacher.root(2 * count), np.arange(count)[:, None], [starts]
        depth = int(min(LONGEST_CONTEXT, (teacher.max_length or np.inf) - starts.shape[1]))
        for column in starts.T if depth > 0 else ():
            twins = teacher.extend(twins, column)
        words, states = np.zeros((count, 1, 0), int), states[:, None]
        for _ in range(depth):
            parents, last = np.divmod(np.arange(len(twins) * table.inputs), table.inputs)
            reached = teacher.extend(twins[parents], last)
            first, second = np.split(teacher.hidden(reached), 2)
            far = np.linalg.norm(first - second, axis=1).reshape(count, -1)
            far *= odds[states].reshape(count, -1) * generator.uniform(DISCOUNT, 1, far.shape)
            states = table.targets[states].reshape(count, -1)
            # Each further word into one state counts half, or they would crowd out the rest.
            kept = np.argsort(-far * np.exp2(-_ranks_within(states, -far)))[:, :_BEAM_WIDTH]
            twins = reached[np.arange(len(reached)).reshape(2, count, -1)[:, pairs, kept].ravel()]
            words = np.dstack([words[pairs, kept // table.inputs], kept % table.inputs])
            states, best = states[pairs, kept], np.vstack([words, words])[:, : _BEAM_WIDTH // 2]
            found.append(concatenated(starts.repeat(best.shape[1], axis=0), np.vstack([*best])))
        return joined_rows(found)

    def long_words(self, count: int) -> Ints:
        """Words of all lengths, from uniform ones to runs of one symbol, for a count that ends."""
        generator = self._generator
        words = uniform_words(self._table.inputs, count, LONGEST, generator)
        repeating = generator.random(words.shape) < 2 * generator.random((count, 1))
        return cut(
            np.where(repeating, words[:, :1], words), generator.integers(LONGEST, size=count) + 1
        )

    def unusual_vectors(self, _count: int) -> Ints:
        """A beam that keeps the hidden vectors farthest from all that it has kept.

        Those of a sparse language's dead prefixes crowd together, so it follows the live ones.
        """
        teacher, words = self._tree.teacher, np.zeros((1, 0), int)
        reached, found = teacher.root(), [words]
        known = teacher.hidden(reached)
        for _ in range(min(CHOICES, teacher.max_length or CHOICES)):
            parents, last = np.divmod(np.arange(len(words) * teacher.inputs), teacher.inputs)
            vectors = teacher.hidden(reached := teacher.extend(reached[parents], last))
            gaps, kept = cdist(vectors, known).min(axis=1), []
            jitter = self._generator.uniform(DISCOUNT**2, 1, len(gaps))
            for _ in range(min(2 * CHOICES, len(gaps))):
                kept.append(best := int((gaps * jitter).argmax()))
                gaps = np.minimum(gaps, np.linalg.norm(vectors - vectors[best], axis=1))
            reached, known = reached[np.array(kept)], np.vstack([known, vectors[kept]])
            found.append(words := np.column_stack([words[parents], last])[kept])
        return joined_rows(found)

    def _transitions(self) -> Iterator[list[int]]:
        """States and symbols, again and again in a random order, but for very unlikely ones."""
        odds = walk_odds(self._table)[self._newest]
        rows, symbols = np.nonzero(odds >= odds.max() * AVOIDED)
        pairs = np.column_stack([self._newest[rows], symbols])
        yield from cycle(self._generator.permutation(pairs).tolist())

    def _starts(self, count: int) -> tuple[Ints, Ints]:
        """Words to random states, half of them among the newest, past which most is missing."""
        states, recency = self._newest, 1 / np.arange(1, len(self._newest) + 1)
        odds = recency / recency.sum() + 1 / len(states)
        odds *= np.where((states == self._table.steps[states].T).all(axis=0), AVOIDED, 1)
        states = self._generator.choice(states, count, p=odds / odds.sum())
        return self._paths.words(states), states

    def _walks(self, starts: Ints, states: Ints, lengths: Ints, odds: Floats) -> Ints:
        """On from the starts at random, and then by a separating word.

        Half of those are the last state's own. The others are any state's, as a missing state may
        show only on a word that the known one does not need.
        """
        generator, count = self._generator, len(states)
        words, states = walks(self._table, states, lengths, odds, generator)
        if self._identifiers is None:
            return concatenated(starts, words)
        others = generator.choice(self._newest, count)
        rows = self._identifiers[np.where(generator.integers(2, size=count), others, states)]
        picks = np.ceil(generator.random(count) * ((rows >= 0).sum(axis=1) - 1)).astype(int)
        ends = self._tree.words(rows[np.arange(count), picks], self._tree.nodes.depths[rows[:, 0]])
        return concatenated(starts, words, ends)


def _ranks_within(groups: Ints, values: Floats) -> Ints:
    """Row by row, how many smaller values each one has in its group."""
    order, places = np.lexsort((values, groups)), np.arange(groups.shape[1])
    begins = np.diff(np.take_along_axis(groups, order, axis=1), prepend=NONE - 1) != 0
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, places - np.maximum.accumulate(begins * places, axis=1), axis=1)
    return ranks
