"""A diagram as DOT, for Graphviz to lay out, or with a layout only to paint.

Its labels are merged and abridged for the eye. The DOT that loads again is that of `formats.dot`.
"""

import html
from collections.abc import Collection, Iterable, Mapping

import graphviz

from neuromata.automata.alphabet import printable
from neuromata.automata.drawing.chart import LINE, OUTLINE
from neuromata.automata.drawing.geometry import ARROWHEAD, Layout, arrowhead_base, rim
from neuromata.automata.drawing.labels import (
    FONT_SIZE,
    RING,
    Diagram,
    full_lines,
    text_width,
    wrapped,
)
from neuromata.automata.formats.dot import DRAWING_COMMENT
from neuromata.automata.formats.dot_syntax import continued

_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", "\\": "&#92;&#92;"})
FONT = {"fontname": "Helvetica,Arial,sans-serif", "fontsize": str(FONT_SIZE)}
GREY = "#55606b"
_USUAL_WIDTH = 1000
"""The width of a caption, in points, where there is no layout to measure."""


def dot_source(
    diagram: Diagram,
    layout: Layout | None = None,
    *,
    settings: Mapping[str, str] | None = None,
    turned: Collection[int] = (),
    caption: bool = True,
    loop_room: bool = False,
) -> str:
    """Return the DOT text, in which state n is the node `n{n}`, and arrow n has the id `e{n}`.

    The `turned` arrows are written from target to source, which decides their ends' ranks.
    With `loop_room`, each loop becomes a node beside its state, which other edges must avoid.
    """
    chart = diagram.chart
    plain = {"rankdir": "LR", "comment": DRAWING_COMMENT, "pad": "0.15", "nodesep": "0.3"}
    graph = graphviz.Digraph(
        graph_attr=FONT | plain | dict(settings or {}),
        node_attr=FONT | {"color": OUTLINE},
        edge_attr=FONT | {"color": LINE, "arrowsize": str(ARROWHEAD / 10)},
    )
    if caption and (text := _caption(diagram, legend_width(layout) if layout else _USUAL_WIDTH)):
        graph.attr(label=text, fontcolor=GREY)
    for number, lines in diagram.nodes.items():
        state = chart.states[number]
        style = {"style": "filled,dashed" if state.cut_off else "filled", "fillcolor": state.fill}
        if diagram.diameter:
            inner = diagram.diameter - 2 * RING if state.ringed else diagram.diameter
            style |= {"shape": "circle", "fixedsize": "true", "width": f"{inner / 72:.3f}"}
        else:
            style |= {"shape": "box", "style": style["style"] + ",rounded"}
        style |= {"color": state.color, "penwidth": "2"} if state.color else {}
        style |= {"pos": _points([layout.nodes[number][:2]])} if layout else {}
        tip, rings = literal(state.name[:2000]), "2" if state.ringed else "1"
        name = f"n{number}"
        graph.node(name, literal(*lines), id=name, peripheries=rings, tooltip=tip, **style)
        if state.start:
            _add_entry(graph, number, layout, bool(diagram.diameter))
    for number, arrow in enumerate(diagram.arrows):
        if loop_room and arrow.source == arrow.target:
            with graph.subgraph(graph_attr={"rank": "same"}) as beside:
                beside.node(f"e{number}", literal(*arrow.lines), shape="box", margin="0.2,0.1")
                beside.edge(f"n{arrow.source}", f"e{number}", weight="100")
            continue
        tip = literal(*(line[:400] for line in full_lines(arrow.moves[:200])[:30]))
        color = layout.tints[number] if layout and layout.tints else arrow.color
        style = {"color": color, "fontcolor": color} if color else {}
        style |= {"penwidth": str(arrow.width)} if arrow.width != 1 else {}
        if layout:
            route = layout.routes[number]
            style["pos"] = "e," + _points([route.tip, *route.curve])
            style["lp"] = _points([route.label[:2]])
        ends = [f"n{arrow.source}", f"n{arrow.target}"]
        if number in turned:
            ends, style["dir"] = ends[::-1], "back"
        graph.edge(*ends, literal(*arrow.lines), id=f"e{number}", labeltooltip=tip, **style)
    return "".join(map(continued, graph))


def _add_entry(graph: graphviz.Digraph, state: int, layout: Layout | None, circle: bool) -> None:
    """Add the arrow from nowhere that marks a start state."""
    node, edge = {}, {}
    if layout:
        begin, box = layout.entries[state], layout.nodes[state]
        tip = rim(box, begin - box[:2], circle)
        end = arrowhead_base(tip, begin - tip)
        node["pos"] = _points([begin])
        edge["pos"] = "e," + _points([tip, begin, begin, end, end])
    graph.node(f"start{state}", "", shape="none", width="0.01", height="0.01", **node)
    graph.edge(f"start{state}", f"n{state}", **edge)


def _points(points: Iterable[Iterable[float]]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def legend_width(layout: Layout) -> float:
    """Return the picture's width, or for a tall one that of the landscape page that it fills."""
    bounds = layout.bounds()
    return max(bounds.width, 1.8 * bounds.height)


def legend_columns(diagram: Diagram, width: float) -> list[list[tuple[str, str]]]:
    """Return the legend's (code, symbol) rows in as many columns as fit. A heading has no code."""

    def shortened(symbol: str) -> str:
        return wrapped(symbol, 80)[0] + (" …" if len(symbol) > 80 else "")

    parts = [[(c, shortened(s)) for c, s in part.items()] for part in diagram.legend.values()]
    columns: list[list[tuple[str, str]]] = []
    for rows in range(3, max(map(len, parts), default=0) + 4):
        columns = [
            [("", "" if first else role), *part[first : first + rows]]
            for role, part in zip(diagram.legend, parts, strict=True)
            for first in range(0, len(part), rows)
        ]
        widths = (max(text_width(f"{code}    {text}") for code, text in c) for c in columns)
        if sum(widths) <= width:
            break
    return columns


def _caption(diagram: Diagram, width: float) -> str:
    """Return the legend, the key to the colours and the notes, as one label for Graphviz."""
    chart = diagram.chart
    notes = [line for note in chart.notes for line in wrapped(note, max(50, int(width / 7)))]
    if not (diagram.legend or chart.key):
        return literal(*notes)

    def cell(text: str, markup: str = "{}", attributes: str = 'align="left"') -> str:
        escaped = html.escape(printable(text), quote=False).replace("\\", "\\\\")
        return f"<td {attributes}>{markup.format(escaped) if text.strip() else ' '}</td>"

    columns = legend_columns(diagram, width)
    span, black = f'colspan="{max(1, 3 * len(columns))}"', '<font color="black">{}</font>'
    rows = [cell(" ", attributes=span)]
    for row in range(max(map(len, columns), default=0)):
        entries = [column[row] if row < len(column) else ("", "") for column in columns]
        rows.append(
            "".join(
                cell(code, f"<b>{black}</b>", 'align="right"')
                + cell(" " + text, black if code else "{}")
                + cell(" ", attributes='width="14"')
                for code, text in entries
            )
        )
    rows += [
        cell(text, f'<font color="{color}">━ {{}}</font>', span)
        for color, text in chart.key.items()
    ]
    rows += [cell(note, attributes=span) for note in notes]
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{body}</table>>'


def literal(*lines: str) -> str:
    """Return a label that Graphviz shows as exactly these lines."""
    return "\\n".join(printable(line).translate(_ESCAPES) for line in lines)
