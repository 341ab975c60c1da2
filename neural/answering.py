"""Answering many words that are given by their symbols' names, in batches for speed."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise, repeat

import numpy as np

from neuromata.automata.alphabet import Word, decode_word, numbered
from neuromata.automata.errors import WordError
from neuromata.neural.batch import Batch
from neuromata.neural.network import Network, unanswered
from neuromata.neural.word_model import WordModel

_NUMBERS_PER_BATCH = 2**22
"""The states of one batch take 16 MB."""


def answers(network: Network, words: Sequence[Word]) -> Iterator[bool | Word]:
    """Yield what `accepts` gives for each word, or for a transducer what `run` gives.

    It raises what they raise, once the words before have been answered.
    """
    alone = network.accepts if network.is_acceptor else network.run
    # A batch would ask such a model about every prefix, and not only about the word.
    if isinstance(network, WordModel) and not network.stepwise:
        yield from map(alone, words)
        return
    size = max(1, _NUMBERS_PER_BATCH // len(network.start()))
    for first in range(0, len(words), size):
        part = words[first : first + size]
        for word, answer in zip(part, _in_batches(network, part), strict=True):
            yield alone(word) if answer is None else answer


def _in_batches(network: Network, words: Sequence[Word]) -> list[bool | Word | None]:
    """Return each word's answer, or None for a word that must be run alone to find its error."""
    lengths = np.fromiter(map(len, words), int, len(words))
    numbers = map(numbered(network.inputs).get, chain.from_iterable(words), repeat(-1))
    symbols = np.fromiter(numbers, int, int(lengths.sum()))
    # To pad little, a batch holds the lengths between two powers of two. A word with an unknown
    # symbol is in no batch.
    classes = np.frexp(lengths)[1]
    classes[np.searchsorted(lengths.cumsum(), np.flatnonzero(symbols < 0), "right")] = -1
    found: list[bool | Word | None] = [None] * len(words)
    for like in np.unique(classes[classes >= 0]):
        rows = np.flatnonzero(chosen := classes == like)
        filled = np.arange(lengths[rows].max()) < lengths[rows, None]
        indices = np.zeros(filled.shape, int)
        indices[filled] = symbols[np.repeat(chosen, lengths)]
        try:
            batch = network.process(indices, lengths[rows])
        except WordError:  # one is too long for the model
            continue
        for row, answer in zip(rows.tolist(), _read(network, batch), strict=True):
            found[row] = answer
        for row in rows[unanswered(network, batch)]:
            found[row] = None
    return found


def _read(network: Network, batch: Batch) -> Sequence[bool | Word]:
    if network.is_acceptor:
        return list(batch.accepted.tolist())
    written = batch.outputs >= 0
    names = decode_word(batch.outputs[written], network.outputs)
    return [names[a:b] for a, b in pairwise(accumulate(written.sum(axis=1).tolist(), initial=0))]
