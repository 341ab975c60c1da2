"""What the answers kept back say: whether a table is right, and whether its errors are noise.

Each question is a choice between two error rates on those answers. Folds are added until the odds
are clear, as in Wald's sequential test.
"""

import math
from dataclasses import dataclass, field

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.held_out import Fold, HeldOut
from neuromata.automata.learning.noise import DOUBT_BITS, explains

_NEARLY_RIGHT, _WRONG = 0.04, 0.4
"""Two error rates, as shares of the way from the noise rate to that of a constant guess."""
_LEAST_WAY = 0.02
"""Keeps the two rates apart where the guess is as good as the table."""
_UNSEEN_ERRORS = 0.03
"""A table that lacks states is taken to err twice as often on fresh answers, and this much more."""
_SUPPORTING_BITS, _SUPPORTING_ANSWERS = 1.5, 75
"""What a wrong label needs. Among fewer answers, a rare state's few words look just like noise."""
_DEVIATIONS = 3
"""By how many standard deviations one count of errors must pass another, to be clearly greater."""
_PASSING_BITS, _FAILING_BITS = 5.0, -12.0
"""The odds that end the check. To fail a right table costs more than another fold."""


@dataclass(frozen=True, eq=False)
class Check:
    """What the folds so far show. The methods judge a table of the whole tree in that light.

    A search without a fold gives its shortest table, and may give a *fit*: one without errors.
    """

    whole: DescriptionLength
    table: Hypothesis
    """Of the shortest tables, the one that describes the whole tree best."""
    fit: Ints | None = None
    """The latest fit."""
    shortest: HeldOut = field(default_factory=HeldOut)
    """How the shortest tables did on their folds."""
    fitting: HeldOut = field(default_factory=HeldOut)
    """How the fits did. Where a search gave none, its shortest table stands in."""
    guessing: HeldOut = field(default_factory=HeldOut)
    """How a constant guess does."""

    def after(self, fold: Fold, shortest: Hypothesis, fit: Hypothesis | None) -> "Check":
        whole = self.whole
        return Check(
            whole,
            min(self.table, whole.of(shortest.targets), key=lambda table: table.bits),
            fit.targets if fit else self.fit,
            self.shortest + fold.errors_of(whole, shortest),
            self.fitting + fold.errors_of(whole, fit or shortest),
            self.guessing + fold.errors_of(whole, whole.guess),
        )

    @property
    def held_out(self) -> HeldOut:
        return self.fitting if self._fits_do_better else self.shortest

    def is_clear(self) -> bool:
        """Whether another fold is unlikely to change a verdict on `table`."""
        bits = self._odds_of_being_right(self.table)
        disputed = not (self.whole.fits(self.table) or self._fits_do_better or self._fits_do_worse)
        if bits > 0 and disputed:
            enough = self.shortest.size >= _SUPPORTING_ANSWERS
            return enough and min(bits, self._odds_of_noise(self.table)) >= _PASSING_BITS
        return not _FAILING_BITS < bits < _PASSING_BITS

    def is_settled(self) -> bool:
        """Whether `table` passes and no fit rivals it, so that a new search is needless."""
        unrivalled = self.fit is None or self.fitting.errors > self.shortest.errors
        sound = self.whole.fits(self.table) or (unrivalled and self._shows_noise(self.table))
        return sound and self.passes(self.table)

    def passes(self, table: Hypothesis) -> bool:
        """Whether the folds bear the table out. Unless they are clear, it must also be short."""
        bits = self._odds_of_being_right(table)
        clear = bits >= _PASSING_BITS and self.whole.fits(table)
        return clear or (bits > 0 and explains(self.whole, table))

    def bits_for_a_fit(self, table: Hypothesis) -> float:
        """How long a fit may be, and still be preferred to this table with its errors."""
        if self._shows_noise(table):
            return 0
        may_be_noise = self.passes(table) and not self._fits_do_better
        return 2 * table.bits + DOUBT_BITS if may_be_noise else math.inf

    @property
    def _fits_do_better(self) -> bool:
        return self.fitting.errors < self.shortest.errors

    @property
    def _fits_do_worse(self) -> bool:
        errors = self.shortest.errors
        return self.fitting.errors > errors + _DEVIATIONS * math.sqrt(errors + 1)

    def _shows_noise(self, table: Hypothesis) -> bool:
        enough = self.shortest.size >= _SUPPORTING_ANSWERS
        even = enough and self._odds_of_noise(table) >= _SUPPORTING_BITS
        return self._fits_do_worse or (even and self.passes(table) and not self._fits_do_better)

    def _odds_of_being_right(self, table: Hypothesis) -> float:
        noise = 0 if self._fits_do_better else table.errors / self.whole.tree.size
        way = max(self.guessing.errors / max(self.guessing.size, 1) - noise, _LEAST_WAY)
        return self.held_out.odds(noise + _NEARLY_RIGHT * way, noise + _WRONG * way)

    def _odds_of_noise(self, table: Hypothesis) -> float:
        """Noise is as common in the folds as elsewhere. Missing states cause more errors there."""
        noise = max(table.errors, 0.5) / self.whole.tree.size
        return self.shortest.odds(noise, 2 * noise + _UNSEEN_ERRORS)
