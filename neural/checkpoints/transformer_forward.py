"""GPT-2's forward pass, with one head and ReLU.

The model is causal, so words that begin alike have the same vectors as far as they agree. The pass
therefore runs over the tree of a batch's prefixes. In the residual stream, a column is a node.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural import kernels
from neuromata.neural.kernels.memory import aligned_zeros

_NUMBERS_AT_ONCE = 2**17
"""Half a megabyte of the stream, which stays in the cache."""
_SPARSE_SHARE = 0.2
"""Below this share of non-zero weights, the sparse kernels beat BLAS."""


@dataclass(frozen=True, eq=False)
class PrefixNodes:
    """The distinct prefixes of some words, in depth-first order."""

    rows: Ints
    """Which words of the batch these are."""
    tokens: Ints
    places: Ints
    paths: Ints
    """(rows, places): the node of each prefix."""


def prefix_trees(tokens: Ints, size: int) -> Iterator[PrefixNodes]:
    """Yield the rows of `tokens` as trees of about `size` nodes, or of one longer word.

    >>> (tree,) = prefix_trees(np.array([[9, 1, 0], [9, 0, 0], [9, 1, 1]]), 100)
    >>> tree.tokens.tolist(), tree.rows.tolist(), tree.paths.tolist()
    ([9, 0, 0, 1, 0, 1], [1, 0, 2], [[0, 1, 2], [0, 3, 4], [0, 3, 5]])
    """
    as_bytes = np.ascontiguousarray(tokens, ">u4").view(f"S{4 * tokens.shape[1]}")[:, 0]
    order = np.argsort(as_bytes, kind="stable")
    tokens, new = tokens[order], np.ones(tokens.shape, bool)
    new[1:] = np.logical_or.accumulate(tokens[1:] != tokens[:-1], axis=1)
    firsts = np.flatnonzero(np.diff(new.sum(axis=1).cumsum() // size, prepend=-1))
    new[firsts] = True
    for part in map(slice, firsts, [*firsts[1:], None]):
        rows, places = np.nonzero(new[part])
        numbers = np.zeros(new[part].shape, int)
        numbers[rows, places] = np.arange(len(rows))
        paths = np.maximum.accumulate(numbers)
        yield PrefixNodes(order[part], tokens[part][rows, places], places, paths)


class _Linear:
    """An affine map, run by the sparse kernel or by BLAS. `weights` are (sources, results)."""

    def __init__(self, weights: Floats, bias: Floats) -> None:
        self.weights, self.bias, count = weights, bias, int(np.count_nonzero(weights))
        self.sparse = _as_sparse(weights, bias) if count <= _SPARSE_SHARE * weights.size else None
        # Measured: the sparse kernel takes 8 products in 1 ns, and BLAS 32.
        self.nanoseconds = weights.size // 32 if self.sparse is None else count // 8

    def __call__(self, x: Floats, out: Floats) -> Floats:
        """Write the results into the first rows of `out`, and return those."""
        out = out[: len(self.bias)]
        if self.sparse is None:
            np.matmul(self.weights.T, x, out=out)
            out += self.bias[:, None]
        else:
            kernels.sparse.linear(self.sparse, x, out)
        return out


class _Layer:
    """One layer. Its head drops the coordinates that no score depends on, and values that are 0."""

    def __init__(self, tensors: Mapping[str, Floats], name: str) -> None:
        def part(suffix: str) -> tuple[Floats, Floats]:
            return tensors[f"{name}.{suffix}.weight"], tensors[f"{name}.{suffix}.bias"]

        self.first_norm, self.second_norm = part("ln_1"), part("ln_2")
        weights, bias = part("attn.c_attn")
        queries, keys, values = (weights.any(axis=0) | (bias != 0)).reshape(3, -1)
        used = np.concatenate([queries & keys, queries & keys, values])
        self._scored = int(np.count_nonzero(queries & keys))
        self._into_head = _Linear(weights[:, used], bias[used])
        weights, bias = part("attn.c_proj")
        self._from_head = _Linear(weights[values], bias)
        self._up, self._down = _Linear(*part("mlp.c_fc")), _Linear(*part("mlp.c_proj"))
        fused = self._up.sparse is not None and self._down.sparse is not None
        neurons = 0 if fused else len(self._up.bias)
        self.spare_rows = max(4 * len(bias), neurons)
        linear = self._into_head, self._from_head, self._up, self._down
        # Measured: LayerNorm and attention over a short word take about 8 ns a unit, and a neuron
        # that goes through memory 1 ns.
        self.nanoseconds = 8 * len(bias) + neurons + sum(each.nanoseconds for each in linear)

    def attention(self, x: Floats, places: Ints, spare: Floats) -> Floats:
        """Return what attention adds to the stream. It overwrites `x` and `spare`."""
        head = self._into_head(x, spare)
        queries, keys, values = np.split(head, [self._scored, 2 * self._scored])
        queries /= np.float32(len(x) ** 0.5)
        fetched = spare[len(head) : len(head) + len(values)]
        attend(queries, keys, values, places, fetched)
        return self._from_head(fetched, x)

    def feed_forward(self, x: Floats, spare: Floats) -> Floats:
        """Return what the MLP adds to the stream. It overwrites `x` and `spare`."""
        if self._up.sparse is None or self._down.sparse is None:
            neurons = self._up(x, spare)
            return self._down(np.maximum(neurons, 0, out=neurons), x)
        neurons = aligned_zeros(len(self._up.bias), kernels.vectors.WIDE)
        kernels.sparse.feed_forward(self._up.sparse, self._down.sparse, x, x, neurons)
        return x


class Forward:
    """The weights of a whole GPT-2, arranged for running."""

    def __init__(self, tensors: Mapping[str, Floats], layers: int, norm_epsilon: float) -> None:
        self._tensors, self._norm_epsilon = tensors, norm_epsilon
        self._layers = [_Layer(tensors, f"transformer.h.{number}") for number in range(layers)]
        self._units = tensors["transformer.wte.weight"].shape[1]
        self._spare_rows = max(layer.spare_rows for layer in self._layers)
        self.nanoseconds_per_token = sum(layer.nanoseconds for layer in self._layers)

    def streams(self, tokens: Ints) -> Iterator[tuple[PrefixNodes, Floats]]:
        """Yield some words' prefixes at a time, with (nodes, units) after the last LayerNorm."""
        # Dense neurons may take 32 times as much, as BLAS does its own blocking.
        size = 1 + _NUMBERS_AT_ONCE // max(self._units, self._spare_rows // 32)
        return ((nodes, self._stream(nodes)) for nodes in prefix_trees(tokens, size))

    def _stream(self, nodes: PrefixNodes) -> Floats:
        tensors, units, count = self._tensors, self._units, len(nodes.tokens)
        # One block serves every layer: fresh arrays would cost more in page faults than in sums.
        block = aligned_zeros(2 * units + self._spare_rows, _padded(count))
        x, normed, spare = np.split(block, [units, 2 * units])
        x[:, :count] = tensors["transformer.wte.weight"][nodes.tokens].T
        x[:, :count] += tensors["transformer.wpe.weight"][nodes.places].T

        def norm(gain: Floats, bias: Floats) -> Floats:
            kernels.norm.layer_norm(x, gain, bias, self._norm_epsilon, normed)
            return normed

        for layer in self._layers:
            x += layer.attention(norm(*layer.first_norm), nodes.places, spare)
            x += layer.feed_forward(norm(*layer.second_norm), spare)
        last = norm(tensors["transformer.ln_f.weight"], tensors["transformer.ln_f.bias"])
        return last[:, :count].T


