"""`decompose`: a machine as a cascade of registers, each of which a symbol resets or permutes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.minimization import minimize
from neuromata.automata.algorithms.reshape import with_sink
from neuromata.automata.alphabet import (
    Word,
    decode_word,
    encode_word,
    format_word,
    fresh_name,
    listed,
    numbered,
)
from neuromata.automata.cascade.architectures import Prospect, prospects
from neuromata.automata.cascade.counters import shortest_counter
from neuromata.automata.cascade.groups import Permutation, cycles, is_solvable
from neuromata.automata.cascade.skeleton import Skeleton
from neuromata.automata.errors import NeuromataError, counted
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine

States = tuple[str, ...]

_SHOWN_SYMBOLS = 40


class Counter(NamedTuple):
    """A word that takes each of the states to the next one, and the last to the first."""

    word: Word
    states: States

    def __str__(self) -> str:
        word = format_word(self.word[:_SHOWN_SYMBOLS])
        if len(self.word) > _SHOWN_SYMBOLS:
            word += " …"
        return f"the word {word} cycles through {listed(self.states)}"


@dataclass(frozen=True)
class Level:
    """One register of a cascade."""

    height: int
    tiles: Mapping[States, tuple[States, ...]]
    """The sets of states that it tells apart further, each with the tiles that it chooses from."""
    permutes: bool
    """Whether some symbol permutes its values. If not, each symbol resets it or leaves it alone."""
    solvable: bool
    """Whether its permutations generate solvable groups."""

    @property
    def size(self) -> int:
        """The number of values that the register takes."""
        return max(map(len, self.tiles.values()))

    @property
    def action(self) -> str:
        """What symbols do to the register, in a few words."""
        if not self.permutes:
            return "resets or holds"
        return "permutes" if self.solvable else "permutes, not solvably"


class Cascade:
    """Registers that narrow the state down, from all states at the top to one at the bottom.

    Each level is handed a set that holds the present state. If that is one of its own sets, its
    register says which *tile* of it, one of its largest proper subsets among the cascade's sets,
    to hand down. Otherwise it hands the set down as it is.
    """

    def __init__(self, machine: Deterministic, limits: Limits) -> None:
        self.machine = machine
        """The minimal machine."""
        self.states: States = machine.states
        """Its states and, if it lacks transitions, a sink that those enter."""
        self._targets = machine.tables.targets
        if not machine.is_complete:
            self.states += (fresh_name("sink", machine.states),)
            self._targets = with_sink(self._targets)
        self._skeleton = Skeleton(self._targets, limits)

    @cached_property
    def _generators(self) -> dict[int, list[Permutation]]:
        """The generators of each class in which some symbol permutes the tiles."""
        found = ((class_, self._skeleton.generators(class_)) for class_ in self._skeleton.classes)
        return {class_: generators for class_, generators in found if generators}

    @cached_property
    def levels(self) -> tuple[Level, ...]:
        """The registers, from the top down. A machine of one state has none."""
        skeleton, names = self._skeleton, cache(self._names)
        tiles: dict[int, dict[States, tuple[States, ...]]] = defaultdict(dict)
        for number in range(skeleton.whole, len(self.states) - 1, -1):
            tiles[skeleton.heights[number]][names(number)] = tuple(
                map(names, skeleton.tiles[number])
            )
        solvable: dict[int, list[bool]] = defaultdict(list)
        for class_, generators in self._generators.items():
            solvable[skeleton.heights[skeleton.classes[class_][0]]].append(is_solvable(generators))
        return tuple(
            Level(height, tiles[height], bool(solvable[height]), all(solvable[height]))
            for height in sorted(tiles, reverse=True)
        )

    def _names(self, number: int) -> States:
        return decode_word(np.flatnonzero(self._skeleton.members[number]), self.states)

    @property
    def counter_free(self) -> bool:
        """Whether no word takes states round a cycle. An acceptor's language then is star-free."""
        return not self._generators

    @property
    def solvable(self) -> bool:
        """Whether every group in the machine's transition monoid is solvable."""
        return all(level.solvable for level in self.levels)

    @cached_property
    def counter(self) -> Counter | None:
        """A shortest counter, or None if the machine is counter-free."""
        permuted = (n for class_ in self._generators for n in self._skeleton.classes[class_])
        if (word := shortest_counter(self._skeleton, sorted(permuted, reverse=True))) is None:
            return None
        images = np.arange(len(self.states))
        for symbol in word:
            images = self._targets[images, symbol]
        cycle = cycles(images.tolist())[0]
        return Counter(decode_word(word, self.machine.inputs), decode_word(cycle, self.states))

    @property
    def architectures(self) -> Mapping[str, Prospect]:
        """Whether "mamba", "transformer", "deltanet" and "rnn" can be right at every length."""
        return prospects(self.counter_free, self.solvable)

    def run(self, word: Iterable[str]) -> str:
        """Return the state that the registers name after the word.

        Raises `WordError` for a symbol that the machine does not know.
        """
        skeleton, handed = self._skeleton, self._skeleton.whole
        registers: dict[int, int] = {}
        while height := skeleton.heights[handed]:
            registers[height] = skeleton.tile_around(self.machine.tables.start, handed)
            handed = skeleton.tiles[handed][registers[height]]
        for symbol in encode_word(word, numbered(self.machine.inputs)).tolist():
            handed = self._step(registers, symbol)
        return self.states[handed]

    def _step(self, registers: dict[int, int], symbol: int) -> int:
        """Update the registers from the top down, and return the state entered."""
        heights, tiles = self._skeleton.heights, self._skeleton.tiles
        before = after = self._skeleton.whole
        while height := max(heights[before], heights[after]):
            old = registers.get(height, 0)
            if heights[after] == height:
                change = self._skeleton.change(before, symbol, after)
                registers[height] = change if isinstance(change, int) else change[old]
                after = tiles[after][registers[height]]
            if heights[before] == height:
                before = tiles[before][old]
        return after

    def __repr__(self) -> str:
        levels = counted(self._skeleton.heights[-1], "level")
        return f"<Cascade: {counted(len(self.states), 'state')}, {levels}>"


def skeleton_of(cascade: Cascade) -> Skeleton:
    """Return the numbered sets and tiles of a cascade, from which the compilers work."""
    return cascade._skeleton


def decompose(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Cascade:
    """Return the Krohn–Rhodes cascade of the minimal machine, in its holonomy form.

    >>> import neuromata as nm
    >>> decompose(nm.named_machine("tomita4")).counter_free
    True
    >>> cascade = decompose(nm.named_machine("parity"))
    >>> cascade.solvable, cascade.counter
    (True, Counter(word=('1',), states=('q0', 'q1')))

    Raises:
        NeuromataError: for an extended Mealy machine, which has no one minimal form.
        LimitError: if the cascade has more than `cascade_sets` sets of states.
    """
    given = determinize(machine, limits=limits)
    if kind_of(given).epsilon_moves:
        raise NeuromataError(
            "a cascade writes exactly one output for each symbol, so it cannot hold ε-moves or "
            "silent transitions"
        )
    # States that are only numbered would get new numbers, which would then name other states.
    named = given.from_tables(given.tables, given.inputs, given.outputs, given.states)
    return Cascade(minimize(named, limits=limits), limits)
