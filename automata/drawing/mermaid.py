"""A diagram as a Mermaid state diagram, which code hosts draw inside Markdown."""

import re
from collections import defaultdict
from collections.abc import Iterable

from neuromata.automata.alphabet import printable
from neuromata.automata.drawing.chart import FILL
from neuromata.automata.drawing.labels import Diagram


def mermaid_source(diagram: Diagram) -> str:
    """Return the Mermaid text. In place of a double circle, an arrow leads to the end mark."""
    chart, lines = diagram.chart, ["direction LR"]
    states = {f"s{number}": chart.states[number] for number in diagram.nodes}
    lines += [f'state "{_text(text)}" as s{number}' for number, text in diagram.nodes.items()]
    lines += [f"[*] --> {name}" for name, state in states.items() if state.start]
    # It draws only the last of a state's loops, and cannot colour an arrow, so arrows merge.
    labels: dict[tuple[int, int], list[str]] = defaultdict(list)
    for arrow in diagram.arrows:
        labels[arrow.source, arrow.target] += arrow.lines
    lines += [
        f"s{source} --> s{target} : {_text(text)}" for (source, target), text in labels.items()
    ]
    lines += [f"{name} --> [*]" for name, state in states.items() if state.ringed]
    for name, state in states.items():
        style = []
        if state.fill != FILL and re.fullmatch(r"#?\w+", state.fill, re.ASCII):
            style.append(f"fill:{state.fill}")
        if state.color:
            style += [f"stroke:{state.color}", "stroke-width:2px"]
        if state.cut_off:
            style.append("stroke-dasharray:4")
        if style:
            lines += [f"classDef {name}style {','.join(style)}", f"class {name} {name}style"]
    caption = [
        *(f"{code} = {text}" for part in diagram.legend.values() for code, text in part.items()),
        *chart.notes,
    ]
    if caption:
        lines += [f'state "{_text(caption)}" as legend', "classDef note fill:none,stroke:none"]
        lines += ["class legend note"]
    return "stateDiagram-v2\n" + "".join(f"    {line}\n" for line in lines)


def _text(lines: Iterable[str]) -> str:
    """Join lines, with a numeric entity for whatever Mermaid, Markdown or HTML would act on."""
    special = r"[^\w ,/.\x80-\U0010ffff]|_|(?<=\d)\.(?= )|(?<=direction) |^ | $"
    escaped = (
        re.sub(special, lambda m: f"#{ord(m[0])};", printable(line), flags=re.I) for line in lines
    )
    return "<br>".join(escaped)
