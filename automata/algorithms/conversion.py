"""Turning one kind of machine into another."""

from dataclasses import replace

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.reshape import complete
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kinds import DFA, ExtendedMealy, Mealy, Moore, build, kind_named
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, given_names
from neuromata.automata.probabilistic import dropping_probabilities
from neuromata.automata.sample import LABELS
from neuromata.automata.tables import NONE, Tables

# Each kind converts to its neighbours here, and through them to the rest.
_CHAIN_OF_KINDS = ("nfa", "dfa", "moore", "mealy", "extended_mealy")


def convert(machine: Machine, kind: str, *, limits: Limits = DEFAULT_LIMITS) -> Machine:
    """Return a machine of another kind with the same behaviour.

    An acceptor becomes a transducer that writes 1 after each accepted prefix and 0 after the
    others, and such a transducer becomes an acceptor. A Mealy machine has no initial output:
    going there drops it, and coming back borrows one from a transition. A probabilistic DFA
    is a DFA already; as any other kind it loses its probabilities, with a warning.

    >>> from neuromata import from_regex
    >>> convert(from_regex("(aa)*"), "mealy").run("aaa")
    ('0', '1', '0')

    Raises:
        NeuromataError: if there is no such kind, or it cannot express this machine.
    """
    goal = _CHAIN_OF_KINDS.index(kind_named(kind))
    while (place := _CHAIN_OF_KINDS.index(machine.kind)) != goal:
        if isinstance(machine, Deterministic):
            machine = dropping_probabilities(machine, f"the kind {kind!r} cannot hold them")
            machine = (_TO_NEXT if place < goal else _TO_PREVIOUS)[machine.kind](machine)
        else:
            machine = determinize(machine, limits=limits)
    return machine


def to_blueprint(machine: Machine, prefix: str = "") -> Blueprint:
    """Return an acceptor's states and edges for editing, with a prefix on each state's name."""
    blueprint = Blueprint(
        starts=[prefix + state for state in machine.starts],
        accepting={prefix + state for state in machine.accepting},
        inputs=machine.inputs,
    )
    blueprint.add_states(*(prefix + state for state in machine.states))
    for source, symbol, _, target in machine.transitions():
        blueprint.add(prefix + source, symbol, prefix + target)
    return blueprint


def _dfa_to_nfa(dfa: Deterministic) -> Machine:
    return build(replace(to_blueprint(dfa), kind="nfa"))


def _dfa_to_moore(dfa: Deterministic) -> Moore:
    dfa = complete(dfa)
    final = dfa.tables.accepting
    tables = replace(dfa.tables, accepting=np.ones_like(final), shows=final.astype(np.int32))
    return Moore.from_tables(tables, dfa.inputs, ("0", "1"), given_names(dfa))


def _moore_to_dfa(moore: Deterministic) -> DFA:
    if strays := [output for output in moore.outputs if output.lower() not in LABELS]:
        raise NeuromataError(f"the output {strays[0]!r} means neither accept nor reject")
    final = np.array([LABELS[output.lower()] for output in moore.outputs])[moore.tables.shows]
    return DFA.from_tables(
        replace(moore.tables, accepting=final), moore.inputs, (), given_names(moore)
    )


def _moore_to_mealy(moore: Deterministic) -> Mealy:
    tables = replace(moore.tables, writes=moore.tables.edge_outputs())
    return Mealy.from_tables(tables, moore.inputs, moore.outputs, given_names(moore))


def _mealy_to_moore(mealy: Deterministic) -> Moore:
    """Make a Moore state for each pair of a Mealy state and an output written on entering it."""
    if not mealy.outputs:
        raise NeuromataError("a Moore machine needs at least one output")
    tables, width = mealy.tables, len(mealy.outputs)
    defined = tables.targets >= 0
    entered = tables.targets.astype(np.int64) * width + tables.edge_outputs()
    into_start = entered[tables.targets == tables.start]
    start = into_start.min() if into_start.size else tables.start * width
    pairs = np.union1d(entered[defined], [start])
    origins, shows = np.divmod(pairs, width)
    targets = np.where(defined, np.searchsorted(pairs, entered), NONE)[origins]
    result = Tables(targets, np.ones(len(pairs), bool), int(pairs.searchsorted(start)), None, shows)
    return Moore.from_tables(result, mealy.inputs, mealy.outputs)


def _mealy_to_extended(mealy: Deterministic) -> ExtendedMealy:
    targets, writes = (
        np.pad(table, ((0, 0), (0, 1)), constant_values=NONE)
        for table in (mealy.tables.targets, mealy.tables.edge_outputs())
    )
    tables = replace(mealy.tables, targets=targets, writes=writes)
    return ExtendedMealy.from_tables(tables, mealy.inputs, mealy.outputs, given_names(mealy))


def _extended_to_mealy(machine: Deterministic) -> Mealy:
    targets, writes = machine.tables.targets, machine.tables.edge_outputs()
    odd = ~machine.tables.accepting | ((targets >= 0) & (writes < 0)).any(axis=1)
    if odd.any():
        raise NeuromataError(
            f"state {machine.states[odd.argmax()]!r} has an ε-move, writes nothing on a "
            "transition or does not accept, which only an extended Mealy machine can express"
        )
    tables = replace(machine.tables, targets=targets[:, :-1], writes=writes[:, :-1])
    return Mealy.from_tables(tables, machine.inputs, machine.outputs, given_names(machine))


_TO_NEXT = {"dfa": _dfa_to_moore, "moore": _moore_to_mealy, "mealy": _mealy_to_extended}
_TO_PREVIOUS = {
    "dfa": _dfa_to_nfa,
    "moore": _moore_to_dfa,
    "mealy": _mealy_to_moore,
    "extended_mealy": _extended_to_mealy,
}
