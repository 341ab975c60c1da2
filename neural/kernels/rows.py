"""Passes over the rows of a matrix whose width is a whole number of vectors."""

from neuromata.automata.arrays import Floats, Ints
from neuromata.automata.jit import inlined, subroutine
from neuromata.neural.kernels.functions import multiply_add
from neuromata.neural.kernels.memory import WIDTH
from neuromata.neural.kernels.vectors import fma, load, own_registers, splat, store, total


@inlined
def repeat(out: Floats, source: Floats, row: int) -> None:
    for r in range(len(out)):
        for i in range(0, out.shape[1], WIDTH):
            store(out, (r, i), load(source, (row, i)))


@inlined
def clear(out: Floats) -> None:
    for r in range(len(out)):
        for i in range(0, out.shape[1], WIDTH):
            store(out, (r, i), 0.0)


@inlined
def gather(out: Floats, source: Floats, rows: Ints) -> None:
    for r in range(len(out)):
        row = rows[r]
        for i in range(0, out.shape[1], WIDTH):
            store(out, (r, i), load(source, (row, i)))


@inlined
def scatter_add(out: Floats, slots: Ints, rows: Ints, source: Floats) -> None:
    for r in range(len(source)):
        row = slots[rows[r]]
        for i in range(0, out.shape[1], WIDTH):
            store(out, (row, i), load(out, (row, i)) + load(source, (r, i)))


@inlined
def add_up(out: Floats, row: int, source: Floats) -> None:
    for i in range(0, out.shape[1], WIDTH):
        lanes = load(out, (row, i))
        for r in range(len(source)):
            lanes += load(source, (r, i))
        store(out, (row, i), lanes)


@inlined
def dot(a: Floats, row: int, b: Floats, other_row: int) -> float:
    lanes = splat(0.0)
    for i in range(0, a.shape[1], WIDTH):
        lanes = fma(load(a, (row, i)), load(b, (other_row, i)), lanes)
    return total(lanes)  # type: ignore[no-any-return]


@subroutine
def product(a: Floats, b: Floats, out: Floats) -> None:
    """`multiply_add`, compiled once for all its callers."""
    own_registers()
    multiply_add(a, b, out)
