"""Our own JSON, which holds every machine exactly.

Version 2 adds probabilities, and version 3 counts and a calibration. A machine is written in the
lowest version that holds it, so that as many releases as possible read it.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import read_text
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.kind_traits import KIND_TRAITS, kind_of
from neuromata.automata.kinds import KINDS, kind_named
from neuromata.automata.machine import Machine
from neuromata.automata.probabilistic import ProbabilisticDFA

FORMAT = "neuromata-machine"
VERSION = 3

_FIELDS = {"format", "version", "kind", "inputs", "outputs", "states", "starts", "accepting"}
_FIELDS |= {"state_outputs", "transitions", "end_probabilities", "end_counts", "calibration"}


def write(machine: Machine) -> str:
    fields: dict[str, object] = {"format": FORMAT, "version": 1, "kind": machine.kind}
    fields["inputs"] = machine.inputs
    if not machine.is_acceptor:
        fields["outputs"] = machine.outputs
    fields |= {"states": machine.states, "starts": machine.starts}
    traits = kind_of(machine)
    if traits.outputs_on_states:
        fields["state_outputs"] = machine.state_outputs
    if traits.rejecting_states:
        fields["accepting"] = [state for state in machine.states if state in machine.accepting]
    rows: Iterable[tuple[object, ...]] = machine.transitions()
    if isinstance(machine, ProbabilisticDFA):
        del fields["accepting"]
        fields |= {"version": 2, "end_probabilities": dict(machine.end_probabilities)}
        chances = machine.probabilities
        rows = ((s, read, target, chances[s, read]) for s, read, _, target in machine.transitions())
        if machine.end_counts and (counts := machine.counts) is not None:
            fields |= {"version": 3, "end_counts": dict(machine.end_counts)}
            rows = ((*row, count) for row, count in zip(rows, counts.values(), strict=True))
        if machine.calibration:
            fields["calibration"] = machine.calibration.to_document()
    elif not traits.outputs_on_edges:
        rows = ((t.source, t.input, t.target) for t in machine.transitions())
    encode = json.JSONEncoder(ensure_ascii=False).encode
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
    if document.get("version") not in range(1, VERSION + 1):
        raise NeuromataError(
            f"format version {document.get('version')!r} is newer than or unknown to this "
            f"release, which reads up to version {VERSION}; upgrade neuromata"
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
    if (ends := document.get("end_probabilities")) is not None:
        if not isinstance(ends, dict) or not ends.keys() <= set(states):
            raise NeuromataError("end_probabilities must give states their probabilities")
        blueprint.end_probabilities = {s: _number(p, f"the end in {s!r}") for s, p in ends.items()}
        blueprint.accepting = {state for state, chance in ends.items() if chance}
    elif "accepting" in document or KINDS[kind].is_acceptor:
        blueprint.accepting = set(_strings(document.get("accepting"), "accepting"))
    if counted := "end_counts" in document:
        if ends is None or not isinstance(document["end_counts"], dict):
            raise NeuromataError("end_counts must give states their counts, with end_probabilities")
        blueprint.end_counts = document["end_counts"]
        blueprint.calibration = document.get("calibration")
    shown = document.get("state_outputs", {})
    _strings(list(shown.values()) if isinstance(shown, dict) else None, "state_outputs' values")
    blueprint.state_outputs = shown
    rows, width = document.get("transitions"), 3 + KIND_TRAITS[kind].outputs_on_edges
    if not isinstance(rows, list):
        raise NeuromataError("transitions must be a list")
    declared = len(blueprint.states)
    for number, row in enumerate(rows, 1):
        if ends is not None:
            if not isinstance(row, list) or len(row) != 4 + counted:
                items = "source, input, target, probability" + ", count" * counted
                raise NeuromataError(f"transition {number} must be [{items}]")
            source, symbol, _ = _strings(row[:3], f"transition {number}")
            blueprint.probabilities[source, symbol] = _number(row[3], f"transition {number}")
            if counted:
                blueprint.counts[source, symbol] = row[4]
            row = row[:3]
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


def _number(value: Any, what: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise NeuromataError(f"{what} needs a probability between 0 and 1")
    return float(value)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result
