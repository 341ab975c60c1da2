"""Pictures of machines, laid out by the Graphviz that pygraphviz bundles."""

import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import graphviz
import pygraphviz

from neuromata.automata.alphabet import listed, printable
from neuromata.automata.errors import LimitError, NeuromataError
from neuromata.automata.files import PathLike, naming, write_file
from neuromata.automata.formats.dot import DRAWING_COMMENT
from neuromata.automata.formats.dot_syntax import graphviz_session
from neuromata.automata.kinds import NFA
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic, Machine, Transition

_SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".gv")
_HIGHLIGHT = "#d1495b"
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", "\\": "&#92;&#92;"})
_LINE_WIDTH = 36
_MOST_TANGLE = 2000
_LARGE = 60
"""From this many edges on, labels are shorter, and the layout trades neatness for speed."""

Probabilities = Mapping[tuple[str, str], float]


@dataclass(frozen=True, repr=False)
class Drawing:
    """A picture that shows itself in a notebook. `source` is its DOT text."""

    source: str
    edges: int
    limits: Limits = DEFAULT_LIMITS

    def render(self, format: str) -> bytes:
        """The picture as "svg", "png" or "pdf"."""
        if self.edges > self.limits.drawn_edges:
            raise LimitError(
                f"{self.edges:,} edges are too many to lay out; minimise the machine, hide its "
                "sink, draw to a .dot file for another viewer, or raise "
                f"--limit drawn_edges={self.limits.drawn_edges} (in Python: limits=Limits(…))"
            )
        with graphviz_session():
            graph = pygraphviz.AGraph().from_string(self.source)
            if format == "png":
                graph.graph_attr.update(dpi="120", size="100,100")
            try:
                return bytes(
                    graph.draw(format=format, prog=graph.graph_attr.get("layout") or "dot")
                )
            except ValueError as error:
                raise NeuromataError(f"Graphviz could not draw this: {error}") from None

    def svg(self) -> str:
        return self.render("svg").decode()

    def save(self, path: PathLike) -> None:
        """Write SVG, PNG, PDF or DOT, by the suffix."""
        suffix = Path(path).suffix.lower()
        with naming(path):
            if suffix not in _SUFFIXES:
                raise NeuromataError(f"a drawing's name must end in one of {listed(_SUFFIXES)}")
            content = self.source if suffix in (".dot", ".gv") else self.render(suffix[1:])
        write_file(path, content)

    def _repr_svg_(self) -> str:
        return self.svg()


