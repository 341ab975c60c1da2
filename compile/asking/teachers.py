"""Choosing the `Teacher` for a network, and the budget that it gets by default."""

from neuromata.automata.alphabet import encode_words, numbered
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.learning.teacher import Budget, Teacher
from neuromata.automata.sample import Sample
from neuromata.compile.asking.cache import AnswerCache
from neuromata.compile.asking.function_teacher import FunctionTeacher
from neuromata.compile.asking.network_teacher import StateTeacher
from neuromata.compile.asking.word_teacher import WordTeacher
from neuromata.neural.adapters.function import FunctionModel
from neuromata.neural.network import Network, traits_of
from neuromata.neural.word_model import WordModel

_SEARCH_NANOSECONDS, _MOST_NANOSECONDS = 3e10, 20e10
"""The time, by `step_cost`, that a search gets, and that a large model may take to have enough."""
_ENOUGH_SYMBOLS, _MOST_SYMBOLS, _FUNCTION_WORDS = 1_000_000, 20_000_000, 300_000
_ENOUGH_PREDICTIONS = 25_000
"""A language model's every answer is a whole distribution, so far fewer will do."""


def default_steps(network: Network) -> int:
    """Return the default budget: about half a minute's worth of symbols, or a function's words."""
    if isinstance(network, FunctionModel):
        return _FUNCTION_WORDS
    cost = max(1, traits_of(network).step_cost)
    usual, enough = int(_SEARCH_NANOSECONDS // cost), _ENOUGH_SYMBOLS
    if kind_of(network).predicts:
        usual, enough = 2 * usual, _ENOUGH_PREDICTIONS
    if isinstance(network, WordModel):
        enough = min(enough, int(_MOST_NANOSECONDS // cost))
    return min(max(enough, usual), _MOST_SYMBOLS)


def encoded_words(sample: Sample, network: Network) -> Ints:
    """Return a row of the network's input indices for each word, padded with `NONE`."""
    if not isinstance(sample, Sample) or not any(sample.words):
        raise NeuromataError("the sample must be a Sample(words) with some symbols in it")
    return encode_words(sample.words, numbered(network.inputs))


def teacher_for(
    network: Network, budget: Budget, ignore_empty: bool = False, cache: AnswerCache | None = None
) -> Teacher:
    """Return the network's teacher. Raises `NeuromataError` if it contradicts the `cache`."""
    settings = budget, default_steps(network) // 20, ignore_empty
    if isinstance(network, FunctionModel):
        return FunctionTeacher(network, *settings, cache)
    if isinstance(network, WordModel):
        return WordTeacher(network, *settings, cache)
    return StateTeacher(network, *settings)
