"""Words that lead to a machine's states."""

from collections.abc import Sequence

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.tables import NONE


class Paths:
    def __init__(self, table: AnswerTable) -> None:
        self.inputs = table.inputs
        order, rows = [int(table.settled[table.start])], table.steps.tolist()
        self.ways_in = {order[0]: (NONE, NONE)}
        """Each reachable reading state's (predecessor, symbol) on a shortest way, nearest first."""
        for state in order:
            for symbol, target in enumerate(rows[state]):
                if target >= 0 and target not in self.ways_in:
                    self.ways_in[target] = state, symbol
                    order.append(target)

    @property
    def depth(self) -> int:
        """The length of the longest access word."""
        return len(self.access(next(reversed(self.ways_in))))

    def access(self, state: int) -> list[int]:
        """A shortest word that leads to a reading state."""
        word = []
        while (way := self.ways_in[state])[0] != NONE:
            state = way[0]
            word.append(way[1])
        return word[::-1]

    def covering_words(self, count: int, tail: int, generator: np.random.Generator) -> Ints:
        """Words that go to every state in turn, and then on at random."""
        states = np.resize(generator.permutation(list(self.ways_in)), count).tolist()
        ways = {state: self.access(state) for state in set(states)}
        tails = generator.integers(self.inputs, size=(count, tail)).tolist()
        return as_rows([ways[state] + end for state, end in zip(states, tails, strict=True)])


def as_rows(words: Sequence[Sequence[int] | Ints]) -> Ints:
    """Words of any lengths as one array, padded with `NONE`."""
    rows = np.full((len(words), max(map(len, words), default=0)), NONE, np.int64)
    for row, word in zip(rows, words, strict=True):
        row[: len(word)] = word
    return rows
