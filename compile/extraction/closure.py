"""Closing clusters breadth first: a hidden vector far from all known ones opens a new cluster.

This reaches states that random words never would, and suits networks whose states are points or
tight clusters, as compiled and DOLCE networks' are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.teacher import Prefixes
from neuromata.automata.tables import NONE
from neuromata.compile.teachers import NetworkTeacher, StateTeacher
from neuromata.neural.clustering import squared_distances
from neuromata.neural.decoding import Reading
from neuromata.neural.readouts import memory_of

_MOST_POINTS = 600
"""A network that takes more distinct states than this does not snap them, so they never close."""
_RADII = (0.4, 0.25, 0.12)
"""As shares of the hidden space's width."""
_CRISP = 0.6
"""Clusters are crisp if their spread is under this share of their separation."""
_PREFIXES_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Closure:
    table: AnswerTable
    crisp: bool


def exact_closure(teacher: NetworkTeacher, max_states: int) -> AnswerTable | None:
    """The network's own table, if it only ever takes a few distinct states."""
    found = None
    if isinstance(teacher, StateTeacher) and teacher.max_length is None:
        with teacher.budget.share(0.5 if teacher.budget.left < _MOST_POINTS else 0.1, needed=False):
            found = _closed(teacher, 0, min(max_states, _MOST_POINTS))
    return None if found is None else found.table


def closures(
    teacher: NetworkTeacher, max_states: int, generator: np.random.Generator
) -> Iterator[Closure]:
    """With ever smaller clusters, for as long as they close."""
    # Crisp states need about a unit each, or a corner of a few units.
    most = min(max_states, 4 * len(teacher.network.start()) + 64)
    for radius in _width(teacher, generator) * np.array(_RADII) + 1e-6:
        if (found := _closed(teacher, radius, most)) is None:
            teacher.budget.ran_out |= max_states < min(most + 1, len(teacher.network.start()))
            return
        yield found


def state_facts(teacher: NetworkTeacher, labels: Ints) -> Ints:
    """The part of an answer that belongs to the state reached, and not to the way there."""
    return labels % 4 if teacher.on_edges else labels


def _lines(teacher: NetworkTeacher, labels: Ints) -> Ints:
    """For each state, which input lines it is given: the symbols', or else that of ε."""
    if not kind_of(teacher.network).epsilon_moves:
        return np.ones((len(labels), teacher.inputs), int)
    reads = np.arange(teacher.inputs + 1) < teacher.inputs
    return np.asarray(Reading.of(labels).advance[:, None] == reads, int)


def _width(teacher: NetworkTeacher, generator: np.random.Generator) -> float:
    """Roughly the greatest distance between the hidden vectors of short words."""
    count = int(np.clip(teacher.budget.left // 100, 1, 64))
    reached = teacher.root()[np.zeros(count, int)]
    seen = [teacher.hidden(reached[:1])]
    for _ in range(6):
        lines = _lines(teacher, teacher.observe(reached).labels)
        if lines.size:
            reached = teacher.extend(
                reached, (lines * (1 + generator.random(lines.shape))).argmax(1)
            )
            seen.append(teacher.hidden(reached))
    points = np.vstack(seen)
    return float(max(np.linalg.norm(points - points[n], axis=1).max() for n in (0, -1)))


def _closed(teacher: NetworkTeacher, radius: float, most: int) -> Closure | None:
    """The graph of clusters, or None if it does not close within `most` of them."""

    def numbered(prefixes: Prefixes, labels: Ints) -> Ints:
        # Equality is not judged by `hidden`, which may lose something, as an LSTM's tanh(c) does.
        points = (
            teacher.hidden(prefixes) if radius else memory_of(teacher.network, prefixes.handles)
        )
        return clusters.assign(points, state_facts(teacher, labels))

    clusters, root = _Clusters(radius), teacher.root()
    first = teacher.observe(root).labels
    numbered(root, first)
    pending, targets, labels = [(root, first)], [], []
    while pending:
        members, entered = pending.pop(0)
        presented = _lines(teacher, entered)
        rows, lines = np.nonzero(presented)
        targets.append(np.full(presented.shape, NONE))
        labels.append(np.zeros(presented.shape, int))
        if not len(rows):
            continue
        reached = teacher.extend(members[rows], lines)
        if teacher.max_length is not None and reached.lengths.max() > teacher.max_length:
            return None
        labels[-1][rows, lines] = said = teacher.observe(reached).labels
        if not (going := np.flatnonzero(~teacher.stops(said))).size:
            continue
        known, numbers = clusters.count, numbered(reached[going], said[going])
        if clusters.count > most:
            return None
        targets[-1][rows[going], lines[going]] = numbers
        distinct, firsts = np.unique(numbers, return_index=True)
        new = going[firsts[distinct >= known]]
        size = 1 + _PREFIXES_AT_ONCE // presented.shape[1]
        pending += [
            (reached[new[n : n + size]], said[new[n : n + size]]) for n in range(0, len(new), size)
        ]
    table = AnswerTable(np.vstack(targets), np.vstack(labels), 0, int(first[0]), teacher.inputs)
    return Closure(table, clusters.spread < _CRISP * clusters.separation)


class _Clusters:
    """Numbers vectors. With radius 0, only identical ones share a number."""

    def __init__(self, radius: float) -> None:
        self.radius, self.count = radius, 0
        self.spread, self.separation = 0.0, np.inf
        self._exact: dict[tuple[int, bytes], int] = {}
        self._points: Floats | None = None
        self._facts = np.zeros(0, int)

    def assign(self, points: Floats, facts: Ints) -> Ints:
        if not self.radius:
            keys = zip(facts.tolist(), (row.tobytes() for row in points), strict=True)
            numbers = np.array([self._exact.setdefault(key, len(self._exact)) for key in keys], int)
            self.count = len(self._exact)
            return numbers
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
