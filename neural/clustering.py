"""Clustering hidden vectors."""

import numpy as np

from neuromata.automata.arrays import Floats, Ints


def squared_distances(points: Floats, centres: Floats) -> Floats:
    norms = np.einsum("ij,ij->i", points, points)[:, None] + np.einsum("ij,ij->i", centres, centres)
    result: Floats = np.maximum(norms - 2 * points @ centres.T, 0)
    return result


def means(points: Floats, members: Ints, fallback: Floats) -> Floats:
    """Each cluster's mean, or its row of `fallback` if it has no members."""
    belongs = (members == np.arange(len(fallback))[:, None]).astype(points.dtype)
    sizes = belongs.sum(axis=1, keepdims=True)
    return np.where(sizes > 0, belongs @ points / np.maximum(sizes, 1), fallback)


def farthest_points(points: Floats, most: int, radius: float = 0.0) -> Floats:
    """From the first point on, add the farthest while it lies beyond `radius` from all others.

    Unlike k-means++, this does not miss a state that few words visit.
    """
    chosen, gaps = [0], squared_distances(points, points[:1])[:, 0]
    while len(chosen) < most and gaps.max() > max(radius**2, 1e-5):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, squared_distances(points, points[chosen[-1:]])[:, 0])
    return points[chosen]


def forgy(points: Floats, most: int, radius: float = 0.0, passes: int = 10) -> Floats:
    """Forgy's algorithm: `radius` sets the number of centres, which then move to their means."""
    centres = farthest_points(points, most, radius)
    for _ in range(passes):
        moved = means(points, squared_distances(points, centres).argmin(axis=1), centres)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres
