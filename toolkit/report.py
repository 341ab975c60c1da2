"""The page for the result of an extraction: how far the machine holds, and where it does not."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word, format_word, printable
from neuromata.automata.arrays import Array
from neuromata.automata.drawing.labels import Diagram
from neuromata.automata.drawing.page import Page, machine_page
from neuromata.automata.drawing.picture import draw
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Deterministic
from neuromata.compile.extraction.probing import hidden_states
from neuromata.compile.extraction.result import Extraction
from neuromata.neural.network import Network
from neuromata.plots import has_hidden_vectors, projection, state_colors
from neuromata.replay import listed_steps, states_by_symbol, step_table

_MOST_POINTS = 2500
"""A browser draws this many at once, and more would only cover each other."""
_LONGEST_TOOLTIP = 80


def extraction_page(
    network: Network,
    extraction: Extraction,
    title: str | None = None,
    *,
    seed: int = 0,
    limits: Limits = DEFAULT_LIMITS,
) -> Page:
    """A page with the verdict, the machine, the hidden space, and where the network differs.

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
    passed = None if word is None else states_by_symbol(network, word)
    report = {
        "verdict": extraction.verdict,
        "text": _shortened(str(extraction), word),
        "facts": list(_facts(extraction)),
        "space": _hidden_space(network, machine, passed, seed),
        "sizes": _sizes(extraction),
        "drift": step_table(network, machine, word, passed),
    }
    diagram = _diagram(extraction, limits)
    diagram = replace(diagram, chart=replace(diagram.chart, word=word))
    return machine_page(diagram, title or "The machine in the network", limits, report)


def _diagram(extraction: Extraction, limits: Limits) -> Diagram:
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


def _shortened(text: str, word: Word | None) -> str:
    """The verdict, without a counterexample that would fill the screen."""
    if word and len(spelled := format_word(word)) > _LONGEST_TOOLTIP:
        text = text.replace(spelled, f"a word of {len(word):,} symbols, shown below.")
    return printable(" ".join(text.splitlines()))


def _facts(extraction: Extraction) -> Iterator[str]:
    if extraction.divergence is None:
        yield f"fidelity, the share of fresh words on which they agree: {extraction.fidelity:.4f}"
    else:
        yield f"KL divergence from the model: {extraction.divergence:.3g} nats per token"
    tables: dict[str, Mapping[Any, float] | None] = {
        "fidelity by length": extraction.fidelity_by_length,
        "least fidelity by answer": dict(
            sorted(extraction.fidelity_by_answer.items(), key=itemgetter(1))[:4]
        ),
        "states by depth": extraction.states_by_depth,
    }
    for name, table in tables.items():
        if table:
            yield printable(
                f"{name}: " + ", ".join(f"{key}: {round(n, 3):g}" for key, n in table.items())
            )


def _sizes(extraction: Extraction) -> dict[str, Any]:
    measure = "fidelity" if extraction.divergence is None else "KL divergence"
    points = {
        each.machine.state_count: each.fidelity if each.divergence is None else each.divergence
        for each in extraction.candidates
    }
    return {
        "title": f"Size against {measure}",
        "text": "The best machine of each size that the search met. The red one is drawn above.",
        "points": sorted((size, round(n, 5)) for size, n in points.items() if np.isfinite(n)),
        "chosen": extraction.machine.state_count,
    }


def _hidden_space(
    network: Network, machine: Deterministic, passed: list[Array] | None, seed: int
) -> dict[str, Any]:
    if not has_hidden_vectors(network):
        return {"points": [], "text": "This model shows only its answers, and no hidden vectors."}
    found = hidden_states(network, machine, seed=seed)
    usable = np.flatnonzero(np.isfinite(found.vectors).all(axis=1) & (found.states >= 0))
    chosen = np.random.default_rng(seed).permutation(usable)[:_MOST_POINTS].tolist()
    project = projection(found.vectors[chosen])
    points = [
        [x, y, int(found.states[row]), printable(format_word(found.words[row]))[-_LONGEST_TOOLTIP:]]
        for row, (x, y) in zip(
            chosen, project(found.vectors[chosen]).round(4).tolist(), strict=True
        )
    ]
    trail = []
    if steps := listed_steps(network, passed or []):
        assert passed is not None
        vectors = np.nan_to_num(network.hidden(np.concatenate([passed[n][-1:] for n in steps])))
        trail = [[*at, n] for at, n in zip(project(vectors).round(4).tolist(), steps, strict=True)]
    text = (
        "Each point is the hidden vector after one word, on the first two principal components, "
        "in the colour of the machine's state. Click one to choose that state."
    )
    return {"points": points, "trail": trail, "text": text}
