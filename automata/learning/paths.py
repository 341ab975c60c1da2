"""Words that lead to a machine's states."""

from collections.abc import Sequence

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Ints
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

    def to_every_state(self, count: int, generator: np.random.Generator) -> Ints:
        """Access words, of each state in turn."""
        states = generator.permutation(list(self.ways_in))[:count].tolist()
        return as_rows(list(map(self.access, states)))[np.arange(count) % max(len(states), 1)]

    def through(self, transitions: Ints) -> Ints:
        """A shortest word that ends with each (state, symbol) that can be reached."""
        pairs = transitions.tolist()
        return as_rows([[*self.access(state), k] for state, k in pairs if state in self.ways_in])

    def covering_words(self, count: int, tail: int, generator: np.random.Generator) -> Ints:
        """Words that go to every state in turn, and then on at random."""
        tails = uniform_words(self.inputs, count, tail, generator)
        return concatenated(self.to_every_state(count, generator), tails)


def uniform_words(inputs: int, count: int, length: int, generator: np.random.Generator) -> Ints:
    return generator.integers(max(inputs, 1), size=(count, length * bool(inputs)))


def spliced(words: Ints, count: int, generator: np.random.Generator) -> Ints:
    """Each is one of the words with a piece of another, or all of it, put in at some place."""
    hosts, guests = words[generator.integers(max(len(words), 1), size=(2, count))]
    places = np.arange(words.shape[1])
    gap = generator.integers((hosts >= 0).sum(axis=1) + 1)[:, None]
    ends = np.sort(generator.integers((guests >= 0).sum(axis=1) + 1, size=(2, count)), axis=0)
    whole = generator.random((count, 1)) < 0.5
    piece = whole | ((places >= ends[0, :, None]) & (places < ends[1, :, None]))
    parts = (places < gap, hosts), (piece, guests), (places >= gap, hosts)
    return concatenated(*(np.where(kept, part, NONE) for kept, part in parts))


def as_rows(words: Sequence[Sequence[int] | Ints]) -> Ints:
    """Words of any lengths as one array, padded with `NONE`."""
    rows = np.full((len(words), max(map(len, words), default=0)), NONE, np.int64)
    for row, word in zip(rows, words, strict=True):
        row[: len(word)] = word
    return rows


def joined_rows(parts: Sequence[Array], filler: int = NONE) -> Array:
    """Arrays of padded words, one below the other."""
    width = max(part.shape[1] for part in parts)
    pads = (((0, 0), (0, width - part.shape[1])) for part in parts)
    return np.vstack(
        [np.pad(p, pad, constant_values=filler) for p, pad in zip(parts, pads, strict=True)]
    )


def concatenated(*parts: Ints) -> Ints:
    """Row by row, the parts' words one after the other."""
    words = np.hstack(parts)
    words = np.take_along_axis(words, np.argsort(words < 0, axis=1, kind="stable"), axis=1)
    return words[:, : (words >= 0).sum(axis=1).max(initial=0)]


def cut(words: Ints, lengths: Ints) -> Ints:
    return np.where(np.arange(words.shape[1]) < lengths[:, None], words, NONE)
