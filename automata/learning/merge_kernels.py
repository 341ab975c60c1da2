"""Kernels that fold a prefix tree in place, and undo it. `merging.py` has the idea.

A node is a row of integers. Its children form a list, sorted by symbol, so memory does not grow
with the alphabet. A node stands both for the edge into it and for the state behind that edge. Once
it has been merged, it goes on standing for the edge, and its `TARGET` names the state.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel

FIELDS = 10
CHILD, SIBLING, SYMBOL, TARGET, VOTE, LEAD, WEIGHT, TOTAL, ENDS, ENTRIES = range(FIELDS)
"""`VOTE` is the majority class, and `LEAD` its lead. `WEIGHT` words take the edge; `TOTAL` reach
the state, where `ENDS` of them end. `ENTRIES` edges have been merged into it."""
LOGGED, APPLIED, REDS, STEPS = range(4)
"""The places in `Forest.counts`."""
LOG_ENTRIES = 8
"""The most changes that one fold makes, for each node of the tree."""
_HOPELESS = -15.0
"""In nats. The evidence for a right merge falls this low with a chance of at most e⁻¹⁵."""
_HINT_GAIN = 20.0
"""In nats: a hint outweighs any prior, and chance agreements."""


class Forest(NamedTuple):
    """The red states, and the trees that hang from them. A node is named by its first cell."""

    cells: Ints
    reds: Ints
    log: Ints
    """(cell, old value) for each change."""
    applied: Ints
    """For each decision in force: the blue node, its choice, and the log and reds before it."""
    pairs: Ints
    """Scratch: the nodes that are still to be folded."""
    counts: Ints


class Evidence(NamedTuple):
    """What a merge gains, in nats. Empty tables turn their kind of evidence off."""

    on_edges: bool
    votes: Floats
    """The log-likelihood of a slot by its vote and lead, less that of a class known for sure."""
    conflict: float
    """The cost of one wrong observation."""
    outcomes: Floats
    trials: Floats
    """The Dirichlet-multinomial, as in `edge_kernels.Prices`."""


class Leanings(NamedTuple):
    """What decides beside the evidence; see `Merger`."""

    novelty: float
    popularity: float
    hints: Ints
    favour: Floats
    """A factor on each node's weight, when the next blue node is picked."""


@inlined
def _set(forest: Forest, logged: int, cell: int, value: int) -> int:
    forest.log[logged, 0], forest.log[logged, 1] = cell, forest.cells[cell]
    forest.cells[cell] = value
    return logged + 1


@inlined
def _undo(forest: Forest, logged: int) -> None:
    for entry in range(forest.counts[LOGGED] - 1, logged - 1, -1):
        forest.cells[forest.log[entry, 0]] = forest.log[entry, 1]
    forest.counts[LOGGED] = logged


@inlined
def _pool_votes(
    forest: Forest, evidence: Evidence, logged: int, kept: int, gone: int
) -> tuple[int, float]:
    """Opposite votes cancel in pairs. That is exact for two classes, and close for more."""
    cells, votes, most = forest.cells, evidence.votes, evidence.votes.shape[1] - 1
    vote, lead = cells[kept + VOTE], cells[kept + LEAD]
    other, against = cells[gone + VOTE], cells[gone + LEAD]
    gain = -votes[vote, min(lead, most)] - votes[other, min(against, most)]
    if vote == other:
        lead += against
    else:
        gain -= evidence.conflict * min(lead, against)
        if against > lead:
            vote = other
            logged = _set(forest, logged, kept + VOTE, vote)
        lead = abs(lead - against)
    return _set(forest, logged, kept + LEAD, lead), gain + votes[vote, min(lead, most)]


@inlined
def _pooled(table: Floats, a: int, b: int) -> float:
    return float(table[a + b] - table[a] - table[b])


