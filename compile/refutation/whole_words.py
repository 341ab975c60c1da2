"""Running one whole word on a network and on a machine, as a user would, to see if they differ.

The searches compare step by step, in batches, through a `Teacher`. What they find is reported only
once it is confirmed here, by the network's own `accepts` or `run`. This is also the only comparison
that works where the two write their outputs at different steps.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, product

from neuromata.automata.algorithms.comparison import Answer, answer
from neuromata.automata.algorithms.reshape import joint_inputs
from neuromata.automata.alphabet import Word
from neuromata.automata.errors import ForbiddenOutputError, NeuromataError, WordError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Deterministic, Machine, walk
from neuromata.automata.sampling.words import enumerate_words, sample_words
from neuromata.neural.adapters.function import FunctionModel
from neuromata.neural.network import Network, read_start, traits_of

_SHORT_WORDS = 300
_ENDINGS = 20
"""These words are run one by one, in Python, so they are few."""
_REPEATS = 8
"""A live system may be flaky, so it must differ this many times in a row."""


def _network_answer(network: Network, word: Word) -> Answer:
    """Return the network's answer, or raise `ForbiddenOutputError` if its output is unclear."""
    try:
        if network.is_acceptor:
            return Answer(network.accepts(word))
        if not word and kind_of(network).outputs_on_states:
            if (first := read_start(network).output[0]) < 0:
                raise ForbiddenOutputError("the initial output is neither low nor high")
            return Answer(True, (network.outputs[first],))
        return Answer(True, network.run(word))
    except WordError as error:
        return Answer(False, problem=None if network.is_acceptor else str(error))


def disagreement(network: Network, machine: Machine, word: Word) -> tuple[Answer, Answer] | None:
    """Return the network's and the machine's answers to a word, or None if they agree."""
    expected = answer(machine, word)
    # An initial output is part of the behaviour only if both have one.
    ours = not word and kind_of(network).outputs_on_states
    theirs = not word and kind_of(machine).outputs_on_states
    if theirs and not ours:
        expected = Answer(True, ())
    try:
        said = Answer(True, ()) if ours and not theirs else _network_answer(network, word)
    except ForbiddenOutputError as error:
        return Answer(False, problem=str(error)), expected
    differ = (said.accepted, said.output) != (expected.accepted, expected.output)
    return (said, expected) if differ else None


def confirmed(
    network: Network, machine: Deterministic, word: Word, ignore_empty: bool
) -> tuple[Word, tuple[Answer, Answer]] | None:
    """Return this word or an extension on which the two really differ, with both answers."""
    longest = traits_of(network).max_length
    repeats = _REPEATS if isinstance(network, FunctionModel) else 1
    for whole in _with_accepted_endings(machine, word):
        if (ignore_empty and not whole) or (longest is not None and len(whole) > longest):
            continue
        found = []
        while answers := disagreement(network, machine, whole):
            found.append(answers)
            if len(found) == repeats:
                return whole, max(found, key=found.count)
    return None


def _with_accepted_endings(machine: Deterministic, word: Word) -> Iterator[Word]:
    """Yield the word and, for a machine with ε-moves, some accepted words that begin with it.

    With ε-moves, a wrong step shows in the answer only once the word is accepted.
    """
    yield word
    if kind_of(machine).epsilon_moves and set(word) <= set(machine.inputs):
        _, state, stop = walk(machine, word)
        if stop is None:
            tables = replace(machine.tables, start=state)
            endings = enumerate_words(machine.from_tables(tables, machine.inputs, machine.outputs))
            yield from (word + ending for ending in islice(endings, _ENDINGS))


def short_words(network: Network, machine: Machine, up_to: int | None) -> Iterator[Word]:
    """Yield words over both alphabets, shortest first: a few, or all `up_to` and one longer."""
    symbols = joint_inputs(machine.inputs, network.inputs)
    words = (w for length in (count() if symbols else [0]) for w in product(symbols, repeat=length))
    for word in islice(words, _SHORT_WORDS if up_to is None else None):
        yield word
        if up_to is not None and len(word) > up_to:
            return


def random_words(machine: Deterministic, seed: int) -> Iterator[Word]:
    """Yield ten words that the machine accepts, for each length from 4 to 39."""
    for length in range(4, 40):
        with suppress(NeuromataError):
            yield from sample_words(machine, length, 10, seed=seed)
