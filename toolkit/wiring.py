"""The wiring of a compiled network, as Ñeco et al. describe it in their section 4."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import graphviz

from neuromata.automata.drawing.chart import FILL, LINE, OUTLINE
from neuromata.automata.drawing.dot_writer import FONT, GREY, literal
from neuromata.automata.drawing.labels import text_width
from neuromata.automata.drawing.picture import Drawing
from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats.dot import DRAWING_COMMENT
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.neural.architectures.compiled import CompiledNetwork
from neuromata.neural.network import Network

_POSITIVE, _NEGATIVE = "#1769aa", "#e8b4ab"
_ROW_HEIGHT = 36
"""The height that each product takes, in points."""
_TO_PRODUCTS, _TO_UNITS = 100, 170
"""The gaps to the left and to the right of the column of products, in points."""
_LONGEST_NAME = 14

_Point = tuple[float, float]


def draw_wiring(
    network: Network, *, colors: Mapping[str, str] | None = None, limits: Limits = DEFAULT_LIMITS
) -> Drawing:
    """Draw every unit and weight of a small compiled network, for .svg, .png or .pdf.

    Each state unit is multiplied by each input line. Each product has the weight +H into the
    next state's unit and the output's, and −H into all others. `colors` fills the states' units.

    >>> import neuromata as nm
    >>> draw_wiring(nm.compile_machine(nm.named_machine("parity"))).edges
    12

    Raises:
        NeuromataError: the network is not a second-order one from `compile_machine`.
        LimitError: it has more than `drawn_edges` weights.
    """
    if not isinstance(network, CompiledNetwork):
        raise NeuromataError(
            "only a compiled second-order network has a wiring to draw; draw this one running a "
            "--word, or for its machine, use extract --draw"
        )
    states = network.unit_names or tuple(f"x{unit}" for unit in range(network.units))
    lines = (*network.inputs, "ε")[: len(network.feeds)]
    readouts = (*(["accept"] if network.is_acceptor else network.outputs), *network.controls)
    weights = len(states) * len(lines) * (len(states) + len(readouts))
    limits.check("drawn_edges", weights, f"the network has {weights:,} weights to draw")

    pairs = list(product(range(len(states)), range(len(lines))))
    products = [f"{_short(states[j])} × {_short(lines[k])}" for j, k in pairs]
    sheet, width = _Sheet((*states, *lines, *readouts)), 12 + max(map(text_width, products))
    rows = _ROW_HEIGHT * max(len(pairs), 1.2 * (len(states) + max(len(lines), len(readouts))))
    left = sheet.width / 2 + _TO_PRODUCTS
    right = left + width + _TO_UNITS
    fills = [(colors or {}).get(state, FILL) for state in states]
    after_x = right + sheet.width / 2
    before = sheet.column("before", 0, rows, states, fills, lines)
    after = sheet.column("after", after_x, rows, states, fills, readouts)
    size = {"shape": "box", "width": f"{width / 72:.2f}", "height": "0.3", "color": LINE}
    wires = []
    for (j, k), label, y in zip(pairs, products, _heights(len(pairs), rows), strict=True):
        sheet.node(f"product{j}_{k}", label, (left + width / 2, y), **size)
        for height in (before[j], before[len(states) + k]):
            sheet.wire((sheet.width / 2, height), (left, y), LINE, 1)
        fed = network.feeds[k, :, j]
        wires += [(i in fed, (left + width, y), (right, to)) for i, to in enumerate(after)]
    for positive, source, target in sorted(wires):  # the positive ones are painted on top
        sheet.wire(source, target, _POSITIVE if positive else _NEGATIVE, 2 if positive else 0.8)

    sheet.text("state at t − 1", (0, 10))
    sheet.text("state at t", (after_x, 10))
    sheet.text("input", (0, -rows - 10))
    sheet.text("output", (after_x, -rows - 10))
    centre = after_x / 2
    sheet.text(f"━ weight +H = {network.gain:.3g}", (centre - 70, -rows - 38), _POSITIVE)
    sheet.text("─ weight −H", (centre + 70, -rows - 38), "#b5584a")
    sheet.text("a unit on the right is the sigmoid of its weighted sum", (centre, -rows - 58))
    return Drawing(sheet.graph.source, weights, limits)


class _Sheet:
    """A graph in which we place everything, and Graphviz only paints."""

    def __init__(self, names: Iterable[str]) -> None:
        self.width, self.height = max(40, 14 + max(text_width(_short(n)) for n in names)), 32
        settings = {"layout": "nop2", "outputorder": "edgesfirst", "comment": DRAWING_COMMENT}
        self.graph = graphviz.Digraph(
            graph_attr=settings | {"pad": "0.15"},
            node_attr=FONT
            | {"color": OUTLINE, "style": "filled", "fillcolor": "white", "fixedsize": "true"},
            edge_attr={"dir": "none"},
        )
        self.graph.node("origin", "", pos="0,0", style="invis", width="0", height="0")

    def node(self, name: str, label: str, at: _Point, **style: str) -> None:
        self.graph.node(name, literal(label), pos=f"{at[0]:.1f},{at[1]:.1f}", **style)

    def text(self, label: str, at: _Point, color: str = GREY) -> None:
        plain = {"shape": "plain", "style": "", "fixedsize": "false", "fontcolor": color}
        self.node(f"text{len(self.graph.body)}", label, at, **plain)

    def wire(self, source: _Point, target: _Point, color: str, width: float) -> None:
        route = " ".join(f"{x:.1f},{y:.1f}" for x, y in (source, source, target, target))
        self.graph.edge("origin", "origin", pos=route, color=color, penwidth=str(width))

    def column(
        self,
        name: str,
        x: float,
        height: float,
        states: Sequence[str],
        fills: list[str],
        others: Sequence[str],
    ) -> list[float]:
        """Place rounded boxes for states above square ones for `others`. Return their heights."""
        heights = _heights(len(states) + len(others), height)
        size = {"width": f"{self.width / 72:.2f}", "height": f"{self.height / 72:.2f}"}
        for number, (label, y) in enumerate(zip((*states, *others), heights, strict=True)):
            is_state = number < len(states)
            style = {"style": "filled,rounded", "fillcolor": fills[number]} if is_state else {}
            self.node(f"{name}{number}", _short(label), (x, y), shape="box", **size, **style)
        return heights


def _heights(count: int, height: float) -> list[float]:
    return [-height * (row + 0.5) / count for row in range(count)]


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
