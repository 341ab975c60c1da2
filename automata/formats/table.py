"""Transition tables, as typed into a spreadsheet and saved as CSV or TSV.

We write a row for each state and a column for each input. `table_reader` takes many more layouts.
"""

import re
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.formats.cells import find_delimiter, first_lines, is_decoration, write_rows
from neuromata.automata.formats.registry import Match, ReadOptions
from neuromata.automata.formats.table_reader import NOTHING, read_symbol, role_of
from neuromata.automata.formats.table_reader import read as read
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine


def recognise(text: str, path: Path, options: ReadOptions) -> Match:
    """Tell a table from a sample by its mark of the start, or else by its titles or its width."""
    from neuromata.automata.formats.samples import columns, shapes  # reading a table needs neither
    from neuromata.automata.formats.samples.options import SampleOptions
    from neuromata.automata.formats.samples.rows import header_of

    delimiter = find_delimiter(text, "\t;,|") or ","
    rows = [[cell.strip(' "') for cell in line.split(delimiter)] for line in first_lines(text)]
    titles = {role_of(cell) for row in rows[: columns.HEADER_ROWS] for cell in row}
    if any(re.match(r"\*? ?(->|→|>) ?\*?\w+\*?(/.*)?$", row[0]) for row in rows):
        likely = True
    elif any(map(shapes.shape_of, rows[len(rows) // 2])):
        likely = False  # it has times, so it is a log whatever its titles
    elif header_of(text, SampleOptions(is_trial=True)):
        likely = {"source", "target"} <= titles
    else:
        likely = "source" in titles or any(sum(map(bool, row)) > 2 or "*" in row[0] for row in rows)
    return Match.LIKELY if likely else Match.POSSIBLE


def write(machine: Machine, delimiter: str = ",") -> str:
    _check(machine)
    traits, outputs = kind_of(machine), machine.state_outputs
    cells: dict[tuple[str, str], list[str]] = {}
    for source, symbol, output, target in machine.transitions():
        move = f"{target}/{output or 'ε'}" if traits.outputs_on_edges else target
        cells.setdefault((source, symbol), []).append(move)
    columns = list(machine.inputs)
    # Even an empty column for ε tells an extended Mealy machine from a plain one.
    if (traits.epsilon_moves and traits.deterministic) or any(s == EPSILON for _, s in cells):
        columns.append(EPSILON)
    header = ["state", *(symbol or "ε" for symbol in columns)]
    rows = [[*header, "output"] if outputs else header]
    for state in machine.states:
        start = ">" if state in machine.starts else ""
        accepting = "*" if traits.rejecting_states and state in machine.accepting else ""
        row = [start + accepting + state]
        for symbol in columns:
            moves = ",".join(cells.get((state, symbol), ()))
            row.append(f"{{{moves}}}" if moves and not traits.deterministic else moves)
        rows.append([*row, outputs[state]] if outputs else row)
    return write_rows(rows, delimiter, converting=delimiter == ",")


def _check(machine: Machine) -> None:
    """Refuse a machine that would read back as something else."""
    names = (*machine.states, *machine.inputs, *machine.outputs)
    unfit = [
        *_unfit_states(machine),
        *_unfit_inputs(machine),
        *_unfit_outputs(machine),
        *(name for name in names if name != name.strip() or re.search("[\0-\x1f;]", name)),
    ]
    if unfit:
        raise NeuromataError(f"a transition table cannot hold the name {listed(unfit, 3)}")
    has_answers = machine.is_acceptor or (machine.transition_count and machine.accepting)
    if not (machine.inputs and has_answers):
        raise NeuromataError(
            "a transition table cannot hold a machine that reads or writes nothing"
        )
    used = {t.output for t in machine.transitions()}.union(machine.state_outputs.values())
    if not used.issuperset(machine.outputs):
        warn("a transition table lists no output alphabet, so unused outputs are lost")


def _unfit_states(machine: Machine) -> list[str]:
    """Return the states whose names would be taken for marks, outputs or sets."""
    if machine.is_acceptor and not machine.accepting and all("/" in s for s in machine.states):
        return list(machine.states)  # they would be a Moore machine's rows
    traits, marks = kind_of(machine), r"^(->|-->|=>|[→>*])|\*$"
    if traits.outputs_on_edges:
        marks += "|/"
    elif not traits.deterministic:
        marks += "|[,{}/]"
    return [s for s in machine.states if s in NOTHING or is_decoration([s]) or re.search(marks, s)]


def _unfit_inputs(machine: Machine) -> list[str]:
    """Return the inputs whose columns would be read as something else."""
    roles = {symbol: role_of(symbol) for symbol in machine.inputs}
    taken = {"start", "accepting", "output"}
    if {"input", "target"} <= set(roles.values()):
        taken.add("target")  # with the states' column, they would head a list of transitions
    used = {transition.input for transition in machine.transitions()}
    return [
        symbol
        for symbol, role in roles.items()
        if not read_symbol(symbol) or role in taken or (role == "notes" and symbol not in used)
    ]


def _unfit_outputs(machine: Machine) -> list[str]:
    """Return the outputs that would be taken for ε, or whose column would be taken for an input."""
    shown = set(machine.state_outputs.values()) - NOTHING
    targets = {output.partition("/")[0].strip() for output in shown} - NOTHING
    if targets <= set(machine.states) and not all(map(str.isdecimal, shown)):
        return sorted(shown)
    return [output for output in machine.outputs if not read_symbol(output)]
