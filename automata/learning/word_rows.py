"""Making test words for a teacher: those that reach a machine's states, random and edited ones.

Many words are one array of symbol numbers, with a row for each word, padded with −1.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Floats, Ints, as_rows
from neuromata.automata.jit import sized_kernel
from neuromata.automata.tables import NONE

_MOST_REPEATS = 32
"""An edit repeats a piece of a word at most this many times."""


class Paths:
    """A shortest word, its *access word*, to each of a table's reading states."""

    def __init__(self, table: AnswerTable) -> None:
        self.inputs, rows = table.inputs, table.steps.tolist()
        self.reachable = [int(table.settled[table.start])]
        """The states that the start reaches, nearest first."""
        ways = {self.reachable[0]: (NONE, NONE, 0)}
        for state in self.reachable:
            for symbol, target in enumerate(rows[state]):
                if target >= 0 and target not in ways:
                    ways[target] = state, symbol, ways[state][2] + 1
                    self.reachable.append(target)
        self._ways = np.zeros((3, len(rows)), np.int32)
        self._ways[:, self.reachable] = np.transpose(list(ways.values()))
        self.depth = int(self._ways[2].max())
        """The length of the longest access word."""

    def words(self, states: Ints) -> Ints:
        """Return the access word of each of these states."""
        parents, symbols, depths = self._ways
        return spelled(parents, symbols, states, depths[states])

    def covering_words(self, count: int, tail: int, generator: np.random.Generator) -> Ints:
        """Return words that go to every state in turn, and then on at random."""
        states = np.resize(generator.permutation(self.reachable), count)
        return concatenated(self.words(states), uniform_words(self.inputs, count, tail, generator))


def spelled(parents: Ints, symbols: Ints, ends: Ints, lengths: Ints) -> Ints:
    """Return the last `lengths` symbols on the way to each of these nodes of a tree."""
    words = np.full((len(ends), lengths.max(initial=0)), NONE)
    sized_kernel(_spell, words.size)(parents, symbols, ends.astype(int), lengths.astype(int), words)
    return words


def _spell(parents: Ints, symbols: Ints, ends: Ints, lengths: Ints, words: Ints) -> None:
    for row, node in enumerate(ends):
        for place in range(lengths[row] - 1, -1, -1):
            words[row, place], node = symbols[node], parents[node]


def uniform_words(inputs: int, count: int, length: int, generator: np.random.Generator) -> Ints:
    """Return random words of this length, or empty ones if there are no inputs."""
    return generator.integers(max(inputs, 1), size=(count, length if inputs else 0))


def all_words(inputs: int, longest: int) -> Ints:
    """Return every word of 1 to `longest` symbols."""
    return as_rows([w for n in range(longest) for w in product(range(inputs), repeat=n + 1)])


def walk_odds(table: AnswerTable, sinks: float = 1, loops: float = 1) -> Floats:
    """Return the odds with which a random walk takes each transition.

    They are 1, but `sinks` for one that enters a sink or ends the run, and `loops` for a loop.
    A language model's unlikely steps have lower odds too.
    """
    looping = table.steps == np.arange(len(table.steps))[:, None]
    ending = looping.all(axis=1)[table.steps] | (table.steps < 0)
    odds = np.where(ending, sinks, np.where(looping, loops, 1.0))
    return odds if table.distributions is None else odds * np.sqrt(table.distributions[:, :-1])


def walks(
    table: AnswerTable, states: Ints, lengths: Ints, odds: Floats, generator: np.random.Generator
) -> tuple[Ints, Ints]:
    """Return random words of these lengths from these states, and the states where they end."""
    words, ends = np.full((len(states), lengths.max(initial=0)), NONE), states.astype(int)
    draws, steps = generator.random(lengths.sum()), table.steps.astype(int)
    sized_kernel(_walk, len(draws))(steps, odds.cumsum(axis=1), draws, lengths, ends, words)
    return words, ends


