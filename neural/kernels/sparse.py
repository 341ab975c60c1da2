"""Linear layers whose weights are mostly zero. Each column is a token, padded to wide vectors."""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.kernels.vectors import (
    WIDE,
    Vector,
    fma,
    load_wide,
    maximum,
    splat_wide,
    store,
)


class Sparse(NamedTuple):
    """Result r is `bias[r]` plus `weights[n]·x[sources[n]]`, for n in `starts[r]:starts[r + 1]`."""

    starts: Ints
    sources: Ints
    weights: Floats
    bias: Floats


@inlined
def _result(layer: Sparse, row: int, x: Floats, column: int) -> Vector:
    total = splat_wide(layer.bias[row])
    for n in range(layer.starts[row], layer.starts[row + 1]):
        source, weight = layer.sources[np.uint64(n)], layer.weights[np.uint64(n)]
        total = fma(load_wide(x, (source, column)), weight, total)
    return total


@kernel
def linear(layer: Sparse, x: Floats, out: Floats) -> None:
    for column in range(0, x.shape[1], WIDE):
        for row in range(len(out)):
            store(out, (row, column), _result(layer, row, x, column))


@kernel
def feed_forward(first: Sparse, second: Sparse, x: Floats, out: Floats, neurons: Floats) -> None:
    """Apply two layers with a ReLU between, a vector of tokens at a time to stay in the cache.

    `out` may be `x`.
    """
    for column in range(0, x.shape[1], WIDE):
        for row in range(len(neurons)):
            store(neurons, (row, 0), maximum(_result(first, row, x, column), 0.0))
        for row in range(len(out)):
            store(out, (row, column), _result(second, row, neurons, 0))
