"""Transition tables, as typed into a spreadsheet and saved as CSV or TSV.

A table has a row for each transition, which is read here, or a row for each state, which
`table_grid` reads. We write the second sort.
"""

import re
from itertools import product
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.cells import (
    Row,
    find_delimiter,
    first_lines,
    is_decoration,
    split_rows,
    squared,
    write_rows,
)
from neuromata.automata.formats.registry import Match, ReadOptions
from neuromata.automata.formats.table_grid import read_grid
from neuromata.automata.formats.table_marks import (
    NOTHING,
    add_state,
    read_inputs,
    read_symbol,
    role_of,
)
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine

_WEIGHTS = re.compile(r"p|pr|.*\b(prob|probability|probabilities|weights?)\b.*", re.IGNORECASE)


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


def read(path: Path, options: ReadOptions) -> Blueprint:
    text = read_text(path, options.limits)
    rows = squared(split_rows(text, find_delimiter(text, "\t;,|") or ","))
    header, rows = _header_and_body(rows)
    blueprint = Blueprint(accepting=set())
    if {"source", "input", "target"} <= set(map(role_of, header.cells)):
        _read_transitions(header, rows, blueprint, options)
    else:
        read_grid(header, rows, blueprint, options)
    if blueprint.transducer or blueprint.state_outputs:
        blueprint.accepting = blueprint.accepting or None
    elif not blueprint.accepting and options.kind is None:
        warn("no state is marked with *, so the machine accepts nothing")
    if not blueprint.starts and options.start is None:
        blueprint.starts = [next(iter(blueprint.states))]
        warn(f"no state is marked with ->, so the start is assumed to be {blueprint.starts[0]!r}")
    return blueprint


def _header_and_body(rows: list[Row]) -> tuple[Row, list[Row]]:
    """Return the header, which is the first row that reaches the last column, and what follows."""
    first = next((n for n, row in enumerate(rows) if row.cells[-1]), len(rows))
    for row in rows[:first]:
        if sum(map(bool, row.cells)) > 2 or re.match(r"(->|→|>) ?\*?\w", rows[first].cells[0]):
            raise NeuromataError(
                f"line {rows[first].line} has more cells than line {row.line}; "
                "give every column a title"
            )
    titles = [cell.lower() for row in rows[first : first + 1] for cell in row.cells]
    # Where files were joined, the header comes again.
    body = [
        row
        for row in rows[first + 1 :]
        if [cell.lower().lstrip("\ufeff") for cell in row.cells] != titles
        or (titles[0] and not role_of(titles[0]))
    ]
    like_units = body[1:] and all(re.fullmatch(r"|-|\(.+\)|\[.+\]", c) for c in body[0].cells)
    if like_units and [row for row in body if row.cells[0] in NOTHING] == body[:1]:
        warn(f"line {body.pop(0).line} is taken as a row of units, and left out")
    if not body:
        raise NeuromataError(
            "expected a header with a title for every column, and a row for each state"
        )
    return rows[first], body


def _read_transitions(
    header: Row, rows: list[Row], blueprint: Blueprint, options: ReadOptions
) -> None:
    roles: dict[str, int] = {}
    for column, title in enumerate(header.cells):
        role = role_of(title)
        if role in ("start", "accepting"):
            raise NeuromataError(
                f"line {header.line}: a list of transitions has no column {title!r}; "
                "mark states with -> and *"
            )
        if role is None and _WEIGHTS.fullmatch(title) and not options.ignore_weights:
            raise NeuromataError(
                f"line {header.line}: a table cannot hold the weights under {title!r}; drop them "
                "with --ignore-weights (ignore_weights=), or give probabilities in DOT or JSON"
            )
        if role is None:
            warn(f"the column {title!r} is passed over")
        elif roles.setdefault(role, column) != column and role != "notes":
            raise NeuromataError(
                f"line {header.line}: both {header.cells[roles[role]]!r} and {title!r} may be "
                f"the {role}; rename one"
            )
    read: dict[str, list[str]] = {}
    blueprint.transducer = "output" in roles
    for line, cells in rows:
        source, cell = add_state(cells[roles["source"]], blueprint, line), cells[roles["target"]]
        names = [] if cell in NOTHING else cell.strip("{}").split(",")
        output = read_symbol(cells[roles["output"]]) if blueprint.transducer else EPSILON
        if (label := cells[roles["input"]]) not in read:
            read[label] = read_inputs(label, line, options)
            if not label and names:
                warn(f"line {line}: an empty input is read as an ε-move; write ε to say so")
        for name, symbol in product(names, read[label]):
            target = add_state(name.strip(), blueprint, line)
            blueprint.add(source, symbol, target, (output,) if output else ())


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
