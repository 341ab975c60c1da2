"""Counting, listing and drawing the accepted words of each length."""

import random
from collections.abc import Iterator
from itertools import count

import numpy as np

from neuromata.automata.alphabet import Word
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError, checked_count
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine
from neuromata.automata.sampling.census import Acceptor, census_up_to

_TRIAL_LENGTH = 1000  # long enough to show how fast the counts grow
_DIGIT_BITS = 30  # of a Python integer
_DIGITS_PER_STEP = 20  # adding this many digits takes about as long as one small addition


def count_words(machine: Machine, length: int, *, limits: Limits = DEFAULT_LIMITS) -> int:
    """Return the exact number of accepted words of this length.

    Raises:
        LimitError: the count would take more than `limits.counting_steps` additions.

    >>> from neuromata import from_regex
    >>> count_words(from_regex("a*b*"), 1_000_000)
    1000001
    """
    length, acceptor = checked_count(length, "a length"), Acceptor(machine, limits)
    targets, size = acceptor.targets, len(acceptor.targets)

    def afford(steps: int) -> None:
        limits.check("counting_steps", steps, f"counting takes about {steps:,} steps")

    # A finite language has no word as long as its machine has states.
    trial = min(length, max(_TRIAL_LENGTH, size))
    afford(trial * targets.size)
    halfway = _longer(acceptor.accepting.astype(np.int64), targets, trial // 2)
    ways = _longer(halfway, targets, trial - trial // 2)
    if (rest := length - trial) and ways.any():
        growth = max(0, int(ways.max()).bit_length() - int(halfway.max()).bit_length())
        digits = 1 + 2 * growth * length // trial // _DIGIT_BITS
        afford(digits**2 // _DIGITS_PER_STEP)  # to print the result
        stepping = rest * targets.size * (1 + digits // _DIGITS_PER_STEP)
        squaring = size**3 * (rest.bit_length() + int(digits**1.58) // _DIGITS_PER_STEP)
        afford(min(stepping, squaring))
        ways = (_longer if stepping < squaring else _longer_by_squaring)(ways, targets, rest)
    return int(ways[acceptor.start])


def _longer(ways: Array, targets: Array, more: int) -> Array:
    """Turn each state's count of accepted words into that of words `more` symbols longer."""
    columns = np.ascontiguousarray(targets.T, np.intp)
    for _ in range(more):
        if not (most := int(ways.max())):
            break
        if most * len(columns) >= 2**63:
            ways = ways.astype(object, copy=False)
        ways = ways[columns].sum(axis=0)
    return ways


def _longer_by_squaring(ways: Array, targets: Array, more: int) -> Array:
    power = np.array([np.bincount(row, minlength=len(targets)) for row in targets]).astype(object)
    power[:, -1] = 0  # the paths into the sink would be the most, and count for nothing
    ways = ways.astype(object)
    while more:
        more, odd = divmod(more, 2)
        ways = power @ ways if odd else ways
        power = power @ power if more else power
    return ways


def enumerate_words(
    machine: Machine, max_length: int | None = None, *, limits: Limits = DEFAULT_LIMITS
) -> Iterator[Word]:
    """Yield the accepted words, shortest first and then in the order of the alphabet.

    Raises:
        LimitError: the next word is so long that finding it fills `limits.table_cells` bytes.

    >>> from neuromata import from_regex
    >>> ["".join(word) for word in enumerate_words(from_regex("a*b"), 3)]
    ['b', 'ab', 'aab']
    """
    acceptor = Acceptor(machine, limits)
    columns = np.ascontiguousarray(acceptor.targets.T, np.intp)
    # For each length, a bit for each state: does it accept some word of that length? Sooner or
    # later these repeat, so each distinct one is worked out, and kept, once.
    has_words = [np.packbits(acceptor.accepting, bitorder="little").tobytes()]
    longer: dict[bytes, bytes] = {}
    for length in count() if max_length is None else range(max_length + 1):
        if not (last := has_words[-1]).strip(b"\0"):
            return
        if _has(last, acceptor.start):
            yield from _of_length(acceptor, has_words)
        if last not in longer:
            size = len(longer) * len(last)
            limits.check(
                "table_cells", size, f"listing words of length {length:,} fills {size:,} cells"
            )
            flags = np.unpackbits(np.frombuffer(last, np.uint8), bitorder="little")
            longer[last] = np.packbits(flags[columns].any(axis=0), bitorder="little").tobytes()
        has_words.append(longer[last])


def _has(bits: bytes, state: int) -> int:
    return bits[state >> 3] >> (state & 7) & 1


def _of_length(acceptor: Acceptor, has_words: list[bytes]) -> Iterator[Word]:
    """Yield the accepted words of one length, entering only states that lead to one."""
    word: list[str] = []
    pending = [(0, "", acceptor.start)]
    while pending:
        depth, symbol, state = pending.pop()
        word[depth:] = [symbol]
        if depth == len(has_words) - 1:
            yield tuple(word[1:])
            continue
        moves, rest = reversed(acceptor.moves(state)), has_words[-2 - depth]
        pending += [(depth + 1, symbol, target) for symbol, target in moves if _has(rest, target)]


def sample_words(
    machine: Machine, length: int, size: int = 1, *, seed: int = 0, limits: Limits = DEFAULT_LIMITS
) -> list[Word]:
    """Draw accepted words of this length, uniformly and independently.

    Raises:
        NeuromataError: the machine accepts no word of this length.

    >>> from neuromata import from_regex
    >>> sample_words(from_regex("(ab)*"), 4)
    [('a', 'b', 'a', 'b')]
    """
    length = checked_count(length, "a length")
    census, generator = census_up_to(machine, length, limits), seeded(seed)
    if not census.count(length):
        raise NeuromataError(f"the machine accepts no word of length {length}")
    return [census.draw(length, generator) for _ in range(size)]


def seeded(seed: int) -> random.Random:
    """Return Python's generator for a seed, which may be one of numpy's integers."""
    return random.Random(int(seed) if isinstance(seed, np.integer) else seed)
