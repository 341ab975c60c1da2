"""KISS2 state tables. An input is a whole bit string, and an output is its field as written."""

import re
from itertools import product
from pathlib import Path

from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.machine import Machine

_ANY = ("*", "-", "ANY")


def read(path: Path, options: ReadOptions) -> Blueprint:
    header, rows = _sections(read_text(path, options.limits))
    if not rows:
        raise NeuromataError("the table has no rows")
    bits, output_bits = len(rows[0][1]), len(rows[0][4])
    bits, output_bits = _count(header, ".i", bits), _count(header, ".o", output_bits)
    options.limits.check("kiss2_bits", bits, f"the machine is too wide: it has {bits} input bits")
    blueprint = Blueprint(kind="mealy", inputs=_expand("-" * bits))
    blueprint.add_states(*(state for row in rows for state in row[2:4] if state not in _ANY))
    cells = len(blueprint.states) * 2**bits
    options.limits.check("table_cells", cells, f"the transition table has {cells:,} cells")

    defined: dict[tuple[str, str], tuple[str, str, int]] = {}
    for line, cube, present, following, output in rows:
        if not re.fullmatch(f"[01-]{{{bits}}}", cube) or not re.fullmatch(
            f"[01-]{{{output_bits}}}", output
        ):
            raise NeuromataError(
                f"line {line}: expected {bits} input and {output_bits} output bits, "
                f"but found {cube!r} and {output!r}"
            )
        sources = list(blueprint.states) if present in _ANY else [present]
        for source, symbol in product(sources, () if following in _ANY else _expand(cube)):
            first = defined.setdefault((source, symbol), (following, output, line))
            if first[:2] != (following, output):
                raise NeuromataError(
                    f"nondeterministic: lines {first[2]} and {line} disagree about state "
                    f"{source!r} on {symbol}"
                )
            blueprint.add(source, symbol, following, (output,))
    for name, what, count in ((".p", "rows", len(rows)), (".s", "states", len(blueprint.states))):
        if _count(header, name, count) != count:
            warn(f"the header announces {header[name]} {what} but there are {count}")
    if ".r" in header:
        blueprint.starts = [header[".r"]]
    elif blueprint.states and options.start is None:
        blueprint.starts = [next(iter(blueprint.states))]
        warn(
            f"there is no .r line, so the first state, {blueprint.starts[0]!r}, is assumed to start"
        )
    return blueprint


def _sections(text: str) -> tuple[dict[str, str], list[tuple[int, str, str, str, str]]]:
    header: dict[str, str] = {}
    rows = []
    ended = False
    for number, line in enumerate(text.split("\n"), 1):
        fields = line.partition("#")[0].split()
        if fields and fields[0].startswith("."):
            header[fields[0].lower()] = " ".join(fields[1:])
            ended |= fields[0].lower() in (".e", ".end", ".end_kiss")
        elif fields and ended:
            raise NeuromataError(
                f"line {number}: rows go on after the end; keep one machine to a file"
            )
        elif len(fields) == 4:
            rows.append((number, fields[0], fields[1], fields[2], fields[3]))
        elif fields:
            raise NeuromataError(
                f"line {number}: expected 'input state next output' but found {line[:60]!r}"
            )
    return header, rows


def _count(header: dict[str, str], name: str, default: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", value := header.get(name, str(default))):
        raise NeuromataError(f"{name} must be a number, not {value!r}")
    return int(value)


def _expand(cube: str) -> list[str]:
    return ["".join(bits) for bits in product(*("01" if bit == "-" else bit for bit in cube))]


def write(machine: Machine) -> str:
    if machine.kind != "mealy" or not (machine.inputs and machine.outputs):
        raise NeuromataError("KISS2 holds only Mealy machines with inputs and outputs")
    for alphabet, digits in ((machine.inputs, "01"), (machine.outputs, "01-")):
        for symbol in alphabet:
            if not re.fullmatch(f"[{digits}]{{{len(alphabet[0])}}}", symbol):
                raise NeuromataError(f"KISS2 holds only bit strings of one width, not {symbol!r}")
    for state in machine.states:
        if state in _ANY or re.search(r"[\s#\0]", state):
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
