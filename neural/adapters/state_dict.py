"""Finding a stock network in weights alone, by PyTorch's parameter names and by shapes.

A stock network is an optional embedding, one RNN, GRU or LSTM, and one linear head. Weights do not
show what `forward` does with them, so that becomes an assumption. Weights that fit two stock
networks, or none, are refused.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError
from neuromata.neural.adapters.vocabulary import Names, named_tokens, numbered_names
from neuromata.neural.architectures.recurrent import GATES, Layer, RecurrentNetwork, chosen_cell

ZERO_STATE = "the empty word's answer is the head's on the zero state"

_PARAMETER = re.compile(
    r"(?P<owner>.*?)(?P<name>(weight|bias)_(ih|hh|hr))(_l(?P<layer>\d+))?(_reverse)?"
)
_BOOKKEEPING = re.compile(
    r"(^|[._])(criterion|loss(es)?|metrics?|acc|accuracy|epochs?|steps?|iter(ation)?s?|lr|rng|seed"
    r"|optimi[sz]er|scheduler|pos_weight|class_weights?|n_averaged)($|[._])",
    re.IGNORECASE,
)
_EMBEDDING_NAME = re.compile(r"emb|encod|lookup|wte|tok", re.IGNORECASE)


def unsupported(cause: str) -> NeuromataError:
    """Return the error for a model that its files do not define, with advice on how to run it."""
    return NeuromataError(
        f"{cause}; build the module and pass it to from_torch, which runs any forward (in a "
        "command: a Python file with --run-python), or export it to ONNX"
    )


def as_array(tensor: Any) -> Array:
    """Return a float64 copy of a PyTorch tensor of any type, from any device."""
    values: Array = tensor.detach().cpu().double().numpy().copy()
    return values


@dataclass(frozen=True)
class StockWeights:
    """The weights of a stock network. Without an embedding, its input is one-hot."""

    layers: list[Layer]
    embedding: Array | None
    head_weight: Array
    head_bias: Array

    def for_tokens(self, tokens: Sequence[int]) -> "StockWeights":
        """Return the weights whose inputs 0, 1, 2, … are these tokens."""
        if self.embedding is not None:
            return replace(self, embedding=self.embedding[list(tokens)])
        first, *later = self.layers
        first = replace(first, weight_ih=first.weight_ih[:, list(tokens)])
        return replace(self, layers=[first, *later])

    def network(self, **settings: Any) -> RecurrentNetwork:
        """Return the network, with the embedding folded into its first layer."""
        (first, *later), table = self.layers, self.embedding
        if table is not None:
            if not (np.isin(table, (0, 1)).all() and (table.sum(axis=1) == 1).all()):
                settings["unfolded"] = table, first.weight_ih
            with np.errstate(all="ignore"):  # the network refuses what is not finite
                first = replace(first, weight_ih=first.weight_ih.astype(float) @ table.T)
        return RecurrentNetwork(
            layers=[first, *later],
            head_weight=self.head_weight,
            head_bias=self.head_bias,
            **settings,
        )


def from_state_dict(
    tensors: Mapping[str, Array],
    inputs: Names | None,
    outputs: Iterable[str] | None,
    nonlinearity: str | None,
    assumptions: Iterable[str] = (),
    embeddings: Sequence[str] | None = None,
) -> RecurrentNetwork:
    """Return the stock network that has these weights, or raise `NeuromataError`."""
    names, tokens = (None, ()) if inputs is None else named_tokens(inputs, "input")
    symbols = None if names is None or isinstance(inputs, Mapping) else len(names)
    weights, notes = find_weights(tensors, symbols, embeddings)
    first = weights.layers[0]
    rows, units = first.weight_hh.shape
    cell = chosen_cell(rows // units, nonlinearity)
    if cell == "tanh" and nonlinearity is None:
        raise NeuromataError(
            "the weights of an nn.RNN do not show whether it has tanh or ReLU; say which with "
            "--nonlinearity (nonlinearity=), where PyTorch's default is tanh"
        )
    count = first.weight_ih.shape[1] if weights.embedding is None else len(weights.embedding)
    if names is None:
        names, tokens = numbered_names(count, "inputs"), tuple(range(count))
    if max(tokens, default=count) >= count or symbols not in (None, count):
        raise NeuromataError(
            f"the network reads {count} symbols, but {len(names)} inputs are named; give one name "
            "per index, in order, with --inputs (inputs=)"
        )
    if outputs is None and len(weights.head_weight) > 2:
        outputs = numbered_names(len(weights.head_weight), "outputs")
    outputs = () if outputs is None else tuple(outputs)
    notes += assumptions
    if not outputs:
        notes.append(ZERO_STATE)
    weights = weights.for_tokens(tokens)
    return weights.network(cell=cell, inputs=names, outputs=outputs, assumptions=notes)


def find_weights(
    tensors: Mapping[str, Array], symbols: int | None, embeddings: Sequence[str] | None
) -> tuple[StockWeights, list[str]]:
    """Return the weights of the stock network among the tensors, and what that assumes.

    Args:
        symbols: the number of inputs, if it is known.
        embeddings: the names of the tensors that are embeddings, if they are known.
    """
    rest = dict(tensors)
    if unknown := [name for name in embeddings or () if name not in tensors]:
        raise NeuromataError(f"no tensor is called {listed(unknown)}; they are {listed(tensors)}")
    layers = _take_layers(rest)
    units, width = layers[0].weight_hh.shape[1], layers[0].weight_ih.shape[1]
    if len(layers[0].weight_hh) not in [gates * units for gates in GATES.values()]:
        raise unsupported("the recurrent weights fit no RNN, GRU or LSTM")
    ignored = [name for name in rest if _BOOKKEEPING.search(name) and rest[name].ndim < 2]
    ignored = [name for name in ignored if not name.endswith("bias")]
    for name in ignored:
        del rest[name]
    roles = _head_and_embedding(rest, units, width, symbols, embeddings)
    if unexplained := [name for name in rest if name not in roles]:
        raise unsupported(
            "unexplained tensors beside the embedding, the recurrent layers and one linear head: "
            + listed(unexplained, 4)
        )
    fed = f"{roles.embedding!r} is a plain embedding" if roles.embedding else "its input is one-hot"
    assumptions = [
        f"the model starts from a zero state, and {fed}",
        f"{roles.head!r} is a linear head straight on the last h",
    ]
    if ignored:
        assumptions.append(f"{listed(ignored)} play no part in its answers")
    head, embedding = rest[roles.head], rest[roles.embedding] if roles.embedding else None
    bias = rest.get(roles.bias, np.zeros(len(head)))
    return StockWeights(layers, embedding, head, bias), assumptions


def _take_layers(tensors: dict[str, Array]) -> list[Layer]:
    """Remove the recurrent layers' parameters from `tensors`, and return them as layers."""
    found = [match for name in tensors if (match := _PARAMETER.fullmatch(name))]
    if not found:
        raise unsupported(f"no recurrent layer (weight_ih_l0) is among {listed(tensors, 4)}")
    if any(match.string.endswith("_reverse") for match in found):
        raise unsupported("weights alone do not define a bidirectional network")
    if any(match["name"].endswith("hr") for match in found):
        raise unsupported("the LSTM has a proj_size, which no stock network has")
    if len(owners := {match["owner"] for match in found}) > 1:
        raise unsupported(f"there are several recurrent modules, {listed(sorted(owners))}")
    parts = {(int(m["layer"] or 0), m["name"]): tensors.pop(m.string) for m in found}
    layers = []
    for number in range(len({layer for layer, _ in parts})):
        weights = [parts.get((number, name), np.zeros(0)) for name in ("weight_ih", "weight_hh")]
        if any(weight.ndim != 2 or not weight.size for weight in weights):
            raise NeuromataError(f"layer {number} lacks a weight_ih or weight_hh matrix")
        if ((number, "bias_ih") in parts) != ((number, "bias_hh") in parts):
            raise NeuromataError(
                f"layer {number} has one bias of two, and the other may be zero or tied to it; "
                "save both, or pass the module itself to from_torch (in a command: --run-python)"
            )
        none = np.zeros(len(weights[0]))
        biases = [parts.get((number, name), none) for name in ("bias_ih", "bias_hh")]
        layers.append(Layer(*weights, *biases))
    return layers


