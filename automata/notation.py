"""Reading a machine as it is written by hand: `{state: {input: …}}`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError

Names = str | Iterable[str]


def state_names(names: Names) -> list[str]:
    if not isinstance(names, Iterable) or isinstance(names, str):
        return [checked_state(names)]
    return sorted(map(checked_state, names))


def checked_state(name: object) -> str:
    if not isinstance(name, str):
        raise NeuromataError(f"a state's name must be a string, but one is {name!r}")
    return name


def entries(
    transitions: Mapping[str, Mapping[str, Any]], start: Names | None, blueprint: Blueprint
) -> Iterator[tuple[str, str, Any]]:
    """Note the states and the start in the blueprint, and go through the nested mapping."""
    rows = transitions.values() if isinstance(transitions, Mapping) else [None]
    if not all(isinstance(row, Mapping) for row in rows):
        raise NeuromataError("transitions must be a mapping of the form {state: {input: …}}")
    blueprint.add_states(*transitions)
    blueprint.starts = list(transitions)[:1] if start is None else state_names(start)
    for source, row in transitions.items():
        for symbol, move in row.items():
            yield source, symbol, move
