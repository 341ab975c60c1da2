"""Choosing the test words that try most that is new, for a system whose words are dear.

A machine goes wrong in some *context*: a state, and the few symbols after it that show a missing
state. A context that an earlier word has passed through is not worth paying for again, and a short
one is likelier to matter than a long one, of which there are many more.
"""

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active import novelty_kernels as kernels
from neuromata.automata.learning.active.tree import AnswerTree

_BRANCHING = 3
"""The inputs that are taken to matter in a state. A context's worth falls by their share of the
alphabet for each of its symbols."""


class Novelty:
    """Remembers the contexts of one machine that have been tried."""

    def __init__(self, tree: AnswerTree, table: AnswerTable) -> None:
        self._table = table
        decay, seen = _BRANCHING / max(table.inputs, 1), np.zeros(kernels.SLOTS, bool)
        self._contexts = kernels.Contexts(seen, decay, tree.teacher.stepwise)
        kernels.mark_tree(tree.nodes, tree.run(table)[0], seen)

    def best(self, words: Ints, count: int) -> Ints:
        """The best word of each of `count` equal groups. Its contexts then count as tried."""
        words, chosen = np.array(words, int, order="C"), np.zeros(count, int)
        kernels.choose(self._contexts, words, self._table.states_along(words), chosen)
        return words[chosen]
