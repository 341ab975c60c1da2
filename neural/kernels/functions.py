"""The activation functions and the matrix product that all kernels share."""

from neuromata.automata.arrays import Floats
from neuromata.automata.jit import inlined
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import (
    NATIVE,
    Vector,
    fma,
    load,
    low_bits_to_exponent,
    maximum,
    minimum,
    splat_at,
    store,
)

Four = tuple[Vector, Vector, Vector, Vector]

# Eight sums in flight hide the wait for each. Without AVX-512 a vector is two of them, or more.
_ROWS = 8 if NATIVE else 4
# Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
_ROUNDER = 1.5 * 2**23 + 127
_LOG2_E = 1.4426950408889634


@inlined
def clamped(z: Vector) -> Vector:
    """Limit z to ±60, within which exp(z) is neither infinite nor subnormal."""
    return minimum(maximum(z, -60.0), 60.0)


@inlined
def _exp_factors(z: Vector) -> tuple[Vector, Vector]:
    """Return exp(−z) as factors 2ᶠ and 2ⁿ, with a minimax polynomial for |f| ≤ ½."""
    rounded = fma(z, -_LOG2_E, _ROUNDER)
    f = fma(z, -_LOG2_E, _ROUNDER - rounded)
    square = f * f
    high = fma(fma(f, 0.00132647273, 0.00967151305), square, fma(f, 0.0555073375, 0.240222421))
    return fma(high, square, fma(f, 0.693146978, 1.0)), low_bits_to_exponent(rounded)


@inlined
def exp_negative_of_clamped(z: Vector) -> Vector:
    fraction, power = _exp_factors(z)
    return fraction * power


@inlined
def sigmoid_of_clamped(z: Vector) -> Vector:
    fraction, power = _exp_factors(z)
    return 1.0 / fma(fraction, power, 1.0)


@inlined
def sigmoid(z: Vector) -> Vector:
    """The logistic function, within the error that `neural.rounding` states."""
    return sigmoid_of_clamped(clamped(z))


@inlined
def tanh(z: Vector) -> Vector:
    return fma(sigmoid(z + z), 2.0, -1.0)


@inlined
def _load_rows(out: Floats, r: int, c: int) -> Four:
    return load(out, (r, c)), load(out, (r + 1, c)), load(out, (r + 2, c)), load(out, (r + 3, c))


@inlined
def _store_rows(out: Floats, r: int, c: int, sums: Four) -> None:
    store(out, (r, c), sums[0])
    store(out, (r + 1, c), sums[1])
    store(out, (r + 2, c), sums[2])
    store(out, (r + 3, c), sums[3])


@inlined
def _add_products(sums: Four, a: Floats, r: int, k: int, w: Vector) -> Four:
    return (
        fma(splat_at(a, (r, k)), w, sums[0]),
        fma(splat_at(a, (r + 1, k)), w, sums[1]),
        fma(splat_at(a, (r + 2, k)), w, sums[2]),
        fma(splat_at(a, (r + 3, k)), w, sums[3]),
    )


@inlined
def multiply_add(a: Floats, b: Floats, out: Floats) -> None:
    """`out += a @ b`, where `a` may have any strides, and `a` and `b` spare columns.

    Each sum runs in index order, so a row's result does not depend on the rows beside it.
    """
    rows, inner = out.shape[0], b.shape[0]
    whole = rows - rows % _ROWS
    for c in range(0, out.shape[1], WIDTH):
        for r in range(0, whole, _ROWS):
            sums = _load_rows(out, r, c)
            more = _load_rows(out, r + 4, c) if _ROWS > 4 else sums
            for k in range(inner):
                w = load(b, (k, c))
                sums = _add_products(sums, a, r, k, w)
                if _ROWS > 4:
                    more = _add_products(more, a, r + 4, k, w)
            _store_rows(out, r, c, sums)
            if _ROWS > 4:
                _store_rows(out, r + 4, c, more)
    # Each addition waits for the last, so a row by itself takes many columns side by side.
    for k in range(inner):
        for r in range(whole, rows):
            factor = splat_at(a, (r, k))
            for c in range(0, out.shape[1], WIDTH):
                store(out, (r, c), fma(factor, load(b, (k, c)), load(out, (r, c))))
