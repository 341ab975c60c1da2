"""The marks and titles that mean something in a transition table."""

import re

from neuromata.automata.alphabet import EPSILON, EPSILON_SPELLINGS, EPSILON_WORDS
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.formats.registry import ReadOptions
from neuromata.automata.sample import LABELS

MARKS = re.compile(r"(?:->|-->|=>|[→>*\s])*")
"""The marks of the start and of acceptance that may stand before a state's name."""
NOTHING = {"", "-", "--", "–", "—", "∅", "Ø", "ϕ", "φ", "{}"}
"""The ways to write that there is no transition."""
_EPSILONS = EPSILON_SPELLINGS | EPSILON_WORDS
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


def role_of(title: str) -> str | None:
    """Return the key in `_ROLES` that a column's title stands for, if any."""
    title = title.lower().rstrip("?").replace("_", " ").removeprefix("is ")
    title = re.sub(r"^(start|initial|accept|accepting|final) states?$", r"\1", title)
    return next((role for role, titles in _ROLES.items() if title in titles), None)


def read_flag(cell: str, line: int) -> bool:
    marks = dict.fromkeys(["x", "y", "*", "✓", "->", "→"], True) | {"": False, "n": False}
    if (flag := (LABELS | marks).get(cell.lower())) is None:
        raise NeuromataError(f"line {line}: expected yes or no but found {cell!r}")
    return flag


def read_symbol(cell: str) -> str:
    return EPSILON if cell.lower() in _EPSILONS else cell


def read_inputs(cell: str, line: int, options: ReadOptions) -> list[str]:
    """Return the one input in a cell, or with `labels="list"` those between its commas."""
    parts = [part.strip() for part in cell.split(",")]
    is_list = len(parts) > 1 and all(parts)
    if is_list and options.labels == "list":
        return list(map(read_symbol, parts))
    if is_list and options.labels is None:
        warn(f"line {line}: {cell!r} is read as one input; --labels list (labels=) splits it")
    return [read_symbol(cell)]


def add_state(cell: str, blueprint: Blueprint, line: int) -> str:
    """Add a state with the start and accepting marks around its name, and return the name."""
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
