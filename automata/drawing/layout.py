"""The third stage of a picture: laying a diagram out with Graphviz.

Graphviz puts states in layers, and the result depends much on which edges count as pointing
backwards. So a few orders of the states are tried, each left to right and top to bottom, and the
layout that fills a page best with the fewest crossings is kept. Where layers would take too long,
the states are placed by springs instead.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pygraphviz

from neuromata.automata.arrays import Floats
from neuromata.automata.drawing.dot_writer import dot_source
from neuromata.automata.drawing.geometry import Box, Layout, Route, arrowhead_base, rim
from neuromata.automata.drawing.labels import LINE_HEIGHT, Arrow, Diagram
from neuromata.automata.drawing.placement import close_pairs, placed, tinted
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.dot_syntax import graphviz_session

PAGE = np.array([785, 540])
"""A4 or letter, landscape, within its margins, in points."""
_AMPLE_SCALE = 0.75
"""At this scale the type still has ten points, and more is no better."""
_MOST_SPANNED_LAYERS = 2500
"""The layers that edges may span, over all edges and attempts. More would take many seconds."""
_QUICK_SETTINGS = {"nslimit": "20", "nslimit1": "20", "mclimit": "0.5"}
_MANY_ARROWS = 100
"""From this many arrows on, Graphviz gets the quick settings."""
_DENSE_ARROWS = 36
"""From this many arrows on, lines and labels come close enough to be mistaken."""
_SHUFFLES = 6
_ENTRY_LENGTH = 26


def run_graphviz(source: str, format: str, program: str | None = None) -> bytes:
    """Lay DOT out and paint it, with the Graphviz that pygraphviz bundles."""
    with graphviz_session():
        try:
            graph = pygraphviz.AGraph().from_string(source)
            if format == "png":
                graph.graph_attr.update(dpi="120", size="40,40")
            program = program or graph.graph_attr.get("layout") or "dot"
            return bytes(graph.draw(format=format, prog=program))
        except ValueError as error:
            raise NeuromataError(f"Graphviz could not draw this: {error}") from None


def painted(diagram: Diagram, layout: Layout, format: str, caption: bool = True) -> bytes:
    """Have Graphviz paint a diagram exactly where the layout says."""
    source = dot_source(diagram, layout, settings={"rankdir": "TB"}, caption=caption)
    return run_graphviz(source, format, "nop2")


def lay_out(diagram: Diagram) -> Layout:
    """Return the best of several layouts, with its labels and loops moved clear of each other."""
    # The legend takes about a line for every three entries.
    legend = np.array([0, LINE_HEIGHT * sum(map(len, diagram.legend.values())) / 3])
    dense = len(diagram.arrows) >= _DENSE_ARROWS
    best, best_score = None, 0.0
    for settings, turned in _attempts(diagram):
        layout = _by_graphviz(diagram, settings, turned, loop_room=dense)
        scale = min(_AMPLE_SCALE, *(PAGE / (layout.bounds()[2:] + legend)))
        if best is None and scale == _AMPLE_SCALE and not dense:
            return placed(diagram, layout)
        # Lines that cross or run together are worth some size, but not all of it.
        score = scale / (len(diagram.arrows) + 1 + len(close_pairs(layout.routes, 3))) ** 0.5
        if score > best_score:
            best, best_score = layout, score
    layout = placed(diagram, best or _with_springs(diagram))
    return tinted(layout) if dense and not any(a.color for a in diagram.arrows) else layout


def _attempts(diagram: Diagram) -> Iterator[tuple[dict[str, str], set[int]]]:
    """Yield settings for layouts in layers, each with the arrows that are to point backwards."""
    ends = [(arrow.source, arrow.target) for arrow in diagram.arrows]
    spacing = {"nodesep": "0.2", "ranksep": "0.5"} if len(ends) >= _DENSE_ARROWS else {}
    effort = _QUICK_SETTINGS if len(ends) >= _MANY_ARROWS else {"mclimit": "4"}
    spent, tried = 0, []
    for graph, order in _orders(diagram):
        place, ranks = {node: number for number, node in enumerate(order)}, dict[int, int]()
        for node in order:
            ranks[node] = 1 + max(
                (ranks.get(n, 0) for n in nx.all_neighbors(graph, node)), default=0
            )
        # Graphviz's time grows steeply with the number of layers that the edges span.
        spanned = sum(abs(ranks[source] - ranks[target]) for source, target in ends)
        turned = {number for number, (p, q) in enumerate(ends) if place[p] > place[q]}
        if turned in tried:
            continue
        tried.append(turned)
        for direction in ("LR", "TB"):
            if spent + spanned <= _MOST_SPANNED_LAYERS:
                spent += spanned
                yield {"rankdir": direction, **spacing, **effort}, turned


def _orders(diagram: Diagram) -> Iterator[tuple["nx.DiGraph[int]", list[int]]]:
    """Yield orders of the states: depth first, which shows long paths, then breadth first ones."""
    root = -1
    edges = [(root, number) for number in diagram.nodes if diagram.chart.states[number].start]
    edges += [(arrow.source, arrow.target) for arrow in diagram.arrows]
    generator = np.random.default_rng(0)
    for attempt in range(_SHUFFLES):
        graph = nx.DiGraph(edges)
        graph.add_nodes_from([root, *diagram.nodes])
        unreached = set(diagram.nodes) - nx.descendants(graph, root)
        graph.add_edges_from((root, node) for node in sorted(unreached))
        if not attempt:
            yield graph, list(nx.dfs_postorder_nodes(graph, root))[::-1]
        yield graph, list(nx.bfs_tree(graph, root))
        generator.shuffle(edges)


def _with_springs(diagram: Diagram) -> Layout:
    """Place the states by springs. Edges bow a little, so that opposite ones do not coincide."""
    settings = {"layout": "neato", "overlap": "scale", "mode": "KK", "sep": "+40"}
    layout = _by_graphviz(diagram, settings, set(), loop_room=False)
    routes, circle = list(layout.routes), bool(diagram.diameter)
    for number, arrow in enumerate(diagram.arrows):
        if arrow.source != arrow.target:
            tail, head = layout.nodes[arrow.source], layout.nodes[arrow.target]
            p, q = np.array(tail[:2]), np.array(head[:2])
            bow = (q - p)[::-1] * [-1, 1] * (0.16 if arrow.color else 0.08)
            near, far = (2 * p + q) / 3 + bow, (p + 2 * q) / 3 + bow
            tip = rim(head, far - q, circle)
            end = arrowhead_base(tip, far - q)
            x, y = (p + q) / 2 + bow
            curve = np.array([rim(tail, near - p, circle), near, far, end])
            routes[number] = Route(curve, tip, routes[number].label._replace(x=x, y=y))
    return replace(layout, routes=routes)


def _by_graphviz(
    diagram: Diagram, settings: dict[str, str], turned: set[int], loop_room: bool
) -> Layout:
    """Run Graphviz once, and read its layout back. `dot_source` explains the arguments."""
    source = dot_source(
        diagram, settings=settings, turned=turned, caption=False, loop_room=loop_room
    )
    graph = json.loads(run_graphviz(source, "json"))
    objects = {node["name"]: node for node in graph["objects"]}
    edges = {edge.get("id"): edge for edge in graph.get("edges", ())}
    nodes, entries, routes = {}, {}, []
    for number in diagram.nodes:
        node = objects[f"n{number}"]
        x, y = _point(node["pos"])
        nodes[number] = box = Box(x, y, 72 * float(node["width"]), 72 * float(node["height"]))
        if marker := objects.get(f"start{number}"):
            away = _point(marker["pos"]) - box[:2]
            edge = rim(box, away, bool(diagram.diameter))
            entries[number] = edge + _ENTRY_LENGTH * away / np.linalg.norm(away)
    for number, arrow in enumerate(diagram.arrows):
        if room := objects.get(f"e{number}"):
            curve, label = np.array([nodes[arrow.source][:2]] * 4), _label(room, "pos", arrow)
            routes.append(Route(curve, curve[0], label))
            continue
        edge = edges[f"e{number}"]
        if "pos" not in edge or "lp" not in edge:
            raise NeuromataError("Graphviz could not route an edge; draw a part, with --around")
        tip, *points = (_point(text) for text in edge["pos"].split())
        curve = np.array(points[::-1] if number in turned else points)
        routes.append(Route(curve, tip, _label(edge, "lp", arrow)))
    return Layout(nodes, routes, entries)


def _label(item: dict[str, Any], place: str, arrow: Arrow) -> Box:
    width = max((text.get("width", 0) for text in item.get("_ldraw_", ())), default=0)
    x, y = _point(item[place])
    return Box(x, y, width, len(arrow.lines) * LINE_HEIGHT)


def _point(text: str) -> Floats:
    return np.array(text.split(",")[-2:], float)
