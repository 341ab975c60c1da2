"""A cascade as DOT: a row for each level, in which arrows lead from its sets to their tiles."""

import graphviz

from neuromata.automata.cascade.decomposition import Cascade, States
from neuromata.automata.drawing.chart import FILL, HIGHLIGHT, LINE, OUTLINE
from neuromata.automata.drawing.dot_writer import FONT, GREY, literal
from neuromata.automata.drawing.labels import wrapped
from neuromata.automata.errors import counted
from neuromata.automata.formats.dot import DRAWING_COMMENT

_MOST_ARROWS = 100
"""With more, the arrows cannot be followed, and only the levels are drawn."""


def levels_source(cascade: Cascade) -> tuple[str, int]:
    """Return the DOT text, and its number of edges."""
    graph = graphviz.Digraph(
        graph_attr=FONT | {"comment": DRAWING_COMMENT, "pad": "0.15", "ranksep": "0.35"},
        node_attr=FONT | {"shape": "box", "style": "filled,rounded", "fillcolor": FILL},
        edge_attr={"color": LINE, "arrowsize": "0.7"},
    )
    arrows = sum(len(tiles) for level in cascade.levels for tiles in level.tiles.values())
    in_full, numbers = arrows <= _MOST_ARROWS, dict[States, int]()

    def node(states: States) -> str:
        return f"set{numbers.setdefault(states, len(numbers))}"

    def add_row(height: int, lines: list[str], sets: list[States], color: str) -> None:
        with graph.subgraph(graph_attr={"rank": "same"}) as row:
            if not in_full:
                row.node(f"level{height}", literal(*lines), color=color)
                return
            look = {"shape": "plain", "style": "", "fontcolor": GREY if color == OUTLINE else color}
            row.node(f"level{height}", literal(*lines), **look)
            for states in sets:
                row.node(node(states), literal(*wrapped(", ".join(states))), color=color)

    for level in cascade.levels:
        lines = [f"level {level.height}", level.action]
        sizes = f"{counted(len(level.tiles), 'set')}, {counted(level.size, 'value')}"
        color = HIGHLIGHT if level.permutes else OUTLINE
        add_row(level.height, lines if in_full else [*lines, sizes], list(level.tiles), color)
        style = "invis" if in_full else ""
        graph.edge(f"level{level.height}", f"level{level.height - 1}", style=style)
        if in_full:
            graph.edges((node(s), node(tile)) for s, tiles in level.tiles.items() for tile in tiles)
    singles: list[States] = [(state,) for state in cascade.states]
    add_row(0, [counted(len(singles), "state")], singles, OUTLINE)
    return graph.source, len(cascade.levels) + (arrows if in_full else 0)
