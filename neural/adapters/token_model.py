"""A model that maps tokens to logits, in whatever framework, as a network.

What its `Interface` does not state is found by running it on probe words when the network is made:
how it is called, its kind, its length limit, whether it answers the empty word, whether it is
causal, and whether it shows hidden vectors. A *place* is a position in the logits of one run.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from neuromata.automata.alphabet import Word, fresh_name
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import END
from neuromata.neural.adapters import probing
from neuromata.neural.adapters.runner import Runner
from neuromata.neural.adapters.vocabulary import Interface, named_tokens, numbered_names
from neuromata.neural.decoding import Decoder, chances_of, output_scores
from neuromata.neural.network import checked_max_length
from neuromata.neural.traits import Traits
from neuromata.neural.word_model import CALL_COST, Evaluation, WordModel

NOT_CAUSAL = (
    "it sees later tokens, as a masked language model does, so its logits are not for the next one"
)

NUMBERS_PER_BATCH = 2**24
"""That is 64 MB of logits, or of one head's attention weights."""

_CAUSAL_LENGTHS = (0, 1, 2, 3, 5, 8, 13, 21, 34, 55)
"""Causality is tried on prefixes of these lengths."""

_KNOWN_HEAD_PROBE_LENGTH = 13
"""A model of a known class does nothing special on long words, so shorter probes will do."""

_SAME_SHAPE_PRECISION = 100
"""Dividing the tolerance by this leaves about ten ulps in float32, and none in half precision."""

_USUAL_LENGTH = 8
"""Searches ask words of about this length. Without a cache, a prompt is run again for each."""


