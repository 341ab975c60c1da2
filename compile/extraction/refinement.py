"""Splitting loose clusters where their members disagree about what comes next."""

from collections.abc import Iterator

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.compile.extraction.pool import Pool, votes

_PARTS = 4
_SHRINKAGE = 0.02


def refine(pool: Pool, most: int) -> Iterator[Ints]:
    """Ever finer partitions of the pool's points, of up to about `most` clusters."""
    sources, inputs = pool.labels.shape
    clusters = np.unique(pool.facts, return_inverse=True)[1]
    outputs = np.unique(pool.labels, return_inverse=True)[1].reshape(pool.labels.shape)
    stuck: set[tuple[int, int, int]] = set()
    while True:
        yield clusters
        count = int(clusters.max()) + 1
        if count >= most:
            return
        cells = (clusters[:sources, None] * inputs + np.arange(inputs)).ravel()
        outcomes = np.stack([outputs, clusters[sources:].reshape(sources, inputs)])
        tallies = [votes(cells, o.ravel(), pool.weights.ravel(), count * inputs) for o in outcomes]
        dissent = np.array([t.sum(axis=1) - t.max(axis=1) for t in tallies]).reshape(
            2, count, inputs
        )
        mass = tallies[0].sum(axis=1).reshape(count, inputs)
        # Between absolute and relative dissent, so that rare states are split too.
        urgency = dissent / np.sqrt(mass + 1e-300)
        urgency[0] *= 2
        for place in stuck:
            urgency[place] = 0
        worst = urgency.max(axis=(0, 2))
        if worst.max() <= 1e-6:
            return
        clusters = clusters.copy()
        for cluster in np.argsort(-worst)[: 1 + count // 8]:
            if worst[cluster] < 0.25 * worst.max():
                break
            which, symbol = divmod(int(urgency[:, cluster].argmax()), inputs)
            members = np.flatnonzero(clusters == cluster)
            voters = members[members < sources]
            parts = _discriminate(
                pool.points[members], outcomes[which, voters, symbol], pool.weights[voters, symbol]
            )
            if parts.any():
                clusters[members[parts > 0]] = clusters.max() + parts[parts > 0]
                stuck = {place for place in stuck if place[1] != cluster}
            else:
                stuck.add((which, int(cluster), symbol))


def _discriminate(points: Floats, outcomes: Ints, weights: Floats) -> Ints:
    """Linear discriminant analysis, fitted on the first points and applied to all."""
    masses = np.bincount(outcomes, weights)
    groups = np.argsort(-masses)[:_PARTS]
    groups = groups[masses[groups] >= 0.1 * masses[groups[1]]]
    voters = points[: len(outcomes)]
    shares = (outcomes == groups[:, None]) * weights / masses[groups, None]
    centres = shares @ voters
    residuals = (voters - (shares > 0).T @ centres) * np.sqrt(shares.sum(axis=0))[:, None]
    scatter = residuals.T @ residuals
    scatter += np.eye(len(scatter)) * (_SHRINKAGE * centres.var(axis=0).sum() + 1e-12)
    directions = np.linalg.solve(scatter, centres.T)
    scores = points @ directions.astype(points.dtype) - (centres.T * directions).sum(axis=0) / 2
    # Only parts that keep a voter have transitions of their own.
    kept = np.unique(scores[: len(outcomes)].argmax(axis=1))
    parts: Ints = scores[:, kept].argmax(axis=1)
    return parts
