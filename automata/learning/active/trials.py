"""Asking a word many times, to tell a flake from look-ahead, nondeterminism or a change."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.learning.active.votes import SPLIT, Votes
from neuromata.automata.learning.teacher import Answers

_PROBES = 5
"""So many of the first flakes are asked so many times, to see whether they come from look-ahead."""
_TRIAL = 40
"""The times that a word is asked, to see whether it has a usual answer."""


class NondeterminismError(Exception):
    """A live system has no usual answer to a node's word. The `tally` counts its labels.

    If it had one that then changed, that was last given after `held_until` answers.
    """

    def __init__(self, node: int, tally: Counter[int], held_until: int | None = None) -> None:
        self.node, self.tally, self.held_until = node, tally, held_until


class Trials:
    """`ask` gives new answers along the words of some nodes, as far as the budget allows."""

    def __init__(self, votes: Votes, ask: Callable[[Ints], Answers], stepwise: bool) -> None:
        self._votes, self._ask = votes, ask
        self._probes_left = _PROBES * stepwise
        self._tried: set[int] = set()

    def look_into(self, wholes: Ints, flaked: Ints, standing: Ints) -> None:
        """The `flaked` nodes got an answer other than the `standing` one, within these `wholes`."""
        if len(flaked) and self._probes_left:
            self._probes_left -= 1
            self._check_causal(wholes[0], flaked[0])
        for node in np.unique(flaked).tolist():
            if node not in self._tried and self._votes.is_suspect(node):
                self._tried.add(node)
                self._check_deterministic(node, int(standing[node]))

    def _check_causal(self, whole: int, prefix: int) -> None:
        """A word must not always contradict what its prefix is answered alone."""
        again = self._ask(np.repeat([whole, prefix], _PROBES)).labels
        if len(again) == 2 * _PROBES:
            within, alone = np.split(again[:, np.flatnonzero(again[-1] != UNSEEN)[-1]], 2)
            if not np.ptp(within) and not np.ptp(alone) and within[0] != alone[0]:
                raise NeuromataError(
                    "the function's outputs for a word change when more symbols follow, so no "
                    "machine that reads from left to right can give them"
                )

    def _check_deterministic(self, node: int, standing: int) -> None:
        """Raise `NondeterminismError` if a fresh trial finds no usual answer, or a new one."""
        votes, again = self._votes, self._ask(np.full(_TRIAL, node)).labels
        if len(again) < _TRIAL:
            return
        tally, earlier = Counter(again[:, -1].tolist()), votes.tally(node, standing)
        ((usual, count),) = tally.most_common(1)
        votes.worst_rate = max(votes.worst_rate, share := 1 - count / _TRIAL)
        if share >= SPLIT:
            raise NondeterminismError(node, tally)
        if usual != standing and earlier[standing] > votes.needed:
            raise NondeterminismError(node, earlier + tally, votes.last_repeated[node])
