"""Hidden vectors along some words, their successors, and the machine that a partition gives."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.teacher import Prefixes
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.closure import state_facts
from neuromata.compile.teachers import NetworkTeacher
from neuromata.neural.decoding import SILENT, Reading

_DECAY = 0.7
"""A random word's prefix counts this much less for each symbol, as drift grows with length."""
_OFF_SAMPLE = 1e-6
"""The weight of a step that none of the user's own words takes."""


@dataclass(frozen=True, eq=False)
class Pool:
    """Points 0 to n − 1 lie on the words, the start first. Point n + i·K + k follows i on k."""

    points: Floats
    facts: Ints
    labels: Ints
    """(n, K): what is read out after each step."""
    weights: Floats
    """(n, K): how much each step counts."""
    first_label: int

    @classmethod
    def gather(cls, teacher: NetworkTeacher, words: Ints, own_words: bool) -> "Pool":
        """A step counts once more for each word that takes it, so deep states are not outvoted."""
        inputs, levels, taken = teacher.inputs, [teacher.root()], []
        nodes = np.zeros(len(words), int)
        for column in np.pad(
            words[:, : (teacher.max_length or 10**9) - 1], ((0, 0), (0, 1)), constant_values=NONE
        ).T:
            going = (column >= 0) & (nodes >= 0)
            cells = nodes[going] * inputs + column[going]
            taken.append(np.bincount(cells, minlength=len(levels[-1]) * inputs))
            distinct, children = np.unique(cells, return_inverse=True)
            nodes[:], nodes[going] = NONE, children
            if not len(distinct):
                break
            levels.append(teacher.extend(levels[-1][distinct // inputs], distinct % inputs))
        sources = Prefixes.joined(levels)
        weights = np.concatenate(taken).reshape(-1, inputs) + (_OFF_SAMPLE if own_words else 1.0)
        if not own_words:
            weights *= np.maximum(_DECAY ** sources.lengths[:, None], 1e-12)
        everything = Prefixes.joined([sources, teacher.successors(sources)])
        points, labels = teacher.hidden(everything), teacher.observe(everything).labels
        steps = labels[len(sources) :].reshape(-1, inputs)
        return cls(points, state_facts(teacher, labels), steps, weights, int(labels[0]))

    @property
    def sources(self) -> int:
        return len(self.labels)

    def table(self, clusters: Ints) -> AnswerTable:
        """Each cluster's transitions by weighted majority. Clusters must not mix `facts`."""
        count, inputs = int(clusters.max()) + 1, self.labels.shape[1]
        cells = (clusters[: self.sources, None] * inputs + np.arange(inputs)).ravel()
        successors, weights = clusters[self.sources :], self.weights.ravel()
        # A cluster that only successors fell into has no transitions, so it cannot be a target.
        populated = np.bincount(clusters[: self.sources], minlength=count) > 0
        targets = _majority(cells, successors, weights * populated[successors], count * inputs)
        targets = np.where(populated[targets], targets, clusters[0])
        facts = np.zeros(count, int)
        facts[clusters] = self.facts
        low = int(self.labels.min())
        agreeing = self.facts[self.sources :] == facts[targets[cells]]
        labels = low + _majority(
            cells, self.labels.ravel() - low, weights * agreeing, count * inputs
        )
        if (self.facts[self.sources :] == self.labels.ravel()).all():
            labels = facts[targets]
        targets[Reading.of(labels).output < SILENT] = NONE
        shape = count, inputs
        return AnswerTable(
            targets.reshape(shape),
            labels.reshape(shape),
            int(clusters[0]),
            self.first_label,
            inputs,
        )


def _majority(cells: Ints, choices: Ints, weights: Floats, count: int) -> Ints:
    width = int(choices.max()) + 1
    votes = np.bincount(cells * width + choices, weights, count * width).reshape(count, width)
    return np.asarray(votes.argmax(axis=1))
