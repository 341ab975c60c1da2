"""Marking words: asking a model, and holding its answers against a machine's.

A `Marker` pairs a network with a table of the answers that are due from it, so that the searches of
`refutation/` can work on the pair. Where the user's model has no such table, as with ε-moves or a
language model, the network is a wrapper around it that has one.
"""

import sys
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neuromata.automata.alphabet import decode_word
from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.kind_traits import DECISIONS, kind_of
from neuromata.automata.learning.teacher import Budget, Teacher
from neuromata.automata.learning.word_rows import lengths_of
from neuromata.automata.machine import Deterministic
from neuromata.automata.reachability import live
from neuromata.automata.tables import NONE
from neuromata.compile.asking.teachers import teacher_for
from neuromata.compile.assessment.assessment import agreed
from neuromata.compile.refutation.stepwise import differs
from neuromata.compile.refutation.whole_words import disagreement
from neuromata.compile.translation import table_of
from neuromata.neural.adapters.function import from_function
from neuromata.neural.decoding import SILENT, Reading
from neuromata.neural.network import Network, traits_of


class Mistake(NamedTuple):
    """A word whose last answer is wrong, and the step that is to blame."""

    word: Ints
    source: int
    """The state from which that step is taken."""
    symbol: int
    """One past the inputs stands for the end, and `NONE` for no step at all."""
    said: int = UNSEEN
    """The model's label for the word."""


class Marker:
    """Marks an acceptor or a transducer without ε-moves."""

    assumptions: tuple[str, ...] = ()
    passes = 1
    """About how many times the work of marking the planned words a whole audit takes."""

    def __init__(self, network: Network, machine: Deterministic, language: AnswerTable) -> None:
        self.network, self.machine = network, machine
        """The network that is asked, and the machine whose states number the tables' rows."""
        self.language = language
        """The table that words are drawn from. A word that leaves it is not judged."""

    @cached_property
    def table(self) -> AnswerTable:
        """The answers that are due from `network`."""
        table = self.language
        return replace(table, labels=np.where(table.targets < 0, UNSEEN, table.labels))

    @cached_property
    def teacher(self) -> Teacher:
        return teacher_for(self.network, Budget(sys.maxsize))

    @property
    def judges_whole_outputs(self) -> bool:
        """Whether a transducer is marked on all the outputs of a word, and not on its last."""
        return self.teacher.stepwise

    def tokens(self, length: int) -> int:
        """Return how many tokens the model must read to be marked on a word of this length."""
        return length

    def marked(self, words: Ints, states: Ints) -> tuple[Bools, list[Mistake]]:
        """Return whether each word is right, and each other's first known mistake.

        `states` are the machine's, along each word.
        """
        said, due = self.teacher.along(words, again=True).labels, self.table.labels_along(words)
        wrong = differs(said, due)
        wrong[:, 0] &= lengths_of(words) == 0  # the empty word is a word of its own
        right = agreed(wrong, words, self.teacher.stepwise and not self.machine.is_acceptor)
        rows = np.flatnonzero(~right)
        firsts = wrong[rows].argmax(axis=1)
        # A sink tells nothing, so a wrong answer there is put down to the step into it.
        steps = np.minimum(firsts, self._alive[states[rows]].sum(axis=1).clip(1)) - 1
        symbols = np.pad(words[rows], ((0, 0), (0, 1)), constant_values=NONE)
        prefixes = (word[:first] for word, first in zip(words[rows], firsts, strict=True))
        sources = states[rows, steps].tolist()
        taken = symbols[np.arange(len(rows)), steps].tolist()
        return right, list(map(Mistake, prefixes, sources, taken, said[rows, firsts].tolist()))

    @cached_property
    def _alive(self) -> Bools:
        """Whether some word is accepted from each state, and a last False for `NONE`."""
        return np.append(live(self.machine.tables), False)

    def state_to_blame(self, source: int, symbol: int) -> int:
        """Return the state to which the answer after this step belongs."""
        target = int(self.table.targets[source, symbol])
        if kind_of(self.machine).outputs_on_edges or not self._alive[target]:
            return source
        return target

    def answers(self, mistake: Mistake) -> tuple[str, str]:
        """Return the model's and the machine's answers at a mistake, as text."""
        machine, word = self.machine, decode_word(mistake.word, self.network.inputs)
        names = DECISIONS if machine.is_acceptor else self.network.outputs
        output = int(Reading.of(np.array(mistake.said)).output)
        if machine.is_acceptor:
            due = DECISIONS[machine.accepts(word)]
        else:
            due = machine.path(word)[-1].output if word else machine.state_outputs[machine.start]
        return names[output] if output > SILENT else "no clear answer", due


class WholeOutputMarker(Marker):
    """Marks whole outputs, where ε-moves keep the steps of the two from lining up.

    Its network is an acceptor of the words on which model and machine agree.
    """

    def __init__(self, model: Network, machine: Deterministic) -> None:
        agreeing = from_function(
            lambda words: [not disagreement(model, machine, word) for word in words],
            model.inputs,
            max_length=traits_of(model).max_length,
        )
        super().__init__(agreeing, machine, table_of(machine, model))
        self._model = model

    @property
    def judges_whole_outputs(self) -> bool:
        return True

    @cached_property
    def table(self) -> AnswerTable:
        agreement = Reading(np.array(1), np.array(True), np.array(True)).labels
        due = np.where(np.append(self.machine.tables.accepting, False), agreement, UNSEEN)
        steps, start = self.language.steps, int(self.language.settled[self.language.start])
        return AnswerTable(steps, due[steps], start, int(due[start]), self.language.inputs)

    def answers(self, mistake: Mistake) -> tuple[str, str]:
        word = decode_word(mistake.word, self.network.inputs)
        both = disagreement(self._model, self.machine, word)
        return (str(both[0]), str(both[1])) if both else ("another output", "its own")
