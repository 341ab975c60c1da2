"""Machines in Graphviz's DOT: read as people draw them, and written as AALpy and LearnLib do.

DOT describes a drawing, so each author has other conventions. `dot_syntax` parses the graph,
`dot_states` decides what its nodes mean, and `dot_labels` splits the labels of its edges, in the
one style that fits the whole file. What a drawing cannot show, such as unused symbols, our writer
notes in attributes of the start marker.
"""

import functools
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from neuromata.automata.alphabet import listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats import dot_labels as labels
from neuromata.automata.formats import dot_states as states
from neuromata.automata.formats.dot_labels import Move, escape, unescape
from neuromata.automata.formats.dot_syntax import HTML, LONGEST_STRING, Edge, continued, parse
from neuromata.automata.formats.dot_weights import without_weights
from neuromata.automata.formats.implied import alphabets_to_state, needs_accepting_marks
from neuromata.automata.formats.registry import ReadOptions
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine

DRAWING_COMMENT = "neuromata drawing"
"""Marks the DOT of a picture, whose abridged labels must not be read as a machine."""

_START = f"{states.MARKER}0"
_OUR_FILE = re.compile(rf'digraph machine \{{\n.*\n{_START} \[label="", shape=none', re.DOTALL)
_KEYWORDS = {"node", "edge", "graph", "digraph", "subgraph", "strict"}


def read(path: Path, options: ReadOptions) -> Blueprint:
    graph = parse(text := read_text(path, options.limits))
    if graph.attributes.get("comment") == DRAWING_COMMENT:
        raise NeuromataError("this is a drawing, with abridged labels; save machines with convert")
    markers = states.marker_nodes(graph)
    nodes = {node: data for node, data in graph.nodes.items() if node not in markers}
    if not nodes:
        raise NeuromataError("the graph has no states")
    names = states.state_names(nodes, options.state_labels and options.start not in nodes)
    notes = graph.nodes.get(_START, {})
    kind = notes.get("kind") or options.kind
    blueprint = Blueprint(kind=notes.get("kind") or None)
    blueprint.add_states(*names.values())
    blueprint.starts = [names[node] for node in states.start_nodes(graph, nodes, options.start)]

    edges = [edge for edge in graph.edges if edge.tail in nodes and edge.head in nodes]
    texts = _label_lines(edges)
    # We write probabilities as attributes, so a number in one of our labels is a symbol.
    if options.labels != "whole" and not _OUR_FILE.match(text):
        texts = _unweighted(edges, texts, _START in graph.nodes, options)
    marked = {names[node] for node in states.accepting_nodes(graph, nodes, options.accepting)}
    style = _style(texts, kind, bool(marked))
    moves = _edge_moves(edges, texts, style, options)
    if style == ":" and kind is None:
        if all(symbol == output for found in moves.values() for symbol, output in found):
            # This is how OpenFst draws an acceptor.
            style, moves = "plain", {k: [(s, None) for s, _ in found] for k, found in moves.items()}
        else:
            warn("labels a:b are read as input and output; --kind dfa takes each as one symbol")
    numbers: dict[tuple[str, str, str], Any] = {}
    for tail, head, label, probability, times in edges:
        for symbol, output in moves[label]:
            if (probability and not options.ignore_weights) or times:
                own = _number(probability), _number(times)
                if numbers.setdefault((tail, symbol, head), own) != own:
                    raise NeuromataError(
                        f"the edge from {names[tail]!r} on {symbol!r} is drawn twice, with "
                        "different probabilities or counts"
                    )
            blueprint.add(names[tail], symbol, names[head], (output,) if output else ())
            if probability and not options.ignore_weights:
                blueprint.probabilities[names[tail], symbol] = _number(probability)
            if times:
                blueprint.counts[names[tail], symbol] = _number(times)

    def of_states(attribute: str) -> dict[str, Any]:
        return {
            names[n]: _number(data[attribute]) for n, data in nodes.items() if data.get(attribute)
        }

    if (ends := of_states("end_probability")) and not options.ignore_weights:
        blueprint.end_probabilities = ends
    blueprint.end_counts = of_states("end_count")
    blueprint.transducer = style != "plain" or states.traits_of(kind).outputs_on_edges
    implied = kind or ("extended_mealy" if style == ":" else None)
    states.read_states(blueprint, nodes, names, marked, implied)
    if notes.get("accepting") == "marked":
        blueprint.accepting = marked
    blueprint.inputs = _noted_alphabet(notes, "inputs", blueprint.input_alphabet())
    blueprint.outputs = _noted_alphabet(notes, "outputs", blueprint.output_alphabet())
    blueprint.calibration = _json(notes["calibration"]) if notes.get("calibration") else None
    return blueprint


