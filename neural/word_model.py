"""A model that is known only by its answers to whole words, such as a transformer or a function."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.neural.network import Network


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's answers to some words of one length."""

    scores: Floats
    """(words, places, readout units). The last place is the whole word's. A stepwise model has
    one for every prefix from the empty one on, with NaN where it has no answer."""
    hidden: Floats | None = None
    """(words, units), after the whole word."""


class WordModel(Network):
    """Its state is the prefix itself, so a step is free and a readout runs the model."""

    stepwise: bool = False
    """Whether one run on a word also gives the answers to its prefixes."""
    has_hidden: bool = False
    counts_words: bool = False
    """Whether a budget counts the words asked, and not their symbols."""

    @abstractmethod
    def evaluate(self, words: Ints, hidden: bool = False) -> Evaluation:
        """Run the model on (words, length) indices into `inputs`."""

    def start(self) -> Array:
        return _as_states([()])[:, 0]

    def step(self, states: Array, symbols: Ints) -> Array:
        pairs = zip(states[:, 0], np.asarray(symbols).tolist(), strict=True)
        return _as_states([(*prefix, symbol) for prefix, symbol in pairs])

    def readout(self, states: Array) -> Floats:
        return self._gathered(states, hidden=False)

    def hidden(self, states: Array) -> Floats:
        """The model's own vectors, or else its scores."""
        return self._gathered(states, self.has_hidden)

    def _gathered(self, states: Array, hidden: bool) -> Floats:
        prefixes = states[:, 0].tolist() or [(0,)]
        lengths, parts = np.array(list(map(len, prefixes))), []
        for length in np.unique(lengths):
            words = np.array([prefix for prefix in prefixes if len(prefix) == length], np.int64)
            found = self.evaluate(words, hidden)
            parts.append(found.scores[:, -1] if found.hidden is None else found.hidden)
        return np.concatenate(parts)[lengths.argsort(kind="stable").argsort()][: len(states)]


def _as_states(prefixes: list[tuple[int, ...]]) -> Array:
    return np.fromiter(prefixes, object, len(prefixes))[:, None]
