"""What the compiled transformer, Mamba and DeltaNet share: their tokens, and how they answer."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neuromata.automata.alphabet import checked_names
from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.neural.decoding import Decoder, chances_of, output_scores
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import Evaluation, WordModel


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """What the tokens mean. An input and an output of the same name share one."""

    kind: str
    tokens: tuple[str, ...]
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]
    """An acceptor's are "reject" and "accept". A language model's are its inputs and the end."""
    first: int
    undefined: int | None = None
    """What a transducer says once a transition was missing."""
    fillers: tuple[int, ...] = ()
    """These follow each symbol, and the answer stands at the last of them."""

    def __post_init__(self) -> None:
        used = [*self.inputs.values(), *self.outputs.values(), self.first, self.undefined or 0]
        if not all(
            isinstance(n, int) and 0 <= n < len(self.tokens) for n in (*used, *self.fillers)
        ):
            raise NeuromataError(f"the tokens must be numbered from 0 to {len(self.tokens) - 1}")

    @property
    def end(self) -> int | None:
        """A language model's last token."""
        return list(self.outputs.values())[-1] if kind_of(self).predicts else None

    @property
    def special(self) -> dict[str, int | None]:
        """As `config.json` names them."""
        padding = self.first if self.end is None else self.end
        return {"bos_token_id": self.first, "eos_token_id": self.end, "pad_token_id": padding}

    @property
    def stride(self) -> int:
        """The tokens that one symbol takes."""
        return 1 + len(self.fillers)

    def encode(self, words: Ints) -> Ints:
        """The tokens for (words, length) indices into `inputs`."""
        rows = np.array([(token, *self.fillers) for token in self.inputs.values()], np.int64)
        tokens = rows[words].reshape(len(words), words.shape[1] * self.stride)
        return np.insert(tokens, 0, self.first, axis=1)


class Checkpoint(WordModel):
    """Its `tensors` are named and shaped as in the `transformers` class that `settings` names."""

    stepwise = has_hidden = True

    tensors: Mapping[str, Floats]
    settings: Mapping[str, Any]
    """The entries of `config.json` that define its computation."""
    units: int
    layers: int
    max_length: int | None

    def __init__(self, vocabulary: Vocabulary, ground_truth: Mapping[str, Any] | None) -> None:
        self.vocabulary, self.ground_truth = vocabulary, ground_truth
        self.inputs = checked_names(vocabulary.inputs, "input")
        self.outputs = () if self.is_acceptor else checked_names(vocabulary.outputs, "output")

    @abstractmethod
    def shortened(self, max_length: int) -> "Checkpoint":
        """The same network for words of at most this length, which is less than its own."""

    @abstractmethod
    def _run(self, tokens: Ints, hidden: bool) -> Evaluation:
        """The `_scores` at the first token and after each symbol, and the last hidden vectors."""

    @property
    @abstractmethod
    def _step_cost(self) -> int:
        """Roughly the nanoseconds that one symbol takes in a batch."""

    @property
    def kind(self) -> str:
        return self.vocabulary.kind

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in self.tensors.values())

    def facts(self) -> dict[str, object]:
        sizes = {"layers": self.layers, "units": self.units, "parameters": self.parameters}
        optional = {"fillers": len(self.vocabulary.fillers), "max_length": self.max_length}
        return {"network": self.source, **sizes, **{k: v for k, v in optional.items() if v}}

    @cached_property
    def _traits(self) -> Traits:
        controls = () if self.vocabulary.undefined is None else ("defined",)
        return Traits(
            decoder=Decoder(self.is_acceptor, controls),
            step_cost=self._step_cost,
            max_length=self.max_length,
            answers_empty=not kind_of(self).outputs_on_edges,
            architecture=self.source,
        )

    @property
    def _score_count(self) -> int:
        return len(self.vocabulary.outputs) + (self.vocabulary.undefined is not None)

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        found = self._run(self.vocabulary.encode(words), hidden)
        if kind_of(self).outputs_on_edges:
            found.scores[:, 0] = np.nan
        return found

    def _scores(self, logits: Floats) -> Floats:
        """The readout units for logits that have the tokens on their last axis."""
        vocabulary = self.vocabulary
        logits = chances_of(logits) if kind_of(self).predicts else logits
        return output_scores(logits, list(vocabulary.outputs.values()), vocabulary.undefined)
