"""Transition tables with a row for each state, as `table` reads them back."""

import re

from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.formats.cells import is_decoration, write_rows
from neuromata.automata.formats.table_marks import NOTHING, read_symbol, role_of
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine


def write(machine: Machine, delimiter: str = ",") -> str:
    _check(machine)
    traits = kind_of(machine)
    cells: dict[tuple[str, str], list[str]] = {}
    for source, symbol, output, target in machine.transitions():
        move = f"{target}/{output or 'ε'}" if traits.outputs_on_edges else target
        cells.setdefault((source, symbol), []).append(move)
    columns = list(machine.inputs)
    if (traits.epsilon_moves and traits.deterministic) or any(
        symbol == EPSILON for _, symbol in cells
    ):
        columns.append(EPSILON)
    shown, marks = machine.state_outputs, traits.rejecting_states
    rows = [["state", *(symbol or "ε" for symbol in columns), *["output"] * bool(shown)]]
    for state in machine.states:
        row = [
            ">" * (state in machine.starts) + "*" * (marks and state in machine.accepting) + state
        ]
        for symbol in columns:
            moves = ",".join(cells.get((state, symbol), ()))
            row.append(f"{{{moves}}}" if moves and not traits.deterministic else moves)
        rows.append([*row, shown[state]] if shown else row)
    return write_rows(rows, delimiter, converting=delimiter == ",")


def _mistaken_for_titles(machine: Machine) -> list[str]:
    """The inputs whose columns would be read as something else."""
    roles = {symbol: role_of(symbol) for symbol in machine.inputs}
    taken = {"start", "accepting", "output"}
    if {"input", "target"} <= set(roles.values()):
        taken.add("target")  # with the states' column, they would head a list of transitions
    used = {transition.input for transition in machine.transitions()}
    return [
        symbol
        for symbol, role in roles.items()
        if not read_symbol(symbol) or role in taken or (role == "notes" and symbol not in used)
    ]


def _check(machine: Machine) -> None:
    """Refuse what would read back as something else."""
    traits = kind_of(machine)
    reserved = "|/" if traits.outputs_on_edges else "" if traits.deterministic else "|[,{}/]"
    unfit = [
        s
        for s in machine.states
        if s in NOTHING or is_decoration([s]) or re.search(r"^(->|-->|=>|[→>*])|\*$" + reserved, s)
    ]
    unfit += _mistaken_for_titles(machine)
    unfit += [s for s in machine.outputs if not read_symbol(s)]
    names = (*machine.states, *machine.inputs, *machine.outputs)
    unfit += [s for s in names if s != s.strip() or re.search("[\0-\x1f;]", s)]
    if machine.is_acceptor and not machine.accepting and all("/" in s for s in machine.states):
        unfit += machine.states
    shown = list(machine.state_outputs.values())
    named = set(shown) - NOTHING
    if (
        named
        and {name.partition("/")[0].strip() for name in named} - NOTHING <= set(machine.states)
        and not all(map(str.isdecimal, named))
    ):
        unfit += shown
    if unfit:
        raise NeuromataError(f"a transition table cannot hold the name {listed(unfit, 3)}")
    if not (
        machine.inputs and (machine.is_acceptor or (machine.transition_count and machine.accepting))
    ):
        raise NeuromataError(
            "a transition table cannot hold a machine that reads or writes nothing"
        )
    if set(machine.outputs) - {t.output for t in machine.transitions()} - set(shown):
        warn("a transition table lists no output alphabet, so unused outputs are lost")
