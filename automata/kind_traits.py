"""The traits that set the kinds of machine apart, and which networks share.

Code asks for a trait, and not for a kind's name. "predictor" is the kind of a language model.
"""

from dataclasses import dataclass
from typing import Protocol

END = "<end>"
"""The name of a word's end, where it is listed among the symbols that may come next."""
DECISIONS = ("reject", "accept")
"""The names of an acceptor's answers 0 and 1."""


@dataclass(frozen=True, kw_only=True)
class KindTraits:
    deterministic: bool = True
    rejecting_states: bool = False
    """Whether a state may refuse to be the end of a word."""
    outputs_on_edges: bool = False
    outputs_on_states: bool = False
    epsilon_moves: bool = False
    predicts: bool = False
    """Whether its outputs are the chances of what comes next."""


KIND_TRAITS = {
    "dfa": KindTraits(rejecting_states=True),
    "nfa": KindTraits(deterministic=False, rejecting_states=True, epsilon_moves=True),
    "mealy": KindTraits(outputs_on_edges=True),
    "moore": KindTraits(outputs_on_states=True),
    "extended_mealy": KindTraits(rejecting_states=True, outputs_on_edges=True, epsilon_moves=True),
    "predictor": KindTraits(outputs_on_states=True, predicts=True),
}


class HasKind(Protocol):
    @property
    def kind(self) -> str: ...


def kind_of(subject: HasKind) -> KindTraits:
    """Return the traits of a machine's or a network's kind."""
    return KIND_TRAITS[subject.kind]
