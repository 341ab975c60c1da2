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


def random_probabilistic_dfa(states, inputs, density=0.4, seed=0):
    """Return a machine like PAutomaC's deterministic ones, over the symbols "0", "1", ….

    Each state allows each symbol, and the end, with the chance `density`, and shares its
    probability among those uniformly at random. The start reaches every state.
    """
    generator, rows = np.random.default_rng(seed), np.arange(states)
    names = tuple(map(str, range(inputs)))
    while True:
        allowed = generator.random((states, inputs + 1)) < density
        allowed[rows, generator.integers(inputs, size=states)] = True
        targets = generator.integers(states, size=(states, inputs))
        # A spanning tree: each state is entered by a still free edge of an earlier one.
        free = []
        for state in range(1, states):
            free += ((state - 1) * inputs + np.flatnonzero(allowed[state - 1, :-1])).tolist()
            targets.flat[free.pop(generator.integers(len(free)))] = state
        chances = generator.exponential(size=allowed.shape) * allowed
        chances /= chances.sum(axis=1, keepdims=True)
        steps = np.zeros((states, states))
        np.add.at(steps, (rows[:, None], targets), chances[:, :-1])
        if np.abs(np.linalg.eigvals(steps)).max() < 0.98:  # words end soon enough
            return ProbabilisticDFA.from_tables(nm.Tables.probabilistic(targets, chances), names)
