"""Comparing a model with a machine's table at every step of many words, through a `Teacher`."""

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.word_rows import cut


def differs(said: Ints, due: Ints) -> Bools:
    """Return where a model's label is not the one that is due. `UNSEEN` differs from nothing."""
    return np.asarray((said != due) & (said != UNSEEN) & (due != UNSEEN))


def failing_prefixes(teacher: Teacher, table: AnswerTable, words: Ints) -> list[Ints]:
    """Return each failing word up to its first wrong answer, shortest first."""
    lines = table.with_moves(words)
    due = table.labels_along(lines)
    # Past the last answer that is due, the model may have none either.
    judged = ((due != UNSEEN) * np.arange(due.shape[1])).max(axis=1)
    wrong = differs(teacher.along(cut(lines, judged)).labels, due)
    found = (lines[row, : wrong[row].argmax()] for row in np.flatnonzero(wrong.any(axis=1)))
    return sorted((word[word < table.inputs] for word in found), key=len)
