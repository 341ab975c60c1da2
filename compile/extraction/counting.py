"""Telling a model that counts or nests from one that is merely large.

A counter's machines grow ever deeper, and their deep states are reached by repeating a short word.
"""

import re
from collections.abc import Sequence

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.learning.word_rows import Paths

COUNTER_REPEATS = 5
"""A word that takes one piece this often, each time into a new state, shows a count."""
_REPEATED_PIECE = re.compile(rf"(.{{1,{COUNTER_REPEATS}}}?)\1{{{COUNTER_REPEATS - 1},}}", re.DOTALL)


def is_counter(table: AnswerTable) -> bool:
    """Return whether repeats of short pieces make up half the depth on the way to some state."""
    paths = Paths(table)
    for symbols in paths.words(np.array(paths.reachable[len(paths.reachable) // 2 :])):
        word = "".join(map(chr, symbols[symbols >= 0]))
        if 2 * sum(len(run[0]) for run in _REPEATED_PIECE.finditer(word)) >= paths.depth > 0:
            return True
    return False


def states_by_depth(tables: Sequence[AnswerTable]) -> dict[int, int] | None:
    """Return the size of the first table of each depth, or None unless the last ones count."""
    if not any(map(is_counter, tables[-2:])):
        return None
    sizes: dict[int, int] = {}
    for table in tables:
        if (depth := Paths(table).depth) > max(sizes, default=-1):
            sizes[depth] = len(table.targets)
    return sizes
