"""Reading a transition table that has a row for each state and a column for each input.

Other columns may say which states start or accept, give their outputs, or hold notes. An input may
have the same title as one of those, so the cells decide: an input's cells name states.
"""

import re
from itertools import product

from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.formats.cells import Row
from neuromata.automata.formats.registry import ReadOptions
from neuromata.automata.formats.table_marks import (
    MARKS,
    NOTHING,
    add_state,
    read_flag,
    read_inputs,
    read_symbol,
    role_of,
)


def read_grid(header: Row, rows: list[Row], blueprint: Blueprint, options: ReadOptions) -> None:
    titles = [title.lower() for title in header.cells]
    if "state" in titles and all(titles) and not all(MARKS.fullmatch(r.cells[0]) for r in rows):
        # The names may stand further right, so each row is turned to begin with them.
        turn = titles.index("state")
        header, *rows = (Row(n, cells[turn:] + cells[:turn]) for n, cells in (header, *rows))
    roles = list(map(role_of, header.cells))
    # Marks and flags may have columns of their own before the names.
    name_column = 0
    while name_column < len(roles) - 1 and (
        all(MARKS.fullmatch(row.cells[name_column]) for row in rows)
        or roles[name_column] in ("start", "accepting")
    ):
        name_column += 1
    flags = [c for c in range(name_column) if roles[c] in ("start", "accepting")]
    heads = [" ".join(r.cells[c] for c in range(name_column + 1) if c not in flags) for r in rows]
    # Textbooks write a Moore machine's rows as A/0.
    with_outputs = all(re.fullmatch("[^*/]+/[^*]+", head) for head in heads)
    with_outputs &= {"accepting", "output"}.isdisjoint(roles)
    names: list[str] = []
    for head, (line, _) in zip(heads, rows, strict=True):
        name, _, output = head.partition("/") if with_outputs else (head, "", "")
        names.append(add_state(name, blueprint, line))
        if with_outputs:
            blueprint.state_outputs[names[-1]] = output.strip()
        if len(blueprint.states) < len(names):
            raise NeuromataError(f"line {line}: the state {names[-1]!r} has a second row")

    inputs: list[str] = []
    # Where the names have marks, a column with such a title is likelier to be an input.
    marks = {"start": bool(blueprint.starts), "accepting": bool(blueprint.accepting)}
    marks["output"] = marks["accepting"]
    for column in [*flags, *range(name_column + 1, len(roles))]:
        title, role = header.cells[column], roles[column]
        cells = [row.cells[column] for row in rows]
        if role in marks and not _is_input(title, cells, blueprint, marks[role]):
            _read_property(role, list(zip(names, rows, cells, strict=True)), blueprint)
            continue
        may_be_notes = inputs and len(title) > 1 and set(cells) - NOTHING
        if (role == "notes" or may_be_notes) and _is_notes(cells, blueprint):
            if role != "notes":
                warn(f"the column {title!r} names no state, so it is passed over")
            continue
        if not title:
            raise NeuromataError(f"line {header.line}: column {column + 1} has no input")
        inputs += (symbols := read_inputs(title, header.line, options))
        for name, row, cell in zip(names, rows, cells, strict=True):
            for symbol, (target, output) in product(symbols, _moves(cell, blueprint, row.line)):
                blueprint.add(name, symbol, target, (output,) if output else ())
    blueprint.inputs = [symbol for symbol in inputs if symbol]
    touched = {state for source, _, _, target in blueprint.edges for state in (source, target)}
    if touched and (idle := [name for name in names if name not in touched]):
        warn(f"{listed(idle, 3)} is read as a state, although no transition enters or leaves it")
    if EPSILON in inputs and blueprint.transducer:
        blueprint.kind = "extended_mealy"


def _is_notes(cells: list[str], blueprint: Blueprint) -> bool:
    """Return whether no cell names a state, not even in the wrong letter case."""
    for cell in set(cells) - NOTHING:
        bare = MARKS.sub("", cell, count=1).strip("{} *")
        first = re.split(r"\s*[/,;]", bare)[0]
        spellings = {first, first.lower(), first.upper(), first.capitalize()}
        spellings |= {cell, bare, cell.partition("/")[0]}
        if not blueprint.states.keys().isdisjoint(spellings):
            return False
    return True


def _is_input(title: str, cells: list[str], blueprint: Blueprint, marked: bool) -> bool:
    """Return whether a column titled like "start" or "output" is an input of that name."""
    targets = {cell.partition("/")[0].strip() for cell in cells} - NOTHING
    if not targets or not targets <= blueprint.states.keys():
        return False
    if marked or not all(map(str.isdecimal, targets)) or any("/" in cell for cell in cells):
        return True
    warn(f"the numbers under {title!r} are not read as states; rename the column if it is an input")
    return False


def _read_property(role: str, entries: list[tuple[str, Row, str]], blueprint: Blueprint) -> None:
    """Read a "start", "accepting" or "output" column, given as (state, row, cell) entries."""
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
    """Return the (target, output) pairs in a cell: `q`, `q/x` or `{p, q}`."""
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
