"""Transition tables as typed into a spreadsheet: a row per state, or a row per transition."""

import re
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, EPSILON_SPELLINGS, EPSILON_WORDS, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.cells import Row, find_delimiter, split_rows, squared, write_rows
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.machine import Machine
from neuromata.automata.sample import LABELS

_MARKS = re.compile(r"(?:->|-->|=>|[→>*\s])*")
_NOTHING = {"", "-", "--", "–", "—", "∅", "Ø", "ϕ", "φ", "{}"}
_EPSILONS = EPSILON_SPELLINGS | EPSILON_WORDS
_ROLES = {
    "start": {"start", "initial"},
    "accepting": {"accepting", "accept", "accepts", "final"},
    "output": {"output", "out"},
    "source": {"from", "source", "state", "current", "current state", "present state"},
    "input": {"input", "symbol", "read", "event", "trigger", "label"},
    "target": {"to", "target", "next", "next state", "dest", "destination"},
}


def read(path: Path, options: ReadOptions) -> Blueprint:
    text = read_text(path, options.limits)
    rows = squared(split_rows(text, find_delimiter(text, "\t;,|") or ","))
    header, rows = _header_and_body(rows)
    blueprint = Blueprint(accepting=set())
    roles = {_role(title): column for column, title in enumerate(header.cells)}
    if {"source", "input", "target"} <= roles.keys():
        _read_transitions(header, rows, roles, blueprint)
    else:
        _read_grid(header, rows, blueprint)
    if blueprint.transducer or blueprint.state_outputs:
        blueprint.accepting = blueprint.accepting or None
    elif not blueprint.accepting and options.kind is None:
        warn("no state is marked with *, so the machine accepts nothing")
    if not blueprint.starts and options.start is None:
        blueprint.starts = [next(iter(blueprint.states))]
        warn(f"no state is marked with ->, so the start is assumed to be {blueprint.starts[0]!r}")
    return blueprint


def _role(title: str) -> str | None:
    title = title.lower().rstrip("?").replace("_", " ").removeprefix("is ")
    title = re.sub(r"^(start|initial|accept|accepting|final) states?$", r"\1", title)
    return next((role for role, titles in _ROLES.items() if title in titles), None)


def _header_and_body(rows: list[Row]) -> tuple[Row, list[Row]]:
    """The header is the first row that reaches the last column. Any above it are titles."""
    first = next((n for n, row in enumerate(rows) if row.cells[-1]), len(rows))
    if first + 1 >= len(rows):
        raise NeuromataError(
            "expected a header with a title for every column, and a row for each state"
        )
    for row in rows[:first]:
        if sum(map(bool, row.cells)) > 2:
            raise NeuromataError(f"line {rows[first].line} has more cells than line {row.line}")
    return rows[first], rows[first + 1 :]


def _state(cell: str, blueprint: Blueprint, line: int) -> str:
    """Add a state, and note the start and accepting marks around its name."""
    marks = re.match(_MARKS, cell)
    assert marks is not None
    assert blueprint.accepting is not None
    name = cell[marks.end() :].rstrip("* ")
    if not name:
        raise NeuromataError(f"line {line}: the row names no state")
    blueprint.add_states(name)
    if marks[0].replace("*", "").strip() and name not in blueprint.starts:
        blueprint.starts.append(name)
    if "*" in marks[0] or cell.endswith("*"):
        blueprint.accepting.add(name)
    return name


def _flag(cell: str, line: int) -> bool:
    marks = dict.fromkeys(["x", "y", "*", "✓", "->", "→"], True) | {"": False, "n": False}
    if (flag := (LABELS | marks).get(cell.lower())) is None:
        raise NeuromataError(f"line {line}: expected yes or no but found {cell!r}")
    return flag


def _symbol(cell: str) -> str:
    return EPSILON if cell.lower() in _EPSILONS else cell


