"""Results go to stdout, as text or JSON. Notices and progress go to stderr."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click

import neuromata as nm
from neuromata.automata.errors import counted
from neuromata.automata.files import write_file

NO, BAD_INPUT, UNKNOWN = 1, 2, 3
"""The exit statuses other than 0."""

JSON_WANTED, STDOUT_FILE = "neuromata.json_wanted", "neuromata.stdout_file"
"""Keys in a click context's `meta`: the flag `--json`, and the file that stands in for `-`."""

_QUIET_SECONDS = 10  # about when someone starts to wonder whether a silent command has hung


def wants_json() -> bool:
    return bool(click.get_current_context().meta[JSON_WANTED])


def notice(text: str) -> None:
    click.echo(_for_terminal(text), err=True)


def report(data: object, lines: Iterable[str], status: int = 0) -> None:
    """Print a result, as `data` with `--json` and else as `lines`. Exit if there is a status."""
    if wants_json():
        click.echo(json.dumps(_finite(data), default=lambda record: _finite(asdict(record))))
    else:
        add_lines(lines)
    exit_unless_zero(status)


def add_lines(lines: Iterable[str]) -> None:
    """Print text that the JSON form of the result does not have."""
    if not wants_json():
        for line in lines:
            click.echo(_for_terminal(line))


def exit_unless_zero(status: int) -> None:
    if status:
        click.get_current_context().exit(status)


def _for_terminal(text: str) -> str:
    """Spell out control characters, and call the file that stands in for `-` by that name."""
    from neuromata.automata.alphabet import printable

    context = click.get_current_context(silent=True)
    if context and STDOUT_FILE in context.meta:
        text = text.replace(context.meta[STDOUT_FILE], "standard output")
    return printable(text)


def _finite(value: object) -> object:
    """Replace infinity and NaN, which JSON lacks, by None."""
    if isinstance(value, dict):
        return {name: _finite(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def answers_data(answers: "Sequence[nm.Answer] | None") -> list[dict[str, Any]] | None:
    """Return answers for JSON, each with only the fields that it has."""
    if answers is None:
        return None
    return [{k: v for k, v in vars(answer).items() if v is not None} for answer in answers]


def wrote(path: str, summary: str | None = None) -> str:
    """Return the line that reports a written file."""
    return f"wrote {path}: {summary}" if summary else f"wrote {path}"


def save_machine(
    machine: "nm.Machine", path: str, limits: "nm.Limits", format: str | None = None
) -> tuple[dict[str, Any], str]:
    """Save a command's machine, and return what reports that: the JSON fields, and the line."""
    nm.save_machine(machine, path, format=format, limits=limits)
    data = {"path": path, "kind": machine.kind, "states": machine.state_count}
    return data, wrote(path, f"{machine.kind}, {counted(machine.state_count, 'state')}")


def save_table(rows: Iterable[Sequence[str]], path: str) -> None:
    from neuromata.automata.formats.cells import write_rows

    write_file(path, write_rows(list(rows), ","))


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[..., None]]:
    """Yield `update(done, total, text)`, which moves a bar or, when piped, prints a rare line."""
    if not sys.stderr.isatty():
        yield _progress_lines(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns = title, BarColumn(), "{task.description}", TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def update(done: int, total: int | None, text: str = "") -> None:
            bar.update(task, completed=done, total=total, description=text or _share(done, total))

        yield update


def _progress_lines(title: str) -> Callable[..., None]:
    began, due = time.monotonic(), float(_QUIET_SECONDS)

    def update(done: int, total: int | None, text: str = "") -> None:
        nonlocal due
        if (elapsed := time.monotonic() - began) >= due:
            # Ever rarer, so that a night's work does not fill a log.
            due = elapsed + max(_QUIET_SECONDS, elapsed / 4)
            notice(f"{title}: {text or _share(done, total)} ({elapsed:.0f} s)")

    return update


def _share(done: int, total: int | None) -> str:
    return f"{done:,}/{total:,}" if total else f"{done:,}"
