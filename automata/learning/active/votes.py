"""Majority votes on the answers of a live system, which may not repeat itself.

A *flake* is an answer that differs from the one that the system usually gives to that word, as
after a timeout. `Votes` counts the answers at each node, and says which majority is safe. Some
changes of answer are no flakes, and no vote can mend them: `FlakeDiagnosis` looks for those. One is
*look-ahead*, where the output for a prefix depends on the symbols that follow it.
"""

import math
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.special import bdtrc

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.teacher import Observations

_FLAKE_RISK = 0.01
"""The chance that may remain, in a whole search, of confirming some flake."""
_NONDETERMINISTIC_SHARE, _TRIAL_REPEATS = 0.25, 40
"""A word has no usual answer if this share of so many answers differ from the commonest."""
_LOOKAHEAD_CHECKS = 5
"""How many of the first flakes are checked for look-ahead, and how often each is asked for that."""


class NondeterminismError(Exception):
    """A live system has no usual answer to the word of a `node`. The `tally` counts its labels.

    If it had one that then changed, that was last given when `Votes.total` was `held_until`.
    """

    def __init__(self, node: int, tally: Counter[int], held_until: int | None = None) -> None:
        self.node, self.tally, self.held_until = node, tally, held_until


class Votes:
    """The answers that each node of a tree has had. The commonest is its *standing* answer."""

    def __init__(self) -> None:
        self._counts = np.zeros(0, int)
        self.last_repeated = np.zeros(0, int)
        """For each node, the `total` when an answer last agreed with the one then standing."""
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
    def needed_lead(self) -> int:
        """The lead in votes that confirms an answer. Until there are flakes, one repeat does.

        A flake of rate p is the first to gain a lead of k with odds of (p / (1 − p))ᵏ.
        """
        if not self.flakes:
            return 2
        rate = min(max(self.rate, self.worst_rate), _NONDETERMINISTIC_SHARE)
        return 1 + int(max(2, math.log(_FLAKE_RISK / self.total) / math.log(rate / (1 - rate))))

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
        """Return by how many votes each node's standing answer is ahead of the runner-up."""
        leads: Ints = self._counts[nodes]
        for place, node in enumerate(nodes.tolist()):
            if others := self.minorities.get(node):
                leads[place] -= others.total() + max(others.values())
        return leads

    def tally(self, node: int, standing: int) -> Counter[int]:
        """Return how often a node that has flaked has had each answer."""
        others = self.minorities[node]
        return Counter({standing: int(self._counts[node]) - others.total()}) + others

    def is_outlier(self, node: int) -> bool:
        """Return whether a node has had far more flakes than the system's rate explains."""
        flakes = self.minorities[node].total()
        rate = min(max(self.rate, self.worst_rate), _NONDETERMINISTIC_SHARE / 2)
        return flakes > 2 and bdtrc(flakes - 1, self._counts[node], rate) < _FLAKE_RISK**2


class FlakeDiagnosis:
    """Asks a word many times, to tell a flake from look-ahead, nondeterminism or a changed system.

    `ask` gives new answers along the words of some nodes, as far as the budget allows.
    Look-ahead is checked only if `stepwise`, where a query answers every prefix too.
    """

    def __init__(self, votes: Votes, ask: Callable[[Ints], Observations], stepwise: bool) -> None:
        self._votes, self._ask = votes, ask
        self._lookahead_checks_left = _LOOKAHEAD_CHECKS if stepwise else 0
        self._tried: set[int] = set()

    def examine(self, flaked: Ints, wholes: Ints, standing: Ints) -> None:
        """Check nodes that did not get their `standing` answer, as prefixes of the `wholes`."""
        if len(flaked) and self._lookahead_checks_left:
            self._lookahead_checks_left -= 1
            self._check_no_lookahead(wholes[0], flaked[0])
        for node in np.unique(flaked).tolist():
            if node not in self._tried and self._votes.is_outlier(node):
                self._tried.add(node)
                self._check_deterministic(node, int(standing[node]))

    def _check_no_lookahead(self, whole: int, prefix: int) -> None:
        """Raise if a prefix always gets one answer alone, and always another within a word."""
        again = self._ask(np.repeat([whole, prefix], _LOOKAHEAD_CHECKS)).labels
        if len(again) == 2 * _LOOKAHEAD_CHECKS:
            place = np.flatnonzero(again[-1] != UNSEEN)[-1]
            within, alone = map(set, np.split(again[:, place], 2))
            if len(within) == len(alone) == 1 and within != alone:
                raise NeuromataError(
                    "the function's outputs for a word change when more symbols follow, so no "
                    "machine that reads from left to right can give them"
                )

    def _check_deterministic(self, node: int, standing: int) -> None:
        """Raise `NondeterminismError` if new answers show no usual one, or that it has changed."""
        votes, again = self._votes, self._ask(np.full(_TRIAL_REPEATS, node)).labels
        if len(again) < _TRIAL_REPEATS:
            return
        tally, earlier = Counter(again[:, -1].tolist()), votes.tally(node, standing)
        ((usual, count),) = tally.most_common(1)
        share = 1 - count / _TRIAL_REPEATS
        votes.worst_rate = max(votes.worst_rate, share)
        if share >= _NONDETERMINISTIC_SHARE:
            raise NondeterminismError(node, tally)
        if usual != standing and earlier[standing] > votes.needed_lead:
            raise NondeterminismError(node, earlier + tally, votes.last_repeated[node])
