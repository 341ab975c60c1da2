"""Searching long words for one on which a network leaves its machine.

Drift is an error in the hidden vector that builds up until an answer is wrong. Uniform words fall
into sinks and seldom repeat themselves, but drift builds up along cycles. So the search pumps
(repeats) the machine's cycles. Beside that, a beam search follows the words of whose answers the
network is least sure. A failing word is then shrunk by cutting pieces out of it.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import networkx as nx
import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints, as_rows
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.word_rows import (
    Paths,
    concatenated,
    cut,
    lengths_of,
    uniform_words,
)
from neuromata.automata.tables import NONE
from neuromata.compile.refutation.stepwise import failing_prefixes

_MOST_WORDS_PER_BATCH = 4000
_USUAL_WORD_LENGTH = 100
_MOST_SHORT_WORDS = 2048
_PUMPED_STATES = 64
_PUMPED_LENGTHS = 30, 120, 500
_BEAM_WIDTH = 96
_SHRUNK_WORDS = 3
_CUTS_PER_ROUND = 600
_LENGTHS_PER_BATCH = 4
"""A model of whole words is run once for each length, so a batch has few."""

_Cycle = tuple[list[int], list[int]]
"""A word that leads to some state, and a word that leads from that state back to it."""


def steps_for(teacher: Teacher, symbols: int) -> int:
    """Return the steps that this many symbols cost. A step of a live system is a whole word."""
    return symbols // _USUAL_WORD_LENGTH if teacher.live else symbols


def search_drift(
    teacher: Teacher,
    table: AnswerTable,
    steps: int,
    generator: np.random.Generator,
    known: Sequence[Ints] = (),
) -> Ints | None:
    """Return a short word on which the model leaves the table, if about `steps` find one.

    The shortest words that fail, or are already `known` to, are shrunk.
    """
    failing = []
    with teacher.budget.at_most(0.8 * teacher.budget.left):  # the rest is for shrinking
        for words in drift_words(teacher, table, steps, generator, steered=True):
            if failing := failing_prefixes(teacher, table, words):
                break
    shortest = sorted([*failing, *known], key=len)[:_SHRUNK_WORDS]
    shrunk = (shrink(teacher, table, word, generator) for word in shortest)
    return min(shrunk, key=len, default=None)


def drift_words(
    teacher: Teacher,
    table: AnswerTable,
    steps: int,
    generator: np.random.Generator,
    steered: bool = False,
) -> Iterator[Ints]:
    """Yield batches of words that are likely to show drift, which cost about `steps` to ask.

    With `steered`, some come from the beam search, which itself spends steps of the budget.
    """
    for batch in _batches(teacher, table, steps, generator, steered):
        if steps <= 0 or not len(words := teacher.affordable(batch, np.inf)):
            return
        steps -= int(teacher.prices(lengths_of(words)).sum()) + 1
        yield words


def _batches(
    teacher: Teacher, table: AnswerTable, steps: int, generator: np.random.Generator, steered: bool
) -> Iterator[Ints]:
    """Yield short words, words through every state, and then pumped cycles without end."""
    inputs, paths, share = table.inputs, Paths(table), max(steps // 12, 64)
    if not inputs:
        yield np.zeros((1, 0), int)
        return

    def fitted(words: Ints) -> Ints:
        """Return as many of the words as one batch's share of the steps pays for."""
        words = words[:, : teacher.max_length]
        if not teacher.stepwise:  # only a word's end is seen, so the ends must vary
            ends = generator.integers(words.shape[1] // 3, words.shape[1] + 1, _LENGTHS_PER_BATCH)
            words = cut(words, generator.choice(ends, len(words)))
        return words[: 1 + np.searchsorted(teacher.prices(lengths_of(words)).cumsum(), share)]

    longest = max(1, int(np.log(min(_MOST_SHORT_WORDS, share // 8)) / np.log(max(inputs, 2))))
    lengths = [longest] if teacher.stepwise else range(longest + 1)
    yield as_rows([word for n in lengths for word in product(range(inputs), repeat=n)])
    count = min(_MOST_WORDS_PER_BATCH, 1 + share // (1 + paths.depth))
    yield fitted(paths.covering_words(count // 2 + 1, 20, generator))
    # A count that overflowed shows only when it is counted down again.
    symbols = uniform_words(inputs, count // 4 + 1, 1, generator)
    runs = symbols.repeat(min(paths.depth + 3, 100), axis=1)
    yield fitted(concatenated(paths.covering_words(len(runs), 1, generator), runs))
    cycles = _cycles(table, generator)
    steered &= (teacher.recurrent or teacher.live) and not table.moving.any()
    while True:
        for length in _PUMPED_LENGTHS:
            length = min(length, max(3, teacher.max_length or length))
            most = 1 + _MOST_WORDS_PER_BATCH * _PUMPED_LENGTHS[0] // length
            yield fitted(_pumped(table, cycles, min(count, most), length, generator))
            if length == _PUMPED_LENGTHS[1] and steered:
                depth = min(150, share // (_BEAM_WIDTH * inputs))
                if len(found := _beam(teacher, table, depth, generator)):
                    yield found


def _cycles(table: AnswerTable, generator: np.random.Generator) -> list[_Cycle]:
    """Return cycles through some states: short random detours, each with a shortest way back."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    paths = Paths(table)
    graph.add_nodes_from(paths.reachable)
    rows = table.steps.tolist()
    graph.add_edges_from((s, t) for s in paths.reachable for t in rows[s] if t >= 0)
    states = generator.permutation(paths.reachable)[:_PUMPED_STATES].tolist()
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
        access = paths.words(np.array([state]))[0].tolist()
        found += [(access, list(loop)) for loop in sorted(loops)]
    return found


def _pumped(
    table: AnswerTable,
    cycles: list[_Cycle],
    count: int,
    length: int,
    generator: np.random.Generator,
) -> Ints:
    """Return words that repeat a cycle, more often a short one, and end in a random tail."""
    if not cycles:
        return Paths(table).covering_words(count, length, generator)
    odds = np.array([len(loop) ** -1.5 for _, loop in cycles])
    picks = generator.choice(len(cycles), size=count, p=odds / odds.sum()).tolist()
    spans = generator.choice(
        np.linspace(length, length // 3, _LENGTHS_PER_BATCH).astype(int), count
    )
    chosen = zip((cycles[pick] for pick in picks), spans.tolist(), strict=True)
    pumped = as_rows([access + loop * (span // len(loop) + 1) for (access, loop), span in chosen])
    extra = int((lengths_of(pumped) - spans).max()) + 12
    tails = uniform_words(table.inputs, count, extra, generator)
    return cut(concatenated(pumped, tails), spans + extra)


def _beam(teacher: Teacher, table: AnswerTable, depth: int, generator: np.random.Generator) -> Ints:
    """Return the first failing words of a beam search, or none.

    The beam keeps the prefixes with the lowest margins, shared evenly among the states.
    """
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
    teacher: Teacher, table: AnswerTable, word: Ints, generator: np.random.Generator
) -> Ints:
    """Return a failing word made shorter, by cutting out pieces while the rest still fails."""
    with teacher.budget.at_most(teacher.budget.left / 2):
        while len(word) > 1:
            firsts, stops = _cuts(len(word), generator)
            # Cutting out a cycle leaves the machine's path as it was, so those cuts go first.
            states = table.states_along(word[None])[0]
            order = np.lexsort((generator.random(len(firsts)), states[firsts] != states[stops]))
            price = teacher.prices(np.array(len(word)))
            most = np.clip(teacher.quick_steps // 10 // price, 8, _CUTS_PER_ROUND)
            cuts = as_rows([np.delete(word, slice(firsts[n], stops[n])) for n in order[:most]])
            cuts = teacher.affordable(cuts, teacher.budget.left / 2)
            if not (failing := failing_prefixes(teacher, table, cuts)):
                break
            word = failing[0]
    return word


def _cuts(length: int, generator: np.random.Generator) -> tuple[Ints, Ints]:
    """Return where each piece of a word starts and stops: all pieces, or some of a long word."""
    if length <= 300:
        return np.triu_indices(length + 1, 1)
    firsts = generator.integers(length, size=20 * _CUTS_PER_ROUND)
    return firsts, generator.integers(firsts + 1, length + 1)
