"""Every kind of machine by name, and the choice of a kind for a blueprint."""

from neuromata.automata.acceptors import DFA, NFA
from neuromata.automata.alphabet import listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import KIND_TRAITS
from neuromata.automata.machine import Machine, from_blueprint
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.transducers import ExtendedMealy, Mealy, Moore

__all__ = ["DFA", "KINDS", "NFA", "ExtendedMealy", "Mealy", "Moore", "build", "kind_named"]

KINDS: dict[str, type[Machine]] = {
    "dfa": DFA,
    "nfa": NFA,
    "mealy": Mealy,
    "moore": Moore,
    "extended_mealy": ExtendedMealy,
}


def kind_named(name: str) -> str:
    """Return a kind's key in `KINDS`, whatever the letter case and punctuation of its name."""
    for kind in KINDS:
        if kind.replace("_", "") == "".join(filter(str.isalpha, str(name).lower())):
            return kind
    raise NeuromataError(f"{name!r} is no kind of machine; choose from {listed(KINDS)}")


def build(blueprint: Blueprint) -> Machine:
    """Build the kind of machine that the blueprint declares, or else the simplest that fits."""
    if blueprint.kind is not None:
        kind = kind_named(blueprint.kind)
    elif blueprint.is_probabilistic():
        kind = "dfa"
    elif blueprint.state_outputs:
        kind = "moore"
    elif blueprint.transducer:
        kind = "mealy" if blueprint.is_synchronous() else "extended_mealy"
    else:
        kind = "dfa" if blueprint.is_deterministic() else "nfa"
    traits = KIND_TRAITS[kind]
    if not traits.outputs_on_edges and any(edge[2] for edge in blueprint.edges):
        raise NeuromataError(f"transitions have outputs, which the kind {kind!r} cannot hold")
    if not traits.outputs_on_states and blueprint.state_outputs:
        raise NeuromataError(f"states have outputs, which the kind {kind!r} cannot hold")
    if not blueprint.is_probabilistic():
        return from_blueprint(KINDS[kind], blueprint)
    if KINDS[kind] is not DFA:
        raise NeuromataError(f"transitions have probabilities, which the kind {kind!r} cannot hold")
    return from_blueprint(ProbabilisticDFA, blueprint)
