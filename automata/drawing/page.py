"""A diagram as one HTML file, on which to run words and study states.

The file holds the picture as SVG, the machine as JSON, and the scripts and styles of this folder.
It needs no network, and its security policy lets it load nothing and run no other script.
"""

import base64
import hashlib
import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any, TypeVar

from neuromata.automata.alphabet import CATEGORIES, OTHER, numbered, printable
from neuromata.automata.drawing.chart import HIGHLIGHT, Chart, Move, State, chart_of
from neuromata.automata.drawing.labels import Diagram, labelled
from neuromata.automata.drawing.layout import lay_out, painted
from neuromata.automata.files import PathLike, write_file
from neuromata.automata.limits import Limits
from neuromata.automata.machine import Machine, reads_others

_Part = TypeVar("_Part", State, Move)

_SCRIPTS = ("elements", "viewport", "words", "machine", "answers", "tables", "report", "page")
"""The scripts, each after those that it imports, since they are joined into one."""
_STYLES = ("page", "picture", "report")
_MOVES_PER_EDGE = 1000
"""A page holds every transition, also those not drawn. This many count as one drawn edge."""


@dataclass(frozen=True, repr=False)
class Page:
    """A self-contained page, which shows itself in a notebook.

    >>> import neuromata as nm
    >>> nm.draw(nm.named_machine("parity")).page().html.splitlines()[0]
    '<!DOCTYPE html>'
    """

    html: str

    def save(self, path: PathLike) -> None:
        """Write the page. Raises `NeuromataError` where it cannot be written."""
        write_file(path, self.html)

    def _repr_html_(self) -> str:
        # In a frame of its own, it can neither restyle the notebook nor reach into it.
        return (
            f'<iframe sandbox="allow-scripts" title="neuromata" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 640px; border: 1px solid #d5dbe2"></iframe>'
        )


def _unhighlighted(chart: Chart) -> Chart:
    """Return the chart without its word's path, which the page marks and unmarks itself."""
    marks = {move.target for move in chart.moves if move.times == 0}
    states = [_plain(state) for n, state in enumerate(chart.states) if n not in marks]
    moves = [_plain(move) for move in chart.moves if move.target not in marks]
    key = {color: meaning for color, meaning in chart.key.items() if color != HIGHLIGHT}
    return replace(chart, states=states, moves=moves, key=key)


def _plain(part: _Part) -> _Part:
    return part._replace(color=None) if part.color == HIGHLIGHT else part


def machine_page(
    diagram: Diagram,
    title: str | None,
    limits: Limits,
    report: Mapping[str, Any] | None = None,
) -> Page:
    """Return a diagram's page. `report` is what report.js shows of an extraction or an audit."""
    if diagram.chart.word is not None:
        diagram = labelled(_unhighlighted(diagram.chart), bool(diagram.legend))
    chart = diagram.chart
    moves = max(len(chart.moves), sum(machine.transition_count for machine in chart.machines))
    edges = (moves + len(chart.states)) // _MOVES_PER_EDGE
    limits.check(
        "drawn_edges", edges, f"a page for {moves:,} transitions counts as {edges:,} edges"
    )
    svg = painted(diagram, lay_out(diagram), "svg", caption=False).decode()
    # Graphviz's titles are our own ids, which a browser would show as tooltips.
    svg = re.sub(r"<title>.*?</title>|<!--.*?-->", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    data = json.dumps(_data(diagram) | {"report": report}, separators=(",", ":"), allow_nan=False)
    script = "".join(_source(f"{name}.js") for name in _SCRIPTS)
    script = re.sub(r"^import [^;]*;\n|^export ", "", script, flags=re.MULTILINE)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    parts = {
        "policy": f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        "style": "<style>" + "".join(_source(f"{name}.css") for name in _STYLES) + "</style>",
        "title": html.escape(printable(title or chart.title)),
        "subtitle": html.escape(chart.title if title else ""),
        "picture": svg,
        "data": '<script type="application/json" id="data">'
        + data.replace("<", "\\u003c")
        + "</script>",
        "script": f'<script type="module">{script}</script>',
    }
    return Page(
        re.sub(r"\{\{(\w+)\}\}|<!-- (\w+) -->", lambda m: parts[m[1] or m[2]], _source("page.html"))
    )


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _data(diagram: Diagram) -> dict[str, Any]:
    """Return what the scripts need to know of a diagram."""
    chart = diagram.chart
    arrows = {move: number for number, arrow in enumerate(diagram.arrows) for move in arrow.moves}
    # The chart of a diff, of what a log showed or of a pattern cannot answer every word, so the
    # whole machines come along as "subjects".
    is_partial = chart.has_counts or len(chart.machines) > 1
    is_partial |= any(machine._stand_ins() for machine in chart.machines)
    return _machine_data(chart, arrows) | {
        "subjects": [_subject_data(machine) for machine in chart.machines if is_partial],
        "word": chart.word or (),
        "legend": {
            role: {code: printable(symbol) for code, symbol in part.items()}
            for role, part in diagram.legend.items()
        },
        "key": chart.key,
        "notes": list(map(printable, chart.notes)),
    }


def _subject_data(machine: Machine) -> dict[str, Any]:
    """Describe a whole machine. A pattern gains an input for each class of unnamed symbols."""
    if not (stand_ins := machine._stand_ins()):
        return _machine_data(chart_of(machine, whole=True), {})
    wider = machine._over(stand_ins.values())
    return _machine_data(chart_of(wider), {}) | {"standIns": list(stand_ins.items())}


def _machine_data(chart: Chart, arrows: Mapping[Move, int]) -> dict[str, Any]:
    """Describe a chart for machine.js.

    A move is [source, input, output, target, arrow, probability, count], with -1 for the input ε
    and for the arrow of a hidden move. "standIns" says which input answers for each class of
    symbols that the machine does not name, with None where none does.
    """
    inputs = numbered(chart.inputs)
    unsure = [(name, None) for name, letters in CATEGORIES.items() if letters <= inputs.keys()]
    stand_ins = [*unsure, ("letter", OTHER)] if any(map(reads_others, chart.machines)) else []
    outputs = {texts: n for n, texts in enumerate(dict.fromkeys(m.outputs for m in chart.moves))}
    return {
        "states": [
            {
                "name": printable(state.name),
                "start": state.start,
                "accepting": state.accepting,
                "output": state.output and printable(state.output),
                "ending": state.ending,
                "endCount": state.end_count,
                "note": state.note and printable(state.note),
                "fill": state.fill,
            }
            for state in chart.states
        ],
        "inputs": list(map(printable, chart.inputs)),
        "symbols": chart.inputs,
        "outputs": [
            " ≠ ".join(printable(text) or "ε" for text in written) if any(written) else ""
            for written in outputs
        ],
        "moves": [
            [m.source, inputs.get(m.input, -1), outputs[m.outputs], m.target, arrows.get(m, -1)]
            + [number for number in (m.probability, m.times) if number is not None]
            for m in chart.moves
        ],
        "isAcceptor": chart.is_acceptor,
        "hasCounts": chart.has_counts,
        "marksAccepting": chart.marks_accepting,
        "isWeighted": all(machine.is_probabilistic for machine in chart.machines),
        "standIns": stand_ins,
        "subjects": [],
        "legend": {},
    }
