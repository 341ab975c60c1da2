"""Keeping answers back from a search, and counting the errors that its table makes on them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis, filled_classes
from neuromata.automata.learning.prefix_tree import PrefixTree

_MOST_FOLDS = 10
_FOLD_WORDS, _LEAST_SHARE = 60, 0.05
"""A fold is a tenth of a small sample. Past this many words its share sinks, down to the least."""
_IDLE = 20
"""Symbols in a tail that is too long to be chance."""


@dataclass(frozen=True)
class HeldOut:
    """How searches did on the labels, or single outputs, that were kept back from them.

    >>> print(HeldOut(size=60, errors=1))
    right on 59 of 60 answers kept back
    """

    size: int = 0
    errors: int = 0

    def __add__(self, other: "HeldOut") -> "HeldOut":
        return HeldOut(self.size + other.size, self.errors + other.errors)

    def odds(self, rate: float, other: float) -> float:
        """The log-odds, in bits, that the errors come at one rate and not at the other."""
        rate, other, right = min(rate, 0.99), min(other, 0.99), self.size - self.errors
        return self.errors * math.log2(rate / other) + right * math.log2((1 - rate) / (1 - other))

    def __str__(self) -> str:
        return f"right on {self.size - self.errors:,} of {self.size:,} answers kept back"


@dataclass(frozen=True, eq=False)
class Fold:
    """The part of a tree that a search may see, and the observations that it may not."""

    rest: PrefixTree
    kept_back: Ints
    """Places among the whole tree's observations."""

    def errors_of(self, whole: DescriptionLength, table: Hypothesis) -> HeldOut:
        """Count the errors that a table of the rest makes on what was kept back."""
        tree, states = whole.tree, whole.of(table.targets).node_states
        nodes = tree.observers[self.kept_back]
        slots = states[nodes]
        if tree.on_edges:
            slots = states[tree.parents[nodes]] * tree.width + tree.symbols[nodes]
        wrong = filled_classes(tree, table)[slots] != tree.classes[self.kept_back]
        amounts = tree.amounts[self.kept_back]
        return HeldOut(int(amounts.sum()), int(amounts[wrong].sum()))


def folds(tree: PrefixTree, generator: np.random.Generator) -> Iterator[Fold]:
    """Disjoint sets of distinct words, each with its share of every label.

    Of a trace, a fold takes only the end if the whole would be more than the fold's share. An idle
    tail does not count, as any table can foretell that a closed connection stays closed.
    """
    distinct, places = np.unique(tree.word_nodes, return_inverse=True)
    lasts = _before_idle_tails(tree, distinct) if tree.on_edges else distinct
    _, telling = tree.restricted(lasts)
    words = generator.permutation(len(distinct))
    words = words[
        np.argsort(tree.classes[tree.offsets[lasts[words]] - tree.on_edges], kind="stable")
    ]
    share = float(np.clip(_FOLD_WORDS / len(words), _LEAST_SHARE, 1 / _MOST_FOLDS))
    for first in generator.permutation(min(round(1 / share), len(words)))[:_MOST_FOLDS]:
        chosen, ends = words[first :: round(1 / share)], distinct.copy()
        ends[chosen] = lasts[chosen] if tree.on_edges else -1
        if tree.on_edges:
            for _ in range(math.ceil(share * tree.depths[lasts].sum() / len(chosen))):
                ends[chosen] = tree.parents[ends[chosen]].clip(0)
        rest, kept = tree.restricted(ends[places][ends[places] >= 0])
        if rest.size and (hidden := telling & ~kept).any():
            yield Fold(rest, np.flatnonzero(hidden))


def _before_idle_tails(tree: PrefixTree, ends: Ints) -> Ints:
    """Each trace's end, or the node before a long last stretch with one output for each input."""
    lasts = ends.copy()
    for place in np.flatnonzero(tree.depths[ends] > _IDLE):
        node = int(ends[place])
        outputs: dict[int, int] = {}
        while node:
            output = int(tree.classes[tree.offsets[node]])
            if outputs.setdefault(int(tree.symbols[node]), output) != output:
                break
            node = int(tree.parents[node])
        if node and tree.depths[ends[place]] - tree.depths[node] > _IDLE:
            lasts[place] = node
    return lasts
