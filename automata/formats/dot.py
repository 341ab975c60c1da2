"""Machines in DOT: read as people draw them."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from neuromata.automata.alphabet import listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats import dot_labels as labels
from neuromata.automata.formats import dot_states as states
from neuromata.automata.formats.dot_labels import Move, unescape
from neuromata.automata.formats.dot_syntax import HTML, Edge, parse
from neuromata.automata.formats.dot_weights import without_weights
from neuromata.automata.formats.options import ReadOptions

DRAWING_COMMENT = "neuromata drawing"
_OURS = re.compile(r'digraph machine \{\n.*\n__start0 \[label="", shape=none', re.DOTALL)
"""What we write has its probabilities as attributes, so a number in its labels is a symbol."""


def read(path: Path, options: ReadOptions) -> Blueprint:
    graph = parse(text := read_text(path, options.limits))
    if graph.attributes.get("comment") == DRAWING_COMMENT:
        raise NeuromataError("this is a drawing, with abridged labels; save machines with convert")
    helpers, starts, exits = states.arrows(graph)
    nodes = {node: data for node, data in graph.nodes.items() if node not in helpers}
    if not nodes:
        raise NeuromataError("the graph has no states")
    names = states.state_names(nodes, options.state_labels and options.start not in nodes)
    # What a picture cannot show, our writer notes on the start marker.
    notes = graph.nodes.get(f"{states.MARKER}0", {})
    kind = notes.get("kind") or options.kind
    blueprint = Blueprint(kind=notes.get("kind") or None)
    blueprint.add_states(*names.values())
    starts = starts or states.unmarked_start(graph, nodes, quiet=options.start is not None)
    blueprint.starts = [names[node] for node in starts]

    edges = [edge for edge in graph.edges if edge[0] in nodes and edge[1] in nodes]
    texts = _label_lines(edges)
    if options.labels != "whole" and not _OURS.match(text):
        texts = _unweighted(edges, texts, f"{states.MARKER}0" in graph.nodes, options)
    marked = {names[node] for node in states.accepting_nodes(nodes, exits, options.accepting)}
    moves, style = _edge_moves(edges, texts, kind, bool(marked), options)
    for tail, head, label, chance, times in edges:
        for symbol, output in moves[label]:
            blueprint.add(names[tail], symbol, names[head], (output,) if output else ())
            if chance and not options.ignore_weights:
                blueprint.probabilities[names[tail], symbol] = _probability(chance)
            if times:
                blueprint.counts[names[tail], symbol] = _count(times)
    ends = {
        names[n]: data["end_probability"]
        for n, data in nodes.items()
        if data.get("end_probability")
    }
    if ends and not options.ignore_weights:
        blueprint.end_probabilities = {state: _probability(text) for state, text in ends.items()}
    blueprint.end_counts = {
        names[n]: _count(data["end_count"]) for n, data in nodes.items() if data.get("end_count")
    }
    blueprint.transducer = style != "plain" or states.traits_of(kind).outputs_on_edges
    implied = kind or ("extended_mealy" if style == ":" else None)
    states.read_states(blueprint, nodes, names, marked, implied)
    if notes.get("accepting") == "marked":
        blueprint.accepting = marked
    blueprint.inputs = _noted(notes, "inputs", blueprint.input_alphabet())
    blueprint.outputs = _noted(notes, "outputs", blueprint.output_alphabet())
    blueprint.calibration = _json(notes["calibration"]) if notes.get("calibration") else None
    return blueprint


def _probability(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise NeuromataError(f"expected a probability but found {text[:40]!r}") from None


def _count(text: str) -> int | str:
    """Other text stays as it is: it is an error only in a machine that has probabilities."""
    return int(text) if re.fullmatch(r"\d{1,20}", text) else text


def _label_lines(edges: list[Edge]) -> dict[str, list[str]]:
    texts = {label: labels.lines(label) for label in {edge[2] for edge in edges}}
    for tail, head, label, *_ in edges:
        if not texts[label]:
            raise NeuromataError(f"the edge {tail} -> {head} has no label; write ε for an ε-move")
    return texts


def _edge_moves(
    edges: list[Edge],
    texts: dict[str, list[str]],
    kind: str | None,
    any_marked: bool,
    options: ReadOptions,
) -> tuple[dict[str, list[Move]], str]:
    """Each distinct label's moves, in the one style that fits the whole file, and that style."""
    style = _style(texts, kind, any_marked)
    split: Callable[[list[str], bool], list[Move]] = {
        "plain": labels.plain_moves,
        "stacked": labels.stacked_moves,
    }.get(style) or labels.paired_moves(style)
    whole = {label: split(text, True) for label, text in texts.items()}
    moves = whole if options.labels == "whole" else {k: split(t, False) for k, t in texts.items()}
    if options.labels == "list":
        moves = {
            k: [(s, out) for read, out in found for s in labels.members(read)]
            for k, found in moves.items()
        }
    elif options.labels is None and style != "stacked":
        reads = [
            line if style == "plain" else line.partition(style)[0]
            for t in texts.values()
            for line in t
        ]
        if doubts := sorted(filter(None, (labels.doubt(text, style == "plain") for text in reads))):
            raise NeuromataError(doubts[0])
    if style in "/:" and options.labels is None and moves != whole:
        listings = {(t, move, h) for t, h, label, *_ in edges for move in moves[label]}
        if len({(tail, move[0]) for tail, move, _ in listings}) < len(listings):
            warn("commas and bars in inputs are kept, because as lists they would conflict")
            moves = whole
        else:
            warn(
                "commas, semicolons and bars in labels are read as lists; --labels whole keeps them"
            )
    if style == ":" and kind is None and all(a == b for found in moves.values() for a, b in found):
        return {label: [(a, None) for a, _ in found] for label, found in moves.items()}, "plain"
    if style == ":" and kind is None:
        warn("labels a:b are read as input and output; --kind dfa takes each as one symbol")
    return moves, style


def _unweighted(
    edges: list[Edge], texts: dict[str, list[str]], has_marker: bool, options: ReadOptions
) -> dict[str, list[str]]:
    """The labels' lines, provided that they carry no weights or the user lets those go."""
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
    """What is no JSON stays text, which no reader of a note accepts."""
    try:
        return json.loads(unescape(note))
    except (ValueError, RecursionError):
        return note


def _noted(notes: dict[str, str], name: str, used: tuple[str, ...]) -> list[str]:
    declared = _json(notes.get(name) or "[]")
    if not isinstance(declared, list) or not all(isinstance(s, str) for s in declared):
        raise NeuromataError(f"the {name} of {states.MARKER}0 must be a JSON list of strings")
    return list(dict.fromkeys([*declared, *used]))
