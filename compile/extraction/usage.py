"""The words that a model is used on: the user's sample, or those that a language model generates.

A model may answer other words with nonsense, so machines are chosen and measured on these.
"""

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.teacher import Teacher
from neuromata.automata.learning.word_rows import joined_rows, lengths_of
from neuromata.automata.tables import NONE

SHORT_WORD = 10
"""Made-up words have about this many random symbols, as most models were trained on short ones."""
SIDE_SHARE = 1 / 5
"""The most that any job beside the search takes, of the budget or of the tree's capacity."""
GENERATED_TOKENS = 30_000
"""Whole distributions say far more than single tokens, so these show a state of one visit in a
thousand."""
_LONGEST_GENERATED, _FEWEST_GENERATED = 100, 100
"""Words are cut at this length, as some models never end them, or sooner to allow so many words."""


def split_sample(words: Ints, generator: np.random.Generator) -> tuple[Ints, Ints | None]:
    """Return the words to search with, and the fifth of the distinct words that is kept back."""
    words = generator.permutation(words)
    numbers = np.unique(words, axis=0, return_inverse=True)[1].ravel()
    kept = generator.permutation(numbers.max() + 1)[numbers] % 5 == 1
    return words[~kept], words[kept] if kept.any() else None


def ask_affordable(tree: AnswerTree, words: Ints, steps: float) -> Ints:
    """Ask as many of the first words as these steps pay for, and return those."""
    words = tree.teacher.affordable(words, steps)
    words = words[lengths_of(words).cumsum() <= tree.capacity * SIDE_SHARE]
    tree.ask(words)
    return words


def generation_length(teacher: Teacher) -> int:
    """Return the length at which a language model's generated words are cut."""
    lengths = np.arange(1, min(_LONGEST_GENERATED, teacher.max_length or _LONGEST_GENERATED) + 1)
    steps = teacher.budget.total * (SIDE_SHARE if teacher.extends else 1)
    return max(1, int((_generation_steps(teacher, lengths) * _FEWEST_GENERATED <= steps).sum()))


def _generation_steps(teacher: Teacher, lengths: Ints) -> Ints:
    """Return the steps that it takes to generate a word of each of these lengths."""
    return lengths if teacher.extends else lengths * (lengths + 1) // 2


def generate(tree: AnswerTree, generator: np.random.Generator) -> Ints:
    """Draw words from a language model, and record its distributions along them.

    A model takes about as long for a few words as for many, so batches are few and large.
    """
    teacher, budget, parts = tree.teacher, tree.teacher.budget, [np.zeros((0, 0), int)]
    longest, tokens = generation_length(teacher), 0
    most_tokens = min(GENERATED_TOKENS, tree.capacity * SIDE_SHARE)
    with budget.at_most(budget.total * SIDE_SHARE):
        before, price = budget.spent, int(_generation_steps(teacher, np.array(longest)))
        count = max(1, int(min(budget.left / price, most_tokens / longest)))
        while count:
            count = min(count, teacher.most_words(longest))
            parts.append(_generate_batch(tree, count, longest, generator))
            tokens += int(lengths_of(parts[-1]).sum()) + count
            # Both are multiples of all so far. A batch that the budget cuts short is lost, so the
            # next may take only half of what is left.
            affordable = budget.left / (budget.spent - before + 1) / 2
            wanted = most_tokens / tokens - 1
            if affordable <= 1 or wanted <= 1 / 2:
                break
            count = int(sum(map(len, parts)) * min(affordable, wanted))
    return joined_rows(parts)


def _generate_batch(
    tree: AnswerTree, count: int, longest: int, generator: np.random.Generator
) -> Ints:
    """Draw words side by side, so that those with the same prefix share one query."""
    teacher, words = tree.teacher, np.full((count, longest), NONE)
    reached, nodes = teacher.root(), np.zeros(1, int)
    # The words that have not ended, and the place of each one's prefix in `reached`.
    rows, prefixes = np.arange(count), np.zeros(count, int)
    for place in range(longest):
        sums = tree.distributions(nodes).cumsum(axis=1)[prefixes]
        symbols = (sums[:, :-1] <= generator.random((len(rows), 1)) * sums[:, -1:]).sum(axis=1)
        if not (going := symbols < teacher.inputs).any():
            break
        rows = rows[going]
        words[rows, place] = symbols[going]
        edges = (prefixes * teacher.inputs + symbols)[going]
        edges, prefixes = np.unique(edges, return_inverse=True)
        parents, symbols = np.divmod(edges, teacher.inputs)
        reached = teacher.extend(reached[parents], symbols)
        nodes = tree.children(nodes[parents], symbols)
        tree.record(nodes, teacher.observe(reached))
    return words[:, : lengths_of(words).max()]
