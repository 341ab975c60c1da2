"""Finding words of every answer, and how sure of each answer a teacher usually is.

Uniform words say nothing about a sparse language: they all end in its sink. The hidden vectors of
such dead prefixes crowd together, so a beam that keeps the most novel ones follows the live ones.
From there, small edits climb the margin of each answer that is still rare. An answer that no
short word has is looked for in long ones.
"""

import numpy as np

from neuromata.automata.answer_table import UNSEEN
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.learning.paths import as_rows, cut, edited, joined_rows, uniform_words
from neuromata.automata.learning.teacher import Seen, Teacher
from neuromata.automata.learning.transcript import Transcript, prefixes_up_to

_DEPTH, _WIDTH = 16, 32
"""Networks are seldom trained on much longer words, so a deeper beam would find mostly drift."""
RARE = 0.1
"""An answer is rare if fewer of the words than this end in it."""
_LONG_WORDS, _LONGEST = 400, 100
_ROUNDS, _KEPT = 12, 4
_SHORTEST_SEEN = 50
"""An answer's usual margin is taken from this many of its shortest words."""


def survey(teacher: Teacher, steps: int, generator: np.random.Generator) -> Ints:
    """Words of every answer. Each search for a rare one takes about this many `steps`."""
    words = _short_words(teacher, steps, generator)
    with teacher.budget.share(0.1, needed=False):
        known = np.setdiff1d(teacher.along(words).labels, [UNSEEN])
        # A transducer's silence before the first symbol is no answer.
        if len(known) - teacher.on_edges < teacher.answers:
            words = joined_rows([words, _long_words(teacher, known, steps, generator)])
    return words


def _long_words(teacher: Teacher, known: Ints, steps: int, generator: np.random.Generator) -> Ints:
    """The shortest that are found for answers which no short word has, as when something counts."""
    words = uniform_words(teacher.inputs, _LONG_WORDS, _LONGEST, generator)
    repeating = generator.random(words.shape) < generator.random((len(words), 1)) ** 2
    words = np.where(repeating, words[:, :1], words)
    if not teacher.stepwise:
        words = cut(
            words,
            generator.integers(min(_LONGEST, teacher.max_length or _LONGEST), size=len(words)) + 1,
        )
    words = teacher.affordable(words, min(1, steps / (teacher.budget.left + 1)))
    new = ~np.isin(teacher.along(words).labels, [*known, UNSEEN])
    found = prefixes_up_to(words, np.where(new.any(axis=1), new.argmax(axis=1), -1))
    return as_rows(found[:_WIDTH])


