"""The kinds of test word: ways to make up words on which a hypothesis may be wrong.

Three are variants of the random Wp method, which goes to a state, walks on at random, and ends with
a separating word. Three are for a *sparse* language, in which nearly all words have one answer. Two
of the seven search a network's hidden space. To add one, write a method and list it in `mixture`.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import cycle, islice
from typing import TypeAlias

import numpy as np
from scipy.spatial.distance import cdist

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.active import novelty
from neuromata.automata.learning.active.tree import DISCOUNT, SHORTLIST, AnswerTree
from neuromata.automata.learning.word_rows import (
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

Tester: TypeAlias = Callable[[int], Ints]
"""Returns about that many words."""

LONG_WORD = 200
"""The length of long words: about ten times that of a usual training's."""
MINOR_SHARE = 0.3
"""The first share of a tester that only few models need, beside 1 for the others."""
_MEAN_WALK = 4
"""The mean length of a random walk. Most missing states lie this near to a known one."""
_AVOIDED_ODDS = 0.05
"""The odds of a transition that a walk avoids. They are not 0, as a sink may not be real."""
_WORDS_FOLLOWED = 8
"""The words that a search follows at once. More find the same differences at a higher price."""


class Testers:
    """The testers of one hypothesis. The learner's come with `Learner.identifiers`."""

    def __init__(
        self,
        tree: AnswerTree,
        table: AnswerTable,
        identifiers: Ints | None,
        generator: np.random.Generator,
    ) -> None:
        self._tree, self._teacher, self._table = tree, tree.teacher, table
        self._identifiers, self._generator, self._paths = identifiers, generator, Paths(table)
        self._newest = np.sort(self._paths.reachable)[::-1]
        self._to_walk, self._to_compare = self._transitions(), self._transitions()
        self._has_plain_labels = not (tree.teacher.epsilon_moves or tree.teacher.predicts)
        self.may_be_sparse = self._has_plain_labels and len(np.unique(table.labels)) == 1
        """Whether the hypothesis has only one answer, so that nothing shows which words matter."""

    def mixture(self) -> dict[str, tuple[Tester, float]]:
        """Return the testers that suit this model, by name, each with its first share of cost."""
        teacher, sparse = self._teacher, self.may_be_sparse
        if teacher.inputs == 1:  # the oracle tries the one word of each length
            return {}
        has_hidden = teacher.has_hidden and not teacher.epsilon_moves
        testers: dict[str, tuple[Tester, float]] = {
            "transitions": (partial(self._novel, self.every_transition), 1),
            "sinks": (partial(self._novel, self.avoiding_sinks), 1),
        }
        if sparse:
            testers["edits"] = self.rare_answers, MINOR_SHARE + 2
            testers["long"] = self.long_words, 2
        else:
            testers["loops"] = partial(self._novel, self.avoiding_loops), 1
            if self._has_plain_labels:
                testers["edits"] = self.rare_answers, MINOR_SHARE
        if has_hidden and sparse:
            testers["unusual"] = self.unusual_vectors, 1
        elif has_hidden:
            testers["diverging"] = self.diverging_vectors, 1
        return testers

    def every_transition(self, count: int) -> Ints:
        """Return words that take every transition in turn, and walk a little further."""
        states, symbols = np.transpose(list(islice(self._to_walk, count)))
        starts = concatenated(self._paths.words(states), symbols[:, None])
        lengths = self._generator.geometric(1 / (1 + _MEAN_WALK / 2), count) - 1
        ends = self._table.steps[states, symbols]
        return self._walks(starts, ends, lengths, walk_odds(self._table))

    def avoiding_sinks(self, count: int) -> Ints:
        """Return walks that avoid sinks, to which most of a protocol's inputs lead."""
        lengths = self._generator.geometric(1 / _MEAN_WALK, count)
        return self._walks(*self._starts(count), lengths, walk_odds(self._table, _AVOIDED_ODDS))

    def avoiding_loops(self, count: int) -> Ints:
        """Return walks that avoid both sinks and self-loops, and go twice as far."""
        lengths = self._generator.geometric(1 / (2 * _MEAN_WALK), count)
        odds = walk_odds(self._table, _AVOIDED_ODDS, _AVOIDED_ODDS)
        return self._walks(*self._starts(count), lengths, odds)

    def rare_answers(self, count: int) -> Ints:
        """Return edits of answered words, most of them of the words with the rarest answers."""
        nodes, weights = self._tree.nodes, self._tree.balanced_weights()
        known = np.flatnonzero(weights)
        if not len(known):
            return np.zeros((0, 0), int)
        answers, margins = nodes.labels[known] - nodes.labels[known].min(), nodes.margins[known]
        odds = weights[known] / np.sqrt(np.bincount(answers)[answers])
        if not answers.any() and margins.min() < margins.max():
            # While only one answer is known, the words of least margin are nearest to another.
            known = known[np.lexsort((nodes.depths[known], margins))[:_WORDS_FOLLOWED]]
            odds = np.ones(len(known))
        originals = self._draw(known, count, odds)
        if self._identifiers is not None and answers.any():
            # A counter's next state lies an edit away from the witnesses of its newest states.
            newest = self._identifiers[self._newest[: 1 + len(self._newest) // 8]]
            newest = newest[newest >= 0]
            answers = np.unique(nodes.labels[newest], return_inverse=True)[1]
            odds = 1 / np.bincount(answers)[answers]
            originals[::2] = self._draw(newest, len(originals[::2]), odds)
        words = edited(self._tree.words(originals), self._table.inputs, self._generator)
        return words[:, : 2 * (LONG_WORD + self._paths.depth)]

    def long_words(self, count: int) -> Ints:
        """Return words of all lengths, from uniform ones to runs of a symbol, to pass a count."""
        generator = self._generator
        words = uniform_words(self._table.inputs, count, LONG_WORD, generator)
        repeating = generator.random(words.shape) < 2 * generator.random((count, 1))
        lengths = generator.integers(LONG_WORD, size=count) + 1
        return cut(np.where(repeating, words[:, :1], words), lengths)

    def diverging_vectors(self, count: int) -> Ints:
        """Return words that drive apart the hidden vectors of a transition and of its target.

        If the hypothesis is right, the two are one state. If not, a beam search that keeps them
        far apart soon finds the few inputs in a row that show it, which random words seldom hit.
        """
        teacher, table, generator = self._teacher, self._table, self._generator
        sources, symbols = np.transpose(list(islice(self._to_compare, count)))
        targets = table.targets[sources, symbols]
        through = concatenated(self._paths.words(sources), symbols[:, None])
        starts = joined_rows([through, self._paths.words(np.where(targets < 0, sources, targets))])
        depth = int(min(novelty.LONGEST_CONTEXT, (teacher.max_length or np.inf) - starts.shape[1]))
        if depth <= 0:
            return starts
        beam = teacher.root(2 * count)
        for column in starts.T:
            beam = teacher.extend(beam, column)
        # `suffixes` and `states` have a row for each pair, and a column for each word of its beam.
        suffixes, states = np.zeros((count, 1, 0), int), targets[:, None]
        pairs, odds, found = np.arange(count)[:, None], walk_odds(table), [starts]
        for _ in range(depth):
            parents, last = np.divmod(np.arange(len(beam) * table.inputs), table.inputs)
            reached = teacher.extend(beam[parents], last)
            first, second = np.split(teacher.hidden(reached), 2)
            far = np.linalg.norm(first - second, axis=1).reshape(count, -1)
            far *= odds[states].reshape(count, -1) * generator.uniform(DISCOUNT, 1, far.shape)
            states = table.targets[states].reshape(count, -1)
            # Each further word into one state counts half, or they would crowd out the rest.
            kept = np.argsort(-far * np.exp2(-_ranks_within(states, -far)))[:, :_WORDS_FOLLOWED]
            beam = reached[np.arange(len(reached)).reshape(2, count, -1)[:, pairs, kept].ravel()]
            suffixes = np.dstack([suffixes[pairs, kept // table.inputs], kept % table.inputs])
            states = states[pairs, kept]
            best = np.vstack([suffixes, suffixes])[:, : _WORDS_FOLLOWED // 2]
            found.append(concatenated(starts.repeat(best.shape[1], axis=0), np.vstack([*best])))
        return joined_rows(found)

    def unusual_vectors(self, _count: int) -> Ints:
        """Return the words of a beam search for hidden vectors far from all that it has kept.

        The vectors of prefixes that can no longer be accepted crowd together, so it follows others.
        """
        teacher, words = self._teacher, np.zeros((1, 0), int)
        beam, found = teacher.root(), [words]
        known = teacher.hidden(beam)
        for _ in range(min(SHORTLIST, teacher.max_length or SHORTLIST)):
            parents, last = np.divmod(np.arange(len(words) * teacher.inputs), teacher.inputs)
            reached = teacher.extend(beam[parents], last)
            vectors = teacher.hidden(reached)
            distances, kept = cdist(vectors, known).min(axis=1), []
            jitter = self._generator.uniform(DISCOUNT**2, 1, len(distances))
            for _ in range(min(2 * SHORTLIST, len(distances))):
                kept.append(best := int((distances * jitter).argmax()))
                distances = np.minimum(distances, np.linalg.norm(vectors - vectors[best], axis=1))
            beam, known = reached[np.array(kept)], np.vstack([known, vectors[kept]])
            found.append(words := np.column_stack([words[parents], last])[kept])
        return joined_rows(found)

    def _novel(self, tester: Tester, count: int) -> Ints:
        """Return the tester's words, or for a live system the most novel of many more."""
        if not self._teacher.live:
            return tester(count)
        words = tester(count * SHORTLIST)[:, : self._teacher.max_length]
        return novelty.most_novel(self._tried, self._table, words, count)

    @cached_property
    def _tried(self) -> novelty.TriedContexts:
        return novelty.tried_contexts(self._tree, self._table)

    def _draw(self, choices: Ints, count: int, odds: Floats) -> Ints:
        return self._generator.choice(choices, count, p=odds / odds.sum())

    def _transitions(self) -> Iterator[list[int]]:
        """Yield each state and symbol again and again in a random order, but for unlikely ones."""
        odds = walk_odds(self._table)[self._newest]
        rows, symbols = np.nonzero(odds >= odds.max() * _AVOIDED_ODDS)
        pairs = np.column_stack([self._newest[rows], symbols])
        yield from cycle(self._generator.permutation(pairs).tolist())

    def _starts(self, count: int) -> tuple[Ints, Ints]:
        """Return access words and their states. Half favour the newest, which are least tested."""
        states, recency = self._newest, 1 / np.arange(1, len(self._newest) + 1)
        is_sink = (states == self._table.steps[states].T).all(axis=0)
        odds = (recency / recency.sum() + 1 / len(states)) * np.where(is_sink, _AVOIDED_ODDS, 1)
        states = self._draw(states, count, odds)
        return self._paths.words(states), states

    def _walks(self, starts: Ints, states: Ints, lengths: Ints, odds: Floats) -> Ints:
        """Return the `starts`, each followed by a random walk from its state and a separating word.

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
    """Return, row by row, how many smaller values each one has in its group."""
    order, places = np.lexsort((values, groups)), np.arange(groups.shape[1])
    begins = np.diff(np.take_along_axis(groups, order, axis=1), prepend=NONE - 1) != 0
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, places - np.maximum.accumulate(begins * places, axis=1), axis=1)
    return ranks
