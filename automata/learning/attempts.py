"""One attempt at a table: merge, and then search over edges. It may run in another process."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.edge_search import EdgeSearch, completed, trimmed
from neuromata.automata.learning.merging import Merger

_SWEEPS = 3
"""In a cycle: one to make copies of states, and two in which they can find their own edges."""
_PATIENCE = 2
"""Cycles without a gain before an attempt ends."""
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


@dataclass(frozen=True, eq=False)
class Result:
    tables: list[Ints]
    """The shortest last, after the shortest that fits every example if there is one."""
    steps: int


def attempt(plan: Attempt, stopped: Callable[[], bool] = bool) -> Result:
    """Merging leaves a few early choices wrong, and cycles of sampling and descent undo them."""
    measure, merger = plan.measure, plan.start
    if isinstance(merger, Merger):
        merged = merger.run(stopped)
        trusting = merger.measure.noise == 0 and not measure.tree.predicts
        best, steps = measure.of(completed(merged.targets)), merged.steps
        if not merged.finished:
            best = _best_beginning(measure, merged.targets)
            if trusting and (measure.noise == 0 or best.bits > measure.guess.bits):
                return Result([trimmed(best)], steps)
    else:
        best, steps, trusting = measure.of(merger), 0, False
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
        best = min(best, found, key=lambda table: table.bits)
        exact = min(exact, found, key=lambda table: (table.errors, table.bits))
        if trusting and measure.fits(best):
            break
        sweeps = _SWEEPS
    kept = [best] if exact is best or not measure.fits(exact) else [exact, best]
    return Result([trimmed(table) for table in kept], steps)


def _best_beginning(measure: DescriptionLength, targets: Ints) -> Hypothesis:
    """A merging that went astray is sound, if at all, in the states that it found first."""
    sizes = {-(-len(targets) * quarters // 4) for quarters in (1, 2, 3, 4)}
    tables = (np.where(targets[:size] < size, targets[:size], -1) for size in sorted(sizes))
    return min((measure.of(completed(table)) for table in tables), key=lambda table: table.bits)
