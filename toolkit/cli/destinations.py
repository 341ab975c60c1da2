"""The one rule for what commands write, which is checked before any work starts.

An output must be writable, and must be neither another output nor an input. An option names an
output if its type is a `Destination`. The inputs need no declaring: they are the arguments and
the options for files that name something on disk. `-` is standard output.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from neuromata.automata.errors import NeuromataError, ScratchError
from neuromata.automata.files import check_writable, naming
from neuromata.automata.formats.registry import companion_paths
from neuromata.cli.output import STDOUT_FILE, notice, wants_json

_STDOUT_NAMES = ("-", "/dev/stdout")


@dataclass(frozen=True)
class Destination(click.types.StringParamType):
    """The type of an option that names an output.

    Args:
        suffix: chooses the format of what goes to standard output.
        check_name: raises if the output cannot be written under a name, as for a wrong suffix.
        folder: the output may be a folder, which gets files of these names.
        in_place: the output may replace an argument, being a new version of it.
    """

    name = "file"
    suffix: str
    check_name: Callable[[str], object] = lambda path: None
    folder: tuple[str, ...] = ()
    in_place: bool = False

    def files(self, path: str) -> list[Path]:
        """Return the files that writing to `path` may replace."""
        if self.folder and os.path.isdir(path):  # noqa: PTH112 (a name too long is not an error)
            return [Path(path, name) for name in self.folder]
        is_machine = self.suffix == ".dot"
        return [Path(path), *companion_paths(Path(path))] if is_machine else [Path(path)]


def _check_machine_name(path: str) -> None:
    from neuromata.automata.formats.registry import format_of

    with naming(path):
        format_of(path)


def _check_drawing_name(path: str) -> None:
    from neuromata.automata.drawing.picture import drawing_suffix

    drawing_suffix(path)


def _check_plot_name(path: str) -> None:
    from neuromata.plots import check_plot_path

    check_plot_path(path)


def _check_page_name(path: str) -> None:
    if not path.lower().endswith((".html", ".htm")):
        raise NeuromataError(f"{path}: a report's name must end in .html")


MACHINE = Destination(".dot", _check_machine_name)
DRAWING = Destination(".svg", _check_drawing_name)
PLOT = Destination(".svg", _check_plot_name)
PAGE = Destination(".html", _check_page_name)


@contextmanager
def checked(context: click.Context) -> Iterator[None]:
    """Check a command's outputs, and run the block with a temporary file in place of `-`."""
    paths = context.params
    outputs = {
        option.name: option.type
        for option in context.command.params
        if option.name and isinstance(option.type, Destination) and paths[option.name] is not None
    }
    piped = [name for name in outputs if paths[name] in _STDOUT_NAMES]
    _check(context, [(paths[name], outputs[name]) for name in outputs if name not in piped])
    if len(piped) + wants_json() > 1:
        raise NeuromataError("only one output, or --json, can go to standard output (-)")
    if piped:
        with _to_stdout(outputs[piped[0]].suffix) as path:
            paths[piped[0]] = context.meta[STDOUT_FILE] = path
            yield
        return
    try:
        yield
    except ScratchError as error:
        # A full disk may show while an input is read, but it is the output that is lost.
        if first := next(iter(outputs), None):
            raise ScratchError(f"{paths[first]}: {error}") from None
        raise


def _check(context: click.Context, outputs: list[tuple[str, Destination]]) -> None:
    inputs = list(_inputs(context))
    taken: list[Path] = []
    for output, destination in outputs:
        with naming(output):
            replaces_argument = destination.in_place and any(
                isinstance(parameter, click.Argument) and _overlaps(Path(output), source)
                for parameter, source in inputs
            )
        for path in destination.files(output):
            with naming(path):
                check_writable(path)
                if any(_overlaps(path, other) for other in taken):
                    raise NeuromataError("two outputs have this name; give each its own")
                if path.exists() and not replaces_argument:
                    for _, source in inputs:
                        _check_spares(path, source, destination.in_place)
            taken.append(path)
        destination.check_name(output)


def _check_spares(path: Path, source: Path, is_machine: bool) -> None:
    """Raise if writing to `path` would destroy an input, or a machine's symbol tables."""
    parts = [source, *companion_paths(source)] if is_machine else [source]
    if any(_overlaps(path, part) for part in parts):
        raise NeuromataError(f"writing there would destroy the input {source}; choose another name")


def _inputs(context: click.Context) -> Iterator[tuple[click.Parameter, Path]]:
    """Yield each existing file or folder that the command reads, with its parameter."""
    for parameter in filter(_names_an_input, context.command.params):
        value = context.params.get(parameter.name or "")
        for item in value if isinstance(value, tuple) else [value]:
            text = getattr(item, "name", item)  # click has already opened a `click.File`
            if isinstance(text, str):
                # `model.py:Net` names something inside a file.
                names = filter(os.path.exists, (text, text.rpartition(":")[0]))
                yield from ((parameter, Path(name)) for name in names)


def _names_an_input(parameter: click.Parameter) -> bool:
    """Judge by the declaration, as a value such as `--separator .` may only look like a path."""
    if isinstance(parameter, click.Argument):
        return not isinstance(parameter.type, click.Choice)
    return parameter.metavar in ("FILE", "MACHINE") or isinstance(parameter.type, click.File)


def _overlaps(path: Path, other: Path) -> bool:
    """Return whether `path` is `other` under any name, or lies inside it."""
    if path.exists() and other.exists() and path.samefile(other):
        return True
    real = Path(os.path.realpath(path))  # unlike `resolve`, it does not raise on a loop of links
    return any(p.is_relative_to(os.path.realpath(other)) for p in (real, path.absolute()))


@contextmanager
def _to_stdout(suffix: str) -> Iterator[str]:
    """Yield a path whose file is then copied to stdout. Until then, stdout goes to stderr."""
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
