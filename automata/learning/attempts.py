"""One attempt to find a short table.

An attempt merges states and then searches over the edges of the result, or it searches on from a
given table. It depends on nothing but its own fields, so it may run in another process.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis, shortest
from neuromata.automata.learning.edge_search import EdgeSearch, completed, trimmed
from neuromata.automata.learning.merging import Merged, Merger

SHORT_SHARE = 1 / 4
"""A table is *short* if it has at most this share of the bits of a constant guess."""
SAME_BITS = 2.0
"""A smaller difference between two tables is no progress."""
_SWEEPS_PER_CYCLE = 3
"""One sweep of sampling makes copies of states, and two let the copies find their own edges."""
_MOST_IDLE_CYCLES = 2
"""An attempt ends after this many cycles of sampling and descent without progress."""
_CLEAN_MERGE_SHARE = 0.9
"""If the first descent leaves this share of a short fit's bits, sampling has little to undo."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """The plan of one attempt."""

    measure: DescriptionLength
    start: Merger | Ints
    """A way to merge, or a table to go on from."""
    seed: int
    most_steps: int
    """The budget of the search over edges."""
    most_bits: float = math.inf
    """If merging gives a longer table, the search over edges is left out."""


@dataclass(frozen=True, eq=False)
class AttemptResult:
    """The tables that an attempt found, and the steps of work that it took."""

    tables: list[Ints]
    """The last is the shortest. If that errs, the shortest fit comes before it, if there is one."""
    steps: int


def attempt(plan: Attempt, stopped: Callable[[], bool] = bool) -> AttemptResult:
    """Merge, and then undo its wrong early choices by cycles of sampling and descent."""
    measure, steps, is_short_fit = plan.measure, 0, False
    if isinstance(plan.start, Merger):
        merged = plan.start.run(stopped)
        best, steps = _best_beginning(measure, merged), merged.steps
        if best.bits > plan.most_bits:
            return AttemptResult([trimmed(best)], steps)
        if measure.fits(best) and not measure.tree.predicts:
            is_short_fit = best.bits < SHORT_SHARE * measure.guess.bits
        if is_short_fit:
            measure = replace(measure, noise=0)
            best = measure.of(best.targets)
    else:
        best = measure.of(plan.start)
    generator, limit = np.random.default_rng(plan.seed), steps + plan.most_steps
    # The first cycle only descends.
    least_wrong, sweeps, idle = best, 0, 0
    while idle < _MOST_IDLE_CYCLES and steps < limit and not stopped():
        table = trimmed(best)
        if sweeps:
            spare_states = np.zeros((len(table) // 2 + 4, table.shape[1]), int)
            table = np.vstack([table, spare_states])
        search = EdgeSearch(measure, table, limit - steps, stopped)
        for _ in range(sweeps):
            search.sample(generator)
        search.descend()
        found, bits_before = measure.of(search.targets), best.bits
        best, steps = shortest([best, found]), steps + search.steps
        least_wrong = min(least_wrong, found, key=lambda table: (table.errors, table.bits))
        if is_short_fit and not sweeps and found.bits > _CLEAN_MERGE_SHARE * bits_before:
            break
        idle = idle + 1 if sweeps and found.bits > bits_before - SAME_BITS else 0
        sweeps = _SWEEPS_PER_CYCLE
    kept = [least_wrong, best] if least_wrong is not best and measure.fits(least_wrong) else [best]
    return AttemptResult([trimmed(table) for table in kept], steps)


def _best_beginning(measure: DescriptionLength, merged: Merged) -> Hypothesis:
    """Return the merged table, or if merging did not finish, its best first quarters.

    A merging that went astray is sound, if at all, in the states that it found first.
    """
    targets, quarters = merged.targets, (4,) if merged.finished else (1, 2, 3, 4)
    sizes = {math.ceil(len(targets) * quarter / 4) for quarter in quarters}
    tables = (np.where(targets[:size] < size, targets[:size], -1) for size in sorted(sizes))
    return shortest(measure.of(completed(table)) for table in tables)
