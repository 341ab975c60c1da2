"""`draw`: a machine, the differences between two, or a cascade, as a picture."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path

from neuromata.automata.algorithms.diff import Diff
from neuromata.automata.algorithms.operands import over
from neuromata.automata.alphabet import (
    OTHER,
    Word,
    checked_names,
    encode_word,
    listed,
    numbered,
    parse_word,
)
from neuromata.automata.cascade.decomposition import Cascade
from neuromata.automata.drawing import chart as charts
from neuromata.automata.drawing.differences import chart_of_diff
from neuromata.automata.drawing.dot_writer import dot_source
from neuromata.automata.drawing.geometry import Layout
from neuromata.automata.drawing.labels import Diagram, labelled
from neuromata.automata.drawing.layout import lay_out, painted, run_graphviz
from neuromata.automata.drawing.levels import levels_source
from neuromata.automata.drawing.mermaid import mermaid_source
from neuromata.automata.drawing.page import Page, machine_page
from neuromata.automata.drawing.tikz import tikz_source
from neuromata.automata.errors import LimitError, NeuromataError
from neuromata.automata.files import PathLike, naming, write_file
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine, reads_others

_SUFFIXES = (".svg", ".png", ".pdf", ".html", ".tex", ".mmd", ".dot", ".gv")
_RARE_PROBABILITY = 0.005
"""The default threshold. A lower probability would be shown as 0.00."""
_MOST_HIDDEN_SHARE = 0.1
"""The most of a state's probability that the default may hide, however many inputs there are."""


@dataclass(frozen=True, repr=False)
class Drawing:
    """A picture that shows itself in a notebook. `source` is its DOT text, before the layout.

    >>> import neuromata as nm
    >>> print(draw(nm.from_regex("a")).render("mmd").decode().splitlines()[0])
    stateDiagram-v2
    """

    source: str
    edges: int
    limits: Limits = DEFAULT_LIMITS
    diagram: Diagram | None = field(default=None, compare=False)
    """What `source` was written from. Without it, Graphviz gets `source` as it is."""

    def render(self, format: str) -> bytes:
        """Return the picture as "svg", "png", "pdf", "html", "tex" (TikZ) or "mmd" (Mermaid).

        Raises `LimitError` where it needs a layout and has more than `drawn_edges` edges.
        """
        if format == "mmd":
            return mermaid_source(self._diagram).encode()
        if format == "tex":
            return tikz_source(self._diagram, self._layout).encode()
        if format == "html":
            return self.page().html.encode()
        if self.diagram is None:
            self._check_size()
            return run_graphviz(self.source, format)
        return painted(self.diagram, self._layout, format)

    def svg(self) -> str:
        """Return the picture as SVG text."""
        return self.render("svg").decode()

    def page(self, title: str | None = None) -> Page:
        """Return a page on which to explore the machine, in a browser or a notebook."""
        self._check_size()
        return machine_page(self._diagram, title, self.limits)

    def save(self, path: PathLike) -> None:
        """Write the format that the suffix names, or `source` for .dot and .gv."""
        suffix = drawing_suffix(path)
        with naming(path):
            content = self.source if suffix in (".dot", ".gv") else self.render(suffix[1:])
        write_file(path, content)

    @property
    def _diagram(self) -> Diagram:
        if self.diagram is None:
            raise NeuromataError("only a machine is drawn in this format; use .svg, .png or .pdf")
        return self.diagram

    @cached_property
    def _layout(self) -> Layout:
        self._check_size()
        return lay_out(self._diagram)

    def _check_size(self) -> None:
        if self.edges > self.limits.drawn_edges:
            raise LimitError(
                f"{self.edges:,} edges are too many to lay out; minimise the machine, hide its "
                "sink or with --threshold the rare edges, draw --around a state, draw to a .dot "
                "file for another viewer, or raise "
                f"--limit drawn_edges={self.limits.drawn_edges} (in Python: limits=Limits(…))"
            )

    def _repr_svg_(self) -> str:
        return self.svg()


def drawing_suffix(path: PathLike) -> str:
    """Return a file's suffix in lower case, or refuse one that no drawing can have."""
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise NeuromataError(f"{path}: a drawing's name must end in one of {listed(_SUFFIXES)}")
    return suffix


