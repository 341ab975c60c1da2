"""Judging from the sample alone whether a table's errors are wrong labels, or its own fault."""

import numpy as np

from neuromata.automata.learning.description import DescriptionLength, Hypothesis

_MOST_ERROR_SHARE = 0.6
"""Noise causes at most this share of a constant guess's errors: 30% of balanced labels."""
_MEMORISING_SHARE = 0.9
"""A fit that has this share of a constant guess's bits, or more, only lists the labels."""
TRUST_BITS = 10.0
"""The prior log-odds that all the labels are right: a thousand to one."""
_RARE_EDGES, _STATES_IF_RARE = 0.05, 4
"""If this share of the edges was barely seen, more was missed, and an error buys more states."""
_UNEVEN_BITS = 6.0
"""Noise looks this uneven in less than one sample of 64."""
_CONCENTRATIONS = 4.0 ** np.arange(-4, 2)
"""Dirichlet concentrations, for each slot. At the largest, error rates still differ by half."""
_SLIPS, _SLIP_SHARE = 2, 0.001
"""Up to this many contradictions, and this share more, say little about the other examples."""


def least_rate(measure: DescriptionLength) -> float:
    """Return the noise rate that contradicting examples prove, or 0 if they are a few slips."""
    wrong, size = measure.contradictions, measure.tree.size
    return wrong / size if wrong > _SLIPS + _SLIP_SHARE * size and not measure.tree.predicts else 0


def explains(measure: DescriptionLength, table: Hypothesis) -> bool:
    """Return whether the table beats a list of the answers, and its errors can pass for noise.

    Errors that are spread unevenly pass only if the table is far shorter.
    """
    guess = measure.guess
    if measure.tree.predicts or measure.fits(guess):
        return True
    if measure.fits(table):
        return table.bits < _MEMORISING_SHARE * guess.bits
    return _beats_a_guess(measure, table) and (errs_evenly(table) or table.bits < guess.bits / 2)


def _beats_a_guess(measure: DescriptionLength, table: Hypothesis) -> bool:
    """Return whether the table errs far less than a guess, and is shorter than a plain list."""
    guess = measure.guess
    # The guess's own bits are too many, as they price its errors as rare.
    shares = guess.tally / guess.tally.sum(axis=1, keepdims=True).clip(1)
    listing = -(guess.tally * np.log2(np.where(shares > 0, shares, 1))).sum()
    return bool(table.errors <= _MOST_ERROR_SHARE * guess.errors and table.bits < listing)


def errs_evenly(table: Hypothesis) -> bool:
    """Return whether the errors fall on the slots in proportion to their use, as noise does.

    A table that confuses two states repeats the same error instead. This compares a multinomial
    for the errors with Dirichlet-multinomials about it. Each wrong class may have its own rate.
    """
    from scipy.special import gammaln

    wrong = np.arange(table.tally.shape[1]) != table.classes[:, None]
    errors, chances = table.tally * wrong, table.tally.sum(axis=1, keepdims=True) * wrong
    slots, classes = np.nonzero(errors)
    counts, total = errors[slots, classes], max(table.errors, 1)
    shares = chances[slots, classes] / chances.sum(0)[classes] * errors.sum(0)[classes] / total
    sizes = _CONCENTRATIONS * np.count_nonzero(table.classes >= 0)
    priors = sizes[:, None] * shares
    gains = (gammaln(priors + counts) - gammaln(priors) - counts * np.log(shares)).sum(axis=1)
    gains -= gammaln(sizes + table.errors) - gammaln(sizes)
    return bool(gains.max() / np.log(2) < _UNEVEN_BITS)


def bits_allowed_for_a_fit(measure: DescriptionLength, table: Hypothesis) -> float:
    """Return how long a table without errors may be, and still be preferred to this one.

    To call a right example wrong is the worse mistake, so each error may buy a state. A rare state
    needs about that, while a wrong label needs a whole path of its own. The allowance stays near
    the machine's own bits, or else heavy noise would never be believed.
    """
    if not _beats_a_guess(measure, table):
        return np.inf
    machine = table.bits - float(measure.error_bits[table.errors])
    states = table.errors
    # Examples that contradict each other are proof of noise.
    if not measure.contradictions:
        if not errs_evenly(table):
            return 2 * table.bits + TRUST_BITS
        if np.mean(table.uses[table.uses > 0] <= 2) > _RARE_EDGES:
            states *= _STATES_IF_RARE
    allowance = min(states * machine / table.states, machine + 3 * TRUST_BITS)
    return table.bits + max(TRUST_BITS, allowance)
