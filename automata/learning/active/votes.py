"""Counting a live system's answers, so that the majority can stand against a flake.

A *flake* is an answer that differs from the one that the system usually gives to that word. A word
with no usual answer shows that the system is nondeterministic.
"""

import math
from collections import Counter

import numpy as np
from scipy.special import bdtrc

from neuromata.automata.arrays import Ints

_RISK = 0.01
"""The chance that may remain, in a whole search, of confirming some flake."""
SPLIT = 0.25
"""A word has no usual answer if this share of its answers differ from the commonest."""


class Votes:
    """The answers that each node of a tree has had."""

    def __init__(self) -> None:
        self._counts = np.zeros(0, int)
        self.last_repeated = np.zeros(0, int)
        """For each node, the `total` when its answer was last given."""
        self.minorities: dict[int, Counter[int]] = {}
        """For each node with more than one answer, those that do not stand."""
        self.total = self.flakes = 0
        self.worst_rate = 0.0
        """The highest share of flakes that was measured for a single word."""

    @property
    def rate(self) -> float:
        """The share of all answers that the majority at their node outvotes."""
        return self.flakes / max(self.total, 1)

    @property
    def needed(self) -> int:
        """The lead that confirms an answer: one repeat, until there are flakes.

        A flake gains a lead of k before the usual answer does with odds of (p / (1 − p))ᵏ.
        """
        if not self.flakes:
            return 2
        rate = min(max(self.rate, self.worst_rate), SPLIT)
        return 1 + int(max(2, math.log(_RISK / self.total) / math.log(rate / (1 - rate))))

    def add(self, nodes: Ints, said: Ints, standing: Ints) -> list[int]:
        """Count the answers `said` at these nodes, and correct the `standing` answer of each node.

        Returns the places in `nodes` of the answers that overturned one.
        """
        if (more := len(standing) - len(self._counts)) > 0:
            self._counts = np.pad(self._counts, (0, more))
            self.last_repeated = np.pad(self.last_repeated, (0, more))
        np.add.at(self._counts, nodes, 1)
        self.total += len(nodes)
        differing = np.flatnonzero(said != standing[nodes])
        self.last_repeated[np.delete(nodes, differing)] = self.total
        cells = list(zip(nodes[differing].tolist(), said[differing].tolist(), strict=True))
        self.flakes += len(cells)
        for node, label in cells:
            self.minorities.setdefault(node, Counter())[label] += 1
        overturning = []
        for place, (node, label) in zip(differing.tolist(), cells, strict=True):
            others = self.minorities[node]
            if others[label] > (own := int(self._counts[node]) - others.total()):
                self.flakes -= others.pop(label) - own
                others[int(standing[node])], standing[node] = own, label
                overturning.append(place)
        return overturning

    def leads(self, nodes: Ints) -> Ints:
        """By how many votes each node's answer is ahead of the next."""
        leads: Ints = self._counts[nodes]
        for place, node in enumerate(nodes.tolist()):
            if others := self.minorities.get(node):
                leads[place] -= others.total() + max(others.values())
        return leads

    def tally(self, node: int, standing: int) -> Counter[int]:
        """How often a node has had each answer."""
        others = self.minorities[node]
        return Counter({standing: int(self._counts[node]) - others.total()}) + others

    def is_suspect(self, node: int) -> bool:
        """Whether a node has had far more flakes than the others explain."""
        flakes, rate = self.minorities[node].total(), max(self.rate, self.worst_rate)
        return flakes > 2 and bdtrc(flakes - 1, self._counts[node], min(rate, SPLIT / 2)) < _RISK**2
