"""What there is to show of a machine: its states and moves, and which of them stand out or hide.

A chart knows nothing of labels or layout. `labels.py` words it, `layout.py` places it, and each
format writes the result.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

import networkx as nx

from neuromata.automata.alphabet import Word, listed, numbered
from neuromata.automata.errors import NeuromataError, counted
from neuromata.automata.kind_traits import END, kind_of
from neuromata.automata.kinds import NFA
from neuromata.automata.machine import Deterministic
from neuromata.automata.probabilistic import ProbabilisticDFA

Probabilities = Mapping[tuple[str, str], float]

FILL = "#f3f6fa"
OUTLINE = "#33475b"
LINE = "#66788a"
HIGHLIGHT = "#c9304a"


class State(NamedTuple):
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
    """That of a state that stands out."""
    cut_off: bool = False
    """Whether it lies at the rim of a neighbourhood, with edges that are not drawn."""
    hidden: bool = False


class Move(NamedTuple):
    source: int
    input: str
    outputs: Word
    """None on an acceptor's edge, one on a transducer's, and two where two machines disagree."""
    target: int
    probability: float | None = None
    color: str | None = None
    hidden: bool = False
    times: int | None = None
    """How often it was seen. Only the mark where a word leaves what was seen has 0."""


@dataclass(frozen=True)
class Chart:
    states: Sequence[State]
    moves: Sequence[Move]
    inputs: Word
    title: str
    is_acceptor: bool
    marks_accepting: bool
    word: Word | None = None
    notes: Word = ()
    key: Mapping[str, str] = field(default_factory=dict)
    """What each colour means."""
    machines: tuple[Deterministic | NFA, ...] = ()
    """Those that it shows, whose answers the page gives."""

    @property
    def has_counts(self) -> bool:
        return self.states[0].end_count is not None


def chart_of(
    machine: Deterministic | NFA,
    word: Word | None = None,
    probabilities: Probabilities | None = None,
    colors: Mapping[str, str] | None = None,
    whole: bool = False,
) -> Chart:
    """Chart a machine; of one that has counts only what was seen, unless asked for the `whole`."""
    title, machines, colors = repr(machine).strip("<>"), (machine,), colors or {}
    counts, end_counts = (None, None) if whole else (machine.counts, machine.end_counts)
    ends: Mapping[str, float] = {}
    if isinstance(machine, ProbabilisticDFA):
        probabilities = {**machine.probabilities, **(probabilities or {})}
        ends, machine = machine.end_probabilities, machine.support() if whole else machine.seen()
    path = (
        set()
        if word is None
        else set(machine.path(takewhile(set(machine.inputs).__contains__, word)))
    )
    visited = set() if word is None else {*machine.starts, *(step.target for step in path)}
    starts, shown, numbers = set(machine.starts), machine.state_outputs, numbered(machine.states)
    steps = list(machine.transitions())
    resting = set(machine.states) - {step.source for step in steps if not step.input}
    marks = machine.is_acceptor or not machine.accepting >= resting
    states = [
        State(
            name,
            start=state in starts,
            accepting=state in machine.accepting,
            ringed=marks and state in machine.accepting,
            output=shown.get(state),
            ending=ends.get(state) if state in machine.accepting else None,
            end_count=end_counts[state] if end_counts else None,
            fill=colors.get(state, FILL),
            color=HIGHLIGHT if state in visited else None,
        )
        for state, name in zip(machine.states, _with_sorted_subsets(machine.states), strict=True)
    ]
    writes = kind_of(machine).outputs_on_edges
    moves = [
        Move(
            numbers[step.source],
            step.input,
            (step.output,) * writes,
            numbers[step.target],
            probabilities.get((step.source, step.input)) if probabilities else None,
            HIGHLIGHT if step in path else None,
            times=counts[step[:2]] if counts else None,
        )
        for step in steps
    ]
    chart = Chart(
        states, moves, machine.inputs, title, machine.is_acceptor, marks, word, machines=machines
    )
    if not end_counts:
        return chart
    note = f"what was seen in {counted(sum(end_counts.values()), 'session')}, and how often"
    return replace(chart, notes=(note,))


def format_probability(probability: float) -> str:
    """Two decimals, or two digits where those would show nothing."""
    return f"{probability:.2f}" if probability >= 0.005 else f"{probability:.2g}"


def _with_sorted_subsets(names: Word) -> Word:
    """`{q10,q2}` as `{q2,q10}`, unless two states would then share a name."""

    def natural(text: str) -> list[tuple[int, str]]:
        return [(len(p) * p.isdecimal(), p) for p in re.findall(r"\d+|\D", text)]

    def ordered(name: str) -> str:
        if not re.fullmatch(r"\{[^{}()\s]+\}", name):
            return name
        return "{" + ",".join(sorted(name[1:-1].split(","), key=natural)) + "}"

    result = tuple(map(ordered, names))
    return result if len(set(result)) == len(names) else names


def without_sinks(chart: Chart) -> Chart:
    """Hide the states that nothing leaves, unless they accept or stand out."""
    leaving = {move.source for move in chart.moves if move.source != move.target}
    sinks = {
        number
        for number, state in enumerate(chart.states)
        if not (number in leaving or state.start or state.color)
        and not (state.accepting and chart.is_acceptor)
    }
    if not sinks:
        return chart
    names = sorted(chart.states[number].name for number in sinks)
    note = "hidden: " + ", ".join(names[:8]) + f" and {len(names) - 8:,} more" * (len(names) > 8)
    return hiding(chart, sinks, (move.target in sinks for move in chart.moves), note)


def above(chart: Chart, threshold: float) -> Chart:
    """Hide the moves and endings that are less likely than this, and say how much they hold."""
    rare = [
        move.probability is not None and move.probability < threshold and not move.color
        for move in chart.moves
    ]
    endings = {n: s.ending for n, s in enumerate(chart.states) if s.ending and s.ending < threshold}
    lost = defaultdict(float, endings)
    for move, hidden in zip(chart.moves, rare, strict=True):
        lost[move.source] += (move.probability or 0) * hidden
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
    note += f", with {counted(sum(leaving), 'further edge')}" * any(leaving)
    return hiding(chart, unreached, leaving, note)


def with_departure(chart: Chart) -> Chart:
    """Mark where the word leaves what was seen, if it does, by an arrow to a last state, `?`."""
    word, taken = chart.word or (), {move[:2]: move.target for move in chart.moves if move.color}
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
    note += "; the dashed ones have further edges" * bool(rim)
    outside = (move.source not in inner and move.target not in inner for move in chart.moves)
    return hiding(replace(chart, states=states), set(), outside, note)


def hiding(chart: Chart, states: set[int], moves: Iterable[bool], note: str) -> Chart:
    return replace(
        chart,
        states=[s._replace(hidden=True) if n in states else s for n, s in enumerate(chart.states)],
        moves=[
            m._replace(hidden=True) if h else m for m, h in zip(chart.moves, moves, strict=True)
        ],
        notes=(*chart.notes, note),
    )
