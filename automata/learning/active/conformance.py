"""Random words that are likely to show what a table still lacks, as in the random Wp-method."""

from collections.abc import Sequence

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.observation_table import Symbols
from neuromata.automata.learning.paths import Paths, as_rows, concatenated, cut, joined_rows

_MEAN_WALK, _LONGEST_WALK = 3, 12
_DULL = 0.25
"""The odds of a transition that enters a sink or stays put, beside one that goes on."""
_DEEPEST = 3


def conformance_words(
    table: AnswerTable, columns: Sequence[Symbols], count: int, generator: np.random.Generator
) -> Ints:
    """To a state, on by a short random walk, and then by a word that tells states apart."""
    paths = Paths(table)
    # What is still missing most often lies just past the deepest states.
    deepest = as_rows([paths.access(state) for state in list(paths.ways_in)[-_DEEPEST:]])
    some = deepest[generator.integers(len(deepest), size=count // 4)]
    ways = generator.permutation(
        joined_rows([some, paths.to_every_state(count - len(some), generator)])
    )
    states = table.states_along(ways)[np.arange(count), (ways >= 0).sum(axis=1)]
    walks = cut(_walks(table, states, generator), generator.geometric(1 / _MEAN_WALK, count))
    # Every longer word is worth as much as all the single symbols, which the walk has anyway.
    odds = np.array([1 if len(word) > 1 else 1 / (table.inputs + 1) for word in columns])
    endings = as_rows(columns)[generator.choice(len(columns), count, p=odds / odds.sum())]
    return concatenated(ways, walks, endings)


def _walks(table: AnswerTable, states: Ints, generator: np.random.Generator) -> Ints:
    """A protocol's inputs mostly do nothing or end it all, so half of the walks avoid those."""
    loops = table.targets == np.arange(len(table.targets))[:, None]
    dull = loops | loops.all(axis=1)[table.targets] | (table.targets < 0)
    choosy, columns = generator.random((len(states), 1)) < 0.5, []
    for _ in range(_LONGEST_WALK):
        odds = np.where(dull[states] & choosy, _DULL, 1).cumsum(axis=1)
        columns.append((odds < odds[:, -1:] * generator.random((len(states), 1))).sum(axis=1))
        states = table.targets[states, columns[-1]]
    return np.column_stack(columns)
