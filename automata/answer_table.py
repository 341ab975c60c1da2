"""A machine of any kind, reduced to the answer that is due after each step.

This is the form in which machines and networks are compared. An answer is a *label*: the number of
an output, 1 or 0 for accept or reject, or a negative code for anything else.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.tables import NONE

UNSEEN = -(2**30)
"""In place of a label, where there is no answer to look at."""
LEAST_GOING = -4
"""The least label after which a run goes on. Those below mean no transition, or no clear answer."""


def ends_run(labels: Ints) -> Bools:
    return np.asarray((labels < LEAST_GOING) & (labels != UNSEEN))


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """Targets and labels, with a row per state, a column per input, and perhaps one for ε.

    A target is `NONE` where the run ends, and in the columns that a state never reads.
    """

    targets: Ints
    labels: Ints
    start: int
    first_label: int
    """The answer to the empty word."""
    inputs: int
    distributions: Floats | None = None
    """For a language model: each state's probabilities of the inputs and of the end."""

    @cached_property
    def entry_labels(self) -> Ints:
        """For each state, the label of some edge that enters it."""
        labels = np.full(len(self.targets), self.first_label)
        labels[self.targets[self.targets >= 0]] = self.labels[self.targets >= 0]
        labels[self.start] = self.first_label
        return labels

    @cached_property
    def moving(self) -> Bools:
        """Whether each state makes an ε-move. The others are the *reading* states."""
        return np.asarray((self.targets[:, self.inputs :] >= 0).any(axis=1))

    @cached_property
    def has_epsilon_cycle(self) -> bool:
        """Whether some state never reads again. No word can be run on such a table."""
        states = np.flatnonzero(self.moving)
        for _ in range(len(states)):
            states = self.targets[states, -1]
            states = states[self.moving[states]]
        return len(states) > 0

    @cached_property
    def settled(self) -> Ints:
        """The reading state that each state's ε-moves lead to. An extra last entry keeps `NONE`."""
        states = np.arange(len(self.targets))
        reached = (
            np.where(self.moving, self.targets[:, -1], states) if self.moving.any() else states
        )
        while (reached != (further := reached[reached])).any():
            reached = further
        return np.append(reached, NONE)

    @cached_property
    def steps(self) -> Ints:
        """The reading state that each state reaches on each input, after any ε-moves."""
        return self.settled[self.targets[:, : self.inputs]]

    def states_along(self, words: Ints) -> Ints:
        """Return the reading state after each prefix, and `NONE` once the word or run has ended."""
        table = np.pad(self.steps, ((0, 1), (0, 1)), constant_values=NONE)
        states = np.full((len(words), words.shape[1] + 1), self.settled[self.start], np.int64)
        sized_kernel(_follow, words.size)(
            table.astype(int), np.array(words, int, order="C"), states
        )
        return states

    def with_moves(self, words: Ints) -> Ints:
        """Return the words with the ε column inserted wherever the machine makes an ε-move."""
        if not self.moving.any():
            return words
        targets = np.pad(self.targets, ((0, 1), (0, 1)), constant_values=NONE)
        words, moving = np.pad(words, ((0, 0), (0, 1)), constant_values=NONE), [*self.moving, False]
        rows, read = np.arange(len(words)), np.zeros(len(words), int)
        states = np.full(len(words), self.start)
        columns: list[Ints] = []
        while not columns or (columns[-1] >= 0).any():
            lines = np.where(np.take(moving, states), self.inputs, words[rows, read])
            columns.append(lines := np.where(states >= 0, lines, NONE))
            read, states = read + ((lines >= 0) & (lines < self.inputs)), targets[states, lines]
        return np.column_stack(columns)

    def labels_along(self, lines: Ints) -> Ints:
        """Return the label at the start and after each column read, and `UNSEEN` past the end."""
        states = replace(self, inputs=self.targets.shape[1]).states_along(lines)
        labels = np.pad(self.labels, ((0, 1), (0, 1)), constant_values=UNSEEN)
        return np.column_stack(
            [np.full(len(lines), self.first_label), labels[states[:, :-1], lines]]
        )


def _follow(table: Ints, words: Ints, states: Ints) -> None:
    for row in range(len(words)):
        for place in range(words.shape[1]):
            states[row, place + 1] = table[states[row, place], words[row, place]]
