"""Backpropagation through time over a prefix tree, with DOLCE's soft quantiser in the loop.

Nodes of one depth and one symbol lie together in segments, so each stage of a step is a small
matrix product. The state ĥ is linear in a node's *features*: h, its posterior over the centres, or
both. The caller folds that linear map into the weights, so ĥ itself is never computed.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import kernel, subroutine
from neuromata.neural.kernels.functions import sigmoid
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.mixture import Mixture, Nodes, posterior, posterior_gradient
from neuromata.neural.kernels.rows import add_up, clear, dot, gather, product, repeat, scatter_add
from neuromata.neural.kernels.vectors import (
    fma,
    if_greater,
    load,
    own_registers,
    splat,
    splat_at,
    store,
    total,
)

SEGMENT = 96
_FEW_OUTPUTS = 3
"""Up to this many outputs, a dot product for each is cheaper than a matrix product."""


class Tree(NamedTuple):
    segments: Ints
    """Rows of (first node, node after the last, symbol). The root comes first, with symbol −1."""
    parents: Ints
    slots: Ints
    """Each node's row of `by_features`. Only two depths are needed at once."""
    hits: Floats
    """How often each output was wanted at each node."""
    trials: Floats


class Weights(NamedTuple):
    """A network's weights, or the gradients by them."""

    recurrent: Floats
    """[input, feature, unit]."""
    head: Floats
    """[input or 0, output, feature]."""
    bias: Floats
    start: Floats
    head_bias: Floats


class Transposes(NamedTuple):
    recurrent: Floats
    head: Floats
    linear: Floats


class Activity(NamedTuple):
    """What a forward pass computes, with a row per node. `by_features` has one per slot."""

    hidden: Floats
    output: Floats
    norms: Floats
    features: Floats
    by_features: Floats


class Scratch(NamedTuple):
    """Working arrays with a row per node of one segment."""

    previous: Floats
    by_previous: Floats
    by_unit: Floats
    by_centre: Floats
    by_output: Floats
    spare: Floats


class Mode(NamedTuple):
    has_hidden: bool
    """Whether the features begin with h."""
    has_posterior: bool
    """Whether they end with the posterior."""
    corners: bool
    on_edges: bool
    """Outputs come from the previous state and the symbol, not from the new state."""
    squared: bool
    is_unit: Floats
    is_output: Floats


@subroutine
def _activate(values: Floats, mask: Floats) -> None:
    own_registers()
    for i in range(0, values.shape[1], WIDTH):
        kept = load(mask, i)
        for r in range(len(values)):
            store(values, (r, i), sigmoid(load(values, (r, i))) * kept)


@kernel
def forward(
    tree: Tree,
    net: Weights,
    mixture: Mixture,
    back: Transposes,
    mode: Mode,
    at: Activity,
    work: Scratch,
) -> float:
    """Fill the activity, and return the summed squared error."""
    error = 0.0
    for segment in range(len(tree.segments)):
        first, stop = tree.segments[segment, 0], tree.segments[segment, 1]
        k = tree.segments[segment, 2]
        h, features, y = at.hidden[first:stop], at.features[first:stop], at.output[first:stop]
        x = work.previous[: len(h)]
        repeat(h, net.start if k < 0 else net.bias, max(k, 0))
        if k >= 0:
            gather(x, at.features, tree.parents[first:stop])
            product(x, net.recurrent[k], h)
        _activate(h, mode.is_unit)
        for r in range(len(h) if mode.has_hidden else 0):
            for i in range(0, h.shape[1], WIDTH):
                value = load(h, (r, i))
                store(features, (r, i), if_greater(value, 0.5, 1.0, 0.0) if mode.corners else value)
        if mode.has_posterior:
            nodes = Nodes(h, at.norms[first:stop], features, work.by_centre[: len(h)], work.spare)
            posterior(mixture, nodes)
        head, source = (max(k, 0), x) if mode.on_edges else (0, features)
        repeat(y, net.head_bias, head)
        if len(net.head[head]) > _FEW_OUTPUTS:
            product(source, back.head[head], y)
        else:
            weights = net.head[head]
            for output in range(len(weights)):
                for r in range(len(y)):
                    y[r, output] += dot(source, r, weights, output)
        _activate(y, mode.is_output)
        lanes = splat(0.0)
        for r in range(len(y)):
            for i in range(0, y.shape[1], WIDTH):
                value = load(y, (r, i))
                miss = value * value * splat_at(tree.trials, first + r)
                lanes += fma(load(tree.hits, (first + r, i)), fma(value, -2.0, 1.0), miss)
        error += total(lanes)
    return error


