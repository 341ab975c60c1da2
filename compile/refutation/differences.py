"""Where, along given words, a network leaves its table."""

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.transcript import Transcript, prefixes_up_to
from neuromata.automata.tables import NONE

_WORDS_AT_ONCE = 1024


def first_differences(teacher: Teacher, table: AnswerTable, words: Ints) -> Ints:
    """For each padded word, the symbols read when the teacher leaves the table, or `NONE`."""
    if table.targets.shape[1] == table.inputs:
        return Transcript.of(teacher, words).first_differences(table)
    if teacher.observe(teacher.root()).labels[0] != table.first_label:
        return np.zeros(len(words), int)
    firsts = range(0, len(words), _WORDS_AT_ONCE)
    parts = [_with_epsilon(teacher, table, words[n : n + _WORDS_AT_ONCE]) for n in firsts]
    return np.concatenate(parts or [np.zeros(0, int)])


def failing_prefixes(teacher: Teacher, table: AnswerTable, words: Ints) -> list[Ints]:
    """Each word on which they differ, as far as the first difference. Shortest first."""
    return prefixes_up_to(words, first_differences(teacher, table, words))


def _with_epsilon(teacher: Teacher, table: AnswerTable, words: Ints) -> Ints:
    words = np.pad(words, ((0, 0), (0, 1)), constant_values=NONE)
    result = np.full(len(words), NONE)
    rows, states = np.arange(len(words)), np.full(len(words), table.start)
    reached = teacher.root()[np.zeros_like(rows)]
    while True:
        lines = np.where(table.moving[states], table.inputs, words[rows, reached.lengths])
        going = (lines >= 0) & (states >= 0)
        rows, reached, states, lines = rows[going], reached[going], states[going], lines[going]
        if not len(rows):
            return result
        reached = teacher.extend(reached, lines)
        wrong = teacher.observe(reached).labels != table.labels[states, lines]
        result[rows[wrong]] = reached.lengths[wrong]
        states = np.where(wrong, NONE, table.targets[states, lines])
