"""A network's answer to a word, in the same terms as a machine's."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, product, takewhile
from typing import cast

from neuromata.automata.algorithms.comparison import Answer, answer
from neuromata.automata.algorithms.reshape import joint_inputs
from neuromata.automata.algorithms.words import enumerate_words, sample_words
from neuromata.automata.alphabet import Word
from neuromata.automata.errors import ForbiddenOutputError, NeuromataError, WordError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Deterministic, Machine, walk
from neuromata.neural.adapters.function import FunctionModel
from neuromata.neural.network import Network
from neuromata.neural.readouts import read_start, traits_of

_SHORT_WORDS = 300
_ENDINGS = 20
"""These are run one by one, in Python, so they are few."""
_REPEATS = 8
"""A live system may flake, so it must differ this many times in a row."""


def network_answer(network: Network, word: Iterable[str]) -> Answer:
    """Raises `ForbiddenOutputError`, which is a fault of the network and no answer of any kind."""
    word = tuple(word)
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
    """The network's and the machine's answers, if they really differ when both are run."""
    expected = answer(machine, word)
    has_initial = kind_of(network).outputs_on_states, kind_of(machine).outputs_on_states
    try:
        said = network_answer(network, word)
    except ForbiddenOutputError as error:
        if word or has_initial != (True, False):
            return Answer(False, problem=str(error)), expected
        said = Answer(True, ())
    if not word and has_initial[0] != has_initial[1]:
        # Beside another kind, an initial output is no part of the behaviour.
        said, expected = (
            Answer(True, ()) if has else a
            for has, a in zip(has_initial, (said, expected), strict=True)
        )
    differ = (said.accepted, said.output) != (expected.accepted, expected.output)
    return (said, expected) if differ else None


def confirmed(
    network: Network, machine: Deterministic, word: Word, ignore_empty: bool
) -> tuple[Word, tuple[Answer, Answer]] | None:
    """The word, or one that begins so, on which both were run and gave different answers."""
    longest = traits_of(network).max_length
    repeats = _REPEATS if isinstance(network, FunctionModel) else 1
    for whole in _with_accepted_endings(machine, word):
        may_ask = bool(whole or not ignore_empty) and (longest is None or len(whole) <= longest)
        runs = (disagreement(network, machine, whole) for _ in range(repeats * may_ask))
        if len(found := list(takewhile(bool, runs))) == repeats:
            return whole, cast(tuple[Answer, Answer], max(found, key=found.count))
    return None


def _with_accepted_endings(machine: Deterministic, word: Word) -> Iterator[Word]:
    """With ε-moves, a wrong step shows in the answer only once the word is accepted."""
    yield word
    if kind_of(machine).epsilon_moves and set(word) <= set(machine.inputs):
        _, state, stop = walk(machine, word)
        tables = replace(machine.tables, start=state)
        endings = enumerate_words(machine.from_tables(tables, machine.inputs, machine.outputs))
        yield from (word + ending for ending in islice(endings, 0 if stop else _ENDINGS))


def short_words(network: Network, machine: Machine, up_to: int | None) -> Iterator[Word]:
    """Words over both alphabets, shortest first: a few, or all up to a length and one more."""
    symbols = joint_inputs(machine.inputs, network.inputs)
    words = (w for length in (count() if symbols else [0]) for w in product(symbols, repeat=length))
    for word in islice(words, _SHORT_WORDS if up_to is None else None):
        yield word
        if up_to is not None and len(word) > up_to:
            return


def random_words(machine: Deterministic, seed: int) -> Iterator[Word]:
    """Ten words that the machine accepts, for each length up to 40."""
    for length in range(4, 40):
        with suppress(NeuromataError):
            yield from sample_words(machine, length, 10, seed=seed)
