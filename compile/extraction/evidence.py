"""What a network said on some words, in the form that the description length takes."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.edge_search import completed
from neuromata.automata.learning.prefix_tree import PrefixTree, prefix_tree
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.transcript import Transcript
from neuromata.automata.tables import NONE

_MOST_REPEATS = 3
"""Crossed words share their first symbols, which would otherwise outweigh all the rest."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A transcript as a prefix tree, whose classes stand for `labels`."""

    teacher: Teacher
    transcript: Transcript
    tree: PrefixTree
    labels: Ints

    @classmethod
    def of(cls, teacher: Teacher, transcript: Transcript, end_weight: int = 1) -> "Evidence":
        """The answer at a word's end counts `end_weight` times."""
        seen = transcript.seen.labels.copy()
        if teacher.on_edges:
            seen[:, 0] = UNSEEN
        labels = np.unique(seen[seen != UNSEEN])
        classes = np.where(seen == UNSEEN, NONE, np.searchsorted(labels, seen))
        tree = prefix_tree(
            transcript.words,
            teacher.inputs,
            at_steps=classes[:, 1:],
            at_start=int(classes[:, 0].max(initial=NONE)),
            on_edges=teacher.on_edges,
            class_count=max(len(labels), 2),
        )
        if end_weight > 1:
            ending = np.isin(tree.observers, tree.word_nodes)
            amounts = tree.amounts.clip(max=_MOST_REPEATS) * np.where(ending, end_weight, 1)
            tree = tree._replace(amounts=amounts.astype(tree.amounts.dtype))
        return cls(teacher, transcript, tree, labels)

    def error(self, table: AnswerTable) -> float:
        """The share of the words on which the table goes wrong."""
        return float(self.transcript.wrong(table).any(axis=1).sum() / max(len(self.transcript), 1))

    def bits(self, table: AnswerTable, state_price: float) -> float:
        return (
            DescriptionLength(self.tree, state_price=state_price).of(completed(table.targets)).bits
        )

    def table(self, hypothesis: Hypothesis, like: AnswerTable) -> AnswerTable:
        """With the labels that most words saw, or else those of `like`."""
        teacher, targets, classes = self.teacher, hypothesis.targets, hypothesis.classes
        unknown = like.labels.ravel() if teacher.on_edges else like.entry_labels
        said = np.where(classes >= 0, self.labels[classes], unknown)
        labels = said.reshape(targets.shape) if teacher.on_edges else said[targets]
        targets = np.where(teacher.stops(labels), NONE, targets)
        # The empty word's answer is not outvoted. Minimising drops this start if it is needless.
        rows = np.append(0, np.arange(len(targets)))
        first = int(teacher.observe(teacher.root()).labels[0])
        return AnswerTable((targets + (targets >= 0))[rows], labels[rows], 0, first, teacher.inputs)
