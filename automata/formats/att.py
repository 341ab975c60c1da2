"""AT&T text, the format of OpenFst, foma, HFST and lttoolbox.

A line is an arc, `source target input [output] [weight]`, or a final state, `state [weight]`.
Weights are read as probabilities, −ln p, where those of each state sum to 1.

What we write means the same machine to all these tools: the start is both state 0 and on the
first line, ε is `@0@`, and no weight is infinite.
"""

import functools
import math
import re
from decimal import Context, Decimal, InvalidOperation
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import read_text
from neuromata.automata.formats.att_symbols import (
    EPSILONS,
    escaped,
    read_symbols,
    read_table,
    state_numbers,
)
from neuromata.automata.formats.att_symbols import companions as companions
from neuromata.automata.formats.cells import first_lines
from neuromata.automata.formats.registry import Match, ReadOptions
from neuromata.automata.kind_traits import KIND_TRAITS, kind_of
from neuromata.automata.machine import Machine

_WILDCARD = re.compile(r"@_(IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\.[^@]+@")
_EXACT = Context(prec=21, traps=[InvalidOperation])
"""Has enough digits for a float to survive the way to its logarithm and back."""
_IDLE = "0\t0\t@0@\t@0@\n"
"""An arc that changes nothing. As the first line, it only names the start."""
_SUM_TOLERANCE = 1e-4  # OpenFst keeps weights in single precision
_NUMBER = re.compile(r"-?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|Infinity")
_Row = tuple[int, list[str]]
"""A line's number and its fields."""
_Weights = dict[tuple[str, str | None], Decimal]
"""The weight for each state and input. The input is None for a final state's weight."""


def recognise(text: str, path: Path, options: ReadOptions) -> Match:
    """Tell arcs from a sample's words by the states' numbers, which have no leading zeros."""
    lines = [line.split() for line in first_lines(text) if not line.startswith("#")]
    numbered = [fields for fields in lines if re.fullmatch(r"0|[1-9]\d*", fields[0])]
    has_arcs = any(len(fields) > 2 and fields[1].isdecimal() for fields in numbered)
    if has_arcs and 2 * len(numbered) > len(lines) and max(map(len, numbered)) <= 5:
        return Match.LIKELY
    return Match.POSSIBLE


def read(path: Path, options: ReadOptions) -> Blueprint:
    rows = _rows(read_text(path, options.limits))
    arcs = [fields for _, fields in rows if len(fields) > 2]
    input_table = read_table(options.input_symbols, path, (".isyms", ".syms"), options)
    output_table = read_table(options.output_symbols, path, (".osyms", ".syms"), options)
    output_table = output_table or input_table
    width = _width(arcs, output_table, options)
    reads, inputs = read_symbols({fields[2] for fields in arcs}, input_table, options)
    writes, outputs = reads, None
    if width == 4:
        writes, outputs = read_symbols({fields[3] for fields in arcs}, output_table, options)
    copies = all(reads[fields[2]] == writes[fields[width - 1]] for fields in arcs)
    asked = options.kind is not None and KIND_TRAITS[options.kind].outputs_on_edges
    transducer = not copies or (width == 4 and asked)

    named = {number: name for name, number in read_table(None, path, (".ssyms",), options).items()}
    accepting: set[str] = set()
    blueprint = Blueprint(accepting=accepting, inputs=inputs, transducer=transducer)
    blueprint.outputs = outputs if transducer else None
    if rows:
        start = _start(rows, bool(input_table), options)
        blueprint.starts = [named.get(start, start)]
    weights: _Weights = {}
    weighted_lines = {}
    for line, fields in rows:
        is_arc = len(fields) > 2
        source, *target = (named.get(field, field) for field in fields[: 2 if is_arc else 1])
        blueprint.add_states(source, *target)
        weight = _read_weight(fields[width if is_arc else 1 :], line)
        if weight.is_infinite():  # how OpenFst writes what does not exist
            continue
        if weight or weight.is_signed():
            weighted_lines[line] = weight
        if not is_arc:
            accepting.add(source)
            weights[source, None] = weight
        elif line != rows[0][0] or fields[:4] != _IDLE.split():
            output = writes[fields[width - 1]] if transducer else EPSILON
            blueprint.add(source, reads[fields[2]], target[0], (output,) if output else ())
            weights[source, reads[fields[2]]] = weight
    blueprint.add_states(*named.values())
    if weighted_lines and not options.ignore_weights:
        _read_probabilities(weights, weighted_lines, blueprint)
    if transducer:
        _check_final_states(blueprint, accepting)
    if not accepting and not blueprint.is_probabilistic():
        warn("no state is final, so the machine accepts nothing")
    special = sorted(filter(_WILDCARD.fullmatch, (*reads.values(), *writes.values())))
    # To OpenFst, whose files have a symbol table, these are symbols like any other.
    if special and not input_table and options.labels != "whole":
        raise NeuromataError(
            f"{special[0]!r} is a wildcard or a flag of HFST and foma, which a machine cannot "
            "hold; --labels whole (labels=) reads it as an ordinary symbol"
        )
    return blueprint


def _width(arcs: list[list[str]], output_table: dict[str, str], options: ReadOptions) -> int:
    """Return how many fields come before an arc's weight: 3 if it has no output, and else 4."""
    widths = set(map(len, arcs))
    if {3, 5} <= widths:
        raise NeuromataError("arcs have both 3 and 5 fields; is it an acceptor or a transducer?")
    if widths != {4}:
        return 3 if 3 in widths else 4
    fourth = {fields[3] for fields in arcs}
    if not all(map(_NUMBER.fullmatch, fourth)) or all(f[2] == f[3] for f in arcs):
        return 4
    if options.kind is not None:
        if not KIND_TRAITS[options.kind].outputs_on_edges:
            return 3
    elif output_table.keys() >= fourth:
        return 4
    if not output_table.keys() & fourth and not all(f.lstrip("-").isdecimal() for f in fourth):
        return 3
    if options.kind is None and not (output_table and all(f[2].isdecimal() for f in arcs)):
        warn("the fourth field is read as an output; if it is a weight, say --kind dfa (kind=)")
    return 4


