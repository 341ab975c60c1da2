"""Loading and saving machines in any format.

A format is a module with `read(path, options) -> Blueprint` and `write(machine) -> str`. One
that needs further files beside the main one also has `companions(machine) -> {suffix: text}`.
"""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Literal

from neuromata.automata.algorithms.conversion import convert
from neuromata.automata.alphabet import listed
from neuromata.automata.errors import NeuromataError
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
        return machine if kind is None else convert(machine, kind, limits=limits)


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
    cause = f"no format is called {name!r}" if name else "the suffix names no machine format"
    raise NeuromataError(f"{cause}; choose from {listed(FORMATS)} with --format (format=)")


def _module(path: PathLike, name: str | None) -> ModuleType:
    return importlib.import_module(f"{__package__}.{FORMATS[format_of(path, name)][0]}")
