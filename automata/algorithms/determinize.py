"""The subset construction."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from neuromata.automata.alphabet import EPSILON, numbered
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.tables import NONE, Tables

_NAMED_SUBSETS = 64
# Large subsets cost as much as many states, so this many members count as one state too.
_MEMBERS_PER_STATE = 200


def determinize(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Deterministic:
    """An NFA's reachable subsets as a DFA. Any other machine is returned as it is."""
    if isinstance(machine, Deterministic):
        return machine
    if not isinstance(machine, Machine):
        raise NeuromataError(f"expected a machine, not {type(machine).__name__}")
    states, columns = numbered(machine.states), numbered(machine.inputs)
    silent: list[list[int]] = [[] for _ in states]
    reading: list[list[tuple[int, int]]] = [[] for _ in states]
    for source, symbol, _, target in machine.transitions():
        if symbol == EPSILON:
            silent[states[source]].append(states[target])
        else:
            reading[states[source]].append((columns[symbol], states[target]))

    def closure(seeds: Iterable[int]) -> tuple[int, ...]:
        closed = set(seeds)
        pending = list(closed)
        for state in pending:
            for target in silent[state]:
                if target not in closed:
                    closed.add(target)
                    pending.append(target)
        return tuple(sorted(closed))

    subsets = [closure(states[start] for start in machine.starts)]
    numbers = {subsets[0]: 0}
    rows, members = [], 0
    for subset in subsets:
        moves = defaultdict(list)
        for state in subset:
            for column, target_number in reading[state]:
                moves[column].append(target_number)
        row = [NONE] * len(columns)
        for column in sorted(moves):
            following = closure(moves[column])
            row[column] = numbers.setdefault(following, len(subsets))
            if row[column] == len(subsets):
                subsets.append(following)
                members += len(following)
        rows.append(row)
        size = max(len(subsets), members // _MEMBERS_PER_STATE)
        limits.check("determinized_states", size, "determinising makes too many states")
        limits.check("table_cells", len(rows) * len(columns), "determinising fills too many cells")

    final = {states[state] for state in machine.accepting}
    accepting = np.array([not final.isdisjoint(subset) for subset in subsets])
    targets = np.array(rows, np.int32).reshape(len(rows), len(columns))
    names = None
    if len(states) <= _NAMED_SUBSETS and not any("," in state for state in states):
        names = ["{" + ",".join(machine.states[s] for s in subset) + "}" for subset in subsets]
    return DFA.from_tables(Tables(targets, accepting), machine.inputs, states=names)


def as_dfa(machine: Machine, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """The DFA of an acceptor, for the operations that make no sense on a transducer."""
    result = determinize(machine, limits=limits)
    if not isinstance(result, DFA):
        raise NeuromataError(f"this needs a DFA or an NFA, not a {type(machine).__name__} machine")
    return result
