"""The names in AT&T text: how symbols are spelled, and the tables that number them.

Symbol tables lie beside the file as `.isyms` and `.osyms` (or one `.syms`), and the states' names
as `.ssyms`. Each line of one is `name number`.
"""

import re
from pathlib import Path

from neuromata.automata.alphabet import EPSILON, Word, listed, numbered
from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.formats.registry import FORMATS, ReadOptions
from neuromata.automata.machine import Machine

EPSILONS = {"<eps>", "<epsilon>", "@0@", "@_EPSILON_SYMBOL_@", "ε"}
_ESCAPES = {" ": "@_SPACE_@", "\t": "@_TAB_@", ":": "@_COLON_@"}


def read_table(
    given: PathLike | None, path: Path, suffixes: Word, options: ReadOptions
) -> dict[str, str]:
    """Return {name: number} from the `given` table or one beside `path`, or {} without either."""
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


def read_symbols(
    fields: set[str], table: dict[str, str], options: ReadOptions
) -> tuple[dict[str, str], list[str] | None]:
    """Return the symbol for each field of the arcs, and the whole alphabet if a table gives it."""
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


def _unescaped(field: str) -> str:
    for letter, spelling in _ESCAPES.items():
        field = field.replace(spelling, letter)
    return field


def escaped(name: str) -> str:
    if re.search(r"[^\S \t]|\0|@_(SPACE|TAB|COLON)_@|^\ufeff", name):
        raise NeuromataError(f"AT&T text cannot hold the name {name!r}")
    return name.replace(" ", _ESCAPES[" "]).replace("\t", _ESCAPES["\t"])


def state_numbers(machine: Machine) -> dict[str, int]:
    """Number the states with the start as 0, keeping their names if those already do so."""
    if machine.starts == ("0",) and all(
        re.fullmatch("0|[1-9][0-9]{0,6}", s) for s in machine.states
    ):
        return {state: int(state) for state in machine.states}
    return numbered(dict.fromkeys((*machine.starts, *machine.states)))


def companions(machine: Machine, path: Path) -> dict[Path, str]:
    """Return the text of each table that goes beside `path`."""
    outputs = machine.inputs if machine.is_acceptor else machine.outputs
    tables = {
        path.with_suffix(".isyms"): numbered(("@0@", *machine.inputs)),
        path.with_suffix(".osyms"): numbered(("@0@", *outputs)),
        path.with_suffix(".ssyms"): state_numbers(machine),
    }
    if path in tables:
        raise NeuromataError("a symbol table goes under this name; choose another")
    texts = {}
    for file, table in tables.items():
        texts[file] = "".join(f"{escaped(name)}\t{n}\n" for name, n in table.items())
        # Nobody asked for this file by name, so it may replace only what we wrote.
        if file.is_file() and file.read_bytes() != texts[file].encode() and not _owns_tables(path):
            raise NeuromataError(
                f"its symbol table would replace {file}, which may serve another file; "
                "choose another name"
            )
    return texts


def _owns_tables(path: Path) -> bool:
    """Return whether we wrote the tables beside `path`, and no other file can be using them."""
    inputs, siblings = path.with_suffix(".isyms"), map(path.with_suffix, FORMATS["att"].suffixes)
    are_ours = inputs.is_file() and inputs.read_bytes().startswith(b"@0@\t0\n")
    return are_ours and path.exists() and not any(s != path and s.exists() for s in siblings)