def _read_transitions(
    header: Row, rows: list[Row], roles: dict[str | None, int], blueprint: Blueprint
) -> None:
    if unknown := [title for title in header.cells if _role(title) in (None, "start", "accepting")]:
        raise NeuromataError(
            f"line {header.line}: a list of transitions has no column {listed(unknown)}; "
            "mark states with -> and *"
        )
    blueprint.transducer = "output" in roles
    for line, cells in rows:
        source, cell = _state(cells[roles["source"]], blueprint, line), cells[roles["target"]]
        names = [] if cell in _NOTHING else cell.strip("{}").split(",")
        output = _symbol(cells[roles["output"]]) if blueprint.transducer else EPSILON
        for name in names:
            target = _state(name.strip(), blueprint, line)
            blueprint.add(
                source, _symbol(cells[roles["input"]]), target, (output,) if output else ()
            )


def _read_grid(header: Row, rows: list[Row], blueprint: Blueprint) -> None:
    titles = [title.lower() for title in header.cells]
    if "state" in titles and all(titles) and not all(_MARKS.fullmatch(r.cells[0]) for r in rows):
        # The names may stand further right, so each row is turned to begin with them.
        turn = titles.index("state")
        header, *rows = (Row(n, cells[turn:] + cells[:turn]) for n, cells in (header, *rows))
    # Marks may have a column of their own before the names.
    first = 0
    while first < len(header.cells) - 1 and (
        all(_MARKS.fullmatch(row.cells[first]) for row in rows)
        or _role(header.cells[first]) in ("start", "accepting")
    ):
        first += 1
    flags = [c for c in range(first) if _role(header.cells[c]) in ("start", "accepting")]
    names: list[str] = []
    for line, cells in rows:
        marked = " ".join(cells[c] for c in range(first + 1) if c not in flags)
        names.append(_state(marked, blueprint, line))
        if len(blueprint.states) < len(names):
            raise NeuromataError(f"line {line}: the state {names[-1]!r} has a second row")

    inputs = []
    marks = {"start": bool(blueprint.starts), "accepting": bool(blueprint.accepting)}
    marks["output"] = marks["accepting"]
    for column in [*flags, *range(first + 1, len(header.cells))]:
        title, role = header.cells[column], _role(header.cells[column])
        cells = [row.cells[column] for row in rows]
        if role in marks and not _is_input(title, cells, blueprint, marks[role]):
            _read_property(role, list(zip(names, rows, cells, strict=True)), blueprint)
            continue
        if not title:
            raise NeuromataError(f"line {header.line}: column {column + 1} has no input")
        inputs.append(_symbol(title))
        for name, row, cell in zip(names, rows, cells, strict=True):
            for target, output in _moves(cell, blueprint, row.line):
                blueprint.add(name, inputs[-1], target, (output,) if output else ())
    blueprint.inputs = [symbol for symbol in inputs if symbol]
    touched = {state for edge in blueprint.edges for state in (edge[0], edge[3])}
    if touched and (idle := [name for name in names if name not in touched]):
        warn(f"{listed(idle, 3)} is read as a state, although no transition enters or leaves it")
    if EPSILON in inputs and blueprint.transducer:
        blueprint.kind = "extended_mealy"


def _is_input(title: str, cells: list[str], blueprint: Blueprint, marked: bool) -> bool:
    """An input may be called "start" or "output" too: then its cells name states."""
    targets = {cell.partition("/")[0].strip() for cell in cells} - _NOTHING
    if not targets or not targets <= blueprint.states.keys():
        return False
    if marked or not all(map(str.isdecimal, targets)) or any("/" in cell for cell in cells):
        return True
    warn(f"the numbers under {title!r} are not read as states; rename the column if it is an input")
    return False


