"""Fitting a machine to the words that a model is used on, where it has no gap.

This is `learn`'s search over edges, with the model's answers for a sample.
"""

import numpy as np

from neuromata.automata.answer_table import AnswerTable, ends_run
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.tree import AnswerTree
from neuromata.automata.learning.attempts import Attempt, attempt
from neuromata.automata.learning.description import DescriptionLength
from neuromata.automata.learning.edge_search import completed
from neuromata.automata.learning.paths import crossed, joined_rows, lengths_of
from neuromata.automata.learning.prefix_tree import PrefixTree, prefix_tree
from neuromata.automata.tables import NONE
from neuromata.compile.extraction.choice import END_WEIGHT
from neuromata.compile.extraction.usage import TOKENS
from neuromata.compile.predictions import normalised

_CROSSED_SYMBOLS = 500_000
"""In new words, made of pieces of the user's. More leave the search too few steps for each."""
_SEARCH_STEPS = 50
"""For each step of the budget, so that the budget bounds the search too. They take as long."""
_DRAWS = 100
"""A whole distribution counts as so many tokens drawn from it, which show it to within a tenth."""


def fitted(
    tree: AnswerTree,
    words: Ints,
    start: AnswerTable,
    max_states: int,
    generator: np.random.Generator,
) -> AnswerTable | None:
    """The table that describes the answers along such words in the fewest bits, if one fits."""
    teacher = tree.teacher
    if not teacher.predicts:
        mean, longest = lengths_of(words).mean() + 1, words.shape[1] + 1
        count = int(min(_CROSSED_SYMBOLS / mean, tree.capacity / longest))
        words = joined_rows([words, crossed(words, count, generator)])
        words = _with_prefixes(tree, words[:, : teacher.max_length])
    if not words.size:
        return None
    observed, labels = _observations(tree, words, generator)
    # A step of the search takes as long as a node has classes.
    steps = _SEARCH_STEPS * teacher.budget.total * len(observed.parents) / len(observed.classes)
    measure, seed = DescriptionLength(observed), int(generator.integers(np.iinfo(np.int32).max))
    found = measure.of(
        attempt(Attempt(measure, completed(start.targets), seed, int(steps))).tables[-1]
    )
    if len(found.targets) >= max_states:
        return None
    if teacher.predicts:
        chances = normalised(found.tally + found.tally.mean(axis=0) / found.tally.sum())
        return AnswerTable(found.targets, 0 * found.targets, 0, 0, teacher.inputs, chances)
    said = labels[found.classes.clip(0)]
    said = said.reshape(found.targets.shape) if teacher.on_edges else said[found.targets]
    targets = np.where(ends_run(said), NONE, found.targets + 1)
    # The empty word's answer is not outvoted. Minimising drops this start if it is needless.
    rows = np.append(0, np.arange(len(targets)))
    return AnswerTable(targets[rows], said[rows], 0, int(tree.nodes.labels[0]), teacher.inputs)


def _with_prefixes(tree: AnswerTree, words: Ints) -> Ints:
    """As many of the words as the budget allows, after asking all their prefixes."""
    teacher = tree.teacher
    if teacher.stepwise:
        tree.ask(words := teacher.affordable(words, np.inf))
        return words
    paths = tree.paths(words)
    nodes, firsts = np.unique(paths, return_index=True)
    new, rows = (nodes > 0) & ~tree.known(nodes), firsts // paths.shape[1]
    prices = np.bincount(rows[new], teacher.prices(tree.nodes.depths[nodes[new]]), len(words))
    count = np.searchsorted(prices.cumsum(), teacher.budget.left, "right")
    nodes = nodes[new & (rows < count)]
    for depth in np.unique(depths := tree.nodes.depths[nodes]):
        tree.ask(tree.words(nodes[depths == depth]))
    return words[:count]


def _observations(
    tree: AnswerTree, words: Ints, generator: np.random.Generator
) -> tuple[PrefixTree, Ints]:
    """The answers along the words as counts of classes, and the label of each class."""
    teacher, paths = tree.teacher, tree.paths(words)
    if not teacher.predicts:
        said = tree.nodes.labels[paths[:, 1:]]
        labels = np.unique(said[words >= 0])
        classes = labels.searchsorted(said)
        seen = prefix_tree(words, teacher.inputs, at_steps=classes, on_edges=teacher.on_edges)
        # A common prefix is no surer for being asked often.
        weights = np.where(np.isin(seen.observers, seen.word_nodes), END_WEIGHT, 1)
        amounts = seen.amounts.clip(max=2) * weights
        return seen._replace(amounts=amounts.astype(np.int32)), labels
    # With our nodes for classes, it tells which of them each prefix is.
    seen = prefix_tree(words, teacher.inputs, at_steps=paths[:, 1:], at_start=0)
    visits = np.bincount(paths[paths >= 0])[seen.classes]
    draws = _DRAWS * visits * min(1, TOKENS / visits.sum())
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
