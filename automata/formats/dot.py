"""Machines in DOT: read as people draw them, written as AALpy and LearnLib do."""

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path

from neuromata.automata.alphabet import listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats import dot_labels as labels
from neuromata.automata.formats.dot_labels import Move, escape, unescape
from neuromata.automata.formats.dot_syntax import HTML, DotGraph, parse
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.machine import Machine

DRAWING_COMMENT = "neuromata drawing"

_MARKER = "__start"
_MARKER_NAMES = {"", "i", "qi", "null", "start", "init", "initial", "entry", "begin"}
_UNSEEN_SHAPES = {"none", "point", "plain", "plaintext", "note"}
_TRUE = {"true", "yes", "1"}
_KEYWORDS = {"node", "edge", "graph", "digraph", "subgraph", "strict"}


def read(path: Path, options: ReadOptions) -> Blueprint:
    graph = parse(read_text(path, options.limits))
    if graph.attributes.get("comment") == DRAWING_COMMENT:
        raise NeuromataError("this is a drawing, with abridged labels; save machines with convert")
    helpers, starts, exits = _arrows(graph)
    nodes = {node: data for node, data in graph.nodes.items() if node not in helpers}
    if not nodes:
        raise NeuromataError("the graph has no states")
    names = {node: unescape(data.get("state") or "") or node for node, data in nodes.items()}
    if len(set(names.values())) < len(names):
        raise NeuromataError("two nodes have the same 'state' attribute")
    # What a picture cannot show, our writer notes on the start marker.
    notes = graph.nodes.get(f"{_MARKER}0", {})
    kind = notes.get("kind") or options.kind
    blueprint = Blueprint(kind=notes.get("kind") or None)
    blueprint.add_states(*names.values())
    starts = starts or _unmarked_start(graph, nodes, quiet=options.start is not None)
    blueprint.starts = [names[node] for node in starts]

    edges = [edge for edge in graph.edges if edge[0] in nodes and edge[1] in nodes]
    marked = {names[node] for node, data in nodes.items() if node in exits or _accepts(data)}
    moves, style = _edge_moves(edges, kind, bool(marked), options)
    for tail, head, label in edges:
        for symbol, output in moves[label]:
            blueprint.add(names[tail], symbol, names[head], (output,) if output else ())
    blueprint.transducer = style != "plain" or (kind or "").endswith("mealy")
    shown = {names[node]: _state_label(node, data) for node, data in nodes.items()}
    _read_states(blueprint, shown, marked, kind or ("extended_mealy" if style == ":" else None))
    if notes.get("accepting") == "marked":
        blueprint.accepting = marked
    blueprint.inputs = _noted(notes, "inputs", blueprint.input_alphabet())
    blueprint.outputs = _noted(notes, "outputs", blueprint.output_alphabet())
    return blueprint


def _unseen(data: dict[str, str]) -> bool:
    return data.get("shape", "").lower() in _UNSEEN_SHAPES or "invis" in data.get("style", "")


def _accepts(data: dict[str, str]) -> bool:
    rings = data.get("peripheries", "")
    flagged = any(data.get(name, "").lower() in _TRUE for name in ("accepting", "final"))
    doubled = data.get("shape", "").lower().startswith("double")
    return flagged or doubled or (rings.isdecimal() and float(rings) > 1)


def _arrows(graph: DotGraph) -> tuple[set[str], list[str], set[str]]:
    """The nodes that are no states, the states that they point at, and those pointing at them."""
    tails, heads = {edge[0] for edge in graph.edges}, {edge[1] for edge in graph.edges}
    visible = set(filter(labels.lines, {edge[2] for edge in graph.edges}))
    labelled = [edge for edge in graph.edges if edge[2] in visible]
    reading = {edge[0] for edge in labelled if edge[2].strip().lower() not in ("start", "initial")}
    touched = {node for edge in labelled for node in edge[:2]}
    entries = {
        n: data
        for n, data in graph.nodes.items()
        if n in tails and n not in heads and not _accepts(data)
    }
    helpers = {node for node in graph.nodes if node.startswith(_MARKER)}
    helpers |= {node for node, data in entries.items() if _unseen(data) and node not in reading}
    if not helpers & tails:
        # Some draw the start arrow from a node that they never declare.
        for node in entries.keys() - touched:
            helpers.add(node)
            if node.lower() not in _MARKER_NAMES:
                warn(
                    f"the node {node!r} has only unlabelled edges, so it is taken as a start marker"
                )
    helpers |= {
        n
        for n, data in graph.nodes.items()
        if _unseen(data) and n not in tails and n not in touched
    }
    starts = [head for tail, head, _ in graph.edges if tail in helpers and head not in helpers]
    return (
        helpers,
        list(dict.fromkeys(starts)),
        {t for t, head, _ in graph.edges if head in helpers},
    )


