"""Other names for what `traits.py` and `network.py` define."""

from neuromata.neural.network import (
    memory_of,
    read_start,
    read_states,
    scores_of,
    start_states,
    traits_of,
)
from neuromata.neural.traits import Traits

__all__ = [
    "Traits",
    "memory_of",
    "read_start",
    "read_states",
    "scores_of",
    "start_states",
    "traits_of",
]
