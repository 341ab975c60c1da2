"""Which matrix of a state dict is the head, and which the embedding: by shape, and then by name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError

WAY_IN = (
    "build the module and pass it to from_torch, which runs any forward (in a command: a Python "
    "file with --run-python), or export it to ONNX"
)

_HEAD_NAME = re.compile(r"out|head|fc|decod|class|logit|score|pred|dense|last", re.IGNORECASE)
_EMBEDDING_NAME = re.compile(r"emb|encod|lookup|wte|tok", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """Names of tensors. Tied weights that were saved once have one name for two roles."""

    head: str
    bias: str
    embedding: str | None
    doubts: list[str] = field(default_factory=list)


def head_and_embedding(
    tensors: Mapping[str, Array],
    units: int,
    width: int,
    symbols: int | None,
    embeddings: Sequence[str] | None,
) -> Roles:
    """For recurrent layers that take `width` numbers and give `units`."""
    matrices = {n: t for n, t in tensors.items() if n.endswith("weight") and t.ndim == 2}
    heads = [name for name, matrix in matrices.items() if matrix.shape[1] == units]
    doubts: list[str] = []
    if embeddings is not None:
        heads = [name for name in heads if name not in embeddings]
    elif len(heads) == 1 == len(matrices) and width == units:
        return _lone_matrix(tensors, heads[0], symbols)
    elif len(heads) == 2 and width == units:
        heads, doubts = _told_apart(tensors, heads, symbols)
    if len(heads) != 1:
        raise NeuromataError(
            f"expected one linear head on the {units} hidden units, but the other tensors are "
            f"{listed(tensors, 4) or 'none'}; {WAY_IN}"
        )
    tables = [n for n, matrix in matrices.items() if n != heads[0] and matrix.shape[1] == width]
    tables = [name for name in tables if embeddings is None or name in embeddings]
    embedding = tables[0] if len(tables) == 1 else None
    if embedding is not None and embeddings is None:
        follows_head = len(matrices[heads[0]]) == width and not _EMBEDDING_NAME.search(embedding)
        if len(matrices[embedding]) == width or follows_head:
            doubts.append(
                f"{embedding!r} is taken for an nn.Embedding, but a bias-free nn.Linear has the "
                "same shape; if it is one, pass the module itself to from_torch"
            )
    return Roles(heads[0], _bias_of(heads[0]), embedding, doubts)


def _bias_of(name: str) -> str:
    return name.removesuffix("weight") + "bias"


def _told_apart(
    tensors: Mapping[str, Array], pair: list[str], symbols: int | None
) -> tuple[list[str], list[str]]:
    """The head among two matrices of one width, and the doubt if only their names tell."""
    # An embedding has no bias, and it has a row for each input.
    biased = [name for name in pair if _bias_of(name) in tensors]
    other_rows = [name for name in pair if len(tensors[name]) != symbols]
    for chosen in (biased, other_rows):
        if len(chosen) == 1:
            return chosen, []
    if not biased and np.array_equal(tensors[pair[0]], tensors[pair[1]]):
        return pair[1:], []
    like_a_head = [name for name in pair if _HEAD_NAME.search(name)]
    unlike_an_embedding = [name for name in pair if not _EMBEDDING_NAME.search(name)]
    for chosen in (like_a_head, unlike_an_embedding):
        if len(chosen) == 1 and not biased:
            doubt = f"of {listed(pair)}, only the names suggest that {chosen[0]!r} is the head"
            return chosen, [f"{doubt}; from_torch reads it off the module itself"]
    return pair, []


def _lone_matrix(tensors: Mapping[str, Array], name: str, symbols: int | None) -> Roles:
    """It is the head on one-hot input, or both head and embedding, of which savers keep one."""
    rows, width = tensors[name].shape
    biases = [n for n, values in tensors.items() if n.endswith("bias") and values.shape == (rows,)]
    bias = biases[0] if len(biases) == 1 else _bias_of(name)
    named_so = bool(_EMBEDDING_NAME.search(name)) and not _HEAD_NAME.search(name)
    if bias != _bias_of(name) or (symbols == rows != width):
        return Roles(name, bias, name)
    if symbols == width != rows:
        return Roles(name, bias, None)
    taken = (
        "as the embedding and as a head tied to it" if named_so else "as a head on one-hot input"
    )
    doubt = f"{name!r} is taken {taken}, which the weights do not show; from_torch would know"
    return Roles(name, bias, name if named_so else None, [doubt])
