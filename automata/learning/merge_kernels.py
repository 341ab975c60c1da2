"""Kernels that merge the nodes of a prefix tree in place, and undo that. `merging.py` has the idea.

A node is a row of integers. It stands both for the edge into it and for the state behind that edge.
Once it has been merged, it goes on standing for the edge, and its `TARGET` names the state.

The children of a node form a list, sorted by symbol, so memory does not grow with the alphabet.
Only a red node, where most look-ups happen, has an array with a place for each symbol.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel

FIELDS = 12
CHILD, SIBLING, SYMBOL, TARGET, VOTE, LEAD, WEIGHT, TOTAL, ENDS, ENTRIES, ARRAY, HEAVIEST = range(
    FIELDS
)
"""The cells of a node.

`VOTE` is its majority class, and `LEAD` the lead of that class. `WEIGHT` words take its edge, and
`TOTAL` reach its state, where `ENDS` of them end. The last three are for red nodes: `ENTRIES` edges
have been merged into it, its children are in the cells from `ARRAY` on, and `HEAVIEST` caches its
heaviest blue child.
"""
PREVIOUS, BLUE, CHOICE, RED_COUNT = range(4)
"""The columns of a decision: the decision before it, its blue node, the number of the red state
that this node is merged into or becomes, and how many states are red afterwards."""
LOGGED, APPLIED, REDS, STEPS = range(4)
"""The places in `Forest.counts`."""
LOG_ENTRIES = 8
"""The most changes that one merge makes, for each node of the tree."""
_STALE = -1
"""In `HEAVIEST`, once the weights of the children may have changed."""
_LEAST_EVIDENCE = -15.0
"""In nats. The evidence for a right merge falls this low with a chance of at most e⁻¹⁵."""
_HINT_GAIN = 20.0
"""In nats: a hint outweighs any prior, and chance agreements."""


class Forest(NamedTuple):
    """The red states, and the trees that hang from them. A node is named by its first cell."""

    width: int
    cells: Ints
    """The nodes, and after them an array of `width` children for each red state."""
    reds: Ints
    log: Ints
    """The cell and its old value, for each change."""
    applied: Ints
    """Each decision that is in force, and the length of the log before it."""
    pairs: Ints
    """Scratch: the nodes that are still to be folded together."""
    counts: Ints


class Likelihoods(NamedTuple):
    """The tables from which the evidence for a merge is summed, in nats. Empty ones are off."""

    on_edges: bool
    votes: Floats
    """The log-likelihood of a slot by its vote and lead, less that of a class known for sure."""
    conflict: float
    """The cost of one wrong observation."""
    outcomes: Floats
    trials: Floats
    """The Dirichlet-multinomial of the next symbols, as in `edge_kernels.Prices`."""


class ChoicePriors(NamedTuple):
    """What decides beside the evidence. `Merger` explains the first three."""

    new_state_odds: float
    popularity: float
    hints: Ints
    jitter: Floats
    """A factor on each node's weight, for picking the next blue node."""


class Beam(NamedTuple):
    """Lists of decisions of one length, which share their beginnings."""

    decisions: Ints
    """All that were ever in the beam. Row 0 stands for the empty list."""
    length: int
    first: int
    """The lists end in the decisions from this row on."""
    scores: Floats
    """The log-probability of each list."""


@inlined
def _get(forest: Forest, cell: int) -> int:
    # An unsigned index spares numba's test for a negative one.
    return int(forest.cells[np.uint32(cell)])


@inlined
def _set(forest: Forest, logged: int, cell: int, value: int) -> int:
    """Change a cell, write that to the log at `logged`, and return the log's new length."""
    entry = np.uint64(logged)
    forest.log[entry, 0], forest.log[entry, 1] = cell, _get(forest, cell)
    forest.cells[np.uint32(cell)] = value
    return logged + 1


@inlined
def _undo(forest: Forest, logged: int) -> None:
    for entry in range(forest.counts[LOGGED] - 1, logged - 1, -1):
        cell, value = forest.log[np.uint64(entry), 0], forest.log[np.uint64(entry), 1]
        forest.cells[np.uint32(cell)] = value
    forest.counts[LOGGED] = logged


@inlined
def _vote_likelihood(likelihoods: Likelihoods, vote: int, lead: int) -> float:
    votes = likelihoods.votes
    return float(votes[np.uint32(vote), np.uint32(min(lead, votes.shape[1] - 1))])


