"""AT&T text, as OpenFst, foma, HFST and lttoolbox write it.

Symbol tables lie beside the file as `.isyms` and `.osyms` (or one `.syms`), and the states'
names as `.ssyms`.
"""

import math
import re
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, Word, listed
from neuromata.automata.blueprint import Blueprint
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.machine import Machine

_EPSILONS = {"<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@", "ε"}
_ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@"}
_WILDCARD = re.compile(r"@_(IDENTITY|UNKNOWN)_SYMBOL_@|@[PNRDCU]\.[^@]+@")
_Row = tuple[int, list[str]]


def read(path: Path, options: ReadOptions) -> Blueprint:
    rows = _rows(read_text(path, options.limits))
    arcs = [(line, fields) for line, fields in rows if len(fields) > 2]
    input_table = _table(options.input_symbols, path, (".isyms", ".syms"), options)
    output_table = _table(options.output_symbols, path, (".osyms", ".syms"), options) or input_table
    widths = {len(fields) for _, fields in arcs}
    fourth = [fields[3] for _, fields in arcs if len(fields) > 3]
    decimal = all(re.fullmatch(r"-?[\d.]+|Infinity", f) and f not in output_table for f in fourth)
    decimal &= any("." in field for field in fourth) and "." not in fourth
    width = 3 if 3 in widths or (decimal and 5 not in widths) else 4
    if {3, 5} <= widths:
        raise NeuromataError("arcs have both 3 and 5 fields; is it an acceptor or a transducer?")
    reads, inputs = _labels({fields[2] for _, fields in arcs}, input_table, options)
    writes, outputs = _labels({fields[width - 1] for _, fields in arcs}, output_table, options)
    copies = all(reads[fields[2]] == writes[fields[width - 1]] for _, fields in arcs)
    transducer = not copies or (width == 4 and (options.kind or "").endswith("mealy"))

    named = {number: name for name, number in _table(None, path, (".ssyms",), options).items()}
    accepting: set[str] = set()
    blueprint = Blueprint(accepting=accepting, inputs=inputs, transducer=transducer)
    blueprint.outputs = outputs if transducer else None
    for line, fields in rows:
        is_arc = len(fields) > 2
        source, *target = (named.get(field, field) for field in fields[: 2 if is_arc else 1])
        blueprint.starts = blueprint.starts or [source]
        blueprint.add_states(source, *target)
        if not _possible(fields[width if is_arc else 1 :], line, options):
            continue
        if is_arc:
            output = writes[fields[width - 1]] if transducer else EPSILON
            blueprint.add(source, reads[fields[2]], target[0], (output,) if output else ())
        else:
            accepting.add(source)
    if transducer:
        _check_final_states(blueprint, accepting)
    if special := [s for s in reads.values() if _WILDCARD.fullmatch(s)]:
        warn(f"{listed(special)} has no special meaning here and is read as an ordinary symbol")
    return blueprint


def _rows(text: str) -> list[_Row]:
    rows: list[_Row] = []
    ended = 0
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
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


def _possible(weights: list[str], line: int, options: ReadOptions) -> bool:
    """False for an infinite weight, which is how OpenFst writes what does not exist."""
    try:
        weight = float(weights[0]) if weights else 0.0
    except ValueError:
        raise NeuromataError(f"line {line}: expected a weight but found {weights[0]!r}") from None
    if weight not in (0, math.inf) and not options.ignore_weights:
        raise NeuromataError(
            f"line {line}: a machine cannot hold the weight {weights[0]}; drop all weights with "
            "--ignore-weights (ignore_weights=True)"
        )
    return weight != math.inf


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
    epsilons = _EPSILONS if options.epsilon is None else {options.epsilon}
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
    for letter, spelling in _ESCAPES.items():
        field = field.replace(spelling, letter)
    return field


def _escaped(name: str) -> str:
    if re.search(r"[^\S \t]|\0|@_(SPACE|TAB)_@|^\ufeff", name):
        raise NeuromataError(f"AT&T text cannot hold the name {name!r}")
    return name.translate(str.maketrans(_ESCAPES))


def _numbers(machine: Machine) -> dict[str, int]:
    """Names that are numbers stay. Others are numbered with the start first."""
    if all(re.fullmatch("0|[1-9][0-9]{0,6}", state) for state in machine.states):
        return {state: int(state) for state in machine.states}
    return {state: n for n, state in enumerate(dict.fromkeys((*machine.starts, *machine.states)))}


def write(machine: Machine) -> str:
    if machine.kind == "moore":
        raise NeuromataError("AT&T text cannot hold an initial output; convert to a Mealy machine")
    if len(machine.starts) > 1:
        raise NeuromataError("AT&T text cannot hold several start states; convert to a DFA first")
    if reserved := _EPSILONS.intersection((*machine.inputs, *machine.outputs)):
        raise NeuromataError(f"AT&T text cannot hold the symbol {listed(reserved)}: it means ε")
    transitions = list(machine.transitions())
    if not machine.is_acceptor and all(t.input == t.output for t in transitions):
        raise NeuromataError("AT&T text cannot tell a transducer that only copies from an acceptor")
    numbers = _numbers(machine)
    spelled = {s: _escaped(s) for s in (*machine.inputs, *machine.outputs)} | {EPSILON: "<eps>"}
    rows: dict[str, list[str]] = {state: [] for state in (*machine.starts, *machine.states)}
    for source, symbol, output, target in transitions:
        written = spelled[symbol if machine.is_acceptor else output]
        rows[source].append(f"{numbers[source]}\t{numbers[target]}\t{spelled[symbol]}\t{written}\n")
    for state, lines in rows.items():
        if state in machine.accepting:
            lines.append(f"{numbers[state]}\n")
        elif not lines:
            lines.append(f"{numbers[state]}\tInfinity\n")
    return "".join(line for lines in rows.values() for line in lines)


def companions(machine: Machine) -> dict[str, str]:
    def symbols(alphabet: Word) -> str:
        return "".join(f"{_escaped(name)}\t{n}\n" for n, name in enumerate(("<eps>", *alphabet)))

    return {
        ".isyms": symbols(machine.inputs),
        ".osyms": symbols(machine.inputs if machine.is_acceptor else machine.outputs),
        ".ssyms": "".join(f"{_escaped(name)}\t{n}\n" for name, n in _numbers(machine).items()),
    }
