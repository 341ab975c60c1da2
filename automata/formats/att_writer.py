"""AT&T text that means the same machine to OpenFst, HFST and foma.

So the start is both state 0 and on the first line, ε is `@0@`, and no weight is infinite.
"""

import functools
import re
from decimal import Decimal

from neuromata.automata.alphabet import EPSILON, Word, listed
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.formats.att import EPSILONS, ESCAPES, EXACT, WILDCARD
from neuromata.automata.kind_traits import kind_of
from neuromata.automata.machine import Machine
from neuromata.automata.probabilistic import ProbabilisticDFA

_IDLE = "0\t0\t@0@\t@0@\n"
"""A move that changes nothing. As the first line, it only names the start."""


def write(machine: Machine) -> str:
    _check(machine)
    numbers = _numbers(machine)
    spelled = {s: _escaped(s) for s in (*machine.inputs, *machine.outputs)} | {EPSILON: "@0@"}
    on_edges, on_ends = {}, {}
    if isinstance(machine, ProbabilisticDFA):
        weight = functools.cache(_weight)
        on_edges = {edge: weight(p) for edge, p in machine.probabilities.items()}
        on_ends = {state: weight(p) for state, p in machine.end_probabilities.items() if p}
    rows: dict[str, list[str]] = {state: [] for state in (*machine.starts, *machine.states)}
    for source, symbol, output, target in machine.transitions():
        labels = f"{spelled[symbol]}\t{spelled[symbol if machine.is_acceptor else output]}"
        arc = f"{numbers[source]}\t{numbers[target]}\t{labels}"
        rows[source].append(f"{arc}{on_edges.get((source, symbol), '')}\n")
    for state in machine.accepting:
        rows[state].append(f"{numbers[state]}{on_ends.get(state, '')}\n")
    if (opening := rows[machine.starts[0]])[:1] in ([], [_IDLE]):
        opening.insert(0, _IDLE)
    return "".join(line for lines in rows.values() for line in lines)


def companions(machine: Machine) -> dict[str, str]:
    def symbols(alphabet: Word) -> str:
        return "".join(f"{name}\t{n}\n" for n, name in enumerate(("@0@", *map(_escaped, alphabet))))

    return {
        ".isyms": symbols(machine.inputs),
        ".osyms": symbols(machine.inputs if machine.is_acceptor else machine.outputs),
        ".ssyms": "".join(f"{_escaped(name)}\t{n}\n" for name, n in _numbers(machine).items()),
    }


def _check(machine: Machine) -> None:
    if kind_of(machine).outputs_on_states:
        raise NeuromataError("AT&T text cannot hold an initial output; convert to a Mealy machine")
    if len(machine.starts) > 1:
        raise NeuromataError("AT&T text cannot hold several start states; convert to a DFA first")
    symbols = (*machine.inputs, *machine.outputs)
    if reserved := [s for s in symbols if s in EPSILONS or "@0@" in s]:
        raise NeuromataError(f"AT&T text cannot hold the symbol {listed(reserved)}: it means ε")
    if not machine.is_acceptor and all(t.input == t.output for t in machine.transitions()):
        raise NeuromataError("AT&T text cannot tell a transducer that only copies from an acceptor")
    if special := list(filter(WILDCARD.fullmatch, symbols)):
        warn(f"to HFST and foma, {listed(special, 3)} is a wildcard or a flag")
    if blank := [symbol for symbol in symbols if symbol != _escaped(symbol)]:
        warn(f"{blank[0]!r} is written as {_escaped(blank[0])}, which only HFST turns back")


def _weight(probability: float) -> str:
    """−ln 1 keeps its sign, so that even a machine with no choices reads back as probabilistic."""
    if probability == 1:
        return "\t-0.0"
    return f"\t{EXACT.ln(Decimal(probability)).copy_negate():f}"


def _escaped(name: str) -> str:
    if re.search(r"[^\S \t]|\0|@_(SPACE|TAB|COLON)_@|^\ufeff", name):
        raise NeuromataError(f"AT&T text cannot hold the name {name!r}")
    return name.replace(" ", ESCAPES[" "]).replace("\t", ESCAPES["\t"])


def _numbers(machine: Machine) -> dict[str, int]:
    """Names that are numbers stay, if the start is 0. Others are numbered with the start first."""
    if machine.starts == ("0",) and all(
        re.fullmatch("0|[1-9][0-9]{0,6}", s) for s in machine.states
    ):
        return {state: int(state) for state in machine.states}
    return {state: n for n, state in enumerate(dict.fromkeys((*machine.starts, *machine.states)))}
