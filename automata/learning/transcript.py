"""Words with what a teacher said along them, kept so that any table can be marked for free."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Array, Bools, Ints
from neuromata.automata.learning.paths import joined_rows
from neuromata.automata.learning.teacher import Seen, Teacher
from neuromata.automata.tables import NONE


@dataclass(frozen=True, eq=False)
class Transcript:
    words: Ints
    seen: Seen
    """A column for each prefix, from the empty one on."""

    @classmethod
    def of(cls, teacher: Teacher, words: Ints) -> "Transcript":
        seen = teacher.along(words)
        stopped = teacher.stops(seen.labels).cumsum(axis=1)[:, :-1] > 0
        seen.labels[:, 1:][stopped] = UNSEEN
        return cls(words, seen)

    @classmethod
    def joined(cls, parts: Sequence["Transcript"]) -> "Transcript":
        labels = joined_rows([part.seen.labels for part in parts], UNSEEN)
        margins = joined_rows([part.seen.margins for part in parts], 0)
        return cls(joined_rows([part.words for part in parts]), Seen(labels, margins))

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, rows: Array | slice) -> "Transcript":
        return Transcript(self.words[rows], Seen(self.seen.labels[rows], self.seen.margins[rows]))

    def only(self, kept: Bools) -> "Transcript":
        return Transcript(
            self.words, Seen(np.where(kept, self.seen.labels, UNSEEN), self.seen.margins * kept)
        )

    def ends(self) -> "Transcript":
        """With only the answers to whole words."""
        lengths = (self.words >= 0).sum(axis=1, keepdims=True)
        return self.only(np.arange(self.words.shape[1] + 1) == lengths)

    def distinct(self) -> Bools:
        """Each prefix that has an answer, where it first stands."""
        nodes, width = np.zeros(len(self), np.int64), self.words.max(initial=0) + 2
        firsts = np.zeros(self.seen.labels.shape, bool)
        for position, answered in enumerate(self.seen.labels.T != UNSEEN):
            if position:
                keys = nodes * width + self.words[:, position - 1] + 1
                nodes = np.unique(keys, return_inverse=True)[1]
            rows = np.flatnonzero(answered)
            firsts[rows[np.unique(nodes[rows], return_index=True)[1]], position] = True
        return firsts

    def wrong(self, table: AnswerTable) -> Bools:
        """Where a table without ε-moves says something else than the teacher did."""
        due, labels = table.labels_along(self.words), self.seen.labels
        return np.asarray((labels != UNSEEN) & (due != UNSEEN) & (labels != due))

    def first_differences(self, table: AnswerTable) -> Ints:
        wrong = self.wrong(table)
        return np.where(wrong.any(axis=1), wrong.argmax(axis=1), NONE)


def prefixes_up_to(words: Ints, lengths: Ints) -> list[Ints]:
    """The words cut to these lengths, shortest first, without those whose length is `NONE`."""
    rows = np.flatnonzero(lengths >= 0)
    return [words[row, : lengths[row]] for row in rows[np.argsort(lengths[rows], kind="stable")]]