@inlined
def _pool_votes(
    forest: Forest, likelihoods: Likelihoods, logged: int, kept: int, gone: int
) -> tuple[int, float]:
    """Add the votes of `gone` to `kept`. Returns the log's length, and the evidence.

    Opposite votes cancel in pairs. That is exact for two classes, and close for more.
    """
    vote, lead = _get(forest, kept + VOTE), _get(forest, kept + LEAD)
    other, against = _get(forest, gone + VOTE), _get(forest, gone + LEAD)
    gain = -_vote_likelihood(likelihoods, vote, lead)
    gain -= _vote_likelihood(likelihoods, other, against)
    if vote == other:
        lead += against
    else:
        gain -= likelihoods.conflict * min(lead, against)
        if against > lead:
            vote = other
            logged = _set(forest, logged, kept + VOTE, vote)
        lead = abs(lead - against)
    gain += _vote_likelihood(likelihoods, vote, lead)
    return _set(forest, logged, kept + LEAD, lead), gain


@inlined
def _pool_counts(
    forest: Forest, table: Floats, logged: int, kept: int, gone: int
) -> tuple[int, float]:
    """Add the cell `gone` to `kept`. Returns the log's length, and the gain by `table`."""
    count, more = _get(forest, kept), _get(forest, gone)
    gain = table[np.uint32(count + more)] - table[np.uint32(count)] - table[np.uint32(more)]
    return _set(forest, logged, kept, count + more), float(gain)


@inlined
def _merge(forest: Forest, likelihoods: Likelihoods, red: int, blue: int, trial: bool) -> float:
    """Point the blue node's edge at `red`, fold its subtree in, and return the evidence.

    A trial ends with −∞ once the evidence is too low, and skips what only later merges need.
    """
    pairs, floor = forest.pairs, _LEAST_EVIDENCE if trial else -np.inf
    voting, predicting = len(likelihoods.votes) > 0, len(likelihoods.trials) > 1
    outcomes, trials = likelihoods.outcomes, likelihoods.trials
    logged = _set(forest, forest.counts[LOGGED], blue + TARGET, red)
    pairs[0, 0], pairs[0, 1] = red, blue
    done, waiting, score = 0, 1, 0.0
    while done < waiting and score >= floor:
        kept, gone = pairs[np.uint32(done), 0], pairs[np.uint32(done), 1]
        done += 1
        if voting and not likelihoods.on_edges and _get(forest, gone + LEAD):
            logged, gain = _pool_votes(forest, likelihoods, logged, kept, gone)
            score += gain
        if predicting:
            logged, gain = _pool_counts(forest, trials, logged, kept + TOTAL, gone + TOTAL)
            score -= gain
            if _get(forest, gone + ENDS):
                logged, gain = _pool_counts(forest, outcomes, logged, kept + ENDS, gone + ENDS)
                score += gain
        array, link, child = _get(forest, kept + ARRAY), kept + CHILD, _get(forest, gone + CHILD)
        if array and child and not trial:
            logged = _set(forest, logged, kept + HEAVIEST, _STALE)
        while child:
            symbol, following = _get(forest, child + SYMBOL), _get(forest, child + SIBLING)
            if array:
                link = array + symbol
            match = _get(forest, link)
            while not array and match and _get(forest, match + SYMBOL) < symbol:
                link = match + SIBLING
                match = _get(forest, link)
            if match and (array or _get(forest, match + SYMBOL) == symbol):
                if voting and likelihoods.on_edges and _get(forest, child + LEAD):
                    logged, gain = _pool_votes(forest, likelihoods, logged, match, child)
                    score += gain
                weight, more = match + WEIGHT, child + WEIGHT
                if predicting:
                    logged, gain = _pool_counts(forest, outcomes, logged, weight, more)
                    score += gain
                elif not trial:
                    logged = _set(forest, logged, weight, _get(forest, weight) + _get(forest, more))
                pairs[np.uint32(waiting), 0] = _get(forest, match + TARGET)
                pairs[np.uint32(waiting), 1] = child
                waiting += 1
            else:
                if not array:
                    logged = _set(forest, logged, child + SIBLING, match)
                logged = _set(forest, logged, link, child)
            child = following
    forest.counts[LOGGED] = logged
    forest.counts[STEPS] += done
    return -np.inf if score < floor else score


@kernel
def promote(forest: Forest, node: int) -> None:
    """Make the node red, with an array of its children."""
    cells, number = forest.cells, forest.counts[REDS]
    array = len(forest.reds) * FIELDS + number * forest.width
    for symbol in range(forest.width):
        cells[array + symbol] = 0
    child = cells[node + CHILD]
    while child:
        cells[array + cells[child + SYMBOL]] = child
        child = cells[child + SIBLING]
    logged = _set(forest, forest.counts[LOGGED], node + ARRAY, array)
    forest.counts[LOGGED] = _set(forest, logged, node + HEAVIEST, _STALE)
    forest.reds[number] = node
    forest.counts[REDS] += 1


