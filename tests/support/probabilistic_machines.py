"""Sources of words whose probabilities are known."""

import numpy as np

import neuromata as nm
from neuromata.automata.probabilistic import ProbabilisticDFA


def random_source(states, inputs="ab", seed=0, missing=0.3, end=0.3):
    """Every state is reachable. With `end`, every state can end, and on average that likely."""
    generator, width = np.random.default_rng(seed), len(inputs)
    targets = generator.integers(states, size=(states, width))
    weights = generator.uniform(0.2, 1, (states, width))
    weights *= generator.random((states, width)) >= missing
    rows, ring = np.arange(states), generator.integers(width, size=states)
    targets[rows, ring], weights[rows, ring] = (
        (rows + 1) % states,
        generator.uniform(0.2, 1, states),
    )
    ends = end * generator.uniform(0.5, 1.5, (states, 1))
    table = np.hstack([(1 - ends) * weights / weights.sum(axis=1, keepdims=True), ends])
    return ProbabilisticDFA.from_tables(nm.Tables.probabilistic(targets, table), inputs)


def reber_source():
    """The Reber grammar, in which every choice is the toss of a fair coin."""
    reber = nm.trim(nm.named_machine("reber"))
    possible = np.column_stack([reber.tables.targets >= 0, reber.tables.accepting])
    table = possible / possible.sum(axis=1, keepdims=True)
    tables = nm.Tables.probabilistic(reber.tables.targets, table, reber.tables.start)
    return ProbabilisticDFA.from_tables(tables, reber.inputs)
