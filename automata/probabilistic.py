"""The DFA that also says how likely each word is."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any

import numpy as np

from neuromata.automata.acceptors import DFA
from neuromata.automata.alphabet import Word, decode_word, fresh_name, numbered
from neuromata.automata.arrays import Array, Bools, Floats, Ints
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.calibration import Calibration
from neuromata.automata.errors import NeuromataError, WordError, checked_seed, warn
from neuromata.automata.kind_traits import END
from neuromata.automata.machine import AnyMachine, given_names
from neuromata.automata.notation import checked_state, entries
from neuromata.automata.reachability import live
from neuromata.automata.tables import COUNTS, NONE, Tables, checked_counts

# How far from 1 a state's probabilities may sum. Other tools print weights to six digits.
_SUM_TOLERANCE = 1e-4
# A sum that is this near to 1 is float64's way of writing 1.
_ROUNDING = 1e-12
# A word that has not ended by now shows a machine that practically never ends.
_LONGEST_SAMPLED = 100_000


class ProbabilisticDFA(DFA):
    """A DFA whose states each choose, at random, a transition to take or to end the word.

    Transitions are given as `(target, probability)`. `end` has the probability of ending in each
    state, which by default is whatever its transitions leave. It accepts exactly the words that
    have any probability, so a transition of probability 0 is dropped.

    `counts` and `end_counts` say how often a sample took each transition and ended in each state.
    If no words could give those numbers, as after a change of the start or of a target, they are
    dropped with a warning.

    >>> coin = ProbabilisticDFA({"toss": {"tails": ("toss", 0.5), "heads": ("done", 0.5)}})
    >>> round(math.exp(coin.log_probability(["tails", "heads"])), 6)
    0.25
    >>> coin.accepts(["tails"])
    False

    Raises:
        NeuromataError: if a state's probabilities do not sum to 1, or a count is malformed.
    """

    is_probabilistic = True

    def __init__(
        self,
        transitions: Mapping[str, Mapping[str, tuple[str, float]]],
        *,
        end: Mapping[str, float] | None = None,
        start: str | None = None,
        inputs: Iterable[str] | None = None,
        counts: Mapping[tuple[str, str], int] | None = None,
        end_counts: Mapping[str, int] | None = None,
    ) -> None:
        blueprint = Blueprint(inputs=inputs, end_probabilities=None if end is None else dict(end))
        blueprint.counts, blueprint.end_counts = dict(counts or {}), dict(end_counts or {})
        for source, symbol, move in entries(transitions, start, blueprint):
            if not isinstance(move, tuple | list) or len(move) != 2:
                raise NeuromataError(f"a transition must be (target, probability), not {move!r}")
            blueprint.add(source, symbol, checked_state(move[0]))
            blueprint.probabilities[source, symbol] = move[1]
        self._fill(blueprint)

    def _fill(self, blueprint: Blueprint) -> None:
        inputs = blueprint.input_alphabet()
        plain = blueprint.tabulate(inputs, (), self.kind)
        chances, counts = _tabulated(blueprint, inputs), _tabulated_counts(blueprint, inputs)
        tables = Tables.probabilistic(plain.targets, chances, plain.start, counts)
        if blueprint.calibration is not None:
            calibration = Calibration.from_document(blueprint.calibration, inputs)
            tables = replace(tables, calibration=calibration)
        self._adopt(tables, inputs, (), blueprint.states)

    def _checked(self, tables: Tables) -> Tables:
        plain = super()._checked(tables)
        possible = np.column_stack([plain.targets >= 0, plain.accepting])
        given = np.asarray(tables.probabilities)
        if given.shape != possible.shape or given.dtype.kind not in "fiu":
            raise NeuromataError(f"probabilities must be numbers in the shape {possible.shape}")
        table = np.array(given, np.float64, order="C")
        if not (table >= 0).all() or ((table > 0) != possible).any():
            raise NeuromataError(
                "probabilities must be positive on each transition and on the end in each "
                "accepting state, and 0 elsewhere"
            )
        sums = table.sum(axis=1)
        if (off := np.abs(sums - 1)).max() > _SUM_TOLERANCE:
            raise NeuromataError(
                f"the probabilities of state {self._name(int(off.argmax()))!r} sum to "
                f"{sums[off.argmax()]:.6g}, not to 1"
            )
        table /= np.where(off > _ROUNDING, sums, 1)[:, None]
        table.setflags(write=False)
        counts = None if tables.counts is None else checked_counts(tables.counts, possible)
        if counts is not None and (unbalanced := _unbalanced_states(plain, counts)):
            warn(
                f"the counts are left out, as by them state {self._name(unbalanced[0])!r} is not "
                "left as often as it is entered"
            )
            counts = None
        calibration = None if counts is None else tables.calibration
        return replace(plain, probabilities=table, counts=counts, calibration=calibration)

    @property
    def _reads_others(self) -> bool:
        return False  # one probability cannot serve for many letters

    def _by_transition(self, table: Array) -> Mapping[tuple[str, str], Any]:
        values = table[:, :-1][self.tables.targets >= 0].tolist()
        cells = (transition[:2] for transition in self.transitions())
        return MappingProxyType(dict(zip(cells, values, strict=True)))

    def _by_end(self, table: Array) -> Mapping[str, Any]:
        return MappingProxyType(dict(zip(self.states, table[:, -1].tolist(), strict=True)))

    @cached_property
    def probabilities(self) -> Mapping[tuple[str, str], float]:
        return self._by_transition(probability_table(self))

    @cached_property
    def end_probabilities(self) -> Mapping[str, float]:
        return self._by_end(probability_table(self))

    @cached_property
    def counts(self) -> Mapping[tuple[str, str], int] | None:
        return None if self.tables.counts is None else self._by_transition(self.tables.counts)

    @cached_property
    def end_counts(self) -> Mapping[str, int] | None:
        return None if self.tables.counts is None else self._by_end(self.tables.counts)

    @property
    def calibration(self) -> Calibration | None:
        return self.tables.calibration

    def log_probability(self, word: Iterable[str], *, end: bool = True) -> float:
        """Return the natural logarithm of the word's probability, or −∞ if the word is impossible.

        With `end=False`, it is the probability that a word starts like this.

        >>> ProbabilisticDFA({"p": {"a": ("p", 0.5)}}).log_probability("aa") == math.log(1 / 8)
        True
        """
        try:
            cells, state, stop = self._walk(word)
        except WordError:
            return -math.inf
        steps = list(map(probability_table(self).item, [*cells, (state, -1)] if end else cells))
        return -math.inf if stop or 0 in steps else math.fsum(map(math.log, steps))

    def next_probabilities(self, prefix: Iterable[str] = ()) -> dict[str, float]:
        """Return the probability of each input after the prefix, and last that of `"<end>"`.

        >>> ProbabilisticDFA({"p": {"a": ("p", 0.75)}}).next_probabilities("aa")
        {'a': 0.75, '<end>': 0.25}

        Raises:
            WordError: if no word starts with the prefix.
        """
        _, state, stop = self._walk(prefix)
        if stop is not None:
            raise WordError(stop)
        outcomes = (*self.inputs, fresh_name(END, self.inputs))
        return dict(zip(outcomes, probability_table(self)[state].tolist(), strict=True))

    def sample(self, size: int = 1, *, seed: int = 0, max_length: int | None = None) -> list[Word]:
        """Draw words independently, by their probabilities. Longer ones are cut at `max_length`.

        >>> ProbabilisticDFA({"p": {"a": ("p", 1.0)}}).sample(2, max_length=2)
        [('a', 'a'), ('a', 'a')]

        Raises:
            NeuromataError: without `max_length`, if a word does not end.
        """
        if not all(isinstance(n, Integral) and n >= 0 for n in (size, max_length or 0)):
            raise NeuromataError("a size and a length must be whole numbers from 0 up")
        generator, tables = np.random.default_rng(checked_seed(seed)), self.tables
        sums = probability_table(self).cumsum(axis=1)
        # Complex numbers sort by their real part first, so one search serves every state.
        steps = (np.arange(len(sums))[:, None] + 1j * (sums / sums[:, -1:])).ravel()
        active, states = np.arange(size), np.full(size, tables.start)
        words: list[list[int]] = [[] for _ in active]
        endless = ~live(tables)
        for _ in range(_LONGEST_SAMPLED if max_length is None else max_length):
            if not active.size or (max_length is None and endless[states].any()):
                break
            drawn = steps.searchsorted(states + 1j * generator.random(len(states)), "right")
            symbols = drawn % sums.shape[1]
            going = symbols < len(self.inputs)
            active, symbols = active[going], symbols[going]
            states = tables.targets[states[going], symbols]
            for number, symbol in zip(active.tolist(), symbols.tolist(), strict=True):
                words[number].append(symbol)
        if active.size and max_length is None:
            raise NeuromataError("this machine's words may never end; give a max_length")
        return [decode_word(word, self.inputs) for word in words]

    def support(self, threshold: float = 0.0) -> DFA:
        """Return the plain DFA of the transitions and ends that are likelier than the threshold.

        >>> noisy = ProbabilisticDFA({"p": {"a": ("p", 0.6), "b": ("p", 0.001)}})
        >>> noisy.accepts("ab"), noisy.support(0.01).accepts("ab")
        (True, False)
        """
        if not 0 <= threshold <= 1:
            raise NeuromataError(f"a threshold must lie between 0 and 1, not {threshold!r}")
        return self._keeping(probability_table(self) > threshold)

    def seen(self) -> DFA:
        """Return the plain DFA of the transitions and ends that were seen, or all without counts.

        >>> import neuromata as nm
        >>> learned = nm.learn(nm.Sample(["ab"] * 50)).machine
        >>> learned.accepts("ba"), learned.seen().accepts("ba"), learned.counts["q0", "a"]
        (True, False, 50)
        """
        counts = self.tables.counts
        return self.support() if counts is None else self._keeping(counts > 0)

    def _keeping(self, kept: Bools) -> DFA:
        targets = np.where(kept[:, :-1], self.tables.targets, NONE)
        tables = Tables(targets, kept[:, -1], self.tables.start)
        return DFA.from_tables(tables, self.inputs, states=given_names(self))


def probability_table(machine: ProbabilisticDFA) -> Floats:
    """Return the probabilities: a row per state, a column per input, and one for the end."""
    assert machine.tables.probabilities is not None
    return machine.tables.probabilities


def without_probabilities(machine: AnyMachine) -> AnyMachine | DFA:
    """Return the plain DFA of a probabilistic one's words, and any other machine as it is."""
    return machine.support() if isinstance(machine, ProbabilisticDFA) else machine