@kernel
def replay(forest: Forest, likelihoods: Likelihoods, beam: Beam, row: int) -> bool:
    """Put one of the beam's lists in force, keeping the decisions that already are.

    Returns False, and stops, once the log has no room for another merge.
    """
    counts, applied, decisions = forest.counts, forest.applied, beam.decisions
    shared, decision = beam.length, beam.first + row
    while shared > counts[APPLIED] or (shared and applied[shared - 1, 0] != decision):
        shared -= 1
        applied[shared, 0], decision = decision, decisions[decision, PREVIOUS]
    if shared < counts[APPLIED]:
        _undo(forest, applied[shared, 1])
        counts[REDS] = decisions[decision, RED_COUNT]
    full = len(forest.log) - LOG_ENTRIES * len(forest.reds)
    counts[APPLIED] = shared
    while counts[APPLIED] < beam.length and counts[LOGGED] <= full:
        decision, applied[counts[APPLIED], 1] = applied[counts[APPLIED], 0], counts[LOGGED]
        blue, choice = decisions[decision, BLUE], decisions[decision, CHOICE]
        if choice == counts[REDS]:
            promote(forest, blue)
        else:
            red = forest.reds[choice]
            _merge(forest, likelihoods, red, blue, False)
            entries = _get(forest, red + ENTRIES) + 1
            counts[LOGGED] = _set(forest, counts[LOGGED], red + ENTRIES, entries)
        counts[APPLIED] += 1
    return bool(counts[LOGGED] <= full)


@inlined
def _weight_if_blue(forest: Forest, jitter: Floats, node: int) -> float:
    if _get(forest, node + TARGET) != node or _get(forest, node + ARRAY):
        return 0.0
    return float(_get(forest, node + WEIGHT) * jitter[np.uint32(node) // FIELDS])


@inlined
def _heaviest_blue(forest: Forest, jitter: Floats) -> int:
    """Return the blue node with the most words, or 0 if no blue node has any."""
    blue, most = 0, 0.0
    for red in forest.reds[: forest.counts[REDS]]:
        child = _get(forest, red + HEAVIEST)
        weight = _weight_if_blue(forest, jitter, max(child, 0))
        if child and not weight:
            child, array = 0, _get(forest, red + ARRAY)
            for other in forest.cells[array : array + forest.width]:
                if other and _weight_if_blue(forest, jitter, other) > weight:
                    child, weight = other, _weight_if_blue(forest, jitter, other)
            forest.counts[LOGGED] = _set(forest, forest.counts[LOGGED], red + HEAVIEST, child)
        if weight > most:
            blue, most = child, weight
    return blue


@kernel
def extend(
    forest: Forest,
    likelihoods: Likelihoods,
    priors: ChoicePriors,
    beam: Beam,
    blues: Ints,
    decisions: Ints,
    scores: Floats,
) -> int:
    """Find every decision that may follow each of the beam's lists.

    It fills `blues` with each list's next blue node, or 0, and the other two with the decisions and
    their lists' new scores. Returns the number of decisions, or −1 if the log is too short.
    """
    counts, hints, popularity, found = forest.counts, priors.hints, priors.popularity, 0
    for row, before in enumerate(beam.scores):
        if not replay(forest, likelihoods, beam, row):
            return -1
        reds = forest.reds[: counts[REDS]]
        blues[row] = blue = _heaviest_blue(forest, priors.jitter)
        counts[STEPS] += len(reds)
        if not blue:
            continue
        logged, odds = counts[LOGGED], priors.new_state_odds
        for red in reds:
            odds += 1 + popularity * _get(forest, red + ENTRIES)
        scale = np.log(odds)
        for choice in range(len(reds) + 1):
            if choice == len(reds):
                score = np.log(priors.new_state_odds)
            else:
                red = reds[choice]
                score = _merge(forest, likelihoods, red, blue, True)
                _undo(forest, logged)
                if score == -np.inf:
                    continue
                if popularity:
                    score += np.log(1 + popularity * _get(forest, red + ENTRIES))
                if len(hints) and hints[red // FIELDS] == hints[blue // FIELDS]:
                    score += _HINT_GAIN
            decisions[found, PREVIOUS], decisions[found, BLUE] = beam.first + row, blue
            decisions[found, CHOICE] = choice
            decisions[found, RED_COUNT] = max(len(reds), choice + 1)
            scores[found] = score - scale + before
            found += 1
    return found
