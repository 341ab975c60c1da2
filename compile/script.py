"""A machine in a network's terms: what should be read out after each cycle."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromata.automata.algorithms.reshape import widened, with_sink
from neuromata.automata.alphabet import numbered
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.errors import ForbiddenOutputError
from neuromata.automata.kinds import DFA, ExtendedMealy, Mealy, Moore
from neuromata.automata.machine import Deterministic
from neuromata.automata.tables import NONE, Tables
from neuromata.neural.decoding import SILENT, UNDEFINED, Reading
from neuromata.neural.network import Network

_BATCH_FLOATS = 4_000_000
_KINDS: dict[str, type[Deterministic]] = {
    "dfa": DFA,
    "mealy": Mealy,
    "moore": Moore,
    "predictor": Moore,
    "extended_mealy": ExtendedMealy,
}


@dataclass(frozen=True, eq=False)
class Script:
    """A column for each of the network's input lines. Labels are `Reading.labels`.

    A target is `NONE` where the run ends, and where that line is never presented.
    """

    targets: Ints
    labels: Ints
    start: int
    first_label: int
    inputs: int

    @classmethod
    def of(cls, machine: Deterministic, network: Network) -> "Script":
        """What the network must do to be this machine, step for step."""
        tables, inputs = widened(machine, tuple(network.inputs)), len(network.inputs)
        targets, accepting = tables.targets, tables.accepting
        reads = np.asarray((targets[:, inputs:] < 0).all(axis=1))
        if machine.is_acceptor:
            if (targets < 0).any():
                targets, accepting = with_sink(targets), np.append(accepting, False)
            reads = np.ones_like(accepting)
            written, first = accepting[targets].astype(int), int(accepting[tables.start])
        else:
            own = numbered(network.outputs)
            renamed = np.array([*(own.get(name, len(own)) for name in machine.outputs), SILENT])
            written = np.where(targets < 0, UNDEFINED, renamed[tables.edge_outputs()])
            first = SILENT
            if network.kind in ("moore", "predictor"):
                shows = tables.shows
                first = (
                    network._read_start().output[0]
                    if shows is None
                    else renamed[shows[tables.start]]
                )
        labels = Reading(written, accepting[targets], reads[targets]).labels
        start = slice(tables.start, tables.start + 1)
        first_label = Reading(np.array([first]), accepting[start], reads[start]).labels[0]
        return cls(targets, labels, tables.start, int(first_label), inputs)

    def machine(self, network: Network) -> Deterministic:
        """The machine that does this."""
        if Reading.of(np.array([self.first_label])).output[0] < SILENT:
            raise ForbiddenOutputError("the network's readout before the first symbol is forbidden")
        states, edges = Reading.of(self.entry_labels), Reading.of(self.labels)
        writes = np.where(self.targets >= 0, edges.output, NONE)
        tables = Tables(self.targets, states.accepting, self.start, writes, states.output)
        return _KINDS[network.kind].from_tables(tables, network.inputs, network.outputs)

    @cached_property
    def entry_labels(self) -> Ints:
        """For each state, the label of some edge that enters it."""
        labels = np.full(len(self.targets), self.first_label)
        labels[self.targets[self.targets >= 0]] = self.labels[self.targets >= 0]
        labels[self.start] = self.first_label
        return labels

    @cached_property
    def moving(self) -> Bools:
        """The states that take the ε line."""
        return np.asarray((self.targets[:, self.inputs :] >= 0).any(axis=1))

    @cached_property
    def settled(self) -> Ints:
        """The reading state that each state's ε-moves lead to, and a last `NONE` for `NONE`."""
        states = np.arange(len(self.targets))
        reached = (
            np.where(self.moving, self.targets[:, -1], states) if self.moving.any() else states
        )
        while (reached != (further := reached[reached])).any():
            reached = further
        return np.append(reached, NONE)

    @cached_property
    def steps(self) -> Ints:
        """From reading state to reading state, on each input."""
        return self.settled[self.targets[:, : self.inputs]]

    @cached_property
    def ways_in(self) -> dict[int, tuple[int, int]]:
        """Each reachable reading state's (predecessor, symbol) on a shortest way, nearest first."""
        order, rows = [int(self.settled[self.start])], self.steps.tolist()
        ways = {order[0]: (NONE, NONE)}
        for state in order:
            for symbol, target in enumerate(rows[state]):
                if target >= 0 and target not in ways:
                    ways[target] = state, symbol
                    order.append(target)
        return ways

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

    def states_along(self, words: Ints) -> Ints:
        """The reading state after each prefix, and `NONE` past the end of a word or of the run."""
        table = np.pad(self.steps, ((0, 1), (0, 1)), constant_values=NONE)
        states = np.empty((words.shape[1] + 1, len(words)), np.int64)
        states[0] = self.settled[self.start]
        for position, column in enumerate(words.T):
            states[position + 1] = table[states[position], column]
        return states.T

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


def affordable(network: Network, length: int, wanted: int) -> int:
    """Fewer words than wanted, where words are long and the network is large."""
    return int(np.clip(2e8 // ((length + 1) * network._step_cost), min(wanted, 4), wanted))


def first_differences(network: Network, script: Script, words: Ints) -> Ints:
    """For each padded word, the symbols read when the network leaves the script, or `NONE`."""
    if network._read_start().labels[0] != script.first_label:
        return np.zeros(len(words), int)
    size = max(1, _BATCH_FLOATS // len(network.start()))
    parts = [_differences(network, script, words[n : n + size]) for n in range(0, len(words), size)]
    return np.concatenate(parts or [np.zeros(0, int)])


def _differences(network: Network, script: Script, words: Ints) -> Ints:
    words = np.pad(words, ((0, 0), (0, 1)), constant_values=NONE)
    result = np.full(len(words), NONE)
    rows, read = np.arange(len(words)), np.zeros(len(words), int)
    vectors, states = network._starts(len(words)), np.full(len(words), script.start)
    while True:
        moving = script.moving[states]
        lines = np.where(moving, script.inputs, words[rows, read])
        if not (going := (lines >= 0) & (states >= 0)).all():
            rows, read, vectors, states = rows[going], read[going], vectors[going], states[going]
            moving, lines = moving[going], lines[going]
        if not len(rows):
            return result
        vectors, read = network.step(vectors, lines), read + ~moving
        wrong = network._read(vectors).labels != script.labels[states, lines]
        result[rows[wrong]] = read[wrong]
        states = np.where(wrong, NONE, script.targets[states, lines])
