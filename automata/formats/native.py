"""Our own JSON, which holds every machine exactly."""

import json
from pathlib import Path
from typing import Any

from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import read_text
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.kinds import kind_named
from neuromata.automata.machine import Machine

FORMAT = "neuromata-machine"
VERSION = 1

_FIELDS = {"format", "version", "kind", "inputs", "outputs", "states", "starts", "accepting"}
_FIELDS |= {"state_outputs", "transitions"}


def write(machine: Machine) -> str:
    fields: dict[str, object] = {"format": FORMAT, "version": VERSION, "kind": machine.kind}
    fields["inputs"] = machine.inputs
    if not machine.is_acceptor:
        fields["outputs"] = machine.outputs
    fields |= {"states": machine.states, "starts": machine.starts}
    if machine.kind == "moore":
        fields["state_outputs"] = machine.state_outputs
    elif machine.kind != "mealy":
        fields["accepting"] = [state for state in machine.states if state in machine.accepting]
    encode = json.JSONEncoder(ensure_ascii=False).encode
    on_edges = machine.kind.endswith("mealy")
    rows = (t if on_edges else (t.source, t.input, t.target) for t in machine.transitions())
    head = "".join(f"  {encode(key)}: {encode(value)},\n" for key, value in fields.items())
    body = ",".join(f"\n    {encode(row)}" for row in rows)
    return f'{{\n{head}  "transitions": [{body}\n  ]\n}}\n'


def read(path: Path, options: ReadOptions) -> Blueprint:
    try:
        document = json.loads(read_text(path, options.limits), object_pairs_hook=_unique_keys)
    except RecursionError:
        raise NeuromataError("the JSON nests too deeply to be a machine") from None
    except ValueError as error:
        raise NeuromataError(f"bad JSON: {error}") from None
    return from_document(document)


def from_document(document: Any) -> Blueprint:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise NeuromataError(f'not a neuromata machine: it lacks "format": "{FORMAT}"')
    if document.get("version") != VERSION:
        raise NeuromataError(
            f"format version {document.get('version')!r} is newer than or unknown to this "
            f"release, which reads version {VERSION}; upgrade neuromata"
        )
    if unknown := sorted(document.keys() - _FIELDS):
        raise NeuromataError(f"unknown field {unknown[0]!r}")
    kind = kind_named(document.get("kind", ""))
    blueprint = Blueprint(_strings(document.get("starts"), "starts"), kind=kind)
    states = _strings(document.get("states"), "states")
    blueprint.add_states(*states)
    blueprint.inputs = _strings(document.get("inputs"), "inputs")
    if "outputs" in document:
        blueprint.outputs = _strings(document["outputs"], "outputs")
    if "accepting" in document or kind in ("dfa", "nfa"):
        blueprint.accepting = set(_strings(document.get("accepting"), "accepting"))
    shown = document.get("state_outputs", {})
    _strings(list(shown.values()) if isinstance(shown, dict) else None, "state_outputs' values")
    blueprint.state_outputs = shown
    rows, width = document.get("transitions"), 4 if kind.endswith("mealy") else 3
    if not isinstance(rows, list):
        raise NeuromataError("transitions must be a list")
    declared = len(blueprint.states)
    for number, row in enumerate(rows, 1):
        if len(_strings(row, f"transition {number}")) != width:
            raise NeuromataError(f"transition {number} must have {width} items, not {len(row)}")
        blueprint.add(row[0], row[1], row[-1], tuple(filter(None, row[2:-1])))
        if len(blueprint.states) > declared:
            raise NeuromataError(f"transition {number} names a state that is not in states")
    return blueprint


def _strings(value: Any, what: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise NeuromataError(f"{what} must be a list of strings")
    return value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result