def _short_words(teacher: Teacher, steps: int, generator: np.random.Generator) -> Ints:
    words = _novel_words(teacher, generator)
    if teacher.on_edges or len(words) < 2:
        return words
    with teacher.budget.share(0.1, needed=False):
        seen = _ends(teacher, words)
        labels, counts = np.unique(seen.labels[seen.labels != UNSEEN], return_counts=True)
        if len(labels) == 1 or counts.min() < RARE * counts.sum():
            steps = min(steps, teacher.budget.left // 2)
            common = labels[counts >= RARE * counts.sum()]
            words = joined_rows([words, _climbed(teacher, words, seen, common, steps, generator)])
    return words


def _ends(teacher: Teacher, words: Ints) -> Seen:
    return teacher.after(teacher.root()[np.zeros(len(words), int)], words)


def _climbed(
    teacher: Teacher,
    words: Ints,
    seen: Seen,
    common: Ints,
    steps: int,
    generator: np.random.Generator,
) -> Ints:
    """Again and again, edit the words that lean most away from the common answers."""
    longest = min(_DEPTH, teacher.max_length or _DEPTH)
    count = steps // (_ROUNDS * int(teacher.word_prices(np.zeros((1, longest), int))[0]))
    leaning = np.where(np.isin(seen.labels, common), -seen.margins, seen.margins)
    for _ in range(_ROUNDS * bool(count)):
        best = _most_leaning(words, leaning)
        new = edited(words[best], count, teacher.inputs, generator)[:, :longest]
        seen = _ends(teacher, new)
        words = joined_rows([words[best], new])
        leaning = np.append(
            leaning[best], np.where(np.isin(seen.labels, common), -1, 1) * seen.margins
        )
    best = _most_leaning(words, leaning)
    return words[best[leaning[best] > 0]]


def _most_leaning(words: Ints, leaning: Floats) -> Ints:
    """A few of each length, as long words lean most and short ones teach most."""
    rows = np.unique(words, axis=0, return_index=True)[1]
    lengths = (words[rows] >= 0).sum(axis=1)
    order = np.lexsort((-leaning[rows], lengths))
    ranks = np.arange(len(rows)) - np.searchsorted(lengths[order], lengths[order])
    return np.asarray(rows[order[ranks < _KEPT]])


def _novel_words(teacher: Teacher, generator: np.random.Generator) -> Ints:
    """Words that go where others do not, or that end in an answer which few others have."""
    reached, words = teacher.root(), np.zeros((1, 0), int)
    found, counts = [words], dict[int, int]()
    with teacher.budget.share(0.1, needed=False):
        known = teacher.hidden(reached)
        for _ in range(min(_DEPTH, teacher.max_length or _DEPTH) * bool(teacher.inputs)):
            last = np.resize(np.arange(teacher.inputs), len(words) * teacher.inputs)
            words = np.column_stack([words.repeat(teacher.inputs, axis=0), last])
            vectors = teacher.hidden(reached := teacher.successors(reached))
            labels = teacher.observe(reached).labels
            rare = _rarest(labels, counts, generator)
            going = np.flatnonzero(~teacher.stops(labels))
            novel = going[_most_novel(vectors[going], known, generator)]
            found.append(words[np.union1d(rare, novel)])
            if not len(novel):
                break
            reached, words, known = reached[novel], words[novel], np.vstack([known, vectors[novel]])
    return joined_rows(found)


def _rarest(labels: Ints, counts: dict[int, int], generator: np.random.Generator) -> Ints:
    for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
        counts[label] = counts.get(label, 0) + count
    order = np.lexsort(
        (generator.random(len(labels)), np.array([counts[label] for label in labels]))
    )
    return order[: _WIDTH // 2]


def _most_novel(vectors: Floats, known: Floats, generator: np.random.Generator) -> list[int]:
    """Again and again, the vector that lies farthest from the known ones and those chosen."""
    vectors, known = vectors.astype(float), known.astype(float)
    norms = (vectors**2).sum(axis=1)
    gaps = norms + ((known**2).sum(axis=1) - 2 * vectors @ known.T).min(axis=1)
    # Some chance, so that another survey finds other words.
    luck, chosen = generator.uniform(0.5, 1, len(vectors)), list[int]()
    while len(chosen) < _WIDTH and (gaps > 1e-9 * (1 + norms)).any():
        chosen.append(best := int((gaps * luck).argmax()))
        gaps = np.minimum(gaps, norms + norms[best] - 2 * vectors @ vectors[best])
        gaps[best] = 0
    return chosen


class UsualMargins:
    """Turns margins into confidences from 0 to 1. Some answers always come with less margin."""

    def __init__(self, transcript: Transcript) -> None:
        labels, margins = transcript.seen.labels.T.ravel(), transcript.seen.margins.T.ravel()
        self._overall = float(np.median(margins[margins > 0])) if margins.any() else 1.0
        self._by_label = {
            label: float(np.median(margins[labels == label][:_SHORTEST_SEEN]))
            for label in np.unique(labels[labels != UNSEEN])
        }

    def __call__(self, seen: Seen) -> Floats:
        usual = np.full(seen.labels.shape, self._overall)
        for label, margin in self._by_label.items():
            usual[seen.labels == label] = margin
        return np.asarray(np.minimum(seen.margins / np.maximum(usual, 1e-30), 1))
