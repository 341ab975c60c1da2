"""Checking a search on labels or outputs that it has not seen.

The search first runs without a *fold* of the words, and its table then answers that fold. The
errors decide whether the table is right, and whether its errors on the sample are noise. Each
question is a choice between two error rates, and folds are added until the odds are clear, as in
Wald's sequential test. If the table passes, and any errors that it has are shown to be noise, the
search on all the words starts from it. Otherwise that search also starts anew.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import (
    DescriptionLength,
    Hypothesis,
    filled_classes,
    shortest,
)
from neuromata.automata.learning.noise import TRUST_BITS, explains
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.search import SearchContext, search

_MOST_FOLDS = 10
_FOLD_WORDS, _LEAST_FOLD_SHARE = 60, 0.05
"""A fold is a tenth of the words, cut down to this many, but never less than this share."""
_LEAST_FOLD_STEPS = 10**8
"""The folds of a small sample may take this many steps together, as each says little."""
_IDLE_SYMBOLS = 20
"""A trace is in a sink if each input keeps one output over a suffix longer than this."""
_NEARLY_RIGHT, _WRONG = 0.04, 0.4
"""Two error rates, as shares of the way from the noise rate to that of a constant guess."""
_LEAST_WAY = 0.02
"""This keeps the two rates apart where the guess is as good as the table."""
_UNSEEN_ERRORS = 0.03
"""A table that lacks states is taken to err twice as often on fresh answers, and this much more."""
_NOISE_BITS, _NOISE_ANSWERS = 1.5, 75
"""To call a label wrong takes these log-odds for noise, from this many held-out answers. Among
fewer, the few words of a rare state look just like noise. Neither is needed if tables without
errors do clearly worse on the folds."""
_DEVIATIONS = 3
"""By how many standard deviations one count of errors must pass another, to be clearly greater."""
_PASSING_BITS, _FAILING_BITS = 5.0, -12.0
"""The log-odds that end the check. To fail a right table costs more than another fold."""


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


@dataclass(frozen=True, eq=False)
class CheckedTable:
    """The best table of all the words, and what the folds say of it."""

    table: Hypothesis
    measure: DescriptionLength
    held_out: HeldOut
    converged: bool
    """Whether the table passed the cross-validation."""


def checked_table(tree: PrefixTree, context: SearchContext) -> CheckedTable:
    """Find the table of labels or traces, with its size and its noise rate, and check it."""
    whole, remaining = DescriptionLength(tree), folds(tree, np.random.default_rng(context.seed))
    scores = _cross_validate(whole, remaining, context)
    given = [scores.table.targets] if scores.fit is None else [scores.table.targets, scores.fit]
    found = search(tree, context, given, anew=not scores.is_settled())
    failed = not (scores.passes(scores.table) or explains(whole, scores.table))
    if failed and explains(whole, found.best):
        # The last search succeeded where the others failed, so they say nothing about its table.
        again = _cross_validate(whole, remaining, context)
        scores = again if again.held_out.size else scores
    found.prefer_a_fit(scores.bits_allowed_for_a_fit(found.best))
    return CheckedTable(found.best, whole, scores.held_out, scores.passes(found.best))


def _cross_validate(
    whole: DescriptionLength, remaining: Iterator[Fold], context: SearchContext
) -> "_FoldScores":
    """Search without one fold after another, until the odds are clear or a budget is spent."""
    scores, steps, workers = _FoldScores(whole, whole.guess), 0, context.workers
    with workers.interruptible():
        while not workers.interrupted and (fold := next(remaining, None)):
            found = search(fold.rest, context, thorough=False)
            best = found.best
            if not scores.after(fold, best, None).are_clear():
                found.prefer_a_fit(math.inf)
            scores, steps = scores.after(fold, best, found.shortest_fit), steps + found.steps
            if scores.are_clear() or steps > max(found.budget, _LEAST_FOLD_STEPS):
                break
    return scores


@dataclass(frozen=True, eq=False)
class _FoldScores:
    """What the folds so far show. The methods judge a table of the whole tree in that light.

    Each search without a fold gives its shortest table, and may give a *fit*: one without errors.
    """

    whole: DescriptionLength
    table: Hypothesis
    """Of the shortest tables, the one that describes the whole tree best."""
    fit: Ints | None = None
    """The latest fit."""
    of_shortest: HeldOut = HeldOut()
    of_fits: HeldOut = HeldOut()
    """Where a search gave no fit, its shortest table stands in."""
    of_guess: HeldOut = HeldOut()

    def after(self, fold: Fold, best: Hypothesis, fit: Hypothesis | None) -> "_FoldScores":
        """Return the scores with one more fold, and the tables that were found without it."""
        whole = self.whole
        return _FoldScores(
            whole,
            shortest([self.table, whole.of(best.targets)]),
            fit.targets if fit else self.fit,
            self.of_shortest + fold.errors_of(whole, best),
            self.of_fits + fold.errors_of(whole, fit or best),
            self.of_guess + fold.errors_of(whole, whole.guess),
        )

    @property
    def held_out(self) -> HeldOut:
        """The score of the better kind of table."""
        return self.of_fits if self._fits_do_better else self.of_shortest

    def are_clear(self) -> bool:
        """Return whether another fold is unlikely to change a verdict on `table`."""
        bits = self._odds_of_being_right(self.table)
        disputed = not (self.whole.fits(self.table) or self._fits_do_better or self._fits_do_worse)
        if bits > 0 and disputed:
            enough = self.of_shortest.size >= _NOISE_ANSWERS
            return enough and min(bits, self._odds_of_noise(self.table)) >= _PASSING_BITS
        return not _FAILING_BITS < bits < _PASSING_BITS

    def is_settled(self) -> bool:
        """Return whether `table` passes and no fit rivals it, so that a new search is needless."""
        unrivalled = self.fit is None or self.of_fits.errors > self.of_shortest.errors
        sound = self.whole.fits(self.table) or (unrivalled and self._shows_noise(self.table))
        return sound and self.passes(self.table)

    def passes(self, table: Hypothesis) -> bool:
        """Return whether the folds favour the table, and it `explains` the sample.

        A table without errors need not explain it, if the odds reach `_PASSING_BITS`.
        """
        bits = self._odds_of_being_right(table)
        clear = bits >= _PASSING_BITS and self.whole.fits(table)
        return clear or (bits > 0 and explains(self.whole, table))

    def bits_allowed_for_a_fit(self, table: Hypothesis) -> float:
        """Return the description length up to which a table without errors beats this one."""
        if self._shows_noise(table):
            return 0
        may_be_noise = self.passes(table) and not self._fits_do_better
        return 2 * table.bits + TRUST_BITS if may_be_noise else math.inf

    @property
    def _fits_do_better(self) -> bool:
        return self.of_fits.errors < self.of_shortest.errors

    @property
    def _fits_do_worse(self) -> bool:
        errors = self.of_shortest.errors
        return self.of_fits.errors > errors + _DEVIATIONS * math.sqrt(errors + 1)

    def _shows_noise(self, table: Hypothesis) -> bool:
        """Return whether the folds support calling the table's errors wrong labels."""
        enough = self.of_shortest.size >= _NOISE_ANSWERS
        likely = enough and self._odds_of_noise(table) >= _NOISE_BITS
        return self._fits_do_worse or (likely and self.passes(table) and not self._fits_do_better)

    def _odds_of_being_right(self, table: Hypothesis) -> float:
        """Return the log-odds that the table is nearly right, and not wrong."""
        noise = 0 if self._fits_do_better else table.errors / self.whole.tree.size
        way = max(self.of_guess.errors / max(self.of_guess.size, 1) - noise, _LEAST_WAY)
        return _log_odds(self.held_out, noise + _NEARLY_RIGHT * way, noise + _WRONG * way)

    def _odds_of_noise(self, table: Hypothesis) -> float:
        """Return the log-odds that the table's errors are noise, and not due to missing states.

        Noise is as common in the folds as elsewhere, while missing states cause more errors there.
        """
        noise = max(table.errors, 0.5) / self.whole.tree.size
        return _log_odds(self.of_shortest, noise, 2 * noise + _UNSEEN_ERRORS)


