"""The classic ways to cluster a hidden space, for comparison. Each tries a range of sizes."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.paths import Paths
from neuromata.compile.extraction.pool import Pool
from neuromata.compile.teachers import NetworkTeacher
from neuromata.neural.clustering import forgy, squared_distances

_SIZES = (2, 3, 5, 8, 12, 20, 30, 50)
_LEVELS = (2, 3, 4, 6)


def _kmeans(points: Floats, fitted: Floats, count: int, seed: int) -> Ints:
    from sklearn.cluster import KMeans

    return np.asarray(KMeans(count, n_init=3, random_state=seed).fit(fitted).predict(points))


def _mixture(points: Floats, fitted: Floats, count: int, seed: int) -> Ints:
    from sklearn.mixture import GaussianMixture

    if len(fitted) < 2:
        return np.zeros(len(points), int)
    model = GaussianMixture(count, covariance_type="spherical", reg_covar=1e-4, random_state=seed)
    return np.asarray(model.fit(fitted.astype(float)).predict(points))


def _forgy(points: Floats, fitted: Floats, count: int, seed: int) -> Ints:
    return np.asarray(squared_distances(points, forgy(fitted, count, passes=30)).argmin(axis=1))


def _grid(points: Floats, fitted: Floats, levels: int, seed: int) -> Ints:
    """Each unit's range in equal parts. A cell with no fitted point joins the nearest that has."""
    low, span = points.min(axis=0), np.ptp(points, axis=0) + 1e-6
    cells, known = (
        np.floor((p - low) / span * levels).clip(0, levels - 1) for p in (points, fitted)
    )
    known = np.unique(known, axis=0)
    parts = np.array_split(cells, 1 + len(cells) * len(known) // 10_000_000)
    return np.concatenate([squared_distances(part, known).argmin(axis=1) for part in parts])


CLASSIC: dict[str, Callable[[Floats, Floats, int, int], Ints]] = {
    "kmeans": _kmeans,
    "grid": _grid,
    "forgy": _forgy,
    "gmm": _mixture,
}


def tables(
    teacher: NetworkTeacher,
    guide: AnswerTable,
    sample: Ints | None,
    method: str,
    clusters: int | None,
    generator: np.random.Generator,
) -> Iterator[AnswerTable]:
    """From the sample's vectors, or those of words through the guide's states.

    `clusters` is the number of clusters, or of a grid's levels.
    """
    words = (
        Paths(guide).covering_words(500, 10, generator)
        if sample is None
        else generator.permutation(sample)
    )
    lengths = (words >= 0).sum(axis=1)
    steps = (lengths * (teacher.inputs + 1) * teacher.price(lengths)).cumsum()
    words = words[: 1 + np.searchsorted(steps, min(teacher.budget.left // 3, teacher.quick_steps))]
    pool = Pool.gather(teacher, words, own_words=sample is not None)
    fitted = pool.points[: pool.sources]
    distinct = len(np.unique(fitted, axis=0))
    sizes = [clusters] if clusters else _LEVELS if method == "grid" else _SIZES
    for size in sorted({size if method == "grid" else min(size, distinct) for size in sizes}):
        with warnings.catch_warnings():
            # scikit-learn warns of duplicate points, which saturated networks have by nature.
            warnings.simplefilter("ignore")
            found = CLASSIC[method](pool.points, fitted, size, int(generator.integers(2**31)))
        _, parts = np.unique(np.column_stack([found, pool.facts]), axis=0, return_inverse=True)
        yield pool.table(parts.ravel())
