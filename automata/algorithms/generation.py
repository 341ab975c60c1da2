"""Seeded random machines."""

from collections.abc import Iterable
from string import ascii_lowercase

import numpy as np

from neuromata.automata.algorithms.minimization import equivalence_classes
from neuromata.automata.alphabet import EPSILON, Word
from neuromata.automata.arrays import Ints
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, checked_seed
from neuromata.automata.kind_traits import KIND_TRAITS, KindTraits
from neuromata.automata.kinds import KINDS, build, kind_named
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.tables import NONE, Tables

_EPSILON_SHARE = 0.25
_MOST_DRAWS = 1000


def random_machine(
    kind: str,
    states: int,
    inputs: int | Iterable[str] = 2,
    outputs: int | Iterable[str] = 2,
    *,
    seed: int = 0,
    minimal: bool = False,
) -> Machine:
    """Return a complete random machine with all states reachable. An alphabet may be a size.

    In an extended Mealy machine about a quarter of the states have an ε-move, and a quarter of
    the transitions write nothing. With `minimal`, no two states are equivalent.

    Raises:
        NeuromataError: a size is 0, or these alphabets allow no minimal machine of this size.

    >>> random_machine("mealy", 5, inputs=3)
    <Mealy: 5 states, 3 inputs, 2 outputs>
    """
    kind, generator = kind_named(kind), np.random.default_rng(checked_seed(seed))
    reads = _alphabet(inputs, ascii_lowercase)
    writes = () if KINDS[kind].is_acceptor else _alphabet(outputs, "0123456789")
    if states < 1 or not reads or not (writes or KINDS[kind].is_acceptor):
        raise NeuromataError("a random machine needs at least one state, input and output")
    for _ in range(_MOST_DRAWS):
        tables = _random_tables(KIND_TRAITS[kind], int(states), len(reads), len(writes), generator)
        if not minimal or equivalence_classes(tables).max() == states - 1:
            cls = KINDS[kind]
            if issubclass(cls, Deterministic):
                return cls.from_tables(tables, reads, writes)
            return _with_choices(tables, reads, generator)
    raise NeuromataError(f"found no minimal machine of {states} states with these alphabets")


def _alphabet(given: int | Iterable[str], letters: str) -> Word:
    if not isinstance(given, int | np.integer):
        return tuple(given)
    return tuple(letters[: max(given, 0)] if given <= len(letters) else map(str, range(given)))


def _random_tables(
    traits: KindTraits, count: int, width: int, outputs: int, generator: np.random.Generator
) -> Tables:
    extended = traits.epsilon_moves and traits.deterministic
    moving = (generator.random(count) < _EPSILON_SHARE) & extended
    moving[-1] = False
    used = np.column_stack([~moving] * width + [moving] * extended)
    targets: Ints = generator.integers(count, size=used.shape)
    # A spanning tree: each state is entered from a still unused cell of an earlier one.
    free: list[int] = []
    for state, pick in enumerate(generator.random(count - 1).tolist()):
        first = state * used.shape[1]
        free += [first + width] if moving[state] else range(first, first + width)
        place = int(pick * len(free))
        targets.flat[free[place]] = state + 1
        free[place] = free[-1]
        free.pop()
    for cell in free if extended else ():
        source, column = divmod(cell, width + 1)
        # ε-moves lead forwards or to a reading state, so they form no cycle.
        while (
            column == width
            and moving[targets[source, column]]
            and targets[source, column] <= source
        ):
            targets[source, column] = generator.integers(count)
    targets[~used] = NONE
    if not outputs:
        return Tables(targets, generator.random(count) < 0.5)
    if traits.outputs_on_states:
        accepting = generator.random(count) < 0.5 if traits.rejecting_states else ~moving
        return Tables(targets, accepting, shows=generator.integers(outputs, size=count))
    silent = ~used | ((generator.random(used.shape) < _EPSILON_SHARE) & extended)
    writes = np.where(silent, NONE, generator.integers(outputs, size=used.shape))
    return Tables(targets, ~moving, writes=writes)


def _with_choices(tables: Tables, inputs: Word, generator: np.random.Generator) -> Machine:
    """Build an NFA from a DFA's edges and half as many random edges as it has states."""
    names = [f"q{state}" for state in range(len(tables.targets))]
    accepting = {names[state] for state in np.flatnonzero(tables.accepting)}
    blueprint = Blueprint(names[:1], accepting, inputs=inputs, kind="nfa")
    blueprint.add_states(*names)
    for (state, column), target in np.ndenumerate(tables.targets):
        blueprint.add(names[state], inputs[column], names[target])
    sizes = len(names), len(inputs) + 1, len(names)
    for source, read, goal in generator.integers(sizes, size=(len(names) // 2 + 1, 3)).tolist():
        blueprint.add(names[source], (*inputs, EPSILON)[read], names[goal])
    return build(blueprint)
