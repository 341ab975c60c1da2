"""The classic ways to cluster a hidden space, for comparison. Each tries a range of sizes."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.compile.extraction.pool import Pool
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


def partitions(pool: Pool, method: str, clusters: int | None, seed: int) -> Iterator[Ints]:
    """`clusters` is the number of clusters, or of a grid's levels."""
    fitted = pool.points[: pool.sources]
    distinct = len(np.unique(fitted, axis=0))
    sizes = [clusters] if clusters else _LEVELS if method == "grid" else _SIZES
    for size in sorted({size if method == "grid" else min(size, distinct) for size in sizes}):
        with warnings.catch_warnings():
            # scikit-learn warns of duplicate points, which saturated networks have by nature.
            warnings.simplefilter("ignore")
            found = CLASSIC[method](pool.points, fitted, size, seed % 2**32)
        yield np.unique(np.column_stack([found, pool.facts]), axis=0, return_inverse=True)[
            1
        ].ravel()
