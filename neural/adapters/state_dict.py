"""Finding a stock network in weights alone, by PyTorch's parameter names and by shapes.

Weights do not show what `forward` does with them, so that becomes an assumption. Weights that fit
two stock networks are refused.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError, warn
from neuromata.neural.adapters.roles import WAY_IN, head_and_embedding
from neuromata.neural.adapters.vocabulary import Names, named_tokens
from neuromata.neural.architectures.recurrent import GATES, Layer, RecurrentNetwork, chosen_cell

ZERO_STATE = "the empty word's answer is the head's on the zero state"

_PARAMETER = re.compile(r"(.*?)(weight|bias)_(ih|hh|hr)(?:_l(\d+))?(_reverse)?")
_BOOKKEEPING = re.compile(
    r"(^|[._])(criterion|loss(es)?|metrics?|acc|accuracy|epochs?|steps?|iter(ation)?s?|lr|rng|seed"
    r"|optimi[sz]er|scheduler|pos_weight|class_weights?|n_averaged)($|[._])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Parts:
    layers: list[Layer]
    head_weight: Array
    head_bias: Array
    embedding: Array | None
    assumptions: list[str]


def from_state_dict(
    tensors: Mapping[str, Array],
    inputs: Names | None,
    outputs: Iterable[str] | None,
    nonlinearity: str | None,
    assumptions: Iterable[str] = (),
    embeddings: Sequence[str] | None = None,
) -> RecurrentNetwork:
    """The stock network that has these weights. Raises `NeuromataError` if there is none."""
    names, tokens = (None, ()) if inputs is None else named_tokens(inputs, "input")
    symbols = None if names is None or isinstance(inputs, Mapping) else len(names)
    parts = find_parts(tensors, symbols, embeddings)
    rows, units = parts.layers[0].weight_hh.shape
    cell, notes = chosen_cell(rows // units, nonlinearity), [*parts.assumptions, *assumptions]
    if cell == "tanh" and nonlinearity is None:
        raise NeuromataError(
            "the weights of an nn.RNN do not show whether it has tanh or ReLU; say which with "
            "--nonlinearity (nonlinearity=), where PyTorch's default is tanh"
        )
    first, embedding = parts.layers[0], parts.embedding
    count = first.weight_ih.shape[1] if embedding is None else len(embedding)
    if names is None:
        names, tokens = default_inputs(count), tuple(range(count))
    if max(tokens, default=count) >= count or symbols not in (None, count):
        raise NeuromataError(
            f"the network reads {count} symbols, but {len(names)} inputs are named; give one name "
            "per index, in order, with --inputs (inputs=)"
        )
    if embedding is None:
        first = replace(first, weight_ih=first.weight_ih[:, list(tokens)])
    if outputs is None and (classes := len(parts.head_weight)) > 2:
        outputs = map(str, range(classes))
        warn(f"outputs are called 0 to {classes - 1}; name them with --outputs (outputs=)")
    outputs = () if outputs is None else tuple(outputs)
    return assembled(
        cell=cell,
        layers=[first, *parts.layers[1:]],
        embedding=None if embedding is None else embedding[list(tokens)],
        head_weight=parts.head_weight,
        head_bias=parts.head_bias,
        inputs=names,
        outputs=outputs,
        assumptions=notes if outputs else [*notes, ZERO_STATE],
    )


def assembled(layers: Sequence[Layer], embedding: Array | None, **rest: Any) -> RecurrentNetwork:
    """A network with the embedding, a row for each input, folded into the first layer."""
    first, unfolded = layers[0], None
    if embedding is not None:
        if not (np.isin(embedding, (0, 1)).all() and (embedding.sum(axis=1) == 1).all()):
            unfolded = embedding, first.weight_ih
        with np.errstate(all="ignore"):  # the network refuses what is not finite
            first = replace(first, weight_ih=first.weight_ih.astype(float) @ embedding.T)
    return RecurrentNetwork(layers=[first, *layers[1:]], unfolded=unfolded, **rest)


def default_inputs(count: int) -> tuple[str, ...]:
    warn(f"the inputs are called 0 to {count - 1}; name them in order with --inputs (inputs=)")
    return tuple(map(str, range(count)))


def as_array(tensor: Any) -> Array:
    """A copy of a PyTorch tensor of any type, from any device."""
    values: Array = tensor.detach().cpu().double().numpy().copy()
    return values


def find_parts(
    tensors: Mapping[str, Array], symbols: int | None, embeddings: Sequence[str] | None
) -> Parts:
    """`symbols` is the number of inputs and `embeddings` names those tensors, if known."""
    rest = dict(tensors)
    if unknown := [name for name in embeddings or () if name not in tensors]:
        raise NeuromataError(f"no tensor is called {listed(unknown)}; they are {listed(tensors)}")
    layers = _take_layers(rest)
    units, width = layers[0].weight_hh.shape[1], layers[0].weight_ih.shape[1]
    if len(layers[0].weight_hh) not in [gates * units for gates in GATES.values()]:
        raise NeuromataError(f"the recurrent weights fit no RNN, GRU or LSTM; {WAY_IN}")
    ignored = [name for name in rest if _BOOKKEEPING.search(name) and rest[name].ndim < 2]
    ignored = [name for name in ignored if not name.endswith("bias")]
    for name in ignored:
        del rest[name]
    roles = head_and_embedding(rest, units, width, symbols, embeddings)
    unexplained = [name for name in rest if name not in (roles.head, roles.bias, roles.embedding)]
    if unexplained:
        raise NeuromataError(
            "unexplained tensors beside the embedding, the recurrent layers and one linear head: "
            f"{listed(unexplained, 4)}; {WAY_IN}"
        )
    fed = f"{roles.embedding!r} is a plain embedding" if roles.embedding else "its input is one-hot"
    assumptions = [
        f"the model starts from a zero state, and {fed}",
        f"{roles.head!r} is a linear head straight on the last h",
        *([f"{listed(ignored)} play no part in its answers"] if ignored else []),
    ]
    head = rest[roles.head]
    bias = rest.get(roles.bias, np.zeros(len(head)))
    embedding = rest[roles.embedding] if roles.embedding else None
    return Parts(layers, head, bias, embedding, assumptions)


def _take_layers(tensors: dict[str, Array]) -> list[Layer]:
    found = [match for name in tensors if (match := _PARAMETER.fullmatch(name))]
    if not found:
        raise NeuromataError(
            f"no recurrent layer (weight_ih_l0) is among {listed(tensors, 4)}; {WAY_IN}"
        )
    if any(match[5] for match in found):
        raise NeuromataError(f"weights alone do not define a bidirectional network; {WAY_IN}")
    if any(match[3] == "hr" for match in found):
        raise NeuromataError(f"the LSTM has a proj_size, which no stock network has; {WAY_IN}")
    if len(owners := {match[1] for match in found}) > 1:
        raise NeuromataError(
            f"there are several recurrent modules, {listed(sorted(owners))}; {WAY_IN}"
        )
    parts = {(int(m[4] or 0), f"{m[2]}_{m[3]}"): tensors.pop(m[0]) for m in found}
    layers = []
    for number in range(len({layer for layer, _ in parts})):
        weights = [parts.get((number, name), np.zeros(0)) for name in ("weight_ih", "weight_hh")]
        if any(weight.ndim != 2 or not weight.size for weight in weights):
            raise NeuromataError(f"layer {number} lacks a weight_ih or weight_hh matrix")
        if ((number, "bias_ih") in parts) != ((number, "bias_hh") in parts):
            raise NeuromataError(
                f"layer {number} has one bias of two, and the other may be zero or tied to it; "
                f"save both, or {WAY_IN}"
            )
        none = np.zeros(len(weights[0]))
        biases = [parts.get((number, name), none) for name in ("bias_ih", "bias_hh")]
        layers.append(Layer(*weights, *biases))
    return layers
