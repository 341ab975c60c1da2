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
_BARE_SHAPES = {"none", "point", "plain", "plaintext", "note"}

Nodes = dict[str, dict[str, str]]
"""The attributes of each node that is a state."""


def traits_of(kind: str | None) -> KindTraits:
    """Return the traits of the kind that the file or the user states, or none if neither does."""
    return KIND_TRAITS[kind_named(kind)] if kind else KindTraits()


def is_acceptor(kind: str | None) -> bool:
    return kind is not None and KINDS[kind_named(kind)].is_acceptor


def _has_no_outline(data: dict[str, str]) -> bool:
    return data.get("shape", "").lower() in _BARE_SHAPES or "invis" in data.get("style", "")


def _has_flag(data: dict[str, str], *names: str) -> bool:
    return any(data.get(name, "").lower() in ("true", "yes", "1") for name in names)


def _looks_accepting(data: dict[str, str]) -> bool:
    rings = data.get("peripheries", "")
    doubled = data.get("shape", "").lower().startswith("double")
    return (
        doubled or _has_flag(data, "accepting", "final") or (rings.isdecimal() and float(rings) > 1)
    )


def accepting_nodes(graph: DotGraph, nodes: Nodes, mark: str | None) -> set[str]:
    """Return the nodes with the user's `mark`, such as color=green, or else with a usual one."""
    if mark is None:
        exits = {edge.tail for edge in graph.edges if edge.head not in nodes}
        return {node for node, data in nodes.items() if node in exits or _looks_accepting(data)}
    name, _, value = (part.strip().lower() for part in mark.partition("="))
    found = {node for node, data in nodes.items() if value and data.get(name, "").lower() == value}
    if not found:
        raise NeuromataError(f"no state has {mark!r}; give an attribute, such as color=green")
    return found


def state_names(nodes: Nodes, by_label: bool) -> dict[str, str]:
    """Return the name that our writer noted for each node, or else its label or its id."""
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


def marker_nodes(graph: DotGraph) -> set[str]:
    """Return the nodes that are no states: the free ends of start and exit arrows, and captions."""
    tails, heads = {edge.tail for edge in graph.edges}, {edge.head for edge in graph.edges}
    visible = set(filter(labels.lines, {edge.label for edge in graph.edges}))
    labelled = [edge for edge in graph.edges if edge.label in visible]
    reading = {e.tail for e in labelled if e.label.strip().lower() not in ("start", "initial")}
    touched = {node for edge in labelled for node in (edge.tail, edge.head)}
    sources = {node for node in tails - heads if not _looks_accepting(graph.nodes[node])}
    bare = {node for node, data in graph.nodes.items() if _has_no_outline(data)}
    markers = {node for node in graph.nodes if node.startswith(MARKER)}
    markers |= (sources & bare) - reading
    if not markers & tails:
        # Some draw the start arrow from a node that they never declare.
        for node in sorted(sources - touched):
            markers.add(node)
            if node.lower() not in MARKER_NAMES:
                warn(
                    f"the node {node!r} has only unlabelled edges, so it is taken as a start marker"
                )
    return markers | (bare - tails - touched)


def start_nodes(graph: DotGraph, nodes: Nodes, stated: str | None) -> list[str]:
    """Return the nodes that are marked as starts. Else guess one, and warn unless one is stated."""
    if entered := [e.head for e in graph.edges if e.tail not in nodes and e.head in nodes]:
        return list(dict.fromkeys(entered))
    root = graph.attributes.get("root")
    if flagged := [
        n for n in nodes if n == root or _has_flag(nodes[n], "initial", "start", "root")
    ]:
        return flagged
    bold = [node for node, data in nodes.items() if "bold" in data.get("style", "")]
    start, why = (bold[0], "only bold") if len(bold) == 1 else (next(iter(nodes)), "first")
    if stated is None:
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
    """Decide what the states' labels and double circles mean, and note it in the blueprint.

    `marked` has the states that are drawn as accepting. The stated `kind` settles what is in doubt;
    a drawing that is clearly of another kind is read as that, and converted afterwards.
    """
    outputs = {node: _label_parts(node, data)[1] for node, data in nodes.items()}
    all_have_outputs = all(outputs.values()) and not is_acceptor(kind)
    traits = traits_of(kind)
    plain_mealy = traits.outputs_on_edges and not traits.rejecting_states
    if blueprint.transducer and not all_have_outputs and traits.outputs_on_states:
        return
    if plain_mealy and blueprint.edges and not any(output for _, _, output, _ in blueprint.edges):
        blueprint.transducer = blueprint.kind is not None
    if blueprint.transducer:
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
    elif all_have_outputs or (traits.outputs_on_states and not marked):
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
    else:
        blueprint.accepting = marked
        if marked or blueprint.kind is not None or blueprint.is_probabilistic():
            return
        if kind is None and (advice := _other_reading(nodes, outputs)):
            raise NeuromataError(
                f"no state is a double circle; {advice}, or for a DFA that accepts nothing, "
                "--kind dfa (kind=)"
            )
        warn(
            "no state is a double circle, so this DFA accepts nothing; if the states' labels "
            "are outputs, use --kind moore (kind=)"
        )


def _other_reading(nodes: Nodes, outputs: dict[str, str | None]) -> str | None:
    """Return advice, if a drawing without double circles may show its answers in another way."""
    if any(output is not None for output in outputs.values()):
        silent = [node for node, output in outputs.items() if not output]
        return f"for a Moore machine, give {listed(silent, 3)} an output"
    for name in ("color", "fillcolor", "style", "fontcolor"):
        values = Counter(data.get(name) for data in nodes.values())
        marks = [value for value, _ in reversed(values.most_common()) if value]
        if 1 < len(values) <= 3 and marks:
            mark = f"{name}={next((value for value in marks if 'green' in value), marks[0])}"
            return f"if {mark} marks the accepting states, say --accepting {mark} (accepting=)"
    shown = Counter(tuple(_label(node, data)) for node, data in nodes.items())
    if len(shown) < len(nodes) and all(shown):
        return "if the states' labels are outputs, say --kind moore"
    return None