def draw(
    machine: Machine,
    word: Iterable[str] | None = None,
    *,
    hide_sink: bool = False,
    probabilities: Probabilities | None = None,
    colors: Mapping[str, str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Drawing:
    """Draw a machine, with parallel edges merged.

    Args:
        word: highlight this word's path.
        hide_sink: leave out the states that nothing leaves, unless they accept or the word visits.
        probabilities: a number to show for each (state, input).
        colors: a fill colour for some of the states.
    """
    if not isinstance(machine, Deterministic | NFA):
        raise NeuromataError(f"expected a machine to draw, not {type(machine).__name__}")
    path = set() if word is None else set(machine.path(word))
    visited = set() if word is None else {*machine.starts, *(step.target for step in path)}
    bundles: dict[tuple[str, str], list[Transition]] = defaultdict(list)
    for transition in machine.transitions():
        bundles[transition.source, transition.target].append(transition)
    hidden = _sinks(machine, bundles) - visited if hide_sink else set()
    bundles = {ends: bundle for ends, bundle in bundles.items() if ends[1] not in hidden}

    graph = _canvas(bundles)
    if hidden:
        graph.attr(label=_literal("hidden: " + ", ".join(sorted(hidden)[:8])), fontcolor="gray40")
    ids = {
        state: f"n{number}" for number, state in enumerate(machine.states) if state not in hidden
    }
    shown = machine.state_outputs
    resting = set(machine.states) - {b[0].source for b in bundles.values() if not b[0].input}
    marks = machine.is_acceptor or not machine.accepting >= resting
    for state, node in ids.items():
        lines = _wrapped(state, 16) + (_wrapped(f"/ {shown[state]}") if shown else [])
        short = len(lines) == 1 and len(state) <= 5
        graph.node(
            node,
            _literal(*lines),
            shape="box" if shown else "circle" if short else "ellipse",
            peripheries="2" if marks and state in machine.accepting else "1",
            fillcolor=(colors or {}).get(state, "#f3f6fa"),
            tooltip=_literal(state),
            **_emphasis(state in visited),
        )
    for number, start in enumerate(machine.starts):
        graph.node(f"start{number}", "", shape="none", style="", width="0.01", height="0.01")
        graph.edge(f"start{number}", ids[start])
    lines_per_edge = 3 if len(bundles) >= _LARGE else 12
    for (source, target), bundle in bundles.items():
        # The moves that the word takes get an edge of their own, so that they can be read off.
        for taken in (True, False):
            if moves := [move for move in bundle if (move in path) == taken]:
                entries = _entries(moves, machine, probabilities)
                tip = _literal(*("".join(entry)[:2000] for entry in entries[:40]))
                label = _literal(*_abridged(entries, lines_per_edge))
                style = _emphasis(taken) | {"fontcolor": _HIGHLIGHT if taken else "black"}
                graph.edge(ids[source], ids[target], label, labeltooltip=tip, **style)
    return Drawing(graph.source, max(len(bundles), len(ids) // 2), limits)


def _tangle(ends: Collection[tuple[str, str]]) -> int:
    """The ranks that all edges cross in a layered layout, whose time grows steeply with that."""
    import networkx as nx

    graph = nx.DiGraph(list(ends))
    ranks: dict[str, int] = {}
    for state in reversed(list(nx.dfs_postorder_nodes(graph))):
        ranks[state] = 1 + max((ranks.get(before, 0) for before in graph.pred[state]), default=0)
    return sum(abs(ranks[source] - ranks[target]) for source, target in ends)


def _canvas(bundles: Collection[tuple[str, str]]) -> graphviz.Digraph:
    edges = len(bundles)
    font = {"fontname": "Helvetica,Arial,sans-serif"}
    layout = {"rankdir": "LR", "comment": DRAWING_COMMENT, "pad": "0.15", "nodesep": "0.3"}
    if edges >= _LARGE:
        layout |= {"nslimit": "20", "nslimit1": "20", "mclimit": "0.5"}
    if edges >= _LARGE and _tangle(bundles) > _MOST_TANGLE:
        layout |= {"layout": "neato", "overlap": "scale", "mode": "KK"}
    return graphviz.Digraph(
        graph_attr=font | layout,
        node_attr=font | {"style": "filled,rounded", "color": "#33475b", "fontsize": "13"},
        edge_attr=font | {"color": "#5c6f82", "fontsize": "11", "arrowsize": "0.8"},
    )


def _sinks(machine: Machine, bundles: Mapping[tuple[str, str], object]) -> set[str]:
    leaving = {source for source, target in bundles if source != target}
    kept = machine.accepting if machine.is_acceptor else ()
    return set(machine.states) - leaving - set(machine.starts) - set(kept)


def _emphasis(on: bool) -> dict[str, str]:
    return {"color": _HIGHLIGHT, "penwidth": "2"} if on else {}


def _entries(
    moves: list[Transition], machine: Machine, odds: Probabilities | None
) -> list[tuple[str, str]]:
    """For each output, the inputs that write it and the output after a slash."""
    groups, writes = defaultdict(list), machine.kind.endswith("mealy")
    for source, symbol, output, _ in moves:
        chance = f" ({odds[source, symbol]:.2f})" if odds and (source, symbol) in odds else ""
        groups[f" / {output or 'ε'}" if writes else ""].append((symbol or "ε") + chance)
    if (
        not odds
        and len(groups) == 1
        and len(moves) == len(machine.inputs) > 4
        and all(m.input for m in moves)
    ):
        return [("any input", output) for output in groups]
    return [(", ".join(inputs), output) for output, inputs in groups.items()]


def _wrapped(text: str, width: int = _LINE_WIDTH) -> list[str]:
    text = printable(text)
    return [text] if len(text) <= width else textwrap.wrap(text[: 200 * width], width)[:200]


def _abridged(entries: list[tuple[str, str]], most: int) -> list[str]:
    """About `most` lines. Long entries wrap, and blank lines then set them apart."""
    shown = entries if len(entries) <= most else entries[: most - 1]
    room, blocks = max(1, most // len(shown) - 1), []
    for inputs, output in shown:
        if len(inputs + output) <= _LINE_WIDTH:
            blocks.append([inputs + output])
            continue
        parts = (_wrapped(part) for part in (inputs, output.lstrip()) if part)
        cut = (
            lines if len(lines) <= room else [*lines[: room - 1], lines[room - 1] + " …"]
            for lines in parts
        )
        blocks.append([line for lines in cut for line in lines])
    if len(shown) < len(entries):
        blocks.append([f"… and {len(entries) - len(shown)} more"])
    gap = [" "] * any(len(block) > 1 for block in blocks)
    return [line for block in blocks for line in (*gap, *block)][len(gap) :]


def _literal(*lines: str) -> str:
    """Lines that Graphviz shows exactly as they are."""
    return "\\n".join(printable(line).translate(_ESCAPES) for line in lines)
