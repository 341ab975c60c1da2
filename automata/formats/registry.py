"""The table of machine formats, and the choice of one for a file.

A format is a line of `FORMATS` and a module, which is imported on first use. The module has:

- `read(path, options)`, which returns a `Blueprint` or a finished machine;
- `write(machine)`, which returns the text, or refuses what the format cannot hold;
- `recognise(text, path, options)`, which returns a `Match`. It is needed only if another format
  has the same suffix, or if that suffix is among `SAMPLE_SUFFIXES`.
- `companions(machine, path)`, which returns the text of each file that goes beside `path`. It is
  needed only if the format has `companion_suffixes`.

The command line builds its help from this module, so it must stay quick to import.
"""

import importlib
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum, auto
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Literal

from neuromata.automata.errors import NeuromataError
from neuromata.automata.files import PathLike, naming, read_text
from neuromata.automata.limits import DEFAULT_LIMITS, Limits

if TYPE_CHECKING:
    from neuromata.automata.machine import Machine


@dataclass(frozen=True)
class Format:
    """Where a format is implemented, what its files are called, and what they can hold."""

    module_name: str
    suffixes: tuple[str, ...]
    _: KW_ONLY
    holds_probabilities: bool = False
    holds_counts: bool = False
    companion_suffixes: tuple[str, ...] = ()
    write_options: Mapping[str, str] = field(default_factory=dict)
    """Keyword arguments for `write`, where one module serves several formats."""

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"{__package__}.{self.module_name}")

    def write(self, machine: "Machine") -> str:
        return str(self.module.write(machine, **self.write_options))


FORMATS = {
    "dot": Format("dot", (".dot", ".gv"), holds_probabilities=True, holds_counts=True),
    "json": Format("native", (".json",), holds_probabilities=True, holds_counts=True),
    "jflap": Format("jflap", (".jff",)),
    "kiss2": Format("kiss2", (".kiss2", ".kiss")),
    "att": Format(
        "att",
        (".att", ".txt"),
        holds_probabilities=True,
        companion_suffixes=(".isyms", ".osyms", ".ssyms"),
    ),
    "csv": Format("table", (".csv",)),
    "tsv": Format("table", (".tsv",), write_options={"delimiter": "\t"}),
    "regex": Format("pattern", (".regex", ".re", ".txt")),
}
"""Of the formats that share a suffix, the first is written, and is read if no other matches."""

SAMPLE_SUFFIXES = (".txt", ".csv", ".tsv", ".json")
"""The suffixes of machines' files that samples often have too."""


class Match(Enum):
    """How well a text fits a format."""

    NO = auto()
    POSSIBLE = auto()
    """If the text is a machine, it is in this format. But it may as well be a sample."""
    LIKELY = auto()


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of `load_machine`, which explains them."""

    kind: str | None = None
    start: str | None = None
    labels: Literal["whole", "list"] | None = None
    accepting: str | None = None
    state_labels: bool = False
    ignore_weights: bool = False
    epsilon: str | None = None
    input_symbols: PathLike | None = None
    output_symbols: PathLike | None = None
    syntax: str | None = None
    inputs: tuple[str, ...] | None = None
    limits: Limits = DEFAULT_LIMITS


def formats_with(suffix: str) -> list[str]:
    """Return the names of the formats that have this suffix. A format's name counts as one."""
    return [key for key, each in FORMATS.items() if suffix.lower() in (*each.suffixes, f".{key}")]


def format_of(path: PathLike, name: str | None = None) -> str:
    """Return the key in `FORMATS` for a format's name, or else for the file's suffix."""
    if found := formats_with(Path(path).suffix if name is None else f".{name}"):
        return found[0]
    if name:
        choices = ", ".join(map(repr, FORMATS))
        raise NeuromataError(f"no format is called {name!r}; choose from {choices}")
    suffixes = dict.fromkeys(suffix for each in FORMATS.values() for suffix in each.suffixes)
    raise NeuromataError(
        f"a machine's file must end in one of {' '.join(suffixes)}; or give its format with "
        "--format when reading, or convert --to-format when writing (format=)"
    )


def format_to_read(path: Path, name: str | None, options: ReadOptions) -> str:
    """Return what `format_of` does, but let the content decide where formats share a suffix."""
    if name is None:
        for rival in formats_with(path.suffix)[1:]:
            text = read_text(path, options.limits)
            if FORMATS[rival].module.recognise(text, path, options) is not Match.NO:
                return rival
    return format_of(path, name)


def companion_paths(path: Path) -> list[Path]:
    """Return the files that go with a machine's file of this name, such as symbol tables."""
    formats = (FORMATS[name] for name in formats_with(path.suffix))
    return [path.with_suffix(suffix) for each in formats for suffix in each.companion_suffixes]


def check_keeps_probabilities(path: PathLike) -> None:
    """Refuse a file that cannot hold probabilities, before time is spent on finding them."""
    with naming(path):
        if not FORMATS[format := format_of(path)].holds_probabilities:
            raise NeuromataError(
                f"this machine will have probabilities, which {format} cannot hold; "
                "write .json or .dot"
            )
