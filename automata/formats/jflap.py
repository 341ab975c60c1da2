"""JFLAP's XML, versions 4 to 7: finite automata, Mealy and Moore machines, and expressions."""

import json
import re
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree as ET

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from neuromata.automata.alphabet import EPSILON, Word, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import check_size
from neuromata.automata.formats.implied import alphabets_to_state, needs_accepting_marks
from neuromata.automata.formats.registry import ReadOptions
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine, Transition
from neuromata.automata.patterns.regex import from_regex
from neuromata.automata.patterns.syntaxes import PYTHON_ONLY

_STATE_SPACING = 140  # pixels
_STATES_PER_COLUMN = 8
_LAST_MOVES = "JFLAP stops at the last input symbol, but we also write what λ-moves write after it"


def read(path: Path, options: ReadOptions) -> Blueprint | Machine:
    check_size(path, options.limits)
    try:
        root = fromstring(path.read_bytes())
    except DefusedXmlException:
        raise NeuromataError("XML entities are refused; JFLAP never writes any") from None
    except (ET.ParseError, LookupError, ValueError) as error:
        raise NeuromataError(f"bad XML: {error}") from None
    kind = (root.findtext("type") or "").strip().lower()
    if kind == "re":
        return _read_expression(root.findtext("expression"), options)
    if kind not in ("fa", "mealy", "moore"):
        raise NeuromataError(f"the JFLAP type is {kind!r}, not 'fa', 'mealy', 'moore' or 're'")
    if len(root.findall("automaton")) > 1:
        raise NeuromataError("the file holds several machines; keep one to a file")
    # Version 4 has no <automaton> around the states.
    body = next(root.iter("automaton"), root)
    blueprint = Blueprint(transducer=kind == "mealy", kind=root.get("kind"))
    names = _read_states(body, kind, blueprint)

    if len(blueprint.starts) > 1 and options.start is None:
        warn(f"JFLAP keeps only the last of several initial states, {blueprint.starts[-1]!r}")
        del blueprint.starts[:-1]
    _read_transitions(body, kind, names, options.labels or root.get("labels"), blueprint)
    for name in ("inputs", "outputs"):
        if declared := root.get(name):
            setattr(blueprint, name, _alphabet(declared))
    return blueprint


def _read_transitions(
    body: ET.Element, kind: str, names: dict[str, str], style: str | None, blueprint: Blueprint
) -> None:
    """Add the transitions. One that reads several letters becomes a chain through new states."""
    links: dict[tuple[str, str], str] = {}
    for transition in body.findall("transition"):
        ends = [(transition.findtext(end) or "").strip() for end in ("from", "to")]
        if strays := [end for end in ends if end not in names]:
            raise NeuromataError(f"a transition names the state id {strays[0]!r}, which is missing")
        output = transition.findtext("transout") if kind == "mealy" else None
        for word in _words(transition.findtext("read") or "", style, kind):
            if kind == "moore" and len(word) != 1:
                raise NeuromataError(
                    f"a Moore transition must read one letter, not {''.join(word)!r}; "
                    "--labels whole (labels=) takes it as one symbol"
                )
            source = names[ends[0]]
            for letter in word[:-1]:
                if (source, letter) not in links:
                    links[source, letter] = blueprint.new_state(f"{source}.{letter}")
                    blueprint.add(source, letter, links[source, letter])
                source = links[source, letter]
            last = word[-1] if word else EPSILON
            blueprint.add(source, last, names[ends[1]], (output,) if output else ())
    if links:
        warn(
            "reads of several letters are taken letter by letter, as JFLAP does; --labels whole "
            "makes each one symbol, and --labels list splits it at commas (labels=)"
        )
        if kind == "mealy":
            blueprint.accepting = set(names.values())
    if kind == "mealy" and any(not symbol and output for _, symbol, output, _ in blueprint.edges):
        warn(_LAST_MOVES)


def _read_expression(text: str | None, options: ReadOptions) -> Machine:
    """Read a pattern in textbook syntax, with ! or nothing for the empty word, and no escapes."""
    if text is None:
        raise NeuromataError("the file has no <expression>")
    spellings = {"!": "ε"} | {sign: "\\" + sign for sign in PYTHON_ONLY}
    pattern = text.translate(str.maketrans(spellings))
    return from_regex(pattern, options.inputs, syntax="textbook", limits=options.limits)


def _read_states(body: ET.Element, kind: str, blueprint: Blueprint) -> dict[str, str]:
    """Add the states, and return their names by id. A shared name gains the id."""
    elements = [element for element in body if element.tag in ("state", "block")]
    uses = Counter(element.get("name") for element in elements)
    names: dict[str, str] = {}
    accepting, initial = set(), []
    for element in elements:
        key, name = element.get("id", "").strip(), element.get("name")
        if key in names:
            raise NeuromataError(f"two states have the id {key!r}")
        if not name:
            name = f"q{key}"
        elif uses[name] > 1:
            name = f"{name}#{key}"
        names[key] = name = blueprint.new_state(name)
        if element.find("initial") is not None:
            initial.append((len(key), key, name))
        if element.find("final") is not None:
            accepting.add(name)
        if kind == "moore":
            if not (output := element.findtext("output")):
                raise NeuromataError(f"the Moore state {name!r} has no output")
            blueprint.state_outputs[name] = output
    blueprint.starts = [name for _, _, name in sorted(initial)]  # JFLAP reads in order of id
    blueprint.accepting = accepting if kind == "fa" else None
    return names


