"""Published results on which architectures can follow a machine on words of every length."""

from dataclasses import dataclass

ARCHITECTURES = ("mamba", "transformer", "deltanet", "rnn")


@dataclass(frozen=True)
class Prospect:
    """Whether one network of some architecture can be right at every length."""

    holds: bool | None
    """None where the sources do not settle it."""
    text: str
    """The answer in a sentence, with what it assumes."""
    sources: tuple[str, ...]


_SARROF = "Sarrof, Veitsman and Hahn, The Expressive Capacity of State Space Models, 2024"
_YANG = (
    "Yang, Chiang and Angluin, Masked Hard-Attention Transformers Recognize Exactly the Star-Free "
    "Languages, 2024"
)
_LIU = "Liu and others, Transformers Learn Shortcuts to Automata, 2023"
_MERRILL = "Merrill and Sabharwal, The Parallelism Tradeoff, 2023"
_GRAZZI = (
    "Grazzi and others, Unlocking State-Tracking in Linear RNNs Through Negative Eigenvalues, 2025"
)
_MINSKY = "Minsky, Computation: Finite and Infinite Machines, 1967"

_MAMBA = Prospect(True, "Mamba can: its gates reset and hold, and no more is needed.", (_SARROF,))
_NO_MAMBA = Prospect(
    False, "Mamba cannot, in finite precision: its gates are never negative.", (_SARROF,)
)
_HARD_ATTENTION = Prospect(
    True,
    "A transformer of fixed depth can, if each head attends to exactly one place, strictly "
    "before its own.",
    (_YANG,),
)
_GROWING_WIDTH = Prospect(
    None,
    "A transformer of fixed depth can, if its width and precision may grow with the length. If "
    "each head attends to exactly one place, and there are no position embeddings, it cannot.",
    (_LIU, _YANG),
)
_NO_TRANSFORMER = Prospect(
    False,
    "A transformer of fixed depth cannot, with logarithmic precision, unless TC⁰ = NC¹. Its depth "
    "must grow with the length.",
    (_LIU, _MERRILL),
)
_DELTANET = Prospect(True, "DeltaNet can, with one token for each symbol.", (_GRAZZI,))
_REFLECTING_DELTANET = Prospect(
    True,
    "DeltaNet can, if it allows negative eigenvalues and gets a token for each swap.",
    (_GRAZZI,),
)
RNN = Prospect(True, "An RNN can, as for every machine.", (_MINSKY,))


def prospects(counter_free: bool, solvable: bool) -> dict[str, Prospect]:
    """Return what is known of each architecture, for a machine with these two properties."""
    with_counter = _GROWING_WIDTH if solvable else _NO_TRANSFORMER
    return {
        "mamba": _MAMBA if counter_free else _NO_MAMBA,
        "transformer": _HARD_ATTENTION if counter_free else with_counter,
        "deltanet": _DELTANET if counter_free else _REFLECTING_DELTANET,
        "rnn": RNN,
    }
