"""The activation functions and the matrix product that all kernels share."""

from neuromata.automata.arrays import Floats
from neuromata.automata.jit import inlined
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import (
    Vector,
    fma,
    load,
    low_bits_to_exponent,
    maximum,
    minimum,
    splat_at,
    store,
)

# Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
_ROUNDER = 1.5 * 2**23 + 127
_LOG2_E = 1.4426950408889634


@inlined
def exp_negative(z: Vector) -> Vector:
    """exp(−z) as 2ⁿ·2ᶠ, with |z| cut at 60 and a minimax polynomial for |f| ≤ ½."""
    z = minimum(maximum(z, -60.0), 60.0)
    rounded = fma(z, -_LOG2_E, _ROUNDER)
    f = fma(z, -_LOG2_E, _ROUNDER - rounded)
    square = f * f
    high = fma(fma(f, 0.00132647273, 0.00967151305), square, fma(f, 0.0555073375, 0.240222421))
    return fma(high, square, fma(f, 0.693146978, 1.0)) * low_bits_to_exponent(rounded)


@inlined
def sigmoid(z: Vector) -> Vector:
    """The logistic function, within the error that `neural.rounding` states."""
    return 1.0 / (1.0 + exp_negative(z))


@inlined
def tanh(z: Vector) -> Vector:
    return fma(sigmoid(z + z), 2.0, -1.0)


@inlined
def multiply_add(a: Floats, b: Floats, out: Floats) -> None:
    """`out += a @ b`, where `a` may have any strides, and `a` and `b` spare columns.

    Each sum runs in index order, so a row's result does not depend on the rows beside it.
    """
    rows, inner = out.shape[0], b.shape[0]
    whole = rows - rows % 8
    for c in range(0, out.shape[1], WIDTH):
        for r in range(0, whole, 8):
            s0, s1 = load(out, (r, c)), load(out, (r + 1, c))
            s2, s3 = load(out, (r + 2, c)), load(out, (r + 3, c))
            s4, s5 = load(out, (r + 4, c)), load(out, (r + 5, c))
            s6, s7 = load(out, (r + 6, c)), load(out, (r + 7, c))
            for k in range(inner):
                w = load(b, (k, c))
                s0, s1 = fma(splat_at(a, (r, k)), w, s0), fma(splat_at(a, (r + 1, k)), w, s1)
                s2, s3 = fma(splat_at(a, (r + 2, k)), w, s2), fma(splat_at(a, (r + 3, k)), w, s3)
                s4, s5 = fma(splat_at(a, (r + 4, k)), w, s4), fma(splat_at(a, (r + 5, k)), w, s5)
                s6, s7 = fma(splat_at(a, (r + 6, k)), w, s6), fma(splat_at(a, (r + 7, k)), w, s7)
            store(out, (r, c), s0)
            store(out, (r + 1, c), s1)
            store(out, (r + 2, c), s2)
            store(out, (r + 3, c), s3)
            store(out, (r + 4, c), s4)
            store(out, (r + 5, c), s5)
            store(out, (r + 6, c), s6)
            store(out, (r + 7, c), s7)
    # Each addition waits for the last, so a row by itself takes many columns side by side.
    for k in range(inner):
        for r in range(whole, rows):
            factor = splat_at(a, (r, k))
            for c in range(0, out.shape[1], WIDTH):
                store(out, (r, c), fma(factor, load(b, (k, c)), load(out, (r, c))))
