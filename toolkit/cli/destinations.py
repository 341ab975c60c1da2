"""The one rule for what commands write, checked before any work starts.

An output must be writable, and must be neither another output nor an input. The inputs need no
declaring: they are the arguments and the options for files that name something on disk.
`-` is standard output.
"""

import functools
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from neuromata.automata.errors import NeuromataError, ScratchError
from neuromata.automata.files import check_writable, naming
from neuromata.cli.output import STDOUT_FILE, notice

_DECLARED = "neuromata.destinations"
STDOUT_NAMES = ("-", "/dev/stdout")


@dataclass(frozen=True)
class Destination:
    """The callback of an option that names an output.

    Args:
        suffix: chooses the format of what goes to standard output.
        folder: the output may be a folder, which gets files of these names.
        in_place: the output may replace an argument, being a new version of it.
    """

    suffix: str = ".dot"
    folder: tuple[str, ...] = ()
    in_place: bool = False

    def __call__(
        self, context: click.Context, parameter: click.Parameter, path: str | None
    ) -> str | None:
        if path is not None:
            context.meta.setdefault(_DECLARED, {})[parameter.name] = self
        return path

    def files(self, path: str) -> list[Path]:
        if self.folder and os.path.isdir(path):  # noqa: PTH112 (a name too long is not an error)
            return [Path(path, name) for name in self.folder]
        return [Path(path), *_symbol_tables(Path(path)) * (self.suffix == ".dot")]


def guarded(command: Callable[..., Any]) -> Callable[..., Any]:
    """A command's callback that holds its outputs to the rule."""

    @functools.wraps(command)
    def checked(**arguments: Any) -> Any:
        context = click.get_current_context()
        declared: dict[str, Destination] = context.meta.get(_DECLARED, {})
        piped = [name for name in declared if arguments[name] in STDOUT_NAMES]
        _check(context, {name: d for name, d in declared.items() if name not in piped})
        if not piped:
            try:
                return command(**arguments)
            except ScratchError as error:
                # A full disk may show while an input is read, but it is the output that is lost.
                if first := next(iter(declared), None):
                    raise ScratchError(f"{arguments[first]}: {error}") from None
                raise
        if len(piped) + bool(arguments.get("as_json")) > 1:
            raise NeuromataError("only one output, or --json, can go to standard output (-)")
        with _to_stdout(declared[piped[0]].suffix) as path:
            context.meta[STDOUT_FILE] = path
            return command(**arguments | {piped[0]: path})

    return checked


def _check(context: click.Context, declared: dict[str, Destination]) -> None:
    inputs = list(_inputs(context))
    taken: list[Path] = []
    for name, destination in declared.items():
        output = Path(context.params[name])
        with naming(output):
            renewed = destination.in_place and any(
                isinstance(parameter, click.Argument) and _overlaps(output, source)
                for parameter, source in inputs
            )
        for path in destination.files(context.params[name]):
            with naming(path):
                check_writable(path)
                if any(_overlaps(path, other) for other in taken):
                    raise NeuromataError("two outputs have this name; give each its own")
                for _, source in inputs if path.exists() and not renewed else ():
                    tables = _symbol_tables(source) * destination.in_place  # a sample has none
                    if any(_overlaps(path, part) for part in (source, *tables)):
                        raise NeuromataError(
                            f"writing there would destroy the input {source}; choose another name"
                        )
            taken.append(path)


def _inputs(context: click.Context) -> Iterator[tuple[click.Parameter, Path]]:
    for parameter in context.command.params:
        if parameter.name in context.meta.get(_DECLARED, {}):
            continue
        value = context.params.get(parameter.name or "")
        for item in value if isinstance(value, tuple) else [value]:
            text = getattr(item, "name", item) if hasattr(item, "read") else item
            if isinstance(text, str | Path) and _names_a_file(parameter):
                # `model.py:Net` names something inside a file.
                names = filter(os.path.exists, (str(text), str(text).rpartition(":")[0]))
                yield from ((parameter, Path(name)) for name in names)


def _names_a_file(parameter: click.Parameter) -> bool:
    """Another option's value may look like a path, as a full stop among --inputs does."""
    is_stated = parameter.metavar in ("FILE", "MACHINE") or isinstance(parameter.type, click.File)
    is_choice = isinstance(parameter.type, click.Choice)
    return is_stated or (isinstance(parameter, click.Argument) and not is_choice)


def _symbol_tables(path: Path) -> list[Path]:
    """The files that go with a machine in AT&T text."""
    is_att = path.suffix.lower() in (".att", ".txt")
    return [path.with_suffix(suffix) for suffix in (".isyms", ".osyms", ".ssyms") if is_att]


def _overlaps(path: Path, other: Path) -> bool:
    """Whether `path` is `other` under any name, or lies inside it."""
    if path.exists() and other.exists() and path.samefile(other):
        return True
    real = Path(os.path.realpath(path))  # unlike `resolve`, it does not raise on a loop of links
    return any(p.is_relative_to(os.path.realpath(other)) for p in (real, path.absolute()))


@contextmanager
def _to_stdout(suffix: str) -> Iterator[str]:
    """A file that is then copied to standard output. The report gives way to stderr."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "stdout" + suffix)
        try:
            with redirect_stdout(sys.stderr):
                yield str(path)
        finally:
            if path.is_dir():
                raise NeuromataError("this output is a folder, which standard output cannot take")
            if others := sorted(p.suffix for p in Path(folder).iterdir() if p != path):
                notice(f"warning: standard output leaves out the {' and '.join(others)} files")
            if path.exists():
                with path.open("rb") as written:
                    shutil.copyfileobj(written, sys.stdout.buffer)
                sys.stdout.flush()