def _log_odds(score: HeldOut, rate: float, other: float) -> float:
    """Return the log-odds, in bits, that the errors come at one rate and not at the other."""
    rate, other, right = min(rate, 0.99), min(other, 0.99), score.size - score.errors
    return score.errors * math.log2(rate / other) + right * math.log2((1 - rate) / (1 - other))


def folds(tree: PrefixTree, generator: np.random.Generator) -> Iterator[Fold]:
    """Yield folds that keep back disjoint sets of distinct words, with a share of every label.

    Of a trace, a fold takes only the end if the whole would be more than the fold's share. What
    follows a sink does not count, as any table can predict that a closed connection stays closed.
    """
    distinct, places = np.unique(tree.word_nodes, return_inverse=True)
    lasts = _before_sinks(tree, distinct) if tree.on_edges else distinct
    _, informative = tree.restricted(lasts)
    firsts = tree.offsets[lasts]
    answers = tree.classes[firsts - 1 if tree.on_edges else firsts]
    words = generator.permutation(len(distinct))
    words = words[np.argsort(answers[words], kind="stable")]
    share = float(np.clip(_FOLD_WORDS / len(words), _LEAST_FOLD_SHARE, 1 / _MOST_FOLDS))
    stride = round(1 / share)
    for first in generator.permutation(min(stride, len(words)))[:_MOST_FOLDS]:
        chosen, ends = words[first::stride], distinct.copy()
        if tree.on_edges:
            ends[chosen] = lasts[chosen]
            for _ in range(math.ceil(share * tree.depths[lasts].sum() / len(chosen))):
                ends[chosen] = tree.parents[ends[chosen]].clip(0)
        else:
            ends[chosen] = -1
        rest, kept = tree.restricted(ends[places][ends[places] >= 0])
        if rest.size and (hidden := informative & ~kept).any():
            yield Fold(rest, np.flatnonzero(hidden))


def _before_sinks(tree: PrefixTree, ends: Ints) -> Ints:
    """Return each trace's end, or the node before a long last stretch with one output per input."""
    lasts = ends.copy()
    for place in np.flatnonzero(tree.depths[ends] > _IDLE_SYMBOLS):
        node = int(ends[place])
        outputs: dict[int, int] = {}
        while node:
            output = int(tree.classes[tree.offsets[node]])
            if outputs.setdefault(int(tree.symbols[node]), output) != output:
                break
            node = int(tree.parents[node])
        if node and tree.depths[ends[place]] - tree.depths[node] > _IDLE_SYMBOLS:
            lasts[place] = node
    return lasts
