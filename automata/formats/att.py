"""AT&T text, as OpenFst, foma, HFST and lttoolbox write it.

Symbol tables lie beside the file as `.isyms` and `.osyms` (or one `.syms`), and the states'
names as `.ssyms`. Weights are read as probabilities, −ln p, where those of each state sum to 1.
"""

import functools
import math
import re
from decimal import Context, Decimal, InvalidOperation
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, Word, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.kind_traits import KIND_TRAITS

EPSILONS = {"<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@", "ε"}
ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@", ":": "@_COLON_@"}
WILDCARD = re.compile(r"@_(IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\.[^@]+@")
EXACT = Context(prec=21, traps=[InvalidOperation])
"""Digits enough for a float to survive the way to its logarithm and back."""

_SUM_TOLERANCE = 1e-4  # OpenFst keeps weights in single precision
_NUMBER = re.compile(r"-?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|Infinity")
_Row = tuple[int, list[str]]
_Weights = dict[tuple[str, str | None], Decimal]
"""By state and input, which is None for the end."""


def read(path: Path, options: ReadOptions) -> Blueprint:
    rows = _rows(read_text(path, options.limits))
    arcs = [fields for _, fields in rows if len(fields) > 2]
    input_table = _table(options.input_symbols, path, (".isyms", ".syms"), options)
    output_table = _table(options.output_symbols, path, (".osyms", ".syms"), options) or input_table
    width = _width(arcs, output_table, options)
    reads, inputs = _labels({fields[2] for fields in arcs}, input_table, options)
    writes, outputs = (
        (reads, None) if width == 3 else _labels({f[3] for f in arcs}, output_table, options)
    )
    copies = all(reads[fields[2]] == writes[fields[width - 1]] for fields in arcs)
    asked = options.kind is not None and KIND_TRAITS[options.kind].outputs_on_edges
    transducer = not copies or (width == 4 and asked)

    named = {number: name for name, number in _table(None, path, (".ssyms",), options).items()}
    accepting: set[str] = set()
    blueprint = Blueprint(accepting=accepting, inputs=inputs, transducer=transducer)
    blueprint.outputs = outputs if transducer else None
    if rows:
        start = _start(rows, bool(input_table), options)
        blueprint.starts = [named.get(start, start)]
    weights: _Weights = {}
    weighted = []
    for line, fields in rows:
        is_arc = len(fields) > 2
        source, *target = (named.get(field, field) for field in fields[: 2 if is_arc else 1])
        blueprint.add_states(source, *target)
        weight = _weight(fields[width if is_arc else 1 :], line)
        if weight.is_infinite():  # how OpenFst writes what does not exist
            continue
        weights[source, reads[fields[2]] if is_arc else None] = weight
        if weight or weight.is_signed():
            weighted.append((line, weight))
        if not is_arc:
            accepting.add(source)
        elif line != rows[0][0] or fields[:4] != ["0", "0", "@0@", "@0@"]:  # see the writer
            output = writes[fields[width - 1]] if transducer else EPSILON
            blueprint.add(source, reads[fields[2]], target[0], (output,) if output else ())
        else:
            del weights[source, reads[fields[2]]]
    blueprint.add_states(*named.values())
    if weighted and not options.ignore_weights and not _read_probabilities(weights, blueprint):
        for line, weight in filter(lambda entry: entry[1], weighted):
            raise NeuromataError(
                f"line {line}: a machine cannot hold the weight {weight}, unless all are −ln of a "
                "DFA's probabilities; drop them with --ignore-weights (ignore_weights=True)"
            )
    if transducer:
        _check_final_states(blueprint, accepting)
    if not accepting and not blueprint.is_probabilistic():
        warn("no state is final, so the machine accepts nothing")
    special = sorted(filter(WILDCARD.fullmatch, (*reads.values(), *writes.values())))
    # To OpenFst, whose files have a symbol table, these are symbols like any other.
    if special and not input_table and options.labels != "whole":
        raise NeuromataError(
            f"{special[0]!r} is a wildcard or a flag of HFST and foma, which a machine cannot "
            "hold; --labels whole (labels=) reads it as an ordinary symbol"
        )
    return blueprint