def dropping_probabilities(machine: AnyMachine, reason: str) -> AnyMachine | DFA:
    """Do as `without_probabilities`, and warn if that loses anything."""
    if machine.is_probabilistic:
        lost = "counts and probabilities" if machine.end_counts else "probabilities"
        warn(f"the {lost} are left out, as {reason}")
    return without_probabilities(machine)


def _tabulated(blueprint: Blueprint, inputs: Word) -> Floats:
    rows, columns = numbered(blueprint.states), numbered(inputs)
    table = np.zeros((len(rows), len(columns) + 1))
    for source, symbol, _, _ in blueprint.edges:
        value = blueprint.probabilities.get((source, symbol))
        place = f"the transition from {source!r} on {symbol!r}"
        table[rows[source], columns[symbol]] = _probability(value, place)
    if blueprint.end_probabilities is None:
        left = 1 - table.sum(axis=1)
        table[:, -1] = np.where(left > _ROUNDING, left, 0)
    for state, value in (blueprint.end_probabilities or {}).items():
        table[rows[state], -1] = _probability(value, f"the end in {state!r}")
    return table


def _tabulated_counts(blueprint: Blueprint, inputs: Word) -> Ints | None:
    if not (blueprint.counts or blueprint.end_counts):
        return None
    rows, columns = numbered(blueprint.states), numbered(inputs)
    table = np.zeros((len(rows), len(columns) + 1), np.int64)
    for (source, symbol), value in blueprint.counts.items():
        place = f"the transition from {source!r} on {symbol!r}"
        if (source, symbol) not in blueprint.probabilities:
            raise NeuromataError(f"{place} has a count, but does not exist")
        table[rows[source], columns[symbol]] = _count(value, place)
    for state, value in blueprint.end_counts.items():
        table[rows[state], -1] = _count(value, f"the end in {state!r}")
    return table


def _unbalanced_states(tables: Tables, counts: Ints) -> list[int]:
    """Return the states that are not left as often as entered. Every word enters the start."""
    entered = np.zeros(len(counts), np.int64)
    entered[tables.start] = counts[:, -1].sum()
    np.add.at(entered, tables.targets, counts[:, :-1])
    return list(np.flatnonzero(entered != counts.sum(axis=1)))


def _count(value: object, place: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) not in COUNTS:
        raise NeuromataError(
            f"the count of {place} must be a whole number from 0 up to 2^53, not {value!r:.40}"
        )
    return int(value)


def _probability(value: object, place: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1 + _SUM_TOLERANCE:
        found = "has none" if value is None else f"has {value!r}"
        raise NeuromataError(f"{place} needs a probability between 0 and 1, but {found}")
    return float(value)
