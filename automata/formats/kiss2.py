"""KISS2, the state tables of logic synthesis, as Mealy machines.

A row is `cube present following output`. The cube is a string of input bits, in which `-` stands
for both values. An input is a whole bit string, and an output is its field as written.
"""

import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuromata.automata.alphabet import listed, numbered
from neuromata.automata.arrays import Ints
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.registry import ReadOptions
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.kinds import Mealy
from neuromata.automata.machine import Machine
from neuromata.automata.tables import NONE, Tables

_ENDS = {".e", ".end", ".end_kiss"}
_ANY = ("*", "-", "ANY")


class _Row(NamedTuple):
    line: int
    cube: str
    present: str
    following: str
    output: str

    @property
    def move(self) -> tuple[str, str]:
        return self.following, self.output


def read(path: Path, options: ReadOptions) -> Machine:
    header, rows = _sections(read_text(path, options.limits))
    if not rows:
        raise NeuromataError("the table has no rows")
    bits = _count(header, ".i", len(rows[0].cube))
    output_bits = _count(header, ".o", len(rows[0].output))
    options.limits.check("kiss2_bits", bits, f"the machine is too wide: it has {bits} input bits")
    for line, cube, _, _, output in rows:
        if (len(cube), len(output)) != (bits, output_bits) or (cube + output).strip("01-"):
            raise NeuromataError(
                f"line {line}: expected {bits} input and {output_bits} output bits, "
                f"but found {cube!r} and {output!r}"
            )
    states = numbered(
        dict.fromkeys(s for row in rows for s in (row.present, row.following) if s not in _ANY)
    )
    if _count(header, ".p", 0) > len(rows) and _ENDS.isdisjoint(header):
        raise NeuromataError(
            f"the header announces {header['.p']} rows but there are {len(rows)}, so the file "
            "seems cut off; if it is whole, end it with .e"
        )
    for name, what, count in ((".p", "rows", len(rows)), (".s", "states", len(states))):
        if _count(header, name, count) != count:
            warn(f"the header announces {header[name]} {what} but there are {count}")
    if not states:
        raise NeuromataError("the machine has no states")
    if (start := header.get(".r") if options.start is None else options.start) is None:
        start = next(iter(states))
        warn(f"there is no .r line, so the first state, {start!r}, is assumed to start")
    if start not in states:
        raise NeuromataError(f"the start state {start!r} is not among {listed(states)}")

    rows = [row for row in rows if row.following not in _ANY]
    covered = sum(2 ** r.cube.count("-") * (len(states) if r.present in _ANY else 1) for r in rows)
    cells = max(covered, len(states) * 2**bits)
    options.limits.check("table_cells", cells, f"the rows expand to {cells:,} cells")
    outputs = numbered(sorted({row.output for row in rows}))
    moves = {m: n for n, m in enumerate(dict.fromkeys(row.move for row in rows))}
    table = _filled(rows, states, moves, bits)
    # The extra last entry is what NONE, as an index, picks.
    small = np.min_scalar_type(-len(states) - len(outputs))
    targets = np.array([*(states[following] for following, _ in moves), NONE], small)[table]
    writes = np.array([*(outputs[output] for _, output in moves), NONE], small)[table]
    tables = Tables(targets, np.ones(len(states), bool), states[start], writes)
    return Mealy.from_tables(tables, map("".join, product("01", repeat=bits)), outputs, states)


def _filled(
    rows: list[_Row], states: dict[str, int], moves: dict[tuple[str, str], int], bits: int
) -> Ints:
    """Return the number of the move for each state and input, or `NONE`.

    While it is filled, the table has an axis for each bit, so that a cube is one slice of it.
    """
    table = np.full((len(states), *[2] * bits), NONE, np.min_scalar_type(-len(moves) - 1))
    for row in rows:
        state = slice(None) if row.present in _ANY else states[row.present]
        cube = (slice(None) if bit == "-" else int(bit) for bit in row.cube)
        cells, move = table[(state, *cube, ...)], moves[row.move]
        if ((cells != NONE) & (cells != move)).any():
            first = next(other for other in rows if _disagree(other, row))
            raise NeuromataError(
                f"nondeterministic: lines {first.line} and {row.line} disagree about state "
                f"{first.present if row.present in _ANY else row.present!r} on {row.cube}"
            )
        cells[...] = move
    return table.reshape(len(states), -1)


def _disagree(a: _Row, b: _Row) -> bool:
    same_state = a.present == b.present or a.present in _ANY or b.present in _ANY
    same_input = all(x == y or "-" in (x, y) for x, y in zip(a.cube, b.cube, strict=True))
    return same_state and same_input and a.move != b.move


def _sections(text: str) -> tuple[dict[str, str], list[_Row]]:
    """Return the header's values by keyword, such as `.i`, and the table's rows."""
    header: dict[str, str] = {}
    rows = []
    ended = False
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.partition("#")[0].partition("```")[0].split()
        if fields and fields[0].startswith("."):
            header[fields[0].lower()] = " ".join(fields[1:])
            ended |= fields[0].lower() in _ENDS
        elif fields and ended:
            raise NeuromataError(
                f"line {number}: rows go on after the end; keep one machine to a file"
            )
        elif len(fields) == 4:
            rows.append(_Row(number, *fields))
        elif fields:
            raise NeuromataError(
                f"line {number}: expected 'input state next output' but found {line[:60]!r}"
            )
    return header, rows


def _count(header: dict[str, str], name: str, default: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", value := header.get(name, str(default))):
        raise NeuromataError(f"{name} must be a number, not {value!r}")
    return int(value)


def write(machine: Machine) -> str:
    traits = kind_of(machine)
    writes_once_a_step = traits.outputs_on_edges and not traits.epsilon_moves
    if not (writes_once_a_step and machine.inputs and machine.outputs):
        raise NeuromataError("KISS2 holds only Mealy machines with inputs and outputs")
    for alphabet, digits in ((machine.inputs, "01"), (machine.outputs, "01-")):
        for symbol in alphabet:
            if not re.fullmatch(f"[{digits}]{{{len(alphabet[0])}}}", symbol):
                raise NeuromataError(f"KISS2 holds only bit strings of one width, not {symbol!r}")
    for state in machine.states:
        if state in _ANY or re.search(r"[\s#\0]|```", state):
            raise NeuromataError(f"KISS2 cannot hold the state name {state!r}")
    bits, output_bits = len(machine.inputs[0]), len(machine.outputs[0])
    transitions = list(machine.transitions())
    if len(machine.inputs) < 2**bits or len({t.output for t in transitions}) < len(machine.outputs):
        warn("KISS2 lists no alphabets: all bit strings become inputs, and unused outputs are lost")
    rows = [f"{t.input} {t.source} {t.target} {t.output}" for t in transitions]
    named = {state for t in transitions for state in (t.source, t.target)}
    rows += [f"{'-' * bits} {s} * {'-' * output_bits}" for s in machine.states if s not in named]
    header = [f".i {bits}", f".o {output_bits}", f".p {len(rows)}", f".s {machine.state_count}"]
    return "\n".join([*header, f".r {machine.starts[0]}", *rows, ".e", ""])
