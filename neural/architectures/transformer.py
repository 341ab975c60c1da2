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
from neuromata.neural.decoding import Decoder
from neuromata.neural.readouts import Traits
from neuromata.neural.word_model import Evaluation, WordModel

_NUMBERS_AT_ONCE = 2**19
"""2 MB of neurons or of attention weights, which stay in the cache."""
_SPARSE_SHARE = 0.05
"""Below this share of non-zero weights, a sparse product is the faster."""
_LEAST_SCORE = -60.0
"""Further below the best score, a key adds nothing to a float32 sum but slow subnormals."""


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
    def _traits(self) -> Traits:
        controls = () if self.vocabulary.undefined is None else ("defined",)
        return Traits(
            decoder=Decoder(self.is_acceptor, controls),
            step_cost=sum(matrix.size for matrix in self._matrices.values()) // 4,
            max_length=self.max_length,
            answers_empty=not kind_of(self).outputs_on_edges,
        )

    @property
    def _score_count(self) -> int:
        return len(self.vocabulary.outputs) + (self.vocabulary.undefined is not None)

    def _batch_size(self, length: int) -> int:
        return _NUMBERS_AT_ONCE // ((length + 1) * max(self.units, length + 1))

    def _evaluate_batch(self, words: Ints, hidden: bool) -> Evaluation:
        vocabulary = self.vocabulary
        tokens = np.array(list(vocabulary.inputs.values()), np.int64)[words]
        stream = self._stream(np.insert(tokens, 0, vocabulary.first, axis=1))
        logits = stream @ self.tensors["lm_head.weight"].T
        if kind_of(self).predicts:
            weights = np.exp(logits - logits.max(axis=2, keepdims=True))
            logits = weights / weights.sum(axis=2, keepdims=True)
        scores = logits[..., list(vocabulary.outputs.values())]
        if vocabulary.undefined is not None:
            defined = scores.max(axis=2, initial=-np.inf) - logits[..., vocabulary.undefined]
            scores = np.dstack([scores, defined])
        if kind_of(self).outputs_on_edges:
            scores[:, 0] = np.nan
        return Evaluation(scores, stream[:, -1].copy() if hidden else None)

    def _stream(self, tokens: Ints) -> Floats:
        """(words, places, units), after the last LayerNorm. On the way, a column is a token."""
        embedded = self.tensors["transformer.wte.weight"][tokens]
        embedded += self.tensors["transformer.wpe.weight"][: tokens.shape[1]]
        x = np.ascontiguousarray(embedded.reshape(-1, self.units).T)
        columns = max(64, _NUMBERS_AT_ONCE // self.neurons)
        for layer in (f"transformer.h.{number}." for number in range(self.layers)):
            projected = self._linear(layer + "attn.c_attn", self._norm(layer + "ln_1", x))
            fetched = _attend(
                *projected.reshape(3, self.units, *tokens.shape).transpose(0, 2, 3, 1)
            )
            x += self._linear(layer + "attn.c_proj", fetched.reshape(-1, self.units).T)
            for first in range(0, x.shape[1], columns):
                part = x[:, first : first + columns]
                neurons = self._linear(layer + "mlp.c_fc", self._norm(layer + "ln_2", part))
                part += self._linear(layer + "mlp.c_proj", np.maximum(neurons, 0, out=neurons))
        return self._norm("transformer.ln_f", x).T.reshape(*tokens.shape, self.units)

    @cached_property
    def _matrices(self) -> dict[str, Any]:
        """Each linear layer's weights, with a row for each result."""
        from scipy.sparse import csr_array

        return {
            name.removesuffix(".weight"): csr_array(tensor.T)
            if np.count_nonzero(tensor) < _SPARSE_SHARE * tensor.size
            else tensor.T
            for name, tensor in self.tensors.items()
            if tensor.ndim == 2 and ".h." in name
        }

    def _linear(self, name: str, x: Floats) -> Floats:
        result: Floats = self._matrices[name] @ x
        result += self.tensors[f"{name}.bias"][:, None]
        return result

    def _norm(self, name: str, x: Floats) -> Floats:
        centred: Floats = x - x.mean(axis=0)
        centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x) + self.norm_epsilon)
        centred *= self.tensors[f"{name}.weight"][:, None]
        centred += self.tensors[f"{name}.bias"][:, None]
        return centred


def _attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """Causal attention over (words, places, units), some queries at a time."""
    words, places, units = queries.shape
    fetched = np.empty(queries.shape, np.float32)
    rows = max(16, _NUMBERS_AT_ONCE // (words * places))
    for first in range(0, places, rows):
        stop = min(first + rows, places)
        scores = queries[:, first:stop] @ keys[:, :stop].transpose(0, 2, 1) / np.float32(units**0.5)
        seen = np.arange(stop) <= np.arange(first, stop)[:, None]
        scores = np.where(seen, scores, -np.inf)
        scores -= scores.max(axis=2, keepdims=True)
        weights = np.exp(np.maximum(scores, _LEAST_SCORE)) * (scores > _LEAST_SCORE)
        fetched[:, first:stop] = weights / weights.sum(axis=2, keepdims=True) @ values[:, :stop]
    return fetched
