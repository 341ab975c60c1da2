"""One attempt at a table: merge, and then search over edges. It may run in another process."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.edge_search import EdgeSearch, completed, trimmed
from neuromata.automata.learning.merging import Merged, Merger

_SWEEPS = 3
"""In a cycle: one to make copies of states, and two in which they can find their own edges."""
_PATIENCE = 2
"""Cycles without a gain before an attempt ends."""
SHORT = 1 / 4
"""Of the bits of a guess. A table this short that fits every example only needs tidying."""
_TIDY = 0.9
"""If a descent leaves this share of such a table's bits, merging has left little to sample for."""
SAME_BITS = 2.0
"""A smaller difference between two tables is no progress."""


@dataclass(frozen=True, eq=False)
class Attempt:
    measure: DescriptionLength
    start: Merger | Ints
    """A way to merge, or a table to go on from."""
    seed: int
    most_steps: int
    """For the search over edges."""
    most_bits: float = math.inf
    """A merging that comes out longer is not worth that search."""


@dataclass(frozen=True, eq=False)
class Result:
    tables: list[Ints]
    """The shortest last, after the shortest that fits every example if there is one."""
    steps: int


def attempt(plan: Attempt, stopped: Callable[[], bool] = bool) -> Result:
    """Merging leaves a few early choices wrong, and cycles of sampling and descent undo them."""
    measure, start, steps, enough = plan.measure, plan.start, 0, math.inf
    if isinstance(start, Merger):
        merged = start.run(stopped)
        best, steps = _best_beginning(measure, merged), merged.steps
        if best.bits > plan.most_bits:
            return Result([trimmed(best)], steps)
        tidying = measure.fits(best) and best.bits < SHORT * measure.guess.bits
        if tidying and not measure.tree.predicts:
            measure = replace(measure, noise=0)
            best, enough = measure.of(best.targets), _TIDY
    else:
        best = measure.of(start)
    generator, exact, limit = np.random.default_rng(plan.seed), best, steps + plan.most_steps
    sweeps = waited = 0
    while waited < _PATIENCE and steps < limit and not stopped():
        table = trimmed(best)
        spare = len(table) // 2 + 4 if sweeps else 0
        search = EdgeSearch(measure, np.pad(table, ((0, spare), (0, 0))), limit - steps, stopped)
        for _ in range(sweeps):
            search.sample(generator)
        search.descend()
        found, steps = measure.of(search.targets), steps + search.steps
        waited = waited + 1 if sweeps and found.bits > best.bits - SAME_BITS else 0
        tidy = not sweeps and found.bits > enough * best.bits
        best = min(best, found, key=lambda table: table.bits)
        exact = min(exact, found, key=lambda table: (table.errors, table.bits))
        if tidy:
            break
        sweeps = _SWEEPS
    kept = [best] if exact is best or not measure.fits(exact) else [exact, best]
    return Result([trimmed(table) for table in kept], steps)


def _best_beginning(measure: DescriptionLength, merged: Merged) -> Hypothesis:
    """A merging that went astray is sound, if at all, in the states that it found first."""
    targets, quarters = merged.targets, (4,) if merged.finished else (1, 2, 3, 4)
    sizes = {-(-len(targets) * quarter // 4) for quarter in quarters}
    tables = (np.where(targets[:size] < size, targets[:size], -1) for size in sorted(sizes))
    return min((measure.of(completed(table)) for table in tables), key=lambda table: table.bits)
