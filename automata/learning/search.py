"""The search for the table that describes labels or traces best.

It runs without a fold of the words first, and that fold checks the result. A table that passes
only needs the rest of the words. Otherwise the search starts anew on them all.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.learning.check import Check
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.held_out import Fold, HeldOut, folds
from neuromata.automata.learning.noise import explains
from neuromata.automata.learning.prefix_tree import PrefixTree
from neuromata.automata.learning.searcher import Searcher

_LEAST_STEPS = 10**8
"""A small sample may take a few seconds over its folds, as each says little."""


@dataclass(frozen=True, eq=False)
class Found:
    """The best table, the measure that priced it, and what the check says of it."""

    table: Hypothesis
    measure: DescriptionLength
    held_out: HeldOut
    converged: bool


def checked_table(tree: PrefixTree, searcher: Searcher) -> Found:
    """Find the table of labels or traces, with its size and its noise rate, and check it.

    >>> from neuromata.automata.learning.prefix_tree import prefix_tree
    >>> from neuromata.automata.learning.searcher import searching
    >>> labels = [n % 3 == 0 or n == 50 for n in range(100)]
    >>> tree = prefix_tree([[0] * n for n in range(100)], 1, at_ends=labels)
    >>> with searching(0, 1.0, None, 1, None) as searcher:
    ...     found = checked_table(tree, searcher)
    >>> found.table.targets.tolist(), found.table.errors, found.converged
    ([[1], [2], [0]], 1, True)
    """
    whole, remaining = DescriptionLength(tree), folds(tree, np.random.default_rng(searcher.seed))
    check = _cross_validated(whole, remaining, searcher)
    starts = [check.table.targets] + ([] if check.fit is None else [check.fit])
    rounds = searcher.search(tree, starts, anew=not check.is_settled())
    failed = not (check.passes(check.table) or explains(whole, check.table))
    if failed and explains(whole, rounds.best):
        # The last search succeeded where the others failed, so they say nothing about its table.
        again = _cross_validated(whole, remaining, searcher)
        check = again if again.held_out.size else check
    searcher.run(rounds, rounds.fitting(check.bits_for_a_fit(rounds.best)))
    return Found(rounds.best, whole, check.held_out, check.passes(rounds.best))


def _cross_validated(
    whole: DescriptionLength, remaining: Iterator[Fold], searcher: Searcher
) -> Check:
    """Search without one fold after another, until the odds are clear or a budget is spent."""
    check, steps = Check(whole, whole.guess), 0
    with searcher.interruptible():
        for fold in () if searcher.interrupted else remaining:
            rounds = searcher.search(fold.rest, brief=True)
            shortest = rounds.best
            if not check.after(fold, shortest, None).is_clear():
                searcher.run(rounds, rounds.fitting(math.inf))
            check, steps = check.after(fold, shortest, rounds.shortest_fit), steps + rounds.steps
            if check.is_clear() or steps > max(rounds.budget, _LEAST_STEPS) or searcher.interrupted:
                break
    return check
