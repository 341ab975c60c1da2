"""A counterexample, replayed step by step in the network and in its machine, for the report."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neuromata.automata.alphabet import Word, printable
from neuromata.automata.arrays import Array
from neuromata.automata.kind_traits import END
from neuromata.automata.machine import Deterministic
from neuromata.compile.predictions import normalised
from neuromata.neural.decoding import SILENT
from neuromata.neural.network import (
    Network,
    read_start,
    read_states,
    scores_of,
    states_along,
    traits_of,
)

_LAST_STEPS = 300
"""Of a longer counterexample, only the end is listed."""


def states_by_symbol(network: Network, word: Word) -> list[Array]:
    """Return the network's states in groups: for the start, and then for each symbol.

    A group has one state, and one more for each ε-move that follows.
    """
    lines, states = states_along(network, word)
    return np.split(states, 1 + np.flatnonzero(np.array(lines) < len(network.inputs)))


def listed_steps(network: Network, visited: list[Array]) -> range:
    """Return the numbers of the steps that the page lists. Step 0 is the start."""
    first = 0 if traits_of(network).answers_empty else 1
    return range(first, len(visited))[-_LAST_STEPS:]


def step_table(
    network: Network, machine: Deterministic, word: Word | None, visited: list[Array] | None
) -> dict[str, Any]:
    """Return the rows that report.js lists, and their caption.

    A row is [step, input, state, the machine's answer, the network's, whether they differ].
    """
    if word is None or visited is None:
        return {"steps": [], "text": "No word was found on which model and machine differ."}
    expected, steps = _machine_steps(machine, word), listed_steps(network, visited)
    stuck = "none", "reject" if machine.is_acceptor else "no transition"
    states, said = zip(*(expected[n] if n < len(expected) else stuck for n in steps), strict=True)
    text = f"Both read a word of {len(word):,} symbols; choose a step to see it in the pictures."
    if machine.is_probabilistic:
        answers = _predictions(network, machine, states, [visited[n][-1] for n in steps])
        text += " Each row has the next symbol on whose probability they differ most."
    else:
        actual = [_network_answer(network, visited[n], n) for n in steps]
        answers = [(a, b, a != b) for a, b in zip(said, actual, strict=True)]
    rows = [
        [step, *map(printable, (word[step - 1] if step else "", state, a, b)), differs]
        for step, state, (a, b, differs) in zip(steps, states, answers, strict=True)
    ]
    if len(word) > len(rows):
        text += " Only its end is listed."
    return {"steps": rows, "text": text}


def _predictions(
    network: Network, machine: Deterministic, states: Sequence[str], visited: list[Array]
) -> list[tuple[str, str, bool]]:
    """Return both probabilities of the next symbol on which they differ most, for each step.

    The flag marks the step with the greatest such difference.
    """
    table = dict(machine.probabilities)
    table |= {(s, END): p for s, p in machine.end_probabilities.items()}
    expected = np.array([[table.get((s, event), 0) for event in network.outputs] for s in states])
    actual = normalised(scores_of(network, np.stack(visited)))
    gaps = np.abs(expected - actual)
    return [
        (
            f"{network.outputs[column]}: {expected[row, column]:.3f}",
            f"{network.outputs[column]}: {actual[row, column]:.3f}",
            bool(gaps[row, column] == gaps.max()),
        )
        for row, column in enumerate(gaps.argmax(axis=1))
    ]


def _machine_steps(machine: Deterministic, word: Word) -> list[tuple[str, str]]:
    """Return the state and the answer at the start and after each symbol that can be read."""
    steps = [(machine.start, [machine.state_outputs.get(machine.start, "")])]
    for move in machine.path(word):
        written = [] if move.input else steps.pop()[1]
        steps.append((move.target, [*written, move.output]))
    return [
        (state, _answer_text(machine, list(filter(None, written)), state in machine.accepting))
        for state, written in steps
    ]


def _network_answer(network: Network, states: Array, step: int) -> str:
    reading = read_states(network, states) if step or len(states) > 1 else read_start(network)
    if (reading.output < SILENT).any():
        return "no clear answer"
    written = [] if network.is_acceptor else [network.outputs[n] for n in reading.output if n >= 0]
    return _answer_text(network, written, bool(reading.accepting[-1]))


def _answer_text(subject: Network | Deterministic, written: list[str], accepting: bool) -> str:
    if subject.is_acceptor:
        return "accept" if accepting else "reject"
    return " ".join(written) + ("" if accepting else " (rejects)")
