"""Reading a transition table, which has a row for each transition or a row for each state.

In the second sort, most columns are inputs. Others say which states start or accept, give their
outputs, or hold notes. An input may have the same title as one of those, so the cells decide: an
input's cells name states.
"""

import re
from itertools import product
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, EPSILON_SPELLINGS, EPSILON_WORDS, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.cells import Row, find_delimiter, split_rows, squared
from neuromata.automata.formats.registry import ReadOptions
from neuromata.automata.sample import LABELS

_MARKS = re.compile(r"(?:->|-->|=>|[→>*\s])*")
"""The marks of the start and of acceptance that may stand before a state's name."""
NOTHING = {"", "-", "--", "–", "—", "∅", "Ø", "ϕ", "φ", "{}"}
"""The ways to write that there is no transition."""
_EPSILONS = EPSILON_SPELLINGS | EPSILON_WORDS
_FLAGS = LABELS | dict.fromkeys(["x", "y", "*", "✓", "->", "→"], True) | {"": False, "n": False}
_ROLES = {
    "start": {"start", "initial"},
    "accepting": {"accepting", "accept", "accepts", "final"},
    "output": {"output", "out"},
    "source": {"from", "source", "state", "current", "current state", "present state"},
    "input": {"input", "symbol", "read", "event", "trigger", "label"},
    "target": {"to", "target", "next", "next state", "dest", "destination"},
    "notes": {"note", "notes", "comment", "comments", "description", "meaning", "remarks"},
}
TITLE_WORDS = {word for titles in _ROLES.values() for title in titles for word in title.split()}
TITLE_WORDS -= _ROLES["notes"]
"""The words in the titles of those columns that describe the machine."""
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


def role_of(title: str) -> str | None:
    """Return the key in `_ROLES` that a column's title stands for, if any."""
    title = title.lower().rstrip("?").replace("_", " ").removeprefix("is ")
    title = re.sub(r"^(start|initial|accept|accepting|final) states?$", r"\1", title)
    return next((role for role, titles in _ROLES.items() if title in titles), None)


def read_symbol(cell: str) -> str:
    return EPSILON if cell.lower() in _EPSILONS else cell


def _read_inputs(cell: str, line: int, options: ReadOptions) -> list[str]:
    """Return the one input in a cell, or with `labels="list"` those between its commas."""
    parts = [part.strip() for part in cell.split(",")]
    is_list = len(parts) > 1 and all(parts)
    if is_list and options.labels == "list":
        return list(map(read_symbol, parts))
    if is_list and options.labels is None:
        warn(f"line {line}: {cell!r} is read as one input; --labels list (labels=) splits it")
    return [read_symbol(cell)]


def _add_state(cell: str, blueprint: Blueprint, line: int) -> str:
    """Add a state with the start and accepting marks around its name, and return the name."""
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
    """Read a table that has a row for each transition."""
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
        source, cell = _add_state(cells[roles["source"]], blueprint, line), cells[roles["target"]]
        names = [] if cell in NOTHING else cell.strip("{}").split(",")
        output = read_symbol(cells[roles["output"]]) if blueprint.transducer else EPSILON
        if (label := cells[roles["input"]]) not in read:
            read[label] = _read_inputs(label, line, options)
            if not label and names:
                warn(f"line {line}: an empty input is read as an ε-move; write ε to say so")
        for name, symbol in product(names, read[label]):
            target = _add_state(name.strip(), blueprint, line)
            blueprint.add(source, symbol, target, (output,) if output else ())


def _read_grid(header: Row, rows: list[Row], blueprint: Blueprint, options: ReadOptions) -> None:
    """Read a table that has a row for each state and a column for each input."""
    titles = [title.lower() for title in header.cells]
    if "state" in titles and all(titles) and not all(_MARKS.fullmatch(r.cells[0]) for r in rows):
        # The names may stand further right, so each row is turned to begin with them.
        turn = titles.index("state")
        header, *rows = (Row(n, cells[turn:] + cells[:turn]) for n, cells in (header, *rows))
    roles = list(map(role_of, header.cells))
    # Marks and flags may have columns of their own before the names.
    name_column = 0
    while name_column < len(roles) - 1 and (
        all(_MARKS.fullmatch(row.cells[name_column]) for row in rows)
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
        names.append(_add_state(name, blueprint, line))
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
        inputs += (symbols := _read_inputs(title, header.line, options))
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
        bare = _MARKS.sub("", cell, count=1).strip("{} *")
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
        elif (flag := _FLAGS.get(cell.lower())) is None:
            raise NeuromataError(f"line {row.line}: expected yes or no but found {cell!r}")
        elif flag and role == "accepting":
            blueprint.accepting.add(name)
        elif flag and name not in blueprint.starts:
            blueprint.starts.append(name)


def _moves(cell: str, blueprint: Blueprint, line: int) -> list[tuple[str, str]]:
    """Return the (target, output) pairs in a cell: `q`, `q/x` or `{p, q}`."""
    if cell in blueprint.states:
        return [(cell, EPSILON)]
    if cell in NOTHING:
        return []
    if (bare := _MARKS.sub("", cell, count=1).rstrip("*")) in blueprint.states:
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
