"""Clustering hidden vectors breadth first: one that is far from all known ones opens a new cluster.

The first prefix of each cluster is extended by every input. When that opens no further cluster, the
clusters have *closed*, and are the states of a machine. This reaches states that random words never
would, and suits networks whose states are points or tight clusters: compiled ones, and those
of `train`, which clusters their hidden vectors while it trains them.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from neuromata.automata.answer_table import AnswerTable, ends_run
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.teacher import Observations, Teacher
from neuromata.automata.tables import NONE
from neuromata.neural.clustering import squared_distances
from neuromata.neural.decoding import Reading

_MOST_EXACT_STATES = 600
"""Past this many distinct vectors, the hidden space is taken to be continuous. A language model is
allowed one more for each unit.
"""
_RADIUS_SHARES = np.array([0.4, 0.2, 0.1])
"""Radii as shares of the hidden space's width: under a half, to keep opposite corners apart."""
_WIDTH_WORDS, _WIDTH_LENGTH = 64, 7
"""So many random words of this length show that width."""
_SPARE_CLUSTERS = 64
"""At most this many clusters may open, plus two for each unit of a recurrent network."""
_PREFIXES_AT_ONCE = 256
"""Their states take 20 MB in a network of 20,000 units."""


def exact_closure(tree: AnswerTree, max_states: int) -> AnswerTable | None:
    """Return the table of a recurrent network's state vectors, if it takes only a few."""
    teacher = tree.teacher
    if not teacher.recurrent or teacher.max_length is not None:
        return None
    # A compiled predictor has a unit for each state, and saturates it.
    units = teacher.hidden(teacher.root(), whole_state=True).size if teacher.predicts else 0
    return _closure(tree, 0, min(max_states, _MOST_EXACT_STATES + units))


def closures(
    tree: AnswerTree, max_states: int, generator: np.random.Generator
) -> Iterator[AnswerTable]:
    """Yield a table for each radius, largest first, until one fails to close. Skip ε-cycles."""
    teacher = tree.teacher
    if not teacher.has_hidden:
        return
    units = teacher.hidden(teacher.root(), whole_state=True).size
    most = min(max_states, _SPARE_CLUSTERS + (2 * units if teacher.recurrent else 0))
    for radius in _RADIUS_SHARES * _width(teacher, generator) + np.finfo(np.float32).eps:
        if (table := _closure(tree, radius, most)) is None:
            return
        if not table.has_epsilon_cycle:
            yield table


def state_labels(teacher: Teacher, labels: Ints) -> Ints:
    """Return the part of each answer that belongs to the state reached, and not to the transition.

    Prefixes that differ in it must not share a cluster.
    """
    return labels % 4 if teacher.on_edges else labels  # a `Reading` without its output


def _possible_inputs(teacher: Teacher, answers: Observations) -> Bools:
    """Return a mask of the inputs that may follow each answer. With ε-moves, the last is ε."""
    if teacher.predicts:
        return np.asarray(answers.distributions[:, :-1] > 0)
    if not teacher.epsilon_moves:
        return np.ones((len(answers.labels), teacher.inputs), bool)
    reads = np.arange(teacher.inputs + 1) < teacher.inputs
    return np.asarray(Reading.of(answers.labels).advance[:, None] == reads)


