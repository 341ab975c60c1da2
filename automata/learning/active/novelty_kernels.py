"""The inner loops of `novelty.py`. Contexts are hashed, and a collision only hides a new one."""

from typing import NamedTuple

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Bools, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.automata.learning.active.tree_kernels import Nodes
from neuromata.automata.tables import NONE

LONGEST_CONTEXT = 6
"""Longer ones are too many to try, and in a network too weak a difference to count."""
SLOTS, _FACTOR = 4_194_301, 2_654_435_761
"""Two primes: the size of the hash table, which takes 4 MB, and Knuth's multiplier."""


class Contexts(NamedTuple):
    seen: Bools
    decay: float
    """The factor on a context's worth for each of its symbols."""
    stepwise: bool
    """Whether a word tries the contexts that end inside it too."""


@inlined
def _hashed(key: int, number: int) -> int:
    return (key + number + 1) * _FACTOR % SLOTS


@kernel
def mark_tree(nodes: Nodes, states: Ints, seen: Bools) -> None:
    """Mark the contexts that end at an answered node."""
    for end in range(1, len(states)):
        node, key = end, 0
        for _ in range(min(LONGEST_CONTEXT, nodes.depths[end]) * (nodes.labels[end] != UNSEEN)):
            key, node = _hashed(key, nodes.symbols[node]), nodes.parents[node]
            seen[_hashed(key, states[node])] = True


@inlined
def _worth(contexts: Contexts, word: Ints, states: Ints, mark: bool) -> float:
    """The worth of the word's new contexts, for each unit of its cost."""
    total, length = 0.0, 0
    while length < len(word) and word[length] != NONE:
        length += 1
    for end in range(1 if contexts.stepwise else length, length + 1):
        key, worth = 0, 1.0
        for place in range(end - 1, max(0, end - LONGEST_CONTEXT) - 1, -1):
            key, worth = _hashed(key, word[place]), worth * contexts.decay
            slot = _hashed(key, states[place])
            total += worth * (not contexts.seen[slot])
            contexts.seen[slot] |= mark
    return total / (length + 1)


@kernel
def choose(contexts: Contexts, words: Ints, states: Ints, chosen: Ints) -> None:
    """Fill in the best row of each group of words, and mark its contexts."""
    size = len(words) // len(chosen)
    for group in range(len(chosen)):
        best = -1.0
        for row in range(group * size, (group + 1) * size):
            worth = _worth(contexts, words[row], states[row], False)
            if worth > best:
                best, chosen[group] = worth, row
        _worth(contexts, words[chosen[group]], states[chosen[group]], True)
