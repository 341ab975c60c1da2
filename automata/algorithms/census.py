"""How many accepted words there are of each length, so that one can be drawn uniformly."""

import math
import random
from collections import Counter

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.reshape import useful, with_sink
from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import EPSILON, Word
from neuromata.automata.arrays import Array
from neuromata.automata.errors import checked_count
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine

_EXACT_BYTES = 20_000_000  # what the digits of exact counts may take: a fraction of Python's own
_MANY = 2**62  # more words than anyone draws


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
    """Ranks the words of each length, so that a uniform rank is a uniform word."""

    def __init__(self, machine: Machine, limits: Limits = DEFAULT_LIMITS) -> None:
        super().__init__(machine, limits)
        # Python integers, as the counts outgrow any fixed width.
        self._ways = [self.accepting.astype(int).astype(object)]

    def count(self, length: int, start: int | None = None) -> int:
        """The number of accepted words of this length, from this state."""
        cells = checked_count(length, "a length") * len(self.targets)
        self.limits.check("table_cells", cells, f"ranking these words takes {cells:,} counts")
        while len(self._ways) <= length:
            self._ways.append(self._ways[-1][self.targets].sum(axis=1))
        return int(self._ways[length][self.start if start is None else start])

    def draw(self, length: int, generator: random.Random, start: int | None = None) -> Word:
        return self.word(length, generator.randrange(self.count(length, start)), start)

    def word(self, length: int, rank: int, start: int | None = None) -> Word:
        state, word = self.start if start is None else start, []
        for remaining in reversed(range(length)):
            ways = self._ways[remaining]
            for symbol, target in self.moves(state):
                if rank < ways[target]:
                    word.append(symbol)
                    state = target
                    break
                rank -= ways[target]
        return tuple(word)


class LogCensus(Acceptor):
    """For long words, whose exact counts have as many digits as they have symbols.

    It keeps the counts' logarithms, so words are uniform up to rounding.
    """

    def __init__(self, machine: Machine, max_length: int, limits: Limits) -> None:
        super().__init__(machine, limits)
        cells = (max_length + 1) * len(self.targets)
        limits.check("table_cells", cells, f"ranking these words takes {cells:,} counts")
        self._logs: Array = np.full((max_length + 1, len(self.targets)), -np.inf)
        self._logs[0, self.accepting] = 0
        for length in range(max_length if self.inputs else 0):
            np.logaddexp.reduce(self._logs[length][self.targets], 1, out=self._logs[length + 1])

    def count(self, length: int, start: int | None = None) -> int:
        """Exact while it is small enough to matter, which is when a sample might use it up."""
        log = self._logs.item(length, self.start if start is None else start)
        return round(math.exp(log)) if log < math.log(_MANY) else _MANY

    def draw(self, length: int, generator: random.Random, start: int | None = None) -> Word:
        state, word, log = self.start if start is None else start, [], self._logs.item
        for remaining in reversed(range(length)):
            moves, whole = self.moves(state), log(remaining + 1, state)
            shares = [math.exp(log(remaining, target) - whole) for _, target in moves]
            symbol, state = generator.choices(moves, shares)[0]
            word.append(symbol)
        return tuple(word)


def census_up_to(machine: Machine, max_length: int, limits: Limits) -> Census | LogCensus:
    """The exact census if it is small, and else the rounded one."""
    machine = determinize(machine, limits=limits)
    mean_bytes = max_length * math.log2(len(machine.inputs) or 1) / 16
    # Up to a machine word, digits take no room of their own.
    if (mean_bytes - 8) * max_length * machine.state_count <= _EXACT_BYTES:
        return Census(machine, limits)
    return LogCensus(machine, max_length, limits)


def distinct_words(
    census: Census | LogCensus, lengths: range, size: int, generator: random.Random
) -> list[Word]:
    """Up to `size` words, spread evenly over the lengths and uniform within each."""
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
    """Up to half of the words begin with the way to a random state, and the rest are uniform."""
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
    """For each state that is near enough, the last step of a shortest word to it."""
    entries, pending = {acceptor.start: (acceptor.start, EPSILON)}, [(acceptor.start, 0)]
    for state, depth in pending:
        for symbol, target in acceptor.moves(state):
            if target not in entries and depth < max_length:
                entries[target] = state, symbol
                pending.append((target, depth + 1))
    return entries