def _unmarked_start(graph: DotGraph, nodes: dict[str, dict[str, str]], quiet: bool) -> list[str]:
    flagged = [
        node
        for node, data in nodes.items()
        if node == graph.attributes.get("root")
        or any(data.get(name, "").lower() in _TRUE for name in ("initial", "start", "root"))
    ]
    if flagged:
        return flagged
    bold = [node for node, data in nodes.items() if "bold" in data.get("style", "")]
    start, why = (bold[0], "only bold") if len(bold) == 1 else (next(iter(nodes)), "first")
    if not quiet:
        warn(
            f"no start state is marked, so the {why} state, {start!r}, is assumed; "
            "name another with --start (start=)"
        )
    return [start]


def _edge_moves(
    edges: list[tuple[str, str, str]], kind: str | None, any_marked: bool, options: ReadOptions
) -> tuple[dict[str, list[Move]], str]:
    """Each distinct label's moves, in the one style that fits the whole file, and that style."""
    texts = {label: labels.lines(label) for label in {edge[2] for edge in edges}}
    for tail, head, label in edges:
        if not texts[label]:
            raise NeuromataError(f"the edge {tail} -> {head} has no label; write ε for an ε-move")
    if all(re.fullmatch(r"[^/:]+:[^/:]+(/[-+.\de]+)?", t[0]) for t in texts.values()) and any(
        labels.WEIGHT.fullmatch(re.split("[/:]", t[0])[-1]) for t in texts.values()
    ):
        if not options.ignore_weights:
            raise NeuromataError("the labels carry weights; drop them with --ignore-weights")
        texts = {label: [re.sub(r"[/:][-+.\de]+$", "", t[0])] for label, t in texts.items()}
    style = _style(texts, kind, any_marked)
    split: Callable[[list[str], bool], list[Move]] = {
        "plain": labels.plain_moves,
        "stacked": labels.stacked_moves,
    }.get(style) or labels.paired_moves(style)
    whole = {label: split(text, True) for label, text in texts.items()}
    moves = whole if options.labels == "whole" else {k: split(t, False) for k, t in texts.items()}
    if style in "/:" and options.labels is None and moves != whole:
        listings = {(t, move, h) for t, h, label in edges for move in moves[label]}
        if len({(tail, move[0]) for tail, move, _ in listings}) < len(listings):
            warn("commas and bars in inputs are kept, because as lists they would conflict")
            moves = whole
        else:
            warn(
                "commas, semicolons and bars in labels are read as lists; --labels whole keeps them"
            )
    written = [output or "" for found in moves.values() for _, output in found]
    if kind is None and written and all(map(labels.WEIGHT.fullmatch, written)):
        warn("every output is a decimal number; if these are weights, a machine cannot hold them")
    if style == ":" and kind is None and all(a == b for found in moves.values() for a, b in found):
        return {label: [(a, None) for a, _ in found] for label, found in moves.items()}, "plain"
    if style == ":" and kind is None:
        warn("labels a:b are read as input and output; --kind dfa takes each as one symbol")
    return moves, style


def _style(texts: dict[str, list[str]], kind: str | None, any_marked: bool) -> str:
    if kind in ("dfa", "nfa") or not texts:
        return "plain"
    joined = {label: " ".join(text) for label, text in texts.items()}
    stacked = all(k.startswith(HTML) and len(t) == 2 and "/" not in t[0] for k, t in texts.items())
    if stacked and not any_marked:
        return "stacked"
    bare = sorted(text for text in joined.values() if "/" not in text or text == "/")
    if not bare:
        return "/"
    if all(re.fullmatch(r"[^:]+:[^:]+", text) for text in joined.values()):
        return ":"
    if kind == "moore" or len(bare) == len(joined):
        return "plain"
    raise NeuromataError(
        f"some labels are input/output but {listed(bare, 3)} not; add the outputs, or take "
        "each label as one symbol with --kind dfa (kind=)"
    )


def _state_label(node: str, data: dict[str, str]) -> list[str]:
    return labels.lines((data.get("label") or node).replace("\\N", node))


