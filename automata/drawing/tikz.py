"""A diagram as a LaTeX document of one TikZ picture, with Graphviz's layout."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from neuromata.automata.alphabet import printable
from neuromata.automata.drawing.chart import FILL
from neuromata.automata.drawing.dot_writer import legend_columns, legend_width
from neuromata.automata.drawing.geometry import Layout
from neuromata.automata.drawing.labels import FONT_SIZE, Diagram
from neuromata.automata.errors import LimitError

_CENTIMETRES = 2.54 / 72 * 10 / FONT_SIZE
"""The length of a layout's point, such that LaTeX's 10-point type fills the room kept for it."""
_MOST_CENTIMETRES = 500
"""TeX has no length above 575 cm."""
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega"
)
_SIGNS = {"ϵ": "epsilon", "∅": "emptyset", "≠": "neq", "Σ": "Sigma", "Δ": "Delta", "→": "to"}
_SPELLINGS = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{chr(ord("α") + n): f"$\\{name}$" for n, name in enumerate(_GREEK.split())},
    **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
    **{sign: f"\\texttt{{\\char{ord(sign)}}}" for sign in "\"^~`'"},
    # In braces, these join no ligature and begin no optional argument.
    **{sign: f"{{{sign}}}" for sign in "-[]*"},
    **{sign: f"${sign}$" for sign in "<>|"},
    "\\": "$\\backslash$",
    "×": "$\\times$",
    "…": "\\dots{}",
}
_BUILT_IN = "[a-zA-Z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæÆøØœŒłŁ]"
"""The letters beyond ASCII, decomposed, that pdfLaTeX sets without a package."""


def tikz_source(diagram: Diagram, layout: Layout) -> str:
    bounds = layout.bounds()
    if max(bounds[2:]) * _CENTIMETRES > _MOST_CENTIMETRES:
        raise LimitError("the picture is larger than TeX can measure; draw a part, with --around")
    size = "rectangle, rounded corners"
    if diagram.diameter:
        size = f"minimum size={diagram.diameter * _CENTIMETRES:.2f}cm, inner sep=0"
    lines = [*_states(diagram, layout), *_arrows(diagram, layout), *_caption(diagram, layout)]
    body = "\n".join(f"  {line}" for line in lines)
    return "\n".join(
        [
            "\\documentclass[tikz, border=4pt]{standalone}",
            "\\usetikzlibrary{automata, arrows.meta}",
            *_substitutes(body),
            "\\begin{document}",
            "\\begin{tikzpicture}[>={Stealth[length=2.2mm]}, initial text=, align=center,",
            f"    every state/.append style={{semithick, {size}}}]",
            body,
            "\\end{tikzpicture}",
            "\\end{document}\n",
        ]
    )


def _substitutes(text: str) -> list[str]:
    """Return preamble lines that make pdfLaTeX show each letter that it lacks as its code point."""

    def is_built_in(letter: str) -> bool:
        parts = unicodedata.normalize("NFD", letter)
        return letter.isascii() or (ord(letter) < 0x180 and bool(re.fullmatch(_BUILT_IN, parts)))

    codes = [f"{ord(letter):04X}" for letter in sorted(set(text)) if not is_built_in(letter)]
    if not codes:
        return []
    return [
        "% pdfLaTeX lacks these letters. LuaLaTeX sets them, given a font that has them.",
        "\\ifdefined\\DeclareUnicodeCharacter",
        *(f"  \\DeclareUnicodeCharacter{{{code}}}{{{{[U+{code}]}}}}" for code in codes),
        "\\fi",
    ]


def _states(diagram: Diagram, layout: Layout) -> Iterator[str]:
    for number, lines in diagram.nodes.items():
        state, box = diagram.chart.states[number], layout.nodes[number]
        style = ["state"]
        if state.start:
            x, y = layout.entries[number] - box[:2]
            across, upright = "right" if x > 0 else "left", "above" if y > 0 else "below"
            style.append(f"initial {across if abs(x) >= abs(y) else upright}")
        if state.ringed:
            style.append("accepting")
        if state.cut_off:
            style.append("dashed")
        style += _colored("fill", None if state.fill == FILL else state.fill)
        style += _colored("draw", state.color)
        yield f"\\node[{', '.join(style)}] (s{number}) at {_at(box[:2])} {{{_text(lines)}}};"


def _arrows(diagram: Diagram, layout: Layout) -> Iterator[str]:
    colors: Iterable[str | None] = layout.tints or (arrow.color for arrow in diagram.arrows)
    for arrow, route, color in zip(diagram.arrows, layout.routes, colors, strict=True):
        style = ["->", *_colored("color", color)]
        if arrow.width != 1:
            style.append(f"line width={0.45 * arrow.width:.2f}pt")
        points = [*map(_at, route.curve[1:-1]), f"(s{arrow.target})"]
        pieces = (points[n : n + 3] for n in range(0, len(points), 3))
        curve = " ".join(f".. controls {a} and {b} .. {end}" for a, b, end in pieces)
        label = f"node at {_at(route.label[:2])} {{{_text(arrow.lines)}}}"
        yield f"\\draw[{', '.join(style)}] (s{arrow.source}) {curve}\n    {label};"


def _caption(diagram: Diagram, layout: Layout) -> Iterator[str]:
    chart, below = diagram.chart, "at (current bounding box.south)"
    if columns := legend_columns(diagram, legend_width(layout)):
        yield f"\\node[below=3mm] {below} {{%"
        for column in columns:
            rows = (f"\\textbf{{{_text([code])}}} & {_text([text])}" for code, text in column)
            yield "  \\begin{tabular}[t]{r@{\\ }l}" + " \\\\ ".join(rows) + "\\end{tabular}%"
        yield "};"
    for color, text in [*chart.key.items(), *(("gray", note) for note in chart.notes)]:
        yield f"\\node[below, {_colored('text', color)[0]}] {below} {{{_text([text])}}};"


def _colored(key: str, color: str | None) -> list[str]:
    """Return the option for #rrggbb or for a name that xcolor always knows, and else none."""
    if color and re.fullmatch(r"#[0-9a-fA-F]{6}", color):
        red, green, blue = bytes.fromhex(color[1:])
        return [f"{key}={{rgb,255:red,{red};green,{green};blue,{blue}}}"]
    known = "red green blue cyan magenta yellow gray lightgray brown orange pink purple white"
    return [f"{key}={color}"] if color in known.split() else []


def _at(point: Iterable[float]) -> str:
    return "({:.2f},{:.2f})".format(*(_CENTIMETRES * value for value in point))


def _text(lines: Iterable[str]) -> str:
    spelled = ("".join(_SPELLINGS.get(c, c) for c in printable(line)) for line in lines)
    return "\\\\".join(spelled)
