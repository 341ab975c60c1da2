"""Transition tables as typed into a spreadsheet: a row per state, or a row per transition."""

import re
from itertools import product
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.cells import Row, find_delimiter, split_rows, squared
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.formats.table_marks import MARKS, NOTHING, read_flag, read_symbol, role_of

_WEIGHTS = re.compile(r"p|pr|.*\b(prob|probability|probabilities|weights?)\b.*", re.IGNORECASE)


def read(path: Path, options: ReadOptions) -> Blueprint:
    text = read_text(path, options.limits)
    rows = squared(split_rows(text, find_delimiter(text, "\t;,|") or ","))
    header, rows = _header_and_body(rows)
    blueprint = Blueprint(accepting=set())
    if {"source", "input", "target"} <= set(map(role_of, header.cells)):
        _read_transitions(header, rows, blueprint, options)
    else:
        _read_grid(header, rows, blueprint, options)
    if blueprint.transducer or blueprint.state_outputs:
        blueprint.accepting = blueprint.accepting or None
    elif not blueprint.accepting and options.kind is None:
        warn("no state is marked with *, so the machine accepts nothing")
    if not blueprint.starts and options.start is None:
        blueprint.starts = [next(iter(blueprint.states))]
        warn(f"no state is marked with ->, so the start is assumed to be {blueprint.starts[0]!r}")
    return blueprint


def _header_and_body(rows: list[Row]) -> tuple[Row, list[Row]]:
    """The header is the first row that reaches the last column. Any above it are titles."""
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
    units = body[1:] and all(re.fullmatch(r"|-|\(.+\)|\[.+\]", cell) for cell in body[0].cells)
    if (
        units
        and body[0].cells[0] in NOTHING
        and all(row.cells[0] not in NOTHING for row in body[1:])
    ):
        warn(f"line {body.pop(0).line} is taken as a row of units, and left out")
    if not body:
        raise NeuromataError(
            "expected a header with a title for every column, and a row for each state"
        )
    return rows[first], body


def _inputs(cell: str, line: int, options: ReadOptions) -> list[str]:
    parts = [part.strip() for part in cell.split(",")]
    if len(parts) > 1 and all(parts) and options.labels == "list":
        return list(map(read_symbol, parts))
    if len(parts) > 1 and all(parts) and options.labels is None:
        warn(f"line {line}: {cell!r} is read as one input; --labels list (labels=) splits it")
    return [read_symbol(cell)]


def _state(cell: str, blueprint: Blueprint, line: int) -> str:
    """Add a state, and note the start and accepting marks around its name."""
    marks = re.match(MARKS, cell)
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
        source, cell = _state(cells[roles["source"]], blueprint, line), cells[roles["target"]]
        names = [] if cell in NOTHING else cell.strip("{}").split(",")
        output = read_symbol(cells[roles["output"]]) if blueprint.transducer else EPSILON
        if (label := cells[roles["input"]]) not in read:
            read[label] = _inputs(label, line, options)
            if not label and names:
                warn(f"line {line}: an empty input is read as an ε-move; write ε to say so")
        for name, symbol in product(names, read[label]):
            target = _state(name.strip(), blueprint, line)
            blueprint.add(source, symbol, target, (output,) if output else ())


