"""Our own JSON, which holds every machine exactly.

Version 2 adds probabilities, and version 3 counts and a calibration. A machine is written in the
lowest version that holds it, so that as many releases as possible read it.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import read_text
from neuromata.automata.formats.registry import Match, ReadOptions
from neuromata.automata.kind_traits import KIND_TRAITS, KindTraits, kind_of
from neuromata.automata.kinds import KINDS, kind_named
from neuromata.automata.machine import Machine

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
    if machine.is_probabilistic:
        fields |= {"version": 2, "end_probabilities": dict(machine.end_probabilities)}
    elif traits.rejecting_states:
        fields["accepting"] = [state for state in machine.states if state in machine.accepting]
    if machine.end_counts:
        fields |= {"version": 3, "end_counts": dict(machine.end_counts)}
    if machine.calibration:
        fields["calibration"] = machine.calibration.to_document()
    encode = json.JSONEncoder(ensure_ascii=False).encode
    head = "".join(f"  {encode(key)}: {encode(value)},\n" for key, value in fields.items())
    body = ",".join(f"\n    {encode(row)}" for row in _rows(machine))
    return f'{{\n{head}  "transitions": [{body}\n  ]\n}}\n'


def _rows(machine: Machine) -> Iterator[tuple[object, ...]]:
    """Yield each transition as it is stored: with its output, or its probability and count."""
    has_outputs = kind_of(machine).outputs_on_edges
    numbers = [column for column in (machine.probabilities, machine.counts) if column]
    for source, symbol, output, target in machine.transitions():
        row: tuple[object, ...] = (
            (source, symbol, output, target) if has_outputs else (source, symbol, target)
        )
        for column in numbers:
            row += (column[source, symbol],)
        yield row


def recognise(text: str, path: Path, options: ReadOptions) -> Match:
    """Tell one JSON object from a sample's records, which are an array or one on each line."""
    has_records = re.match(r"\s*(\[|\{.*\} *\n)\s*\{", text)
    return Match.NO if has_records else Match.LIKELY


def read(path: Path, options: ReadOptions) -> Blueprint:
    try:
        document = json.loads(read_text(path, options.limits), object_pairs_hook=_unique_keys)
    except RecursionError:
        raise NeuromataError("the JSON nests too deeply to be a machine") from None
    except ValueError as error:
        raise NeuromataError(f"bad JSON: {error}") from None
    return from_document(document)


def from_document(document: Any) -> Blueprint:
    """Check parsed JSON of any version, and return the machine that it describes."""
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
    blueprint.add_states(*_strings(document.get("states"), "states"))
    blueprint.inputs = _strings(document.get("inputs"), "inputs")
    if "outputs" in document:
        blueprint.outputs = _strings(document["outputs"], "outputs")
    if (ends := document.get("end_probabilities")) is not None:
        if not isinstance(ends, dict) or not ends.keys() <= blueprint.states.keys():
            raise NeuromataError("end_probabilities must give states their probabilities")
        blueprint.end_probabilities = {
            s: _probability(p, f"the end in {s!r}") for s, p in ends.items()
        }
        blueprint.accepting = {state for state, chance in ends.items() if chance}
    elif "accepting" in document or KINDS[kind].is_acceptor:
        blueprint.accepting = set(_strings(document.get("accepting"), "accepting"))
    if has_counts := "end_counts" in document:
        if ends is None or not isinstance(document["end_counts"], dict):
            raise NeuromataError("end_counts must give states their counts, with end_probabilities")
        blueprint.end_counts = document["end_counts"]
        blueprint.calibration = document.get("calibration")
    shown = document.get("state_outputs", {})
    _strings(list(shown.values()) if isinstance(shown, dict) else None, "state_outputs' values")
    blueprint.state_outputs = shown
    _add_transitions(document.get("transitions"), blueprint, KIND_TRAITS[kind], has_counts)
    return blueprint


def _add_transitions(rows: Any, blueprint: Blueprint, traits: KindTraits, has_counts: bool) -> None:
    if not isinstance(rows, list):
        raise NeuromataError("transitions must be a list")
    width = 4 if traits.outputs_on_edges else 3
    items = ["source", "input", "target", "probability"]
    if has_counts:
        items.append("count")
    declared = len(blueprint.states)
    for number, row in enumerate(rows, 1):
        if blueprint.end_probabilities is not None:
            if not isinstance(row, list) or len(row) != len(items):
                raise NeuromataError(f"transition {number} must be [{', '.join(items)}]")
            source, symbol, _ = _strings(row[:3], f"transition {number}")
            blueprint.probabilities[source, symbol] = _probability(row[3], f"transition {number}")
            if has_counts:
                blueprint.counts[source, symbol] = row[4]
            row = row[:3]
        if len(_strings(row, f"transition {number}")) != width:
            raise NeuromataError(f"transition {number} must have {width} items, not {len(row)}")
        blueprint.add(row[0], row[1], row[-1], tuple(filter(None, row[2:-1])))
        if len(blueprint.states) > declared:
            raise NeuromataError(f"transition {number} names a state that is not in states")


def _strings(value: Any, what: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise NeuromataError(f"{what} must be a list of strings")
    return value


def _probability(value: Any, what: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise NeuromataError(f"{what} needs a probability between 0 and 1")
    return float(value)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return result