def _start(rows: list[_Row], has_table: bool, options: ReadOptions) -> str:
    """Return the start state: the first line's as in OpenFst, or 0 as in HFST and foma."""
    first = rows[0][1][0]
    fields = {field for _, found in rows for field in found[2:4]}
    from_hfst = not has_table and any(re.search(r"@0@|@_\w+_@", field) for field in fields)
    if first == "0" or not from_hfst or all(found[0] != "0" for _, found in rows):
        return first
    if options.start is None:
        warn(f"state 0 is the start, as in HFST and foma; for OpenFst's, say --start {first}")
    return "0"


def _read_weight(fields: list[str], line: int) -> Decimal:
    text = fields[0].replace("inf", "Infinity") if fields else "0"
    if not _NUMBER.fullmatch(text.removeprefix("+")):
        raise NeuromataError(f"line {line}: expected a weight but found {fields[0]!r}")
    # An exponent that overflows a float may overflow a decimal too. Zero keeps its sign.
    value = float(text)
    return Decimal(value) if value == 0 or math.isinf(value) else Decimal(text)


def _read_probabilities(weights: _Weights, lines: dict[int, Decimal], blueprint: Blueprint) -> None:
    """Take the weights as a DFA's probabilities, or else refuse the first that is not zero."""
    exp = functools.cache(lambda weight: float(_EXACT.exp(weight.copy_negate())))
    chances = {key: exp(weight) for key, weight in weights.items()}
    totals = dict.fromkeys(blueprint.states, 0.0)
    for (state, _), chance in chances.items():
        totals[state] += chance
    normalised = all(abs(total - 1) <= _SUM_TOLERANCE for total in totals.values())
    if normalised and not blueprint.transducer and blueprint.is_deterministic():
        blueprint.probabilities = {(q, s): p for (q, s), p in chances.items() if s is not None}
        blueprint.end_probabilities = {q: p for (q, s), p in chances.items() if s is None}
    elif line := next((line for line, weight in lines.items() if weight), None):
        raise NeuromataError(
            f"line {line}: a machine cannot hold the weight {lines[line]}, unless all are −ln of "
            "a DFA's probabilities; drop them with --ignore-weights (ignore_weights=True)"
        )


def _rows(text: str) -> list[_Row]:
    """Split the lines into fields, and refuse one that is neither an arc nor a final state."""
    rows: list[_Row] = []
    ended = 0
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(("#", "```")):
            continue
        if set(line.strip()) == {"-"}:
            ended = number
            continue
        if ended:
            raise NeuromataError(f"line {ended}: a second machine begins; keep one to a file")
        # Between tabs, foma writes the blank as a symbol.
        tabbed = [field.strip(" ") or field[:1] for field in line.strip("\t").split("\t")]
        fields = (
            tabbed if len(tabbed) > 2 and all(tabbed) and " " not in tabbed[0] else line.split()
        )
        states = fields[: 2 if len(fields) > 2 else 1]
        if len(fields) > 5 or not all(map(str.isdecimal, states)):
            raise NeuromataError(
                f"line {number}: expected 'source target input [output]' or 'state', with "
                f"numbered states, but found {line[:60]!r}"
            )
        rows.append(
            (number, [state.lstrip("0") or "0" for state in states] + fields[len(states) :])
        )
    return rows


def _check_final_states(blueprint: Blueprint, accepting: set[str]) -> None:
    for source, symbol, _, _ in blueprint.edges:
        if symbol == EPSILON and source in accepting:
            raise NeuromataError(f"nondeterministic: the final state {source!r} has an ε-move")


def write(machine: Machine) -> str:
    _check(machine)
    numbers = state_numbers(machine)
    spelled = {s: escaped(s) for s in (*machine.inputs, *machine.outputs)} | {EPSILON: "@0@"}
    weight = functools.cache(_written_weight)
    on_edges = {edge: weight(p) for edge, p in machine.probabilities.items()}
    on_ends = {state: weight(p) for state, p in machine.end_probabilities.items() if p}
    rows: dict[str, list[str]] = {state: [] for state in (*machine.starts, *machine.states)}
    for source, symbol, output, target in machine.transitions():
        labels = f"{spelled[symbol]}\t{spelled[symbol if machine.is_acceptor else output]}"
        arc = f"{numbers[source]}\t{numbers[target]}\t{labels}"
        rows[source].append(f"{arc}{on_edges.get((source, symbol), '')}\n")
    for state in machine.accepting:
        rows[state].append(f"{numbers[state]}{on_ends.get(state, '')}\n")
    opening = rows[machine.starts[0]]
    if not opening or opening[0] == _IDLE:
        opening.insert(0, _IDLE)
    return "".join(line for lines in rows.values() for line in lines)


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
    if special := list(filter(_WILDCARD.fullmatch, symbols)):
        warn(f"to HFST and foma, {listed(special, 3)} is a wildcard or a flag")
    if blank := [symbol for symbol in symbols if symbol != escaped(symbol)]:
        warn(f"{blank[0]!r} is written as {escaped(blank[0])}, which only HFST turns back")


def _written_weight(probability: float) -> str:
    if probability == 1:  # the sign shows that even a machine without choices is probabilistic
        return "\t-0.0"
    return f"\t{_EXACT.ln(Decimal(probability)).copy_negate():f}"
