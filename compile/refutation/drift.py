"""Searching for a word on which a network leaves its machine.

Uniform words fall into sinks and seldom repeat themselves, but drift builds up along cycles. So
the search pumps the machine's cycles, and beside that steers towards a low output margin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product

import networkx as nx
import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.paths import Paths, as_rows, concatenated, cut, uniform_words
from neuromata.automata.learning.teacher import Budget
from neuromata.automata.tables import NONE
from neuromata.compile.refutation.differences import failing_prefixes
from neuromata.compile.teachers import USUAL_STEP_COST, NetworkTeacher, teacher_for
from neuromata.neural.network import Network
from neuromata.neural.readouts import traits_of
from neuromata.neural.word_model import WordModel

_MOST_WORDS = 4000
_USUAL_LENGTH = 100
_SHORT_WORDS = 2048
_PUMPED_STATES = 64
_BEAM_WIDTH = 96
_SHRUNK_WORDS = 3
_CUTS = 600


@dataclass(frozen=True)
class Search:
    word: list[int] | None
    steps: int


def search_drift(
    network: Network, table: AnswerTable, budget: int, seed: int, ignore_empty: bool = False
) -> Search:
    """Put about `budget` symbols to the network, and fewer if it is slow."""
    steps = min(budget, budget * USUAL_STEP_COST // traits_of(network).step_cost)
    if isinstance(network, WordModel) and network.counts_words:
        steps //= _USUAL_LENGTH
    # The rest is for shrinking what is found.
    teacher = teacher_for(network, Budget(10 * budget), ignore_empty)
    word = drift_word(teacher, table, steps, np.random.default_rng(seed))
    return Search(None if word is None else word.tolist(), teacher.budget.spent)


def drift_word(
    teacher: NetworkTeacher, table: AnswerTable, steps: int, generator: np.random.Generator
) -> Ints | None:
    """Search for about this many steps, and shrink what is found."""
    failing: list[Ints] = []
    with teacher.budget.share(0.8, needed=False):
        for words in map(teacher.affordable, _attempts(teacher, table, steps, generator)):
            failing = failing_prefixes(teacher, table, words)
            steps -= int(teacher.word_prices(words).sum()) + 1
            if failing or steps <= 0 or not len(words):
                break
    shrunk = (shrink(teacher, table, word, generator) for word in failing[:_SHRUNK_WORDS])
    return min(shrunk, key=len, default=None)


def _attempts(
    teacher: NetworkTeacher, table: AnswerTable, steps: int, generator: np.random.Generator
) -> Iterator[Ints]:
    """Batches of words, cheapest first."""
    inputs, paths, share = table.inputs, Paths(table), max(steps // 12, 64)
    if not inputs:
        yield np.zeros((1, 0), int)
        return

    def fitted(words: Ints) -> Ints:
        """A share of the steps. Where only a word's end is seen, the ends must vary."""
        words = words[:, : teacher.max_length]
        if not teacher.stepwise:
            lengths = (words >= 0).sum(axis=1)
            words = cut(words, generator.integers(lengths // 3, lengths + 1))
        return words[: 1 + np.searchsorted(teacher.word_prices(words).cumsum(), share)]

    longest = max(1, int(np.log(min(_SHORT_WORDS, share // 8)) / np.log(max(inputs, 2))))
    lengths = [longest] if teacher.stepwise else range(longest + 1)
    yield as_rows([word for n in lengths for word in product(range(inputs), repeat=n)])
    count = min(_MOST_WORDS, 1 + share // int(teacher.price(paths.depth) + paths.depth))
    yield fitted(paths.covering_words(count // 2 + 1, 20, generator))
    # A count that overflowed shows only when it is counted down again.
    runs = uniform_words(inputs, count // 4 + 1, 1, generator).repeat(
        min(paths.depth + 3, 100), axis=1
    )
    yield fitted(concatenated(paths.covering_words(len(runs), 1, generator), runs))
    cycles = _cycles(table, generator)
    while True:
        for length in (30, 120, 500):
            length = min(length, max(3, teacher.max_length or length))
            yield fitted(
                _pumped(
                    table, cycles, min(count, 1 + _MOST_WORDS * 30 // length), length, generator
                )
            )
            if length == 120 and teacher.price(length) == 1 and not table.moving.any():
                depth = min(150, share // (_BEAM_WIDTH * inputs))
                if len(found := _beam(teacher, table, depth, generator)):
                    yield found


def _cycles(
    table: AnswerTable, generator: np.random.Generator
) -> list[tuple[list[int], list[int]]]:
    """(access word, closed walk): short random detours from a state, each with a way back."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    paths = Paths(table)
    graph.add_nodes_from(paths.ways_in)
    rows = table.steps.tolist()
    graph.add_edges_from((s, t) for s in paths.ways_in for t in rows[s] if t >= 0)
    states = generator.permutation(list(paths.ways_in))[:_PUMPED_STATES].tolist()
    found = []
    for state in states:
        loops, ways_back = set(), {state: [state]}
        detours = [[symbol] for symbol in generator.permutation(table.inputs)[:32].tolist()]
        for length in generator.integers(2, 7, size=max(16, 400 // len(states))):
            detours.append(generator.integers(table.inputs, size=length).tolist())
        for detour in detours:
            end = state
            for symbol in detour:
                end = rows[end][symbol] if end >= 0 else NONE
            if end >= 0 and end not in ways_back:
                try:
                    ways_back[end] = nx.bidirectional_shortest_path(graph, end, state)
                except nx.NetworkXNoPath:
                    ways_back[end] = []
            if ways_back.get(end):
                loops.add((*detour, *(rows[a].index(b) for a, b in pairwise(ways_back[end]))))
        access = paths.access(state)
        found += [(access, list(loop)) for loop in sorted(loops)]
    return found


def _pumped(
    table: AnswerTable,
    cycles: list[tuple[list[int], list[int]]],
    count: int,
    length: int,
    generator: np.random.Generator,
) -> Ints:
    """Reach a state, repeat one of its cycles, and add a random tail. Short cycles come oftener."""
    if not cycles:
        return Paths(table).covering_words(count, length, generator)
    odds = np.array([len(loop) ** -1.5 for _, loop in cycles])
    picks = generator.choice(len(cycles), size=count, p=odds / odds.sum()).tolist()
    spans = generator.integers(length // 3, length, size=count).tolist()
    tails = generator.integers(table.inputs, size=(count, 12)).tolist()
    return as_rows(
        [
            cycles[pick][0] + cycles[pick][1] * (span // len(cycles[pick][1]) + 1) + tail
            for pick, span, tail in zip(picks, spans, tails, strict=True)
        ]
    )


def _beam(
    teacher: NetworkTeacher, table: AnswerTable, depth: int, generator: np.random.Generator
) -> Ints:
    """Keep the continuations that the network is least sure of, shared among the states."""
    reached, states, words = teacher.root(), np.array([table.start]), np.zeros((1, 0), int)
    for _ in range(min(depth, teacher.max_length or depth)):
        rows, symbols = np.nonzero(table.targets[states, : table.inputs] >= 0)
        if not len(rows):
            break
        reached = teacher.extend(reached[rows], symbols)
        words, seen = np.column_stack([words[rows], symbols]), teacher.observe(reached)
        if (wrong := seen.labels != table.labels[states[rows], symbols]).any():
            return np.asarray(words[wrong])
        states = table.targets[states[rows], symbols]
        order = np.lexsort((seen.margins * generator.uniform(1, 1.02, len(rows)), states))
        ranks = np.arange(len(order)) - np.searchsorted(states[order], states[order])
        kept = order[np.lexsort((seen.margins[order], ranks))[:_BEAM_WIDTH]]
        reached, states, words = reached[kept], states[kept], words[kept]
    return words[:0]


def shrink(
    teacher: NetworkTeacher, table: AnswerTable, word: Ints, generator: np.random.Generator
) -> Ints:
    """Cut out pieces for as long as what is left still goes wrong."""
    with teacher.budget.share(0.5, needed=False):
        while len(word) > 1:
            firsts, stops = _cuts(len(word), generator)
            # Cutting out a cycle leaves the machine's path as it was, so those cuts go first.
            states = table.states_along(word[None])[0]
            order = np.lexsort((generator.random(len(firsts)), states[firsts] != states[stops]))
            most = np.clip(teacher.quick_steps // 4 // teacher.word_prices(word[None])[0], 8, _CUTS)
            cuts = as_rows([np.delete(word, slice(firsts[n], stops[n])) for n in order[:most]])
            if not (failing := failing_prefixes(teacher, table, teacher.affordable(cuts, 0.5))):
                break
            word = failing[0]
    return word


def _cuts(length: int, generator: np.random.Generator) -> tuple[Ints, Ints]:
    """The firsts and stops of all pieces, or of some in a long word."""
    if length <= 300:
        return np.triu_indices(length + 1, 1)
    firsts = generator.integers(length, size=20 * _CUTS)
    return firsts, generator.integers(firsts + 1, length + 1)
