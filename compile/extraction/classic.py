"""The classic way to extract, for comparison: cluster sampled hidden vectors all at once.

The clusters are the states, and each transition goes where most of its cluster's vectors go. To add
a clustering method, write a function and list it in `CLASSIC_METHODS`.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable, ends_run
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.active.tree import DISCOUNT, AnswerTree
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.word_rows import Paths, uniform_words
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.closure import state_labels
from neuromata.compile.extraction.usage import SHORT_WORD
from neuromata.neural.clustering import forgy, squared_distances

_CLUSTERED_WORDS = 500
"""The points are the prefixes of so many words, which gives the most clusters a hundred each."""


@dataclass(frozen=True)
class ClassicMethod:
    """A way to cluster, with the sizes that are usual for it in the literature."""

    cluster: Callable[[Floats, Floats, int, int], Ints]
    """Given all points, those to fit the clusters to, a size and a seed, it numbers all points."""
    sizes: tuple[int, ...] = (2, 3, 5, 8, 13, 20, 32, 50)
    counts_clusters: bool = True
    """Whether a size is a number of clusters, which the distinct points then bound."""


def _kmeans(points: Floats, fitted: Floats, count: int, seed: int) -> Ints:
    from sklearn.cluster import KMeans

    return np.asarray(KMeans(count, n_init=2, random_state=seed).fit(fitted).predict(points))


def _mixture(points: Floats, fitted: Floats, count: int, seed: int) -> Ints:
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(count, covariance_type="spherical", random_state=seed)
    at_least_two = np.vstack([fitted, fitted[:1]]).astype(float)
    return np.asarray(model.fit(at_least_two).predict(points))


def _forgy(points: Floats, fitted: Floats, count: int, seed: int) -> Ints:
    return np.asarray(squared_distances(points, forgy(fitted, count)).argmin(axis=1))


def _grid(points: Floats, fitted: Floats, levels: int, seed: int) -> Ints:
    """Cut each unit's range into equal parts. A cell without a fitted point joins the nearest."""
    from sklearn.metrics import pairwise_distances_argmin

    low, span = points.min(axis=0), np.ptp(points, axis=0) + np.finfo(np.float32).eps
    cells, known = (
        np.floor((p - low) / span * levels).clip(0, levels - 1) for p in (points, fitted)
    )
    return np.asarray(pairwise_distances_argmin(cells, np.unique(known, axis=0)))


CLASSIC_METHODS = {
    "kmeans": ClassicMethod(_kmeans),
    "grid": ClassicMethod(_grid, sizes=(2, 3, 5, 6), counts_clusters=False),
    "forgy": ClassicMethod(_forgy),
    "gmm": ClassicMethod(_mixture),
}


def classic_tables(
    tree: AnswerTree,
    words: Ints | None,
    guide: AnswerTable | None,
    name: str,
    size: int | None,
    generator: np.random.Generator,
) -> Iterator[AnswerTable]:
    """Yield the table that the named method gives for this `size`, or for each of its usual ones.

    It is fitted to the prefixes of the `words`, or else of random ones through the guide's states.
    """
    teacher, method = tree.teacher, CLASSIC_METHODS[name]
    if words is None and guide is not None:
        words = Paths(guide).covering_words(_CLUSTERED_WORDS, SHORT_WORD, generator)
    elif words is None:
        words = uniform_words(teacher.inputs, _CLUSTERED_WORDS, SHORT_WORD, generator)
    paths = tree.paths(_affordable(teacher, words))
    sources, visits = np.unique(paths[paths >= 0], return_counts=True)
    nodes, points = _successors(tree, sources)
    places = _places(sources, nodes)
    labels = state_labels(teacher, tree.nodes.labels[nodes])
    # Drift grows with length, so a longer prefix counts for less.
    weights = visits * DISCOUNT ** (2.0 * tree.nodes.depths[sources]) + np.finfo(float).eps
    sizes = [size] if size else list(method.sizes)
    if method.counts_clusters:
        distinct = len(np.unique(points[places], axis=0))
        sizes = sorted({min(size, distinct) for size in sizes})
    for size in sizes:
        with warnings.catch_warnings():
            # scikit-learn warns of duplicate points, which saturated networks have by nature.
            warnings.simplefilter("ignore")
            seed = int(generator.integers(np.iinfo(np.int32).max))
            clusters = method.cluster(points, points[places], size, seed)
        _, states = np.unique(np.column_stack([clusters, labels]), axis=0, return_inverse=True)
        yield _by_majority(tree, nodes, states.ravel(), places, weights)


