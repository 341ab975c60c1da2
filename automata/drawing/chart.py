"""The first stage of a picture: a machine's states and moves, and which stand out or are hidden.

A chart knows nothing of labels or layout. What is hidden stays in it, so that a page can still run
words through it. Each function that hides something adds a note for the caption.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, takewhile
from typing import NamedTuple

import networkx as nx

from neuromata.automata.alphabet import Word, listed, numbered
from neuromata.automata.errors import NeuromataError, counted
from neuromata.automata.formats.implied import needs_accepting_marks
from neuromata.automata.kind_traits import END, kind_of
from neuromata.automata.machine import Machine, Transition

Probabilities = Mapping[tuple[str, str], float]

FILL = "#f3f6fa"
OUTLINE = "#33475b"
LINE = "#66788a"
HIGHLIGHT = "#c9304a"
_MOST_NAMED_SINKS = 8


class State(NamedTuple):
    """A state, and how it is to look."""

    name: str
    start: bool = False
    accepting: bool = False
    ringed: bool = False
    """Whether it is drawn as accepting. Where all states of a transducer accept, none is."""
    output: str | None = None
    ending: float | None = None
    """The probability that a word ends here."""
    end_count: int | None = None
    """How many sessions ended here, in a machine that has counts."""
    note: str | None = None
    fill: str = FILL
    color: str | None = None
    """The colour of its outline, if it stands out."""
    cut_off: bool = False
    """Whether it lies at the rim of a neighbourhood, with edges that are not drawn."""
    hidden: bool = False


class Move(NamedTuple):
    """A transition between two states of a chart, by their numbers, and how it is to look."""

    source: int
    input: str
    outputs: Word
    """Empty on an acceptor's edge, one on a transducer's, and two where two machines disagree."""
    target: int
    probability: float | None = None
    color: str | None = None
    hidden: bool = False
    times: int | None = None
    """How often it was seen. Only the mark where a word leaves what was seen has 0."""


@dataclass(frozen=True)
class Chart:
    """What a picture shows of one machine, or of the two that a diff compares."""

    machines: tuple[Machine, ...]
    states: Sequence[State]
    moves: Sequence[Move]
    inputs: Word
    title: str
    marks_accepting: bool
    word: Word | None = None
    """The word whose path is highlighted."""
    notes: Word = ()
    """The lines of the caption."""
    key: Mapping[str, str] = field(default_factory=dict)
    """What each colour means."""

    @property
    def is_acceptor(self) -> bool:
        return self.machines[0].is_acceptor

    @property
    def has_counts(self) -> bool:
        return self.states[0].end_count is not None


def chart_of(
    machine: Machine,
    word: Word | None = None,
    probabilities: Probabilities | None = None,
    colors: Mapping[str, str] | None = None,
    whole: bool = False,
) -> Chart:
    """Chart a machine. Of one that has counts, chart only what was seen, unless `whole`."""
    shown = machine if whole else machine.seen()
    counts, end_counts = (None, None) if whole else (machine.counts, machine.end_counts)
    probabilities, colors = {**machine.probabilities, **(probabilities or {})}, colors or {}
    path = set() if word is None else _path(shown, word)
    visited = set() if word is None else {*shown.starts, *(step.target for step in path)}
    starts, outputs, numbers = set(shown.starts), shown.state_outputs, numbered(shown.states)
    steps = list(shown.transitions())
    marks = needs_accepting_marks(shown, steps)
    states = [
        State(
            name,
            start=state in starts,
            accepting=state in shown.accepting,
            ringed=marks and state in shown.accepting,
            output=outputs.get(state),
            ending=machine.end_probabilities.get(state) if state in shown.accepting else None,
            end_count=end_counts[state] if end_counts else None,
            fill=colors.get(state, FILL),
            color=HIGHLIGHT if state in visited else None,
        )
        for state, name in zip(shown.states, _with_sorted_subsets(shown.states), strict=True)
    ]
    writes = kind_of(shown).outputs_on_edges
    moves = [
        Move(
            numbers[step.source],
            step.input,
            (step.output,) if writes else (),
            numbers[step.target],
            probabilities.get((step.source, step.input)) if probabilities else None,
            HIGHLIGHT if step in path else None,
            times=counts[step.source, step.input] if counts else None,
        )
        for step in steps
    ]
    notes: Word = ()
    if end_counts:
        notes = (f"what was seen in {counted(sum(end_counts.values()), 'session')}, and how often",)
    title = repr(machine).strip("<>")
    return Chart((machine,), states, moves, machine.inputs, title, marks, word, notes)


def _path(machine: Machine, word: Word) -> set[Transition]:
    """Return the transitions that a word takes, up to its first unknown symbol."""
    return set(machine.path(takewhile(set(machine.inputs).__contains__, word)))


def format_probability(probability: float) -> str:
    """Return a probability to two decimals, or to two digits if that would be 0.00."""
    return f"{probability:.2f}" if probability >= 0.005 else f"{probability:.2g}"


def _with_sorted_subsets(names: Word) -> Word:
    """Return the names with `{q10,q2}` as `{q2,q10}`, unless two would then be the same."""

    def natural(text: str) -> list[tuple[int, str]]:
        return [(len(p) if p.isdecimal() else 0, p) for p in re.findall(r"\d+|\D", text)]

    def ordered(name: str) -> str:
        if not re.fullmatch(r"\{[^{}()\s]+\}", name):
            return name
        return "{" + ",".join(sorted(name[1:-1].split(","), key=natural)) + "}"

    result = tuple(map(ordered, names))
    return result if len(set(result)) == len(names) else names


def sinks_of(chart: Chart) -> set[int]:
    """Return the states that nothing leaves, but for the start and an acceptor's accepting ones."""
    leaving = {move.source for move in chart.moves if move.source != move.target}
    return {
        number
        for number, state in enumerate(chart.states)
        if not (number in leaving or state.start or (state.accepting and chart.is_acceptor))
    }


