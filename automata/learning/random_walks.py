"""Learning from accepted words that are runs of a system, and so random walks on its machine.

Each state of a protocol allows few symbols, so the accepted words say much more than their labels.
The labels alone would rather drop a rare state, and call its few words wrong.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, dirichlet_bits
from neuromata.automata.learning.merging import Merger

_INFORMATIVE_SHARE = 0.97
"""The words count as walks if some table's states cut the bits of their symbols to this share."""


class RandomWalks:
    """Keeps the table that describes the labels and the accepted words together best."""

    def __init__(self, labels: DescriptionLength) -> None:
        self._measure = replace(labels, walks=True)
        self.trusting = replace(self._measure, noise=0)
        """The measure of both labels and walks that allows no error."""
        self.best = self._measure.guess
        self.are_informative = False
        """Whether the states of some table have predicted the accepted words' symbols."""
        self._informative_bits = _INFORMATIVE_SHARE * self._symbol_bits(self.best.targets)

    def consider(self, tables: Iterable[Ints]) -> None:
        """Keep the best of these tables and the present one. Those that fit all come first."""
        measure = self._measure
        for table in map(measure.of, tables):
            if not self.are_informative:
                self.are_informative = self._symbol_bits(table.targets) < self._informative_bits
            self.best = min(self.best, table, key=lambda t: (not measure.fits(t), t.bits))

    def _symbol_bits(self, targets: Ints) -> float:
        """Return the bits of the accepted words' symbols, given the table's states.

        The words' ends are left out, as the states predict those in any language.
        """
        measure = self._measure
        counts = measure.run(targets)[1].walked[:, : measure.tree.width]
        outcomes, trials = dirichlet_bits(counts.sum(), measure.pseudocount, counts.shape[1])
        return float(trials[counts.sum(axis=1)].sum() - outcomes[counts].sum())


def walk_merger(plain: Merger, beam: int, repeats: bool = False) -> Merger:
    """Return a merging like `plain` that follows the accepted words, and favours busy states."""
    odds = math.sqrt(plain.new_state_odds)
    return replace(
        plain, beam=beam, new_state_odds=odds, popularity=1.0, walks=True, repeats=repeats
    )
