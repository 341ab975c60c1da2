"""Backpropagation through time over a prefix tree, with DOLCE's soft quantiser in the loop.

Nodes of one depth and one symbol lie together in segments, so each stage of a step is a small
matrix product. The mixture arrives as a quadratic in h,

    ln p(i|h) = h·linear[:, i] − precision[i]·|h|² + constant[i] − (its normaliser),

and the caller carries the gradients of those three on to the centres, a and b.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, kernel
from neuromata.neural.kernels.functions import exp_negative, multiply_add, sigmoid
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import (
    fma,
    if_greater,
    largest,
    load,
    maximum,
    splat,
    splat_at,
    store,
    total,
)

SEGMENT = 96


class Tree(NamedTuple):
    segments: Ints
    """Rows of (first node, node after the last, symbol). The root comes first, with symbol −1."""
    parents: Ints
    hits: Floats
    """How often each output was wanted at each node."""
    trials: Floats


class Weights(NamedTuple):
    """Matrices as [input, from, to]. The gradients have the same form."""

    recurrent: Floats
    bias: Floats
    start: Floats
    head: Floats
    head_bias: Floats
    centres: Floats
    linear: Floats
    precision: Floats
    constant: Floats


class Transposes(NamedTuple):
    recurrent: Floats
    head: Floats
    centres: Floats
    linear: Floats
    precision: Floats


class Activity(NamedTuple):
    """A row per node."""

    hidden: Floats
    posterior: Floats
    state: Floats
    output: Floats
    state_gradient: Floats


class Scratch(NamedTuple):
    """A row per node of one segment."""

    previous: Floats
    by_unit: Floats
    by_previous: Floats
    by_centre: Floats
    by_output: Floats


class Mode(NamedTuple):
    blend: np.float32
    """α in (1 − α)·h + α·ĥ."""
    corners: bool
    on_edges: bool
    """Outputs come from the previous state and the symbol, not from the new state."""
    squared: bool
    is_unit: Floats
    is_output: Floats


@inlined
def _repeat(out: Floats, source: Floats, row: int) -> None:
    for r in range(len(out)):
        for i in range(0, out.shape[1], WIDTH):
            store(out, (r, i), load(source, (row, i)))


@inlined
def _scale(out: Floats, source: Floats, factor: float | np.float32) -> None:
    for r in range(len(out)):
        for i in range(0, out.shape[1], WIDTH):
            store(out, (r, i), load(source, (r, i)) * factor if factor else splat(0.0))


@inlined
def _gather(out: Floats, source: Floats, rows: Ints) -> None:
    for r in range(len(out)):
        for i in range(0, out.shape[1], WIDTH):
            store(out, (r, i), load(source, (rows[r], i)))


@inlined
def _add_up(out: Floats, row: int, source: Floats) -> None:
    for i in range(0, out.shape[1], WIDTH):
        lanes = load(out, (row, i))
        for r in range(len(source)):
            lanes += load(source, (r, i))
        store(out, (row, i), lanes)


@inlined
def _squared_norm(h: Floats, r: int) -> float:
    lanes = splat(0.0)
    for i in range(0, h.shape[1], WIDTH):
        lanes = fma(load(h, (r, i)), load(h, (r, i)), lanes)
    return total(lanes)  # type: ignore[no-any-return]


@kernel
def _product(a: Floats, b: Floats, out: Floats) -> None:
    multiply_add(a, b, out)


@kernel
def _quantize(net: Weights, h: Floats, p: Floats, state: Floats, blend: np.float32) -> None:
    """ĥ = Σ_i c_i·p(i|h)."""
    for r in range(len(h)):
        norm = -_squared_norm(h, r)
        for i in range(0, p.shape[1], WIDTH):
            store(p, (r, i), fma(load(net.precision, (0, i)), norm, load(net.constant, (0, i))))
    _product(h, net.linear, p)
    for r in range(len(h)):
        peak, mass = load(p, (r, 0)), splat(0.0)
        for i in range(WIDTH, p.shape[1], WIDTH):
            peak = maximum(peak, load(p, (r, i)))
        peak = splat(largest(peak))
        for i in range(0, p.shape[1], WIDTH):
            gap = peak - load(p, (r, i))
            # Flushed to zero, as products of tiny posteriors would be slow subnormal numbers.
            share = if_greater(gap, 25.0, 0.0, exp_negative(gap))
            store(p, (r, i), share)
            mass += share
        for i in range(0, p.shape[1], WIDTH):
            store(p, (r, i), load(p, (r, i)) * (np.float32(1) / total(mass)))
    _scale(state, state, 0.0)
    _product(p, net.centres, state)
    for r in range(len(h)):
        for i in range(0, h.shape[1], WIDTH):
            store(state, (r, i), fma(load(state, (r, i)) - load(h, (r, i)), blend, load(h, (r, i))))


@kernel
def forward(tree: Tree, net: Weights, mode: Mode, at: Activity, work: Scratch) -> float:
    """Fill the activity, and return the summed squared error."""
    error = 0.0
    for segment in range(len(tree.segments)):
        first, stop, k = (
            tree.segments[segment, 0],
            tree.segments[segment, 1],
            tree.segments[segment, 2],
        )
        h, state, y = at.hidden[first:stop], at.state[first:stop], at.output[first:stop]
        x = work.previous[: stop - first]
        if k < 0:
            _repeat(h, net.start, 0)
        else:
            _gather(x, at.state, tree.parents[first:stop])
            _repeat(h, net.bias, k)
            _product(x, net.recurrent[k], h)
        for r in range(len(h)):
            for i in range(0, h.shape[1], WIDTH):
                value = sigmoid(load(h, (r, i))) * load(mode.is_unit, i)
                store(h, (r, i), value)
                store(state, (r, i), if_greater(value, 0.5, 1.0, 0.0) if mode.corners else value)
                store(at.state_gradient, (first + r, i), 0.0)
        if mode.blend > 0:
            _quantize(net, h, at.posterior[first:stop], state, mode.blend)
        head = max(k, 0) if mode.on_edges else 0
        _repeat(y, net.head_bias, head)
        _product(x if mode.on_edges else state, net.head[head], y)
        lanes = splat(0.0)
        for r in range(len(y)):
            for i in range(0, y.shape[1], WIDTH):
                value = sigmoid(load(y, (r, i))) * load(mode.is_output, i)
                store(y, (r, i), value)
                miss = value * value * splat_at(tree.trials, first + r)
                lanes += fma(load(tree.hits, (first + r, i)), fma(value, -2.0, 1.0), miss)
        error += total(lanes)
    return error


@kernel
def _unquantize(
    back: Transposes,
    blend: np.float32,
    h: Floats,
    p: Floats,
    d: Floats,
    grad: Weights,
    work: Scratch,
) -> None:
    """Turn `d` from the gradient by ĥ into the gradient by h."""
    by_mean, by_logit = work.by_unit[: len(h)], work.by_centre[: len(h)]
    _scale(by_mean, d, blend)
    _product(p.T[: len(grad.centres)], by_mean, grad.centres)
    _scale(by_logit, by_logit, 0.0)
    _product(by_mean, back.centres, by_logit)
    for r in range(len(h)):
        lanes, norm = splat(0.0), -_squared_norm(h, r)
        for i in range(0, p.shape[1], WIDTH):
            lanes = fma(load(p, (r, i)), load(by_logit, (r, i)), lanes)
        mean, pull = total(lanes), splat(0.0)
        for i in range(0, p.shape[1], WIDTH):
            slope = load(p, (r, i)) * (load(by_logit, (r, i)) - mean)
            store(by_logit, (r, i), slope)
            store(grad.precision, (0, i), fma(slope, norm, load(grad.precision, (0, i))))
            pull = fma(slope, load(back.precision, (0, i)), pull)
        for i in range(0, h.shape[1], WIDTH):
            kept = load(d, (r, i)) - load(by_mean, (r, i))
            store(d, (r, i), fma(load(h, (r, i)), np.float32(-2) * total(pull), kept))
    _add_up(grad.constant, 0, by_logit)
    _product(h.T[: len(grad.linear)], by_logit, grad.linear)
    _product(by_logit, back.linear, d)


@kernel
def backward(
    tree: Tree, back: Transposes, mode: Mode, at: Activity, grad: Weights, work: Scratch
) -> None:
    """Add the gradients of the summed loss. Corners pass theirs straight through."""
    units = grad.recurrent.shape[1]
    for segment in range(len(tree.segments) - 1, -1, -1):
        first, stop, k = (
            tree.segments[segment, 0],
            tree.segments[segment, 1],
            tree.segments[segment, 2],
        )
        count, parents = stop - first, tree.parents[first:stop]
        h, d = at.hidden[first:stop], at.state_gradient[first:stop]
        x, by_x, by_y = work.previous[:count], work.by_previous[:count], work.by_output[:count]
        _gather(x, at.state, parents)
        _scale(by_x, by_x, 0.0)
        for r in range(count):
            for i in range(0, by_y.shape[1], WIDTH):
                y = load(at.output, (first + r, i))
                slope = y * splat_at(tree.trials, first + r) - load(tree.hits, (first + r, i))
                store(by_y, (r, i), slope * (y + y) * (1.0 - y) if mode.squared else slope)
        head = max(k, 0) if mode.on_edges else 0
        _add_up(grad.head_bias, head, by_y)
        _product((x if mode.on_edges else at.state[first:stop]).T[:units], by_y, grad.head[head])
        _product(by_y, back.head[head], by_x if mode.on_edges else d)
        if mode.blend > 0:
            _unquantize(back, mode.blend, h, at.posterior[first:stop], d, grad, work)
        for r in range(count):
            for i in range(0, h.shape[1], WIDTH):
                store(d, (r, i), load(d, (r, i)) * load(h, (r, i)) * (1.0 - load(h, (r, i))))
        if k < 0:
            _add_up(grad.start, 0, d)
            continue
        _add_up(grad.bias, k, d)
        _product(x.T[:units], d, grad.recurrent[k])
        _product(d, back.recurrent[k], by_x)
        for r in range(count):
            for i in range(0, h.shape[1], WIDTH):
                place = parents[r], i
                store(at.state_gradient, place, load(at.state_gradient, place) + load(by_x, (r, i)))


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
    """Adam (0.9, 0.99), with decoupled decay towards `rest`."""
    first_bias, second_bias = np.float32(1 - 0.9**step), np.float32(1 - 0.99**step)
    pace = np.float32(rate)
    for i in range(len(values)):
        first = moments[0, i] = np.float32(0.9) * moments[0, i] + np.float32(0.1) * gradient[i]
        second = moments[1, i] = (
            np.float32(0.99) * moments[1, i] + np.float32(0.01) * gradient[i] ** 2
        )
        push = first / first_bias / (np.sqrt(second / second_bias) + np.float32(1e-8))
        values[i] -= pace * (push + decay[i] * (values[i] - rest[i]))
