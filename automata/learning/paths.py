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


def led_to(table: AnswerTable, words: Ints, label: int) -> Ints:
    """Each word with a shortest ending after which the table gives this answer, if it has one."""
    far = len(table.targets) + 1
    steps = np.where(table.labels == label, 1, far)
    for _ in range(far):
        distances = np.append(steps.min(axis=1), far)
        before, steps = steps, np.minimum(steps, 1 + distances[table.targets])
        if (steps == before).all():
            break
    states = table.states_along(words)[np.arange(len(words)), (words >= 0).sum(axis=1)]
    left, parts = distances[states] % far, [words]
    for place in range(left.max(initial=0)):
        parts.append(np.where(place < left, steps[states].argmin(axis=1), NONE)[:, None])
        states = table.targets[states, parts[-1][:, 0]]
    return concatenated(*parts)


def spliced(table: AnswerTable, words: Ints, count: int, generator: np.random.Generator) -> Ints:
    """Each is one of the words with another put in where the table's state is the deepest."""
    hosts, guests = words[generator.integers(max(len(words), 1), size=(2, count))]
    depths, paths = np.full(len(table.targets) + 1, -1.0), Paths(table)
    depths[list(paths.ways_in)] = [len(paths.access(state)) for state in paths.ways_in]
    along = depths[table.states_along(hosts)]
    gaps = (along + generator.random(along.shape)).argmax(axis=1)
    rests = np.where(np.arange(words.shape[1]) >= gaps[:, None], hosts, NONE)
    return concatenated(cut(hosts, gaps), guests, rests)


def crossed(words: Ints, count: int, generator: np.random.Generator) -> Ints:
    """Each is the beginning of one word and the end of another, joined on a symbol they share.

    Short pieces come oftener, so the words overlap and their last symbols meet many pasts.
    """
    rows, places = np.nonzero(words >= 0)
    symbols, rests = words[rows, places], (words >= 0).sum(axis=1)[rows] - places
    tails = generator.choice(len(rows), count, p=rests**-1.0 / (rests**-1.0).sum())
    heads = np.zeros(count, int)
    for symbol in np.unique(symbols[tails]):
        odds, wanting = (symbols == symbol) / (places + 1.0), symbols[tails] == symbol
        heads[wanting] = generator.choice(len(rows), wanting.sum(), p=odds / odds.sum())
    ends = np.where(np.arange(words.shape[1]) >= places[tails, None], words[rows[tails]], NONE)
    joined = concatenated(cut(words[rows[heads]], places[heads]), ends)
    return joined[(joined >= 0).sum(axis=1) <= words.shape[1], : words.shape[1]]


def edited(words: Ints, count: int, inputs: int, generator: np.random.Generator) -> Ints:
    """Each is one of the words with up to two symbols in a row replaced by up to two others."""
    hosts = words[generator.integers(len(words), size=count)]
    places = np.arange(words.shape[1]) - generator.integers((hosts >= 0).sum(axis=1) + 1)[:, None]
    dropped, added = generator.choice(3, size=(2, count), p=[0.3, 0.6, 0.1])
    before, after = (
        np.where(places < 0, hosts, NONE),
        np.where(places >= dropped[:, None], hosts, NONE),
    )
    return concatenated(before, cut(uniform_words(inputs, count, 2, generator), added), after)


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
