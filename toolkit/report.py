"""The page for the result of an extraction: how far the machine holds, and where it does not."""

from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from neuromata.automata.alphabet import format_word, printable
from neuromata.automata.arrays import Array
from neuromata.automata.drawing.labels import Diagram
from neuromata.automata.drawing.page import Page, machine_page
from neuromata.automata.drawing.picture import draw
from neuromata.automata.errors import counted
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction.result import Extraction
from neuromata.hidden_space import has_hidden_vectors, hidden_space
from neuromata.neural.network import Network
from neuromata.plots import state_colors
from neuromata.replay import listed_steps, states_by_symbol, step_table

_LONGEST_TOOLTIP = 80
_MOST_PICTURES, _MOST_EDGES = 12, 80
"""At most this many candidates of this many edges are drawn, as each takes a layout."""


def extraction_page(
    network: Network,
    extraction: Extraction,
    title: str | None = None,
    *,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> Page:
    """Return a page with the verdict, the machine, the hidden space, and where the network differs.

    It runs the network again, on the counterexample and on the words whose vectors it shows. Of a
    machine with more than `drawn_edges` edges, it draws the part around the start.

    >>> import neuromata as nm
    >>> network = nm.compile_machine(nm.named_machine("parity"))
    >>> "Hidden space" in extraction_page(network, nm.extract(network)).html
    True

    Raises:
        NeuromataError: the extraction is not of this network.
    """
    machine, word = extraction.machine, extraction.counterexample
    visited = None if word is None else states_by_symbol(network, word)
    report = {
        "verdict": extraction.verdict,
        "text": _verdict_text(extraction),
        "facts": list(_facts(extraction)),
        "space": _hidden_space(network, machine, visited, seed),
        "strengths": _strength_chart(extraction),
        "sizes": _size_chart(extraction),
        "candidates": _candidates(extraction),
        "drift": step_table(network, machine, word, visited),
    }
    diagram = _diagram(extraction, limits)
    diagram = replace(diagram, chart=replace(diagram.chart, word=word))
    return machine_page(diagram, title or "The machine in the model", limits, report)


def _diagram(extraction: Extraction, limits: Limits) -> Diagram:
    """Draw the machine, or as much around its start as the limit on edges allows."""
    machine = extraction.machine
    choices: dict[str, Any] = {
        "probabilities": extraction.probabilities,
        "colors": state_colors(machine),
    }
    drawing = draw(machine, **choices)
    for radius in (3, 2, 1):
        if drawing.edges > limits.drawn_edges:
            drawing = draw(machine, around=machine.start, radius=radius, **choices)
    limits.check("drawn_edges", drawing.edges, f"the start has {drawing.edges:,} edges to draw")
    assert drawing.diagram is not None
    return drawing.diagram


def _verdict_text(extraction: Extraction) -> str:
    """Return the verdict in words, without a counterexample that would fill the screen."""
    text, word = str(extraction), extraction.counterexample
    if word and len(spelled := format_word(word)) > _LONGEST_TOOLTIP:
        text = text.replace(spelled, f"a word of {len(word):,} symbols, shown below.")
    return printable(" ".join(text.splitlines()))


def _facts(extraction: Extraction) -> Iterator[str]:
    if extraction.divergence is None:
        yield f"fidelity, the share of fresh words on which they agree: {extraction.fidelity:.4f}"
    else:
        yield f"KL divergence from the model: {extraction.divergence:.3g} nats per token"
    if lengths := extraction.fidelity_by_length:
        yield "fidelity by length: " + ", ".join(f"{s:.3f} at {n}" for n, s in lengths.items())
    if least := min(extraction.fidelity_by_answer.items(), key=itemgetter(1), default=None):
        yield printable(f"least fidelity for one answer: {least[1]:.3f}, for {least[0]}")
    if depths := extraction.states_by_depth:
        yield "states by depth: " + ", ".join(f"{size:,} at {n}" for n, size in depths.items())


def _strength_chart(extraction: Extraction) -> dict[str, Any] | None:
    if not extraction.strengths:
        return None
    text = (
        "For the learner's machine of each size, the strongest difference that it overlooks, "
        "from 0 to 1. A steep fall is the gap between states and drift; a counter has none. "
        "The red point is the machine above."
    )
    return {
        "title": "Size against strength",
        "text": text,
        "points": [(size, round(n, 5)) for size, n in extraction.strengths.items()],
        "chosen": extraction.machine.state_count,
    }


def _size_chart(extraction: Extraction) -> dict[str, Any]:
    measure = "fidelity" if extraction.divergence is None else "KL divergence"
    points = {
        each.machine.state_count: each.fidelity if each.divergence is None else each.divergence
        for each in extraction.candidates
    }
    return {
        "title": f"Size against {measure}",
        "text": "The best machine of each size that the search met. The red one is drawn above; "
        "click another to see it.",
        "points": sorted((size, round(n, 5)) for size, n in points.items() if np.isfinite(n)),
        "chosen": extraction.machine.state_count,
    }


def _candidates(extraction: Extraction) -> dict[int, dict[str, str]]:
    """Return what a click on each size shows. The sizes nearest the chosen one get a picture."""
    chosen, shown, pictures = extraction.machine.state_count, {}, 0
    for each in sorted(extraction.candidates, key=lambda c: abs(c.machine.state_count - chosen)):
        size = each.machine.state_count
        text = f"{counted(size, 'state')}, with a fidelity of {each.fidelity:.4f}"
        if each.divergence is not None:
            text += f" and a KL divergence of {each.divergence:.3g}"
        if size == chosen:
            shown[size] = {"text": f"{text}. It is the machine above."}
            continue
        shown[size] = {"text": f"{text}. extract --states {size} gives a machine of this size."}
        is_small = pictures < _MOST_PICTURES and size <= _MOST_EDGES
        if is_small and (drawing := draw(each.machine)).edges <= _MOST_EDGES:
            shown[size]["picture"], pictures = drawing.svg(), pictures + 1
    return shown


def _hidden_space(
    network: Network, machine: Deterministic, visited: list[Array] | None, seed: int
) -> dict[str, Any] | None:
    """Return the points of the hidden space, and the counterexample's trail through it."""
    if not has_hidden_vectors(network):
        return None
    space = hidden_space(network, machine, seed)
    tips = (printable(format_word(word))[-_LONGEST_TOOLTIP:] for word in space.words)
    rows = zip(space.points.round(4).tolist(), space.states.tolist(), tips, strict=True)
    points = [[x, y, state, tip] for (x, y), state, tip in rows]
    trail = []
    if visited and (steps := listed_steps(network, visited)):
        places = space.project(network.hidden(np.concatenate([visited[n][-1:] for n in steps])))
        trail = [[x, y, n] for (x, y), n in zip(places.round(4).tolist(), steps, strict=True)]
    text = (
        "Each point is the hidden vector after one word, on the first two principal components, "
        "in the colour of the machine's state. Click one to choose that state."
    )
    if trail:
        text += (
            " The red line is the hidden vector's way along the word on which they differ, "
            "and the ring is the present step."
        )
    return {"points": points, "trail": trail, "text": text}
