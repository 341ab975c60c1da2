"""GPT-2's forward pass, with one head and ReLU. In the residual stream, a column is a token."""

from collections.abc import Mapping

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.neural import kernels
from neuromata.neural.kernels.memory import aligned_zeros

NUMBERS_AT_ONCE = 2**17
"""Half a megabyte of the stream or of attention weights, which stays in the cache."""
_SPARSE_SHARE = 0.2
"""Below this share of non-zero weights, the sparse kernels beat BLAS."""
_LINEAR = "attn.c_attn", "attn.c_proj", "mlp.c_fc", "mlp.c_proj"
_LEAST_SCORE = -60.0
"""Further below the best score, a key adds nothing to a float32 sum but slow subnormals."""


class Forward:
    def __init__(self, tensors: Mapping[str, Floats], layers: int, norm_epsilon: float) -> None:
        self._tensors, self._norm_epsilon = tensors, norm_epsilon
        self._layers = [f"transformer.h.{number}." for number in range(layers)]
        self._units = tensors["transformer.wte.weight"].shape[1]
        self._used = {layer: self._used_in_head(layer) for layer in self._layers}
        self._sparse: dict[str, kernels.sparse.Sparse] = {}
        # Measured: about 10 ns a unit for LayerNorm and attention, and 8 or 32 products in 1 ns.
        self.nanoseconds_per_token = 10 * self._units * layers
        for name in (layer + part for layer in self._layers for part in _LINEAR):
            weights = tensors[f"{name}.weight"]
            count = int(np.count_nonzero(weights))
            if count < _SPARSE_SHARE * weights.size:
                self._sparse[name] = _as_sparse(weights, tensors[f"{name}.bias"])
            self.nanoseconds_per_token += count // 8 if name in self._sparse else weights.size // 32

    def stream(self, tokens: Ints) -> Floats:
        """(words, places, units), after the last LayerNorm."""
        embedded = self._tensors["transformer.wte.weight"][tokens]
        embedded += self._tensors["transformer.wpe.weight"][: tokens.shape[1]]
        units, count, wide = self._units, tokens.size, kernels.vectors.WIDE
        x = np.zeros((units, -(-count // wide) * wide), np.float32)
        x[:, :count] = embedded.reshape(count, units).T
        for layer in self._layers:
            x += self._attention(layer, self._norm(layer + "ln_1", x), tokens.shape)
            x += self._feed_forward(layer, self._norm(layer + "ln_2", x))
        return self._norm("transformer.ln_f", x)[:, :count].T.reshape(*tokens.shape, units)

    def _used_in_head(self, layer: str) -> tuple[Ints, Ints]:
        """The coordinates that scores depend on, and those of the values that are not always 0."""
        weights, bias = (self._tensors[f"{layer}attn.c_attn.{part}"] for part in ("weight", "bias"))
        queries, keys, values = (weights.any(axis=0) | (bias != 0)).reshape(3, -1)
        return np.flatnonzero(queries & keys), np.flatnonzero(values)

    def _attention(self, layer: str, x: Floats, shape: tuple[int, ...]) -> Floats:
        (scored, carried), count = self._used[layer], shape[0] * shape[1]
        projected = self._linear(layer + "attn.c_attn", x).reshape(3, *x.shape)
        queries, keys, values = (
            part[used, :count].reshape(len(used), *shape).transpose(1, 2, 0)
            for part, used in zip(projected, (scored, scored, carried), strict=True)
        )
        found = _attend(queries / np.float32(self._units**0.5), keys, values)
        fetched = np.zeros_like(x)
        fetched[carried, :count] = found.reshape(count, len(carried)).T
        return self._linear(layer + "attn.c_proj", fetched)

    def _linear(self, name: str, x: Floats) -> Floats:
        bias = self._tensors[f"{name}.bias"]
        if name not in self._sparse:
            return np.asarray(self._tensors[f"{name}.weight"].T @ x + bias[:, None])
        out = np.empty((len(bias), x.shape[1]), np.float32)
        kernels.sparse.linear(self._sparse[name], x, out)
        return out

    def _feed_forward(self, layer: str, x: Floats) -> Floats:
        first, second = layer + "mlp.c_fc", layer + "mlp.c_proj"
        if first not in self._sparse or second not in self._sparse:
            return self._linear(second, np.maximum(self._linear(first, x), 0))
        out = np.empty_like(x)
        neurons = aligned_zeros(len(self._sparse[first].bias), kernels.vectors.WIDE)
        kernels.sparse.feed_forward(self._sparse[first], self._sparse[second], x, out, neurons)
        return out

    def _norm(self, name: str, x: Floats) -> Floats:
        centred: Floats = x - x.mean(axis=0)
        centred /= np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(x) + self._norm_epsilon)
        centred *= self._tensors[f"{name}.weight"][:, None]
        centred += self._tensors[f"{name}.bias"][:, None]
        return centred


def _as_sparse(weights: Floats, bias: Floats) -> "kernels.sparse.Sparse":
    results, sources = np.nonzero(weights.T)
    starts = np.searchsorted(results, np.arange(len(bias) + 1))
    return kernels.sparse.Sparse(starts, sources.astype(np.uint32), weights[sources, results], bias)


def _attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """Causal attention over (words, places, units), some queries at a time."""
    words, places, _ = queries.shape
    fetched = np.empty(values.shape, np.float32)
    rows = max(16, NUMBERS_AT_ONCE // (words * places))
    for first in range(0, places, rows):
        stop = min(first + rows, places)
        scores = queries[:, first:stop] @ keys[:, :stop].transpose(0, 2, 1)
        seen = np.arange(stop) <= np.arange(first, stop)[:, None]
        scores = np.where(seen, scores, -np.inf)
        scores -= scores.max(axis=2, keepdims=True)
        weights = np.exp(np.maximum(scores, _LEAST_SCORE)) * (scores > _LEAST_SCORE)
        fetched[:, first:stop] = weights / weights.sum(axis=2, keepdims=True) @ values[:, :stop]
    return fetched
