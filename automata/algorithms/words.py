"""Counting, listing and drawing the accepted words of each length, exactly."""

import random
from collections.abc import Iterator
from itertools import count

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.reshape import useful, with_sink
from neuromata.automata.algorithms.steps import Steps
from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine


class Census:
    """Ranks the words of each length, so that a uniform rank is a uniform word."""

    def __init__(self, machine: Machine, limits: Limits = DEFAULT_LIMITS) -> None:
        machine = determinize(machine, limits=limits)
        _, tables = useful(machine.tables)
        self._inputs, self._limits = machine.inputs, limits
        width = len(self._inputs)
        steps = Steps(tables, width, machine.outputs)
        targets = tables.targets[:, :width].copy()
        if machine.kind == "extended_mealy":
            for state, column in np.argwhere(targets >= 0).tolist():
                targets[state, column] = steps.step(state, column)[0]
        self._targets, self._start = with_sink(targets), steps.start
        # Python integers, as the counts outgrow any fixed width.
        self._ways = [np.append(tables.accepting, False).astype(int).astype(object)]

    def _longer(self, ways: Array) -> Array:
        result: Array = ways[self._targets].sum(axis=1)
        return result

    def ways(self, length: int) -> Array:
        """For each state, the number of accepted words of this length that start there."""
        cells = _checked_length(length) * len(self._targets)
        self._limits.check("table_cells", cells, f"ranking these words takes {cells:,} counts")
        while len(self._ways) <= length:
            self._ways.append(self._longer(self._ways[-1]))
        return self._ways[length]

    def count(self, length: int) -> int:
        return int(self.ways(length)[self._start])

    def count_once(self, length: int) -> int:
        """`count` without keeping the shorter lengths."""
        ways = self._ways[0]
        for _ in range(_checked_length(length)):
            ways = self._longer(ways)
        return int(ways[self._start])

    def access_words(self, max_length: int) -> dict[int, Word]:
        """A shortest word to each state that is near enough."""
        words, order = {self._start: Word()}, [self._start]
        for state in order:
            for symbol, target in zip(self._inputs, self._targets[state].tolist(), strict=True):
                if target not in words and len(words[state]) < max_length:
                    words[target] = (*words[state], symbol)
                    order.append(target)
        return words

    def word(self, length: int, rank: int, start: int | None = None) -> Word:
        state, word = self._start if start is None else start, []
        for remaining in reversed(range(length)):
            ways = self._ways[remaining]
            for symbol, target in zip(self._inputs, self._targets[state].tolist(), strict=True):
                if rank < ways[target]:
                    word.append(symbol)
                    state = target
                    break
                rank -= ways[target]
        return tuple(word)


def count_words(machine: Machine, length: int, *, limits: Limits = DEFAULT_LIMITS) -> int:
    """The exact number of accepted words of this length."""
    return Census(machine, limits).count_once(length)


def enumerate_words(
    machine: Machine, max_length: int | None = None, *, limits: Limits = DEFAULT_LIMITS
) -> Iterator[Word]:
    """The accepted words, shortest first and then in the order of the alphabet."""
    census = Census(machine, limits)
    for length in count() if max_length is None else range(max_length + 1):
        if not census.ways(length).any():
            return
        for rank in range(census.count(length)):
            yield census.word(length, rank)


def sample_words(
    machine: Machine, length: int, size: int = 1, *, seed: int = 0, limits: Limits = DEFAULT_LIMITS
) -> list[Word]:
    """Accepted words of this length, drawn uniformly and independently."""
    census, generator = Census(machine, limits), random.Random(seed)
    if not (total := census.count(length)):
        raise NeuromataError(f"the machine accepts no word of length {length}")
    return [census.word(length, generator.randrange(total)) for _ in range(size)]


def _checked_length(length: int) -> int:
    if length < 0:
        raise NeuromataError(f"a length cannot be negative, but it is {length}")
    return length
