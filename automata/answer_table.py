"""A machine reduced to the answer that is due after each step, whatever its kind."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.tables import NONE

UNSEEN = -(2**30)
"""In place of a label, where there is no answer to look at."""


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """A row for each state, a column for each input, and perhaps a last column for ε.

    A label is a number that stands for an answer. A target is `NONE` where the run ends, and
    where that column is never presented.
    """

    targets: Ints
    labels: Ints
    start: int
    first_label: int
    """The answer to the empty word."""
    inputs: int

    @cached_property
    def entry_labels(self) -> Ints:
        """For each state, the label of some edge that enters it."""
        labels = np.full(len(self.targets), self.first_label)
        labels[self.targets[self.targets >= 0]] = self.labels[self.targets >= 0]
        labels[self.start] = self.first_label
        return labels

    @cached_property
    def moving(self) -> Bools:
        """The states that take the ε line."""
        return np.asarray((self.targets[:, self.inputs :] >= 0).any(axis=1))

    @cached_property
    def settled(self) -> Ints:
        """The reading state that each state's ε-moves lead to, and a last `NONE` for `NONE`."""
        states = np.arange(len(self.targets))
        reached = (
            np.where(self.moving, self.targets[:, -1], states) if self.moving.any() else states
        )
        while (reached != (further := reached[reached])).any():
            reached = further
        return np.append(reached, NONE)

    @cached_property
    def steps(self) -> Ints:
        """From reading state to reading state, on each input."""
        return self.settled[self.targets[:, : self.inputs]]

    def states_along(self, words: Ints) -> Ints:
        """The reading state after each prefix, and `NONE` past the end of a word or of the run."""
        table = np.pad(self.steps, ((0, 1), (0, 1)), constant_values=NONE)
        states = np.empty((words.shape[1] + 1, len(words)), np.int64)
        states[0] = self.settled[self.start]
        for position, column in enumerate(words.T):
            states[position + 1] = table[states[position], column]
        return states.T

    def labels_along(self, words: Ints) -> Ints:
        """The label after each prefix, in a table without ε-moves. `UNSEEN` past the end."""
        labels = np.pad(self.labels, ((0, 1), (0, 1)), constant_values=UNSEEN)
        steps = labels[self.states_along(words)[:, :-1], words]
        return np.column_stack([np.full(len(words), self.first_label), steps])
