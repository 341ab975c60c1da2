"""DOLCE's posterior over the centres, and its gradient. It arrives as a quadratic in h,

    ln p(i|h) = h·linear[:, i] − precision[i]·|h|² + constant[i] − (its normaliser),

and the caller carries the gradients of those three on to the centres, a and b.
"""

from typing import NamedTuple

import numpy as np

from neuromata.automata.arrays import Floats
from neuromata.automata.jit import subroutine
from neuromata.neural.kernels.functions import exp_negative_of_clamped
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.rows import dot, product
from neuromata.neural.kernels.vectors import (
    fma,
    if_greater,
    largest,
    load,
    maximum,
    minimum,
    own_registers,
    splat,
    splat_at,
    store,
    total,
)

_LARGEST_GAP = 25.0
"""A smaller posterior than e⁻²⁵ is 0, as products of tiny ones would be slow subnormal numbers."""


class Mixture(NamedTuple):
    """The three coefficients of the quadratic, or the gradients by them."""

    linear: Floats
    precision: Floats
    constant: Floats


class Nodes(NamedTuple):
    """A row per node of one segment. The last two are scratch."""

    h: Floats
    norms: Floats
    features: Floats
    logits: Floats
    spare: Floats


@subroutine
def posterior(mixture: Mixture, nodes: Nodes) -> None:
    """Fill the last columns of `features` with p(i|h), and `norms` with −|h|².

    Each sum across a row is a long wait, so it has a loop of its own, in which rows overlap.
    """
    own_registers()
    h, norms, features, logits, spare = nodes
    centres = logits.shape[1]
    for r in range(len(h)):
        norms[r] = -dot(h, r, h, r)
    for r in range(len(h)):
        norm = splat_at(norms, r)
        for i in range(0, centres, WIDTH):
            start = fma(load(mixture.precision, (0, i)), norm, load(mixture.constant, (0, i)))
            store(logits, (r, i), start)
    product(h, mixture.linear, logits)
    for r in range(len(h)):
        peak = load(logits, (r, 0))
        for i in range(WIDTH, centres, WIDTH):
            peak = maximum(peak, load(logits, (r, i)))
        spare[r] = largest(peak)
    for r in range(len(h)):
        peak = splat_at(spare, r)
        for i in range(0, centres, WIDTH):
            gap = minimum(peak - load(logits, (r, i)), _LARGEST_GAP)
            store(logits, (r, i), if_greater(_LARGEST_GAP, gap, exp_negative_of_clamped(gap), 0.0))
    for r in range(len(h)):
        mass = load(logits, (r, 0))
        for i in range(WIDTH, centres, WIDTH):
            mass += load(logits, (r, i))
        spare[r] = np.float32(1) / total(mass)
    first = features.shape[1] - centres
    for r in range(len(h)):
        for i in range(0, centres, WIDTH):
            store(features, (r, first + i), load(logits, (r, i)) * splat_at(spare, r))


@subroutine
def posterior_gradient(
    mixture: Mixture,
    linear_back: Floats,
    nodes: Nodes,
    by_features: Floats,
    by_h: Floats,
    grad: Mixture,
) -> None:
    """Add to `by_h` and `grad` what comes back through the posterior."""
    own_registers()
    h, norms, features, by_logit, spare = nodes
    centres = by_logit.shape[1]
    first = features.shape[1] - centres
    for r in range(len(h)):
        lanes = splat(0.0)
        for i in range(first, first + centres, WIDTH):
            lanes = fma(load(features, (r, i)), load(by_features, (r, i)), lanes)
        spare[r] = total(lanes)
    for i in range(0, centres, WIDTH):
        by_precision, by_constant = load(grad.precision, (0, i)), load(grad.constant, (0, i))
        for r in range(len(h)):
            excess = load(by_features, (r, first + i)) - splat_at(spare, r)
            slope = load(features, (r, first + i)) * excess
            store(by_logit, (r, i), slope)
            by_precision = fma(slope, splat_at(norms, r), by_precision)
            by_constant += slope
        store(grad.precision, (0, i), by_precision)
        store(grad.constant, (0, i), by_constant)
    for r in range(len(h)):
        spare[r] = np.float32(-2) * dot(by_logit, r, mixture.precision, 0)
    for r in range(len(h)):
        for i in range(0, h.shape[1], WIDTH):
            store(by_h, (r, i), fma(load(h, (r, i)), splat_at(spare, r), load(by_h, (r, i))))
    product(h.T[: len(grad.linear)], by_logit, grad.linear)
    product(by_logit, linear_back, by_h)
