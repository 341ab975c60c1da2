"""A model that maps tokens to logits, in whatever framework, as a network."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from neuromata.automata.alphabet import Word, fresh_name
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.kind_traits import END
from neuromata.neural.adapters import probing
from neuromata.neural.adapters.hugging_face_heads import NOT_CAUSAL, TOKEN
from neuromata.neural.adapters.runner import CallError, Layout, Runner
from neuromata.neural.adapters.vocabulary import Interface, named_tokens
from neuromata.neural.decoding import Decoder, chances_of, output_scores
from neuromata.neural.network import checked_max_length
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import CALL_COST, Evaluation, WordModel

NUMBERS_PER_BATCH = 2**24
"""64 MB of logits, or of one head's attention weights."""

_CAUSAL_LENGTHS = (0, 1, 2, 3, 5, 8, 13, 21, 34, 55)
"""Prefixes on which causality is tried: all the shortest, and then ever fewer."""

_SAME_SHAPE_PRECISION = 100
"""Leaves about ten ulps in float32, and none in half precision."""

_USUAL_LENGTH = 8
"""Of the words that searches ask. Without a cache, a prompt is run again for each."""


class TokenModel(WordModel):
    """Runs the model itself for every answer. Probes settle what the `Interface` leaves open."""

    runner: Runner
    layout: Layout
    _tags: bool
    """Whether a symbol's answer stands at its own place, and not at the word's last."""

    def __init__(
        self, runners: Iterable[Runner], interface: Interface, source: str, weights: int
    ) -> None:
        """Takes the first of the `runners` that works, or raises the first one's error."""
        self.source, self.inputs, self._weights = source, interface.vocabulary.names, weights
        self._predicts, self._ends = interface.language_model, interface.vocabulary.eos
        # A language model's end token is something to predict, and not to read.
        self.vocabulary = replace(interface.vocabulary, eos=() if self._predicts else self._ends)
        self._max_length, self._notes = self._stated_limit(interface), interface.notes
        self._architecture = interface.architecture
        self.accepting_label, whole = interface.accepting_label, self.vocabulary
        # A library's own head treats all prompts alike, so the probes are short.
        if interface.head is not None:
            self.vocabulary = replace(whole, bos=whole.bos[:2])
        self._longest_probe = _CAUSAL_LENGTHS[-1 if interface.head is None else -4]
        self._first_place: Floats | None = None
        self._choose_outputs(interface)
        self._choose_runner(runners)
        self._check_padding(interface)
        self._settle_kind(interface)
        self._probe(interface)
        self.vocabulary = whole

    def _probe(self, interface: Interface) -> None:
        length = min(probing.LAYOUT_LENGTH, self._max_length or probing.LAYOUT_LENGTH)
        self.runner = probing.with_masks_right(self.runner, self.layout, self.vocabulary, length)
        if self._max_length is None and self.runner.survives_failure:
            self._max_length = probing.find_length_limit(self._runs_on, length)
        self.scale = probing.judged_scale(
            self.runner, self.layout, self.vocabulary, self._max_length, interface
        )
        self._answers_empty = not self._tags and (self._runs_on(0) or self._has_first_place())
        if self._predicts and not self._answers_empty:
            raise NeuromataError(
                "a language model needs a token before the first symbol; give it with bos= (--bos)"
            )
        is_causal = self.layout.extra_places is not None and self._is_causal()
        if self._predicts and interface.head is not None and not is_causal:
            raise NeuromataError(NOT_CAUSAL)
        self.stepwise = is_causal and self._is_exactly_causal()
        self.has_hidden = self._shows_hidden()

    def _stated_limit(self, interface: Interface) -> int | None:
        limit = checked_max_length(interface.max_length)
        if interface.positions is None:
            return limit
        room = interface.positions - len(self.vocabulary.bos) - len(self.vocabulary.eos)
        if room < 1:
            raise NeuromataError(f"bos and eos fill all {interface.positions} places of the model")
        return min(room, limit or room)

    def _choose_outputs(self, interface: Interface) -> None:
        self._columns: list[int] | None = None
        self._undefined = interface.undefined
        if self._predicts:
            if interface.outputs is not None:
                raise NeuromataError("a language model predicts its inputs, so it has no outputs")
            predicted = [*self.vocabulary.tokens, *self._ends]
            if len(set(predicted)) < len(predicted):
                raise NeuromataError("a language model's inputs and eos must be different tokens")
            self.outputs, self._columns = (*self.inputs, fresh_name(END, self.inputs)), predicted
        elif interface.outputs is not None:
            self.outputs, columns = named_tokens(interface.outputs, "output")
            self._columns = list(columns) if isinstance(interface.outputs, Mapping) else None

    def _fits(self, width: int) -> bool:
        if self._columns:
            return width > max(*self._columns, self._undefined or 0)
        return width == len(self.outputs) if self.outputs else width <= 2

    def _choose_runner(self, runners: Iterable[Runner]) -> None:
        errors = []
        for self.runner in runners:
            try:
                self.layout = probing.find_layout(
                    self.runner, self.vocabulary, self._max_length, self._fits
                )
                return
            except NeuromataError as error:
                errors.append(error)
        # An error about the answers says more than one about a call in the wrong form.
        raise min(errors, key=lambda error: isinstance(error, CallError))

    def _settle_kind(self, interface: Interface) -> None:
        width = self.layout.width
        if not self.outputs and width > 2:
            self.outputs = tuple(map(str, range(width)))
            warn(f"outputs are called 0 to {width - 1}; name them with --outputs (outputs=)")
        if not self._fits(width):
            wanted = f"{len(self.outputs)} outputs are named; give one name per class with "
            wanted += "--outputs (outputs=), or none for an acceptor"
            if self._columns:
                wanted = f"the token {max(self._columns)} is named"
            raise NeuromataError(f"the {self.source} has {width} classes, but {wanted}")
        transducer = "moore" if self.layout.extra_places is None else "mealy"
        self._kind = interface.kind or (transducer if self.outputs else "dfa")
        if self._predicts:
            self._kind = "predictor"
        if self._kind == "dfa":
            self.outputs: Word = ()
        self._tags = self._kind == "mealy" or interface.head == TOKEN

    def _check_padding(self, interface: Interface) -> None:
        """Names in token order begin at 0, which many models keep for padding."""
        padding = None if isinstance(interface.inputs, Mapping) else self.runner.padding()
        if padding is not None and padding[0] < len(self.inputs) < padding[1]:
            raise NeuromataError(
                f"the input {self.inputs[padding[0]]!r} would be the token {padding[0]}, which the "
                "model keeps for padding; give each its token with --tokens (inputs={name: token})"
            )

    def _runs_on(self, length: int) -> bool:
        # Watching its layers can turn off a fast path, which alone took the empty word.
        count, place = (1, None) if length else (probing.PROBE_WORDS, -1)
        tokens = self.vocabulary.encode(probing.random_words(self.vocabulary, length, count))
        try:
            numbers = self.layout.logits(self.runner.with_hidden(tokens, place)[0], tokens)
        except NeuromataError:
            return False
        return bool(length) or bool(
            np.isfinite(numbers[:, -1:]).any() and not np.isnan(numbers).any()
        )

    def _has_first_place(self) -> bool:
        """A model may fail on the empty word, yet answer it before each word's first step."""
        if self.layout.extra_places is None or self.vocabulary.eos:
            return False
        first = self._prefix_scores(np.arange(min(len(self.inputs), 8))[:, None])[0][:, :1]
        if not np.isnan(first).any() and probing.close(first, first[:1], self.runner.tolerance):
            self._first_place = first[:1]
        return self._first_place is not None

    def _is_causal(self) -> bool:
        """Whether the places of one run hold what separate runs on the prefixes give."""
        if self.vocabulary.eos and not self._tags:
            return False
        words, whole = self._long_probe
        longest = words.shape[1]
        lengths = [n for n in _CAUSAL_LENGTHS if n < longest and (n or self._answers_empty)]
        parts = [self._prefix_scores(words[:, :n])[0][:, -1] for n in lengths] + [whole[:, -1]]
        return self._alike(whole[:, [*lengths, -1]], np.stack(parts, 1))

    def _is_exactly_causal(self) -> bool:
        """In a batch of the same shape the sums keep their order, so far less is rounding."""
        words, whole = self._long_probe
        half = (words.shape[1] + 1) // 2
        changed = (words + (np.arange(words.shape[1]) >= half)) % len(self.inputs)
        before = self._prefix_scores(changed)[0][:, : half + 1]
        tolerance = self.runner.tolerance / _SAME_SHAPE_PRECISION
        return probing.close(whole[:, : half + 1], before, tolerance)

    @cached_property
    def _long_probe(self) -> tuple[Ints, Floats]:
        longest = min(self._longest_probe, self._max_length or self._longest_probe)
        words = probing.random_words(self.vocabulary, longest, min(4, self._batch_size(longest)))
        return words, self._prefix_scores(words)[0]

    def _alike(self, first: Floats, second: Floats) -> bool:
        if self.scale.is_squashed and not self._predicts:  # those keep no digits of a large logit
            first, second = chances_of(first), chances_of(second)
        return probing.close(first, second, self.runner.tolerance)

    def _shows_hidden(self) -> bool:
        """Whether it gives hidden vectors, and of one size for all lengths."""
        lengths = [n for n in (0, 1, 2, 3) if n <= (self._max_length or n)]
        sizes = set()
        for length in lengths[not self._answers_empty or self._first_place is not None :]:
            vectors = self._prefix_scores(probing.random_words(self.vocabulary, length), True)[1]
            sizes.add(0 if vectors is None else vectors.shape[1])
        return len(sizes) == 1 and 0 not in sizes

    @property
    def kind(self) -> str:
        return self._kind

    @property
    def _score_count(self) -> int:
        count = len(self.outputs or self._columns or range(self.layout.width))
        return count + (self._undefined is not None)

    @cached_property
    def _traits(self) -> Traits:
        assumptions = [*self._notes, *self.runner.assumptions, *self.scale.assumptions]
        if self.accepting_label is not None:
            assumptions.insert(0, f"that accept stands for the label {self.accepting_label!r}")
        if self.layout.result:
            assumptions.append(f"the logits are result {self.layout.result + 1} of the model")
        if (
            self._columns
            and not (self._predicts or self.accepting_label)
            and len(self._columns) < self.layout.width
        ):
            assumptions.append("only the logits of the outputs' tokens count")
        if self.stepwise or self.extends:
            assumptions.append("the model is causal on all words, as it was on those probed")
        elif self._tags:
            assumptions.append(
                "the model looks ahead, so a symbol's output is the one that it has as the last"
            )
        framing = len(self.vocabulary.bos) + len(self.vocabulary.eos)
        tokens_per_symbol = 1 + max(framing - 1, 0) / _USUAL_LENGTH * (not self.extends)
        return Traits(
            decoder=Decoder(self.is_acceptor, ("defined",) * (self._undefined is not None)),
            step_cost=int((CALL_COST + self._weights // 16) * tokens_per_symbol),
            max_length=self._max_length,
            answers_empty=self._answers_empty,
            has_end=bool(self._ends),
            architecture=self._architecture,
            assumptions=tuple(assumptions),
        )

    def _batch_size(self, length: int) -> int:
        tokens = len(self.vocabulary.bos) + length + len(self.vocabulary.eos) + 1
        by_memory = NUMBERS_PER_BATCH // (tokens * max(tokens, self.layout.width))
        return max(1, min(super()._batch_size(tokens), by_memory))

    def _check_threshold(self) -> None:
        if self.layout.width == 1:
            self.scale.check_threshold()

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        scores, vectors = self._prefix_scores(words, hidden)
        return Evaluation(scores if self.stepwise else scores[:, -1:], vectors)

    def _prefix_scores(self, words: Ints, hidden: bool = False) -> tuple[Floats, Floats | None]:
        """The scores at the place of each prefix, NaN where there is none, and hidden vectors."""
        tokens, length = self.vocabulary.encode(words), words.shape[1]
        if not length and self._first_place is not None:
            scores = self._first_place.repeat(len(words), axis=0)
            return scores, self._no_vectors(len(words)) if hidden else None
        if hidden:
            results, vectors = self.runner.with_hidden(tokens, -1 - len(self.vocabulary.eos))
        else:
            results, vectors = self.runner(tokens), None
        logits = self.layout.logits(results, tokens)
        if self.layout.extra_places is None:
            return self._scores(logits), vectors
        if self._tags:
            logits = logits[:, : logits.shape[1] - len(self.vocabulary.eos)]
        known = self._scores(logits[:, -(length + (not self._tags)) :])
        scores = np.full((len(words), length + 1, known.shape[2]), np.nan, np.float32)
        scores[:, length + 1 - known.shape[1] :] = known
        return scores, vectors

    def _scores(self, numbers: Floats) -> Floats:
        logits = self.scale.logits(numbers)
        if self._columns is None:
            return logits
        if not self._predicts:
            return output_scores(logits, self._columns, self._undefined)
        chances = chances_of(logits)[..., self._columns]
        symbols, ends = np.split(chances, [len(self.inputs)], axis=-1)
        return np.concatenate([symbols, ends.sum(axis=-1, keepdims=True)], axis=-1)