def _number(text: str) -> Any:
    """Return a probability or a count. Other text stays, for the machine to refuse in its place."""
    if re.fullmatch(r"\d{1,20}", text):
        return int(text)
    with suppress(ValueError):
        return float(text)
    return text


def _label_lines(edges: list[Edge]) -> dict[str, list[str]]:
    """Return the lines of each distinct label, and refuse an edge that has none."""
    texts = {label: labels.lines(label) for label in {edge.label for edge in edges}}
    for tail, head, label, *_ in edges:
        if not texts[label]:
            raise NeuromataError(f"the edge {tail} -> {head} has no label; write ε for an ε-move")
    return texts


def _edge_moves(
    edges: list[Edge], texts: dict[str, list[str]], style: str, options: ReadOptions
) -> dict[str, list[Move]]:
    """Return the moves of each distinct label. Inputs are split as lists, where that is safe."""
    whole = {label: labels.moves(text, style, whole=True) for label, text in texts.items()}
    if options.labels == "whole":
        return whole
    split = {label: labels.moves(text, style) for label, text in texts.items()}
    if options.labels == "list":
        return {
            label: [(symbol, output) for item, output in found for symbol in labels.members(item)]
            for label, found in split.items()
        }
    if style == "stacked":
        return split
    ambiguities = (labels.ambiguity(line, style) for text in texts.values() for line in text)
    if first := min(filter(None, ambiguities), default=None):
        raise NeuromataError(first)
    if style == "plain" or split == whole:
        return split
    transitions = {(edge.tail, *move, edge.head) for edge in edges for move in split[edge.label]}
    if len({(tail, symbol) for tail, symbol, _, _ in transitions}) < len(transitions):
        warn("commas and bars in inputs are kept, because as lists they would conflict")
        return whole
    warn("commas, semicolons and bars in labels are read as lists; --labels whole keeps them")
    return split


def _unweighted(
    edges: list[Edge], texts: dict[str, list[str]], has_marker: bool, options: ReadOptions
) -> dict[str, list[str]]:
    """Return the labels' lines. Weights in them are refused, unless the user lets those go."""
    # AALpy, LearnLib and we draw a start marker, and write an output after a slash. OpenFst does
    # not, and writes a weight there.
    bare = without_weights([(e.tail, e.label) for e in edges], texts, slash_writes=has_marker)
    if bare is None or any(edge.probability for edge in edges):
        return texts
    is_stated = states.traits_of(options.kind).outputs_on_edges
    if is_stated and not any(re.search("[/:]", line) for lines in bare.values() for line in lines):
        return texts  # the numbers are the only outputs
    edge = next(edge for edge in edges if bare[edge.label] != texts[edge.label])
    place = f"the label {' '.join(texts[edge.label])!r:.60} of {edge.tail} -> {edge.head}"
    keep = "--labels whole (labels=) reads the numbers as symbols"
    if not all(bare.values()):
        raise NeuromataError(f"{place} is a probability, and a Markov chain has no inputs; {keep}")
    if not options.ignore_weights:
        raise NeuromataError(
            f"{place} carries a weight; --ignore-weights (ignore_weights=) drops them, and {keep}"
        )
    return bare


