"""Splitting clusters of hidden vectors where their machine goes wrong.

This is for a network that is no small machine, on words like the user's. A cluster's transition
goes where most of its members do. Each error is blamed on the transition at which the machine left
the network's path, and the most blamed clusters are split so that those members get their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.teacher import Prefixes, Seen
from neuromata.automata.learning.transcript import Transcript
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.closure import state_facts
from neuromata.compile.teachers import NetworkTeacher

_SPLIT_SHARE = 8
"""One cluster in this many is split in a round, which is far quicker than one at a time."""
_RIDGE = 1e-3
"""Of the variance. It keeps a small cluster from being split along a direction of mere noise."""


@dataclass(frozen=True, eq=False)
class Walks:
    """A point for each prefix of some words, word by word and from the empty prefix on."""

    teacher: NetworkTeacher
    transcript: Transcript
    points: Floats
    rows: Ints
    places: Ints

    @classmethod
    def along(cls, teacher: NetworkTeacher, words: Ints) -> "Walks":
        lengths = (words >= 0).sum(axis=1)
        rows, places = np.nonzero(np.arange(words.shape[1] + 1) <= lengths[:, None])
        reached: Prefixes = teacher.root()[np.zeros(len(words), int)]
        seen, going, parts = Seen.nothing(len(words), words.shape[1] + 1), np.arange(len(words)), []
        for place in range(lengths.max() + 1):
            if place:
                on = lengths[going] >= place
                going, reached = going[on], teacher.extend(reached[on], words[going[on], place - 1])
            parts.append(teacher.hidden(reached))
            seen.put((going, place), teacher.observe(reached))
        points = np.vstack(parts)[np.argsort(places, kind="stable").argsort()]
        return cls(teacher, Transcript(words, seen), points, rows, places)

    def table(self, clusters: Ints) -> AnswerTable:
        """By majority. A transition that no word takes goes where that symbol most often leads."""
        inputs, count = self.teacher.inputs, int(clusters.max()) + 1
        entered = np.flatnonzero(self.places)
        cells = clusters[entered - 1] * inputs + self.symbols(entered - 1)
        targets = _majority(cells, clusters[entered], count, inputs)
        said = self.transcript.seen.labels[self.rows, self.places]
        if self.teacher.on_edges:
            known, choices = np.unique(said[entered], return_inverse=True)
            labels = known[_majority(cells, choices, count, inputs)]
        else:
            labels = said[np.unique(clusters, return_index=True)[1]][targets]
        targets[self.teacher.stops(labels)] = NONE
        return AnswerTable(targets, labels, 0, int(said[0]), inputs)

    def symbols(self, points: Ints) -> Ints:
        """What each point's word reads next, or `NONE`."""
        words = np.pad(self.transcript.words, ((0, 0), (0, 1)), constant_values=NONE)
        return np.asarray(words[self.rows[points], self.places[points]])


def _majority(cells: Ints, choices: Ints, states: int, inputs: int) -> Ints:
    width = int(choices.max()) + 1
    votes = np.bincount(cells * width + choices, minlength=states * inputs * width)
    votes = votes.reshape(states, inputs, width)
    return np.asarray((votes + votes.sum(axis=0) / (len(cells) + 1)).argmax(axis=2))


def refined(walks: Walks, end_weight: int, most: int) -> Iterator[AnswerTable]:
    """Ever finer machines, until none errs. An error at a word's end counts `end_weight` times."""
    transcript, where = walks.transcript, (walks.rows, walks.places)
    every, inputs = np.arange(len(walks.rows)), walks.teacher.inputs
    symbols, said = walks.symbols(every), transcript.seen.labels[where]
    facts = state_facts(walks.teacher, said)
    # The start is a cluster of its own, and the first.
    clusters = np.unique(np.where(walks.places, facts, UNSEEN - 1), return_inverse=True)[1]
    while (count := int(clusters.max()) + 1) <= most:
        yield (table := walks.table(clusters))
        wrong = np.flatnonzero(transcript.wrong(table)[where])
        on_path = table.states_along(transcript.words)[where] == clusters
        # The last point before each error at which the machine was still on the path.
        blamed = np.maximum.accumulate(np.where(on_path, every, 0))[wrong - 1]
        cells, weights = (
            clusters[blamed] * inputs + symbols[blamed],
            np.where(symbols[wrong] < 0, end_weight, 1),
        )
        blame = np.bincount(cells, weights, count * inputs).reshape(count, inputs)
        outcomes = np.roll(
            np.unique(clusters + count * said.astype(int), return_inverse=True)[1], -1
        )
        finer, room = clusters.copy(), min(1 + count // _SPLIT_SHARE, most - count)
        for cluster in np.argsort(-blame.max(axis=1))[: np.count_nonzero(blame.any(axis=1))]:
            symbol, members = blame[cluster].argmax(), np.flatnonzero(clusters == cluster)
            dissent = np.bincount(outcomes[blamed[cells == cluster * inputs + symbol]]).argmax()
            voters = symbols[members] == symbol
            apart = _split(walks.points[members], voters, outcomes[members[voters]] == dissent)
            if room and 0 < apart.sum() < len(members):
                finer[members[apart]], room = finer.max() + 1, room - 1
            if not room:
                break
        if (finer == clusters).all():
            return
        clusters = finer


def _split(points: Floats, voters: Bools, dissenting: Bools) -> Bools:
    """Fisher's discriminant between the voters, cut where it parts them best, for all points."""
    if dissenting.all() or not dissenting.any():
        return np.zeros(len(points), bool)
    known = points[voters] - points[voters].mean(axis=0)
    scatter = (known.T @ known).astype(float)
    scatter += np.eye(len(scatter)) * (_RIDGE * scatter.trace() / len(scatter) + 1e-12)
    scores = points @ np.linalg.solve(scatter, known[dissenting].sum(axis=0)).astype(points.dtype)
    order = np.argsort(-scores[voters])
    gains = np.where(dissenting[order], 1 / dissenting.sum(), -1 / (~dissenting).sum()).cumsum()
    return np.asarray(scores >= scores[voters][order[gains.argmax()]])
