"""A network's hidden vectors in two dimensions, for the plots and the report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.machine import Machine
from neuromata.compile.extraction.probing import hidden_states
from neuromata.neural.network import Network
from neuromata.neural.word_model import WordModel

Projection = Callable[[Floats], Floats]

_MOST_POINTS = 2500
"""A browser draws this many at once, and more would only cover each other."""


@dataclass(frozen=True, eq=False)
class HiddenSpace:
    """For each word, the hidden vector after it as a point in the plane, and the machine's state.

    `project` takes further hidden vectors to the same plane.
    """

    words: list[Word]
    points: Floats
    states: Ints
    project: Projection


def has_hidden_vectors(network: Network) -> bool:
    """Return False for a model that shows only its scores, such as a function."""
    return not isinstance(network, WordModel) or network.has_hidden


def hidden_space(network: Network, machine: Machine, seed: int) -> HiddenSpace:
    """Project the hidden vectors of random words on their first two principal components.

    Every state gets the same weight, since otherwise a protocol's sink would fill the picture.
    """
    found, generator = hidden_states(network, machine, seed=seed), np.random.default_rng(seed)
    usable = np.isfinite(found.vectors).all(axis=1) & (found.states >= 0)
    rows = generator.permutation(np.flatnonzero(usable))
    groups = [rows[found.states[rows] == state] for state in np.unique(found.states[rows])]
    share = max(1, _MOST_POINTS // max(1, len(groups)))
    project = projection(found.vectors[np.concatenate([np.resize(g, share) for g in groups])])
    shown = np.concatenate([group[:share] for group in groups])
    words = [found.words[row] for row in shown]
    return HiddenSpace(words, project(found.vectors[shown]), found.states[shown], project)


def projection(points: Floats) -> Projection:
    """Return the function that projects rows on the first two principal components of `points`."""
    from sklearn.decomposition import PCA

    def padded(rows: Floats) -> Floats:
        return np.pad(np.nan_to_num(rows), ((0, 0), (0, 1)))

    # PCA needs two rows and two columns, so it gets a spare one of each.
    with np.errstate(all="ignore"):
        model = PCA(2, random_state=0).fit(padded(np.vstack([points, points[:1]])))
    return lambda rows: np.asarray(model.transform(padded(rows)))