def _walk(steps: Ints, sums: Floats, draws: Floats, lengths: Ints, ends: Ints, words: Ints) -> None:
    drawn = 0
    for row, state in enumerate(ends):
        for place in range(lengths[row]):
            if state != NONE:
                words[row, place] = np.searchsorted(sums[state], draws[drawn] * sums[state, -1])
                state, drawn = steps[state, words[row, place]], drawn + 1
        ends[row] = state


def crossed(words: Ints, count: int, generator: np.random.Generator) -> Ints:
    """Return new words, each the beginning of one and the end of another, joined at one symbol.

    Short pieces come oftener, so the words overlap and their last symbols meet many pasts.
    """
    rows, places = np.nonzero(words >= 0)
    symbols, rests = words[rows, places], lengths_of(words)[rows] - places
    tails = generator.choice(len(rows), count, p=rests**-1.0 / (rests**-1.0).sum())
    heads = np.zeros(count, int)
    for symbol in np.unique(symbols[tails]):
        odds, wanting = (symbols == symbol) / (places + 1.0), symbols[tails] == symbol
        heads[wanting] = generator.choice(len(rows), wanting.sum(), p=odds / odds.sum())
    ends = np.where(np.arange(words.shape[1]) >= places[tails, None], words[rows[tails]], NONE)
    joined = concatenated(cut(words[rows[heads]], places[heads]), ends)
    return joined[lengths_of(joined) <= words.shape[1], : words.shape[1]]


def edited(words: Ints, inputs: int, generator: np.random.Generator) -> Ints:
    """Return each word with a piece replaced or repeated, or with some letters doubled.

    Doubling turns abc into aabbcc and ([]) into (([[]])), as a counter or a stack would have it.
    """
    count, kinds = len(words), generator.choice(3, len(words), p=[0.6, 0.2, 0.2])
    replacing, repeating, doubling = (kinds == kind for kind in range(3))
    places = np.arange(words.shape[1]) - generator.integers(lengths_of(words) + 1)[:, None]
    sizes, added = generator.choice(3, size=(2, count), p=[0.3, 0.6, 0.1])
    new = cut(uniform_words(inputs, count, 2, generator), added * replacing)
    pieces = concatenated(np.where((places >= 0) & (places <= sizes[:, None]), words, NONE))
    times = (_MOST_REPEATS ** generator.random(count)).astype(int) * repeating
    repeats = cut(np.tile(pieces, _MOST_REPEATS), times * pieces.shape[1])
    rests = np.where(places >= (sizes * replacing)[:, None], words, NONE)
    words = concatenated(np.where(places < 0, words, NONE), new, repeats, rests)
    letters = (generator.random((count, inputs + 1)) < 0.75) & doubling[:, None]
    twins = np.where(np.take_along_axis(letters, words, axis=1), words, NONE)
    return concatenated(np.stack([words, twins], axis=2).reshape(count, 2 * words.shape[1]))


def lengths_of(words: Ints) -> Ints:
    return np.asarray(np.count_nonzero(words >= 0, axis=1))


def joined_rows(parts: Sequence[Array], filler: int = NONE) -> Array:
    """Return these arrays of padded words as one, each below the last."""
    width = max(part.shape[1] for part in parts)
    pads = (((0, 0), (0, width - part.shape[1])) for part in parts)
    return np.vstack(
        [np.pad(p, pad, constant_values=filler) for p, pad in zip(parts, pads, strict=True)]
    )


def concatenated(*parts: Ints) -> Ints:
    """Return, row by row, the parts' words one after the other."""
    symbols = np.hstack(parts)
    lengths = lengths_of(symbols)
    words = np.full((len(symbols), lengths.max(initial=0)), NONE)
    words[np.arange(words.shape[1]) < lengths[:, None]] = symbols[symbols >= 0]
    return words


def cut(words: Ints, lengths: Ints) -> Ints:
    """Return the first `lengths` symbols of each word."""
    return np.where(np.arange(words.shape[1]) < lengths[:, None], words, NONE)