def _as_sparse(weights: Floats, bias: Floats) -> "kernels.sparse.Sparse":
    results, sources = np.nonzero(weights.T)
    starts = np.searchsorted(results, np.arange(len(bias) + 1))
    values = weights[sources, results]
    # A copy is writable, as the head's bias is, so that numba compiles one version for both.
    return kernels.sparse.Sparse(starts, sources.astype(np.uint32), values, bias.copy())


def _padded(count: int) -> int:
    """Round up to whole vectors, but to no multiple of 2 kB: such rows share their cache sets."""
    wide = kernels.vectors.WIDE
    count = -(-count // wide) * wide
    return count if count % 512 else count + wide


def attend(queries: Floats, keys: Floats, values: Floats, places: Ints, out: Floats) -> None:
    """Write causal attention into `out`. Arrays are (units, nodes), in depth-first order."""
    depth, units = _padded(int(places.max()) + 1), _padded(len(values))
    path = kernels.attention.Path(
        keys=aligned_zeros(len(keys), depth),
        values=aligned_zeros(depth, units),
        scores=np.empty(depth, np.float32),
        kept=np.empty(depth, np.int64),
        total=np.empty(units, np.float32),
    )
    kernels.attention.attend(queries, keys, values, np.ascontiguousarray(places), path, out)
    out[:, len(places) :] = 0
