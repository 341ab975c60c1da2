"""The subset construction."""

from itertools import pairwise

import numpy as np

from neuromata.automata.algorithms.subsets import subsets
from neuromata.automata.alphabet import EPSILON, numbered
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.jit import sized_kernel
from neuromata.automata.kinds import DFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine
from neuromata.automata.tables import Tables

_NAMED_SUBSETS = 64
# Large subsets cost as much as many states, so this many members count as one state too.
_MEMBERS_PER_STATE = 200
_SMALL_JOB = 30_000  # members or cells that the interpreter gets through before numba would load


def determinize(machine: Machine, *, limits: Limits = DEFAULT_LIMITS) -> Deterministic:
    """Return the DFA of an NFA's reachable subsets, and any other machine as it is.

    Raises:
        LimitError: there are more than `limits.determinized_states` subsets.

    >>> from neuromata import NFA
    >>> determinize(NFA({"p": {"a": {"p", "q"}}}, accepting="q")).states
    ('{p}', '{p,q}')
    """
    if isinstance(machine, Deterministic):
        return machine
    if not isinstance(machine, Machine):
        raise NeuromataError(f"expected a machine, not {type(machine).__name__}")
    states, width = numbered(machine.states), max(len(machine.inputs), 1)
    edges = _edge_arrays(machine, states)
    keys = np.random.default_rng(0).integers(2**32, size=len(states) + 1)
    # The first subset only leads to the start, and is dropped below.
    most = min(limits.determinized_states, limits.table_cells // width) + 1
    most_members = (limits.determinized_states + 1) * _MEMBERS_PER_STATE
    # How large the job is shows only in doing it, so it is first tried as a small one.
    small = min(most, _SMALL_JOB // width), min(most_members, _SMALL_JOB)
    for size, budget in ((0, small), (most_members, (most, most_members))):
        cells, bounds, members = sized_kernel(subsets, size)(*edges, keys, width, *budget)
        if len(cells) == (len(bounds) - 1) * width:
            break
    count = len(bounds) - 2
    size = max(count, (len(members) - 1) // _MEMBERS_PER_STATE)
    limits.check("determinized_states", size, "determinising makes too many, or too large, states")
    limits.check("table_cells", count * width, "determinising fills too many cells")

    final = np.zeros(len(keys), bool)
    final[[states[state] for state in machine.accepting]] = True
    accepting = np.logical_or.reduceat(final[members], bounds[1:-1])
    targets = np.maximum(cells.reshape(-1, width)[1:, : len(machine.inputs)] - 1, -1)
    names = None
    if len(states) <= _NAMED_SUBSETS and not any("," in state for state in states):
        groups = (sorted(members[a:b].tolist()) for a, b in pairwise(bounds[1:].tolist()))
        names = ["{" + ",".join(machine.states[s] for s in group) + "}" for group in groups]
    return DFA.from_tables(Tables(targets, accepting), machine.inputs, states=names)


def _edge_arrays(nfa: Machine, states: dict[str, int]) -> tuple[Ints, Ints, Ints]:
    """Return the edges as `subsets` takes them, with an extra state that leads to the starts."""
    columns = numbered(nfa.inputs) | {EPSILON: -1}
    rows = [(states[t.source], columns[t.input], states[t.target]) for t in nfa.transitions()]
    rows += [(len(states), 0, states[start]) for start in nfa.starts]
    sources, reads, goals = np.array(rows, np.int64).T
    order = np.argsort(groups := 2 * sources + (reads >= 0))
    return (
        np.searchsorted(groups[order], np.arange(2 * len(states) + 3)),
        reads[order],
        goals[order],
    )


def as_dfa(machine: Machine, limits: Limits = DEFAULT_LIMITS) -> DFA:
    """Determinise an acceptor, and refuse a transducer."""
    result = determinize(machine, limits=limits)
    if not isinstance(result, DFA):
        raise NeuromataError(f"this needs a DFA or an NFA, not a {type(machine).__name__} machine")
    return result
