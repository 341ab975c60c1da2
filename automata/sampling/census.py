"""Counting the accepted words of each length, in order to draw them uniformly.

`Census` counts exactly, with Python's integers. `LogCensus` keeps logarithms, which is quicker for
long words and large machines.
"""

import math
import random
from bisect import bisect_right
from collections import Counter
from functools import cache
from itertools import accumulate

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.reshape import useful, with_sink
from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import EPSILON, Word, decode_word
from neuromata.automata.errors import checked_count
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.sampling.path_counts import Edges, PathCounts

_EXACT_LENGTH = 300  # up to here exact counts are the quicker, though their digits grow
_EXACT_COUNTS = 1_000_000  # a tenth of a second of additions
_GREATEST_COUNT = 2**62  # more words than anyone draws


class Acceptor:
    """A machine's accepted words as a complete table of its useful states. The last is a sink."""

    def __init__(self, machine: Machine, limits: Limits) -> None:
        machine = determinize(machine, limits=limits)
        _, tables = useful(machine.tables)
        self.inputs, self.limits = machine.inputs, limits
        steps = Steps(tables, len(self.inputs), machine.outputs)
        targets = tables.targets[:, : len(self.inputs)].copy()
        if kind_of(machine).epsilon_moves:
            for state, column in np.argwhere(targets >= 0).tolist():
                targets[state, column] = steps.step(state, column)[0]
        self.targets, self.start = with_sink(targets), steps.start
        self.accepting = np.append(tables.accepting, False)

    def moves(self, state: int) -> list[tuple[str, int]]:
        return list(zip(self.inputs, self.targets[state].tolist(), strict=True))


class Census(Acceptor):
    """Exact counts of the accepted words. It draws a word by picking its rank uniformly."""

    def __init__(self, machine: Machine, limits: Limits = DEFAULT_LIMITS) -> None:
        super().__init__(machine, limits)
        # Python integers, as the counts outgrow any fixed width.
        self._ways = [self.accepting.astype(int).astype(object)]
        self._first_ranks = cache(self._ranks_by_symbol)

    def count(self, length: int, start: int | None = None) -> int:
        """Return the number of accepted words of this length, from the start or another state."""
        cells = checked_count(length, "a length") * len(self.targets)
        self.limits.check("table_cells", cells, f"ranking these words takes {cells:,} counts")
        while len(self._ways) <= length:
            self._ways.append(self._ways[-1][self.targets].sum(axis=1))
        return int(self._ways[length][self.start if start is None else start])

    def draw(self, length: int, generator: random.Random, start: int | None = None) -> Word:
        return self.word(length, generator.randrange(self.count(length, start)), start)

    def word(self, length: int, rank: int, start: int | None = None) -> Word:
        """Return the accepted word of this length and rank, in the order of the alphabet."""
        state, word = self.start if start is None else start, []
        for remaining in reversed(range(length)):
            firsts = self._first_ranks(remaining, state)
            symbol = bisect_right(firsts, rank) - 1
            rank, state = rank - firsts[symbol], self.targets.item(state, symbol)
            word.append(self.inputs[symbol])
        return tuple(word)

    def _ranks_by_symbol(self, remaining: int, state: int) -> list[int]:
        """For each symbol, the rank of the first word from this state that begins with it."""
        return list(accumulate(self._ways[remaining][self.targets[state]], initial=0))


class LogCensus(Acceptor):
    """Counts of the accepted words as logarithms. Its draws are uniform up to rounding."""

    def __init__(self, machine: Machine, max_length: int, limits: Limits) -> None:
        super().__init__(machine, limits)
        self._paths = PathCounts(Edges.of(self.targets), self.accepting, max_length, limits)
        self.count, self._generator_for = cache(self._count), cache(array_generator)

    def _count(self, length: int, start: int | None = None) -> int:
        """Return the number of accepted words, which is exact while a sample could use them all."""
        log = float(self._paths.logs(length, self.start if start is None else start))
        return round(math.exp(log)) if log < math.log(_GREATEST_COUNT) else _GREATEST_COUNT

    def draw(self, length: int, generator: random.Random, start: int | None = None) -> Word:
        states = np.array([self.start if start is None else start])
        (word,) = self._paths.draw(states, np.array([length]), self._generator_for(generator))
        return decode_word(word, self.inputs)


def array_generator(generator: random.Random) -> np.random.Generator:
    return np.random.default_rng(generator.getrandbits(64))


def census_up_to(machine: Machine, max_length: int, limits: Limits) -> Census | LogCensus:
    """Return an exact census if that is cheap for these lengths, and else a rounded one."""
    machine = determinize(machine, limits=limits)
    if max_length <= _EXACT_LENGTH and max_length * machine.tables.targets.size <= _EXACT_COUNTS:
        return Census(machine, limits)
    return LogCensus(machine, max_length, limits)


def distinct_words(
    census: Census | LogCensus, lengths: range, size: int, generator: random.Random
) -> list[Word]:
    """Draw up to `size` distinct words, evenly over the lengths and uniformly within each."""
    remaining = [length for length in lengths if census.count(length)]
    taken, words = Counter[int](), dict[Word, None]()
    while remaining and len(words) < size:
        length = generator.choice(remaining)
        while (word := census.draw(length, generator)) in words:
            pass
        words[word] = None
        taken[length] += 1
        if taken[length] == census.count(length):
            remaining.remove(length)
    return list(words)


def covering_words(
    census: Census | LogCensus, lengths: range, size: int, generator: random.Random
) -> list[Word]:
    """Draw distinct words, of which up to half begin with a shortest word to a random state."""
    entries, words = _entries(census, lengths[-1]), dict[Word, None]()
    states, total = list(entries), sum(map(census.count, lengths))
    for _ in range(min(size // 2, total)):
        state = link = generator.choice(states)
        access: list[str] = []
        while link != census.start:
            link, symbol = entries[link]
            access.append(symbol)
        rest = generator.choice(lengths[max(0, len(access) - lengths[0]) :]) - len(access)
        if census.count(rest, state):
            words[*reversed(access), *census.draw(rest, generator, state)] = None
    words |= dict.fromkeys(distinct_words(census, lengths, size, generator))
    return list(words)[:size]


def _entries(acceptor: Acceptor, max_length: int) -> dict[int, tuple[int, str]]:
    """Return the last step of a shortest word to each state within `max_length` steps."""
    entries, pending = {acceptor.start: (acceptor.start, EPSILON)}, [(acceptor.start, 0)]
    sink = len(acceptor.targets) - 1
    count = sink + bool((acceptor.targets[:sink] == sink).any())
    for state, depth in pending:
        if len(entries) == count:
            break
        for symbol, target in acceptor.moves(state):
            if target not in entries and depth < max_length:
                entries[target] = state, symbol
                pending.append((target, depth + 1))
    return entries
