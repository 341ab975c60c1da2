"""Closing clusters breadth first: a hidden vector far from all known ones opens a new cluster.

This reaches states that random words never would, and suits networks whose states are points or
tight clusters, as compiled and DOLCE networks' are.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from neuromata.automata.answer_table import AnswerTable, ends_run
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.teacher import Answers, Teacher
from neuromata.automata.tables import NONE
from neuromata.compile.translation import state_facts
from neuromata.neural.clustering import squared_distances
from neuromata.neural.decoding import Reading

_MOST_POINTS = 600
"""A network that takes more distinct states than this does not snap them, so they never close."""
_RADIUS = 0.4
"""Of the hidden space's width: under a half, so that opposite corners stay apart."""
_PROBES = 64
"""So many random words show that width, and so many clusters are allowed beyond the units'."""
_PREFIXES_AT_ONCE = 256
"""Their states take 20 MB in a network of 20,000 units."""


def exact_closure(tree: AnswerTree, max_states: int) -> AnswerTable | None:
    """The network's own table, if it only ever takes a few distinct states."""
    teacher = tree.teacher
    if not teacher.recurrent or teacher.max_length is not None:
        return None
    # A compiled predictor has a unit for each state, and saturates it.
    units = teacher.hidden(teacher.root(), exact=True).size * teacher.predicts
    return _closed(tree, 0, min(max_states, _MOST_POINTS + units))


def closures(
    tree: AnswerTree, max_states: int, generator: np.random.Generator
) -> Iterator[AnswerTable]:
    """The tables of ever smaller clusters, for as long as they close."""
    teacher = tree.teacher
    if not teacher.has_hidden:
        return
    # Tight clusters need about a unit each, or a corner of a few units.
    units = teacher.hidden(teacher.root(), exact=True).size * teacher.recurrent
    widest = _RADIUS * _width(teacher, generator)
    for radius in np.array([widest, widest / 2, widest / 2 / 2]) + np.finfo(np.float32).eps:
        if (table := _closed(tree, radius, min(max_states, 2 * units + _PROBES))) is None:
            return
        yield table


def _lines(teacher: Teacher, answers: Answers) -> Bools:
    """For each state, the input lines that it can be given: some symbols', or else that of ε."""
    if teacher.predicts:
        return np.asarray(answers.distributions[:, :-1] > 0)
    if not teacher.epsilon_moves:
        return np.ones((len(answers.labels), teacher.inputs), bool)
    reads = np.arange(teacher.inputs + 1) < teacher.inputs
    return np.asarray(Reading.of(answers.labels).advance[:, None] == reads)


def _width(teacher: Teacher, generator: np.random.Generator) -> float:
    """Roughly the greatest distance between the hidden vectors of short words."""
    reached = teacher.root(int(np.clip(teacher.budget.left // _PROBES, 1, _PROBES)))
    seen = [teacher.hidden(reached)]
    for _ in range(min(_PROBES.bit_length(), teacher.max_length or _PROBES) * bool(teacher.inputs)):
        odds = (lines := _lines(teacher, teacher.observe(reached))) + generator.random(lines.shape)
        seen.append(teacher.hidden(reached := teacher.extend(reached, odds.argmax(axis=1))))
    points = np.vstack(seen)
    return float(max(np.linalg.norm(points - points[n], axis=1).max() for n in (0, -1)))


def _closed(tree: AnswerTree, radius: float, most: int) -> AnswerTable | None:
    """The graph of clusters, or None if it does not close within `most` of them."""
    teacher, clusters, root = tree.teacher, _Clusters(radius), tree.teacher.root()
    # Equality is judged on the whole state, as `hidden` may lose something: an LSTM's has tanh(c).
    points, first = teacher.hidden(root, exact=not radius), teacher.observe(root)
    clusters.assign(points, state_facts(teacher, first.labels))
    pending, targets, labels, centres = deque([(root, first, np.zeros(1, int))]), [], [], []
    while pending:
        members, entered, nodes = pending.popleft()
        rows, lines = np.nonzero(presented := _lines(teacher, entered))
        targets.append(np.full(presented.shape, NONE))
        labels.append(np.zeros(presented.shape, int))
        centres.append(entered.distributions)
        if not len(rows):
            continue
        if members.lengths.max() == teacher.max_length:
            return None
        reached = teacher.extend(members[rows], lines)
        points, said = teacher.hidden(reached, exact=not radius), teacher.observe(reached)
        children = tree.paths(lines[:, None], nodes[rows])[:, 1:]
        tree.record(children, said[:, None])
        labels[-1][rows, lines], going = said.labels, np.flatnonzero(~ends_run(said.labels))
        known, facts = clusters.count, state_facts(teacher, said.labels[going])
        targets[-1][rows[going], lines[going]] = numbers = clusters.assign(points[going], facts)
        if clusters.count > most:
            return None
        distinct, firsts = np.unique(numbers, return_index=True)
        new, size = going[firsts[distinct >= known]], 1 + _PREFIXES_AT_ONCE // presented.shape[1]
        parts = (new[n : n + size] for n in range(0, len(new), size))
        pending += [(reached[part], said[part], children[part, 0]) for part in parts]
    start, distributions = int(first.labels[0]), np.vstack(centres) if teacher.predicts else None
    rows, lines = np.vstack(targets), np.vstack(labels)
    return AnswerTable(rows, lines, 0, start, teacher.inputs, distributions)


class _Clusters:
    """Numbers vectors. With radius 0, only identical ones share a number."""

    def __init__(self, radius: float) -> None:
        self.radius, self.count = radius, 0
        self._exact: dict[tuple[int, bytes], int] = {}
        self._points: Floats | None = None
        self._facts = np.zeros(0, int)

    def assign(self, points: Floats, facts: Ints) -> Ints:
        """Vectors with different `facts` never share a number."""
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
            distances = ((points[far] - points[far[0]]) ** 2).sum(axis=1)
            nearer = (distances < gaps[far]) & (facts[far] == facts[far[0]])
            nearer[0], distances[0] = True, 0
            numbers[far[nearer]], gaps[far[nearer]] = self.count, distances[nearer]
            self.count += 1
            opened.append(far[0])
        if opened:
            self._points = np.vstack([self._points, points[opened]])
            self._facts = np.append(self._facts, facts[opened])
        return numbers