def _places(wanted: Ints, nodes: Ints) -> Ints:
    """Return the place of each `wanted` node among the `nodes`."""
    order = nodes.argsort()
    return order[nodes.searchsorted(wanted, sorter=order)]


def _affordable(teacher: Teacher, words: Ints) -> Ints:
    """Return the empty word, and the first words whose prefixes' successors can be paid for."""
    if teacher.max_length is not None:
        words = words[:, : teacher.max_length - 1]
    prices = 1 if teacher.extends else teacher.prices(np.arange(words.shape[1]) + 2)
    spent = ((words >= 0) * prices * teacher.inputs).sum(axis=1).cumsum()
    kept = spent <= min(teacher.budget.left / 2, teacher.quick_steps)
    return np.pad(words[kept], ((0, 1), (0, 0)), constant_values=NONE)


def _successors(tree: AnswerTree, sources: Ints) -> tuple[Ints, Floats]:
    """Ask each source with each input; return the root and those nodes, and their vectors."""
    teacher, depths = tree.teacher, tree.nodes.depths[sources]
    nodes, reached = np.zeros(1, int), teacher.root()
    start = teacher.hidden(reached)
    found = np.zeros((len(sources), teacher.inputs), int)
    vectors = np.zeros((*found.shape, start.shape[1]), np.float32)
    for depth in range(depths.max() + 1):
        level = np.flatnonzero(depths == depth)
        parents = _places(sources[level], nodes).repeat(teacher.inputs)
        symbols = np.resize(np.arange(teacher.inputs), len(parents))
        reached = teacher.extend(reached[parents], symbols)
        vectors[level] = teacher.hidden(reached).reshape(len(level), teacher.inputs, -1)
        nodes = tree.children(nodes[parents], symbols)
        tree.record(nodes, teacher.observe(reached))
        found[level] = nodes.reshape(len(level), -1)
    return np.append(0, found), np.vstack([start, *vectors])


def _by_majority(
    tree: AnswerTree, nodes: Ints, states: Ints, places: Ints, weights: Floats
) -> AnswerTable:
    """Return the table in which each transition has its commonest target and answer.

    The `nodes` of `_successors` are in these `states`, and the sources are at these `places`.
    """
    inputs, count, said = tree.teacher.inputs, int(states.max()) + 1, tree.nodes.labels[nodes]
    sources = states[places]
    edges, weights = (sources[:, None] * inputs + np.arange(inputs)).ravel(), weights.repeat(inputs)

    def majority(choices: Ints, weights: Floats) -> Ints:
        options, numbers = np.unique(choices, return_inverse=True)
        votes = np.bincount(edges * len(options) + numbers, weights, count * inputs * len(options))
        return np.asarray(options[votes.reshape(count, inputs, -1).argmax(axis=2)])

    # A cluster that only successors fell into has no transitions, so it cannot be a target.
    targets = majority(states[1:], weights * np.isin(states[1:], sources))
    targets = np.where(np.isin(targets, sources), targets, states[0])
    members = np.unique(states, return_index=True)[1]
    labels = majority(said[1:], weights) if tree.teacher.on_edges else said[members][targets]
    # An empty word that was not asked has no label to lend to the words that return to its state.
    labels[labels == UNSEEN] = said[1]
    targets[ends_run(labels)] = NONE
    distributions = tree.distributions(nodes[members]) if tree.teacher.predicts else None
    return AnswerTable(targets, labels, int(states[0]), int(said[0]), inputs, distributions)