class _Roles(NamedTuple):
    """The names of three tensors. Tied weights that were saved once have one name for two roles."""

    head: str
    bias: str
    embedding: str | None


def _head_and_embedding(
    tensors: Mapping[str, Array],
    units: int,
    width: int,
    symbols: int | None,
    embeddings: Sequence[str] | None,
) -> _Roles:
    """Find the head on `units` hidden units, and any embedding into `width` numbers."""
    matrices = {n: t for n, t in tensors.items() if n.endswith("weight") and t.ndim == 2}
    heads = [name for name, matrix in matrices.items() if matrix.shape[1] == units]
    is_lone = len(heads) == len(matrices) == 1
    if embeddings is not None:
        if is_lone and heads == list(embeddings):
            return _Roles(heads[0], _lone_bias(tensors, heads[0]), heads[0])
        heads = [name for name in heads if name not in embeddings]
    elif is_lone and width == units:
        return _lone_matrix(tensors, heads[0], symbols)
    elif len(heads) == 2 and width == units:
        heads = _heads_of_pair(tensors, heads, symbols)
    if len(heads) != 1:
        raise unsupported(
            f"expected one linear head on the {units} hidden units, but the other tensors are "
            + (listed(tensors, 4) or "none")
        )
    (head,) = heads
    tables = [n for n, matrix in matrices.items() if n != head and matrix.shape[1] == width]
    tables = [name for name in tables if embeddings is None or name in embeddings]
    embedding = tables[0] if len(tables) == 1 else None
    if embedding is not None and embeddings is None:
        follows_head = len(matrices[head]) == width and not _EMBEDDING_NAME.search(embedding)
        if len(matrices[embedding]) == width or follows_head:
            raise _ambiguity(f"{embedding!r} may be an nn.Embedding or a bias-free nn.Linear")
    return _Roles(head, _bias_of(head), embedding)


