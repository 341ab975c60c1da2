"""What an audit asks: which lengths, and how many words at each."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.limits import Limits
from neuromata.automata.machine import Machine
from neuromata.compile.assessment.markers import Marker
from neuromata.compile.assessment.words import BalancedWords
from neuromata.neural.network import traits_of

_DEFAULT_LENGTHS = tuple(2**power for power in range(10))
_FEWEST_WORDS, _USUAL_WORDS, _MOST_WORDS = 100, 400, 1000
"""At each length, by default: for a slow model, for most, and for a machine of many states."""
_USUAL_NANOSECONDS = 1.25e9
"""As priced by `step_cost`. A model whose usual words would take longer gets fewer."""
_LEAST_EXTRA_LENGTH = 125
"""`extra_symbols` pays at least for words of this length, however short the planned ones are."""
_LONGEST_BY_PREFIXES = 128
"""By default, for a model that is run again on each prefix. That is as dear as 8,000 symbols."""


@dataclass(frozen=True)
class AuditPlan:
    """The lengths and words of an audit, and the symbols that each part of it may ask."""

    words: BalancedWords
    lengths: list[int]
    skipped: tuple[int, ...]
    """The lengths that were asked for, and cannot be tried."""
    count: int
    """The number of words at each length."""
    seed: int

    @property
    def symbols(self) -> int:
        """The symbols in the words of all planned lengths."""
        return self.count * sum(self.lengths)

    @property
    def extra_symbols(self) -> int:
        """The budget of each further job: bisecting lengths, scanning prefixes, and searching."""
        return max(self.symbols // 2, self.count * _LEAST_EXTRA_LENGTH)

    @property
    def search_symbols(self) -> int:
        """The budget of the search of short words, and also of the search for drift."""
        return self.extra_symbols // 2

    def drawn(self, length: int) -> dict[str, Ints]:
        """Return the words of a length. They do not depend on which other lengths are tried."""
        return self.words.draw(length, self.count, np.random.default_rng([self.seed, length]))


def planned(
    marker: Marker, lengths: Iterable[int] | None, words: int | None, seed: int, limits: Limits
) -> AuditPlan:
    """Return the plan for the `lengths` and `words` asked for, or by default for the model."""
    traits, machine = traits_of(marker.network), marker.machine
    asked = [] if lengths is None else _checked(lengths)
    longest = traits.max_length or max(asked, default=_DEFAULT_LENGTHS[-1])
    if not asked and marker.tokens(longest) > longest:
        longest = min(longest, _LONGEST_BY_PREFIXES)
    if asked:
        wanted = [length for length in asked if length <= longest]
    else:
        wanted = [min(length, longest) for length in _DEFAULT_LENGTHS]
    if not wanted:
        raise NeuromataError(f"the model takes no word of over {longest:,} symbols (max_length)")
    tokens = sum(map(marker.tokens, set(wanted)))
    cost = traits.step_cost * tokens * marker.passes
    count = int(words or _default_words(cost, machine))
    symbols = count * tokens
    limits.check("sample_symbols", symbols, f"the audit would ask {symbols:,} symbols")
    source = BalancedWords(marker.language, machine.is_acceptor, wanted[-1], limits)
    if not asked:  # the shortest give way to the first length that has words of every answer
        least = next((n for n in range(1, wanted[-1] + 1) if all(source.lengths(n))), 1)
        wanted = sorted({max(source.lengths(max(length, least))) for length in wanted} - {0})
    if not (chosen := [length for length in wanted if length in source.lengths(length)]):
        raise NeuromataError("the machine has an answer for no word of these lengths")
    return AuditPlan(source, chosen, tuple(n for n in asked if n not in chosen), count, seed)


def _checked(lengths: Iterable[int]) -> list[int]:
    given = list(lengths) if isinstance(lengths, Iterable) else []
    if not given or not all(isinstance(length, Integral) and length >= 1 for length in given):
        raise NeuromataError(f"lengths must list whole numbers from 1 up, not {lengths!r:.80}")
    return sorted(set(map(int, given)))


def _default_words(cost: int, machine: Machine) -> int:
    """Return the words for each length, a multiple of 20. `cost` is for one of every length."""
    # Half of the words of each answer go through the states in turn.
    reaching_all = 2 * machine.state_count * (2 if machine.is_acceptor else 1)
    affordable = np.clip(_USUAL_NANOSECONDS / max(cost, 1), _FEWEST_WORDS, _USUAL_WORDS)
    return int(max(affordable, min(reaching_all, _MOST_WORDS))) // 20 * 20