def draw(
    machine: Machine | Diff | Cascade,
    word: Iterable[str] | None = None,
    *,
    hide_sink: bool = False,
    around: str | None = None,
    radius: int = 1,
    codes: bool | None = None,
    threshold: float | None = None,
    probabilities: charts.Probabilities | None = None,
    colors: Mapping[str, str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Drawing:
    """Draw a machine with its parallel edges merged, a `diff` in colours, or a cascade's levels.

    Of a machine that has counts it draws the steps and ends that were seen, each with its count.

    Args:
        word: highlight this word's path, and mark where it leaves what was seen.
        hide_sink: leave out the states that nothing leaves, unless they accept or the word visits.
        around: draw only what lies within `radius` transitions of this state.
        codes: whether long symbols get short codes and a legend; by default, if it is crowded.
        threshold: hide the edges that are less likely than this, and say so in the caption. By
            default, a `ProbabilisticDFA` without counts hides the little that may be smoothing.
        probabilities: a number for each (state, input). A `ProbabilisticDFA` brings its own.
        colors: a fill colour for some of the states.

    >>> import neuromata as nm
    >>> draw(nm.named_machine("login"), ["bad", "good"], hide_sink=True).svg().count("<svg")
    1

    Raises:
        NeuromataError: `around` is no state, or a number is out of range.
        WordError: the word has a symbol that the machine does not know, unless it has counts.
    """
    if not isinstance(radius, Integral) or radius < 1:
        raise NeuromataError(f"the radius must be a whole number from 1 up, not {radius!r}")
    if threshold is not None and not 0 <= threshold <= 1:
        raise NeuromataError(f"the threshold must lie between 0 and 1, not {threshold}")
    if isinstance(machine, Cascade) and word is None:
        return Drawing(*levels_source(machine), limits)
    if isinstance(machine, Machine):
        if word is not None:
            machine, word = _with_word(machine, word, limits)
        chart = charts.chart_of(machine, word, probabilities, colors)
    elif isinstance(machine, Diff) and word is None:
        chart = chart_of_diff(machine)
    else:
        raise NeuromataError(
            "expected a machine to draw, or a diff or a cascade without a word, not "
            f"{type(machine).__name__}"
        )
    if threshold and not chart.has_counts and all(move.probability is None for move in chart.moves):
        raise NeuromataError("a threshold hides unlikely edges, but these have no probabilities")
    is_probabilistic = isinstance(machine, Machine) and machine.is_probabilistic
    if threshold is None and is_probabilistic and not chart.has_counts:
        threshold = min(_RARE_PROBABILITY, _MOST_HIDDEN_SHARE / (len(chart.inputs) + 1))
    if any(map(reads_others, chart.machines)):
        chart = replace(chart, notes=(*chart.notes, f"{OTHER} is any other letter"))
    if threshold:
        chart = charts.without_rare(chart, threshold)
    if chart.has_counts and around is None:
        chart = charts.without_unreached(chart)
    if hide_sink:
        chart = charts.without_sinks(chart)
    if around is not None:
        chart = charts.neighbourhood(chart, around, int(radius))
    if chart.has_counts and word is not None:
        chart = charts.with_unseen_step(chart)
    return drawing_of(labelled(chart, codes), limits)


def drawing_of(diagram: Diagram, limits: Limits) -> Drawing:
    """Wrap a diagram. For the limit on its size, two states count as at least one edge."""
    pairs = {(arrow.source, arrow.target) for arrow in diagram.arrows}
    return Drawing(dot_source(diagram), max(len(pairs), len(diagram.nodes) // 2), limits, diagram)


def _with_word(machine: Machine, word: Iterable[str], limits: Limits) -> tuple[Machine, Word]:
    """Return the machine, with the word's symbols if its wildcards match them, and the word."""
    has_letters = any(len(symbol) == 1 for symbol in machine.inputs) and not machine.counts
    is_text = isinstance(word, str) and not has_letters
    word = parse_word(str(word), machine.inputs) if is_text else tuple(word)
    wider = over(machine, checked_names(dict.fromkeys(word), "input"), limits)
    # Beside counts, a new event is no error: it is a step that was never seen.
    if not machine.counts:
        encode_word(word, numbered(wider.inputs))
    return wider, word