@kernel
def _fold(forest: Forest, evidence: Evidence, red: int, blue: int, floor: float) -> float:
    """Point the blue node's edge at `red`, and fold its subtree in. Returns the evidence.

    With a finite `floor` it is a trial, which ends below that and leaves needless sums out.
    """
    cells, pairs, trial = forest.cells, forest.pairs, floor > -np.inf
    voting, predicting = len(evidence.votes) > 0, len(evidence.trials) > 1
    logged = _set(forest, forest.counts[LOGGED], blue + TARGET, red)
    pairs[0, 0], pairs[0, 1] = red, blue
    done, waiting, score = 0, 1, 0.0
    while done < waiting and score >= floor:
        kept, gone = pairs[done, 0], pairs[done, 1]
        if voting and not evidence.on_edges and cells[gone + LEAD]:
            logged, votes = _pool_votes(forest, evidence, logged, kept, gone)
            score += votes
        if predicting:
            total, more = cells[kept + TOTAL], cells[gone + TOTAL]
            score -= _pooled(evidence.trials, total, more)
            logged = _set(forest, logged, kept + TOTAL, total + more)
            if cells[gone + ENDS]:
                ends, more = cells[kept + ENDS], cells[gone + ENDS]
                score += _pooled(evidence.outcomes, ends, more)
                logged = _set(forest, logged, kept + ENDS, ends + more)
        link, child = kept + CHILD, cells[gone + CHILD]
        while child:
            symbol, following, match = cells[child + SYMBOL], cells[child + SIBLING], cells[link]
            while match and cells[match + SYMBOL] < symbol:
                link = match + SIBLING
                match = cells[link]
            if match and cells[match + SYMBOL] == symbol:
                if voting and evidence.on_edges and cells[child + LEAD]:
                    logged, votes = _pool_votes(forest, evidence, logged, match, child)
                    score += votes
                weight, more = cells[match + WEIGHT], cells[child + WEIGHT]
                if predicting:
                    score += _pooled(evidence.outcomes, weight, more)
                if predicting or not trial:
                    logged = _set(forest, logged, match + WEIGHT, weight + more)
                target = cells[match + TARGET]
                pairs[waiting, 0], pairs[waiting, 1] = match if target < 0 else target, child
                waiting += 1
            else:
                logged = _set(forest, logged, child + SIBLING, match)
                logged = _set(forest, logged, link, child)
            child = following
        done += 1
    forest.counts[LOGGED] = logged
    forest.counts[STEPS] += done
    return -np.inf if score < floor else score


@kernel
def replay(forest: Forest, evidence: Evidence, decisions: Ints) -> bool:
    """Put these (blue node, number of a red state) in force, keeping those that already are.

    The number after the last red state's makes the blue node red. Returns False, and stops, once
    the log has no room for another fold.
    """
    counts, applied, shared = forest.counts, forest.applied, 0
    while (
        shared < min(counts[APPLIED], len(decisions))
        and applied[shared, 0] == decisions[shared, 0]
        and applied[shared, 1] == decisions[shared, 1]
    ):
        shared += 1
    if shared < counts[APPLIED]:
        _undo(forest, applied[shared, 2])
        counts[REDS] = applied[shared, 3]
    full = len(forest.log) - LOG_ENTRIES * len(forest.reds)
    for step in range(shared, len(decisions)):
        if counts[LOGGED] > full:
            counts[APPLIED] = step
            return False
        blue, choice = decisions[step, 0], decisions[step, 1]
        applied[step, 0], applied[step, 1] = blue, choice
        applied[step, 2], applied[step, 3] = counts[LOGGED], counts[REDS]
        if choice == counts[REDS]:
            counts[LOGGED] = _set(forest, counts[LOGGED], blue + TARGET, blue)
            forest.reds[choice] = blue
            counts[REDS] += 1
        else:
            red = forest.reds[choice]
            _fold(forest, evidence, red, blue, -np.inf)
            counts[LOGGED] = _set(
                forest, counts[LOGGED], red + ENTRIES, forest.cells[red + ENTRIES] + 1
            )
    counts[APPLIED] = len(decisions)
    return bool(counts[LOGGED] <= full)


@kernel
def weigh_choices(
    forest: Forest,
    evidence: Evidence,
    beam: Ints,
    leanings: Leanings,
    blues: Ints,
    scores: Floats,
) -> bool:
    """For each list of decisions: its heaviest blue node, or 0, and the score of each choice.

    Returns False if the log is too short.
    """
    cells, counts, hints = forest.cells, forest.counts, leanings.hints
    novelty, popularity = leanings.novelty, leanings.popularity
    for row in range(len(beam)):
        if not replay(forest, evidence, beam[row]):
            return False
        reds, blue, heaviest, odds = forest.reds[: counts[REDS]], 0, 0.0, novelty
        for red in reds:
            odds += 1 + popularity * cells[red + ENTRIES]
            child = cells[red + CHILD]
            while child:
                if cells[child + TARGET] < 0:
                    weight = cells[child + WEIGHT] * leanings.favour[child // FIELDS]
                    if weight > heaviest:
                        blue, heaviest = child, weight
                child = cells[child + SIBLING]
        blues[row] = blue
        counts[STEPS] += len(reds)
        if not blue:
            continue
        logged, scale = counts[LOGGED], np.log(odds)
        for choice, red in enumerate(reds):
            score = _fold(forest, evidence, red, blues[row], _HOPELESS)
            _undo(forest, logged)
            if popularity and score > -np.inf:
                score += np.log(1 + popularity * cells[red + ENTRIES])
            if len(hints) and hints[red // FIELDS] == hints[blue // FIELDS]:
                score += _HINT_GAIN
            scores[row, choice] = score - scale
        scores[row, len(reds)] = np.log(novelty) - scale
    return True
