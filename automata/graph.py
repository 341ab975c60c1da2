"""Machines from networkx graphs."""

from typing import Any

import networkx as nx

from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError
from neuromata.automata.kind_traits import KIND_TRAITS
from neuromata.automata.kinds import build, kind_named
from neuromata.automata.machine import Machine


def from_graph(
    graph: "nx.DiGraph[Any]", *, start: object = None, kind: str | None = None
) -> Machine:
    """Build a machine from a directed graph with the attributes of `machine.graph`.

    Edges have `input` and, in a Mealy machine, `output`. Nodes may have `start`, `accepting`
    and, in a Moore machine, `output`. In a probabilistic DFA, edges have `probability` and
    nodes may have `end_probability`; its counts are `count` and `end_count`. Names and symbols
    become strings.

    >>> import neuromata as nm
    >>> edited = nx.MultiDiGraph(nm.named_machine("parity").graph)
    >>> _ = edited.add_edge(*[nm.named_machine("parity").start] * 2, input="skip")
    >>> from_graph(edited)
    <DFA: 2 states, 3 inputs>

    Raises:
        NeuromataError: if the graph is undirected, has no start, or has an edge without `input`.
    """
    if not graph.is_directed():
        raise NeuromataError("a machine needs a directed graph")
    declared = graph.graph
    blueprint = Blueprint(kind=kind or declared.get("kind"))
    nodes = {str(node): data for node, data in graph.nodes(data=True)}
    if len(nodes) < len(graph):
        raise NeuromataError("two nodes have the same name as strings")
    blueprint.add_states(*nodes)
    marked = [node for node, data in nodes.items() if data.get("start")]
    blueprint.starts = marked if start is None else [str(start)]
    if not blueprint.starts:
        raise NeuromataError("no node has start=True; mark one, or pass start=")
    may_reject = not blueprint.kind or KIND_TRAITS[kind_named(blueprint.kind)].rejecting_states
    if may_reject and any("accepting" in data for data in nodes.values()):
        blueprint.accepting = {node for node, data in nodes.items() if data.get("accepting")}
    blueprint.state_outputs = {
        n: str(data["output"]) for n, data in nodes.items() if "output" in data
    }
    ends = {n: data["end_probability"] for n, data in nodes.items() if "end_probability" in data}
    blueprint.end_probabilities = ends or None
    blueprint.end_counts = {n: d["end_count"] for n, d in nodes.items() if "end_count" in d}
    for source, target, data in graph.edges(data=True):
        if "input" not in data:
            raise NeuromataError(f"the edge from {source!r} to {target!r} has no 'input'")
        blueprint.transducer |= "output" in data
        symbol, output = ("" if data.get(key) is None else str(data[key]) for key in _LABELS)
        blueprint.add(str(source), symbol, str(target), (output,) if output else ())
        if "probability" in data:
            blueprint.probabilities[str(source), symbol] = data["probability"]
        if "count" in data:
            blueprint.counts[str(source), symbol] = data["count"]
    # An edited copy of `machine.graph` may use symbols beyond the alphabets that it inherited.
    blueprint.inputs = dict.fromkeys((*declared.get("inputs", ()), *blueprint.input_alphabet()))
    blueprint.outputs = dict.fromkeys((*declared.get("outputs", ()), *blueprint.output_alphabet()))
    return build(blueprint)


_LABELS = ("input", "output")
