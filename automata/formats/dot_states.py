"""What a DOT graph's nodes are: which are states, which start or accept, and what they show."""

from collections import Counter

from neuromata.automata.alphabet import listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.formats import dot_labels as labels
from neuromata.automata.formats.dot_labels import unescape
from neuromata.automata.formats.dot_syntax import DotGraph
from neuromata.automata.kind_traits import KIND_TRAITS, KindTraits
from neuromata.automata.kinds import KINDS, kind_named

MARKER = "__start"
MARKER_NAMES = {"", "i", "qi", "null", "start", "init", "initial", "entry", "begin"}
_UNSEEN_SHAPES = {"none", "point", "plain", "plaintext", "note"}
_TRUE = {"true", "yes", "1"}
_LOOKS = ("color", "fillcolor", "style", "fontcolor")

Nodes = dict[str, dict[str, str]]


def traits_of(kind: str | None) -> KindTraits:
    """Those of the kind that the file or the user states, if either does."""
    return KIND_TRAITS[kind_named(kind)] if kind else KindTraits()


def is_acceptor(kind: str | None) -> bool:
    return kind is not None and KINDS[kind_named(kind)].is_acceptor


def _unseen(data: dict[str, str]) -> bool:
    return data.get("shape", "").lower() in _UNSEEN_SHAPES or "invis" in data.get("style", "")


def _accepts(data: dict[str, str]) -> bool:
    rings = data.get("peripheries", "")
    flagged = any(data.get(name, "").lower() in _TRUE for name in ("accepting", "final"))
    doubled = data.get("shape", "").lower().startswith("double")
    return flagged or doubled or (rings.isdecimal() and float(rings) > 1)


def accepting_nodes(nodes: Nodes, exits: set[str], mark: str | None) -> set[str]:
    """Those with the user's `mark`, such as color=green, or else with one of the usual ones."""
    if mark is None:
        return {node for node, data in nodes.items() if node in exits or _accepts(data)}
    name, _, value = (part.strip().lower() for part in mark.partition("="))
    found = {node for node, data in nodes.items() if value and data.get(name, "").lower() == value}
    if not found:
        raise NeuromataError(f"no state has {mark!r}; give an attribute, such as color=green")
    return found


def state_names(nodes: Nodes, by_label: bool) -> dict[str, str]:
    """Each node's name: its id, unless our writer noted another, or `by_label` its label."""
    names = {node: unescape(data.get("state") or "") or node for node, data in nodes.items()}
    if len(set(names.values())) < len(names):
        raise NeuromataError("two nodes have the same 'state' attribute")
    if by_label and not any(data.get("state") for data in nodes.values()):
        parts = {node: _label_parts(node, data) for node, data in nodes.items()}
        with_outputs = all(output for _, output in parts.values())
        shown = {
            node: name if with_outputs else unescape(" ".join(_label(node, nodes[node])))
            for node, (name, _) in parts.items()
        }
        if all(shown.values()) and len(set(shown.values())) == len(shown):
            return shown
    return names


def arrows(graph: DotGraph) -> tuple[set[str], list[str], set[str]]:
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
    helpers = {node for node in graph.nodes if node.startswith(MARKER)}
    helpers |= {node for node, data in entries.items() if _unseen(data) and node not in reading}
    if not helpers & tails:
        # Some draw the start arrow from a node that they never declare.
        for node in entries.keys() - touched:
            helpers.add(node)
            if node.lower() not in MARKER_NAMES:
                warn(
                    f"the node {node!r} has only unlabelled edges, so it is taken as a start marker"
                )
    helpers |= {
        n
        for n, data in graph.nodes.items()
        if _unseen(data) and n not in tails and n not in touched
    }
    starts = [head for tail, head, *_ in graph.edges if tail in helpers and head not in helpers]
    return (
        helpers,
        list(dict.fromkeys(starts)),
        {t for t, head, *_ in graph.edges if head in helpers},
    )


def unmarked_start(graph: DotGraph, nodes: Nodes, quiet: bool) -> list[str]:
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


def _label(node: str, data: dict[str, str]) -> list[str]:
    return labels.lines((data.get("label") or node).replace("\\N", node))


def _label_parts(node: str, data: dict[str, str]) -> tuple[str, str | None]:
    is_record = data.get("shape", "").lower() in ("record", "mrecord")
    return labels.name_and_output(" ".join(_label(node, data)), node, is_record)


def read_states(
    blueprint: Blueprint, nodes: Nodes, names: dict[str, str], marked: set[str], kind: str | None
) -> None:
    """Decide what the states' labels and double circles mean."""
    outputs = {node: _label_parts(node, data)[1] for node, data in nodes.items()}
    all_have_outputs = all(outputs.values()) and not is_acceptor(kind)
    traits = traits_of(kind)
    plain_mealy = traits.outputs_on_edges and not traits.rejecting_states
    if blueprint.transducer and not all_have_outputs and traits.outputs_on_states:
        return
    if blueprint.edges and not any(edge[2] for edge in blueprint.edges) and plain_mealy:
        blueprint.transducer = blueprint.kind is not None
    if not blueprint.transducer and (all_have_outputs or (traits.outputs_on_states and not marked)):
        for node, output in outputs.items():
            if output is None:
                output = unescape("".join(_label(node, nodes[node])[-1:]))
            if not output:
                raise NeuromataError(f"the Moore state {names[node]!r} has no output")
            blueprint.state_outputs[names[node]] = output
        if marked and kind is None:
            warn(
                "the states have outputs, so this is a Moore machine and double circles are ignored"
            )
    elif not blueprint.transducer:
        blueprint.accepting = marked
        if not marked and blueprint.kind is None and not blueprint.is_probabilistic():
            if kind is None and (rival := _rival_reading(nodes, outputs)):
                raise NeuromataError(
                    f"no state is a double circle; {rival}, or for a DFA that accepts nothing, "
                    "--kind dfa (kind=)"
                )
            warn(
                "no state is a double circle, so this DFA accepts nothing; if the states' labels "
                "are outputs, use --kind moore (kind=)"
            )
    else:
        if all_have_outputs and kind is None:
            raise NeuromataError(
                "both the edges and the states' labels have outputs, and no kind holds both; "
                "--kind mealy (kind=) keeps those of the edges"
            )
        if marked and not plain_mealy:
            if traits.outputs_on_edges or not blueprint.is_synchronous():
                blueprint.accepting = marked
            elif len(marked) < len(nodes):
                warn("double circles are ignored; --kind extended_mealy takes them as accepting")


def _rival_reading(nodes: Nodes, outputs: dict[str, str | None]) -> str | None:
    """What the author may have meant by a drawing without double circles."""
    if any(output is not None for output in outputs.values()):
        silent = [node for node, output in outputs.items() if not output]
        return f"for a Moore machine, give {listed(silent, 3)} an output"
    for name in _LOOKS:
        values = Counter(data.get(name) for data in nodes.values())
        marks = [value for value, _ in reversed(values.most_common()) if value]
        if 1 < len(values) <= 3 and marks:
            mark = f"{name}={next((value for value in marks if 'green' in value), marks[0])}"
            return f"if {mark} marks the accepting states, say --accepting {mark} (accepting=)"
    shown = Counter(tuple(_label(node, data)) for node, data in nodes.items())
    if len(shown) < len(nodes) and all(shown):
        return "if the states' labels are outputs, say --kind moore"
    return None