def _words(read: str, style: str | None, kind: str) -> list[Word]:
    """Return the words that one <read> stands for. `style` is the option `labels`."""
    if style == "whole":
        return [(read,) if read else ()]
    if style == "list" and read.strip(","):
        return [(item.strip(),) if item.strip() else () for item in read.split(",")]
    if kind != "fa" or "[" not in read:
        return [tuple(read)]
    # Wherever a bracket stands, JFLAP takes the first and third letters after it as a range.
    after = read.partition("[")[2]
    if len(after) < 3:
        warn(f"JFLAP fails on the read {read!r}, for its bracket; here it is plain text")
        return [tuple(read)]
    if not re.fullmatch(r"\[.-.\]", read) or after[0] > after[2]:
        warn(f"{read!r} is read as the range from {after[0]!r} to {after[2]!r}, as in JFLAP")
    return [(chr(code),) for code in range(ord(after[0]), ord(after[2]) + 1)]


def _alphabet(text: str) -> list[str]:
    try:
        return list(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise NeuromataError("the alphabets on <structure> must be JSON lists") from None


def _check(machine: Machine, transitions: list[Transition]) -> None:
    """Refuse what the file cannot hold, and warn where JFLAP would compute something else."""
    if not machine.is_acceptor and needs_accepting_marks(machine, transitions):
        raise NeuromataError("JFLAP's Mealy machines cannot hold states that do not accept")
    if len(machine.starts) > 1:
        raise NeuromataError("JFLAP cannot hold several start states; convert to a DFA first")
    names = (*machine.states, *machine.inputs, *machine.outputs)
    if unfit := [name for name in names if re.search("[\0-\x1f\ud800-\udfff\ufffe\uffff]", name)]:
        raise NeuromataError(f"XML cannot hold the control character in {listed(unfit)}")
    if bracketed := _bracketed(machine):
        warn(f"JFLAP takes a bracket as the start of a range, so it will misread {bracketed[0]!r}")
    if any(not t.input and t.output for t in transitions):
        warn(_LAST_MOVES)
    for short, long in pairwise(sorted(machine.inputs)):
        if long.startswith(short):
            warn(f"JFLAP reads letter by letter, so it may take {long!r} to begin with {short!r}")
            break


def _bracketed(machine: Machine) -> list[str]:
    """Return the inputs that JFLAP would take for ranges, as it does only in acceptors."""
    return [symbol for symbol in machine.inputs if "[" in symbol and machine.is_acceptor]


def write(machine: Machine) -> str:
    transitions, traits = list(machine.transitions()), kind_of(machine)
    _check(machine, transitions)
    # JFLAP passes over attributes that it does not know, so these keep what it has no place for.
    root = ET.Element("structure")
    if traits.epsilon_moves:
        root.set("kind", machine.kind)
    if _bracketed(machine) or any(len(symbol) > 1 for symbol in machine.inputs):
        root.set("labels", "whole")
    for name, alphabet in alphabets_to_state(machine, transitions).items():
        root.set(name, json.dumps(alphabet))
    transducer_type = "mealy" if traits.outputs_on_edges else "moore"
    _children(root, type="fa" if machine.is_acceptor else transducer_type)
    body = ET.SubElement(root, "automaton")
    ids = {state: str(number) for number, state in enumerate(machine.states)}
    shown, places = machine.state_outputs, _layout(machine)
    for state in machine.states:
        element = ET.SubElement(body, "state", id=ids[state], name=state)
        _children(element, x=f"{places[state][0]:.1f}", y=f"{places[state][1]:.1f}")
        if state in machine.starts:
            ET.SubElement(element, "initial")
        if machine.is_acceptor and state in machine.accepting:
            ET.SubElement(element, "final")
        if shown:
            _children(element, output=shown[state])
    for source, symbol, output, target in transitions:
        element = ET.SubElement(body, "transition")
        _children(element, **{"from": ids[source], "to": ids[target], "read": symbol})
        if not machine.is_acceptor:
            _children(element, transout=output)
    ET.indent(root, "\t")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ET.tostring(root, encoding="unicode")}\n'


def _children(parent: ET.Element, **texts: str) -> None:
    for tag, text in texts.items():
        ET.SubElement(parent, tag).text = text


def _layout(machine: Machine) -> dict[str, tuple[float, float]]:
    """Place states in columns by distance from the start, staggered so that edges miss them."""
    successors = defaultdict(list)
    for transition in machine.transitions():
        successors[transition.source].append(transition.target)
    layers, seen = [list(machine.starts)], set(machine.starts)
    while layer := list(
        dict.fromkeys(t for s in layers[-1] for t in successors[s] if t not in seen)
    ):
        seen.update(layer)
        layers.append(layer)
    layers.append([state for state in machine.states if state not in seen])
    columns = [
        layer[top : top + _STATES_PER_COLUMN]
        for layer in layers
        for top in range(0, len(layer), _STATES_PER_COLUMN)
    ]
    return {
        state: (_STATE_SPACING * (x + 0.6 + y % 2 / 4), _STATE_SPACING * (y + 0.6 + x % 2 / 2))
        for x, column in enumerate(columns)
        for y, state in enumerate(column)
    }
