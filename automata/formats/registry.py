"""Loading and saving machines in any format.

A format is a module with `read(path, options) -> Blueprint` and `write(machine) -> str`. One
that needs further files beside the main one also has `companions(machine) -> {suffix: text}`.
"""

import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import Literal

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.alphabet import EPSILON_SPELLINGS, EPSILON_WORDS, listed
from neuromata.automata.errors import NeuromataError, warn
from neuromata.automata.files import PathLike, naming, write_files
from neuromata.automata.formats.options import ReadOptions
from neuromata.automata.kinds import build, kind_named
from neuromata.automata.limits import DEFAULT_LIMITS, Limits
from neuromata.automata.machine import Machine

# name: (module, suffixes)
FORMATS = {
    "dot": ("dot", (".dot", ".gv")),
    "json": ("native", (".json",)),
    "jflap": ("jflap", (".jff",)),
    "kiss2": ("kiss2", (".kiss2", ".kiss")),
    "att": ("att", (".att", ".txt")),
    "csv": ("table", (".csv",)),
    "tsv": ("table_tsv", (".tsv",)),
}


def load_machine(
    path: PathLike,
    kind: str | None = None,
    *,
    format: str | None = None,
    start: str | None = None,
    labels: Literal["whole", "list"] | None = None,
    ignore_weights: bool = False,
    epsilon: str | None = None,
    input_symbols: PathLike | None = None,
    output_symbols: PathLike | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Machine:
    """Read a machine, in the `format` that the suffix implies unless one is given.

    Args:
        kind: read the file as this kind of machine, converting if need be.
        start: the start state, in place of the one marked or assumed.
        labels: DOT and JFLAP: a label is one symbol ("whole") or a comma-separated "list".
        ignore_weights: AT&T and DOT: drop weights instead of refusing them.
        epsilon: AT&T: the file's only spelling of ε.
        input_symbols, output_symbols: AT&T: symbol tables that do not lie beside the file.
    """
    if labels not in (None, "whole", "list"):
        raise NeuromataError(f"labels must be 'whole' or 'list', not {labels!r}")
    options = ReadOptions(
        kind=None if kind is None else kind_named(kind),
        start=start,
        labels=labels,
        ignore_weights=ignore_weights,
        epsilon=epsilon,
        input_symbols=input_symbols,
        output_symbols=output_symbols,
        limits=limits,
    )
    with naming(path):
        blueprint = _module(path, format).read(Path(path), options)
        blueprint.limits = limits
        if start is not None:
            blueprint.starts = [start]
        if blueprint.states and not blueprint.starts:
            raise NeuromataError("no state is marked as the start; name one with --start (start=)")
        machine = build(blueprint)
        if labels is None and format_of(path, format) != "json":
            _warn_of_lookalikes(machine.inputs)
        return machine if kind is None else convert(machine, kind, limits=limits)


def _warn_of_lookalikes(inputs: tuple[str, ...]) -> None:
    known = set(inputs)
    for symbol in inputs:
        parts = re.split(r"[,;|\s]+", symbol.strip("{}[]"))
        if len(parts) > 1 and known.issuperset(parts):
            warn(f"{symbol!r} is read as one symbol, although its parts are symbols too")
        elif symbol.lower() in EPSILON_SPELLINGS | EPSILON_WORDS:
            warn(f"{symbol!r} is read as an ordinary symbol here, and not as ε")


def save_machine(machine: Machine, path: PathLike, *, format: str | None = None) -> None:
    """Write a machine, or refuse and say what the format cannot hold."""
    if not isinstance(machine, Machine):
        raise NeuromataError(f"expected a machine to save, not {type(machine).__name__}")
    with naming(path):
        module = _module(path, format)
        contents = {Path(path): module.write(machine)}
        if hasattr(module, "companions"):
            for suffix, text in module.companions(machine).items():
                contents[Path(path).with_suffix(suffix)] = text
    write_files(contents)


def format_of(path: PathLike, name: str | None = None) -> str:
    """The key in `FORMATS` for a format's name, or else for the file's suffix."""
    suffix = Path(path).suffix.lower() if name is None else "." + name.lower()
    for key, (_, suffixes) in FORMATS.items():
        if suffix in (*suffixes, f".{key}"):
            return key
    if name:
        raise NeuromataError(f"no format is called {name!r}; choose from {listed(FORMATS)}")
    endings = " ".join(suffix for _, known in FORMATS.values() for suffix in known)
    raise NeuromataError(
        f"a machine's file must end in one of {endings}; or give its format with --format when "
        "reading, or convert --to-format when writing (format=)"
    )


def _module(path: PathLike, name: str | None) -> ModuleType:
    return importlib.import_module(f"{__package__}.{FORMATS[format_of(path, name)][0]}")
