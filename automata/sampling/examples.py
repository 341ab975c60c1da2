"""`make_sample`: seeded examples of a machine's behaviour."""

import random

import numpy as np

from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.languages import complement
from neuromata.automata.alphabet import Word, decode_words, encode_words, numbered
from neuromata.automata.arrays import Floats
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, Transducer
from neuromata.automata.probabilistic import ProbabilisticDFA, probability_table
from neuromata.automata.sample import Sample
from neuromata.automata.sampling.census import (
    Acceptor,
    array_generator,
    census_up_to,
    covering_words,
    distinct_words,
)
from neuromata.automata.sampling.near_misses import Language, edited_to_reject
from neuromata.automata.sampling.path_counts import Edges, PathCounts
from neuromata.automata.sampling.words import seeded

_MAX_LENGTH = 15  # deep enough to reach every state of the machines that people learn
_DRAWS = 100  # rounds of drawing, after which the wanted words are taken to be too unlikely
_SYMBOLS_PER_ROUND = 2**20  # of editing, which bounds its memory
_TOO_UNLIKELY = "the machine seldom or never gives a word of these lengths"


def make_sample(
    machine: Machine,
    size: int,
    *,
    min_length: int = 0,
    max_length: int | None = None,
    near_misses: float = 0.5,
    noise: float = 0.0,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> Sample:
    """Draw distinct examples of a machine, evenly over the lengths and uniformly within each.

    An acceptor gives half accepted and half rejected words; where one class runs out, all of it
    is taken and the other fills up. A transducer gives traces, half of which first go to a random
    state, as uniform words miss a protocol's deep ones. A probabilistic DFA gives unlabelled words
    instead, drawn independently by their probabilities among the words of these lengths.

    Args:
        max_length: 15 by default, but unbounded for a probabilistic DFA.
        near_misses: the share of the rejected words that are made from accepted ones, by one
            small edit, as far as that gives rejected words.
        noise: the share of labels, or of output symbols, that are then changed.

    Raises:
        NeuromataError: the machine has an answer for no word of these lengths.

    >>> from neuromata import named_machine
    >>> sum(make_sample(named_machine("parity"), 10).labels)
    5
    """
    longest = _MAX_LENGTH if max_length is None else int(max_length)
    machine = determinize(machine, limits=limits)
    probabilistic = machine.is_probabilistic
    if not (size > 0 and min_length >= 0 and 0 <= noise <= 1 and 0 <= near_misses <= 1):
        raise NeuromataError(
            "a sample needs size > 0, min_length ≥ 0, and noise and near_misses from 0 to 1"
        )
    if min_length > longest and not (probabilistic and max_length is None):
        default = ", which is the default; give --max-length (max_length=)" * (max_length is None)
        raise NeuromataError(f"min_length is above the max_length of {longest}{default}")
    size, generator, lengths = int(size), seeded(seed), range(min_length, longest + 1)
    possible = size if probabilistic or longest > 64 else len(machine.inputs) ** longest * longest
    symbols = min(size, possible + 1) * (lengths.start + longest) // 2
    limits.check("sample_symbols", symbols, f"the sample would have about {symbols:,} symbols")
    if isinstance(machine, ProbabilisticDFA):
        if noise:
            raise NeuromataError("a probabilistic machine's words have no labels to add noise to")
        if min_length and max_length is not None and machine.accepting:
            words = _long_likely_words(machine, size, lengths, array_generator(generator), limits)
        else:
            words = _likely_words(machine, size, int(min_length), max_length, generator)
        return Sample(words, inputs=machine.inputs)
    if isinstance(machine, Transducer):
        words = covering_words(census_up_to(machine, longest, limits), lengths, size, generator)
        _note_shortfall(len(words), size)
        traces = [
            _with_noise(machine.run(word), machine.outputs, noise, generator) for word in words
        ]
        return Sample(words, outputs=traces, inputs=machine.inputs)
    examples = _labelled_words(machine, size, lengths, near_misses, generator, limits)
    generator.shuffle(examples)
    flipped = set(generator.sample(range(len(examples)), round(noise * len(examples))))
    labels = [label != (number in flipped) for number, (_, label) in enumerate(examples)]
    return Sample([word for word, _ in examples], labels=labels, inputs=machine.inputs)


def _labelled_words(
    machine: Deterministic,
    size: int,
    lengths: range,
    near_share: float,
    generator: random.Random,
    limits: Limits,
) -> list[tuple[Word, bool]]:
    censuses = [census_up_to(side, lengths[-1], limits) for side in (machine, complement(machine))]
    negatives = sum(map(censuses[1].count, lengths))
    accepted = distinct_words(censuses[0], lengths, size - min(size // 2, negatives), generator)
    uniform = distinct_words(censuses[1], lengths, size - len(accepted), generator)
    near = _near_misses(censuses[0], accepted, round(near_share * len(uniform)), generator)
    rejected = list(dict.fromkeys([*near, *uniform]))[: len(uniform)]
    _note_shortfall(len(accepted) + len(rejected), size)
    if abs(len(accepted) - len(rejected)) > 1:
        warn(
            f"too few words of these lengths to balance the sample: {len(accepted)} are accepted "
            f"and {len(rejected)} rejected"
        )
    return [(word, True) for word in accepted] + [(word, False) for word in rejected]


def _near_misses(
    acceptor: Acceptor, accepted: list[Word], count: int, generator: random.Random
) -> list[Word]:
    """Return up to `count` distinct near misses. Stop early once most tries give nothing new."""
    found, numbers = dict[Word, None](), numbered(acceptor.inputs)
    live = np.arange(len(acceptor.targets)) < len(acceptor.targets) - 1
    language = Language(acceptor.targets, acceptor.start, acceptor.accepting, live)
    most = 1 + _SYMBOLS_PER_ROUND // (1 + max(map(len, accepted), default=0))
    while accepted and (before := len(found)) < count:
        tries = min(max(count - before, _DRAWS), most)
        rows = encode_words(generator.choices(accepted, k=tries), numbers)
        edits = edited_to_reject(language, rows, array_generator(generator))
        found |= dict.fromkeys(decode_words(edits, acceptor.inputs))
        if len(found) - before <= tries // _DRAWS:
            break
    return list(found)[:count]


def _note_shortfall(found: int, wanted: int) -> None:
    if not found:
        raise NeuromataError("the machine has an answer for no word of these lengths")
    if found < wanted:
        warn(f"there are only {found} words of these lengths, so the sample has all of them")


def _likely_words(
    machine: ProbabilisticDFA,
    size: int,
    shortest: int,
    longest: int | None,
    generator: random.Random,
) -> list[Word]:
    """Draw words by their probabilities, again and again until enough have a wanted length.

    If the machine's words never end, they are cut at `longest`.
    """
    cut = None if longest is None else int(longest) + bool(machine.accepting)
    words: list[Word] = []
    for _ in range(_DRAWS):
        drawn = machine.sample(size, seed=generator.getrandbits(32), max_length=cut)
        words += [w for w in drawn if shortest <= len(w) and (longest is None or len(w) <= longest)]
        if len(words) >= size:
            return words[:size]
    advice = "; give --max-length (max_length=) too" if longest is None else ""
    raise NeuromataError(_TOO_UNLIKELY + advice)


def _long_likely_words(
    machine: ProbabilisticDFA,
    size: int,
    lengths: range,
    generator: np.random.Generator,
    limits: Limits,
) -> list[Word]:
    """Draw each word's length first and then the word, as long words are too rare to wait for."""
    chances, tables = probability_table(machine), machine.tables
    paths = PathCounts(Edges.of(tables.targets, chances), chances[:, -1], lengths[-1], limits)
    logs = paths.logs(np.array(lengths), tables.start)
    if logs.max() == -np.inf:
        raise NeuromataError(_TOO_UNLIKELY)
    odds: Floats = np.exp(logs - logs.max())
    chosen = generator.choice(lengths, size, p=odds / odds.sum())
    return decode_words(paths.draw(np.full(size, tables.start), chosen, generator), machine.inputs)


def _with_noise(output: Word, symbols: Word, noise: float, generator: random.Random) -> Word:
    if not noise:
        return output
    return tuple(
        generator.choice([other for other in symbols if other != symbol] or symbols)
        if generator.random() < noise
        else symbol
        for symbol in output
    )
