"""From counts of next symbols to probabilities that leave a little for what was not seen.

Each state is taken to allow each outcome with some chance, and to share its probability among
those by a Dirichlet distribution. That chance and the pseudocount are the likeliest for the counts.
So next to nothing is kept back where states plainly forbid symbols, and more where many are rare.
"""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.description import Hypothesis
from neuromata.automata.tables import Tables

_PSEUDOCOUNTS = 2.0 ** np.arange(-7, 6.1, 0.5)
_DENSITIES = 1 / (1 + 2.0 ** np.arange(-8, 9))
_LEAST_UNSEEN = 0.2
"""A state keeps this share of an observation for unseen symbols, as a wrong edge may bring them."""
_FITTED_CELLS = 20_000
"""This many counts of a tally are enough to fit two numbers to."""


def likeliest_pseudocount(tally: Ints) -> float:
    """Return the pseudocount of the symmetric Dirichlet under which the rows are likeliest."""
    counts, totals, outcomes = tally[tally > 0], tally.sum(axis=1), tally.shape[1]
    fits = [
        (gammaln(counts + a) - gammaln(a)).sum()
        - (gammaln(totals + outcomes * a) - gammaln(outcomes * a)).sum()
        for a in _PSEUDOCOUNTS
    ]
    return float(_PSEUDOCOUNTS[np.argmax(fits)])


def smoothed(tally: Ints) -> Floats:
    """Return positive probabilities for rows of counts, none of which is empty.

    >>> smoothed(np.array([[600, 400, 0], [0, 0, 1000]])).round(2).tolist()
    [[0.6, 0.4, 0.0], [0.0, 0.0, 1.0]]
    """
    outcomes, totals = tally.shape[1], tally.sum(axis=1, keepdims=True)
    some = tally[:: tally.size // _FITTED_CELLS + 1]
    fits = [logsumexp(_allowing(some, a, _DENSITIES), axis=2).sum(axis=1) for a in _PSEUDOCOUNTS]
    row, column = np.unravel_index(np.argmax(fits), np.shape(fits))
    pseudocount = _PSEUDOCOUNTS[row]
    posterior = softmax(_allowing(tally, pseudocount, _DENSITIES[[column]])[0], axis=1)
    seen, allowed = (tally > 0).sum(axis=1, keepdims=True), np.arange(1, outcomes + 1)
    hidden = (allowed - seen).clip(0)
    unseen = (posterior * hidden * pseudocount / (totals + allowed * pseudocount)).sum(axis=1)
    unseen = np.maximum(unseen[:, None], _LEAST_UNSEEN / totals) * (seen < outcomes)
    # Of the outcomes that a state never saw, those that many other states saw are likelier.
    spread = np.where(tally > 0, 0, (tally > 0).sum(axis=0) + 0.5)
    known = np.where(tally > 0, tally + pseudocount, 0)
    shares = known / known.sum(axis=1, keepdims=True)
    return np.asarray(
        (1 - unseen) * shares + unseen * spread / spread.sum(axis=1)[:, None].clip(0.5)
    )


def _allowing(tally: Ints, pseudocount: float, densities: Floats) -> Floats:
    """Return the log-probability of counts with n outcomes allowed, as [density, row, n − 1]."""
    outcomes, totals = tally.shape[1], tally.sum(axis=1, keepdims=True)
    seen, allowed = (tally > 0).sum(axis=1, keepdims=True), np.arange(1, outcomes + 1)
    # gammaln is infinite at 0 and below, which rules out fewer outcomes than were seen.
    ways = (
        gammaln(outcomes - seen + 1) - gammaln(allowed - seen + 1) - gammaln(outcomes - allowed + 1)
    )
    counts = (gammaln(tally + pseudocount) - gammaln(pseudocount)).sum(axis=1, keepdims=True)
    trials = gammaln(allowed * pseudocount + totals) - gammaln(allowed * pseudocount)
    chances = densities[:, None, None]
    prior = allowed * np.log(chances) + (outcomes - allowed) * np.log1p(-chances)
    return np.asarray(prior + ways + counts - trials)


def smoothed_tables(table: Hypothesis) -> Tables:
    """Return the tables of a probabilistic DFA with the table's counts, which allows every word."""
    probabilities = smoothed(table.tally)
    targets = np.where(table.uses > 0, table.targets, _safest_targets(table, probabilities))
    return Tables.probabilistic(targets, probabilities, counts=table.tally)


def _safest_targets(table: Hypothesis, probabilities: Floats) -> Ints:
    """Return for each symbol the state that is least surprised by what tends to follow it."""
    states, symbols = np.nonzero(table.uses)
    following = np.zeros((table.uses.shape[1], probabilities.shape[1]))
    np.add.at(following, symbols, probabilities[table.targets[states, symbols]])
    return np.asarray((following @ np.log(probabilities).T).argmax(axis=1))
