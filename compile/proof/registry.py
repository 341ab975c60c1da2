"""How each architecture is proved. A new one is a module in `trusted/`, and a line here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from neuromata.automata.answer_table import AnswerTable
from neuromata.automata.errors import NeuromataError
from neuromata.automata.machine import Deterministic
from neuromata.compile.proof.search.attempts import InvariantSearch
from neuromata.compile.proof.search.bands import by_bands, wiring
from neuromata.compile.proof.search.cells import by_cells
from neuromata.compile.proof.search.corners import by_corners
from neuromata.compile.proof.search.histories import by_history
from neuromata.compile.proof.search.widths import by_unrolling, by_width, by_width_if_small
from neuromata.compile.proof.trusted.compiled import CompiledEnclosure
from neuromata.compile.proof.trusted.enclosure import Enclosure
from neuromata.compile.proof.trusted.recurrent import RecurrentEnclosure
from neuromata.compile.proof.trusted.second_order import DenseEnclosure
from neuromata.compile.translation import machine_of
from neuromata.neural.network import Network
from neuromata.neural.word_model import WordModel


@dataclass(frozen=True)
class Support:
    """An architecture's enclosure, and the searches for an invariant that suit it."""

    enclosure: type[Enclosure[Any]] | None
    first: tuple[InvariantSearch, ...] = ()
    """These are cheaper than running the network, so they come before any word is tried."""
    quick: tuple[InvariantSearch, ...] = ()
    """These come after a first short search for a difference."""
    slow: tuple[InvariantSearch, ...] = ()
    """These are worth their time only once a thorough search has found no difference."""
    own_table: Callable[[Any], AnswerTable] | None = None
    """Reads a guess at the network's machine off its weights."""
    keeps_equivalent_states: bool = False
    """Whether equivalent states may have units of their own, so that they need separate boxes."""
    named_by_user: bool = False
    """Whether its symbols were named on import, so that strange names are most likely a slip."""


_SUPPORTED = (
    Support(
        CompiledEnclosure,
        first=(by_bands,),
        quick=(by_history, by_width_if_small),
        own_table=wiring,
    ),
    Support(DenseEnclosure, quick=(by_history, by_width), keeps_equivalent_states=True),
    Support(
        RecurrentEnclosure,
        first=(by_corners,),
        quick=(by_width,),
        slow=(by_cells, by_unrolling),
        named_by_user=True,
    ),
)
_BY_CLASS = {s.enclosure.architecture: s for s in _SUPPORTED if s.enclosure}


def support_for(network: Network) -> Support:
    """Return how to prove this network. Another class, even a subclass, has no enclosure."""
    return _BY_CLASS.get(type(network), Support(None, named_by_user=isinstance(network, WordModel)))


def machine_in_weights(network: Network) -> Deterministic | None:
    """Return a guess at the network's machine, if one can be read off its weights."""
    if (own_table := support_for(network).own_table) is not None:
        with suppress(NeuromataError):
            return machine_of(own_table(network), network)
    return None