def _width(arcs: list[list[str]], output_table: dict[str, str], options: ReadOptions) -> int:
    """The fields of an arc before its weight: 3 in an acceptor's short form, and else 4."""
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
    """OpenFst starts at the first line's state, but HFST and foma at state 0."""
    first = rows[0][1][0]
    fields = {field for _, found in rows for field in found[2:4]}
    from_hfst = not has_table and any(re.search(r"@0@|@_\w+_@", field) for field in fields)
    if first == "0" or not from_hfst or all(found[0] != "0" for _, found in rows):
        return first
    if options.start is None:
        warn(f"state 0 is the start, as in HFST and foma; for OpenFst's, say --start {first}")
    return "0"


def _weight(fields: list[str], line: int) -> Decimal:
    text = fields[0].replace("inf", "Infinity") if fields else "0"
    if not _NUMBER.fullmatch(text.removeprefix("+")):
        raise NeuromataError(f"line {line}: expected a weight but found {fields[0]!r}")
    # As a float, a huge exponent is infinite or zero.
    return (
        Decimal(text)
        if 0 < abs(float(text)) < math.inf
        else Decimal(abs(float(text)) or float(text))
    )


def _read_probabilities(weights: _Weights, blueprint: Blueprint) -> bool:
    """Take the weights as probabilities, if they are those of a DFA."""
    exp = functools.cache(lambda weight: float(EXACT.exp(weight.copy_negate())))
    chances = {key: exp(weight) for key, weight in weights.items()}
    totals = dict.fromkeys(blueprint.states, 0.0)
    for (state, _), chance in chances.items():
        totals[state] += chance
    normalised = all(abs(total - 1) <= _SUM_TOLERANCE for total in totals.values())
    if blueprint.transducer or not blueprint.is_deterministic() or not normalised:
        return False
    blueprint.probabilities = {(q, s): p for (q, s), p in chances.items() if s is not None}
    blueprint.end_probabilities = {q: p for (q, s), p in chances.items() if s is None}
    return True


def _rows(text: str) -> list[_Row]:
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


def _table(
    given: PathLike | None, path: Path, suffixes: Word, options: ReadOptions
) -> dict[str, str]:
    """A symbol table as {name: number}, empty if there is none."""
    source = given or next(filter(Path.exists, map(path.with_suffix, suffixes)), None)
    if source is None:
        return {}
    table = {}
    with naming(source):
        for number, line in enumerate(read_text(source, options.limits).split("\n"), 1):
            if found := re.fullmatch(r"[ \t]*(.+?)[ \t]+(\d+)[ \t]*", line):
                table[_unescaped(found[1])] = found[2]
            elif line.strip():
                raise NeuromataError(f"line {number}: expected a symbol and its number")
    return table


def _labels(
    fields: set[str], table: dict[str, str], options: ReadOptions
) -> tuple[dict[str, str], list[str] | None]:
    """The symbol for each field, and the whole alphabet if a table gives it."""
    names = {field: _unescaped(field) for field in fields}
    epsilons = EPSILONS if options.epsilon is None else {options.epsilon}
    numeric = all(map(str.isdecimal, fields))
    if table:
        if options.epsilon is None:
            epsilons = epsilons | {name for name, number in table.items() if number == "0"}
        if numeric and not table.keys() >= fields:
            by_number = {number: name for name, number in table.items()}
            names = {field: by_number.get(field, field) for field in fields}
        if strays := sorted(set(names.values()) - table.keys() - epsilons):
            raise NeuromataError(f"not in the symbol table: {listed(strays)}")
    elif numeric and "0" in fields and options.epsilon is None:
        raise NeuromataError(
            "the labels are numbers and there is no symbol table, so 0 may be ε or a symbol; "
            "say --epsilon 0, or --epsilon '<eps>' to keep it (epsilon=)"
        )
    symbols = {field: EPSILON if name in epsilons else name for field, name in names.items()}
    return symbols, [name for name in table if name not in epsilons] if table else None


def _check_final_states(blueprint: Blueprint, accepting: set[str]) -> None:
    for source, symbol, _, _ in blueprint.edges:
        if symbol == EPSILON and source in accepting:
            raise NeuromataError(f"nondeterministic: the final state {source!r} has an ε-move")


def _unescaped(field: str) -> str:
    for letter, spelling in ESCAPES.items():
        field = field.replace(spelling, letter)
    return field
