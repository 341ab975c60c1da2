"""Rejected words that are one small edit from an accepted word, and as long as it.

Most uniform rejected words go wrong in their first few symbols, so a model can tell them by a
shortcut. Near misses take three kinds of edit in turn. One replaces a symbol. One swaps two, which
keeps the count of each. One moves a short loop of the word's path to a later state, which catches a
model that confuses the two states. For half of the replacements and swaps, several are tried and
the one whose word stays legal longest is kept, so that no local check reveals it.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.jit import sized_kernel

_STEPS_PER_SYMBOL = 20
"""The steps spent on a word before its kind of edit is given up, for each of its symbols."""
_LEAST_STEPS = 200
_EDITS_COMPARED = 32
_RANDOM_DRAWS = 4096
_REPLACE, _SWAP, _MOVE = range(3)
_LONGEST_LOOP = 2


class Language(NamedTuple):
    targets: Ints
    """A complete table."""
    start: int
    accepting: Bools
    live: Bools
    """The states from which some word is accepted."""


def edited_to_reject(language: Language, words: Ints, generator: np.random.Generator) -> Ints:
    """Edit each accepted word so that it is rejected, and return those for which that worked.

    Words are rows of the table's columns, padded with −1.
    """
    edited, found = np.array(words, int, order="C"), np.zeros(len(words), bool)
    targets, start, accepting, live = language
    machine = targets.astype(int, order="C"), int(start), accepting.astype(bool), live.astype(bool)
    draws, lengths = generator.random((_RANDOM_DRAWS, 2)), np.count_nonzero(words >= 0, axis=1)
    sized_kernel(_edit, _STEPS_PER_SYMBOL * edited.size)(*machine, draws, lengths, edited, found)
    return np.asarray(edited[found])


def _edit(
    targets: Ints,
    start: int,
    accepting: Bools,
    live: Bools,
    draws: Floats,
    lengths: Ints,
    words: Ints,
    found: Bools,
) -> None:
    """Edit `words` in place, and mark in `found` those that are then rejected."""
    states, tried = np.full(words.shape[1] + 1, start), 0
    trial, best = np.zeros(words.shape[1], np.int64), np.zeros(words.shape[1], np.int64)
    for row, word in enumerate(words):
        length = lengths[row]
        for place in range(length):
            states[place + 1] = targets[states[place], word[place]]
        wanted = _EDITS_COMPARED if row % 2 and row % 3 != _MOVE else 1
        span, latest = (0, 0), -length - 1
        steps = effort = _STEPS_PER_SYMBOL * length + _LEAST_STEPS if length else 0
        while wanted and steps > (0 if found[row] else -effort):
            kind = row % 3 if steps > 0 else _SWAP if row % 3 == _REPLACE else _REPLACE
            where, what = draws[tried % len(draws)]
            # The golden ratio moves the places on when the draws come round again.
            first = int((where + 0.618034 * (tried // len(draws))) % 1 * length)
            stop = first + 1 if kind == _REPLACE else min(first + 1 + int(length**what), length)
            loop = 0
            for size in range(min(_LONGEST_LOOP, stop - first) if kind == _MOVE else 0, 0, -1):
                loop = size if states[first + size] == states[first] else loop
            for place in range(first, stop):
                trial[place] = word[first + (place - first + loop) % (stop - first)]
            if kind == _REPLACE:
                trial[first] = int(what * targets.shape[1])
            elif kind == _SWAP:
                trial[first], trial[stop - 1] = word[stop - 1], word[first]
            state, place = states[first], first
            # Once the run is back on the word's own, it ends as that does.
            while place < length and live[state] and (place < stop or state != states[place]):
                state, place = targets[state, (trial if place < stop else word)[place]], place + 1
            tried, steps = tried + 1, steps - (max(place, stop) - first)
            if not live[state] or (place == length and not accepting[state]):
                found[row], wanted = True, wanted - 1
                if place - stop > latest:
                    trial, best, span, latest = best, trial, (first, stop), place - stop
        for place in range(span[0], span[1]):
            word[place] = best[place]
