"""Seeded random machines, and seeded samples of a machine's behaviour."""

import random
from collections.abc import Iterable
from string import ascii_lowercase

import numpy as np

from neuromata.automata.algorithms.census import census_up_to, covering_words, distinct_words
from neuromata.automata.algorithms.determinize import determinize
from neuromata.automata.algorithms.languages import complement
from neuromata.automata.algorithms.minimization import equivalence_classes
from neuromata.automata.algorithms.words import seeded
from neuromata.automata.alphabet import EPSILON, Word
from neuromata.automata.arrays import Ints
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, checked_seed, warn
from neuromata.automata.kind_traits import KIND_TRAITS, KindTraits
from neuromata.automata.kinds import KINDS, build, kind_named
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, Transducer
from neuromata.automata.probabilistic import ProbabilisticDFA
from neuromata.automata.sample import Sample
from neuromata.automata.tables import NONE, Tables

_EPSILON_SHARE = 0.25
_ATTEMPTS = 1000
_MAX_LENGTH = 15  # deep enough to reach every state of the machines that people learn
_DRAWS = 100  # rounds of drawing, after which the wanted lengths are taken to be too unlikely


def random_machine(
    kind: str,
    states: int,
    inputs: int | Iterable[str] = 2,
    outputs: int | Iterable[str] = 2,
    *,
    seed: int = 0,
    minimal: bool = False,
) -> Machine:
    """A complete random machine whose states are all reachable. Alphabets are names or sizes.

    In an extended Mealy machine about a quarter of the states have an ε-move, and a quarter of
    the transitions write nothing. With `minimal`, no two states are equivalent.

    Raises:
        NeuromataError: a size is 0, or these alphabets allow no minimal machine of this size.

    >>> random_machine("mealy", 5, inputs=3)
    <Mealy: 5 states, 3 inputs, 2 outputs>
    """
    kind, generator = kind_named(kind), np.random.default_rng(checked_seed(seed))
    reads = _alphabet(inputs, ascii_lowercase)
    writes = () if KINDS[kind].is_acceptor else _alphabet(outputs, "0123456789")
    if states < 1 or not reads or not (writes or KINDS[kind].is_acceptor):
        raise NeuromataError("a random machine needs at least one state, input and output")
    for _ in range(_ATTEMPTS):
        tables = _random_tables(KIND_TRAITS[kind], int(states), len(reads), len(writes), generator)
        if not minimal or equivalence_classes(tables).max() == states - 1:
            cls = KINDS[kind]
            if issubclass(cls, Deterministic):
                return cls.from_tables(tables, reads, writes)
            return _with_choices(tables, reads, generator)
    raise NeuromataError(f"found no minimal machine of {states} states with these alphabets")


def _alphabet(given: int | Iterable[str], letters: str) -> Word:
    if not isinstance(given, int | np.integer):
        return tuple(given)
    return tuple(letters[: max(given, 0)] if given <= len(letters) else map(str, range(given)))


def _random_tables(
    traits: KindTraits, count: int, width: int, outputs: int, generator: np.random.Generator
) -> Tables:
    extended = traits.epsilon_moves and traits.deterministic
    moving = (generator.random(count) < _EPSILON_SHARE) & extended
    moving[-1] = False
    used = np.column_stack([~moving] * width + [moving] * extended)
    targets: Ints = generator.integers(count, size=used.shape)
    # A spanning tree: each state is entered from a still unused cell of an earlier one.
    free: list[int] = []
    for state, pick in enumerate(generator.random(count - 1).tolist()):
        first = state * used.shape[1]
        free += [first + width] if moving[state] else range(first, first + width)
        place = int(pick * len(free))
        targets.flat[free[place]] = state + 1
        free[place] = free[-1]
        free.pop()
    for cell in free if extended else ():
        source, column = divmod(cell, width + 1)
        # ε-moves lead forwards or to a reading state, so they form no cycle.
        while (
            column == width
            and moving[targets[source, column]]
            and targets[source, column] <= source
        ):
            targets[source, column] = generator.integers(count)
    targets[~used] = NONE
    if not outputs:
        return Tables(targets, generator.random(count) < 0.5)
    if traits.outputs_on_states:
        return Tables(targets, ~moving, shows=generator.integers(outputs, size=count))
    silent = ~used | ((generator.random(used.shape) < _EPSILON_SHARE) & extended)
    writes = np.where(silent, NONE, generator.integers(outputs, size=used.shape))
    return Tables(targets, ~moving, writes=writes)


