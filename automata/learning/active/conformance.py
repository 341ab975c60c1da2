"""Random words that are likely to show what a table still lacks, as in the random Wp-method."""

from collections.abc import Sequence

import numpy as np

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.arrays import Ints
from neuromata.automata.learning.active.observation_table import Symbols
from neuromata.automata.learning.paths import Paths, as_rows, concatenated, cut, joined_rows

_MEAN_WALKS, _LONGEST_WALK = (3, 9), 20
"""Where a word costs the same at any length, half of the walks are long."""
_AVOIDED = 0.2
"""The odds of a transition that a walk avoids, beside one that it does not."""
_DEEPEST = 3


def conformance_words(
    table: AnswerTable,
    columns: Sequence[Symbols],
    count: int,
    generator: np.random.Generator,
    free_steps: bool,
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
    walks = cut(
        _walks(table, states, generator),
        generator.geometric(1 / generator.choice(_MEAN_WALKS[: 1 + free_steps], count)),
    )
    # Every longer word is worth as much as all the single symbols, which the walk has anyway.
    odds = np.array([1 if len(word) > 1 else 1 / (table.inputs + 1) for word in columns])
    endings = as_rows(columns)[generator.choice(len(columns), count, p=odds / odds.sum())]
    return concatenated(ways, walks, endings)


def _walks(table: AnswerTable, states: Ints, generator: np.random.Generator) -> Ints:
    """A protocol's inputs mostly end it all or seem to do nothing, so walks are of three kinds.

    One is uniform. One presses on to other states. One lingers, as a loop may hide a state.
    """
    loops = table.targets == np.arange(len(table.targets))[:, None]
    ending = loops.all(axis=1)[table.targets] | (table.targets < 0)
    odds = np.where([np.zeros_like(loops), ending | loops, ~loops], _AVOIDED, 1).cumsum(axis=2)
    kinds, columns = generator.integers(len(odds), size=len(states)), []
    for _ in range(_LONGEST_WALK):
        own = odds[kinds, states]
        columns.append((own < own[:, -1:] * generator.random((len(states), 1))).sum(axis=1))
        states = table.targets[states, columns[-1]]
    return np.column_stack(columns)
