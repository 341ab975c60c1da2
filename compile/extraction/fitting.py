"""Fitting a machine to the words that a model is used on, where the learner has found no gap.

The model labels those words and, unless it is a language model, more that join a prefix of one to a
suffix of another. On that sample, the local search of `learn` redirects transitions of the best
machine so far, to shorten its description length.
"""

import numpy as np

from neuromata.automata.answer_table import AnswerTable, ends_run
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.attempts import Attempt, attempt
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.edge_search import completed
from neuromata.automata.learning.prefix_tree import PrefixTree, prefix_tree
from neuromata.automata.learning.word_rows import crossed, joined_rows, lengths_of
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.choice import WORD_END_WEIGHT
from neuromata.compile.extraction.usage import GENERATED_TOKENS
from neuromata.compile.predictions import normalised

_CROSSED_SYMBOLS = 500_000
"""The total length of the spliced words. More would leave the search too few steps for each."""
_EDGE_STEPS_PER_STEP = 50
"""The edge search may take this many steps for each step of the budget for queries."""
_DRAWS_PER_DISTRIBUTION = 100
"""A whole distribution counts as so many tokens drawn from it, which show it to within a tenth."""


def fitted_table(
    tree: AnswerTree,
    words: Ints,
    start: AnswerTable,
    max_states: int,
    generator: np.random.Generator,
) -> AnswerTable | None:
    """Return the table of least description length that a local search from `start` finds.

    The result is None if it has `max_states` states or more, or if there are no words to fit.
    """
    teacher = tree.teacher
    if not teacher.predicts:
        mean, longest = lengths_of(words).mean() + 1, words.shape[1] + 1
        count = int(min(_CROSSED_SYMBOLS / mean, tree.capacity / longest))
        words = joined_rows([words, crossed(words, count, generator)])
        words = _ask_all_prefixes(tree, words[:, : teacher.max_length])
    if not words.size:
        return None
    observed, labels = _as_sample(tree, words, generator)
    # A step of the search takes as long as a node has classes.
    steps = (
        _EDGE_STEPS_PER_STEP * teacher.budget.total * len(observed.parents) / len(observed.classes)
    )
    measure, seed = DescriptionLength(observed), int(generator.integers(np.iinfo(np.int32).max))
    outcome = attempt(Attempt(measure, completed(start.targets), seed, int(steps)))
    found = measure.of(outcome.tables[-1])
    if len(found.targets) >= max_states:
        return None
    if teacher.predicts:
        chances = normalised(found.tally + found.tally.mean(axis=0) / found.tally.sum())
        labels = np.zeros_like(found.targets)
        return AnswerTable(found.targets, labels, 0, 0, teacher.inputs, chances)
    said = labels[found.classes.clip(0)]
    said = said.reshape(found.targets.shape) if teacher.on_edges else said[found.targets]
    targets = np.where(ends_run(said), NONE, found.targets + 1)
    # A copy of the start keeps the empty word's own answer. Minimising drops it if it is needless.
    rows = np.append(0, np.arange(len(targets)))
    return AnswerTable(targets[rows], said[rows], 0, int(tree.nodes.labels[0]), teacher.inputs)


def _ask_all_prefixes(tree: AnswerTree, words: Ints) -> Ints:
    """Ask all prefixes of as many words as the budget allows, and return those words."""
    teacher = tree.teacher
    if teacher.stepwise:
        tree.ask(words := teacher.affordable(words))
        return words
    paths = tree.paths(words)
    nodes, firsts = np.unique(paths, return_index=True)
    new, rows = (nodes > 0) & ~tree.is_answered(nodes), firsts // paths.shape[1]
    prices = np.bincount(rows[new], teacher.prices(tree.nodes.depths[nodes[new]]), len(words))
    count = np.searchsorted(prices.cumsum(), teacher.budget.left, "right")
    nodes = nodes[new & (rows < count)]
    for depth in np.unique(depths := tree.nodes.depths[nodes]):
        tree.ask(tree.words(nodes[depths == depth]))
    return words[:count]


def _as_sample(
    tree: AnswerTree, words: Ints, generator: np.random.Generator
) -> tuple[PrefixTree, Ints]:
    """Return the answers along the words as `learn`'s counts of classes, and each class's label."""
    teacher, paths = tree.teacher, tree.paths(words)
    if not teacher.predicts:
        said = tree.nodes.labels[paths[:, 1:]]
        labels = np.unique(said[words >= 0])
        classes = labels.searchsorted(said)
        seen = prefix_tree(words, teacher.inputs, at_steps=classes, on_edges=teacher.on_edges)
        # A common prefix is no surer for being asked often.
        weights = np.where(np.isin(seen.observers, seen.word_nodes), WORD_END_WEIGHT, 1)
        amounts = seen.amounts.clip(max=2) * weights
        return seen._replace(amounts=amounts.astype(np.int32)), labels
    # Given our nodes as classes, the prefix tree tells which of our nodes each of its own is.
    seen = prefix_tree(words, teacher.inputs, at_steps=paths[:, 1:], at_start=0)
    visits = np.bincount(paths[paths >= 0])[seen.classes]
    draws = _DRAWS_PER_DISTRIBUTION * visits * min(1, GENERATED_TOKENS / visits.sum())
    expected = tree.distributions(seen.classes) * draws[:, None]
    amounts = (expected + generator.random((len(draws), 1))).astype(np.int32)
    rows, classes = np.nonzero(amounts)
    return seen._replace(
        class_count=teacher.inputs + 1,
        predicts=True,
        offsets=rows.searchsorted(np.arange(len(draws) + 1)).astype(np.int32),
        classes=classes.astype(np.int32),
        amounts=amounts[rows, classes],
    ), np.zeros(1, int)