def without_sinks(chart: Chart) -> Chart:
    """Hide the sinks that do not stand out, and the moves into them."""
    sinks = {number for number in sinks_of(chart) if not chart.states[number].color}
    if not sinks:
        return chart
    names = sorted(chart.states[number].name for number in sinks)
    note = "hidden: " + ", ".join(names[:_MOST_NAMED_SINKS])
    if len(names) > _MOST_NAMED_SINKS:
        note += f" and {len(names) - _MOST_NAMED_SINKS:,} more"
    return hiding(chart, sinks, (move.target in sinks for move in chart.moves), note)


def without_rare(chart: Chart, threshold: float) -> Chart:
    """Hide the moves and endings that are less likely than this, and note how much they hold."""
    rare = [
        move.probability is not None and move.probability < threshold and not move.color
        for move in chart.moves
    ]
    endings = {n: s.ending for n, s in enumerate(chart.states) if s.ending and s.ending < threshold}
    lost = defaultdict(float, endings)
    for move in compress(chart.moves, rare):
        lost[move.source] += move.probability or 0
    counts = {"edge": sum(rare), "ending": len(endings)}
    if not (things := [counted(n, noun) for noun, n in counts.items() if n]):
        return chart
    note = (
        f"hidden: {' and '.join(things)} under {threshold:g}, "
        f"with at most {100 * max(lost.values()):.3g}% of a state's probability"
    )
    states = [s._replace(ringed=s.ringed and n not in endings) for n, s in enumerate(chart.states)]
    return hiding(replace(chart, states=states), set(), rare, note)


def without_unreached(chart: Chart) -> Chart:
    """Hide the states to which no move that is shown leads from the start, with their moves."""
    root = -1
    graph = nx.DiGraph((root, number) for number, state in enumerate(chart.states) if state.start)
    graph.add_edges_from((move.source, move.target) for move in chart.moves if not move.hidden)
    unreached = set(range(len(chart.states))) - nx.descendants(graph, root)
    if not unreached:
        return chart
    leaving = [move.source in unreached and not move.hidden for move in chart.moves]
    note = f"hidden: {counted(len(unreached), 'state')} that no drawn edge leads to"
    if any(leaving):
        note += f", with {counted(sum(leaving), 'further edge')}"
    return hiding(chart, unreached, leaving, note)


def with_unseen_step(chart: Chart) -> Chart:
    """Mark where the word leaves what was seen, if it does, by an arrow to a last state, `?`."""
    word = chart.word or ()
    taken = {(move.source, move.input): move.target for move in chart.moves if move.color}
    here, position = next(n for n, state in enumerate(chart.states) if state.start), 0
    while position < len(word) and (here, word[position]) in taken:
        here, position = taken[here, word[position]], position + 1
    state = chart.states[here]
    if position < len(word):
        symbol, event = word[position], f"step {position + 1:,}"
    elif not state.accepting:
        symbol, event = END, "end"
    else:
        return chart
    mark = State("?", color=HIGHLIGHT, fill="white", cut_off=True, hidden=state.hidden)
    arrow = Move(here, symbol, (), len(chart.states), None, HIGHLIGHT, state.hidden, times=0)
    key = {HIGHLIGHT: f"the word's path, whose {event} was never seen in state {state.name:.80}"}
    return replace(chart, states=[*chart.states, mark], moves=[*chart.moves, arrow], key=key)


def neighbourhood(chart: Chart, centre: str, radius: int) -> Chart:
    """Show only what lies within `radius` moves of a state, forwards or backwards."""
    numbers = numbered(state.name for state in chart.states)
    name = centre if centre in numbers else _with_sorted_subsets((centre,))[0]
    if name not in numbers:
        raise NeuromataError(f"no state is called {centre!r}; there are {listed(numbers)}")
    neighbours = defaultdict(set)
    for move in chart.moves:
        if not move.hidden:
            neighbours[move.source].add(move.target)
            neighbours[move.target].add(move.source)
    inner, rim = set[int](), {numbers[name]}
    for _ in range(min(radius, len(numbers))):
        inner |= rim
        rim = {other for state in rim for other in neighbours[state]} - inner
    states = [
        state._replace(cut_off=number in rim, hidden=number not in inner and number not in rim)
        for number, state in enumerate(chart.states)
    ]
    note = f"around {name}: {len(inner) + len(rim):,} of {len(states):,} states"
    if rim:
        note += "; the dashed ones have further edges"
    outside = (move.source not in inner and move.target not in inner for move in chart.moves)
    return hiding(replace(chart, states=states), set(), outside, note)


def hiding(chart: Chart, states: set[int], moves: Iterable[bool], note: str) -> Chart:
    """Hide these states and the moves whose flag is set, and add a note to the caption."""
    return replace(
        chart,
        states=[s._replace(hidden=True) if n in states else s for n, s in enumerate(chart.states)],
        moves=[
            m._replace(hidden=True) if h else m for m, h in zip(chart.moves, moves, strict=True)
        ],
        notes=(*chart.notes, note),
    )