def _bias_of(name: str) -> str:
    return name.removesuffix("weight") + "bias"


def _ambiguity(readings: str) -> NeuromataError:
    return NeuromataError(
        f"{readings}, which the weights do not show; name the embedding with --embedding "
        "(embedding=), or none, or pass the module itself to from_torch"
    )


def _heads_of_pair(tensors: Mapping[str, Array], pair: list[str], symbols: int | None) -> list[str]:
    """Return those of two matrices of one width that must be heads, and not embeddings."""
    # An embedding has no bias, and it has a row for each input.
    biased = [name for name in pair if _bias_of(name) in tensors]
    other_rows = [name for name in pair if len(tensors[name]) != symbols]
    for chosen in (biased, other_rows):
        if len(chosen) == 1:
            return chosen
    if biased:
        return pair
    if not np.array_equal(tensors[pair[0]], tensors[pair[1]]):
        raise _ambiguity(f"either of {listed(pair)} may be the head")
    return pair[1:]


def _lone_bias(tensors: Mapping[str, Array], name: str) -> str:
    """Return the name of the only matrix's bias, which a tied head has under its own name."""
    shape = tensors[name].shape[:1]
    biases = [n for n, values in tensors.items() if n.endswith("bias") and values.shape == shape]
    return biases[0] if len(biases) == 1 else _bias_of(name)


def _lone_matrix(tensors: Mapping[str, Array], name: str, symbols: int | None) -> _Roles:
    """Decide whether the only matrix is a head on one-hot input, or is the embedding too."""
    (rows, width), bias = tensors[name].shape, _lone_bias(tensors, name)
    if bias != _bias_of(name) or (symbols == rows != width):
        return _Roles(name, bias, name)
    if symbols == width != rows:
        return _Roles(name, bias, None)
    raise _ambiguity(
        f"{name!r} may be a head on one-hot input, or one that is tied to the embedding"
    )
