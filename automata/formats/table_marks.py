"""The marks and titles that mean something in a transition table."""

import re

from neuromata.automata.alphabet import EPSILON, EPSILON_SPELLINGS, EPSILON_WORDS
from neuromata.automata.errors import NeuromataError
from neuromata.automata.sample import LABELS

MARKS = re.compile(r"(?:->|-->|=>|[→>*\s])*")
NOTHING = {"", "-", "--", "–", "—", "∅", "Ø", "ϕ", "φ", "{}"}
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
"""Of the columns that belong to a machine."""


def role_of(title: str) -> str | None:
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
