"""Telling a model that counts or nests from one that is merely large."""

import re
from collections.abc import Sequence

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.learning.paths import Paths

REPEATS = 5
"""A word that takes one piece this often, each time into a new state, shows a count."""
_RUN = re.compile(rf"(.{{1,{REPEATS}}}?)\1{{{REPEATS - 1},}}", re.DOTALL)


def counts(table: AnswerTable) -> bool:
    """Whether the way to a deep state is largely one short piece, again and again."""
    paths = Paths(table)
    for symbols in paths.words(np.array(paths.reachable[len(paths.reachable) // 2 :])):
        word = "".join(map(chr, symbols[symbols >= 0]))
        if 2 * sum(len(run[0]) for run in _RUN.finditer(word)) >= paths.depth > 0:
            return True
    return False


def states_by_depth(tables: Sequence[AnswerTable]) -> dict[int, int] | None:
    """If the last of ever finer tables count, the size of the first that reached each depth."""
    if not any(map(counts, tables[-2:])):
        return None
    sizes: dict[int, int] = {}
    for table in tables:
        if (depth := Paths(table).depth) > max(sizes, default=-1):
            sizes[depth] = len(table.targets)
    return sizes
