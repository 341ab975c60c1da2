"""Machines in DOT, in the style that AALpy and LearnLib read."""

import functools
import json
import re

from neuromata.automata.errors import NeuromataError
from neuromata.automata.formats import dot_labels as labels
from neuromata.automata.formats.dot_labels import escape
from neuromata.automata.formats.dot_states import MARKER
from neuromata.automata.formats.dot_syntax import LONGEST_RUN, wrapped
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine
from neuromata.automata.probabilistic import ProbabilisticDFA

_KEYWORDS = {"node", "edge", "graph", "digraph", "subgraph", "strict"}


def write(machine: Machine) -> str:
    traits = kind_of(machine)
    plain = not traits.outputs_on_edges
    edge_symbols = machine.inputs + (() if plain else machine.outputs)
    if reserved := [symbol for symbol in edge_symbols if labels.is_epsilon(symbol, plain)]:
        raise NeuromataError(f"DOT cannot hold the symbol {reserved[0]!r}: it would read as ε")
    states = machine.states
    simple = all(
        re.fullmatch(r"[A-Za-z]\w*|\d+", state, re.ASCII)
        and state.lower() not in _KEYWORDS
        and len(state) < LONGEST_RUN
        for state in states
    )
    ids = {state: state if simple else f"s{number}" for number, state in enumerate(states)}
    transitions = list(machine.transitions())
    resting = set(states) - {t.source for t in transitions if not t.input}
    marks = machine.is_acceptor or (traits.rejecting_states and machine.accepting != resting)
    shown = machine.state_outputs
    on_edges, on_ends = {}, {}
    if isinstance(machine, ProbabilisticDFA):
        on_edges = {edge: f', probability="{p!r}"' for edge, p in machine.probabilities.items()}
        on_ends = {s: f', end_probability="{p!r}"' for s, p in machine.end_probabilities.items()}
    for edge, count in (machine.counts or {}).items():
        on_edges[edge] += f", count={count}"
    for state, count in (machine.end_counts or {}).items():
        on_ends[state] += f", end_count={count}"

    lines = ["digraph machine {"]
    for state in states:
        label, shape = escape(state, "|/{}<>"), "circle"
        if shown:
            label, shape = f"{label}|{escape(shown[state], '|{}<>')}", "record, style=rounded"
        elif marks and state in machine.accepting:
            shape = "doublecircle"
        name = "" if simple else f', state="{escape(state)}"'
        lines.append(
            f'{ids[state]} [label="{label}", shape={shape}{name}{on_ends.get(state, "")}];'
        )
    spelled = functools.cache(labels.spelled)
    for source, symbol, output, target in transitions:
        label = spelled(symbol, None if plain else output)
        chance = on_edges.get((source, symbol), "")
        lines.append(f'{ids[source]} -> {ids[target]} [label="{label}"{chance}];')

    notes = {}
    if traits.epsilon_moves or not (transitions and machine.accepting):
        notes["kind"] = machine.kind
    if marks and not machine.is_acceptor:
        notes["accepting"] = "marked"
    if machine.inputs != tuple(sorted({t.input for t in transitions} - {""})):
        notes["inputs"] = json.dumps(machine.inputs, ensure_ascii=False)
    if machine.outputs != tuple(sorted({*(t.output for t in transitions), *shown.values()} - {""})):
        notes["outputs"] = json.dumps(machine.outputs, ensure_ascii=False)
    if isinstance(machine, ProbabilisticDFA) and machine.calibration:
        notes["calibration"] = json.dumps(machine.calibration.to_document(), ensure_ascii=False)
    noted = "".join(
        f', {name}="{escape(value)}"'.replace("&#34;", '\\"') for name, value in notes.items()
    )
    lines.append(f'{MARKER}0 [label="", shape=none{noted}];')
    lines += [f'{MARKER}0 -> {ids[start]} [label=""];' for start in machine.starts]
    return "\n".join([*map(wrapped, lines), "}", ""])
