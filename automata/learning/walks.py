"""Using that a system's accepted words are its runs: random walks on the machine.

Each state of a protocol allows few symbols, so the accepted words say much more than their labels.
The labels alone would rather drop a rare state, and call its few words wrong.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, dirichlet_bits
from neuromata.automata.learning.merging import Merger

_TELLING = 0.97
"""The words count as walks if some table's states cut the bits of their symbols to this share."""


class Walks:
    """Keeps the table that describes the labels and the accepted words together best."""

    def __init__(self, labels: DescriptionLength) -> None:
        self._measure = replace(labels, walks=True)
        self.trusting = replace(self._measure, noise=0)
        self.best = self._measure.guess
        """Tables that fit every example come first."""
        self.are_telling = False
        self._telling_bits = _TELLING * self._symbol_bits(self.best.targets)

    def weigh(self, tables: Iterable[Ints]) -> None:
        measure = self._measure
        for table in map(measure.of, tables):
            if not self.are_telling:
                self.are_telling = self._symbol_bits(table.targets) < self._telling_bits
            self.best = min(self.best, table, key=lambda t: (not measure.fits(t), t.bits))

    def _symbol_bits(self, targets: Ints) -> float:
        """The ends are left out, as the states foretell those in any language."""
        measure = self._measure
        counts = measure.run(targets)[1].walked[:, : measure.tree.width]
        outcomes, trials = dirichlet_bits(counts.sum(), measure.pseudocount, counts.shape[1])
        return float(trials[counts.sum(axis=1)].sum() - outcomes[counts].sum())


def walker(plain: Merger, beam: int, repeats: bool = False) -> Merger:
    """A merging like `plain` that follows the accepted words, and favours busy states."""
    novelty = math.sqrt(plain.new_state_odds)
    return replace(
        plain, beam=beam, new_state_odds=novelty, popularity=1.0, walks=True, repeats=repeats
    )
