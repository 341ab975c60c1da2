"""Searching for a word on which a network leaves its machine.

Uniform words fall into sinks and seldom repeat themselves, but drift builds up along cycles. So
the search pumps the machine's cycles, and beside that steers towards a low output margin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.paths import Paths, as_rows
from neuromata.automata.tables import NONE
from neuromata.compile.refutation.differences import first_differences
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_states, scores_of, start_states, traits_of

_SHORT_WORDS = 2048
_PUMPED_STATES = 64
_BEAM_WIDTH = 96
_SHRUNK_WORDS = 3
_CUTS = 600
_USUAL_STEP_COST = 1000


@dataclass(frozen=True)
class Search:
    word: list[int] | None
    steps: int


def search_drift(network: Network, table: AnswerTable, budget: int, seed: int) -> Search:
    """Spend about `budget` steps of the network on finding a word, and shrink what is found."""
    generator, steps = np.random.default_rng(seed), 0
    budget = min(budget, budget * _USUAL_STEP_COST // traits_of(network).step_cost)
    for words in _attempts(network, table, budget, generator):
        found = first_differences(network, table, words)
        steps += int((words >= 0).sum()) + 1
        if (rows := np.flatnonzero(found >= 0)).size:
            shortest = rows[np.argsort(found[rows], kind="stable")[:_SHRUNK_WORDS]]
            shrunk = (
                _shrink(network, table, words[row, : found[row]], generator) for row in shortest
            )
            return Search(min(shrunk, key=len).tolist(), steps)
        if steps >= budget:
            break
    return Search(None, steps)


def _attempts(
    network: Network, table: AnswerTable, budget: int, generator: np.random.Generator
) -> Iterator[Ints]:
    """Batches of words, cheapest first."""
    inputs = table.inputs
    if not inputs:
        yield np.zeros((1, 0), int)
        return
    share = max(budget // 12, 64)
    length = max(1, int(np.log(min(_SHORT_WORDS, share // 8)) / np.log(max(inputs, 2))))
    yield np.stack(np.unravel_index(np.arange(inputs**length), (inputs,) * length), axis=1)
    deepest = Paths(table).depth
    yield Paths(table).covering_words(max(1, min(share // (deepest + 20), 2000)), 20, generator)
    cycles = _cycles(table, generator)
    while True:
        for length in (30, 120, 500):
            count = max(1, min(share // (length + deepest), 4000))
            yield _pumped(table, cycles, count, length, generator)
            if length == 120 and not table.moving.any():
                yield _beam(network, table, min(150, share // (_BEAM_WIDTH * inputs)), generator)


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


def _beam(network: Network, table: AnswerTable, depth: int, generator: np.random.Generator) -> Ints:
    """Keep the continuations that the network is least sure of, shared among the states."""
    vectors, states, words = (
        start_states(network, 1),
        np.array([table.start]),
        np.zeros((1, 0), int),
    )
    for _ in range(depth):
        rows, symbols = np.nonzero(table.targets[states, : table.inputs] >= 0)
        if not len(rows):
            break
        vectors, words = (
            network.step(vectors[rows], symbols),
            np.column_stack([words[rows], symbols]),
        )
        wrong = read_states(network, vectors).labels != table.labels[states[rows], symbols]
        if wrong.any():
            return np.asarray(words[wrong])
        states = table.targets[states[rows], symbols]
        margins = traits_of(network).decoder.margin(scores_of(network, vectors))
        order = np.lexsort((margins * generator.uniform(1, 1.02, len(rows)), states))
        ranks = np.arange(len(order)) - np.searchsorted(states[order], states[order])
        kept = order[np.lexsort((margins[order], ranks))[:_BEAM_WIDTH]]
        vectors, states, words = vectors[kept], states[kept], words[kept]
    return words[:0]


def _shrink(
    network: Network, table: AnswerTable, word: Ints, generator: np.random.Generator
) -> Ints:
    """Cut out pieces for as long as what is left still goes wrong."""
    while len(word) > 1:
        firsts, stops = (
            np.triu_indices(len(word) + 1, 1) if len(word) <= 300 else _some_cuts(word, generator)
        )
        # Cutting out a cycle leaves the machine's path as it was, so those cuts go first.
        states = table.states_along(word[None])[0]
        order = np.lexsort((generator.random(len(firsts)), states[firsts] != states[stops]))
        most = max(8, min(_CUTS, 100_000_000 // (len(word) * traits_of(network).step_cost)))
        cuts = as_rows([np.delete(word, slice(firsts[n], stops[n])) for n in order[:most]])
        found = first_differences(network, table, cuts)
        if (found < 0).all():
            break
        best = int(np.where(found < 0, len(word), found).argmin())
        word = cuts[best, : found[best]]
    return word


def _some_cuts(word: Ints, generator: np.random.Generator) -> tuple[Ints, Ints]:
    firsts = generator.integers(len(word), size=20 * _CUTS)
    return firsts, generator.integers(firsts + 1, len(word) + 1)