@kernel
def backward(
    tree: Tree,
    net: Weights,
    mixture: Mixture,
    back: Transposes,
    mode: Mode,
    at: Activity,
    work: Scratch,
    grad: Weights,
    by_mixture: Mixture,
) -> None:
    """Add the gradients of the summed loss. Corners pass theirs straight through.

    `at.by_features` must be zero, and is left so.
    """
    for segment in range(len(tree.segments) - 1, -1, -1):
        first, stop = tree.segments[segment, 0], tree.segments[segment, 1]
        k, count, parents = tree.segments[segment, 2], stop - first, tree.parents[first:stop]
        h, features = at.hidden[first:stop], at.features[first:stop]
        by_features, d = at.by_features[tree.slots[first] :][:count], work.by_unit[:count]
        x, by_x, by_y = work.previous[:count], work.by_previous[:count], work.by_output[:count]
        gather(x, at.features, parents)
        clear(by_x)
        for r in range(count):
            for i in range(0, by_y.shape[1], WIDTH):
                y = load(at.output, (first + r, i))
                slope = y * splat_at(tree.trials, first + r) - load(tree.hits, (first + r, i))
                store(by_y, (r, i), slope * (y + y) * (1.0 - y) if mode.squared else slope)
        head, source, by_source = (
            (max(k, 0), x, by_x) if mode.on_edges else (0, features, by_features)
        )
        add_up(grad.head_bias, head, by_y)
        product(by_y.T[: grad.head.shape[1]], source, grad.head[head])
        product(by_y, net.head[head], by_source)
        for r in range(count):
            for i in range(0, d.shape[1], WIDTH):
                store(d, (r, i), load(by_features, (r, i)) if mode.has_hidden else splat(0.0))
        if mode.has_posterior:
            nodes = Nodes(h, at.norms[first:stop], features, work.by_centre[:count], work.spare)
            posterior_gradient(mixture, back.linear, nodes, by_features, d, by_mixture)
        clear(by_features)
        for r in range(count):
            for i in range(0, h.shape[1], WIDTH):
                store(d, (r, i), load(d, (r, i)) * load(h, (r, i)) * (1.0 - load(h, (r, i))))
        add_up(grad.start if k < 0 else grad.bias, max(k, 0), d)
        if k >= 0:
            product(x.T[: grad.recurrent.shape[1]], d, grad.recurrent[k])
            product(d, back.recurrent[k], by_x)
            scatter_add(at.by_features, tree.slots, parents, by_x)


@kernel
def adam(
    values: Floats,
    gradient: Floats,
    moments: Floats,
    rest: Floats,
    decay: Floats,
    rate: float,
    step: int,
) -> None:
    """Make one Adam update (β = 0.9 and 0.99), with decoupled weight decay towards `rest`."""
    first_bias, second_bias = np.float32(1 - 0.9**step), np.float32(1 - 0.99**step)
    pace = np.float32(rate)
    for i in range(len(values)):
        first = moments[0, i] = np.float32(0.9) * moments[0, i] + np.float32(0.1) * gradient[i]
        second = moments[1, i] = (
            np.float32(0.99) * moments[1, i] + np.float32(0.01) * gradient[i] ** 2
        )
        push = first / first_bias / (np.sqrt(second / second_bias) + np.float32(1e-8))
        values[i] -= pace * (push + decay[i] * (values[i] - rest[i]))
