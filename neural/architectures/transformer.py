"""GPT-2 with one head and ReLU, as `compile_machine` builds it, run without PyTorch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from neuromata.automata.alphabet import checked_names
from neuromata.automata.arrays import Array, Floats, Ints
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import kind_of
from neuromata.neural.architectures.fixed import checked_array
from neuromata.neural.architectures.transformer_forward import Forward
from neuromata.neural.decoding import Decoder
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import Evaluation, WordModel

_PLACES_PER_BATCH = 2**17
"""Only the words of one batch share their prefixes."""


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

    def __post_init__(self) -> None:
        used = [*self.inputs.values(), *self.outputs.values(), self.first, self.undefined or 0]
        if not all(isinstance(token, int) and 0 <= token < len(self.tokens) for token in used):
            raise NeuromataError(f"the tokens must be numbered from 0 to {len(self.tokens) - 1}")

    @property
    def end(self) -> int | None:
        """A language model's last token."""
        return list(self.outputs.values())[-1] if kind_of(self).predicts else None


class Transformer(WordModel):
    """Its `tensors` are named and shaped as in Hugging Face's `GPT2LMHeadModel`.

    >>> import neuromata as nm
    >>> parity = nm.named_machine("parity")
    >>> network = nm.compile_machine(parity, architecture="transformer", max_length=16)
    >>> network.layers, network.accepts("0110") == parity.accepts("0110")
    (5, True)

    Raises `WordError` for a word of more than `max_length` symbols.
    """

    stepwise = has_hidden = True
    source = "transformer"

    def __init__(
        self,
        tensors: Mapping[str, Array],
        vocabulary: Vocabulary,
        norm_epsilon: float,
        ground_truth: Mapping[str, Any] | None = None,
    ) -> None:
        self.vocabulary, self.ground_truth = vocabulary, ground_truth
        self.norm_epsilon = float(norm_epsilon)
        self.inputs = checked_names(vocabulary.inputs, "input")
        self.outputs = () if self.is_acceptor else checked_names(vocabulary.outputs, "output")
        places, self.units = tensors["transformer.wpe.weight"].shape
        self.max_length = places - 1
        self.layers = sum(name.endswith("mlp.c_fc.bias") for name in tensors)
        self.neurons = len(tensors["transformer.h.0.mlp.c_fc.bias"])
        checked = {
            name: checked_array(tensors[name], name, shape) for name, shape in self._shapes()
        }
        self.tensors = MappingProxyType(checked)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            dict(self.tensors),
            self.vocabulary,
            self.norm_epsilon,
            self.ground_truth,
        )

    def _shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        width, tokens = self.units, len(self.vocabulary.tokens)
        weights: dict[str, tuple[int, ...]] = {"transformer.ln_f": (width,)}
        for number in range(self.layers):
            layer = {
                "ln_1": (width,),
                "attn.c_attn": (width, 3 * width),
                "attn.c_proj": (width, width),
                "ln_2": (width,),
                "mlp.c_fc": (width, self.neurons),
                "mlp.c_proj": (self.neurons, width),
            }
            weights |= {f"transformer.h.{number}.{name}": shape for name, shape in layer.items()}
        return [
            ("transformer.wte.weight", (tokens, width)),
            ("transformer.wpe.weight", (self.max_length + 1, width)),
            ("lm_head.weight", (tokens, width)),
            *((f"{name}.weight", shape) for name, shape in weights.items()),
            *((f"{name}.bias", shape[-1:]) for name, shape in weights.items()),
        ]

    @property
    def kind(self) -> str:
        return self.vocabulary.kind

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in self.tensors.values())

    def facts(self) -> dict[str, object]:
        sizes = {"layers": self.layers, "units": self.units, "parameters": self.parameters}
        return {"network": self.source, **sizes, "max_length": self.max_length}

    @cached_property
    def _forward(self) -> Forward:
        return Forward(self.tensors, self.layers, self.norm_epsilon)

    @cached_property
    def _traits(self) -> Traits:
        controls = () if self.vocabulary.undefined is None else ("defined",)
        return Traits(
            decoder=Decoder(self.is_acceptor, controls),
            step_cost=self._forward.nanoseconds_per_token,
            max_length=self.max_length,
            answers_empty=not kind_of(self).outputs_on_edges,
        )

    @property
    def _score_count(self) -> int:
        return len(self.vocabulary.outputs) + (self.vocabulary.undefined is not None)

    def _batch_size(self, length: int) -> int:
        return _PLACES_PER_BATCH // (length + 1)

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        tokens = np.array(list(self.vocabulary.inputs.values()), np.int64)[words]
        tokens = np.insert(tokens, 0, self.vocabulary.first, axis=1)
        scores = np.empty((*tokens.shape, self._score_count), np.float32)
        vectors = np.empty((len(words), self.units), np.float32) if hidden else None
        for nodes, stream in self._forward.streams(tokens):
            scores[nodes.rows] = self._scores(stream).take(nodes.paths, axis=0)
            if vectors is not None:
                vectors[nodes.rows] = stream[nodes.paths[:, -1]]
        if kind_of(self).outputs_on_edges:
            scores[:, 0] = np.nan
        return Evaluation(scores, vectors)

    def _scores(self, stream: Floats) -> Floats:
        vocabulary = self.vocabulary
        logits = stream @ self.tensors["lm_head.weight"].T
        if kind_of(self).predicts:
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
            logits = weights / weights.sum(axis=1, keepdims=True)
        scores = logits[:, list(vocabulary.outputs.values())]
        if vocabulary.undefined is not None:
            defined = scores.max(axis=1, initial=-np.inf) - logits[:, vocabulary.undefined]
            scores = np.column_stack([scores, defined])
        return scores


def shortened(network: Transformer, max_length: int | None) -> Transformer:
    """The same network without its places past `max_length`."""
    if max_length is None or max_length >= network.max_length:
        return network
    places = {"transformer.wpe.weight": network.tensors["transformer.wpe.weight"][: max_length + 1]}
    tensors = {**network.tensors, **places}
    return Transformer(tensors, network.vocabulary, network.norm_epsilon, network.ground_truth)
