"""A machine as a chart on which the states and transitions where a model goes wrong stand out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from neuromata.automata.alphabet import Word, decode_word, numbered
from neuromata.automata.drawing.chart import Chart, chart_of, hiding, sinks_of
from neuromata.automata.errors import counted
from neuromata.automata.machine import Deterministic, walk
from neuromata.automata.tables import NONE

FAULT = "#b35c00"
_FILLS = "#fdf0dd", "#fbdcb0", "#f6bd70"
"""The fills of states, from those where few words fail to those where most do."""
_WORST_TRANSITIONS = 12
"""Of a machine that is too large to draw, this many transitions are."""
_MOVES_PER_EDGE = 100
"""With more transitions than this for each edge that may be drawn, even listing them is slow."""


def chart_of_faults(
    machine: Deterministic,
    states: Mapping[str, int],
    transitions: Mapping[tuple[str, str], int],
    word: Word,
    most_edges: int,
) -> Chart:
    """Chart a machine with its faults marked, or only the worst of them if it is too large.

    `states` and `transitions` say how many words first went wrong at each, the worst first. The
    chart always keeps the transitions of `word`, so that a page can run it.
    """
    if machine.transition_count > most_edges * _MOVES_PER_EDGE:
        return _of_a_part(machine, states, transitions, word)
    if len({(step.source, step.target) for step in machine.transitions()}) > most_edges:
        return _only_marked(_marked(machine, states, islice(transitions, _WORST_TRANSITIONS)))
    return _without_rejecting_sinks(_marked(machine, states, transitions))


def _marked(
    machine: Deterministic, states: Mapping[str, int], transitions: Iterable[tuple[str, str]]
) -> Chart:
    chart, numbers = chart_of(machine), numbered(machine.states)
    marked = {(numbers[state], symbol) for state, symbol in transitions}
    shown, most = list(chart.states), max(states.values(), default=0)
    for name, count in states.items():
        fill, note = _FILLS[(count * len(_FILLS) - 1) // most], counted(count, "word")
        shown[numbers[name]] = shown[numbers[name]]._replace(fill=fill, color=FAULT, note=note)
    moves = [m._replace(color=FAULT) if (m.source, m.input) in marked else m for m in chart.moves]
    key = {FAULT: "where failing words first go wrong"} if states else {}
    return replace(chart, states=shown, moves=moves, key=key)


def _of_a_part(
    machine: Deterministic,
    states: Mapping[str, int],
    transitions: Mapping[tuple[str, str], int],
    word: Word,
) -> Chart:
    """Chart only the worst transitions and those of the word, without listing all the others."""
    rows, columns, tables = numbered(machine.states), numbered(machine.inputs), machine.tables
    worst, cells = dict(islice(transitions.items(), _WORST_TRANSITIONS)), walk(machine, word).cells
    cells += [(rows[state], columns[symbol]) for state, symbol in worst if symbol in columns]
    taken = np.zeros(tables.targets.shape, bool)
    taken[tuple(np.array(cells, int).reshape(-1, 2).T)] = True
    kept = np.unique(
        [
            tables.start,
            *(rows[state] for state, _ in worst),
            *taken.nonzero()[0],
            *tables.targets[taken],
        ]
    )
    tables = replace(tables, targets=np.where(taken, tables.targets, NONE)).rows(kept)
    part = machine.from_tables(
        tables, machine.inputs, machine.outputs, decode_word(kept, machine.states)
    )
    counts = {state: count for state, count in states.items() if state in part.states}
    chart = _only_marked(_marked(part, counts, worst))
    note = "of the others, it can run only those of the failing word"
    return replace(chart, title=repr(machine).strip("<>"), notes=(*chart.notes, note))


def _only_marked(chart: Chart) -> Chart:
    """Hide all but the marked moves with their ends, the start, and one of the worst states."""
    kept = {state for move in chart.moves if move.color for state in (move.source, move.target)}
    kept |= {number for number, state in enumerate(chart.states) if state.start}
    kept.update([n for n, state in enumerate(chart.states) if state.fill == _FILLS[-1]][:1])
    hidden = set(range(len(chart.states))) - kept
    note = "too large to draw whole: only the start and the transitions that fail most"
    return hiding(chart, hidden, (not move.color for move in chart.moves), note)


def _without_rejecting_sinks(chart: Chart) -> Chart:
    """Hide the unmarked ways into an acceptor's rejecting sinks, which would crowd the rest."""
    sinks = sinks_of(chart)
    if not (sinks and chart.is_acceptor):
        return chart
    used = {move.target for move in chart.moves if move.color}
    hidden = {sink for sink in sinks - used if not chart.states[sink].color}
    implied = (move.target in sinks and not move.color for move in chart.moves)
    return hiding(chart, hidden, implied, "an input that a state does not show leads to rejection")
