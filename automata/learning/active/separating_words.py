"""Two ways to find a word that tells a transition's prefix from the centre of its target."""

from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.active.observation_table import (
    Clustering,
    ObservationTable,
    Symbols,
)
from neuromata.automata.learning.paths import as_rows
from neuromata.automata.learning.teacher import Prefixes
from neuromata.automata.tables import NONE

LONGEST = 6
"""Of the words that the beam tries. Longer ones would be too weak to count."""
_CROWDING = 0.5
"""Each further word into one state counts this much of the last, or they crowd out the rest."""
_PREFIXES_AT_ONCE = 20_000

Pair = tuple[int, int]
"""Two rows of the table."""


@dataclass(frozen=True, order=True)
class Separation:
    strength: float
    word: Symbols
    pair: Pair


def from_counterexamples(
    observations: ObservationTable, clustering: Clustering, words: list[Ints]
) -> list[Separation]:
    """Replace ever more of each word by the centre that it leads to (Rivest and Schapire).

    That starts at the teacher's answer and ends at the table's. Where the answer flips, the
    rest of the word tells a transition's prefix from its target's centre.
    """
    if not words:
        return []
    table, rows, rests = clustering.table, [], []
    for word in words:
        states = table.states_along(word[None])[0]
        for cut in range(len(word) - 1):
            left = clustering.successors[states[cut], word[cut]]
            if left != (right := clustering.centres[states[cut + 1]]):
                rows.append((left, right))
                rests.append(word[cut + 1 :])
    if not rows:
        return []
    endings = as_rows(rests).repeat(2, axis=0)
    seen = observations.teacher.after(observations.prefixes[np.ravel(rows)], endings)
    strengths = observations.strength(seen, (endings >= 0).sum(axis=1)).reshape(-1, 2).min(axis=1)
    labels = seen.labels.reshape(-1, 2)
    flips = np.flatnonzero((labels[:, 0] != labels[:, 1]) & (labels != UNSEEN).all(axis=1))
    return [Separation(float(strengths[n]), tuple(rests[n].tolist()), rows[n]) for n in flips]


def from_hidden_vectors(
    observations: ObservationTable, clustering: Clustering, pairs: dict[Pair, int], width: int
) -> list[Separation]:
    """For each pair, given with its state, the strongest word that a beam of this width finds.

    Most of a protocol's states show only after a few particular inputs in a row, which random
    words seldom hit. The beam follows the words that keep the two hidden vectors farthest apart.
    """
    keys, size = list(pairs), 1 + _PREFIXES_AT_ONCE // (2 * width * clustering.table.inputs)
    found = []
    for first in range(0, len(keys), size):
        part = keys[first : first + size]
        twins = observations.prefixes[np.transpose(part).ravel()]
        states = np.array([pairs[pair] for pair in part])
        strongest = _beam(observations, clustering.table.targets, twins, states, width)
        found += [Separation(*best, pair) for best, pair in zip(strongest, part, strict=True)]
    return found


def _beam(
    observations: ObservationTable, targets: Ints, twins: Prefixes, states: Ints, width: int
) -> list[tuple[float, Symbols]]:
    teacher, count = observations.teacher, len(states)
    best, pair = [(0.0, Symbols())] * count, np.arange(count)[:, None]
    words, states = np.zeros((count, 1, 0), int), states[:, None]
    for length in range(1, LONGEST + 1):
        reached, states = teacher.successors(twins), targets[states].reshape(count, -1)
        last = np.resize(np.arange(teacher.inputs), (*states.shape, 1))
        words = np.concatenate([words.repeat(teacher.inputs, axis=1), last], axis=2)
        hidden = teacher.hidden(reached).reshape(2, *states.shape, -1)
        seen = teacher.observe(reached)
        labels = seen.labels.reshape(2, *states.shape)
        weaker = observations.strength(seen, length).reshape(labels.shape).min(axis=0)
        strengths = np.where(labels[0] != labels[1], weaker, 0)
        for n, place in enumerate(strengths.argmax(axis=1)):
            if strengths[n, place] > best[n][0]:
                best[n] = float(strengths[n, place]), tuple(words[n, place].tolist())
        nearness = -np.linalg.norm(hidden[0] - hidden[1], axis=2)
        kept = np.argsort(nearness * _CROWDING ** _ranks_within(states, nearness))[:, :width]
        twins = reached[np.arange(len(reached)).reshape(labels.shape)[:, pair, kept].ravel()]
        words, states = words[pair, kept], states[pair, kept]
    return best


def _ranks_within(groups: Ints, values: Floats) -> Ints:
    """Row by row, how many smaller values each one has in its group."""
    order, places = np.lexsort((values, groups)), np.arange(groups.shape[1])
    begins = np.diff(np.take_along_axis(groups, order, axis=1), prepend=NONE - 1) != 0
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, places - np.maximum.accumulate(begins * places, axis=1), axis=1)
    return ranks
