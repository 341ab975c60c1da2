"""The ways to run all words of a length: with a vector for each prefix, or a run for each word.

Each finds, among the words up to a length, a shortest on which a model leaves its table. They run
millions of words, so two of them read the model directly and not through a `Teacher`, which would
compute a margin for every answer and read a shared prefix once for every word.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.teacher import Budget
from neuromata.automata.threads import core_count, over_rows
from neuromata.compile.asking.teachers import teacher_for
from neuromata.compile.refutation.stepwise import differs, failing_prefixes
from neuromata.neural.architectures.fixed import FixedNetwork
from neuromata.neural.network import Network, memory_of, read_states, start_states, traits_of
from neuromata.neural.word_model import WordModel

_KEPT_FLOATS = 8_000_000
"""32 MB of vectors are remembered, to merge equal ones. Beyond that the walk goes depth first."""
_BLOCK_FLOATS = 250_000
"""A block of vectors that stays in the CPU's cache."""
_WORDS_PER_REPORT = 2**22
_WORDS_PER_RUN = 4096

WordCounter = Callable[[int], None]
"""Is told how many further words are done."""


def tree_of(network: Network, table: AnswerTable) -> "VectorTree | WordTree":
    """Return the kind of tree that suits this model."""
    if isinstance(network, WordModel):
        return (SharingWordTree if network.shares_prefixes else WordTree)(network, table)
    return VectorTree(network, table)


def _eightfold(inputs: int) -> int:
    """Return the stride that multiplies the words by eight, so a fresh start repeats little."""
    return max(1, int(3 / np.log2(max(inputs, 2))))


@dataclass(frozen=True, eq=False)
class _Nodes:
    """Prefixes. Each `origin` is its parent's row times the number of inputs, plus its symbol."""

    vectors: Floats
    states: Ints
    origins: Ints

    def __getitem__(self, rows: Ints | Bools | slice) -> "_Nodes":
        return _Nodes(self.vectors[rows], self.states[rows], self.origins[rows])

    def __len__(self) -> int:
        return len(self.states)


class _Ending(NamedTuple):
    """Symbols that lead from the node in some row to a wrong answer. The shortest sorts first."""

    length: int
    row: int
    symbols: list[int]


