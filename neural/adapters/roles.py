"""Which matrix of a state dict is the head and which the embedding, by shape, or as stated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from neuromata.automata.alphabet import listed
from neuromata.automata.arrays import Array
from neuromata.automata.errors import NeuromataError

WAY_IN = (
    "build the module and pass it to from_torch, which runs any forward (in a command: a Python "
    "file with --run-python), or export it to ONNX"
)

_EMBEDDING_NAME = re.compile(r"emb|encod|lookup|wte|tok", re.IGNORECASE)


@dataclass(frozen=True)
class Roles:
    """Names of tensors. Tied weights that were saved once have one name for two roles."""

    head: str
    bias: str
    embedding: str | None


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
    if embeddings is not None and len(heads) == 1 == len(matrices) and heads == list(embeddings):
        return Roles(heads[0], _lone_bias(tensors, heads[0]), heads[0])
    if embeddings is not None:
        heads = [name for name in heads if name not in embeddings]
    elif len(heads) == 1 == len(matrices) and width == units:
        return _lone_matrix(tensors, heads[0], symbols)
    elif len(heads) == 2 and width == units:
        heads = _told_apart(tensors, heads, symbols)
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
            raise _doubt(f"{embedding!r} may be an nn.Embedding or a bias-free nn.Linear")
    return Roles(heads[0], _bias_of(heads[0]), embedding)


def _bias_of(name: str) -> str:
    return name.removesuffix("weight") + "bias"


def _doubt(readings: str) -> NeuromataError:
    return NeuromataError(
        f"{readings}, which the weights do not show; name the embedding with --embedding "
        "(embedding=), or none, or pass the module itself to from_torch"
    )


def _told_apart(tensors: Mapping[str, Array], pair: list[str], symbols: int | None) -> list[str]:
    """The head among two matrices of one width."""
    # An embedding has no bias, and it has a row for each input.
    biased = [name for name in pair if _bias_of(name) in tensors]
    other_rows = [name for name in pair if len(tensors[name]) != symbols]
    for chosen in (biased, other_rows):
        if len(chosen) == 1:
            return chosen
    if biased:
        return pair
    if not np.array_equal(tensors[pair[0]], tensors[pair[1]]):
        raise _doubt(f"either of {listed(pair)} may be the head")
    return pair[1:]


def _lone_bias(tensors: Mapping[str, Array], name: str) -> str:
    shape = tensors[name].shape[:1]
    biases = [n for n, values in tensors.items() if n.endswith("bias") and values.shape == shape]
    return biases[0] if len(biases) == 1 else _bias_of(name)


def _lone_matrix(tensors: Mapping[str, Array], name: str, symbols: int | None) -> Roles:
    """It is the head on one-hot input, or both head and embedding, of which savers keep one."""
    (rows, width), bias = tensors[name].shape, _lone_bias(tensors, name)
    if bias != _bias_of(name) or (symbols == rows != width):
        return Roles(name, bias, name)
    if symbols == width != rows:
        return Roles(name, bias, None)
    raise _doubt(f"{name!r} may be a head on one-hot input, or one that is tied to the embedding")
