"""An observation table with margins: rows are prefixes, and columns are separating words.

Two prefixes are apart if some column gives them different answers. A network is less sure of
its drift than of what it was taught, and drifts more on longer words. So a difference has a
*strength*: the smaller of the two margins, discounted by the word's length. Only differences
above a threshold tell prefixes apart, and lowering it gives ever finer machines.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from neuromata.automata.answer_table import UNSEEN, AnswerTable
from neuromata.automata.arrays import Bools, Floats, Ints
from neuromata.automata.jit import sized_kernel
from neuromata.automata.learning.paths import as_rows
from neuromata.automata.learning.teacher import Prefixes, Seen, Teacher
from neuromata.automata.tables import NONE

Symbols = tuple[int, ...]
Confidence = Callable[[Seen], Floats]
"""Margins as shares of those that are usual for their answers."""

DISCOUNT = 0.85
"""For each symbol of a separating word after its first."""
_UNASKED = UNSEEN - 1
_STATES_AFFORDED = 30


class TooManyStatesError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Clustering:
    table: AnswerTable
    centres: Ints
    """The row that stands for each state."""
    successors: Ints
    """The row that follows each centre on each input."""


class ObservationTable:
    def __init__(self, teacher: Teacher, confidence: Confidence) -> None:
        self.teacher, self.confidence = teacher, confidence
        self.prefixes = teacher.root()
        # Single symbols tell most states apart, but cost the square of their number in each.
        cheap = _STATES_AFFORDED * teacher.inputs**2 * teacher.price(2) < teacher.budget.left
        self.columns: list[Symbols] = [(), *((k,) for k in range(teacher.inputs) if cheap)]
        self._lasting = len(self.columns)
        self._numbers: dict[Symbols, int] = {}
        self._children: dict[int, int] = {}
        self._labels, self._strengths = np.zeros((0, 0), np.int32), np.zeros((0, 0), np.float32)

    def add_columns(self, words: Iterable[Symbols]) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *words]))

    def closed(self, threshold: float, most: int) -> Clustering:
        """Cluster breadth first, so that each centre lies on a shortest word, where drift is least.

        Columns that no two centres need are dropped, as each is a chance for drift to open a state.
        """
        centres, rows, done = np.zeros(1, int), [], 0
        labels, strengths = self._answers(centres)
        needed = np.arange(len(self.columns)) < self._lasting
        while done < len(centres):
            level, done = self._successors(centres[done:]), len(centres)
            rows.append(level)
            said, sureness = self._answers(level)
            going = ~self.teacher.stops(said[:, 0])
            labels, strengths = (
                np.vstack([labels, said[going]]),
                np.vstack([strengths, sureness[going]]),
            )
            kernel = sized_kernel(_open_centres, labels.size)
            kept = kernel(labels, strengths, done, float(threshold), needed)
            centres = np.append(centres, level[going])[kept]
            labels, strengths = labels[kept], strengths[kept]
            if len(centres) > most:
                raise TooManyStatesError
        successors = np.concatenate(rows)
        said, sureness = self._answers(successors)
        targets = sized_kernel(_nearest, said.size)(said, sureness, labels, strengths)
        # Past the teacher's longest word nothing is seen, so the machine stays as it was.
        unseen, sources = said[:, 0] == UNSEEN, np.arange(len(said)) // self.teacher.inputs
        targets[unseen] = sources[unseen]
        answers = np.where(unseen, labels[sources, 0], said[:, 0])
        targets[self.teacher.stops(answers)] = NONE
        self.columns = [column for column, keep in zip(self.columns, needed, strict=True) if keep]
        shape = len(centres), self.teacher.inputs
        table = AnswerTable(
            targets.reshape(shape), answers.reshape(shape), 0, int(labels[0, 0]), shape[1]
        )
        return Clustering(table, centres, successors.reshape(shape))

    def strength(self, seen: Seen, lengths: Ints | int) -> Floats:
        return np.asarray(self.confidence(seen) * DISCOUNT ** np.maximum(lengths - 1.0, 0))

    def _successors(self, rows: Ints) -> Ints:
        inputs = self.teacher.inputs
        if new := [row for row in rows.tolist() if row not in self._children]:
            following = self.teacher.successors(self.prefixes[np.array(new)])
            self._children.update(
                {row: len(self.prefixes) + n * inputs for n, row in enumerate(new)}
            )
            self.prefixes = Prefixes.joined([self.prefixes, following])
        return np.add.outer([self._children[row] for row in rows.tolist()], range(inputs)).ravel()

    def _answers(self, rows: Ints) -> tuple[Ints, Floats]:
        """Labels and strengths in today's columns. Each cell is asked only once."""
        numbers = np.array([self._numbers.setdefault(c, len(self._numbers)) for c in self.columns])
        lacking = np.subtract((len(self.prefixes), len(self._numbers)), self._labels.shape)
        if lacking.max() > 0:
            room = [
                (0, (n > 0) * (n + size))
                for n, size in zip(lacking, self._labels.shape, strict=True)
            ]
            self._labels = np.pad(self._labels, room, constant_values=_UNASKED)
            self._strengths = np.pad(self._strengths, room)
        cells = np.ix_(rows, numbers)
        row, column = np.nonzero(self._labels[cells] == _UNASKED)
        if len(row):
            words = as_rows(self.columns)[column]
            seen = self.teacher.after(self.prefixes[rows[row]], words)
            strengths = self.strength(seen, (words >= 0).sum(axis=1))
            # A state has one answer however unsure the teacher is, and a transition's is not its.
            own = 0 if self.teacher.on_edges else np.inf
            unseen = (seen.labels == UNSEEN) & (rows[row] > 0)
            strengths[column == 0] = np.where(unseen, 0, own)[column == 0]
            self._labels[rows[row], numbers[column]] = seen.labels
            self._strengths[rows[row], numbers[column]] = strengths
        return self._labels[cells], self._strengths[cells]


def _open_centres(
    labels: Ints, strengths: Floats, known: int, threshold: float, needed: Bools
) -> Ints:
    """The `known` first rows, and each further one that is apart from all that were kept."""
    kept, count = np.arange(len(labels)), known
    witnesses = np.zeros(len(labels), np.int64)
    for row in range(known, len(labels)):
        apart = True
        for place in range(count):
            centre, gap = kept[place], threshold
            apart = False
            for column in range(labels.shape[1]):
                strength = min(strengths[row, column], strengths[centre, column])
                if strength > gap and labels[row, column] != labels[centre, column]:
                    apart, gap, witnesses[place] = True, strength, column
            if not apart:
                break
        if apart:
            for place in range(count):
                needed[witnesses[place]] = True
            kept[count] = row
            count += 1
    return kept[:count]


def _nearest(
    labels: Ints, strengths: Floats, centre_labels: Ints, centre_strengths: Floats
) -> Ints:
    """For each row, the centre from which its strongest difference is the weakest."""
    nearest = np.zeros(len(labels), np.int64)
    for row in range(len(labels)):
        least = np.inf
        for centre in range(len(centre_labels)):
            gap = 0.0
            for column in range(labels.shape[1]):
                if labels[row, column] != centre_labels[centre, column]:
                    gap = max(gap, min(strengths[row, column], centre_strengths[centre, column]))
                    if gap >= least:
                        break
            if gap < least:
                nearest[row], least = centre, gap
    return nearest