class VectorTree:
    """For a recurrent network: each word takes one step, from the vector of its prefix.

    The search is breadth first while memory lasts, and drops a vector that was seen before in the
    same state. From the last level that fits, it goes depth first.
    """

    def __init__(self, network: Network, table: AnswerTable) -> None:
        self._network, self._table = network, table
        start = start_states(network, 1)
        self._size, self._seen, self._kept = max(start.size, 16), set[bytes](), 0
        self._frontier = _Nodes(start, np.array([table.start]), np.zeros(1, int))
        self._origins: list[Ints] = []
        """The origins of the nodes of each level so far."""

    def words(self, length: int) -> int:
        """Return the most words that `search` must run for this length."""
        return len(self._frontier) * int(self._table.inputs ** (length - len(self._origins)))

    def steps(self, length: int) -> int:
        """Return the steps of the network that those words take."""
        return self.words(length)

    def stride(self, length: int) -> int:
        """Return how many symbols beyond this checked length one `search` may go."""
        return 1 if self._has_room else _eightfold(self._table.inputs)

    @property
    def _has_room(self) -> bool:
        kept = self._kept + len(self._frontier) * self._table.inputs
        return kept * self._size <= _KEPT_FLOATS

    def search(self, length: int, report: WordCounter) -> list[int] | None:
        """Return a shortest wrong word of up to this length, if there is one."""
        if not length:
            return [] if self._settle(self._frontier).any() else None
        if self._has_room:
            children, wrong = self._children(self._frontier)
            report(len(self._frontier) * self._table.inputs)
            if wrong is not None:
                return self._word(wrong // self._table.inputs, [wrong % self._table.inputs])
            self._frontier = self._unseen(children)
            self._origins.append(self._frontier.origins)
            return None
        return self._depth_first(length - len(self._origins), report)

    def _word(self, row: int, ending: list[int]) -> list[int]:
        """Return the word that leads to this row of the frontier, followed by the `ending`."""
        backwards = []
        for origins in reversed(self._origins):
            row, symbol = divmod(int(origins[row]), self._table.inputs)
            backwards.append(symbol)
        return backwards[::-1] + ending

    def _unseen(self, nodes: _Nodes) -> _Nodes:
        """Return the nodes whose vector is new to their state, and remember those."""
        memory, rows = memory_of(self._network, nodes.vectors), []
        if memory.dtype.hasobject:  # such states cannot be compared, but they take up room
            self._kept += len(nodes)
            return nodes
        parts = memory, nodes.states[:, None]
        keys = np.hstack([np.ascontiguousarray(part).view(np.uint8) for part in parts])
        for row, key in enumerate(keys.view(f"V{keys.shape[1]}")[:, 0].tolist()):
            if key not in self._seen:
                self._seen.add(key)
                rows.append(row)
        self._kept += len(rows)
        return nodes[np.array(rows, int)]

    def _children(self, nodes: _Nodes) -> tuple[_Nodes, int | None]:
        """Return the nodes one symbol on whose runs go on, and the first wrong one's origin."""
        table, origins = self._table, np.arange(len(nodes) * self._table.inputs)
        rows, symbols = np.divmod(origins, max(table.inputs, 1))
        vectors = self._network.step(nodes.vectors[rows], symbols)
        cells = nodes.states[rows], symbols
        wrong = differs(read_states(self._network, vectors).labels, table.labels[cells])
        children = _Nodes(vectors, table.targets[cells], origins)
        wrong |= self._settle(children)
        if not (going := children.states >= 0).all():
            children = children[going]
        return children, int(wrong.argmax()) if wrong.any() else None

    def _settle(self, nodes: _Nodes) -> Bools:
        """Make the ε-moves in place, and return which nodes went wrong in them."""
        table, wrong = self._table, np.zeros(len(nodes), bool)
        while (rows := np.flatnonzero(table.moving[nodes.states] & (nodes.states >= 0))).size:
            cells = nodes.states[rows], np.full(len(rows), table.inputs)
            nodes.vectors[rows] = vectors = self._network.step(nodes.vectors[rows], cells[1])
            wrong[rows] |= read_states(self._network, vectors).labels != table.labels[cells]
            nodes.states[rows] = table.targets[cells]
        return wrong

    def _depth_first(self, depth: int, report: WordCounter) -> list[int] | None:
        """Return a shortest wrong word within `depth` symbols of the frontier."""
        # A model of the user's own may not bear being called from two threads.
        threads = core_count() if isinstance(self._network, FixedNetwork) else 1
        below, found = self._table.inputs**depth, list[_Ending]()
        group = max(threads, _WORDS_PER_REPORT // below)
        for first in range(0, len(self._frontier), group):
            nodes = self._frontier[first : first + group]

            def work(rows: slice, nodes: _Nodes = nodes, first: int = first) -> None:
                if best := self._below(nodes[rows], min(found).length if found else depth):
                    found.append(best._replace(row=first + rows.start + best.row))

            over_rows(work, len(nodes), threads)
            report(len(nodes) * below)
        return self._word(min(found).row, min(found).symbols) if found else None

    def _below(self, nodes: _Nodes, depth: int) -> _Ending | None:
        """Return the first of the shortest wrong endings, of up to `depth` symbols."""
        inputs, best = self._table.inputs, None
        block = 1 + _BLOCK_FLOATS // (self._size * inputs)
        for first in range(0, len(nodes), block):
            if not depth:
                break
            children, wrong = self._children(nodes[first : first + block])
            if wrong is not None:
                return _Ending(1, first + wrong // inputs, [wrong % inputs])
            if deeper := self._below(children, depth - 1):
                row, symbol = divmod(int(children.origins[deeper.row]), inputs)
                best = _Ending(deeper.length + 1, first + row, [symbol, *deeper.symbols])
                depth = deeper.length  # only a shorter one can be better
        return best


class WordTree:
    """For a model that is run on whole words. A stepwise one answers their prefixes too.

    Its public methods mean the same as those of `VectorTree`.
    """

    def __init__(self, model: WordModel, table: AnswerTable) -> None:
        self._teacher = teacher_for(model, Budget(sys.maxsize), ignore_empty=True)
        self._model, self._table = model, table

    def words(self, length: int) -> int:
        return int(self._table.inputs**length) if self._table.inputs else 0

    def steps(self, length: int) -> int:
        return self.words(length) * length

    def stride(self, length: int) -> int:
        if not self._teacher.stepwise:
            return 1
        return _eightfold(self._table.inputs) if self._table.inputs > 1 else max(length, 1)

    def search(self, length: int, report: WordCounter) -> list[int] | None:
        best, total = None, self.words(length) if length else 0
        # Word n is the digits of n, with a symbol for each digit.
        powers = self._table.inputs ** np.arange(length)[::-1]
        for first in range(0, total, _WORDS_PER_RUN):
            numbers = np.arange(first, min(first + _WORDS_PER_RUN, total))
            words = numbers[:, None] // powers % self._table.inputs
            found = self._shortest_failure(words)
            report(len(numbers))
            if found is not None and (best is None or len(found) < len(best)):
                best = found.tolist()
            if best and not self._teacher.stepwise:
                break
        return best

    def _shortest_failure(self, words: Ints) -> Ints | None:
        return next(iter(failing_prefixes(self._teacher, self._table, words)), None)


class SharingWordTree(WordTree):
    """For a model that runs each distinct prefix of a batch once. Each is also read only once."""

    def steps(self, length: int) -> int:
        return sum(map(self.words, range(length + 1)))

    def _shortest_failure(self, words: Ints) -> Ints | None:
        # The words are in order, so a prefix is new where it differs from that of the word before.
        new = np.ones(words.shape, bool)
        new[1:] = np.logical_or.accumulate(words[1:] != words[:-1], axis=1)
        lasts, rows = np.nonzero(new.T)
        scores = self._model.evaluate(words).scores[rows, lasts + 1]
        due = self._table.labels_along(words)[rows, lasts + 1]
        said = traits_of(self._model).decoder.read(scores).labels
        wrong = np.flatnonzero(differs(said, due))
        return words[rows[wrong[0]], : lasts[wrong[0]] + 1] if wrong.size else None
