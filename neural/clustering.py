"""Clustering hidden vectors by Forgy's algorithm, which training and extraction share."""

import numpy as np

from neuromata.automata.arrays import Floats, Ints


def squared_distances(points: Floats, centres: Floats) -> Floats:
    """Return the squared distance from each point to each centre, as (points, centres)."""
    norms = np.einsum("ij,ij->i", points, points)[:, None] + np.einsum("ij,ij->i", centres, centres)
    result: Floats = np.maximum(norms - 2 * points @ centres.T, 0)
    return result


def _means(points: Floats, members: Ints, fallback: Floats) -> Floats:
    """Return each cluster's mean, or its row of `fallback` if it has no members."""
    belongs = (members == np.arange(len(fallback))[:, None]).astype(points.dtype)
    sizes = belongs.sum(axis=1, keepdims=True)
    return np.where(sizes > 0, belongs @ points / np.maximum(sizes, 1), fallback)


def _farthest_points(points: Floats, most: int, radius: float) -> Floats:
    """Choose the first point, and then the farthest from all chosen while it is beyond `radius`.

    Unlike k-means++, this does not miss a state that few words visit.
    """
    chosen, gaps = [0], squared_distances(points, points[:1])[:, 0]
    while len(chosen) < most and gaps.max() > max(radius**2, 1e-5):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared_distances(points, points[chosen[-1:]])[:, 0])
    return points[chosen]


def forgy(points: Floats, most: int, radius: float = 0.0, passes: int = 10) -> Floats:
    """Return up to `most` centres, which start over `radius` apart and move to their means."""
    centres = _farthest_points(points, most, radius)
    for _ in range(passes):
        moved = _means(points, squared_distances(points, centres).argmin(axis=1), centres)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres
