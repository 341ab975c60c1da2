"""Cutting a few long traces into many short ones that begin in one state.

Merging compares words that share their beginnings, and a few long traces share next to none. But
some runs of inputs and outputs are *homing*: they leave the machine in one state, wherever it was.
What follows each occurrence of such a run is a trace from that state.
"""

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.description import DescriptionLength, Hypothesis
from neuromata.automata.learning.prefix_tree import PrefixTree, prefix_tree

_MOST_TRACES, _LEAST_LENGTH = 100, 40
"""Traces are cut if they are at most this many, with this many symbols of their own on average."""
_LONGEST_RUN, _RUNS_PER_LENGTH = 12, 40
"""The commonest runs of each length are tried. The very commonest often end in several states."""
_OVERLAP = 6
"""A piece goes this many symbols into the next, which shows where its last step leads."""
_MOST_COMPARED = 1000
"""A run is judged by the `_OVERLAP` symbols after this many of its occurrences."""


def cut_at_homing_runs(tree: PrefixTree) -> PrefixTree | None:
    """Return the pieces that follow the likeliest homing run, or None if the traces need no cut.

    That is the common run whose sequels contradict each other least.
    """
    # In depth-first order a trace goes on in the next node, unless it ends.
    lasts = np.flatnonzero(tree.stops == np.arange(1, len(tree.stops) + 1))
    are_long = len(lasts) <= _MOST_TRACES and len(tree.parents) >= _LEAST_LENGTH * len(lasts)
    if not (tree.on_edges and are_long):
        return None
    outputs = tree.classes[tree.offsets[:-1].clip(max=len(tree.classes) - 1)]
    steps = (tree.symbols.astype(np.int64) + 1) * tree.class_count + outputs

    def sequels(starts: Ints, ends: Ints) -> PrefixTree:
        ends = np.minimum(ends + _OVERLAP, lasts[lasts.searchsorted(starts)])
        spans = list(map(slice, starts + 1, ends + 1))
        return prefix_tree(
            [tree.symbols[span] for span in spans],
            tree.width,
            at_steps=[outputs[span] for span in spans],
            on_edges=True,
            class_count=tree.class_count,
        )

    def disagreement(starts: Ints) -> float:
        after = sequels(starts[:_MOST_COMPARED], starts[:_MOST_COMPARED])
        repeats = after.size - len(after.parents) + 1
        return (DescriptionLength(after).contradictions + 1) / (repeats + 1)

    runs, candidates = np.zeros(len(steps), np.int64), []
    for _ in range(_LONGEST_RUN):
        longer = runs[tree.parents.clip(0)] * (steps.max() + 1) + steps
        _, runs, counts = np.unique(longer, return_inverse=True, return_counts=True)
        for run in np.argsort(-counts, kind="stable")[:_RUNS_PER_LENGTH]:
            if len(starts := np.setdiff1d(np.flatnonzero(runs == run), lasts)) > 2 * len(lasts):
                candidates.append(starts)
    if not candidates:
        return None
    starts = min(candidates, key=disagreement)
    return sequels(starts, np.append(starts[1:], len(steps)))


def with_best_start(measure: DescriptionLength, table: Hypothesis) -> Ints:
    """Return the table, begun in whichever of its states describes the measure's tree best."""

    def begun_in(state: int) -> Ints:
        swap = np.arange(len(table.targets))
        swap[[0, state]] = state, 0
        return np.asarray(swap[table.targets[swap]])

    tables = map(begun_in, np.flatnonzero(table.in_use).tolist())
    return min(tables, key=lambda targets: measure.of(targets).bits)