def _read_property(role: str, entries: list[tuple[str, Row, str]], blueprint: Blueprint) -> None:
    assert blueprint.accepting is not None
    for name, row, cell in entries:
        if role == "output":
            if not cell:
                raise NeuromataError(f"line {row.line}: the state {name!r} has no output")
            blueprint.state_outputs[name] = cell
        elif _flag(cell, row.line):
            if role == "accepting":
                blueprint.accepting.add(name)
            elif name not in blueprint.starts:
                blueprint.starts.append(name)


def _moves(cell: str, blueprint: Blueprint, line: int) -> list[tuple[str, str]]:
    """The (target, output) pairs in a cell: `q`, `q/x` or `{p, q}`."""
    if cell in blueprint.states:
        return [(cell, EPSILON)]
    if cell in _NOTHING:
        return []
    if (bare := _MARKS.sub("", cell, count=1).rstrip("*")) in blueprint.states:
        return [(bare, EPSILON)]
    target, slash, output = (part.strip() for part in cell.partition("/"))
    blueprint.transducer |= bool(slash)
    targets = [target] if slash else re.split(r"\s*[,;]\s*", cell.strip("{} "))
    for state in targets:
        if state not in blueprint.states:
            raise NeuromataError(
                f"line {line}: {state!r} has no row; states are {listed(blueprint.states, 4)}, and "
                "every column but start, accepting and output is an input"
            )
    if cell.startswith("{") and not slash:
        blueprint.kind = "nfa"
    return [(state, _symbol(output)) for state in targets]


def write(machine: Machine, delimiter: str = ",") -> str:
    _check(machine)
    cells: dict[tuple[str, str], list[str]] = {}
    for source, symbol, output, target in machine.transitions():
        move = f"{target}/{output or 'ε'}" if machine.kind.endswith("mealy") else target
        cells.setdefault((source, symbol), []).append(move)
    columns = list(machine.inputs)
    if machine.kind == "extended_mealy" or any(symbol == EPSILON for _, symbol in cells):
        columns.append(EPSILON)
    shown, marks = machine.state_outputs, machine.kind not in ("mealy", "moore")
    rows = [["state", *(symbol or "ε" for symbol in columns), *["output"] * bool(shown)]]
    for state in machine.states:
        row = [
            ">" * (state in machine.starts) + "*" * (marks and state in machine.accepting) + state
        ]
        for symbol in columns:
            moves = ",".join(cells.get((state, symbol), ()))
            row.append(f"{{{moves}}}" if moves and machine.kind == "nfa" else moves)
        rows.append([*row, shown[state]] if shown else row)
    return write_rows(rows, delimiter)


def _check(machine: Machine) -> None:
    """Refuse what would read back as something else."""
    reserved = {"nfa": "|[,{}/]", "mealy": "|/", "extended_mealy": "|/"}.get(machine.kind, "")
    unfit = [
        s
        for s in machine.states
        if s in _NOTHING or re.search(r"^(->|-->|=>|[→>*])|\*$" + reserved, s)
    ]
    unfit += [s for s in machine.inputs if not _symbol(s) or _role(s) not in (None, "source")]
    unfit += [s for s in machine.outputs if not _symbol(s)]
    names = (*machine.states, *machine.inputs, *machine.outputs)
    unfit += [s for s in names if s != s.strip() or re.search("[\0-\x1f;]", s)]
    shown = list(machine.state_outputs.values())
    named = set(shown) - _NOTHING
    if (
        named
        and {name.partition("/")[0].strip() for name in named} - _NOTHING <= set(machine.states)
        and not all(map(str.isdecimal, named))
    ):
        unfit += shown
    if unfit:
        raise NeuromataError(f"a transition table cannot hold the name {listed(unfit, 3)}")
    if not (
        machine.inputs and (machine.is_acceptor or (machine.transition_count and machine.accepting))
    ):
        raise NeuromataError(
            "a transition table cannot hold a machine that reads or writes nothing"
        )
    if set(machine.outputs) - {t.output for t in machine.transitions()} - set(shown):
        warn("a transition table lists no output alphabet, so unused outputs are lost")
