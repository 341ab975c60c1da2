"""The words that a model is used on: the user's own, or those that a language model writes."""

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.paths import joined_rows, lengths_of
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.tables import NONE

TOKENS = 30_000
"""Whole distributions say far more than single tokens, so these show a state of one visit in a
thousand."""
_HORIZON = 100
"""Words are cut here, as some models never end them. It is also the fewest words worth having."""
_PARTS = 5
SHARE = 1 / _PARTS
"""What a side job may have: of the user's words, of the budget, or of the tree's room."""


def split(words: Ints, generator: np.random.Generator) -> tuple[Ints, Ints | None]:
    """The words to work with, and other ones to measure on if there are any."""
    words = generator.permutation(words)
    numbers = np.unique(words, axis=0, return_inverse=True)[1].ravel()
    kept = generator.permutation(numbers.max() + 1)[numbers] % _PARTS == 1
    return words[~kept], words[kept] if kept.any() else None


def horizon(tree: AnswerTree) -> int:
    """The length at which a language model's words are cut, so that the budget allows many."""
    teacher = tree.teacher
    lengths = np.arange(1, min(_HORIZON, teacher.max_length or _HORIZON) + 1)
    steps = teacher.budget.total * (SHARE if teacher.extends else 1)
    return max(1, int((_prices(teacher, lengths) * _HORIZON <= steps).sum()))


def _prices(teacher: Teacher, lengths: Ints) -> Ints:
    """The steps that it takes to write words of these lengths."""
    return lengths if teacher.extends else lengths * (lengths + 1) // 2


def drawn(tree: AnswerTree, steps: float, generator: np.random.Generator) -> Ints:
    """Words that a language model writes, for at most these steps. Their answers are recorded.

    A model takes about as long for a few words as for many, so batches are few and large.
    """
    teacher, budget, parts = tree.teacher, tree.teacher.budget, [np.zeros((0, 0), int)]
    most, longest, tokens = min(TOKENS, tree.capacity * SHARE), horizon(tree), 0
    with budget.at_most(steps):
        before, price = budget.spent, int(_prices(teacher, np.array(longest)))
        count = max(1, int(min(budget.left / price, most / longest)))
        while count:
            parts.append(_written(tree, min(count, teacher.most_words(longest)), generator))
            tokens += int(lengths_of(parts[-1]).sum()) + len(parts[-1])
            words, spent = sum(map(len, parts)), budget.spent - before + 1
            # A batch that the budget cuts short is lost, so each takes half of what is left.
            affordable, wanted = budget.left / spent / 2, most / tokens - 1
            count = int(words * min(affordable, wanted)) * (affordable > 1 and wanted > 1 / 2)
    return joined_rows(parts)


def _written(tree: AnswerTree, count: int, generator: np.random.Generator) -> Ints:
    """All words advance together, and those with the same prefix share one question."""
    teacher, words = tree.teacher, np.full((count, horizon(tree)), NONE)
    reached, nodes = teacher.root(), np.zeros(1, int)
    rows, prefixes = np.arange(count), np.zeros(count, int)
    for place in range(words.shape[1]):
        sums = tree.distributions(nodes).cumsum(axis=1)[prefixes]
        symbols = (sums[:, :-1] <= generator.random((len(rows), 1)) * sums[:, -1:]).sum(axis=1)
        if not (going := symbols < teacher.inputs).any():
            break
        words[rows := rows[going], place] = symbols[going]
        cells = (prefixes * teacher.inputs + symbols)[going]
        cells, prefixes = np.unique(cells, return_inverse=True)
        parents, symbols = np.divmod(cells, teacher.inputs)
        reached, nodes = teacher.extend(reached[parents], symbols), nodes[parents]
        nodes = tree.paths(symbols[:, None], nodes)[:, 1]
        tree.record(nodes[:, None], teacher.observe(reached)[:, None])
    return words[:, : lengths_of(words).max()]


def asked(tree: AnswerTree, words: Ints, steps: float) -> Ints:
    """As many of the words as these steps pay for. Their answers are recorded."""
    words = tree.teacher.affordable(words, steps)
    tree.ask(words := words[lengths_of(words).cumsum() <= tree.capacity * SHARE])
    return words
