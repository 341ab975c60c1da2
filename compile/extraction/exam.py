"""The network's answers on a fixed set of words, against which candidates are marked and mended."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.edge_search import improved, without_state
from neuromata.automata.learning.prefix_tree import PrefixTree, prefix_tree
from neuromata.automata.tables import NONE
from neuromata.neural.decoding import SILENT, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, read_states, start_states

_STATE_PRICES = (1, 4, 16)
_MOST_MENDED = 100


class Exam:
    """The words as a prefix tree, level by level, with the network's label at each node."""

    def __init__(self, network: Network, words: Ints) -> None:
        self.network, inputs = network, len(network.inputs)
        parents, symbols = [np.zeros(1, int)], [np.full(1, NONE)]
        labels, shares = [read_start(network).labels], [np.ones(1)]
        vectors, nodes, first = start_states(network, 1), np.zeros(len(words), int), 0
        for column in words.T:
            going = (column >= 0) & (nodes >= 0)
            cells, children, counts = np.unique(
                nodes[going] * inputs + column[going], return_inverse=True, return_counts=True
            )
            if not len(cells):
                break
            parents.append(first + cells // inputs)
            symbols.append(cells % inputs)
            shares.append(counts / len(words))
            first, vectors = (
                first + len(vectors),
                network.step(vectors[cells // inputs], symbols[-1]),
            )
            reading = read_states(network, vectors)
            labels.append(reading.labels)
            nodes[:], nodes[going] = (
                NONE,
                np.where(reading.output[children] < SILENT, NONE, children),
            )
        self._ends = np.cumsum([len(level) for level in parents]).tolist()
        self.parents, self.symbols, self.labels = map(np.concatenate, (parents, symbols, labels))
        self._shares: Floats = np.concatenate(shares)

    def error(self, script: AnswerTable) -> float:
        """The share of the words on which the script goes wrong somewhere."""
        targets = np.pad(script.targets, ((0, 1), (0, 0)), constant_values=NONE)
        states = np.full(len(self.parents), script.start)
        error = float(script.first_label != self.labels[0])
        for level in map(slice, self._ends, self._ends[1:]):
            cells = states[self.parents[level]], self.symbols[level]
            wrong = (cells[0] >= 0) & (script.labels[cells] != self.labels[level])
            error += self._shares[level][wrong].sum()
            states[level] = np.where(wrong, NONE, targets[cells])
        return min(error, 1.0)

    def mended(self, script: AnswerTable) -> Iterator[AnswerTable]:
        """The script with stray edges moved and states merged, at ever higher prices for a state.

        The majority of a loose cluster can point the wrong way, and a cluster can stand for
        drift. Neither survives the search by description length that training uses.
        """
        targets = script.targets
        for price in _STATE_PRICES if self._can_mend(script) else ():
            table = improved(DescriptionLength(self._tree, state_price=price), targets)
            targets = table.targets
            yield self._relabelled(script, table)

    def one_state_less(self, script: AnswerTable) -> Iterator[AnswerTable]:
        """The script without each of its states, whose ways in go wherever they fit best."""
        if self._can_mend(script):
            measure = DescriptionLength(self._tree)
            for state in range(1, len(script.targets)):
                yield self._relabelled(script, without_state(measure, script.targets, state))

    def _can_mend(self, script: AnswerTable) -> bool:
        small = len(script.targets) <= _MOST_MENDED
        return bool(
            small and (script.targets >= 0).all() and Reading.of(self.labels).output.min() >= SILENT
        )

    @cached_property
    def _tree(self) -> PrefixTree:
        classes, seen = np.unique(self.labels, return_inverse=True)
        on_edges = self.network.kind == "mealy"
        words: list[list[int]] = [[]]
        for parent, symbol in zip(
            self.parents[1:].tolist(), self.symbols[1:].tolist(), strict=True
        ):
            words.append([*words[parent], symbol])
        width = len(self.network.inputs)
        return prefix_tree(words, width, at_ends=seen, on_edges=on_edges, class_count=len(classes))

    def _relabelled(self, script: AnswerTable, table: Hypothesis) -> AnswerTable:
        """The table with the labels that most words saw, or else the script's."""
        targets, tally, on_edges = table.targets, table.tally, self._tree.on_edges
        before = script.labels.ravel() if on_edges else script.entry_labels
        said = np.where(tally.any(axis=1), np.unique(self.labels)[tally.argmax(axis=1)], before)
        labels = said.reshape(targets.shape) if on_edges else said[targets]
        return AnswerTable(
            targets, labels, 0, script.first_label if on_edges else said[0], script.inputs
        )