def _width(teacher: Teacher, generator: np.random.Generator) -> float:
    """Return roughly the greatest distance between the hidden vectors of short words."""
    reached = teacher.root(int(np.clip(teacher.budget.left // _WIDTH_WORDS, 1, _WIDTH_WORDS)))
    seen = [teacher.hidden(reached)]
    length = min(_WIDTH_LENGTH, teacher.max_length or _WIDTH_LENGTH) if teacher.inputs else 0
    for _ in range(length):
        possible = _possible_inputs(teacher, teacher.observe(reached))
        lines = (possible + generator.random(possible.shape)).argmax(axis=1)
        reached = teacher.extend(reached, lines)
        seen.append(teacher.hidden(reached))
    points = np.vstack(seen)
    return float(max(np.linalg.norm(points - points[n], axis=1).max() for n in (0, -1)))


def _closure(tree: AnswerTree, radius: float, most: int) -> AnswerTable | None:
    """Return the table of the clusters of this radius, or None if more than `most` open."""
    teacher, clusters, root = tree.teacher, _Clusters(radius), tree.teacher.root()
    # Equality is judged on the whole state, as `hidden` may lose something: an LSTM's has tanh(c).
    points, first = teacher.hidden(root, whole_state=not radius), teacher.observe(root)
    clusters.assign(points, state_labels(teacher, first.labels))
    # Batches of the prefixes that opened a cluster, with their answers and nodes.
    pending = deque([(root, first, np.zeros(1, int))])
    targets, labels, distributions = [], [], []
    while pending:
        prefixes, answers, nodes = pending.popleft()
        possible = _possible_inputs(teacher, answers)
        rows, lines = np.nonzero(possible)
        targets.append(np.full(possible.shape, NONE))
        labels.append(np.zeros(possible.shape, int))
        distributions.append(answers.distributions)
        if not len(rows):
            continue
        if prefixes.lengths.max() == teacher.max_length:
            return None
        reached = teacher.extend(prefixes[rows], lines)
        points, said = teacher.hidden(reached, whole_state=not radius), teacher.observe(reached)
        children = tree.children(nodes[rows], lines)
        tree.record(children, said)
        going, known = np.flatnonzero(~ends_run(said.labels)), clusters.count
        numbers = clusters.assign(points[going], state_labels(teacher, said.labels[going]))
        labels[-1][rows, lines], targets[-1][rows[going], lines[going]] = said.labels, numbers
        if clusters.count > most:
            return None
        distinct, firsts = np.unique(numbers, return_index=True)
        new, size = going[firsts[distinct >= known]], 1 + _PREFIXES_AT_ONCE // possible.shape[1]
        parts = (new[n : n + size] for n in range(0, len(new), size))
        pending += [(reached[part], said[part], children[part]) for part in parts]
    start, chances = int(first.labels[0]), np.vstack(distributions) if teacher.predicts else None
    return AnswerTable(np.vstack(targets), np.vstack(labels), 0, start, teacher.inputs, chances)


class _Clusters:
    """Clusters, each centred on its first vector. At radius 0, only equal vectors share one."""

    def __init__(self, radius: float) -> None:
        self.radius, self.count = radius, 0
        self._exact: dict[tuple[int, bytes], int] = {}
        self._centres: Floats | None = None
        self._labels = np.zeros(0, int)

    def assign(self, points: Floats, labels: Ints) -> Ints:
        """Return the number of each point's nearest cluster of its label, opening any it needs."""
        if not self.radius:
            keys = zip(labels.tolist(), (row.tobytes() for row in points), strict=True)
            numbers = np.array([self._exact.setdefault(key, len(self._exact)) for key in keys], int)
            self.count = len(self._exact)
            return numbers
        numbers, nearest = np.zeros(len(points), int), np.full(len(points), np.inf)
        if self._centres is None:
            self._centres = points[:0]
        else:
            distances = squared_distances(points, self._centres)
            distances[labels[:, None] != self._labels] = np.inf
            numbers, nearest = distances.argmin(axis=1), distances.min(axis=1)
        opened = []
        while (far := np.flatnonzero(nearest > self.radius**2)).size:
            distances = ((points[far] - points[far[0]]) ** 2).sum(axis=1)
            nearer = (distances < nearest[far]) & (labels[far] == labels[far[0]])
            nearer[0], distances[0] = True, 0
            numbers[far[nearer]], nearest[far[nearer]] = self.count, distances[nearer]
            self.count += 1
            opened.append(far[0])
        if opened:
            self._centres = np.vstack([self._centres, points[opened]])
            self._labels = np.append(self._labels, labels[opened])
        return numbers