def _read_states(
    blueprint: Blueprint, shown: dict[str, list[str]], marked: set[str], kind: str | None
) -> None:
    """Decide what the states' labels and double circles mean."""
    outputs = {state: labels.state_output(label) for state, label in shown.items()}
    all_have_outputs = all(outputs.values()) and kind not in ("dfa", "nfa")
    if blueprint.transducer and not all_have_outputs and kind == "moore":
        return
    if blueprint.edges and not any(edge[2] for edge in blueprint.edges) and kind == "mealy":
        blueprint.transducer = blueprint.kind is not None
    if not blueprint.transducer and (all_have_outputs or (kind == "moore" and not marked)):
        blueprint.state_outputs = {
            state: output or unescape("".join(shown[state][-1:]))
            for state, output in outputs.items()
        }
        if marked and kind is None:
            warn(
                "the states have outputs, so this is a Moore machine and double circles are ignored"
            )
    elif not blueprint.transducer:
        blueprint.accepting = marked
        if not marked and blueprint.kind is None:
            warn(
                "no state is a double circle, so this DFA accepts nothing; if the states' labels "
                "are outputs, use --kind moore (kind=)"
            )
    else:
        if all_have_outputs and kind is None:
            warn("the edges have outputs, so those in the states' labels are ignored")
        if marked and kind != "mealy":
            if kind == "extended_mealy" or not blueprint.is_synchronous():
                blueprint.accepting = marked
            elif len(marked) < len(shown):
                warn("double circles are ignored; --kind extended_mealy takes them as accepting")


def _noted(notes: dict[str, str], name: str, used: tuple[str, ...]) -> list[str]:
    try:
        declared = json.loads(unescape(notes.get(name) or "[]"))
    except (ValueError, RecursionError):
        declared = None
    if not isinstance(declared, list) or not all(isinstance(s, str) for s in declared):
        raise NeuromataError(f"the {name} of {_MARKER}0 must be a JSON list of strings")
    return list(dict.fromkeys([*declared, *used]))


def write(machine: Machine) -> str:
    plain = not machine.kind.endswith("mealy")
    edge_symbols = machine.inputs + (() if plain else machine.outputs)
    if reserved := [symbol for symbol in edge_symbols if labels.is_epsilon(symbol, plain)]:
        raise NeuromataError(f"DOT cannot hold the symbol {reserved[0]!r}: it would read as ε")
    states = machine.states
    simple = all(
        re.fullmatch(r"[A-Za-z]\w*|\d+", state, re.ASCII) and state.lower() not in _KEYWORDS
        for state in states
    )
    ids = {state: state if simple else f"s{number}" for number, state in enumerate(states)}
    transitions = list(machine.transitions())
    resting = set(states) - {t.source for t in transitions if not t.input}
    marks = machine.is_acceptor or (
        machine.kind == "extended_mealy" and machine.accepting != resting
    )
    shown = machine.state_outputs

    lines = ["digraph machine {"]
    for state in states:
        label, shape = escape(state, "|/{}<>"), "circle"
        if shown:
            label, shape = f"{label}|{escape(shown[state], '|{}<>')}", "record, style=rounded"
        elif marks and state in machine.accepting:
            shape = "doublecircle"
        name = "" if simple else f', state="{escape(state)}"'
        lines.append(f'{ids[state]} [label="{label}", shape={shape}{name}];')
    spelled = functools.cache(labels.spelled)
    for source, symbol, output, target in transitions:
        label = spelled(symbol, None if plain else output)
        lines.append(f'{ids[source]} -> {ids[target]} [label="{label}"];')

    notes = {}
    if machine.kind in ("nfa", "extended_mealy") or not (transitions and machine.accepting):
        notes["kind"] = machine.kind
    if marks and not machine.is_acceptor:
        notes["accepting"] = "marked"
    if machine.inputs != tuple(sorted({t.input for t in transitions} - {""})):
        notes["inputs"] = json.dumps(machine.inputs, ensure_ascii=False)
    if machine.outputs != tuple(sorted({*(t.output for t in transitions), *shown.values()} - {""})):
        notes["outputs"] = json.dumps(machine.outputs, ensure_ascii=False)
    noted = "".join(
        f', {name}="{escape(value)}"'.replace("&#34;", '\\"') for name, value in notes.items()
    )
    lines.append(f'{_MARKER}0 [label="", shape=none{noted}];')
    lines += [f'{_MARKER}0 -> {ids[start]} [label=""];' for start in machine.starts]
    return "\n".join([*lines, "}", ""])
