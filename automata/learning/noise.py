"""Whether a table's errors are wrong labels, or the table's own fault."""

import numpy as np

from neuromata.automata.learning.description import DescriptionLength, Hypothesis

_MOST_ERRORS = 0.6
"""Of those of a constant guess: with balanced labels, 30% wrong."""
_MEMORISING = 0.9
"""A table that only lists the labels needs about as many bits as a guess with its errors."""
_DEVIATIONS = 4.0
"""By which the errors' spread over the slots may exceed what chance gives."""
_DOUBT_BITS = 10.0
"""Odds of a thousand to one that the labels are right."""


def explains(measure: DescriptionLength, table: Hypothesis) -> bool:
    """Whether the table is shorter than a list of the answers, and its errors look like noise."""
    guess = measure.guess
    if measure.tree.predicts or measure.fits(guess):
        return True
    if measure.fits(table):
        return table.bits < _MEMORISING * guess.bits
    few = table.errors <= _MOST_ERRORS * guess.errors
    return few and table.bits < guess.bits and errs_evenly(table)


def errs_evenly(table: Hypothesis) -> bool:
    """Whether the slots of a class err at one rate, by Pearson's test.

    Noise falls anywhere, while a table that confuses two states errs where it does so.
    """
    slots = np.flatnonzero(table.classes >= 0)
    classes, seen = table.classes[slots], table.tally[slots].sum(axis=1)
    errors = seen - table.tally[slots, classes]
    rates = np.bincount(classes, errors)[classes] / np.bincount(classes, seen)[classes]
    # The 1 keeps a single error in a rarely seen slot from counting for much.
    spread = ((errors - rates * seen) ** 2 / (rates * (1 - rates) * seen + 1)).sum()
    return bool(spread <= len(slots) + _DEVIATIONS * np.sqrt(2 * len(slots)))


def bits_to_beat(measure: DescriptionLength, table: Hypothesis) -> float:
    """A table that fits every example is preferred to this one, up to this many bits.

    To call a right example wrong is the worse mistake. So errors cost double, though by no more
    than the machine's own bits, which heavy noise would otherwise outweigh.
    """
    if table.errors > _MOST_ERRORS * measure.guess.errors:
        return np.inf
    errors = float(measure.error_bits[table.errors])
    doubt = max(_DOUBT_BITS, min(errors, table.bits - errors))
    return table.bits + (doubt if errs_evenly(table) else max(doubt, table.bits))
