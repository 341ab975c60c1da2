"""A model that is known only by its answers to whole words, such as a transformer or a function.

Such a model has no state of its own, so the prefix read so far serves as one. A step appends a
symbol, and a readout runs the model. That makes it a `Network`, but code that can ask whole words
calls `evaluate`, which is quicker.
"""

import sys
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neuromata.automata.alphabet import Word, encode_word
from neuromata.automata.arrays import Array, Floats, Ints, as_rows
from neuromata.automata.errors import WordError
from neuromata.automata.kind_traits import kind_of
from neuromata.neural.decoding import SILENT, UNDEFINED
from neuromata.neural.network import Network
from neuromata.neural.traits import Traits

CALL_COST = 2000
"""Nanoseconds per token that a framework takes even for a tiny model."""

SYMBOLS_PER_BATCH = 16_384
"""Enough to hide the cost of a call, and few enough for a small transformer's activations."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A model's answers to some words of one length."""

    scores: Floats
    """(words, places, readout units). The last place is the whole word's. A stepwise model has
    one for every prefix from the empty one on, with NaN where it has no answer."""
    hidden: Floats | None = None
    """(words, units), after the whole word."""


class WordModel(Network):
    """A network whose state is the prefix itself. A subclass defines `_evaluate_batch`."""

    max_length: int | None = None
    stepwise: bool = False
    """Whether one run on a word also gives the answers to its prefixes."""
    has_hidden: bool = False
    """Whether it gives hidden vectors beside its scores."""
    extends: bool = False
    """Whether it keeps what it has computed for a prefix, and runs only the symbols after it."""
    shares_prefixes: bool = False
    """Whether it runs each distinct prefix among the words of one batch only once."""
    finds_outputs: bool = False
    """Whether `outputs` grows as answers arrive."""
    accepting_label: str | None = None
    """The model's own name for what it accepts."""
    source: str = "model"
    """What it is, in a word or two, for messages."""

    @abstractmethod
    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        """Run the model on one batch: at least one word, of a length that the model takes."""

    def expect_words(self, words: Iterable[Word]) -> None:
        """Announce the words to come. A model that must ask to learn its kind asks one of them."""

    def expect_outputs(self, names: Iterable[str]) -> None:
        """Add these outputs, if the model's own are found only as they appear."""

    def most_words(self, length: int) -> int:
        """Return how many words of this length it can keep at once, to extend them later."""
        return sys.maxsize

    def _batch_size(self, length: int) -> int:
        """Return how many words of this length go into one batch."""
        return SYMBOLS_PER_BATCH // (length + 1)

    @cached_property
    def _traits(self) -> Traits:
        return super()._traits

    @property
    def _score_count(self) -> int:
        return len(self.outputs) or 1

    def evaluate(self, words: Ints, hidden: bool = False) -> Evaluation:
        """Run the model on (words, length) indices into `inputs`, in batches of bounded size.

        Raises `WordError` for words over the model's `max_length`.
        """
        count, length = words.shape
        self._check_length(length)
        hidden = hidden and self.has_hidden
        if not count or not (length or self._traits.answers_empty):
            places = length + 1 if self.stepwise else 1
            scores = np.full((count, places, self._score_count), np.nan, np.float32)
            return Evaluation(scores, self._no_vectors(count) if hidden else None)
        size = max(1, self._batch_size(length))
        parts = [self._evaluate_batch(words[n : n + size], hidden) for n in range(0, count, size)]
        vectors = [part.hidden for part in parts if part.hidden is not None]
        scores = _joined([part.scores for part in parts])
        return Evaluation(scores, np.concatenate(vectors) if vectors else None)

    def evaluate_all(self, words: Ints, along: bool = False, hidden: bool = False) -> Evaluation:
        """Run the model on words of any lengths, padded with −1, reusing prefixes if it keeps any.

        The scores have a row for each word. With `along`, a stepwise model's have one per symbol.
        """
        return self.evaluate_afresh(words, along, hidden)

    def evaluate_afresh(self, words: Ints, along: bool, hidden: bool) -> Evaluation:
        """Do as `evaluate_all` by whole runs, which is quicker if words share no long prefixes."""
        lengths = np.count_nonzero(words >= 0, axis=1)
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        found = [self.evaluate(words[rows, : lengths[rows[0]]], hidden) for rows in groups]
        kept = [each.scores[:, 1:] if along else each.scores[:, -1:] for each in found]
        rows, scores = np.concatenate(groups), _joined([np.concatenate(part) for part in kept])
        vectors = [each.hidden for each in found if each.hidden is not None]
        order = rows.repeat(lengths[rows] if along else 1).argsort(kind="stable")
        return Evaluation(
            scores.take(order, axis=0) if len(groups) > 1 else scores,
            np.concatenate(vectors)[rows.argsort()] if vectors else None,
        )

    def _no_vectors(self, count: int) -> Floats:
        """Return zeros in place of hidden vectors that the model does not give."""
        sample = self._evaluate_batch(np.zeros((1, 1), np.int64), True).hidden
        return np.zeros((count, 0 if sample is None else sample.shape[1]), np.float32)

    def _check(self) -> None:
        """Spend no word on a trial, since an adapter checks each answer as it comes."""

    def start(self) -> Array:
        return _as_states([()])[:, 0]

    def step(self, states: Array, symbols: Ints) -> Array:
        indices = np.asarray(symbols)
        if ((indices < 0) | (indices >= len(self.inputs))).any():
            raise WordError(f"a step takes symbol indices from 0 to {len(self.inputs) - 1}")
        pairs = zip(states[:, 0], indices.tolist(), strict=True)
        return _as_states([(*prefix, symbol) for prefix, symbol in pairs])

    def readout(self, states: Array) -> Floats:
        return self._after(states[:, 0].tolist(), hidden=False)

    def hidden(self, states: Array) -> Floats:
        """Return the model's own vectors, or else its scores; zeros where it has no answer."""
        return np.nan_to_num(self._after(states[:, 0].tolist(), self.has_hidden))

    def accepts(self, word: Iterable[str]) -> bool:
        """Do as `Network.accepts`, but ask an acceptor only the word, and not its prefixes."""
        if not self.is_acceptor:
            return super().accepts(word)
        indices = encode_word(word, self._input_numbers)
        if not (len(indices) or self._traits.answers_empty):
            raise WordError(f"the {self.source} has no answer for the empty word")
        reading = self._traits.decoder.read(self.evaluate(indices[None]).scores[:, -1])
        if reading.output[0] < SILENT:
            raise WordError(f"the {self.source} gives NaN for this word")
        return bool(reading.accepting[0])

    def _drive(
        self, words: Ints, lengths: Ints, states: Array, threads: int | None
    ) -> tuple[Ints, Ints, Ints]:
        """Append each word to the prefix in its state, and ask the model about the new symbols."""
        starts = states[:, 0].tolist()
        rows = zip(starts, words.tolist(), lengths.tolist(), strict=True)
        wholes = [(*start, *word[:length]) for start, word, length in rows]
        self._check_length(max(map(len, wholes), default=0))
        outputs = np.full(words.shape, SILENT, np.int32)
        read, stops = lengths.copy(), np.zeros(len(words), int)
        for row, codes in enumerate(self._outputs_along(wholes, lengths.tolist())):
            if (troubles := np.flatnonzero(codes < SILENT)).size:
                read[row], stops[row] = troubles[0] + 1, codes[troubles[0]]
                codes = codes[: troubles[0]]
            outputs[row, : len(codes)] = codes
            states[row, 0] = wholes[row][: len(starts[row]) + read[row]]
            if self.is_acceptor and not (wholes[row] or self._traits.answers_empty):
                stops[row] = UNDEFINED
        return outputs, read, stops

    def _outputs_along(self, words: list[tuple[int, ...]], counts: list[int]) -> list[Ints]:
        """Return, for each word, the output after each of its last `count` symbols."""
        read, asked = self._traits.decoder.read, [row for row, count in enumerate(counts) if count]
        if self.stepwise:
            found: list[Ints] = [np.zeros(0, int)] * len(words)
            by_length = defaultdict(list)
            for row in asked:
                by_length[len(words[row])].append(row)
            for rows in by_length.values():
                alike = np.array([words[row] for row in rows], np.int64)
                for row, scores in zip(rows, self.evaluate(alike).scores, strict=True):
                    found[row] = read(scores[-counts[row] :]).output
            return found
        # Place by place, since all prefixes of all words at once would be quadratic in memory.
        table = np.zeros((len(words), max(counts, default=0)), int)
        for place in range(table.shape[1]):
            asked = [row for row in asked if counts[row] > place]
            prefixes = [words[row][: len(words[row]) - counts[row] + place + 1] for row in asked]
            table[asked, place] = read(self._after(prefixes, hidden=False)).output
        return [codes[:count] for codes, count in zip(table, counts, strict=True)]

    def _after(self, words: list[tuple[int, ...]], hidden: bool) -> Floats:
        """Return the scores or hidden vectors after each word. Each distinct word is run once."""
        distinct = {word: row for row, word in enumerate(dict.fromkeys(words))}
        if not distinct:
            return self._no_vectors(0) if hidden else np.zeros((0, self._score_count), np.float32)
        found = self.evaluate_all(as_rows(list(distinct)), hidden=hidden)
        values = found.scores if found.hidden is None else found.hidden
        return values[[distinct[word] for word in words]]

    def _facts(self) -> dict[str, object]:
        traits = self._traits
        facts: dict[str, object] = {"network": self.source, "stepwise": self.stepwise}
        if traits.max_length is not None:
            facts["max_length"] = traits.max_length
        if not kind_of(self).outputs_on_edges:
            facts["answers_empty_word"] = traits.answers_empty
        return facts

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.kind}, {self.source}, {len(self.inputs)} inputs>"


def _joined(parts: list[Floats]) -> Floats:
    """Stack batches of scores. An output that appeared later gets a 0 in the earlier ones."""
    width = max(part.shape[-1] for part in parts)

    def widened(part: Floats) -> Floats:
        missing = width - part.shape[-1]
        return np.pad(part, [(0, 0)] * (part.ndim - 1) + [(0, missing)]) if missing else part

    return np.concatenate([widened(part) for part in parts])


def _as_states(prefixes: list[tuple[int, ...]]) -> Array:
    return np.fromiter(prefixes, object, len(prefixes))[:, None]
