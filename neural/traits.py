"""What the rest of the package needs to know of a network, beyond how it steps."""

from dataclasses import dataclass

from neuromata.neural.decoding import Decoder


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What an architecture or an adapter says of itself. `network.traits_of` gives them."""

    decoder: Decoder
    step_cost: int
    """Roughly the nanoseconds of one step. Searches take fewer steps where those are dear."""
    memory: int | None = None
    """How many of a state's first numbers later steps depend on, if not all."""
    most_epsilon_moves: int = 1000
    """More ε-moves in a row than this mean that the network will never read again."""
    max_length: int | None = None
    """The number of symbols in the longest word that it may be given."""
    answers_empty: bool = True
    """Whether it has an answer for the empty word at all."""
    has_end: bool = True
    """Whether a language model has a token for the end of a word."""
    least_probability: float = 1e-12
    """A language model cannot give 0, so a probability up to this one means "never"."""
    architecture: str | None = None
    """Its family among those that `decompose` speaks of, such as "rnn", if that is known."""
    subject: str = "network"
    """What results call it."""
    assumptions: tuple[str, ...] = ()
    """What was taken on trust about the user's model. Every verdict repeats these."""
