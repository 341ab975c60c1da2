"""Clustering as we explore: a vector that lies far from all known ones opens a new cluster.

This reaches states that random words never would, and suits networks whose clusters are tight.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.tables import NONE
from neuromata.neural.clustering import squared_distances
from neuromata.neural.decoding import SILENT, Reading
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, read_states, start_states

Features = Callable[[Floats], Array]
"""What states are clustered by."""

_SKETCH_SIZE = 96
_BATCH_FLOATS = 4_000_000


@dataclass(frozen=True, eq=False)
class Exploration:
    script: AnswerTable
    spread: float
    """The farthest that a vector lay from its cluster's first member."""
    separation: float
    """The nearest that two clusters' first members lay."""


def own_facts(network: Network, reading: Reading) -> Ints:
    """The part of a reading that belongs to the state reached, and not to the way there."""
    return reading.labels % 4 if kind_of(network).outputs_on_edges else reading.labels


class Sketch:
    """Hidden vectors, randomly projected if they are long. That keeps their distances."""

    def __init__(self, network: Network, seed: int) -> None:
        self._network = network
        size = network.hidden(start_states(network, 1)).shape[1]
        self._projection = None
        if size > 2 * _SKETCH_SIZE:
            normal = np.random.default_rng(seed).standard_normal((size, _SKETCH_SIZE), np.float32)
            self._projection = normal / np.linalg.norm(normal, axis=1, keepdims=True)

    def __call__(self, vectors: Floats) -> Floats:
        hidden = np.asarray(self._network.hidden(vectors), np.float32)
        return hidden if self._projection is None else hidden @ self._projection


class _Clusters:
    """Numbers vectors. With radius 0, only identical ones share a number."""

    def __init__(self, sketch: Features, radius: float) -> None:
        self.sketch, self.radius, self.count = sketch, radius, 0
        self.spread, self.separation = 0.0, np.inf
        self._exact: dict[tuple[int, bytes], int] = {}
        self._points: Floats | None = None
        self._facts = np.zeros(0, int)

    def assign(self, vectors: Floats, facts: Ints) -> Ints:
        if not self.radius:
            keys = zip(facts.tolist(), (row.tobytes() for row in self.sketch(vectors)), strict=True)
            numbers = np.array([self._exact.setdefault(key, len(self._exact)) for key in keys], int)
            self.count = len(self._exact)
            return numbers
        points = self.sketch(vectors)
        numbers, gaps = np.zeros(len(points), int), np.full(len(points), np.inf)
        if self._points is None:
            self._points = points[:0]
        else:
            distances = squared_distances(points, self._points)
            distances[facts[:, None] != self._facts] = np.inf
            numbers, gaps = distances.argmin(axis=1), distances.min(axis=1)
        opened = []
        while (far := np.flatnonzero(gaps > self.radius**2)).size:
            self.separation = min(self.separation, float(gaps[far[0]]) ** 0.5)
            distances = ((points[far] - points[far[0]]) ** 2).sum(axis=1)
            nearer = (distances < gaps[far]) & (facts[far] == facts[far[0]])
            nearer[0], distances[0] = True, 0
            numbers[far[nearer]], gaps[far[nearer]] = self.count, distances[nearer]
            self.count += 1
            opened.append(far[0])
        self.spread = max(self.spread, float(gaps.max(initial=0)) ** 0.5)
        if opened:
            self._points = np.vstack([self._points, points[opened]])
            self._facts = np.append(self._facts, facts[opened])
        return numbers


def explore(network: Network, sketch: Features, radius: float, most: int) -> Exploration | None:
    """The graph of clusters, or None if it does not close within `most` of them."""
    inputs, first = len(network.inputs), read_start(network)
    width = inputs + (kind_of(network).epsilon_moves)
    clusters = _Clusters(sketch, radius)
    clusters.assign(start_states(network, 1), own_facts(network, first))
    batch = max(1, min(_BATCH_FLOATS // len(network.start()), 2048) // max(width, 1))
    pending, targets, labels = [(start_states(network, 1), first.advance)], [], []
    for number, (members, advances) in enumerate(pending):
        pending[number] = members[:0].copy(), advances
        for begin in range(0, len(members), batch):
            presented = advances[begin : begin + batch, None] == (np.arange(width) < inputs)
            rows, lines = np.nonzero(presented)
            targets.append(np.full(presented.shape, NONE))
            labels.append(np.zeros(presented.shape, int))
            if not len(rows):
                continue
            vectors = network.step(members[begin + rows], lines)
            reading = read_states(network, vectors)
            going, known = np.flatnonzero(reading.output >= SILENT), clusters.count
            numbers = clusters.assign(vectors[going], own_facts(network, reading)[going])
            if clusters.count > most:
                return None
            labels[-1][rows, lines] = reading.labels
            targets[-1][rows[going], lines[going]] = numbers
            distinct, firsts = np.unique(numbers, return_index=True)
            if (new := going[firsts[distinct >= known]]).size:
                pending.append((vectors[new], reading.advance[new]))
    script = AnswerTable(np.vstack(targets), np.vstack(labels), 0, int(first.labels[0]), inputs)
    return Exploration(script, clusters.spread, clusters.separation)
