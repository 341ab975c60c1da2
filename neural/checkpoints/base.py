"""What the compiled transformer, Mamba and DeltaNet share: how they answer, and their folder.

Each is a stock causal language model. Its likeliest token at a symbol's place is the machine's
answer there. A subclass says how it is run, and what its model card says of it.
"""

import json
from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
import safetensors.numpy

from neuromata.automata.alphabet import checked_names
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.limits import Limits
from neuromata.neural.architectures.fixed import checked_array
from neuromata.neural.checkpoints.card import About, model_card
from neuromata.neural.checkpoints.folder import WEIGHTS_FILE, read_tensors, write_folder
from neuromata.neural.checkpoints.tokens import (
    TokenTable,
    generation_config,
    tokenizer,
    tokenizer_config,
)
from neuromata.neural.decoding import Decoder, chances_of, output_scores
from neuromata.neural.network import checked_max_length
from neuromata.neural.traits import Traits
from neuromata.neural.word_model import Evaluation, WordModel

_TRUTH_FILE = "ground_truth.json"
_DAMAGE = KeyError, TypeError, ValueError, AttributeError, RecursionError, OverflowError


class Checkpoint(WordModel):
    """A compiled model that `transformers` can load.

    `settings` are the entries of `config.json` that define its computation. `tensors` are named and
    shaped as in the `transformers` class that those name.
    """

    stepwise = has_hidden = True

    _computation: ClassVar[Mapping[str, Any]]
    """What `config.json` must say. A folder that says otherwise is opened as anyone's model."""
    _about: ClassVar[About]
    _most_sampled = 10_000
    """The number of symbols at which `generate` stops by default, as a word need never end."""
    units: int
    layers: int

    def __init__(
        self,
        tensors: Mapping[str, Array],
        settings: Mapping[str, Any],
        vocabulary: TokenTable,
        max_length: int | None,
        ground_truth: Mapping[str, Any] | None,
    ) -> None:
        checked = {name: checked_array(each, name, each.shape) for name, each in tensors.items()}
        self.tensors: Mapping[str, Floats] = MappingProxyType(checked)
        self.settings, self.vocabulary, self.ground_truth = settings, vocabulary, ground_truth
        self.max_length = checked_max_length(max_length)
        self.inputs = checked_names(vocabulary.inputs, "input")
        self.outputs = () if self.is_acceptor else checked_names(vocabulary.outputs, "output")

    @abstractmethod
    def _run(self, tokens: Ints, hidden: bool) -> Evaluation:
        """Return the `_scores` at the first token and after each symbol, and the last vectors."""

    @property
    def kind(self) -> str:
        return self.vocabulary.kind

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in self.tensors.values())

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.settings, self.vocabulary, self.max_length, self.ground_truth
        return type(self), (dict(self.tensors), *parts)

    @classmethod
    def _load(
        cls, folder: Path, config: dict[str, Any], max_length: int | None, limits: Limits
    ) -> Self:
        """Read a folder that has this `config`. A `max_length` can only lower the model's own."""
        tensors, truth_file = read_tensors(folder, limits), folder / _TRUTH_FILE
        with naming(folder):
            try:
                truth = json.loads(read_text(truth_file, limits)) if truth_file.exists() else None
                vocabulary = TokenTable.from_config(config)
                own = checked_max_length(config.pop("automaton").get("max_length"))
                longest = min((n for n in (own, max_length) if n is not None), default=None)
                return cls(tensors, config, vocabulary, longest, truth)
            except _DAMAGE as error:
                raise NeuromataError(f"the model's description is damaged: {error!r}") from None

    def _save_weights(self, path: PathLike) -> None:
        vocabulary, longest = self.vocabulary, self.max_length
        config = {**self.settings, "torch_dtype": "float32", **vocabulary.as_config(longest)}
        documents = {
            "config.json": config,
            "generation_config.json": generation_config(vocabulary, self._most_sampled),
            "tokenizer.json": tokenizer(vocabulary),
            "tokenizer_config.json": tokenizer_config(vocabulary, longest),
        }
        files: dict[str, str | bytes] = {
            **{name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()},
            _TRUTH_FILE: json.dumps(self.ground_truth) + "\n",
            "README.md": model_card(self._about, vocabulary, self._facts(), self.ground_truth),
            WEIGHTS_FILE: safetensors.numpy.save(dict(self.tensors), {"format": "pt"}),
        }
        write_folder(path, files, self.source)

    def _facts(self) -> dict[str, object]:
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
        """Return the readout units for logits that have the tokens on their last axis."""
        vocabulary = self.vocabulary
        logits = chances_of(logits) if kind_of(self).predicts else logits
        return output_scores(logits, list(vocabulary.outputs.values()), vocabulary.undefined)