def _read_grid(header: Row, rows: list[Row], blueprint: Blueprint, options: ReadOptions) -> None:
    titles = [title.lower() for title in header.cells]
    if "state" in titles and all(titles) and not all(MARKS.fullmatch(r.cells[0]) for r in rows):
        # The names may stand further right, so each row is turned to begin with them.
        turn = titles.index("state")
        header, *rows = (Row(n, cells[turn:] + cells[:turn]) for n, cells in (header, *rows))
    # Marks may have a column of their own before the names.
    first = 0
    while first < len(header.cells) - 1 and (
        all(MARKS.fullmatch(row.cells[first]) for row in rows)
        or role_of(header.cells[first]) in ("start", "accepting")
    ):
        first += 1
    flags = [c for c in range(first) if role_of(header.cells[c]) in ("start", "accepting")]
    heads = [" ".join(row.cells[c] for c in range(first + 1) if c not in flags) for row in rows]
    # Textbooks write a Moore machine's rows as A/0.
    with_outputs = all(re.fullmatch("[^*/]+/[^*]+", head) for head in heads)
    with_outputs &= not {"accepting", "output"} & set(map(role_of, header.cells))
    names: list[str] = []
    for head, (line, _) in zip(heads, rows, strict=True):
        name, _, output = head.partition("/") if with_outputs else (head, "", "")
        names.append(_state(name, blueprint, line))
        if with_outputs:
            blueprint.state_outputs[names[-1]] = output.strip()
        if len(blueprint.states) < len(names):
            raise NeuromataError(f"line {line}: the state {names[-1]!r} has a second row")

    inputs: list[str] = []
    marks = {"start": bool(blueprint.starts), "accepting": bool(blueprint.accepting)}
    marks["output"] = marks["accepting"]
    for column in [*flags, *range(first + 1, len(header.cells))]:
        title, role = header.cells[column], role_of(header.cells[column])
        cells = [row.cells[column] for row in rows]
        if role in marks and not _is_input(title, cells, blueprint, marks[role]):
            _read_property(role, list(zip(names, rows, cells, strict=True)), blueprint)
            continue
        wordy = inputs and len(title) > 1 and set(cells) - NOTHING
        if (role == "notes" or wordy) and _is_notes(cells, blueprint):
            if role != "notes":
                warn(f"the column {title!r} names no state, so it is passed over")
            continue
        if not title:
            raise NeuromataError(f"line {header.line}: column {column + 1} has no input")
        inputs += (symbols := _inputs(title, header.line, options))
        for name, row, cell in zip(names, rows, cells, strict=True):
            for symbol, (target, output) in product(symbols, _moves(cell, blueprint, row.line)):
                blueprint.add(name, symbol, target, (output,) if output else ())
    blueprint.inputs = [symbol for symbol in inputs if symbol]
    touched = {state for edge in blueprint.edges for state in (edge[0], edge[3])}
    if touched and (idle := [name for name in names if name not in touched]):
        warn(f"{listed(idle, 3)} is read as a state, although no transition enters or leaves it")
    if EPSILON in inputs and blueprint.transducer:
        blueprint.kind = "extended_mealy"


def _is_notes(cells: list[str], blueprint: Blueprint) -> bool:
    """Whether no cell is a move, nor even one with a slip in a state's name."""
    for cell in set(cells) - NOTHING:
        bare = MARKS.sub("", cell, count=1).strip("{} *")
        first = re.split(r"\s*[/,;]", bare)[0]
        slips = {first, first.lower(), first.upper(), first.capitalize()}
        slips |= {cell, bare, cell.partition("/")[0]}
        if not blueprint.states.keys().isdisjoint(slips):
            return False
    return True


def _is_input(title: str, cells: list[str], blueprint: Blueprint, marked: bool) -> bool:
    """An input may be called "start" or "output" too: then its cells name states."""
    targets = {cell.partition("/")[0].strip() for cell in cells} - NOTHING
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
        elif read_flag(cell, row.line):
            if role == "accepting":
                blueprint.accepting.add(name)
            elif name not in blueprint.starts:
                blueprint.starts.append(name)


def _moves(cell: str, blueprint: Blueprint, line: int) -> list[tuple[str, str]]:
    """The (target, output) pairs in a cell: `q`, `q/x` or `{p, q}`."""
    if cell in blueprint.states:
        return [(cell, EPSILON)]
    if cell in NOTHING:
        return []
    if (bare := MARKS.sub("", cell, count=1).rstrip("*")) in blueprint.states:
        return [(bare, EPSILON)]
    target, slash, output = (part.strip() for part in cell.partition("/"))
    if slash and blueprint.state_outputs.get(target) == output:
        return [(target, EPSILON)]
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
    return [(state, read_symbol(output)) for state in targets]
