"""Minimising and comparing large machines, against OpenFst. Building is not timed."""

import tempfile
from pathlib import Path

import numpy as np
import pywrapfst as fst
from measure import in_new_process, one_core, race, table

import neuromata as nm

SIZES = {"random": 1_000_000, "chain": 1_000_000, "twins": 200_000}


def tables(shape):
    size = SIZES[shape]
    if shape == "random":
        return nm.random_machine("dfa", size).tables
    if shape == "twins":
        # Two copies of a random machine, in which each transition enters either copy.
        half, generator = nm.random_machine("dfa", size // 2).tables, np.random.default_rng(0)
        targets = np.tile(half.targets, (2, 1)) + size // 2 * generator.integers(2, size=(size, 2))
        return nm.Tables(targets, np.tile(half.accepting, 2)).rows(generator.permutation(size))
    states = np.arange(size)
    return nm.Tables(
        np.column_stack([np.minimum(states + 1, size - 1), states]), states == size - 1
    )


def as_fst(machine):
    result, one = fst.VectorFst(), fst.Weight.one("tropical")
    result.add_states(machine.state_count)
    result.set_start(machine.tables.start)
    for state, row in enumerate(machine.tables.targets.tolist()):
        for label, target in enumerate(row, 1):
            result.add_arc(state, fst.Arc(label, label, one, target))
    for state in np.flatnonzero(machine.tables.accepting).tolist():
        result.set_final(state)
    return result


def rows(shape):
    machine = nm.DFA.from_tables(tables(shape), "ab")
    order = np.random.default_rng(0).permutation(machine.state_count)
    shuffled = nm.DFA.from_tables(machine.tables.rows(order), "ab")
    theirs, their_shuffled = as_fst(machine), as_fst(shuffled)
    assert nm.trim(nm.minimize(machine)).state_count == theirs.copy().minimize().num_states()
    assert nm.compare(machine, shuffled) and fst.equivalent(theirs, their_shuffled)
    with tempfile.TemporaryDirectory() as folder:
        np.savez(saved := Path(folder, "m.npz"), machine.tables.targets, machine.tables.accepting)
        setup = f"m = nm.DFA.from_tables(nm.Tables(*np.load({str(saved)!r}).values()), 'ab')"
        for name, work, ours, peer in [
            (
                "minimise",
                "nm.minimize(m)",
                lambda: nm.minimize(machine),
                lambda: theirs.copy().minimize(),
            ),
            (
                "compare",
                "nm.compare(m, m)",
                lambda: nm.compare(machine, shuffled),
                lambda: fst.equivalent(theirs, their_shuffled),
            ),
        ]:
            best = race({"ours": ours, "theirs": peer}, rounds=3, budget=6)
            figures = (
                f"{best['ours']:.3f}",
                f"{best['theirs']:.3f}",
                f"**{best['theirs'] / best['ours']:.1f}×**",
            )
            peak = in_new_process(setup, work)[1]
            yield f"{name}, {shape}", f"{machine.state_count:,}", *figures, f"{peak:.0f}"


def main():
    with one_core():
        header = ["Job", "States", "Ours, s", "OpenFst, s", "Ratio", "Our peak, MB"]
        table(
            "Large DFAs",
            header,
            (row for shape in SIZES for row in rows(shape)),
        )