def _with_choices(tables: Tables, inputs: Word, generator: np.random.Generator) -> Machine:
    """An NFA: a DFA's edges, and one more at random for every other state."""
    names = [f"q{state}" for state in range(len(tables.targets))]
    accepting = {names[state] for state in np.flatnonzero(tables.accepting)}
    blueprint = Blueprint(names[:1], accepting, inputs=inputs, kind="nfa")
    blueprint.add_states(*names)
    for (state, column), target in np.ndenumerate(tables.targets):
        blueprint.add(names[state], inputs[column], names[target])
    sizes = len(names), len(inputs) + 1, len(names)
    for source, read, goal in generator.integers(sizes, size=(len(names) // 2 + 1, 3)).tolist():
        blueprint.add(names[source], (*inputs, EPSILON)[read], names[goal])
    return build(blueprint)


def make_sample(
    machine: Machine,
    size: int,
    *,
    min_length: int = 0,
    max_length: int | None = None,
    noise: float = 0.0,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> Sample:
    """Distinct examples of a machine, spread evenly over the lengths and uniform within each.

    An acceptor gives half accepted and half rejected words; where one class runs out, all of it
    is taken and the other fills up. A transducer gives traces, half of which first go to a random
    state, as uniform words miss a protocol's deep ones. `noise` is the share of labels, or of
    output symbols, that are then changed. A probabilistic DFA gives unlabelled words instead,
    drawn independently by their probabilities among the words of these lengths. `max_length` is 15
    by default, but unbounded for a probabilistic DFA.

    Raises:
        NeuromataError: the machine has an answer for no word of these lengths.

    >>> from neuromata import named_machine
    >>> sum(make_sample(named_machine("parity"), 10).labels)
    5
    """
    longest = _MAX_LENGTH if max_length is None else int(max_length)
    probabilistic = isinstance(machine, ProbabilisticDFA)
    ordered = min_length <= longest or (probabilistic and max_length is None)
    if not (0 <= noise <= 1 and min_length >= 0 and ordered and size > 0):
        raise NeuromataError("a sample needs size > 0, 0 ≤ min_length ≤ max_length, 0 ≤ noise ≤ 1")
    size, generator, lengths = int(size), seeded(seed), range(min_length, longest + 1)
    machine = determinize(machine, limits=limits)
    possible = size if probabilistic or longest > 64 else len(machine.inputs) ** longest * longest
    symbols = min(size, possible + 1) * (lengths.start + longest) // 2
    limits.check("sample_symbols", symbols, f"the sample would have about {symbols:,} symbols")
    if isinstance(machine, ProbabilisticDFA):
        if noise:
            raise NeuromataError("a probabilistic machine's words have no labels to add noise to")
        words = _likely_words(machine, size, int(min_length), max_length, generator)
        return Sample(words, inputs=machine.inputs)
    if isinstance(machine, Transducer):
        words = covering_words(census_up_to(machine, longest, limits), lengths, size, generator)
        _note_shortfall(len(words), size)
        traces = [_garbled(machine.run(word), machine.outputs, noise, generator) for word in words]
        return Sample(words, outputs=traces, inputs=machine.inputs)
    censuses = [census_up_to(side, longest, limits) for side in (machine, complement(machine))]
    negatives = sum(map(censuses[1].count, lengths))
    accepted = distinct_words(censuses[0], lengths, size - min(size // 2, negatives), generator)
    rejected = distinct_words(censuses[1], lengths, size - len(accepted), generator)
    examples = [(word, True) for word in accepted] + [(word, False) for word in rejected]
    _note_shortfall(len(examples), size)
    if abs(len(accepted) - len(rejected)) > 1:
        warn(
            f"too few words of these lengths to balance the sample: {len(accepted)} are accepted "
            f"and {len(rejected)} rejected"
        )
    generator.shuffle(examples)
    flipped = set(generator.sample(range(len(examples)), round(noise * len(examples))))
    labels = [label != (number in flipped) for number, (_, label) in enumerate(examples)]
    return Sample([word for word, _ in examples], labels=labels, inputs=machine.inputs)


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
    """Words that are too long are drawn again, but those of a machine that never ends are cut."""
    cut = None if longest is None else int(longest) + bool(machine.accepting)
    words: list[Word] = []
    for _ in range(_DRAWS):
        drawn = machine.sample(size, seed=generator.getrandbits(32), max_length=cut)
        words += [w for w in drawn if shortest <= len(w) and (longest is None or len(w) <= longest)]
        if len(words) >= size:
            return words[:size]
    raise NeuromataError("the machine seldom or never gives a word of these lengths")


def _garbled(output: Word, symbols: Word, noise: float, generator: random.Random) -> Word:
    return tuple(
        generator.choice([other for other in symbols if other != symbol] or symbols)
        if generator.random() < noise
        else symbol
        for symbol in output
    )
