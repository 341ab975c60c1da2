"""What sets the kinds apart, for machines and networks alike. Code asks this, not their names."""

from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, kw_only=True)
class KindTraits:
    outputs_on_edges: bool = False
    outputs_on_states: bool = False
    epsilon_moves: bool = False
    predicts: bool = False
    """Whether its outputs are the chances of what comes next."""


KIND_TRAITS = {
    "dfa": KindTraits(),
    "nfa": KindTraits(epsilon_moves=True),
    "mealy": KindTraits(outputs_on_edges=True),
    "moore": KindTraits(outputs_on_states=True),
    "extended_mealy": KindTraits(outputs_on_edges=True, epsilon_moves=True),
    "predictor": KindTraits(outputs_on_states=True, predicts=True),
}


class HasKind(Protocol):
    @property
    def kind(self) -> str: ...


def kind_of(subject: HasKind) -> KindTraits:
    return KIND_TRAITS[subject.kind]