class TokenModel(WordModel):
    """A network that runs the model for every answer, by the first of `runners` that works.

    `source` names the model in messages, and its number of `weights` gives the cost of a step.
    """

    def __init__(
        self, runners: Iterable[Runner], interface: Interface, source: str, weights: int
    ) -> None:
        self.source, self._interface, self._weights = source, interface, weights
        self.accepting_label, self._predicts = interface.accepting_label, interface.language_model
        vocabulary = interface.vocabulary
        self.inputs, self._ends = vocabulary.names, vocabulary.eos
        if self._predicts:  # its end token is something to predict, and not to read
            vocabulary = replace(vocabulary, eos=())
        self.vocabulary = vocabulary
        self.max_length = self._stated_limit()
        self._empty_scores: Floats | None = None
        self._choose_outputs()
        if interface.has_known_head:  # it treats all prompts alike, so the probes get a short one
            self.vocabulary = replace(vocabulary, bos=vocabulary.bos[:2])
        self._probe(runners)
        self.vocabulary = vocabulary

    def _stated_limit(self) -> int | None:
        limit, positions = checked_max_length(self._interface.max_length), self._interface.positions
        if positions is None:
            return limit
        room = positions - len(self.vocabulary.bos) - len(self.vocabulary.eos)
        if room < 1:
            raise NeuromataError(f"bos and eos fill all {positions} places of the model")
        return min(room, limit or room)

    def _choose_outputs(self) -> None:
        """Name the outputs, and choose the columns of the logits that count, if not all do."""
        outputs = self._interface.outputs
        self._columns: list[int] = []
        if self._predicts:
            if outputs is not None:
                raise NeuromataError("a language model predicts its inputs, so it has no outputs")
            self.outputs: Word = (*self.inputs, fresh_name(END, self.inputs))
            self._columns = [*self.vocabulary.tokens, *self._ends]
            if len(set(self._columns)) < len(self._columns):
                raise NeuromataError("a language model's inputs and eos must be different tokens")
        elif outputs is not None:
            self.outputs, columns = named_tokens(outputs, "output")
            if isinstance(outputs, Mapping):
                self._columns = list(columns)

    def _probe(self, runners: Iterable[Runner]) -> None:
        vocabulary, length = self.vocabulary, self._capped(probing.SHORT_PROBE_LENGTH)
        self.runner = probing.working_runner(runners, vocabulary, length, self._fits)
        self._check_padding()
        self._choose_kind()
        if self.max_length is None and self.runner.survives_failure:
            self.max_length = probing.find_length_limit(self._runs_on, length)
        self.reader = probing.score_reader(
            self.runner, vocabulary, self.max_length, self._interface
        )
        self._answers_empty = not self._tags and (self._runs_on(0) or self._find_empty_scores())
        if self._predicts and not self._answers_empty:
            raise NeuromataError(
                "a language model needs a token before the first symbol; give it with bos= (--bos)"
            )
        is_causal = self.runner.layout.extra_places is not None and self._is_causal()
        if self._predicts and self._interface.has_known_head and not is_causal:
            raise NeuromataError(NOT_CAUSAL)
        self.stepwise = is_causal and self._ignores_later_symbols()
        self.has_hidden = self._shows_hidden()

    def _capped(self, length: int) -> int:
        return min(length, self.max_length or length)

    def _fits(self, width: int) -> bool:
        """Return whether this many logits suit the outputs that were named."""
        if self._columns:
            return width > max(*self._columns, self._interface.undefined or 0)
        return width == len(self.outputs) if self.outputs else width <= 2

    def _check_padding(self) -> None:
        """Raise if names in token order, which begin at 0, would include the padding token."""
        if isinstance(self._interface.inputs, Mapping) or not (padding := self.runner.padding()):
            return
        token, count = padding
        if token < len(self.inputs) < count:
            raise NeuromataError(
                f"the input {self.inputs[token]!r} would be the token {token}, which the "
                "model keeps for padding; give each its token with --tokens (inputs={name: token})"
            )

    def _choose_kind(self) -> None:
        layout = self.runner.layout
        if not self.outputs and layout.width > 2:
            self.outputs = numbered_names(layout.width, "outputs")
        if not self._fits(layout.width):
            wanted = f"{len(self.outputs)} outputs are named; give one name per class with "
            wanted += "--outputs (outputs=), or none for an acceptor"
            if self._columns:
                wanted = f"the token {max(self._columns)} is named"
            raise NeuromataError(f"the {self.source} has {layout.width} classes, but {wanted}")
        transducer = "moore" if layout.extra_places is None else "mealy"
        self._kind = self._interface.kind or (transducer if self.outputs else "dfa")
        if self._predicts:
            self._kind = "predictor"
        if self._kind == "dfa":
            self.outputs = ()
        self._tags = self._kind == "mealy" or self._interface.tags_symbols
        """Whether a symbol's answer stands at its own place, and not at the run's last."""

    def _runs_on(self, length: int) -> bool:
        """Return whether the model takes words of this length, and answers if they are empty."""
        # Hooks on its layers can turn off a fast path, which may be all that takes the empty word.
        count, place = (1, None) if length else (probing.PROBE_WORDS, -1)
        tokens = self.vocabulary.encode(probing.random_words(self.vocabulary, length, count))
        try:
            numbers = self.runner.layout.logits(self.runner.run(tokens, place)[0], tokens)
        except NeuromataError:
            return False
        return length > 0 or bool(
            np.isfinite(numbers[:, -1:]).any() and not np.isnan(numbers).any()
        )

    def _find_empty_scores(self) -> bool:
        """Look for the empty word's answer at the place before a word's first symbol."""
        if self.runner.layout.extra_places is None or self.vocabulary.eos:
            return False
        first = self._prefix_scores(np.arange(min(len(self.inputs), 8))[:, None]).scores[:, :1]
        if not np.isnan(first).any() and probing.close(first, first[:1], self.runner.tolerance):
            self._empty_scores = first[:1]
        return self._empty_scores is not None

    @cached_property
    def _long_probe(self) -> tuple[Ints, Floats]:
        """A few long words, and the scores that one run gives for all their prefixes."""
        known = self._interface.has_known_head
        length = self._capped(_KNOWN_HEAD_PROBE_LENGTH if known else _CAUSAL_LENGTHS[-1])
        words = probing.random_words(self.vocabulary, length, min(4, self._batch_size(length)))
        return words, self._prefix_scores(words).scores

    def _is_causal(self) -> bool:
        """Return whether the places of one run hold what separate runs on the prefixes give."""
        if self.vocabulary.eos and not self._tags:
            return False
        words, whole = self._long_probe
        lengths = [n for n in _CAUSAL_LENGTHS if n < words.shape[1] and (n or self._answers_empty)]
        apart = [self._prefix_scores(words[:, :n]).scores[:, -1] for n in lengths]
        return self._same_scores(whole[:, [*lengths, -1]], np.stack([*apart, whole[:, -1]], 1))

    def _ignores_later_symbols(self) -> bool:
        """Return whether changing the second half of a word leaves the first half's scores.

        The batch keeps its shape and sums keep their order, so this sees even a faint effect.
        """
        words, whole = self._long_probe
        half = (words.shape[1] + 1) // 2
        changed = np.hstack([words[:, :half], (words[:, half:] + 1) % len(self.inputs)])
        before = self._prefix_scores(changed).scores[:, : half + 1]
        tolerance = self.runner.tolerance / _SAME_SHAPE_PRECISION
        return probing.close(whole[:, : half + 1], before, tolerance)

    def _same_scores(self, first: Floats, second: Floats) -> bool:
        if self.reader.gives_probabilities and not self._predicts:
            # A probability keeps no digits of a large logit.
            first, second = chances_of(first), chances_of(second)
        return probing.close(first, second, self.runner.tolerance)

    def _shows_hidden(self) -> bool:
        """Return whether the model gives hidden vectors, of one size for all lengths."""
        shortest = 0 if self._answers_empty and self._empty_scores is None else 1
        sizes = set()
        for length in range(shortest, self._capped(3) + 1):
            words = probing.random_words(self.vocabulary, length)
            vectors = self._prefix_scores(words, hidden=True).hidden
            sizes.add(0 if vectors is None else vectors.shape[1])
        return len(sizes) == 1 and 0 not in sizes

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def _controls(self) -> tuple[str, ...]:
        return () if self._interface.undefined is None else ("defined",)

    @property
    def _score_count(self) -> int:
        count = len(self.outputs) or len(self._columns) or self.runner.layout.width
        return count + len(self._controls)

    @cached_property
    def _traits(self) -> Traits:
        framing = len(self.vocabulary.bos) + len(self.vocabulary.eos)
        tokens_per_symbol = 1 if self.extends else 1 + max(framing - 1, 0) / _USUAL_LENGTH
        return Traits(
            decoder=Decoder(self.is_acceptor, self._controls),
            step_cost=int((CALL_COST + self._weights // 16) * tokens_per_symbol),
            max_length=self.max_length,
            answers_empty=self._answers_empty,
            has_end=bool(self._ends),
            architecture=self._interface.architecture,
            assumptions=tuple(self._assumed()),
        )

    def _assumed(self) -> Iterator[str]:
        layout = self.runner.layout
        if self.accepting_label is not None:
            yield f"that accept stands for the label {self.accepting_label!r}"
        yield from (*self._interface.notes, *self.runner.assumptions, *self.reader.assumptions)
        if layout.result:
            yield f"the logits are result {layout.result + 1} of the model"
        if 0 < len(self._columns) < layout.width and not (self._predicts or self.accepting_label):
            yield "only the logits of the outputs' tokens count"
        if self.stepwise or self.extends:
            yield "the model is causal on all words, as it was on those probed"
        elif self._tags:
            yield "the model looks ahead, so a symbol's output is the one that it has as the last"

    def _batch_size(self, length: int) -> int:
        tokens = len(self.vocabulary.bos) + length + len(self.vocabulary.eos) + 1
        by_memory = NUMBERS_PER_BATCH // (tokens * max(tokens, self.runner.layout.width))
        return max(1, min(super()._batch_size(tokens), by_memory))

    def _check_threshold(self) -> None:
        if self.runner.layout.width == 1:
            self.reader.check_threshold()

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        found = self._prefix_scores(words, hidden)
        return found if self.stepwise else Evaluation(found.scores[:, -1:], found.hidden)

    def _prefix_scores(self, words: Ints, hidden: bool = False) -> Evaluation:
        """Run the model once, and return the scores at each prefix's place, or NaN for none."""
        (count, length), ends = words.shape, len(self.vocabulary.eos)
        if not length and self._empty_scores is not None:
            scores = self._empty_scores.repeat(count, axis=0)
            return Evaluation(scores, self._no_vectors(count) if hidden else None)
        tokens = self.vocabulary.encode(words)
        results, vectors = self.runner.run(tokens, -1 - ends if hidden else None)
        logits = self.runner.layout.logits(results, tokens)
        if self.runner.layout.extra_places is None:
            return Evaluation(self._scores(logits), vectors)
        if self._tags:
            known = self._scores(logits[:, : logits.shape[1] - ends][:, -length:])
        else:
            known = self._scores(logits[:, -(length + 1) :])
        scores = np.full((count, length + 1, known.shape[2]), np.nan, np.float32)
        scores[:, length + 1 - known.shape[1] :] = known
        return Evaluation(scores, vectors)

    def _scores(self, numbers: Floats) -> Floats:
        """Turn the model's numbers into the outputs' logits, or a predictor's probabilities."""
        logits = self.reader.logits(numbers)
        if not self._columns:
            return logits
        if not self._predicts:
            return output_scores(logits, self._columns, self._interface.undefined)
        chances = chances_of(logits)[..., self._columns]
        symbols, ends = np.split(chances, [len(self.inputs)], axis=-1)
        return np.concatenate([symbols, ends.sum(axis=-1, keepdims=True)], axis=-1)
