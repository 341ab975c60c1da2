"""Picking the test words that try most that is new, for a live system, whose words are costly.

A hypothesis goes wrong in some *context*: a state, and the few symbols after it that show a missing
state. A context that an earlier word has passed through is not worth paying for again, and a short
one is likelier to matter than a long one, of which there are many more. The contexts that have
been tried are kept in a hash table, in which a collision only hides a new one.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.active.tree_kernels import AnswerNodes
from neuromata.automata.tables import NONE

LONGEST_CONTEXT = 6
"""Longer contexts are too many to try, and in a network too weak a difference to count."""
_HASH_SLOTS, _HASH_FACTOR = 4_194_301, 2_654_435_761
"""Two primes: the size of the hash table, which takes 4 MB, and Knuth's multiplier."""
_RELEVANT_INPUTS = 3
"""How many inputs are taken to matter in a state."""


class TriedContexts(NamedTuple):
    """The contexts of one hypothesis that have been tried, and what a new one is worth."""

    seen: Bools
    decay: float
    """The factor on a context's worth for each of its symbols."""
    stepwise: bool
    """Whether a word also tries the contexts that end inside it."""


def tried_contexts(tree: AnswerTree, table: AnswerTable) -> TriedContexts:
    """Return the contexts of a table through which the answered words have passed."""
    seen = np.zeros(_HASH_SLOTS, bool)
    _mark_answered(tree.nodes, tree.run(table)[0], seen)
    return TriedContexts(seen, _RELEVANT_INPUTS / max(table.inputs, 1), tree.teacher.stepwise)


def most_novel(tried: TriedContexts, table: AnswerTable, words: Ints, count: int) -> Ints:
    """Return the best word of each of `count` equal groups, and mark its contexts as tried."""
    words, chosen = np.array(words, int, order="C"), np.zeros(count, int)
    _choose(tried, words, table.states_along(words), chosen)
    return words[chosen]


@inlined
def _hashed(key: int, number: int) -> int:
    return (key + number + 1) * _HASH_FACTOR % _HASH_SLOTS


@kernel
def _mark_answered(nodes: AnswerNodes, states: Ints, seen: Bools) -> None:
    for end in range(1, len(states)):
        if nodes.labels[end] != UNSEEN:
            node, key = end, 0
            for _ in range(min(LONGEST_CONTEXT, nodes.depths[end])):
                key, node = _hashed(key, nodes.symbols[node]), nodes.parents[node]
                seen[_hashed(key, states[node])] = True


@inlined
def _worth(tried: TriedContexts, word: Ints, states: Ints, mark: bool) -> float:
    """Return the worth of a word's new contexts over its cost, and perhaps `mark` them as tried."""
    total, length = 0.0, 0
    while length < len(word) and word[length] != NONE:
        length += 1
    for end in range(1 if tried.stepwise else length, length + 1):
        key, worth = 0, 1.0
        for place in range(end - 1, max(0, end - LONGEST_CONTEXT) - 1, -1):
            key, worth = _hashed(key, word[place]), worth * tried.decay
            slot = _hashed(key, states[place])
            total += 0.0 if tried.seen[slot] else worth
            tried.seen[slot] |= mark
    return total / (length + 1)


@kernel
def _choose(tried: TriedContexts, words: Ints, states: Ints, chosen: Ints) -> None:
    size = len(words) // len(chosen)
    for group in range(len(chosen)):
        best = -1.0
        for row in range(group * size, (group + 1) * size):
            worth = _worth(tried, words[row], states[row], False)
            if worth > best:
                best, chosen[group] = worth, row
        _worth(tried, words[chosen[group]], states[chosen[group]], True)