def _style(texts: dict[str, list[str]], kind: str | None, any_marked: bool) -> str:
    """Return the style that all the labels share, as `dot_labels.moves` takes it."""
    if states.is_acceptor(kind) or not texts:
        return "plain"
    joined = {label: " ".join(text) for label, text in texts.items()}
    stacked = all(k.startswith(HTML) and len(t) == 2 and "/" not in t[0] for k, t in texts.items())
    if stacked and not any_marked:
        return "stacked"
    bare = sorted(text for text in joined.values() if "/" not in text or "/" in labels.items(text))
    if not bare:
        return "/"
    if all(
        re.fullmatch(r"[^:]+:[^:]+", text) and ":" not in labels.items(text)
        for text in joined.values()
    ):
        return ":"
    if states.traits_of(kind).outputs_on_states or len(bare) == len(joined):
        return "plain"
    raise NeuromataError(
        f"some labels are input/output but {listed(bare, 3)} not; add the outputs, or take "
        "each label as one symbol with --kind dfa (kind=)"
    )


def _json(note: str) -> object:
    """Parse a note. One that is no JSON is returned as text, for the caller to refuse."""
    try:
        return json.loads(unescape(note))
    except (ValueError, RecursionError):
        return note


def _noted_alphabet(notes: dict[str, str], name: str, used: tuple[str, ...]) -> list[str]:
    declared = _json(notes.get(name) or "[]")
    if not isinstance(declared, list) or not all(isinstance(s, str) for s in declared):
        raise NeuromataError(f"the {name} of {_START} must be a JSON list of strings")
    return list(dict.fromkeys([*declared, *used]))


def write(machine: Machine) -> str:
    traits, transitions = kind_of(machine), list(machine.transitions())
    plain = not traits.outputs_on_edges
    edge_symbols = machine.inputs if plain else machine.inputs + machine.outputs
    if reserved := [symbol for symbol in edge_symbols if labels.is_epsilon(symbol, plain)]:
        raise NeuromataError(f"DOT cannot hold the symbol {reserved[0]!r}: it would read as ε")
    names_are_ids = all(map(_is_id, machine.states))
    ids = {state: state if names_are_ids else f"s{n}" for n, state in enumerate(machine.states)}
    marks, outputs = needs_accepting_marks(machine, transitions), machine.state_outputs
    on_edges = {edge: f', probability="{p!r}"' for edge, p in machine.probabilities.items()}
    on_ends = {
        state: f', end_probability="{p!r}"' for state, p in machine.end_probabilities.items()
    }
    for edge, count in (machine.counts or {}).items():
        on_edges[edge] += f", count={count}"
    for state, count in (machine.end_counts or {}).items():
        on_ends[state] += f", end_count={count}"

    lines = ["digraph machine {"]
    for state in machine.states:
        label, shape = escape(state, "|/{}<>"), "circle"
        if outputs:
            label, shape = f"{label}|{escape(outputs[state], '|{}<>')}", "record, style=rounded"
        elif marks and state in machine.accepting:
            shape = "doublecircle"
        name = "" if names_are_ids else f', state="{escape(state)}"'
        ending = on_ends.get(state, "")
        lines.append(f'{ids[state]} [label="{label}", shape={shape}{name}{ending}];')
    spelled = functools.cache(labels.spelled)
    for source, symbol, output, target in transitions:
        label = spelled(symbol, None if plain else output)
        chance = on_edges.get((source, symbol), "")
        lines.append(f'{ids[source]} -> {ids[target]} [label="{label}"{chance}];')

    notes = {}
    if traits.epsilon_moves or not (transitions and machine.accepting):
        notes["kind"] = machine.kind
    if marks and not machine.is_acceptor:
        notes["accepting"] = "marked"
    for name, alphabet in alphabets_to_state(machine, transitions, outputs.values()).items():
        notes[name] = json.dumps(alphabet, ensure_ascii=False)
    if machine.calibration:
        notes["calibration"] = json.dumps(machine.calibration.to_document(), ensure_ascii=False)
    noted = "".join(f', {name}="{escape(value)}"' for name, value in notes.items())
    lines.append(f'{_START} [label="", shape=none{noted}];'.replace("&#34;", '\\"'))
    lines += [f'{_START} -> {ids[start]} [label=""];' for start in machine.starts]
    return "\n".join([*map(continued, lines), "}", ""])


def _is_id(name: str) -> bool:
    """Return whether a name can be a node's id without quotes."""
    is_word = re.fullmatch(r"[A-Za-z]\w*|\d+", name, re.ASCII)
    return bool(is_word) and name.lower() not in _KEYWORDS and len(name) < LONGEST_STRING
